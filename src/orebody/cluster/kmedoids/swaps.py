"""What the cost would be after each swap of a medoid for another row.

Schubert and Rousseeuw, "Fast and eager k-medoids clustering", Information Systems 101 (2021), price
all k swaps of one candidate in a single pass, from each row's two nearest medoids. Here candidates
lie across vector lanes, so a row adds to two contiguous runs of memory:

    added[c]   = sum over all rows of min(d, near)                        the cost with c as well
    loss[m, c] = sum over m's rows of min(d, second) - min(d, near)       and then without m

Pricing c candidates takes O(n c) time and holds no matrix of their distances.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array, aligned_empty
from orebody._base.compile.jit import inline, kernel
from orebody._base.parallel.memory import memory_budget
from orebody._base.parallel.partitions import spans
from orebody._base.parallel.signals import stopped
from orebody._base.parallel.threads import Job
from orebody.cluster.common.nearest_two import keep_nearest_two
from orebody.distance import tiles
from orebody.distance.metrics import LOOKUP, Points, pair_cost, subset
from orebody.distance.pairwise import distance_matrix
from orebody.distance.registry import METRICS
from orebody.distance.tiles import LANES, STRIP, TILE_ROWS, Packed

# Costs within this share of each other are equal: they differ by the rounding of their sums.
TIE = 1e-12
_MOST_CANCELLED = 10  # Times the cost. Taking off larger terms would leave errors near `TIE`.
_TABLE_COST, _LOOKUP_COST = 2.0, 0.5  # Rough nanoseconds a pair, to fill a matrix and to read it.
_AHEAD = 2 * TILE_ROWS  # Rows by which a given matrix, read in narrow runs, is fetched early.


class MedoidProblem(NamedTuple):
    """The rows to cluster, how much each counts, and the job that does the work."""

    points: Points
    weights: Array
    job: Job

    def tabulated(self, n_passes: int) -> "MedoidProblem":
        """With a matrix of the distances, if it fits and that many passes would repay it."""
        points, n = self.points, len(self.weights)
        repaid = (n_passes - 0.5) * pair_cost(points) > _TABLE_COST + n_passes * _LOOKUP_COST
        if points.metric.reduction == LOOKUP or not repaid or 8 * n * n > memory_budget() / 4:
            return self
        matrix, ids = distance_matrix(points, points, self.job.threads), np.arange(n)
        return self._replace(points=Points(matrix, ids, METRICS["precomputed"].formula, 0))


class NearestMedoids(NamedTuple):
    """Each row's nearest medoid (column 0) and second nearest (column 1)."""

    places: Array  # Positions in the list of medoids.
    distances: Array  # Infinite where there are too few medoids.


class Prices(NamedTuple):
    """For each candidate, the total cost were it to become a medoid."""

    added: Array  # Beside the present ones.
    losses: Array  # [medoid, candidate]: what giving up a medoid would then add.

    @property
    def swapped(self) -> Array:
        """In place of the medoid that is best given up."""
        return self.added + self.losses.min(axis=0)

    def place_for(self, candidate: int) -> int:
        """That medoid's position; the first, if several are as good."""
        return first_least(self.added[candidate] + self.losses[:, candidate])


class Move(NamedTuple):
    """One step of a search: `row` became a medoid, in place of `dropped` unless that is None."""

    row: int
    dropped: int | None
    medoids: Array
    cost: float


class MedoidSet:
    """A list of medoids, and each row's nearest two."""

    def __init__(self, problem: MedoidProblem, medoids: Array) -> None:
        self.problem, self.medoids = problem, np.array(medoids, np.int64)
        self._matrix = self._distances_to(self.medoids)
        self.nearest_two = no_medoids(len(problem.weights))
        self._update_nearest(0)

    def swap(self, place: int, row: int) -> Move:
        """Make `row` the medoid at position `place`."""
        dropped, self.medoids[place] = int(self.medoids[place]), row
        self._matrix[:, place] = self._distances_to(np.array([row]))[:, 0]
        self._update_nearest(place)
        return Move(row, dropped, self.medoids.copy(), self.cost)

    def improved_by(self, cost: Any) -> Any:
        """Whether a cost, or each of several, is lower than this one by more than rounding."""
        return cost < self.cost * (1 - TIE)

    def prices(self, candidates: Array | None = None, counted: Array | None = None) -> Prices:
        """Price the candidates by the distances of the rows `counted`; both default to all."""
        points, weights, job = self.problem
        every = np.arange(len(weights), dtype=np.int64)
        candidates = every if candidates is None else candidates
        rows = every if counted is None else counted

        def price(span: tuple[int, int]) -> Array:
            packed, tile = tiles.pack(points, candidates[slice(*span)]), tiles.tile_buffer(points)
            table = aligned_empty((max(len(self.medoids), 1) + 1, len(packed.ids)), np.float64)
            table.fill(0)
            _price(points, weights, rows, self.nearest_two, packed, tile, table, job.signal)
            return table[:, : span[1] - span[0]]

        n, cost = len(candidates), len(rows) * (pair_cost(points) + 0.3)
        table = np.hstack(job.map(price, spans(n, cost, STRIP), n * cost))
        return Prices(table[-1], table[:-1])

    def prices_since(self, last: "MedoidSet", known: Prices) -> Prices:
        """Every row's prices, from those `known` of other medoids, if few rows' terms differ."""
        (places, distances), before = self.nearest_two, last.nearest_two
        differs = (places[:, 0] != before.places[:, 0]) | (distances != before.distances).any(1)
        rows = np.flatnonzero(differs)
        cancelled = self.problem.weights[rows] @ before.distances[rows, 1]
        if 2 * len(rows) > len(differs) or not cancelled <= _MOST_CANCELLED * self.cost:
            return self.prices()
        terms = zip(known, last.prices(counted=rows), self.prices(counted=rows), strict=True)
        return Prices(*(total - old + new for total, old, new in terms))

    def _distances_to(self, rows: Array) -> Array:
        points, _, job = self.problem
        return distance_matrix(points, subset(points, rows), job.threads)

    def _update_nearest(self, place: int) -> None:
        columns, weights = np.arange(len(self.medoids), dtype=np.int64), self.problem.weights
        self.cost = _update_all_rows(self._matrix, weights, columns, self.nearest_two, int(place))


def first_least(costs: Array) -> int:
    """The position of the first cost that ties with the least."""
    least = float(costs.min())
    return int((costs <= least + TIE * abs(least)).argmax())


def no_medoids(n_rows: int) -> NearestMedoids:
    """Rows that all count as having just lost the medoid at place 0."""
    return NearestMedoids(np.zeros((n_rows, 2), np.int64), np.full((n_rows, 2), np.inf))


@inline
def update_nearest(
    matrix: Array, columns: Array, nearest_two: NearestMedoids, row: int, place: int
) -> None:
    """Update a row's two nearest medoids, the `columns` of a matrix, when one at `place` is new."""
    places, distances = nearest_two
    two = places[row, 0], places[row, 1], distances[row, 0], distances[row, 1]
    if place != two[0] and place != two[1]:
        two = keep_nearest_two(two, place, matrix[row, columns[place]])
    else:
        two = 0, 0, math.inf, math.inf
        for each in range(len(columns)):
            two = keep_nearest_two(two, each, matrix[np.uint64(row), np.uint64(columns[each])])
    places[row, 0], places[row, 1], distances[row, 0], distances[row, 1] = two


@inline
def total_cost(weights: Array, nearest_two: NearestMedoids) -> float:
    cost = 0.0
    for row in range(len(weights)):
        cost += weights[row] * nearest_two.distances[row, 0]
    return cost


@kernel
def _update_all_rows(
    matrix: Array, weights: Array, columns: Array, nearest_two: NearestMedoids, place: int
) -> float:
    for row in range(len(matrix)):
        update_nearest(matrix, columns, nearest_two, row, place)
    return total_cost(weights, nearest_two)


@inline
def add_swap_terms(table: Array, at: int, apart: Any, weight: float, nearest: Any) -> None:
    """Add one row's terms for a block of candidates. The last row of `table` is `added`.

    `nearest` is the row's nearest medoid, its distance to that, and its distance to the second.
    """
    place, near, second = nearest
    kept = simd.minimum(apart, near)
    added, loss = (table.shape[0] - 1) * table.shape[1] + at, place * table.shape[1] + at
    simd.store(table, added, simd.fma(kept, weight, simd.load(table, added)))
    lost = simd.minimum(apart, second) - kept
    simd.store(table, loss, simd.fma(lost, weight, simd.load(table, loss)))


@inline
def nearest_of(nearest_two: NearestMedoids, row: int) -> tuple[int, float, float]:
    return nearest_two.places[row, 0], nearest_two.distances[row, 0], nearest_two.distances[row, 1]


@kernel
def _price(
    points: Points,
    weights: Array,
    counted: Array,
    nearest_two: NearestMedoids,
    candidates: Packed,
    tile: Array,
    table: Array,
    signal: Array,
) -> None:
    n, run = len(counted), tile.shape[1]
    for start in range(0, table.shape[1], run):
        if stopped(signal):
            return
        count = min(run, table.shape[1] - start)
        for first in range(0, n, TILE_ROWS):
            a, b, c, d = tiles.four_from(first, n)
            four = counted[a], counted[b], counted[c], counted[d]
            tiles.fill_tile(points, four, candidates, start, start + count, tile)
            for r in range(min(TILE_ROWS, n - first)):
                weight, nearest = weights[four[r]], nearest_of(nearest_two, four[r])
                later = points.ids[counted[min(first + r + _AHEAD, n - 1)]] * points.rows.shape[1]
                for at in range(0, count, LANES):
                    if points.metric.reduction == LOOKUP:
                        simd.prefetch(points.rows, later + candidates.ids[start + at])
                    apart = tiles.true_distance_block(points.metric, simd.load(tile, r * run + at))
                    add_swap_terms(table, start + at, apart, weight, nearest)
