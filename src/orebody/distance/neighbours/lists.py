"""A short list of every row's nearest rows, and from it the row's core distance.

Lists are kept sorted by screened distance, in vectors, so that an insertion takes no branch. Only
the rows that stay to the end are measured exactly, and a list is then cut where the screen's
rounding could have kept out a nearer row.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from orebody._base import simd
from orebody._base.arrays import Array, aligned_empty
from orebody._base.compile.jit import inline, kernel
from orebody._base.parallel.signals import advance, stopped
from orebody._base.parallel.threads import Job
from orebody._base.simd.compress import store_lanes
from orebody.distance.neighbours.kdtree import LANES, LEAF, KDTree, load_run, run_of
from orebody.distance.neighbours.leaves import (
    NO_LIMIT,
    Traversal,
    at_most,
    exact_distance,
    outer_limit,
    rows_of,
    screen,
    slack_of,
    take_lane,
    visit_node,
    walk_leaves,
)
from orebody.distance.neighbours.search import weighted_radii
from orebody.distance.tiles import padded

_LONGEST_SEARCHED = 256  # An insertion moves a whole list, so past this a heap is quicker.


class NeighbourLists(NamedTuple):
    """For each slot of a tree. Distances are raw."""

    slots: Array  # int32 (slot, LANES): nearest first, and filled up with the slot itself.
    reaches: Array  # The list holds exactly the rows that are at most this far.
    cores: Array  # The least distance that takes in enough weight, its own included.


class _Buffers(NamedTuple):
    screened: Array  # (home row, place), ascending.
    slots: Array
    new_screened: Array  # The rows of one leaf that may enter a list.
    new_slots: Array
    raws: Array  # One list's exact distances.


def neighbour_lists(tree: KDTree, weights: Array, enough: int, job: Job) -> NeighbourLists:
    """The lists of a tree `in_leaf_order`, whose rows each stand for `weights` rows."""
    n, dtype = len(tree.order), tree.coordinates.dtype
    found = NeighbourLists(aligned_empty((n, LANES), np.int32), np.empty(n), np.empty(n))
    shape = LEAF, padded(enough + 1, LANES) if enough < _LONGEST_SEARCHED else LANES

    def search(walk: Traversal) -> None:
        lists = aligned_empty(shape, dtype), aligned_empty(shape, np.int32)
        new = np.empty(LEAF + LANES, dtype), np.empty(LEAF + LANES, np.int32)
        _fill_lists(walk, weights, enough, _Buffers(*lists, *new, np.empty(shape[1])), found)

    walk_leaves(search, tree, tree, job)
    if np.isnan(found.cores).any():
        weighted_radii(tree, weights, enough, job, found.cores)
    return found


@intrinsic
def _shifted(_: Any, vector: Any) -> Any:
    """Each lane moved up by one, with zero in the first."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        picks = ir.VectorType(ir.IntType(32), LANES)([LANES, *range(LANES - 1)])
        return builder.shuffle_vector(args[0], args[0].type(None), picks)

    return vector(vector), emit


@inline
def _insert_leaf(walk: Traversal, slot: int, leaf: int, buffers: _Buffers) -> None:
    lane, length, (_, _, values, slots, _) = slot & 63, len(buffers.raws), buffers
    tile, count = screen(walk, slot, leaf), 0
    near = at_most(tile, walk.limits[lane])
    if not near:
        return
    numbers = simd.lane_numbers(simd.splat(np.int32(0))) + leaf * LEAF
    for run, some in enumerate(tile):
        store_lanes(slots, count, numbers + run * LANES, near >> run * LANES)
        count += store_lanes(values, count, simd.maximum(some, 0.0), near >> run * LANES)
    for at in range(lane * length, (lane + 1) * length, LANES):
        top, listed = load_run(buffers.screened, at), simd.load(buffers.slots, at)
        for i in range(count):  # What drops off the end of one vector is offered to the next.
            value, other, last = values[i], slots[i], simd.lane(top, LANES - 1)
            if length > LANES:
                values[i] = max(value, last)
                slots[i] = simd.lane(listed, LANES - 1) if value < last else other
            before = _shifted(top)
            moved = simd.where(before > value, _shifted(listed), other)
            listed = simd.where(top > value, moved, listed)
            top = simd.minimum(top, simd.maximum(before, value))
        simd.store(buffers.screened, at, top)
        simd.store(buffers.slots, at, listed)
    walk.limits[lane] = min(walk.limits[lane], buffers.screened[lane, length - 1])


@inline
def _sort_exactly(tree: KDTree, slot: int, buffers: _Buffers) -> int:
    """Put a row's list in order of exact distance, and return its length."""
    screened, listed, raws = buffers.screened[slot & 63], buffers.slots[slot & 63], buffers.raws
    for place in range(len(raws)):
        if screened[place] == math.inf:
            return place
        other, at = listed[place], place
        raw = exact_distance(tree, slot, tree, other)
        while at and raws[at - 1] > raw:
            raws[at], listed[at] = raws[at - 1], listed[at - 1]
            at -= 1
        raws[at], listed[at] = raw, other
    return len(raws)


@kernel
def _fill_lists(
    walk: Traversal, weights: Array, enough: int, buffers: _Buffers, found: NeighbourLists
) -> None:
    """A core distance that lies past the end of its list is left as NaN."""
    tree, raws = walk.tree, buffers.raws
    for home in range(*walk.span):
        start, slack, present = home * LEAF, slack_of(tree, home), rows_of(tree, home)
        for at in range(0, buffers.screened.size, LANES):
            simd.store(buffers.screened, at, run_of(buffers.screened, math.inf))
        for lane in range(LEAF):
            walk.limits[lane] = NO_LIMIT
        walk.stack[0], depth = 0, 1
        while depth:
            depth, leaf, rows = visit_node(walk, home, present, depth)
            while rows:
                lane, rows = take_lane(rows)
                _insert_leaf(walk, start + lane, leaf, buffers)
        if stopped(walk.signal):
            return
        for lane in range(simd.popcount(present)):
            slot, listed, last = start + lane, buffers.slots[lane], buffers.screened[lane, -1]
            sure = _sort_exactly(tree, slot, buffers)
            while sure and outer_limit(tree, raws[sure - 1], slack) >= last:
                sure -= 1
            place = held = 0
            while place < sure and held < enough:
                held, place = held + weights[listed[place]], place + 1
            found.cores[slot] = max(raws[place - 1], 0.0) if held >= enough else math.nan
            kept = min(sure, LANES)
            while 0 < kept < sure and raws[kept - 1] == raws[kept]:
                kept -= 1
            found.reaches[slot] = raws[kept - 1] if kept else -math.inf
            own = simd.load(listed, 0)
            own = simd.where(simd.lane_numbers(own) < kept, own, slot)
            simd.store(found.slots, slot * LANES, own)
        advance(walk.signal, simd.popcount(present))
