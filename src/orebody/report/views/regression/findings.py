"""The sentences that lead a regression: how good it is, what is wrong with it, what matters."""

import itertools
import math
from typing import Any

import numpy as np
import polars as pl

from orebody._base.text import counted, listed, number, percent
from orebody.report.views.regression.effect_plots import value_text
from orebody.report.views.regression.tables import HIGH_INFLATION, share_text
from orebody.workflow.regress.diagnostics import diagnose
from orebody.workflow.regress.effects import Effect, effect_of, in_own_unit, is_ratio, subjects
from orebody.workflow.regress.result import Regression
from orebody.workflow.regress.tuning.steps import FILLED
from orebody.workflow.regress.variables import Input

_MOST_EFFECTS = 3
_MOST_EQUATION_TERMS = 12
_MANY_LOST = 0.1
_SLIGHT = 0.001  # A share of the variation that is not worth naming.
_HIGH_INFLUENCE = 1.0  # Cook's distance at which one row moves the fit by about its uncertainty.


def findings(result: Regression, hidden: set[str]) -> list[str]:
    """`hidden` are terms that must not be named."""
    ranked = result.inputs.sort("explains", descending=True, maintain_order=True)
    if result.predictor.is_tuned:
        return _tuned(result, ranked)
    is_short = len(result.design.names) <= _MOST_EQUATION_TERMS and not hidden
    equation = [result.equation()] * is_short
    if result.r_squared > 1 - 1e-12 and not result.fit.is_logistic:
        return [_quality(result), _exact(result), *equation]
    return [
        _quality(result),
        *_misfits(result),
        *_error(result),
        *_leaders(result, ranked),
        *_effects(result, ranked),
        *_cautions(result),
        *equation,
    ]


def _quality(result: Regression) -> str:
    names, label = [column.name for column in result.design.inputs], result.design.target.label
    subject, s = (
        f"The {len(names)} inputs" if len(names) > 4 else listed(names),
        "s" * (len(names) == 1),
    )
    rows = counted(result.n_rows, "row")
    if result.fit.is_logistic:
        sentence = (
            f"{subject} rank{s} a row with {label} above one without it {percent(result.auc)} of "
            f"the time (AUC {result.auc:.3f}), over {rows}{_event_share(result)}."
        )
    else:
        about = "" if result.design.intercept else " about zero"
        sentence = (
            f"{subject} explain{s} {share_text(result.r_squared)} of the variation in {label}"
            f"{about} (R²{about} = {number(result.r_squared)}), over {rows}."
        )
    by_chance = result.f_p_value > 1 - result.level
    return sentence + " Chance alone could explain that much." * by_chance


def _event_share(result: Regression) -> str:
    if result.scores is None:
        return ""
    return f", of which {percent(result.scores.bands(1)[2][0])} have it"  # type: ignore[union-attr]


def _exact(result: Regression) -> str:
    sizes = np.abs(result.fit.estimates[0]) * result.fit.spreads[:-1] / result.fit.spreads[-1]
    parts = [
        ":".join(names) for names, own in result.design.groups.items() if (sizes[own] > 1e-9).any()
    ]
    if len(parts) == len(result.design.groups):
        return "The equation fits every row exactly."
    return (
        f"The equation fits every row exactly, from {listed(parts)} alone. If {result.target} is "
        f"worked out from {'them, exclude them' if len(parts) > 1 else 'it, exclude it'} to see "
        "what else drives it."
    )


def _misfits(result: Regression) -> list[str]:
    faults = []
    if (lost := result.n_dropped / result.record.table_rows) >= _MANY_LOST and any(
        "fill='auto'" in note for note in result.notes
    ):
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


def _error(result: Regression) -> list[str]:
    _, score, _, error = result.chosen
    if not math.isfinite(score):
        return []
    if result.fit.is_logistic:
        return [f"Predicting each row from the others gives an AUC of about {score:.3f}."]
    sentence = f"On rows that the fit has not seen, the RMSE is {number(error, 3)}"
    if result.design.intercept and score < 1:
        sentence += f", against {number(error / math.sqrt(1 - score), 3)} for guessing the average"
    return [sentence + "."]


def _leaders(result: Regression, ranked: pl.DataFrame) -> list[str]:
    top = ranked.filter(pl.col("explains") > _SLIGHT).head(5).select("column", "explains").rows()
    if ranked.height <= _MOST_EFFECTS or len(top) < 2 or result.f_p_value > 1 - result.level:
        return []
    whole, what = 1.0, "the variation"
    if result.fit.is_logistic:
        whole, what = result.r_squared, "what the model tells"
    (first, most), *rest = ((name, percent(round(own / whole, 3))) for name, own in top)
    return [
        f"{first} explains most, {most} of {what}; then, in turn, {listed(map(' '.join, rest))}."
    ]


def _size(result: Regression, changes: list[float], start: float = 0.0) -> str:
    """A change in the linear predictor from `start`, and any interval, as a clause."""
    target, sign, unit = result.design.target, -1 if changes[0] < 0 else 1, ""
    values, how = in_own_unit(result.predictor, np.array(changes)), "times as high"
    if not is_ratio(result.predictor):
        values = sign * values * (1 if target.log_offset is None else math.exp(start))
        how = "lower" if sign < 0 else "higher"
    elif not target.is_binomial and abs(changes[0]) < math.log(2):
        values, unit, how = sign * 100 * (values - 1), "%", "lower" if sign < 0 else "higher"
    ends = sorted(values[1:])
    digits = next((d for d in range(3, 8) if len({number(end, d) for end in ends}) != 1), 6)
    text = f"{number(values[0], digits)}{unit} {how}"
    if ends:
        low, high = (number(end, digits) + unit for end in ends)
        text += f" ({percent(result.level)} interval {low} to {high})"
    if target.is_binomial:
        return f"the odds of {target.label} are {text}"
    name = f"the share of {target.label}" if target.classes else target.name
    return f"{name} is {text}"


def _per_step(result: Regression, column: Input, changes: list[float]) -> str:
    if column.log_offset is not None:
        changes = [change * math.log(1.1) for change in changes]
        return f"For each 10% more of {column.name}, {_size(result, changes)}"
    step = f"{column.unit or 'unit'} {'later in' if column.kind == 'date' else 'more of'}"
    return f"For each {step} {column.name}, {_size(result, changes)}"


def _changes(test: dict[str, Any]) -> list[float]:
    return [test[name] for name in ("estimate", "low", "high") if test[name] is not None]


def _effect(result: Regression, name: str) -> str | None:
    """None if the input has no clear effect of its own."""
    design, label = result.design, result.design.target.label
    factor = next(term.factors[0] for term in design.terms if term.inputs == (name,))
    column, own = factor.input, design.groups[name,][: factor.width]
    tests = result.coefficients[own - 1 + design.intercept]
    if partners := [
        a if b == name else b for a, *rest in design.groups for b in rest if name in (a, b)
    ]:
        return f"The effect of {name} depends on {listed(partners)}"
    if factor.degree > 1:
        return f"{label} is fitted as a curve of degree {factor.degree} in {name}"
    if column.levels and not column.has_reference:
        return f"Each value of {name} has its own baseline {label}"
    sizes = tests["t"] if result.has_tests else tests["estimate"] * result.fit.spreads[own]
    sizes = (
        sizes.abs().fill_null(0)
        * ~tests["term"].is_in(list(result.lone_terms))
        * ~result.is_rare[own]
    )
    test = tests.row(clearest := int(np.argmax(sizes.to_numpy())), named=True)
    if not sizes[clearest] or (test["p_value"] or 0) > 1 - result.level:
        return None
    if not column.levels:
        return _per_step(result, column, _changes(test))
    levels = f"{column.levels[1 + clearest]} rather than {column.levels[0]}"
    return f"Where {name} is {levels}, {_size(result, _changes(test))}"


def _effects(result: Regression, ranked: pl.DataFrame) -> list[str]:
    is_unclear = (pl.col("p_value") > 1 - result.level).fill_null(False)
    mains, several = ranked.filter(pl.col("kind") != "interaction"), len(result.design.inputs) > 1
    clear = mains.filter(~is_unclear, pl.col("explains") > 0)["column"].to_list()
    effects = ((name, _effect(result, name)) for name in clear[: 2 * _MOST_EFFECTS])
    told = dict([(name, effect) for name, effect in effects if effect][:_MOST_EFFECTS])
    sentences = [
        text + (", other inputs being equal." if several else ".") for text in told.values()
    ]
    rest = mains.filter(pl.col("p_value") <= 1 - result.level, ~pl.col("column").is_in(list(told)))
    if rest.height:
        sentences.append(f"Clear effects also come from {listed(rest['column'], 6)}.")
    paired = [name for names in result.design.groups if len(names) > 1 for name in names]
    if several and (unclear := ranked.filter(is_unclear, ~pl.col("column").is_in(paired))).height:
        names = listed(unclear["column"], 6)
        sentences.append(f"Given the other inputs, there is no clear effect of {names}.")
    return sentences


def _cautions(result: Regression) -> list[str]:
    cautions, inflation = [], result.vif["vif"].to_numpy()
    # Powers of one column, levels of one category and products are correlated by construction.
    paired = {name for names in result.design.groups if len(names) > 1 for name in names}
    ranked = result.inputs.sort("explains", descending=True, maintain_order=True)["column"]
    single = {names[0]: own[0] for names, own in result.design.groups.items() if len(own) == 1}
    overlapping = [
        name
        for name in ranked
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
    if len(
        strong := result.influential.filter(pl.col("cooks_distance") > _HIGH_INFLUENCE)["place"]
    ):
        cautions.append(f"The fit leans heavily on {listed(strong)}; check for a typing error.")
    ratios = result.robust_coefficients["std_error"] / result.coefficients["std_error"]
    if result.n_rows >= 50 and not result.fit.is_logistic and (ratios.fill_nan(None) > 1.5).any():
        cautions.append(
            "The scatter is uneven, so some intervals are too narrow; rely on the robust errors."
        )
    return cautions


def _tuned(result: Regression, ranked: pl.DataFrame) -> list[str]:
    label, score, steps = result.target, result.chosen.score, result.record.steps
    rows, plain = counted(result.n_rows, "row"), f"the plain fit has {steps[0].score:.3f}"
    if len(steps) > 1 and steps[1].model == FILLED:
        plain += ", guessing where a value is missing"
    if result.fit.is_logistic:
        found = [
            f"The tuned model ranks a held-out row with {result.design.target.label} above one "
            f"without it {percent(score)} of the time (AUC {score:.3f}; {plain}). It was fitted "
            f"to {rows}{_event_share(result)}."
        ]
    else:
        found = [
            f"The tuned model explains {share_text(max(score, 0))} of the variation in {label} on "
            f"held-out rows (R² {score:.3f}; {plain}). It was fitted to {rows}.",
            *_error(result),
        ]
    # Twice the standard error that the score has when no input matters.
    noise = 0.5 + 1.2 / result.n_rows**0.5 if result.fit.is_logistic else 2 / result.n_rows
    if not score > noise:
        return [*found, f"That is no better than chance: these inputs say little about {label}."]
    if score > 1 - 1e-6:
        found.append(f"That is nearly perfect. If an input is worked out from {label}, exclude it.")
    mains = ranked.filter(pl.col("kind") != "interaction", pl.col("explains") > _SLIGHT)["column"]
    own = (_effects_by_size(result, name) for name in mains[:_MOST_EFFECTS])
    effects = [_shape(result, effect) for effect in itertools.chain(*own)][:_MOST_EFFECTS]
    return [*found, *_built(result, ranked), *_leaders(result, ranked), *effects]


def _built(result: Regression, ranked: pl.DataFrame) -> list[str]:
    design, order = result.design, ranked["column"].to_list()
    factors = [term.factors[0] for term in design.terms if len(term.factors) == 1]
    factors.sort(key=lambda factor: order.index(factor.input.name))
    logs = [design.target.name] * (design.target.log_offset is not None)
    logs += [factor.input.name for factor in factors if factor.input.log_offset is not None]
    pairs = sorted(
        (own for own in design.groups if len(own) > 1), key=lambda own: order.index(":".join(own))
    )
    parts = {
        "the log of": list(dict.fromkeys(logs)),
        "curves in": [f.subject for f in factors if f.basis == "curve" and not f.period],
        "cycles in": [f.subject for f in factors if f.period],
        "the interaction" + "s" * (len(pairs) > 1): [" × ".join(own) for own in pairs],
    }
    used = [f"{what} {listed(names, 4)}" for what, names in parts.items() if names]
    return [f"It uses {'; '.join(used)}." if used else "No log, curve or interaction was of use."]


def _effects_by_size(result: Regression, name: str) -> list[Effect]:
    factors = subjects(result.predictor, name)
    effects = (effect_of(result.predictor, factor, result.sample) for factor in factors)
    return sorted(effects, key=lambda effect: -np.ptp(effect.changes))[:2]


def _shape(result: Regression, effect: Effect) -> str:
    """Where an input's effect is highest and lowest."""
    factor, grid, changes, _ = effect
    column, ends = factor.input, sorted((changes.argmin(), changes.argmax()))
    is_paired = any(len(own) > 1 and column.name in own for own in result.design.groups)
    rest = "on average" if is_paired else "other inputs being equal"
    if factor.basis == "power" and not is_paired and not column.log_offset and len(grid) > 2:
        slope = result.fit.estimates[0, result.design.groups[column.name,][0]]
        return f"{_per_step(result, column, [slope])}, {rest}."
    low, high = ends[:: -1 if column.levels and changes[ends[0]] > changes[ends[1]] else 1]
    values = f"{value_text(factor, grid[high])} rather than {value_text(factor, grid[low])}"
    size = _size(result, [changes[high] - changes[low]], changes[low])
    return f"Where {factor.subject} is {values}, {size}, {rest}."
