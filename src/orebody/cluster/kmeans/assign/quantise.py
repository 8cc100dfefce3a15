"""Rows and centres rounded to 16-bit integers, which moves a distance by at most sqrt(d) steps.

Two columns make a 32-bit word. Rows are kept in tiles, and lie across the vector lanes.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array, aligned_empty
from orebody._base.compile.jit import inline, lean_kernel
from orebody._base.simd.pairs import pair_dot
from orebody.cluster.kmeans.assign.state import DenseRows, cost_at, load_columns

LANES = 16
TILE = 2 * LANES
HALF_NORM, TAG, WORDS = range(3)  # Where each starts in a panel of rounded centres.
ON_GRID = 24_000**2  # The squared norm of a row on the grid is less.

_RADIUS = 23_000.0  # Of the grid, in steps. Half a squared diameter fits in 31 bits.
_OFF_GRID = 0x8000  # A first word that puts a row's squared norm past `ON_GRID`.
_NOWHERE = 1_500_000_000  # The score of the centres that round k up to whole vectors.
_PROBES = 64


class QuantisedRows(NamedTuple):
    """A block's rows, as `(x - origin) * scale`. It serves for any centres."""

    words: Array  # int32 [tile, word, row].
    origin: Array  # [1, column].
    scale: float


def quantise_rows(rows: DenseRows, origin: Array) -> QuantisedRows:
    n, d = rows.values.shape
    buffer = aligned_empty((-(-n // TILE) * ((d + 1) // 2) + LANES, TILE), np.int32)
    words, work = buffer[LANES:].reshape(-1, (d + 1) // 2, TILE), buffer[:LANES]
    return QuantisedRows(words, origin, _quantise_rows(rows, origin, words, work))


@inline
def _words(apart: Any, scale: float) -> Any:
    """What does not fit, NaN too, becomes a value that is off the grid."""
    steps = simd.minimum(simd.maximum(simd.fma(apart, scale, 0.5), -32_000.0), 32_000.0)
    return simd.reinterpret(simd.convert(simd.floor(steps), np.int16), np.int32)


@inline
def _scale(rows: DenseRows, origin: Array) -> float:
    """The grid reaches well past all but the farthest of some probed rows."""
    (n, d), farthest, reach = rows.values.shape, 0.0, 0.0
    for row in range(0, n, n // _PROBES + 1):
        norm = cost_at(rows, row, origin, 0, False)
        farthest, reach = max(farthest, norm), max(reach, min(farthest, norm))
    room = min(1 + 4 / math.sqrt(d), 2.0)  # Norms vary less in many columns.
    return _RADIUS / room / math.sqrt(reach) if reach > 1e-290 else 0.0


@inline
def _transpose(work: Array, size: int) -> int:
    """Turn the first `size` words from [row, word] to [word, row]; return where they now start."""
    source = 0
    for _ in range(5):  # A perfect shuffle for each bit of a row's place in its tile.
        target = size - source
        for at in range(0, size // 2, LANES):
            halves = simd.load(work, source + at), simd.load(work, source + size // 2 + at)
            low, high = simd.interleave(halves[0], halves[1])
            simd.store(work, target + 2 * at, low)
            simd.store(work, target + 2 * at + LANES, high)
        source = target
    return source


@inline
def _mark_off_grid(words: Array, first: int) -> None:
    """Blank the rows, of a vector from `first` on, whose squared norms might overflow."""
    norms, stop = simd.splat(np.float32(0)), first + words.shape[1] * TILE
    for at in range(first, stop, TILE):
        x = simd.load(words, at)
        norms += simd.convert(pair_dot(simd.splat_like(x, 0), x, x), np.float32)
    off = norms > _RADIUS**2
    for at in range(first, stop if simd.bits(off) else 0, TILE):
        simd.store(words, at, simd.where(off, _OFF_GRID * (at == first), simd.load(words, at)))


@lean_kernel
def _quantise_rows(rows: DenseRows, origin: Array, words: Array, work: Array) -> float:
    (n, d), lanes, scale = rows.values.shape, simd.lanes(rows.values), _scale(rows, origin)
    for tile in range(len(words)):
        start, first = tile * TILE, tile * words.shape[1] * TILE
        ahead = start * d + TILE * max(d, 2 * lanes)
        for j in range(0, d, lanes):
            for r in range(TILE):
                simd.prefetch(rows.values, ahead + j * TILE + r * min(lanes, d - j))
                values = load_columns(rows, min(start + r, n - 1), j)
                apart = values - simd.load_like(origin, j, values)
                simd.store(work, r * (lanes // 2), _words(apart, scale))
            source = _transpose(work, TILE * lanes // 2)
            for at in range(0, min(lanes, d - j + 1) // 2 * TILE, LANES):
                simd.store(words, first + j // 2 * TILE + at, simd.load(work, source + at))
        for v in range(0, TILE, LANES):
            _mark_off_grid(words, first + v)
    return scale


def centre_panels(k: int, grid: QuantisedRows) -> Array:
    """Room for `quantise_centres`: int32 [panel, place, centre], with centres across the lanes."""
    panels = np.zeros((-(-k // LANES), WORDS + grid.words.shape[1], LANES), np.int32)
    panels[-1, HALF_NORM] = _NOWHERE
    return panels


@inline
def far_tag(k: int) -> int:
    """The bit above a centre's number, which marks it as off the grid."""
    return 1 << (64 - simd.leading_zeros(k - 1))


@inline
def quantise_centres(points: Array, grid: QuantisedRows, panels: Array) -> None:
    """Give each centre half its squared norm, its tag and its words, negated.

    A centre off the grid is drawn in to its edge, which can only bring it nearer to a row.
    """
    (k, width), n_words, lanes = points.shape, grid.words.shape[1], simd.lanes(points)
    for c in range(k):
        own, lane, squares = panels[c // LANES], c % LANES, simd.splat(0.0)
        for j in range(0, 2 * n_words, lanes):
            apart = simd.load(points, c * width + j) - simd.load(grid.origin, j)
            squares = simd.fma(apart, apart, squares)
        edge, norm = _RADIUS / math.sqrt(simd.total(squares)), 0
        for j in range(0, 2 * n_words, lanes):
            apart = simd.load(points, c * width + j) - simd.load(grid.origin, j)
            words = _words(apart, -min(grid.scale, edge))
            norm += simd.total(pair_dot(simd.splat_like(words, 0), words, words))
            for word in range(lanes // 2):
                if j // 2 + word < n_words:
                    own[WORDS + j // 2 + word, lane] = simd.lane(words, word)
        own[HALF_NORM, lane], own[TAG, lane] = norm >> 1, c | far_tag(k) * (grid.scale > edge)
