"""DHP's two savings for Apriori (Park, Chen and Yu, 1995): hashed subsets and trimmed baskets.

Every k-item subset of every basket is counted in a bucket that it shares with others. A bucket's
count bounds each of theirs, so a candidate in an infrequent bucket need not be counted.

Unlike the paper, hashing has a pass of its own, on baskets that are already trimmed, and trimming
keeps an item if it is part of any candidate in its basket.
"""

from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.jit import inline, lean_kernel
from orebody._base.signals import stopped
from orebody._base.threads import Job

MOST_BUCKETS = 1 << 27
FULL_BUCKET = 255


class Filter(NamedTuple):
    """A subset's bucket is the masked sum of its items' salts, but the last item adds itself.

    The extensions of one prefix so lie side by side.
    """

    salts: Array
    mask: int
    buckets: Array
    least: int


@inline
def first_bucket(hashed: Filter, sets: Array, row: int) -> int:
    """The bucket of `sets[row]` extended by item 0."""
    salted = 0
    for column in range(sets.shape[1]):
        salted += hashed.salts[sets[row, column]]
    return salted & hashed.mask


def no_filter(n_items: int) -> Filter:
    return Filter(np.zeros(n_items, np.int64), 0, np.zeros(n_items, np.uint8), 0)


def n_subsets(offsets: Array, size: int) -> float:
    """How many subsets of `size` items the baskets hold in all."""
    baskets = np.bincount(np.diff(offsets)).astype(np.float64)
    for picked in range(size):
        baskets = np.minimum(baskets * (np.arange(len(baskets)) - picked) / (picked + 1), 1e30)
    return float(baskets.sum())


def buckets_needed(offsets: Array, size: int, min_count: int) -> float:
    """Enough buckets that few reach `min_count` by chance."""
    return 4 * n_subsets(offsets, size) / min(min_count, FULL_BUCKET)


def hash_subsets(
    offsets: Array, items: Array, n_items: int, size: int, min_count: int, job: Job
) -> Filter:
    """Count the baskets' subsets of `size` items in buckets."""
    if size == 2:  # Pairs are numbered in order, so if there is room, none share a bucket.
        later = np.arange(n_items - 1, -1, -1)
        salts = np.cumsum(later) - later + n_items - np.arange(n_items)
        wanted = min(later.sum() + n_items + 1, 16 * n_subsets(offsets, 2))
    else:
        salts = np.random.default_rng(0).integers(MOST_BUCKETS, size=n_items)
        wanted = buckets_needed(offsets, size, min_count)
    mask = (1 << int(min(wanted, MOST_BUCKETS - 1)).bit_length()) - 1
    buckets = np.zeros(mask + n_items, np.uint8)
    hashed = Filter(salts, mask, buckets, min(min_count, FULL_BUCKET))
    picks = np.zeros((2, size), np.int64)
    cost = 3 * n_subsets(offsets, size)
    job.run(lambda: _hash_subsets(offsets, items, hashed, picks, job.signal), cost)
    return hashed


@lean_kernel
def _hash_subsets(
    offsets: Array, items: Array, hashed: Filter, picks: Array, signal: Array
) -> None:
    """`picks` holds, for each item of a subset, the next position to try and the salts before."""
    last, buckets = picks.shape[1] - 1, hashed.buckets
    for basket in range(len(offsets) - 1):
        depth, end, picks[0, 0] = 0, offsets[basket + 1], offsets[basket]
        while depth >= 0 and not stopped(signal):
            position = picks[0, depth]
            if position + last - depth >= end:
                depth -= 1
                continue
            picks[0, depth] += 1
            salted = picks[1, depth] + hashed.salts[items[position]]
            if depth + 1 < last:
                depth += 1
                picks[0, depth], picks[1, depth] = position + 1, salted
                continue
            for later in range(np.uint64(position + 1), np.uint64(end)):
                bucket = np.uint64((salted & hashed.mask) + items[later])
                buckets[bucket] += buckets[bucket] < FULL_BUCKET


def trimmed(offsets: Array, items: Array, useful: Array, size: int) -> tuple[Array, Array]:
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
