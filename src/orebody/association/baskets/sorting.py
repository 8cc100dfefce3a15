"""From items in any order, with repeats, to baskets whose codes rise."""

import numpy as np

from orebody._base.arrays import Array, kernel_array
from orebody._base.compile.integers import wide
from orebody._base.compile.jit import inline, kernel
from orebody._base.errors import InputError
from orebody._base.parallel.threads import Job
from orebody._base.simd import bits, lanes, load, popcount, splat_like, store
from orebody.patterns.grouping import kept_entries, thread_shares
from orebody.patterns.parts.lists import Lists

_MOST_PLACED = 128  # Past this many items, NumPy sorts a basket sooner.
_PAST_EVERY_CODE = 2**31 - 1
_ENTRY_COST = 4


def sort_baskets(baskets: Lists, n_items: int) -> Lists:
    """The baskets, each sorted and without repeats, with their items' counts."""
    offsets, codes = kernel_array(baskets.offsets, np.int64), kernel_array(baskets.codes, np.int32)
    rises = len(offsets) and offsets[0] == 0 and (offsets[1:] >= offsets[:-1]).all()
    if not rises or offsets[-1] != len(codes) or (codes.view(np.uint32) >= n_items).any():
        raise InputError("The offsets must rise within the codes, and each code must be an item's.")
    out = np.empty_like(codes)

    def sort(share: Array) -> Array:
        counts, last_holder = np.zeros((2, n_items), np.int32)
        spare, unsorted = np.empty(2 * _MOST_PLACED, np.int32), np.empty((len(share), 2), np.int64)
        n = _sort_each(share, codes, out, counts, last_holder, spare, unsorted)
        for start, end in unsorted[:n].tolist():
            out[start:end].sort()
        return counts

    with Job("Sorting baskets") as job:
        shares = job.map(sort, thread_shares(offsets, n_items, job), _ENTRY_COST * len(codes))
    counts = np.array(shares, np.int64).sum(axis=0)
    if counts.sum() < len(codes):
        offsets, out, _ = kept_entries(offsets, out, None, out >= 0)
    new = baskets._replace(offsets=offsets, codes=out, counts=counts)
    if baskets.values is None:
        return new
    places = _entry_keys(new).searchsorted(_entry_keys(baskets))
    return new._replace(values=np.bincount(places, baskets.values, len(new.codes)))


def _entry_keys(baskets: Lists) -> Array:
    return np.repeat(np.arange(baskets.size) << 32, np.diff(baskets.offsets)) | baskets.codes


@kernel
def _sort_each(
    offsets: Array,
    codes: Array,
    out: Array,
    counts: Array,
    last_holder: Array,
    spare: Array,
    unsorted: Array,
) -> int:
    """A repeat leaves -1 at its basket's end. Return how many long ones are left `unsorted`."""
    n_unsorted = 0
    for basket in range(1, len(offsets)):
        start = end = offsets[basket - 1]
        previous, rises = -1, True
        for position in range(np.uint64(start), np.uint64(offsets[basket])):
            code = np.uint32(codes[position])
            is_new = last_holder[code] != basket
            last_holder[code], out[position] = basket, -1
            out[np.uint64(end)] = code if is_new else -1
            counts[code] += is_new
            end += is_new
            rises &= wide(code) > previous
            previous = wide(code)
        if not rises and end - start > _MOST_PLACED:
            unsorted[n_unsorted, 0], unsorted[n_unsorted, 1] = start, end
            n_unsorted += 1
        elif not rises:
            _sort_distinct(out, start, end - start, spare)
    return n_unsorted


@inline
def _sort_distinct(values: Array, start: int, n: int, spare: Array) -> None:
    """A value's place is the number of smaller ones, which vectors count without a branch."""
    for index in range(n):
        spare[index] = values[start + index]
    store(spare, n, splat_like(spare, _PAST_EVERY_CODE))
    for index in range(n):
        place = start
        for first in range(0, n, lanes(spare)):
            place += popcount(bits(load(spare, first) < spare[index]))
        values[place] = spare[index]
