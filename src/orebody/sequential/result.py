"""The result of `frequent_sequences`."""

import datetime
import functools
from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.text import counted, percent
from orebody._base.trace import Trace
from orebody.patterns.parts.medians import medians
from orebody.patterns.python_lists import collector_paused
from orebody.patterns.result import PatternResult
from orebody.patterns.store import PatternStore
from orebody.patterns.vocabulary import Item
from orebody.sequential.data.events import Timing
from orebody.sequential.matches import step_waits
from orebody.sequential.patterns import (
    Pattern,
    PatternLike,
    arrow_text,
    as_pattern,
    coded_elements,
    pattern_column,
    pattern_keys,
    pattern_lists,
    row_elements,
    select_rows,
)
from orebody.sequential.rules import SequenceRules, highlighted_rows, rules_of
from orebody.sequential.sequences import Sequences


class FrequentSequences(PatternResult):
    """Sequential patterns with their counts: commonest first, then shortest, then alphabetical.

    Attributes
    ----------
    data
        The `Sequences` that were mined.
    settings
        The keywords that reproduce the search, with the threshold as `min_count`.
    notes
        Sentences on what was left out or chosen.
    trace
        With `explain=True`, the steps of the search.
    """

    noun, view_name = "sequential pattern", "sequential.patterns"

    def __init__(
        self,
        data: Sequences,
        store: PatternStore,
        timing: Timing,
        settings: dict[str, Any],
        notes: list[str],
        trace: Trace | None = None,
        chose_support: bool = False,
    ) -> None:
        self.data, self.store, self.timing = data, store, timing
        self.settings, self.notes, self.trace = settings, notes, trace
        self.write_options, self.chose_support = data.write_options, chose_support

    def __len__(self) -> int:
        return self.store.n_rows

    @property
    def min_count(self) -> int:
        """The number of sequences that a pattern needed."""
        return int(self.settings["min_count"])

    @property
    def constraints(self) -> dict[str, Any]:
        """The timing constraints among `settings`, as keywords for `Sequences.count`."""
        return {name: self.settings[name] for name in Timing._fields if name in self.settings}

    @property
    def counts(self) -> Array:
        """How many sequences contain each pattern."""
        return self.store.row_counts().astype(np.int64)

    @property
    def n_elements(self) -> Array:
        """How many elements each pattern has."""
        return row_elements(self.store)

    def select(self, rows: Array | slice) -> "FrequentSequences":
        """The patterns that `rows` picks: a mask, row numbers or a slice."""
        picked = select_rows(self.store, rows)
        return FrequentSequences(
            self.data, picked, self.timing, self.settings, self.notes, self.trace
        )

    def highlights(self, n: int = 12) -> "FrequentSequences":
        """Up to `n` patterns that say something, one for each idea; none, if none holds up.

        Their last step comes clearly more often than their shorter parts and the sequences' lengths
        predict. With `ends_with`, those that most change the chance of getting there come first.
        """
        return self.select(highlighted_rows(self, self.store, n, whole_paths=True))

    def patterns(self) -> list[Pattern]:
        """Each pattern as a list of elements, each a sorted list of items."""
        return pattern_lists(self.store, self.data.vocabulary)

    def to_dict(self) -> dict[tuple[frozenset[Item], ...], int]:
        """`{(frozenset, frozenset, ...): count}`."""
        with collector_paused():
            keys = pattern_keys(self.store, self.data.vocabulary)
            return dict(zip(keys, self.store.row_counts().tolist(), strict=True))

    def to_polars(self) -> pl.DataFrame:
        """A frame of `pattern` (a list of lists of items), `count` and `support`."""
        counts = self.counts
        patterns = pattern_column("pattern", self.store, self.data.vocabulary)
        support = pl.Series("support", counts / len(self.data))
        return pl.DataFrame([patterns, pl.Series("count", counts), support])

    def matching(self, pattern: PatternLike) -> list[Any]:
        """The ids of the sequences that contain `pattern`, under this search's constraints."""
        return self.data.matching(pattern, **self.constraints)

    def typical_gaps(self, pattern: PatternLike) -> list[float | datetime.timedelta]:
        """The median time from the end of each element of `pattern` to the start of the next.

        Each sequence that contains the pattern under this search's constraints gives one match:
        the first that it completes, with the earlier elements as late as they can be.
        """
        if elements := coded_elements(pattern, self.data.vocabulary):
            waits = medians(self.data.database.parts.map(step_waits, self.timing, elements))
            if None not in waits:
                return [self.data.scale.elapsed(wait) for wait in waits if wait is not None]
        text = arrow_text(as_pattern(pattern))
        raise InputError(f"No sequence contains {text}, so it has no typical gaps.")

    def rules(
        self, min_confidence: float = 0.0, min_lift: float | None = None, n_jobs: int | None = None
    ) -> SequenceRules:
        """A rule for each pattern of two or more elements: its prefix, then its last element.

        Parameters
        ----------
        min_confidence
            The least share of the prefix's sequences that hold the whole pattern.
        min_lift
            The least ratio of that share to the share that hold the last element.
        n_jobs
            Threads to use; by default, every core.
        """
        return rules_of(self, min_confidence, min_lift, n_jobs)

    def suggest(
        self, sequence: PatternLike, times: Iterable[Any] | None = None, n: int = 5
    ) -> list[Item]:
        """The `n` likeliest items to follow `sequence` at `times`; see `SequenceRules.suggest`."""
        return self._all_rules.suggest(sequence, times, n)

    @functools.cached_property
    def _all_rules(self) -> SequenceRules:
        return self.rules()

    def _headline(self) -> str:
        kind = self.settings["kind"]
        noun = self.noun if kind == "all" else f"{kind} {self.noun}"
        return (
            f"{counted(len(self), noun)} in {counted(len(self.data), 'sequence')}, "
            f"min count {self.min_count:,}"
        )

    def _preview(self, n: int) -> tuple[list[str], list[tuple[object, ...]]]:
        rows = pattern_rows(self, n)
        return ["pattern", "count", "support"], [(*row, percent(share)) for *row, share in rows]


def pattern_rows(found: FrequentSequences, n: int) -> list[tuple[str, int, float]]:
    """The first `n` patterns as text, each with its count and support."""
    shown = found.select(slice(n))
    rows = zip(shown.patterns(), shown.counts.tolist(), strict=True)
    return [(arrow_text(pattern), count, count / len(found.data)) for pattern, count in rows]
