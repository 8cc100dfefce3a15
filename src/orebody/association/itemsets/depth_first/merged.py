"""Merging the equal baskets of dense data, in a way that still lets bits count them.

A basket that occurs w times is kept once for each binary digit of w. Baskets of the same digit
fill whole words, so a count is a sum of bit counts, each shifted by its word's digit.
"""

from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.compile.jit import kernel
from orebody._base.parallel.threads import Job
from orebody.association.itemsets.depth_first.ranks import RankedBaskets
from orebody.patterns.grouping import thread_shares

_MOST_ITEMS = 512
_FEWEST_ENTRIES = 20_000
_BITS_A_BASKET = 1.25  # Past this, bitsets over a first item's own baskets are better.


class MergedBitsets(NamedTuple):
    words: Array  # Each word's shift, a bitset for each rank from 1, and one of all the baskets.
    width: int
    least_count: int  # First items that are this common do better here than in their own baskets.


def worth_merging(items: RankedBaskets) -> bool:
    """Whether there are many baskets that hold, on average, a tenth of a few items."""
    n_ranks, n_entries = len(items.codes), int(items.counts.sum())
    dense = 10 * n_entries >= items.baskets.size * n_ranks
    return dense and n_ranks < _MOST_ITEMS and n_entries >= _FEWEST_ENTRIES


def baskets_by_digit(masks: Array) -> list[Array]:
    """For each binary digit, one of each basket whose number of copies has that digit set."""
    baskets, weights = _distinct(masks)
    return [baskets[weights >> digit & 1 == 1] for digit in range(int(weights.max()).bit_length())]


def basket_masks(items: RankedBaskets) -> Array:
    """A column of words for each basket, with a bit for each rank that it holds."""
    (offsets, codes), ranks = items.baskets[:2], items.rank_of.astype(np.uint64)
    words = np.arange(-(-len(items.codes) // 64))[:, None]
    bits = ((ranks >> 6 == words) & (ranks > 0)).astype(np.uint64) << (ranks & 63)

    def masks_of(share: Array) -> Array:
        masks = np.empty((len(bits), len(share) - 1), np.uint64)
        _set_masks(share, codes, bits, masks)
        return masks

    with Job("Merging baskets", items.n_jobs) as job:
        return np.hstack(job.map(masks_of, thread_shares(offsets, 0, job), len(codes)))


def merged_bitsets(items: RankedBaskets) -> MergedBitsets:
    """Bitsets over all the baskets, or none where the data would not gain by them."""
    n_ranks = len(items.codes)
    if not worth_merging(items):
        return MergedBitsets(np.empty(0, np.uint64), 0, 2**31)
    masks = basket_masks(items)
    by_digit = baskets_by_digit(masks)
    n_words = [-(-len(baskets) // 64) for baskets in by_digit]
    width = -(-sum(n_words) // 8) * 8
    words = np.zeros((n_ranks + 1, width), np.uint64)
    words[0, : sum(n_words)] = np.repeat(np.arange(len(n_words)), n_words)
    words[-1] = ~np.uint64(0)
    for baskets, first_word in zip(by_digit, np.cumsum([0, *n_words]), strict=False):
        _transpose(masks, baskets, words, first_word)
    return MergedBitsets(words.ravel(), width, int(64 * width / _BITS_A_BASKET))


def _distinct(masks: Array) -> tuple[Array, Array]:
    """One basket of each run of equal ones, and the run's length. A hash collision splits a run."""
    hashes = masks[0]
    for word in masks[1:]:
        hashes = hashes * np.uint64(0x9E3779B97F4A7C15) + word
    order = np.argsort(hashes)
    in_order = masks.take(order, axis=1)
    starts = np.flatnonzero(np.append(True, (in_order[:, 1:] != in_order[:, :-1]).any(axis=0)))
    return order[starts], np.diff(starts, append=len(order))


@kernel
def _set_masks(offsets: Array, codes: Array, bits: Array, masks: Array) -> None:
    for basket in range(len(offsets) - 1):
        for word in range(len(masks)):
            mask = np.uint64(0)
            for position in range(np.uint64(offsets[basket]), np.uint64(offsets[basket + 1])):
                mask |= bits[word, np.uint32(codes[position])]
            masks[word, basket] = mask


@kernel
def _transpose(masks: Array, baskets: Array, words: Array, first_word: int) -> None:
    for start in range(0, len(baskets), 64):
        for rank in range(1, len(words) - 1):
            word = np.uint64(0)
            for bit in range(min(64, len(baskets) - start)):
                holds = masks[rank >> 6, baskets[start + bit]] >> np.uint64(rank & 63)
                word |= (holds & np.uint64(1)) << np.uint64(bit)
            words[rank, first_word + (start >> 6)] = word
