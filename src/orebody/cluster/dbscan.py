"""DBSCAN: clusters are the connected dense regions, and the rest is noise.

Ester, Kriegel, Sander and Xu, "A density-based algorithm for discovering clusters in large spatial
databases with noise", KDD (1996). Time is about O(n log n) in few dimensions and up to O(n² d) in
many. Memory is O(n d) at any eps, since no neighbourhood is stored.

The paper grows one cluster at a time, so a contested border row goes to whichever reaches it
first. Here there are three steps that row order cannot affect: `find_cores`, `connect_cores`, and
`nearest_cores`, which gives each remaining row to its nearest core.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from orebody._base.arrays import Array, as_weights
from orebody._base.checks import real_number, whole_number
from orebody._base.errors import InputError
from orebody._base.text import counted, number
from orebody._base.threads import Job
from orebody._base.trace import Trace
from orebody.cluster.density import grid, tree
from orebody.cluster.density.explain import explain_dbscan
from orebody.cluster.density.knee import knee
from orebody.cluster.numbering import number_by_size
from orebody.distance.duplicates import without_copies
from orebody.distance.kdtree import build_tree
from orebody.distance.metrics import Points, finished, finished_array, subset
from orebody.distance.neighbours import detached, nearest_within, weighted_radii
from orebody.distance.spaces import Space, fit_space

POINT_TYPES = np.array(["noise", "border", "core"])

# Weights become whole multiples of min_samples / 2**this, so their sums ignore row order.
_WEIGHT_BITS = 44
_LONGEST_WEIGHTED_CURVE = 1_000_000


@dataclass(frozen=True)
class DenseClusters:
    """A DBSCAN clustering. Clusters are numbered by size, largest first, and noise is -1."""

    labels: Array
    is_core: Array
    eps: float
    space: Space = field(repr=False)
    cores: Points = field(repr=False)
    k_distances: Array | None = field(repr=False)  # Ascending; measured only to choose eps.
    trace: Trace | None = field(default=None, repr=False)

    @property
    def core_labels(self) -> Array:
        return self.labels[self.is_core]

    @property
    def point_types(self) -> Array:
        return POINT_TYPES[self.is_core.view(np.int8) + (self.labels >= 0)]

    def assign(self, X: Any, n_jobs: int | None = None) -> tuple[Array, Array]:
        """The cluster of each new row, and the distance to its nearest core; see `place`."""
        return place(self.space.points(X), self.cores, self.core_labels, self.eps, n_jobs)


def dbscan(
    X: Any,
    eps: float | str = 0.5,
    min_samples: int = 5,
    *,
    metric: str = "euclidean",
    sample_weight: Any = None,
    explain: bool = False,
    n_jobs: int | None = None,
) -> DenseClusters:
    """Cluster the rows of `X` by density. `DBSCAN` describes the arguments."""
    space, points = fit_space(X, metric)
    n = len(points.ids)
    min_samples, weights = whole_number("min_samples", min_samples), as_weights(sample_weight, n)
    curve = None
    if not isinstance(eps, str):
        eps = real_number("eps", eps, above=True)
    elif eps == "auto":
        curve = k_distances(points, min_samples, weights, n_jobs)
        eps = knee(curve)
    else:
        raise InputError(f"eps={eps!r} must be a number above 0, or 'auto'.")

    with Job("Finding dense regions", n_jobs, 2 * n) as job:
        labels, is_core, cores = label_points(points, eps, min_samples, weights, job)
    labels, _ = number_by_size(labels, None, weights)
    found = DenseClusters(labels, is_core, eps, space, detached(cores, copy=False), curve)
    if not explain:
        return found
    return replace(found, trace=explain_dbscan(points, found, min_samples, weights))


def label_points(
    points: Points, eps: float, min_samples: int, weights: Array | None, job: Job
) -> tuple[Array, Array, Points]:
    """The three steps: labels in no particular order, which points are cores, and those cores."""
    labels = np.full(len(points.ids), -1)
    is_core, is_alone = find_cores(points, eps, min_samples, weights, job)
    cores = subset(points, core_rows := np.flatnonzero(is_core))
    labels[core_rows] = core_labels = connect_cores(cores, eps, job)
    rest = np.flatnonzero(~(is_core | is_alone))
    nearest, _ = nearest_cores(subset(points, rest), cores, eps, job)
    joined = nearest >= 0
    labels[rest[joined]] = core_labels[nearest[joined]]
    return labels, is_core, cores


def place(
    points: Points, cores: Points, core_labels: Array, eps: float, n_jobs: int | None = None
) -> tuple[Array, Array]:
    """The label of each new point's nearest core within `eps`, and the distance to that core.

    Noise gets -1 and infinity. With `eps=math.inf`, every point gets its nearest core.
    """
    distinct, kept = without_copies(cores)
    with Job("Placing rows", n_jobs, len(points.ids)) as job:
        nearest, distances = nearest_cores(points, distinct, eps, job)
    return np.append(core_labels[kept], -1)[nearest], distances


def find_cores(
    points: Points, eps: float, min_samples: int, weights: Array | None, job: Job
) -> tuple[Array, Array]:
    """Which points are cores, and which have no other weight within `eps`, and so are noise.

    A point of zero weight is never a core, so it changes no other point's cluster.
    """
    whole, enough = _whole_weights(weights, min_samples)
    reach = raw_reach(points.metric, eps)
    if cells := grid.fitting_grid(points, reach):
        totals = grid.neighbour_weights(points, cells, reach, whole, enough, job)
    else:
        totals = tree.neighbour_weights(points, reach, whole, enough, job)
    is_core = totals >= enough
    if whole is not None:
        is_core &= whole > 0
    return is_core, ~is_core & (totals == (1 if whole is None else whole))


def connect_cores(cores: Points, eps: float, job: Job) -> Array:
    """A number from 0 for each core, shared by the cores that steps of at most `eps` connect."""
    reach = raw_reach(cores.metric, eps)
    if cells := grid.fitting_grid(cores, reach):
        return grid.components(cores, cells, reach, job)
    return tree.components(cores, reach, job)


def nearest_cores(points: Points, cores: Points, eps: float, job: Job) -> tuple[Array, Array]:
    """The position of each point's nearest core within `eps`, or -1, and the distance to it.

    Among equally near cores, the one with the lower value in the first differing column wins.
    """
    reach, kept = raw_reach(cores.metric, eps), None
    if len(points.ids) and (cells := grid.fitting_grid(cores, reach)):
        cores = subset(cores, kept := grid.near_any(cores, cells, points, job))
    if not len(points.ids) or not len(cores.ids):
        return np.full(len(points.ids), -1), np.full(len(points.ids), np.inf)
    nearest, raws = nearest_within(points, build_tree(cores, job), reach, job, by_coordinates=True)
    if kept is not None:
        nearest = np.append(kept, -1)[nearest]
    return nearest, np.where(nearest < 0, np.inf, finished_array(cores.metric, raws))


def k_distances(
    points: Points, min_samples: int, weights: Array | None = None, n_jobs: int | None = None
) -> Array:
    """In ascending order, the least eps at which each point would be a core.

    With weights, a point takes up a share of the curve to match, as repeats of it would.
    """
    n = len(points.ids)
    whole, enough = _whole_weights(weights, min_samples)
    whole = np.ones(n, np.int64) if whole is None else whole
    if whole.sum(dtype=float) < enough:
        held = counted(n, "row") if weights is None else f"a weight of {number(weights.sum())}"
        raise InputError(
            f"eps cannot be chosen for min_samples={min_samples}, as the data has only {held}; "
            "lower min_samples."
        )
    with Job("Choosing eps", n_jobs, n) as job:
        radii = weighted_radii(build_tree(points, job), whole, enough, job)
    if weights is None:
        return finished_array(points.metric, np.sort(radii))
    order, total = np.argsort(radii), weights.sum()
    length = int(np.clip(total, np.count_nonzero(weights), max(n, _LONGEST_WEIGHTED_CURVE)))
    steps = np.searchsorted(np.cumsum(weights[order]), (np.arange(length) + 0.5) * total / length)
    return finished_array(points.metric, radii[order[steps]])


def raw_reach(metric: int, eps: float) -> float:
    """The largest raw distance whose true distance is at most `eps`."""
    true_distance = finished.py_func  # type: ignore[attr-defined]
    low, high = 0, int(np.float64(math.inf).view(np.int64))  # Floats are ordered as their bits.
    while high - low > 1:
        middle = (low + high) // 2
        if true_distance(metric, float(np.int64(middle).view(np.float64))) <= eps:
            low = middle
        else:
            high = middle
    return float(np.int64(low).view(np.float64))


def _whole_weights(weights: Array | None, min_samples: int) -> tuple[Array | None, int]:
    """Integer weights, and the total that makes a core. Rounding up lets three thirds make one."""
    if weights is None:
        return None, min(min_samples, 2**62)
    shares = np.minimum(weights / min_samples, 1.0)
    return np.ceil(np.ldexp(shares, _WEIGHT_BITS)).astype(np.int64), 2**_WEIGHT_BITS
