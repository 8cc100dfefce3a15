"""`segment` for a table in parts.

The preparation, k and a start are chosen on a stated sample. The clusters are then fitted to all
the rows, and every row counts towards the sizes, shares, differences and anomalies.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.parallel.scale_out import InParts, is_dask, refuse_hierarchy
from orebody._base.parallel.threads import Job
from orebody._base.text import counted
from orebody.cluster.common import blocks as row_blocks
from orebody.cluster.common.blocks import Block
from orebody.cluster.common.numbering import members_of
from orebody.cluster.fuzzy.fit import FuzzySettings, fit_fuzzy
from orebody.cluster.in_parts.centres import refuse_medians
from orebody.cluster.kmeans.fit import MeansSettings, fit_means
from orebody.cluster.kmedoids import clara
from orebody.cluster.kmedoids.fit import best_round
from orebody.cluster.mixture.fit import MixtureSettings, fit_mixture
from orebody.distance.metrics import Points, subset
from orebody.distance.spaces import as_points
from orebody.distributed.data.table import PartitionedTable, open_parts
from orebody.distributed.jobs.segmentation import SegmentationInParts
from orebody.distributed.runtime.lazy import LazyPartitions
from orebody.tables.encoding.categories import match_labels
from orebody.tables.encoding.roles import COUNTS_ROWS, Role
from orebody.tables.source import Source
from orebody.workflow.regress.inputs import MOST_SPELLINGS
from orebody.workflow.segment.anomalies import Spreads
from orebody.workflow.segment.choices import Choices
from orebody.workflow.segment.features import Cells
from orebody.workflow.segment.methods import Fit, Request, fit_method, variance_floors
from orebody.workflow.segment.model import Model
from orebody.workflow.segment.planning import plan
from orebody.workflow.segment.preparation import Preparation
from orebody.workflow.segment.profiles import Profiles, Totals, medians_of, middles_of
from orebody.workflow.segment.result import Run, Scored, Segmentation
from orebody.workflow.segment.segment import settings_of, spreads_of

SAMPLE_ROWS = 100_000
CLUSTER_SAMPLE_ROWS = 20_000  # Of each cluster, for its medians and its spread.


class _Prepared(NamedTuple):
    cells: Cells
    points: Points  # Under their row numbers in the table.
    is_fitted: Array | None = None  # Unless all are.


class _Learnt(NamedTuple):
    fit: Fit  # Its labels are the sample's.
    spreads: Spreads
    medians: Array  # Of each cluster.
    is_sampled: bool  # Whether any cluster was too large to be measured whole.


def segment_parts(
    data: Any, request: Request, given: dict[str, Any], drop_anomalies: bool
) -> SegmentationInParts:
    """`given` are the arguments of `Choices.checked`."""
    _require_method(request)
    table, n_jobs = open_parts(data, n_jobs=request.n_jobs), request.n_jobs
    choices = Choices.checked(table.outline, **given)
    table.require(name for name in table.names if not choices.why_not(name))
    rows = table.sample_rows(SAMPLE_ROWS, request.seed)
    source = table.take(rows)
    amend = partial(_roles_in_whole, table, source, rows, choices)
    steps, cells, merged = plan(source, choices, request.seed, n_jobs, amend)
    sample = _Prepared(cells, steps.points(cells, request.metric, n_jobs))
    prepared = table.parts.map_each(_prepared, table.starts[:-1].tolist(), steps, request.metric)
    parts = prepared.only(np.flatnonzero(np.diff(table.starts)).tolist()).keep()

    learn = partial(_learn, request, steps, rows, table.height)
    learnt, middles = learn(sample, parts), middles_of(steps, cells)
    totals, n_flagged = _totals(parts, steps, learnt, middles)
    if drop_anomalies and n_flagged:
        judges = learnt.fit.model, learnt.spreads
        learnt = learn(_without_anomalies(sample, *judges), parts.map(_without_anomalies, *judges))
        learnt.fit.notes.append(
            f"The clusters were fitted again without {counted(n_flagged, 'anomaly', 'anomalies')}."
        )
        totals, n_flagged = _totals(parts, steps, learnt, middles)

    fit, spreads = learnt.fit, learnt.spreads
    distances = fit.model.distances(sample.points, fit.labels, n_jobs)
    scored = Scored(source, cells, fit.labels, distances, spreads.scores(cells, fit.labels, n_jobs))
    medians = np.hstack([learnt.medians, medians_of(cells, [slice(None)], Job("", 1))])
    on_sample = Segmentation(
        labels=fit.labels,
        names=[f"Segment {cluster}" for cluster in range(fit.model.k)],
        settings=settings_of(choices, request, fit, drop_anomalies),
        notes=[*table.notes, *merged, *fit.notes, *_sampling_notes(table, rows, learnt)],
        steps=steps,
        model=fit.model,
        spreads=spreads,
        profiles=Profiles.of(totals, medians),
        run=Run(scored, sample.points, fit.details, n_flagged),
        trace=fit.trace,
    )
    return SegmentationInParts(on_sample, table, is_dask(data))


def _require_method(request: Request) -> None:
    if request.method in ("agnes", "diana"):
        refuse_hierarchy(InParts())
    if request.method == "dbscan":
        raise InputError(
            "A segmentation by DBSCAN keeps every core row, so it cannot be made from data in "
            "parts. Use kmeans, gmm, fuzzy or pam; or, for a few columns of numbers, ob.DBSCAN."
        )
    if request.method == "kmeans":
        refuse_medians(request.metric, "The method pam with that metric")


def _sampling_notes(table: PartitionedTable, rows: Array, learnt: _Learnt) -> list[str]:
    notes = []
    if len(rows) < table.height:
        notes.append(
            f"A seeded random sample of {len(rows):,} of the {table.height:,} rows decided the "
            "preparation, and gave its counts of gaps and extremes, the medians of all rows, the "
            "plots and the example rows. The clusters were fitted to, and count, every row."
        )
    if learnt.is_sampled:
        notes.append(f"A segment's medians are those of about {CLUSTER_SAMPLE_ROWS:,} of its rows.")
    return notes


def _roles_in_whole(
    table: PartitionedTable,
    sample: Source,
    rows: Array,
    choices: Choices,
    roles: Mapping[str, Role],
) -> dict[str, Role]:
    """What a sample cannot show: a category's rare values, and that a column counts the rows."""
    if len(rows) == table.height:
        return {}
    amended = {}
    coded = [name for name, role in roles.items() if role.categories]
    for name, found in table.categories(coded, choices.exact_text, MOST_SPELLINGS).items():
        if found is not None:
            codes = match_labels(sample.column(name), found.labels, found.exact)
            counts = np.bincount(codes[codes >= 0], minlength=len(found.labels))
            amended[name] = roles[name]._replace(
                categories=found._replace(codes=codes, counts=counts)
            )
    for name, role in roles.items():
        if role.name == "number" and not choices.insist_on(name):
            values = sample.column(name)
            if values.dtype.is_integer() and set(values.cast(pl.Int64) - rows) in ({0}, {1}):
                amended[name] = COUNTS_ROWS
    return amended


def _prepared(part: Source, first_row: int, steps: Preparation, metric: str) -> _Prepared:
    cells = steps.read(part, n_jobs=1)
    points = steps.points(cells, metric, n_jobs=1)
    return _Prepared(cells, points._replace(ids=points.ids + first_row))


def _without_anomalies(part: _Prepared, model: Model, spreads: Spreads) -> _Prepared:
    return part._replace(is_fitted=spreads.scores(part.cells, model.place(part.points, 1), 1) <= 1)


def _fitted_points(part: _Prepared) -> Points:
    if part.is_fitted is None:
        return part.points
    return subset(part.points, np.flatnonzero(part.is_fitted))


def _block(part: _Prepared) -> Block:
    weights = None if part.is_fitted is None else part.is_fitted.astype(np.float64)
    return Block(part.points.rows, weights, first_row=int(part.points.ids[0]))


def _learn(
    request: Request,
    steps: Preparation,
    rows: Array,
    n_rows: int,
    sample: _Prepared,
    parts: LazyPartitions[_Prepared],
) -> _Learnt:
    fitted = np.arange(len(rows)) if sample.is_fitted is None else np.flatnonzero(sample.is_fitted)
    fit = fit_method(request, sample.points, fitted)
    if len(rows) < n_rows:
        with Job("Fitting all the rows", request.n_jobs) as job:
            if request.method == "pam":
                fit = _settled_medoids(fit, request, rows, parts, job)
            else:
                fit = _settled_centres(fit, request, sample.points, parts.map(_block), n_rows, job)
    claims = parts.collect(_claims, fit.model)
    order = row_blocks.order_by_size(claims)
    model, sizes = fit.model.renumbered(order), np.sum([own for own, _ in claims], axis=0)[order]
    fit = fit._replace(model=model, labels=model.place(sample.points, request.n_jobs))

    chances = np.minimum(CLUSTER_SAMPLE_ROWS / np.maximum(sizes, 1), 1)
    drawn, labels = zip(*parts.collect(_drawn, model, chances, request.seed), strict=True)
    cells = Cells(*(np.hstack(arrays) for arrays in zip(*drawn, strict=True)))
    members = members_of(np.concatenate(labels), model.k)
    with Job("Describing segments", request.n_jobs) as job:
        medians = medians_of(cells, members, job)
    return _Learnt(fit, spreads_of(steps, cells, members), medians, bool(chances.min() < 1))


def _settled_centres(
    fit: Fit, request: Request, sample: Points, blocks: LazyPartitions[Block], n_rows: int, job: Job
) -> Fit:
    """The sample's fit, carried on over all the rows."""
    k, start, mixture = fit.model.k, fit.model.anchors.rows, None
    options = {n: v for n, v in fit.options.items() if not n.startswith(("init", "n_init"))}
    options |= {"explain": request.explain, "random_state": request.seed}
    metric, details = options.pop("metric"), dict(fit.details)
    found: Any
    if request.method == "kmeans":
        found = fit_means(blocks, n_rows, MeansSettings(k, start, metric=metric, **options), job)[0]
        centres = found.centres
    elif request.method == "fuzzy":
        details["soft"] = found = fit_fuzzy(blocks, FuzzySettings(k, init=start, **options), job)
        centres = found.centres
    else:
        options = {"reg_covar": variance_floors(sample.rows), **options}
        found = fit_mixture(blocks, MixtureSettings(k, means_init=start, **options), job)
        details["soft"] = mixture = found.gaussians
        centres = mixture.means
    anchors = as_points(centres, metric)
    model = replace(fit.model, anchors=anchors, centres=anchors, mixture=mixture)
    return fit._replace(model=model, details=details, trace=found.trace)


def _settled_medoids(
    fit: Fit, request: Request, rows: Array, parts: LazyPartitions[_Prepared], job: Job
) -> Fit:
    start = fit.model.anchors._replace(ids=rows[fit.model.anchors.ids])
    size = request.options.get("sample_size") or clara.sample_size(fit.model.k)
    rng = np.random.default_rng(request.seed)
    rounds = clara.clara(parts.map(_fitted_points), start, size, rng, job)
    medoids = best_round(rounds, job, fit.trace)[0].medoids
    return fit._replace(model=replace(fit.model, anchors=medoids, centres=medoids))


def _claims(part: _Prepared, model: Model) -> tuple[Array, Array]:
    block = _block(part)._replace(weights=None)
    return row_blocks.cluster_sizes(block, model.place(part.points, 1), model.k)


def _drawn(part: _Prepared, model: Model, chances: Array, seed: int) -> tuple[Cells, Array]:
    labels = model.place(part.points, 1)
    lots = np.random.default_rng([seed, int(part.points.ids[0])]).random(len(labels))
    rows = np.flatnonzero(lots < chances[labels])
    return part.cells.take(rows), labels[rows]


def _part_totals(
    part: _Prepared, steps: Preparation, model: Model, spreads: Spreads, middles: Array
) -> tuple[Totals, int]:
    labels = model.place(part.points, 1)
    totals = Totals.of(steps, part.cells, members_of(labels, model.k), middles, Job("", 1))
    return totals, int(np.count_nonzero(spreads.scores(part.cells, labels, 1) > 1))


def _totals(
    parts: LazyPartitions[_Prepared], steps: Preparation, learnt: _Learnt, middles: Array
) -> tuple[Totals, int]:
    """The sums behind the profiles, and the number of anomalies."""
    found = parts.collect(_part_totals, steps, learnt.fit.model, learnt.spreads, middles)
    return Totals.merge([totals for totals, _ in found]), sum(count for _, count in found)
