"""DIANA: start from one cluster, and split the widest until only single rows are left.

Kaufman and Rousseeuw, "Finding Groups in Data" (1990), chapter 6. The row farthest on average from
the others starts a splinter group. Then the row that is nearer to the group than to the rest by
the widest margin follows, for as long as there is one. Ties go to the earlier row.

The book's program holds every distance. Here a row is measured against its cluster when it moves,
and each part inherits its rows' total distances, so a split costs O(moved * size * d) and the tree
about O(n² d), in O(n d) memory. Diameters come last, from the bottom up: a cluster's farthest pair
either has a row that moved or lies within the rest.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array
from orebody._base.compile.jit import inline, kernel
from orebody._base.parallel.partitions import spans
from orebody._base.parallel.signals import advance, stopped
from orebody._base.parallel.threads import Job
from orebody.cluster.hierarchical.explain import MOST_MOVES, explain_splits
from orebody.cluster.hierarchical.merges import Merges, linkage_matrix
from orebody.cluster.hierarchical.result import Hierarchy, checked_cut, cut_hierarchy
from orebody.distance.metrics import Points, pair_cost, raw_distance, true_distance
from orebody.distance.spaces import fit_space
from orebody.distance.tiles import LANES, Packed, measure, pack, padded, repack

_TIED = 1e-11  # Means this close, as a share of the largest, differ only by rounding.
_MOST_SHRINKAGE = 2.0**-8  # Totals that subtraction has shrunk further are summed afresh.

# The fields of a split: its range of `_Tree.rows`, then a row of each part, and its parent.
_START, _STOP, _FIRST, _OTHER, _PARENT = range(5)


class _Tree(NamedTuple):
    rows: Array  # Each cluster is a range of these, in ascending order.
    totals: Array  # Per row: its total distance to its cluster.
    summed: Array  # Per row: that total when it was last summed afresh.
    splits: Array  # (split, field), parents before children.
    diameters: Array
    moves: Array  # (split, move, 3): a row, its mean distance to the rest and to the group; or NaN.


class _Cluster(NamedTuple):
    """Buffers for the cluster being split, by place within it."""

    packed: Packed
    to_all: Array  # Total distances; minus infinity once the row has moved, and past the end.
    to_group: Array
    row: Array
    moved: Array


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
    n, packed, moves_kept = len(points.ids), pack(points), MOST_MOVES if explain else 0
    splits, moves = np.zeros((n - 1, 5), np.int64), np.full((n - 1, moves_kept, 3), np.nan)
    work = _Tree(np.arange(n), np.empty(n), np.empty(n), splits, np.zeros(n - 1), moves)
    to_all, to_group, row = np.empty((3, padded(n)))
    cluster = _Cluster(packed, to_all, to_group, row, np.empty(n, np.int64))
    row_cost = n * pair_cost(points)
    with Job("Splitting clusters", n_jobs, n - 1) as job:

        def sum_up(span: tuple[int, int]) -> None:
            rows = work.rows[span[0] : span[1]]
            _sum_afresh(points, rows, packed, n, work, np.empty(padded(n)), job.signal)

        job.map(sum_up, spans(n, row_cost), n * row_cost)
        job.run(lambda: _split_all(points, work, cluster, job.signal), n * row_cost)
    # Widest first; then by first row, and by size, which keeps a cluster before its parts.
    sizes = splits[:, _STOP] - splits[:, _START]
    order = np.lexsort((-sizes, splits[:, _FIRST], -work.diameters))[::-1]
    merges = Merges(splits[order, _FIRST], splits[order, _OTHER], work.diameters[order])
    matrix = linkage_matrix(merges)
    trace = explain_splits(matrix, moves[order]) if explain else None
    return cut_hierarchy(matrix, cut, space, points, trace)


@kernel
def _sum_afresh(
    points: Points, rows: Array, packed: Packed, size: int, work: _Tree, row: Array, signal: Array
) -> None:
    for i in rows:
        if stopped(signal):
            return
        measure(points, i, packed, size, row)
        sums = simd.splat(0.0)
        for at in range(0, size, LANES):
            sums += simd.load_first(row, at, size - at)
        to_itself = true_distance(points.metric, raw_distance(points, i, points, i))
        work.totals[i] = work.summed[i] = simd.total(sums) - to_itself


@inline
def _margins(cluster: _Cluster, at: int, per_rest: float, per_group: float) -> Any:
    """How much nearer rows are to the group than to the rest, on average."""
    to_group = simd.load(cluster.to_group, at)
    return (simd.load(cluster.to_all, at) - to_group) * per_rest - to_group * per_group


@inline
def _next_to_move(cluster: _Cluster, size: int, n_moved: int, tolerance: float) -> int:
    """The place of the next row to join the group, or -1."""
    per_rest, per_group = 1.0 / (size - n_moved - 1), 1.0 / max(n_moved, 1)
    margins = simd.splat(-math.inf)
    for at in range(0, size, LANES):
        margins = simd.maximum(margins, _margins(cluster, at, per_rest, per_group))
    widest = simd.highest(margins)
    if n_moved and widest <= tolerance:
        return -1
    for at in range(0, size, LANES):
        tied = simd.bits(_margins(cluster, at, per_rest, per_group) >= widest - tolerance)
        if tied:
            return at + simd.trailing_zeros(tied)
    return -1


@inline
def _load(points: Points, rows: Array, work: _Tree, cluster: _Cluster, signal: Array) -> float:
    """Fill the buffers with a cluster's rows, and return their largest mean distance."""
    repack(cluster.packed, points, rows)
    largest = once = 0.0
    for i in rows:
        largest, once = max(largest, work.totals[i]), max(once, work.summed[i])
    if largest < once * _MOST_SHRINKAGE:
        _sum_afresh(points, rows, cluster.packed, len(rows), work, cluster.row, signal)
    largest = 0.0
    for place in range((len(rows) + LANES - 1) // LANES * LANES):
        cluster.to_all[place] = work.totals[rows[place]] if place < len(rows) else -math.inf
        cluster.to_group[place] = 0.0
        largest = max(largest, cluster.to_all[place])
    return largest / (len(rows) - 1)


@inline
def _move(points: Points, rows: Array, place: int, cluster: _Cluster) -> float:
    """Add a row to the group, and return its distance from the farthest in the cluster."""
    measure(points, rows[place], cluster.packed, len(rows), cluster.row)
    cluster.row[place], cluster.to_all[place] = 0.0, -math.inf
    farthest = simd.splat(0.0)
    for at in range(0, len(rows), LANES):
        distances = simd.load_first(cluster.row, at, len(rows) - at)
        simd.store(cluster.to_group, at, simd.load(cluster.to_group, at) + distances)
        farthest = simd.maximum(farthest, distances)
    return simd.highest(farthest)


@inline
def _separate(rows: Array, work: _Tree, cluster: _Cluster) -> int:
    """Put the rest before the group, each with its own totals, and count the rest."""
    n_rest = n_moved = 0
    for place in range(len(rows)):
        i = rows[place]
        if cluster.to_all[place] == -math.inf:
            work.totals[i] = work.summed[i] = cluster.to_group[place]
            cluster.moved[n_moved] = i
            n_moved += 1
        else:
            work.totals[i] -= cluster.to_group[place]
            rows[n_rest] = i
            n_rest += 1
    for place in range(n_moved):
        rows[n_rest + place] = cluster.moved[place]
    return n_rest


@kernel
def _split_all(points: Points, work: _Tree, cluster: _Cluster, signal: Array) -> None:
    splits, diameters, moves, n_found = work.splits, work.diameters, work.moves, 1
    if len(splits):
        splits[0, _STOP] = len(work.rows)
    for split in range(len(splits)):
        start, stop = splits[split, _START], splits[split, _STOP]
        rows, size = work.rows[start:stop], stop - start
        tolerance = _TIED * _load(points, rows, work, cluster, signal)
        for n_moved in range(size - 1):
            if stopped(signal):
                return
            place = _next_to_move(cluster, size, n_moved, tolerance)
            if place < 0:
                break
            if n_moved < moves.shape[1]:
                to_group = cluster.to_group[place]
                moves[split, n_moved, 0] = rows[place]
                moves[split, n_moved, 1] = (cluster.to_all[place] - to_group) / (size - n_moved - 1)
                moves[split, n_moved, 2] = to_group / n_moved
            diameters[split] = max(diameters[split], _move(points, rows, place, cluster))
        n_rest = _separate(rows, work, cluster)
        splits[split, _FIRST] = min(rows[0], rows[n_rest])
        splits[split, _OTHER] = max(rows[0], rows[n_rest])
        for first, last in ((start, start + n_rest), (start + n_rest, stop)):
            if last - first > 1:
                splits[n_found, _START], splits[n_found, _STOP] = first, last
                splits[n_found, _PARENT] = split
                n_found += 1
        advance(signal, 1)
    for split in range(len(splits) - 1, 0, -1):
        parent = splits[split, _PARENT]
        diameters[parent] = max(diameters[parent], diameters[split])
