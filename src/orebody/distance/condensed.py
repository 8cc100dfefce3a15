"""Distances in the condensed form of SciPy's `pdist`: the upper triangle, row by row."""

import math

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array, as_matrix
from orebody._base.compile.jit import inline, lean_kernel
from orebody._base.errors import InputError
from orebody._base.parallel.memory import require_memory
from orebody._base.parallel.partitions import spans
from orebody._base.parallel.threads import Job

_BAND = 8  # Rows filled together, so that each line read for the lower triangle is used in full.
_AHEAD = 16


def square_matrix(condensed: Array, n_jobs: int | None) -> Array:
    """The symmetric matrix that a vector of n (n - 1) / 2 distances stands for."""
    values = as_matrix(condensed[None], keep_float32=False)[0]
    n = (1 + math.isqrt(1 + 8 * len(values))) // 2
    if n * (n - 1) // 2 != len(values):
        raise InputError(
            f"X holds {len(values):,} distances, which is not the number of pairs of any number "
            "of rows; pass the square matrix, or all that SciPy's pdist gives."
        )
    require_memory(
        8 * n * n,
        f"The square matrix of {n:,} rows' distances",
        "Pass the rows themselves, with their metric.",
    )
    matrix = np.empty((n, n))
    with Job("Unfolding distances", n_jobs) as job:
        job.map(lambda span: _unfold(values, span, matrix), spans(n, n, _BAND), n * n)
    return matrix


@inline
def _place(n: int, row: int, column: int) -> int:
    """Where a cell above the diagonal is in the condensed form."""
    return (row * (2 * n - row - 3) >> 1) + column - 1


@lean_kernel
def _unfold(values: Array, span: tuple[int, int], matrix: Array) -> None:
    n = len(matrix)
    for first in range(span[0], span[1], _BAND):
        stop = min(first + _BAND, span[1])
        for column in range(stop):
            simd.prefetch(values, _place(n, column + _AHEAD, stop))
            for row in range(max(first, column + 1), stop):
                value = values[np.uint64(_place(n, column, row))]
                matrix[np.uint64(row), np.uint64(column)] = value
        for row in range(first, stop):
            matrix[row, row] = 0.0
            for column in range(row + 1, n):
                value = values[np.uint64(_place(n, row, column))]
                matrix[np.uint64(row), np.uint64(column)] = value
