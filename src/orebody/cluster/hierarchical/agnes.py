"""AGNES: start from single rows, and merge the two closest clusters until one is left.

Kaufman and Rousseeuw, "Finding Groups in Data" (1990), chapter 5. This file picks the method for
each linkage; the files that it names give their own costs.
"""

from typing import Any

import numpy as np

from orebody._base.arrays import Array
from orebody._base.checks import flag, one_of
from orebody._base.errors import InputError
from orebody._base.parallel.memory import require_memory
from orebody._base.parallel.scale_out import refuse_hierarchy
from orebody._base.parallel.threads import Job
from orebody.cluster.hierarchical import boruvka, prim
from orebody.cluster.hierarchical.explain import explain_merges
from orebody.cluster.hierarchical.lance_williams import lance_williams_merges
from orebody.cluster.hierarchical.medoid import medoid_merges
from orebody.cluster.hierarchical.merges import Merges, linkage_matrix, pair_numbers, sorted_edges
from orebody.cluster.hierarchical.result import Hierarchy, checked_cut, cut_hierarchy
from orebody.cluster.hierarchical.ward import BY_MEANS, centre_merges
from orebody.distance.delegated import delegated_metric
from orebody.distance.metrics import Points, true_distance_array
from orebody.distance.neighbours.kdtree import has_boxes
from orebody.distance.pairwise import distance_matrix
from orebody.distance.precomputed import square_matrix
from orebody.distance.spaces import as_points, densified, fit_space, metric_name

LINKAGES = ("single", "complete", "average", "weighted", "centroid", "median", "medoid", "ward")


def linkage(
    X: Any,
    method: str = "single",
    metric: Any = "euclidean",
    optimal_ordering: bool = False,
    *,
    p: float | None = None,
    n_jobs: int | None = None,
) -> Array:
    """The tree of merges of the rows of `X`, as a linkage matrix in SciPy's format.

    Parameters
    ----------
    X : array or table
        The rows, or the distances of all their pairs: as SciPy's `pdist` gives them, or square with
        `metric="precomputed"`.
    method : str
        The distance between two clusters: single, complete, average, weighted, centroid, median,
        medoid or ward.
    metric : str or function
        The distance between two rows: any metric of `pairwise_distances`. Ward, centroid and median
        linkage take only euclidean, and take the result of `pdist` to be so.
    optimal_ordering : bool
        Turn the branches so that neighbouring leaves are as near as can be, by SciPy's slow search.
    p : float, optional
        The order of the minkowski metric; 2 by default.
    n_jobs : int, optional
        Threads to use; all cores by default.
    """
    refuse_hierarchy(X)
    if getattr(X, "ndim", 0) == 1 or (isinstance(X, list | tuple) and X and np.isscalar(X[0])):
        method = one_of("method", method, LINKAGES)
        points = as_points(square_matrix(np.asarray(X)), "precomputed")
    else:
        method = _check_linkage(method, metric, p, "method")
        points = as_points(densified(X) if method in BY_MEANS else X, metric, p)
    matrix = _merge_tree(points, method, n_jobs)
    if not flag("optimal_ordering", optimal_ordering) or len(matrix) < 2:
        return matrix
    from scipy.cluster.hierarchy import optimal_leaf_ordering
    from scipy.spatial.distance import squareform

    require_memory(40 * len(matrix) ** 2, "optimal_ordering", "Leave it out.")
    distances = squareform(distance_matrix(points, points, n_jobs), checks=False)
    return np.asarray(optimal_leaf_ordering(matrix, distances))


def agnes(
    X: Any,
    n_clusters: int | None = 2,
    *,
    linkage: str = "ward",
    metric: Any = "euclidean",
    p: float | None = None,
    distance_threshold: float | None = None,
    connectivity: Any = None,
    explain: bool = False,
    n_jobs: int | None = None,
) -> Hierarchy:
    """Build the tree of merges and cut it. `AgglomerativeClustering` describes the arguments."""
    method = _check_linkage(linkage, metric, p, "linkage")
    space, points = fit_space(densified(X) if method in BY_MEANS else X, metric, p)
    cut = checked_cut(points, n_clusters, distance_threshold)
    if connectivity is None:
        matrix = _merge_tree(points, method, n_jobs)
    elif explain or method == "medoid":
        raise InputError("connectivity cannot be used with explain=True or medoid linkage.")
    else:
        from orebody.cluster.hierarchical.constrained import constrained_merges  # Loads SciPy.

        graph = connectivity(X) if callable(connectivity) else connectivity
        with Job("Merging clusters", n_jobs, len(points.ids) - 1) as job:
            matrix = linkage_matrix(constrained_merges(points, graph, method, job))
    trace = explain_merges(points, matrix, method) if explain else None
    return cut_hierarchy(matrix, cut, space, points, trace)


def _check_linkage(method: object, metric: Any, p: float | None, name: str) -> str:
    """The linkage that `method` spells, if it suits the metric."""
    chosen = one_of(name, method, LINKAGES)
    if chosen in BY_MEANS and (delegated_metric(metric) or metric_name(metric, p=p) != "euclidean"):
        raise InputError(
            f"{chosen.capitalize()} linkage compares means, so it needs metric='euclidean', not "
            f"{metric!r}; for that metric use {name}='average', 'complete', 'single' or 'medoid'."
        )
    return chosen


def _merge_tree(points: Points, method: str, n_jobs: int | None) -> Array:
    with Job("Merging clusters", n_jobs, len(points.ids) - 1) as job:
        if method == "medoid":
            merges = medoid_merges(points, job)
        elif method in BY_MEANS and has_boxes(points):
            merges = centre_merges(points, method, job)
        elif method == "single":
            merges = _single_merges(points, job)
        else:
            merges = lance_williams_merges(points, method, job)
    if method in ("complete", "average", "weighted", "ward"):  # Only rounding lowers their heights.
        np.maximum.accumulate(merges.heights, out=merges.heights)
    return linkage_matrix(merges)


def _single_merges(points: Points, job: Job) -> Merges:
    """A minimum spanning tree's edges, in order, are the merges of single linkage."""
    if has_boxes(points):
        edges = boruvka.spanning_tree(points, 1, job).edges
    else:
        edges = prim.spanning_edges(points, job)
    edges, _ = sorted_edges(edges, pair_numbers(edges.left, edges.right))
    return edges._replace(heights=true_distance_array(points.metric, edges.heights))
