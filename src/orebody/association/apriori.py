"""Apriori (Agrawal and Srikant, 1994), with DHP's pair hashing and trimming (Park, Chen, Yu, 1995).

Level by level: join frequent itemsets that differ only in their last item, drop the joins that
have an infrequent subset, and count the rest in a hash tree. Each level is one pass over the
baskets, and holds all its candidates at once, at 8 bytes an item. Eclat is faster and smaller.

Unlike DHP, pairs are hashed after the items have been counted, so only frequent items take up
buckets, and trimming keeps an item that is part of any candidate in its basket.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.jit import inline, lean_kernel
from orebody._base.memory import require_memory
from orebody._base.signals import stopped
from orebody._base.threads import STOP, Job
from orebody.association import hash_buckets
from orebody.association.hash_buckets import Buckets

# So few candidates go in the textbook's tree; for more, each item gets a branch of its own.
FEW_CANDIDATES, FEW_BRANCHES, LEAF_SIZE = 60, 3, 3

_MOST_PAIR_BUCKETS = 1 << 27
_FULL_BUCKET = 255
_SETS_A_TASK = 1 << 13
_SURELY_FITS = 10**6


class Level(NamedTuple):
    """Itemsets of one size, a row each, in lexicographic order."""

    sets: Array
    subsets: Array  # `subsets[i, j]` is the row, a level down, of set i without its j-th item.
    counts: Array


class Pass(NamedTuple):
    """What one level's pass did."""

    n_joins: int
    candidates: Level
    frequent: Level
    tree: Buckets
    n_baskets: int  # What was left to read after trimming.
    n_entries: int


def first_level(counts: Array) -> Level:
    items = np.arange(len(counts), dtype=np.int32)[:, None]
    return Level(items, np.zeros_like(items), counts)


def passes(
    baskets: tuple[Array, Array],
    level: Level,
    min_count: int,
    few_branch_of: Array,
    before_joining: Callable[[int], None],
    job: Job,
) -> Iterator[Pass]:
    """The passes from pairs on, over the offsets and items of `baskets`.

    Items are rows of the first `level`, or -1. `few_branch_of` hashes them in a small tree.
    `before_joining` is told each level's number of joins, and may refuse it.
    """
    offsets, items = baskets
    useful, n_below, own_branch = items >= 0, 1, level.sets[:, 0]
    while True:
        size = level.sets.shape[1] + 1
        families = np.searchsorted(level.subsets[:, -1], np.arange(n_below + 1))
        if not (n_joins := _pairs_within(families)):
            return
        before_joining(n_joins)
        offsets, items = _trimmed(offsets, items, useful, size)
        if size == 2:
            joined = _hashed_pairs(offsets, items, len(level.sets), min_count, job)
        else:
            joined = _joined(level, families, job)
        subsets = np.ascontiguousarray(joined[:, :-1])
        sets = np.hstack([level.sets.take(subsets[:, -1], axis=0), joined[:, -1:]])
        branch_of = few_branch_of if len(sets) <= FEW_CANDIDATES else own_branch
        tree = hash_buckets.build(sets, branch_of, LEAF_SIZE)
        counts, useful = hash_buckets.count(tree, offsets, items, job)
        candidates, n_below = Level(sets, subsets, counts), len(level.sets)
        level = Level(*(array.compress(counts >= min_count, axis=0) for array in candidates))
        yield Pass(n_joins, candidates, level, tree, len(offsets) - 1, len(items))


def _pairs_within(offsets: Array) -> int:
    sizes = np.diff(offsets)
    return int((sizes * (sizes - 1) // 2).sum())


def _trimmed(offsets: Array, items: Array, useful: Array, size: int) -> tuple[Array, Array]:
    """The useful items of the baskets that have at least `size` of them."""
    new_offsets, new_items = np.zeros_like(offsets), np.empty(len(items) + 1, np.int32)
    n = _trim(offsets, items, useful, size, new_offsets, new_items)
    return new_offsets[: n + 1], new_items[: new_offsets[n]]


@lean_kernel
def _trim(
    offsets: Array, items: Array, useful: Array, size: int, new_offsets: Array, new_items: Array
) -> int:
    n = 0
    for basket in range(len(offsets) - 1):
        end = new_offsets[n]
        for position in range(offsets[basket], offsets[basket + 1]):
            new_items[end] = items[position]
            end += useful[position]
        if end - new_offsets[n] >= size:
            n += 1
            new_offsets[n] = end
    return n


def _require_room(n_candidates: int, size: int) -> None:
    if n_candidates > _SURELY_FITS:
        what = f"Apriori's list of candidates with {size} items"
        require_memory(n_candidates * (20 * size + 40), what, "Use algorithm='auto'.")


def _hashed_pairs(offsets: Array, items: Array, n_items: int, min_count: int, job: Job) -> Array:
    """The pairs whose bucket is frequent, in the form that `_joined` gives."""
    n_pairs, n_seen = n_items * (n_items - 1) // 2, _pairs_within(offsets)
    n_buckets = 1 << (min(n_pairs, 16 * n_seen, _MOST_PAIR_BUCKETS) - 1).bit_length()
    later = np.arange(n_items - 1, -1, -1)
    starts = (np.cumsum(later) - later) % n_buckets  # The bucket of each item's first pair.
    buckets = np.zeros(n_buckets + n_items, np.uint8)
    job.run(lambda: _hash_pairs(offsets, items, starts, buckets, job.signal), cost=3 * n_seen)
    partners, n_candidates, least = [], 0, min(min_count, _FULL_BUCKET)
    for item, start in enumerate(starts.tolist()):
        own = buckets[start : start + n_items - 1 - item]
        partners.append((own >= least).nonzero()[0] + (item + 1))
        n_candidates += len(partners[-1])
        if item % 256 == 0:
            _require_room(n_candidates, 2)
    second = np.concatenate(partners, dtype=np.int32)
    first = np.repeat(np.arange(n_items, dtype=np.int32), list(map(len, partners)))
    return np.column_stack([second, first, second])


@lean_kernel
def _hash_pairs(offsets: Array, items: Array, starts: Array, buckets: Array, signal: Array) -> None:
    for basket in range(len(offsets) - 1):
        for first in range(offsets[basket], offsets[basket + 1]):
            if stopped(signal):
                return
            start = starts[items[first]] - items[first] - 1
            for second in range(first + 1, offsets[basket + 1]):
                bucket = start + items[second]
                buckets[bucket] += buckets[bucket] < _FULL_BUCKET


def _joined(level: Level, families: Array, job: Job) -> Array:
    """The joins whose subsets are all frequent. A row holds its subsets' rows, then its last item.

    `families[s]` is the first row of `level` that extends row s of the level below.
    """
    last, size = np.ascontiguousarray(level.sets[:, -1]), level.sets.shape[1] + 1
    room, sizes = 4 * _SETS_A_TASK + int(np.diff(families).max()), []

    def join(first: int) -> list[Array]:
        pieces, stop = [], min(first + _SETS_A_TASK, len(last))
        while first < stop and not job.signal[STOP]:
            out, cursors = np.empty((room, size + 1), np.int32), np.empty((2, size), np.int64)
            first, n = _join(level.subsets, last, families, (first, stop), cursors, out)
            pieces.append(out[:n].copy())
            sizes.append(n)
            _require_room(sum(sizes), size)
        return pieces

    parts = job.map(join, range(0, len(last), _SETS_A_TASK), cost=50 * size * len(last))
    return np.concatenate([piece for part in parts for piece in part])


@lean_kernel
def _join(
    subsets: Array, last: Array, families: Array, rows: tuple[int, int], cursors: Array, out: Array
) -> tuple[int, int]:
    """Return the first row that there was no room for, and the number of candidates.

    A set's candidates add an item that extends every one of its subsets, its prefix included. So
    joining and pruning are one intersection of sorted lists, led by the shortest.
    """
    size, n = subsets.shape[1], 0
    for row in range(rows[0], rows[1]):
        for column in range(size):
            cursors[0, column] = families[subsets[row, column]]
            cursors[1, column] = families[subsets[row, column] + 1]
        cursors[0, size - 1], lead = row + 1, size - 1
        for column in range(size - 1):
            if cursors[1, column] - cursors[0, column] < cursors[1, lead] - cursors[0, lead]:
                lead = column
        if n + cursors[1, lead] - cursors[0, lead] > len(out):
            return row, n
        for option in range(cursors[0, lead], cursors[1, lead]):
            column = size - 1
            while column >= 0 and _seek(last, cursors, column, last[option]):
                out[n, column] = cursors[0, column]
                column -= 1
            if column < 0:
                out[n, size], out[n, size + 1] = row, last[option]
                n += 1
    return rows[1], n


@inline
def _seek(values: Array, cursors: Array, column: int, wanted: int) -> bool:
    """Move a cursor up to `wanted` in its sorted span of `values`, and say whether it is there."""
    low, high = cursors[0, column], cursors[1, column]
    while low < high:
        middle = (low + high) >> 1
        is_below = values[middle] < wanted
        low, high = middle + 1 if is_below else low, high if is_below else middle
    cursors[0, column] = low
    return low < cursors[1, column] and values[low] == wanted
