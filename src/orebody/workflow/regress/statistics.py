"""The figures and tables that describe a fit."""

import math
from functools import cached_property

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.parallel.blas import serial_blas
from orebody.regression import inference
from orebody.regression.influence import Influence
from orebody.workflow.regress import saved
from orebody.workflow.regress.design import INTERCEPT
from orebody.workflow.regress.predictor import Predictor, nullable_frame

_HANDFUL = 10


class FitStatistics:
    """The part of a `Regression` that is about its fitted rows."""

    def __init__(self, predictor: Predictor, influence: Influence, record: saved.Record) -> None:
        self.predictor, self.influence, self.record = predictor, influence, record
        self.design, self.fit = design, fit = predictor.design, predictor.fit
        self.target, self.family = design.target.name, design.target.family
        self.level = predictor.level
        self.positive = design.target.classes[1] if design.target.classes else None
        self.terms = [INTERCEPT] * design.intercept + design.names
        self.left_out = record.left_out
        self.notes = [f"{name!r} was left out: {why}." for name, why in self.left_out.items()]
        self.notes += record.notes
        self.references = {
            c.name: c.levels[0] for c in design.inputs if c.levels and c.has_reference
        }
        # Shrinking a coefficient, or choosing its term by the target, makes the usual tests false.
        self.has_tests = not (predictor.is_tuned or record.settings.get("penalty"))
        self.chosen = [step for step in record.steps if step.kept][-1]

        self.n_rows, self.n_dropped = fit.n_rows, record.table_rows - fit.n_rows
        self.residual_df = fit.residual_df
        self.f_statistic, self.model_df, self.f_p_value, self.r_squared = inference.f_test(fit)
        self.residual_sd = float(fit.residual_sd[0])
        self.rmse = float(fit.residual_norms[0]) / fit.n_rows**0.5
        self.loo_rmse = influence.left_out_variance(fit.n_rows) ** 0.5
        self.loo_rmse *= bool(self.rmse)  # What an exact fit leaves is rounding.
        self.auc = record.figures.get("auc", math.nan)
        if not self.has_tests:
            self.f_statistic = self.f_p_value = math.nan
        if fit.is_logistic:
            self.rmse = self.residual_sd = self.loo_rmse = math.nan
        elif predictor.is_tuned:  # Whether or not it chose a logarithm, these are in one unit.
            self.r_squared, self.rmse = record.figures["r_squared"], record.figures["rmse"]
            self.loo_rmse = self.chosen.error
        inflation = (fit.n_rows - design.intercept) / fit.residual_df
        self.adjusted_r_squared = 1 - (1 - self.r_squared) * inflation
        self.rows: Array = np.empty(0, np.int64)  # The influential rows' numbers in the table.
        self.places: list[str] = []

    @cached_property
    def is_rare(self) -> Array:
        """For the intercept and each term, whether it is a level of a handful among many rows."""
        terms, shares = self.design.terms, self.fit.means[:-1]
        is_level = [all(factor.basis == "levels" for factor in term.factors) for term in terms]
        is_level = np.r_[False, np.repeat(is_level, [term.width for term in terms])]
        return is_level & (shares < min(_HANDFUL / self.n_rows, 0.01))

    def _tests(self, std_errors: Array) -> pl.DataFrame:
        std_errors = std_errors if self.has_tests else np.full_like(std_errors, np.nan)
        tests = inference.t_tests(self.fit, std_errors, self.level)
        return nullable_frame(term=[INTERCEPT, *self.design.names], **tests).tail(len(self.terms))

    @cached_property
    def coefficients(self) -> pl.DataFrame:
        """term, estimate, std_error, t, p_value, low, high; null where it cannot be estimated.

        A logistic fit's estimates are log odds ratios; it adds odds_ratio, odds_low and odds_high.
        """
        return self._tests(self.fit.std_errors[0])

    @cached_property
    def robust_coefficients(self) -> pl.DataFrame:
        """The same with HC3 standard errors, which hold when the scatter varies between rows."""
        known = ~np.isnan(self.fit.unit_errors)
        return self._tests(np.where(known, np.sqrt(self.influence.hc3_variances), np.nan))

    @cached_property
    def vif(self) -> pl.DataFrame:
        """term, vif: how many times correlation with the other terms inflates each variance."""
        return nullable_frame(term=self.design.names, vif=inference.variance_inflation(self.fit))

    @cached_property
    def inputs(self) -> pl.DataFrame:
        """column, kind, share, f, p_value, explains: a row for each input and interaction.

        `share` is the part of R² that would be lost without it, and `f` tests all its terms.
        `explains` is the part that it adds when inputs enter one by one, the strongest first;
        it gives no credit for a rare level, which may be one outlier.
        """
        groups, kinds = self.design.groups, {c.name: c.kind for c in self.design.inputs}
        tests = np.full((len(groups), 4), np.nan)
        with serial_blas():
            for test, terms in zip(tests, groups.values(), strict=True):
                is_estimated = len(terms) and not np.isnan(self.fit.unit_errors[terms]).any()
                if self.has_tests and is_estimated:
                    test[:] = inference.f_test(self.fit, terms)
            common = [own[~self.is_rare[own]] for own in groups.values()]
            adds = self.r_squared * inference.sequential_shares(self.fit, common)
        f, _, p, share = tests.T
        name = list(map(":".join, groups))
        kind = [kinds[own[0]] if len(own) == 1 else "interaction" for own in groups]
        return nullable_frame(column=name, kind=kind, share=share, f=f, p_value=p, explains=adds)

    @cached_property
    def validation(self) -> pl.DataFrame:
        """model, score, chosen, kept: the R² or AUC of each step of `tune` on held-out rows.

        A step adds to those above it that were `kept`, and the last of those is `chosen`. A fit
        that was not tuned has one row, with its leave-one-out score.
        """
        models, scores, kept, _ = zip(*self.record.steps, strict=True)
        chosen = [model == self.chosen.model for model in models]
        return nullable_frame(model=models, score=np.array(scores), chosen=chosen, kept=kept)

    @property
    def influential(self) -> pl.DataFrame:
        """The rows that move the fit most, by Cook's distance. Empty if tuned or loaded.

        row (counted from 0), place, actual, predicted, residual, leverage, cooks_distance.
        """
        points = self.influence.strongest
        scale = (self.model_df + self.design.intercept) * self.fit.residual_sd[0] ** 2
        actual = self.design.target.untransformed(points["y"])
        predicted = self.predictor.response(points["fitted"])
        return nullable_frame(
            row=self.rows,
            place=pl.Series(self.places, dtype=pl.String),
            actual=actual,
            predicted=predicted,
            residual=actual - predicted,
            leverage=points["leverage"],
            cooks_distance=points["pull"] / (scale or np.inf),
        )
