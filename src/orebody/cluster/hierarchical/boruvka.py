"""The minimum spanning tree by Borůvka's rounds on a k-d tree.

March, Ram and Gray, "Fast Euclidean minimum spanning tree: algorithm, analysis, and
applications", KDD (2010). In each of at most log n rounds, every component takes its shortest
edge out. Time is about O(n log n) in few dimensions and a few times O(n² d) in many, on all
threads; memory is O(n d).

The paper pairs nodes with nodes. Here a leaf's rows search together, and each remembers its
nearest outside row, or a lower bound on that distance, so most rows skip most rounds.
Edges compare as in `prim`, so both give the same tree. Rows should be distinct, as every tie is
looked at.
"""

import math
from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.compile.integers import wide
from orebody._base.compile.jit import inline, lean_kernel
from orebody._base.parallel.signals import advance
from orebody._base.parallel.threads import Job
from orebody.cluster.common.union_find import unite
from orebody.cluster.hierarchical.merges import Merges, empty_merges, pair_number
from orebody.distance.metrics import Points
from orebody.distance.neighbours.kdtree import FIRST, LEAF, KDTree, build_tree, is_leaf, right_child
from orebody.distance.neighbours.leaves import (
    Walk,
    at_most,
    equal_to,
    exact_distance,
    fetch_row,
    least_lane,
    load_tile,
    outer_limit,
    rows_of,
    screen,
    slack_of,
    take_lane,
    visit_node,
    walk_leaves,
)

_NONE = -1


class _Forest(NamedTuple):
    components: Array  # int32 per slot: the root slot of its component.
    node_components: Array  # int32 per node: the component of all its rows, or _NONE.
    partners: Array  # int32 per slot: its nearest row outside its component, or _NONE.
    lower_bounds: Array  # Per slot: the raw distance to that row; without one, a lower bound.
    bounds: Array  # Per root: the length of some edge out. Threads may overwrite a shorter one.


def spanning_edges(points: Points, job: Job) -> Merges:
    """The tree's edges in no particular order, with raw lengths."""
    tree, n = build_tree(points, job), len(points.ids)
    forest = _Forest(
        np.arange(len(tree.coordinates) * LEAF, dtype=np.int32),
        np.full(len(tree.nodes), _NONE, np.int32),
        np.full(n, _NONE, np.int32),
        np.zeros(n),
        np.full(n, np.inf),
    )
    parents, leaving = np.arange(n, dtype=np.int32), np.full(n, _NONE, np.int32)
    edges, count = empty_merges(n - 1), 0
    while count < n - 1:
        walk_leaves(lambda walk: _find_partners(walk, forest, np.empty(LEAF)), tree, tree, job)
        count = _join(tree.order, forest, parents, leaving, edges, count, job.signal)
        _mark_nodes(tree, forest)
    return edges


@inline
def _rows_to_search(forest: _Forest, start: int) -> int:
    """The rows of a leaf that have no partner, and might find their component's shortest edge."""
    rows = 0
    for lane in range(min(LEAF, len(forest.partners) - start)):
        slot = np.uint64(start + lane)
        may_improve = forest.lower_bounds[slot] <= forest.bounds[np.uint32(forest.components[slot])]
        rows |= wide(may_improve & (forest.partners[slot] == _NONE)) << lane
    return rows


@lean_kernel
def _find_partners(walk: Walk, forest: _Forest, raws: Array) -> None:
    components, node_components, partners, lower_bounds, bounds = forest
    tree, stack, limits = walk.tree, walk.stack, walk.limits
    for home in range(*walk.span):
        start = home * LEAF
        searching = rows = _rows_to_search(forest, start)
        if not searching:
            continue
        slack = slack_of(tree, home)
        while rows:
            lane, rows = take_lane(rows)
            fetch_row(tree, start + lane)
            raws[lane] = bounds[components[start + lane]]
            limits[lane] = outer_limit(tree, raws[lane], slack)
        own = load_tile(components, start)
        stack[0], depth = 0, 1
        while depth:
            wanted = searching & ~equal_to(own, node_components[stack[depth - 1]])
            depth, leaf, rows = visit_node(walk, home, wanted, depth)
            while rows:
                lane, rows = take_lane(rows)
                slot = start + lane
                tile = screen(walk, slot, leaf)
                near = at_most(tile, limits[lane])
                if near:
                    near &= ~equal_to(load_tile(components, leaf * LEAF), components[slot])
                while near:
                    nearest = least_lane(tile, near)
                    other, known = leaf * LEAF + nearest, partners[slot]
                    raw = exact_distance(tree, slot, tree, other)
                    if raw < raws[lane] or (
                        raw == raws[lane]
                        and (known == _NONE or tree.order[other] < tree.order[known])
                    ):
                        raws[lane], partners[slot] = raw, other
                        limits[lane] = outer_limit(tree, raw, slack)
                    near = (near ^ 1 << nearest) & at_most(tile, limits[lane])
        while searching:
            lane, searching = take_lane(searching)
            lower_bounds[start + lane] = raws[lane]
            if raws[lane] < bounds[components[start + lane]] and partners[start + lane] != _NONE:
                bounds[components[start + lane]] = raws[lane]


@inline
def _pair(order: Array, partners: Array, slot: int) -> int:
    return pair_number(wide(order[slot]), wide(order[partners[slot]]))


@lean_kernel
def _join(
    order: Array,
    forest: _Forest,
    parents: Array,
    leaving: Array,
    edges: Merges,
    count: int,
    signal: Array,
) -> int:
    """Add each component's shortest edge, and return the new number of edges."""
    (components, _, partners, lower_bounds, bounds), before = forest, count
    for slot in range(len(order)):
        root = np.uint32(components[slot])
        if (partners[slot] != _NONE) & (lower_bounds[slot] <= bounds[root]):
            best = wide(leaving[root])
            if (
                best == _NONE
                or lower_bounds[slot] < bounds[root]
                or _pair(order, partners, slot) < _pair(order, partners, best)
            ):
                leaving[root], bounds[root] = slot, lower_bounds[slot]
    for at in range(len(order)):
        slot = leaving[at]
        if slot != _NONE:
            if unite(parents, at, wide(components[partners[slot]])):
                edges.left[count], edges.right[count] = order[slot], order[partners[slot]]
                edges.heights[count] = lower_bounds[slot]
                count += 1
            leaving[at], bounds[at] = _NONE, math.inf
    for slot in range(len(order)):  # A parent is lower than its child, so it names its root.
        components[slot] = parents[slot] = parents[np.uint32(parents[slot])]
    for slot in range(len(order)):
        root, partner = np.uint32(components[slot]), partners[slot]
        outside = (partner != _NONE) & (components[np.uint32(max(partner, 0))] != root)
        partners[slot] = partner if outside else _NONE
        if outside & (lower_bounds[slot] < bounds[root]):
            bounds[root] = lower_bounds[slot]
    advance(signal, count - before)
    return count


@lean_kernel
def _mark_nodes(tree: KDTree, forest: _Forest) -> None:
    for node in range(len(tree.nodes) - 1, -1, -1):
        leaf = tree.nodes[node, FIRST]
        first = forest.components[leaf * LEAF]
        if is_leaf(tree.nodes, node):
            same = equal_to(load_tile(forest.components, leaf * LEAF), first) == rows_of(tree, leaf)
        else:
            right = forest.node_components[right_child(tree.nodes, node)]
            same = forest.node_components[node + 1] == first == right
        forest.node_components[node] = first if same else _NONE
