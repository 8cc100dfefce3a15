"""Every distance between two sets of rows, and each row's nearest in another set."""

import math
from typing import Any

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.jit import lean_kernel
from orebody._base.memory import require_memory
from orebody._base.partitions import spans
from orebody._base.signals import advance, stopped
from orebody._base.threads import Job
from orebody.distance.metrics import Points, finished_array, pair_cost
from orebody.distance.spaces import as_points, joint_points
from orebody.distance.tiles import (
    LANES,
    TILE_ROWS,
    Packed,
    fill_tile,
    finished_block,
    first_equal,
    four_from,
    pack,
    tile_buffer,
)

_BAND = 64  # Points that take turns at a run of packed slots while it is in the cache.


def pairwise_distances(
    X: Any, Y: Any = None, metric: str = "euclidean", *, n_jobs: int | None = None
) -> Array:
    """The distance from each row of `X` to each row of `Y`, as a float64 matrix.

    Parameters
    ----------
    X, Y : array or table
        Rows to compare; `Y` defaults to `X`. Under gower, ranges are taken over both together.
    metric : str
        euclidean, sqeuclidean, manhattan, cosine, haversine, gower or precomputed.
    n_jobs : int, optional
        Threads to use; all cores by default.
    """
    if Y is not None and metric == "precomputed":
        raise InputError("With metric='precomputed', X already holds the distances; leave Y out.")
    points, others = (as_points(X, metric),) * 2 if Y is None else joint_points(X, Y, metric)
    require_memory(
        8 * len(points.ids) * len(others.ids),
        f"A matrix of {len(points.ids):,} by {len(others.ids):,} distances",
        "Pass X in parts, with all the rows as Y.",
    )
    return distance_matrix(points, others, n_jobs)


def distance_matrix(
    points: Points, others: Points, n_jobs: int | None = None, out: Array | None = None
) -> Array:
    """True distances, with a row for each of `points` and a column for each of `others`."""
    matrix = np.empty((len(points.ids), len(others.ids))) if out is None else out
    packed = pack(others)
    row_cost = len(others.ids) * (pair_cost(points) + 1)
    with Job("Measuring distances", n_jobs, len(matrix)) as job:
        job.map(
            lambda span: _fill(points, span, packed, tile_buffer(points), matrix, job.signal),
            spans(len(matrix), row_cost, TILE_ROWS),
            len(matrix) * row_cost,
        )
    return matrix


def nearest(points: Points, fitted: Points, n_jobs: int | None = None) -> tuple[Array, Array]:
    """For each point, the position of the nearest in `fitted` and the true distance to it.

    A tie goes to the earlier position.
    """
    n, packed = len(points.ids), pack(fitted)
    found = np.zeros(n, np.int64), np.full(n, np.inf)
    row_cost = 10 + len(packed.ids) * pair_cost(points)
    with Job("Placing rows", n_jobs, n) as job:
        job.map(
            lambda span: _search(
                points, span, packed, len(fitted.ids), tile_buffer(points), found, job.signal
            ),
            spans(n, row_cost, TILE_ROWS),
            n * row_cost,
        )
    return found[0], finished_array(points.metric, found[1])


@lean_kernel
def _fill(
    points: Points, span: tuple[int, int], packed: Packed, tile: Array, out: Array, signal: Array
) -> None:
    n_slots, run = out.shape[1], tile.shape[1]
    for band in range(span[0], span[1], _BAND):
        band_stop = min(band + _BAND, span[1])
        for start in range(0, n_slots, run):
            if stopped(signal):
                return
            count = min(run, n_slots - start)
            for first in range(band, band_stop, TILE_ROWS):
                fill_tile(points, four_from(first, band_stop), packed, start, start + count, tile)
                for r in range(min(TILE_ROWS, band_stop - first)):
                    for at in range(0, count, LANES):
                        block = finished_block(points.metric, simd.load(tile, r * run + at))
                        to = (first + r) * n_slots + start + at
                        if at + LANES <= count:
                            simd.store(out, to, block)
                        else:
                            simd.store_where(out, to, block, simd.lane_numbers(block) < count - at)
        advance(signal, band_stop - band)


@lean_kernel
def _search(
    points: Points,
    span: tuple[int, int],
    packed: Packed,
    n_slots: int,
    tile: Array,
    found: tuple[Array, Array],
    signal: Array,
) -> None:
    positions, raws = found
    run = tile.shape[1]
    for band in range(span[0], span[1], _BAND):
        band_stop = min(band + _BAND, span[1])
        for start in range(0, n_slots, run):
            if stopped(signal):
                return
            count = min(run, n_slots - start)
            for first in range(band, band_stop, TILE_ROWS):
                fill_tile(points, four_from(first, band_stop), packed, start, start + count, tile)
                for r in range(min(TILE_ROWS, band_stop - first)):
                    least = simd.splat(math.inf)
                    for at in range(0, count, LANES):
                        least = simd.minimum(least, simd.load(tile, r * run + at))
                    raw = simd.lowest(least)
                    if raw < raws[first + r]:
                        raws[first + r] = raw
                        positions[first + r] = start + first_equal(tile, r * run, count, raw)
        advance(signal, band_stop - band)
