"""From a raw table to segments: prepare, choose k, cluster, then describe.

All is first learnt from a sample, which for a table in memory is every row. If the sample leaves
rows out, the clusters are then fitted to all of them, and all count in the profiles.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from orebody._base.arrays import Array, Seed, generator
from orebody._base.checks import whole_number
from orebody._base.errors import InputError
from orebody._base.parallel.partitions import Partitions
from orebody._base.parallel.scale_out import is_dask
from orebody._base.text import counted, listed
from orebody.cluster.common.numbering import members_of
from orebody.cluster.methods.base import Clusterer, PartPoints, make_clusterer
from orebody.cluster.methods.table import METHODS
from orebody.distance.metrics import Points
from orebody.distance.registry import METRICS
from orebody.distance.spaces import metric_name
from orebody.distributed.data.inputs import Table, in_parts, open_input
from orebody.tables.source import Source
from orebody.workflow.segment.anomalies import Spreads
from orebody.workflow.segment.fitting import Fit, fit_sample, fit_whole
from orebody.workflow.segment.prepare.choices import Choices
from orebody.workflow.segment.prepare.features import Cells
from orebody.workflow.segment.prepare.planning import plan
from orebody.workflow.segment.prepare.preparation import Preparation
from orebody.workflow.segment.profiles import Profiles, Totals, medians_of, middles_of
from orebody.workflow.segment.result import Run, Segmentation
from orebody.workflow.segment.scoring import Scorer

SAMPLE_ROWS = 100_000  # Of a table in parts.
_METRICS = [name for name in METRICS if name != "precomputed"]


def segment(
    table: object,
    k: int | str = "auto",
    method: str = "auto",
    columns: Sequence[str] | None = None,
    exclude: Sequence[str] | None = None,
    scale: str = "auto",
    random_state: Seed = 0,
    *,
    roles: Mapping[str, str] | None = None,
    log: Mapping[str, bool] | None = None,
    weights: Mapping[str, float] | None = None,
    fill: Mapping[str, Any] | None = None,
    cap: bool | None = None,
    exact_text: bool = False,
    drop_anomalies: bool = False,
    explain: bool = False,
    n_jobs: int | None = None,
    **options: Any,
) -> Segmentation:
    """Split the rows of a raw table into segments, deciding how to prepare each column.

    Parameters
    ----------
    table : path, frame or Arrow table
        One row for each thing to be clustered. Every row gets a label. A glob, a very large file
        or a Dask frame is worked on in parts.
    k : int or "auto"
        The number of segments. DBSCAN finds its own.
    method : str
        "auto" chooses among kmeans, ellipses and shapes. The others are pam, agnes, diana, dbscan,
        fuzzy and gmm. An option or a metric that "auto" does not take selects the first method
        that does, and `weights` select kmeans.
    columns, exclude : list of str, optional
        The only columns to use, and columns not to use. A listed column is used even if it
        looks like an id.
    scale : str
        "auto" standardises, takes logs where they help, caps extremes and plays down columns
        that show no sign of groups. standard, minmax, robust and none only scale.
    random_state : int
        The seed for samples and starts.
    roles : dict, optional
        Columns to treat as "number", "date" or "category", whatever they look like.
    log : dict, optional
        True or False for columns that should or should not be put on a log scale.
    weights : dict, optional
        How much columns count, where 1 is usual.
    fill : dict, optional
        A value to impute where a column has none; otherwise missing values follow similar rows.
    cap : bool, optional
        Whether to cap extreme values; by default, only when `scale` is "auto".
    exact_text : bool
        Keep categories apart that differ only in letter case or outer spaces.
    drop_anomalies : bool
        Fit again without the rows that the first fit flags. They still get labels and flags.
    explain : bool
        Record the method's working in `.trace`.
    n_jobs : int, optional
        Threads to use; all cores by default. The result does not depend on it.
    **options
        For the method: `metric`, `linkage`, `eps`, `min_samples`, `m`, `covariance_type` and
        its other parameters. Distances such as `eps` are in prepared units.
    """
    if isinstance(random_state, Integral):
        seed = whole_number("random_state", random_state, least=0)
    else:
        seed = int(generator(random_state, "segment").integers(2**31))
    metric = metric_name(options.pop("metric", "euclidean"), _METRICS, options.pop("p", None))
    clusterer = make_clusterer(method, metric, options, seed, explain, n_jobs)
    if weights and clusterer.name == "auto":  # An ellipse would stretch to undo them.
        clusterer = make_clusterer("kmeans", metric, options, seed, explain, n_jobs)
    n_clusters = None if isinstance(k, str) and k == "auto" else whole_number("k", k)
    if in_parts(table) and not clusterer.runs_in_parts:
        able = [
            name for name, other in METHODS.items() if other.in_parts and name != clusterer.name
        ]
        raise InputError(
            f"{clusterer.name} with the {metric} metric needs all the rows in memory at once, so "
            f"it cannot run on data in parts. Use {listed(able, joiner='or')}, or pass a sample."
        )
    opened = open_input(table, n_jobs=n_jobs)
    choices = Choices.checked(
        opened.outline,
        columns=columns,
        exclude=exclude,
        scale=scale,
        roles=roles,
        log=log,
        weights=weights,
        fill=fill,
        cap=cap,
        exact_text=exact_text,
    )
    data = _prepare(opened, choices, clusterer, is_dask(table))
    clusterer = replace(clusterer, axes=data.steps.axes)
    result = _learn(data, clusterer, n_clusters)
    if drop_anomalies and result.n_anomalies:
        n_dropped = counted(result.n_anomalies, "anomaly", "anomalies")
        result = _learn(data, clusterer, n_clusters, judge=result.without_rows())
        result.notes.append(f"The clusters were fitted again without {n_dropped}.")
    given = {**asdict(choices), "drop_anomalies": drop_anomalies}
    result.settings |= {name: v for name, v in given.items() if v or (name == "cap" and v is False)}
    return result


class _Prepared(NamedTuple):
    cells: Cells
    points: Points  # Under their row numbers in the table.


class _Data(NamedTuple):
    table: Table
    is_dask: bool
    steps: Preparation
    source: Source  # The sample's.
    sample: _Prepared
    parts: Partitions[_Prepared] | None  # Unless the sample is the whole table.
    notes: list[str]


def _prepare(table: Table, choices: Choices, clusterer: Clusterer, lazy: bool) -> _Data:
    table.require(name for name in table.outline.names if not choices.why_not(name))
    rows = table.sample_rows(SAMPLE_ROWS, clusterer.seed)
    source, parts = table.take(rows), None
    steps, cells, notes = plan(table, source, choices, clusterer)
    points = steps.points(cells, clusterer.metric, clusterer.n_jobs)._replace(ids=rows)
    if len(rows) < table.height:
        parts = table.parts.map_each(
            _read_part, table.starts[:-1].tolist(), steps, clusterer.metric
        )
        parts = parts.only(np.flatnonzero(np.diff(table.starts)).tolist()).keep()
        notes.append(
            f"A seeded random sample of {len(rows):,} of the {table.height:,} rows decided the "
            "preparation, and gave its counts of missing and extreme values, the medians, the "
            "plots and the example rows. Every row is placed, and counts in the profiles."
        )
    return _Data(table, lazy, steps, source, _Prepared(cells, points), parts, notes)


def _learn(
    data: _Data, clusterer: Clusterer, k: int | None, judge: Scorer | None = None
) -> Segmentation:
    """Fit and describe the segments, leaving out of the fit the rows that `judge` flags."""
    steps, (cells, points), n_jobs = data.steps, data.sample, clusterer.n_jobs
    fit = fit_sample(clusterer, k, _rows_to_fit(data.sample, judge))
    if data.parts is not None:
        parts = data.parts.map(_rows_to_fit, judge)
        fit = fit_whole(clusterer, fit, points, parts, data.table.height)
    members, middles = members_of(fit.labels, fit.model.k), middles_of(steps, cells)
    names = [f"Segment {cluster}" for cluster in range(fit.model.k)]
    scorer = Scorer(steps, fit.model, Spreads.learn(steps, cells, members), names)
    scored = scorer.judge(data.source, cells, points, fit.labels, n_jobs)
    if data.parts is None:
        totals = Totals.of(steps, cells, members, middles, n_jobs)
        n_anomalies = int(np.count_nonzero(scored.scores > 1))
    else:
        each, counts = zip(*data.parts.collect(_count_part, scorer, middles), strict=True)
        totals, n_anomalies = Totals.merge(each), sum(counts)
    return Segmentation(
        *scorer,
        profiles=Profiles.of(totals, medians_of(cells, members, n_jobs)),
        settings=_method_settings(clusterer, fit),
        notes=[*data.table.notes, *data.notes, *fit.clustering.notes],
        run=Run(data.table, data.is_dask, scored, points, fit.clustering.details, n_anomalies),
        trace=fit.clustering.trace,
    )


def _method_settings(clusterer: Clusterer, fit: Fit) -> dict[str, Any]:
    return {
        **({} if clusterer.finds_k else {"k": fit.model.k}),
        "method": fit.model.method,
        "metric": clusterer.metric,
        **clusterer.options,
        **fit.clustering.options,
        "random_state": clusterer.seed,
    }


def _read_part(part: Source, first_row: int, steps: Preparation, metric: str) -> _Prepared:
    cells = steps.read(part)
    points = steps.points(cells, metric)
    return _Prepared(cells, points._replace(ids=points.ids + first_row))


def _rows_to_fit(part: _Prepared, judge: Scorer | None) -> PartPoints:
    if judge is None:
        return PartPoints(part.points)
    scores = judge.spreads.scores(part.cells, judge.model.place(part.points))
    return PartPoints(part.points, scores <= 1)


def _count_part(part: _Prepared, scorer: Scorer, middles: Array) -> tuple[Totals, int]:
    """The sums behind the profiles, and the number of anomalies."""
    labels = scorer.model.place(part.points)
    totals = Totals.of(scorer.steps, part.cells, members_of(labels, scorer.model.k), middles)
    return totals, int(np.count_nonzero(scorer.spreads.scores(part.cells, labels) > 1))
