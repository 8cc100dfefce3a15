"""Which of some dependent columns should be the one to go without a coefficient."""

import numpy as np
from scipy.linalg import rq

from orebody._base.arrays import Array
from orebody.regression.solvers.least_squares import Fit
from orebody.regression.solvers.rank import Basis, row_norms

_LEAST_PART = 1e-6  # Of a dependent column's spread, for another column to take its place.


def keep_most_telling(fit: Fit) -> Fit:
    """The same fitted values, with zeros for the columns least correlated with them.

    Of two equally telling columns, the earlier keeps its coefficient.
    """
    centre, inverse, dependent, relations = fit.basis
    if not relations.any():
        return fit
    factor, spreads = fit.basis.factor()[1:], fit.spreads[: len(centre)]
    covariances = np.abs(factor[:, 1:] @ fit.estimates[0, 1:] @ factor)
    strengths = np.r_[np.inf, covariances[1:] / np.where(spreads > 0, spreads, 1.0)[1:]]
    null, dropped = relations.copy(), dependent.copy()
    null[np.arange(len(null)), dropped] = -1.0
    while (swap := _next_swap(null, dropped, spreads, strengths)) is not None:
        row, dropped[swap[0]] = swap
        pivot = null[row] / -null[swap]
        null += np.outer(null[:, dropped[row]], pivot)
        null[row] = pivot
    if np.array_equal(dropped, dependent):
        return fit
    null, dropped = null[dropped.argsort()], np.sort(dropped)
    null[np.abs(null) * spreads < _LEAST_PART**2 * spreads[dropped, None]] = 0.0
    change = fit.estimates[0, dropped] @ null
    change[0] -= centre @ change
    coefficients = fit.coefficients.copy()
    coefficients[0, :, 0] += change
    coefficients[0, dropped] = 0.0
    root = (inverse + null.T @ inverse[dropped])[:, row_norms(inverse.T) > 0]
    kept = np.setdiff1d(np.arange(not fit.basis.has_intercept, len(centre)), dropped)
    inverse, null[np.arange(len(null)), dropped] = np.zeros_like(inverse), 0.0
    inverse[kept[:, None], kept] = rq(root[kept], mode="r")
    return fit._replace(coefficients=coefficients, basis=Basis(centre, inverse, dropped, null))


def _next_swap(
    null: Array, dropped: Array, spreads: Array, strengths: Array
) -> tuple[int, int] | None:
    """A relation, and a column in it that is less telling than the one that it drops."""
    involved = np.abs(null) * spreads > _LEAST_PART * spreads[dropped, None]
    rivals = np.where(involved, strengths, np.inf)
    rows = np.flatnonzero(rivals.min(axis=1) < (1 - _LEAST_PART) * strengths[dropped])
    return (int(rows[0]), int(rivals[rows[0]].argmin())) if len(rows) else None
