"""Comparing a tile of rows with a list of centres in 16-bit integers, which proposes their labels.

A *score* is a raw distance less the row's offset. A row whose two least scores differ by more than
rounding to the grid could explain has its label for sure.
"""

from typing import Any, NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array, aligned_empty
from orebody._base.compile.jit import inline
from orebody._base.simd.fours import store_four
from orebody._base.simd.pairs import pair_dot
from orebody.cluster.kmeans.assign import quantise
from orebody.cluster.kmeans.assign.quantise import (
    LANES,
    OFF_GRID,
    OFFSET,
    TILE,
    WORDS,
    QuantisedRows,
)

# The rows of `Screen.found`: the nearest centre, the next, the least score, and a bound on the
# raw distance that it stands for.
FIRST, SECOND, LEAST, RAW = range(4)
GROUP = 4 if simd.REGISTERS >= 32 else 2  # Centres that meet a tile of rows in the registers.


class Screen(NamedTuple):
    centres: Array  # As `quantise_centres` leaves them.
    listed: Array  # The centres to compare, ascending, then a `GROUP` of the one that pads.
    scores: Array  # [place in the list, slot].
    found: Array

    @classmethod
    def of(cls, grid: QuantisedRows, k: int) -> "Screen":
        listed = np.minimum(np.arange(k + GROUP, dtype=np.uint32), k)
        tiles = aligned_empty((RAW + 1 + len(listed), TILE), np.int32)
        return cls(quantise.centre_table(grid, k), listed, tiles[RAW + 1 :], tiles[: RAW + 1])


@inline
def _add_product(sums: Any, x: Any, y: Any, weight: int) -> Any:
    if not weight:
        return pair_dot(sums, x, y)
    lesser = simd.minimum(simd.reinterpret(x, np.int16), simd.reinterpret(y, np.int16))
    factors = simd.splat(quantise.twin_word(-2 * weight))
    return pair_dot(sums, simd.reinterpret(lesser, np.int32), factors)


@inline
def _add_products(sums: Any, x: Any, word: int, weight: int) -> Any:
    y = simd.splat(word)
    return _add_product(sums[0], x[0], y, weight), _add_product(sums[1], x[1], y, weight)


@inline
def _offsets(centre: Array) -> Any:
    return simd.splat(centre[OFFSET]), simd.splat(centre[OFFSET])


@inline
def _score(words: Array, count: int, weight: int, screen: Screen) -> None:
    centres, listed = screen.centres, screen.listed
    for at in range(0, count, GROUP):
        p, q = centres[listed[at]], centres[listed[at + 1]]
        r, s = centres[listed[at + GROUP - 2]], centres[listed[at + GROUP - 1]]
        a, b, c, d = _offsets(p), _offsets(q), _offsets(r), _offsets(s)
        for word in range(WORDS, len(words)):
            x = simd.load(words, word * TILE), simd.load(words, word * TILE + LANES)
            a, b = _add_products(a, x, p[word], weight), _add_products(b, x, q[word], weight)
            if GROUP == 4:
                c, d = _add_products(c, x, r[word], weight), _add_products(d, x, s[word], weight)
        store_four(screen.scores, at * TILE, LANES, a + b)
        if GROUP == 4:
            store_four(screen.scores, (at + 2) * TILE, LANES, c + d)


@inline
def _two_least(least: Any, tagged: Any) -> Any:
    return simd.minimum(least[0], tagged), simd.minimum(least[1], simd.maximum(least[0], tagged))


@inline
def _propose(grid: QuantisedRows, offsets: Any, least: Any, far: int, found: Array, at: int) -> int:
    """Fill in `found` for a vector of rows; return a bit for each whose label is unsure."""
    raw = least[0] + offsets + (2 * far + 2)
    reach = quantise.raw_length(grid, raw) + 2 * quantise.rounding_error(grid)
    limit = simd.convert(quantise.length_raw(grid, reach), raw) - offsets + (2 * far + 1)
    on_grid = (offsets != OFF_GRID) & ((least[0] & far) == 0)
    simd.store(found, FIRST * TILE + at, least[0] & (far - 1))
    simd.store(found, SECOND * TILE + at, least[1] & (far - 1))
    simd.store(found, LEAST * TILE + at, least[0])
    simd.store(found, RAW * TILE + at, simd.where(on_grid, raw, OFF_GRID))
    return simd.bits(least[1] <= simd.where(on_grid, limit, OFF_GRID)) << at


@inline
def screen_tile(grid: QuantisedRows, tile: int, count: int, screen: Screen) -> int:
    """`_propose` for a tile of rows, from the first `count` centres listed."""
    words, far = grid.words[tile], quantise.far_tag(len(screen.centres) - 1)
    for at in range(0, words.size, LANES):
        simd.prefetch(words, at + max(words.size, 16 * TILE))
    if grid.weight:
        _score(words, count, grid.weight, screen)
    else:
        _score(words, count, 0, screen)
    left = right = simd.splat(OFF_GRID), simd.splat(OFF_GRID)
    for place in range(count):  # Each score carries its centre's tag in its low bits.
        tag = screen.centres[screen.listed[place], -1]
        left = _two_least(left, simd.load(screen.scores, place * TILE) & -2 * far | tag)
        right = _two_least(right, simd.load(screen.scores, place * TILE + LANES) & -2 * far | tag)
    unsure = 0
    for at in range(0, TILE, LANES):
        unsure |= _propose(grid, simd.load(words, at), right if at else left, far, screen.found, at)
    return unsure
