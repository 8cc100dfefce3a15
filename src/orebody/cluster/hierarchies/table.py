"""Complete and average linkage, which must remember the distances between clusters.

Lance and Williams, "A general theory of classificatory sorting strategies", Computer Journal 9
(1967). Time is O(n² d) in practice, and memory up to 5 n² bytes.

The usual method starts from all n²/2 distances. Here only a merged cluster has a stored row, of
its distances to the clusters older than itself; those between single rows are measured when
needed. Average linkage stores sums, so that on whole numbers, means that should tie do.
"""

from typing import NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array, aligned_empty
from orebody._base.jit import inline, lean_kernel
from orebody._base.memory import require_memory
from orebody._base.partitions import spans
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
    slots_for,
    steps_of,
    widened,
)
from orebody.distance.metrics import Points, pair_cost
from orebody.distance.tiles import LANES, Packed, pack

_SPARE_LINES = 2  # The first lines take the rows of the single rows being merged.


class _Table(NamedTuple):
    values: Array  # (line, slot). Memory is touched only as lines come into use.
    lines: Array  # Per slot of a merged cluster: its line of `values`.
    free: Array  # A stack of unused lines; entry 0 is the top's index.
    n_single: int  # The leading slots, which hold single rows.
    average: bool


def table_merges(points: Points, average: bool, job: Job) -> Merges:
    """The merges of average linkage, or else of complete linkage."""
    n = len(points.ids)
    # An odd number of cache lines to a row keeps a column from crowding one set of the cache.
    n_lines, width = n // 2 + _SPARE_LINES, slots_for(n) + LANES
    require_memory(
        8 * n_lines * width,
        f"{'Average' if average else 'Complete'} linkage of {n:,} rows",
        "Ward, centroid, single and medoid linkage and DIANA need no table of distances; "
        "or cluster a sample and place the other rows with predict.",
    )
    values = aligned_empty((n_lines, width), np.float64)
    free = np.arange(n_lines, _SPARE_LINES - 1, -1)
    free[0] = len(free) - 1
    table = _Table(values, widened(np.zeros(n, np.int64)), free, n, average)
    merges, packed = empty_merges(n - 1), pack(points)
    roster = single_rows(points, packed, job)
    while _merge_some(points, packed, roster, table, merges, job) < n - 1:
        table = _closed_up(table, roster.sizes, job)
        roster, _ = closed_up(roster)
        packed = pack(points, roster.firsts[: table.n_single])
    return merges


def _merge_some(
    points: Points, packed: Packed, roster: Roster, table: _Table, merges: Merges, job: Job
) -> int:
    steps = steps_of(roster, len(points.ids))
    job.run(
        lambda: _merge(points, packed, roster, table, steps, merges, job.signal),
        roster.count**2 * pair_cost(points),
    )
    return steps[1]


def _closed_up(table: _Table, sizes: Array, job: Job) -> _Table:
    kept = np.flatnonzero(sizes)
    merged = kept[kept >= table.n_single]
    job.map(
        lambda span: _close_up(table, sizes, merged[span[0] : span[1]]),
        spans(len(merged), len(sizes) / 2),
        len(merged) * len(sizes) / 2,
    )
    return table._replace(lines=widened(table.lines[kept]), n_single=len(kept) - len(merged))


@lean_kernel
def _close_up(table: _Table, sizes: Array, slots: Array) -> None:
    for slot in slots:
        start = to = table.lines[slot] * table.values.shape[1]
        for at in range(0, slot, LANES):
            present = simd.load(sizes, at) > 0.0
            to += simd.store_where(table.values, to, simd.load(table.values, start + at), present)


@inline
def _line_of(
    points: Points, packed: Packed, roster: Roster, table: _Table, slot: int, stop: int, side: int
) -> int:
    """The line that now holds a cluster's distances to the slots before `stop`."""
    line = side if slot < table.n_single else table.lines[slot]
    row = table.values[line]
    if slot < table.n_single:
        measure(points, roster.firsts[slot], packed, min(stop, table.n_single), row)
    for other in range(max(slot + 1, table.n_single), stop):
        # Gone clusters read the first line, which costs less than a branch that often misleads.
        row[other] = table.values[table.lines[other], slot if roster.sizes[other] else 0]
    return line


@inline
def _new_line(table: _Table, a: int, b: int) -> int:
    """A line for the union of two clusters: one of their own, if they have any."""
    free = table.free
    for slot in (a, b):
        if slot >= table.n_single:
            free[0] += 1
            free[free[0]] = table.lines[slot]
        table.lines[slot] = 0
    free[0] -= 1
    return free[free[0] + 1]


@lean_kernel
def _merge(
    points: Points,
    packed: Packed,
    roster: Roster,
    table: _Table,
    steps: tuple[int, int],
    merges: Merges,
    signal: Array,
) -> None:
    step, left, right = steps[0], np.int64(0), np.int64(1)
    values, width = table.values, table.values.shape[1]
    while step < steps[1] and not stopped(signal):
        slot, partner = front(roster.offers)
        due = is_present(roster, partner)
        stop = roster.count + step - steps[0] if due else slot
        line = _line_of(points, packed, roster, table, slot, stop, left)
        if due:
            accept(roster.offers, merges, step)
            theirs = _line_of(points, packed, roster, table, partner, stop, right)
            mine, line = line, _new_line(table, slot, partner)
            table.lines[stop] = line
            for at in range(0, stop, LANES):
                a, b = simd.load(values, mine * width + at), simd.load(values, theirs * width + at)
                simd.store(
                    values, line * width + at, a + b if table.average else simd.maximum(a, b)
                )
            enrol(roster, slot, partner, stop)
            step += 1
            advance(signal, 1)
        offer_nearest(roster, stop, values[line], table.average)
        replay(roster.offers, stop)
