"""The active clusters in order of age, for the linkages that scan whole rows of distances.

A new cluster takes a new slot at the end, so the clusters older than any one are those before
it. When the slots run out, `compact_slots` drops the clusters that have merged.
"""

import math
from typing import NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array
from orebody._base.compile.jit import inline, kernel
from orebody.cluster.hierarchical.neighbour_queue import (
    NeighbourQueue,
    build_queue,
    empty_queue,
    set_entry,
)
from orebody.distance.tiles import LANES, padded

_FEWEST_SPARE_SLOTS = 512


class ActiveClusters(NamedTuple):
    firsts: Array  # Per slot: the cluster's first row.
    sizes: Array  # float64 per slot; 0 if it has merged or is yet to come.
    queue: NeighbourQueue
    used: int  # The slots in use, as of the last return from a kernel.


def slots_for(count: int, n_rows: int) -> int:
    """How many slots to make for `count` clusters, when there are `n_rows` in all."""
    spare = max(min(count // 4, n_rows + n_rows // 10 - count), _FEWEST_SPARE_SLOTS)
    return padded(count + min(spare, 2 * n_rows))


def new_active_clusters(count: int, n_rows: int) -> ActiveClusters:
    """Slots in which the first `count` rows are clusters, with an empty queue."""
    slots = np.arange(slots_for(count, n_rows))
    return ActiveClusters(slots, (slots < count).astype(float), empty_queue(len(slots)), count)


def compact_slots(old: ActiveClusters, n_rows: int) -> tuple[ActiveClusters, Array]:
    """The clusters that remain, and the new slot of each old one, or -1."""
    kept = np.flatnonzero(old.sizes)
    new, slots = new_active_clusters(len(kept), n_rows), np.arange(len(kept))
    moved_to = np.full(len(old.sizes) + 1, -1)  # A partner that has merged is -1, and stays so.
    moved_to[kept] = slots
    new.firsts[slots], new.sizes[slots] = old.firsts[kept], old.sizes[kept]
    new.queue.partners[slots] = moved_to[old.queue.partners[kept]]
    new.queue.distances[len(new.sizes) + slots] = old.queue.distances[len(old.sizes) + kept]
    new.queue.pairs[len(new.sizes) + slots] = old.queue.pairs[len(old.sizes) + kept]
    build_queue(new.queue)
    return new, moved_to[:-1]


@inline
def is_active(active: ActiveClusters, slot: int) -> bool:
    return slot >= 0 and active.sizes[slot] > 0


@inline
def slot_after(younger: int, used: int) -> int:
    """The slot of a union. No entry names the youngest cluster, so its slot can be reused."""
    return younger if younger == used - 1 else used


@inline
def replace_by_union(active: ActiveClusters, a: int, b: int, slot: int) -> None:
    """Replace two clusters by their union."""
    size = active.sizes[a] + active.sizes[b]
    active.sizes[a] = active.sizes[b] = 0.0
    active.firsts[slot], active.sizes[slot] = min(active.firsts[a], active.firsts[b]), size


@kernel
def queue_nearest(active: ActiveClusters, slot: int, row: Array, summed: bool) -> None:
    """Set a cluster's entry from its distances, or their sums, to earlier slots."""
    (firsts, sizes, queue, _), partner, best, bound = active, slot, math.inf, math.inf
    for at in range(0, slot, LANES):
        others = simd.load(sizes, at)
        bounds = others * bound if summed else simd.splat(bound)
        near = simd.bits((simd.load(row, at) <= bounds) & (others > 0.0))
        near &= (1 << min(slot - at, LANES)) - 1
        while near:
            other, near = at + simd.trailing_zeros(near), near & (near - 1)
            distance = row[other] / (sizes[other] * sizes[slot]) if summed else row[other]
            if distance < best or (distance == best and firsts[other] < firsts[partner]):
                partner, best = other, distance
                # Dividing is slow, so sums are screened by a product, with room for rounding.
                bound = (best + 1e-300) * sizes[slot] * (1 + 1e-14) if summed else best
    set_entry(queue, slot, partner, best, firsts)
