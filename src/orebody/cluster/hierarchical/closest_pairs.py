"""The queue of closest pairs behind every linkage but single.

After Müllner, "Modern hierarchical, agglomerative clustering algorithms" (2011), whose generic
method also serves linkages with inversions. Each cluster lives in a slot and keeps one *offer*:
its nearest among the clusters older than itself. Every pair has a younger member, so the least
offer is the closest pair, unless its partner has merged since. It is then only a lower bound, and
is renewed when it reaches the front.

Pairs compare by distance, then by the lower of their clusters' first rows, then by the higher.
"""

import math
from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.compile.jit import inline, lean_kernel
from orebody.cluster.hierarchical.merges import ROW_BITS, Merges, pair_number


class Offers(NamedTuple):
    """A tournament among slots. Match 1 is the final; slot `s` enters at `len(partners) + s`."""

    distances: Array  # Per match: its winner's distance.
    pairs: Array  # Per match: the two first rows in one number.
    slots: Array  # Per match: the slot that made the offer.
    partners: Array  # Per slot.


def no_offers(n_slots: int) -> Offers:
    slots = np.arange(-n_slots, n_slots)
    pairs, partners = np.zeros(2 * n_slots, np.int64), np.zeros(n_slots, np.int64)
    return Offers(np.full(2 * n_slots, np.inf), pairs, slots, partners)


@inline
def enter(offers: Offers, slot: int, partner: int, distance: float, firsts: Array) -> None:
    """Record an offer without playing its matches. Threads may do so for different slots."""
    a, b, entry = firsts[slot], firsts[partner], len(offers.partners) + slot
    offers.distances[entry], offers.pairs[entry] = distance, pair_number(a, b)
    offers.partners[slot] = partner


@inline
def _play(offers: Offers, match: int) -> None:
    distances, pairs, left = offers.distances, offers.pairs, 2 * match
    tied = distances[left + 1] == distances[left]
    winner = left + (
        (distances[left + 1] < distances[left]) | tied & (pairs[left + 1] < pairs[left])
    )
    distances[match], pairs[match] = distances[winner], pairs[winner]
    offers.slots[match] = offers.slots[winner]


@lean_kernel
def play_all(offers: Offers) -> None:
    for match in range(len(offers.partners) - 1, 0, -1):
        _play(offers, match)


@inline
def replay(offers: Offers, slot: int) -> None:
    """Play the matches above a slot whose offer has changed."""
    match = (len(offers.partners) + slot) >> 1
    while match:
        _play(offers, match)
        match >>= 1


@inline
def withdraw(offers: Offers, slot: int) -> None:
    offers.distances[len(offers.partners) + slot] = math.inf
    replay(offers, slot)


@inline
def front(offers: Offers) -> tuple[int, int]:
    """The slot with the least offer, and its partner."""
    return offers.slots[1], offers.partners[offers.slots[1]]


@inline
def accept(offers: Offers, merges: Merges, step: int) -> None:
    """Record the front offer as a merge, and withdraw the offers of both its clusters."""
    pair = offers.pairs[1]
    merges.left[step], merges.right[step] = pair >> ROW_BITS, pair & ((1 << ROW_BITS) - 1)
    merges.heights[step] = offers.distances[1]
    for slot in front(offers):
        withdraw(offers, slot)
