"""The nearest-neighbour priority queue behind every linkage but single.

After Müllner, "Modern hierarchical, agglomerative clustering algorithms" (2011), whose generic
method also serves linkages with inversions. Each cluster lives in a slot and has one entry: its
nearest neighbour among the clusters older than itself. Every pair has a younger member, so the
least entry is the closest pair, unless that neighbour has merged since. The entry is then only a
lower bound, and is renewed when it reaches the front.

Pairs compare by distance, then by the lower of their clusters' first rows, then by the higher.
"""

import math
from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.compile.jit import inline, kernel
from orebody.cluster.hierarchical.merges import ROW_BITS, Merges, pair_number


class NeighbourQueue(NamedTuple):
    """A tournament tree. Node 1 is the root, and slot `s` is the leaf `len(partners) + s`."""

    distances: Array  # Per node: the least distance below it.
    pairs: Array  # Per node: that pair's first rows, as one number.
    slots: Array  # Per node: the slot whose entry that is.
    partners: Array  # Per slot: its nearest neighbour.


def empty_queue(n_slots: int) -> NeighbourQueue:
    slots = np.arange(-n_slots, n_slots)
    pairs, partners = np.zeros(2 * n_slots, np.int64), np.zeros(n_slots, np.int64)
    return NeighbourQueue(np.full(2 * n_slots, np.inf), pairs, slots, partners)


@inline
def set_entry(
    queue: NeighbourQueue, slot: int, partner: int, distance: float, firsts: Array
) -> None:
    """Set a leaf without updating the nodes above it. Threads may do so for different slots."""
    a, b, entry = firsts[slot], firsts[partner], len(queue.partners) + slot
    queue.distances[entry], queue.pairs[entry] = distance, pair_number(a, b)
    queue.partners[slot] = partner


@inline
def _promote_least(queue: NeighbourQueue, node: int) -> None:
    distances, pairs, left = queue.distances, queue.pairs, 2 * node
    tied = distances[left + 1] == distances[left]
    wins_tie = tied & (pairs[left + 1] < pairs[left])
    least = left + ((distances[left + 1] < distances[left]) | wins_tie)
    distances[node], pairs[node] = distances[least], pairs[least]
    queue.slots[node] = queue.slots[least]


@kernel
def build_queue(queue: NeighbourQueue) -> None:
    for node in range(len(queue.partners) - 1, 0, -1):
        _promote_least(queue, node)


@inline
def update_queue(queue: NeighbourQueue, slot: int) -> None:
    """Update the nodes above a slot whose entry has changed."""
    node = (len(queue.partners) + slot) >> 1
    while node:
        _promote_least(queue, node)
        node >>= 1


@inline
def closest_pair(queue: NeighbourQueue) -> tuple[int, int]:
    """The slot with the least entry, and its nearest neighbour."""
    return queue.slots[1], queue.partners[queue.slots[1]]


@inline
def record_merge(queue: NeighbourQueue, merges: Merges, step: int) -> None:
    """Record the closest pair as a merge, and remove the entries of both its clusters."""
    pair = queue.pairs[1]
    merges.left[step], merges.right[step] = pair >> ROW_BITS, pair & ((1 << ROW_BITS) - 1)
    merges.heights[step] = queue.distances[1]
    for slot in closest_pair(queue):
        queue.distances[len(queue.partners) + slot] = math.inf
        update_queue(queue, slot)
