"""Selecting and ordering the frequent patterns, and choosing a threshold if none was given."""

from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.checks import one_of, whole_number
from orebody._base.errors import InputError
from orebody.patterns.grouping import grouped
from orebody.patterns.limits import MAX_RESULTS, READABLE, automatic_count, count_giving
from orebody.patterns.store import PatternStore, at_least, path_totals
from orebody.sequential.condense import is_condensed
from orebody.sequential.data.events import Timing
from orebody.sequential.database import Database
from orebody.sequential.growth.search import Query
from orebody.sequential.patterns import row_elements

KINDS = ("all", "closed", "maximal")

_OTHERS_A_PATH = 8  # One-element patterns that weigh as much as one longer pattern.
_MOST_PROBED = 20  # Items in a pattern, when looking for a length limit.


class Selection(NamedTuple):
    """Which of the frequent patterns are rows of the result. `required` holds item codes."""

    kind: str
    min_len: int
    max_len: int | None
    required: Array

    def query(self, min_count: int, limit: int) -> Query:
        """The smallest search that `rows` can select from."""
        if self.kind == "all":
            return Query(min_count, self.max_len, limit=limit)
        if self.max_len is None:
            return Query(min_count, closed=True, limit=limit)
        # Telling whether a pattern is closed or maximal takes the patterns with one more item.
        return Query(min_count, self.max_len + 1, limit=limit)

    def rows(self, tree: PatternStore, timing: Timing, n_jobs: int | None) -> PatternStore:
        """The wanted nodes of `tree`: commonest first, then shortest, then in dictionary order."""
        lengths = tree.row_lengths()
        wanted = lengths >= self.min_len
        if self.kind != "all":
            wanted &= is_condensed(tree, self.kind, timing.max_gap is not None, n_jobs)
            if self.max_len is not None:
                wanted &= lengths <= self.max_len
        for code in self.required:
            wanted &= path_totals(tree, tree.items >> 1 == code) > 0
        highest = int(tree.counts.max(initial=0))
        _, by_length = grouped(lengths, int(lengths.max(initial=0)) + 1)
        rarity = np.where(wanted, highest - tree.counts, highest).take(by_length)
        offsets, order = grouped(rarity, highest + 1)
        return tree._replace(rows=by_length.take(order[: offsets[highest]]))


def checked_selection(kind: str, min_len: int, max_len: int | None, required: Array) -> Selection:
    least = whole_number("min_len", min_len)
    most = None if max_len is None else whole_number("max_len", max_len)
    if most is not None and least > most:
        raise InputError(f"min_len={least} is above max_len={most}; lower it.")
    return Selection(one_of("kind", kind, KINDS), least, most, required)


class Trials:
    """Pattern growth at one threshold after another. A higher one needs no new search."""

    def __init__(
        self, database: Database, timing: Timing, selection: Selection, n_jobs: int | None
    ) -> None:
        self.database, self.timing, self.selection = database, timing, selection
        self.n_jobs = n_jobs
        self._lowest: tuple[int, PatternStore] | None = None

    def up_to(self, max_len: int) -> "Trials":
        selection = self.selection._replace(max_len=max_len)
        return Trials(self.database, self.timing, selection, self.n_jobs)

    def tree(self, query: Query) -> PatternStore:
        if self._lowest is not None and self._lowest[0] <= query.min_count:
            return at_least(self._lowest[1], query.min_count)
        self._lowest = query.min_count, self.database.mine(self.timing, query, self.n_jobs)
        return self._lowest[1]

    def rows(self, min_count: int, limit: int) -> PatternStore:
        tree = self.tree(self.selection.query(min_count, limit))
        return self.selection.rows(tree, self.timing, self.n_jobs)

    def counts(self, min_count: int, limit: int) -> Array:
        return self.rows(min_count, limit).row_counts()

    def counts_of_paths(self, min_count: int, limit: int) -> Array:
        """Patterns with a second step are what readers want, so the others weigh much less."""
        store = self.rows(min_count, limit)
        counts, is_path = store.row_counts(), row_elements(store) > 1
        return np.append(counts[is_path], counts[~is_path][_OTHERS_A_PATH - 1 :: _OTHERS_A_PATH])


def choose_threshold(
    trials: Trials, given: int | None, top_k: int | None
) -> tuple[Trials, int, list[str]]:
    """What to search with and at which min count, and notes on what was chosen for the user."""
    selection = trials.selection
    # Raising the threshold changes which patterns are maximal, so top_k must leave it alone.
    rank = None if selection.kind == "maximal" else top_k
    if given is not None and rank is None:
        return trials, given, []
    highest, notes = int(trials.database.item_counts.max(initial=0)), []
    # Rows of equal count go shortest first, so for top_k a length limit loses nothing.
    if selection.kind == "all" and (
        max_len := _sufficient_length(trials, highest, rank or READABLE)
    ):
        trials = trials.up_to(max_len)
        if rank is None:
            notes.append(
                f"Patterns were limited to {max_len} items, since even the highest support "
                "gives hundreds of them; max_len changes that."
            )
    if rank is not None:
        return trials, count_giving(rank, trials.counts, highest, lowest=given or 1), notes
    n = trials.database.n_sequences
    highest = int(trials.database.item_counts[selection.required].min(initial=highest))
    count, note = automatic_count(trials.counts_of_paths, n, highest, "sequence")
    return trials, count, [note, *notes]


def _sufficient_length(trials: Trials, highest: int, wanted: int) -> int | None:
    """The max_len at which the highest count alone gives `wanted` rows, if there is one.

    Long histories of a few kinds of event hold nearly every pattern, so no threshold is enough.
    """
    n_nodes = 0
    for max_len in range(1, min(trials.selection.max_len or _MOST_PROBED, _MOST_PROBED)):
        store = trials.up_to(max_len).rows(max(highest, 1), MAX_RESULTS)
        if len(store.counts) == n_nodes:
            break
        if store.n_rows >= wanted and max_len > 1:
            return max_len
        n_nodes = len(store.counts)
    return None
