"""Funnels: how many sequences reach each of some steps in order, and how long they wait."""

import datetime
import itertools
import operator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.parallel.threads import Job
from orebody._base.text import counted, percent
from orebody.patterns.grouping import grouped
from orebody.patterns.parts.medians import medians
from orebody.patterns.result import PatternResult
from orebody.sequential.data.events import Events, Timing
from orebody.sequential.data.times import TimeScale, elapsed_text
from orebody.sequential.database import Database
from orebody.sequential.journeys.arrivals import FunnelSteps, arrivals
from orebody.sequential.matches import Elements

_NO_VALUE = "(no value)"
_BLOCK_EVENTS = 1 << 17


class Stages(NamedTuple):
    """The funnel of one group of `size` sequences, or of all."""

    group: str | None
    size: int
    counts: list[int]
    waits: list[float | datetime.timedelta | None]

    def rows(self, steps: list[str]) -> list[tuple[Any, ...]]:
        """For each step, the values of `Funnel.to_polars`."""
        shares = [count / self.size if self.size else None for count in self.counts]
        pairs = zip([0, *self.counts], self.counts, strict=False)
        from_previous = [count / before if before else None for before, count in pairs]
        return list(zip(steps, self.counts, shares, from_previous, self.waits, strict=True))


class Funnel(PatternResult):
    """How many sequences reach each step, having taken the steps before it.

    Attributes
    ----------
    steps
        The steps, as text.
    settings
        The timing constraints, and the column `by` if one splits the sequences.
    notes
        Sentences on what was left out or chosen.
    """

    noun, view_name = "step", "sequential.funnel"

    def __init__(
        self,
        steps: list[str],
        stages: list[Stages],
        settings: dict[str, Any],
        notes: list[str],
        dated: bool,
    ) -> None:
        self.steps, self.settings, self.notes, self._dated = steps, settings, notes, dated
        self.overall, *self.groups = stages

    def __len__(self) -> int:
        return len(self.steps) * max(len(self.groups), 1)

    def to_polars(self) -> pl.DataFrame:
        """A frame of `step`, `sequences`, `share`, `from_previous` and `median_wait`.

        Row i counts the sequences that hold the first i steps. `share` is of all sequences, and
        `from_previous` of those in the row above. With `by`, each `group` has such rows.
        """
        schema = pl.Schema({"group": pl.String, "step": pl.String, "sequences": pl.Int64})
        schema.update(share=pl.Float64(), from_previous=pl.Float64())
        schema["median_wait"] = pl.Duration("us") if self._dated else pl.Float64
        stages = self.groups or [self.overall]
        rows = [(own.group, *row) for own in stages for row in own.rows(self.steps)]
        frame = pl.DataFrame(rows, schema, orient="row")
        return frame if "by" in self.settings else frame.drop("group")

    def _headline(self) -> str:
        split = f", by {self.settings['by']}" if "by" in self.settings else ""
        n_steps, n = counted(len(self.steps), "step"), counted(self.overall.size, "sequence")
        return "\n".join([f"A funnel of {n_steps} in {n}{split}", *self.notes])

    def _preview(self, n: int) -> tuple[list[str], list[tuple[object, ...]]]:
        def shown(*measures: Any) -> list[str]:
            formats = zip((percent, percent, elapsed_text), measures, strict=True)
            return ["" if value is None else show(value) for show, value in formats]

        frame = self.to_polars().head(n)
        return frame.columns, [(*row[:-3], *shown(*row[-3:])) for row in frame.iter_rows()]


def count_stages(
    database: Database,
    timing: Timing,
    elements: Elements,
    n_steps: int,
    groups: list[str] | None,
    scale: TimeScale,
    n_jobs: int | None,
) -> list[Stages]:
    """The funnel of all sequences, then of each group that has any.

    `elements` are the leading steps, up to the first that names an item which the data lacks.
    """
    names = [None] if groups is None else [None, _NO_VALUE, *groups]
    parts = database.parts.map(_stages, timing, elements, len(names) - 1, n_jobs).keep()
    counts = sum(parts.collect(operator.itemgetter(0)))
    waits = [
        None if own is None else scale.elapsed(own)
        for own in medians(parts.map(operator.itemgetter(1)))
    ]
    stages = []
    for index, name in enumerate(names):
        size, *reached = np.asarray(counts)[:, index].tolist()
        own_waits = [None, *waits[index :: len(names)], *[None] * n_steps][:n_steps]
        stages.append(Stages(name, size, [*reached, *[0] * n_steps][:n_steps], own_waits))
    return [stages[0], *(own for own in (*stages[2:], *stages[1:2]) if own.size)]


def _stages(
    events: Events, timing: Timing, elements: Elements, n_groups: int, n_jobs: int | None
) -> tuple[Array, list[Array]]:
    """`_block_stages`, over blocks of sequences that fit a core's cache."""
    cuts = events.starts.searchsorted(np.arange(_BLOCK_EVENTS, events.n_events, _BLOCK_EVENTS))
    blocks = itertools.starmap(events.between, itertools.pairwise([0, *cuts, events.n_sequences]))
    steps = FunnelSteps.of(elements, events.n_items)
    with Job("Counting the funnel", n_jobs) as job:
        found = job.map(lambda block: _block_stages(block, timing, steps, n_groups), blocks)
        counts, waits = zip(*found, strict=True)
        ordered = job.map(lambda own: np.sort(np.concatenate(own)), zip(*waits, strict=True))
    return np.sum(counts, axis=0), ordered


def _block_stages(
    events: Events, timing: Timing, steps: FunnelSteps, n_groups: int
) -> tuple[Array, list[Array]]:
    """Counts with a row for no step and for each step, and the waits before the later steps.

    Each is given for all sequences, then for those in no group, and then for each group.
    """

    def split(sequences: Array, values: Array) -> list[Array]:
        if events.groups is None:
            return [values]
        offsets, order = grouped(events.groups[sequences] + 1, n_groups)
        return [values, *np.split(values[order], offsets[1:-1])]

    reached = [(events.rows(), events.rows()), *arrivals(events, timing, steps)]
    rows = list(itertools.starmap(split, reached))
    return np.array([[*map(len, row)] for row in rows]), [own for row in rows[2:] for own in row]
