"""The linkages that must remember the distances between clusters, such as complete and average.

Lance and Williams, "A general theory of classificatory sorting strategies", Computer Journal 9
(1967). Time is O(n² d) in practice. Memory is at most 5 n² bytes, and usually a fraction of that.

The usual method starts from all n²/2 distances. But no cluster is closer to a row than the row's
nearest neighbour is, so here a row joins the table only when the merges have reached that height,
by which time most earlier rows have merged. Average linkage stores sums, so that equal means of
whole numbers tie exactly.

Ward, centroid and median linkage come here only when they are given distances and no rows. They
work on squares, and every row joins at once, since a mean can be nearer than any row.
"""

from typing import Any, NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array, aligned_empty
from orebody._base.compile.integers import wide
from orebody._base.compile.jit import inline, lean_kernel
from orebody._base.parallel.memory import require_memory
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
    slots_for,
)
from orebody.cluster.hierarchical.merges import Merges, empty_merges, pair_numbers
from orebody.cluster.hierarchical.neighbour_queue import closest_pair, record_merge, update_queue
from orebody.distance import tiles
from orebody.distance.metrics import Points, pair_cost, true_distance_array
from orebody.distance.neighbours.search import nearest_others
from orebody.distance.tiles import LANES, TILE_ROWS, Packed

_AHEAD = 48  # A column's cells are each a cache miss, so they are asked for this far ahead.
_LEAST_SHARE = 1e-150  # Far below rounding, and far above the slow subnormal numbers.
_COMPLETE, _AVERAGE, _WEIGHTED, _WARD, _CENTROID, _MEDIAN = range(6)
_RULES = ("complete", "average", "weighted", "ward", "centroid", "median")


class _Pending(NamedTuple):
    """The rows in the order that they join the table."""

    rows: Array
    distances: Array  # With `pairs`, the queue entry that the row would have.
    pairs: Array
    packed: Packed
    measured: Array  # The raw distances of the few rows next in turn, to those before them.
    slots: Array  # int32: the slot of the row's cluster, once it has joined.
    shares: Array  # Under weighted linkage, how much the row counts in that cluster.


class _Table(NamedTuple):
    cells: Array  # Each slot's distances to the slots before it. Only the start is ever touched.
    starts: Array  # Per slot: where its row begins; 0, a cell that stays cached, if it has gone.
    spare: Array  # Room for one row.
    rule: int


def lance_williams_merges(points: Points, method: str, job: Job) -> Merges:
    n, rule = len(points.ids), _RULES.index(method)
    most_slots = slots_for(n, n)
    n_cells = most_slots * (most_slots + 1) // 2
    require_memory(
        8 * n_cells,
        f"{method.capitalize()} linkage of {n:,} rows",
        "Ward, centroid, single and medoid linkage and DIANA need no table of distances; "
        "or cluster a sample and place the other rows with predict.",
    )
    starts, pending = np.zeros(most_slots + _AHEAD, np.int64), _pending_rows(points, job)
    if rule >= _WARD:
        pending.distances.fill(-np.inf)
    table = _Table(np.empty(n_cells), starts, np.empty(most_slots), rule)
    merges, done = empty_merges(n - 1), np.zeros(2, np.int64)  # Rows joined, and merges made.

    def merge_until_full(active: ActiveClusters) -> None:
        job.run(
            lambda: _merge(points, pending, active, table, done, merges, job.signal),
            (len(active.sizes) - active.used) * n * pair_cost(points),
        )

    merge_until_full(active := new_active_clusters(0, n))
    while done[1] < n - 1:
        _compact_table(table, active.sizes)
        active, moved_to = compact_slots(active, n)
        pending.slots[: done[0]] = moved_to[pending.slots[: done[0]]]
        merge_until_full(active)
    if rule >= _WARD:
        np.sqrt(merges.heights.clip(0), out=merges.heights)
    return merges


def _pending_rows(points: Points, job: Job) -> _Pending:
    n = len(points.ids)
    with Job("Finding nearest neighbours", job.threads, n) as search:
        nearest, raws = nearest_others(points, search)
    distances, pairs = true_distance_array(points.metric, raws), pair_numbers(np.arange(n), nearest)
    rows = np.lexsort((pairs, distances))
    measured = aligned_empty((TILE_ROWS, tiles.padded(n)), np.float64)
    slots = np.full(tiles.padded(n), -1, np.int32)
    packed, shares = tiles.pack(points, rows), np.ones(len(slots))
    return _Pending(rows, distances[rows], pairs[rows], packed, measured, slots, shares)


@inline
def _start(slot: int) -> int:
    """Where a slot's row of the table begins."""
    return slot * (slot - 1) >> 1


@lean_kernel
def _compact_table(table: _Table, sizes: Array) -> None:
    """Drop the rows and columns of the clusters that have gone."""
    cells, starts, count, to = table.cells, table.starts, 0, 0
    for slot in range(len(sizes)):
        starts[slot] = 0
        if not sizes[slot]:
            continue
        starts[count], count = to, count + 1
        for at in range(0, slot, LANES):
            kept = simd.load_first(sizes, at, slot - at) > 0.0
            to += simd.store_where(cells, to, simd.load(cells, _start(slot) + at), kept)


@inline
def _is_due(pending: _Pending, joined: int, active: ActiveClusters) -> bool:
    """Whether the next row might merge before the closest pair in the queue does."""
    if joined == len(pending.rows):
        return False
    mine, least = pending.distances[joined], active.queue.distances[1]
    return mine < least or (mine == least and pending.pairs[joined] <= active.queue.pairs[1])


@inline
def _join(points: Points, pending: _Pending, joined: int, table: _Table, slot: int) -> None:
    """Fill a new slot's row from the next row's distances to those that joined before it."""
    if joined % TILE_ROWS == 0:
        a, b, c, d = tiles.four_from(joined, len(pending.rows))
        four = pending.rows[a], pending.rows[b], pending.rows[c], pending.rows[d]
        tiles.fill_tile(points, four, pending.packed, wide(0), d, pending.measured)
    distances = pending.measured[joined % TILE_ROWS]
    row = table.cells[_start(slot) :]
    for at in range(0, slot, LANES):
        simd.store(row, at, simd.splat(0.0))
    if table.rule == _COMPLETE:
        for earlier in range(joined):
            other = np.uint32(pending.slots[earlier])
            row[other] = max(row[other], distances[earlier])
        tiles.finish(points.metric, row, wide(0), slot)
    else:
        tiles.finish(points.metric, distances, wide(0), joined)
        for earlier in range(0 if table.rule == _AVERAGE else joined):
            apart = distances[earlier]
            distances[earlier] = apart * (apart if table.rule >= _WARD else pending.shares[earlier])
        for earlier in range(joined):
            row[np.uint32(pending.slots[earlier])] += distances[earlier]
    pending.slots[joined], table.starts[slot] = slot, _start(slot)


@inline
def _read(table: _Table, slot: int, stop: int, row: Array) -> None:
    """Copy a cluster's distances to the slots before `stop`. Younger clusters hold their own."""
    cells, starts = table.cells, table.starts
    for at in range(0, slot, LANES):
        simd.store(row, at, simd.load(cells, _start(slot) + at))
    for other in range(slot + 1, stop):
        simd.prefetch(cells, starts[np.uint64(other + _AHEAD)] + slot)
        row[np.uint64(other)] = cells[np.uint64(starts[np.uint64(other)] + slot)]


@inline
def _to_union(rule: int, to_a: Any, to_b: Any, between: float, sizes: Any) -> Any:
    """Lance and Williams' formula. `sizes` are those of a, of b and of the other clusters."""
    a, b, others = sizes
    if rule == _COMPLETE:
        return simd.maximum(to_a, to_b)
    if rule == _AVERAGE:
        return to_a + to_b
    if rule == _WARD:
        return (to_a * (others + a) + to_b * (others + b) - others * between) / (others + (a + b))
    if rule == _CENTROID:
        return (to_a * a + to_b * b - between * a * b / (a + b)) / (a + b)
    return (to_a + to_b) * 0.5 - (between / 4 if rule == _MEDIAN else 0.0)


@inline
def _unite(pending: _Pending, table: _Table, sizes: Array, a: int, b: int, slot: int) -> None:
    """Fill a slot's row from those of two clusters, `a` the younger, and give it their rows."""
    between = table.cells[_start(a) + b]
    row = table.cells[_start(slot) :]
    table.starts[a] = table.starts[b] = 0
    _read(table, a, slot, row)
    _read(table, b, slot, table.spare)
    table.starts[slot] = _start(slot)
    for at in range(0, slot, LANES):
        mine, theirs = simd.load(row, at), simd.load(table.spare, at)
        counts = sizes[a], sizes[b], simd.load(sizes, at)
        simd.store(row, at, _to_union(table.rule, mine, theirs, between, counts))
    for at in range(0, len(pending.slots), simd.lanes(pending.slots)):
        slots = simd.load(pending.slots, at)
        is_member = (slots == a) | (slots == b)
        simd.store(pending.slots, at, simd.where(is_member, slot, slots))
        if table.rule == _WEIGHTED:
            shares = simd.load_like(pending.shares, at, slots)
            halved = simd.maximum(shares * 0.5, _LEAST_SHARE)
            simd.store(pending.shares, at, simd.where(is_member, halved, shares))


@lean_kernel
def _merge(
    points: Points,
    pending: _Pending,
    active: ActiveClusters,
    table: _Table,
    done: Array,
    merges: Merges,
    signal: Array,
) -> None:
    joined, step, used = done[0], done[1], active.used
    while step < len(merges.heights) and used < len(active.sizes) and not stopped(signal):
        slot, partner = closest_pair(active.queue)
        if _is_due(pending, joined, active):
            _join(points, pending, joined, table, used)
            active.firsts[used], active.sizes[used] = pending.rows[joined], 1.0
            slot, used, joined = used, used + 1, joined + 1
        elif is_active(active, partner):
            record_merge(active.queue, merges, step)
            union = slot_after(slot, used)
            _unite(pending, table, active.sizes, slot, partner, union)
            replace_by_union(active, slot, partner, union)
            slot, used, step = union, union + 1, step + 1
            advance(signal, 1)
        queue_nearest(active, slot, table.cells[_start(slot) :], table.rule == _AVERAGE)
        update_queue(active.queue, slot)
    done[0], done[1] = joined, step
