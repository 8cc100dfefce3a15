"""Iterated local search on a matrix of distances from the rows to a list of candidates.

Resende and Werneck, "A fast swap-based local search procedure for location problems", Annals of
Operations Research 150 (2007): the table of swap costs is kept up to date, so a swap revisits only
the O(n / k) rows whose two nearest medoids change. To leave a local optimum, a *perturbation*
forces one swap and pins it while the other medoids adapt, then frees it. It is undone if it ends
worse.

With many medoids, reading the whole table would cost far more than the swap that it finds. So each
candidate keeps a lower bound on its column, which is read only when that bound looks promising.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array, aligned_empty
from orebody._base.compile.jit import inline, kernel
from orebody._base.parallel.signals import stopped
from orebody.cluster.kmedoids.swaps import (
    TIE,
    NearestMedoids,
    add_swap_terms,
    nearest_of,
    no_medoids,
    total_cost,
    update_nearest,
)
from orebody.distance.tiles import LANES

ANY_PLACE, NOWHERE = -1, -2
# Flags for what a change in a medoid's row of the table has left stale.
_BOUNDS, _COPY = 1, 2
_AHEAD = 24  # Rows by which a column of the matrix is fetched early.
_NO_PERTURBATIONS = np.empty((0, 2), np.int64)


class State(NamedTuple):
    columns: Array  # The medoids, as columns of the matrix.
    nearest_two: NearestMedoids
    table: Array  # As in `swaps.add_swap_terms`.
    lower_bounds: Array  # For each candidate, a bound on the loss of any medoid not pinned.
    stale: Array  # For each medoid, _BOUNDS and _COPY.

    def copy(self) -> "State":
        table = aligned_empty(self.table.shape, np.float64)
        table[:] = self.table
        places, distances = self.nearest_two
        nearest_two, bounds = NearestMedoids(places.copy(), distances.copy()), self.lower_bounds
        return State(self.columns.copy(), nearest_two, table, bounds.copy(), self.stale.copy())


class Outcome(NamedTuple):
    cost: float
    state: State
    improving: Array  # The perturbations that lowered the cost.


def local_optimum(columns: Array, matrix: Array, weights: Array, signal: Array) -> Outcome:
    """Swap from the medoids `columns` until no candidate lowers the cost."""
    (n, width), k = matrix.shape, len(columns)
    table = aligned_empty((k + 1, width), np.float64)
    table.fill(0)
    state = State(columns.copy(), no_medoids(n), table, np.full(width, np.inf), np.full(k, _BOUNDS))
    _fill(matrix, weights, state)
    return Outcome(_descend(matrix, weights, state, NOWHERE, signal), state, _NO_PERTURBATIONS)


def perturb(
    start: State, perturbations: Array, matrix: Array, weights: Array, signal: Array
) -> Outcome:
    """Try each perturbation: a place (or ANY_PLACE), and a column to put there."""
    best, improved = start.copy(), np.zeros(len(perturbations), bool)
    cost = _try_each(matrix, weights, (start.copy(), best), perturbations, improved, signal)
    return Outcome(cost, best, perturbations[improved])


@kernel
def _fill(matrix: Array, weights: Array, state: State) -> None:
    width = matrix.shape[1]
    for row in range(len(matrix)):
        update_nearest(matrix, state.columns, state.nearest_two, row, 0)
        weight, nearest = weights[row], nearest_of(state.nearest_two, row)
        for at in range(0, width, LANES):
            add_swap_terms(state.table, at, simd.load(matrix, row * width + at), weight, nearest)


@inline
def _add(table: Array, at: int, terms: Any, weight: float) -> None:
    simd.store(table, at, simd.fma(terms, weight, simd.load(table, at)))


@inline
def _replace_terms(
    matrix: Array, table: Array, row: int, weight: float, old: Any, new: Any
) -> None:
    """Replace a row's terms, given its `nearest_of` before and after."""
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


@kernel
def _swap(matrix: Array, weights: Array, state: State, place: int, column: int) -> float:
    """Make `column` the medoid at `place`; return the cost."""
    places, distances = state.nearest_two
    state.columns[place], state.stale[place] = column, _BOUNDS | _COPY
    for row in range(len(matrix)):
        simd.prefetch(matrix, (row + _AHEAD) * matrix.shape[1] + column)
        lost_medoid = (places[row, 0] == place) | (places[row, 1] == place)
        if lost_medoid | (matrix[row, column] < distances[row, 1]):
            old = nearest_of(state.nearest_two, row)
            update_nearest(matrix, state.columns, state.nearest_two, row, place)
            new = nearest_of(state.nearest_two, row)
            _replace_terms(matrix, state.table, row, weights[row], old, new)
            state.stale[old[0]] = state.stale[new[0]] = _BOUNDS | _COPY
    return total_cost(weights, state.nearest_two)


@inline
def _update_bounds(state: State, pinned: int) -> None:
    bounds, width = state.lower_bounds, len(state.lower_bounds)
    for place in range(len(state.columns)):
        if state.stale[place] & _BOUNDS and place != pinned:
            state.stale[place] ^= _BOUNDS
            for at in range(0, width, LANES):
                loss = simd.load(state.table, place * width + at)
                simd.store(bounds, at, simd.minimum(loss, simd.load(bounds, at)))


@inline
def _best_column(state: State, pinned: int, limit: float) -> int:
    """The candidate whose swap leaves the least cost, if that is below `limit`; or NOWHERE."""
    k, width, best = len(state.columns), len(state.lower_bounds), NOWHERE
    for at in range(0, width, LANES):
        added = simd.load(state.table, k * width + at)
        if not simd.bits(simd.load(state.lower_bounds, at) + added < limit):
            continue
        least_loss = simd.splat(math.inf)
        for place in range(k):
            if place != pinned:
                least_loss = simd.minimum(least_loss, simd.load(state.table, place * width + at))
        simd.store(state.lower_bounds, at, least_loss)
        least = simd.lowest(least_loss + added)
        if least < limit:
            limit, best = least, at + simd.trailing_zeros(simd.bits(least_loss + added == least))
    return best


@inline
def _cheapest_place(state: State, column: int, pinned: int) -> int:
    cheapest, least = 0, math.inf
    for place in range(len(state.columns)):
        if state.table[place, column] < least and place != pinned:
            cheapest, least = place, state.table[place, column]
    return cheapest


@kernel
def _descend(matrix: Array, weights: Array, state: State, pinned: int, signal: Array) -> float:
    cost = total_cost(weights, state.nearest_two)
    while not stopped(signal):
        _update_bounds(state, pinned)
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
    k, width = len(source.columns), len(source.lower_bounds)
    for place in range(k):
        if (source.stale[place] | target.stale[place]) & _COPY:
            _copy_run(source.table, target.table, place * width, (place + 1) * width)
        target.columns[place] = source.columns[place]
        target.stale[place] = source.stale[place] = source.stale[place] & _BOUNDS
    _copy_run(source.table, target.table, k * width, (k + 1) * width)
    _copy_run(source.lower_bounds, target.lower_bounds, 0, width)
    for row in range(len(source.nearest_two.places)):
        for rank in range(2):
            target.nearest_two.places[row, rank] = source.nearest_two.places[row, rank]
            target.nearest_two.distances[row, rank] = source.nearest_two.distances[row, rank]


@inline
def _place_for(state: State, place: int, column: int) -> int:
    """Where a perturbation puts `column`; NOWHERE if that is a medoid already."""
    for other in range(len(state.columns)):
        if state.columns[other] == column:
            return NOWHERE
    return _cheapest_place(state, column, NOWHERE) if place == ANY_PLACE else place


@kernel
def _try_each(
    matrix: Array,
    weights: Array,
    states: tuple[State, State],
    perturbations: Array,
    improved: Array,
    signal: Array,
) -> float:
    state, best = states
    least = total_cost(weights, best.nearest_two)
    for turn in range(len(perturbations)):
        place = _place_for(state, perturbations[turn, 0], perturbations[turn, 1])
        if place == NOWHERE or stopped(signal):
            continue
        forced = _swap(matrix, weights, state, place, perturbations[turn, 1])
        cost = _descend(matrix, weights, state, place, signal)
        if cost < forced:  # Otherwise freeing the medoid would only undo the perturbation.
            cost = _descend(matrix, weights, state, NOWHERE, signal)
        improved[turn] = cost < least * (1 - TIE)
        # Equal costs are accepted, so that the search can cross a plateau.
        source, target = (state, best) if cost <= least else (best, state)
        _copy(source, target)
        least = min(cost, least)
    return least
