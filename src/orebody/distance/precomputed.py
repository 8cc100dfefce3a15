"""Checks on distances that a user measured, which may be untidy in their last digits."""

import math

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array, as_matrix
from orebody._base.compile.jit import kernel
from orebody._base.errors import InputError
from orebody._base.parallel.memory import require_memory
from orebody._base.parallel.threads import Job
from orebody._base.simd.fours import load_four
from orebody._base.simd.transpose import transposed_square
from orebody._base.text import number
from orebody.distance.tiles import LANES

_ROUNDING = 1e-6  # The share of the largest distance by which any other may be off.
_STRIPE = 64  # Columns that are compared with their mirror image at a time.


def require_no_negatives(matrix: Array, low: float, high: float, name: str) -> None:
    """Refuse a matrix whose values, from `low` to `high`, are not all distances."""
    if low < -_ROUNDING * high:
        row, column = np.unravel_index(matrix.argmin(), matrix.shape)
        raise InputError(
            f"Negative values in data: {name} holds {number(matrix[row, column])} at row {row}, "
            f"column {column}, but metric='precomputed' needs distances."
        )


def scan_matrix(matrix: Array) -> tuple[float, float, float]:
    """The least and greatest values, and the most by which a cell differs from its mirror image.

    All are NaN if any value is not finite.
    """
    if matrix.shape[0] != matrix.shape[1]:
        raise InputError(
            f"With metric='precomputed', X must be a square matrix of distances, "
            f"but its shape is {matrix.shape}."
        )
    if len(matrix) < LANES:
        matrix = np.pad(matrix, (0, LANES))
    with Job("Checking distances") as job:
        starts = range(0, len(matrix), _STRIPE)[::-1]
        found = job.map(lambda start: _scan_stripe(matrix, start), starts, matrix.size / 2)
    lows, highs, asymmetries = np.transpose(found)
    return float(lows.min()), float(highs.max()), float(asymmetries.max())


@kernel
def _scan_stripe(matrix: Array, start: int) -> tuple[float, float, float]:
    """`scan_matrix` for a stripe of rows, up to the diagonal."""
    n, stop = len(matrix), min(start + _STRIPE, len(matrix))
    low, high = simd.splat(math.inf), simd.splat(-math.inf)
    asymmetry = check = simd.splat(0.0)
    for left in range(0, stop, LANES):
        for top in range(start, stop, LANES):
            row, column = min(top, n - LANES), min(left, n - LANES)  # The last squares overlap.
            at = column * n + row
            image = transposed_square(load_four(matrix, at, n) + load_four(matrix, at + 4 * n, n))
            for lane in range(LANES):
                simd.prefetch(matrix, at + (lane + 2 * LANES) * n)
                simd.prefetch(matrix, (row + lane) * n + column + 2 * LANES)
                values = simd.load(matrix, (row + lane) * n + column)
                apart = simd.absolute(values - image[lane])
                low, high = simd.minimum(low, values), simd.maximum(high, values)
                asymmetry, check = simd.maximum(asymmetry, apart), check + apart * 0.0
    bad = simd.total(check)  # 0, or NaN.
    return simd.lowest(low) + bad, simd.highest(high) + bad, simd.highest(asymmetry) + bad


def require_symmetric(matrix: Array, high: float, asymmetry: float) -> None:
    """Refuse a matrix that is not symmetric with a zero diagonal, given what its scan found."""
    slack = _ROUNDING * high
    if matrix[row := matrix.diagonal().argmax(), row] > slack:
        raise InputError(
            f"With metric='precomputed', each row is at distance 0 from itself, but X holds "
            f"{number(matrix[row, row])} at row {row}, column {row}. Is it a similarity matrix?"
        )
    for index in range(len(matrix) if asymmetry > slack else 0):
        if (apart := np.abs(matrix[index] - matrix[:, index])).max() > slack:
            other = apart.argmax()
            raise InputError(
                f"With metric='precomputed', X must be symmetric, but row {other}, column {index} "
                f"differs from row {index}, column {other}; pass (X + X.T) / 2."
            )


def square_matrix(condensed: Array) -> Array:
    """The symmetric matrix that a vector of n (n - 1) / 2 distances stands for."""
    from scipy.spatial.distance import squareform

    values = as_matrix(condensed[None], keep_float32=False)[0]
    n = (1 + math.isqrt(1 + 8 * len(values))) // 2
    if n * (n - 1) // 2 != len(values):
        raise InputError(
            f"X holds {len(values):,} distances, which is not the number of pairs of any number "
            "of rows; for a column of values, pass X.reshape(-1, 1)."
        )
    require_memory(
        8 * n * n,
        f"The square matrix of {n:,} rows' distances",
        "Pass the rows themselves, with their metric.",
    )
    return np.asarray(squareform(values))
