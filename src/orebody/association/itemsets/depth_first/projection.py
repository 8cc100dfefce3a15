"""An itemset's baskets, copied side by side in an arena and counted in one flat pass.

Each basket is its ranks in rising order and then a 0. An *occurrence* is the position at which
to start reading a basket that holds some item: just after the item, or, where the search needs
earlier items too, at the basket's start.
"""

from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.compile.integers import wide
from orebody._base.compile.jit import inline, kernel
from orebody._base.errors import LimitError
from orebody._base.parallel.threads import Job
from orebody._base.simd import bits, lanes, load, prefetch, splat_like, store, trailing_zeros
from orebody.association.itemsets.depth_first.ranks import RankedBaskets
from orebody.association.itemsets.depth_first.search_stack import (
    ALL,
    ITEM_BITS,
    PADDING,
    Query,
    Stack,
)
from orebody.patterns.grouping import offsets_of, thread_shares

MOST_ENTRIES = 2**31 - 1

_ENTRY_COST = 8
_RANKS_AN_ENTRY = 16  # The tallies that a vector scans in the time of one entry.
_CACHED_ENTRIES = 1 << 15
_ENTRIES_A_VISIT = 32  # The fewest of a rank, on average, that make a block worth its visit.


class Projection(NamedTuple):
    entries: Array
    occurrences: Array
    starts: Array  # Where each rank's occurrences start.


NO_PROJECTION = Projection(np.empty(0, np.uint32), np.empty(0, np.uint32), np.empty(0, np.int64))


def project_all(items: RankedBaskets, numbers: Array, whole: bool) -> Projection:
    """All the baskets, with rank r written as `numbers[r]`; `whole` is for reading all of each."""
    (offsets, codes), n_ranks = items.baskets[:2], len(items.codes)
    starts = offsets_of(items.counts)
    if (n_entries := int(starts[-1])) + len(offsets) > MOST_ENTRIES:
        raise LimitError(
            f"The baskets hold more than {MOST_ENTRIES:,} frequent entries, the limit for one "
            "machine. Raise the support, or mine a sample."
        )
    n_blocks = 1 + n_entries // max(_CACHED_ENTRIES, _ENTRIES_A_VISIT * n_ranks)

    def count(share: Array) -> Array:
        counts = np.zeros(n_ranks, np.int64)
        _count_ranks(codes[share[0] : share[-1]], items.rank_of, counts)
        counts[0] = len(share) - 1  # The ends of its baskets.
        return counts

    def fill(number: int) -> None:
        cursors = np.array([starts[:-1] + before[number]] * 2, np.uint32)
        cursors[:, 0] = n_entries + PADDING * (number + 1)
        bounds = np.empty((2, 1 + len(offsets) // n_blocks), np.uint32)
        baskets = shares[number], codes, items.rank_of
        _fill_rows(rows, baskets, numbers, before[number].sum(), cursors, bounds, whole)

    with Job("Projecting baskets", items.n_jobs) as job:
        shares = thread_shares(offsets, n_ranks, job)
        before = np.cumsum([0 * items.counts, *job.map(count, shares[:-1], len(codes))], axis=0)
        sizes = n_entries + len(offsets) + PADDING, n_entries + PADDING * (len(shares) + 1)
        rows = Projection(np.empty(sizes[0], np.uint32), np.empty(sizes[1], np.uint32), starts)
        job.map(fill, range(len(shares)), _ENTRY_COST * len(codes))
    return rows


def repeats_earlier(rows: Projection) -> Array:
    """Whether each rank is in exactly the same `whole` baskets as some lower rank."""
    holders = np.split(rows.occurrences[: rows.starts[-1]], rows.starts[1:-1])
    first_of: dict[bytes, int] = {}
    return np.array([first_of.setdefault(own.tobytes(), r) < r for r, own in enumerate(holders)])


@kernel
def _count_ranks(codes: Array, rank_of: Array, counts: Array) -> None:
    for code in codes:
        counts[rank_of[np.uint32(code)]] += 1


@kernel
def _fill_rows(
    rows: Projection,
    baskets: tuple[Array, Array, Array],
    numbers: Array,
    end: int,
    cursors: Array,
    bounds: Array,
    whole: bool,
) -> None:
    """Sort a block of baskets at a time, in the cache: list each rank's baskets, and read back.

    `cursors` has how far each rank's occurrences are listed, and read. `bounds` takes where each
    basket of the block starts, and where its next rank goes.
    """
    (entries, occurrences, _), (offsets, codes, rank_of) = rows, baskets
    listed, read = cursors[0], cursors[1]
    for first in range(0, len(offsets) - 1, bounds.shape[1]):
        for basket in range(min(bounds.shape[1], len(offsets) - 1 - first)):
            bounds[0, basket] = bounds[1, basket] = end
            for at in range(offsets[first + basket], offsets[first + basket + 1]):
                rank = rank_of[np.uint32(codes[np.uint64(at)])]
                occurrences[listed[rank]] = basket  # Rank 0 has a spare slot, to save a branch.
                listed[rank] += rank != 0
                end += rank != 0
            entries[end] = 0
            end += 1
        for rank in range(1, len(numbers)):
            number = numbers[rank]
            for index in range(read[rank], listed[rank]):
                holder = occurrences[index]
                position = bounds[1, holder]
                entries[position], bounds[1, holder] = number, position + 1
                occurrences[index] = bounds[0, holder] if whole else position + 1
            read[rank] = listed[rank]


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
def list_tallied(stack: Stack, tallied: Array, lowest: int, min_count: int, end: int) -> int:
    """Clear the tallies, listing the frequent items from `lists[end]` on; return the new end.

    `tallied` holds the items that were counted. Apart from 0, none is below `lowest`.
    """
    tally, lists = stack.tally, stack.lists
    tally[0] = 0
    if len(tally) - lowest < _RANKS_AN_ENTRY * len(tallied):
        for lane_0 in range(lowest, len(stack.place), lanes(tally)):
            frequent = bits(load(tally, lane_0) >= min_count)
            while frequent:
                rank, frequent = lane_0 + trailing_zeros(frequent), frequent & (frequent - 1)
                lists[end] = wide(tally[rank]) << 32 | rank
                end += 1
            store(tally, lane_0, splat_like(tally, 0))
        return end
    for item in tallied:
        lists[end] = wide(tally[item]) << 32 | item
        end += tally[item] >= min_count
        tally[item] = 0
    return end


@inline
def list_frequent(
    stack: Stack, entries: Array, rank: int, query: Query, start: int
) -> tuple[int, int]:
    """List the other frequent items of `entries` from `lists[start]` on, those below `rank` first.

    Return where those above it start and end.
    """
    for entry in entries:
        stack.tally[entry] += 1
    lists, stack.tally[rank], first = stack.lists, 0, start
    end = list_tallied(stack, entries, rank if query.kind == ALL else 0, query.min_count, start)
    for index in range(start, end):
        if lists[index] & ITEM_BITS < rank:
            lists[first], lists[index] = lists[index], lists[first]
            first += 1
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
