"""Least squares with more columns than rows: of all the best fits, the shortest coefficients.

When the rows are clearly independent, this solves the n by n system of their inner products.
Otherwise a singular value decomposition of the scaled columns settles the rank. Either way one
step of refinement follows. Time is O(n^2 p), and memory a few copies of the data.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from orebody._base.arrays import Array
from orebody._base.parallel.memory import require_memory
from orebody.regression.batches import Batch, require_finite_rows
from orebody.regression.solvers.nonnegative import nonnegative_slopes
from orebody.regression.solvers.rank import MOST_INFLATION, column_noise, is_safe_size, row_norms

# The rank, and a function from centred, weighted targets to slopes.
Solver = tuple[int, Callable[[Array], Array]]


def _by_inner_products(z: Array, unreachable: Array | None) -> Solver | None:
    """`unreachable` is the one direction that centring took out of the columns' span."""
    with np.errstate(all="ignore"):
        products = linalg.blas.dsyrk(1.0, z.T, trans=1)
        if unreachable is not None:
            products += products.diagonal().mean() * np.outer(unreachable, unreachable)
    factor, failed = linalg.lapack.dpotrf(products)
    if failed or not is_safe_size(factor.diagonal()).all():
        return None
    if linalg.lapack.dtrcon(factor)[0] ** 2 * MOST_INFLATION * len(z) < 1:
        return None
    rank = len(z) - (unreachable is not None)
    return rank, lambda y: linalg.blas.dgemm(1.0, z.T, linalg.cho_solve((factor, False), y))


def _by_singular_values(z: Array, scales: Array, noise: Array) -> Solver:
    left, sizes, right = np.linalg.svd(z / scales, full_matrices=False)
    kept = sizes > row_norms(right * (noise / scales)) + 1e-14 * sizes[0]
    order = np.argsort(-scales, kind="stable")  # QR suits rows of any size if the largest lead.
    orthogonal, triangle = np.linalg.qr((right[kept] * scales).T[order])

    def slopes(y: Array) -> Array:
        along = (left[:, kept] / sizes[kept]).T @ y
        return (orthogonal @ linalg.solve_triangular(triangle, along, trans="T"))[order.argsort()]

    return int(kept.sum()), slopes


def solve_underdetermined(whole: Batch, intercept: bool, positive: bool) -> tuple[Array, int]:
    """The estimates, of shape (targets, 1 + inputs), and the rank of the inputs."""
    n_rows, n_columns = whole.x.shape
    what = f"A regression on {n_rows:,} rows and {n_columns:,} columns"
    require_memory(5 * 8 * n_rows * n_columns, what, "Use fewer columns.")
    x = whole.x if isinstance(whole.x, np.ndarray) else whole.x.toarray()
    require_finite_rows(whole)
    weights = np.ones(n_rows) if whole.weights is None else whole.weights
    used = np.flatnonzero(weights)
    weights = weights[used]
    z, x_mean = _centred(x[used], weights, intercept)
    y, y_mean = _centred(whole.y[used], weights, intercept)

    spreads = row_norms(z.T)
    unsafe = ~is_safe_size(spreads)
    spreads[unsafe] = np.hypot.reduce(z[:, unsafe], axis=0, initial=0.0)
    precision = float(np.finfo(x.dtype).eps)
    noise = column_noise(x_mean, spreads, weights.sum(), precision)
    varies = spreads > noise
    z[:, ~varies] = 0.0
    solver = _by_inner_products(z, np.sqrt(weights / weights.sum()) if intercept else None)
    rank, solve = solver or _by_singular_values(z, np.where(varies, spreads, 1.0), noise * varies)
    if positive:
        slopes = nonnegative_slopes(z, y).T
    else:
        slopes = solve(y)
        slopes += solve(y - np.einsum("ij,jk->ik", z, slopes))
    slopes[~varies] = 0.0
    return np.vstack([y_mean - x_mean @ slopes, slopes]).T, rank


def _centred(values: Array, weights: Array, intercept: bool) -> tuple[Array, Array]:
    """Weighted `values` about their mean, and that mean. A constant column becomes exactly 0."""
    centred, mean = np.require(values, np.float64, "C"), np.zeros(values.shape[1])
    if intercept:
        first = centred[weights.argmax()].copy()
        centred -= first
        offset = np.einsum("i,ij->j", weights, centred) / weights.sum()
        centred -= offset
        mean = first + offset
    centred *= np.sqrt(weights)[:, None]
    return centred, mean
