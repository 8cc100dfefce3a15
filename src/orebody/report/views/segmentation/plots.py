"""The map of a segmentation's rows, and the heat map of its profiles."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from orebody._base.arrays import Array, generator
from orebody._base.display import style
from orebody._base.display.view import Axes, Axis, Figure, Plot
from orebody._base.text import listed, percent
from orebody.cluster.auto.axes import principal_components
from orebody.cluster.mixture.covariances import Gaussians
from orebody.cluster.soft.passes import answer_all
from orebody.report.views.segmentation.measures import MOST_SEGMENTS, Measure
from orebody.workflow.segment.prepare.features import COMPASS, NumericFeature
from orebody.workflow.segment.prepare.skew import undo_asinh
from orebody.workflow.segment.result import Segmentation
from orebody.workflow.segment.run import Run
from orebody.workflow.segment.scoring import NOISE

_MOST_POINTS, _MOST_CELLS = 8000, 3_000_000
_MOST_COLUMNS = 24
_SHORT_NAME = 28  # Letters; a legend has room for three such names in a line.
_DEEPEST = 2.5  # Standard deviations at which the heat map's colour is full.


def _own_units(axis: Axis, feature: NumericFeature) -> None:
    """Label an axis that holds a column's transformed values with the column's own."""
    scale, digits = feature.asinh_scale, 2
    if feature.role in COMPASS:  # Enough decimals to tell the ticks apart.
        digits = int(np.clip(2.7 - np.log10(np.ptp(axis.get_view_interval())), 1, 6))
    axis.set_label_text(style.label(feature.name) + " (log scale)" * (scale is not None))
    if scale is not None or feature.role != "number":
        axis.set_major_formatter(
            lambda value, _: feature.text(float(undo_asinh(np.array(value), scale)), digits)
        )
        axis.get_major_locator().set_params(nbins=5)  # type: ignore[call-arg]


def _principal_plane(result: Segmentation, coordinates: Array) -> tuple[Array, list[str]]:
    """The rows along the two directions in which they vary most, and a title for each."""
    every = np.ones(coordinates.shape[1], bool)
    origin, directions = principal_components(coordinates, every, generator(0, "map"))
    centred = coordinates - origin
    plane, titles = np.zeros((len(centred), 2)), ["", ""]
    for axis, direction in enumerate(directions.T[:2]):
        plane[:, axis] = centred @ direction * np.sign(direction[np.abs(direction).argmax()])
        parts = np.bincount(result.steps.owners, direction**2)
        main = [column for column in np.argsort(-parts)[:2] if parts[column] > parts.max() / 3]
        names = listed(style.label(result.steps.names[column], 20) for column in main)
        titles[axis] = f"mostly {names} ({percent(plane[:, axis].var() / centred.var(0).sum())})"
    return plane, titles


def _scatter(axes: Axes, result: Segmentation, plane: Array, labels: Array, odd: Array) -> None:
    cloud = style.cloud(len(plane))
    for cluster in np.unique(labels):
        name = style.label(result.names[cluster] if cluster >= 0 else NOISE, 40)
        axes.scatter(
            *plane[labels == cluster].T,
            color=style.colour(cluster),
            marker=style.marker(cluster),
            label=name if cluster < MOST_SEGMENTS else None,
            **cloud,
        )
    if odd.any():
        ring = {"s": 30, "facecolors": "none", "edgecolors": style.INK, "linewidths": 0.6}
        axes.scatter(*plane[odd].T, label="unusual", **ring)  # type: ignore[arg-type]


def row_maps(result: Segmentation, run: Run) -> Iterator[Plot]:
    """The rows by their only columns or on their principal plane; and by place, if any."""
    roles = [feature.role for feature in result.steps.numeric]
    place = [roles.index(role) for role in ("longitude", "latitude") if role in roles]
    direct = len(roles) == len(result.steps.names) <= 2
    columns = place if len(place) == 2 else [*range(len(roles))]
    yield _row_map(result, run, "map", "The segments on a map", columns if direct else [])
    if len(place) == 2 and not direct:
        yield _row_map(result, run, "places", "Where the segments are", place)


def _row_map(result: Segmentation, run: Run, name: str, title: str, columns: list[int]) -> Plot:
    features, n_rows = [result.steps.numeric[j] for j in columns], len(run.scored.labels)
    rows = style.shown_rows(
        n_rows, int(np.clip(_MOST_CELLS // result.steps.width, 1000, _MOST_POINTS))
    )
    n_across = 3 if max(map(len, result.names)) <= _SHORT_NAME else 2

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        cells, labels = run.scored.cells.take(rows), run.scored.labels[rows]
        plane = cells.transformed[columns].T
        if not columns:
            plane, titles = _principal_plane(result, result.steps.coordinates(cells))
            axes.set(xlabel=titles[0], ylabel=titles[1], xticks=[], yticks=[])
        elif len(columns) == 1:
            jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(rows))
            plane = np.column_stack([plane, labels + jitter])
            axes.set_yticks([])
            axes.invert_yaxis()
        elif features[1].role == "latitude":
            axes.set_aspect(1 / max(np.cos(np.radians(np.nanmedian(plane[:, 1]))), 0.1), "datalim")
        _scatter(axes, result, plane, labels, run.scored.scores[rows] > 1)
        for axis, feature in zip((axes.xaxis, axes.yaxis), features, strict=False):
            _own_units(axis, feature)
        legend = figure.legend(loc="outside lower center", ncols=n_across, fontsize=8.5)
        for handle in legend.legend_handles:
            handle.set(alpha=1, sizes=[30])  # type: ignore[union-attr]

    caption = "Each point is a row." if len(rows) == n_rows else f"A sample of {len(rows):,} rows."
    if not columns:
        caption += (
            " The map shows the two directions in which rows differ most, with their shares of the "
            "variation; segments that overlap here may still be apart in the others."
        )
    return Plot(
        name, title, draw, caption, (7.5, 4.7 + 0.2 * min(result.k, MOST_SEGMENTS) / n_across)
    )


def heat_map(result: Segmentation, measures: Sequence[Measure]) -> Plot:
    k = min(result.k, MOST_SEGMENTS)
    rows = [(title, apart[:k], texts) for title, texts, apart in measures[:_MOST_COLUMNS]]
    names = [style.label(name, 40) for name in result.names[:k]]
    slanted = k > 5 or any(len(word) > 66 // k for name in names for word in name.split())
    headings = names if slanted else [textwrap.fill(name, 66 // k) for name in names]

    def draw(figure: Figure) -> None:
        axes, values = figure.subplots(), np.array([row[1] for row in rows])
        axes.pcolormesh(
            values, cmap=style.DIVERGING, vmin=-_DEEPEST, vmax=_DEEPEST, edgecolors="w", linewidth=1
        )
        for (y, x), value in np.ndenumerate(values):
            ink = "white" if abs(value) > 0.62 * _DEEPEST else style.INK
            size = min(9, 1.6 * 480 / max(k, 6) / max(len(rows[y][2][x]), 7) * 0.75)
            axes.text(x + 0.5, y + 0.5, rows[y][2][x], ha="center", va="center", c=ink, size=size)
        tilt: dict[str, Any] = {"rotation": 35, "ha": "left", "rotation_mode": "anchor"}
        axes.xaxis.tick_top()
        axes.set_xticks(np.arange(k) + 0.5, headings, size=9, **(tilt if slanted else {}))
        axes.set_yticks(np.arange(len(rows)) + 0.5, [style.label(row[0], 36) for row in rows])
        axes.invert_yaxis()
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)

    return Plot(
        "profiles",
        "What sets each segment apart",
        draw,
        "Medians, means and shares of rows. Red is above the whole table and blue below; the "
        "columns that differ most come first.",
        (7.5, 1.2 + 0.9 * slanted + 0.3 * len(rows)),
    )


def membership_plot(result: Segmentation, run: Run) -> Plot:
    """How surely the rows of a soft method belong to their segments."""

    def draw(figure: Figure) -> None:
        rows, axes = style.shown_rows(len(run.scored.labels)), figure.subplots()
        shares = answer_all(run.points.rows[rows], run.details["soft"], None, True).memberships
        clusters = range(min(result.k, MOST_SEGMENTS))
        axes.hist(
            [shares.max(1)[run.scored.labels[rows] == cluster].clip(0, 1) for cluster in clusters],
            np.linspace(1 / max(shares.shape[1], 2), 1, 26).tolist(),
            histtype="barstacked",
            color=[style.colour(cluster) for cluster in clusters],
            label=[style.label(result.names[cluster], 22) for cluster in clusters],
        )
        axes.set(xlabel="a row's share in its own segment", ylabel="rows")
        figure.legend(loc="outside right upper")

    caption = "Rows near 1 belong to one segment alone; those to the left lie between segments."
    return Plot("memberships", "How surely rows belong", draw, caption, (7.5, 3.2))


def components_plot(result: Segmentation, run: Run, gaussians: Gaussians) -> Plot:
    """A mixture over the two prepared coordinates in which its means differ most."""
    from orebody.cluster.mixture.fit import MixtureOver
    from orebody.report.views.mixture import mixture_plot

    mixture = gaussians.take(np.argsort(result.model.anchor_labels))
    names = [f"{result.steps.names[owner]}, as prepared" for owner in result.steps.owners]
    is_numeric = result.steps.owners < len(result.steps.numeric)
    ranked = np.lexsort(np.array([-mixture.means.var(0), ~is_numeric]))
    pair = int(ranked[0]), int(ranked[1 % len(ranked)])
    over = MixtureOver(mixture, run.points.rows, run.scored.labels, names, pair)
    return mixture_plot(over, result.names)
