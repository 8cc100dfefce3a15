"""The fused step of fuzzy c-means: memberships and weighted moments in one pass.

With t = (least squared distance) / (squared distance), a membership is t^(1/(m-1)) over the sum s
of those, so nothing overflows and a row on a centre needs no special case. Its m-th power is then
membership * t / s^(m-1), which saves a second power for each cluster.
"""

import math
from typing import Any

from orebody._base import simd
from orebody._base.arrays import Array
from orebody._base.compile.jit import inline, kernel
from orebody._base.parallel.signals import stopped
from orebody._base.simd.exp import exp
from orebody._base.simd.log import log
from orebody.cluster.soft import tile as tiles
from orebody.cluster.soft.tile import LANES, STRIDE, TILE_ROWS, Tile

_TINY, _FARTHEST = 1e-300, 1e300
_MOST_BOOST = 300.0


@inline
def _memberships(tile: Tile, padded: int, m: float) -> tuple[float, float]:
    """Memberships replace the distances; their weighted m-th powers go to `tile.scratch`.

    Return the weighted sums of the objective and of the squared memberships.
    """
    k, objective, squares = len(tile.shares), simd.splat(0.0), simd.splat(0.0)
    # The powers are all multiplied by k^(m-1), so that they do not vanish at a large m.
    boost = min((m - 1) * math.log(k), _MOST_BOOST)
    for r in range(0, padded, LANES):
        least = simd.splat(_FARTHEST)
        for c in range(k):
            least = simd.minimum(simd.load(tile.shares, c * STRIDE + r), least)
        total = simd.splat(0.0)
        for c in range(k):
            distance = simd.minimum(simd.load(tile.shares, c * STRIDE + r), _FARTHEST)
            share = ratio = simd.where(distance > least, least / distance, 1.0)
            if m != 2:
                power = exp(log(simd.maximum(ratio, _TINY)) * (1 / (m - 1)))
                share = simd.where(ratio > 0, power, 0.0)
            simd.store(tile.shares, c * STRIDE + r, share)
            simd.store(tile.scratch, c * STRIDE + r, ratio)
            total += share
        weights, inverse = simd.load(tile.weights, r), 1 / total
        score, scale = least * inverse, weights * inverse * k
        if m != 2:
            shrink = log(total) * (1 - m)
            score, scale = least * exp(shrink), weights * exp(shrink + boost)
        simd.store(tile.scores, r, score)
        objective = simd.fma(score, weights, objective)
        for c in range(k):
            at = c * STRIDE + r
            share = simd.load(tile.shares, at) * inverse
            simd.store(tile.shares, at, share)
            simd.store(tile.scratch, at, share * simd.load(tile.scratch, at) * scale)
            squares = simd.fma(share * share, weights, squares)
    return simd.total(objective), simd.total(squares)


@kernel
def weigh(
    rows: Array, weights: Array, parameters: Any, buffer: Array, results: Any, signal: Array
) -> None:
    """The kernel of an `EStep` whose `extra` is m."""
    (centres, factors, m), (sums, answers) = parameters, results
    tile = tiles.tile_in(buffer, len(centres))
    for start in range(0, len(rows), TILE_ROWS):
        if stopped(signal):
            return
        count = min(TILE_ROWS, len(rows) - start)
        padded = tiles.load_rows(rows, weights, start, count, tile)
        tiles.scaled_distances(tile, padded, centres, factors)
        objective, squares = _memberships(tile, padded, m)
        if len(sums.totals):
            sums.objective[0] += objective
            sums.objective[1] += squares
            tiles.add_totals(tile.scratch, padded, sums)
            tiles.add_column_moments(tile, tile.scratch, padded, centres, sums)
        else:
            tiles.report_rows(tile, start, count, answers)
