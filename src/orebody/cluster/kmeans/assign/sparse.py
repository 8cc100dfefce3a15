"""The assignment step for sparse rows, in time proportional to their entries times k.

A row is skipped until the centres have travelled far enough to close the margin by which its own
was the nearest, which is Hamerly's two bounds kept as one.
"""

import math

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array, aligned_empty
from orebody._base.compile.jit import inline, kernel
from orebody._base.parallel.signals import stopped
from orebody.cluster.common.nearest_two import NO_TWO, NearestTwo, keep_nearest_two
from orebody.cluster.kmeans.assign.state import (
    Assignments,
    ClusterCosts,
    count_move,
    count_row,
    weight_of,
)
from orebody.distance.tiles import padded

_LANES = 8
_BAND = 128  # Columns that are transposed while they are in the cache.
_CANCELLED = 1e-6  # Distances below this share of a row's squared norm have lost too many digits.
_ROUNDING = 1e-6  # The most that a distance can err, as a share of the norms that it came from.


def by_column(points: Array, n_columns: int) -> tuple[Array, Array]:
    """Centres laid out across whole vectors, a row for each column; and their squared norms."""
    width = padded(len(points), _LANES)
    columns, norms = aligned_empty((n_columns, width), np.float64), np.zeros(width)
    _transpose(points, columns)
    np.einsum("ij,ij->i", points, points, out=norms[: len(points)])
    return columns, norms


@kernel
def _transpose(points: Array, columns: Array) -> None:
    for first in range(0, len(columns), _BAND):
        band = columns[first : first + _BAND]
        for j in range(len(band)):
            simd.store(band, (j + 1) * band.shape[1] - _LANES, simd.splat(0.0))
        for c in range(len(points)):
            own = points[c, first:]
            for j in range(len(band)):
                band[j, c] = own[j]


@inline
def _score(columns: Array, values: Array, centres: tuple[Array, Array], scores: Array) -> None:
    """Fill in each squared distance less the row's squared norm."""
    (panel, norms), width, n = centres, len(scores), len(values)
    for c in range(0, width, _LANES):
        even = odd = simd.splat(0.0)
        for at in range(0, n - 1, 2):
            even = simd.fma(simd.load(panel, columns[at] * width + c), values[at], even)
            odd = simd.fma(simd.load(panel, columns[at + 1] * width + c), values[at + 1], odd)
        if n % 2:
            even = simd.fma(simd.load(panel, columns[n - 1] * width + c), values[n - 1], even)
        simd.store(scores, c, simd.load(norms, c) - (even + odd) * 2)


@inline
def _squared_norm(values: Array) -> float:
    total = simd.splat(0.0)
    for entry in range(0, len(values), _LANES):
        some = simd.load_first(values, entry, len(values) - entry)
        total = simd.fma(some, some, total)
    return simd.total(total)


@inline
def _two_least(scores: Array) -> NearestTwo:
    two = NO_TWO
    for c in range(len(scores)):
        two = keep_nearest_two(two, c, scores[c])
    return two


@inline
def _measure_directly(columns: Array, values: Array, panel: Array, scores: Array) -> None:
    entry = 0
    for c in range(len(scores)):
        scores[c] = 0.0
    for j in range(len(panel)):
        stored = entry < len(columns) and columns[entry] == j
        value, entry = values[entry] if stored else 0.0, entry + stored
        for c in range(len(scores)):
            scores[c] += (panel[j, c] - value) ** 2


@kernel
def assign(
    data: tuple[Array, Array, Array, Array],
    centres: tuple[Array, Array],
    bounds: tuple[Array, Array],
    assignments: Assignments,
    measured: ClusterCosts,
    scores: Array,
    signal: Array,
) -> float:
    """Bring `assignments` up to date for centres `by_column`, and fill in `measured`.

    `bounds` has the centres' `travel`, and for each row the travel that it is safe for. Only rows
    that are not safe count in `measured`. Return the weight that moved, or NaN for a bad row.
    """
    (offsets, columns, values, weights), k, moved = data, len(measured.costs), 0.0
    travel, safe_until = bounds
    for row in range(len(offsets) - 1):
        if stopped(signal):
            break
        old = assignments.labels[row]
        if travel[old] + travel[k] < safe_until[row]:
            continue
        weight = weight_of(weights, row)
        entries = slice(offsets[row], offsets[row + 1])
        _score(columns[entries], values[entries], centres, scores)
        own = _squared_norm(values[entries])
        new, _, first, second = _two_least(scores[:k])
        if not own + first < math.inf:
            return math.nan
        rounding = _ROUNDING * math.sqrt(own + abs(first))
        if own + second < _CANCELLED * own:
            _measure_directly(columns[entries], values[entries], centres[0], scores)
            own, (new, _, first, second) = 0.0, _two_least(scores[:k])
        count_row(row, new, max(own + first, 0.0), weight, measured)
        if len(measured.utilities):
            measured.utilities[new] += weight * (second - first)
        margin = math.sqrt(max(own + second, 0.0)) - math.sqrt(max(own + first, 0.0))
        safe_until[row] = (margin + travel[new] + travel[k]) * (1 - _ROUNDING) - rounding
        assignments.labels[row] = new
        if new != old and len(assignments.sums):
            moved += weight
            count_move(old, new, weight, assignments.totals)
            for entry in range(offsets[row], offsets[row + 1]):
                assignments.sums[new, columns[entry]] += weight * values[entry]
                if old >= 0:
                    assignments.sums[old, columns[entry]] -= weight * values[entry]
    return moved
