"""The fused E-step of a Gaussian mixture: responsibilities and moments in one pass.

A component's `factors` whiten differences from its mean. A full covariance has an upper triangle,
padded to a multiple of four, so both halves of the pass work in register tiles of 4 by 2.
"""

import math
from typing import Any

from orebody._base import simd
from orebody._base.arrays import Array
from orebody._base.compile.jit import inline, kernel
from orebody._base.parallel.signals import stopped
from orebody._base.simd.exp import exp
from orebody._base.simd.fours import load_four
from orebody._base.simd.log import log
from orebody.cluster.soft import tile as tiles
from orebody.cluster.soft.tile import LANES, STRIDE, TILE_ROWS, Sums, Tile

BLOCK = 4
_FARTHEST = 1e300


@inline
def _scaled_four(sums: Any, vector: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    return (
        simd.fma(vector, a, sums[0]),
        simd.fma(vector, b, sums[1]),
        simd.fma(vector, c, sums[2]),
        simd.fma(vector, d, sums[3]),
    )


@inline
def _squares(z: Any) -> Any:
    return simd.fma(z[0], z[0], z[1] * z[1]) + simd.fma(z[2], z[2], z[3] * z[3])


@inline
def _whitened_distances(tile: Tile, padded: int, means: Array, factors: Array) -> None:
    zero, apart = simd.splat(0.0), tile.scratch
    for c in range(len(means)):
        for r in range(0, padded, 2 * LANES):
            for j in range(means.shape[1]):
                for at in range(0, 2 * LANES, LANES):
                    values = simd.load(tile.x, j * STRIDE + r + at)
                    simd.store(apart, 2 * LANES * j + at, values - means[c, j])
            left = right = zero
            for i in range(0, means.shape[1], BLOCK):
                z0 = z1 = (zero, zero, zero, zero)
                for j in range(min(i + BLOCK, means.shape[1])):
                    a, b = factors[c, j, i], factors[c, j, i + 1]
                    p, q = factors[c, j, i + 2], factors[c, j, i + 3]
                    z0 = _scaled_four(z0, simd.load(apart, 2 * LANES * j), a, b, p, q)
                    z1 = _scaled_four(z1, simd.load(apart, 2 * LANES * j + LANES), a, b, p, q)
                left, right = left + _squares(z0), right + _squares(z1)
            simd.store(tile.shares, c * STRIDE + r, left)
            simd.store(tile.shares, c * STRIDE + r + LANES, right)


@inline
def _responsibilities(tile: Tile, padded: int, offsets: Array, sharpness: float) -> float:
    """Turn distances into responsibilities, in log space; return the weighted log-likelihood."""
    likelihood = simd.splat(0.0)
    for r in range(0, padded, LANES):
        best = simd.splat(-math.inf)
        for c in range(len(offsets)):
            distance = simd.minimum(simd.load(tile.shares, c * STRIDE + r), _FARTHEST)
            density = simd.fma(distance, -0.5, offsets[c])
            simd.store(tile.shares, c * STRIDE + r, density)
            best = simd.maximum(best, density)
        total = simd.splat(0.0)
        for c in range(len(offsets)):
            share = exp((simd.load(tile.shares, c * STRIDE + r) - best) * sharpness)
            simd.store(tile.shares, c * STRIDE + r, share)
            total += share
        score, weights = best + log(total), simd.load(tile.weights, r)
        simd.store(tile.scores, r, score)
        likelihood, scale = simd.fma(score, weights, likelihood), weights / total
        for c in range(len(offsets)):
            simd.store(tile.shares, c * STRIDE + r, simd.load(tile.shares, c * STRIDE + r) * scale)
    return simd.total(likelihood)


@inline
def _add_products(tile: Tile, padded: int, means: Array, sums: Sums) -> None:
    zero, apart, d = simd.splat(0.0), tile.scratch, means.shape[1]
    for c in range(len(means)):
        # Differences times the root of the responsibility, whose products are weighted by it.
        for r in range(0, padded, LANES):
            simd.store(tile.scores, r, simd.sqrt(simd.load(tile.shares, c * STRIDE + r)))
        for j in range(d):
            first, mean = zero, means[c, j]
            for r in range(0, padded, LANES):
                root = simd.load(tile.scores, r)
                part = (simd.load(tile.x, j * STRIDE + r) - mean) * root
                simd.store(apart, j * STRIDE + r, part)
                first = simd.fma(part, root, first)
            sums.first[c, j] += simd.total(first)
        for i in range(0, d, BLOCK):
            for j in range(0, min(i + BLOCK, d), 2):
                left = right = (zero, zero, zero, zero)
                for r in range(0, padded, LANES):
                    a, b, p, q = load_four(apart, i * STRIDE + r, STRIDE)
                    left = _scaled_four(left, simd.load(apart, j * STRIDE + r), a, b, p, q)
                    right = _scaled_four(right, simd.load(apart, (j + 1) * STRIDE + r), a, b, p, q)
                _add_four(sums.second, c, i, j, left)
                _add_four(sums.second, c, i, j + 1, right)


@inline
def _add_four(second: Array, c: int, i: int, j: int, products: Any) -> None:
    second[c, i, j] += simd.total(products[0])
    second[c, i + 1, j] += simd.total(products[1])
    second[c, i + 2, j] += simd.total(products[2])
    second[c, i + 3, j] += simd.total(products[3])


@kernel
def expect(
    rows: Array, weights: Array, parameters: Any, buffer: Array, results: Any, signal: Array
) -> None:
    """The kernel of an `EStep` whose `extra` is each component's log-density at its mean, and a
    sharpness: 1 for EM, or huge to give each row wholly to its likeliest component."""
    (means, factors, (offsets, sharpness)), (sums, answers) = parameters, results
    tile, full = tiles.tile_in(buffer, len(means)), factors.shape[1] > 1
    for start in range(0, len(rows), TILE_ROWS):
        if stopped(signal):
            return
        count = min(TILE_ROWS, len(rows) - start)
        padded = tiles.load_rows(rows, weights, start, count, tile)
        if full:
            _whitened_distances(tile, padded, means, factors)
        else:
            tiles.scaled_distances(tile, padded, means, factors)
        likelihood = _responsibilities(tile, padded, offsets, sharpness)
        if not len(sums.totals):
            tiles.report_rows(tile, start, count, answers)
            continue
        sums.objective[0] += likelihood
        tiles.add_totals(tile.shares, padded, sums)
        if full:
            _add_products(tile, padded, means, sums)
        else:
            tiles.add_column_moments(tile, tile.shares, padded, means, sums)
