"""The worked solution of k-means: every assignment, update and breath."""

from typing import Any

import numpy as np

from orebody._base.arrays import Array
from orebody._base.partitions import Partitions
from orebody._base.text import counted, listed, number
from orebody._base.trace import MOST_ROWS, Trace
from orebody.cluster.means.breathing import Breath
from orebody.cluster.means.lloyd import LloydStep, Tally, raw_cost
from orebody.cluster.means.rows import cost_from_raw
from orebody.distance.metrics import METRICS, finished_array
from orebody.distance.nearest import tracker

_MOST_COLUMNS = 12
_CENTRE = {"euclidean": "mean", "cosine": "mean direction", "manhattan": "median"}


def _point(values: Array) -> str:
    shown = [number(value, 6).replace(",", "") for value in values[:_MOST_COLUMNS]]
    return f"({', '.join(shown)}{', ...' if len(values) > _MOST_COLUMNS else ''})"


def _first_rows(tally: Tally, centres: Array) -> tuple[Array, Array, int]:
    """The labels and raw distances of the block's share of the rows shown; then its length."""
    tally.follow(centres)
    block, found = tally.block, tally.tracker
    shown = max(0, MOST_ROWS - block.first_row)
    raws = tracker(block.rows[:shown], found.manhattan, block.signal).all_raws(centres)
    return found.labels[:shown].copy(), raws, block.n_rows


class Working:
    """Writes the steps of one fit to `trace`."""

    def __init__(self, k: int, metric: str) -> None:
        self.trace = Trace(f"k-means with {counted(k, 'cluster')} and the {metric} metric")
        self.metric = metric
        self.cost_name = "WSSE" if metric == "euclidean" else "total distance"
        self.n_steps = 0

    def centres(self, title: str, text: str, centres: Array) -> None:
        rows = ((c, _point(centre)) for c, centre in enumerate(centres))
        self.trace.add(title, text, ("cluster", "centre"), rows, len(centres), centres=centres)

    def step(self, step: LloydStep, tallies: Partitions[Tally]) -> None:
        self.n_steps += 1
        if self.trace.full:
            self.trace.steps_left_out += 2
            return
        self._assignment(step, tallies)
        before, after, sizes = step.before.centres, step.after.centres, step.summary.sizes
        text = f"Each centre moves to the {_CENTRE[self.metric]} of its rows."
        if step.after.n_empty:
            empty = listed(np.flatnonzero(sizes == 0))
            text += f" A centre with none ({empty}) moves onto the row farthest from every centre."
        elif not step.after.shift:
            text += " None moves, so the steps end."
        rows = ((c, sizes[c], _point(before[c]), _point(after[c])) for c in range(len(after)))
        columns = ("cluster", "size", "from", "to")
        title = f"Step {self.n_steps}: update"
        self.trace.add(title, text, columns, rows, len(after), centres=after, sizes=sizes)

    def _assignment(self, step: LloydStep, tallies: Partitions[Tally]) -> None:
        centres = step.before.centres
        found, raws, lengths = zip(*tallies.collect(_first_rows, centres), strict=True)
        labels, distances = (
            np.concatenate(found),
            finished_array(METRICS[self.metric], np.vstack(raws)),
        )
        cost = cost_from_raw(raw_cost(tallies, centres), self.metric)
        text = f"Each row joins its nearest centre; the {self.cost_name} is {number(cost, 6)}."
        if step.number > 1:
            text += f" {counted(step.summary.n_moved, 'row')} changed cluster."
        shown = min(len(centres), _MOST_COLUMNS)
        columns = ("row", *(f"to centre {c}" for c in range(shown)), "cluster")
        rows = [(i, *distances[i, :shown], label) for i, label in enumerate(labels.tolist())]
        values: dict[str, Any] = {"labels": labels, "distances": distances, "cost": cost}
        self.trace.add(f"Step {self.n_steps}: assign", text, columns, rows, sum(lengths), **values)

    def breaths(self, breaths: list[Breath]) -> None:
        self.trace.add(
            "Search for better centres",
            "Each breath adds centres where the error is greatest, takes steps, removes as many "
            "of the least useful, and takes steps again. It is kept if it ends lower.",
            ("breath", "centres added", self.cost_name, "kept"),
            [
                (i, b.depth, cost_from_raw(b.cost, self.metric), "yes" if b.kept else "no")
                for i, b in enumerate(breaths, 1)
            ],
        )

    def result(self, centres: Array, sizes: Array, cost: float, why: str) -> None:
        text = f"{why} The {self.cost_name} is {number(cost, 6)}."
        rows = ((c, sizes[c], _point(centre)) for c, centre in enumerate(centres))
        columns = ("cluster", "size", "centre")
        self.trace.add(
            "Result", text, columns, rows, len(centres), True, centres=centres, cost=cost
        )
