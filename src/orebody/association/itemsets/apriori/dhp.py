"""DHP's two savings for Apriori (Park, Chen and Yu, 1995): hashed subsets and trimmed baskets.

The k-item subsets of each basket are counted in buckets that they share. A bucket's count bounds
each of theirs, so a candidate in an infrequent bucket need not be counted.

Unlike the paper, hashing has a pass of its own, on baskets that are already trimmed, and trimming
keeps an item if it is part of any candidate in its basket.
"""

from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.compile.jit import inline, kernel
from orebody._base.parallel.signals import stopped
from orebody._base.parallel.threads import Job
from orebody.association.itemsets.apriori.tree_arrays import WeightedBaskets
from orebody.patterns.grouping import kept_entries
from orebody.patterns.parts.lists import Lists

MOST_BUCKETS = 1 << 27
FULL_BUCKET = 255

_REGIONS = 4
_SUBSET_COST = 3
_MANY_SUBSETS = 100_000


class HashBuckets(NamedTuple):
    """A subset's bucket is the masked sum of its items' salts, but the last item adds itself.

    The extensions of one prefix so lie side by side. The first item also picks one of a few
    regions of the buckets, which threads fill apart.
    """

    regions: Array  # Where each item's region starts.
    salts: Array
    mask: int
    buckets: Array
    least: int


@inline
def first_bucket(hashed: HashBuckets, sets: Array, row: int) -> int:
    """The bucket of `sets[row]` extended by item 0."""
    salted = 0
    for column in range(sets.shape[1]):
        salted += hashed.salts[sets[row, column]]
    return hashed.regions[sets[row, 0]] + (salted & hashed.mask)


def no_buckets(n_items: int) -> HashBuckets:
    zeros = np.zeros(n_items, np.int64)
    return HashBuckets(zeros, zeros, 0, np.zeros(n_items, np.uint8), 0)


def n_subsets(offsets: Array, size: int) -> float:
    """How many subsets of `size` items the baskets hold in all."""
    baskets = np.bincount(np.diff(offsets)).astype(np.float64)
    for picked in range(size):
        baskets = np.minimum(baskets * (np.arange(len(baskets)) - picked) / (picked + 1), 1e30)
    return float(baskets.sum())


def buckets_needed(baskets: WeightedBaskets, size: int, min_count: int) -> float:
    """Enough buckets that few reach `min_count` by chance."""
    weight = baskets.weights.sum() / max(len(baskets.weights), 1)
    return 4 * n_subsets(baskets.offsets, size) * weight / min(min_count, FULL_BUCKET)


def hash_subsets(
    baskets: WeightedBaskets, pairs: HashBuckets, size: int, min_count: int, job: Job
) -> HashBuckets:
    """Count in buckets the subsets of `size` items whose first passes `pairs` with each other."""
    n_items, subsets = len(pairs.salts), n_subsets(baskets.offsets, size)
    n_regions, items = _REGIONS if subsets > _MANY_SUBSETS else 1, np.arange(n_items)
    if size == 2:  # A region's pairs are numbered in order: given room, none share a bucket.
        later, salts = n_items - 1 - items, np.empty(n_items, np.int64)
        for own in (slice(region, None, n_regions) for region in range(n_regions)):
            salts[own] = later[own].cumsum() + 1
        wanted = min(salts.max(), 16 * subsets / n_regions)
    else:
        salts = np.random.default_rng(0).integers(MOST_BUCKETS, size=n_items)
        wanted = buckets_needed(baskets, size, min_count) / n_regions
    mask = (1 << int(min(wanted, MOST_BUCKETS // n_regions - 1)).bit_length()) - 1
    buckets = np.zeros((n_regions, mask + n_items), np.uint8)
    regions = items % n_regions * buckets.shape[1]
    hashed = HashBuckets(regions, salts, mask, buckets.ravel(), min(min_count, FULL_BUCKET))

    def fill(region: int) -> None:
        scratch = np.empty(n_items, np.uint32), np.empty((2, size), np.int64)
        _hash_subsets(baskets, pairs, hashed, region * buckets.shape[1], scratch, job.signal)

    job.map(fill, range(n_regions), _SUBSET_COST * subsets)
    return hashed


@kernel
def _hash_subsets(
    baskets: WeightedBaskets,
    pairs: HashBuckets,
    hashed: HashBuckets,
    region: int,
    scratch: tuple[Array, Array],
    signal: Array,
) -> None:
    (offsets, items, weights), (partners, picks) = baskets, scratch
    buckets = hashed.buckets[region:]
    for basket in range(len(weights)):
        for first in range(offsets[basket], offsets[basket + 1]):
            item = items[first]
            if hashed.regions[item] != region:
                continue
            start, n = pairs.regions[item] + (pairs.salts[item] & pairs.mask), 0
            for later in range(first + 1, offsets[basket + 1]):
                partners[n] = items[later]
                n += pairs.buckets[start + items[later]] >= pairs.least
            picks[0, 1], picks[1, 1] = 0, hashed.salts[item]
            _hash_picks(hashed, buckets, partners[:n], picks, weights[basket])
            if stopped(signal):
                return


@inline
def _hash_picks(
    hashed: HashBuckets, buckets: Array, partners: Array, picks: Array, weight: int
) -> None:
    """Count each way to complete a subset from `partners`.

    For each item of the subset, `picks` holds the next partner to try and the salts before it.
    """
    depth, last, n = 1, picks.shape[1] - 1, len(partners)
    while depth:
        position, salted = picks[0, depth], picks[1, depth]
        if depth == last:
            for index in range(np.uint64(position), np.uint64(n)):
                bucket = np.uint64((salted & hashed.mask) + partners[index])
                buckets[bucket] = min(buckets[bucket] + np.int64(weight), FULL_BUCKET)
        if depth == last or position + last - depth >= n:
            depth -= 1
            continue
        picks[0, depth] += 1
        depth += 1
        picks[0, depth], picks[1, depth] = position + 1, salted + hashed.salts[partners[position]]


def trim_baskets(baskets: WeightedBaskets, useful: Array, size: int) -> WeightedBaskets:
    """The useful items of the baskets that have at least `size` of them."""
    trimmed = Lists(*kept_entries(baskets.offsets, baskets.items, None, useful))
    rows = np.flatnonzero(np.diff(trimmed.offsets) >= size)
    return WeightedBaskets(*trimmed.picked(rows)[:2], baskets.weights.take(rows))
