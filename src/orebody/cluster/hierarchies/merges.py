"""Trees of merges in SciPy's format: making them, cutting them and measuring them.

Row `i` of a linkage matrix makes cluster `n + i` from the two clusters in its first columns, the
lower number first; then come the height and the size. Clusters below `n` are single rows.
"""

from typing import Any, NamedTuple

import numpy as np

from orebody._base.arrays import Array, as_matrix
from orebody._base.errors import InputError
from orebody._base.jit import inline, lean_kernel
from orebody.cluster.numbering import number_by_size
from orebody.cluster.union_find import find

LEFT, RIGHT, HEIGHT, SIZE = range(4)
ROW_BITS = 31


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


def linkage_matrix(merges: Merges) -> Array:
    """The matrix of merges that join every row."""
    n = len(merges.heights) + 1
    matrix = np.empty((n - 1, 4))
    _number_clusters(merges, np.arange(n), np.arange(n), matrix)
    return matrix


def as_linkage_matrix(values: Any) -> Array:
    """A user's linkage matrix, checked so that kernels can follow it."""
    matrix = as_matrix(values, "The linkage matrix", keep_float32=False)
    n = len(matrix) + 1
    if matrix.shape[1] == 4 and np.isfinite(matrix).all():
        pairs = matrix[:, :2]
        made_earlier = (pairs < np.arange(n, 2 * n - 1)[:, None]).all()
        if made_earlier and np.array_equal(np.sort(pairs, axis=None), np.arange(2 * n - 2)):
            sizes = np.concatenate([np.ones(n), matrix[:, SIZE]])
            if np.array_equal(sizes[pairs.astype(np.int64)].sum(axis=1), matrix[:, SIZE]):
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
    single_rows = (matrix[:, :2] <= len(matrix)).sum(axis=1)
    return (
        float(1 - (single_rows * matrix[:, HEIGHT]).sum() / (top * (len(matrix) + 1)))
        if top
        else 0.0
    )


def first_places(matrix: Array) -> Array:
    """For each cluster, where its rows begin when the tree is drawn; a row's is its own place."""
    places = np.zeros(2 * len(matrix) + 1, np.int64)
    _lay_out(matrix, places)
    return places


def _labels(matrix: Array, made: Array) -> Array:
    clusters = np.full(2 * len(matrix) + 1, -1)
    count = _hand_down(matrix, made, clusters)
    return number_by_size(clusters[: len(matrix) + 1], count)[0]


@lean_kernel
def _number_clusters(merges: Merges, parents: Array, clusters: Array, matrix: Array) -> None:
    n = len(parents)
    for step in range(n - 1):
        a, b = find(parents, merges.left[step]), find(parents, merges.right[step])
        left, right = min(clusters[a], clusters[b]), max(clusters[a], clusters[b])
        size_a = 1.0 if clusters[a] < n else matrix[clusters[a] - n, SIZE]
        size_b = 1.0 if clusters[b] < n else matrix[clusters[b] - n, SIZE]
        matrix[step, LEFT], matrix[step, RIGHT] = left, right
        matrix[step, HEIGHT], matrix[step, SIZE] = merges.heights[step], size_a + size_b
        root = a if size_a >= size_b else b
        parents[a] = parents[b] = root
        clusters[root] = n + step


@lean_kernel
def _drop_unsupported(matrix: Array, made: Array) -> None:
    """After an inversion, a low merge may rest on a higher one that was not made."""
    n = len(matrix) + 1
    for step in range(n - 1):
        for side in range(2):
            if matrix[step, side] >= n and not made[int(matrix[step, side]) - n]:
                made[step] = False


@lean_kernel
def _hand_down(matrix: Array, made: Array, clusters: Array) -> int:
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
