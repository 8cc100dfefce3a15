"""The sentences that lead a plain fit: how good it is, what is wrong with it, what matters."""

import numpy as np
import polars as pl

from orebody._base.text import counted, listed, number, percent
from orebody.report.views.regression.clauses import (
    MOST_EFFECTS,
    change_clause,
    event_share,
    held_out_error,
    leading_inputs,
    slope_clause,
)
from orebody.report.views.regression.tables import HIGH_INFLATION, ranked_inputs, share_text
from orebody.workflow.regress.diagnostics import diagnose
from orebody.workflow.regress.result import Regression

_MOST_EQUATION_TERMS = 12
_MANY_LOST = 0.1
_HIGH_INFLUENCE = 1.0  # Cook's distance at which one row moves the fit by about its uncertainty.


def sentences(result: Regression, hidden: set[str]) -> list[str]:
    """`hidden` are terms that must not be named."""
    ranked = ranked_inputs(result)
    is_short = len(result.design.names) <= _MOST_EQUATION_TERMS and not hidden
    equation = [result.equation()] * is_short
    if result.r_squared > 1 - 1e-12 and not result.fit.is_logistic:
        return [_quality(result), _exact(result), *equation]
    return [
        _quality(result),
        *_misfits(result),
        *held_out_error(result),
        *leading_inputs(result, ranked),
        *_effects(result, ranked),
        *_cautions(result, ranked),
        *equation,
    ]


def _quality(result: Regression) -> str:
    names, label = [column.name for column in result.design.inputs], result.design.target.label
    subject = f"The {len(names)} inputs" if len(names) > 4 else listed(names)
    s = "s" * (len(names) == 1)
    rows = counted(result.n_rows, "row")
    if result.fit.is_logistic:
        sentence = (
            f"{subject} rank{s} a row with {label} above one without it {percent(result.auc)} of "
            f"the time (AUC {result.auc:.3f}), over {rows}{event_share(result)}."
        )
    else:
        about = "" if result.design.intercept else " about zero"
        sentence = (
            f"{subject} explain{s} {share_text(result.r_squared)} of the variation in {label}"
            f"{about} (R²{about} = {number(result.r_squared)}), over {rows}."
        )
    by_chance = result.f_p_value > 1 - result.level
    return sentence + " Chance alone could explain that much." * by_chance


def _exact(result: Regression) -> str:
    sizes = np.abs(result.fit.estimates[0]) * result.fit.spreads[:-1] / result.fit.spreads[-1]
    groups = result.design.groups
    parts = [":".join(names) for names, own in groups.items() if (sizes[own] > 1e-9).any()]
    if len(parts) == len(groups):
        return "The equation fits every row exactly."
    return (
        f"The equation fits every row exactly, from {listed(parts)} alone. If {result.target} is "
        f"worked out from {'them, exclude them' if len(parts) > 1 else 'it, exclude it'} to see "
        "what else drives it."
    )


def _misfits(result: Regression) -> list[str]:
    faults = []
    lost = result.n_dropped / result.record.table_rows
    if lost >= _MANY_LOST and any("fill='auto'" in note for note in result.notes):
        faults.append(f"{percent(lost)} of the rows were lost to missing values")
    if result.sample is not None:
        bends, is_bent, fan, impossible = diagnose(result.predictor, result.sample)
        if is_bent:
            faults.append("the pattern bends" + (f" along {listed(bends, 3)}" if bends else ""))
        if fan != 1:
            times, how = number(max(fan, 1 / fan), 2), "out" if fan > 1 else "in"
            ends = "high predictions as for low" if fan > 1 else "low predictions as for high"
            faults.append(f"the errors fan {how} ({times} times as large for {ends})")
        if impossible:
            is_flag = np.isin(result.sample.y, (0, 1)).all()
            where = "outside 0 to 1" if is_flag else "negative, which no actual value is"
            faults.append(f"{percent(impossible)} of the predictions are {where}")
    if not faults:
        return []
    return [f"Take care: {'; '.join(faults)}. --tune (tune=True) can mend this."]


def _effect(result: Regression, name: str) -> str | None:
    """None if the input has no clear effect of its own."""
    design, label = result.design, result.design.target.label
    factor = next(term.factors[0] for term in design.terms if term.inputs == (name,))
    column, own = factor.input, design.groups[name,][: factor.width]
    tests = result.coefficients[own - 1 + design.intercept]
    pairs = (names for names in design.groups if name in names)
    if partners := [other for names in pairs for other in names if other != name]:
        return f"The effect of {name} depends on {listed(partners)}"
    if factor.degree > 1:
        return f"{label} is fitted as a curve of degree {factor.degree} in {name}"
    if column.levels and not column.has_reference:
        return f"Each value of {name} has its own baseline {label}"
    sizes = tests["t"] if result.has_tests else tests["estimate"] * result.fit.spreads[own]
    is_hidden = tests["term"].is_in(list(result.lone_terms))
    sizes = sizes.abs().fill_null(0) * ~is_hidden * ~result.is_rare[own]
    test = tests.row(clearest := int(np.argmax(sizes.to_numpy())), named=True)
    if not sizes[clearest] or (test["p_value"] or 0) > 1 - result.level:
        return None
    changes = [test[name] for name in ("estimate", "low", "high") if test[name] is not None]
    if not column.levels:
        return slope_clause(result, column, changes)
    levels = f"{column.levels[1 + clearest]} rather than {column.levels[0]}"
    return f"Where {name} is {levels}, {change_clause(result, changes)}"


def _effects(result: Regression, ranked: pl.DataFrame) -> list[str]:
    is_unclear = (pl.col("p_value") > 1 - result.level).fill_null(False)
    mains, several = ranked.filter(pl.col("kind") != "interaction"), len(result.design.inputs) > 1
    clear = mains.filter(~is_unclear, pl.col("explains") > 0)["column"].to_list()
    effects = ((name, _effect(result, name)) for name in clear[: 2 * MOST_EFFECTS])
    told = dict([(name, effect) for name, effect in effects if effect][:MOST_EFFECTS])
    found = [f"{text}{', other inputs being equal' * several}." for text in told.values()]
    rest = mains.filter(pl.col("p_value") <= 1 - result.level, ~pl.col("column").is_in(list(told)))
    if rest.height:
        found.append(f"Clear effects also come from {listed(rest['column'], 6)}.")
    paired = [name for names in result.design.groups if len(names) > 1 for name in names]
    if several and (unclear := ranked.filter(is_unclear, ~pl.col("column").is_in(paired))).height:
        names = listed(unclear["column"], 6)
        found.append(f"Given the other inputs, there is no clear effect of {names}.")
    return found


def _cautions(result: Regression, ranked: pl.DataFrame) -> list[str]:
    cautions, inflation = [], result.vif["vif"].to_numpy()
    # Powers of one column, levels of one category and products are correlated by construction.
    paired = {name for names in result.design.groups if len(names) > 1 for name in names}
    single = {names[0]: own[0] for names, own in result.design.groups.items() if len(own) == 1}
    overlapping = [
        name
        for name in ranked["column"]
        if name in single.keys() - paired
        and result.fit.spreads[single[name]]
        and inflation[single[name] - 1] > HIGH_INFLATION
    ]
    if overlapping and result.design.intercept:
        cautions.append(
            f"Other inputs carry much the same information as {listed(overlapping, 5)}, so trust "
            "the predictions more than the separate effects."
        )
    if any(note.startswith("Separation") for note in result.notes):
        cautions.append("Some terms separate the outcomes perfectly; the notes name them.")
    strong = result.influential.filter(pl.col("cooks_distance") > _HIGH_INFLUENCE)["place"]
    if len(strong):
        cautions.append(f"The fit leans heavily on {listed(strong)}; check for a typing error.")
    ratios = result.robust_coefficients["std_error"] / result.coefficients["std_error"]
    if result.n_rows >= 50 and not result.fit.is_logistic and (ratios.fill_nan(None) > 1.5).any():
        cautions.append(
            "The scatter is uneven, so some intervals are too narrow; rely on the robust errors."
        )
    return cautions
