"""DBSCAN's first two steps on a k-d tree, for any metric and any number of columns.

Counting stops for a row once it is a core. Connecting goes a leaf at a time: first the rows of
each leaf are gathered into connected *pieces*, then pieces are joined across leaves. Subtrees
known to be connected are passed over, so a large eps costs no more than a small one.
"""

from typing import NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array
from orebody._base.compile.integers import wide
from orebody._base.compile.jit import inline, lean_kernel
from orebody._base.parallel.signals import advance, stopped
from orebody._base.parallel.threads import Job
from orebody.cluster.common.union_find import find, number_sets, unite
from orebody.distance.neighbours.kdtree import FIRST, LEAF, KDTree, is_leaf, right_child
from orebody.distance.neighbours.leaves import (
    NO_LIMIT,
    Walk,
    at_most,
    equal_to,
    exact_distance,
    inner_limit,
    load_tile,
    outer_limit,
    rows_of,
    screen,
    slack_of,
    take_lane,
    visit_node,
    walk_leaves,
)

_SCATTERED = -1


class _Links(NamedTuple):
    pieces: Array  # Per slot: the first slot of its piece.
    parents: Array  # The disjoint sets of slots.
    anchors: Array  # Per node: a slot that all its rows are connected to, or _SCATTERED.


def neighbour_weights(
    tree: KDTree, reach: float, weights: Array | None, enough: int, job: Job
) -> Array:
    """The weight within `reach` of each point, its own included; past `enough`, not all of it."""
    in_order = np.empty(0, np.int64) if weights is None else weights[tree.order]
    totals = np.zeros(len(tree.order), np.int64)
    walk_leaves(_count, tree, tree, job, reach, in_order, enough, totals)
    return totals


def components(tree: KDTree, reach: float, job: Job) -> Array:
    """A number for each point, shared by those that steps of at most `reach` connect.

    The numbers of points that `with_only` dropped mean nothing, and one number may be unused.
    """
    n = len(tree.order)
    pieces = np.full(len(tree.coordinates) * LEAF, _SCATTERED, np.int32)
    links = _Links(pieces, np.zeros(n, np.int32), np.empty(len(tree.nodes), np.int32))
    walk_leaves(_gather_pieces, tree, tree, job, reach, links)
    _anchor_nodes(tree, reach, links)
    walk_leaves(_join_pieces, tree, tree, job, reach, links)
    number_sets(links.parents)
    numbers = np.empty(n, np.int64)
    numbers[tree.order] = links.parents
    return numbers


@inline
def _kept_rows(tree: KDTree, leaf: int) -> int:
    return at_most(load_tile(tree.coordinates, leaf * tree.coordinates.shape[1] * LEAF), NO_LIMIT)


@inline
def _bounds(tree: KDTree, home: int, reach: float, walk: Walk) -> tuple[float, float, float]:
    """Set the limits of a home leaf's rows, and return what `_within` needs."""
    slack = slack_of(tree, home)
    outer = outer_limit(tree, reach, slack)
    for lane in range(LEAF):
        walk.limits[lane] = outer
    return inner_limit(tree, reach, slack), outer, reach


@inline
def _within(walk: Walk, slot: int, leaf: int, bounds: tuple[float, float, float]) -> int:
    """The rows of a leaf that are within reach of a slot."""
    (inner, outer, reach), tree, tile = bounds, walk.tree, screen(walk, slot, leaf)
    near = at_most(tile, outer)
    doubtful = near & ~at_most(tile, inner)
    while doubtful:
        lane, doubtful = take_lane(doubtful)
        if exact_distance(tree, slot, tree, leaf * LEAF + lane) > reach:
            near ^= 1 << lane
    return near


@lean_kernel
def _count(walk: Walk, reach: float, weights: Array, enough: int, totals: Array) -> None:
    tree, sums = walk.tree, walk.counts
    for home in range(*walk.span):
        start, bounds, pending = home * LEAF, _bounds(tree, home, reach, walk), rows_of(tree, home)
        for lane in range(LEAF):
            sums[lane] = 0
        walk.stack[0], depth = 0, 1
        while depth and pending:
            depth, leaf, rows = visit_node(walk, home, pending, depth)
            while rows:
                lane, rows = take_lane(rows)
                near = _within(walk, start + lane, leaf, bounds)
                near |= wide(leaf == home) << lane  # Even if NaNs make it far from itself.
                if len(weights):
                    while near:
                        other, near = take_lane(near)
                        sums[lane] += weights[leaf * LEAF + other]
                sums[lane] += simd.popcount(near)
                pending ^= wide(sums[lane] >= enough) << lane
        count = simd.popcount(rows_of(tree, home))
        for lane in range(count):
            totals[tree.order[start + lane]] = sums[lane]
        advance(walk.signal, count)


@lean_kernel
def _gather_pieces(walk: Walk, reach: float, links: _Links) -> None:
    tree = walk.tree
    for home in range(*walk.span):
        start, bounds = home * LEAF, _bounds(tree, home, reach, walk)
        loose = _kept_rows(tree, home)
        while loose and not stopped(walk.signal):
            seed, loose = take_lane(loose)
            frontier = 1 << seed
            while frontier:
                lane, frontier = take_lane(frontier)
                links.pieces[start + lane] = links.parents[start + lane] = start + seed
                if loose:
                    near = _within(walk, start + lane, home, bounds) & loose
                    frontier, loose = frontier | near, loose ^ near


@inline
def _piece_of(pieces: Array, slot: int) -> int:
    """The rows of a slot's leaf that are in its piece."""
    return equal_to(load_tile(pieces, slot & -LEAF), pieces[slot])


@inline
def _leaf_anchor(tree: KDTree, pieces: Array, leaf: int) -> int:
    rows = _kept_rows(tree, leaf)
    first = leaf * LEAF + simd.trailing_zeros(rows)
    return first if rows and _piece_of(pieces, first) == rows else _SCATTERED


@lean_kernel
def _anchor_nodes(tree: KDTree, reach: float, links: _Links) -> None:
    for node in range(len(tree.nodes) - 1, -1, -1):
        if is_leaf(tree.nodes, node):
            links.anchors[node] = _leaf_anchor(tree, links.pieces, tree.nodes[node, FIRST])
            continue
        left, right = links.anchors[node + 1], links.anchors[right_child(tree.nodes, node)]
        links.anchors[node] = _SCATTERED
        if min(left, right) != _SCATTERED and exact_distance(tree, left, tree, right) <= reach:
            unite(links.parents, left, right)
            links.anchors[node] = left


@lean_kernel
def _join_pieces(walk: Walk, reach: float, links: _Links) -> None:
    """Join each home leaf's pieces to those of earlier leaves."""
    tree, stack, (pieces, parents, anchors) = walk.tree, walk.stack, links
    for home in range(*walk.span):
        start, bounds = home * LEAF, _bounds(tree, home, reach, walk)
        home_anchor, kept = _leaf_anchor(tree, pieces, home), _kept_rows(tree, home)
        stack[0], depth = 0, 1
        while depth:
            leaf, anchor = tree.nodes[stack[depth - 1], FIRST], anchors[stack[depth - 1]]
            anchored = min(anchor, home_anchor) != _SCATTERED
            joined = anchored and find(parents, anchor) == find(parents, home_anchor)
            wanted = 0 if leaf >= home or joined else kept
            depth, leaf, rows = visit_node(walk, home, wanted, depth)
            while rows:
                lane, rows = take_lane(rows)
                near = _within(walk, start + lane, leaf, bounds)
                if near and anchor != _SCATTERED:
                    rows &= ~_piece_of(pieces, start + lane)  # One link is all that it needs.
                while near:
                    other = leaf * LEAF + take_lane(near)[0]
                    unite(parents, wide(pieces[start + lane]), wide(pieces[other]))
                    near &= ~_piece_of(pieces, other)
        advance(walk.signal, simd.popcount(rows_of(tree, home)))
