"""Comparing rows with every centre in 16-bit integers, which beats bounds while centres move.

A row whose two nearest centres differ by more than rounding to the grid could explain has its label
for sure. For the few others, each centre that is still in question is measured in float64.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array, aligned_empty
from orebody._base.compile.jit import inline, lean_kernel
from orebody._base.parallel.signals import stopped
from orebody._base.simd.pairs import pair_dot
from orebody.cluster.kmeans.assign.quantise import (
    HALF_NORM,
    LANES,
    ON_GRID,
    TAG,
    TILE,
    WORDS,
    QuantisedRows,
    centre_panels,
    far_tag,
    quantise_centres,
)
from orebody.cluster.kmeans.assign.state import (
    RUN,
    Assignments,
    DenseRows,
    cost_at,
    fetch,
    move_rows,
    refresh_sums,
)

_GROUP = 4 if simd.REGISTERS >= 32 else 2  # Centres that meet a tile of rows in the registers.
_NARROW = 12  # Words. Scores of such rows cost more to keep than to work out again where needed.
_HIGHEST = np.int32(2**31 - 1)
_FIRST, _SECOND, _LIMIT = range(3)  # The rows of `Work.found`.


class Work(NamedTuple):
    panels: Array  # The rounded centres.
    scores: Array  # [centre, row], unless narrow: half of (squared distance - row's squared norm).
    found: Array  # For a tile: the nearest centre, the next, and the score that rules a centre out.
    costs: Array  # [2, row]: the distances to those two centres, where they were measured.
    lists: Array  # The rows of a run that changed cluster, and their old labels.

    @classmethod
    def of(cls, k: int, grid: QuantisedRows) -> "Work":
        n_tiles, n_words, _ = grid.words.shape
        tiles = aligned_empty((3 + (k + _GROUP) * (n_words > _NARROW), TILE), np.int32)
        lists = np.empty((2, min(n_tiles * TILE, RUN)), np.int32)
        return cls(centre_panels(k, grid), tiles[3:], tiles[:3], np.empty((2, TILE)), lists)


@inline
def _twice(value: int) -> Any:
    return simd.splat(value), simd.splat(value)


@inline
def _dots(sums: Any, x: Any, word: int) -> Any:
    y = simd.splat(word)
    return pair_dot(sums[0], x[0], y), pair_dot(sums[1], x[1], y)


@inline
def _two_least(least: Any, tagged: Any) -> Any:
    return simd.minimum(least[0], tagged), simd.minimum(least[1], simd.maximum(least[0], tagged))


@inline
def _keep_two_least(least: Any, own: Any, tag: int, far: int) -> Any:
    """Each row's two least scores so far, with their centres' tags in the low bits."""
    kept = -2 * far
    return _two_least(least[0], own[0] & kept | tag), _two_least(least[1], own[1] & kept | tag)


@inline
def _keep(scores: Array, c: int, one: Any, two: Any) -> None:
    simd.store(scores, c * TILE, one[0])
    simd.store(scores, c * TILE + LANES, one[1])
    simd.store(scores, (c + 1) * TILE, two[0])
    simd.store(scores, (c + 1) * TILE + LANES, two[1])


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
def _compare(words: Array, tile: int, k: int, work: Work) -> int:
    """`_propose` for a tile of rows."""
    n_words, worst, zero = words.shape[1], simd.splat(_HIGHEST), simd.splat(np.int32(0))
    first, least, left, right = tile * n_words * TILE, ((worst, worst), (worst, worst)), zero, zero
    for word in range(n_words):
        simd.prefetch(words, first + (word + max(n_words, 16)) * TILE)
        simd.prefetch(words, first + (word + max(n_words, 16)) * TILE + LANES)
        x = simd.load(words, first + word * TILE), simd.load(words, first + word * TILE + LANES)
        left, right = pair_dot(left, x[0], x[0]), pair_dot(right, x[1], x[1])
    far = far_tag(k)
    for c in range(0, k, _GROUP):
        panel = work.panels[np.uint32(c // LANES), :, c % LANES :]
        one, two = _twice(panel[HALF_NORM, 0]), _twice(panel[HALF_NORM, 1])
        three, four = _twice(panel[HALF_NORM, _GROUP - 2]), _twice(panel[HALF_NORM, _GROUP - 1])
        for word in range(n_words):
            x = simd.load(words, first + word * TILE), simd.load(words, first + word * TILE + LANES)
            y = panel[WORDS + word]
            one, two = _dots(one, x, y[0]), _dots(two, x, y[1])
            if _GROUP == 4:
                three, four = _dots(three, x, y[2]), _dots(four, x, y[3])
        least = _keep_two_least(least, one, panel[TAG, 0], far)
        least = _keep_two_least(least, two, panel[TAG, 1], far)
        if _GROUP == 4 and c + 2 < k:
            least = _keep_two_least(least, three, panel[TAG, 2], far)
            least = _keep_two_least(least, four, panel[TAG, 3], far)
        if len(work.scores):
            _keep(work.scores, c, one, two)
            if _GROUP == 4:
                _keep(work.scores, c + 2, three, four)
    margin, unsure = 2 * math.sqrt(n_words) + 0.1, 0
    for v in range(2):
        unsure |= _propose(least[v], right if v else left, far, margin, work.found, v * LANES)
    return unsure


@inline
def _measure(rows: DenseRows, start: int, r: int, points: Array, c: int, work: Work) -> None:
    """Offer a centre to a tile's row. They come in order, so a tie stays with the first."""
    cost, found, costs = cost_at(rows, start + r, points, c, False), work.found, work.costs
    if cost < costs[0, r]:
        found[_SECOND, r], costs[1, r] = max(found[_FIRST, r], 0), costs[0, r]
        found[_FIRST, r], costs[0, r] = c, cost
    elif cost < costs[1, r]:
        found[_SECOND, r], costs[1, r] = c, cost


@inline
def _rows_near(c: int, work: Work) -> int:
    """A bit for each row of the tile that has not ruled out a centre, by the scores kept."""
    near = 0
    for at in range(0, TILE, LANES):
        limits = simd.load(work.found, _LIMIT * TILE + at)
        near |= simd.bits(simd.load(work.scores, c * TILE + at) <= limits) << at
    return near


@inline
def _centres_near(words: Array, r: int, panel: Array, limit: int) -> int:
    """A bit for each centre of a panel that a row has not ruled out."""
    scores = simd.load(panel, HALF_NORM * LANES)
    for word in range(len(words)):
        y = simd.load(panel, (WORDS + word) * LANES)
        scores = pair_dot(scores, simd.splat(words[word, r]), y)
    return simd.bits(scores <= limit)


@inline
def _settle(
    rows: DenseRows, start: int, unsure: int, words: Array, points: Array, work: Work
) -> int:
    """Measure a tile's `unsure` rows; return how many distances that took."""
    found, costs, k, left, n_measured = work.found, work.costs, len(points), unsure, 0
    while left:
        r, left = simd.trailing_zeros(left), left & (left - 1)
        fetch(rows.values, start + r)
        found[_FIRST, r], found[_SECOND, r], costs[0, r], costs[1, r] = -1, 0, math.inf, math.inf
        for first in range(0, 0 if len(work.scores) else k, LANES):
            near = _centres_near(words, r, work.panels[first // LANES], found[_LIMIT, r])
            near &= (1 << min(k - first, LANES)) - 1
            while near:
                _measure(rows, start, r, points, first + simd.trailing_zeros(near), work)
                near, n_measured = near & (near - 1), n_measured + 1
    for c in range(k if len(work.scores) else 0):
        near = _rows_near(c, work) & unsure
        while near:
            _measure(rows, start, simd.trailing_zeros(near), points, c, work)
            near, n_measured = near & (near - 1), n_measured + 1
    return n_measured


@inline
def _label_run(
    rows: DenseRows,
    first: int,
    grid: QuantisedRows,
    points: Array,
    assignments: Assignments,
    work: Work,
) -> tuple[int, int]:
    """Return the rows listed as moved, or -1 if one is not finite; and the distances measured."""
    n, found, count, n_measured = len(rows.values), work.found, 0, 0
    for start in range(first, min(first + RUN, n), TILE):
        present, changed, lost = (1 << min(n - start, TILE)) - 1, 0, 0
        unsure = present & _compare(grid.words, start // TILE, len(points), work)
        if unsure:
            n_measured += _settle(rows, start, unsure, grid.words[start // TILE], points, work)
        for at in range(0, TILE, LANES):
            labels = simd.load(found, _FIRST * TILE + at)
            changed |= simd.bits(labels != simd.load(assignments.labels, start + at)) << at
            lost |= simd.bits(labels < 0)
        if lost:
            return -1, n_measured
        changed &= present if len(assignments.sums) else 0
        while changed:
            row, changed = start + simd.trailing_zeros(changed), changed & (changed - 1)
            work.lists[0, count], work.lists[1, count] = row, assignments.labels[row]
            count += 1
        for at in range(0, TILE, LANES):
            simd.store(assignments.labels, start + at, simd.load(found, _FIRST * TILE + at))
            if len(assignments.seconds):
                simd.store(assignments.seconds, start + at, simd.load(found, _SECOND * TILE + at))
    return count, n_measured


@lean_kernel
def assign_by_sweep(
    data: tuple[DenseRows, QuantisedRows],
    centres: tuple[Array, Array],
    assignments: Assignments,
    work: Work,
    signal: Array,
) -> tuple[float, int]:
    """Bring `assignments` up to date for some points and their anchor.

    Return the weight that moved, or NaN if a row is not finite, and the number of distances
    measured in float64.
    """
    (rows, grid), (points, anchor), moved, all_measured = data, centres, 0.0, 0
    quantise_centres(points, grid, work.panels)
    for first in range(0, len(rows.values), RUN):
        if stopped(signal):
            return moved, all_measured
        count, n_measured = _label_run(rows, first, grid, points, assignments, work)
        if count < 0:
            return math.nan, all_measured
        moved += move_rows(rows, work.lists, count, anchor, assignments)
        all_measured += n_measured
    refresh_sums(rows, anchor, assignments)
    return moved, all_measured
