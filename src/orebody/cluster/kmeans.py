"""k-means: Lloyd's steps with exact pruning, after a search that leaves poor local optima.

The parts, each with its paper, are in `cluster.means`. A step takes at most O(nkd) time, and a fit
holds 8 bytes a row beside the input. The search runs on a sample of a large table, so its cost
does not grow with n. For clusters that are not compact, or rows with no mean, see the hierarchies,
DBSCAN and k-medoids.
"""

from typing import Any, NamedTuple

import numpy as np

from orebody._base.arrays import Array, Seed, as_matrix, as_weights, generator
from orebody._base.checks import one_of, real_number, whole_number
from orebody._base.partitions import LocalPartitions
from orebody._base.threads import Job
from orebody._base.trace import Trace
from orebody.cluster.blocks import Block, given_centres
from orebody.cluster.distinct import require_distinct_rows
from orebody.cluster.means.fitting import Fitting, Settings
from orebody.cluster.means.rows import as_rows, centre_metric, in_blocks, unit_block
from orebody.distance.metrics import METRICS, finished_array
from orebody.distance.nearest import tracker
from orebody.distance.sparse_rows import require_finite_rows


class KMeansFit(NamedTuple):
    centres: Array
    labels: Array
    inertia: float  # The WSSE; under the other metrics, the sum of the distances.
    n_iter: int  # Steps on all the rows, after any search.
    sizes: Array  # Each cluster's weight.
    metric: str
    trace: Trace | None


def checked_settings(
    n_columns: int,
    n_clusters: int,
    *,
    init: Any = "k-means++",
    n_init: int | str = "auto",
    breathing: bool = True,
    max_iter: int = 300,
    tol: float = 1e-4,
    min_moved: float = 0.0,
    metric: str = "euclidean",
    explain: bool = False,
) -> Settings:
    """The options of a fit, which `KMeans` describes."""
    k = whole_number("n_clusters", n_clusters)
    if isinstance(init, str):
        init = one_of("init", init, ("k-means++", "random"))
    else:
        init = given_centres("init", init, k, n_columns)
    return Settings(
        k,
        init,
        1 if n_init == "auto" else whole_number("n_init", n_init),
        bool(breathing),
        whole_number("max_iter", max_iter),
        real_number("tol", tol),
        real_number("min_moved", min_moved, high=1.0),
        centre_metric(metric),
        bool(explain),
    )


def kmeans(
    x: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    **options: Any,
) -> KMeansFit:
    """Cluster the rows of a dense or sparse matrix. `options` are those of `checked_settings`."""
    rows = as_rows(x)
    settings = checked_settings(rows.shape[1], n_clusters, **options)
    weights, rng = as_weights(sample_weight, rows.shape[0]), generator(random_state)
    if settings.k > rows.shape[0] or not isinstance(settings.init, str):
        require_distinct_rows(rows, settings.k, weights)
    with Job("k-means", n_jobs) as job:
        fit = Fitting(in_blocks(Block(rows, weights), settings.k, job), settings, rng, job).run()
        labels = np.concatenate(fit.labels.collect(np.asarray))
    return KMeansFit(
        fit.centres, labels, fit.inertia, fit.n_iter, fit.sizes, settings.metric, fit.trace
    )


def _placed(block: Block, centres: Array, metric: str, measure: bool) -> tuple[Array, Array]:
    found = tracker(block.rows, metric == "manhattan", block.signal, block.first_row)
    found.follow(centres)
    return found.labels, finished_array(
        METRICS[metric], found.own_raws() if measure else np.empty(0)
    )


def _distances(block: Block, centres: Array, metric: str, out: Array) -> None:
    require_finite_rows(block.rows, block.first_row)
    found = tracker(block.rows, metric == "manhattan", block.signal)
    own = slice(block.first_row, block.first_row + block.n_rows)
    out[own] = finished_array(METRICS[metric], found.all_raws(centres))


def _against(x: Any, centres: Any, metric: str, job: Job) -> tuple[LocalPartitions[Block], Array]:
    rows, k = as_rows(x), len(as_matrix(centres, "centres"))
    blocks = in_blocks(Block(rows), k, job)
    centres = given_centres("centres", centres, k, rows.shape[1])
    return blocks.map(unit_block) if metric == "cosine" else blocks, centres


def nearest_centres(
    x: Any, centres: Any, metric: str = "euclidean", n_jobs: int | None = None, measure: bool = True
) -> tuple[Array, Array]:
    """Each row's nearest centre, the first of any that tie, and with `measure` its distance.

    Under cosine the centres must have length 1, as fitted ones do.
    """
    metric = centre_metric(metric)
    with Job("Finding nearest centres", n_jobs) as job:
        blocks, centres = _against(x, centres, metric, job)
        labels, distances = zip(*blocks.collect(_placed, centres, metric, measure), strict=True)
    return np.concatenate(labels), np.concatenate(distances)


def centre_distances(
    x: Any, centres: Any, metric: str = "euclidean", n_jobs: int | None = None
) -> Array:
    """The distance from each row to each centre, as float32 if the rows are."""
    metric = centre_metric(metric)
    with Job("Measuring distances to centres", n_jobs) as job:
        blocks, centres = _against(x, centres, metric, job)
        last = blocks.parts[-1]
        out = np.empty((last.first_row + last.n_rows, len(centres)), last.rows.dtype)
        blocks.collect(_distances, centres, metric, out)
    return out
