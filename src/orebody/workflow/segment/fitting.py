"""Fitting any method to prepared rows: first to a sample, and then to whatever that left out."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array, generator
from orebody._base.parallel.partitions import Partitions
from orebody._base.parallel.threads import Job
from orebody._base.text import counted
from orebody.cluster.choose_k.choose import KChoice, choose_k
from orebody.cluster.common import blocks
from orebody.cluster.common.numbering import number_by_size
from orebody.cluster.methods.base import Clusterer, Clustering, PartPoints
from orebody.distance.metrics import Points, subset
from orebody.workflow.segment.model import Model

_KS, _MORE_KS = range(2, 13), range(2, 33)


class Fitted(NamedTuple):
    model: Model  # With its largest cluster first.
    labels: Array  # Of every row of the sample, fitted or not.
    clustering: Clustering


def _choose_k(clusterer: Clusterer, points: Points, asked: Sequence[int] | None) -> KChoice:
    name, seed = clusterer.k_chosen_by or clusterer.name, clusterer.seed
    shaping = clusterer.method.options if name == clusterer.name else ()
    options = {option: value for option, value in clusterer.options.items() if option in shaping}
    for ks in [asked] if asked else (_KS, _MORE_KS):
        # A cluster needs a few rows, or the silhouette rewards pairs and lone rows.
        tried = [k for k in ks if k == ks[0] or 3 * k <= len(points.ids)]
        choice = choose_k(
            points, tried, name, random_state=seed, n_jobs=clusterer.n_jobs, **options
        )
        if not choice.more or tried[-1] < ks[-1]:
            break
    return choice


def _fit_best(clusterer: Clusterer, points: Points, ks: Sequence[int] | None) -> Clustering:
    if clusterer.chooses_k:
        return clusterer.fit_best(points, ks)
    found = clusterer.fit(points, (choice := _choose_k(clusterer, points, ks)).k)
    found.details["choice"], found.notes[:0] = choice, choice.notes
    return found


def fit_sample(clusterer: Clusterer, ks: Sequence[int] | None, sample: PartPoints) -> Fitted:
    """Fit the rows that are included, with the best of `ks` or of any k, and label them all."""
    every, included = sample
    rows = np.arange(len(every.ids)) if included is None else np.flatnonzero(included)
    notes = []
    if len(rows) > (most := clusterer.most_rows(every)):
        notes.append(
            f"The clusters were found in a seeded random sample of {most:,} of the "
            f"{len(rows):,} rows, and the other rows were then placed in them."
        )
        rows = np.sort(generator(clusterer.seed, "fitted rows").choice(rows, most, replace=False))
    points = every if len(rows) == len(every.ids) else subset(every, rows)
    if clusterer.finds_k or len(ks or ()) == 1:
        found = clusterer.fit(points, ks[0] if ks else None)
        if ks and clusterer.finds_k:
            name = clusterer.name.upper()
            notes.append(f"k={ks[0]} was not used: {name} finds its own number of clusters.")
        model = Model.of(clusterer, found, points)
    else:
        model = Model.of(clusterer, found := _fit_best(clusterer, points, ks), points)
        reason = found.details["choice"].reason
        notes.append(f"Chose {counted(model.k, 'segment')}. {reason}".strip())
    if points is every and found.labels is not None:
        labels = found.labels.astype(np.int64)
    else:
        labels = model.place(every, clusterer.n_jobs)
    labels, order = number_by_size(labels, model.k)
    found.notes[:0] = notes
    found.details["rows"] = rows
    if points is not every:  # It could not serve again, and would hold a copy of the rows.
        found.details.pop("evidence", None)
    return Fitted(model.renumbered(order), labels, found)


def fit_whole(
    clusterer: Clusterer,
    fit: Fitted,
    sample: Points,
    parts: Partitions[PartPoints],
    n_rows: int,
) -> Fitted:
    """Carry the sample's fit on over every row of the table."""
    with Job("Fitting all the rows", clusterer.n_jobs) as job:
        found = clusterer.refine(fit.clustering, parts, n_rows, job)
    found = replace(found, details=fit.clustering.details | found.details)
    model = Model.of(clusterer, found, subset(sample, found.details["rows"]))
    model = model.renumbered(blocks.order_by_size(parts.collect(_sizes, model)))
    return Fitted(model, model.place(sample, clusterer.n_jobs), found)


def _sizes(part: PartPoints, model: Model) -> tuple[Array, Array]:
    labels = model.place(part.points)
    block = part._replace(included=labels >= 0).block()
    return blocks.cluster_sizes(block, labels.clip(0), model.k)
