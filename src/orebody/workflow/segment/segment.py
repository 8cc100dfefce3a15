"""From a raw table to segments: prepare, choose k, cluster, then describe."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from numbers import Integral
from typing import Any

import numpy as np

from orebody._base.arrays import Array, Seed, generator
from orebody._base.checks import whole_number
from orebody._base.parallel.scale_out import scaled
from orebody._base.parallel.threads import Job
from orebody._base.text import counted
from orebody.cluster.common.numbering import members_of, number_by_size
from orebody.distributed.data.inputs import in_parts
from orebody.tables.source import open_table
from orebody.workflow.segment.anomalies import Spreads
from orebody.workflow.segment.choices import Choices
from orebody.workflow.segment.features import Cells
from orebody.workflow.segment.methods import Fit, Request, fit_method
from orebody.workflow.segment.planning import SAMPLE_ROWS, plan
from orebody.workflow.segment.preparation import Preparation
from orebody.workflow.segment.profiles import Profiles
from orebody.workflow.segment.result import Run, Scored, Segmentation


def segment(
    table: object,
    k: int | str = "auto",
    method: str = "kmeans",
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
        kmeans, pam, agnes, diana, dbscan, fuzzy or gmm.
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
        A value for a column's gaps, which otherwise follow similar rows.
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
        seed = int(generator(random_state).integers(2**31))
    request = Request.checked(method, k, options, seed, explain, n_jobs)
    given = {
        "columns": columns,
        "exclude": exclude,
        "scale": scale,
        "metric": request.metric,
        "method": request.method,
        "roles": roles,
        "log": log,
        "weights": weights,
        "fill": fill,
        "cap": cap,
        "exact_text": exact_text,
    }
    if in_parts(table):
        return scaled().segment_parts(table, request, given, drop_anomalies)
    source = open_table(table)
    choices = Choices.checked(source, **given)
    steps, cells, merged = plan(source, choices, seed, n_jobs)
    points = steps.points(cells, request.metric, n_jobs)
    fit, members = _numbered(fit_method(request, points, np.arange(cells.n_rows)))
    spreads = spreads_of(steps, cells, members)
    scores = spreads.scores(cells, fit.labels, n_jobs)
    if drop_anomalies and (n_flagged := int((scores > 1).sum())):
        ordinary = scores <= 1
        fit, members = _numbered(fit_method(request, points, np.flatnonzero(ordinary)))
        fit.notes.append(
            f"The clusters were fitted again without {counted(n_flagged, 'anomaly', 'anomalies')}."
        )
        spreads = spreads_of(steps, cells, members)
        scores = spreads.scores(cells, fit.labels, n_jobs)
    with Job("Describing segments", n_jobs) as job:
        profiles = Profiles.learn(steps, cells, members, job)

    distances = fit.model.distances(points, fit.labels, n_jobs)
    return Segmentation(
        labels=fit.labels,
        names=[f"Segment {cluster}" for cluster in range(fit.model.k)],
        settings=settings_of(choices, request, fit, drop_anomalies),
        notes=[*source.notes, *merged, *fit.notes],
        steps=steps,
        model=fit.model,
        spreads=spreads,
        profiles=profiles,
        run=Run(Scored(source, cells, fit.labels, distances, scores), points, fit.details),
        trace=fit.trace,
    )


def settings_of(
    choices: Choices, request: Request, fit: Fit, drop_anomalies: bool
) -> dict[str, Any]:
    """The arguments of `segment` that give this fit."""
    given = {**asdict(choices), "metric": None, "method": None, "drop_anomalies": drop_anomalies}
    settings = {
        "k": fit.model.k,
        "method": request.method,
        **fit.options,
        "random_state": request.seed,
    }
    settings |= {name: value for name, value in given.items() if value}
    if "distance_threshold" in settings or request.method == "dbscan":
        del settings["k"]
    if choices.cap is False:
        settings["cap"] = False
    return settings


def _numbered(fit: Fit) -> tuple[Fit, list[Array]]:
    """The fit with its largest cluster first, and the rows of each cluster."""
    labels, order = number_by_size(fit.labels, fit.model.k)
    members = members_of(labels, fit.model.k)
    return fit._replace(model=fit.model.renumbered(order), labels=labels), members


def spreads_of(steps: Preparation, cells: Cells, members: list[Array]) -> Spreads:
    samples = [cells.take(rows[:: -(-len(rows) // SAMPLE_ROWS) or 1]) for rows in members]
    is_date = [amount.is_date and amount.knee is None for amount in steps.amounts]
    return Spreads.learn(samples, is_date, [len(category.labels) for category in steps.categories])
