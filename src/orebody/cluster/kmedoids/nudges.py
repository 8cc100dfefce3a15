"""Iterated local search on a matrix of distances from the rows to a list of candidates.

Resende and Werneck, "A fast swap-based local search procedure for location problems", Annals of
Operations Research 150 (2007): the table of swap costs is kept up to date, so a swap revisits only
the O(n / k) rows whose two nearest medoids change. To leave a local optimum, a *nudge* forces one
swap and pins it while the other medoids adapt, then frees it. It is undone if it ends worse.

With many medoids, reading the whole table would cost far more than the swap that it finds. So each
candidate keeps a *floor* under its column, which is read only when that floor looks promising.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array, aligned_empty
from orebody._base.compile.integers import wide
from orebody._base.compile.jit import inline, lean_kernel
from orebody._base.parallel.signals import stopped
from orebody.cluster.kmedoids.swaps import TIE, Served, serve, share_of, tally, total_cost, unserved
from orebody.distance.tiles import LANES

ANY_PLACE, NOWHERE = -1, -2
# What has yet to hear of a change in a medoid's row of the table, as bits.
_FLOORS, _COPY = 1, 2
_AHEAD = 24  # Rows by which a column of the matrix is fetched early.
_NO_NUDGES = np.empty((0, 2), np.int64)


class State(NamedTuple):
    columns: Array  # The medoids, as columns of the matrix.
    served: Served
    table: Array  # As in `swaps.tally`.
    floors: Array  # For each candidate, at most the least loss of any medoid that is free to go.
    unheard: Array  # For each medoid, _FLOORS and _COPY.

    def copy(self) -> "State":
        table = aligned_empty(self.table.shape, np.float64)
        table[:] = self.table
        served = Served(self.served.places.copy(), self.served.distances.copy())
        return State(self.columns.copy(), served, table, self.floors.copy(), self.unheard.copy())


class Outcome(NamedTuple):
    cost: float
    state: State
    gainful: Array  # The nudges that lowered the cost.


def descended(columns: Array, matrix: Array, weights: Array, signal: Array) -> Outcome:
    """Swap from the medoids `columns` until no candidate lowers the cost."""
    (n, width), k = matrix.shape, len(columns)
    table = aligned_empty((k + 1, width), np.float64)
    table.fill(0)
    state = State(columns.copy(), unserved(n), table, np.full(width, np.inf), np.full(k, _FLOORS))
    _fill(matrix, weights, state)
    return Outcome(_descend(matrix, weights, state, NOWHERE, signal), state, _NO_NUDGES)


def nudged(start: State, nudges: Array, matrix: Array, weights: Array, signal: Array) -> Outcome:
    """Try each of `nudges`, which are pairs of a place (or ANY_PLACE) and a column to put there."""
    best, gained = start.copy(), np.zeros(len(nudges), bool)
    cost = _try_each(matrix, weights, (start.copy(), best), nudges, gained, signal)
    return Outcome(cost, best, nudges[gained])


@lean_kernel
def _fill(matrix: Array, weights: Array, state: State) -> None:
    width = matrix.shape[1]
    for row in range(len(matrix)):
        serve(matrix, state.columns, state.served, row, wide(0))
        weight, share = weights[row], share_of(state.served, row)
        for at in range(0, width, LANES):
            tally(state.table, at, simd.load(matrix, row * width + at), weight, share)


@inline
def _add(table: Array, at: int, terms: Any, weight: float) -> None:
    simd.store(table, at, simd.fma(terms, weight, simd.load(table, at)))


@inline
def _retally(matrix: Array, table: Array, row: int, weight: float, old: Any, new: Any) -> None:
    """Replace a row's terms, given its `share_of` before and after."""
    width, added = matrix.shape[1], table.size - table.shape[1]
    if old[0] == new[0] and old[1] == new[1]:
        for at in range(0, width, LANES):
            apart = simd.load(matrix, row * width + at)
            change = simd.minimum(apart, new[2]) - simd.minimum(apart, old[2])
            _add(table, new[0] * width + at, change, weight)
        return
    for at in range(0, width, LANES):
        apart = simd.load(matrix, row * width + at)
        before, after = simd.minimum(apart, old[1]), simd.minimum(apart, new[1])
        _add(table, added + at, after - before, weight)
        _add(table, old[0] * width + at, before - simd.minimum(apart, old[2]), weight)
        _add(table, new[0] * width + at, simd.minimum(apart, new[2]) - after, weight)


@lean_kernel
def _swap(matrix: Array, weights: Array, state: State, place: int, column: int) -> float:
    """Make `column` the medoid at `place`; return the cost."""
    places, distances = state.served
    state.columns[place], state.unheard[place] = column, _FLOORS | _COPY
    for row in range(len(matrix)):
        simd.prefetch(matrix, (row + _AHEAD) * matrix.shape[1] + column)
        bereft = (places[row, 0] == place) | (places[row, 1] == place)
        if bereft | (matrix[row, column] < distances[row, 1]):
            old = share_of(state.served, row)
            serve(matrix, state.columns, state.served, row, place)
            new = share_of(state.served, row)
            _retally(matrix, state.table, row, weights[row], old, new)
            state.unheard[old[0]] = state.unheard[new[0]] = _FLOORS | _COPY
    return total_cost(weights, state.served)


@inline
def _lower_floors(state: State, pinned: int) -> None:
    width = len(state.floors)
    for place in range(len(state.columns)):
        if state.unheard[place] & _FLOORS and place != pinned:
            state.unheard[place] ^= _FLOORS
            for at in range(0, width, LANES):
                loss = simd.load(state.table, place * width + at)
                simd.store(state.floors, at, simd.minimum(loss, simd.load(state.floors, at)))


@inline
def _best_column(state: State, pinned: int, limit: float) -> int:
    """The candidate whose swap leaves the least cost, if that is below `limit`; or NOWHERE."""
    k, width, best = len(state.columns), len(state.floors), NOWHERE
    for at in range(0, width, LANES):
        added = simd.load(state.table, k * width + at)
        if not simd.bits(simd.load(state.floors, at) + added < limit):
            continue
        floor = simd.splat(math.inf)
        for place in range(k):
            if place != pinned:
                floor = simd.minimum(floor, simd.load(state.table, place * width + at))
        simd.store(state.floors, at, floor)
        least = simd.lowest(floor + added)
        if least < limit:
            limit, best = least, at + simd.trailing_zeros(simd.bits(floor + added == least))
    return best


@inline
def _cheapest_place(state: State, column: int, pinned: int) -> int:
    cheapest, least = 0, math.inf
    for place in range(len(state.columns)):
        if state.table[place, column] < least and place != pinned:
            cheapest, least = place, state.table[place, column]
    return cheapest


@lean_kernel
def _descend(matrix: Array, weights: Array, state: State, pinned: int, signal: Array) -> float:
    cost = total_cost(weights, state.served)
    while not stopped(signal):
        _lower_floors(state, pinned)
        column = _best_column(state, pinned, cost * (1 - TIE))
        if column == NOWHERE:
            break
        place = _cheapest_place(state, column, pinned)
        before, cost = cost, _swap(matrix, weights, state, place, column)
        if cost >= before:  # Only rounding in the table made the swap look good.
            break
    return cost


@inline
def _copy_run(source: Array, target: Array, start: int, stop: int) -> None:
    for at in range(start, stop, LANES):
        simd.store(target, at, simd.load(source, at))


@inline
def _copy(source: State, target: State) -> None:
    """Make two states equal again, after swaps in either."""
    k, width = len(source.columns), len(source.floors)
    for place in range(k):
        if (source.unheard[place] | target.unheard[place]) & _COPY:
            _copy_run(source.table, target.table, place * width, (place + 1) * width)
        target.columns[place] = source.columns[place]
        target.unheard[place] = source.unheard[place] = source.unheard[place] & _FLOORS
    _copy_run(source.table, target.table, k * width, (k + 1) * width)
    _copy_run(source.floors, target.floors, wide(0), width)
    for row in range(len(source.served.places)):
        for rank in range(2):
            target.served.places[row, rank] = source.served.places[row, rank]
            target.served.distances[row, rank] = source.served.distances[row, rank]


@inline
def _place_for(state: State, place: int, column: int) -> int:
    """Where a nudge puts `column`; NOWHERE if that is a medoid already."""
    for other in range(len(state.columns)):
        if state.columns[other] == column:
            return NOWHERE
    return _cheapest_place(state, column, wide(NOWHERE)) if place == ANY_PLACE else place


@lean_kernel
def _try_each(
    matrix: Array,
    weights: Array,
    states: tuple[State, State],
    nudges: Array,
    gained: Array,
    signal: Array,
) -> float:
    state, best = states
    least = total_cost(weights, best.served)
    for turn in range(len(nudges)):
        place = _place_for(state, nudges[turn, 0], nudges[turn, 1])
        if place == NOWHERE or stopped(signal):
            continue
        forced = _swap(matrix, weights, state, place, nudges[turn, 1])
        cost = _descend(matrix, weights, state, place, signal)
        if cost < forced:  # Otherwise freeing the medoid would only undo the nudge.
            cost = _descend(matrix, weights, state, wide(NOWHERE), signal)
        gained[turn] = cost < least * (1 - TIE)
        # Equal costs are accepted, so that the search can cross a plateau.
        source, target = (state, best) if cost <= least else (best, state)
        _copy(source, target)
        least = min(cost, least)
    return least
