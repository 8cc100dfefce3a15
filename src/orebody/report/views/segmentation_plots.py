"""The map of a segmentation's rows, and the heat map of its profiles."""

from typing import TYPE_CHECKING, Any

import numpy as np

from orebody._base.arrays import Array
from orebody._base.text import listed, number, percent
from orebody.cluster.mixture.covariances import Gaussians
from orebody.cluster.soft.passes import answer_all
from orebody.report import style
from orebody.report.view import Plot
from orebody.workflow.segment.prepare.features import NumericFeature
from orebody.workflow.segment.prepare.skew import undo_asinh
from orebody.workflow.segment.result import Run, Segmentation
from orebody.workflow.segment.scoring import NOISE

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

MOST_SEGMENTS = 20
_MOST_POINTS = 8000
_MOST_COLUMNS = 24
_DEEPEST = 2.5  # Standard deviations at which the heat map's colour is full.


def _own_units(axis: "Axis", feature: NumericFeature) -> None:
    """Label an axis that holds a column's transformed values with the column's own."""
    scale = feature.asinh_scale
    axis.set_label_text(style.label(feature.name) + " (log scale)" * (scale is not None))
    if scale is not None or feature.is_date:
        axis.set_major_formatter(
            lambda value, _: feature.text(float(undo_asinh(np.array(value), scale)), digits=2)
        )
        axis.get_major_locator().set_params(nbins=5)  # type: ignore[call-arg]


def _principal_plane(result: Segmentation, coordinates: Array) -> tuple[Array, list[str]]:
    """The rows along the two directions in which they vary most, and a title for each."""
    centred = coordinates - coordinates.mean(0)
    variances, directions = np.linalg.eigh(centred.T @ centred)
    plane, titles = np.zeros((len(centred), 2)), ["", ""]
    for axis, direction in enumerate(directions.T[::-1][:2]):
        plane[:, axis] = centred @ direction * np.sign(direction[np.abs(direction).argmax()])
        parts = np.bincount(result.steps.owners, direction**2)
        main = [column for column in np.argsort(-parts)[:2] if parts[column] > parts.max() / 3]
        names = listed(style.label(result.steps.names[column], 20) for column in main)
        titles[axis] = f"mostly {names} ({percent(variances[-1 - axis] / variances.sum())})"
    return plane, titles


def _scatter(axes: "Axes", result: Segmentation, plane: Array, labels: Array, odd: Array) -> None:
    cloud = style.cloud(len(plane))
    for cluster in np.unique(labels):
        name = style.label(result.names[cluster] if cluster >= 0 else NOISE, 22)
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


def row_map(result: Segmentation, run: Run) -> Plot:
    numeric, n_rows = result.steps.numeric, len(run.scored.labels)
    direct = len(numeric) <= 2 and not result.steps.categories
    rows = style.shown_rows(n_rows, _MOST_POINTS)

    def draw(figure: "Figure") -> None:
        axes, cells, labels = (
            figure.subplots(),
            run.scored.cells.take(rows),
            run.scored.labels[rows],
        )
        odd = run.scored.scores[rows] > 1
        if direct and len(numeric) == 1:
            jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(rows))
            _scatter(
                axes, result, np.column_stack([cells.transformed[0], labels + jitter]), labels, odd
            )
            axes.set_yticks([])
            axes.invert_yaxis()
        elif direct:
            _scatter(axes, result, cells.transformed.T, labels, odd)
        else:
            plane, titles = _principal_plane(result, result.steps.coordinates(cells))
            _scatter(axes, result, plane, labels, odd)
            axes.set(xlabel=titles[0], ylabel=titles[1], xticks=[], yticks=[])
        for axis, feature in zip((axes.xaxis, axes.yaxis), numeric if direct else (), strict=False):
            _own_units(axis, feature)
        for handle in figure.legend(loc="outside right upper").legend_handles:
            handle.set(alpha=1, sizes=[30])  # type: ignore[union-attr]

    caption = "Each point is a row." if len(rows) == n_rows else f"A sample of {len(rows):,} rows."
    if not direct:
        caption += (
            " The map shows the two directions in which rows differ most, with their shares of the "
            "variation; segments that overlap here may still be apart in the others."
        )
    return Plot("map", "The segments on a map", draw, caption, (7.5, 4.6))


def heat_map(result: Segmentation) -> Plot:
    steps, profiles, k = result.steps, result.profiles, min(result.k, MOST_SEGMENTS)
    rows = [
        (feature.name, differences[:k], [feature.text(median, 3) for median in medians[:k]])
        for feature, differences, medians in zip(
            steps.numeric, profiles.differences, profiles.medians, strict=True
        )
    ]
    for c, category in enumerate(steps.categories):
        shares, differences = profiles.shares(c)
        marked = np.argsort(-np.abs(differences).max(1), kind="stable")
        telling = np.count_nonzero(np.abs(differences).max(1) > 0.3)
        for label in marked[: np.clip(telling, 1, min(4, category.width))]:
            cells = [f"{number(round(100 * share))}%" for share in shares[label, :k]]
            rows.append(
                (f"{category.name}: {category.labels[label]}", differences[label, :k], cells)
            )
    rows = sorted(rows, key=lambda row: -np.sqrt(np.mean(row[1] ** 2)))[:_MOST_COLUMNS]

    def draw(figure: "Figure") -> None:
        axes, values = figure.subplots(), np.array([row[1] for row in rows])
        axes.pcolormesh(
            values, cmap=style.DIVERGING, vmin=-_DEEPEST, vmax=_DEEPEST, edgecolors="w", linewidth=1
        )
        for (y, x), value in np.ndenumerate(values):
            ink = "white" if abs(value) > 0.62 * _DEEPEST else style.INK
            size = min(9, 1.6 * 480 / max(k, 6) / max(len(rows[y][2][x]), 7) * 0.75)
            axes.text(x + 0.5, y + 0.5, rows[y][2][x], ha="center", va="center", c=ink, size=size)
        names = [style.label(name, 16) for name in result.names[:k]]
        slanted = k * max(map(len, names)) > 55
        tilt: dict[str, Any] = {"rotation": 35, "ha": "left", "rotation_mode": "anchor"}
        axes.xaxis.tick_top()
        axes.set_xticks(np.arange(k) + 0.5, names, **(tilt if slanted else {}))
        axes.set_yticks(np.arange(len(rows)) + 0.5, [style.label(row[0], 28) for row in rows])
        axes.invert_yaxis()
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)

    return Plot(
        "profiles",
        "What sets each segment apart",
        draw,
        "Medians in the table's own units, and shares for categories. Red is above the whole table "
        "and blue below; the columns that differ most come first.",
        (7.5, 0.9 + 0.32 * len(rows)),
    )


def membership_plot(result: Segmentation, run: Run) -> Plot:
    """How surely the rows of a soft method belong to their segments."""

    def draw(figure: "Figure") -> None:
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
