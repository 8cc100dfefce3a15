"""Elkan's bounds, kept for each tile of rows and not for each row.

Elkan, "Using the triangle inequality to accelerate k-means", ICML (2003). Once rows are sorted by
cluster, those of a tile are near the same few centres. A centre's *margin* is the least by which it
is farther from a row of the tile than that row's own centre is. It shrinks by the moves of both,
and the centre is not compared with the tile until it is used up. Memory is k / 16 bytes a row.
"""

import math
from typing import NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array
from orebody._base.compile.jit import inline
from orebody.cluster.kmeans.assign import quantise
from orebody.cluster.kmeans.assign.quantise import LANES, OFF_GRID, TILE, QuantisedRows
from orebody.cluster.kmeans.assign.screen import GROUP, LEAST, RAW, Screen
from orebody.cluster.kmeans.assign.state import DenseRows, cost_at
from orebody.distance.tiles import padded

_WIDEST = 16_000  # Of margins and moves, so that two moves add up within 16 bits.


class Bounds(NamedTuple):
    """In whole units of the grid's lengths. With no `margins`, every centre is compared."""

    margins: Array  # int16 [tile, centre]; 0 for the tile's own centres.
    moves: Array  # int16: each centre's, in this step.
    leads: Array  # int32: work space, a number for each centre listed.

    @classmethod
    def of(cls, n_tiles: int, k: int) -> "Bounds":
        rows = np.zeros((1 + n_tiles, padded(k, TILE)), np.int16)
        return cls(rows[1:], rows[0], np.zeros(rows.shape[1], np.int32))


@inline
def measure_moves(centres: DenseRows, before: Array, grid: QuantisedRows, bounds: Bounds) -> None:
    for c in range(len(before)):
        move = quantise.exact_length(grid, cost_at(centres, c, before, c, grid.weight > 0))
        bounds.moves[c] = math.ceil(move) if move < _WIDEST else _WIDEST


@inline
def list_centres(margins: Array, moves: Array, screen: Screen) -> int:
    """Take the moves off a tile's margins, and list the centres that have none left; count them."""
    k, count, own_moves = len(screen.centres) - 1, 0, simd.splat_like(moves, 0)
    for at in range(0, k, TILE):
        own = simd.where(simd.load(margins, at) == 0, simd.load(moves, at), 0)
        own_moves = simd.maximum(own_moves, own)
    own_move = simd.highest(own_moves)
    for at in range(0, k, TILE):
        left = simd.maximum(simd.load(margins, at) - simd.load(moves, at) - own_move, 0)
        simd.store(margins, at, left)
        near = simd.bits(left == 0) & ((1 << min(k - at, TILE)) - 1)
        while near:
            screen.listed[count] = at + simd.trailing_zeros(near)
            near, count = near & (near - 1), count + 1
    for place in range(count, count + GROUP):
        screen.listed[place] = k
    return count


@inline
def renew_margins(
    grid: QuantisedRows, count: int, screen: Screen, margins: Array, leads: Array
) -> None:
    """Give the listed centres margins from their scores, if those of every row can be trusted."""
    found, scores = screen.found, screen.scores
    raw = simd.highest(
        simd.maximum(simd.load(found, RAW * TILE), simd.load(found, RAW * TILE + LANES))
    )
    if raw == OFF_GRID:
        return
    least = simd.load(found, LEAST * TILE), simd.load(found, LEAST * TILE + LANES)
    for place in range(count):
        left, right = simd.load(scores, place * TILE), simd.load(scores, place * TILE + LANES)
        leads[place] = simd.lowest(simd.minimum(left - least[0], right - least[1]))
    # A lead in raw distance is the least length at the farthest row. Tags blur `least` and `raw`.
    blur = 2 * quantise.far_tag(len(screen.centres) - 1) + 2
    reach = quantise.raw_length(grid, simd.splat(raw)) + 2 * quantise.rounding_error(grid)
    for at in range(0, count, LANES):
        length = quantise.raw_length(grid, simd.load(leads, at) + (raw - blur)) - reach
        simd.store(leads, at, simd.convert(simd.minimum(simd.maximum(length, 0), _WIDEST), leads))
    for place in range(count):
        margins[screen.listed[place]] = leads[place]
