"""The frequent items, ranked from rarest to commonest."""

from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody.patterns.parts.lists import Lists


class RankedBaskets(NamedTuple):
    """Ranks start at 1. An item that has none gets 0, which also marks the end of a basket."""

    baskets: Lists
    rank_of: Array  # By item.
    codes: Array  # By rank, as is the next.
    counts: Array
    longest: int  # No basket has more ranked items.
    n_jobs: int | None


def rarest_first(counts: Array, min_count: int) -> Array:
    """The frequent codes. Read backwards, they fall in count, with ties in alphabetical order."""
    frequent = (counts >= min_count).nonzero()[0]
    return frequent[(counts[frequent] * len(counts) - frequent).argsort()]


def rank_items(baskets: Lists, counts: Array, order: Array, n_jobs: int | None) -> RankedBaskets:
    """The baskets with the items of `order` ranked in that order."""
    rank_of = np.zeros(len(counts), np.uint32)
    rank_of[order] = np.arange(1, len(order) + 1)
    by_rank = np.append(-1, order).astype(np.int32), np.append(0, counts[order])
    longest = min(len(order), int(np.diff(baskets.offsets).max(initial=0)))
    return RankedBaskets(baskets, rank_of, *by_rank, longest, n_jobs)
