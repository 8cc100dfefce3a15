"""Silhouettes: how much nearer each row is to its own cluster than to the next.

Rousseeuw, "Silhouettes: a graphical aid to the interpretation and validation of cluster analysis",
J. Computational and Applied Mathematics 20 (1987). Exact, in O(n²) time and O(n) memory: rows are
packed cluster by cluster, so that a cluster's sum of distances is a run of whole vectors.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array
from orebody._base.jit import inline, lean_kernel
from orebody._base.partitions import spans
from orebody._base.signals import advance, stopped
from orebody._base.threads import Job
from orebody.cluster.quality.groups import NOISE, Groups, as_groups
from orebody.distance.metrics import PRECOMPUTED, Points, pair_cost, subset
from orebody.distance.spaces import as_points
from orebody.distance.tiles import (
    EMPTY,
    LANES,
    TILE_ROWS,
    Packed,
    fill_tile,
    finished_block,
    four_from,
    pack,
    tile_buffer,
)

_BAND = 64  # Rows that take turns at a run of packed slots while it is in the cache.


class _Clusters(NamedTuple):
    packed: Packed
    ends: Array  # The slot after each cluster's last block.
    sizes: Array


class _Sums(NamedTuple):
    """For each row."""

    cluster: Array
    running: Array  # Of distances to the cluster that is being passed.
    own: Array  # Of distances to its own cluster.
    nearest_mean: Array  # The least mean distance to another cluster.


def silhouette_samples(
    X: Any, labels: Any, metric: str = "euclidean", *, n_jobs: int | None = None
) -> Array:
    """Each row's silhouette, from -1 (misplaced) to 1 (far nearer its own cluster than the next).

    Parameters
    ----------
    X : array or table
        The rows that were clustered.
    labels : array
        Each row's cluster. Noise (-1) is left out and gets NaN; a row alone in its cluster gets 0.
    metric : str
        Any metric of `pairwise_distances`.
    n_jobs : int, optional
        Threads to use; all cores by default.
    """
    points = as_points(X, metric)
    groups = as_groups(labels, len(points.ids))
    groups.require_two("The silhouette")
    kept = np.flatnonzero(groups.codes != NOISE)
    widths = np.full(len(points.ids), np.nan)
    widths[kept] = _widths(subset(points, kept), groups._replace(codes=groups.codes[kept]), n_jobs)
    return widths


def silhouette_score(
    X: Any, labels: Any, metric: str = "euclidean", *, n_jobs: int | None = None
) -> float:
    """The mean of `silhouette_samples`, which describes the arguments, with noise left out."""
    return float(np.nanmean(silhouette_samples(X, labels, metric, n_jobs=n_jobs)))


def _widths(points: Points, groups: Groups, n_jobs: int | None) -> Array:
    n, clusters = len(points.ids), _packed_by_cluster(points, groups)
    sums = _Sums(groups.codes, np.zeros(n), np.zeros(n), np.full(n, np.inf))
    row_cost = clusters.ends[-1] * (pair_cost(points) + 0.2)
    with Job("Measuring silhouettes", n_jobs, n) as job:
        job.map(
            lambda span: _sum_up(points, span, clusters, tile_buffer(points), sums, job.signal),
            spans(n, row_cost, LANES),
            n * row_cost,
        )
    companions = groups.sizes[groups.codes] - 1
    within, between = sums.own / np.maximum(companions, 1), sums.nearest_mean
    larger = np.maximum(within, between)
    defined = (companions > 0) & (larger > 0)
    return np.divide(between - within, larger, out=np.zeros(n), where=defined)


def _packed_by_cluster(points: Points, groups: Groups) -> _Clusters:
    gaps = -groups.sizes % LANES
    ends = np.cumsum(groups.sizes + gaps)
    slots = np.full(ends[-1], EMPTY)
    shifts = np.repeat(np.cumsum(gaps) - gaps, groups.sizes)
    slots[np.arange(len(shifts)) + shifts] = np.argsort(groups.codes, kind="stable")
    return _Clusters(pack(points, slots), ends, groups.sizes)


@inline
def _summed(metric: int, tile: Array, start: int, stop: int) -> float:
    summed = simd.splat(0.0)
    for at in range(start, stop, LANES):
        raw = simd.load(tile, at)
        summed += finished_block(metric, simd.where(raw < math.inf, raw, 0.0))
    return simd.total(summed)


@inline
def _close(sums: _Sums, row: int, cluster: int, size: int) -> None:
    if cluster == sums.cluster[row]:
        sums.own[row] = sums.running[row]
    else:
        sums.nearest_mean[row] = min(sums.nearest_mean[row], sums.running[row] / size)
    sums.running[row] = 0.0


@lean_kernel
def _sum_up(
    points: Points,
    span: tuple[int, int],
    clusters: _Clusters,
    tile: Array,
    sums: _Sums,
    signal: Array,
) -> None:
    run, ends = tile.shape[1], clusters.ends
    # Rows of a given matrix are read out of order, so only a few of them fit in the cache.
    band_rows = TILE_ROWS if points.metric == PRECOMPUTED else _BAND
    for band in range(span[0], span[1], band_rows):
        band_stop, leading = min(band + band_rows, span[1]), 0
        for start in range(0, ends[-1], run):
            if stopped(signal):
                return
            stop = min(start + run, ends[-1])
            while ends[leading] <= start:
                leading += 1
            for first in range(band, band_stop, TILE_ROWS):
                fill_tile(points, four_from(first, band_stop), clusters.packed, start, stop, tile)
                for row in range(first, min(first + TILE_ROWS, band_stop)):
                    cluster, slot, base = leading, start, (row - first) * run - start
                    while slot < stop:
                        end = min(ends[cluster], stop)
                        sums.running[row] += _summed(points.metric, tile, base + slot, base + end)
                        if end == ends[cluster]:
                            _close(sums, row, cluster, clusters.sizes[cluster])
                        cluster, slot = cluster + 1, end
        advance(signal, band_stop - band)
