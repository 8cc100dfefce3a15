"""The sentences that lead a tuned model: how good it is, what it uses, its effects' shapes."""

import itertools

import numpy as np
import polars as pl

from orebody._base.text import counted, listed, percent
from orebody.report.views.regression.clauses import (
    MOST_EFFECTS,
    SLIGHT,
    change_clause,
    event_share,
    held_out_error,
    leading_inputs,
    slope_clause,
)
from orebody.report.views.regression.effect_plots import value_text
from orebody.report.views.regression.tables import ranked_inputs, share_text
from orebody.workflow.regress.effects import Effect, effect_of, subjects
from orebody.workflow.regress.result import Regression
from orebody.workflow.regress.tuning.steps import FILLED


def sentences(result: Regression) -> list[str]:
    ranked = ranked_inputs(result)
    label, score, steps = result.target, result.chosen.score, result.record.steps
    rows, plain = counted(result.n_rows, "row"), f"the plain fit has {steps[0].score:.3f}"
    if len(steps) > 1 and steps[1].model == FILLED:
        plain += ", guessing where a value is missing"
    if result.fit.is_logistic:
        found = [
            f"The tuned model ranks a held-out row with {result.design.target.label} above one "
            f"without it {percent(score)} of the time (AUC {score:.3f}; {plain}). It was fitted "
            f"to {rows}{event_share(result)}."
        ]
    else:
        found = [
            f"The tuned model explains {share_text(max(score, 0))} of the variation in {label} on "
            f"held-out rows (R² {score:.3f}; {plain}). It was fitted to {rows}.",
            *held_out_error(result),
        ]
    # Twice the standard error that the score has when no input matters.
    noise = 0.5 + 1.2 / result.n_rows**0.5 if result.fit.is_logistic else 2 / result.n_rows
    if not score > noise:
        return [*found, f"That is no better than chance: these inputs say little about {label}."]
    if score > 1 - 1e-6:
        found.append(f"That is nearly perfect. If an input is worked out from {label}, exclude it.")
    mains = ranked.filter(pl.col("kind") != "interaction", pl.col("explains") > SLIGHT)["column"]
    own = (_effects_by_size(result, name) for name in mains[:MOST_EFFECTS])
    effects = [_shape(result, effect) for effect in itertools.chain(*own)][:MOST_EFFECTS]
    return [*found, *_built(result, ranked), *leading_inputs(result, ranked), *effects]


def _built(result: Regression, ranked: pl.DataFrame) -> list[str]:
    design, order = result.design, ranked["column"].to_list()
    factors = [term.factors[0] for term in design.terms if len(term.factors) == 1]
    factors.sort(key=lambda factor: order.index(factor.input.name))
    logs = [design.target.name] * (design.target.log_offset is not None)
    logs += [factor.input.name for factor in factors if factor.input.log_offset is not None]
    pairs = [own for own in design.groups if len(own) > 1]
    pairs.sort(key=lambda own: order.index(":".join(own)))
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
        return f"{slope_clause(result, column, [slope])}, {rest}."
    low, high = ends[:: -1 if column.levels and changes[ends[0]] > changes[ends[1]] else 1]
    values = f"{value_text(factor, grid[high])} rather than {value_text(factor, grid[low])}"
    size = change_clause(result, [changes[high] - changes[low]], changes[low])
    return f"Where {factor.subject} is {values}, {size}, {rest}."
