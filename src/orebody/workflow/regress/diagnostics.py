"""Signs, in a sample of the fitted rows, that a straight fit with even scatter does not suit."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from orebody._base.arrays import Array
from orebody.regression.batches import Batch, linear_predictor
from orebody.regression.metrics import binned, score_residuals
from orebody.workflow.regress.predictor import Predictor

_CHANCE = 1e-3  # Of a false alarm from each kind of check.
# What is worth a reader's time, once chance is ruled out.
_LEAST_BEND = 0.02  # The share of the residual variance that it accounts for.
_LEAST_FAN = 1.5
_LEAST_IMPOSSIBLE = 0.01


class Diagnosis(NamedTuple):
    bends: list[str]  # The inputs along which the residuals bend, the worst first.
    is_bent: bool  # Whether they bend along the predictions, or along any input.
    fan: float  # The errors of the highest third of predictions over the lowest's; 1 if alike.
    impossible: float  # The share of predictions below 0 or, for a 0/1 target, above 1.


def diagnose(predictor: Predictor, sample: Batch) -> Diagnosis:
    design, fit, actual = predictor.design, predictor.fit, sample.y[:, 0]
    fitted, y = linear_predictor(sample.x, fit.estimates[0]), design.target.transformed(actual)
    weights = np.ones(len(y)) if sample.weights is None else sample.weights / sample.weights.mean()
    residuals, variances = score_residuals(y, fitted, weights, fit.is_logistic)
    variances = np.maximum(variances, (variances + residuals**2) / 2)  # In case scatter is uneven.
    numbers = [column for column in design.inputs if not column.levels]

    def bend(values: Array) -> float:
        bins = binned(values)
        sums, sizes = (np.bincount(bins, own)[np.unique(bins)] for own in (residuals, variances))
        statistic, df = np.sum(sums**2 / sizes), len(sums) - 1
        is_real = df > 1 and special.chdtrc(df, statistic) < _CHANCE / (1 + len(numbers))
        return (statistic - df) / len(values) if is_real else 0.0

    bends = {c.name: bend(c.impute(sample.x.columns[c.name])) for c in numbers}
    worst = sorted((name for name in bends if bends[name] > _LEAST_BEND), key=lambda n: -bends[n])
    is_bent = bool(worst) or bend(fitted) > _LEAST_BEND
    if fit.is_logistic:
        return Diagnosis(worst, is_bent, 1.0, 0.0)
    predicted, most = predictor.response(fitted), 1 if np.isin(actual, (0, 1)).all() else math.inf
    slack = 1e-9 * np.abs(actual).max()
    impossible = np.mean((predicted < -slack) | (predicted > most + slack)) * (actual.min() >= 0)
    fan = _fan(np.abs(y - fitted) * np.sqrt(weights), fitted)
    return Diagnosis(worst, is_bent, fan, float(impossible * (impossible >= _LEAST_IMPOSSIBLE)))


def _fan(sizes: Array, fitted: Array) -> float:
    low, _, high = np.array_split(sizes[np.argsort(fitted, kind="stable")], 3)
    if not (len(high) >= 10 and low.mean() and high.mean()):
        return 1.0
    log_ratio = abs(math.log(high.mean() / low.mean()))
    error = math.sqrt(sum(own.var() / own.mean() ** 2 / len(own) for own in (low, high)))
    is_clear = log_ratio > max(math.log(_LEAST_FAN), -special.ndtri(_CHANCE / 2) * error)
    return float(high.mean() / low.mean()) if is_clear else 1.0
