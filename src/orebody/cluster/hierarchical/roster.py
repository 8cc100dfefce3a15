"""Clusters in order of age, for the linkages that scan a row of distances for the nearest.

A new cluster takes a new slot at the end, so the clusters older than any one are those before
it. When the slots run out, `closed_up` drops the clusters that have gone.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array
from orebody._base.compile.jit import inline, lean_kernel
from orebody.cluster.hierarchical.closest_pairs import Offers, enter, no_offers, play_all
from orebody.distance.tiles import LANES, padded

_FEWEST_SPARE_SLOTS = 512
_RUN = 128  # Slots whose least distance is found without a branch.


class Roster(NamedTuple):
    firsts: Array  # Per slot: the cluster's first row.
    sizes: Array  # float64 per slot; 0 if it has gone or is yet to come.
    offers: Offers
    used: int  # The slots that were in use when the roster was made.


def slots_for(count: int, n_rows: int) -> int:
    """How many slots a roster of `count` clusters has, when there are `n_rows` in all."""
    spare = max(min(count // 4, n_rows + n_rows // 10 - count), _FEWEST_SPARE_SLOTS)
    return padded(count + min(spare, 2 * n_rows))


def new_roster(count: int, n_rows: int) -> Roster:
    """A roster in which the first `count` rows are clusters, with no offers yet."""
    slots = np.arange(slots_for(count, n_rows))
    return Roster(slots, (slots < count).astype(float), no_offers(len(slots)), count)


def closed_up(old: Roster, n_rows: int) -> tuple[Roster, Array]:
    """The roster of the clusters that remain, and the new slot of each old one, or -1."""
    kept = np.flatnonzero(old.sizes)
    new, slots = new_roster(len(kept), n_rows), np.arange(len(kept))
    moved_to = np.full(len(old.sizes) + 1, -1)  # A partner that has gone is -1, and stays so.
    moved_to[kept] = slots
    new.firsts[slots], new.sizes[slots] = old.firsts[kept], old.sizes[kept]
    new.offers.partners[slots] = moved_to[old.offers.partners[kept]]
    new.offers.distances[len(new.sizes) + slots] = old.offers.distances[len(old.sizes) + kept]
    new.offers.pairs[len(new.sizes) + slots] = old.offers.pairs[len(old.sizes) + kept]
    play_all(new.offers)
    return new, moved_to[:-1]


@inline
def is_present(roster: Roster, slot: int) -> bool:
    return slot >= 0 and roster.sizes[slot] > 0


@inline
def slot_after(younger: int, used: int) -> int:
    """The slot of a union. The youngest cluster is in no other's offer, so its own will do."""
    return younger if younger == used - 1 else used


@inline
def enrol(roster: Roster, a: int, b: int, slot: int) -> None:
    """Replace two clusters by their union."""
    size = roster.sizes[a] + roster.sizes[b]
    roster.sizes[a] = roster.sizes[b] = 0.0
    roster.firsts[slot], roster.sizes[slot] = min(roster.firsts[a], roster.firsts[b]), size


@inline
def _distances(roster: Roster, row: Array, at: int, slot: int, summed: bool) -> Any:
    """A slot's distances to the block at `at`; NaN for clusters that have gone or are no older."""
    values, sizes = simd.load(row, at), simd.load_first(roster.sizes, at, slot - at)
    if summed:
        values /= sizes * roster.sizes[slot]
    return simd.where(sizes > 0.0, values, math.nan)


@lean_kernel
def offer_nearest(roster: Roster, slot: int, row: Array, summed: bool) -> None:
    """Enter a cluster's offer from its distances to earlier slots, or their sums over all pairs."""
    partner, best = slot, math.inf
    for start in range(0, slot, _RUN):
        lows, stop = simd.splat(math.inf), min(start + _RUN, slot)
        for at in range(start, stop, LANES):
            lows = simd.minimum(_distances(roster, row, at, slot, summed), lows)
        if not simd.bits(lows <= best):
            continue
        if simd.lowest(lows) < best:
            partner, best = slot, simd.lowest(lows)
        for at in range(start, stop, LANES):
            tied = simd.bits(_distances(roster, row, at, slot, summed) == best)
            while tied:
                other = at + simd.trailing_zeros(tied)
                tied &= tied - 1
                if partner == slot or roster.firsts[other] < roster.firsts[partner]:
                    partner = other
    enter(roster.offers, slot, partner, best, roster.firsts)
