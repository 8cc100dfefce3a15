"""Tests, intervals and summary figures for a fit of one target, under the usual normal model.

A logistic fit has Wald tests of its terms, and a likelihood-ratio test of them all.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from orebody._base.arrays import Array
from orebody.regression.batches import linear_predictor
from orebody.regression.solvers.least_squares import Fit
from orebody.regression.solvers.rank import row_norms

_BROKEN_RELATION = 0.01  # Standard deviations: more than rounding a typed value explains.


class FTest(NamedTuple):
    """Some terms against zero together. `share` is the part of the variation that they add."""

    statistic: float
    df: int
    p_value: float
    share: float


def _test_df(fit: Fit) -> float:
    return np.inf if fit.is_logistic else fit.residual_df


def t_multiplier(fit: Fit, level: float) -> float:
    """How many standard errors each way an interval with this confidence spans."""
    return float(-special.stdtrit(_test_df(fit), (1 - level) / 2))


@np.errstate(all="ignore")  # An exact fit has no error to divide by.
def t_tests(fit: Fit, std_errors: Array, level: float) -> dict[str, Array]:
    """The columns of a table of coefficients. NaN marks what cannot be estimated."""
    estimates = fit.estimates[0]
    t, margin = estimates / std_errors, t_multiplier(fit, level) * std_errors
    tests = {"estimate": estimates, "std_error": std_errors, "t": t}
    tests["p_value"] = 2 * special.stdtr(_test_df(fit), -np.abs(t))
    tests["low"], tests["high"] = ends = estimates - margin, estimates + margin
    if fit.is_logistic:
        tests["odds_ratio"], tests["odds_low"], tests["odds_high"] = np.exp([estimates, *ends])
    return tests


def unexplained_share(fit: Fit) -> float:
    """1 - R², about the mean or, with no intercept, about zero."""
    return min(1.0, float(fit.residual_norms[0] / fit.spreads[-1]) ** 2)


@np.errstate(all="ignore")
def f_test(fit: Fit, terms: Array | None = None) -> FTest:
    """The test of the columns at `terms`, given the rest; by default, of all the inputs."""
    if terms is None:
        share, df = 1 - unexplained_share(fit), fit.basis.rank
    else:
        scales = fit.spreads[terms, None]
        triangle: Any = np.linalg.qr((fit.basis.inverse[terms] * scales).T, mode="r")
        effects = fit.estimates[0, terms] * scales[:, 0] / fit.spreads[-1]
        share, df = float(np.sum(np.linalg.solve(triangle.T, effects) ** 2)), len(terms)
    if fit.is_logistic:
        chi_square = share * fit.spreads[-1] ** 2
        return FTest(float(chi_square / df), df, float(special.chdtrc(df, chi_square)), share)
    statistic = np.float64(share) / df / (unexplained_share(fit) / fit.residual_df)
    return FTest(float(statistic), df, float(special.fdtrc(df, fit.residual_df, statistic)), share)


def variance_inflation(fit: Fit) -> Array:
    """For each input, 1 / (1 - its R² on the others); infinite if they determine it."""
    scaled = fit.basis.inverse[1:] * fit.spreads[1 : len(fit.basis.centre), None]
    return np.where(np.isnan(fit.unit_errors[1:]), np.inf, row_norms(scaled) ** 2)


def sequential_shares(fit: Fit, groups: Sequence[Array]) -> Array:
    """The share of the fitted values' variation that each group of columns adds to those before.

    A group enters as its fitted effect, and the next is always the one that adds most. So, unlike
    the loss from leaving an input out, this finds the leading ones among inputs that overlap.
    """
    factor, estimates = fit.basis.factor()[1:], fit.estimates[0]
    effects = np.array([factor[:, terms] @ estimates[terms] for terms in groups])
    shares, whole = np.zeros(len(groups)), factor[:, 1:] @ estimates[1:]
    if not (length := np.hypot.reduce(whole, initial=0.0)):
        return shares
    effects /= length
    products, with_whole = effects @ effects.T, effects @ (whole / length)
    own, left, taken = products.diagonal(), products.diagonal().copy(), np.zeros(products.shape)
    for step in range(len(groups)):
        gains = np.divide(with_whole**2, left, out=np.zeros(len(left)), where=left > 1e-9 * own)
        if not gains[best := gains.argmax()]:
            break
        shares[best] = gains[best]
        taken[step] = (products[best] - taken[:step, best] @ taken[:step]) / np.sqrt(left[best])
        with_whole -= taken[step] * with_whole[best] / np.sqrt(left[best])
        left -= taken[step] ** 2
    return shares


def relation_tests(fit: Fit) -> Iterator[tuple[int, Array, float]]:
    """Each dependent column, coefficients that give 0 if it follows the others, and a margin."""
    centre, _, dependent, relations = fit.basis
    for column, relation in zip(dependent[::-1], relations[::-1], strict=True):
        amounts = relation - (np.arange(len(centre)) == column)
        rounding = 1e-9 * np.abs(amounts) @ np.abs(centre)
        amounts[0] -= amounts @ centre
        spread = fit.spreads[column] / np.sqrt(fit.n_rows)
        yield column, amounts, _BROKEN_RELATION * spread + rounding


def broken_relations(x: Any, fit: Fit) -> Array:
    """For each row, a dependent column that does not follow the others as in the fit, or 0."""
    broken = np.zeros(x.shape[0], np.intp)
    for column, amounts, tolerance in relation_tests(fit):
        broken[np.abs(linear_predictor(x, amounts)) > tolerance] = column
    return broken
