"""The linkages that must remember the distances between clusters, such as complete and average.

Lance and Williams, "A general theory of classificatory sorting strategies", Computer Journal 9
(1967). Time is O(n² d) in practice. Memory is at most 5 n² bytes, and usually a fraction of that.

The usual method starts from all n²/2 distances. But no cluster is closer to a row than the row's
nearest neighbour is, so here a row joins the table only when the merges have reached that height,
by which time most earlier rows have merged. Rows join in batches, measured on all threads. Average
linkage stores sums, so that equal means of whole numbers tie exactly.

Ward, centroid and median linkage come here only when they are given distances and no rows. They
work on squares, and every row joins at once, since a mean can be nearer than any row.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array
from orebody._base.compile.jit import inline, kernel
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
from orebody.cluster.hierarchical.neighbour_queue import (
    NeighbourQueue,
    build_queue,
    closest_pair,
    record_merge,
    update_queue,
)
from orebody.distance import tiles
from orebody.distance.duplicates import find_copies
from orebody.distance.metrics import Points, pair_cost, true_distance, true_distance_array
from orebody.distance.neighbours.kdtree import build_tree
from orebody.distance.neighbours.search import nearest_within
from orebody.distance.tiles import LANES, TILE_ROWS, Packed

_BATCH, _BAND = 256, 16  # Rows that join together, and those that one thread takes at a time.
_AHEAD = 48  # A column's cells are each a cache miss, so they are asked for this far ahead.
_LEAST_SHARE = 1e-150  # Far below rounding, and far above the slow subnormal numbers.
_COMPLETE, _AVERAGE, _WEIGHTED, _WARD, _CENTROID, _MEDIAN = range(6)
_RULES = ("complete", "average", "weighted", "ward", "centroid", "median")


class _Pending(NamedTuple):
    """The rows in the order that they join the table."""

    rows: Array
    distances: Array  # With `pairs`, at most the queue entry that the row would have.
    pairs: Array
    packed: Packed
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
    merges, active, n_joined, step = empty_merges(n - 1), new_active_clusters(0, n), 0, 0
    while step < n - 1:
        if active.used == len(active.sizes):
            _compact_table(table, np.flatnonzero(active.sizes))
            active, moved_to = compact_slots(active, n)
            pending.slots[:n_joined] = moved_to[pending.slots[:n_joined]]
        else:
            batch = range(n_joined, n)[: min(_BATCH, len(active.sizes) - active.used)]
            active, n_joined = _join_batch(points, pending, batch, active, table, job), batch.stop
        step, used = job.run(
            partial(_merge, pending, n_joined, active, table, step, merges, job.signal),
            10 * active.used * (len(active.sizes) - active.used),
        )
        active = active._replace(used=used)
    if rule >= _WARD:
        np.sqrt(merges.heights.clip(0), out=merges.heights)
    return merges


def _pending_rows(points: Points, job: Job) -> _Pending:
    n, (distinct, kept, sizes, copies, originals) = len(points.ids), find_copies(points)
    with Job("Finding nearest neighbours", job.threads, n) as search:
        found, raws = nearest_within(None, build_tree(distinct, search), np.inf, search)
    # Copies are nearest to the first of them, unless missing values put an earlier row at 0 too.
    to_first = (sizes > 1) & ((raws > 0) | (kept < kept[found]))
    nearest, distances = np.empty(n, np.int64), np.zeros(n)
    nearest[kept] = np.where(to_first, kept, kept[found])
    nearest[copies] = nearest[originals]
    distances[kept] = np.where(to_first, 0.0, true_distance_array(points.metric, raws))
    pairs = pair_numbers(np.arange(n), nearest)
    rows = np.lexsort((pairs, distances))
    slots = np.full(tiles.padded(n), -1, np.int32)
    packed, shares = tiles.pack(points, rows), np.ones(len(slots))
    return _Pending(rows, distances[rows], pairs[rows], packed, slots, shares)


@inline
def _start(slot: int) -> int:
    """Where a slot's row of the table begins."""
    return slot * (slot - 1) >> 1


@kernel
def _compact_table(table: _Table, kept: Array) -> None:
    """Keep only the rows and columns of these slots."""
    for slot in range(len(table.starts)):
        table.starts[slot] = _start(slot) if slot < len(kept) else 0
    for slot in range(len(kept)):
        old, new = table.cells[_start(kept[slot]) :], table.cells[_start(slot) :]
        for other in range(slot):
            new[other] = old[np.uint64(kept[other])]


def _join_batch(
    points: Points, pending: _Pending, batch: range, active: ActiveClusters, table: _Table, job: Job
) -> ActiveClusters:
    """Give a batch of pending rows the next slots, with their distances and queue entries."""
    slots = np.arange(active.used, active.used + len(batch))
    active.firsts[slots], active.sizes[slots] = pending.rows[batch.start : batch.stop], 1.0
    pending.slots[batch.start : batch.stop], table.starts[slots] = slots, slots * (slots - 1) // 2

    def join(start: int) -> None:
        band = start, min(start + _BAND, batch.stop)
        _join(points, pending, band, active, table, tiles.tile_buffer(points))

    job.map(join, batch[::_BAND], len(batch) * batch.stop * (pair_cost(points) + 1))
    build_queue(active.queue)
    return active._replace(used=active.used + len(batch))


@inline
def _gather(pending: _Pending, rule: int, run: Any, distances: Array, row: Array) -> None:
    """Count the distances to a run of rows towards those to their clusters."""
    slots, shares = pending.slots[run[0] : run[1]], pending.shares[run[0] : run[1]]
    if rule == _COMPLETE:
        for i in range(len(slots)):
            row[np.uint32(slots[i])] = max(row[np.uint32(slots[i])], distances[i])
        return
    for i in range(0 if rule == _AVERAGE else len(slots)):
        distances[i] *= distances[i] if rule >= _WARD else shares[i]
    for i in range(len(slots)):
        row[np.uint32(slots[i])] += distances[i]


@kernel
def _join(
    points: Points,
    pending: _Pending,
    band: tuple[int, int],
    active: ActiveClusters,
    table: _Table,
    tile: Array,
) -> None:
    """Fill the slots of a band of rows from their distances to the rows that joined earlier."""
    (first, stop), slots, rule = band, pending.slots, table.rule
    for at in range(_start(slots[first]), _start(slots[stop - 1] + 1)):
        table.cells[np.uint64(at)] = 0.0
    for start in range(0, stop, tile.shape[1]):
        end = min(start + tile.shape[1], stop)
        for top in range(first, stop, TILE_ROWS):
            a, b, c, d = tiles.four_from(top, stop)
            four = pending.rows[a], pending.rows[b], pending.rows[c], pending.rows[d]
            tiles.fill_tile(points, four, pending.packed, start, end, tile)
            for i in range(top, d + 1):
                distances, row = tile[i - top], table.cells[_start(slots[i]) :]
                if rule != _COMPLETE:
                    tiles.finish(points.metric, distances, 0, end - start)
                _gather(pending, rule, (start, min(end, i)), distances, row)
    for slot in range(slots[first], slots[stop - 1] + 1):
        row = table.cells[_start(slot) :]
        for other in range(slot if rule == _COMPLETE else 0):
            row[other] = true_distance(points.metric, row[other])
        queue_nearest(active, slot, row, rule == _AVERAGE)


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
def _unite(table: _Table, sizes: Array, a: int, b: int, slot: int) -> None:
    """Fill a slot's row from those of two clusters, `a` the younger."""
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


@inline
def _move_rows(pending: _Pending, n_joined: int, a: int, b: int, slot: int, halves: bool) -> None:
    """Give the rows of two clusters to their union."""
    for at in range(0, n_joined, simd.lanes(pending.slots)):
        slots = simd.load(pending.slots, at)
        is_member = (slots == a) | (slots == b)
        simd.store(pending.slots, at, simd.where(is_member, slot, slots))
        if halves:
            shares = simd.load_like(pending.shares, at, slots)
            halved = simd.maximum(shares * 0.5, _LEAST_SHARE)
            simd.store(pending.shares, at, simd.where(is_member, halved, shares))


@inline
def _is_due(pending: _Pending, n_joined: int, queue: NeighbourQueue) -> bool:
    """Whether the next row might merge before the closest pair in the queue does."""
    if n_joined == len(pending.rows):
        return False
    mine, least = pending.distances[n_joined], queue.distances[1]
    return mine < least or (mine == least and pending.pairs[n_joined] <= queue.pairs[1])


@kernel
def _merge(
    pending: _Pending,
    n_joined: int,
    active: ActiveClusters,
    table: _Table,
    step: int,
    merges: Merges,
    signal: Array,
) -> tuple[int, int]:
    """Merge until a row is due or the slots run out; return the next step and the slots used."""
    used = active.used
    while step < len(merges.heights) and used < len(active.sizes) and not stopped(signal):
        if _is_due(pending, n_joined, active.queue):
            break
        slot, partner = closest_pair(active.queue)
        if is_active(active, partner):
            record_merge(active.queue, merges, step)
            union = slot_after(slot, used)
            _unite(table, active.sizes, slot, partner, union)
            _move_rows(pending, n_joined, slot, partner, union, table.rule == _WEIGHTED)
            replace_by_union(active, slot, partner, union)
            slot, used, step = union, union + 1, step + 1
            advance(signal, 1)
        queue_nearest(active, slot, table.cells[_start(slot) :], table.rule == _AVERAGE)
        update_queue(active.queue, slot)
    return step, used
