"""From a raw table to segments: prepare, choose k, cluster, then describe.

All is first learnt from a sample, which for a table in memory is every row. If the sample leaves
rows out, the clusters are then fitted to all of them, and all count in the profiles.
"""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.parallel.partitions import Partitions
from orebody._base.text import counted
from orebody.cluster.common.numbering import members_of, relabelled
from orebody.cluster.methods.base import Clusterer, PartPoints
from orebody.columns.column_names import names_outcome
from orebody.distance.metrics import Points
from orebody.distributed.data.inputs import InputTable
from orebody.tables.source import Source
from orebody.workflow.segment.anomalies.detector import Detector
from orebody.workflow.segment.describe.portrait import Portrait
from orebody.workflow.segment.describe.profiles import Profiles
from orebody.workflow.segment.describe.totals import Totals, medians_of, middles_of
from orebody.workflow.segment.describe.traits import differ_only_in_size, distinct_traits
from orebody.workflow.segment.describe.words import distinctive_words
from orebody.workflow.segment.fitting import Fitted, fit_sample, fit_whole
from orebody.workflow.segment.matching import Earlier, match
from orebody.workflow.segment.prepare.choices import ColumnChoices
from orebody.workflow.segment.prepare.features import Cells
from orebody.workflow.segment.prepare.planning import plan, plan_described
from orebody.workflow.segment.prepare.preparation import Preparation
from orebody.workflow.segment.result import Segmentation
from orebody.workflow.segment.run import Run
from orebody.workflow.segment.scoring import Scorer, rows_with_place

SAMPLE_ROWS = 100_000  # Of a table in parts.


class SegmentRequest(NamedTuple):
    choices: ColumnChoices
    clusterer: Clusterer
    earlier: Earlier | None
    drop_anomalies: bool
    probabilities: bool


class _Prepared(NamedTuple):
    cells: list[Cells]  # Of the columns that shape the segments, then of any that describe them.
    points: Points  # Under their row numbers in the table.


class Data(NamedTuple):
    request: SegmentRequest
    table: InputTable
    is_dask: bool
    steps: list[Preparation]  # One for each of the `cells`.
    texts: list[str]  # The columns whose words describe the segments.
    source: Source  # The sample's.
    sample: _Prepared
    parts: Partitions[_Prepared] | None  # Unless the sample is the whole table.
    notes: list[str]


def prepare(table: InputTable, request: SegmentRequest, is_dask: bool, in_degrees: bool) -> Data:
    choices, clusterer = request.choices, request.clusterer
    rows = table.sample_rows(SAMPLE_ROWS, clusterer.seed)
    source, parts = table.take(rows), None
    shaping = plan(table, source, choices, clusterer, in_degrees)
    described, texts, notes = plan_described(table, source, choices, clusterer)
    plans = [shaping, described] if described else [shaping]
    steps, notes = [one.steps for one in plans], [*shaping.notes, *notes]
    points = shaping.steps.points(shaping.cells, clusterer.metric, clusterer.n_jobs)
    if len(rows) < table.height:
        starts = table.starts[:-1].tolist()
        parts = table.parts.map_each(_read_part, starts, steps, clusterer.metric)
        parts = parts.only(np.flatnonzero(np.diff(table.starts)).tolist()).keep()
        notes.append(
            f"A seeded random sample of {len(rows):,} of the {table.height:,} rows decided the "
            "preparation, and gave its counts of missing and extreme values, the medians, the "
            "plots and the example rows. Every row is placed, and counts in the profiles."
        )
    request = request._replace(clusterer=replace(clusterer, axes=shaping.steps.axes))
    sample = _Prepared([one.cells for one in plans], points._replace(ids=rows))
    texts = [*shaping.texts, *texts]
    return Data(request, table, is_dask, steps, texts, source, sample, parts, notes)


def learn(data: Data, ks: Sequence[int] | None) -> Segmentation:
    """The segmentation with the best of `ks`, or of any k."""
    result = _describe(data, ks, _fit(data, ks, None))
    if data.request.drop_anomalies and result.n_anomalies:
        n_dropped = counted(result.n_anomalies, "anomaly", "anomalies")
        result = _describe(data, ks, _fit(data, ks, result.without_rows()))
        result.notes.append(f"The clusters were fitted again without {n_dropped}.")
    result.notes += [
        f"{name!r} looks like an outcome, and has helped to shape the segments. To report on it "
        f"alone, pass describe=[{name!r}]."
        for name in result.steps.names
        if names_outcome(name) and not data.request.choices.insist_on(name)
    ]
    if ks is None and differ_only_in_size(result.profiles):
        result.notes.append(
            "The two segments differ mainly in overall size. For finer ones, see the "
            "alternatives, or give a range such as k=range(3, 9) (--k 3-8)."
        )
    return result


def _fit(data: Data, ks: Sequence[int] | None, judge: Scorer | None) -> Fitted:
    """Fit the segments, leaving out the rows that `judge` flags."""
    clusterer, earlier, steps = data.request.clusterer, data.request.earlier, data.steps[0]
    sample = _rows_to_fit(data.sample, steps, clusterer.metric, judge)
    fit = fit_sample(clusterer, ks, sample)
    choice, k = fit.clustering.details.get("choice"), earlier.profiles.k if earlier else 0
    if choice and k != fit.model.k and k in choice.plausible:
        fit = fit_sample(clusterer, [k], sample)
        fit.clustering.notes.append(f"Kept {k} segments, which fit nearly as well as any number.")
    if data.parts is not None:
        parts = data.parts.map(_rows_to_fit, steps, clusterer.metric, judge)
        fit = fit_whole(clusterer, fit, sample.points, parts, data.table.height)
    if (has_place := rows_with_place(steps, clusterer.metric, data.sample.cells[0])) is not None:
        fit.labels[~has_place] = -1
    return fit


def _describe(data: Data, ks: Sequence[int] | None, fit: Fitted) -> Segmentation:
    _, clusterer, earlier, _, probabilities = data.request
    (model, labels, clustering), steps, cells = fit, data.steps[0], data.sample.cells[0]
    members = members_of(labels, model.k)
    notes = [*data.table.notes, *data.notes, *clustering.notes]
    kept: Sequence[str | None] = [None] * model.k
    if earlier:
        order, kept, own_notes = match(earlier, data.source, labels, members)
        model, labels, notes = model.renumbered(order), relabelled(labels, order), notes + own_notes
        members = [members[cluster] for cluster in order]
    scorer = Scorer(steps, model, Detector.learn(steps, cells, labels, model.k, clusterer.seed), [])
    scored = scorer.judge(data.source, cells, data.sample.points, labels, clusterer.n_jobs)
    middles = [*map(middles_of, data.steps, data.sample.cells)]
    if data.parts is None:
        totals = _totals(data.sample, data.steps, labels, model.k, middles, clusterer.n_jobs)
        n_anomalies = int(np.count_nonzero(scored.scores > 1))
    else:
        each, counts = zip(
            *data.parts.collect(_count_part, scorer, data.steps, middles), strict=True
        )
        totals, n_anomalies = [*map(Totals.merge, zip(*each, strict=True))], sum(counts)
    portrait = _portrait(data, totals, labels, members)
    names = portrait.names(kept)
    before = earlier.scorer if earlier else None
    clusterer = replace(clusterer, evidence=clustering.details.get("evidence"))
    run = Run(
        data.table,
        data.is_dask,
        scorer._replace(names=names, probabilities=probabilities, earlier=before),
        scored,
        data.sample.points,
        portrait.profiles,
        n_anomalies,
        clustering.details,
        clusterer,
        ks,
        partial(learn, data._replace(request=data.request._replace(clusterer=clusterer))),
    )
    settings = _settings(data.request, fit)
    return Segmentation(
        steps, model, scorer.detector, names, portrait, settings, notes, run, clustering.trace
    )


def _portrait(data: Data, totals: list[Totals], labels: Array, members: list[Array]) -> Portrait:
    n_jobs, k = data.request.clusterer.n_jobs, len(members)
    profiles, *described = (
        Profiles.of(steps, sums, medians_of(cells, members, n_jobs))
        for steps, cells, sums in zip(data.steps, data.sample.cells, totals, strict=True)
    )
    words: list[list[str]] = [[] for _ in members]
    if data.texts:
        words = distinctive_words([*map(data.source.text, data.texts)], labels, k)
    leading = distinct_traits(profiles, data.sample.cells[0], labels)
    return Portrait(profiles, described[0] if described else None, leading, words)


def _settings(request: SegmentRequest, fit: Fitted) -> dict[str, Any]:
    choices, clusterer, _, drop_anomalies, probabilities = request
    given = {**asdict(choices), "drop_anomalies": drop_anomalies, "probabilities": probabilities}
    return {
        **({} if clusterer.finds_k else {"k": fit.model.k}),
        "method": fit.model.method,
        "metric": clusterer.metric,
        **clusterer.options,
        **fit.clustering.options,
        "random_state": clusterer.seed,
        **{name: v for name, v in given.items() if v or (name == "cap" and v is False)},
    }


def _read_part(part: Source, first_row: int, steps: list[Preparation], metric: str) -> _Prepared:
    cells = [own.read(part) for own in steps]
    points = steps[0].points(cells[0], metric)
    return _Prepared(cells, points._replace(ids=points.ids + first_row))


def _rows_to_fit(
    part: _Prepared, steps: Preparation, metric: str, judge: Scorer | None
) -> PartPoints:
    cells, included = part.cells[0], rows_with_place(steps, metric, part.cells[0])
    if judge:
        ordinary = judge.detector.scores(cells, judge.place(cells, part.points)) <= 1
        included = ordinary if included is None else included & ordinary
    return PartPoints(part.points, included)


def _totals(
    part: _Prepared,
    steps: list[Preparation],
    labels: Array,
    k: int,
    middles: list[Array],
    n_jobs: int | None = None,
) -> list[Totals]:
    each = zip(steps, part.cells, middles, strict=True)
    return [Totals.of(own, cells, labels, k, middle, n_jobs) for own, cells, middle in each]


def _count_part(
    part: _Prepared, scorer: Scorer, steps: list[Preparation], middles: list[Array]
) -> tuple[list[Totals], int]:
    """The sums behind the profiles, and the number of anomalies."""
    labels = scorer.place(part.cells[0], part.points)
    n_anomalies = int(np.count_nonzero(scorer.detector.scores(part.cells[0], labels) > 1))
    return _totals(part, steps, labels, scorer.model.k, middles), n_anomalies
