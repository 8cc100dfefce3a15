"""The result of `regress`: its tables and figures, its predictions, and its saved form."""

import contextlib
import itertools
import math
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.checks import one_of, whole_number
from orebody._base.display.reportable import Reportable
from orebody._base.errors import InputError, warn
from orebody._base.files import PathLike
from orebody._base.parallel.blas import serial_blas
from orebody._base.parallel.scale_out import is_dask
from orebody._base.text import counted, listed, number
from orebody._base.trace import Trace
from orebody.distributed.data.inputs import Table, map_rows, open_input
from orebody.regression import inference
from orebody.regression.blocks import Block
from orebody.regression.influence import Influence
from orebody.regression.metrics import Errors, Ranking, merge_scores
from orebody.tables.notes import with_quote
from orebody.tables.write import write_table
from orebody.workflow.regress import saved
from orebody.workflow.regress.choices import checked_level
from orebody.workflow.regress.design import INTERCEPT
from orebody.workflow.regress.predictor import Predictor, frame_of
from orebody.workflow.regress.variables import Input
from orebody.workflow.reusable import Reusable

_HANDFUL = 10


class Regression(Reportable, Reusable):
    """A fitted linear or logistic regression. `regress` and `load` make one.

    Attributes
    ----------
    target, terms
        The column predicted, and the names of the coefficients.
    family, positive
        "gaussian" or "binomial"; and for a target with two values, the one that is the event.
    n_rows, n_dropped
        The rows fitted, and those left out for missing values.
    r_squared, adjusted_r_squared
        The share of the target's variation that is explained: about its mean or, with no
        intercept, about zero. For a logistic fit, the share of the deviance (McFadden's).
    f_statistic, f_p_value, model_df, residual_df
        The test of all the inputs together; NaN for a tuned or penalised fit.
    rmse, residual_sd
        The root of the squared residuals' sum over the rows, and over the degrees of freedom.
    loo_rmse
        The root mean square error of predicting each row from all the others; if tuned, from
        the other folds.
    auc
        For a logistic fit, the chance that a fitted event ranks above a fitted non-event.
    left_out
        The columns that were not used, each with the reason.
    references
        Each category's reference level.
    notes
        Sentences on what was left out or chosen.
    trace
        With `explain=True`, the worked solution.
    """

    view_name = "regression"
    saved_kind = "regression"

    def __init__(self, predictor: Predictor, influence: Influence, record: saved.Record) -> None:
        self.predictor, self.influence, self.record = predictor, influence, record
        self.design, self.fit = design, fit = predictor.design, predictor.fit
        self.target, self.family, self.level = (
            design.target.name,
            design.target.family,
            predictor.level,
        )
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
        self.loo_rmse = (
            influence.left_out_squares / max(fit.n_rows - influence.n_pinned, 1)
        ) ** 0.5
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
        # What only a model that was fitted in this process has.
        self.trace: Trace | None = None
        self.sample: Block | None = None
        self.scores: Errors | Ranking | None = None
        self.rows: Array = np.empty(0, np.int64)  # The influential rows' numbers in the table.
        self.places: list[str] = []
        self.lone_levels: set[str] = set()  # Of one row each, whose values they would give away.
        self.refit: Callable[[], Regression] | None = None  # The same fit without those rows.

    def without_rows(self) -> Predictor:
        """The model alone, which is small enough to send to workers."""
        return self.predictor

    @cached_property
    def lone_terms(self) -> set[str]:
        """The coefficients of `lone_levels`, which reports leave out."""
        own = (itertools.product(*(f.names for f in term.factors)) for term in self.design.terms)
        return {":".join(names) for names in itertools.chain(*own) if self.lone_levels & set(names)}

    @cached_property
    def is_rare(self) -> Array:
        """For the intercept and each term, whether it is a level of a handful among many rows."""
        terms, shares = self.design.terms, self.fit.means[:-1]
        is_level = [all(factor.basis == "levels" for factor in term.factors) for term in terms]
        is_level = np.r_[False, np.repeat(is_level, [term.width for term in terms])]
        return is_level & (shares < min(_HANDFUL / self.n_rows, 0.01))

    @property
    def used_columns(self) -> tuple[Input, ...]:
        return self.design.inputs

    def _tests(self, std_errors: Array) -> pl.DataFrame:
        std_errors = std_errors if self.has_tests else np.full_like(std_errors, np.nan)
        tests = inference.t_tests(self.fit, std_errors, self.level)._asdict()
        if self.fit.is_logistic:
            with np.errstate(over="ignore"):
                odds = np.exp([tests["estimate"], tests["low"], tests["high"]])
            tests |= dict(zip(("odds_ratio", "odds_low", "odds_high"), odds, strict=True))
        first = 1 - self.design.intercept
        return frame_of({"term": self.terms} | {name: v[first:] for name, v in tests.items()})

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
        return frame_of({"term": self.design.names, "vif": inference.variance_inflation(self.fit)})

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
                if (
                    self.has_tests
                    and len(terms)
                    and not np.isnan(self.fit.unit_errors[terms]).any()
                ):
                    test[:] = inference.f_test(self.fit, terms)
            common = [own[~self.is_rare[own]] for own in groups.values()]
            explains = self.r_squared * inference.sequential_shares(self.fit, common)
        statistic, _, p_value, share = tests.T
        names = {"column": list(map(":".join, groups))}
        names["kind"] = [kinds[own[0]] if len(own) == 1 else "interaction" for own in groups]
        return frame_of(
            names | {"share": share, "f": statistic, "p_value": p_value, "explains": explains}
        )

    @cached_property
    def validation(self) -> pl.DataFrame:
        """model, score, chosen, kept: the R² or AUC of each step of `tune` on held-out rows.

        A step adds to those above it that were `kept`, and the last of those is `chosen`. A fit
        that was not tuned has one row, with its leave-one-out score.
        """
        models, scores, kept, _ = zip(*self.record.steps, strict=True)
        chosen = [model == self.chosen.model for model in models]
        return frame_of(
            {"model": models, "score": np.array(scores), "chosen": chosen, "kept": kept}
        )

    @property
    def influential(self) -> pl.DataFrame:
        """The rows that move the fit most, by Cook's distance. Empty if tuned or loaded.

        row (counted from 0), place, actual, predicted, residual, leverage, cooks_distance.
        """
        points = self.influence.strongest
        scale = (self.model_df + self.design.intercept) * self.fit.residual_sd[0] ** 2
        actual = self.design.target.untransformed(points["y"])
        predicted = self.predictor.response(points["fitted"])
        return frame_of(
            {
                "row": self.rows,
                "place": pl.Series(self.places, dtype=pl.String),
                "actual": actual,
                "predicted": predicted,
                "residual": actual - predicted,
                "leverage": points["leverage"],
                "cooks_distance": points["pull"] / (scale or np.inf),
            }
        )

    def to_polars(self) -> pl.DataFrame:
        """The `coefficients`."""
        return self.coefficients

    def write(self, path: PathLike) -> None:
        """Write the `coefficients` to a file, in the format that its name ends with."""
        write_table(self.coefficients, path, self.write_options)

    def sheets(self) -> dict[str, pl.DataFrame]:
        """What a workbook of the predicted rows holds beside them."""
        steps = {"Validation": self.validation} if self.predictor.is_tuned else {}
        return {"Coefficients": self.coefficients, **steps}

    def equation(self, digits: int = 6, most_terms: int | None = None) -> str:
        """The fitted equation as text. A bracket such as `[plan=B]` is 1 if it holds, else 0.

        A curve's `[age at 30]` is 1 at that knot, and falls evenly to 0 at the knots on each side.

        Parameters
        ----------
        digits
            Significant digits of each coefficient.
        most_terms
            Show only this many terms, and count the rest.
        """
        digits = whole_number("digits", digits)
        if most_terms is not None:
            most_terms = whole_number("most_terms", most_terms, least=0)
        intercept, *slopes = self.fit.estimates[0]
        names = [name for term in self.design.terms for name in term.formulas]
        parts = [number(intercept, digits)] * self.design.intercept
        for slope, name in list(zip(slopes, names, strict=True))[:most_terms]:
            sign = ("- " if slope < 0 else "+ ") if parts else "-" * int(slope < 0)
            parts.append(f"{sign}{number(abs(slope), digits)} × {name}")
        if most_terms is not None and len(names) > most_terms:
            parts.append(f"+ … ({counted(len(names) - most_terms, 'more term')})")
        left = self.design.target.label
        return f"{f'log odds of {left}' if self.fit.is_logistic else left} = {' '.join(parts)}"

    def predict(
        self,
        new_table: Any,
        *,
        interval: str = "prediction",
        level: float | None = None,
        n_jobs: int | None = None,
    ) -> pl.DataFrame:
        """prediction, low, high and reason, for each row of a table.

        A logistic fit begins with the event's probability, which low and high bound. A row with a
        missing value, or a category that the fit never saw, has nulls and the reason; a tuned
        model answers it, and gives the reason as a mark.

        Parameters
        ----------
        new_table
            A path or a frame. Columns match by name, and others are ignored. A Dask frame gives
            a Dask frame, and a glob or a very large file gives `PartitionedRows`.
        interval
            "prediction" bounds the row's own value; "confidence" the mean of all such rows.
        level
            The interval's confidence; by default, the regression's.
        n_jobs
            Threads to use; by default, every core.
        """
        one_of("interval", interval, ("prediction", "confidence"))
        level = self.level if level is None else checked_level(level)
        self.require_filled(table := open_input(new_table, n_jobs=n_jobs))
        answer = partial(self.predictor.answers, n_jobs=n_jobs, interval=interval, level=level)
        predicted = map_rows(table, answer, n_jobs)
        warn(map(with_quote, table.notes))
        return predicted.to_dask() if is_dask(new_table) else predicted

    def score(self, new_table: Any, *, n_jobs: int | None = None) -> dict[str, float]:
        """How well a table that holds the target is predicted, over its rows that have both.

        rows, and r_squared, rmse, mae and the intervals' coverage; or for a logistic fit, auc
        and log_loss.

        Parameters
        ----------
        new_table
            Any table that `predict` takes.
        n_jobs
            Threads to use; by default, every core.
        """
        table = open_input(new_table, n_jobs=n_jobs)
        figures = self.score_table(table, n_jobs)
        warn(map(with_quote, table.notes))
        return figures

    def score_table(self, table: Table, n_jobs: int | None = None) -> dict[str, float]:
        """`score` for an opened table, with no warnings."""
        self.require_filled(table)
        scores = table.parts.reduce(self.predictor.summarise_errors, merge_scores, n_jobs)
        if not scores.n_rows:
            raise InputError(f"No row has both a value of {self.target!r} and a prediction.")
        return scores.figures()

    def without_lone_levels(self) -> "Regression":
        """The model fitted again until no level has a single row, whose values it would hold."""
        model, way_out = self, "keep_rows=True saves the model as it is."
        with contextlib.suppress(InputError):
            while model.refit:
                model = model.refit()
        if model.lone_levels:
            raise InputError(f"The model holds rows that are alone in a level. {way_out}")
        rows = counted(self.n_rows - model.n_rows, "row")
        warn([f"The saved model leaves out {rows} with a level that no other row has. {way_out}"])
        return model

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"refit": None}  # It holds the whole table.

    def to_state(self, keep_rows: bool) -> dict[str, Any]:
        if self.lone_levels and not keep_rows:
            return self.without_lone_levels().to_state(keep_rows)
        state = saved.to_state(self.predictor, self.influence, self.record)
        return state | {"baseline": self.baseline_state()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(*saved.from_state(state)).with_baseline(state.get("baseline"))

    @classmethod
    def migrate_format_1(cls, state: dict[str, Any]) -> dict[str, Any]:
        return saved.migrate_format_1(state)

    def __repr__(self) -> str:
        about = "" if self.design.intercept else " about zero"
        score = f"R²{about} {number(self.r_squared)}"
        if self.predictor.is_tuned or self.fit.is_logistic:
            name = "AUC" if self.fit.is_logistic else "R²"
            score = f"held-out {name} {number(self.chosen.score)}"
        target = self.design.target.label
        return (
            f"<Regression of {target} on {listed(c.name for c in self.design.inputs)}: "
            f"{counted(self.n_rows, 'row')}, {score}>"
        )
