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
from orebody._base.partitions import spans
from orebody._base.threads import Job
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


def _spreads(x: csr_array, weights: Array, means: Array) -> Array:
    """Each column's length about its mean; zero where that is lost in rounding."""
    squares = weights @ csr_array((x.data**2, x.indices, x.indptr), x.shape)
    centred = squares - weights.sum() * means**2
    return np.sqrt(np.where(centred > 1e-12 * squares, centred, 0.0))


@serial_blas()
def solve_iteratively(whole: Block, intercept: bool, job: Job) -> Array:
    """The estimates, of shape (targets, 1 + inputs)."""
    x = _canonical(whole.x)
    require_finite(whole.y, "y")
    weights = np.ones(x.shape[0]) if whole.weights is None else whole.weights
    shares, roots = intercept * weights / weights.sum(), np.sqrt(weights)
    means = shares @ x
    # A column with no zeros may have a mean that dwarfs its spread, so its values are shifted.
    shifts = means * (np.bincount(x.indices, minlength=x.shape[1]) == x.shape[0])
    if shifts.any():
        x.data -= shifts[x.indices]
    implicit = shares @ x
    means, spreads = shifts + implicit, _spreads(x, weights, implicit)
    precision = float(np.finfo(whole.x.dtype).eps)
    noise = column_noise(np.r_[0, means], np.r_[0, spreads], weights.sum(), precision)[1:]
    scales = np.divide(1.0, spreads, out=np.zeros(len(spreads)), where=spreads > noise)

    # Each part returns a value for every column, so parts must hold many more values than that.
    cost = min(x.nnz, 1e4 * x.nnz / x.shape[1], 1e7)
    parts = [(slice(*rows), x[slice(*rows)]) for rows in spans(x.shape[0], cost / x.shape[0] / 4)]

    def times(v: Array) -> Array:
        slopes = scales * v
        values = job.map(lambda part: part[1] @ slopes, parts, x.nnz)
        return roots * (np.concatenate(values) - implicit @ slopes)

    def transpose_times(u: Array) -> Array:
        weighted = roots * u
        sums = job.map(lambda part: weighted[part[0]] @ part[1], parts, x.nnz)
        return scales * (sum(sums) - implicit * weighted.sum())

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
