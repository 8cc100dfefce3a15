"""Comparing rows with every centre in 16-bit integers, which beats bounds while centres move.

Rows and centres are rounded to a grid, which moves a distance by at most sqrt(d) steps. A row whose
two nearest centres differ by more than twice that has its label for sure. The few others, and rows
off the grid, are listed for `assign` to settle. Rows lie across the vector lanes.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array
from orebody._base.jit import inline, lean_kernel
from orebody._base.simd_pairs import pair_dot
from orebody.cluster.means.screen import LANES, Centres, wide

TILE = 4 * LANES
UNSURE = -2

_RADIUS = 23_000.0  # Of the grid, in steps. Half a squared diameter fits in 31 bits.
_ON_GRID = 24_000**2
_OFF_GRID = 0x8000  # A first word that puts a row's squared norm past `_ON_GRID`.
_NOWHERE = 1_500_000_000  # The score of the centre that rounds k up to an even number.
_PROBES = 64


class Grid(NamedTuple):
    """A block's rows, rounded. With no `words`, the block goes by bounds instead."""

    words: Array  # int32 [tile, pair of columns, row].
    scale: Array  # One value: steps to a unit.
    centres: Array  # int32: each one's words, negated; last, half its squared norm and its tag.


@inline
def _squared_norm(rows: Array, row: int, origin: Array) -> float:
    total = simd.convert(simd.splat_like(rows, 0), origin)
    for j in range(0, rows.shape[1], simd.lanes(rows)):
        apart = wide(rows, row, j) - simd.load_like(origin, j, total)
        total = simd.fma(apart, apart, total)
    return simd.total(total)


@inline
def _round_row(rows: Array, row: int, origin: Array, scale: float, words: Array, at: int) -> None:
    for j in range(0, rows.shape[1], simd.lanes(rows)):
        values = wide(rows, row, j)
        steps = simd.floor(simd.fma(values - simd.load_like(origin, j, values), scale, 0.5))
        simd.store(words, at + j // 2, simd.reinterpret(simd.convert(steps, np.int16), np.int32))


@lean_kernel
def round_rows(rows: Array, origin: Array, grid: Grid, work: Array) -> None:
    """Fill in `grid`, sized to reach well past all but the farthest of some probed rows."""
    farthest = reach = 0.0
    for row in range(0, len(rows), len(rows) // _PROBES + 1):
        norm = _squared_norm(rows, row, origin)
        farthest, reach = max(farthest, norm), max(reach, min(farthest, norm))
    room = min(1 + 4 / math.sqrt(rows.shape[1]), 2.0)  # Norms vary less in many columns.
    grid.scale[0] = scale = _RADIUS / room / math.sqrt(reach) if reach > 1e-290 else 0.0
    width = work.shape[1]
    for tile in range(len(grid.words)):
        for r in range(TILE):
            row = min(tile * TILE + r, len(rows) - 1)
            if _squared_norm(rows, row, origin) * scale * scale <= _RADIUS**2:
                _round_row(rows, row, origin, scale, work, r * width)
            else:
                for word in range(width):
                    work[r, word] = 0 if word else _OFF_GRID
        for word in range(grid.words.shape[1]):
            for r in range(TILE):
                grid.words[tile, word, r] = work[r, word]


@inline
def _far_tag(grid: Grid) -> int:
    """The bit above a centre's number, which marks it as off the grid."""
    return 1 << (64 - simd.leading_zeros(len(grid.centres) - 1))


@inline
def round_centres(centres: Centres, grid: Grid) -> None:
    """A centre off the grid is drawn in to its edge, which can only bring it nearer to a row."""
    rounded, width = grid.centres, grid.centres.shape[1]
    rounded[len(rounded) - 1, width - 2] = _NOWHERE
    for c in range(len(centres.at)):
        edge = _RADIUS / math.sqrt(_squared_norm(centres.at, c, centres.origin))
        _round_row(centres.at, c, centres.origin, -min(grid.scale[0], edge), rounded, c * width)
        norm = 0
        for word in range(grid.words.shape[1]):
            norm += np.int64(np.int16(rounded[c, word])) ** 2 + (rounded[c, word] >> 16) ** 2
        rounded[c, width - 2] = norm >> 1
        rounded[c, width - 1] = c if grid.scale[0] <= edge else c | _far_tag(grid)


@inline
def _four(value: int) -> Any:
    vector = simd.splat(np.int32(value))
    return vector, vector, vector, vector


@inline
def _words(grid: Grid, tile: int, word: int) -> Any:
    words, at = grid.words, (tile * grid.words.shape[1] + word) * TILE
    return (
        simd.load(words, at),
        simd.load(words, at + LANES),
        simd.load(words, at + 2 * LANES),
        simd.load(words, at + 3 * LANES),
    )


@inline
def _dots(sums: Any, x: Any, y: Any) -> Any:
    return (
        pair_dot(sums[0], x[0], y[0]),
        pair_dot(sums[1], x[1], y[1]),
        pair_dot(sums[2], x[2], y[2]),
        pair_dot(sums[3], x[3], y[3]),
    )


@inline
def _ranked(least: Any, score: Any, tag: int, mask: int) -> Any:
    """The two least scores so far, each with its centre's tag in the low bits."""
    tagged = (score & ~mask) | tag
    return simd.minimum(least[0], tagged), simd.minimum(least[1], simd.maximum(least[0], tagged))


@inline
def _all_ranked(least: Any, scores: Any, tag: int, mask: int) -> Any:
    return (
        _ranked(least[0], scores[0], tag, mask),
        _ranked(least[1], scores[1], tag, mask),
        _ranked(least[2], scores[2], tag, mask),
        _ranked(least[3], scores[3], tag, mask),
    )


@inline
def _verdict(least: Any, norms: Any, far: int, margin: float) -> Any:
    """The labels of a vector of rows. A score plus half the norm is half a squared distance."""
    near = simd.convert(least[0] + (norms >> 1) + (2 * far + 2), np.float32)
    other = simd.convert(least[1] + (norms >> 1) - 2 * far, np.float32)
    reach = simd.sqrt(near) + margin
    sure = (other > reach * reach) & (norms < _ON_GRID) & ((least[0] & far) == 0)
    return simd.where(sure, least[0] & (far - 1), UNSURE)


@inline
def sweep(first_row: int, grid: Grid, labels: Array, seconds: Array, found: Array) -> int:
    """Put one tile's labels in `found`; return a bit for each row whose label it changes."""
    rounded, width, far = grid.centres, grid.centres.shape[1], _far_tag(grid)
    tile, n_words, worst = first_row // TILE, grid.words.shape[1], _four(2**31 - 1)[:2]
    least, norms = (worst, worst, worst, worst), _four(0)
    for word in range(n_words):
        x = _words(grid, tile, word)
        norms = _dots(norms, x, x)
    for c in range(0, len(rounded), 2):
        one, two = rounded[c], rounded[c + 1]
        even, odd = _four(one[width - 2]), _four(two[width - 2])
        for word in range(n_words):
            x = _words(grid, tile, word)
            even, odd = _dots(even, x, _four(one[word])), _dots(odd, x, _four(two[word]))
        least = _all_ranked(least, even, one[width - 1], 2 * far - 1)
        least = _all_ranked(least, odd, two[width - 1], 2 * far - 1)
    changed, margin = 0, 2 * math.sqrt(n_words) + 0.1
    for v in range(4):
        at, new = first_row + v * LANES, _verdict(least[v], norms[v], far, margin)
        simd.store(found, v * LANES, new)
        simd.store(seconds, at, least[v][1] & (far - 1))
        changed |= simd.bits(new != simd.load(labels, at)) << v * LANES
    return changed
