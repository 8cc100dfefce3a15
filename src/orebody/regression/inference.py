"""Tests, intervals and summary figures for a fit of one target, under the usual normal model."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from orebody._base.arrays import Array
from orebody.regression.blocks import Block, dense_pieces
from orebody.regression.influence import factors_of, measure_rows
from orebody.regression.kernels.tiles import kernel_rows
from orebody.regression.solvers.least_squares import Fit
from orebody.regression.solvers.rank import row_norms

_BROKEN_RELATION = 0.01  # Standard deviations: more than rounding a typed value explains.


class Tests(NamedTuple):
    """Each coefficient against zero. NaN marks what cannot be estimated."""

    estimate: Array
    std_error: Array
    t: Array
    p_value: Array
    low: Array
    high: Array


class FTest(NamedTuple):
    """Some terms against zero together. `share` is the part of the variation that they add."""

    statistic: float
    df: int
    p_value: float
    share: float


def t_multiplier(fit: Fit, level: float) -> float:
    """How many standard errors each way an interval with this confidence spans."""
    return float(-special.stdtrit(fit.residual_df, (1 - level) / 2))


@np.errstate(all="ignore")  # An exact fit has no error to divide by.
def t_tests(fit: Fit, std_errors: Array, level: float) -> Tests:
    estimates = fit.estimates[0]
    t, margin = estimates / std_errors, t_multiplier(fit, level) * std_errors
    p_values = 2 * special.stdtr(fit.residual_df, -np.abs(t))
    return Tests(estimates, std_errors, t, p_values, estimates - margin, estimates + margin)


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
    statistic = np.float64(share) / df / (unexplained_share(fit) / fit.residual_df)
    return FTest(float(statistic), df, float(special.fdtrc(df, fit.residual_df, statistic)), share)


def variance_inflation(fit: Fit) -> Array:
    """For each input, 1 / (1 - its R² on the others); infinite if they determine it."""
    scaled = fit.basis.inverse[1:] * fit.spreads[1 : len(fit.basis.centre), None]
    return np.where(np.isnan(fit.unit_errors[1:]), np.inf, row_norms(scaled) ** 2)


class Forecast(NamedTuple):
    """For each row: the model's value, its variance in units of the residual's, and the position
    of a dependent column that does not follow the others as it did in the fit, or 0."""

    values: Array
    leverages: Array
    broken: Array


def _broken_relations(x: Array, fit: Fit) -> Array:
    centre, _, dependent, relations = fit.basis
    if not len(dependent):
        return np.zeros(len(x), np.int32)
    centred = np.insert(x, 0, 1.0, axis=1) - centre
    errors = np.abs(centred[:, dependent] - centred @ relations.T)
    spread = fit.spreads[dependent] / np.sqrt(fit.n_rows)
    broken = errors > _BROKEN_RELATION * spread + 1e-9 * np.abs(x[:, dependent - 1])
    return np.where(broken.any(axis=1), dependent[broken.argmax(axis=1)], 0).astype(np.int32)


def merge_forecasts(parts: list[Forecast]) -> Forecast:
    return Forecast(*map(np.concatenate, zip(*parts, strict=True)))


def summarise_forecast(block: Block, fit: Fit) -> Forecast:
    factors, parts = factors_of(fit), []
    for piece in dense_pieces(block._replace(y=block.y[:, :0])):
        values, leverages, _ = measure_rows(kernel_rows(piece), factors)
        parts.append(Forecast(values, leverages, _broken_relations(piece.x, fit)))
    return merge_forecasts(parts)
