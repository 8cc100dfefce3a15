"""AGNES: start from single rows, and merge the two closest clusters until one is left.

Kaufman and Rousseeuw, "Finding Groups in Data" (1990), chapter 5. This file picks the method for
each linkage; the files that it names give their own costs.
"""

from typing import Any

import numpy as np

from orebody._base.arrays import Array
from orebody._base.checks import one_of
from orebody._base.errors import InputError
from orebody._base.parallel.scale_out import refuse_hierarchy
from orebody._base.parallel.threads import Job
from orebody.cluster.hierarchical import boruvka, prim
from orebody.cluster.hierarchical.explain import explain_merges
from orebody.cluster.hierarchical.lance_williams import lance_williams_merges
from orebody.cluster.hierarchical.medoid import medoid_merges
from orebody.cluster.hierarchical.merges import Merges, linkage_matrix, pair_numbers, sorted_edges
from orebody.cluster.hierarchical.result import Hierarchy, checked_cut, cut_hierarchy
from orebody.cluster.hierarchical.ward import centre_merges
from orebody.distance.duplicates import find_copies
from orebody.distance.metrics import Formula, Points, true_distance_array
from orebody.distance.neighbours.kdtree import has_boxes
from orebody.distance.precomputed import square_matrix
from orebody.distance.spaces import as_points, fit_space, metric_name

LINKAGES = ("single", "complete", "average", "centroid", "medoid", "ward")


def linkage(
    X: Any,
    method: str = "single",
    metric: str = "euclidean",
    *,
    p: float | None = None,
    n_jobs: int | None = None,
) -> Array:
    """The tree of merges of the rows of `X`, as a linkage matrix in SciPy's format.

    Parameters
    ----------
    X : array or table
        The rows; with `metric="precomputed"`, their distances, square or condensed.
    method : str
        The distance between two clusters: single, complete, average, centroid, medoid or ward.
    metric : str
        The distance between two rows: any metric of `pairwise_distances`. Ward and centroid linkage
        take only euclidean.
    p : float, optional
        The order of the minkowski metric; 2 by default.
    n_jobs : int, optional
        Threads to use; all cores by default.
    """
    refuse_hierarchy(X)
    method = _check_linkage(method, metric_name(metric, p=p), "method")
    if isinstance(X, np.ndarray) and X.ndim == 1:
        if metric != "precomputed":
            raise InputError(
                "X has one dimension. For a column of values, pass X.reshape(-1, 1); for the "
                "distances of all pairs, as SciPy's pdist gives them, pass metric='precomputed'."
            )
        X = square_matrix(X)
    return _merge_tree(as_points(X, metric, p), method, n_jobs)


def agnes(
    X: Any,
    n_clusters: int | None = 2,
    *,
    linkage: str = "ward",
    metric: str = "euclidean",
    p: float | None = None,
    distance_threshold: float | None = None,
    explain: bool = False,
    n_jobs: int | None = None,
) -> Hierarchy:
    """Build the tree of merges and cut it. `AgglomerativeClustering` describes the arguments."""
    method = _check_linkage(linkage, metric_name(metric, p=p), "linkage")
    space, points = fit_space(X, metric, p)
    cut = checked_cut(points, n_clusters, distance_threshold)
    matrix = _merge_tree(points, method, n_jobs)
    trace = explain_merges(points, matrix, method) if explain else None
    return cut_hierarchy(matrix, cut, space, points, trace)


def _check_linkage(method: object, metric: str, name: str) -> str:
    """The linkage that `method` spells, if it suits the metric."""
    chosen = one_of(name, method, LINKAGES)
    if chosen in ("ward", "centroid") and metric != "euclidean":
        raise InputError(
            f"{chosen.capitalize()} linkage compares means, so it needs metric='euclidean', not "
            f"{metric!r}; for that metric use {name}='average', 'complete', 'single' or 'medoid'."
        )
    return chosen


def _merge_tree(points: Points, method: str, n_jobs: int | None) -> Array:
    with Job("Merging clusters", n_jobs, len(points.ids) - 1) as job:
        if method == "medoid":
            merges = medoid_merges(points, job)
        elif method in ("complete", "average"):
            merges = lance_williams_merges(points, method == "average", job)
        elif method == "single" and not has_boxes(points):
            merges = _shortest_first(prim.spanning_edges(points, job), points.metric)
        else:
            merges = _copies_first(points, method, job)
    if method in ("complete", "average", "ward"):  # Their heights cannot fall, except by rounding.
        np.maximum.accumulate(merges.heights, out=merges.heights)
    return linkage_matrix(merges)


def _copies_first(points: Points, method: str, job: Job) -> Merges:
    """Merge identical rows at height 0, so that the k-d tree sees each once."""
    distinct, kept, sizes, copies, originals = find_copies(points)
    if method == "single":
        edges = boruvka.spanning_tree(distinct, sizes, 1, job).edges
        merges = _shortest_first(edges, points.metric)
    else:
        merges = centre_merges(distinct, sizes * 1.0, method == "ward", job)
    if not len(copies):
        return merges
    order = np.argsort(originals, kind="stable")
    return Merges(
        np.append(originals[order], kept[merges.left]),
        np.append(copies[order], kept[merges.right]),
        np.append(np.zeros(len(copies)), merges.heights),
    )


def _shortest_first(edges: Merges, metric: Formula) -> Merges:
    """A spanning tree's edges, in order, are the merges of single linkage."""
    edges, _ = sorted_edges(edges, pair_numbers(edges.left, edges.right))
    return edges._replace(heights=true_distance_array(metric, edges.heights))
