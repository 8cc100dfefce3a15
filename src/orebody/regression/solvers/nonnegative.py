"""Least squares with no negative slope.

The rows matter only through the triangular factor of their moments, so SciPy's active-set method
(Lawson and Hanson, "Solving least squares problems", 1974) runs on p rows, whatever their number.
"""

import numpy as np

from orebody._base.arrays import Array
from orebody.regression.solvers.least_squares import Fit


def nonnegative_slopes(x: Array, targets: Array) -> Array:
    """For each column of `targets`, the best slopes on the columns of `x`, with no intercept."""
    from scipy.optimize import nnls

    scales = np.hypot.reduce(x, axis=0, initial=0.0)
    scales[scales == 0] = 1.0
    return np.array([nnls(x / scales, y, maxiter=30 * len(scales))[0] for y in targets.T]) / scales


def nonnegative_estimates(fit: Fit) -> Array:
    """The estimates, of shape (targets, 1 + inputs), from the fit that had no constraint."""
    factor, free = fit.basis.factor()[1:, 1:], fit.estimates[:, 1:]
    if (free >= 0).all():
        return fit.estimates
    slopes = nonnegative_slopes(factor, factor @ free.T)
    return np.column_stack([fit.estimates[:, 0] + (free - slopes) @ fit.basis.centre[1:], slopes])
