"""Choosing a threshold, for `top_k` or when none was given."""

import math

import numpy as np

from orebody._base.arrays import Array
from orebody.patterns.limits import MAX_RESULTS, READABLE, Trial, automatic_count, count_giving
from orebody.patterns.store import PatternStore, at_least
from orebody.sequential.data.events import Timing
from orebody.sequential.database import Database
from orebody.sequential.growth.search import SequenceQuery
from orebody.sequential.mining.selection import RowFilter
from orebody.sequential.patterns import row_elements

_OTHERS_A_PATH = 8  # One-element patterns that weigh as much as one longer pattern.
_MOST_PROBED = 20  # Items in a pattern, when looking for a length limit.
_LEADING_STEPS = 20  # More than a reader is shown.
_TRIAL_EVENTS = 200_000_000  # Events that a trial may read in the longest sequence: about 1 s.


class Trials:
    """Pattern growth at one threshold after another. A higher one needs no new search."""

    def __init__(
        self, database: Database, timing: Timing, selection: RowFilter, n_jobs: int | None
    ) -> None:
        self.database, self.timing, self.selection = database, timing, selection
        self.n_jobs = n_jobs
        self._lowest: tuple[int, PatternStore] | None = None

    def up_to(self, max_len: int) -> "Trials":
        selection = self.selection._replace(max_len=max_len)
        return Trials(self.database, self.timing, selection, self.n_jobs)

    def tree(self, query: SequenceQuery) -> PatternStore:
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
    max_len = selection.kind == "all" and _sufficient_length(trials, highest, rank or READABLE)
    if max_len:
        trials = trials.up_to(max_len)
        if rank is None:
            notes.append(
                f"Patterns were limited to {max_len} items, since even the highest support "
                "gives hundreds of them; max_len changes that."
            )
    if rank is None and selection.anchor is not None and selection.max_len is None:
        trials, notes = _breadth_first(trials, highest) or (trials, notes)
    if rank is not None:
        trial = _SteppedTrial(trials, trials.counts, rank, highest)
        return trials, count_giving(rank, trial, highest, lowest=given or 1), notes
    trial = _SteppedTrial(trials, trials.counts_of_paths, READABLE, highest)
    count, note = automatic_count(trial, trials.database.n_sequences, highest, "sequence")
    return trials, count, [note, *notes]


class _SteppedTrial:
    """A `Trial` that nears a low count in steps, and stops early once it has `wanted` patterns.

    Each pattern costs a pass over the sequences that hold it. Where some are very long, a trial
    that overshoots would take far longer than the search that it prepares.
    """

    def __init__(self, trials: Trials, trial: Trial, wanted: int, highest: int) -> None:
        self.trial, self.wanted = trial, wanted
        self.reached, self.counts = highest + 1, np.empty(0, np.int32)
        affordable = max(_TRIAL_EVENTS // max(trials.database.longest, 1), 2 * wanted)
        self.affordable = affordable + len(trials.database.item_counts)
        # A limit counts the patterns searched, which a filter may leave few rows of.
        self.limit = MAX_RESULTS if trials.selection.is_filter else self.affordable

    def __call__(self, min_count: int, limit: int) -> Array:
        while self.reached > min_count and len(self.counts) < self.wanted:
            count = max(min_count, self._next_count()) if self.affordable < limit else min_count
            self.counts, self.reached = self.trial(count, min(limit, self.limit)), count
        return self.counts[self.counts >= min_count]

    def _next_count(self) -> int:
        """The count at which a power law through the last half of the patterns meets the aim."""
        n = len(self.counts)
        if n < 4:
            return self.reached // 2
        aim = min(4 * n, 1.15 * self.wanted)
        halfway = np.partition(self.counts, n // 2)[n // 2] + 0.5
        return int(self.reached * max((self.reached / halfway) ** math.log2(aim / n), 0.5))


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


def _breadth_first(trials: Trials, highest: int) -> tuple[Trials, list[str]] | None:
    """A length limit that keeps the leading single steps to a goal among `READABLE` patterns.

    Without one, long paths through the commonest items may crowd out every rarer step.
    """
    shortest = max(len(trials.selection.required) + 1, trials.selection.min_len)
    single_steps = trials.up_to(shortest).counts(math.ceil(math.cbrt(max(highest, 1))), MAX_RESULTS)
    least = int(single_steps[:_LEADING_STEPS].min(initial=highest + 1))
    for max_len in range(shortest, _MOST_PROBED):
        lengths = trials.up_to(max_len + 1).rows(least, MAX_RESULTS).row_lengths()
        if len(lengths) > READABLE:
            note = (
                f"Patterns were limited to {max_len} items, so that rarer steps are found too; "
                "max_len changes that."
            )
            return trials.up_to(max_len), [note]
        if lengths.max(initial=0) <= max_len:
            break
    return None
