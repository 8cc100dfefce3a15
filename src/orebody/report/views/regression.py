"""A regression as findings, tables and plots."""

import datetime
from typing import Any

import numpy as np
import polars as pl

from orebody._base.text import counted, listed, number, percent
from orebody.report.view import Column, Table, View
from orebody.report.views import regression_plots
from orebody.workflow.regress.design import Input
from orebody.workflow.regress.result import Regression

_MOST_EFFECTS = 3
_MOST_TERMS, _BRIEF_TERMS = 1_000, 30
_HIGH_INFLATION = 10
_HIGH_INFLUENCE = 1.0  # Cook's distance at which one row moves the fit by about its uncertainty.
_FIGURES = (
    *("n_rows", "n_dropped", "r_squared", "adjusted_r_squared", "f_statistic", "f_p_value"),
    *("model_df", "residual_df", "rmse", "residual_sd", "loo_rmse", "references", "left_out"),
)


def view(result: Regression, example_rows: bool = False) -> View:
    hidden = set() if example_rows else result.lone_terms
    is_shown = ~pl.col("term").is_in(list(hidden))
    plots = regression_plots.plots(result)
    checks = result.coefficients.select(
        "term",
        robust_std_error=result.robust_coefficients["std_error"],
        robust_p_value=result.robust_coefficients["p_value"],
        vif=pl.Series(
            [None] * result.design.intercept + result.vif["vif"].to_list(), dtype=pl.Float64
        ),
    )
    tables = [
        _coefficients(result, is_shown),
        _figures(result),
        *_inputs(result),
        _checks(checks.filter(is_shown)),
    ]
    settings = {**result.record.settings, "level": result.level}
    return View(
        title=f"Linear regression of {result.target}",
        findings=[
            *_quality(result),
            *_effects(result),
            *_cautions(result),
            *[result.equation(6, 12)] * (not hidden),
        ],
        sections=[*plots[:1], *tables, *plots[1:], *_influential(result) * example_rows],
        summary={
            "target": result.target,
            "equation": result.equation(),
            "r_squared_about": "mean" if result.design.intercept else "zero",
            **{name: getattr(result, name) for name in _FIGURES},
            "coefficients": result.coefficients.hstack(checks.drop("term")).to_dicts(),
        },
        settings={name: value for name, value in settings.items() if value is not None},
        notes=result.notes,
        trace=result.trace,
    )


def _p_value(p: float) -> str:
    return "<0.0001" if p < 0.0001 else f"{p:.4f}"


def _share(share: float) -> str:
    return "<0.1%" if 0 < share < 0.001 else percent(share)


def _quality(result: Regression) -> list[str]:
    names = [column.name for column in result.design.inputs]
    subject = f"The {len(names)} inputs" if len(names) > 4 else listed(names)
    about = "" if result.design.intercept else " about zero"
    explained = (
        f"{subject} {'explains' if len(names) == 1 else 'explain'} {_share(result.r_squared)} of "
        f"the variation in {result.target}{about} (R²{about} = {number(result.r_squared)}), over "
        f"{counted(result.n_rows, 'row')}."
    )
    if not result.residual_sd:
        return [explained, "The equation fits every row exactly."]
    if result.f_p_value > 1 - result.level:
        explained += " Chance alone could explain that much."
    error = f"A prediction for a new row is typically off by {number(result.loo_rmse, 3)}"
    if result.design.intercept:
        guess = result.fit.spreads[-1] * result.n_rows**0.5 / (result.n_rows - 1)
        error += f", against {number(guess, 3)} for guessing the average"
    return [explained, error + "."]


def _change(tests: dict[str, Any], level: float) -> str:
    """`3.1 higher (95% interval 2.9 to 3.3)`."""
    sign = -1 if tests["estimate"] < 0 else 1
    low, high = sorted((sign * tests["low"], sign * tests["high"]))
    digits = next((d for d in range(3, 8) if number(low, d) != number(high, d)), 6)
    return (
        f"{number(abs(tests['estimate']), digits)} {'lower' if sign < 0 else 'higher'} "
        f"({percent(level)} interval {number(low, digits)} to {number(high, digits)})"
    )


def _effect(result: Regression, column: Input, terms: pl.DataFrame) -> str:
    if column.degree > 1:
        return f"{result.target} is fitted as a curve of degree {column.degree} in {column.name}"
    if not column.levels:
        step = f"{column.unit or 'unit'} {'later in' if column.kind == 'date' else 'more of'}"
        change = _change(terms.row(0, named=True), result.level)
        return f"For each {step} {column.name}, {result.target} is {change}"
    if not column.has_reference:
        return f"Each value of {column.name} has its own baseline {result.target}"
    sizes = terms["t"].abs().fill_null(0) * ~terms["term"].is_in(list(result.lone_terms))
    if not sizes[clearest := int(np.argmax(sizes.to_numpy()))]:
        return f"{result.target} differs between the values of {column.name}"
    return (
        f"Where {column.name} is {column.levels[1 + clearest]} rather than {column.levels[0]}, "
        f"{result.target} is {_change(terms.row(clearest, named=True), result.level)}"
    )


def _effects(result: Regression) -> list[str]:
    tested = result.inputs.with_row_index().drop_nulls("p_value")
    is_clear = pl.col("p_value") <= 1 - result.level
    clear = tested.filter(is_clear).sort("share", descending=True, maintain_order=True)
    several, positions = len(result.design.inputs) > 1, result.design.positions()
    sentences = []
    for index in clear["index"][:_MOST_EFFECTS]:
        terms = result.coefficients[positions[index] - 1 + result.design.intercept]
        effect = _effect(result, result.design.inputs[index], terms)
        sentences.append(effect + (", other inputs being equal." if several else "."))
    if rest := clear["column"][_MOST_EFFECTS:].to_list():
        sentences.append(f"Smaller but clear effects come from {listed(rest)}.")
    if several and (unclear := tested.filter(~is_clear)["column"].to_list()):
        sentences.append(f"Given the other inputs, there is no clear effect of {listed(unclear)}.")
    return sentences


def _cautions(result: Regression) -> list[str]:
    cautions, inflation = [], result.vif["vif"].to_numpy()
    # Powers of one column, and levels of one category, are correlated by construction.
    overlapping = [
        column.name
        for column, terms in zip(result.design.inputs, result.design.positions(), strict=True)
        if len(terms) == 1
        and result.fit.spreads[terms[0]]
        and inflation[terms[0] - 1] > _HIGH_INFLATION
    ]
    if overlapping and result.design.intercept:
        cautions.append(
            f"Other inputs carry much the same information as {listed(overlapping)}, so trust the "
            "predictions more than the separate effects."
        )
    strong = result.influential.filter(pl.col("cooks_distance") > _HIGH_INFLUENCE)["place"]
    if len(strong) and result.r_squared < 1:
        cautions.append(f"The fit leans heavily on {listed(strong)}; check for a typing error.")
    ratios = result.robust_coefficients["std_error"] / result.coefficients["std_error"]
    if result.n_rows >= 50 and result.r_squared < 1 and (ratios.fill_nan(None) > 1.5).any():
        cautions.append(
            "The scatter is uneven, so some intervals are too narrow; rely on the robust errors."
        )
    return cautions


def _coding(column: Input) -> str | None:
    if column.levels and column.has_reference and column.width:
        return f"{column.name} is compared with {column.levels[0]}."
    if column.kind == "date":
        day = datetime.date(1970, 1, 1) + datetime.timedelta(days=column.origin)
        return f"{column.name} is in days since {day}."
    return f"{column.name} is in {column.unit}s." if column.unit else None


def _coefficients(result: Regression, is_shown: pl.Expr) -> Table:
    level = percent(result.level)
    columns = [
        Column("Term"),
        Column("Estimate"),
        Column("Std. error", number),
        Column("t", lambda t: number(t, 3)),
        Column("p", _p_value),
        Column(f"{level} low", number),
        Column(f"{level} high", number),
    ]
    caption = " ".join(filter(None, map(_coding, result.design.inputs)))
    rows = result.coefficients.filter(is_shown).head(_MOST_TERMS).rows()
    return Table("Coefficients", columns, rows, caption, len(result.terms), _BRIEF_TERMS)


def _checks(checks: pl.DataFrame) -> Table:
    columns = [
        *(Column("Term"), Column("Robust error", number), Column("Robust p", _p_value)),
        Column("VIF", lambda vif: number(vif, 3)),
    ]
    caption = (
        "Robust (HC3) errors hold even if the scatter is uneven. A variance inflation factor (VIF) "
        f"above {_HIGH_INFLATION} means that other terms say much the same."
    )
    rows = checks.head(_MOST_TERMS).rows()
    return Table("Checks on each term", columns, rows, caption, checks.height, _BRIEF_TERMS)


def _inputs(result: Regression) -> list[Table]:
    if len(result.design.inputs) < 2:
        return []
    ranked = result.inputs.sort("share", descending=True, nulls_last=True, maintain_order=True)
    columns = [
        *(Column("Input"), Column("Kind"), Column("Unique share", _share)),
        *(Column("F", number), Column("p", _p_value)),
    ]
    caption = (
        "The share of the variation that only this input explains: R² falls so far without it."
    )
    rows = ranked.head(_MOST_TERMS).rows()
    return [Table("What each input adds", columns, rows, caption, ranked.height, brief_rows=0)]


def _figures(result: Regression) -> Table:
    about = "the mean" if result.design.intercept else "zero, as there is no intercept"
    figures = {
        Column("R²", number): result.r_squared,
        Column("Adjusted R²", number): result.adjusted_r_squared,
        Column("F", number): result.f_statistic,
        Column("p", _p_value): result.f_p_value,
        Column("RMSE", number): result.rmse,
        Column("Residual SD", number): result.residual_sd,
        Column("Leave-one-out RMSE", number): result.loo_rmse,
    }
    caption = (
        f"R² is measured about {about}. F has {result.model_df:,} and {result.residual_df:,} "
        "degrees of freedom."
    )
    return Table("Fit", list(figures), [list(figures.values())], caption)


def _influential(result: Regression) -> list[Table]:
    rows = result.influential.drop("row").head(10).rows()
    if not rows or result.r_squared == 1:
        return []
    titles = ("Actual", "Predicted", "Residual", "Leverage", "Cook's distance")
    columns = [Column("Where"), *(Column(title, number) for title in titles)]
    caption = "The rows whose removal would change the fit most. A distance above 1 is large."
    return [Table("Influential rows", columns, rows, caption, brief_rows=0)]
