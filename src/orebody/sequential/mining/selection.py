"""Which of the frequent patterns are rows of the result, and in what order."""

from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.checks import one_of, whole_number
from orebody._base.errors import InputError
from orebody.patterns.grouping import grouped
from orebody.patterns.store import PatternStore, path_totals
from orebody.sequential.data.events import Timing
from orebody.sequential.database import Database
from orebody.sequential.growth.backwards import restore_patterns, reverse_events
from orebody.sequential.growth.search import SequenceQuery
from orebody.sequential.growth.walk import OPENS
from orebody.sequential.mining.condense import is_condensed
from orebody.sequential.patterns import split_last_elements

KINDS = ("all", "closed", "maximal")


class RowFilter(NamedTuple):
    """Which of the frequent patterns are rows of the result.

    Rows hold the item codes `required`, and have those of `ending` in their last element. With an
    `anchor`, which is one of `ending`, the search runs backwards from that item.
    """

    kind: str
    min_len: int
    max_len: int | None
    required: Array
    ending: Array
    anchor: int | None = None

    @property
    def is_filter(self) -> bool:
        """Whether the search may find patterns that are not rows."""
        n_anchored = self.anchor is not None
        return self.kind != "all" or self.min_len > 1 or len(self.required) > n_anchored

    def searched(self, database: Database) -> Database:
        # A sequence that lacks a required item supports no row, nor any super-pattern of one.
        database = database.containing(self.required)
        return database if self.anchor is None else database.map(reverse_events, self.anchor)

    def query(self, min_count: int, limit: int) -> SequenceQuery:
        """The smallest search that `rows` can select from."""
        if self.kind == "all":
            return SequenceQuery(
                min_count, self.max_len, limit=limit, anchored=self.anchor is not None
            )
        if self.max_len is None:
            return SequenceQuery(min_count, closed=True, limit=limit)
        # Telling whether a pattern is closed or maximal takes the patterns with one more item.
        return SequenceQuery(min_count, self.max_len + 1, limit=limit)

    def rows(self, tree: PatternStore, timing: Timing, n_jobs: int | None) -> PatternStore:
        """The wanted nodes of `tree`: commonest first, then shortest, then in dictionary order."""
        if self.anchor is not None:
            tree = restore_patterns(tree, self.anchor)
        lengths = tree.row_lengths()
        wanted = lengths >= self.min_len
        if self.kind != "all":
            wanted &= is_condensed(tree, self.kind, timing.contiguous, n_jobs)
            if self.max_len is not None:
                wanted &= lengths <= self.max_len
        for code in self.required:
            wanted &= path_totals(tree, tree.items >> 1 == code) > 0
        if len(self.ending):
            _, last = split_last_elements(tree)
            steps = np.append(2 * self.ending, 2 * self.ending + OPENS)
            wanted &= last.row_hits(steps) == len(self.ending)
        highest = int(tree.counts.max(initial=0))
        _, by_length = grouped(lengths, int(lengths.max(initial=0)) + 1)
        rarity = np.where(wanted, highest - tree.counts, highest).take(by_length)
        offsets, order = grouped(rarity, highest + 1)
        return tree._replace(rows=by_length.take(order[: offsets[highest]]))


def checked_selection(
    kind: str, min_len: int, max_len: int | None, has: Array, ending: Array
) -> RowFilter:
    least = whole_number("min_len", min_len)
    most = None if max_len is None else whole_number("max_len", max_len)
    if most is not None and least > most:
        raise InputError(f"min_len={least} is above max_len={most}; lower it.")
    # Closed and maximal patterns are judged against super-patterns that may end otherwise.
    anchor = int(ending[0]) if len(ending) and kind == "all" else None
    required = np.union1d(has, ending)
    return RowFilter(one_of("kind", kind, KINDS), least, most, required, ending, anchor)
