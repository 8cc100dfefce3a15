"""k-means, fuzzy c-means, mixtures and k-medoids on rows in parts.

The methods themselves are those of `orebody.cluster`, which run over any `Partitions`. Each step
sends the model to every part, and brings back a summary whose size does not depend on the rows.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from orebody._base.arrays import Array, Seed, generator
from orebody._base.checks import one_of, whole_number
from orebody._base.errors import InputError
from orebody._base.parallel.partitions import Partitions
from orebody._base.text import counted
from orebody._base.trace import Trace
from orebody.cluster.common import blocks as row_blocks
from orebody.cluster.common.blocks import RowBlock
from orebody.cluster.fuzzy.fit import FuzzyClusters, FuzzySettings, fit_fuzzy
from orebody.cluster.kmeans.fit import Means, MeansSettings, fit_means
from orebody.cluster.kmeans.inputs import as_block
from orebody.cluster.kmedoids import clara
from orebody.cluster.kmedoids.fit import Medoids, best_round, given_rows, nearest_medoid
from orebody.cluster.mixture.fit import Mixture, MixtureSettings, fit_mixture
from orebody.cluster.soft import passes
from orebody.distance.metrics import Points, subset
from orebody.distance.spaces import Space, metric_name
from orebody.distributed.data.arrays import Matrix, MatrixPart, OpenMatrix


def _block(rows: MatrixPart, metric: str = "euclidean") -> RowBlock:
    return as_block(rows.x, metric, first_row=rows.first_row)._replace(weights=rows.weights())


def _means_labels(block: RowBlock, fit: Means) -> Array:
    return fit.place(block)


def _soft_labels(block: RowBlock, model: passes.SoftModel) -> Array:
    return passes.answer(block, model).labels


def _memberships(block: RowBlock, model: passes.SoftModel) -> Array:
    return passes.answer(block, model, memberships=True).memberships


def kmeans_in_parts(open_rows: OpenMatrix, settings: MeansSettings) -> tuple[Means, np.dtype]:
    """The fit, and the type of the rows."""
    if settings.metric == "manhattan":
        raise InputError(
            "k-medians (k-means with the manhattan metric) needs each cluster's rows in memory, so "
            "it cannot run on data in parts. KMedoids(metric='manhattan') minimises the same sum."
        )
    with (matrix := open_rows()).job as job:
        kept = matrix.keep(blocks := matrix.parts.map(_block, settings.metric))
        fit = fit_means(kept, matrix.shape[0], settings, job)[0]
        labels = matrix.for_results(blocks, kept).map(_means_labels, replace(fit, trace=None))
        return replace(fit, labels=matrix.per_row(labels, np.int32)), matrix.dtype


def fuzzy_in_parts(open_rows: OpenMatrix, settings: FuzzySettings) -> FuzzyClusters:
    with (matrix := open_rows()).job as job:
        kept = matrix.keep(blocks := matrix.parts.map(_block))
        fit, rows = fit_fuzzy(kept, settings, job), matrix.for_results(blocks, kept)
        labels = matrix.per_row(rows.map(_soft_labels, fit.step), np.int64)
        shares = matrix.per_row(rows.map(_memberships, fit.step), np.float64, len(fit.centres))
    return replace(fit, labels=labels, memberships=shares)


def mixture_in_parts(open_rows: OpenMatrix, settings: MixtureSettings) -> Mixture:
    with (matrix := open_rows()).job as job:
        kept = matrix.keep(blocks := matrix.parts.map(_block))
        fit = fit_mixture(kept, settings, job)
        labels = matrix.for_results(blocks, kept).map(_soft_labels, fit.gaussians)
        return replace(fit, labels=matrix.per_row(labels, np.int64))


def points_of(rows: MatrixPart, space: Space) -> Points:
    """A part's rows for a metric, under their numbers in the whole."""
    points = space.points(rows.finite(), f"The part of X from row {rows.first_row:,}")
    return points._replace(ids=points.ids + rows.first_row)


def medoids_in_parts(
    open_rows: OpenMatrix,
    n_clusters: int,
    metric: str,
    p: float | None,
    method: str,
    init: Any,
    sample_size: int | None,
    random_state: Seed,
    explain: bool,
) -> tuple[Medoids, float, Array]:
    """CLARA's fit, whose `distances` are left empty; its cost; and the medoids' own rows."""
    k = whole_number("n_clusters", n_clusters)
    metric = metric_name(metric, p=p)
    if method not in ("auto", "clara") or metric in ("gower", "precomputed"):
        raise InputError(
            f"method={method!r} with metric={metric!r} needs all the rows in memory. On "
            "data in parts, KMedoids takes method='clara' and any metric but gower and precomputed."
        )
    size = clara.sample_size(k)
    if sample_size is not None:
        size = whole_number("sample_size", sample_size, k)
    rng = generator(random_state, "CLARA")
    with (matrix := open_rows()).job as job:
        space = Space(metric, matrix.shape[1])
        kept = matrix.keep(parts := matrix.parts.map(points_of, space))
        title = f"k-medoids (clara) on {counted(matrix.shape[0], 'row')}, k = {k}"
        trace = Trace(f"{title}, {metric} distance") if explain else None
        start = _start(matrix, kept, space, init, k, rng)
        best, n_steps = best_round(clara.clara(kept, start, size, rng, job), job, trace)
        order = row_blocks.order_by_size(kept.collect(_cluster_sizes, best.medoids))
        centres = subset(best.medoids, order)
        placed = matrix.for_results(parts, kept).map(_medoid_labels, centres)
        labels = matrix.per_row(placed, np.int64)
    fit = Medoids(centres.ids, labels, np.empty(0), "clara", n_steps, space, centres, trace)
    return fit, best.cost, matrix.take(centres.ids)


def _start(
    matrix: Matrix, parts: Partitions[Points], space: Space, init: Any, k: int, rng: Any
) -> Points:
    if not isinstance(init, str):
        ids = given_rows(init, k, matrix.shape[0])
        return space.points(matrix.take(ids))._replace(ids=ids)
    one_of("init", init, ("auto", "random"))
    # A sample keeps its rows' weights, which here carry their numbers.
    drawn = row_blocks.draw_sample(parts.map(_numbered_block), matrix.shape[0], 20 * k, k, rng)
    chosen = row_blocks.random_rows(RowBlock(drawn.rows), k, rng)
    ids = np.asarray(drawn.weights)[chosen] - 1
    return space.points(matrix.take(ids))._replace(ids=ids)


def _numbered_block(points: Points) -> RowBlock:
    return RowBlock(points.rows, points.ids + 1, first_row=int(points.ids[0]))


def _medoid_labels(points: Points, centres: Points) -> Array:
    return nearest_medoid(points, centres, n_jobs=1)[0]


def _cluster_sizes(points: Points, centres: Points) -> tuple[Array, Array]:
    block = RowBlock(points.rows, first_row=int(points.ids[0]))
    return row_blocks.cluster_sizes(block, _medoid_labels(points, centres), len(centres.ids))
