"""Each row's cluster, and each cluster's sums, which are updated only for rows that move.

Points are padded with zeros to whole vectors. All arithmetic here is on direct differences in
float64, so it settles what the quicker comparisons leave open.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array
from orebody._base.compile.jit import inline, kernel
from orebody.distance.tiles import add_difference

_AHEAD = 48  # Cache lines are fetched about this many before they are needed.
_MOST_SHRINKAGE = 1e6


class DenseRows(NamedTuple):
    """A dense block. With no `weights` or `lengths`, each is 1."""

    values: Array
    weights: Array
    lengths: Array  # A row is divided by its own as it is read.


class Assignments(NamedTuple):
    """The clusters of a block's rows. Empty `seconds` or `sums` are not wanted."""

    labels: Array  # -1 before the first step. It is padded to whole tiles.
    seconds: Array  # Each row's runner-up, or one about as near.
    sums: Array  # Of each cluster's rows, less the anchor.
    totals: Array  # [2, cluster]: weight, and rows that weigh anything.
    peaks: Array  # The greatest size that each sum has had, on which its rounding depends.


class ClusterCosts(NamedTuple):
    """What each cluster costs. Empty `utilities` or `distances` are not wanted."""

    costs: Array
    utilities: Array  # What its rows would add to the cost at their runners-up.
    residuals: Array  # Its rows' summed differences from it.
    farthest: Array
    farthest_rows: Array
    distances: Array  # For each row, its part in the cost before weighting.


@inline
def weight_of(weights: Array, row: int) -> float:
    return weights[row] if len(weights) else 1.0


@inline
def load_columns(rows: DenseRows, row: int, j: int) -> Any:
    """A vector of a row from column `j` on, in float64, with zeros past its end."""
    d = rows.values.shape[1]
    if j + simd.lanes(rows.values) <= d:  # Without AVX-512 a masked load is slow.
        values = simd.load(rows.values, row * d + j)
    else:
        values = simd.load_first(rows.values, row * d + j, d - j)
    if len(rows.lengths):
        values = values / rows.lengths[row]
    return simd.convert(values, np.float64)


@inline
def prefetch_row(values: Array, row: int) -> None:
    for j in range(0, min(values.shape[1], 512) + simd.lanes(values) - 1, simd.lanes(values)):
        simd.prefetch(values, row * values.shape[1] + j)


@inline
def prefetch_listed(values: Array, listed: Array, i: int, fetched: int) -> int:
    """Fetch the listed rows that come soon after the `i`th; return how many now have been."""
    while fetched < len(listed) and (fetched - i - 3) * values.strides[0] < 64 * _AHEAD:
        prefetch_row(values, listed[fetched])
        fetched += 1
    return fetched


@inline
def cost_at(rows: DenseRows, row: int, points: Array, c: int, manhattan: bool) -> float:
    """The squared or Manhattan distance from a row to `points[c]`."""
    total = simd.convert(simd.splat_like(rows.values, 0), points)
    for j in range(0, rows.values.shape[1], simd.lanes(rows.values)):
        apart = load_columns(rows, row, j) - simd.load_like(points, c * points.shape[1] + j, total)
        total = add_difference(total, apart, not manhattan)
    return simd.total(total)


@inline
def _add_row(rows: DenseRows, row: int, anchor: Array, weight: float, sums: Array, c: int) -> None:
    for j in range(0, rows.values.shape[1], simd.lanes(rows.values)):
        values, at = load_columns(rows, row, j), c * sums.shape[1] + j
        apart = values - simd.load_like(anchor, j, values)
        simd.store(sums, at, simd.fma(apart, weight, simd.load_like(sums, at, values)))


@inline
def count_move(old: int, new: int, weight: float, totals: Array) -> None:
    totals[0, new] += weight
    totals[1, new] += weight > 0
    if old >= 0:
        totals[0, old] -= weight
        totals[1, old] -= weight > 0


@inline
def move_rows(
    rows: DenseRows, movers: Array, count: int, anchor: Array, assignments: Assignments
) -> float:
    """Move the rows `movers[0]` out of the sums `movers[1]`; return the weight that moved."""
    listed, moved, fetched = movers[0, :count], 0.0, 0
    for i in range(count):
        fetched = prefetch_listed(rows.values, listed, i, fetched)
        row, old = listed[i], movers[1, i]
        new, weight = assignments.labels[row], weight_of(rows.weights, row)
        moved += weight
        count_move(old, new, weight, assignments.totals)
        _add_row(rows, row, anchor, weight, assignments.sums, new)
        if old >= 0:
            _add_row(rows, row, anchor, -weight, assignments.sums, old)
    return moved


@inline
def _size(sums: Array, c: int) -> float:
    total = simd.splat(0.0)
    for j in range(0, sums.shape[1], simd.lanes(sums)):
        total += simd.absolute(simd.load(sums, c * sums.shape[1] + j))
    return simd.total(total)


@kernel
def refresh_sums(rows: DenseRows, anchor: Array, assignments: Assignments) -> None:
    """Sum afresh each cluster that has lost a row so large that the others were rounded away."""
    sums, stale = assignments.sums, False
    for c in range(len(sums)):
        if assignments.peaks[c] > _MOST_SHRINKAGE * _size(sums, c) or not assignments.totals[1, c]:
            stale |= assignments.totals[1, c] > 0
            assignments.peaks[c], assignments.totals[0, c] = -1.0, 0.0
            for j in range(sums.shape[1]):
                sums[c, j] = 0.0
    for row in range(len(rows.values) if stale else 0):
        own, weight = assignments.labels[row], weight_of(rows.weights, row)
        if assignments.peaks[own] < 0:
            assignments.totals[0, own] += weight
            _add_row(rows, row, anchor, weight, sums, own)
    for c in range(len(sums)):
        assignments.peaks[c] = max(assignments.peaks[c], _size(sums, c))


@kernel
def take_means(
    sums: Array, totals: Array, anchor: Array, spherical: bool, before: Array, found: Any
) -> None:
    """Fill `found` with each cluster's mean, or its direction, and with its squared move.

    A cluster with no rows, or with no direction, stays as it was `before`.
    """
    (after, squared_moves), width = found, sums.shape[1]
    for c in range(len(sums)):
        squares = moves = simd.splat(0.0)
        for j in range(0, width, simd.lanes(sums)):
            mean = simd.load(sums, c * width + j) / totals[0, c] + simd.load(anchor, j)
            simd.store(after, c * width + j, mean)
            squares = simd.fma(mean, mean, squares)
        length = math.sqrt(simd.total(squares)) if spherical else 1.0
        for at in range(c * width, (c + 1) * width, simd.lanes(sums)):
            old = new = simd.load(before, at)
            if totals[1, c] and length > 1e-12:
                new = simd.load(after, at) / length if spherical else simd.load(after, at)
            simd.store(after, at, new)
            moves = simd.fma(new - old, new - old, moves)
        squared_moves[c] = simd.total(moves)


@inline
def count_row(row: int, c: int, cost: float, weight: float, measured: ClusterCosts) -> None:
    measured.costs[c] += weight * cost
    if weight > 0 and cost > measured.farthest[c]:
        measured.farthest[c], measured.farthest_rows[c] = cost, row
    if len(measured.distances):
        measured.distances[row] = cost


@kernel
def measure_costs(
    rows: DenseRows,
    points: Array,
    manhattan: bool,
    assignments: Assignments,
    measured: ClusterCosts,
) -> None:
    (n, d), residuals = rows.values.shape, measured.residuals
    for row in range(n):
        c, weight = assignments.labels[row], weight_of(rows.weights, row)
        total = simd.convert(simd.splat_like(rows.values, 0), points)
        for j in range(0, d, simd.lanes(rows.values)):
            simd.prefetch(rows.values, row * d + j + _AHEAD * simd.lanes(rows.values))
            at = c * points.shape[1] + j
            apart = load_columns(rows, row, j) - simd.load_like(points, at, total)
            simd.store(residuals, at, simd.fma(apart, weight, simd.load_like(residuals, at, total)))
            total = add_difference(total, apart, not manhattan)
        cost = simd.total(total)
        count_row(row, c, cost, weight, measured)
        if len(measured.utilities):
            other = cost_at(rows, row, points, assignments.seconds[row], manhattan)
            measured.utilities[c] += weight * (other - cost)
