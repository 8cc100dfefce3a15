"""The nearest centre of dense rows: screened in low precision, and settled in float64.

Every search writes, for each row, its label and its *lead*: a lower limit on how much farther the
runner-up is than the nearest centre, in scaled distance. Exact ties go to the lower label.
"""

import math
import threading
from typing import Any, NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array, aligned_empty
from orebody._base.jit import inline, lean_kernel
from orebody._base.signals import stopped
from orebody._base.simd_tile import SQUARE, WIDE, load_up_to, wide
from orebody.distance.screen import (
    ABSOLUTES,
    HUGE,
    TINY,
    Screen,
    gather,
    load_wide,
    score,
    sizes_at,
    tile_size,
)

UNKNOWN = -1  # The label of a row before its first search, or with no finite distance.

_this_thread = threading.local()


class Scratch(NamedTuple):
    """One thread's working space, all float32."""

    stage: Array
    tile: Array
    packed: Array  # The centres' tiles.
    scores: Array
    found: Array  # For each lane: label, limit on a contender's score, least other score, lead.


def scratch_for(k: int, d: int) -> Scratch:
    """This thread's working space, which is kept because a step can take less than making it."""
    shape = (-(-k // WIDE), -(-d // SQUARE) * SQUARE)
    if getattr(_this_thread, "shape", None) != shape:
        tiles, padded = shape
        tile = tile_size.py_func(d)  # type: ignore[attr-defined]
        sizes = (SQUARE * padded, tile, tiles * tile, tiles * WIDE * WIDE, 4 * WIDE)
        _this_thread.scratch = Scratch(*(aligned_empty(size, np.float32) for size in sizes))
        _this_thread.shape = shape
    return _this_thread.scratch


@inline
def exact_raw(rows: Array, i: int, centres: Array, c: int, manhattan: bool) -> float:
    """The squared Euclidean, or the Manhattan, distance by direct differences in float64."""
    d, summed = rows.shape[1], simd.splat(0.0)
    for j in range(0, d, 8):
        values = simd.convert(load_up_to(rows, i * d + j, d - j, summed), np.float64)
        apart = values - load_up_to(centres, c * d + j, d - j, summed)
        summed = summed + simd.absolute(apart) if manhattan else simd.fma(apart, apart, summed)
    return simd.total(summed)


@inline
def _rank(scratch: Scratch, k: int, d: int, screen: Screen, trusted: bool) -> Any:
    """Fill `scratch.found` from the scores, and return the lanes that are in doubt as bits."""
    best = second = wide(np.float32(math.inf))
    label = wide(np.float32(0))
    for c in range(k):
        scores = load_wide(scratch.scores, c * WIDE)
        label = simd.where(scores < best, np.float32(c), label)
        second = simd.minimum(simd.maximum(scores, best), second)
        best = simd.minimum(scores, best)
    error, sizes = screen.error, load_wide(scratch.tile, sizes_at(d))
    slop = simd.fma(sizes, error, TINY)
    most = (best + slop) * (1 + 2 * error)
    least = (second - slop) * (1 - 2 * error)
    safe = sizes + best < (HUGE if trusted else -HUGE)
    limit = simd.where(safe, simd.fma(most, 1 + 2 * error, slop), math.inf)
    if screen.way != ABSOLUTES:
        most, least = simd.sqrt(most), simd.sqrt(least)
    simd.store(scratch.found, 0, label)
    simd.store(scratch.found, WIDE, limit)
    simd.store(scratch.found, 3 * WIDE, least - most)
    doubtful = simd.bits(~(second > limit))
    if doubtful:
        others = wide(np.float32(math.inf))
        for c in range(k):
            scores = load_wide(scratch.scores, c * WIDE)
            others = simd.where(scores > limit, simd.minimum(scores, others), others)
        simd.store(scratch.found, 2 * WIDE, (others - slop) * (1 - 2 * error))
    return doubtful


@inline
def _settle(
    rows: Array, i: int, lane: int, centres: Array, screen: Screen, scratch: Scratch
) -> None:
    """Decide a doubtful lane by measuring each contender exactly."""
    manhattan, found = screen.way == ABSOLUTES, scratch.found
    best, second, label, limit = math.inf, math.inf, UNKNOWN, found[np.uintp(WIDE + lane)]
    for c in range(len(centres)):
        if not scratch.scores[np.uintp(c * WIDE + lane)] > limit:
            raw = exact_raw(rows, i, centres, c, manhattan)
            second = min(second, max(raw, best))
            if raw < best:
                best, label = raw, c
    others = np.float64(found[2 * WIDE + lane])
    if not manhattan:
        best, second, others = math.sqrt(best), math.sqrt(second), math.sqrt(max(others, 0.0))
    found[lane] = label
    lead = min(second * screen.scale, others) * (1 - 1e-6) - best * screen.scale
    found[3 * WIDE + lane] = min(lead, HUGE)


@lean_kernel
def search(
    rows: Array,
    picks: Array,
    centres: Array,
    screen: Screen,
    scratch: Scratch,
    trusted: bool,
    labels: Array,
    leads: Array,
    moves: Array,
    signal: Array,
) -> int:
    """Label the rows `picks`, list each change in `moves` as (row, old label), and count them.

    The count is UNKNOWN if some row has no finite distance.
    """
    (k, d), n_moves = centres.shape, 0
    for first in range(0, len(picks), WIDE):
        if stopped(signal):
            break
        count = min(WIDE, len(picks) - first)
        gather(rows, picks, first, screen, scratch.stage, scratch.tile, 0)
        score(scratch.tile, scratch.packed, k, d, screen.way, scratch.scores)
        doubtful = _rank(scratch, k, d, screen, trusted)
        doubtful &= ~(-2 << (count - 1))
        while doubtful:
            lane = simd.trailing_zeros(doubtful)
            doubtful &= doubtful - 1
            _settle(rows, picks[first + lane], lane, centres, screen, scratch)
            if scratch.found[lane] == UNKNOWN:
                return UNKNOWN
        for r in range(count):
            row = np.uintp(picks[np.uintp(first + r)])
            old, new = labels[row], np.int32(scratch.found[np.uintp(r)])
            labels[row], leads[row] = new, scratch.found[np.uintp(3 * WIDE + r)]
            moves[np.uintp(n_moves), 0], moves[np.uintp(n_moves), 1] = row, old
            n_moves += new != old
    return n_moves


@lean_kernel
def own_raws(rows: Array, labels: Array, centres: Array, manhattan: bool, out: Array) -> None:
    """Each row's raw distance to the centre that labels it."""
    for i in range(len(rows)):
        simd.prefetch(rows, i * rows.shape[1] + 512)
        out[i] = exact_raw(rows, i, centres, labels[i], manhattan)


@lean_kernel
def all_raws(rows: Array, centres: Array, manhattan: bool, out: Array, signal: Array) -> None:
    """Each row's raw distance to each centre."""
    for i in range(len(rows)):
        if stopped(signal):
            return
        for c in range(len(centres)):
            out[i, c] = exact_raw(rows, i, centres, c, manhattan)
