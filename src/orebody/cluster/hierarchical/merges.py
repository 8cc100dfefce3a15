"""Trees of merges in SciPy's format: making them, cutting them and measuring them.

Row `i` of a linkage matrix makes cluster `n + i` from the two clusters in its first columns, the
lower number first; then come the height and the size. Clusters below `n` are single rows.
"""

from typing import Any, NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array, as_matrix
from orebody._base.compile.jit import inline, kernel
from orebody._base.errors import InputError
from orebody.cluster.common.numbering import number_by_size
from orebody.cluster.common.union_find import find, number_sets
from orebody.distance.duplicates import DistinctPoints

LEFT, RIGHT, HEIGHT, SIZE = range(4)
ROW_BITS = 31

_AHEAD = 8  # How many merges early a row's cluster is fetched; its parent, twice as early.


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


def with_copies(merges: Merges, distinct: DistinctPoints, heights: Array) -> Merges:
    """Merges among distinct rows as merges among all, after one for each copy with its original."""
    if not len(distinct.copies):
        return merges
    return Merges(
        np.append(distinct.originals, distinct.kept[merges.left]),
        np.append(distinct.copies, distinct.kept[merges.right]),
        np.append(heights, merges.heights),
    )


def linkage_matrix(merges: Merges) -> Array:
    """The matrix of merges that join every row."""
    n = len(merges.heights) + 1
    matrix = np.empty((n - 1, 4))
    _number_clusters(merges, np.arange(n, dtype=np.int32), np.empty((n, 2), np.int32), matrix)
    return matrix


def as_linkage_matrix(values: Any) -> Array:
    """A user's linkage matrix, checked so that kernels can follow it."""
    if getattr(values, "shape", None) == (0, 4):  # The tree of a single row.
        return np.empty((0, 4))
    matrix = as_matrix(values, "The linkage matrix", keep_float32=False)
    if matrix.shape[1] == 4 and _is_tree(matrix):
        return matrix
    raise InputError("This is not a linkage matrix in SciPy's format; make one with ob.linkage.")


def cut_labels(matrix: Array, n_clusters: int, height: float | None = None) -> Array:
    """Labels for the largest clusters in which every merge is below `height`, if that is given.

    Otherwise, for the `n_clusters` that stand before the last `n_clusters - 1` merges.
    """
    n = len(matrix) + 1
    made = np.arange(n - 1) < n - n_clusters if height is None else matrix[:, HEIGHT] < height
    _drop_unsupported(matrix, made)
    # Numbered from the top down, each cluster comes after its parent, as `number_sets` needs.
    steps, parents = np.flatnonzero(made), np.arange(2 * n - 1)
    for side in (LEFT, RIGHT):
        parents[::-1][matrix[steps, side].astype(np.int64)] = n - 2 - steps
    count = number_sets(parents)
    return number_by_size(parents[::-1][:n], count)[0]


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


@kernel
def _number_clusters(merges: Merges, parents: Array, roots: Array, matrix: Array) -> None:
    """`roots` holds the number and the size of each root's cluster."""
    n = len(parents)
    for row in range(n):
        roots[row, 0], roots[row, 1] = row, 1
    for step in range(n - 1):
        for rows in (merges.left, merges.right):
            simd.prefetch(parents, rows[min(step + 2 * _AHEAD, n - 2)])
            simd.prefetch(roots, 2 * parents[rows[min(step + _AHEAD, n - 2)]])
        a, b = find(parents, merges.left[step]), find(parents, merges.right[step])
        size = roots[a, 1] + roots[b, 1]
        matrix[step, LEFT] = min(roots[a, 0], roots[b, 0])
        matrix[step, RIGHT] = max(roots[a, 0], roots[b, 0])
        matrix[step, HEIGHT], matrix[step, SIZE] = merges.heights[step], size
        root = parents[a] = parents[b] = a if roots[a, 1] >= roots[b, 1] else b
        roots[root, 0], roots[root, 1] = n + step, size


def _is_tree(matrix: Array) -> bool:
    """Whether each merge joins two earlier clusters that still stand, and sums their sizes."""
    n, parts = len(matrix) + 1, matrix[:, :HEIGHT]
    sizes = np.append(np.ones(n), matrix[:, SIZE])
    return bool(
        np.array_equal(np.sort(parts, axis=None), np.arange(2 * n - 2))
        and (np.arange(n, 2 * n - 1) > parts.T).all()
        and np.array_equal(sizes[parts.T.astype(np.int64)].sum(axis=0), matrix[:, SIZE])
        and np.isfinite(matrix[:, HEIGHT]).all()
    )


@kernel
def _drop_unsupported(matrix: Array, made: Array) -> None:
    """After an inversion, a low merge may rest on a higher one that was not made."""
    n = len(matrix) + 1
    for step in range(n - 1):
        for side in range(2):
            if matrix[step, side] >= n and not made[int(matrix[step, side]) - n]:
                made[step] = False


@kernel
def _lay_out(matrix: Array, places: Array) -> None:
    n = len(matrix) + 1
    for step in range(n - 2, -1, -1):
        left, right = int(matrix[step, LEFT]), int(matrix[step, RIGHT])
        places[left] = places[n + step]
        places[right] = places[left] + (1 if left < n else int(matrix[left - n, SIZE]))
