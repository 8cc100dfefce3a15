"""How faithfully a tree's heights keep the distances between rows.

Sokal and Rohlf, "The comparison of dendrograms by objective methods", Taxon 11 (1962). O(n²) time
and, unlike SciPy's `cophenet`, O(n) memory: with the rows in the dendrogram's order, two rows are
joined by the latest of the merges that lie between them.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from orebody._base.arrays import Array, aligned_empty
from orebody._base.compile.jit import kernel
from orebody._base.errors import InputError
from orebody._base.parallel.partitions import spans
from orebody._base.parallel.signals import advance, stopped
from orebody._base.parallel.threads import Job
from orebody.cluster.hierarchical.merges import HEIGHT, RIGHT, SIZE, as_linkage_matrix, first_places
from orebody.distance.metrics import Points, pair_cost, sliced, subset
from orebody.distance.pairwise import distance_matrix
from orebody.distance.spaces import as_points
from orebody.distance.tiles import STRIP, Packed, fill_row, finish, pack


class _Tree(NamedTuple):
    between: Array  # The merge that joins each leaf to the one on its left.
    heights: Array  # Of each merge, less their mean over all pairs.
    shift: float  # A typical distance, taken off so that sums of squares keep their digits.


def cophenetic_correlation(
    X: Any,
    linkage_matrix: Any,
    metric: str = "euclidean",
    *,
    p: float | None = None,
    n_jobs: int | None = None,
) -> float:
    """The correlation, over all pairs of rows, of their distance and the height that joins them.

    It is NaN when either is the same for every pair.

    Parameters
    ----------
    X : array or table
        The rows that were clustered.
    linkage_matrix : array
        The tree, in SciPy's format, as `linkage` gives it.
    metric : str
        Any metric of `pairwise_distances`.
    p : float, optional
        The order of the minkowski metric; 2 by default.
    n_jobs : int, optional
        Threads to use; all cores by default.
    """
    points = as_points(X, metric, p)
    n, merges = len(points.ids), as_linkage_matrix(linkage_matrix)
    if len(merges) != n - 1:
        raise InputError(
            f"linkage_matrix is a tree of {len(merges) + 1:,} rows, not of the {n:,} rows of X."
        )
    leaves, between, pairs = _lay_out(merges)
    heights = merges[:, HEIGHT] - (merges[:, HEIGHT] * pairs).sum() / pairs.sum()
    points = subset(points, leaves)
    packed = pack(points)
    tree = _Tree(between, heights, float(np.median(distance_matrix(sliced(points, 0, 1), points))))
    row_cost = n * (pair_cost(points) + 1) / 2
    with Job("Comparing the tree with the distances", n_jobs, n) as job:
        parts = job.map(
            lambda span: _moments(
                points, span, packed, tree, aligned_empty(len(packed.ids), np.float64), job.signal
            ),
            spans(n, row_cost),
            n * row_cost,
        )
    summed, squares, products = map(sum, zip(*parts, strict=True))
    spread = squares - summed**2 / pairs.sum()
    if spread <= 0 or (heights == heights[0]).all():
        return math.nan
    correlation = float(products) / math.sqrt(spread) / math.sqrt((pairs * heights**2).sum())
    return min(max(correlation, -1.0), 1.0)


def _lay_out(merges: Array) -> tuple[Array, Array, Array]:
    """The leaves from left to right, `_Tree.between`, and how many pairs each merge joins."""
    n, places = len(merges) + 1, first_places(merges)
    middles = places[merges[:, RIGHT].astype(np.int64)]
    between, on_left = np.zeros(n, np.int64), middles - places[n:]
    between[middles] = np.arange(n - 1)
    return places[:n].argsort(), between, on_left * (merges[:, SIZE] - on_left)


@kernel
def _moments(
    points: Points, span: tuple[int, int], packed: Packed, tree: _Tree, row: Array, signal: Array
) -> tuple[float, float, float]:
    n, summed, squares, products = len(points.ids), 0.0, 0.0, 0.0
    for i in range(span[0], span[1]):
        if stopped(signal):
            break
        start, merge = i // STRIP * STRIP, 0
        fill_row(points, i, packed, start, n, row)
        finish(points.metric, row, start, n)
        for j in range(i + 1, n):
            merge, apart = max(merge, tree.between[j]), row[j] - tree.shift
            summed += apart
            squares += apart * apart
            products += apart * tree.heights[merge]
        advance(signal, 1)
    return summed, squares, products
