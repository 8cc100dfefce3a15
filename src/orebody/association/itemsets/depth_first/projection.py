"""An itemset's baskets, copied side by side in an arena and counted in one flat pass.

Each basket is its ranks in rising order and then a 0. An *occurrence* is the position at which
to start reading a basket that holds some item: just after the item, or, where the search needs
earlier items too, at the basket's start.
"""

from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.compile.integers import wide
from orebody._base.compile.jit import inline, lean_kernel
from orebody._base.simd import bits, lanes, load, prefetch, store, trailing_zeros
from orebody.association.itemsets.depth_first.search_stack import ITEM_BITS, Stack
from orebody.association.itemsets.depth_first.tid_lists import TidLists

PADDING = 16  # A vector's lanes: copies read and write whole vectors.

_CACHED_ENTRIES = 1 << 15
_ENTRIES_A_VISIT = 32  # The fewest of a rank, on average, that make a block worth its visit.


class Projection(NamedTuple):
    entries: Array
    occurrences: Array
    starts: Array  # Where each rank's occurrences start.


NO_PROJECTION = Projection(np.empty(0, np.uint32), np.empty(0, np.uint32), np.empty(0, np.int64))


def project_all(items: TidLists, numbers: Array, whole: bool) -> Projection:
    """All the baskets, with rank r written as `numbers[r]`; `whole` is for reading all of each."""
    n_entries, n_baskets = len(items.tids) - 1, len(items.sizes)
    entries = np.empty(n_entries + n_baskets + PADDING, np.uint32)
    rows = Projection(entries, np.empty(n_entries, np.uint32), items.starts)
    n_blocks = 1 + n_entries // max(_CACHED_ENTRIES, _ENTRIES_A_VISIT * len(items.codes))
    bounds = np.empty((2, 1 + n_baskets // n_blocks), np.uint32)
    _fill_rows(rows, items, numbers, items.starts.copy(), bounds, whole)
    return rows


@lean_kernel
def _fill_rows(
    rows: Projection, items: TidLists, numbers: Array, unread: Array, bounds: Array, whole: bool
) -> None:
    """Write a block of baskets at a time, rank by rank, so that they stay in the cache.

    `bounds` takes where each basket of the block starts, and where its next rank goes.
    """
    (entries, occurrences, starts), tids, sizes, end = rows, items.tids, items.sizes, 0
    for first in range(0, len(sizes), bounds.shape[1]):
        stop = min(first + bounds.shape[1], len(sizes))
        for basket in range(first, stop):
            bounds[0, basket - first] = bounds[1, basket - first] = end
            end += sizes[basket] + 1
            entries[end - 1] = 0
        for rank in range(1, len(starts) - 1):
            index, last, number = np.uint64(unread[rank]), starts[rank + 1], numbers[rank]
            while wide(index) < last and tids[index] < stop:
                place = np.uint64(tids[index] - first)
                position = bounds[1, place]
                entries[position], bounds[1, place] = number, position + 1
                occurrences[index] = bounds[0, place] if whole else position + 1
                index += np.uint64(1)
            unread[rank] = index


@inline
def gather(
    entries: Array, occurrences: Array, span: tuple[int, int], arena: Array, top: int
) -> int:
    """Copy the baskets of `occurrences[span]` to `arena[top:]`, and return where they end.

    Return -1 unless as much room again is left, which `index_rows` may need.
    """
    room = (len(arena) + top) // 2 - PADDING
    for index in range(span[0], span[1]):
        prefetch(entries, occurrences[min(index + 12, span[1] - 1)])
        position, copied = wide(occurrences[index]), lanes(arena)
        while copied == lanes(arena):
            if top > room:
                return -1
            ranks = load(entries, position)
            store(arena, top, ranks)
            copied = min(trailing_zeros(bits(ranks == 0)), lanes(arena))
            top, position = top + copied, position + copied
        top += position != occurrences[index]  # Keep the 0, unless nothing came before it.
    return top


@inline
def list_frequent(
    stack: Stack, arena: Array, span: tuple[int, int], pivot: int, min_count: int, start: int
) -> tuple[int, int]:
    """List the frequent items of `arena[span]` from `lists[start]` on, those below `pivot` first.

    Return where those above it start and end.
    """
    tally, found, lists = stack.tally, stack.found, stack.lists
    n, tally[0] = np.uint32(0), min_count
    for position in range(np.uint64(span[0]), np.uint64(span[1])):
        rank = arena[position]
        tally[rank] += 1
        found[n] = rank
        n = np.uint32(n + (tally[rank] == min_count))
    first = start
    for index in range(n):
        first += found[index] < pivot
    end = first
    for index in range(n):
        rank = found[index]
        if rank < pivot:
            lists[start] = wide(tally[rank]) << 32 | rank
            start += 1
        elif rank > pivot:
            lists[end] = wide(tally[rank]) << 32 | rank
            end += 1
    if len(tally) < 16 * (span[1] - span[0]):
        for rank in range(len(tally)):
            tally[rank] = 0
    else:
        for position in range(span[0], span[1]):
            tally[arena[position]] = 0
    return first, end


@inline
def keep_listed(
    stack: Stack, arena: Array, span: tuple[int, int], listed: tuple[int, int]
) -> tuple[int, int]:
    """Drop the items that are not in `lists[listed]`, and the baskets that this empties.

    Return the new end of `arena[span]` and the number of baskets in it.
    """
    wanted = stack.tally
    for index in range(listed[0], listed[1]):
        wanted[stack.lists[index] & ITEM_BITS] = 1
    end, n_rows, is_open = np.uint64(span[0]), 0, False
    for position in range(np.uint64(span[0]), np.uint64(span[1])):
        rank = arena[position]
        kept, closes = wanted[rank] != 0, is_open & (rank == 0)
        arena[end] = rank
        end += np.uint64(kept | closes)
        n_rows += closes
        is_open = (is_open ^ closes) | kept
    for index in range(listed[0], listed[1]):
        wanted[stack.lists[index] & ITEM_BITS] = 0
    return wide(end), n_rows


@inline
def index_rows(
    stack: Stack, arena: Array, span: tuple[int, int], listed: tuple[int, int], whole: bool
) -> int:
    """After `arena[span]`, write the occurrences of each item of `lists[listed]` in turn.

    Return where they end.
    """
    top, lowest = span[1], ITEM_BITS
    for index in range(listed[0], listed[1]):
        rank = stack.lists[index] & ITEM_BITS
        stack.place[rank], lowest = top, min(lowest, rank)
        top += stack.lists[index] >> 32
    row_start = span[0]
    for position in range(span[0], span[1]):
        rank = arena[position]
        if rank >= lowest:
            arena[stack.place[rank]] = row_start if whole else position + 1
            stack.place[rank] += 1
        row_start = position + 1 if rank == 0 else row_start
    return top
