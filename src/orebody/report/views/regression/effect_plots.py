"""The plots of a tuned model: the effect of each input, and of each pair."""

import calendar
import datetime
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np

from orebody._base.arrays import Array
from orebody._base.display import style
from orebody._base.display.view import Plot
from orebody._base.text import number, percent
from orebody.report.views.regression.tables import ranked_inputs
from orebody.workflow.regress.effects import (
    effect_of,
    grid_of,
    in_own_unit,
    is_ratio,
    joint_effect,
    subjects,
)
from orebody.workflow.regress.result import Regression
from orebody.workflow.regress.terms import Factor, Term

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_PANELS, _MOST_PAIRS = 30, 12
_MOST_LEVELS, _MOST_LINES = 12, 5


def value_text(factor: Factor, coded: float) -> str:
    """A coded value as its column would show it."""
    column = factor.input
    if column.levels:
        return column.levels[int(coded)]
    if column.kind != "date":
        return f"{coded:.0f}" if 100 <= abs(coded) < 10_000 else number(coded, 3)  # As for years.
    days = min(max(coded + column.origin, -719_000), 2_932_000)
    moment = datetime.datetime(1970, 1, 1) + datetime.timedelta(days, seconds=30)
    if factor.period > 7:
        return f"1 {calendar.month_abbr[(moment + datetime.timedelta(5)).month]}"
    return f"{moment:{'%a' if factor.period == 7 else '%H:%M' if factor.period else '%Y-%m-%d'}}"


def panels(result: Regression) -> list[Plot]:
    order = ranked_inputs(result)["column"].to_list()
    factors = [f for name in order for f in subjects(result.predictor, name)]
    pairs = [term for term in result.design.terms if len(term.factors) > 1]
    pairs.sort(key=lambda term: order.index(":".join(term.inputs)))
    against = f"{_measure(result)}, against the average row"
    caption = f"{against}, with {percent(result.level)} bands that take the chosen terms as given."
    if len(factors) > _MOST_PANELS:
        caption += f" The {_MOST_PANELS} that explain most are drawn."
    draws = [partial(_effect, result, factor) for factor in factors[:_MOST_PANELS]]
    found = [_grid("effects", "The effect of each input", caption, draws, 3)]
    if draws := [partial(_pair, result, term) for term in pairs[:_MOST_PAIRS]]:
        caption = f"{against}. Lines of different shapes show the interaction."
        found.append(_grid("interactions", "Inputs that act together", caption, draws, 2))
    return found


def _measure(result: Regression) -> str:
    target = result.design.target
    if target.is_binomial:
        return f"The factor on the odds of {target.label}"
    return f"The {'factor on' if is_ratio(result.predictor) else 'change in'} {target.name}"


def _grid(name: str, title: str, caption: str, draws: Sequence[Callable], across: int) -> Plot:
    across = min(len(draws), across)
    down = -(-len(draws) // across)

    def draw_all(figure: "Figure") -> None:
        for place, draw in enumerate(draws, 1):
            axes = figure.add_subplot(down, across, place)
            axes.tick_params(labelsize=8)
            draw(axes)

    size = (9.0 if across > 1 else 7.0, 0.4 + 7.5 / max(across, 2) * 0.85 * down)
    return Plot(name, title, draw_all, caption, size)


def _effect_axis(result: Regression, axes: "Axes", name: Literal["x", "y"]) -> None:
    is_factor, axis = is_ratio(result.predictor), getattr(axes, f"{name}axis")
    (axes.axvline if name == "x" else axes.axhline)(int(is_factor), color=style.FAINT, zorder=0)
    low, high = axis.get_data_interval()
    if is_factor and high > 5 * low > 0:
        axes.set(**{f"{name}scale": "log"})
        style.plain_ticks(axis)
    else:
        axes.locator_params(axis=name, nbins=3 if name == "x" else 5)
    axis.set_major_formatter(lambda value, _: "×" * is_factor + number(round(value, 12)))


def _value_axis(axes: "Axes", factor: Factor, grid: Array) -> None:
    if factor.input.levels or len(grid) <= 7:
        axes.set_xticks(grid)
    elif factor.input.kind == "date":
        axes.set_xticks(grid[:: len(grid) // 4] if factor.period else grid[[0, -1]])
    else:
        axes.locator_params(axis="x", nbins=4)
        axes.xaxis.set_major_formatter(lambda value, _: number(round(value, 12)))
        return
    axes.xaxis.set_major_formatter(lambda value, _: style.label(value_text(factor, value), 12))


def _effect(result: Regression, factor: Factor, axes: "Axes") -> None:
    _, grid, changes, margins = effect_of(result.predictor, factor, result.sample)
    changes, low, high = in_own_unit(result.predictor, changes + np.outer([0, -1, 1], margins))
    axes.set_title(style.label(factor.subject, 28))
    if factor.input.levels:
        shown = changes.argsort(kind="stable")
        if len(shown) > _MOST_LEVELS:
            shown = np.r_[shown[: _MOST_LEVELS // 2], shown[-_MOST_LEVELS // 2 :]]
            axes.set_title(f"{style.label(factor.subject, 18)}: the extremes")
        axes.hlines(range(len(shown)), low[shown], high[shown])
        axes.plot(changes[shown], range(len(shown)), "o", ms=4)
        axes.set_yticks(range(len(shown)), [style.label(factor.input.levels[i], 14) for i in shown])
        axes.set_ylim(-0.7, len(shown) - 0.3)
        _effect_axis(result, axes, "x")
        return
    axes.fill_between(grid, low, high, alpha=0.18, linewidth=0)
    axes.plot(grid, changes, color=style.PRIMARY)
    _value_axis(axes, factor, grid)
    _effect_axis(result, axes, "y")


def _pair(result: Regression, term: Term, axes: "Axes") -> None:
    lines, along = sorted(term.factors, key=lambda f: (not f.input.levels, f.width))
    grid, values = (grid_of(factor, result.sample) for factor in (along, lines))
    if len(values) > _MOST_LINES and lines.input.levels:
        means = result.fit.means[result.design.groups[lines.input.name,]]
        values = np.sort(np.argsort(-means, kind="stable")[:_MOST_LINES])
    elif len(values) > _MOST_LINES:
        usual, sample = values, result.sample
        if sample is not None:
            usual = lines.input.impute(sample.x.columns[lines.input.name])
        values = np.unique(np.quantile(usual, [0.1, 0.5, 0.9], method="nearest"))
    for value in values:
        columns = {along.input.name: grid, lines.input.name: np.full(len(grid), value)}
        changes = in_own_unit(result.predictor, joint_effect(result.predictor, columns))
        label = style.label(value_text(lines, value), 16)
        axes.plot(grid, changes, "o:" if along.input.levels else "-", label=label)
    axes.set_xlabel(style.label(along.input.name))
    axes.legend(title=style.label(lines.input.name, 20), fontsize=8, title_fontsize=8)
    _value_axis(axes, along, grid)
    if along.input.levels and len(grid) > 4:
        axes.tick_params(axis="x", rotation=90)
    _effect_axis(result, axes, "y")
