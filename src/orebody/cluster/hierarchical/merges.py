"""Trees of merges in SciPy's format: making them, cutting them and measuring them.

Row `i` of a linkage matrix makes cluster `n + i` from the two clusters in its first columns, the
lower number first; then come the height and the size. Clusters below `n` are single rows.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array, as_matrix
from orebody._base.compile.jit import inline, lean_kernel
from orebody._base.errors import InputError
from orebody.cluster.common.numbering import number_by_size

LEFT, RIGHT, HEIGHT, SIZE = range(4)
ROW_BITS = 31

_PARENT, _CLUSTER, _COUNT = range(3)  # What `_number_clusters` keeps for each row.
_AHEAD = 8  # How many merges early a row's parent is fetched; the row, twice as early.


class Merges(NamedTuple):
    """Merges in the order made, each naming one row from either cluster."""

    left: Array  # int64
    right: Array  # int64
    heights: Array


def empty_merges(count: int) -> Merges:
    return Merges(np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count))


@inline
def pair_number(a: int, b: int) -> int:
    """Two rows as one number, which orders pairs by their lower row and then their higher."""
    return min(a, b) << ROW_BITS | max(a, b)


def pair_numbers(a: Array, b: Array) -> Array:
    """`pair_number` for whole arrays, outside kernels."""
    return np.minimum(a, b) << ROW_BITS | np.maximum(a, b)


def sorted_edges(edges: Merges, ties: Array) -> tuple[Merges, Array]:
    """Edges by height and then by `ties`, and that order. Three plain sorts beat one `lexsort`."""
    order = edges.heights.argsort()
    heights = edges.heights.take(order)
    tied = heights[1:] == heights[:-1]
    places = (np.append(tied, False) | np.append(False, tied)).nonzero()[0]
    ranks = np.empty_like(places)
    ranks[ties.take(order[places]).argsort()] = np.arange(len(places))
    runs = np.append(0, ~tied[places[:-1]]).cumsum()[: len(places)]
    order[places] = order[places[(runs << ROW_BITS | ranks).argsort()]]
    return Merges(edges.left.take(order), edges.right.take(order), heights), order


def linkage_matrix(merges: Merges) -> Array:
    """The matrix of merges that join every row."""
    n = len(merges.heights) + 1
    matrix = np.empty((n - 1, 4))
    _number_clusters(*merges, np.empty((n, 3), np.int32), matrix)
    return matrix


def as_linkage_matrix(values: Any) -> Array:
    """A user's linkage matrix, checked so that kernels can follow it."""
    if getattr(values, "shape", None) == (0, 4):  # The tree of a single row.
        return np.empty((0, 4))
    matrix = as_matrix(values, "The linkage matrix", keep_float32=False)
    if matrix.shape[1] == 4 and _is_tree(matrix, np.zeros(2 * len(matrix), bool)):
        return matrix
    raise InputError("This is not a linkage matrix in SciPy's format; make one with ob.linkage.")


def cut_by_count(matrix: Array, n_clusters: int) -> Array:
    """Labels for exactly `n_clusters`: those that stand before the last `n_clusters - 1` merges."""
    return _labels(matrix, np.arange(len(matrix)) <= len(matrix) - n_clusters)


def cut_by_height(matrix: Array, height: float) -> Array:
    """Labels for the largest clusters in which every merge is below `height`."""
    made = matrix[:, HEIGHT] < height
    _drop_unsupported(matrix, made)
    return _labels(matrix, made)


def coefficient(matrix: Array) -> float:
    """The agglomerative or divisive coefficient of Kaufman and Rousseeuw, from 0 to 1.

    It is the mean of one minus each row's first merge height as a share of the highest.
    """
    top = matrix[:, HEIGHT].max(initial=0.0)
    if not top:
        return 0.0
    n = len(matrix) + 1
    single_rows = (matrix[:, LEFT] < n) * 1.0 + (matrix[:, RIGHT] < n)
    return float(1 - (single_rows * matrix[:, HEIGHT]).sum() / (top * n))


def first_places(matrix: Array) -> Array:
    """For each cluster, where its rows begin when the tree is drawn; a row's is its own place."""
    places = np.zeros(2 * len(matrix) + 1, np.int64)
    _lay_out(matrix, places)
    return places


def _labels(matrix: Array, made: Array) -> Array:
    clusters = np.full(2 * len(matrix) + 1, -1)
    count = _label_subtrees(matrix, made, clusters)
    return number_by_size(clusters[: len(matrix) + 1], count)[0]


@inline
def _root(sets: Array, row: int) -> int:
    while sets[np.uint64(row), _PARENT] != row:
        row = sets[np.uint64(row), _PARENT]
    return row


@lean_kernel
def _number_clusters(left: Array, right: Array, heights: Array, sets: Array, matrix: Array) -> None:
    n = len(sets)
    for row in range(n):
        sets[row, _PARENT], sets[row, _CLUSTER], sets[row, _COUNT] = row, row, 1
    for step in range(n - 1):
        for rows in (left, right):
            simd.prefetch(sets, 3 * rows[min(step + 2 * _AHEAD, n - 2)])
            simd.prefetch(sets, 3 * sets[rows[min(step + _AHEAD, n - 2)], _PARENT])
        a, b = _root(sets, left[step]), _root(sets, right[step])
        size = sets[a, _COUNT] + sets[b, _COUNT]
        matrix[step, LEFT] = min(sets[a, _CLUSTER], sets[b, _CLUSTER])
        matrix[step, RIGHT] = max(sets[a, _CLUSTER], sets[b, _CLUSTER])
        matrix[step, HEIGHT], matrix[step, SIZE] = heights[step], size
        root = a if sets[a, _COUNT] >= sets[b, _COUNT] else b  # So no path is longer than log n.
        sets[a, _PARENT] = sets[b, _PARENT] = root
        sets[root, _CLUSTER], sets[root, _COUNT] = n + step, size


@lean_kernel
def _is_tree(matrix: Array, used: Array) -> bool:
    """Whether each merge joins two earlier clusters that still stand, and sums their sizes."""
    n = len(matrix) + 1
    for step in range(n - 1):
        size = 0.0
        for side in range(2):
            cluster = matrix[step, side]
            if not 0 <= cluster < n + step or cluster != int(cluster) or used[int(cluster)]:
                return False
            used[int(cluster)] = True
            size += 1.0 if cluster < n else matrix[int(cluster) - n, SIZE]
        if size != matrix[step, SIZE] or not math.isfinite(matrix[step, HEIGHT]):
            return False
    return True


@lean_kernel
def _drop_unsupported(matrix: Array, made: Array) -> None:
    """After an inversion, a low merge may rest on a higher one that was not made."""
    n = len(matrix) + 1
    for step in range(n - 1):
        for side in range(2):
            if matrix[step, side] >= n and not made[int(matrix[step, side]) - n]:
                made[step] = False


@lean_kernel
def _label_subtrees(matrix: Array, made: Array, clusters: Array) -> int:
    n, count = len(matrix) + 1, 0
    for node in range(2 * n - 2, -1, -1):
        if node >= n and not made[node - n]:
            continue
        if clusters[node] < 0:
            clusters[node] = count
            count += 1
        if node >= n:
            clusters[int(matrix[node - n, LEFT])] = clusters[node]
            clusters[int(matrix[node - n, RIGHT])] = clusters[node]
    return count


@lean_kernel
def _lay_out(matrix: Array, places: Array) -> None:
    n = len(matrix) + 1
    for step in range(n - 2, -1, -1):
        left, right = int(matrix[step, LEFT]), int(matrix[step, RIGHT])
        places[left] = places[n + step]
        places[right] = places[left] + (1 if left < n else int(matrix[left - n, SIZE]))
