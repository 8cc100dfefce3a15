"""Least squares on a sparse matrix too large to factor.

LSQR (Paige and Saunders, "LSQR: an algorithm for sparse linear equations and sparse least
squares", 1982) runs to the limit of float64 on columns that are centred and scaled implicitly, so
the matrix stays sparse. Each step reads the stored values twice. It finds no rank and no standard
errors, and where columns are dependent it gives the shortest coefficients of the scaled columns.
"""

import warnings

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, lsqr

from orebody._base.arrays import Array, require_finite
from orebody._base.blas import serial_blas
from orebody._base.errors import InputError, OrebodyWarning
from orebody.regression.blocks import Block
from orebody.regression.rank import column_noise

_TOLERANCE = 1e-14
_MOST_STEPS = 20_000
_OUT_OF_STEPS = 7  # What `lsqr` reports then.


def _canonical(x: csr_array) -> csr_array:
    x = csr_array(x, dtype=np.float64, copy=True)
    x.sum_duplicates()
    if not (finite := np.isfinite(x.data)).all():
        at = finite.argmin()
        row = np.searchsorted(x.indptr, at, side="right") - 1
        raise InputError(
            f"X holds NaN or infinity at row {row}, column {x.indices[at]}; "
            "fill or drop such values."
        )
    return x


def _scales(x: csr_array, weights: Array, means: Array, precision: float) -> Array:
    """One over each column's length about its mean; zero for a constant column."""
    stored_weights, n_columns = np.repeat(weights, np.diff(x.indptr)), x.shape[1]
    squares = np.bincount(x.indices, stored_weights * (x.data - means[x.indices]) ** 2, n_columns)
    has_zeros = np.bincount(x.indices, stored_weights > 0, n_columns) < np.count_nonzero(weights)
    unstored = weights.sum() - np.bincount(x.indices, stored_weights, n_columns)
    spreads = np.sqrt(squares + has_zeros * np.abs(unstored) * means**2)
    noise = column_noise(np.r_[0, means], np.r_[0, spreads], weights.sum(), precision)[1:]
    return np.divide(1.0, spreads, out=np.zeros(n_columns), where=spreads > noise)


@serial_blas()
def solve_iteratively(whole: Block, intercept: bool) -> Array:
    """The estimates, of shape (targets, 1 + inputs)."""
    x = _canonical(whole.x)
    require_finite(whole.y, "y")
    weights = np.ones(x.shape[0]) if whole.weights is None else whole.weights
    shares, roots = intercept * weights / weights.sum(), np.sqrt(weights)
    means = shares @ x
    stored = csr_array((x.data - means[x.indices], x.indices, x.indptr), x.shape)
    full = np.bincount(x.indices, minlength=x.shape[1]) == x.shape[0]
    means += full * (shares @ stored)  # Where every value is stored, the mean may dwarf the spread.
    scales = _scales(x, weights, means, float(np.finfo(whole.x.dtype).eps))
    x.data -= (full * means)[x.indices]
    implicit = ~full * means

    def times(v: Array) -> Array:
        return roots * (x @ (scales * v) - implicit @ (scales * v))

    def transpose_times(u: Array) -> Array:
        return scales * ((roots * u) @ x - implicit * (roots @ u))

    operator = LinearOperator(x.shape, times, transpose_times, dtype=np.float64)
    estimates = []
    for y in whole.y.T:
        level = shares @ y
        scaled, reason, *_ = lsqr(
            operator, roots * (y - level), 0, _TOLERANCE, _TOLERANCE, 0, _MOST_STEPS
        )
        if reason == _OUT_OF_STEPS:
            warnings.warn(
                f"The sparse fit had not converged after {_MOST_STEPS:,} steps, because columns "
                "are nearly dependent. Drop some, or pass X.toarray() for the exact solver.",
                OrebodyWarning,
                stacklevel=2,
            )
        estimates.append(np.r_[level - means @ (scales * scaled), scales * scaled])
    return np.array(estimates)
