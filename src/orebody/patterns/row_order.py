"""Ordering itemsets by a number each, and then by their items."""

import numpy as np

from orebody._base.arrays import Array, kernel_array
from orebody._base.compile.jit import inline, lean_kernel
from orebody._base.parallel.signals import stopped
from orebody._base.parallel.threads import Job

_ROW_COST = 200


def ordered_rows(keys: Array, offsets: Array, codes: Array) -> Array:
    """Row numbers by rising key, then by their codes. Rows with one key must be equally long."""
    keys, order = kernel_array(keys, np.int64), keys.argsort()
    spare = np.empty_like(order)
    with Job("Sorting itemsets") as job:
        job.run(
            lambda: _settle_ties(keys, offsets, codes, order, spare, job.signal),
            _ROW_COST * len(order),
        )
    return order


@lean_kernel
def _settle_ties(
    keys: Array, offsets: Array, codes: Array, order: Array, spare: Array, signal: Array
) -> None:
    """Merge-sort each run of equal keys, from the bottom up."""
    start = 0
    while start < len(order):
        end, width = start + 1, 1
        while end < len(order) and keys[order[end]] == keys[order[start]]:
            end += 1
        while width < end - start and not stopped(signal):
            for low in range(start, end - width, 2 * width):
                _merge(offsets, codes, order, spare, (low, low + width, min(low + 2 * width, end)))
            width *= 2
        start = end


@inline
def _merge(
    offsets: Array, codes: Array, order: Array, spare: Array, bounds: tuple[int, int, int]
) -> None:
    left, middle, end = bounds
    for index in range(left, middle):
        spare[index] = order[index]
    right, length = middle, offsets[order[left] + 1] - offsets[order[left]]
    while left < middle:
        takes_right = False
        if right < end:
            a, b, same = offsets[spare[left]], offsets[order[right]], 0
            while same < length - 1 and codes[a + same] == codes[b + same]:
                same += 1
            takes_right = codes[b + same] < codes[a + same]
        order[left + right - middle] = order[right] if takes_right else spare[left]
        left, right = left + (not takes_right), right + takes_right
