"""Linear least squares over blocks of rows, as accurate as the data allow.

1. One pass takes the columns' moments, and Cholesky's method factors them.
2. If the columns are too correlated for that, a second pass factors them by QR.
3. Unless rounding is already far below the standard errors, further passes take residuals in
   twice the precision and correct the coefficients, until no correction can change them.

Step 3 is the corrected seminormal equations of Björck, "Stability analysis of the method of
seminormal equations for linear least squares problems" (1987), with the coefficients and the
gradient held in extended precision too. Time is O(n p^2 + p^3), and memory O(p^2) a block.
"""

from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array, require_finite
from orebody._base.blas import serial_blas
from orebody._base.errors import InputError
from orebody._base.memory import require_memory
from orebody._base.partitions import Partitions
from orebody.regression.blocks import Block, dense_pieces, over_pieces
from orebody.regression.householder import merge_factors, summarise_factor
from orebody.regression.moments import Moments, merge_moments, summarise_moments
from orebody.regression.rank import (
    Basis,
    basis_from_factor,
    basis_from_moments,
    column_noise,
    estimable,
    is_safe_size,
    row_norms,
)
from orebody.regression.residuals import merge_misfits, summarise_misfit, two_sum

_EPSILON = float(np.finfo(np.float64).eps)
_ALWAYS_REFINED_CELLS = 500_000  # Below this another pass costs well under a millisecond.
_MOST_CORRECTIONS = 20
_NOTHING = 1e-26  # Beside the target's length, too small for even two floats to resolve.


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

    @property
    def estimates(self) -> Array:
        """Of shape (targets, 1 + inputs)."""
        return self.coefficients[:, :, 0]

    @property
    def residual_df(self) -> int:
        return self.n_rows - self.basis.rank - self.basis.has_intercept

    @property
    def residual_sd(self) -> Array:
        return self.residual_norms / np.sqrt(self.residual_df if self.residual_df > 0 else np.nan)

    @property
    def std_errors(self) -> Array:
        return np.outer(self.residual_sd, self.unit_errors)


def require_room(n_blocks: int, n_columns: int) -> None:
    """Refuse a problem whose square summaries, and working copies of them, would not fit."""
    if (n_bytes := 8 * (n_blocks + 6) * n_columns**2) > 1e6:  # Asking takes a small fit's time.
        require_memory(n_bytes, f"A regression on {n_columns:,} columns", "Use fewer columns.")


def moments_of(blocks: Partitions[Block]) -> Moments:
    return blocks.reduce(summarise_moments, merge_moments)


@serial_blas()
def solve(
    blocks: Partitions[Block],
    *,
    intercept: bool = True,
    shortest: bool = False,
    precision: Array | float = 0.0,
) -> Fit:
    """The weighted least-squares fit of each target.

    A dependent column's coefficient is zero. With `shortest`, dependent columns instead share
    their effect so that the coefficients have the least length. `precision` is the inputs'
    relative rounding, where it is coarser than their number type shows.
    """
    moments = moments_of(blocks)
    exponents = _safe_exponents(blocks, moments)
    if exponents.any():
        blocks = blocks.map(_scaled, exponents)
        moments = moments_of(blocks)
    moments = moments._replace(precision=np.maximum(moments.precision, precision))
    fit = _solve(blocks, moments, intercept, shortest)
    return _unscaled(fit, exponents) if exponents.any() else fit


def _solve(blocks: Partitions[Block], moments: Moments, intercept: bool, shortest: bool) -> Fit:
    if not is_safe_size(moments.products[0, 0]):
        raise InputError("There are no rows to fit, or their weights are not of ordinary size.")
    means, weight = moments.mean, moments.weight
    if not intercept:
        moments = merge_moments([moments], shift=np.zeros_like(means))
        moments.products[0], moments.shift[0] = 0.0, 1.0
    width = 1 + moments.n_inputs
    centre, spreads = moments.shift[:width], np.sqrt(np.abs(moments.products.diagonal()))
    noise = column_noise(centre, spreads[:width], weight, moments.precision)
    method, basis = "moments", basis_from_moments(moments.products[:width, :width], centre, noise)
    if basis is None:
        factor = blocks.reduce(over_pieces, merge_factors, summarise_factor, merge_factors, centre)
        method, basis = "QR", basis_from_factor(factor, centre, noise)

    solution = _Solution(basis, moments, spreads)
    if not solution.good_enough():
        solution.refine(blocks)
    if shortest and basis.relations.any():
        solution.shorten(blocks)
    unit_errors = np.where(estimable(basis, noise), solution.unit_errors, np.nan)
    coefficients, norms = solution.without_dust()
    return Fit(
        coefficients,
        basis,
        unit_errors,
        norms,
        means,
        spreads,
        moments.n_rows,
        method,
        solution.corrections,
    )


class _Solution:
    """Coefficients and their sums of squared residuals, as corrections improve them."""

    def __init__(self, basis: Basis, moments: Moments, spreads: Array) -> None:
        width = len(basis.centre)
        self.basis, self.n_rows, self.corrections = basis, moments.n_rows, 0
        self.uncentred_inverse = basis.uncentred_inverse
        self.unit_errors = row_norms(self.uncentred_inverse)
        self.spreads, self.target_spreads = spreads[:width], spreads[width:]
        self.inflation = (self.spreads * row_norms(basis.inverse)) ** 2
        self.dust = _NOTHING * np.hypot(self.target_spreads, spreads[0] * moments.shift[width:])
        # The moments are already the misfit of predicting each target's mean.
        self.coefficients = np.zeros((len(self.target_spreads), width, 2))
        self.coefficients[:, 0, 0] = moments.shift[width:]
        self._correct(moments.products[:width, width:].T, moments.products.diagonal()[width:])

    def _add(self, change: Array) -> None:
        high, error = two_sum(self.coefficients[:, :, 0], change)
        self.coefficients = np.stack(two_sum(high, self.coefficients[:, :, 1] + error), axis=2)

    def _correct(self, gradient: Array, squares: Array) -> Array:
        """Take a Newton step; return how far it moved each target's fitted values."""
        step = gradient @ self.basis.inverse
        self._add(step @ self.uncentred_inverse.T)
        moved = row_norms(step)
        self.squares = np.maximum(squares - moved**2, 0.0)
        return moved

    def good_enough(self) -> bool:
        """Whether the input is large, and rounding is a billionth of every standard error."""
        if self.n_rows * len(self.spreads) <= _ALWAYS_REFINED_CELLS:
            return False
        effects = row_norms(self.coefficients[:, 1:, 0] * self.spreads[1:])
        size = np.maximum(effects, self.target_spreads)
        rounding = _EPSILON * size * self.inflation.max()
        precise_coefficients = rounding <= 1e-9 * np.sqrt(self.squares / self.n_rows)
        precise_squares = _EPSILON * size**2 <= 1e-10 * self.squares
        return bool((precise_coefficients & precise_squares).all())

    def refine(self, blocks: Partitions[Block]) -> None:
        shrinkage = min(1.0, 64 * _EPSILON * self.inflation.sum())  # Of the error, at each step.
        last_moved = np.full(len(self.squares), np.inf)
        for _ in range(_MOST_CORRECTIONS):
            arguments = (summarise_misfit, merge_misfits, self.coefficients, self.basis.centre)
            misfit = blocks.reduce(over_pieces, merge_misfits, *arguments)
            moved = self._correct(misfit.gradient, misfit.squares)
            self.corrections += 1
            doubt = np.outer(shrinkage * moved, self.unit_errors)
            settled = (doubt <= _EPSILON / 4 * np.abs(self.coefficients[:, :, 0])).all(axis=1)
            settled &= moved**2 <= 1e3 * self.squares
            if (settled | (moved <= self.dust) | (moved > last_moved / 2)).all():
                return
            last_moved = moved

    def shorten(self, blocks: Partitions[Block]) -> None:
        """Move to the slopes of least length, if they fit as well.

        They may not where columns fade into dependence by degrees, as high powers do.
        """
        before, squares = self.coefficients, self.squares
        relations = self.basis.relations[:, 1:]
        left, sizes, right = np.linalg.svd(relations, full_matrices=False)
        shares = (self.coefficients[:, 1:, 0] @ right.T * (sizes / (1 + sizes**2))) @ left.T
        change = -shares @ self.basis.relations
        change[:, self.basis.dependent] = shares
        change[:, 0] -= change[:, 1:] @ self.basis.centre[1:]
        self._add(change)
        self.refine(blocks)
        worse = self.squares > 1.0001 * squares + 1e-10 * self.target_spreads**2
        self.coefficients[worse], self.squares[worse] = before[worse], squares[worse]

    def without_dust(self) -> tuple[Array, Array]:
        """The coefficients and residual lengths, with those of an exact fit exactly zero."""
        dust = np.abs(self.coefficients[:, :, 0]) <= np.outer(self.dust, self.unit_errors)
        norms = np.sqrt(self.squares)
        return np.where(dust[:, :, None], 0.0, self.coefficients), norms * (norms > self.dust)


def _largest(block: Block, columns: Array) -> Array:
    """The greatest size in some columns of (1, x, y), refusing NaN and infinity."""
    largest = np.zeros(len(columns))
    for piece in dense_pieces(block):
        inputs = columns <= piece.x.shape[1]
        x, y = piece.x[:, columns[inputs] - 1], piece.y[:, columns[~inputs] - 1 - piece.x.shape[1]]
        largest = np.maximum(largest, np.abs(np.hstack([x, y])).max(axis=0, initial=0.0))
        if not np.isfinite(largest).all():
            require_finite(piece.x, "X", piece.first_row)
            require_finite(piece.y, "y", piece.first_row)
    return largest


def _safe_exponents(blocks: Partitions[Block], moments: Moments) -> Array:
    """For each column, the power of two to divide by so that its squares are in range."""
    with np.errstate(all="ignore"):
        sizes = np.abs(moments.shift) + np.sqrt(moments.products.diagonal() / moments.weight)
    exponents = np.zeros(len(sizes), np.int32)
    suspects = 1 + np.flatnonzero(~is_safe_size(sizes[1:]))
    if len(suspects):
        exponents[suspects] = np.frexp(np.max(blocks.collect(_largest, suspects), axis=0))[1]
    return exponents


def _scaled(block: Block, exponents: Array) -> Block:
    x = np.vstack([piece.x for piece in dense_pieces(block)])
    width = 1 + x.shape[1]
    return block._replace(
        x=np.ldexp(x, -exponents[1:width]), y=np.ldexp(block.y, -exponents[width:])
    )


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
