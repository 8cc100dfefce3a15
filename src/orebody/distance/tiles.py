"""Many distances at once: rows packed across vector lanes, and points measured against them.

A *slot* is a place in the packed order, and a *block* is the `LANES` slots that share a vector.
An empty slot is infinitely far from everything.

`fill_row` writes one point's distances to a buffer, and `fill_tile` those of `TILE_ROWS` points.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array, aligned_empty, kernel_array
from orebody._base.compile.jit import inline, kernel
from orebody._base.simd.fours import load_four, store_four
from orebody.distance.metrics import (
    ABSOLUTES,
    ARC,
    AS_IS,
    HALF,
    LOOKUP,
    ROOT,
    SQUARES,
    Formula,
    Points,
    reduce_columns,
    true_distance,
)

LANES = 8
STRIP = 4 * LANES  # Slots that `fill_row` takes at a time; packs are padded to a multiple of it.
TILE_ROWS = 4
BAND = 64  # Points that take turns at a run of packed slots while it is in the cache.
EMPTY = -1

_WIDE_TILE = simd.REGISTERS >= 32  # Sixteen sums, with their operands, stay in registers.


class Packed(NamedTuple):
    """Points in blocks, with a column of a block in each vector."""

    values: Array  # float64 (block, column, lane); no columns if precomputed.
    ids: Array  # int64 per slot: the point's `Points.ids`, or EMPTY.


def padded(n: int, multiple: int = STRIP) -> int:
    """`n` rounded up to a multiple."""
    return -(-n // multiple) * multiple


def pack(points: Points, order: Array | None = None) -> Packed:
    """The points at the positions `order` (by default, all), in which EMPTY leaves a slot empty."""
    order = np.arange(len(points.ids)) if order is None else order
    n_slots = padded(len(order))
    width = 0 if points.metric.reduction == LOOKUP else points.rows.shape[1]
    values = aligned_empty((n_slots // LANES, width, LANES), np.float64)
    packed = Packed(values, aligned_empty(n_slots, np.int64))
    repack(packed, points, kernel_array(order, np.int64))
    return packed


@inline
def put(packed: Packed, slot: int, points: Points, i: int) -> None:
    """Place point `i` in `slot`."""
    packed.ids[slot] = points.ids[i]
    for column in range(packed.values.shape[1]):
        packed.values[slot >> 3, column, slot & 7] = points.rows[i, column]


@inline
def clear(packed: Packed, slot: int) -> None:
    """Empty `slot`."""
    packed.ids[slot] = EMPTY
    for column in range(packed.values.shape[1]):
        packed.values[slot >> 3, column, slot & 7] = math.inf


@kernel
def repack(packed: Packed, points: Points, order: Array) -> None:
    """Fill the leading slots from `order`, and empty the rest of their last strip."""
    for slot in range((len(order) + STRIP - 1) // STRIP * STRIP):
        if slot < len(order) and order[slot] != EMPTY:
            put(packed, slot, points, order[slot])
        else:
            clear(packed, slot)


@inline
def add_difference(summed: Any, apart: Any, squares: bool) -> Any:
    return simd.fma(apart, apart, summed) if squares else summed + simd.absolute(apart)


@inline
def add_to_four(sums: Any, one: Any, four: Any, squares: bool) -> Any:
    """Add to four sums the differences of `one` value or vector from `four` others."""
    return (
        add_difference(sums[0], one - four[0], squares),
        add_difference(sums[1], one - four[1], squares),
        add_difference(sums[2], one - four[2], squares),
        add_difference(sums[3], one - four[3], squares),
    )


@inline
def _looked_up_block(points: Points, i: int, packed: Packed, slot: int) -> Any:
    ids = simd.load(packed.ids, slot)
    first, row = packed.ids[slot], points.ids[i]
    if first != EMPTY and simd.bits(ids != simd.lane_numbers(ids) + first) == 0:
        return simd.load(points.rows, row * points.rows.shape[1] + first)
    raw = simd.splat(0.0)
    for lane in range(LANES):
        value = points.rows[np.uint64(row), np.uint64(max(packed.ids[slot + lane], 0))]
        raw = simd.where(simd.lane_numbers(ids) == lane, value, raw)
    return simd.where(ids == EMPTY, math.inf, raw)


@inline
def general_block(points: Points, i: int, packed: Packed, slot: int) -> Any:
    """Raw distances from point `i` to the block at `slot`, if they are not plain sums."""
    if points.metric.reduction == LOOKUP:
        return _looked_up_block(points, i, packed, slot)
    raw = reduce_columns(points, i, packed.values, slot * packed.values.shape[1], LANES)
    return simd.where(simd.load(packed.ids, slot) == EMPTY, math.inf, raw)


@inline
def _summed_strip(rows: Array, i: int, values: Array, slot: int, squares: bool, out: Array) -> None:
    width, zero = values.shape[1], simd.splat(0.0)
    step, sums = width * LANES, (zero, zero, zero, zero)
    for column in range(width):
        theirs = load_four(values, slot * width + column * LANES, step)
        sums = add_to_four(sums, rows[i, column], theirs, squares)
    store_four(out, slot, LANES, sums)


@inline
def true_distance_block(metric: Formula, raw: Any) -> Any:
    """`metrics.true_distance` for a vector."""
    if metric.finish == ROOT:
        return simd.sqrt(raw)
    if metric.finish == ARC:
        for lane in range(LANES):
            arc = true_distance(metric, simd.lane(raw, lane))
            raw = simd.where(simd.lane_numbers(raw) == lane, arc, raw)
    return raw * 0.5 if metric.finish == HALF else raw


@kernel
def finish(metric: Formula, out: Array, start: int, stop: int) -> None:
    """Turn whole blocks of raw distances into true ones, in place. Indices are flat."""
    if metric.finish != AS_IS:
        for at in range(start, stop, LANES):
            simd.store(out, at, true_distance_block(metric, simd.load(out, at)))


@kernel
def fill_row(points: Points, i: int, packed: Packed, start: int, stop: int, out: Array) -> None:
    """Set `out[slot]` to the raw distance from point `i`, for whole strips from `start`."""
    squares = points.metric.reduction == SQUARES
    for slot in range(start, stop, STRIP):
        if squares or points.metric.reduction == ABSOLUTES:
            _summed_strip(points.rows, i, packed.values, slot, squares, out)
        else:
            for at in range(slot, slot + STRIP, LANES):
                simd.store(out, at, general_block(points, i, packed, at))


@inline
def measure(points: Points, i: int, packed: Packed, count: int, out: Array) -> None:
    """Fill `out` with the true distances from point `i` to the first `count` slots."""
    fill_row(points, i, packed, 0, count, out)
    finish(points.metric, out, 0, count)


@inline
def _summed_tile(
    rows: Array,
    four: Any,
    values: Array,
    slot: int,
    out: Array,
    at: int,
    squares: bool,
    strip: bool,
) -> None:
    """Four points against a strip, or against one block."""
    width, zero = values.shape[1], simd.splat(0.0)
    step = width * LANES
    # Each tile fetches one block of the next strip, so that a band's tiles fetch them all.
    ahead = (4 + (four[0] >> 2 & 3)) * step
    a = b = c = d = zero, zero, zero, zero
    for column in range(width):
        p, q = rows[four[0], column], rows[four[1], column]
        r, s = rows[four[2], column], rows[four[3], column]
        mine, first = (p, q, r, s), slot * width + column * LANES
        a = add_to_four(a, simd.load(values, first), mine, squares)
        if strip:
            simd.prefetch(values, first + ahead)
            b = add_to_four(b, simd.load(values, first + step), mine, squares)
            c = add_to_four(c, simd.load(values, first + 2 * step), mine, squares)
            d = add_to_four(d, simd.load(values, first + 3 * step), mine, squares)
    store_four(out, at, out.shape[1], a)
    if strip:
        store_four(out, at + LANES, out.shape[1], b)
        store_four(out, at + 2 * LANES, out.shape[1], c)
        store_four(out, at + 3 * LANES, out.shape[1], d)


@inline
def _summed_run(
    rows: Array, four: Any, values: Array, start: int, stop: int, out: Array, squares: bool
) -> None:
    n_strips = (stop - start + LANES - 1) // STRIP if _WIDE_TILE else 0
    for at in range(0, n_strips * STRIP, STRIP):
        _summed_tile(rows, four, values, start + at, out, at, squares, True)
    for at in range(n_strips * STRIP, stop - start, LANES):
        _summed_tile(rows, four, values, start + at, out, at, squares, False)


@kernel
def fill_tile(
    points: Points, four: tuple[int, ...], packed: Packed, start: int, stop: int, out: Array
) -> None:
    """Set `out[r, slot - start]` to the raw distance from point `four[r]`, for whole blocks.

    Each packed value is loaded once for the four points, so this is quicker than four calls of
    `fill_row`.
    """
    if points.metric.reduction == SQUARES:
        _summed_run(points.rows, four, packed.values, start, stop, out, True)
    elif points.metric.reduction == ABSOLUTES:
        _summed_run(points.rows, four, packed.values, start, stop, out, False)
    else:
        for slot in range(start, stop, LANES):
            for r in range(TILE_ROWS):
                raw = general_block(points, four[r], packed, slot)
                simd.store(out, r * out.shape[1] + slot - start, raw)


@inline
def four_from(first: int, stop: int) -> tuple[int, int, int, int]:
    """Four consecutive positions for `fill_tile`, repeating the last one before `stop`."""
    last = stop - 1
    return min(first, last), min(first + 1, last), min(first + 2, last), min(first + 3, last)


@inline
def first_equal(buffer: Array, start: int, count: int, value: float) -> int:
    """How far past the flat index `start` a buffer first holds `value`; `count` if it does not."""
    for at in range(0, count, LANES):
        hits = simd.bits(simd.load(buffer, start + at) == value)
        if hits:
            return at + simd.trailing_zeros(hits)
    return count


def tile_buffer(points: Points) -> Array:
    """A buffer for `fill_tile`, as wide as the run of packed slots that stays in the L1 cache."""
    width = 1 if points.metric.reduction == LOOKUP else points.rows.shape[1]
    return aligned_empty((TILE_ROWS, padded(3072 // (width + 2 * TILE_ROWS) + 1)), np.float64)
