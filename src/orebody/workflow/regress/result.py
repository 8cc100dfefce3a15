"""The result of `regress`: its tables and figures, its predictions, and its saved form."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from orebody._base.archive import saved_array
from orebody._base.arrays import Array
from orebody._base.checks import one_of, real_number, whole_number
from orebody._base.errors import InputError, warn
from orebody._base.parallel.threads import Job
from orebody._base.reportable import Reportable
from orebody._base.saveable import Saveable
from orebody._base.text import counted, listed, number
from orebody._base.trace import Trace
from orebody.distributed.data.inputs import in_parts, map_rows
from orebody.regression import inference
from orebody.regression.blocks import Block, local_blocks
from orebody.regression.influence import NO_POINTS, Influence
from orebody.regression.solvers.least_squares import Fit
from orebody.regression.solvers.rank import Basis
from orebody.tables.encoding.categories import UNSEEN
from orebody.tables.source import Source, open_table
from orebody.workflow.regress.design import INTERCEPT, Design, Terms
from orebody.workflow.regress.inputs import read_target


class Record(NamedTuple):
    """How a regression came from its table."""

    table_rows: int
    left_out: dict[str, str]
    notes: list[str]
    settings: dict[str, Any]
    level: float


def _frame(columns: dict[str, Any]) -> pl.DataFrame:
    # Given arrays and `nan_to_null` itself, a frame would start a pool of threads each time.
    return pl.DataFrame([pl.Series(name, v, nan_to_null=True) for name, v in columns.items()])


class Regression(Reportable, Saveable):
    """A fitted linear regression. `regress` and `load` make one.

    Attributes
    ----------
    target, terms
        The column predicted, and the names of the coefficients.
    n_rows, n_dropped
        The rows fitted, and those left out for missing values.
    r_squared, adjusted_r_squared
        The share of the target's variation that is explained: about its mean or, with no
        intercept, about zero.
    f_statistic, f_p_value, model_df, residual_df
        The test of all the inputs together.
    rmse, residual_sd
        The root of the squared residuals' sum over the rows, and over the degrees of freedom.
    loo_rmse
        The root mean square error of predicting each row from all the others.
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

    def __init__(
        self,
        design: Design,
        fit: Fit,
        influence: Influence,
        record: Record,
        trace: Trace | None = None,
    ) -> None:
        self.design, self.fit, self.influence, self.record = design, fit, influence, record
        self.trace, self.target, self.level = trace, design.target, record.level
        self.terms = [INTERCEPT] * design.intercept + design.terms
        self.left_out = record.left_out
        self.notes = [f"{name!r} was left out: {why}." for name, why in self.left_out.items()]
        self.notes += record.notes
        self.references = {
            c.name: c.levels[0] for c in design.inputs if c.levels and c.has_reference
        }

        self.n_rows, self.n_dropped = fit.n_rows, record.table_rows - fit.n_rows
        self.residual_df = fit.residual_df
        self.f_statistic, self.model_df, self.f_p_value, self.r_squared = inference.f_test(fit)
        inflation = (fit.n_rows - design.intercept) / fit.residual_df
        self.adjusted_r_squared = 1 - inference.unexplained_share(fit) * inflation
        self.residual_sd = float(fit.residual_sd[0])
        self.rmse = float(fit.residual_norms[0]) / fit.n_rows**0.5
        self.loo_rmse = (influence.left_out_squares / (fit.n_rows - influence.n_pinned)) ** 0.5
        # What only a model that was fitted in this process has.
        self.rows: Array = np.empty(0, np.int64)  # The influential rows' numbers in the table.
        self.places: list[str] = []
        self.lone_terms: set[str] = set()  # Levels of one row, whose values they would give away.
        self.refit: Callable[[], Regression] | None = None  # The same fit without those rows.

    def without_rows(self) -> "Regression":
        """The model alone, which is small enough to send to workers."""
        influence = self.influence._replace(strongest=NO_POINTS, sample=NO_POINTS)
        return Regression(self.design, self.fit, influence, self.record)

    def _tests(self, std_errors: Array) -> pl.DataFrame:
        tests, first = (
            inference.t_tests(self.fit, std_errors, self.level),
            1 - self.design.intercept,
        )
        return _frame({"term": self.terms} | {k: v[first:] for k, v in tests._asdict().items()})

    @cached_property
    def coefficients(self) -> pl.DataFrame:
        """term, estimate, std_error, t, p_value, low, high; null where it cannot be estimated."""
        return self._tests(self.fit.std_errors[0])

    @cached_property
    def robust_coefficients(self) -> pl.DataFrame:
        """The same with HC3 standard errors, which hold when the scatter varies between rows."""
        known = ~np.isnan(self.fit.unit_errors)
        return self._tests(np.where(known, np.sqrt(self.influence.hc3_variances), np.nan))

    @cached_property
    def vif(self) -> pl.DataFrame:
        """term, vif: how many times correlation with the other terms inflates each variance."""
        return _frame({"term": self.design.terms, "vif": inference.variance_inflation(self.fit)})

    @cached_property
    def inputs(self) -> pl.DataFrame:
        """column, kind, share, f, p_value: the part of R² that would be lost without each input,
        and the test of all its terms together."""
        tests = np.full((len(self.design.inputs), 4), np.nan)
        for test, terms in zip(tests, self.design.positions(), strict=True):
            if len(terms) and not np.isnan(self.fit.unit_errors[terms]).any():
                test[:] = inference.f_test(self.fit, terms)
        statistic, _, p_value, share = tests.T
        names = {"column": [column.name for column in self.design.inputs]}
        kinds = {"kind": [column.kind for column in self.design.inputs]}
        return _frame(names | kinds | {"share": share, "f": statistic, "p_value": p_value})

    @property
    def influential(self) -> pl.DataFrame:
        """The rows that move the fit most, by Cook's distance. Empty in a loaded model.

        row (counted from 0), place, actual, predicted, residual, leverage, cooks_distance.
        """
        points = self.influence.strongest
        scale = (self.model_df + self.design.intercept) * self.residual_sd**2
        return _frame(
            {
                "row": self.rows,
                "place": pl.Series(self.places, dtype=pl.String),
                "actual": points["y"],
                "predicted": points["y"] - points["residual"],
                "residual": points["residual"],
                "leverage": points["leverage"],
                "cooks_distance": points["pull"] / (scale or np.inf),
            }
        )

    def equation(self, digits: int = 6, most_terms: int | None = None) -> str:
        """The fitted equation as text. A bracket such as `[plan=B]` is 1 if it holds, else 0.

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
        names = [f"[{t}]" if c.levels else t for c in self.design.inputs for t in c.terms]
        parts = [number(intercept, digits)] * self.design.intercept
        for slope, name in list(zip(slopes, names, strict=True))[:most_terms]:
            sign = ("- " if slope < 0 else "+ ") if parts else "-" * int(slope < 0)
            parts.append(f"{sign}{number(abs(slope), digits)} × {name}")
        if most_terms is not None and len(names) > most_terms:
            parts.append(f"+ … ({counted(len(names) - most_terms, 'more term')})")
        return f"{self.target} = {' '.join(parts)}"

    def predict(
        self,
        new_table: Any,
        *,
        interval: str = "prediction",
        level: float | None = None,
        n_jobs: int | None = None,
    ) -> pl.DataFrame:
        """prediction, low, high and reason, for each row of a table.

        A row with a missing value, or a category that the fit never saw, has nulls and the reason.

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
        level = self.level if level is None else real_number("level", level, 0, 1, above=True)
        table = new_table if in_parts(new_table) else open_table(new_table)
        answer = partial(self.without_rows().answers, n_jobs=n_jobs, interval=interval, level=level)
        predicted = map_rows(table, answer, n_jobs)
        if isinstance(table, Source):
            warn(table.notes)
        return predicted

    def answers(
        self,
        source: Source,
        n_jobs: int | None = None,
        interval: str = "prediction",
        level: float = 0,
    ) -> pl.DataFrame:
        """`predict` for a table in memory, with no warnings."""
        terms = self.design.read(source, n_jobs)
        reasons = _reasons(source, terms)
        is_whole = reasons.null_count() == source.height
        rows = slice(None) if is_whole else np.flatnonzero(reasons.is_null().to_numpy())
        forecast = self.forecast(terms[rows], n_jobs)
        values, leverages, broken = (_placed(own, rows, source.height) for own in forecast)
        for position in self.fit.basis.dependent:
            why = "does not follow the other inputs as it did in every fitted row"
            breaking = np.flatnonzero(broken == position)
            reasons.scatter(breaking, f"{self.design.terms[position - 1]!r} {why}")
            values[breaking] = np.nan
        margins = np.sqrt(leverages + (interval == "prediction"))
        margins *= inference.t_multiplier(self.fit, level or self.level) * self.residual_sd
        bounds = {"low": values - margins, "high": values + margins}
        return _frame({"prediction": values, **bounds, "reason": reasons})

    def forecast(self, terms: Terms, n_jobs: int | None = None) -> inference.Forecast:
        """The model's values and their leverages, for rows that are already coded and usable."""
        with Job("Predicting", n_jobs) as job:
            blocks = local_blocks(Block(terms, np.empty((terms.shape[0], 0))), job)
            return blocks.reduce(inference.summarise_forecast, inference.merge_forecasts, self.fit)

    def scored(
        self, source: Source, typed: bool = False, n_jobs: int | None = None
    ) -> pl.DataFrame:
        """The cells of a table that has the target, followed by predictions and residuals."""
        predicted = self.answers(source, n_jobs)
        actual = pl.Series(read_target(source, self.target).values, nan_to_null=True)
        residual = (actual - predicted["prediction"]).alias("residual")
        return source.with_columns(predicted.insert_column(3, residual), typed)

    def without_lone_levels(self) -> "Regression":
        """The model fitted again until no level has a single row, whose values it would hold."""
        model, way_out = self, "keep_rows=True saves the model as it is."
        try:
            while model.refit:
                model = model.refit()
        except InputError:
            raise InputError(f"The model holds rows that are alone in a level. {way_out}") from None
        rows = counted(self.n_rows - model.n_rows, "row")
        warn([f"The saved model leaves out {rows} with a level that no other row has. {way_out}"])
        return model

    def to_state(self, keep_rows: bool) -> dict[str, Any]:
        if self.refit and not keep_rows:
            return self.without_lone_levels().to_state(keep_rows)
        fit = {**self.fit._asdict(), "basis": self.fit.basis._asdict()}
        variances, squares, n_pinned, _, _ = self.influence
        state = {"design": self.design.to_json(), "fit": fit, "record": self.record._asdict()}
        state["influence"] = {"hc3_variances": variances, "squares": squares, "pinned": n_pinned}
        return state

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Rebuild what `save` wrote, checking everything that a kernel will trust."""
        design, saved, record = (
            Design.from_json(state["design"]),
            state["influence"],
            state["record"],
        )
        width = 1 + len(design.terms)
        fit = _saved_fit(state["fit"], width)
        if fit.basis.has_intercept != design.intercept or fit.residual_df < 1:
            raise ValueError("the fit is not that of the design")
        numbers = (fit.coefficients, fit.residual_norms, fit.spreads, fit.basis.inverse)
        estimable = 1 + np.flatnonzero(~np.isnan(fit.unit_errors[1:]))
        if not (all(np.isfinite(n).all() for n in numbers) and fit.spreads[estimable].all()):
            raise ValueError("no data could give this fit")
        influence = Influence(
            saved_array(saved["hc3_variances"], np.float64, width),
            abs(float(saved["squares"])),
            whole_number("pinned", saved["pinned"], least=0),
            NO_POINTS,
            NO_POINTS,
        )
        if influence.n_pinned >= fit.n_rows:
            raise ValueError("more rows are pinned than were fitted")
        checked = Record(
            whole_number("table_rows", record["table_rows"], least=fit.n_rows),
            {name: str(why) for name, why in record["left_out"].items()},
            [str(note) for note in record["notes"]],
            dict(record["settings"]),
            real_number("level", record["level"], 0, 1, above=True),
        )
        return cls(design, fit, influence, checked)

    def __repr__(self) -> str:
        about = "" if self.design.intercept else " about zero"
        return (
            f"<Regression of {self.target} on {listed(c.name for c in self.design.inputs)}: "
            f"{counted(self.n_rows, 'row')}, R²{about} {number(self.r_squared)}>"
        )


def _placed(values: Array, rows: slice | Array, height: int) -> Array:
    """A column with `values` at `rows`, and NaN elsewhere."""
    if len(values) == height:
        return values
    column = np.full(height, np.nan)
    column[rows] = values
    return column


def _reasons(source: Source, terms: Terms) -> pl.Series:
    """For each row, why the first input that cannot be used cannot; otherwise null."""
    reasons = pl.Series([None], dtype=pl.String).new_from_index(0, source.height)
    for column, coded in reversed(list(zip(terms.inputs, terms.columns, strict=True))):
        if not len(rows := column.unusable_rows(coded)):
            continue
        reasons.scatter(rows, f"{column.name!r} is missing")
        if column.levels and len(unseen := rows[coded[rows] == UNSEEN]):
            cells = source.text(column.name).gather(unseen)
            reasons.scatter(unseen, f"{column.name!r} is '" + cells + "', which no fitted row had")
        elif not column.levels and len(huge := rows[~np.isnan(coded[rows])]):
            reasons.scatter(huge, f"{column.name!r} is infinite or too large")
    return reasons


def _saved_fit(fit: dict[str, Any], width: int) -> Fit:
    basis = fit["basis"]
    dependent = saved_array(basis["dependent"], np.int64, None)
    if not ((dependent > 0) & (dependent < width)).all() or (np.diff(dependent) <= 0).any():
        raise ValueError("a dependent column does not exist")
    return Fit(
        saved_array(fit["coefficients"], np.float64, 1, width, 2),
        Basis(
            saved_array(basis["centre"], np.float64, width),
            saved_array(basis["inverse"], np.float64, width, width),
            dependent,
            saved_array(basis["relations"], np.float64, len(dependent), width),
        ),
        saved_array(fit["unit_errors"], np.float64, width),
        saved_array(fit["residual_norms"], np.float64, 1),
        saved_array(fit["means"], np.float64, width + 1),
        saved_array(fit["spreads"], np.float64, width + 1),
        whole_number("n_rows", fit["n_rows"]),
        str(fit["method"]),
        whole_number("corrections", fit["corrections"], least=0),
    )
