"""The plots of a regression. Point clouds show a sample of the rows, and the influential ones."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from orebody._base.arrays import Array
from orebody._base.text import percent
from orebody.regression.inference import t_multiplier
from orebody.report import style
from orebody.report.view import Plot
from orebody.workflow.regress.design import Terms
from orebody.workflow.regress.result import Regression

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_RESIDUAL_LINES = 300
_MOST_BARS = 15
_MOST_NAMED = 3
_BANDS = 12


def plots(result: Regression) -> list[Plot]:
    inputs, shown = result.design.inputs, []
    n_shown = len(result.influence.sample)
    sample = f" A sample of {n_shown:,} rows is drawn." if n_shown < result.n_rows else ""

    def add(name: str, title: str, draw: "partial[None]", caption: str) -> None:
        shown.append(Plot(name, title, draw, caption + sample))

    if n_shown and len(inputs) == 1 and not inputs[0].levels:
        caption = f"The band should hold {percent(result.level)} of new rows."
        add("line", f"{result.target} against {inputs[0].name}", partial(_line, result), caption)
    if n_shown:
        caption = "The closer to the diagonal, the better the prediction."
        add("predicted", "Predicted against actual", partial(_predicted, result), caption)
    if len(inputs) > 1 and result.inputs["share"].count():
        size = (7.0, 1.0 + 0.3 * min(len(inputs), _MOST_BARS))
        shown.append(
            Plot("inputs", "The inputs that add most", partial(_shares, result), size=size)
        )
    if n_shown and result.residual_sd:
        caption = "An even band is healthy. A bend calls for powers; a funnel, for robust errors."
        add("residuals", "Residuals against fitted values", partial(_residuals, result), caption)
        caption = "Prediction intervals assume normal errors, which lie along the line."
        add("qq", "Normal Q-Q plot of the residuals", partial(_quantiles, result), caption)
        caption = "Rows that are both unusual (right) and badly fitted (far from 0) move the fit."
        add("influence", "Leverage and residuals", partial(_influence, result), caption)
    return shown


def _axes(figure: "Figure", across: str, up: str) -> "Axes":
    axes = figure.add_subplot()
    axes.set_xlabel(style.label(across, 60))
    axes.set_ylabel(style.label(up, 48))
    return axes


def _points(result: Regression) -> Array:
    sample, strongest = result.influence.sample, result.influence.strongest
    return np.concatenate([sample, strongest[~np.isin(strongest["row"], sample["row"])]])


def _scatter(axes: "Axes", x: Array, y: Array) -> None:
    axes.scatter(x, y, color=style.PRIMARY, **style.cloud(len(x)))


def _standardised(result: Regression, points: Array) -> Array:
    return (
        points["residual"] / result.residual_sd / np.sqrt(np.maximum(1 - points["leverage"], 1e-9))
    )


def _line(result: Regression, figure: "Figure") -> None:
    column, points = result.design.inputs[0], _points(result)
    grid = np.linspace(points["x"].min(), points["x"].max(), 200)
    curve, leverages, _ = result.forecast(Terms([column], [grid], len(grid)))
    margin = t_multiplier(result.fit, result.level) * result.residual_sd * np.sqrt(1 + leverages)
    x, y = points["x"], points["y"]
    axes = _axes(figure, column.name, result.target)
    if column.kind == "date":
        x, grid = (((days + column.origin) * 86_400).astype("datetime64[s]") for days in (x, grid))
        figure.autofmt_xdate()
    low, high = curve - margin, curve + margin
    axes.fill_between(
        grid, low, high, facecolor=style.ACCENT, alpha=0.12, label="prediction interval"
    )
    if len(x) <= _MOST_RESIDUAL_LINES:
        axes.vlines(
            x, y, y - points["residual"], color=style.MUTED, linewidth=0.7, label="residual"
        )
    _scatter(axes, x, y)
    axes.plot(grid, curve, color=style.ACCENT, linewidth=2, label="fit")
    axes.legend(loc="upper left" if curve[-1] >= curve[0] else "upper right")


def _predicted(result: Regression, figure: "Figure") -> None:
    points = _points(result)
    axes = _axes(figure, f"actual {result.target}", f"predicted {result.target}")
    _scatter(axes, points["y"], points["y"] - points["residual"])
    ends = [points["y"].min(), points["y"].max()]
    axes.plot(ends, ends, color=style.ACCENT, linewidth=1.5)


def _shares(result: Regression, figure: "Figure") -> None:
    top = result.inputs.drop_nulls("share").sort("share").tail(_MOST_BARS)
    axes = _axes(figure, "share of the variation that only this input explains", "")
    axes.barh(range(top.height), top["share"], tick_label=list(map(style.label, top["column"])))
    axes.xaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")


def _residuals(result: Regression, figure: "Figure") -> None:
    points, sample = _points(result), result.influence.sample
    axes = _axes(figure, f"fitted {result.target}", "residual (actual - fitted)")
    _scatter(axes, points["y"] - points["residual"], points["residual"])
    axes.axhline(0, color=style.MUTED, linewidth=1)
    if len(sample) >= 8 * _BANDS:
        fitted = sample["y"] - sample["residual"]
        bands = np.array_split(fitted.argsort(), _BANDS)
        means = [[values[band].mean() for band in bands] for values in (fitted, sample["residual"])]
        axes.plot(*means, color=style.ACCENT, linewidth=1.5, label="local average")
        axes.legend(loc="upper left")


def _quantiles(result: Regression, figure: "Figure") -> None:
    observed = np.sort(_standardised(result, result.influence.sample))
    expected = special.ndtri((np.arange(len(observed)) + 0.5) / len(observed))
    axes = _axes(figure, "normal quantile", "standardised residual")
    _scatter(axes, expected, observed)
    axes.plot(expected[[0, -1]], expected[[0, -1]], color=style.ACCENT, linewidth=1.5)


def _influence(result: Regression, figure: "Figure") -> None:
    points, named = _points(result), result.influence.strongest[:_MOST_NAMED]
    axes = _axes(figure, "leverage", "standardised residual")
    _scatter(axes, points["leverage"], _standardised(result, points))
    axes.axhline(0, color=style.MUTED, linewidth=1)
    places = zip(named["leverage"], _standardised(result, named), strict=True)
    for rank, (at, place) in enumerate(zip(places, result.influential["place"], strict=False)):
        ring = style.MARKERS[rank]
        axes.plot(*at, ring, color=style.ACCENT, fillstyle="none", ms=10, label=style.label(place))
    figure.legend(loc="outside upper center", ncols=_MOST_NAMED)
