"""The part of a regression that answers for new rows. It holds no row, and can go to workers."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy import special

from orebody._base.arrays import Array
from orebody._base.parallel.blas import serial_blas
from orebody._base.parallel.threads import Job
from orebody.regression.batches import Batch, linear_predictor, split_batch
from orebody.regression.inference import broken_relations, t_multiplier
from orebody.regression.influence import Influence
from orebody.regression.intervals import ErrorQuantiles
from orebody.regression.leverage import PINNED, Factors, factors_for, measure_rows
from orebody.regression.metrics import Errors, Ranking
from orebody.regression.solvers.least_squares import Fit
from orebody.tables.source import Source
from orebody.workflow.regress.design import Design
from orebody.workflow.regress.reasons import novelties, refusals
from orebody.workflow.regress.terms import DesignMatrix
from orebody.workflow.regress.tuning.steps import PLAIN, TuningStep


def nullable_frame(**columns: Any) -> pl.DataFrame:
    """A frame with null for NaN."""
    # Given arrays and `nan_to_null` itself, a frame would start a pool of threads each time.
    return pl.DataFrame([pl.Series(name, v, nan_to_null=True) for name, v in columns.items()])


class Forecast(NamedTuple):
    """Rows' linear predictors and their intervals, before `Predictor.response`."""

    fitted: Array
    low: Array
    high: Array
    broken: Array  # The position of a dependent column that does not follow the others, or 0.


@dataclass(frozen=True)
class Predictor:
    """A row's linear predictor is `fit.estimates[0]` times 1 and the design's terms.

    A probability is its logistic function. A number is that itself or, for a logged target,
    `scale` times its exponential, less the offset; and then kept within `limits`.
    """

    design: Design
    fit: Fit
    level: float
    scale: float = 1.0  # Makes the fitted rows' predictions add up to their actual total.
    limits: tuple[float, float] = (-math.inf, math.inf)
    quantiles: ErrorQuantiles | None = None  # Without them, errors are taken to be normal.
    is_tuned: bool = False

    @cached_property
    def _factors(self) -> Factors:
        return factors_for(self.fit, self.design.full)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_factors"}

    def response(self, fitted: Array, is_mean: bool = True) -> Array:
        """Linear predictors in the target's unit: as means, or as bounds on single rows."""
        if self.design.target.is_binomial:
            return special.expit(fitted)
        values = self.design.target.untransformed(fitted, self.scale if is_mean else 1.0)
        return values.clip(*self.limits) if self.is_tuned else values

    def score_fitted(self, y: Array, fitted: Array, weights: Array | None) -> Errors | Ranking:
        """For the transformed target and the linear predictor."""
        if self.fit.is_logistic:
            return Ranking.of(y, fitted, weights)
        return Errors.of(self.design.target.untransformed(y), self.response(fitted), weights)

    @np.errstate(over="ignore")
    def left_out_step(self, influence: Influence) -> TuningStep:
        """The score of predicting each row from all the others."""
        fit = self.fit
        if not fit.is_logistic and self.design.target.log_offset is None:
            variance = influence.left_out_variance(fit.n_rows)
            score = float(1 - variance * fit.n_rows / fit.spreads[-1] ** 2)
            return TuningStep(PLAIN, score, True, variance**0.5)
        points = influence.sample[influence.sample["leverage"] < PINNED]
        figures = self.score_fitted(points["y"], points["held_out"], points["weight"]).figures()
        score = figures["auc" if fit.is_logistic else "r_squared"]
        return TuningStep(PLAIN, score, True, figures.get("rmse", math.nan))

    @serial_blas()
    def forecast(
        self, x: DesignMatrix, is_mean: bool, level: float, n_jobs: int | None = None
    ) -> Forecast:
        """For rows that are coded and usable. `is_mean` bounds their mean, not their own values."""
        factors = None if self.quantiles and not is_mean else self._factors
        with Job("Predicting", n_jobs) as job:
            batches = split_batch(Batch(x, np.empty((x.shape[0], 0))), job, square=bool(factors))
            parts = batches.collect(self._forecast_batch, factors, is_mean, level)
        return Forecast(*map(np.concatenate, zip(*parts, strict=True)))

    def _forecast_batch(
        self, batch: Batch, factors: Factors | None, is_mean: bool, level: float
    ) -> Forecast:
        fit, broken = self.fit, np.zeros(len(batch.y), np.intp)
        if factors is None:
            assert self.quantiles is not None
            fitted = linear_predictor(batch.x, fit.estimates[0])
            low, high = self.quantiles.bounds(fitted, level)
            return Forecast(fitted, low, high, broken)
        fitted, leverages, _ = measure_rows(batch, factors)
        margins = np.sqrt(np.maximum(leverages, 0) + (not is_mean))
        margins *= t_multiplier(fit, level) * fit.residual_sd[0]
        if len(fit.basis.dependent) and not self.is_tuned:
            broken = broken_relations(batch.x, fit)
        return Forecast(fitted, fitted - margins, fitted + margins, broken)

    def _answered(
        self, source: Source, n_jobs: int | None, is_mean: bool, level: float
    ) -> tuple[Array, dict[str, Any]]:
        """Each row's linear predictor, NaN if it has none, and the columns of `answers`."""
        target, x = self.design.target, self.design.read(source, n_jobs)
        reasons = refusals(source, self.design, x.columns)
        is_whole = reasons.null_count() == source.height
        rows = slice(None) if is_whole else np.flatnonzero(reasons.is_null().to_numpy())
        forecast = self.forecast(x[rows], is_mean or target.is_binomial, level, n_jobs)
        fitted, low, high, broken = (_placed(own, rows, source.height) for own in forecast)
        for position in self.fit.basis.dependent:
            why = "does not follow the other inputs as it did in every fitted row"
            breaking = np.flatnonzero(broken == position)
            reasons.scatter(breaking, f"{self.design.names[position - 1]!r} {why}")
            fitted[breaking] = low[breaking] = high[breaking] = np.nan
        values = self.response(fitted)
        low, high = self.response(low, is_mean), self.response(high, is_mean)
        if self.is_tuned:
            reasons = reasons.fill_null(novelties(source, self.design, x.columns))
            low, high = np.minimum(low, values), np.maximum(high, values)
        columns: dict[str, Any] = {"prediction": values}
        if target.is_binomial:
            is_event = pl.Series(values, nan_to_null=True) >= 0.5
            classes = pl.Series(target.classes).gather(is_event.cast(pl.UInt32))
            columns = {"probability": values, "prediction": classes}
        return fitted, columns | {"low": low, "high": high, "reason": reasons}

    def answers(
        self,
        source: Source,
        n_jobs: int | None = None,
        interval: str = "prediction",
        level: float = 0,
    ) -> pl.DataFrame:
        """`Regression.predict` for a table in memory, with no warnings."""
        _, columns = self._answered(source, n_jobs, interval == "confidence", level or self.level)
        return nullable_frame(**columns)

    def scored(
        self, source: Source, typed: bool = False, n_jobs: int | None = None
    ) -> pl.DataFrame:
        """The cells of a table that has the target, followed by predictions and residuals."""
        predicted = self.answers(source, n_jobs)
        actual = pl.Series(self.design.target.read(source), nan_to_null=True)
        residual = (actual - predicted.to_series(0)).alias("residual")
        return source.with_columns(predicted.insert_column(predicted.width - 1, residual), typed)

    def summarise_errors(self, source: Source, n_jobs: int | None = None) -> Errors | Ranking:
        """Over the rows that have both the target and a prediction."""
        y = self.design.target.read(source)
        fitted, answers = self._answered(source, n_jobs, False, self.level)
        rows = np.isfinite(y) & ~np.isnan(fitted)
        if self.design.target.is_binomial:
            return Ranking.of(y[rows], fitted[rows], None)
        covered = (answers["low"] <= y) & (y <= answers["high"])
        return Errors.of(y[rows], answers["prediction"][rows], None, covered[rows])


def _placed(values: Array, rows: slice | Array, height: int) -> Array:
    """A column with `values` at `rows`, and NaN elsewhere."""
    if len(values) == height:
        return values
    column = np.full(height, np.nan)
    column[rows] = values
    return column
