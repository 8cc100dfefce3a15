"""Medoid linkage: two clusters are as far apart as their medoids.

A cluster's medoid is the member with the least total distance to the others, and a tie goes to
the earlier row. Each row keeps that total, and a merge adds the distances across it, so time is
O(n² d) in all and memory O(n d). As under centroid linkage, a merge can be lower than the last.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.compile.jit import inline, kernel
from orebody._base.parallel.signals import advance, stopped
from orebody._base.parallel.threads import Job
from orebody.cluster.hierarchical.active import (
    ActiveClusters,
    compact_slots,
    is_active,
    new_active_clusters,
    queue_nearest,
    replace_by_union,
    slot_after,
)
from orebody.cluster.hierarchical.merges import Merges, empty_merges
from orebody.cluster.hierarchical.neighbour_queue import (
    build_queue,
    closest_pair,
    record_merge,
    update_queue,
)
from orebody.distance.metrics import Points, pair_cost
from orebody.distance.tiles import Packed, measure, pack, put, repack

_TIED = 1 + 1e-12  # Totals this close differ only by the order in which they were added up.


class _Members(NamedTuple):
    following: Array  # Per row: the next in the ring of its cluster's rows.
    totals: Array  # Per row: its total distance to them.
    listed: Array  # The rows of the two clusters being merged, the larger's first.
    packed: Packed  # The larger's rows.
    row: Array  # A buffer for distances.


def medoid_merges(points: Points, job: Job) -> Merges:
    n = len(points.ids)
    merges, active = empty_merges(n - 1), new_active_clusters(n, n)
    medoids, row = np.arange(len(active.sizes)), np.empty(len(active.sizes))
    members = _Members(np.arange(n), np.zeros(n), np.empty(n, np.int64), pack(points), row)
    # Every entry starts as a lower bound with no partner, to be renewed at the front of the queue.
    active.queue.distances[len(medoids) :][:n], active.queue.partners[:n] = -np.inf, -1
    build_queue(active.queue)
    while active.used > 1:
        heads = medoids, pack(points, np.resize(medoids[: active.used], len(active.sizes)))
        merge = partial(_merge, points, heads, active, members, merges, job.signal)
        job.run(merge, n * n * pair_cost(points))
        active, moved_to = compact_slots(active, n)
        medoids[: active.used] = medoids[np.flatnonzero(moved_to >= 0)]
    return merges


@inline
def _list_ring(members: _Members, first: int, at: int, size: int) -> None:
    for place in range(at, at + size):
        members.listed[place] = first
        first = members.following[first]


@inline
def _unite(
    points: Points, active: ActiveClusters, members: _Members, a: int, b: int, signal: Array
) -> int:
    """Join the rows of two clusters, of which `a` is the larger, and find their medoid."""
    following, totals, listed, packed, row = members
    first_a, first_b = active.firsts[a], active.firsts[b]
    size_a, size = int(active.sizes[a]), int(active.sizes[a] + active.sizes[b])
    _list_ring(members, first_a, 0, size_a)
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


@kernel
def _merge(
    points: Points,
    heads: tuple[Array, Packed],
    active: ActiveClusters,
    members: _Members,
    merges: Merges,
    signal: Array,
) -> None:
    (medoids, packed), step, used = heads, len(points.ids) - active.used, active.used
    while step < len(merges.heights) and used < len(active.sizes) and not stopped(signal):
        slot, partner = closest_pair(active.queue)
        if is_active(active, partner):
            record_merge(active.queue, merges, step)
            is_larger = active.sizes[slot] > active.sizes[partner]
            a, b = (slot, partner) if is_larger else (partner, slot)
            slot = slot_after(slot, used)
            used = slot + 1
            medoids[slot] = _unite(points, active, members, a, b, signal)
            put(packed, slot, points, medoids[slot])
            replace_by_union(active, a, b, slot)
            step += 1
            advance(signal, 1)
        measure(points, medoids[slot], packed, slot, members.row)
        queue_nearest(active, slot, members.row, False)
        update_queue(active.queue, slot)
