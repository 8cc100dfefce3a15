"""A segmentation: who the segments are, how they were found, and which rows do not fit."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from orebody._base.display import style
from orebody._base.display.view import Plot, Table, View
from orebody.cluster.auto.search import Choice
from orebody.cluster.choose_k.choose import KChoice
from orebody.cluster.methods.mixture import LikeliestComponent
from orebody.report.plots.evidence import evidence_plot
from orebody.report.plots.k_distance import k_distance
from orebody.report.plots.silhouette import silhouette_plot
from orebody.report.plots.splits import splits_plot
from orebody.report.views.segmentation import plots, tables
from orebody.report.views.segmentation.findings import findings
from orebody.report.views.segmentation.measures import measures_of
from orebody.workflow.segment.alternatives import Alternative, as_frame
from orebody.workflow.segment.describe.traits import differ_only_in_size
from orebody.workflow.segment.result import Segmentation
from orebody.workflow.segment.run import Run

_SILHOUETTE_ROWS = 3000


def view(result: Segmentation, example_rows: bool = False, quick: bool = False) -> View:
    """A `quick` view compares other values of k only if they were asked for, or are needed."""
    if not example_rows:
        result = replace(result, portrait=result.portrait.without_lone_rows())
    run = result.run
    silhouettes = _silhouettes(run) if run and result.k > 1 else None
    score = float(np.nanmean(silhouettes[0])) if silhouettes else None
    alternatives = []
    if run and run.k_was_chosen and (not quick or run.ks or differ_only_in_size(result.profiles)):
        alternatives = run.alternatives
    sections = [*_about_segments(result, example_rows), *_about_k(result, alternatives)]
    if run:
        sections += _method_plots(result, run)
    if silhouettes:
        sections.append(silhouette_plot(*silhouettes, result.names))
    summary = {
        "rows": result.profiles.sizes[-1],
        "k": result.k,
        "method": result.model.method,
        "silhouette": score,
        "anomalies": result.n_anomalies if run else None,
        "profile": result.profile.to_dicts(),
        "rules": result.rules.to_dicts(),
        "outcomes": own.averages().to_dicts() if (own := result.portrait.described) else [],
        "alternatives": as_frame(alternatives).to_dicts(),
        "preparation": result.preparation.to_dicts(),
        "settings": result.settings,
    }
    name = run.scored.source.name if run else ""
    return View(
        f"Segments of {name}" if name else "Segments",
        list(findings(result, score, alternatives)),
        [*sections, tables.preparation(result)],
        summary,
        result.settings,
        result.notes,
        result.trace,
    )


def _about_segments(result: Segmentation, example_rows: bool) -> Iterator[Table | Plot]:
    run = result.run
    yield tables.segments(result)
    yield from tables.outcomes(result)
    if (rules := tables.rules(result)).rows:
        yield rules
    if run and run.moves is not None and (moves := tables.moves(result)).rows:
        yield moves
    if run:
        yield from plots.row_maps(result, run)
    if measures := [m for own in result.portrait.all_profiles[::-1] for m in measures_of(own)]:
        yield plots.heat_map(result, measures)
        yield tables.side_by_side(result, measures)
    yield from tables.amounts(result)
    if run and example_rows:
        yield from tables.example_rows(result, run)


def _about_k(result: Segmentation, alternatives: list[Alternative]) -> Iterator[Table | Plot]:
    if len(alternatives) > 1:
        yield tables.alternatives(alternatives)
        placed = np.min([one.labels for one in alternatives], axis=0) >= 0
        divisions = [one.labels[placed] for one in alternatives]
        yield splits_plot(divisions, [one.k for one in alternatives], result.k)


def _silhouettes(run: Run) -> tuple[Any, Any] | None:
    from orebody.cluster.quality.silhouette import silhouette_samples
    from orebody.distance.metrics import subset

    rows = style.shown_rows(len(run.scored.labels), _SILHOUETTE_ROWS)
    labels = run.scored.labels[rows]
    if not 1 < len(np.unique(labels[labels >= 0])) < np.count_nonzero(labels >= 0):
        return None
    return silhouette_samples(subset(run.points, rows), labels), labels


def _method_plots(result: Segmentation, run: Run) -> Iterator[Plot]:
    details = run.details
    if isinstance(details.get("choice"), KChoice):
        from orebody.report.views.choose_k import curves_plot

        yield curves_plot(details["choice"])
    if isinstance(choice := details.get("choice"), Choice) and len(choice.scores) > 1:
        yield evidence_plot(choice)
    if "tree" in details:
        from orebody.report.plots.dendrogram import dendrogram

        yield dendrogram(details["tree"], run.scored.labels[details["rows"]], result.names)
    if details.get("k_distances") is not None:
        yield k_distance(
            details["k_distances"], result.settings["eps"], result.settings["min_samples"]
        )
    if "condensed_tree" in details:
        from orebody.report.views.condensed_tree import condensed_tree_plot

        labels = run.scored.labels[details["rows"]]
        yield condensed_tree_plot(details["condensed_tree"], labels, result.names)
    if "soft" in details:
        yield plots.membership_plot(result, run)
    if isinstance(result.model.placer, LikeliestComponent):
        yield plots.components_plot(result, run, result.model.placer.gaussians)
