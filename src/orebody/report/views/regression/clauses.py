"""Sentences and clauses that the findings of plain and of tuned models share."""

import math

import numpy as np
import polars as pl

from orebody._base.text import listed, number, percent
from orebody.regression.metrics import Ranking
from orebody.workflow.regress.effects import in_own_unit, is_ratio
from orebody.workflow.regress.result import Regression
from orebody.workflow.regress.variables import Input

MOST_EFFECTS = 3
SLIGHT = 0.001  # A share of the variation that is not worth naming.


def event_share(result: Regression) -> str:
    if not isinstance(result.scores, Ranking):
        return ""
    return f", of which {percent(result.scores.bands(1)[2][0])} have it"


def held_out_error(result: Regression) -> list[str]:
    _, score, _, error = result.chosen
    if not math.isfinite(score):
        return []
    if result.fit.is_logistic:
        return [f"Predicting each row from the others gives an AUC of about {score:.3f}."]
    sentence = f"On rows that the fit has not seen, the RMSE is {number(error, 3)}"
    if result.design.intercept and score < 1:
        sentence += f", against {number(error / math.sqrt(1 - score), 3)} for guessing the average"
    return [sentence + "."]


def leading_inputs(result: Regression, ranked: pl.DataFrame) -> list[str]:
    top = ranked.filter(pl.col("explains") > SLIGHT).head(5).select("column", "explains").rows()
    if ranked.height <= MOST_EFFECTS or len(top) < 2 or result.f_p_value > 1 - result.level:
        return []
    whole, what = 1.0, "the variation"
    if result.fit.is_logistic:
        whole, what = result.r_squared, "what the model tells"
    (first, most), *rest = ((name, percent(round(own / whole, 3))) for name, own in top)
    others = listed(map(" ".join, rest))
    return [f"{first} explains most, {most} of {what}; then, in turn, {others}."]


def change_clause(result: Regression, changes: list[float], start: float = 0.0) -> str:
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


def slope_clause(result: Regression, column: Input, changes: list[float]) -> str:
    if column.log_offset is not None:
        changes = [change * math.log(1.1) for change in changes]
        return f"For each 10% more of {column.name}, {change_clause(result, changes)}"
    step = f"{column.unit or 'unit'} {'later in' if column.kind == 'date' else 'more of'}"
    return f"For each {step} {column.name}, {change_clause(result, changes)}"
