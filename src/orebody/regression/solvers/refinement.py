"""Coefficients, as Newton steps bring them to those of exact arithmetic.

The first step comes from the moments. Each further one takes the residuals in twice the precision:
the corrected seminormal equations of Björck, "Stability analysis of the method of seminormal
equations for linear least squares problems" (1987), with the coefficients and the gradient held
as pairs of floats too.
"""

import math

import numpy as np

from orebody._base.arrays import Array
from orebody._base.compile.jit import kernel
from orebody._base.parallel.partitions import Partitions
from orebody.regression.batches import Batch
from orebody.regression.kernels.moments import Moments
from orebody.regression.kernels.residuals import merge_residuals, summarise_residuals
from orebody.regression.kernels.two_floats import add_product, two_sum
from orebody.regression.solvers.rank import FACTOR_ERROR, Basis, row_norms

_EPSILON = float(np.finfo(np.float64).eps)
_ALWAYS_EXACT_CELLS = 500_000  # Below this another pass costs well under a millisecond.
_STANDARD_ERRORS_OFF = 1e-9  # How far from exact the coefficients of a larger input may be.
_MOST_CORRECTIONS = 20
_NEGLIGIBLE = 1e-26  # Beside the target's length, too small for even two floats to resolve.


@kernel
def _move(coefficients: Array, change: Array, centre: Array) -> None:
    """Add a change that is stated for the centred columns."""
    for target in range(len(change)):
        intercept = (coefficients[target, 0, 0], coefficients[target, 0, 1])
        for column in range(len(centre) - 1, -1, -1):
            pair = (coefficients[target, column, 0], coefficients[target, column, 1])
            high, low = add_product(pair if column else intercept, 1.0, change[target, column], 0.0)
            coefficients[target, column, 0], coefficients[target, column, 1] = two_sum(high, low)
            intercept = add_product(intercept, -centre[column], change[target, column], 0.0)


class Refinement:
    """Coefficients and their sums of squared residuals, as corrections improve them."""

    def __init__(self, basis: Basis, moments: Moments, spreads: Array, by_qr: bool) -> None:
        width = len(basis.centre)
        self.basis, self.by_qr, self.corrections = basis, by_qr, 0
        # The error allowed in the fitted values, as a share of the residuals' length.
        is_large = moments.n_rows * width > _ALWAYS_EXACT_CELLS
        self.tolerance = _STANDARD_ERRORS_OFF / math.sqrt(moments.n_rows) if is_large else 0.0
        self.spreads, self.target_spreads = spreads[:width], spreads[width:]
        self.unit_errors = row_norms(basis.inverse)
        self.inflation = np.square(self.spreads * self.unit_errors)
        self.unit_errors[0] = np.linalg.norm(basis.intercept_row)
        lengths = np.hypot(self.target_spreads, spreads[0] * moments.shift[width:])
        self.zero_tolerance = _NEGLIGIBLE * lengths
        # The moments are already the residual sums of predicting each target's mean.
        self.coefficients = np.zeros((len(self.target_spreads), width, 2))
        self.coefficients[:, 0, 0] = moments.shift[width:]
        self._correct(moments.products[:width, width:].T, moments.products.diagonal()[width:])

    def _correct(self, gradient: Array, squares: Array) -> Array:
        """Take a Newton step; return how far it moved each target's fitted values."""
        step = gradient @ self.basis.inverse
        _move(self.coefficients, step @ self.basis.inverse.T, self.basis.centre)
        gain = np.vecdot(step, step)
        self.squares = np.maximum(squares - gain, 0.0)
        return np.sqrt(gain)

    def good_enough(self) -> bool:
        """Whether the step from the moments alone is within the tolerance."""
        if not self.tolerance:
            return False
        effects = row_norms(self.coefficients[:, 1:, 0] * self.spreads[1:])
        size = np.maximum(effects, self.target_spreads)
        rounding = _EPSILON * size * self.inflation.max()
        precise_coefficients = rounding <= self.tolerance * np.sqrt(self.squares)
        precise_squares = _EPSILON * size**2 <= 1e-10 * self.squares
        return bool((precise_coefficients & precise_squares).all())

    def _shrinkage(self) -> float:
        """A bound on the share of the error in the fitted values that a step leaves."""
        inflation = float(self.inflation.sum())
        bound = min(1.0, 64 * _EPSILON * inflation)
        if self.by_qr:  # Its factor is exact for nearby columns, so only the root counts.
            return min(bound, 2 * FACTOR_ERROR * math.sqrt(len(self.inflation) * inflation))
        return bound

    def refine(self, batches: Partitions[Batch]) -> None:
        """Correct until, for every target, a step could change nothing or the steps stall."""
        shrinkage, moved, centre = self._shrinkage(), self.squares + np.inf, self.basis.centre
        for _ in range(_MOST_CORRECTIONS):
            sums = batches.reduce(summarise_residuals, merge_residuals, self.coefficients, centre)
            before, moved = moved, self._correct(sums[:, :-1, 0], sums[:, -1, 0])
            self.corrections += 1
            bound, sizes = shrinkage * moved, np.abs(self.coefficients[:, :, 0])
            exact = (np.outer(bound, self.unit_errors) <= _EPSILON / 4 * sizes).all(axis=1)
            precise = exact | (bound <= self.tolerance * np.sqrt(self.squares))
            converged = precise & (moved**2 <= 1e3 * self.squares)
            if (converged | (moved <= self.zero_tolerance) | (moved > before / 2)).all():
                return

    def shorten(self, batches: Partitions[Batch]) -> None:
        """Move to the slopes of least length, if they fit as well.

        They may not where columns fade into dependence by degrees, as high powers do.
        """
        before, squares = self.coefficients.copy(), self.squares
        relations = self.basis.relations[:, 1:]
        left, sizes, right = np.linalg.svd(relations, full_matrices=False)
        shares = (self.coefficients[:, 1:, 0] @ right.T * (sizes / (1 + sizes**2))) @ left.T
        change = -shares @ self.basis.relations
        change[:, self.basis.dependent] = shares
        _move(self.coefficients, change, self.basis.centre)
        self.refine(batches)
        worse = self.squares > 1.0001 * squares + 1e-10 * self.target_spreads**2
        self.coefficients[worse], self.squares[worse] = before[worse], squares[worse]

    def with_exact_zeros(self) -> tuple[Array, Array]:
        """The coefficients and residual lengths, with those of an exact fit exactly zero."""
        norms, limits = np.sqrt(self.squares), np.outer(self.zero_tolerance, self.unit_errors)
        self.coefficients[np.abs(self.coefficients[:, :, 0]) <= limits] = 0.0
        return self.coefficients, np.where(norms <= self.zero_tolerance, 0.0, norms)
