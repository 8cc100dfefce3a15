"""Comparing rows with every centre in 16-bit integers, which beats bounds while centres move.

A row whose two nearest centres differ by more than rounding to the grid could explain has its label
for sure. For the few others, each centre that is still in question is measured in float64.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array, aligned_empty
from orebody._base.jit import inline, lean_kernel
from orebody._base.signals import stopped
from orebody._base.simd_pairs import pair_dot
from orebody.cluster.means.grid import LANES, ON_GRID, TILE, Grid, far_tag, round_centres
from orebody.cluster.means.ledger import (
    RUN,
    Ledger,
    Rows,
    cost_at,
    fetch,
    move_rows,
    refresh_sums,
    take_means,
)

_GROUP = 4 if simd.REGISTERS >= 32 else 2  # Centres that meet a tile of rows in the registers.
_HIGHEST = np.int32(2**31 - 1)
_FIRST, _SECOND, _LIMIT = range(3)  # The rows of `Work.found`.


class Work(NamedTuple):
    rounded: Array  # The centres, from `round_centres`.
    scores: Array  # [centre, row]: half the squared distance, less half the row's squared norm.
    found: Array  # For a tile: the nearest centre, the next, and the score that rules a centre out.
    costs: Array  # [2, row]: the distances to those two centres, where they were measured.
    lists: Array  # The rows of a run that changed cluster, and their old labels.

    @classmethod
    def of(cls, n: int, k: int, width: int) -> "Work":
        tiles = aligned_empty((k + 7, TILE), np.int32)
        rounded = np.zeros((k + -k % _GROUP, width // 2 + 2), np.int32)
        lists = np.empty((2, min(n, RUN)), np.int32)
        return cls(rounded, tiles[3:], tiles[:3], np.empty((2, TILE)), lists)


class Lead(NamedTuple):
    """How far a block that holds every row may go on alone, which spares small tables Python."""

    most_steps: int
    squared_moves: float  # It stops before an update that would be no greater.
    moved: float
    spherical: bool
    places: Array  # The centres that it goes on to.


@inline
def _started(rounded: Array, c: int) -> Any:
    half_norm = simd.splat(rounded[c, rounded.shape[1] - 2])
    return half_norm, half_norm


@inline
def _dots(sums: Any, x: Any, word: int) -> Any:
    y = simd.splat(word)
    return pair_dot(sums[0], x[0], y), pair_dot(sums[1], x[1], y)


@inline
def _two_least(least: Any, tagged: Any) -> Any:
    return simd.minimum(least[0], tagged), simd.minimum(least[1], simd.maximum(least[0], tagged))


@inline
def _ranked(least: Any, own: Any, c: int, rounded: Array, scores: Array) -> Any:
    """Each row's two least scores so far, with their centres' tags in the low bits."""
    simd.store(scores, c * TILE, own[0])
    simd.store(scores, c * TILE + LANES, own[1])
    tag, kept = rounded[c, rounded.shape[1] - 1], -2 * far_tag(rounded)
    return _two_least(least[0], own[0] & kept | tag), _two_least(least[1], own[1] & kept | tag)


@inline
def _propose(least: Any, norms: Any, far: int, margin: float, found: Array, at: int) -> int:
    """Fill in `found` for a vector of rows; return a bit for each whose label is unsure."""
    reach = simd.sqrt(simd.convert(least[0] + (norms >> 1) + (2 * far + 2), np.float32)) + margin
    limit = simd.convert(reach * reach, np.int32) - (norms >> 1) + (2 * far + 1)
    on_grid = (norms < ON_GRID) & ((least[0] & far) == 0)
    simd.store(found, _FIRST * TILE + at, least[0] & (far - 1))
    simd.store(found, _SECOND * TILE + at, least[1] & (far - 1))
    # A tag may have lowered the runner-up's score, and it must still be measured.
    simd.store(found, _LIMIT * TILE + at, simd.where(on_grid, limit + 2 * far, _HIGHEST))
    return simd.bits(least[1] <= simd.where(on_grid, limit, _HIGHEST)) << at


@inline
def _compare(words: Array, tile: int, k: int, rounded: Array, scores: Array, found: Array) -> int:
    """`_propose` for a tile of rows."""
    n_words, worst, zero = words.shape[1], simd.splat(_HIGHEST), simd.splat(np.int32(0))
    first, least, left, right = tile * n_words * TILE, ((worst, worst), (worst, worst)), zero, zero
    for word in range(n_words):
        simd.prefetch(words, first + (word + max(n_words, 16)) * TILE)
        simd.prefetch(words, first + (word + max(n_words, 16)) * TILE + LANES)
        x = simd.load(words, first + word * TILE), simd.load(words, first + word * TILE + LANES)
        left, right = pair_dot(left, x[0], x[0]), pair_dot(right, x[1], x[1])
    for group in range(len(rounded) // _GROUP):
        c = np.uint32(group * _GROUP)
        one, two = _started(rounded, c + 0), _started(rounded, c + 1)
        three, four = _started(rounded, c + _GROUP - 2), _started(rounded, c + _GROUP - 1)
        for word in range(n_words):
            x = simd.load(words, first + word * TILE), simd.load(words, first + word * TILE + LANES)
            one, two = _dots(one, x, rounded[c, word]), _dots(two, x, rounded[c + 1, word])
            if _GROUP == 4:
                three = _dots(three, x, rounded[c + 2, word])
                four = _dots(four, x, rounded[c + 3, word])
        least = _ranked(_ranked(least, one, c + 0, rounded, scores), two, c + 1, rounded, scores)
        if _GROUP == 4 and c + 2 < k:
            least = _ranked(least, three, c + 2, rounded, scores)
            least = _ranked(least, four, c + 3, rounded, scores)
    far, margin, unsure = far_tag(rounded), 2 * math.sqrt(n_words) + 0.1, 0
    for v in range(2):
        unsure |= _propose(least[v], right if v else left, far, margin, found, v * LANES)
    return unsure


@inline
def _settle(rows: Rows, start: int, unsure: int, points: Array, work: Work) -> int:
    """Measure a tile's `unsure` rows; return how many distances that took."""
    found, costs, left, n_measured = work.found, work.costs, unsure, 0
    while left:
        r, left = simd.trailing_zeros(left), left & (left - 1)
        fetch(rows.values, start + r)
        found[_FIRST, r], found[_SECOND, r], costs[0, r], costs[1, r] = -1, 0, math.inf, math.inf
    low, high = simd.load(found, _LIMIT * TILE), simd.load(found, _LIMIT * TILE + LANES)
    for c in range(len(points)):
        left = simd.bits(simd.load(work.scores, c * TILE) <= low)
        left = (
            left | simd.bits(simd.load(work.scores, c * TILE + LANES) <= high) << LANES
        ) & unsure
        while left:
            r, left = simd.trailing_zeros(left), left & (left - 1)
            cost, n_measured = cost_at(rows, start + r, points, c, False), n_measured + 1
            if cost < costs[0, r]:
                found[_SECOND, r], costs[1, r] = max(found[_FIRST, r], 0), costs[0, r]
                found[_FIRST, r], costs[0, r] = c, cost
            elif cost < costs[1, r]:
                found[_SECOND, r], costs[1, r] = c, cost
    return n_measured


@inline
def _label_run(
    rows: Rows, first: int, grid: Grid, points: Array, ledger: Ledger, work: Work
) -> tuple[int, int]:
    """Return the rows listed as moved, or -1 if one is not finite; and the distances measured."""
    n, found, count, n_measured = len(rows.values), work.found, 0, 0
    for start in range(first, min(first + RUN, n), TILE):
        present, changed, lost = (1 << min(n - start, TILE)) - 1, 0, 0
        unsure = _compare(grid.words, start // TILE, len(points), work.rounded, work.scores, found)
        if unsure & present:
            n_measured += _settle(rows, start, unsure & present, points, work)
        for at in range(0, TILE, LANES):
            labels = simd.load(found, _FIRST * TILE + at)
            changed |= simd.bits(labels != simd.load(ledger.labels, start + at)) << at
            lost |= simd.bits(labels < 0)
        if lost:
            return -1, n_measured
        changed &= present if len(ledger.sums) else 0
        while changed:
            row, changed = start + simd.trailing_zeros(changed), changed & (changed - 1)
            work.lists[0, count], work.lists[1, count], count = row, ledger.labels[row], count + 1
        for at in range(0, TILE, LANES):
            simd.store(ledger.labels, start + at, simd.load(found, _FIRST * TILE + at))
            if len(ledger.seconds):
                simd.store(ledger.seconds, start + at, simd.load(found, _SECOND * TILE + at))
    return count, n_measured


@lean_kernel
def assign_by_sweep(
    data: tuple[Rows, Grid],
    centres: tuple[Array, Array],
    ledger: Ledger,
    work: Work,
    lead: Lead,
    signal: Array,
) -> tuple[float, int, int]:
    """Bring `ledger` up to date for some points and their anchor, and go on as `lead` allows.

    Return the weight that moved last, or NaN if a row is not finite; the distances measured in
    float64; and the number of times that the points were moved.
    """
    (rows, grid), (points, anchor), sums, totals = data, centres, ledger.sums, ledger.totals
    for n_steps in range(lead.most_steps + 1):
        moved, all_measured = 0.0, 0
        round_centres(points, grid, work.rounded)
        for first in range(0, len(rows.values), RUN):
            if stopped(signal):
                return moved, all_measured, n_steps
            count, n_measured = _label_run(rows, first, grid, points, ledger, work)
            if count < 0:
                return math.nan, all_measured, n_steps
            moved += move_rows(rows, work.lists, count, anchor, ledger)
            all_measured += n_measured
        refresh_sums(rows, anchor, ledger)
        going = n_steps < lead.most_steps and moved >= lead.moved
        for c in range(len(sums)):
            going &= totals[1, c] > 0
        if not going:
            break
        moves = take_means(sums, totals, anchor, lead.spherical, points, lead.places)
        if not moves > lead.squared_moves:
            break
        for at in range(0, points.size, simd.lanes(points)):
            simd.store(points, at, simd.load(lead.places, at))
    return moved, all_measured, n_steps
