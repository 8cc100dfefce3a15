"""Each cluster's column sums, touched only by the rows that move.

A sum is kept as two floats, the second holding what the first lost to rounding (Knuth's two-sum).
Adding a row and taking it out again therefore leaves no trace: sums do not drift, a large offset
costs no accuracy, and a block that is summed afresh gives the same totals.
"""

import math
from typing import Any

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array
from orebody._base.jit import inline, lean_kernel
from orebody._base.simd_tile import load_up_to
from orebody.distance.sparse_search import SparseRows

_AHEAD = 8  # Rows fetched before they are needed.


def empty_sums(k: int, d: int) -> Array:
    """(cluster, high or low half, column); column `d` is the weight, and `d + 1` counts rows."""
    return np.zeros((k, 2, (d + 9) // 8 * 8))


@inline
def _two_sum(a: Any, b: Any) -> tuple[Any, Any]:
    summed = a + b
    share = summed - a
    return summed, (a - (summed - share)) + (b - share)


@inline
def _add_vector(sums: Array, cluster: int, column: int, values: Any) -> None:
    high = 2 * cluster * sums.shape[2] + column
    low = high + sums.shape[2]
    summed, lost = _two_sum(simd.load(sums, high), values)
    simd.store(sums, high, summed)
    simd.store(sums, low, simd.load(sums, low) + lost)


@inline
def _add_scalar(sums: Array, cluster: int, column: int, value: float) -> None:
    sums[cluster, 0, column], lost = _two_sum(sums[cluster, 0, column], value)
    sums[cluster, 1, column] += lost


@lean_kernel
def move_dense(rows: Array, weights: Array, moves: Array, labels: Array, sums: Array) -> None:
    """Carry out `moves`, which are (row, old label). Empty `weights` stand for ones."""
    d, like = rows.shape[1], simd.splat(0.0)
    for m in range(len(moves)):
        row, old = np.uint32(moves[m, 0]), moves[m, 1]
        ahead = moves[np.uintp(min(m + _AHEAD, len(moves) - 1)), 0] * d
        weight = weights[row] if len(weights) else 1.0
        for j in range(0, sums.shape[2], 8):
            simd.prefetch(rows, ahead + j)
            values = load_up_to(rows, row * d + j, d - j, like)
            weighted = simd.convert(values, np.float64) * weight
            if j + 8 > d:
                places = simd.lane_numbers(like)
                weighted = simd.where(places == d - j, weight, weighted)
                weighted = simd.where(places == d + 1 - j, np.float64(weight > 0), weighted)
            _add_vector(sums, labels[row], j, weighted)
            if old >= 0:
                _add_vector(sums, old, j, -weighted)


@lean_kernel
def move_sparse(
    rows: SparseRows, d: int, weights: Array, moves: Array, labels: Array, sums: Array
) -> None:
    """`move_dense` for sparse rows of `d` columns."""
    for m in range(len(moves)):
        row = moves[m, 0]
        weight = weights[row] if len(weights) else 1.0
        for cluster, sign in ((labels[row], 1.0), (moves[m, 1], -1.0)):
            if cluster >= 0:
                for at in range(rows.starts[row], rows.starts[row + 1]):
                    _add_scalar(sums, cluster, rows.columns[at], sign * weight * rows.values[at])
                _add_scalar(sums, cluster, d, sign * weight)
                _add_scalar(sums, cluster, d + 1, sign * (weight > 0))


@lean_kernel
def round_sums(sums: Array, out: Array) -> None:
    """Fill `out` with each cluster's column sums, then its weight; zeros if it has no rows."""
    for c in range(len(out)):
        filled = sums[c, 0, out.shape[1]] > 0
        for j in range(out.shape[1]):
            out[c, j] = sums[c, 0, j] + sums[c, 1, j] if filled else 0.0


@lean_kernel
def set_means(totals: Array, spherical: bool, centres: Array) -> None:
    """Move each centre to its mean, or that mean's direction. One that has neither stays."""
    k, d = centres.shape
    for c in range(k):
        divisor = totals[c, d]
        if spherical and divisor > 0:
            squares = 0.0
            for j in range(d):
                squares += (totals[c, j] / divisor) * (totals[c, j] / divisor)
            divisor *= math.sqrt(squares)
        if divisor > 0:
            for j in range(d):
                centres[c, j] = totals[c, j] / divisor


@lean_kernel
def movement(totals: Array, before: Array, after: Array, manhattan: bool) -> Any:
    """The centres' squared shifts, their raw shifts times their weights, and how many are empty."""
    (k, d), shift, gain, n_empty = after.shape, 0.0, 0.0, 0
    for c in range(k):
        squares = lengths = 0.0
        for j in range(d):
            apart = abs(after[c, j] - before[c, j])
            squares, lengths = squares + apart * apart, lengths + apart
        shift += squares
        gain += totals[c, d] * (lengths if manhattan else squares)
        n_empty += not totals[c, d] > 0
    return shift, gain, n_empty
