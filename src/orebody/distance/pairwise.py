"""Every distance between two sets of rows, and each row's nearest in another set."""

import math
from typing import Any, NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array
from orebody._base.compile.jit import inline, kernel
from orebody._base.errors import InputError
from orebody._base.parallel.memory import require_memory
from orebody._base.parallel.partitions import spans
from orebody._base.parallel.signals import advance, stopped
from orebody._base.parallel.threads import Job
from orebody.distance.delegated import delegated_metric, with_parameters
from orebody.distance.metrics import LOOKUP, Formula, Points, pair_cost, true_distance_array
from orebody.distance.spaces import as_points, joint_points, metric_name
from orebody.distance.tiles import (
    BAND,
    LANES,
    TILE_ROWS,
    Packed,
    fill_tile,
    first_equal,
    four_from,
    pack,
    padded,
    tile_buffer,
    true_distance_block,
)

_WORTH_MIRRORING = 1.2  # Nanoseconds a pair; below this, measuring twice is as quick as copying.
_NO_POSITIONS, _NO_RAWS = np.empty(0, np.int64), np.empty(0)


class _Output(NamedTuple):
    """What a sweep keeps: every distance, or each point's nearest. The other arrays are empty."""

    matrix: Array  # A column for each of the other points, even when it has no rows.
    mirrored: bool  # The matrix is symmetric, so only its lower half is measured.
    positions: Array
    raws: Array


def pairwise_distances(
    X: Any,
    Y: Any = None,
    metric: Any = "euclidean",
    *,
    p: float | None = None,
    n_jobs: int | None = None,
    **parameters: Any,
) -> Array:
    """The distance from each row of `X` to each row of `Y`, as a float64 matrix.

    Parameters
    ----------
    X, Y : array or table
        Rows, dense or sparse; `Y` defaults to `X`. Under gower, ranges are taken over both.
    metric : str or function
        euclidean, sqeuclidean, manhattan, chebyshev, minkowski, cosine, correlation, hamming,
        jaccard, haversine (latitude and longitude in radians), gower (mixed tables, which may have
        missing values) or precomputed. SciPy's others and functions of two rows are slow.
    p : float, optional
        The order of the minkowski metric; 2 by default.
    n_jobs : int, optional
        Threads to use; all cores by default.
    **parameters
        For such another metric.
    """
    metric, p = with_parameters(metric, p, parameters)
    if p is None and (other := delegated_metric(metric, X)):
        return other.fitted_to(X).measure(X, Y)
    metric = metric_name(metric, p=p)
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
    slow = points.metric.reduction != LOOKUP and pair_cost(points) >= _WORTH_MIRRORING
    output = _Output(matrix, slow and others is points, _NO_POSITIONS, _NO_RAWS)
    row_cost = len(others.ids) * (pair_cost(points) + 0.5)
    _sweep_all(points, others, output, row_cost, Job("Measuring distances", n_jobs, len(matrix)))
    return matrix


def nearest(points: Points, fitted: Points, n_jobs: int | None = None) -> tuple[Array, Array]:
    """For each point, the position of the nearest in `fitted` and the true distance to it.

    A tie goes to the earlier position.
    """
    n, n_fitted = len(points.ids), len(fitted.ids)
    output = _Output(np.empty((0, n_fitted)), False, np.zeros(n, np.int64), np.full(n, np.inf))
    row_cost = 5 + n_fitted * pair_cost(points)
    _sweep_all(points, fitted, output, row_cost, Job("Placing rows", n_jobs, n))
    return output.positions, true_distance_array(points.metric, output.raws)


def _sweep_all(points: Points, others: Points, output: _Output, row_cost: float, job: Job) -> None:
    n, packed = len(points.ids), pack(others)
    # A span reads all of `packed`, so it takes whole bands unless that would leave threads idle.
    least_rows = min(BAND, padded(n // 16 + 1, TILE_ROWS))
    with job:
        job.map(
            lambda span: _sweep(points, span, packed, tile_buffer(points), output, job.signal),
            spans(n, row_cost, least_rows),
            n * row_cost,
        )


@inline
def _write(metric: Formula, tile: Array, run: tuple[int, int], matrix: Array, to: int) -> None:
    """Finish the `run` (flat start, length) of a tile into the matrix, from the flat index `to`."""
    first, count = run
    for at in range(0, count, LANES):
        block = true_distance_block(metric, simd.load(tile, first + at))
        if at + LANES <= count:
            simd.store(matrix, to + at, block)
        else:
            for lane in range(count - at):
                matrix.flat[to + at + lane] = simd.lane(block, lane)


@inline
def _keep_nearest(tile: Array, run: tuple[int, int], start: int, output: _Output, row: int) -> None:
    first, count = run
    least = simd.splat(math.inf)
    for at in range(0, count, LANES):
        least = simd.minimum(least, simd.load(tile, first + at))
    raw = simd.lowest(least)
    if raw < output.raws[row]:
        output.raws[row] = raw
        output.positions[row] = start + first_equal(tile, first, count, raw)


@inline
def _mirror(matrix: Array, rows: tuple[int, int], columns: tuple[int, int]) -> None:
    for column in range(columns[0], columns[1]):
        for row in range(rows[0], rows[1]):
            matrix[np.uint64(column), np.uint64(row)] = matrix[np.uint64(row), np.uint64(column)]


@kernel
def _sweep(
    points: Points,
    span: tuple[int, int],
    packed: Packed,
    tile: Array,
    output: _Output,
    signal: Array,
) -> None:
    n_others, width = output.matrix.shape[1], tile.shape[1]
    for band in range(span[0], span[1], BAND):
        band_stop = min(band + BAND, span[1])
        n_slots = band_stop if output.mirrored else n_others
        for start in range(0, n_slots, width):
            if stopped(signal):
                return
            stop = min(start + width, n_slots)
            for first in range(band, band_stop, TILE_ROWS):
                fill_tile(points, four_from(first, band_stop), packed, start, stop, tile)
                for row in range(first, min(first + TILE_ROWS, band_stop)):
                    run = (row - first) * width, stop - start
                    if len(output.matrix):
                        _write(points.metric, tile, run, output.matrix, row * n_others + start)
                    else:
                        _keep_nearest(tile, run, start, output, row)
            if output.mirrored:
                _mirror(output.matrix, (band, band_stop), (start, min(stop, band)))
        advance(signal, band_stop - band)
