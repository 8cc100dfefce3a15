"""GSP (Srikant and Agrawal, 1996): join, prune, count and eliminate, one length at a time.

Each pass reads the data once more and holds all of its candidates, of which pass 2 has 1.5 times
the square of the frequent items. So pattern growth is faster; GSP is the method to learn from.
Candidates are counted through a prefix tree in place of the paper's hash tree.

The patterns of one length are the rows of a matrix of steps (see `walk`), in dictionary order.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.errors import LimitError
from orebody._base.parallel.memory import require_memory
from orebody._base.text import counted
from orebody.patterns.grouping import ranges
from orebody.patterns.store import PatternStore, merged_paths
from orebody.sequential.data.events import Timing
from orebody.sequential.database import Database
from orebody.sequential.growth.search import SequenceQuery
from orebody.sequential.growth.walk import OPENS

MOST_CANDIDATE_ITEMS = 120_000_000

_BYTES_A_STEP = 48  # At the peak of a pass, for each item of each candidate.
_NO_STEPS = np.empty(0, np.int32)


class Pass(NamedTuple):
    """The candidates of one length, those left by pruning, and the counts of those."""

    candidates: Array
    kept: Array
    counts: Array
    min_count: int

    def frequent(self) -> tuple[Array, Array]:
        enough = np.flatnonzero(self.counts >= self.min_count)
        return self.candidates.take(np.flatnonzero(self.kept)[enough], 0), self.counts[enough]


def passes(
    database: Database, timing: Timing, query: SequenceQuery, n_jobs: int | None
) -> Iterator[Pass]:
    """Each pass, until one has no candidates."""
    counts = database.item_counts
    candidates = 2 * np.arange(len(counts), dtype=np.int32)[:, None] + OPENS
    kept = np.ones(len(candidates), np.bool_)
    n_found, items = 0, candidates[counts >= min(query.min_count, 2**62)]
    if query.anchored:
        candidates, kept, counts = candidates[:1], kept[:1], counts[:1]
    while len(candidates):
        yield (done := Pass(candidates, kept, counts, query.min_count))
        frequent, _ = done.frequent()
        n_found += len(frequent)
        if n_found > query.limit:
            raise query.overflow()
        if frequent.shape[1] == query.max_len:
            return
        candidates = extend(frequent, items) if query.anchored else join(frequent, frequent)
        # Without its first item or its last, a candidate is one of the two that it was joined from.
        inner = range(1, frequent.shape[1])
        kept = prune(candidates, inner, frequent, timing.contiguous)
        counts = database.count(timing, _tree(candidates.compress(kept, 0)), n_jobs).row_counts()


def join(left: Array, right: Array) -> Array:
    """Extend each left row by the last step of each right row that it overlaps in all but one item.

    Two single items overlap in nothing, and give both `<{x}{y}>` and, if x < y, `<{x,y}>`.
    """
    if left.shape[1] == 1:
        return extend(left, right)
    tails, heads = _keys(without(left, 0), right[:, :-1])
    starts = np.searchsorted(heads, tails)
    sizes = np.searchsorted(heads, tails, side="right") - starts
    _require_room(int(sizes.sum()), left.shape[1] + 1)
    return np.column_stack([np.repeat(left, sizes, axis=0), right[ranges(starts, sizes), -1]])


def extend(patterns: Array, items: Array) -> Array:
    """Each pattern with each one-item pattern added, in its last element and in a new one."""
    steps = np.sort(np.concatenate([items[:, 0] - OPENS, items[:, 0]]))
    _require_room(len(patterns) * len(steps), patterns.shape[1] + 1)
    grown = np.column_stack([patterns.repeat(len(steps), axis=0), np.tile(steps, len(patterns))])
    return grown.compress((grown[:, -1] & OPENS > 0) | (grown[:, -1] > grown[:, -2]), 0)


def _require_room(n_candidates: int, length: int) -> None:
    what = f"Pass {length} of GSP, with {counted(n_candidates, 'candidate')},"
    ways_out = "Use algorithm='prefixspan', raise min_support or min_count, or set max_len."
    if n_candidates * length > MOST_CANDIDATE_ITEMS:
        raise LimitError(f"{what} passes the limit of {MOST_CANDIDATE_ITEMS:,} items. {ways_out}")
    require_memory(_BYTES_A_STEP * n_candidates * length, what, ways_out)


def without(patterns: Array, position: int) -> Array:
    """Each pattern with the item at `position` deleted."""
    shorter = np.delete(patterns, position, axis=1)
    if position < shorter.shape[1]:
        shorter[:, position] |= patterns[:, position] & OPENS
    return shorter


def stays_contiguous(patterns: Array, position: int) -> Array:
    """Whether deleting the item at `position` gives a contiguous subsequence of each pattern."""
    if position in (0, patterns.shape[1] - 1):
        return np.ones(len(patterns), np.bool_)
    return patterns[:, position] & patterns[:, position + 1] & OPENS == 0


def is_ruled_out(candidates: Array, position: int, frequent: Array, contiguous: bool) -> Array:
    """Whether each candidate's subsequence without `position` is infrequent, which prunes it."""
    wanted, known = _keys(without(candidates, position), frequent)
    if not len(known):
        missing = np.ones(len(wanted), np.bool_)
    else:
        missing = known.take(np.searchsorted(known, wanted), mode="clip") != wanted
    return missing & stays_contiguous(candidates, position) if contiguous else missing


def prune(candidates: Array, positions: range, frequent: Array, contiguous: bool) -> Array:
    """Which candidates are not ruled out by deleting the item at any of `positions`."""
    alive = np.arange(len(candidates))
    for position in positions:
        alive = alive[~is_ruled_out(candidates.take(alive, 0), position, frequent, contiguous)]
    kept = np.zeros(len(candidates), np.bool_)
    kept[alive] = True
    return kept


def as_store(levels: list[tuple[Array, Array]]) -> PatternStore:
    """The patterns and counts of every pass as one tree, whose nodes are in the same order."""
    steps, counts = zip((_NO_STEPS, _NO_STEPS), *levels, strict=True)
    lengths = np.repeat(np.arange(len(counts)), list(map(len, counts)))
    tree = merged_paths(np.append(0, lengths.cumsum()), np.concatenate(steps, axis=None))
    return tree._replace(counts=np.concatenate(counts, dtype=np.int32), rows=None)


def _tree(patterns: Array) -> PatternStore:
    """A store of the rows, not yet counted."""
    offsets = np.arange(0, patterns.size + 1, patterns.shape[1])
    return merged_paths(offsets, patterns.ravel())


def _keys(*matrices: Array) -> list[Array]:
    """One value for each row that sorts as the row does, comparable across the matrices."""
    key = f"S{4 * matrices[0].shape[1]}"
    return [np.ascontiguousarray(matrix, ">u4").view(key)[:, 0] for matrix in matrices]
