"""The frequent items from rarest to commonest, each with the baskets that hold it."""

from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.errors import LimitError
from orebody._base.jit import lean_kernel

MOST_ENTRIES = 2**31 - 1


class Baskets(NamedTuple):
    """Basket b holds `codes[offsets[b]:offsets[b + 1]]`, rising; `counts` are the items' counts."""

    offsets: Array
    codes: Array
    counts: Array


class Ranked(NamedTuple):
    """Ranks start at 1, which leaves 0 to mark the end of a basket."""

    codes: Array  # The item of each rank.
    starts: Array  # Rank r is in the baskets `holders[starts[r]:starts[r + 1]]`.
    holders: Array
    sizes: Array  # How many ranked items each basket holds.

    @property
    def counts(self) -> Array:
        return np.diff(self.starts)


def rarest_first(counts: Array, min_count: int) -> Array:
    """The frequent codes. Read backwards, they fall in count, with ties in alphabetical order."""
    frequent = np.flatnonzero(counts >= min_count)
    return frequent[np.argsort(-counts[frequent], kind="stable")[::-1]]


def ranked(baskets: Baskets, order: Array) -> Ranked:
    """The items of `order`, ranked in that order."""
    rank_of = np.zeros(len(baskets.counts), np.uint32)
    rank_of[order] = np.arange(1, len(order) + 1)
    starts = np.zeros(len(order) + 2, np.int64)
    np.cumsum(baskets.counts[order], out=starts[2:])
    sizes = np.empty(len(baskets.offsets) - 1, np.int64)
    if starts[-1] + len(sizes) > MOST_ENTRIES:
        raise LimitError(
            f"The baskets hold more than {MOST_ENTRIES:,} frequent entries, the limit for one "
            "machine. Raise the support, or mine a sample."
        )
    holders, cursors = np.empty(starts[-1] + 1, np.uint32), starts[:-1].astype(np.uint32)
    cursors[0] = starts[-1]
    _list_holders(baskets.offsets, baskets.codes, rank_of, cursors, holders, sizes)
    return Ranked(np.append(-1, order).astype(np.int32), starts, holders, sizes)


def repeats_earlier(items: Ranked) -> Array:
    """Whether each rank is in exactly the same baskets as some lower rank."""
    counts, holders = items.counts, items.holders[:-1]
    salts = np.random.default_rng(0).integers(2**62, size=len(items.sizes))
    sums = np.diff(np.append(0, np.cumsum(salts[holders]))[items.starts])
    _, firsts, groups = np.unique(sums, return_index=True, return_inverse=True)
    twins = firsts[groups]  # Only likely: the lists themselves are compared next.
    shifts = np.repeat(items.starts[twins] - items.starts[:-1], counts)
    differ = holders != holders.take(np.arange(len(holders)) + shifts, mode="clip")
    n_differing = np.diff(np.append(0, np.cumsum(differ))[items.starts])
    return (twins != np.arange(len(twins))) & (counts == counts[twins]) & (n_differing == 0)


@lean_kernel
def _list_holders(
    offsets: Array, codes: Array, rank_of: Array, cursors: Array, holders: Array, sizes: Array
) -> None:
    for basket in range(len(sizes)):
        size = 0
        for position in range(offsets[basket], offsets[basket + 1]):
            rank = rank_of[np.uint32(codes[position])]
            holders[cursors[rank]] = basket  # Rare items share a spare slot, which saves a branch.
            cursors[rank] += rank != 0
            size += rank != 0
        sizes[basket] = size
