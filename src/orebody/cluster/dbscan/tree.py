"""DBSCAN on a k-d tree, for any metric and any number of columns.

Counting stops for a row once it is a core. Connecting goes a leaf at a time: first the rows of
each leaf are gathered into connected *pieces*, then pieces are joined across leaves. Subtrees
known to be connected are passed over, so a large eps costs no more than a small one.
"""

from typing import NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array
from orebody._base.compile.integers import wide
from orebody._base.compile.jit import inline, kernel
from orebody._base.parallel.signals import advance, stopped
from orebody._base.parallel.threads import Job
from orebody.cluster.common.union_find import find, number_sets, unite
from orebody.distance.metrics import Points, subset
from orebody.distance.neighbours.kdtree import (
    FIRST,
    LEAF,
    KDTree,
    build_tree,
    has_boxes,
    is_leaf,
    right_child,
)
from orebody.distance.neighbours.leaves import (
    NO_LIMIT,
    Traversal,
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
from orebody.distance.neighbours.search import nearest_within

_SCATTERED = -1
_WORTH_REUSING = 0.8  # With fewer cores than this share, a tree of their own is quicker to search.


class _Links(NamedTuple):
    pieces: Array  # Per slot: the first slot of its piece.
    parents: Array  # The disjoint sets of slots.
    anchors: Array  # Per node: a slot that all its rows are connected to, or _SCATTERED.


def label_on_tree(
    points: Points,
    reach: float,
    weights: Array | None,
    enough: int,
    job: Job,
    known: Array | None = None,
) -> tuple[Array, Array]:
    """Labels in no particular order, and which points are cores.

    A core has `enough` of the whole `weights` within the raw `reach`, or is `known` to be one.
    """
    tree, n = build_tree(points, job), len(points.ids)
    order, totals = tree.order, np.zeros(len(tree.coordinates) * LEAF, np.int64)
    if known is not None:
        totals[:n] = known.take(order) * enough
    own = np.empty(0, np.int64) if weights is None else weights.take(order)
    walk_leaves(_count, tree, tree, job, reach, own, enough, totals)
    falls_short = totals[:n] < enough
    if weights is not None:  # A point of no weight is never a core, so it changes no other's label.
        falls_short |= own == 0
    short, is_core = np.flatnonzero(falls_short), np.ones(n, bool)
    is_core[order[short]] = False
    if len(short) == n:
        return np.full(n, -1), is_core

    if has_boxes(points) and n - len(short) >= _WORTH_REUSING * n:
        tree.coordinates[short // LEAF, 0, short % LEAF] = np.inf  # Out of every search's reach.
        labels = core_labels = _components(tree, reach, job)
        labels[order[short]] = -1
    else:
        tree, labels = build_tree(subset(points, is_core.nonzero()[0]), job), np.full(n, -1)
        labels[is_core] = core_labels = _components(tree, reach, job)
    # A point with no other weight within reach is surely noise.
    if len(rest := order[short[totals[short] != (1 if weights is None else own[short])]]):
        nearest, _ = nearest_within(subset(points, rest), tree, reach, job, by_coordinates=True)
        labels[rest] = np.where(nearest < 0, -1, core_labels[nearest])
    return labels, is_core


def _components(tree: KDTree, reach: float, job: Job) -> Array:
    """A number for each point, shared by those that steps of at most `reach` connect."""
    n = len(tree.order)
    pieces = np.full(len(tree.coordinates) * LEAF, _SCATTERED, np.int32)
    links = _Links(pieces, np.zeros(n, np.int32), np.empty(len(tree.nodes), np.int32))
    walk_leaves(_gather_pieces, tree, tree, job, reach, links)
    _anchor_nodes(tree, reach, links)
    walk_leaves(_join_pieces, tree, tree, job, reach, links)
    number_sets(links.parents)
    numbers = np.empty(n, np.int32)
    numbers[tree.order] = links.parents
    return numbers.astype(np.int64)


@inline
def _kept_rows(tree: KDTree, leaf: int) -> int:
    return at_most(load_tile(tree.coordinates, leaf * tree.coordinates.shape[1] * LEAF), NO_LIMIT)


@inline
def _bounds(tree: KDTree, home: int, reach: float, walk: Traversal) -> tuple[float, float, float]:
    """Set the limits of a home leaf's rows, and return what `_within` needs."""
    slack = slack_of(tree, home)
    outer = outer_limit(tree, reach, slack)
    for lane in range(LEAF):
        walk.limits[lane] = outer
    return inner_limit(tree, reach, slack), outer, reach


@inline
def _within(walk: Traversal, slot: int, leaf: int, bounds: tuple[float, float, float]) -> int:
    """The rows of a leaf that are within reach of a slot."""
    (inner, outer, reach), tree, tile = bounds, walk.tree, screen(walk, slot, leaf)
    near = at_most(tile, outer)
    doubtful = near & ~at_most(tile, inner)
    while doubtful:
        lane, doubtful = take_lane(doubtful)
        if exact_distance(tree, slot, tree, leaf * LEAF + lane) > reach:
            near ^= 1 << lane
    return near


@kernel
def _count(walk: Traversal, reach: float, weights: Array, enough: int, totals: Array) -> None:
    tree = walk.tree
    for home in range(*walk.span):
        start, bounds = home * LEAF, _bounds(tree, home, reach, walk)
        pending = at_most(load_tile(totals, start), enough - 1) & rows_of(tree, home)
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
                        totals[start + lane] += weights[leaf * LEAF + other]
                totals[start + lane] += simd.popcount(near)
                pending ^= wide(totals[start + lane] >= enough) << lane
        advance(walk.signal, simd.popcount(rows_of(tree, home)))


@kernel
def _gather_pieces(walk: Traversal, reach: float, links: _Links) -> None:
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


@kernel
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


@kernel
def _join_pieces(walk: Traversal, reach: float, links: _Links) -> None:
    """Join each home leaf's pieces to those of earlier leaves."""
    tree, stack, (pieces, parents, anchors) = walk.tree, walk.stack, links
    for home in range(*walk.span):
        start, bounds = home * LEAF, _bounds(tree, home, reach, walk)
        home_anchor, kept = _leaf_anchor(tree, pieces, home), _kept_rows(tree, home)
        stack[0], depth = 0, 1
        while depth:
            leaf, anchor = tree.nodes[stack[depth - 1], FIRST], anchors[stack[depth - 1]]
            anchored = min(anchor, home_anchor) != _SCATTERED
            connected = anchored and find(parents, anchor) == find(parents, home_anchor)
            wanted = 0 if leaf >= home or connected else kept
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
