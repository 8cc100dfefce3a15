"""The tables of a regression."""

import math
from typing import Any

import numpy as np
import polars as pl

from orebody._base.display.view import Column, Table
from orebody._base.text import number, percent
from orebody.columns.encoding import as_date
from orebody.workflow.regress.result import Regression

HIGH_INFLATION = 10

_MOST_TERMS, _BRIEF_TERMS, _BRIEF_INPUTS = 1_000, 30, 8


def _p_value(p: float) -> str:
    return "<0.0001" if p < 0.0001 else f"{p:.4f}"


def _ratio(ratio: float) -> str:
    """With enough digits to tell it from 1."""
    return number(ratio, 7 if abs(ratio - 1) < 0.001 else 4)


def share_text(share: float) -> str:
    return "<0.1%" if 0 < share < 0.001 else percent(share)


def ranked_inputs(result: Regression) -> pl.DataFrame:
    return result.inputs.sort("explains", descending=True, maintain_order=True)


def _table(title: str, frame: pl.DataFrame, columns: dict[str, Column], **options: Any) -> Table:
    """The columns that the frame has, and has values in."""
    shown = [name for name in columns if name in frame.columns and frame[name].count()]
    rows = frame.select(shown).head(_MOST_TERMS).rows()
    return Table(title, [columns[name] for name in shown], rows, **options)


def checks_of(result: Regression) -> pl.DataFrame:
    inflation = [None] * result.design.intercept + result.vif["vif"].to_list()
    return result.coefficients.select(
        "term",
        robust_std_error=result.robust_coefficients["std_error"],
        robust_p_value=result.robust_coefficients["p_value"],
        vif=pl.Series(inflation, dtype=pl.Float64),
    )


def tables(result: Regression, checks: pl.DataFrame, hidden: set[str]) -> list[Table]:
    order, is_long = np.arange(len(result.terms)), len(result.terms) > _BRIEF_TERMS
    if is_long:
        groups, ranks = list(result.design.groups.values()), -result.inputs["explains"].to_numpy()
        leading = [groups[i] - 1 + result.design.intercept for i in ranks.argsort(kind="stable")]
        order = np.concatenate([order[: int(result.design.intercept)], *leading])
    is_shown = ~pl.col("term").is_in(list(hidden))
    coefficients, checks = (own[order].filter(is_shown) for own in (result.coefficients, checks))
    if result.predictor.is_tuned:
        return [*_inputs(result), _coefficients(result, coefficients, is_long)]
    found = [_coefficients(result, coefficients, is_long), _figures(result), *_inputs(result)]
    return found + [_checks(checks, is_long)] * (result.has_tests and result.rmse != 0)


def _coding(result: Regression) -> str:
    sentences, categories = [], len(result.references)
    if categories > 4:
        given = " or the given reference" * bool(result.record.settings.get("reference"))
        sentences.append(f"Each level is compared with its category's commonest{given}.")
    for column in result.design.inputs:
        if column.name in result.references and categories <= 4 and len(column.levels) > 1:
            sentences.append(f"{column.name} is compared with {column.levels[0]}.")
        elif column.kind == "date":
            sentences.append(f"{column.name} is in days since {as_date(column.origin)}.")
        elif column.unit:
            sentences.append(f"{column.name} is in {column.unit}s.")
    if result.predictor.is_tuned:
        sentences.append("A curve is straight between the values that it has at its knots.")
    if not result.has_tests:
        why = "Tuning" if result.predictor.is_tuned else "The penalty"
        sentences += [f"{why} would make the usual errors and p-values false, so there are none."]
    return " ".join(sentences)


def _coefficients(result: Regression, frame: pl.DataFrame, is_long: bool) -> Table:
    level, is_logistic = percent(result.level), result.fit.is_logistic
    bound = "odds_" * is_logistic
    columns = {
        "term": Column("Term"),
        "estimate": Column("Log odds" if is_logistic else "Estimate"),
        "std_error": Column("Std. error", number),
        "t": Column("z" if is_logistic else "t", lambda t: number(t, 3)),
        "p_value": Column("p", _p_value),
        "odds_ratio": Column("Odds ratio", _ratio),
        f"{bound}low": Column(f"{level} low", _ratio if is_logistic else number),
        f"{bound}high": Column(f"{level} high", _ratio if is_logistic else number),
    }
    caption = "The inputs that explain most come first. " * is_long + _coding(result)
    brief = 0 if result.predictor.is_tuned and is_long else _BRIEF_TERMS // (1 + is_long)
    options = {"caption": caption.strip(), "total_rows": len(result.terms), "brief_rows": brief}
    return _table("Coefficients", frame, columns, **options)


def _checks(checks: pl.DataFrame, is_long: bool) -> Table:
    columns = {
        "term": Column("Term"),
        "robust_std_error": Column("Robust error", number),
        "robust_p_value": Column("Robust p", _p_value),
        "vif": Column("VIF", lambda vif: number(vif, 3)),
    }
    caption = (
        "Robust (HC3) errors hold even if the scatter is uneven. A variance inflation factor (VIF) "
        f"above {HIGH_INFLATION} means that other terms say much the same."
    )
    options = {"total_rows": checks.height, "brief_rows": 0 if is_long else None}
    return _table("Checks on each term", checks, columns, caption=caption, **options)


def _inputs(result: Regression) -> list[Table]:
    if result.inputs.height < 2:
        return []
    ranked = ranked_inputs(result)
    columns = {
        "column": Column("Input"),
        "kind": Column("Kind"),
        "explains": Column("Adds in turn", share_text),
        "share": Column("Unique share", share_text),
        "f": Column("F", number),
        "p_value": Column("p", _p_value),
    }
    whole = "deviance" if result.fit.is_logistic else "variation"
    caption = f"Each input adds its share of the {whole} to that of the inputs above it."
    caption += " Its unique share is what would be lost without it." * result.has_tests
    options = {"total_rows": ranked.height, "brief_rows": _BRIEF_INPUTS * result.predictor.is_tuned}
    return [_table("What each input adds", ranked, columns, caption=caption, **options)]


def _figures(result: Regression) -> Table:
    if result.fit.is_logistic:
        figures = {
            Column("AUC", number): result.auc,
            Column("Log loss", number): result.record.figures.get("log_loss", math.nan),
            Column("McFadden's R²", number): result.r_squared,
            Column("χ²", number): result.f_statistic * result.model_df,
            Column("p", _p_value): result.f_p_value,
        }
        caption = f"The likelihood-ratio χ² has {result.model_df:,} degrees of freedom."
    else:
        figures = {
            Column("R²", number): result.r_squared,
            Column("Adjusted R²", number): result.adjusted_r_squared,
            Column("F", number): result.f_statistic,
            Column("p", _p_value): result.f_p_value,
            Column("RMSE", number): result.rmse,
            Column("Residual SD", number): result.residual_sd,
            Column("Leave-one-out RMSE", number): result.loo_rmse,
        }
        about = "the mean" if result.design.intercept else "zero, as there is no intercept"
        caption = f"R² is measured about {about}."
        if result.has_tests:
            caption += f" F has {result.model_df:,} and {result.residual_df:,} degrees of freedom."
        if result.design.target.log_offset is not None:
            caption += f" All are of {result.design.target.label}."
    known = {column: value for column, value in figures.items() if not math.isnan(value)}
    caption *= result.has_tests or not result.fit.is_logistic
    return Table("Fit", list(known), [list(known.values())], caption)


def steps(result: Regression) -> Table:
    rows: list[tuple[Any, ...]] = [(*result.record.steps[0][:2], None, None)]
    best = result.record.steps[0].score
    for model, value, is_kept, _ in result.record.steps[1:]:
        rows.append((model, value, value - best, "kept" if is_kept else "not kept"))
        best = value if is_kept else best
    score = Column("Held-out AUC" if result.fit.is_logistic else "Held-out R²", "{:.4f}".format)
    columns = [Column("Step"), score, Column("Gain", "{:+.4f}".format), Column("Decision")]
    caption = "Each step is tried on top of those kept above it, and scored by cross-validation."
    return Table("What each step gained", columns, rows, caption)


def influential(result: Regression) -> list[Table]:
    rows = result.influential.drop("row").head(10).rows()
    if not rows or result.r_squared == 1:
        return []
    titles = ("Actual", "Predicted", "Residual", "Leverage", "Cook's distance")
    columns = [Column("Where"), *(Column(title, number) for title in titles)]
    caption = "The rows whose removal would change the fit most. A distance above 1 is large."
    return [Table("Influential rows", columns, rows, caption, brief_rows=0)]
