"""DBSCAN: clusters are the connected dense regions, and the rest is noise.

Ester, Kriegel, Sander and Xu, "A density-based algorithm for discovering clusters in large spatial
databases with noise", KDD (1996). Time is about O(n log n) in few dimensions and up to O(n² d) in
many. Memory is O(n d) at any eps, since no neighbourhood is stored.

The paper grows one cluster at a time, so a contested border row goes to whichever reaches it
first. Here there are three steps that row order cannot affect: find the cores, connect them,
and give each remaining row to its nearest core.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from orebody._base.arrays import Array, as_weights
from orebody._base.checks import real_number, whole_number
from orebody._base.errors import InputError
from orebody._base.parallel.threads import Job
from orebody._base.text import counted, number
from orebody.cluster.common.numbering import number_by_size
from orebody.cluster.dbscan.choose_eps import choose_eps
from orebody.cluster.dbscan.explain import explain_dbscan
from orebody.cluster.dbscan.graph import label_graph
from orebody.cluster.dbscan.grid import fitting_grid, label_on_grid
from orebody.cluster.dbscan.result import DenseClusters
from orebody.cluster.dbscan.tree import label_on_tree
from orebody.distance.metrics import Points, raw_radius, subset, true_distance_array
from orebody.distance.neighbours.kdtree import build_tree
from orebody.distance.neighbours.search import detach_points, weighted_radii
from orebody.distance.registry import METRICS
from orebody.distance.spaces import Space, fit_space

# Weights become whole multiples of min_samples / 2**this, so their sums ignore row order.
_WEIGHT_BITS = 44
_MOST_WEIGHT = 1e200  # So that sums of weights stay finite.
_LONGEST_WEIGHTED_CURVE = 1_000_000


def dbscan(
    X: Any,
    eps: float | str = 0.5,
    min_samples: int = 5,
    *,
    metric: str = "euclidean",
    p: float | None = None,
    sample_weight: Any = None,
    explain: bool = False,
    n_jobs: int | None = None,
) -> DenseClusters:
    """Cluster the rows of `X` by density. `DBSCAN` describes the arguments."""
    if hasattr(X, "tocsr") and metric == "precomputed":
        return _cluster_graph(X, eps, min_samples, sample_weight, explain)
    space, points = fit_space(X, metric, p)
    n = len(points.ids)
    min_samples, weights = whole_number("min_samples", min_samples), as_weights(sample_weight, n)
    curve = None
    if not isinstance(eps, str):
        eps = real_number("eps", eps, above=True)
    elif eps == "auto":
        eps, curve = _automatic_eps(points, min_samples, weights, n_jobs)
    else:
        raise InputError(f"eps={eps!r} must be a number above 0, or 'auto'.")

    with Job("Finding dense regions", n_jobs, 2 * n) as job:
        labels, is_core = label_points(points, eps, *_whole_weights(weights, min_samples), job)
    labels, _ = number_by_size(labels, None, weights)
    cores = detach_points(subset(points, is_core.nonzero()[0]), copy=False)
    found = DenseClusters(labels, is_core, eps, space, cores, curve)
    if not explain:
        return found
    return replace(found, trace=explain_dbscan(points, found, min_samples, weights))


def _cluster_graph(
    X: Any, eps: float | str, min_samples: int, sample_weight: Any, explain: bool
) -> DenseClusters:
    if explain or isinstance(eps, str):
        raise InputError("Choosing eps and explaining need every distance; pass a dense matrix.")
    n, eps = X.shape[0], real_number("eps", eps, above=True)
    weights = as_weights(sample_weight, n)
    whole, enough = _whole_weights(weights, whole_number("min_samples", min_samples))
    labels, is_core = label_graph(X, eps, whole, enough)
    cores = Points(np.empty((0, n)), np.flatnonzero(is_core), METRICS["precomputed"].formula, 0)
    labels, _ = number_by_size(labels, None, weights)
    return DenseClusters(labels, is_core, eps, Space("precomputed", n), cores, None)


def label_points(
    points: Points, eps: float, weights: Array | None, enough: int, job: Job
) -> tuple[Array, Array]:
    """Labels in no particular order, and which points are cores, given whole `weights`."""
    reach = raw_radius(points.metric, eps)
    if grid := fitting_grid(points, reach):
        return label_on_grid(points, grid, reach, weights, enough, job)
    return label_on_tree(points, reach, weights, enough, job)


def _automatic_eps(
    points: Points, min_samples: int, weights: Array | None, n_jobs: int | None
) -> tuple[float, Array]:
    """The eps that `choose_eps` picks, and the k-distance curve that it started from."""
    n = len(points.ids)
    whole, enough = _whole_weights(weights, min_samples)
    whole = np.ones(n, np.int64) if whole is None else whole
    weights = None if weights is None else np.minimum(weights, _MOST_WEIGHT)
    if whole.sum(dtype=float) < enough:
        held = counted(n, "row") if weights is None else f"a weight of {number(weights.sum())}"
        raise InputError(
            f"eps cannot be chosen for min_samples={min_samples}, as the data has only {held}; "
            "lower min_samples."
        )
    with Job("Measuring k-distances", n_jobs, n) as job:
        radii = weighted_radii(build_tree(points, job), whole, enough, job)
    curve = true_distance_array(points.metric, _in_order(radii, weights))
    radii[whole == 0] = np.inf

    with Job("Choosing eps", n_jobs) as job:

        def sizes_at(eps: float) -> Array:
            cores = (radii <= raw_radius(points.metric, eps)).nonzero()[0]
            if not len(cores):
                return cores
            labels, _ = label_points(subset(points, cores), eps, None, 0, job)
            return np.bincount(labels, None if weights is None else weights[cores])

        return choose_eps(curve, min_samples, sizes_at), curve


def _in_order(radii: Array, weights: Array | None) -> Array:
    """Radii in ascending order, each taking up a share to match its weight, as repeats would."""
    if weights is None:
        return np.sort(radii)
    order, total = np.argsort(radii), weights.sum()
    longest = max(len(radii), _LONGEST_WEIGHTED_CURVE)
    length = int(np.clip(total, np.count_nonzero(weights), longest))
    steps = np.searchsorted(np.cumsum(weights[order]), (np.arange(length) + 0.5) * total / length)
    return radii[order[steps]]


def _whole_weights(weights: Array | None, min_samples: int) -> tuple[Array | None, int]:
    """Integer weights, and the total that makes a core. Rounding up lets three thirds make one."""
    min_samples = min(min_samples, 2**62)
    if weights is None:
        return None, min_samples
    shares = np.minimum(weights / min_samples, 1.0)
    return np.ceil(np.ldexp(shares, _WEIGHT_BITS)).astype(np.int64), 2**_WEIGHT_BITS
