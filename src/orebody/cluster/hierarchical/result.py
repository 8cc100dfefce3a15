"""A tree cut into clusters: the result of both AGNES and DIANA."""

from dataclasses import dataclass, field
from typing import Any

from orebody._base.arrays import Array
from orebody._base.checks import real_number, whole_number
from orebody._base.errors import InputError
from orebody._base.text import counted, listed, number
from orebody._base.trace import Trace
from orebody.cluster.common.distinct import require_distinct_rows
from orebody.cluster.hierarchical.merges import as_linkage_matrix, coefficient, cut_labels
from orebody.distance.metrics import Points
from orebody.distance.neighbours.search import RowIndex, detach_points
from orebody.distance.spaces import Space

_Cut = tuple[int, float | None]  # A number of clusters, and a height that overrides it.


@dataclass(frozen=True)
class Hierarchy:
    """A tree and one cut of it. Clusters are numbered by size, largest first."""

    linkage_matrix: Array = field(repr=False)
    labels: Array
    coefficient: float
    space: Space = field(repr=False)
    fitted: RowIndex = field(repr=False)
    trace: Trace | None = field(repr=False)

    def assign(self, X: Any, n_jobs: int | None = None) -> tuple[Array, Array]:
        """The cluster of each new row, and the distance to its nearest fitted row."""
        nearest, distances = self.fitted.nearest(self.space.points(X), n_jobs)
        return self.labels[nearest], distances


def cut_tree(
    linkage_matrix: Any, n_clusters: int | None = None, height: float | None = None
) -> Array:
    """A cluster number for each row of a tree, largest cluster first.

    Parameters
    ----------
    linkage_matrix : array
        A tree in SciPy's format, from `linkage` or an estimator's `linkage_matrix_`.
    n_clusters : int, optional
        Undo the last merges until exactly this many clusters stand, whatever heights tie.
    height : float, optional
        Instead, undo each merge at or above this height, and those that rest on one.
    """
    matrix = as_linkage_matrix(linkage_matrix)
    if (n_clusters is None) == (height is None):
        raise InputError("Give either n_clusters or height, to say where the tree is cut.")
    if height is not None:
        return cut_labels(matrix, 0, real_number("height", height))
    if (count := whole_number("n_clusters", n_clusters)) > len(matrix) + 1:
        raise InputError(f"n_clusters={count} is more than the tree's {len(matrix) + 1:,} rows.")
    return cut_labels(matrix, count)


def checked_cut(points: Points, n_clusters: int | None, distance_threshold: float | None) -> _Cut:
    """The cut that a fit's arguments ask for. A threshold overrides the default count, 2."""
    if distance_threshold is None:
        require_distinct_rows(points.rows, count := whole_number("n_clusters", n_clusters))
        return count, None
    if n_clusters is not None and whole_number("n_clusters", n_clusters) != 2:
        raise InputError("Give n_clusters or distance_threshold, not both; the other can be None.")
    return 0, real_number("distance_threshold", distance_threshold)


def cut_hierarchy(
    matrix: Array, cut: _Cut, space: Space, points: Points, trace: Trace | None
) -> Hierarchy:
    """The finished result of a fit."""
    labels, strength = cut_labels(matrix, *cut), coefficient(matrix)
    if trace:
        count = int(labels.max()) + 1
        where = "" if cut[1] is None else f" below height {number(cut[1], 6)}"
        trace.add(
            "Result",
            f"The tree is cut into {counted(count, 'cluster')}{where}. "
            f"Its coefficient is {number(strength)}.",
            ("cluster", "rows"),
            ((i, listed((labels == i).nonzero()[0], 12)) for i in range(count)),
            count,
            always=True,
            labels=labels,
        )
    return Hierarchy(matrix, labels, strength, space, RowIndex(detach_points(points)), trace)
