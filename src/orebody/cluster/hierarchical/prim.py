"""The minimum spanning tree, grown a row at a time, for any metric.

Prim, "Shortest connection networks and some generalizations", Bell System Technical Journal 36
(1957). It measures each pair once, in O(n² d) time and O(n d) memory. `boruvka` is quicker
wherever the metric has a k-d tree.

Edges compare by length, then by lower row, then by higher row, which makes the tree unique.
"""

import math
from typing import NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array
from orebody._base.compile.integers import wide
from orebody._base.compile.jit import inline, kernel
from orebody._base.parallel.signals import advance, stopped
from orebody._base.parallel.threads import Job
from orebody.cluster.hierarchical.merges import Merges, empty_merges, pair_number
from orebody.distance.metrics import Points, pair_cost
from orebody.distance.tiles import LANES, Packed, clear, fill_row, pack, put


class _Outside(NamedTuple):
    """The rows not yet in the tree, in the leading slots."""

    packed: Packed
    rows: Array
    raws: Array  # The shortest edge into the tree.
    sources: Array  # Its other end.
    fresh: Array  # Distances from the row added last.
    cores: Array


def spanning_edges(points: Points, job: Job, cores: Array | None = None) -> Merges:
    """The tree's edges in no particular order, with raw lengths.

    With each row's raw core distance, no edge is shorter than those of its ends.
    """
    n, packed = len(points.ids), pack(points)
    size = len(packed.ids)
    raws, sources = np.full(size, np.inf), np.zeros(size, np.int64)
    outside = _Outside(packed, np.arange(size), raws, sources, np.empty(size), np.zeros(size))
    if cores is not None:
        outside.cores[:n] = cores
    edges = empty_merges(n - 1)
    job.run(lambda: _grow(points, outside, edges, job.signal), n * n * pair_cost(points))
    return edges


@inline
def _remove(outside: _Outside, slot: int, last: int, points: Points) -> None:
    put(outside.packed, slot, points, outside.rows[last])
    outside.rows[slot], outside.sources[slot] = outside.rows[last], outside.sources[last]
    outside.raws[slot], outside.cores[slot] = outside.raws[last], outside.cores[last]
    clear(outside.packed, last)
    outside.raws[last] = math.inf


@inline
def _relax(outside: _Outside, count: int, added: int, core: float) -> float:
    """Give each row the edge from `added` if that is shorter, and return the shortest of all."""
    least = simd.splat(math.inf)
    for at in range(0, count, LANES):
        fresh, known = simd.load(outside.fresh, at), simd.load(outside.raws, at)
        fresh = simd.maximum(fresh, simd.maximum(simd.load(outside.cores, at), core))
        sources = simd.load(outside.sources, at)
        better = (fresh < known) | ((fresh == known) & (sources > added))
        simd.store(outside.sources, at, simd.where(better, added, sources))
        known = simd.minimum(fresh, known)
        simd.store(outside.raws, at, known)
        least = simd.minimum(least, known)
    return simd.lowest(least)


@inline
def _first_edge(outside: _Outside, count: int, raw: float) -> int:
    best, best_pair = 0, 1 << 62
    for at in range(0, count, LANES):
        tied = simd.bits(simd.load(outside.raws, at) == raw)
        while tied:
            slot = at + simd.trailing_zeros(tied)
            tied &= tied - 1
            pair = pair_number(outside.rows[slot], outside.sources[slot])
            if pair < best_pair:
                best, best_pair = slot, pair
    return best


@kernel
def _grow(points: Points, outside: _Outside, edges: Merges, signal: Array) -> None:
    slot = start = wide(0)
    for count in range(len(edges.heights), 0, -1):
        if stopped(signal):
            return
        added, core = outside.rows[slot], outside.cores[slot]
        _remove(outside, slot, count, points)
        fill_row(points, added, outside.packed, start, count, outside.fresh)
        slot = _first_edge(outside, count, _relax(outside, count, added, core))
        edges.left[count - 1], edges.right[count - 1] = outside.rows[slot], outside.sources[slot]
        edges.heights[count - 1] = outside.raws[slot]
        advance(signal, 1)
