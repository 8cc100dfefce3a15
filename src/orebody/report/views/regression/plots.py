"""The plots of a regression. Point clouds show a sample of the rows."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from orebody._base.arrays import Array
from orebody._base.display import style
from orebody._base.display.view import Plot
from orebody._base.text import percent
from orebody.regression.batches import linear_predictor
from orebody.regression.metrics import Ranking
from orebody.workflow.regress.result import Regression
from orebody.workflow.regress.terms import DesignMatrix

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_RESIDUAL_LINES = 300
_MOST_BARS = 15
_MOST_NAMED = 3
_BANDS = 12


def fit_plots(result: Regression) -> list[Plot]:
    inputs, shown = result.design.inputs, []
    n_shown = 0 if result.sample is None or result.fit.is_logistic else len(result.sample.y)
    sample = " A sample of the rows is drawn." if 0 < n_shown < result.n_rows else ""

    def add(name: str, title: str, draw: Callable, caption: str) -> None:
        shown.append(Plot(name, title, partial(draw, result), caption + sample))

    if n_shown and len(inputs) == 1 and not inputs[0].levels:
        caption = f"The band should hold {percent(result.level)} of new rows."
        add("line", f"{result.target} against {inputs[0].name}", _line, caption)
    if n_shown:
        caption = "The closer to the diagonal, the better the prediction."
        add("predicted", "Predicted against actual", _predicted, caption)
    if isinstance(result.scores, Ranking):
        caption = "The fitted rows, in tenths by probability. Points near the diagonal are honest."
        add("calibration", "Calibration", _calibration, caption)
        caption = "How many times commoner the event is among the rows that are ranked highest."
        add("lift", "Lift", _lift, caption)
    if len(inputs) > 1 and result.inputs["explains"].max():
        title, height = "The inputs that explain most", min(result.inputs.height, _MOST_BARS)
        shown.append(Plot("inputs", title, partial(_shares, result), size=(7.0, 1 + 0.3 * height)))
    if n_shown and result.residual_sd:
        caption = "An even band is healthy. A bend or a funnel calls for tuning."
        if result.predictor.is_tuned:
            caption = "The intervals come from held-out errors, so they follow any funnel here."
        add("residuals", "Residuals against fitted values", _residuals, caption)
    if n_shown and result.residual_sd and not result.predictor.is_tuned:
        caption = "Prediction intervals assume normal errors, which lie along the line."
        add("qq", "Normal Q-Q plot of the residuals", _quantiles, caption)
        caption = "Rows that are both unusual (right) and badly fitted (far from 0) move the fit."
        add("influence", "Leverage and residuals", _influence, caption)
    return shown


def _axes(figure: "Figure", across: str, up: str) -> "Axes":
    axes = figure.add_subplot()
    axes.set_xlabel(style.label(across, 60))
    axes.set_ylabel(style.label(up, 48))
    return axes


def _sample(result: Regression) -> tuple[Array, Array]:
    """Some rows' actual values and linear predictors."""
    assert result.sample is not None
    return result.sample.y[:, 0], linear_predictor(result.sample.x, result.fit.estimates[0])


def _scatter(axes: "Axes", x: Array, y: Array) -> None:
    axes.scatter(x, y, color=style.PRIMARY, **style.cloud(len(x)))


def _standardised(result: Regression, points: Array) -> Array:
    residuals = (points["y"] - points["fitted"]) * np.sqrt(points["weight"])
    return residuals / result.residual_sd / np.sqrt(np.maximum(1 - points["leverage"], 1e-9))


def _line(result: Regression, figure: "Figure") -> None:
    assert result.sample is not None
    (column,), predictor, (y, fitted) = result.design.inputs, result.predictor, _sample(result)
    x = column.impute(result.sample.x.columns[column.name])
    grid = np.linspace(x.min(), x.max(), 200)
    rows = DesignMatrix(result.design.terms, {column.name: grid})
    middle, *ends, _ = predictor.forecast(rows, False, result.level)
    curve, (low, high) = predictor.response(middle), predictor.response(np.array(ends), False)
    axes = _axes(figure, column.name, result.target)
    if column.kind == "date":
        x, grid = (((days + column.origin) * 86_400).astype("datetime64[s]") for days in (x, grid))
        figure.autofmt_xdate()
    band = "prediction interval"
    axes.fill_between(grid, low, high, facecolor=style.ACCENT, alpha=0.12, label=band)
    if len(x) <= _MOST_RESIDUAL_LINES:
        predicted = predictor.response(fitted)
        axes.vlines(x, y, predicted, color=style.MUTED, linewidth=0.7, label="residual")
    _scatter(axes, x, y)
    axes.plot(grid, curve, color=style.ACCENT, linewidth=2, label="fit")
    axes.legend(loc="upper left" if curve[-1] >= curve[0] else "upper right")


def _predicted(result: Regression, figure: "Figure") -> None:
    actual, fitted = _sample(result)
    axes = _axes(figure, f"actual {result.target}", f"predicted {result.target}")
    _scatter(axes, actual, result.predictor.response(fitted))
    ends = [actual.min(), actual.max()]
    axes.plot(ends, ends, color=style.ACCENT, linewidth=1.5)


def _as_percent(share: float, _: object) -> str:
    return f"{100 * share:.4g}%"


def _calibration(result: Regression, figure: "Figure") -> None:
    assert isinstance(result.scores, Ranking)
    _, expected, found = result.scores.bands(10)
    axes = _axes(figure, "predicted probability", f"share with {result.design.target.label}")
    most = max(*expected, *found)
    axes.plot([0, most], [0, most], color=style.ACCENT, linewidth=1.5)
    axes.plot(expected, found, "o-", color=style.PRIMARY)
    axes.xaxis.set_major_formatter(_as_percent)
    axes.yaxis.set_major_formatter(_as_percent)


def _lift(result: Regression, figure: "Figure") -> None:
    assert isinstance(result.scores, Ranking)
    sizes, _, rates = (own[::-1] for own in result.scores.bands(20))
    event = result.design.target.label
    shares, caught = sizes.cumsum() / sizes.sum(), (sizes * rates).cumsum() / (sizes @ rates)
    axes = _axes(figure, "share of the rows, the likeliest first", f"lift in {event}")
    axes.axhline(1, color=style.MUTED, linewidth=1)
    axes.plot(shares, caught / shares, "o-", color=style.PRIMARY)
    axes.xaxis.set_major_formatter(_as_percent)
    axes.set_xlim(0, 1.02)


def _shares(result: Regression, figure: "Figure") -> None:
    top = result.inputs.sort("explains").tail(_MOST_BARS)
    whole = "deviance" if result.fit.is_logistic else "variation"
    axes = _axes(figure, f"share of the {whole} that it adds to the inputs above it", "")
    axes.barh(range(top.height), top["explains"], tick_label=list(map(style.label, top["column"])))
    axes.xaxis.set_major_formatter(_as_percent)


def _residuals(result: Regression, figure: "Figure") -> None:
    target, (actual, fitted) = result.design.target, _sample(result)
    residuals = target.transformed(actual) - fitted
    axes = _axes(figure, f"fitted {target.label}", "residual (actual - fitted)")
    _scatter(axes, fitted, residuals)
    axes.axhline(0, color=style.MUTED, linewidth=1)
    if len(fitted) >= 8 * _BANDS:
        bands = np.array_split(fitted.argsort(), _BANDS)
        means = [[values[band].mean() for band in bands] for values in (fitted, residuals)]
        axes.plot(*means, color=style.ACCENT, linewidth=1.5, label="local average")
        axes.legend(loc="upper left")


def _quantiles(result: Regression, figure: "Figure") -> None:
    observed = np.sort(_standardised(result, result.influence.sample))
    expected = special.ndtri((np.arange(len(observed)) + 0.5) / len(observed))
    axes = _axes(figure, "normal quantile", "standardised residual")
    _scatter(axes, expected, observed)
    axes.plot(expected[[0, -1]], expected[[0, -1]], color=style.ACCENT, linewidth=1.5)


def _influence(result: Regression, figure: "Figure") -> None:
    sample, strongest = result.influence.sample, result.influence.strongest
    points = np.concatenate([sample, strongest[~np.isin(strongest["row"], sample["row"])]])
    named = strongest[:_MOST_NAMED]
    axes = _axes(figure, "leverage", "standardised residual")
    _scatter(axes, points["leverage"], _standardised(result, points))
    axes.axhline(0, color=style.MUTED, linewidth=1)
    places = zip(named["leverage"], _standardised(result, named), strict=True)
    for rank, (at, place) in enumerate(zip(places, result.influential["place"], strict=False)):
        ring = style.MARKERS[rank]
        axes.plot(*at, ring, color=style.ACCENT, fillstyle="none", ms=10, label=style.label(place))
    figure.legend(loc="outside upper center", ncols=_MOST_NAMED)
