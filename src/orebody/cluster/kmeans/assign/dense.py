"""The assignment step for dense rows, a tile at a time.

`bounds` lists the centres that may be nearest to a row of the tile, and `screen` compares those in
integers. For the few rows that it leaves unsure, each centre still in question is measured in
float64, so the labels are those of an exact step.
"""

import math
from typing import NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array
from orebody._base.compile.jit import inline, kernel
from orebody._base.parallel.signals import stopped
from orebody.cluster.common.nearest_two import NO_TWO, keep_nearest_two
from orebody.cluster.kmeans.assign import quantise
from orebody.cluster.kmeans.assign.bounds import Bounds, list_centres, measure_moves, renew_margins
from orebody.cluster.kmeans.assign.quantise import LANES, OFF_GRID, TILE, QuantisedRows, row_in
from orebody.cluster.kmeans.assign.screen import FIRST, SECOND, Screen, screen_tile
from orebody.cluster.kmeans.assign.state import (
    Assignments,
    DenseRows,
    cost_at,
    move_rows,
    prefetch_row,
)

_RUN = 4096  # Rows that are labelled before those that moved are fetched.


class Tiles(NamedTuple):
    """Rounded rows, what is known of them, and work space."""

    grid: QuantisedRows
    labels: Array  # Of each slot. Unless the rows are sorted, it is `Assignments.labels` itself.
    bounds: Bounds
    screen: Screen
    movers: Array  # The rows of a run that change cluster, and their old labels.

    @classmethod
    def of(cls, grid: QuantisedRows, labels: Array, k: int) -> "Tiles":
        """Sorted rows get bounds."""
        if is_sorted := len(grid.order) > 0:
            labels = labels.take(np.resize(grid.order, len(grid.words) * TILE))
        bounds = Bounds.of(len(grid.words) * is_sorted, k)
        movers = np.empty((2, min(len(labels), _RUN)), np.int32)
        return cls(grid, labels, bounds, Screen.of(grid, k), movers)


@inline
def _score_limit(grid: QuantisedRows, slot: int, cost: float) -> float:
    """The score past which a centre is sure to cost a row more than `cost`."""
    offset = grid.words[slot // TILE, quantise.OFFSET, slot % TILE]
    reach = quantise.exact_length(grid, cost) + quantise.rounding_error(grid)
    raw = quantise.length_raw(grid, reach)
    return raw - offset if offset != OFF_GRID and raw < OFF_GRID else math.inf


@inline
def _settle(
    rows: DenseRows, slot: int, count: int, points: Array, ranks: int, tiles: Tiles
) -> None:
    """Find a row's nearest centres, one or two `ranks` deep. With none finite, it gets -1."""
    grid, (_, listed, scores, found), manhattan = tiles.grid, tiles.screen, tiles.grid.weight > 0
    row, r, cost, two = row_in(grid, slot), slot % TILE, 0.0, NO_TWO
    for rank in range(ranks):
        proposed = min(found[FIRST + rank, r], len(points) - 1)
        cost = max(cost, cost_at(rows, row, points, proposed, manhattan))
    limit = _score_limit(grid, slot, cost)
    for place in range(count):
        if scores[place, r] <= limit:
            c = listed[place]
            two = keep_nearest_two(two, c, cost_at(rows, row, points, c, manhattan))
    found[FIRST, r], found[SECOND, r] = two[0], max(two[1], 0)


@inline
def _label_run(
    rows: DenseRows, first: int, points: Array, assignments: Assignments, tiles: Tiles
) -> tuple[int, int]:
    """Return how many rows are listed as moving, or -1 if one is not finite; and were unsure."""
    grid, labels, bounds, screen, movers = tiles
    n, n_movers, n_unsure, ranks = grid.n_rows, 0, 0, 2 if len(assignments.seconds) else 1
    for start in range(first, min(first + _RUN, n), TILE):
        tile, size, count = start // TILE, min(n - start, TILE), len(points)
        if len(bounds.margins):
            count = list_centres(bounds.margins[tile], bounds.moves, screen)
            if count == 1 < len(points):
                continue
        present, changed, lost = (1 << size) - 1, 0, 0
        unsure = left = present & screen_tile(grid, tile, count, screen)
        while left:
            prefetch_row(rows.values, row_in(grid, start + simd.trailing_zeros(left)))
            left, n_unsure = left & (left - 1), n_unsure + 1
        while unsure:
            _settle(rows, start + simd.trailing_zeros(unsure), count, points, ranks, tiles)
            unsure &= unsure - 1
        if len(bounds.margins):
            renew_margins(grid, count, screen, bounds.margins[tile], bounds.leads)
        for at in range(0, TILE, LANES):
            found = simd.load(screen.found, FIRST * TILE + at)
            changed |= simd.bits(found != simd.load(labels, start + at)) << at
            lost |= simd.bits(found < 0)
        if lost:
            return -1, n_unsure
        changed &= present if len(assignments.sums) else 0
        while changed:
            r, changed = simd.trailing_zeros(changed), changed & (changed - 1)
            row = row_in(grid, start + r)
            movers[0, n_movers], movers[1, n_movers] = row, labels[start + r]
            assignments.labels[row], n_movers = screen.found[FIRST, r], n_movers + 1
        for at in range(0, TILE, LANES):
            simd.store(labels, start + at, simd.load(screen.found, FIRST * TILE + at))
        for r in range(size if len(assignments.seconds) else 0):
            assignments.seconds[row_in(grid, start + r)] = screen.found[SECOND, r]
    return n_movers, n_unsure


@kernel
def assign_dense(
    rows: DenseRows,
    model: tuple[Array, Array, Array],
    assignments: Assignments,
    tiles: Tiles,
    signal: Array,
) -> tuple[float, int]:
    """Bring `assignments` up to date for some points, given where they were and their anchor.

    Return the weight that moved, or NaN if a row is not finite; and how many rows were unsure.
    """
    (points, before, anchor), moved, all_unsure = model, 0.0, 0
    centres = DenseRows(points, anchor[:0], anchor[:0])
    quantise.quantise_centres(centres, tiles.grid, tiles.screen.centres)
    if len(tiles.bounds.margins):
        measure_moves(centres, before, tiles.grid, tiles.bounds)
    for first in range(0, tiles.grid.n_rows, _RUN):
        if stopped(signal):
            break
        n_movers, n_unsure = _label_run(rows, first, points, assignments, tiles)
        if n_movers < 0:
            return math.nan, 0
        moved += move_rows(rows, tiles.movers, n_movers, anchor, assignments)
        all_unsure += n_unsure
    return moved, all_unsure
