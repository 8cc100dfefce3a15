"""Cheap scores for a tile of rows against every centre, with a proven limit on their error.

Rows are gathered from the caller's own matrix, moved to a common origin, scaled and laid across
the vector lanes as float32. Narrow rows are then scored by direct differences. Wide ones are
rounded to int16, each on its own scale, and scored by dot products at twice the rate of float32.

A score differs from the scaled raw distance D by at most `error * (size of the row + D)`, where
a row's size is its raw distance from the origin. `nearest` settles what that leaves in doubt.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array
from orebody._base.jit import inline, lean_kernel
from orebody._base.simd_tile import SQUARE, WIDE, load_up_to, pair_products, transpose, wide

SQUARES, ABSOLUTES, PRODUCTS = range(3)  # The ways to score.
HUGE, TINY = 1e30, 1e-30  # Scores are not trusted above the one, nor to within the other.

_ROUNDING = 2.0**-24
_LENGTH = 32000.0  # Of a rounded row, so that no product of two overflows 32 bits.
_MOST_PRODUCT_COLUMNS = 1 << 16
_WHOLE = 1.5 * 2**23  # Adding this to a float32 leaves its nearest integer in the low bits.


class Screen(NamedTuple):
    """How rows are scored: as `(row - origin) * scale`, in one of the three ways."""

    origin: Array
    scale: float
    way: int
    error: float


def screen_for(centres: Array, manhattan: bool) -> Screen:
    """A screen whose origin and scale suit rows that lie about `centres`."""
    k, d = centres.shape
    origin = np.sort(centres[:: k // 32 + 1], axis=0)  # Medians, which far centres cannot drag.
    origin = origin[len(origin) // 2].copy()
    reach = np.sort(np.abs(centres - origin).max(axis=1))[k // 2]
    scale = math.ldexp(1.0, -max(-900, math.frexp(reach)[1]))
    error = (d + 16) * _ROUNDING
    if manhattan or d < 8 or k * d < 200 or d > _MOST_PRODUCT_COLUMNS:
        return Screen(origin, scale, ABSOLUTES if manhattan else SQUARES, error)
    # Rounding moves a row by at most `slip` of its length, so twice a dot product errs by at most
    # (2 slip + slip²)(|x|² + |c|²), and |c|² is at most 2|x|² + 2D.
    slip = 0.51 * math.sqrt(d) / _LENGTH
    return Screen(origin, scale, PRODUCTS, 3 * (2 * slip + slip**2 + 2 * error))


@inline
def tile_size(d: int) -> int:
    """The floats of a tile: its padded columns, then each row's size and its rounding step."""
    return (((d + SQUARE - 1) & -SQUARE) + 2) * WIDE


@inline
def sizes_at(d: int) -> int:
    """Where in a tile the rows' sizes start."""
    return tile_size(d) - 2 * WIDE


@inline
def load_wide(array: Array, at: int) -> Any:
    return simd.load_like(array, at, wide(np.float32(0)))


@inline
def _added(summed: Any, apart: Any, squares: bool) -> Any:
    return simd.fma(apart, apart, summed) if squares else summed + simd.absolute(apart)


@inline
def _round_to_pairs(tile: Array, at: int, d: int, sizes: Any) -> None:
    """Replace the tile's columns by half as many columns of int16 pairs."""
    step = simd.sqrt(simd.maximum(sizes, TINY)) * (1 / _LENGTH)
    simd.store(tile, at + sizes_at(d) + WIDE, step)
    stretch = 1.0 / step
    for pair in range((d + 1) >> 1):
        even = simd.fma(load_wide(tile, at + 2 * pair * WIDE), stretch, _WHOLE)
        odd = simd.fma(load_wide(tile, at + (2 * pair + 1) * WIDE), stretch, _WHOLE)
        both = (simd.reinterpret(even, np.int32) & 0xFFFF) | (simd.reinterpret(odd, np.int32) << 16)
        simd.store(tile, at + pair * WIDE, simd.reinterpret(both, np.float32))


@inline
def gather(
    rows: Array, picks: Array, first: int, screen: Screen, stage: Array, tile: Array, at: int
) -> None:
    """Make `tile[at:]` of the rows `picks[first:]`, repeating the last if there are too few."""
    d, last = rows.shape[1], len(picks) - 1
    padded = (d + SQUARE - 1) & -SQUARE
    like = simd.splat(np.float32(0))
    for lane in range(0, WIDE, SQUARE):
        for r in range(SQUARE):
            start = picks[np.uintp(min(first + lane + r, last))] * d
            ahead = picks[np.uintp(min(first + lane + r + 2 * SQUARE, last))] * d
            for j in range(0, padded, SQUARE):
                simd.prefetch(rows, ahead + j)
                simd.prefetch(rows, ahead + min(j + SQUARE, d) - 1)
                values = simd.convert(load_up_to(rows, start + j, d - j, like), np.float64)
                moved = (values - load_up_to(screen.origin, j, d - j, like)) * screen.scale
                simd.store(stage, r * padded + j, simd.convert(moved, np.float32))
        for j in range(0, padded, SQUARE):
            transpose(stage, j, padded, tile, at + j * WIDE + lane)
    sizes = wide(np.float32(0))
    for j in range(d):
        sizes = _added(sizes, load_wide(tile, at + j * WIDE), screen.way != ABSOLUTES)
    simd.store(tile, at + sizes_at(d), sizes)
    if screen.way == PRODUCTS:
        _round_to_pairs(tile, at, d, sizes)


@lean_kernel
def pack_centres(centres: Array, numbers: Array, screen: Screen, stage: Array, out: Array) -> bool:
    """Make tiles of the centres, and say whether all are near enough for scores to be trusted."""
    d, trusted = centres.shape[1], True
    for first in range(0, len(numbers), WIDE):
        at = first // WIDE * tile_size(d)
        gather(centres, numbers, first, screen, stage, out, at)
        trusted &= simd.bits(~(load_wide(out, at + sizes_at(d)) < HUGE)) == 0
    return trusted


@inline
def _four_differences(tile: Array, packed: Array, at: int, d: int, squares: bool) -> Any:
    a = b = c = e = wide(np.float32(0))
    for j in range(d):
        column, place = load_wide(tile, j * WIDE), at + j * WIDE
        a = _added(a, column - packed[np.uintp(place)], squares)
        b = _added(b, column - packed[np.uintp(place + 1)], squares)
        c = _added(c, column - packed[np.uintp(place + 2)], squares)
        e = _added(e, column - packed[np.uintp(place + 3)], squares)
    return a, b, c, e


@inline
def _from_product(product: Any, tile: Array, packed: Array, at: int, d: int) -> Any:
    sizes = sizes_at(d)
    stretch = load_wide(tile, sizes + WIDE) * (np.float32(-2) * packed[np.uintp(at + sizes + WIDE)])
    both = load_wide(tile, sizes) + packed[np.uintp(at + sizes)]
    return simd.fma(simd.convert(product, np.float32), stretch, both)


@inline
def _four_products(tile: Array, packed: Array, at: int, d: int) -> Any:
    a = b = c = e = wide(np.int32(0))
    for pair in range((d + 1) >> 1):
        column, place = load_wide(tile, pair * WIDE), at + pair * WIDE
        a += pair_products(column, packed[np.uintp(place)])
        b += pair_products(column, packed[np.uintp(place + 1)])
        c += pair_products(column, packed[np.uintp(place + 2)])
        e += pair_products(column, packed[np.uintp(place + 3)])
    return (
        _from_product(a, tile, packed, at, d),
        _from_product(b, tile, packed, at + 1, d),
        _from_product(c, tile, packed, at + 2, d),
        _from_product(e, tile, packed, at + 3, d),
    )


@inline
def _store_four(scores: Array, centre: int, four: Any) -> None:
    simd.store(scores, centre * WIDE, four[0])
    simd.store(scores, (centre + 1) * WIDE, four[1])
    simd.store(scores, (centre + 2) * WIDE, four[2])
    simd.store(scores, (centre + 3) * WIDE, four[3])


@inline
def score(tile: Array, packed: Array, k: int, d: int, way: int, scores: Array) -> None:
    """Set `scores[centre * WIDE + lane]`, for `k` centres rounded up to a multiple of four."""
    for centre in range(0, k, 4):
        at = centre // WIDE * tile_size(d) + centre % WIDE
        if way == PRODUCTS:
            _store_four(scores, centre, _four_products(tile, packed, at, d))
        elif way == SQUARES:
            _store_four(scores, centre, _four_differences(tile, packed, at, d, True))
        else:
            _store_four(scores, centre, _four_differences(tile, packed, at, d, False))
