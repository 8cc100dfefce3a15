"""k-means: centres that make the summed squared distance from rows to their nearest least.

This file checks the arguments, finds starts and numbers the clusters; `means/` does the work. By
default the centres are searched for on a weighted sample, and then settled on all the rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from orebody._base.arrays import Array, Seed, as_matrix, as_weights, generator, require_finite
from orebody._base.checks import one_of, real_number, whole_number
from orebody._base.errors import InputError, LimitError
from orebody._base.memory import memory_budget, require_memory
from orebody._base.partitions import Partitions
from orebody._base.text import counted, number
from orebody._base.threads import Job
from orebody._base.trace import Trace
from orebody.cluster import blocks as row_blocks
from orebody.cluster.blocks import SAMPLE_ROWS, Block
from orebody.cluster.distinct import distinct_rows
from orebody.cluster.means import swaps
from orebody.cluster.means.borders import annealed
from orebody.cluster.means.breathing import breathe
from orebody.cluster.means.explain import record_step
from orebody.cluster.means.lloyd import Run, Stopping, lloyd, polished
from orebody.cluster.means.parts import Model, Part, dense, local_blocks
from orebody.cluster.means.seeding import coreset, kmeans_plus_plus
from orebody.cluster.numbering import relabelled
from orebody.cluster.working import record_parameters
from orebody.distance.spaces import metric_name, unit_rows

METRICS = ("euclidean", "cosine", "manhattan")
MOST_CLUSTERS = 2**18

_RANDOM_STARTS = 10
_ROWS_PER_CENTRE = 100
_AMPLE_PASSES = 50  # For each centre: with that many, random swaps need no breathing first.
_PROBED_CELLS = 2**19
_NARROW = 32  # Sparse rows with no more columns than this are faster made dense.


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
        if self.n_init != "auto":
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

    def place(self, block: Block, with_costs: bool = False) -> tuple[Array, Array | None]:
        """The cluster of each prepared row, and if asked its part in the cost."""
        model = Model(self.centres[np.argsort(self.order)], self.metric)
        part = Part(block, len(self.order))
        costs = part.costs(model) / (1 + (self.metric == "cosine")) if with_costs else None
        return relabelled(part.labels(model), self.order), costs

    def assign(
        self, X: Any, n_jobs: int | None = None, with_costs: bool = False
    ) -> tuple[Array, Any]:
        """`place` for a whole matrix."""
        with Job("Placing rows", n_jobs) as job:
            blocks = local_blocks(Block(prepared(X, self.metric)), len(self.order), job, once=True)
            labels, costs = zip(*blocks.collect(self.place, with_costs), strict=True)
        return np.concatenate(labels), np.concatenate(costs) if with_costs else None


def prepared(X: Any, metric: str, first_row: int = 0) -> Any:
    """`X` as a dense or CSR matrix for the kernels; under cosine, with rows of length 1."""
    if hasattr(X, "tocsr"):
        n, d = X.shape
        if metric == "manhattan":
            require_memory(8 * n * d, "k-medians of sparse rows", "Use the cosine metric.")
        elif 8 * n * d > memory_budget() / 2 or (d > _NARROW and X.nnz < n * d / 4):
            return _prepared_sparse(X, metric, first_row)
        X = X.toarray()
    rows = as_matrix(X)
    if metric != "cosine":
        return rows
    require_finite(rows, first_row=first_row)
    return unit_rows(rows, first_row=first_row)


def _prepared_sparse(X: Any, metric: str, first_row: int) -> Any:
    from scipy import sparse

    rows = sparse.csr_array(X, dtype=np.float64, copy=True)
    rows.check_format()  # Kernels check no bounds.
    rows.sum_duplicates()
    squares = rows.multiply(rows).sum(axis=1)
    bad = ~np.isfinite(squares) | ((squares == 0) & (metric == "cosine"))
    if bad.any():  # The dense checks name the cause.
        row = int(bad.argmax())
        prepared(rows[[row]].toarray(), "cosine", first_row + row)
        raise InputError(f"X holds values too large or small to square at row {first_row + row}.")
    if metric == "cosine":
        rows.data /= np.sqrt(squares).repeat(np.diff(rows.indptr))
    return rows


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
    rows = prepared(X, chosen.metric)
    whole = Block(rows, as_weights(sample_weight, rows.shape[0]))
    with Job("Fitting k-means", n_jobs) as job:
        fit, run = fit_means(local_blocks(whole, n_clusters, job), whole.n_rows, chosen, job)
        labels = run.parts.collect(lambda part: relabelled(part.known_labels, fit.order))
    del run
    return replace(fit, labels=np.concatenate(labels))


def fit_means(
    blocks: Partitions[Block], n_rows: int, settings: MeansSettings, job: Job
) -> tuple[Means, Run]:
    """The best run over blocks of `prepared` rows, numbered by size unless centres were given."""
    k, rng, drawn = (
        settings.n_clusters,
        generator(settings.random_state),
        isinstance(settings.init, str),
    )
    size = max(SAMPLE_ROWS, _ROWS_PER_CENTRE * k) if drawn else max(SAMPLE_ROWS // 5, 2 * k)
    sample = row_blocks.sample(blocks, n_rows, size, k, rng)
    variance = _mean_variance(blocks, sample) if drawn or settings.tol else 0.0
    stopping = Stopping(settings.max_iter, settings.tol * variance, settings.min_moved)
    best: tuple[Run, Trace | None] | None = None
    for start, how in _starts(blocks, sample, n_rows, settings, rng, job):
        trace = Trace(f"k-means on {counted(n_rows, 'row')}, k = {k}") if settings.explain else None
        if trace:
            record_parameters(trace, "Start", how, {"centre": start})
        watch = partial(record_step, trace, sample, n_rows) if trace else None
        run = lloyd(blocks, Model(start, settings.metric), stopping, job, watch)
        if best is None or run.cost < best[0].cost:
            best = run, trace
    assert best is not None
    run, trace = polished(best[0]), best[1]
    if not run.account.totals[1].all():
        raise InputError(f"The rows of X differ too little to make {k} clusters; rescale it.")
    order = _largest_first(run) if drawn else np.arange(k)
    costs = run.account.costs[order] / (1 + (settings.metric == "cosine"))
    fit = Means(run.model.centres[order], costs, run.n_steps, settings.metric, order, trace)
    if trace:
        steps = counted(run.n_steps, "step")
        text = f"Stopped by {run.stopped_by} after {steps}, at a cost of {number(fit.cost, 8)}."
        shown = {
            "was": order,
            "size": run.account.totals[0][order],
            "centre": fit.centres,
            "cost": costs,
        }
        record_parameters(trace, "Result", text, shown, always=True)
    return fit, run


def _check_finite(block: Block) -> None:
    require_finite(block.rows, first_row=block.first_row)


def _mean_variance(blocks: Partitions[Block], sample: Block) -> float:
    """The mean variance of a column, by which `tol` is scaled."""
    rows = sample.rows
    if not isinstance(rows, np.ndarray):
        return float((rows.multiply(rows).mean(0) - rows.mean(0) ** 2).mean())
    with np.errstate(all="ignore"):
        probed = rows[:: rows.size // _PROBED_CELLS + 1]
        apart = probed - np.einsum("ij->j", rows, dtype=np.float64) / len(rows)
        variances = np.einsum("ij,ij->j", apart, apart) / len(probed)
    if not np.isfinite(variances.sum()):
        blocks.collect(_check_finite)
        raise InputError("X holds values too large to square; divide it by a constant.")
    return float(row_blocks.tempered(variances, rows).mean())


def _starts(
    blocks: Partitions[Block],
    sample: Block,
    n_rows: int,
    settings: MeansSettings,
    rng: np.random.Generator,
    job: Job,
) -> Iterator[tuple[Array, str]]:
    """The centres that each run starts from, and where they came from."""
    k, metric, init = settings.n_clusters, settings.metric, settings.init
    if not isinstance(init, str):
        centres = row_blocks.given_centres("init", init, k, sample.rows.shape[1])
        yield unit_rows(centres, "init") if metric == "cosine" else centres, "As given."
        return
    n_init = _RANDOM_STARTS if settings.n_init == "auto" else int(settings.n_init)
    if init == "random":
        for _ in range(n_init):
            yield dense(sample.rows[row_blocks.random_rows(sample, k, rng)]), "Random rows."
        return
    is_whole = n_rows <= max(SAMPLE_ROWS, _ROWS_PER_CENTRE * k)
    if not is_whole:
        rough = Model(dense(sample.rows[row_blocks.random_rows(sample, min(k, 16), rng)]), metric)
        weighted = coreset(blocks, sample, n_rows, rough, rng)
        sample = weighted if len(distinct_rows(weighted.rows, k)) == k else sample
    if settings.n_init != "auto":
        for _ in range(n_init):
            yield kmeans_plus_plus(sample, k, rng, job), "Rows chosen by k-means++."
        return
    how = "Found by k-means++ and a search; n_init=1 shows the steps from k-means++ alone."
    yield (
        _searched(sample, Model(kmeans_plus_plus(sample, k, rng, job), metric), is_whole, rng, job),
        how,
    )


def _searched(
    sample: Block, start: Model, is_whole: bool, rng: np.random.Generator, job: Job
) -> Array:
    """Better centres than `start`, by the searches that suit the sample's size."""
    centres, k = start.centres, len(start.centres)
    n_distinct = len(distinct_rows(sample.rows, k + k // 10 + 8))
    plain = (
        start.metric == "euclidean" and isinstance(sample.rows, np.ndarray) and 1 < k < n_distinct
    )
    passes = swaps.affordable(sample, k) if plain else 0
    if passes < _AMPLE_PASSES * k:
        centres = breathe(local_blocks(sample, k, job), start, n_distinct, rng, job)
    if passes:
        return swaps.improved(sample, centres, rng)
    return annealed(sample, centres, rng) if plain and is_whole else centres


def _claims(part: Part, model: Model) -> tuple[Array, Array]:
    return row_blocks.claims(part.block, part.labels(model), len(model.centres))


def _largest_first(run: Run) -> Array:
    sizes = run.account.totals[0]
    if len(np.unique(sizes.astype(np.float32))) == len(sizes):
        return np.argsort(-sizes)
    return row_blocks.size_order(run.parts.collect(_claims, run.model))
