"""CLARA: medoids from samples, judged on all the rows.

Kaufman and Rousseeuw, "Finding Groups in Data" (1990), chapter 3, with two departures. Rows are
drawn by how much they matter to the present cost and weighted to match (Feldman and Langberg's
sensitivity sampling, STOC 2011), so a small distant group is not missed. And every row is screened
as a medoid for its own cluster, so the choice is not limited to the rows drawn.

A round is O(n k) time in passes over `Partitions`, whose parts are `Points` with global `ids`.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array, aligned_empty
from orebody._base.jit import lean_kernel
from orebody._base.partitions import Partitions
from orebody._base.threads import Job
from orebody.cluster.medoids.search import ranks_within, search
from orebody.cluster.medoids.swaps import Problem
from orebody.distance.metrics import Points, joined, subset
from orebody.distance.pairwise import nearest
from orebody.distance.tiles import EMPTY, LANES, STRIP, Packed, fill_row, finished_block, pack

ROUNDS = 4
_JURY = 3 * STRIP  # Rows of a cluster by which its other rows are screened.
_NOMINEES = 12  # Rows of each cluster that the screening adds to a sample.
_LEGS = 2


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
    for number in range(ROUNDS):
        if totals.cost == 0:
            return
        drawn = placed.collect(_draw, totals, size, int(rng.integers(2**63)))
        sample = joined([part.points for part, _ in drawn])
        weights = np.concatenate([weights for _, weights in drawn])
        extras = [medoids]
        if number:
            jury = _jury(np.concatenate([part.places for part, _ in drawn]), weights, k, rng)
            extras.append(_nominees(placed, pack(sample, jury), k))
        # Medoids and nominees join as candidates only: counting them would bias the sample.
        pool = joined([*extras, sample])
        weights = np.append(np.zeros(len(pool.ids) - len(weights)), weights)
        *_, solution = search(Problem(pool, weights, job), np.arange(k), rng, _LEGS)
        found = subset(pool, solution.medoids)
        found_placed, found_totals = _place_all(parts, found)
        yield Round(len(sample.ids), found, found_totals.cost)
        if found_totals.cost < totals.cost:
            medoids, placed, totals = found, found_placed, found_totals


def _place_all(parts: Partitions[Points], medoids: Points) -> tuple[Partitions[_Placed], _Totals]:
    placed = parts.map(_place, medoids)
    sizes, costs = zip(*placed.collect(_totals, len(medoids.ids)), strict=True)
    return placed, _Totals(sum(sizes), sum(costs))


def _place(part: Points, medoids: Points) -> _Placed:
    return _Placed(part, *nearest(part, medoids, n_jobs=1))


def _totals(part: _Placed, k: int) -> _Totals:
    return _Totals(np.bincount(part.places, minlength=k), float(part.distances.sum()))


def _draw(part: _Placed, totals: _Totals, size: int, seed: int) -> tuple[_Placed, Array]:
    """Rows drawn half by their share of the cost and half equally from each cluster."""
    by_cluster = size / 2 / np.count_nonzero(totals.sizes) / np.maximum(totals.sizes, 1)
    chances = part.distances * (size / 2 / totals.cost) + by_cluster.take(part.places)
    rng = np.random.default_rng([seed, *part.points.ids[:1].tolist()])
    rows = np.flatnonzero(rng.random(len(chances)) < chances)
    drawn = _Placed(subset(part.points, rows), part.places[rows], part.distances[rows])
    return drawn, 1 / np.minimum(chances[rows], 1)


def _jury(places: Array, weights: Array, k: int, rng: np.random.Generator) -> Array:
    """`_JURY` slots for each cluster, holding sampled rows that are typical of it."""
    slots = np.full((k, _JURY), EMPTY)
    order, ranks = ranks_within(places, rng.exponential(size=len(places)) / weights)
    seated = ranks < _JURY
    slots[places[order[seated]], ranks[seated]] = order[seated]
    return slots.ravel()


def _nominees(placed: Partitions[_Placed], jury: Packed, k: int) -> Points:
    """The rows of each cluster that are nearest in total to its jury."""
    found = placed.collect(_screen, jury, k)
    scores = np.concatenate([part.distances for part in found])
    places = np.concatenate([part.places for part in found])
    return _leading(_Placed(joined([part.points for part in found]), places, scores)).points


def _screen(part: _Placed, jury: Packed, k: int) -> _Placed:
    scores = np.empty(len(part.places))
    _score(part.points, part.places, jury, aligned_empty(k * _JURY, np.float64), scores)
    # A bound from every 16th row spares sorting most of the rest.
    order, ranks = ranks_within(part.places[::16], scores[::16])
    last = 16 * order[ranks == _NOMINEES - 1]
    bounds = np.full(k, np.inf)
    bounds[part.places[last]] = scores[last]
    rows = np.flatnonzero(scores <= bounds.take(part.places))
    return _leading(_Placed(subset(part.points, rows), part.places[rows], scores[rows]))


def _leading(part: _Placed) -> _Placed:
    order, ranks = ranks_within(part.places, part.distances)
    rows = order[ranks < _NOMINEES]
    return _Placed(subset(part.points, rows), part.places[rows], part.distances[rows])


@lean_kernel
def _score(points: Points, places: Array, jury: Packed, buffer: Array, scores: Array) -> None:
    for row in range(len(places)):
        start = places[row] * _JURY
        fill_row(points, row, jury, start, start + _JURY, buffer)
        summed = simd.splat(0.0)
        for slot in range(start, start + _JURY, LANES):
            apart = finished_block(points.metric, simd.load(buffer, slot))
            summed += simd.where(simd.load(jury.ids, slot) == EMPTY, 0.0, apart)
        scores[row] = simd.total(summed)
