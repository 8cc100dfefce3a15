"""Prediction intervals from held-out errors, which assume neither normal nor even scatter.

Rows are sorted by their prediction, and each window of them gives its own quantiles, at the ranks
that make an interval's expected coverage exact (Vovk, "Conditional validity of inductive conformal
predictors", 2012).
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from orebody._base.arrays import Array

NORMAL_SCORES = np.linspace(-5, 5, 101)

_LEAST_WINDOW = 120  # Rows: three beyond each end of a 95% interval.
_MOST_WINDOWS = 20  # Side by side; as many again overlap them.


class ErrorQuantiles(NamedTuple):
    """For each rising prediction in `centres`, the errors' quantiles at `NORMAL_SCORES`."""

    centres: Array
    quantiles: Array

    @classmethod
    def of(cls, fitted: Array, errors: Array) -> "ErrorQuantiles":
        order, n_rows = np.argsort(fitted, kind="stable"), len(fitted)
        size = min(n_rows, max(_LEAST_WINDOW, n_rows // _MOST_WINDOWS))
        starts = np.linspace(0, n_rows - size, -(-2 * n_rows // size) - 1).astype(np.intp)
        windows = order[starts[:, None] + np.arange(size)]
        # Past what a window can show, the tails go on as a normal distribution's would.
        reach = special.ndtri(size / (size + 1))
        shares = special.ndtr(NORMAL_SCORES.clip(-reach, reach))
        quantiles = np.quantile(errors[windows], shares, axis=1, method="weibull").T
        medians = np.median(errors[windows], axis=1, keepdims=True)
        stretch = np.maximum(np.abs(NORMAL_SCORES) / reach, 1)
        return cls(fitted[windows].mean(axis=1), medians + (quantiles - medians) * stretch)

    def bounds(self, fitted: Array, level: float) -> list[Array]:
        """The low and the high end of each row's interval."""
        scores = special.ndtri((1 + level) / 2) * np.array([-1, 1])
        ends = np.array([np.interp(scores, NORMAL_SCORES, own) for own in self.quantiles])
        return [fitted + np.interp(fitted, self.centres, end) for end in ends.T]
