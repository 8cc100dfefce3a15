"""The result of `regress`: its equation, its predictions, and its saved form."""

import contextlib
import itertools
from collections.abc import Callable, Set
from functools import cached_property, partial
from typing import Any, Self

import polars as pl

from orebody._base.checks import one_of, whole_number
from orebody._base.display.reportable import Reportable
from orebody._base.errors import InputError, warn
from orebody._base.files import PathLike
from orebody._base.parallel.scale_out import is_dask
from orebody._base.text import counted, listed, number
from orebody._base.trace import Trace
from orebody.distributed.data.inputs import InputTable, map_rows, open_input
from orebody.regression.batches import Batch
from orebody.regression.metrics import Errors, Ranking, merge_scores
from orebody.tables.notes import with_quote
from orebody.tables.write import write_table
from orebody.workflow.regress import saved
from orebody.workflow.regress.choices import checked_level
from orebody.workflow.regress.predictor import Predictor
from orebody.workflow.regress.statistics import FitStatistics
from orebody.workflow.regress.variables import Input
from orebody.workflow.reusable import Reusable


class Regression(FitStatistics, Reportable, Reusable):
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

    # What only a model that was fitted in this process has.
    trace: Trace | None = None
    sample: Batch | None = None
    scores: Errors | Ranking | None = None
    holds_rows = False  # Whether a value that one row alone has would give that row away.
    lone_levels: Set[str] = frozenset()  # Those of such values that are levels.
    refit: "Callable[[], Regression] | None" = None  # The same fit without those rows.

    def without_rows(self) -> Predictor:
        """The model alone, which is small enough to send to workers."""
        return self.predictor

    @cached_property
    def lone_terms(self) -> set[str]:
        """The coefficients of `lone_levels`, which reports leave out."""
        own = (itertools.product(*(f.names for f in term.factors)) for term in self.design.terms)
        return {":".join(names) for names in itertools.chain(*own) if self.lone_levels & set(names)}

    @property
    def used_columns(self) -> tuple[Input, ...]:
        return self.design.inputs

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

    def score_table(self, table: InputTable, n_jobs: int | None = None) -> dict[str, float]:
        """`score` for an opened table, with no warnings."""
        self.require_filled(table)
        scores = table.parts.reduce(self.predictor.summarise_errors, merge_scores, n_jobs)
        if not scores.n_rows:
            raise InputError(f"No row has both a value of {self.target!r} and a prediction.")
        return scores.figures()

    def without_lone_rows(self) -> "Regression":
        """The model, fitted again until no row's values can be worked out from it."""
        model, way_out = self, "keep_rows=True keeps such rows, and tune=True pools their levels."
        with contextlib.suppress(InputError):
            while model.refit:
                model = model.refit()
        if model.holds_rows:
            raise InputError(f"The model would give away rows that are alone in a value. {way_out}")
        if model is not self:
            model.record.notes.append(
                f"The saved model leaves out {counted(self.n_rows - model.n_rows, 'row')} with a "
                "value that no other row has, as if the target were missing there. A row with such "
                f"a level gets no prediction. {way_out}"
            )
            warn(model.record.notes[-1:])
        return model

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"refit": None}  # It holds the whole table.

    def to_state(self, keep_rows: bool) -> dict[str, Any]:
        model = self if keep_rows else self.without_lone_rows()
        state = saved.to_state(model.predictor, model.influence, model.record)
        return state | {"baseline": model.baseline_state()}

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
