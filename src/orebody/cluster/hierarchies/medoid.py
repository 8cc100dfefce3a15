"""Medoid linkage: two clusters are as far apart as their medoids.

A cluster's medoid is the member with the least total distance to the others, and a tie goes to
the earlier row. Each row keeps that total, and a merge adds the distances across it, so time is
O(n² d) in all and memory O(n d). As under centroid linkage, a merge can be lower than the last.
"""

from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.jit import inline, lean_kernel
from orebody._base.signals import advance, stopped
from orebody._base.threads import Job
from orebody.cluster.hierarchies.closest_pairs import accept, front, replay
from orebody.cluster.hierarchies.merges import Merges, empty_merges
from orebody.cluster.hierarchies.roster import (
    Roster,
    closed_up,
    enrol,
    is_present,
    measure,
    offer_nearest,
    single_rows,
    steps_of,
    widened,
)
from orebody.distance.metrics import Points, pair_cost
from orebody.distance.tiles import Packed, pack, put, repack

_TIED = 1 + 1e-12  # Totals this close differ only by the order in which they were added up.


class _Members(NamedTuple):
    following: Array  # Per row: the next in the ring of its cluster's rows.
    totals: Array  # Per row: its total distance to them.
    listed: Array  # The rows of the two clusters being merged, the larger's first.
    packed: Packed  # The larger's rows.
    row: Array  # A buffer for distances.


def medoid_merges(points: Points, job: Job) -> Merges:
    """The merges of medoid linkage."""
    n = len(points.ids)
    merges, medoids = empty_merges(n - 1), widened(np.arange(n))
    row = np.empty(len(medoids))
    members = _Members(np.arange(n), np.zeros(n), np.empty(n, np.int64), pack(points), row)

    def merge_some(roster: Roster, medoids: Array) -> int:
        steps, packed = steps_of(roster, n), pack(points, medoids)
        job.run(
            lambda: _merge(points, (medoids, packed), roster, members, steps, merges, job.signal),
            n * n * pair_cost(points),
        )
        return steps[1]

    roster = single_rows(points, members.packed, job)
    while merge_some(roster, medoids) < n - 1:
        roster, kept = closed_up(roster)
        medoids = widened(medoids[kept])
    return merges


@inline
def _list_ring(members: _Members, first: int, at: int, size: int) -> None:
    for place in range(at, at + size):
        members.listed[place] = first
        first = members.following[first]


@inline
def _united_medoid(
    points: Points, roster: Roster, members: _Members, a: int, b: int, signal: Array
) -> int:
    """Join the rows of two clusters, of which `a` is the larger, and find their medoid."""
    following, totals, listed, packed, row = members
    first_a, first_b = roster.firsts[a], roster.firsts[b]
    size_a, size = int(roster.sizes[a]), int(roster.sizes[a] + roster.sizes[b])
    _list_ring(members, first_a, np.int64(0), size_a)
    _list_ring(members, first_b, size_a, size - size_a)
    following[first_a], following[first_b] = following[first_b], following[first_a]
    repack(packed, points, listed[:size_a])
    for place in range(size_a, size):
        if stopped(signal):
            break
        measure(points, listed[place], packed, size_a, row)
        summed = 0.0
        for other in range(size_a):
            totals[listed[other]] += row[other]
            summed += row[other]
        totals[listed[place]] += summed
    least, medoid = totals[first_a], len(totals)
    for place in range(size):
        least = min(least, totals[listed[place]])
    for place in range(size):
        if totals[listed[place]] <= max(least * _TIED, least):
            medoid = min(medoid, listed[place])
    return medoid


@lean_kernel
def _merge(
    points: Points,
    heads: tuple[Array, Packed],
    roster: Roster,
    members: _Members,
    steps: tuple[int, int],
    merges: Merges,
    signal: Array,
) -> None:
    (medoids, packed), step = heads, steps[0]
    while step < steps[1] and not stopped(signal):
        slot, partner = front(roster.offers)
        if is_present(roster, partner):
            accept(roster.offers, merges, step)
            a, b = (
                (slot, partner) if roster.sizes[slot] > roster.sizes[partner] else (partner, slot)
            )
            slot = roster.count + step - steps[0]
            medoids[slot] = _united_medoid(points, roster, members, a, b, signal)
            put(packed, slot, points, medoids[slot])
            enrol(roster, a, b, slot)
            step += 1
            advance(signal, 1)
        measure(points, medoids[slot], packed, slot, members.row)
        offer_nearest(roster, slot, members.row, np.bool_(False))
        replay(roster.offers, slot)
