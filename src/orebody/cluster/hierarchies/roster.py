"""Clusters in order of age, for the linkages that scan a row of distances for the nearest.

A merged cluster takes a new slot at the end, so the clusters older than any one are those before
it. When the slots run out, `closed_up` drops the clusters that have gone.
"""

import math
from typing import NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array
from orebody._base.jit import inline, lean_kernel
from orebody._base.partitions import spans
from orebody._base.signals import stopped
from orebody._base.threads import Job
from orebody.cluster.hierarchies.closest_pairs import Offers, enter, no_offers, play_all
from orebody.distance.metrics import Points, pair_cost
from orebody.distance.tiles import LANES, Packed, fill_row, finish, padded

_FEWEST_SPARE_SLOTS = 64


class Roster(NamedTuple):
    firsts: Array  # Per slot: the cluster's first row.
    sizes: Array  # float64 per slot; 0 if it has gone or is yet to come.
    offers: Offers
    count: int  # The slots in use when the roster was made.


def slots_for(count: int) -> int:
    """How many slots a roster of `count` clusters has."""
    return padded(count + max(count // 4, _FEWEST_SPARE_SLOTS))


def steps_of(roster: Roster, n: int) -> tuple[int, int]:
    """The range of merges, out of all for `n` rows, that the roster has room for."""
    return n - roster.count, min(n - 1, n - 2 * roster.count + len(roster.sizes))


def widened(values: Array) -> Array:
    """A value for each cluster, then zeros for the spare slots."""
    return np.pad(values, (0, slots_for(len(values)) - len(values)))


def single_rows(points: Points, packed: Packed, job: Job) -> Roster:
    """The roster in which each point is a cluster, with its offer made."""
    n = len(points.ids)
    roster = Roster(widened(np.arange(n)), widened(np.ones(n)), no_offers(slots_for(n)), n)
    row_cost = n * pair_cost(points)
    job.map(
        lambda span: _make_offers(points, packed, roster, span, np.empty(padded(n)), job.signal),
        spans(n, row_cost)[::-1],
        n * row_cost,
    )
    play_all(roster.offers)
    return roster


def closed_up(roster: Roster) -> tuple[Roster, Array]:
    """The roster of the clusters that remain, and the slots that they had."""
    old, kept = roster.offers, np.flatnonzero(roster.sizes)
    new = no_offers(n_slots := slots_for(len(kept)))
    moved_to = np.full(len(roster.sizes) + 1, -1)  # A partner that has gone is -1, and stays so.
    moved_to[kept] = np.arange(len(kept))
    new.partners[: len(kept)] = moved_to[old.partners[kept]]
    new.distances[n_slots : n_slots + len(kept)] = old.distances[len(roster.sizes) + kept]
    new.pairs[n_slots : n_slots + len(kept)] = old.pairs[len(roster.sizes) + kept]
    play_all(new)
    return Roster(widened(roster.firsts[kept]), widened(roster.sizes[kept]), new, len(kept)), kept


@inline
def is_present(roster: Roster, slot: int) -> bool:
    return slot >= 0 and roster.sizes[slot] > 0


@inline
def enrol(roster: Roster, a: int, b: int, slot: int) -> None:
    """Replace two clusters by their union, in a new slot."""
    roster.firsts[slot] = min(roster.firsts[a], roster.firsts[b])
    roster.sizes[slot] = roster.sizes[a] + roster.sizes[b]
    roster.sizes[a] = roster.sizes[b] = 0.0


@lean_kernel
def offer_nearest(roster: Roster, slot: int, row: Array, summed: bool) -> None:
    """Enter a cluster's offer from its distances to earlier slots, or their sums over all pairs."""
    partner, best, own_size = slot, math.inf, roster.sizes[slot]
    for at in range(0, slot, LANES):
        values, sizes = simd.load(row, at), simd.load(roster.sizes, at)
        most = sizes * (best * own_size * (1 + 2.0**-50)) if summed else simd.splat(best)
        near = simd.bits((values <= most) & (sizes > 0.0))
        while near:
            other = at + simd.trailing_zeros(near)
            near &= near - 1
            value = row[other] / (roster.sizes[other] * own_size) if summed else row[other]
            earlier = roster.firsts[other] < roster.firsts[partner]
            if other < slot and (value < best or (value == best and earlier)):
                partner, best = other, value
    enter(roster.offers, slot, partner, best, roster.firsts)


@inline
def measure(points: Points, i: int, packed: Packed, count: int, row: Array) -> None:
    """Fill `row` with the true distances from point `i` to the first `count` slots."""
    fill_row(points, i, packed, np.int64(0), count, row)
    finish(points.metric, row, np.int64(0), count)


@lean_kernel
def _make_offers(
    points: Points, packed: Packed, roster: Roster, span: tuple[int, int], row: Array, signal: Array
) -> None:
    for slot in range(span[0], span[1]):
        if stopped(signal):
            return
        measure(points, slot, packed, slot, row)
        offer_nearest(roster, slot, row, np.bool_(False))
