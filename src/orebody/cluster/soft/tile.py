"""The steps of a fused pass over one tile of rows, which lie across the vector lanes.

Every buffer has a row of `STRIDE` values for each column or cluster. Distances and moments are
taken from direct differences to each centre, so a large offset costs no accuracy.
"""

from typing import NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array, aligned_empty
from orebody._base.compile.jit import inline
from orebody._base.simd.fours import load_four, store_four

LANES = 8
TILE_ROWS = 256
STRIDE = TILE_ROWS + LANES  # Not a power of two, so that columns do not evict each other.
_UNROLLED = 4 * LANES


class Tile(NamedTuple):
    x: Array
    weights: Array  # Zero for the copies of the last row that round a tile up.
    shares: Array  # For each cluster: first a distance, then a membership.
    scores: Array
    scratch: Array


class Sums(NamedTuple):
    """Weighted moments about each cluster's present centre. Those of two parts simply add."""

    totals: Array
    first: Array
    second: Array  # For each cluster, a row of squares or a lower triangle of products.
    objective: Array  # The method's objective, then the sum of squared memberships.


class Answers(NamedTuple):
    """What a pass reports for each row. Empty `memberships` are not wanted."""

    labels: Array
    scores: Array
    memberships: Array


def empty_tile(k: int, width: int) -> Array:
    """Room for a `Tile` of `k` clusters and up to `width` columns."""
    buffer = aligned_empty((2 + 2 * (width + k), STRIDE), np.float64)
    buffer[2 + width + k :].fill(0)  # Padding columns are read, and must not be subnormal.
    return buffer


@inline
def tile_in(buffer: Array, k: int) -> Tile:
    middle = len(buffer) // 2 + 1
    return Tile(buffer[2 + k : middle], buffer[0], buffer[2 : 2 + k], buffer[1], buffer[middle:])


@inline
def load_rows(rows: Array, weights: Array, start: int, count: int, tile: Tile) -> int:
    """Lay `count` rows out column by column; return how many lanes they were rounded up to."""
    padded = -(-count // _UNROLLED) * _UNROLLED
    d, x = rows.shape[1], tile.x
    for r in range(0, padded, 2):
        one, two = rows[start + min(r, count - 1)], rows[start + min(r + 1, count - 1)]
        for j in range(0, 2 * d, simd.lanes(rows)):
            simd.prefetch(rows, (start + r + TILE_ROWS) * d + j)
        for j in range(d):
            x[j, r], x[j, r + 1] = one[j], two[j]
    for r in range(padded):
        tile.weights[r] = 0.0 if r >= count else weights[start + r] if len(weights) else 1.0
    return padded


@inline
def scaled_distances(tile: Tile, padded: int, centres: Array, factors: Array) -> None:
    """Squared distances to each centre, with each difference times `factors[cluster, 0]`."""
    for c in range(len(centres)):
        for r in range(0, padded, _UNROLLED):
            s0 = s1 = s2 = s3 = simd.splat(0.0)
            for j in range(centres.shape[1]):
                a, b, p, q = load_four(tile.x, j * STRIDE + r, LANES)
                centre, factor = centres[c, j], factors[c, 0, j]
                z0, z1 = (a - centre) * factor, (b - centre) * factor
                z2, z3 = (p - centre) * factor, (q - centre) * factor
                s0, s1 = simd.fma(z0, z0, s0), simd.fma(z1, z1, s1)
                s2, s3 = simd.fma(z2, z2, s2), simd.fma(z3, z3, s3)
            store_four(tile.shares, c * STRIDE + r, LANES, (s0, s1, s2, s3))


@inline
def add_totals(shares: Array, padded: int, sums: Sums) -> None:
    for c in range(len(sums.totals)):
        total = simd.splat(0.0)
        for r in range(0, padded, LANES):
            total += simd.load(shares, c * STRIDE + r)
        sums.totals[c] += simd.total(total)


@inline
def add_column_moments(tile: Tile, shares: Array, padded: int, centres: Array, sums: Sums) -> None:
    """Add each column's differences from each centre, and their squares, weighted by `shares`."""
    for c in range(len(centres)):
        for j in range(centres.shape[1]):
            first0 = first1 = second0 = second1 = simd.splat(0.0)
            centre = centres[c, j]
            for r in range(0, padded, 2 * LANES):
                apart0 = simd.load(tile.x, j * STRIDE + r) - centre
                apart1 = simd.load(tile.x, j * STRIDE + r + LANES) - centre
                part0 = apart0 * simd.load(shares, c * STRIDE + r)
                part1 = apart1 * simd.load(shares, c * STRIDE + r + LANES)
                first0, first1 = first0 + part0, first1 + part1
                second0 = simd.fma(part0, apart0, second0)
                second1 = simd.fma(part1, apart1, second1)
            sums.first[c, j] += simd.total(first0 + first1)
            sums.second[c, 0, j] += simd.total(second0 + second1)


@inline
def report_rows(tile: Tile, start: int, count: int, answers: Answers) -> None:
    """Copy out the memberships in `tile.shares`. A tie for the label goes to the first cluster."""
    for first in range(0, count, LANES):
        best, most = simd.splat(0), simd.load(tile.shares, first)
        for c in range(1, len(tile.shares)):
            share = simd.load(tile.shares, c * STRIDE + first)
            best, most = simd.where(share > most, c, best), simd.maximum(share, most)
        for r in range(first, min(first + LANES, count)):
            answers.labels[start + r] = simd.lane(best, r - first)
            answers.scores[start + r] = tile.scores[r]
    for r in range(count if len(answers.memberships) else 0):
        for c in range(len(tile.shares)):
            answers.memberships[start + r, c] = tile.shares[c, r]
