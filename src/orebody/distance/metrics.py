"""The distances between rows, in the one form that every kernel takes. `registry` lists them.

A metric reaches kernels as a `Formula`, which is a run-time value, so an algorithm compiles once
for all metrics. Its *reduction* combines the columns' differences into a *raw* distance, such as a
sum of squares. Raw distances rise with the true ones and are cheaper, so kernels compare those, and
apply the formula's *finish*, such as a square root, only to what they report or add up.

Differences are taken directly in float64, column by column, so a large offset costs no accuracy,
and `raw_distance` agrees with every function of `tiles` to the last bit.
"""

import math
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from orebody._base import simd
from orebody._base.arrays import Array
from orebody._base.compile.jit import inline
from orebody._base.simd.exp import exp
from orebody._base.simd.log import log

# Reductions. The first two are plain sums, which `tiles` has the fastest loops for.
SQUARES, ABSOLUTES, LARGEST, POWERS, MISMATCHES, LOOKUP = range(6)
# Finishes. ARC turns a squared chord of the unit sphere into its angle.
AS_IS, ROOT, HALF, ARC = range(4)

# Rough nanoseconds for each column of a pair in a tile.
_COLUMN_COSTS = {SQUARES: 0.025, ABSOLUTES: 0.025, LARGEST: 0.05, POWERS: 1.5, MISMATCHES: 0.08}
_TINY = 1e-300


class Formula(NamedTuple):
    """What kernels know of a metric."""

    record: int  # Its position in the registry.
    reduction: int
    finish: int
    p: float  # If the reduction is a norm of the differences, its order; otherwise 0.


class Points(NamedTuple):
    """Rows prepared for a metric; `spaces.as_points` makes them. There are `len(ids)` of them."""

    rows: Array  # float64, a row per point; if precomputed, the whole matrix, indexed by `ids`.
    ids: Array  # int64: each point's row number in the user's input.
    metric: Formula
    n_ranged: int  # Gower: the leading columns that are numbers; the rest are category codes.


def subset(points: Points, chosen: ArrayLike) -> Points:
    """The points at the positions `chosen`, in that order. A precomputed matrix is not copied."""
    positions = np.asarray(chosen, np.int64)
    rows = points.rows if points.metric.reduction == LOOKUP else points.rows.take(positions, axis=0)
    return points._replace(rows=rows, ids=points.ids[positions])


def sliced(points: Points, start: int, stop: int) -> Points:
    """A run of the points, sharing their memory."""
    rows = points.rows if points.metric.reduction == LOOKUP else points.rows[start:stop]
    return points._replace(rows=rows, ids=points.ids[start:stop])


def concatenate_points(parts: Sequence[Points]) -> Points:
    """Parts of one set of points, end to end."""
    first, rows = parts[0], parts[0].rows
    if first.metric.reduction != LOOKUP:
        rows = np.concatenate([part.rows for part in parts])
    return first._replace(rows=rows, ids=np.concatenate([part.ids for part in parts]))


def pair_cost(points: Points) -> float:
    """Rough nanoseconds for one distance in a tile, for `Job.map` and `spans`."""
    if points.metric.reduction == LOOKUP:
        return 1.0
    per_column = _COLUMN_COSTS[points.metric.reduction]
    return (10.0 if points.metric.finish == ARC else 0.3) + per_column * points.rows.shape[1]


def true_distance_array(metric: Formula, raw: Array) -> Array:
    """`true_distance` for a whole array, outside kernels."""
    if metric.finish == ROOT:
        return np.sqrt(raw)
    if metric.finish == ARC:
        return 2 * np.arcsin(np.minimum(0.5 * np.sqrt(raw), 1.0))
    return 0.5 * raw if metric.finish == HALF else raw


@inline
def true_distance(metric: Formula, raw: float) -> float:
    """The distance that a raw one stands for. Infinity stays infinite."""
    if metric.finish == ROOT:
        return math.sqrt(raw)
    if metric.finish == ARC and raw < math.inf:
        return 2.0 * math.asin(min(0.5 * math.sqrt(raw), 1.0))
    return 0.5 * raw if metric.finish == HALF else raw


def raw_radius(metric: Formula, radius: float) -> float:
    """The largest raw distance whose true distance is at most `radius`."""
    if metric.finish == ARC and radius >= math.pi:
        return sys.float_info.max
    chord = 2 * math.sin(radius / 2)
    raw = {AS_IS: radius, ROOT: radius * radius, HALF: 2 * radius, ARC: chord**2}[metric.finish]
    # That is right to within rounding, so only a few floats either way need trying.
    finish = true_distance.py_func  # type: ignore[attr-defined]
    while finish(metric, raw) > radius:
        raw = math.nextafter(raw, 0.0)
    while finish(metric, above := math.nextafter(raw, math.inf)) <= radius:
        raw = above
    return raw


@inline
def _power(base: Any, exponent: float) -> Any:
    return exp(log(simd.maximum(base, _TINY)) * exponent)


@inline
def reduce_columns(points: Points, i: int, others: Array, start: int, count: int) -> Any:
    """Raw distances under LARGEST, POWERS or MISMATCHES from point `i` to `count` others.

    From the flat index `start`, `others` holds `count` values for each column in turn.
    """
    width, reduction = points.rows.shape[1], points.metric.reduction
    largest = summed = compared = simd.splat(0.0)
    for column in range(width):
        theirs = simd.load_first(others, start + column * count, count)
        apart = simd.absolute(theirs - points.rows[i, column])
        if reduction == MISMATCHES:  # A mean over the columns whose difference is not NaN.
            if column >= points.n_ranged:
                apart = simd.where(apart > 0.0, 1.0, apart)
            summed = simd.where(apart == apart, summed + apart, summed)
            compared = simd.where(apart == apart, compared + 1.0, compared)
        else:
            largest = simd.maximum(largest, apart)
    if reduction == MISMATCHES:
        return simd.where(compared > 0.0, summed / compared, 1.0)
    if reduction == LARGEST:
        return largest
    # Powers of shares of the largest difference cannot overflow, whatever p is.
    unit = simd.maximum(largest, _TINY)
    for column in range(width):
        theirs = simd.load_first(others, start + column * count, count)
        summed += _power(simd.absolute(theirs - points.rows[i, column]) / unit, points.metric.p)
    return largest * _power(summed, 1 / points.metric.p)


@inline
def raw_distance(points: Points, i: int, others: Points, j: int) -> float:
    """The raw distance from point `i` to point `j` of `others`, which are the fitted side."""
    summed, width, reduction = 0.0, points.rows.shape[1], points.metric.reduction
    if reduction == SQUARES:
        for column in range(width):
            apart = points.rows[i, column] - others.rows[j, column]
            summed = simd.fma(apart, apart, summed)
    elif reduction == ABSOLUTES:
        for column in range(width):
            summed += abs(points.rows[i, column] - others.rows[j, column])
    elif reduction == LOOKUP:
        summed = points.rows[points.ids[i], others.ids[j]]
    else:
        summed = simd.lane(reduce_columns(points, i, others.rows, j * width, 1), 0)
    return summed
