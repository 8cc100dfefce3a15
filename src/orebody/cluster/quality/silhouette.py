"""Silhouettes: how much nearer each row is to its own cluster than to the next.

Rousseeuw, "Silhouettes: a graphical aid to the interpretation and validation of cluster analysis",
J. Computational and Applied Mathematics 20 (1987). Exact, in O(n²) time and O(n) memory: rows are
packed cluster by cluster, so that a cluster's sum of distances is a run of whole vectors. Each pair
is measured once, and adds both *forward*, to the earlier row, and *back*, to the later.
"""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array, Seed, generator
from orebody._base.checks import whole_number
from orebody._base.compile.jit import inline, kernel
from orebody._base.parallel.partitions import spans
from orebody._base.parallel.signals import advance, stopped
from orebody._base.parallel.threads import Job
from orebody.cluster.common.numbering import rows_by_cluster
from orebody.cluster.quality.groups import Groups, as_groups
from orebody.distance import tiles
from orebody.distance.metrics import LOOKUP, Formula, Points, pair_cost
from orebody.distance.spaces import as_points
from orebody.distance.tiles import BAND, EMPTY, LANES, TILE_ROWS, Packed

_MOST_SPANS = 64  # Each holds a number for every later row until all are done.


class _Layout(NamedTuple):
    """The rows in order of cluster, each cluster padded to whole blocks."""

    points: Points
    positions: Array  # Of each slot's point, or EMPTY.
    packed: Packed
    ends: Array  # The slot after each cluster's last block.
    sizes: Array


class _Sums(NamedTuple):
    """For each slot; threads write only to the slots of their own span."""

    running: Array  # Of distances to the cluster that is being passed.
    own: Array  # Of distances to its own cluster.
    nearest_mean: Array  # The least mean distance to another cluster.


def silhouette_samples(
    X: Any,
    labels: Any,
    metric: Any = "euclidean",
    *,
    p: float | None = None,
    n_jobs: int | None = None,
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
    p : float, optional
        The order of the minkowski metric; 2 by default.
    n_jobs : int, optional
        Threads to use; all cores by default.
    """
    points = as_points(X, metric, p)
    groups = as_groups(labels, len(points.ids))
    groups.require_two("The silhouette")
    return _widths(points, groups, n_jobs)


def silhouette_score(
    X: Any,
    labels: Any,
    metric: Any = "euclidean",
    *,
    p: float | None = None,
    sample_size: int | None = None,
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> float:
    """The mean of `silhouette_samples`, with noise left out.

    Parameters
    ----------
    X : array or table
        The rows that were clustered.
    labels : array
        Each row's cluster; noise (-1) is left out.
    metric : str
        Any metric of `pairwise_distances`.
    p : float, optional
        The order of the minkowski metric; 2 by default.
    sample_size : int, optional
        Score only this many random rows, against each other.
    random_state : int
        The seed for that sample.
    n_jobs : int, optional
        Threads to use; all cores by default.
    """
    if sample_size is not None:
        # Imported here, since only tables need Polars.
        from orebody.cluster.quality.subsets import count_rows, rows_in_memory, take_rows

        X, size = rows_in_memory(X), whole_number("sample_size", sample_size, least=2)
        codes = as_groups(labels, count_rows(X)).codes
        rows = np.sort(generator(random_state, "silhouette").permutation(len(codes))[:size])
        X, labels = take_rows(X, rows, metric == "precomputed"), codes[rows]
    return float(np.nanmean(silhouette_samples(X, labels, metric, p=p, n_jobs=n_jobs)))


def _widths(points: Points, groups: Groups, n_jobs: int | None) -> Array:
    layout = _lay_out(points, groups)
    n_slots = int(layout.ends[-1])
    sums = _Sums(np.zeros(n_slots), np.zeros(n_slots), np.full(n_slots, np.inf))
    row_cost = n_slots / 2 * (pair_cost(points) + 0.2)
    parts = _equal_shares(layout.ends, min(len(spans(n_slots, row_cost)), _MOST_SPANS))
    with Job("Measuring silhouettes", n_jobs, n_slots**2) as job:
        found = job.map(lambda span: _sweep(layout, span, sums, job), parts, n_slots * row_cost)
    _merge(layout, parts, found, sums)
    slots = np.flatnonzero(layout.positions != EMPTY)
    others = (groups.sizes - 1).repeat(groups.sizes)
    within, between = sums.own[slots] / np.maximum(others, 1), sums.nearest_mean[slots]
    larger = np.maximum(within, between)
    defined = (others > 0) & (larger > 0)
    widths = np.full(len(points.ids), np.nan)
    widths[layout.positions[slots]] = np.divide(between - within, larger, 0 * larger, where=defined)
    return widths


def _lay_out(points: Points, groups: Groups) -> _Layout:
    lengths = (groups.sizes + (LANES - 1)) & -LANES
    ends = lengths.cumsum()
    members = rows_by_cluster(groups.codes, len(ends))[-groups.sizes.sum() :]  # Noise sorts first.
    positions = np.insert(members, groups.sizes.cumsum().repeat(lengths - groups.sizes), EMPTY)
    return _Layout(points, positions, tiles.pack(points, positions), ends, groups.sizes)


def _equal_shares(ends: Array, count: int) -> list[tuple[int, int]]:
    """Spans of slots with equal work, cut again so each is whole clusters or a piece of one."""
    cuts = (ends[-1] * (1 - np.sqrt(np.arange(1, count) / count))).astype(int) // LANES * LANES
    bounds, cut_clusters = np.append(0, ends), ends.searchsorted(cuts, "right")
    edges = {0, ends[-1], *cuts, *bounds[cut_clusters], *bounds[cut_clusters + 1]}
    return list(itertools.pairwise(sorted(map(int, edges))))


def _is_piece(layout: _Layout, span: tuple[int, int]) -> bool:
    cluster = layout.ends.searchsorted(span[0], "right")
    return bool(span[1] - span[0] < tiles.padded(layout.sizes[cluster], LANES))


def _sweep(layout: _Layout, span: tuple[int, int], sums: _Sums, job: Job) -> Array:
    """Each later slot's sum of distances to a piece, or its least mean one to whole clusters."""
    back = np.zeros(layout.ends[-1] - span[0])
    least = np.empty(0) if _is_piece(layout, span) else np.full(len(back), np.inf)
    _sum_span(layout, span, tiles.tile_buffer(layout.points), sums, (back, least), job.signal)
    return least if len(least) else back


def _merge(layout: _Layout, parts: list[tuple[int, int]], found: list[Array], sums: _Sums) -> None:
    back = np.zeros(layout.ends[-1])
    for span, values in zip(parts, found, strict=True):
        later = slice(span[0], None)
        if not _is_piece(layout, span):
            np.minimum(sums.nearest_mean[later], values, out=sums.nearest_mean[later])
            continue
        back[later] += values
        if layout.ends[cluster := layout.ends.searchsorted(span[1])] == span[1]:
            _finish_cluster(layout, int(cluster), 0, (back, sums.nearest_mean), sums.own)


@inline
def _start(layout: _Layout, cluster: int) -> int:
    return layout.ends[cluster - 1] if cluster else 0


@kernel
def _finish_cluster(
    layout: _Layout, cluster: int, origin: int, columns: tuple[Array, Array], own: Array
) -> None:
    """Use up a whole cluster's sums in `columns`, whose first entries are for slot `origin`."""
    back, least = columns
    end = layout.ends[cluster]
    for slot in range(_start(layout, cluster), end):
        own[slot] += back[slot - origin]
    for at in range(end - origin, len(back), LANES):
        mean = simd.load(back, at) / layout.sizes[cluster]
        simd.store(least, at, simd.minimum(mean, simd.load(least, at)))
        simd.store(back, at, simd.splat(0.0))


@inline
def _add_run(metric: Formula, tile: Array, run: Any, back: Array, to: int) -> float:
    """The sum of the `run` (flat start, length) of a tile, which is also added into `back`."""
    summed = simd.splat(0.0)
    for at in range(0, run[1], LANES):
        raw = simd.load(tile, run[0] + at)
        apart = tiles.true_distance_block(metric, simd.where(raw < math.inf, raw, 0.0))
        simd.store(back, to + at, simd.load(back, to + at) + apart)
        summed += apart
    return simd.total(summed)


@inline
def _sum_band(
    layout: _Layout, own: int, band: Any, tile: Array, sums: _Sums, back: Array, signal: Array
) -> None:
    """Measure a band of rows, all of cluster `own`, against itself and every later slot."""
    points, positions, packed, ends, sizes = layout
    stop_row = min(band[1], _start(layout, own) + sizes[own])
    width, origin, leading = tile.shape[1], ends[-1] - len(back), own
    for start in range(band[0], ends[-1], width):
        if stopped(signal):
            return
        stop = min(start + width, ends[-1])
        while ends[leading] <= start:
            leading += 1
        for first in range(band[0], stop_row, TILE_ROWS):
            a, b, c, d = tiles.four_from(first, stop_row)
            four = positions[a], positions[b], positions[c], positions[d]
            tiles.fill_tile(points, four, packed, start, stop, tile)
            for row in range(first, min(first + TILE_ROWS, stop_row)):
                cluster, slot = leading, start
                while slot < stop:
                    end = min(band[1] if slot < band[1] else ends[cluster], stop)
                    run = (row - first) * width + slot - start, end - slot
                    summed = _add_run(points.metric, tile, run, back, slot - origin)
                    if slot >= band[1]:  # Within the band, adding back counts each pair both ways.
                        sums.running[row] += summed
                    if end == ends[cluster]:
                        _finish_row(sums, row, sizes[cluster], cluster == own)
                        cluster += 1
                    slot = end


@inline
def _finish_row(sums: _Sums, row: int, size: int, is_own: bool) -> None:
    if is_own:
        sums.own[row] = sums.running[row]
    else:
        sums.nearest_mean[row] = min(sums.nearest_mean[row], sums.running[row] / size)
    sums.running[row] = 0.0


@kernel
def _sum_span(
    layout: _Layout,
    span: tuple[int, int],
    tile: Array,
    sums: _Sums,
    columns: tuple[Array, Array],
    signal: Array,
) -> None:
    back, least = columns
    # Rows of a given matrix are read out of order, so only a few of them fit in the cache.
    band_rows = LANES if layout.points.metric.reduction == LOOKUP else BAND
    cluster, start = 0, span[0]
    while start < span[1] and not stopped(signal):
        while layout.ends[cluster] <= start:
            cluster += 1
        stop = min(start + band_rows, layout.ends[cluster], span[1])
        _sum_band(layout, cluster, (start, stop), tile, sums, back, signal)
        if stop == layout.ends[cluster] and len(least):
            _finish_cluster(layout, cluster, span[0], columns, sums.own)
        advance(signal, (stop - start) * (2 * layout.ends[-1] - start - stop))
        start = stop
