"""Ward, centroid and median linkage, which need only each cluster's size and mean.

Ward, "Hierarchical grouping to optimize an objective function", JASA 58 (1963). The means live in
a k-d tree, whose boxes grow as they move and which is rebuilt as they thin out. Time is about
O(n log n) in few dimensions and O(n² d) in many; memory is O(n d).

A cluster is held as one of its rows and the sum of its rows' offsets from that one. So a large
offset costs no accuracy, and on whole numbers, equal distances tie exactly. Under median linkage
every cluster counts as one row, so a union's mean is midway between those of its parts.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array
from orebody._base.compile.integers import wide
from orebody._base.compile.jit import inline, kernel
from orebody._base.parallel.signals import advance, stopped
from orebody._base.parallel.threads import Job
from orebody.cluster.hierarchical.merges import Merges, empty_merges, with_copies
from orebody.cluster.hierarchical.neighbour_queue import (
    NeighbourQueue,
    build_queue,
    closest_pair,
    empty_queue,
    record_merge,
    set_entry,
    update_queue,
)
from orebody.distance.duplicates import find_copies
from orebody.distance.metrics import Points, pair_cost
from orebody.distance.neighbours.kdtree import (
    COLUMN,
    FIRST,
    HIGH,
    LANES,
    LEAF,
    LOW,
    MOST_DEPTH,
    NO_AXES,
    STOP,
    TreeFrame,
    build_tree,
    choose_frame,
    is_leaf,
    right_child,
)
from orebody.distance.neighbours.leaves import (
    NO_LIMIT,
    UNDERFLOW,
    Traversal,
    as_word,
    at_most,
    least_lane,
    load_tile,
    relative_error,
    summed_tile,
    walk_leaves,
)

BY_MEANS = ("ward", "centroid", "median")

_GONE = np.iinfo(np.int32).max
_SHARE_KEPT = 0.6  # Rebuild the tree when this share of its clusters is left.
_FEWEST_TO_REBUILD = 1200
_Buffers = tuple[Array, Array]  # A stack of nodes, and room for a mean.


class Centroids(NamedTuple):
    rows: Array  # (slot, 2, column): one of its rows, and the sum of the offsets from that row.
    sizes: Array
    firsts: Array
    ward: bool
    median: bool


class _Index(NamedTuple):
    """The parts of a `KDTree` that change as clusters merge, and what the screen needs per slot."""

    coordinates: Array
    nodes: Array
    boxes: Array
    births: Array  # int32: lower is older. At first the slot itself; _GONE once merged away.
    spreads: Array  # Squared distance is squared height times the sum of two of these.
    frame: TreeFrame


def centre_merges(points: Points, method: str, job: Job) -> Merges:
    """Identical rows merge first, at height 0, so that the k-d tree sees each once."""
    distinct = find_copies(points)
    points, frame = distinct.points, choose_frame(distinct.points)
    clusters = new_centroids(points.rows, distinct.sizes, method)
    merges = empty_merges(len(points.ids) - 1)
    while len(clusters.sizes) > 1:
        clusters = _merge_some(points, clusters, frame, merges, job)
    np.sqrt(merges.heights, out=merges.heights)
    order = np.argsort(distinct.originals, kind="stable")
    distinct = distinct._replace(originals=distinct.originals[order], copies=distinct.copies[order])
    return with_copies(merges, distinct, np.zeros(len(order)))


def new_centroids(rows: Array, sizes: Array, method: str) -> Centroids:
    """A cluster for each row, which stands for `sizes` rows."""
    held = np.stack([rows, np.zeros_like(rows)], axis=1)
    sizes = np.ones(len(rows)) if method == "median" else sizes * 1.0
    return Centroids(held, sizes, np.arange(len(rows)), method == "ward", method == "median")


def _merge_some(
    points: Points, clusters: Centroids, frame: TreeFrame, merges: Merges, job: Job
) -> Centroids:
    """Merge on one tree until it is due to be rebuilt, and return the clusters left."""
    n, count = len(points.ids), len(clusters.sizes)
    means = (clusters.rows[:, 0] - frame.origin) + clusters.rows[:, 1] / clusters.sizes[:, None]
    centred = frame._replace(origin=np.zeros(len(frame.origin)), axes=NO_AXES, byte_scale=0.0)
    tree = build_tree(points._replace(rows=means, ids=points.ids[:count]), job, centred)
    clusters = _take_clusters(clusters, tree.order)
    births = np.arange(len(tree.coordinates) * LEAF, dtype=np.int32)
    spreads = np.full(len(births), 0.5, tree.coordinates.dtype)
    if clusters.ward:
        spreads[:count] /= clusters.sizes
    index = _Index(tree.coordinates, tree.nodes, tree.boxes, births, spreads, frame)
    queue = empty_queue(count)

    def buffers() -> _Buffers:
        return np.empty(MOST_DEPTH, np.int64), np.zeros(means.shape[1] + LANES, spreads.dtype)

    walk_leaves(lambda walk: _queue_span(walk, index, clusters, queue, buffers()), tree, tree, job)
    build_queue(queue)
    left = int(count * _SHARE_KEPT) if count > _FEWEST_TO_REBUILD else 1
    steps = n - count, n - left
    job.run(
        lambda: _merge(index, clusters, queue, steps, merges, buffers(), job.signal),
        count * count * pair_cost(points),
    )
    return _take_clusters(clusters, (births[:count] != _GONE).nonzero()[0])


def _take_clusters(clusters: Centroids, slots: Array) -> Centroids:
    rows, sizes, firsts, *kind = clusters
    return Centroids(rows.take(slots, axis=0), sizes.take(slots), firsts.take(slots), *kind)


@inline
def squared_height(clusters: Centroids, a: int, b: int) -> float:
    rows, size_a, size_b = clusters.rows, clusters.sizes[a], clusters.sizes[b]
    both, summed = size_a * size_b, 0.0
    for column in range(rows.shape[2]):
        offsets = rows[a, 1, column] * size_b - rows[b, 1, column] * size_a
        apart = (rows[a, 0, column] - rows[b, 0, column]) * both + offsets
        summed += apart * apart
    return summed / (both * (0.5 * (size_a + size_b) if clusters.ward else both))


@inline
def _box_distance(boxes: Array, node: int, mean: Array) -> float:
    """The screened distance from a mean, padded with zeros, to a node's box."""
    width = boxes.shape[2]
    summed = simd.splat_like(mean, 0.0)
    for at in range(0, width, simd.lanes(mean)):
        low = simd.load_first(boxes, (2 * node + LOW) * width + at, width - at)
        high = simd.load_first(boxes, (2 * node + HIGH) * width + at, width - at)
        values = simd.load(mean, at)
        apart = values - simd.minimum(simd.maximum(values, low), high)
        summed = simd.fma(apart, apart, summed)
    return simd.total(summed)


@inline
def _limits(index: _Index, slot: int, best: float, slack: float) -> tuple[float, float, float]:
    """Candidates are screened at up to `rate * their spread + base`, which is at most `most`."""
    margin = 1.0 + relative_error(index.boxes) * (index.boxes.shape[2] + 16)
    rate = min(best * index.frame.scale * index.frame.scale, NO_LIMIT / 4) * margin
    base = rate * index.spreads[slot] + (2.0 * math.sqrt(rate) + slack) * slack * margin
    return rate, base, 0.5 * rate + base


@inline
def _candidates(tile: Any, spreads: Any, rate: float, base: float) -> int:
    return as_word(
        tile[0] <= simd.fma(spreads[0], rate, base),
        tile[1] <= simd.fma(spreads[1], rate, base),
        tile[2] <= simd.fma(spreads[2], rate, base),
        tile[3] <= simd.fma(spreads[3], rate, base),
    )


@kernel
def _queue_nearest(
    index: _Index, clusters: Centroids, slot: int, queue: NeighbourQueue, buffers: _Buffers
) -> None:
    """Set a cluster's entry to its nearest older cluster."""
    (stack, mean), (coordinates, nodes, boxes, births, spreads, _) = buffers, index
    slack = UNDERFLOW
    for column in range(boxes.shape[2]):
        mean[column] = coordinates[slot >> 6, column, slot & 63]
        slack += 1.01 * relative_error(boxes) * abs(mean[column])
    birth, partner, best = births[slot], slot, math.inf
    rate, base, most = _limits(index, slot, best, slack)
    # In many columns small boxes rule out little, and leaves are quicker to read in a run.
    most_leaves = min(1 << boxes.shape[2] // 5, 8) if boxes.shape[2] < 64 else 2
    stack[0], depth = 0, 1
    while depth:
        depth -= 1
        node = stack[depth]
        if nodes[node, FIRST] * LEAF >= birth or _box_distance(boxes, node, mean) > most:
            continue
        while nodes[node, STOP] - nodes[node, FIRST] > most_leaves:
            right, column = right_child(nodes, node), nodes[node, COLUMN]
            on_left = (
                mean[column] < boxes[right, LOW, column] or nodes[right, FIRST] * LEAF >= birth
            )
            stack[depth], node = (right, node + 1) if on_left else (node + 1, right)
            depth += 1
        for start in range(nodes[node, FIRST] * LEAF, min(nodes[node, STOP] * LEAF, birth), LEAF):
            tile = summed_tile(coordinates, slot, coordinates, start >> 6, True, most)
            near = at_most(tile, most)
            if not near:
                continue
            near &= at_most(load_tile(births, start), birth - 1)
            near &= _candidates(tile, load_tile(spreads, start), rate, base)
            while near:
                lane = least_lane(tile, near)
                near ^= 1 << lane
                other = start + lane
                height = squared_height(clusters, slot, other)
                if height < best or (
                    height == best and clusters.firsts[other] < clusters.firsts[partner]
                ):
                    partner, best = other, height
                    rate, base, most = _limits(index, slot, best, slack)
                    near &= _candidates(tile, load_tile(spreads, start), rate, base)
    set_entry(queue, slot, partner, best, clusters.firsts)


@kernel
def _queue_span(
    walk: Traversal, index: _Index, clusters: Centroids, queue: NeighbourQueue, buffers: _Buffers
) -> None:
    for slot in range(walk.span[0] * LEAF, min(walk.span[1] * LEAF, len(clusters.sizes))):
        if stopped(walk.signal):
            return
        _queue_nearest(index, clusters, slot, queue, buffers)


@inline
def absorb(clusters: Centroids, kept: int, gone: int) -> None:
    """Move one cluster's rows into another."""
    rows, sizes, firsts, _, median = clusters
    sizes[kept] += 0.0 if median else sizes[gone]
    firsts[kept] = min(firsts[kept], firsts[gone])
    for column in range(rows.shape[2]):
        shift = (rows[gone, 0, column] - rows[kept, 0, column]) * sizes[gone]
        rows[kept, 1, column] += rows[gone, 1, column] + shift
        rows[kept, 1, column] *= 0.5 if median else 1.0


@inline
def _move_mean(index: _Index, clusters: Centroids, slot: int) -> None:
    """Put a cluster's new mean in the index, and grow the boxes above it to hold it."""
    (coordinates, nodes, boxes, _, spreads, frame), (rows, sizes, _, ward, _) = index, clusters
    spreads[slot], node = 0.5 / sizes[slot] if ward else 0.5, wide(0)
    for column in range(rows.shape[2]):
        mean = (rows[slot, 0, column] - frame.origin[column]) + rows[slot, 1, column] / sizes[slot]
        coordinates[slot >> 6, column, slot & 63] = mean * frame.scale
    while not is_leaf(nodes, node):
        right = right_child(nodes, node)
        node = node + 1 if slot >> 6 < nodes[right, FIRST] else right
        for column in range(boxes.shape[2]):
            value = coordinates[slot >> 6, column, slot & 63]
            boxes[node, LOW, column] = min(boxes[node, LOW, column], value)
            boxes[node, HIGH, column] = max(boxes[node, HIGH, column], value)


@kernel
def _merge(
    index: _Index,
    clusters: Centroids,
    queue: NeighbourQueue,
    steps: tuple[int, int],
    merges: Merges,
    buffers: _Buffers,
    signal: Array,
) -> None:
    births, step = index.births, steps[0]
    while step < steps[1] and not stopped(signal):
        slot, partner = closest_pair(queue)
        if births[partner] < births[slot]:
            record_merge(queue, merges, step)
            if clusters.sizes[partner] > clusters.sizes[slot]:  # The larger mean moves less.
                slot, partner = partner, slot
            absorb(clusters, slot, partner)
            _move_mean(index, clusters, slot)
            index.coordinates[partner >> 6, 0, partner & 63] = math.inf
            births[slot], births[partner] = len(births) + step, _GONE
            step += 1
            advance(signal, 1)
        _queue_nearest(index, clusters, slot, queue, buffers)
        update_queue(queue, slot)
