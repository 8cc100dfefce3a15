"""The kernel that turns cells into rows of coordinates, filling gaps as it goes."""

import math
from typing import NamedTuple

from orebody._base.arrays import Array
from orebody._base.compile.jit import inline, lean_kernel


class Layout(NamedTuple):
    """Amounts take the first coordinates, one each; every category then takes a run of them."""

    scales: Array  # A row per amount: low, high, centre, factor.
    runs: Array  # A row per category: first coordinate, width, where its labels start in `slots`.
    slots: Array
    heights: Array
    stand_ins: Array  # A column per typical row, whose coordinates fill the gaps of rows like it.


@inline
def _fill_gaps(out: Array, row: int, stand_ins: Array, apart: Array) -> None:
    for s in range(len(apart)):
        apart[s] = 0.0
    for j in range(out.shape[1]):
        value = out[row, j]
        if value == value:
            for s in range(len(apart)):
                apart[s] += (stand_ins[j, s] - value) ** 2
    nearest = 0  # The first stand-in is the table's middle, which an empty row keeps.
    for s in range(len(apart)):
        if apart[s] < apart[nearest]:
            nearest = s
    for j in range(out.shape[1]):
        if out[row, j] != out[row, j]:
            out[row, j] = stand_ins[j, nearest]


@lean_kernel
def write_coordinates(
    tamed: Array, codes: Array, layout: Layout, span: tuple[int, int], apart: Array, out: Array
) -> None:
    """Fill rows `span` of `out`. With no stand-ins, gaps and unseen categories stay NaN."""
    scales, runs, gap = layout.scales, layout.runs, math.nan
    for row in range(span[0], span[1]):
        complete = True
        for j in range(len(tamed)):
            value = tamed[j, row]
            complete &= value == value
            capped = min(max(value, scales[j, 0]), scales[j, 1])
            out[row, j] = (capped - scales[j, 2]) * scales[j, 3] if value == value else gap
        for c in range(len(codes)):
            code, first = codes[c, row], runs[c, 0]
            complete &= code >= 0
            slot = layout.slots[runs[c, 2] + code] if code >= 0 else -1
            background = 0.0 if code >= 0 else gap
            for j in range(runs[c, 1]):
                out[row, first + j] = layout.heights[c] if j == slot else background
        if not complete and len(apart):
            _fill_gaps(out, row, layout.stand_ins, apart)
