"""HDBSCAN: DBSCAN at every eps at once, keeping the clusters that last longest.

Campello, Moulavi and Sander, "Density-based clustering based on hierarchical density estimates",
PAKDD (2013). It is single linkage under mutual reachability, on the exact spanning tree from
`boruvka`. Time is about O(n log n) in few dimensions and O(n² d) in many; memory is O(n d).

Mutual reachabilities often tie, since all the short edges of a sparse row are as long as its core
distance. Of two such edges, that between the nearer rows holds longer, and edges that tie in this
too are cut together. So the clusters do not depend on the order of the rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from orebody._base.arrays import Array
from orebody._base.checks import flag, one_of, real_number, whole_number
from orebody._base.errors import InputError
from orebody._base.parallel.threads import Job
from orebody._base.text import counted
from orebody._base.trace import Trace
from orebody.cluster.common.numbering import members_of
from orebody.cluster.hdbscan.condense import SELECTIONS, FlatClusters, Selection, flat_clusters
from orebody.cluster.hdbscan.explain import explain_hdbscan
from orebody.cluster.hierarchical.boruvka import spanning_tree
from orebody.cluster.hierarchical.merges import linkage_matrix, sorted_edges
from orebody.cluster.kmedoids.pam import build
from orebody.cluster.kmedoids.swaps import MedoidProblem
from orebody.distance.metrics import Points, subset, true_distance_array
from orebody.distance.neighbours.search import RowIndex, detach_points
from orebody.distance.spaces import Space, fit_space


@dataclass(frozen=True)
class StableClusters:
    """An HDBSCAN clustering. Clusters are numbered by size, largest first, and noise is -1."""

    flat: FlatClusters
    core_distances: Array
    linkage_matrix: Array = field(repr=False)
    space: Space = field(repr=False)
    fitted: RowIndex = field(repr=False)
    trace: Trace | None = field(repr=False)

    @cached_property
    def row_reaches(self) -> Array:
        """How near a new row must be to each fitted row to join its cluster; -1 for noise."""
        return np.append(self.flat.reaches, -1).take(self.flat.labels)

    def centroids(self, rows: Any) -> Array:
        """Each cluster's mean of the fitted `rows`, weighted by their probabilities."""
        means = [weights @ rows[own] / weights.sum() for own, weights in self._members()]
        return np.reshape(means, (-1, rows.shape[1]))

    def medoid_rows(self, points: Points, n_jobs: int | None = None) -> Array:
        """For each cluster, the one of `points` with the least weighted distance to the others."""
        found = []
        with Job("Finding medoids", n_jobs) as job:
            for own, weights in self._members():
                problem = MedoidProblem(subset(points, own), weights, job)
                found.append(own[next(build(problem, 1)).row])
        return np.array(found, np.int64)

    def _members(self) -> Iterator[tuple[Array, Array]]:
        for own in members_of(self.flat.labels, len(self.flat.reaches)):
            yield own, self.flat.probabilities[own]

    def assign(self, X: Any, n_jobs: int | None = None) -> Array:
        """The cluster of each new row's nearest fitted row, unless that is out of reach."""
        nearest, distances = self.fitted.nearest(self.space.points(X), n_jobs)
        return np.where(distances <= self.row_reaches[nearest], self.flat.labels[nearest], -1)


def hdbscan(
    X: Any,
    min_cluster_size: int = 5,
    min_samples: int | None = None,
    *,
    metric: str = "euclidean",
    p: float | None = None,
    cluster_selection_method: str = "eom",
    cluster_selection_epsilon: float = 0.0,
    max_cluster_size: int | None = None,
    allow_single_cluster: bool = False,
    explain: bool = False,
    n_jobs: int | None = None,
) -> StableClusters:
    """Cluster the rows of `X` by density. `HDBSCAN` describes the arguments."""
    min_size = whole_number("min_cluster_size", min_cluster_size, least=2)
    min_samples = min_size if min_samples is None else whole_number("min_samples", min_samples)
    if hasattr(X, "tocsr") and metric == "precomputed":
        raise InputError("HDBSCAN needs every distance, so a precomputed matrix must be dense.")
    space, points = fit_space(X, metric, p)
    n = len(points.ids)
    largest = n if max_cluster_size is None else whole_number("max_cluster_size", max_cluster_size)
    selection = Selection(
        one_of("cluster_selection_method", cluster_selection_method, SELECTIONS) == "eom",
        float(real_number("cluster_selection_epsilon", cluster_selection_epsilon)),
        min(largest, n),
        flag("allow_single_cluster", allow_single_cluster),
    )
    if n == 1:
        raise InputError("X has only 1 sample; it needs more rows.")
    if min_samples > n:
        raise InputError(
            f"min_samples, which is min_cluster_size unless given, is {min_samples:,}, but the "
            f"data has only {counted(n, 'row')}; lower it."
        )
    with Job("Linking dense regions", n_jobs, n - 1) as job:
        tree = spanning_tree(points, min_samples, job)
    edges, order = sorted_edges(tree.edges, tree.distances)
    rises = (np.diff(edges.heights) != 0) | (np.diff(tree.distances.take(order)) != 0)
    edges = edges._replace(heights=true_distance_array(points.metric, edges.heights))
    matrix, levels = linkage_matrix(edges), np.append(False, rises).cumsum(dtype=np.int32)
    flat = flat_clusters(matrix, levels, min(min_size, n + 1), selection)
    cores = true_distance_array(points.metric, tree.cores)
    trace = explain_hdbscan(flat, cores, edges, min_size, min_samples) if explain else None
    return StableClusters(flat, cores, matrix, space, RowIndex(detach_points(points)), trace)
