"""Starting centres by greedy k-means++, and a weighted sample that stands for a large table.

Arthur and Vassilvitskii, "k-means++: the advantages of careful seeding", SODA (2007). Each centre
is the best of sixteen candidates, which lie across the vector lanes and so cost one pass together.
"""

import math
from typing import Any

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array, aligned_empty, kernel_array
from orebody._base.compile.jit import inline, kernel
from orebody._base.parallel.partitions import Partitions
from orebody._base.parallel.signals import stopped
from orebody._base.parallel.threads import Job
from orebody.cluster.common.blocks import RowBlock, concatenate_blocks, dense
from orebody.cluster.kmeans.assigners import row_costs
from orebody.cluster.kmeans.centroids import PackedCentroids
from orebody.distance.tiles import add_to_four, padded

_LANES = 16
_ROWS_AT_ONCE = 4
_PROJECTED_COLUMNS = 128
_BUDGET = 50_000_000  # Cells of rows compared with cells of centres.
_MOST_CELLS = 1_000_000
_LEAST_ROWS_PER_CENTRE = 25


@inline
def _draw(cumulative: Array, share: float) -> int:
    low, high, wanted = 0, len(cumulative) - 1, share * cumulative[len(cumulative) - 1]
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if cumulative[middle] > wanted else (middle + 1, high)
    return low


@inline
def _squares(rows: Array, first: int, panel: Array) -> Any:
    """The squared distances from each of four rows to the candidates."""
    zero = simd.splat(np.float32(0))
    sums = zero, zero, zero, zero
    for j in range(rows.shape[1]):
        four = rows[first, j], rows[first + 1, j], rows[first + 2, j], rows[first + 3, j]
        sums = add_to_four(sums, simd.load(panel, j * _LANES), four, True)
    return sums


@kernel
def _choose(
    rows: Array, weights: Array, draws: Array, work: tuple[Array, ...], chosen: Array, signal: Array
) -> None:
    """`draws` has a row of uniform numbers for each centre, and is overwritten."""
    (nearest, panel, costs), cumulative = work, weights[1]
    for c in range(len(chosen)):
        if stopped(signal):
            return
        for lane in range(_LANES):
            draws[c, lane] = row = _draw(cumulative, draws[c, lane])
            for j in range(rows.shape[1]):
                panel[j, lane] = rows[row, j]
        potentials = simd.splat(np.float32(0))
        for first in range(0, len(rows), _ROWS_AT_ONCE):
            squares = _squares(rows, first, panel)
            for r in range(_ROWS_AT_ONCE):
                cost = simd.minimum(squares[r], nearest[first + r, 0])
                simd.store(costs, (first + r) * _LANES, cost)
                potentials = simd.fma(cost, weights[0, first + r], potentials)
        best = simd.trailing_zeros(simd.bits(potentials == simd.lowest(potentials))) % _LANES
        chosen[c], total = draws[c, best], 0.0
        for row in range(len(rows)):
            nearest[row, 0] = costs[row, best]
            cumulative[row] = total = total + weights[0, row] * costs[row, best]


def _small_floats(rows: Array, rng: np.random.Generator) -> Array:
    """Rows as small float32 values, padded to whole groups; sparse ones are projected."""
    if not isinstance(rows, np.ndarray):
        rows = rows @ rng.standard_normal((rows.shape[1], _PROJECTED_COLUMNS), np.float32)
    floats = np.zeros((padded(len(rows), _ROWS_AT_ONCE), rows.shape[1]), np.float32)
    apart = rows - rows[len(rows) // 2].astype(np.float64)
    np.divide(apart, max(apart.max(), -apart.min()) or 1, out=floats[: len(rows)])
    return floats


def kmeans_plus_plus(sample: RowBlock, k: int, rng: np.random.Generator, job: Job) -> Array:
    width = sample.rows.shape[1] if sample.is_dense else _PROJECTED_COLUMNS
    most = max(_LEAST_ROWS_PER_CENTRE * k, min(_MOST_CELLS, _BUDGET // k) // width)
    if sample.n_rows > most:
        sample = sample.take(rng.choice(sample.n_rows, most, replace=False))
    rows, chosen = _small_floats(sample.rows, rng), np.zeros(k, np.int64)
    weights, given = np.zeros((2, len(rows))), sample.weights
    weights[0, : sample.n_rows] = 1 if given is None else given / given.max()
    weights[1] = weights[0].cumsum()
    draws = rng.random((k, _LANES))
    draws[0] = draws[0, 0]
    work = (
        np.full((len(rows), 1), math.inf, np.float32),
        aligned_empty((rows.shape[1], _LANES), np.float32),
        aligned_empty((len(rows), _LANES), np.float32),
    )
    job.run(lambda: _choose(rows, weights, draws, work, chosen, job.signal), k * rows.size)
    return dense(sample.rows[np.minimum(chosen, sample.n_rows - 1)])  # With no cost left, any row.


def _importance_sample(
    block: RowBlock, rough: PackedCentroids, rate: float, mean_cost: float, seed: int
) -> RowBlock:
    chances = rate * (1 + row_costs(block, rough) / mean_cost) / 2
    weights = 1.0 if block.weights is None else block.weights
    chances = np.minimum(chances * weights, 1)
    # One stream for the whole table, so that the rows drawn do not depend on how it is cut.
    stream = np.random.Generator(np.random.PCG64(seed).advance(block.first_row))
    kept = np.flatnonzero(stream.random(block.n_rows) < chances)
    return RowBlock(
        block.rows_at(kept), kernel_array((weights / np.maximum(chances, 1e-300))[kept])
    )


def coreset(
    blocks: Partitions[RowBlock],
    uniform: RowBlock,
    share: float,
    rough: PackedCentroids,
    rng: np.random.Generator,
) -> RowBlock:
    """About `share` of the rows, favouring those far from `rough` centres, and weighted for that.

    A uniform sample would miss small, remote groups, which can be most of the cost. See Bachem,
    Lucic and Krause, "Scalable k-means clustering via lightweight coresets", KDD (2018).
    """
    costs = row_costs(uniform, rough)
    mean_cost = float(np.average(costs, weights=uniform.weights)) or 1e-300
    rate = share / (1 if uniform.weights is None else uniform.weights.mean())
    return concatenate_blocks(
        blocks.collect(_importance_sample, rough, rate, mean_cost, rng.integers(2**63))
    )
