"""DIANA: start from one cluster, and split the widest until only single rows are left.

Kaufman and Rousseeuw, "Finding Groups in Data" (1990), chapter 6. `splinter` makes the splits, in
about O(n² d) time and O(n d) memory.
"""

from typing import Any

from orebody.cluster.hierarchical.explain import MOST_MOVES, explain_splits
from orebody.cluster.hierarchical.result import Hierarchy, checked_cut, cut_hierarchy
from orebody.cluster.hierarchical.splinter import split_tree
from orebody.distance.spaces import fit_space


def diana(
    X: Any,
    n_clusters: int | None = 2,
    *,
    metric: str = "euclidean",
    p: float | None = None,
    distance_threshold: float | None = None,
    explain: bool = False,
    n_jobs: int | None = None,
) -> Hierarchy:
    """Build the tree of splits and cut it. `DivisiveClustering` describes the arguments."""
    space, points = fit_space(X, metric, p)
    cut = checked_cut(points, n_clusters, distance_threshold)
    matrix, moves = split_tree(points, n_jobs, MOST_MOVES if explain else 0)
    trace = explain_splits(matrix, moves) if explain else None
    return cut_hierarchy(matrix, cut, space, points, trace)
