"""The frequent items from rarest to commonest, each with the baskets that hold it."""

from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.compile.jit import lean_kernel
from orebody._base.errors import LimitError
from orebody.patterns.parts.lists import Lists

MOST_ENTRIES = 2**31 - 1


class TidLists(NamedTuple):
    """Ranks start at 1, which leaves 0 to mark the end of a basket."""

    codes: Array  # The item of each rank.
    starts: Array  # Rank r is in the baskets `tids[starts[r]:starts[r + 1]]`.
    tids: Array
    sizes: Array  # How many ranked items each basket holds.

    @property
    def counts(self) -> Array:
        return self.starts[1:] - self.starts[:-1]


def rarest_first(counts: Array, min_count: int) -> Array:
    """The frequent codes. Read backwards, they fall in count, with ties in alphabetical order."""
    frequent = (counts >= min_count).nonzero()[0]
    return frequent[(counts[frequent] * len(counts) - frequent).argsort()]


def build_tid_lists(baskets: Lists, counts: Array, order: Array) -> TidLists:
    """The items of `order`, ranked in that order."""
    codes = np.empty(len(order) + 1, np.int32)
    codes[0], codes[1:], starts = -1, order, np.zeros(len(order) + 2, np.int64)
    counts[order].cumsum(out=starts[2:])
    sizes = np.empty(len(baskets.offsets) - 1, np.int64)
    if starts[-1] + len(sizes) > MOST_ENTRIES:
        raise LimitError(
            f"The baskets hold more than {MOST_ENTRIES:,} frequent entries, the limit for one "
            "machine. Raise the support, or mine a sample."
        )
    items = TidLists(codes, starts, np.empty(starts[-1] + 1, np.uint32), sizes)
    rank_of, cursors = np.zeros(len(counts), np.uint32), np.empty(len(codes), np.uint32)
    _list_tids(baskets.offsets, baskets.codes, items, rank_of, cursors)
    return items


def repeats_earlier(items: TidLists) -> Array:
    """Whether each rank is in exactly the same baskets as some lower rank."""
    counts, tids = items.counts, items.tids[:-1]
    salts = np.random.default_rng(0).integers(2**62, size=len(items.sizes))
    sums = np.diff(np.append(0, np.cumsum(salts[tids]))[items.starts])
    _, firsts, groups = np.unique(sums, return_index=True, return_inverse=True)
    twins = firsts[groups]  # Only likely: the lists themselves are compared next.
    shifts = np.repeat(items.starts[twins] - items.starts[:-1], counts)
    differ = tids != tids.take(np.arange(len(tids)) + shifts, mode="clip")
    n_differing = np.diff(np.append(0, np.cumsum(differ))[items.starts])
    return (twins != np.arange(len(twins))) & (counts == counts[twins]) & (n_differing == 0)


@lean_kernel
def _list_tids(
    offsets: Array, codes: Array, items: TidLists, rank_of: Array, cursors: Array
) -> None:
    tids, sizes, cursors[0] = items.tids, items.sizes, items.starts[-1]
    for rank in range(1, len(cursors)):
        rank_of[items.codes[rank]], cursors[rank] = rank, items.starts[rank]
    for basket in range(len(sizes)):
        size = 0
        for position in range(np.uint64(offsets[basket]), np.uint64(offsets[basket + 1])):
            rank = rank_of[np.uint32(codes[position])]
            tids[cursors[rank]] = basket  # Rare items share a spare slot, which saves a branch.
            cursors[rank] += rank != 0
            size += rank != 0
        sizes[basket] = size
