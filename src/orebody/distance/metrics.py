"""The distances between rows, in the one form that every kernel takes.

`Points` is a single Numba type whose metric is a run-time number, so an algorithm compiles once
for all metrics. Kernels compare *raw* distances, which rise with the true ones and are cheaper,
and call `finished` only on those that they report or add up:

| metric      | rows held            | raw            | finished               |
|-------------|----------------------|----------------|------------------------|
| euclidean   | as given             | sum of squares | its square root        |
| sqeuclidean | as given             | sum of squares | the same               |
| cosine      | scaled to length 1   | sum of squares | half of it             |
| haversine   | on the unit sphere   | sum of squares | the arc over the chord |
| manhattan   | as given             | the distance   | the same               |
| gower       | scaled and coded     | the distance   | the same               |
| precomputed | the matrix, unsorted | the distance   | the same               |

Differences are taken directly in float64, column by column, so a large offset costs no accuracy,
and `raw_distance` agrees with every function of `tiles` to the last bit.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from orebody._base.arrays import Array
from orebody._base.compile.jit import inline
from orebody._base.simd import fma

# Metrics up to HAVERSINE have a sum of squares as their raw distance.
EUCLIDEAN, SQEUCLIDEAN, COSINE, HAVERSINE, MANHATTAN, GOWER, PRECOMPUTED = range(7)

METRICS = {
    "euclidean": EUCLIDEAN,
    "sqeuclidean": SQEUCLIDEAN,
    "manhattan": MANHATTAN,
    "cosine": COSINE,
    "haversine": HAVERSINE,
    "gower": GOWER,
    "precomputed": PRECOMPUTED,
}
METRIC_NAMES = {code: name for name, code in METRICS.items()}


class Points(NamedTuple):
    """Rows prepared for a metric; `spaces.as_points` makes them. There are `len(ids)` of them."""

    rows: Array  # float64, a row per point; if precomputed, the whole matrix, indexed by `ids`.
    ids: Array  # int64: each point's row number in the user's input.
    metric: int
    n_ranged: int  # Gower: the leading columns that are numbers; the rest are category codes.


def subset(points: Points, chosen: ArrayLike) -> Points:
    """The points at the positions `chosen`, in that order. A precomputed matrix is not copied."""
    positions = np.asarray(chosen, np.int64)
    rows = points.rows if points.metric == PRECOMPUTED else points.rows.take(positions, axis=0)
    return points._replace(rows=rows, ids=points.ids[positions])


def sliced(points: Points, start: int, stop: int) -> Points:
    """A run of the points, sharing their memory."""
    rows = points.rows if points.metric == PRECOMPUTED else points.rows[start:stop]
    return points._replace(rows=rows, ids=points.ids[start:stop])


def joined(parts: Sequence[Points]) -> Points:
    """Parts of one set of points, end to end."""
    first = parts[0]
    rows = first.rows if first.metric == PRECOMPUTED else np.concatenate([p.rows for p in parts])
    return first._replace(rows=rows, ids=np.concatenate([part.ids for part in parts]))


def pair_cost(points: Points) -> float:
    """Rough nanoseconds for one distance in a tile, for `Job.map` and `spans`."""
    if points.metric == PRECOMPUTED:
        return 1.0
    per_column = 0.08 if points.metric == GOWER else 0.025
    return (10.0 if points.metric == HAVERSINE else 0.3) + per_column * points.rows.shape[1]


def finished_array(metric: int, raw: Array) -> Array:
    """`finished` for a whole array, outside kernels."""
    if metric == EUCLIDEAN:
        return np.sqrt(raw)
    if metric == HAVERSINE:
        return 2 * np.arcsin(np.minimum(0.5 * np.sqrt(raw), 1.0))
    return 0.5 * raw if metric == COSINE else raw


@inline
def finished(metric: int, raw: float) -> float:
    """The true distance that a raw one stands for. Infinity stays infinite."""
    if metric == EUCLIDEAN:
        return math.sqrt(raw)
    if metric == HAVERSINE and raw < math.inf:
        return 2.0 * math.asin(min(0.5 * math.sqrt(raw), 1.0))
    return 0.5 * raw if metric == COSINE else raw


@inline
def _gower(points: Points, i: int, others: Points, j: int) -> float:
    summed, shared = 0.0, 0.0
    for column in range(points.rows.shape[1]):
        apart = abs(points.rows[i, column] - others.rows[j, column])
        if apart == apart:
            summed += apart if column < points.n_ranged or apart < 1.0 else 1.0
            shared += 1.0
    return summed / shared if shared else 1.0


@inline
def raw_distance(points: Points, i: int, others: Points, j: int) -> float:
    """The raw distance from point `i` to point `j` of `others`, which are the fitted side."""
    summed = 0.0
    if points.metric <= HAVERSINE:
        for column in range(points.rows.shape[1]):
            apart = points.rows[i, column] - others.rows[j, column]
            summed = fma(apart, apart, summed)
    elif points.metric == MANHATTAN:
        for column in range(points.rows.shape[1]):
            summed += abs(points.rows[i, column] - others.rows[j, column])
    elif points.metric == GOWER:
        summed = _gower(points, i, others, j)
    else:
        summed = points.rows[points.ids[i], others.ids[j]]
    return summed


@inline
def distance(points: Points, i: int, j: int) -> float:
    """The true distance between two of the points."""
    return finished(points.metric, raw_distance(points, i, points, j))
