"""How faithfully a tree's heights keep the distances between rows.

Sokal and Rohlf, "The comparison of dendrograms by objective methods", Taxon 11 (1962). O(n²) time
and, unlike SciPy's `cophenet`, O(n) memory: with the rows in the dendrogram's order, two rows are
joined by the latest of the merges that lie between them.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from orebody._base.arrays import Array, aligned_empty, as_matrix, require_finite
from orebody._base.errors import InputError
from orebody._base.jit import lean_kernel
from orebody._base.partitions import spans
from orebody._base.signals import advance, stopped
from orebody._base.threads import Job
from orebody.distance.metrics import Points, pair_cost, subset
from orebody.distance.pairwise import distance_matrix
from orebody.distance.spaces import as_points
from orebody.distance.tiles import STRIP, Packed, fill_row, finish, pack


class _Tree(NamedTuple):
    between: Array  # The merge that joins each leaf to the one on its left.
    heights: Array  # Of each merge, less their mean over all pairs.
    shift: float  # A typical distance, taken off so that sums of squares keep their digits.


def cophenetic_correlation(
    X: Any, linkage_matrix: Any, metric: str = "euclidean", *, n_jobs: int | None = None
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
    n_jobs : int, optional
        Threads to use; all cores by default.
    """
    points = as_points(X, metric)
    n, merges = len(points.ids), _checked(linkage_matrix, len(points.ids))
    leaves, between, pairs = _laid_out(merges[:, :2].astype(np.int64).tolist())
    heights = merges[:, 2] - np.average(merges[:, 2], weights=pairs)
    points = subset(points, leaves)
    shift = float(np.median(distance_matrix(subset(points, [0]), points, n_jobs)[0, 1:]))
    tree, packed = _Tree(between, heights, shift), pack(points)
    row_cost = n * (pair_cost(points) + 1) / 2
    with Job("Comparing the tree with the distances", n_jobs, n) as job:
        parts = job.map(
            lambda span: _moments(
                points, span, packed, tree, aligned_empty(len(packed.ids), np.float64), job.signal
            ),
            spans(n, row_cost),
            n * row_cost,
        )
    summed, squares, products = np.sum(parts, axis=0)
    spread = squares - summed**2 / pairs.sum()
    if spread <= 0 or not np.ptp(merges[:, 2]):
        return math.nan
    return float(np.clip(products / math.sqrt(spread) / math.sqrt(pairs @ heights**2), -1, 1))


def _checked(linkage_matrix: Any, n: int) -> Array:
    merges = as_matrix(linkage_matrix, "linkage_matrix", keep_float32=False)
    require_finite(merges, "linkage_matrix")
    if (
        merges.shape != (n - 1, 4)
        or (np.sort(merges[:, :2], axis=None) != np.arange(2 * n - 2)).any()
        or (merges[:, :2].max(axis=1) >= np.arange(n, 2 * n - 1)).any()
    ):
        raise InputError(f"linkage_matrix is not a tree of the {n:,} rows of X in SciPy's format.")
    return merges


def _laid_out(children: list[list[int]]) -> tuple[Array, Array, Array]:
    """The leaves from left to right, `_Tree.between`, and how many pairs each merge joins."""
    n = len(children) + 1
    sizes, starts, between = [1] * n, [0] * (2 * n - 1), np.zeros(n, np.int64)
    for left, right in children:
        sizes.append(sizes[left] + sizes[right])
    for merge, (left, right) in reversed(list(enumerate(children))):
        starts[left], starts[right] = starts[n + merge], starts[n + merge] + sizes[left]
        between[starts[right]] = merge
    return np.argsort(starts[:n]), between, np.array(sizes, float)[children].prod(axis=1)


@lean_kernel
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
