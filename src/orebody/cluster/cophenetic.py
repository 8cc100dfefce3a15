"""How faithfully a tree keeps the distances that it was built from.

Sokal and Rohlf, "The comparison of dendrograms by objective methods", Taxon 11 (1962). It takes
O(n² d) time, and O(n d) memory in place of the usual two tables of all pairs.
"""

import math
from typing import Any

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.jit import lean_kernel
from orebody._base.partitions import spans
from orebody._base.signals import advance, stopped
from orebody._base.threads import Job
from orebody.cluster.hierarchies.merges import HEIGHT, RIGHT, SIZE, as_linkage_matrix, first_places
from orebody.cluster.hierarchies.roster import measure
from orebody.distance.metrics import Points, pair_cost, subset
from orebody.distance.pairwise import distance_matrix
from orebody.distance.spaces import as_points
from orebody.distance.tiles import LANES, Packed, pack, padded


def cophenetic_correlation(
    linkage_matrix: Any, X: Any, metric: str = "euclidean", *, n_jobs: int | None = None
) -> float:
    """The correlation, over all pairs of rows, of their distance with the height that joins them.

    It is NaN when either is the same for every pair.

    Parameters
    ----------
    linkage_matrix : array
        A tree in SciPy's format, from `linkage` or an estimator's `linkage_matrix_`.
    X : array or table
        The rows that the tree was built from.
    metric : str
        The metric that it was built with.
    n_jobs : int, optional
        Threads to use; all cores by default.
    """
    matrix, points = as_linkage_matrix(linkage_matrix), as_points(X, metric)
    if (n := len(points.ids)) != len(matrix) + 1:
        raise InputError(f"The tree joins {len(matrix) + 1:,} rows, but X has {n:,}.")
    places = first_places(matrix)
    points = subset(points, np.argsort(places[:n]))

    # In drawing order, each merge joins the rows from its start to its seam with those after.
    starts, seams = places[n:], places[matrix[:, RIGHT].astype(np.int64)]
    pairs = (seams - starts) * (starts + matrix[:, SIZE] - seams)
    heights = matrix[:, HEIGHT] - matrix[-1, HEIGHT]
    heights -= np.average(heights, weights=pairs)
    start_at_seam, height_at_seam = np.zeros(n, np.int64), np.zeros(n)
    start_at_seam[seams], height_at_seam[seams] = starts, heights

    typical = float(np.median(distance_matrix(subset(points, [0]), points)[0, 1:]))
    packed, row_cost = pack(points), n * pair_cost(points)
    with Job("Comparing the tree with the distances", n_jobs, n) as job:
        parts = job.map(
            lambda span: _sums(
                points,
                packed,
                span,
                (start_at_seam, height_at_seam, typical),
                np.empty(padded(n)),
                job.signal,
            ),
            spans(n, row_cost)[::-1],
            n * row_cost,
        )
    total, squares, products = np.sum(parts, axis=0)
    variations = squares - total / pairs.sum() * total, (pairs * heights**2).sum()
    if min(variations) <= 0:
        return math.nan
    return float(np.clip(products / np.sqrt(variations).prod(), -1, 1))


@lean_kernel
def _sums(
    points: Points,
    packed: Packed,
    span: tuple[int, int],
    tree: tuple[Array, Array, float],
    row: Array,
    signal: Array,
) -> tuple[float, float, float]:
    """Sums of distances less a typical one, of their squares, and of products with heights."""
    start_at_seam, height_at_seam, typical = tree
    totals = squares = products = simd.splat(0.0)
    for place in range(span[0], span[1]):
        if stopped(signal):
            break
        measure(points, place, packed, place, row)
        seam = place
        while seam:
            for at in range(start_at_seam[seam], seam, LANES):
                apart = simd.load_first(row, at, seam - at) - typical
                apart = simd.where(simd.lane_numbers(apart) < seam - at, apart, 0.0)
                totals, squares = totals + apart, simd.fma(apart, apart, squares)
                products = simd.fma(apart, height_at_seam[seam], products)
            seam = start_at_seam[seam]
        advance(signal, 1)
    return simd.total(totals), simd.total(squares), simd.total(products)
