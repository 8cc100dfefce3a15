"""Iterated local search on a matrix of distances from the rows to a list of candidates.

Resende and Werneck, "A fast swap-based local search procedure for location problems", Annals of
Operations Research 150 (2007): the table of swap costs is kept up to date, so a swap revisits only
the O(n / k) rows whose two nearest medoids change. To leave a local optimum, a *nudge* forces one
swap and pins it while the other medoids adapt, then frees it. It is undone if it ends worse.
"""

import math
from typing import NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array, aligned_empty
from orebody._base.jit import inline, lean_kernel
from orebody._base.signals import stopped
from orebody.cluster.medoids.swaps import TIE, Served, offer, serve, share_of, tally, unserved
from orebody.distance.tiles import LANES

ANY_PLACE, NOWHERE = -1, -2


class State(NamedTuple):
    columns: Array  # The medoids, as columns of the matrix.
    served: Served
    table: Array  # As in `swaps.tally`.

    def copy(self) -> "State":
        table = aligned_empty(self.table.shape, np.float64)
        table[:] = self.table
        return State(self.columns.copy(), Served(*map(np.copy, self.served)), table)


class Outcome(NamedTuple):
    cost: float
    state: State
    gainful: Array  # The nudges that lowered the cost.


def descended(matrix: Array, weights: Array, columns: Array, signal: Array) -> tuple[float, State]:
    """Swap from the medoids `columns` until no candidate lowers the cost."""
    table = aligned_empty((len(columns) + 1, matrix.shape[1]), np.float64)
    table.fill(0)
    state = State(columns.copy(), unserved(len(matrix)), table)
    _fill(matrix, weights, state)
    return _descend(matrix, weights, state, NOWHERE, signal), state


def nudged(matrix: Array, weights: Array, start: State, nudges: Array, signal: Array) -> Outcome:
    """Try each of `nudges`, which are pairs of a place (or ANY_PLACE) and a column to put there."""
    best, gained = start.copy(), np.zeros(len(nudges), bool)
    cost = _try_each(matrix, weights, (start.copy(), best), nudges, gained, signal)
    return Outcome(cost, best, nudges[gained])


@inline
def _tally_row(matrix: Array, state: State, row: int, weight: float) -> None:
    width, share = matrix.shape[1], share_of(state.served, row)
    for at in range(0, width, LANES):
        tally(state.table, at, simd.load(matrix, row * width + at), weight, share)


@lean_kernel
def _fill(matrix: Array, weights: Array, state: State) -> None:
    for row in range(len(matrix)):
        serve(matrix, state.columns, state.served, row)
        _tally_row(matrix, state, row, weights[row])


@inline
def _cost(weights: Array, state: State) -> float:
    cost = 0.0
    for row in range(len(weights)):
        cost += weights[row] * state.served.distances[row, 0]
    return cost


@lean_kernel
def _swap(matrix: Array, weights: Array, state: State, place: int, column: int) -> None:
    places, distances = state.served
    state.columns[place] = column
    for row in range(len(matrix)):
        simd.prefetch(matrix, (row + 24) * matrix.shape[1] + column)
        bereft = places[row, 0] == place or places[row, 1] == place
        if bereft or matrix[row, column] < distances[row, 1]:
            _tally_row(matrix, state, row, -weights[row])
            if bereft:
                serve(matrix, state.columns, state.served, row)
            else:
                offer(state.served, row, place, matrix[row, column])
            _tally_row(matrix, state, row, weights[row])


@inline
def _least_swap(table: Array, place: int) -> float:
    width = table.shape[1]
    least, added = simd.splat(math.inf), (table.shape[0] - 1) * width
    for at in range(0, width, LANES):
        swapped = simd.load(table, place * width + at) + simd.load(table, added + at)
        least = simd.minimum(least, swapped)
    return simd.lowest(least)


@lean_kernel
def _descend(matrix: Array, weights: Array, state: State, pinned: int, signal: Array) -> float:
    table, k = state.table, len(state.columns)
    # With many medoids, reading the whole table would cost far more than the swap that it finds.
    enough = 32 + 16 * len(matrix) // k
    cost, place = _cost(weights, state), 0
    while not stopped(signal):
        least, best = cost * (1 - TIE), -1
        for seen in range(k):
            if best >= 0 and seen >= enough:
                break
            place = place + 1 if place + 1 < k else 0
            swapped = _least_swap(table, place)
            if swapped < least and place != pinned:
                least, best = swapped, place
        if best < 0:
            break
        column = 0
        while table[best, column] + table[k, column] > least:
            column += 1
        _swap(matrix, weights, state, best, column)
        before, cost = cost, _cost(weights, state)
        if cost >= before:  # Only rounding in the table made the swap look good.
            break
    return cost


@inline
def _copy(source: State, target: State) -> None:
    for place in range(len(source.columns)):
        target.columns[place] = source.columns[place]
    for row in range(len(source.served.places)):
        for rank in range(2):
            target.served.places[row, rank] = source.served.places[row, rank]
            target.served.distances[row, rank] = source.served.distances[row, rank]
    for at in range(0, source.table.size, LANES):
        simd.store(target.table, at, simd.load(source.table, at))


@inline
def _place_for(state: State, place: int, column: int) -> int:
    """Where a nudge puts `column`; NOWHERE if that is a medoid already."""
    cheapest = 0
    for other in range(len(state.columns)):
        if state.columns[other] == column:
            return NOWHERE
        if state.table[other, column] < state.table[cheapest, column]:
            cheapest = other
    return cheapest if place == ANY_PLACE else place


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
    least = _cost(weights, best)
    for turn in range(len(nudges)):
        place = _place_for(state, nudges[turn, 0], nudges[turn, 1])
        if place == NOWHERE or stopped(signal):
            continue
        _swap(matrix, weights, state, place, nudges[turn, 1])
        forced = _cost(weights, state)
        cost = _descend(matrix, weights, state, place, signal)
        if cost < forced:  # Otherwise freeing the medoid would only undo the nudge.
            cost = _descend(matrix, weights, state, int(np.int64(NOWHERE)), signal)
        gained[turn] = cost < least * (1 - TIE)
        # Equal costs are accepted, so that the search can cross a plateau.
        source, target = (state, best) if cost <= least else (best, state)
        _copy(source, target)
        least = min(cost, least)
    return least
