"""The kernel that turns cells into rows of coordinates, imputing missing values as it goes."""

import math
from typing import NamedTuple

from orebody._base.arrays import Array
from orebody._base.compile.jit import inline, kernel


class CoordinateLayout(NamedTuple):
    """Numbers and vectors take the first coordinates; each category then takes a run."""

    scales: Array  # A row for each of those: low, high, centre, factor.
    runs: Array  # A row per category: first coordinate, width, where its labels start in `slots`.
    slots: Array
    one_hot_scales: Array
    centroids: Array  # A column each. A row's missing values are imputed from the nearest.


@inline
def _impute(out: Array, row: int, centroids: Array, apart: Array) -> None:
    for s in range(len(apart)):
        apart[s] = 0.0
    for j in range(out.shape[1]):
        value = out[row, j]
        if value == value:
            for s in range(len(apart)):
                apart[s] += (centroids[j, s] - value) ** 2
    nearest = 0  # The first centroid is the table's middle, which an empty row keeps.
    for s in range(len(apart)):
        if apart[s] < apart[nearest]:
            nearest = s
    for j in range(out.shape[1]):
        if out[row, j] != out[row, j]:
            out[row, j] = centroids[j, nearest]


@kernel
def write_coordinates(
    transformed: Array,
    codes: Array,
    layout: CoordinateLayout,
    span: tuple[int, int],
    apart: Array,
    out: Array,
) -> None:
    """Fill rows `span` of `out`. With no centroids, missing and unseen values stay NaN."""
    scales, runs, missing = layout.scales, layout.runs, math.nan
    for row in range(span[0], span[1]):
        complete = True
        for j in range(len(transformed)):
            value = transformed[j, row]
            complete &= value == value
            capped = min(max(value, scales[j, 0]), scales[j, 1])
            out[row, j] = (capped - scales[j, 2]) * scales[j, 3] if value == value else missing
        for c in range(len(codes)):
            code, first = codes[c, row], runs[c, 0]
            complete &= code >= 0
            slot = layout.slots[runs[c, 2] + code] if code >= 0 else -1
            background = 0.0 if code >= 0 else missing
            for j in range(runs[c, 1]):
                out[row, first + j] = layout.one_hot_scales[c] if j == slot else background
        if not complete and len(apart):
            _impute(out, row, layout.centroids, apart)
