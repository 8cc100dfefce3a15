"""k-means: centres that make the summed squared distance from rows to their nearest least.

This file checks the arguments, finds starts and numbers the clusters. By
default the centres are searched for on a weighted sample, and then settled on all the rows.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from orebody._base.arrays import Array, Seed, generator
from orebody._base.checks import one_of, real_number, whole_number
from orebody._base.errors import InputError, LimitError
from orebody._base.parallel.partitions import LocalPartitions, Partitions
from orebody._base.parallel.threads import Job
from orebody._base.text import counted, number
from orebody._base.trace import Trace
from orebody.cluster.common.blocks import (
    SAMPLE_ROWS,
    RowBlock,
    cluster_sizes,
    dense,
    draw_sample,
    given_centres,
    merge_copies,
    order_by_size,
    random_rows,
    robust_variances,
)
from orebody.cluster.common.distinct import distinct_rows
from orebody.cluster.common.explain import record_parameters
from orebody.cluster.common.numbering import relabelled
from orebody.cluster.kmeans import hartigan
from orebody.cluster.kmeans.annealing import anneal_borders
from orebody.cluster.kmeans.assigners import (
    Assigner,
    assigner,
    kmeans_blocks,
    nearest_centres,
    summed_cost,
)
from orebody.cluster.kmeans.breathing import breathe
from orebody.cluster.kmeans.centroids import PackedCentroids
from orebody.cluster.kmeans.explain import record_step
from orebody.cluster.kmeans.inputs import as_block, refuse_unsquarable, require_finite_rows
from orebody.cluster.kmeans.lloyd import LloydRun, Stopping, correct_rounding, lloyd
from orebody.cluster.kmeans.seeding import coreset, kmeans_plus_plus
from orebody.distance.pairwise import pairwise_distances
from orebody.distance.registry import unit_rows
from orebody.distance.spaces import metric_name

METRICS = ("euclidean", "cosine", "manhattan")
MOST_CLUSTERS = 2**18

_RANDOM_STARTS = 10
_ROUGH_CENTRES = 16
_ROWS_PER_CENTRE = 100
_AMPLE_PASSES = 50  # Per centre. If random swaps can afford that many, breathing is skipped.
_PROBED_CELLS = 2**19
_PILOT_ROWS = 4_000  # Rows enough for the columns' variances, and to draw random starts from.


@dataclass(frozen=True)
class MeansSettings:
    """The parameters of a fit. `KMeans` describes them."""

    n_clusters: int = 8
    init: Any = "k-means++"
    n_init: int | str = "auto"
    max_iter: int = 300
    tol: float = 1e-4
    min_moved: float = 0.0
    metric: str = "euclidean"
    random_state: Seed = 0
    explain: bool = False

    def __post_init__(self) -> None:
        if whole_number("n_clusters", self.n_clusters) > MOST_CLUSTERS:
            raise LimitError(
                f"n_clusters={self.n_clusters:,} is past the limit of {MOST_CLUSTERS:,}."
            )
        if isinstance(self.init, str):
            one_of("init", self.init, ("k-means++", "random"))
        if not (isinstance(self.n_init, str) and self.n_init == "auto"):
            whole_number("n_init", self.n_init)
        whole_number("max_iter", self.max_iter)
        real_number("tol", self.tol)
        real_number("min_moved", self.min_moved, 0, 1)
        object.__setattr__(self, "metric", metric_name(self.metric, METRICS))


@dataclass(frozen=True)
class Means:
    """A k-means clustering. `labels` is None until rows have been placed."""

    centres: Array
    costs: Array  # Each cluster's WSSE, or summed Manhattan or cosine distance.
    n_steps: int
    metric: str
    order: Array = field(repr=False)  # Each cluster's number during the fit, which breaks ties.
    trace: Trace | None = field(repr=False)
    labels: Any = None

    @property
    def cost(self) -> float:
        return float(self.costs.sum())

    def place(self, block: RowBlock, out: Array | None = None) -> Array:
        """The cluster of each row of a block."""
        return relabelled(nearest_centres(block, self._model), self.order, out)

    def assign(self, X: Any, n_jobs: int | None = None) -> Array:
        """The cluster of each row of a matrix."""
        whole = as_block(X, self.metric)
        labels = np.empty(whole.n_rows, np.int32)
        with Job("Placing rows", n_jobs) as job:
            blocks = kmeans_blocks(whole, len(self.order), job, once=True)
            blocks.collect(lambda block: self.place(block, labels[block.span]))
        return labels

    def cost_of(self, X: Any, sample_weight: Any = None, n_jobs: int | None = None) -> float:
        """What `cost` would be for other rows."""
        whole = as_block(X, self.metric, sample_weight)
        with Job("Scoring rows", n_jobs) as job:
            blocks = kmeans_blocks(whole, len(self.order), job, once=True)
            costs = blocks.collect(summed_cost, self._model)
        return sum(costs) / (1 + (self.metric == "cosine"))

    def distances(self, X: Any, n_jobs: int | None = None) -> Array:
        """The distance from each row of a matrix to each centre."""
        block = as_block(X, self.metric) if hasattr(X, "tocsr") else RowBlock(X)
        if block.is_dense:
            return pairwise_distances(block.rows, self.centres, self.metric, n_jobs=n_jobs)
        squares = block.rows @ (-2 * self.centres.T)
        with np.errstate(over="ignore"):
            squares += (block.rows.power(2) @ np.ones(block.rows.shape[1]))[:, None]
        squares += np.einsum("ij,ij->i", self.centres, self.centres)
        if not np.isfinite(np.maximum(squares, 0, out=squares).max()):
            refuse_unsquarable(block)
        return squares / 2 if self.metric == "cosine" else np.sqrt(squares, out=squares)

    @cached_property
    def _model(self) -> PackedCentroids:
        return PackedCentroids.at(self.centres[np.argsort(self.order)], self.metric)


def kmeans(
    X: Any,
    n_clusters: int = 8,
    *,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    **settings: Any,
) -> Means:
    """Cluster the rows of a dense or sparse matrix, and label them."""
    chosen = MeansSettings(n_clusters, **settings)
    whole = as_block(X, chosen.metric, sample_weight)
    with Job("Fitting k-means", n_jobs) as job:
        blocks = kmeans_blocks(whole, n_clusters, job)
        fit, run = fit_means(blocks, whole.n_rows, chosen, job)
        found = run.parts.map(lambda part: (part.known_labels, part.block.span))
        del run  # Its rounded rows are let go before the labels are gathered.
        labels = np.empty(whole.n_rows, np.int32)
        found.collect(lambda own: relabelled(own[0], fit.order, labels[own[1]]))
    return replace(fit, labels=labels)


def fit_means(
    blocks: Partitions[RowBlock], n_rows: int, settings: MeansSettings, job: Job
) -> tuple[Means, LloydRun]:
    """The best run over blocks from `as_block`, numbered by size unless centres were given."""
    k, drawn = settings.n_clusters, isinstance(settings.init, str)
    rng, size = generator(settings.random_state, "k-means"), _sample_size(n_rows, settings)
    if callable(settings.init) and isinstance(blocks, LocalPartitions):
        size = n_rows  # A user's function may pick rows by their numbers.
    sample = draw_sample(blocks, n_rows, size, k, rng)
    variance = _mean_variance(blocks, sample) if drawn or settings.tol else 0.0
    stopping = Stopping(settings.max_iter, settings.tol * variance, settings.min_moved)
    best: tuple[LloydRun, Trace | None] | None = None
    for start, how in _starts(blocks, sample, n_rows, settings, rng, job):
        trace = Trace(f"k-means on {counted(n_rows, 'row')}, k = {k}") if settings.explain else None
        if trace:
            record_parameters(trace, "Start", how, {"centre": start})
        watch = partial(record_step, trace, sample, n_rows) if trace else None
        run = lloyd(
            blocks.map(assigner, k),
            PackedCentroids.at(start, settings.metric),
            stopping,
            job,
            watch,
        )
        if best is None or run.cost < best[0].cost:
            best = run, trace
    assert best is not None
    run, trace = correct_rounding(best[0]), best[1]
    if not run.summary.totals[1].all():
        raise InputError(f"The rows of X differ too little to make {k} clusters; rescale it.")
    order = _largest_first(run) if drawn else np.arange(k)
    costs = run.summary.costs[order] / (1 + (settings.metric == "cosine"))
    fit = Means(run.model.centres[order], costs, run.n_steps, settings.metric, order, trace)
    if trace:
        steps = counted(run.n_steps, "step")
        text = f"Stopped by {run.stopped_by} after {steps}, at a cost of {number(fit.cost, 8)}."
        sizes = run.summary.totals[0][order]
        shown = {"was": order, "size": sizes, "centre": fit.centres, "cost": costs}
        record_parameters(trace, "Result", text, shown, always=True)
    return fit, run


def _searched_rows(k: int) -> int:
    return max(SAMPLE_ROWS, _ROWS_PER_CENTRE * k)


def _sample_size(n_rows: int, settings: MeansSettings) -> int:
    """Starts are drawn from all the rows of a table that is small enough to be searched whole."""
    k, drawn = settings.n_clusters, isinstance(settings.init, str)
    if drawn and n_rows <= _searched_rows(k):
        return n_rows
    is_used = drawn or callable(settings.init) or settings.tol or settings.explain
    return max(_PILOT_ROWS if is_used else 0, 4 * k)


def _mean_variance(blocks: Partitions[RowBlock], sample: RowBlock) -> float:
    """The mean variance of a column, by which `tol` is scaled."""
    rows = sample.rows
    with np.errstate(all="ignore"):
        if sample.is_dense:
            probed = rows[:: rows.size // _PROBED_CELLS + 1]
            apart = probed - np.einsum("ij->j", rows, dtype=np.float64) / len(rows)
            variances = np.einsum("ij,ij->j", apart, apart) / len(probed)
        else:
            variances = _sparse_variances(rows)
    if not np.isfinite(variances.sum()):
        blocks.collect(require_finite_rows)
        refuse_unsquarable()
    variances = robust_variances(variances, rows) if sample.is_dense else variances
    return float(variances.mean())


def _sparse_variances(rows: Any) -> Array:
    (n, d), columns = rows.shape, rows.indices
    means = np.bincount(columns, rows.data, d) / n
    stored = np.bincount(columns, (rows.data - means[columns]) ** 2, d)
    return (stored + (n - np.bincount(columns, minlength=d)) * means**2) / n


def _starts(
    blocks: Partitions[RowBlock],
    sample: RowBlock,
    n_rows: int,
    settings: MeansSettings,
    rng: np.random.Generator,
    job: Job,
) -> list[tuple[Array, str]]:
    """The centres that each run starts from, and where they came from."""
    k, metric, init = settings.n_clusters, settings.metric, settings.init
    attempts = range(_RANDOM_STARTS if settings.n_init == "auto" else int(settings.n_init))
    if not isinstance(init, str):
        given, d = [init], sample.rows.shape[1]
        if callable(init):
            state = np.random.RandomState(rng.integers(2**32))
            given = [init(sample.rows, k, random_state=state) for _ in attempts]
        starts = [given_centres("init", centres, d, k) for centres in given]
        return [(unit_rows(c, "init") if metric == "cosine" else c, "As given.") for c in starts]
    if init == "random":
        return [(_random_centres(sample, k, rng), "Random rows.") for _ in attempts]
    if not (is_whole := n_rows <= _searched_rows(k)):
        rough = PackedCentroids.at(_random_centres(sample, min(k, _ROUGH_CENTRES), rng), metric)
        weighted = coreset(blocks, sample, _searched_rows(k) / n_rows, rough, rng)
        sample = weighted if len(distinct_rows(weighted.rows, k)) == k else sample
    if settings.n_init != "auto":
        how = "Rows chosen by k-means++."
        return [(kmeans_plus_plus(sample, k, rng, job), how) for _ in attempts]
    how = "Found by k-means++ and a search; n_init=1 shows the steps from k-means++ alone."
    if sample.is_dense and hartigan.affordable_passes(sample, k):
        sample = merge_copies(sample)  # Copies of a row must move together.
    start = PackedCentroids.at(kmeans_plus_plus(sample, k, rng, job), metric)
    return [(_improve_start(sample, start, is_whole, rng, job), how)]


def _random_centres(sample: RowBlock, k: int, rng: np.random.Generator) -> Array:
    return dense(sample.rows[random_rows(sample, k, rng)])


def _improve_start(
    sample: RowBlock, start: PackedCentroids, is_whole: bool, rng: np.random.Generator, job: Job
) -> Array:
    """Better centres than `start`, by the searches that suit the sample's size."""
    centres, k = start.centres, len(start.centres)
    n_distinct = len(distinct_rows(sample.rows, k + k // 10 + 8))
    movable = start.metric == "euclidean" and sample.is_dense and 1 < k < n_distinct
    passes = hartigan.affordable_passes(sample, k) if movable else 0
    if passes < _AMPLE_PASSES * k:
        centres = breathe(kmeans_blocks(sample, k, job), start, n_distinct, rng, job)
    if passes:
        return hartigan.random_swaps(sample, centres, rng)
    return anneal_borders(sample, centres, rng) if movable and is_whole else centres


def _cluster_sizes(part: Assigner, model: PackedCentroids) -> tuple[Array, Array]:
    return cluster_sizes(part.block, part.labels(model), len(model.centres))


def _largest_first(run: LloydRun) -> Array:
    sizes = run.summary.totals[0]
    if len(np.unique(sizes.astype(np.float32))) == len(sizes):  # No tie needs the rows' order.
        return np.argsort(-sizes)
    return order_by_size(run.parts.collect(_cluster_sizes, run.model))
