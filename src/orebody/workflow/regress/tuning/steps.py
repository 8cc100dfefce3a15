"""Building a model in steps, each kept only if it predicts held-out rows better.

Each fold makes its own choices of logarithms, penalties and pairs from the rows that it fits, so
the scores are not flattered by them.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from orebody._base.arrays import Array, Seed, generator
from orebody._base.parallel.blas import serial_blas
from orebody._base.parallel.threads import Job
from orebody.columns.discretize import rounded_range
from orebody.regression.batches import Batch
from orebody.regression.intervals import ErrorQuantiles
from orebody.regression.metrics import Errors, Ranking, natural_limits
from orebody.workflow.regress.design import Design
from orebody.workflow.regress.tuning.trials import Recipe, Trial, TuningSample
from orebody.workflow.regress.variables import Target

TUNING_ROWS = 50_000  # The model is chosen on a sample of this size, then fitted to all the rows.
PLAIN, FILLED = "plain fit", "+ missing values"

_FOLDS = 5
_ENOUGH_HELD_OUT = 6_000  # Rows, after which further folds are skipped.
_LEAST_GAIN = 1e-4  # Less would not show in a report.
_LEAST_PAIR_GAIN = 0.003  # Of what is left to explain, since pairs make a model harder to read.
_MOST_RISE = 1.25  # Times the greatest value seen, for an exponential that adds up rare effects.


class TuningStep(NamedTuple):
    model: str
    score: float
    kept: bool
    error: float = math.nan  # The RMSE, for a number.


class Tuned(NamedTuple):
    design: Design
    penalty: Array
    estimates: Array  # For the sample.
    steps: list[TuningStep]
    limits: tuple[float, float]
    quantiles: ErrorQuantiles | None


def _changes(sample: TuningSample, path: list[Recipe]) -> Iterator[tuple[str, dict[str, Any]]]:
    """The steps that could make a difference, given the `path` of recipes kept so far."""
    if not sample.is_complete.all():
        yield FILLED, {"fill": True}
    yield "+ penalty", {"penalty": True}
    if sample.logs:
        yield "+ logs of inputs", {"penalty": True, "log_inputs": True}
    if can_bend := any(len(shape.distinct) > 2 for shape in sample.shapes.values()):
        yield "+ curves", {"penalty": True, "curves": True}
    if sample.log_offset is not None:
        yield "+ log of the target", {"log_target": True}
        if can_bend and not path[-1].curves:  # Each may help only beside the other.
            yield "+ curves on the log scale", {"penalty": True, "curves": True, "log_target": True}
    if len(sample.design.inputs) > 1:
        yield "+ interactions", {"penalty": True, "pair_rounds": 1}
    if path[-1].pair_rounds:
        yield "+ more interactions", {"pair_rounds": 2}


class _Folds:
    """Stratified folds of a sample, and the held-out predictions of a trial for each."""

    def __init__(self, sample: TuningSample, random_state: Seed) -> None:
        y, rng = sample.y, generator(random_state, "regression folds")
        order = rng.permutation(len(y))
        order = order[np.argsort(y[order], kind="stable")]
        fold = np.empty(len(y), np.intp)
        fold[order] = rng.random((-(-len(y) // _FOLDS), _FOLDS)).argsort().ravel()[: len(y)]
        count = min(_FOLDS, math.ceil(_FOLDS * _ENOUGH_HELD_OUT / len(y)))
        self.sample, self.used = sample, [fold != number for number in range(count)]
        self.rows = np.concatenate([np.flatnonzero(~used) for used in self.used])
        self._limits = natural_limits(y)

    def limits(self, target: Target) -> tuple[float, float]:
        low, high = self._limits
        if target.log_offset is not None:
            high = min(high, rounded_range(0, _MOST_RISE * self.sample.y.max())[1])
        return low, high

    def fit(self, recipe: Recipe, before: list[Trial] | None) -> list[Trial]:
        def fit(number: int) -> Trial:
            return self.sample.fit(recipe, self.used[number], before[number] if before else None)

        if len(self.used) == 1:  # Its batches then share the threads.
            return [fit(0)]
        return self.sample.job.map(fit, range(len(self.used)))

    def held_out(self, trials: list[Trial]) -> Array:
        return np.concatenate([t.fitted[~used] for t, used in zip(trials, self.used, strict=True)])

    def step(self, name: str, recipe: Recipe, trials: list[Trial]) -> TuningStep:
        """The held-out score, in the target's own unit. A row with no answer gets the mean."""
        sample, target = self.sample, trials[0].design.target
        y, weights, answers = sample.y, sample.weights, []
        for trial, used in zip(trials, self.used, strict=True):
            mean = np.average(y[used], weights=weights[used])
            values = target.untransformed(trial.fitted)
            if target.log_offset is not None:
                fitted_mean = np.average(values[used], weights=weights[used])
                scale = (mean + target.log_offset) / (fitted_mean + target.log_offset)
                values = target.untransformed(trial.fitted, scale)
            if not recipe.fill:
                guess = np.median(values[used]) if target.is_binomial else mean
                values = np.where(sample.is_complete, values, guess)
            answers.append(values[~used])
        y, weights, predicted = y[self.rows], weights[self.rows], np.concatenate(answers)
        if target.is_binomial:
            return TuningStep(name, Ranking.of(y, predicted, weights).figures()["auc"], False)
        predicted = predicted if name == PLAIN else predicted.clip(*self.limits(target))
        with np.errstate(over="ignore"):
            figures = Errors.of(y, predicted, weights).figures()
        return TuningStep(name, figures["r_squared"], False, figures["rmse"])


@serial_blas()
def tune(rows: Batch, design: Design, least_y: float, random_state: Seed, job: Job) -> Tuned:
    """The best design for a sample of `rows`, whose plain one is `design`."""
    sample = TuningSample(rows, design, least_y, job)
    folds, path = _Folds(sample, random_state), [Recipe(fill=bool(sample.is_complete.all()))]
    best = folds.fit(path[0], None)
    steps = [folds.step(PLAIN, path[0], best)._replace(kept=True)]
    score = steps[0].score
    for name, change in _changes(sample, path):
        recipe = path[-1]._replace(**change)
        trials = folds.fit(recipe, best)
        step = folds.step(name, recipe, trials)
        least = max(_LEAST_GAIN, _LEAST_PAIR_GAIN * (1 - score) * bool(recipe.pair_rounds))
        # Every row must get an answer, so missing values are filled whatever that scores.
        if step.score > score + least or name == FILLED:
            best, score, step = trials, step.score, step._replace(kept=True)
            path.append(recipe)
        steps.append(step)
        job.advance()

    trial = best[0]
    if len(best) > 1:  # With one fold, there are rows enough for its choices to stand.
        every_row, main = np.ones(len(sample.y), bool), path[-1]._replace(pair_rounds=0)
        trial = sample.fit(main, every_row)
        for _ in range(path[-1].pair_rounds):
            trial = sample.fit(path[-1], every_row, trial)
    quantiles, target = None, trial.design.target
    if not target.is_binomial:
        fitted = folds.held_out(best)
        quantiles = ErrorQuantiles.of(fitted, target.transformed(sample.y[folds.rows]) - fitted)
    return Tuned(*sample.final(trial), steps, folds.limits(target), quantiles)
