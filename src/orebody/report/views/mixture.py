"""A fitted Gaussian mixture over its rows: densities in one dimension, ellipses in two."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np

from orebody._base.display import style
from orebody._base.display.view import Axes, Figure, Plot, View
from orebody._base.errors import InputError
from orebody.cluster.mixture.fit import MixtureOver

_MOST_IN_LEGEND = 16
_MOST_POINTS = 5000


def view(result: MixtureOver, example_rows: bool = False) -> View:
    names = [f"Component {c}" for c in range(len(result.gaussians.weights))]
    return View("A Gaussian mixture", [], [mixture_plot(result, names)])


def mixture_plot(result: MixtureOver, names: Sequence[str]) -> Plot:
    d = result.rows.shape[1]
    if d > 1 and not _is_pair(result.columns, d):
        raise InputError(f"columns={result.columns!r} must be two numbers from 0 to {d - 1}.")

    def draw(figure: Figure) -> None:
        (_densities if d == 1 else _ellipses)(figure.subplots(), result, names)
        if len(names) <= _MOST_IN_LEGEND:
            figure.legend(loc="outside right upper")

    caption = (
        "Each curve is a component, scaled by its weight; the dashed line is their sum."
        if d == 1
        else "The inner ellipse holds half of a component's probability, and the outer 95%."
    )
    return Plot("mixture", "The fitted components", draw, caption)


def _is_pair(columns: object, d: int) -> bool:
    if not isinstance(columns, tuple | list | np.ndarray) or len(columns) != 2:
        return False
    return all(isinstance(j, Integral) and j in range(d) for j in columns) and len({*columns}) == 2


def _densities(axes: Axes, result: MixtureOver, names: Sequence[str]) -> None:
    model, values = result.gaussians, result.rows[:, 0]
    bins = int(np.clip(np.sqrt(len(values)) * 1.5, 8, 80))
    heights, edges = np.histogram(values, bins, density=True)
    axes.stairs(heights, edges, fill=True, color=style.FAINT)
    at, variances = np.linspace(edges[0], edges[-1], 500), model.matrices[:, 0]
    curves = np.exp(-((at - model.means) ** 2) / (2 * variances)) / np.sqrt(2 * np.pi * variances)
    curves *= model.weights[:, None]
    for c, curve in enumerate(curves):
        axes.plot(at, curve, color=style.colour(c), label=style.label(names[c]))
    axes.plot(at, curves.sum(0), color=style.INK, linestyle="--", linewidth=1)
    axes.set(xlabel=style.label(result.names[0], 60), ylabel="density")
    axes.set_ylim(0, min(axes.get_ylim()[1], 2 * heights.max()))


def _ellipses(axes: Axes, result: MixtureOver, names: Sequence[str]) -> None:
    pair, rows = list(result.columns), style.shown_rows(len(result.rows), _MOST_POINTS)
    points, labels = result.rows[rows][:, pair], result.labels[rows]
    angles = np.linspace(0, 2 * np.pi, 73)
    circle = np.array([np.cos(angles), np.sin(angles)])
    model = result.gaussians
    for c, (mean, matrix) in enumerate(zip(model.means, model.matrices, strict=True)):
        look = {"color": style.colour(c), "marker": style.marker(c), **style.cloud(len(rows))}
        axes.scatter(*points[labels == c].T, **look)
        shape = np.linalg.cholesky(matrix[np.ix_(pair, pair)]) @ circle
        for share, name in ((0.5, style.label(names[c])), (0.95, None)):
            outline = mean[pair, None] + np.sqrt(-2 * np.log(1 - share)) * shape
            axes.plot(*outline, color=style.colour(c), linewidth=1.6 if name else 0.8, label=name)
    axes.set_xlabel(style.label(result.names[pair[0]], 60))
    axes.set_ylabel(style.label(result.names[pair[1]], 60))
