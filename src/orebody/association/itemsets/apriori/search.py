"""Apriori (Agrawal and Srikant, 1994), with DHP's hashing and trimming.

Level by level: join frequent itemsets that differ only in their last item, drop the joins that
have an infrequent subset, and count the rest in a hash tree. Each level is one pass over the
baskets, and holds all its candidates at once, at 8 bytes an item. Eclat is faster and smaller.

Pairs are always hashed first, and longer subsets where that costs less than the counting it saves.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.compile.jit import inline, kernel
from orebody._base.parallel.memory import require_memory
from orebody._base.parallel.threads import STOP, Job
from orebody.association.itemsets.apriori import dhp, tree_arrays
from orebody.association.itemsets.apriori.tree_arrays import TreeArrays, WeightedBaskets

# So few candidates go in the textbook's tree; for more, each item gets a branch of its own,
# and candidates that differ only in their last item share a leaf.
FEW_CANDIDATES, FEW_BRANCHES, LEAF_SIZE = 60, 3, 3

_SETS_A_TASK = 1 << 13
_SURELY_FITS = 10**6


class ItemsetLevel(NamedTuple):
    """Itemsets of one size, a row each, in lexicographic order."""

    sets: Array
    subsets: Array  # `subsets[i, j]` is the row, a level down, of set i without its j-th item.
    counts: Array


class LevelPass(NamedTuple):
    """What one level's pass did."""

    n_joins: int
    hashed: bool
    candidates: ItemsetLevel
    frequent: ItemsetLevel
    tree: TreeArrays
    n_baskets: int  # What was left to read after trimming.
    n_entries: int


def first_level(counts: Array) -> ItemsetLevel:
    items = np.arange(len(counts), dtype=np.int32)[:, None]
    return ItemsetLevel(items, np.zeros_like(items), counts)


def passes(
    baskets: WeightedBaskets,
    level: ItemsetLevel,
    min_count: int,
    few_branch_of: Array,
    before_joining: Callable[[float], None],
    job: Job,
) -> Iterator[LevelPass]:
    """The passes from pairs on.

    Items are rows of the first `level`, or -1. `few_branch_of` hashes them in a small tree.
    `before_joining` is told about how many itemsets a level can have, and may refuse it.
    """
    useful, n_below, own_branch = baskets.items >= 0, 1, level.sets[:, 0]
    pairs = unhashed = dhp.no_buckets(len(level.sets))
    while True:
        size = level.sets.shape[1] + 1
        families = np.searchsorted(level.subsets[:, -1], np.arange(n_below + 1))
        if not (n_joins := int(np.diff(families) @ (np.diff(families) - 1)) // 2):
            return
        baskets = dhp.trim_baskets(baskets, useful, size)
        before_joining(min(n_joins, dhp.buckets_needed(baskets, size, min_count) / 4))
        most = _most_unhashed(baskets, size, min_count)
        generated = _candidates(level, families, unhashed, most, job)
        if is_hashed := generated is None:
            hashed = dhp.hash_subsets(baskets, pairs, size, min_count, job)
            pairs = hashed if size == 2 else pairs
            generated = _candidates(level, families, hashed, math.inf, job)
        assert generated is not None
        sets, subsets = generated
        branch_of, depth = (
            (few_branch_of, size) if len(sets) <= FEW_CANDIDATES else (own_branch, size - 1)
        )
        tree = tree_arrays.build_hash_tree(sets, branch_of, LEAF_SIZE, depth)
        counts, useful = tree_arrays.count_candidates(tree, baskets, job)
        candidates, n_below = ItemsetLevel(sets, subsets, counts), len(level.sets)
        level, kept = candidates, np.flatnonzero(counts >= min_count)
        if len(kept) < len(counts):
            level = ItemsetLevel(*(array.take(kept, axis=0) for array in candidates))
        yield LevelPass(
            n_joins, is_hashed, candidates, level, tree, len(baskets.weights), len(useful)
        )


def _most_unhashed(baskets: WeightedBaskets, size: int, min_count: int) -> float:
    """The number of candidates past which hashing the baskets' subsets pays."""
    if size == 2:
        return -1
    if dhp.buckets_needed(baskets, size, min_count) > 2 * dhp.MOST_BUCKETS:
        return math.inf
    n_batches = 1 + len(baskets.weights) / tree_arrays.BATCH
    return _SETS_A_TASK + dhp.n_subsets(baskets.offsets, size) / n_batches


def _require_room(n_candidates: int, size: int) -> None:
    if n_candidates > _SURELY_FITS:
        what = f"Apriori's list of candidates with {size} items"
        require_memory(n_candidates * (20 * size + 40), what, "Use algorithm='auto'.")


def _candidates(
    level: ItemsetLevel, families: Array, hashed: dhp.HashBuckets, most: float, job: Job
) -> Array | None:
    """The joins whose subsets and bucket are frequent, and their subsets; None if over `most`.

    `families[s]` is the first row of `level` that extends row s of the level below.
    """
    last, size = np.ascontiguousarray(level.sets[:, -1]), level.sets.shape[1] + 1
    room, sizes = 4 * _SETS_A_TASK + int(np.diff(families).max()), list[int]()
    lists = level.sets, level.subsets, last, families

    def join(first: int) -> list[Array]:
        pieces, stop = [], min(first + _SETS_A_TASK, len(last))
        while first < stop and sum(sizes) <= most and not job.signal[STOP]:
            out, cursors = np.empty((2, room, size), np.int32), np.empty((2, size), np.int64)
            first, n = _join(lists, hashed, (first, stop), cursors, out)
            pieces.append(out[:, :n].copy())
            sizes.append(n)
            _require_room(sum(sizes), size)
        return pieces

    parts = job.map(join, range(0, len(last), _SETS_A_TASK), cost=50 * size * len(last))
    return None if sum(sizes) > most else np.concatenate([*itertools.chain(*parts)], axis=1)


@kernel
def _join(
    lists: tuple[Array, ...],
    hashed: dhp.HashBuckets,
    rows: tuple[int, int],
    cursors: Array,
    out: Array,
) -> tuple[int, int]:
    """Write sets and subsets; return the first row that there was no room for, and how many.

    A set's candidates add an item that extends every one of its subsets, its prefix included. So
    joining and pruning are one intersection of sorted lists, led by the shortest.
    """
    sets, subsets, last, families = lists
    size, n = sets.shape[1], 0
    for row in range(rows[0], rows[1]):
        for column in range(size):
            cursors[0, column] = families[subsets[row, column]]
            cursors[1, column] = families[subsets[row, column] + 1]
        cursors[0, size - 1], lead = row + 1, size - 1
        for column in range(size - 1):
            if cursors[1, column] - cursors[0, column] < cursors[1, lead] - cursors[0, lead]:
                lead = column
        if n + cursors[1, lead] - cursors[0, lead] > out.shape[1]:
            return row, n
        start = dhp.first_bucket(hashed, sets, row)
        for option in range(cursors[0, lead], cursors[1, lead]):
            if hashed.buckets[start + last[option]] < hashed.least:
                continue
            column = size - 1
            while column >= 0 and _seek(last, cursors, column, last[option]):
                out[0, n, column], out[1, n, column] = sets[row, column], cursors[0, column]
                column -= 1
            if column < 0:
                out[0, n, size], out[1, n, size] = last[option], row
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
