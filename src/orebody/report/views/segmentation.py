"""A segmentation: who the segments are, how they were found, and which rows do not fit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from orebody._base.text import counted, listed, number, percent, shortened
from orebody.cluster.auto.search import Choice
from orebody.cluster.choose_k.choose import KChoice
from orebody.cluster.methods.mixture import LikeliestComponent
from orebody.cluster.methods.table import METHODS
from orebody.report import style
from orebody.report.view import Column, Plot, Table, View
from orebody.report.views.segmentation_plots import (
    MOST_SEGMENTS,
    components_plot,
    heat_map,
    membership_plot,
    row_map,
)
from orebody.tables.cells import as_text, off_calendar
from orebody.workflow.segment.result import Run, Segmentation
from orebody.workflow.segment.scoring import NOISE

_SILHOUETTE_ROWS = 3000
_PAGE_ROWS = 200
_BRIEF_SEGMENTS = 6
# Kaufman and Rousseeuw's reading of the mean silhouette.
_SEPARATION = ((0.7, "very distinct"), (0.5, "distinct"), (0.25, "only loosely separated"))


def view(result: Segmentation, example_rows: bool = False) -> View:
    if not example_rows:
        result = replace(result, profiles=result.profiles.without_lone_rows())
    run = result.run
    silhouettes = _silhouettes(run) if run and result.k > 1 else None
    score = float(np.nanmean(silhouettes[0])) if silhouettes else None
    sections: list[Table | Plot] = [_segments(result)]
    if run:
        sections.append(row_map(result, run))
    sections += [heat_map(result), _typical_values(result)]
    if run:
        sections += _example_rows(result, run) if example_rows else []
        sections += _method_plots(result, run)
    if silhouettes:
        from orebody.report.plots.silhouette import silhouette_plot

        sections.append(silhouette_plot(*silhouettes, result.names))
    summary = {
        "rows": result.profiles.sizes[-1],
        "k": result.k,
        "method": result.model.method,
        "silhouette": score,
        "anomalies": result.n_anomalies if run else None,
        "profile": result.profile.to_dicts(),
        "preparation": result.preparation.to_dicts(),
        "settings": result.settings,
    }
    name = run.scored.source.name if run else ""
    return View(
        f"Segments of {name}" if name else "Segments",
        list(_findings(result, score)),
        [*sections, _preparation(result)],
        summary,
        result.settings,
        result.notes,
        result.trace,
    )


def _silhouettes(run: Run) -> tuple[Any, Any] | None:
    from orebody.cluster.quality.silhouette import silhouette_samples
    from orebody.distance.metrics import subset

    rows = style.shown_rows(len(run.scored.labels), _SILHOUETTE_ROWS)
    labels = run.scored.labels[rows]
    if not 1 < len(np.unique(labels[labels >= 0])) < np.count_nonzero(labels >= 0):
        return None
    return silhouette_samples(subset(run.points, rows), labels), labels


def _findings(result: Segmentation, score: float | None) -> Iterator[str]:
    sizes, n_used = result.profiles.sizes, len(result.steps.names)
    yield (
        f"The {sizes[-1]:,} rows fall into {counted(result.k, 'segment')}, found by "
        f"{METHODS[result.model.method].title} on {counted(n_used, 'column')}."
    )
    choice = result.run.details.get("choice") if result.run else None
    if choice is not None and not choice.clear:
        yield "The rows form no clear groups, so these segments are one division among many."
    elif score is not None and result.method != "shapes":  # A ring has a poor silhouette.
        words = next((words for least, words in _SEPARATION if score > least), "not well separated")
        others = [k for k in choice.plausible if k != result.k] if choice is not None else []
        rivals = f" {listed(others, 4, 'or')} segments would fit nearly as well." if others else ""
        yield f"They are {words}: the mean silhouette is {score:.2f}, where 1 is best.{rivals}"
    if isinstance(choice, Choice) and choice.clear and choice.reason:
        yield choice.reason
    if n_noise := sizes[-1] - sizes[:-1].sum():
        yield f"{counted(n_noise, 'row lies', 'rows lie')} in no dense region or segment."
    if result.run and (n_odd := result.n_anomalies):
        share = percent(n_odd / sizes[-1])
        whose = "its" if n_odd == 1 else "their"
        yield f"{counted(n_odd, 'row is', 'rows are')} unusual ({share}): far from {whose} segment."


def _segments(result: Segmentation) -> Table:
    rows = result.profile.select("name", "size", "share", "description").rows()
    sizes = result.profiles.sizes
    if n_noise := int(sizes[-1] - sizes[:-1].sum()):
        rows.append((NOISE, n_noise, n_noise / sizes[-1], "in no dense region"))
    columns = [
        Column("segment"),
        Column("rows", "{:,}".format),
        Column("share", percent),
        Column("what sets it apart"),
    ]
    caption = "In brackets: the segment's median, or the share of its rows."
    return Table("The segments", columns, rows[:_PAGE_ROWS], caption, len(rows), MOST_SEGMENTS)


def _value_text(value: Any) -> str:
    return number(value) if isinstance(value, float) else shortened(str(value), 40)


def _typical_values(result: Segmentation) -> Table:
    shown = [*range(min(result.k, MOST_SEGMENTS)), result.k]
    columns = [Column("column")]
    for cluster in shown[:-1]:
        columns.append(Column(result.names[cluster], _value_text, cluster >= _BRIEF_SEGMENTS))
    columns.append(Column("all rows", _value_text))
    medians = zip(result.steps.numeric, result.profiles.medians[:, -1], strict=True)
    years = {
        feature.name
        for feature, median in medians
        if not feature.is_date and feature.is_year(median)
    }
    rows = [
        (values.name, *(values.round().cast(int) if values.name in years else values).gather(shown))
        for values in result.profiles.typical(result.steps)
    ]
    caption = "Medians in the table's own units; for a category, its commonest value."
    if result.k > _BRIEF_SEGMENTS:
        caption += " The largest segments come first."
    return Table("Typical values", columns, rows, caption, brief_rows=20)


def _original_rows(
    title: str, frame: pl.DataFrame, lead: dict[str, int], names: Sequence[str], caption: str
) -> Table:
    """Rows of `to_polars`, led by the added columns at `lead`, which count from the end."""
    added = [frame.columns[position] for position in lead.values()]
    columns = [Column(title, _value_text) for title in (*lead, *names)]
    cells = [c if off_calendar(c) is None else as_text(c) for c in frame.select(*added, *names)]
    return Table(title, columns, pl.DataFrame(cells).rows(), caption, brief_rows=0)


def _example_rows(result: Segmentation, run: Run) -> Iterator[Table]:
    ids = [decision.column for decision in result.steps.decisions if decision.role == "id"]
    names = [*ids[:1], *(n for n in run.scored.source.names if n in result.steps.names)][:14]
    typical = result.typical_rows(3 if result.k <= 8 else 1).head(3 * MOST_SEGMENTS)
    caption = "The rows nearest the middle of each segment."
    yield _original_rows("Typical rows", typical, {"segment": -4}, names, caption)
    caption = "The rows farthest from their segment, by that segment's own spread."
    unusual = result.unusual_rows(12)
    yield _original_rows("Unusual rows", unusual, {"segment": -4, "why": -1}, names, caption)


def _method_plots(result: Segmentation, run: Run) -> Iterator[Plot]:
    details = run.details
    if isinstance(details.get("choice"), KChoice):
        from orebody.report.views.choose_k import curves_plot

        yield curves_plot(details["choice"])
    if isinstance(choice := details.get("choice"), Choice) and len(choice.scores) > 1:
        from orebody.report.plots.evidence import evidence_plot

        yield evidence_plot(choice)
    if "tree" in details:
        from orebody.report.plots.dendrogram import dendrogram

        yield dendrogram(details["tree"], run.scored.labels[details["rows"]], result.names)
    if details.get("k_distances") is not None:
        from orebody.report.plots.k_distance import k_distance

        yield k_distance(
            details["k_distances"], result.settings["eps"], result.settings["min_samples"]
        )
    if "condensed_tree" in details:
        from orebody.report.views.condensed_tree import condensed_tree_plot

        labels = run.scored.labels[details["rows"]]
        yield condensed_tree_plot(details["condensed_tree"], labels, result.names)
    if "soft" in details:
        yield membership_plot(result, run)
    if isinstance(result.model.placer, LikeliestComponent):
        yield components_plot(result, run, result.model.placer.gaussians)


def _preparation(result: Segmentation) -> Table:
    columns = [
        Column("column"),
        Column("role"),
        Column("weight", "{:g}".format),
        Column("what was done"),
        Column("why"),
    ]
    return Table("How each column was prepared", columns, result.steps.decisions, brief_rows=40)
