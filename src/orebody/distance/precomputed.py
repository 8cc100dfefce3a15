"""Checks on distances that a user measured, which may be untidy in their last digits."""

import math
from typing import Any

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array
from orebody._base.compile.jit import inline, lean_kernel
from orebody._base.errors import InputError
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

    The first two are NaN if any value is not finite.
    """
    if matrix.shape[0] != matrix.shape[1]:
        raise InputError(
            f"With metric='precomputed', X must be a square matrix of distances, "
            f"but its shape is {matrix.shape}."
        )
    if len(matrix) < LANES:
        matrix = np.pad(matrix, (0, LANES))
    found = [
        _scan_stripe(matrix, start, min(start + _STRIPE, len(matrix)))
        for start in range(0, len(matrix), _STRIPE)
    ]
    lows, highs, asymmetries, checks = zip(*found, strict=True)
    return min(lows) + sum(checks), max(highs) + sum(checks), max(asymmetries)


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


@inline
def _four_rows(matrix: Array, at: int) -> Any:
    n = len(matrix)
    return (
        simd.load(matrix, at),
        simd.load(matrix, at + n),
        simd.load(matrix, at + 2 * n),
        simd.load(matrix, at + 3 * n),
    )


@lean_kernel
def _scan_stripe(matrix: Array, start: int, stop: int) -> tuple[float, float, float, float]:
    """`scan_matrix` for some rows, up to the diagonal; then 0, or NaN if any is not finite."""
    n = len(matrix)
    low, high = simd.splat(math.inf), simd.splat(-math.inf)
    asymmetry = check = simd.splat(0.0)
    for left in range(0, stop, LANES):
        for top in range(start, stop, LANES):
            row, column = min(top, n - LANES), min(left, n - LANES)  # The last squares overlap.
            at = column * n + row
            image = _four_rows(matrix, at) + _four_rows(matrix, at + 4 * n)
            image = transposed_square(image)
            for lane in range(LANES):
                simd.prefetch(matrix, at + (lane + 2 * LANES) * n)
                simd.prefetch(matrix, (row + lane) * n + column + 2 * LANES)
                values = simd.load(matrix, (row + lane) * n + column)
                apart = simd.absolute(values - image[lane])
                low, high = simd.minimum(low, values), simd.maximum(high, values)
                asymmetry, check = simd.maximum(asymmetry, apart), check + apart * 0.0
    return simd.lowest(low), simd.highest(high), simd.highest(asymmetry), simd.total(check)
