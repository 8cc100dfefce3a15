"""Linear least squares over batches of rows, as accurate as the data allow.

1. One pass takes the columns' moments, and Cholesky's method factors them.
2. If the columns are too correlated for that, a second pass factors them by QR. Sparse
   columns that are exactly dependent need only a check: see `sparse_rank`.
3. Unless rounding is already far below the standard errors, further passes take residuals in
   twice the precision and correct the coefficients, until no correction can change them.

Time is O(n p^2 + p^3), and memory O(p^2) a batch.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.parallel.blas import serial_blas
from orebody._base.parallel.memory import require_memory
from orebody._base.parallel.partitions import Partitions
from orebody.regression.batches import Batch, over_pieces
from orebody.regression.kernels.moments import Moments, merge_moments, summarise_moments
from orebody.regression.solvers.householder import merge_factors, summarise_factor
from orebody.regression.solvers.rank import (
    Basis,
    ColumnScales,
    basis_from_factor,
    basis_from_moments,
    is_safe_size,
    undetermined,
)
from orebody.regression.solvers.refinement import Refinement
from orebody.regression.solvers.rescaling import safe_exponents, scaled_batch
from orebody.regression.solvers.sparse_rank import sparse_basis


class Fit(NamedTuple):
    """A solved problem. Arrays over columns begin with the constant, then the inputs."""

    coefficients: Array  # As pairs of floats: see `residuals`.
    basis: Basis
    unit_errors: Array  # Standard errors for a residual SD of 1; NaN where there is none.
    residual_norms: Array  # For each target, the root of its weighted sum of squared residuals.
    means: Array  # Of the constant, the inputs and the targets.
    spreads: Array  # Their weighted lengths about the mean or, with no intercept, about zero.
    n_rows: int
    method: str
    corrections: int
    saved_df: float = 0.0  # The degrees of freedom that a penalty gives back.

    @property
    def estimates(self) -> Array:
        """Of shape (targets, 1 + inputs)."""
        return self.coefficients[:, :, 0]

    @property
    def residual_df(self) -> Any:
        return self.n_rows - self.basis.rank - self.basis.has_intercept + (self.saved_df or 0)

    @property
    def is_logistic(self) -> bool:
        """If so, the target's residual norm and spread are the roots of deviances."""
        return self.method == "logistic"

    @property
    def residual_sd(self) -> Array:
        if self.is_logistic:
            return np.ones(1)
        df = self.residual_df
        return self.residual_norms / (math.sqrt(df) if df > 0 else np.nan)

    @property
    def std_errors(self) -> Array:
        return self.residual_sd[:, None] * self.unit_errors


def require_room(n_batches: int, n_columns: int) -> None:
    """Refuse a problem whose square summaries, and working copies of them, would not fit."""
    n_bytes = 8 * (n_batches + 6) * n_columns**2
    require_memory(n_bytes, f"A regression on {n_columns:,} columns", "Use fewer columns.")


@serial_blas()  # Once, and not again for each merge.
def moments_of(batches: Partitions[Batch]) -> Moments:
    return batches.reduce(summarise_moments, merge_moments)


def solve(
    batches: Partitions[Batch],
    *,
    intercept: bool = True,
    shortest: bool = False,
    precision: Array | None = None,
) -> Fit:
    """The weighted least-squares fit of each target.

    A dependent column's coefficient is zero. With `shortest`, dependent columns instead share
    their effect so that the coefficients have the least length. `precision` is the inputs'
    relative rounding, where it is coarser than their number type shows.
    """
    moments = moments_of(batches)
    exponents = safe_exponents(batches, moments)
    if exponents is not None:
        batches = batches.map(scaled_batch, exponents)
        moments = moments_of(batches)
    if precision is not None:
        moments = moments._replace(precision=np.maximum(moments.precision, precision))
    with serial_blas():
        fit = _solve(batches, moments, intercept, shortest)
    return fit if exponents is None else _unscaled(fit, exponents)


def _solve(batches: Partitions[Batch], moments: Moments, intercept: bool, shortest: bool) -> Fit:
    if not is_safe_size(weight := moments.weight):
        raise InputError("There are no rows to fit, or their weights are not of ordinary size.")
    means = moments.mean
    if not intercept:
        moments = moments.about_zero()
    width = 1 + moments.n_inputs
    centre, spreads = moments.shift[:width], np.sqrt(np.abs(moments.products.diagonal()))
    columns = ColumnScales.of(centre, spreads[:width], weight, moments.precision)
    products = moments.products[:width, :width]
    method, basis = "moments", basis_from_moments(products, columns)
    if basis is None and moments.is_sparse:
        basis = sparse_basis(batches, products, columns)
    if basis is None:
        factor = batches.reduce(over_pieces, merge_factors, summarise_factor, merge_factors, centre)
        method, basis = "QR", basis_from_factor(factor, columns)

    refinement = Refinement(basis, moments, spreads, by_qr=method == "QR")
    if not refinement.good_enough():
        refinement.refine(batches)
    if shortest and len(basis.dependent) and basis.relations.any():
        refinement.shorten(batches)
    coefficients, norms = refinement.with_exact_zeros()
    errors = np.where(undetermined(basis, columns.noise), np.nan, refinement.unit_errors)
    figures = errors, norms, means, spreads, moments.n_rows
    return Fit(coefficients, basis, *figures, method, refinement.corrections)


def _unscaled(fit: Fit, exponents: Array) -> Fit:
    columns, targets = np.split(exponents, [len(fit.basis.centre)])
    centre, inverse, dependent, relations = fit.basis
    return fit._replace(
        coefficients=np.ldexp(fit.coefficients, (targets[:, None] - columns)[:, :, None]),
        basis=Basis(
            np.ldexp(centre, columns),
            np.ldexp(inverse, -columns[:, None]),
            dependent,
            np.ldexp(relations, columns[dependent, None] - columns),
        ),
        unit_errors=np.ldexp(fit.unit_errors, -columns),
        residual_norms=np.ldexp(fit.residual_norms, targets),
        means=np.ldexp(fit.means, exponents),
        spreads=np.ldexp(fit.spreads, exponents),
    )
