"""From items in any order, with repeats, to baskets whose codes rise."""

import numpy as np

from orebody._base.arrays import Array, kernel_array
from orebody._base.compile.integers import wide
from orebody._base.compile.jit import inline, lean_kernel
from orebody._base.errors import InputError
from orebody._base.simd import bits, lanes, load, popcount, splat_like, store
from orebody.patterns.parts.lists import Lists

_MOST_PLACED = 128  # Past this many items, NumPy sorts a basket sooner.
_PAST_EVERY_CODE = 2**31 - 1
_MISSHAPEN, _UNCHANGED, _CHANGED, _LONG_UNSORTED = range(4)


def sort_baskets(baskets: Lists, n_items: int) -> Lists:
    """The baskets, each sorted and without repeats, with their items' counts."""
    offsets, codes = kernel_array(baskets.offsets, np.int64), kernel_array(baskets.codes, np.int32)
    new_offsets, new_codes = np.empty_like(offsets), np.empty_like(codes)
    counts, last_holder = np.zeros(n_items, np.int64), np.zeros(n_items, np.int64)
    spare = np.empty(2 * _MOST_PLACED, np.int32)
    outcome = _sort_each(offsets, codes, new_offsets, new_codes, counts, last_holder, spare)
    if outcome == _MISSHAPEN:
        raise InputError("The offsets must rise within the codes, and each code must be an item's.")
    if outcome == _UNCHANGED:
        return baskets._replace(offsets=offsets, codes=codes, counts=counts)
    if outcome == _LONG_UNSORTED:
        for basket in np.flatnonzero(np.diff(new_offsets) > _MOST_PLACED).tolist():
            new_codes[new_offsets[basket] : new_offsets[basket + 1]].sort()
    new = baskets._replace(offsets=new_offsets, codes=new_codes[: new_offsets[-1]], counts=counts)
    if baskets.values is None:
        return new
    places = _entry_keys(new).searchsorted(_entry_keys(baskets))
    return new._replace(values=np.bincount(places, baskets.values, len(new.codes)))


def _entry_keys(baskets: Lists) -> Array:
    return np.repeat(np.arange(baskets.size) << 32, np.diff(baskets.offsets)) | baskets.codes


@lean_kernel
def _sort_each(
    offsets: Array,
    codes: Array,
    new_offsets: Array,
    new_codes: Array,
    counts: Array,
    last_holder: Array,
    spare: Array,
) -> int:
    if not len(offsets) or offsets[0] != 0 or offsets[-1] != len(codes):
        return _MISSHAPEN
    outcome, end, new_offsets[0] = _UNCHANGED, 0, 0
    for basket in range(1, len(offsets)):
        if not offsets[basket - 1] <= offsets[basket] <= len(codes):
            return _MISSHAPEN
        start, previous, rises = end, -1, True
        for position in range(np.uint64(offsets[basket - 1]), np.uint64(offsets[basket])):
            code = np.uint32(codes[position])
            if code >= len(counts):
                return _MISSHAPEN
            is_new = last_holder[code] != basket
            last_holder[code], new_codes[np.uint64(end)] = basket, code
            counts[code] += is_new
            end += is_new
            rises &= wide(code) > previous
            previous = wide(code)
        new_offsets[basket] = end
        if not rises and end - start > _MOST_PLACED:
            outcome = _LONG_UNSORTED
        elif not rises:
            outcome = max(outcome, _CHANGED)
            _sort_distinct(new_codes, start, end - start, spare)
    return outcome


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
