"""CLARA: medoids from samples, judged on all the rows.

Kaufman and Rousseeuw, "Finding Groups in Data" (1990), chapter 3, with two departures. Rows are
drawn by how much they matter to the present cost and weighted to match (Feldman and Langberg's
sensitivity sampling, STOC 2011), so a small distant group is not missed. And every row is screened
as a medoid for its own cluster, against a sample of that cluster and then, if it is among the best,
against the whole cluster, so the choice is not limited to the rows drawn.

A round is O(n k) time in passes over `Partitions`, whose parts are `Points` with global `ids`.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array, aligned_empty
from orebody._base.compile.jit import kernel
from orebody._base.parallel.partitions import Partitions
from orebody._base.parallel.threads import Job
from orebody.cluster.kmedoids.search import ranks_within, search
from orebody.cluster.kmedoids.swaps import MedoidProblem
from orebody.distance.metrics import Points, concatenate_points, subset
from orebody.distance.pairwise import nearest
from orebody.distance.tiles import EMPTY, LANES, STRIP, Packed, fill_row, pack, true_distance_block

SAMPLES = 3
_REFERENCE_ROWS = 3 * STRIP  # Rows of a cluster by which its other rows are screened.
_FINALISTS = 20  # Rows of each cluster that pass the screening.
_SEARCH_ROUNDS = 2


class Round(NamedTuple):
    """The medoids of one sample, and their cost on all the rows."""

    n_sampled: int
    medoids: Points
    cost: float


class _Placed(NamedTuple):
    """A part, with each row's nearest medoid."""

    points: Points
    places: Array
    distances: Array


class _Totals(NamedTuple):
    sizes: Array
    cost: float


def sample_size(n_clusters: int) -> int:
    return max(4000, min(50 * n_clusters, 20_000), 3 * n_clusters)


def clara(
    parts: Partitions[Points], medoids: Points, size: int, rng: np.random.Generator, job: Job
) -> Iterator[Round]:
    """Improve on `medoids`, which must be distinct. The best round is the answer.

    The first round is the starting medoids themselves.
    """
    k = len(medoids.ids)
    placed, totals = _place_all(parts, medoids)
    yield Round(0, medoids, totals.cost)
    finalists = subset(medoids, [])
    for _ in range(SAMPLES):
        if totals.cost == 0:
            return
        sample, weights = _sample(placed, totals, size, rng)
        # Medoids and finalists join as candidates only: counting them would bias the sample.
        pool = concatenate_points([medoids, finalists, sample])
        shares = np.append(np.zeros(len(pool.ids) - len(weights)), weights)
        *_, solution = search(MedoidProblem(pool, shares, job), np.arange(k), rng, _SEARCH_ROUNDS)
        found = subset(pool, solution.medoids)
        found_placed = parts.map(_place, found)
        keys = rng.exponential(size=len(weights)) / weights  # Undoes the sample's bias.
        reference = _fill_slots(nearest(sample, found, job.threads)[0], keys, k, _REFERENCE_ROWS)
        shortlist = _keep_finalists(found_placed.collect(_screen, pack(sample, reference), k))
        found, finalists = _best_finalists(found_placed, found, shortlist), shortlist.points
        found_placed, found_totals = _place_all(parts, found)
        yield Round(len(weights), found, found_totals.cost)
        if found_totals.cost < totals.cost:
            medoids, placed, totals = found, found_placed, found_totals


def _place_all(parts: Partitions[Points], medoids: Points) -> tuple[Partitions[_Placed], _Totals]:
    placed = parts.map(_place, medoids)
    sizes, costs = zip(*placed.collect(_totals, len(medoids.ids)), strict=True)
    return placed, _Totals(np.sum(sizes, axis=0), sum(costs))


def _place(part: Points, medoids: Points) -> _Placed:
    return _Placed(part, *nearest(part, medoids, n_jobs=1))


def _totals(part: _Placed, k: int) -> _Totals:
    return _Totals(np.bincount(part.places, minlength=k), float(part.distances.sum()))


def _sample(
    placed: Partitions[_Placed], totals: _Totals, size: int, rng: np.random.Generator
) -> tuple[Points, Array]:
    """About `size` rows, and how many rows each stands for."""
    drawn = placed.collect(_draw, totals, size, int(rng.integers(2**63)))
    points, weights = zip(*drawn, strict=True)
    return concatenate_points(points), np.concatenate(weights)


def _draw(part: _Placed, totals: _Totals, size: int, seed: int) -> tuple[Points, Array]:
    """Rows drawn half by their share of the cost and half equally from each cluster."""
    by_cluster = size / 2 / np.count_nonzero(totals.sizes) / np.maximum(totals.sizes, 1)
    chances = part.distances * (size / 2 / totals.cost) + by_cluster.take(part.places)
    rng = np.random.default_rng([seed, *part.points.ids[:1].tolist()])
    rows = np.flatnonzero(rng.random(len(chances)) < chances)
    return subset(part.points, rows), 1 / np.minimum(chances[rows], 1)


def _fill_slots(places: Array, scores: Array, k: int, n_slots: int) -> Array:
    """`n_slots` slots for each cluster, holding its lowest-scoring rows."""
    slots = np.full((k, n_slots), EMPTY)
    order, ranks = ranks_within(places, scores)
    chosen = order[ranks < n_slots]
    slots[places[chosen], ranks[ranks < n_slots]] = chosen
    return slots.ravel()


def _screen(part: _Placed, reference: Packed, k: int) -> _Placed:
    """The rows of each cluster with the least total distance to its reference rows."""
    scores, _ = _within_clusters(part, reference, _REFERENCE_ROWS)
    # A bound from every 16th row spares sorting most of the rest.
    order, ranks = ranks_within(part.places[::16], scores[::16])
    last = 16 * order[ranks == _FINALISTS - 1]
    bounds = np.full(k, np.inf)
    bounds[part.places[last]] = scores[last]
    rows = np.flatnonzero(scores <= bounds.take(part.places))
    return _keep_finalists([_Placed(subset(part.points, rows), part.places[rows], scores[rows])])


def _keep_finalists(screened: list[_Placed]) -> _Placed:
    points, places, scores = zip(*screened, strict=True)
    every = _Placed(concatenate_points(points), np.concatenate(places), np.concatenate(scores))
    order, ranks = ranks_within(every.places, every.distances)
    rows = order[ranks < _FINALISTS]
    return _Placed(subset(every.points, rows), every.places[rows], every.distances[rows])


def _best_finalists(placed: Partitions[_Placed], medoids: Points, finalists: _Placed) -> Points:
    """For each cluster, whichever of its medoid and finalists is nearest to all of its rows."""
    k, pool = len(medoids.ids), concatenate_points([medoids, finalists.points])
    places = np.append(np.arange(k), finalists.places)
    slots = _fill_slots(places, np.arange(len(places)), k, STRIP)
    costs = np.where(slots == EMPTY, np.inf, sum(placed.collect(_costs, pack(pool, slots))))
    return subset(pool, slots[np.arange(k) * STRIP + costs.reshape(k, STRIP).argmin(axis=1)])


def _costs(part: _Placed, candidates: Packed) -> Array:
    return _within_clusters(part, candidates, STRIP)[1]


def _within_clusters(part: _Placed, packed: Packed, n_slots: int) -> tuple[Array, Array]:
    """Distances from each row to its own cluster's `n_slots` slots, summed by row and by slot."""
    sums = np.empty(len(part.places)), np.zeros(len(packed.ids))
    _sum_up(part, packed, n_slots, aligned_empty(len(packed.ids), np.float64), sums)
    return sums


@kernel
def _sum_up(
    part: _Placed, packed: Packed, n_slots: int, buffer: Array, sums: tuple[Array, Array]
) -> None:
    by_row, by_slot = sums
    for row in range(len(part.places)):
        start = part.places[row] * n_slots
        fill_row(part.points, row, packed, start, start + n_slots, buffer)
        summed = simd.splat(0.0)
        for slot in range(start, start + n_slots, LANES):
            apart = true_distance_block(part.points.metric, simd.load(buffer, slot))
            apart = simd.where(simd.load(packed.ids, slot) == EMPTY, 0.0, apart)
            simd.store(by_slot, slot, simd.load(by_slot, slot) + apart)
            summed += apart
        by_row[row] = simd.total(summed)
