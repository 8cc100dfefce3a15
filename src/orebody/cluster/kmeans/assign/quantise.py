"""Rows and centres rounded to a grid of 16-bit integers, and what that can do to a distance.

Two columns make a 32-bit word. Rows are kept in tiles, and lie across the vector lanes. The *raw*
distance of a row from a centre is the sum of their two *offsets* and of one product for each word:

    half the squared distance    x x / 2  +  c c / 2  -  x c
    w times the Manhattan one    w x      +  w c      -  2 w min(x, c)

`raw_length` turns either into a distance, in a unit such that rounding errs by at most sqrt(words).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array, aligned_empty
from orebody._base.compile.jit import inline, kernel
from orebody._base.simd.pairs import pair_dot
from orebody.cluster.kmeans.assign.state import DenseRows, cost_at, load_columns

LANES = 16
TILE = 2 * LANES
OFFSET, WORDS = range(2)  # Where each starts in a rounded row or centre. A centre's tag comes last.
OFF_GRID = np.int32(2**31 - 1)  # The offset of a row whose products may overflow.

_RADIUS = 23_000.0  # Of the grid, in steps. Half a squared diameter fits in 31 bits.
_NOWHERE = 1_500_000_000  # The offset of the centre that pads a list of centres.
_PROBES = 64


class QuantisedRows(NamedTuple):
    """Rows of a block, as `(x - origin) * scale`. It serves for any centres."""

    words: Array  # int32 [tile, offset or word, slot].
    n_rows: int
    order: Array  # The row in each slot; empty for all the rows in their own order.
    origin: Array  # [1, column].
    scale: float
    weight: int  # Under Manhattan, w; otherwise 0.
    unit: float  # Of lengths, in steps.


def quantise_rows(rows: DenseRows, order: Array, origin: Array, manhattan: bool) -> QuantisedRows:
    n, n_words = len(order) or len(rows.values), (rows.values.shape[1] + 1) // 2
    buffer = aligned_empty((-(-n // TILE) * (WORDS + n_words) + LANES, TILE), np.int32)
    words, work = buffer[LANES:].reshape(-1, WORDS + n_words, TILE), buffer[:LANES]
    weight = max(2**13 // n_words, 1) * manhattan  # About the most that cannot overflow.
    unit = math.sqrt(4 * n_words if manhattan else 2)
    grid = QuantisedRows(words, n, order.astype(np.int32), origin, 0.0, weight, unit)
    return grid._replace(scale=_quantise_rows(rows, grid, work))


@inline
def row_in(grid: QuantisedRows, slot: int) -> int:
    return grid.order[slot] if len(grid.order) else slot


@inline
def raw_length(grid: QuantisedRows, raw: Any) -> Any:
    raw = simd.convert(raw, np.float32)
    return raw * (1 / (grid.weight * grid.unit)) if grid.weight else simd.sqrt(raw)


@inline
def exact_length(grid: QuantisedRows, cost: float) -> float:
    """The length of a squared or Manhattan distance that was measured in float64."""
    return (cost if grid.weight else math.sqrt(cost)) * grid.scale / grid.unit


@inline
def length_raw(grid: QuantisedRows, length: Any) -> Any:
    """The reverse of `raw_length`, for a vector or a number."""
    return length * (grid.weight * grid.unit) if grid.weight else length * length


@inline
def rounding_error(grid: QuantisedRows) -> float:
    """The most by which a length errs; the 0.05 is for float32."""
    return math.sqrt(grid.words.shape[1] - WORDS) + 0.05


@inline
def twin_word(half: int) -> np.int32:
    """The word that holds `half` twice."""
    return np.int32(half << 16 | half & 0xFFFF)


@inline
def _doubled_offsets(sums: Any, words: Any, weight: int) -> Any:
    return pair_dot(sums, words, simd.splat_like(words, twin_word(2 * weight)) if weight else words)


@inline
def _words(apart: Any, scale: float) -> Any:
    """What does not fit, NaN too, becomes a value that is off the grid."""
    steps = simd.minimum(simd.maximum(simd.fma(apart, scale, 0.5), -32_000.0), 32_000.0)
    return simd.reinterpret(simd.convert(simd.floor(steps), np.int16), np.int32)


@inline
def _scale(rows: DenseRows, grid: QuantisedRows) -> float:
    """The grid reaches well past all but the farthest of some probed rows."""
    farthest = reach = 0.0
    for slot in range(0, grid.n_rows, grid.n_rows // _PROBES + 1):
        norm = cost_at(rows, row_in(grid, slot), grid.origin, 0, False)
        farthest, reach = max(farthest, norm), max(reach, min(farthest, norm))
    room = min(1 + 4 / math.sqrt(rows.values.shape[1]), 2.0)  # Norms vary less in many columns.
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
def _set_offsets(words: Array, first: int, weight: int) -> None:
    """For the vector of rows from the flat index `first`."""
    zero = simd.splat(np.int32(0))
    norms, doubled = simd.splat(np.float32(0)), zero
    for word in range(WORDS, words.shape[1]):
        x = simd.load(words, first + word * TILE)
        norms += simd.convert(pair_dot(zero, x, x), np.float32)
        doubled = _doubled_offsets(doubled, x, weight)
    simd.store(words, first, simd.where(norms > _RADIUS**2, OFF_GRID, doubled >> 1))


@kernel
def _quantise_rows(rows: DenseRows, grid: QuantisedRows, work: Array) -> float:
    words, n, d, lanes = grid.words, grid.n_rows, rows.values.shape[1], simd.lanes(rows.values)
    scale = _scale(rows, grid)
    for tile in range(len(words)):
        start, first = tile * TILE, tile * words.shape[1] * TILE
        for j in range(0, d, lanes):
            for r in range(TILE):
                simd.prefetch(rows.values, row_in(grid, min(start + TILE + r, n - 1)) * d + j)
                values = load_columns(rows, row_in(grid, min(start + r, n - 1)), j)
                apart = values - simd.load_like(grid.origin, j, values)
                simd.store(work, r * (lanes // 2), _words(apart, scale))
            source, to = _transpose(work, TILE * lanes // 2), first + (WORDS + j // 2) * TILE
            for at in range(0, min(lanes, d - j + 1) // 2 * TILE, LANES):
                simd.store(words, to + at, simd.load(work, source + at))
        for at in range(first, first + TILE, LANES):
            _set_offsets(words, at, grid.weight)
    return scale


def centre_table(grid: QuantisedRows, k: int) -> Array:
    """Room for `quantise_centres`, and a last centre that is near no row."""
    table = np.zeros((k + 1, WORDS + grid.origin.shape[1] // 2 + 1), np.int32)
    table[-1, OFFSET] = _NOWHERE
    return table


@inline
def far_tag(k: int) -> int:
    """The bit above a centre's number, which marks it as off the grid."""
    return 1 << (64 - simd.leading_zeros(k - 1))


@inline
def quantise_centres(centres: DenseRows, grid: QuantisedRows, table: Array) -> None:
    """Give each centre its offset, its words and its tag. Words for a product x c are negated.

    A centre off the grid is drawn in towards it, which can only bring it nearer to a row.
    """
    k = len(centres.values)
    for c in range(k):
        edge, doubled = _RADIUS / math.sqrt(cost_at(centres, c, grid.origin, 0, False)), 0
        scale = grid.scale if grid.weight else -min(grid.scale, edge)
        for j in range(0, 2 * (grid.words.shape[1] - WORDS), simd.lanes(centres.values)):
            words = _words(load_columns(centres, c, j) - simd.load(grid.origin, j), scale)
            doubled += simd.total(_doubled_offsets(simd.splat_like(words, 0), words, grid.weight))
            simd.store(table, c * table.shape[1] + WORDS + j // 2, words)
        table[c, OFFSET], table[c, -1] = doubled >> 1, c | far_tag(k) * (grid.scale > edge)
