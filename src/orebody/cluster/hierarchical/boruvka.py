"""The minimum spanning tree by Borůvka's rounds on a k-d tree.

March, Ram and Gray, "Fast Euclidean minimum spanning tree: algorithm, analysis, and
applications", KDD (2010). In each of at most log n rounds, every component takes its shortest
edge out. Time is about O(n log n) in few dimensions and a few times O(n² d) in many, on all
threads; memory is O(n d).

The paper pairs nodes with nodes. Here most edges come from lists of nearest neighbours. For the
rest a leaf's rows search together, and each remembers its best edge out, or a lower bound on its
length, so most rows skip most rounds.

An edge's length is the distance between its ends, or for HDBSCAN their mutual reachability: that
or either end's core distance, whichever is greatest. Edges compare by length, then by distance,
then as in `prim`. Every tie is looked at, so copies of rows are set aside first.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.compile.integers import wide
from orebody._base.compile.jit import inline, kernel
from orebody._base.parallel.partitions import spans
from orebody._base.parallel.signals import advance
from orebody._base.parallel.threads import Job
from orebody.cluster.common.union_find import find
from orebody.cluster.hierarchical.merges import Merges, empty_merges, pair_number, with_copies
from orebody.distance.duplicates import find_copies
from orebody.distance.metrics import Points
from orebody.distance.neighbours.kdtree import (
    FIRST,
    LEAF,
    KDTree,
    build_tree,
    in_leaf_order,
    is_leaf,
    right_child,
)
from orebody.distance.neighbours.leaves import (
    Traversal,
    at_most,
    equal_to,
    exact_distance,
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
from orebody.distance.neighbours.lists import NeighbourLists, neighbour_lists

_NONE = -1
_ROOT, _PARENT, _LEAVING = range(3)  # See `_join`.
_FEW_COLUMNS = 6  # In so few, searches are quicker than making lists for their sake alone.


class SpanningTree(NamedTuple):
    """Edges in no particular order. All distances are raw."""

    edges: Merges
    distances: Array  # Between each edge's ends.
    cores: Array  # For each point.


class _Forest(NamedTuple):
    positions: Array  # Per slot: its position among the given points.
    lists: NeighbourLists
    components: Array  # int32 per slot: the root slot of its component.
    node_components: Array  # int32 per node: the component of all its rows, or _NONE.
    partners: Array  # int32 per slot: the other end of its best edge out, or _NONE.
    lengths: Array  # Per slot: the length of that edge; without one, a lower bound.
    bounds: Array  # Per root: the length of some edge out. Threads may overwrite a shorter one.


def spanning_tree(points: Points, min_samples: int, job: Job) -> SpanningTree:
    """The tree under mutual reachability; `min_samples=1` is single linkage."""
    distinct = find_copies(points)
    tree = _distinct_tree(distinct.points, distinct.sizes, min_samples, job)
    if not len(distinct.copies):
        return tree
    cores = np.empty(len(points.ids))
    cores[distinct.kept] = tree.cores
    cores[distinct.copies] = cores[distinct.originals]
    edges = with_copies(tree.edges, distinct, cores[distinct.copies])
    return SpanningTree(edges, np.append(np.zeros(len(distinct.copies)), tree.distances), cores)


def _distinct_tree(points: Points, sizes: Array, min_samples: int, job: Job) -> SpanningTree:
    """The tree of points that each stand for `sizes` rows."""
    tree, n = build_tree(points, job), len(points.ids)
    positions, tree, n_slots = tree.order, in_leaf_order(tree), len(tree.coordinates) * LEAF
    lists = NeighbourLists(np.empty((n, 0), np.int32), np.zeros(n), np.zeros(n))
    if min_samples > 1 or points.rows.shape[1] > _FEW_COLUMNS:
        with Job("Finding nearest neighbours", job.threads, n) as search:
            lists = neighbour_lists(tree, sizes.take(positions), min_samples, search)
    found = SpanningTree(empty_merges(n - 1), np.empty(n - 1), np.empty(n))
    found.cores[positions] = lists.cores
    forest = _Forest(
        positions,
        lists._replace(cores=np.pad(lists.cores, (0, n_slots - n))),
        np.arange(n_slots, dtype=np.int32),
        np.full(len(tree.nodes), _NONE, np.int32),
        np.full(n_slots, _NONE, np.int32),
        np.pad(lists.cores, (0, n_slots - n)),
        np.full(n_slots, np.inf),
    )
    roots, n_roots = np.empty((3, n), np.int32), n
    roots[_ROOT], roots[_PARENT], roots[_LEAVING] = tree.order, tree.order, _NONE
    while n_roots > 1:
        # One component may sit a round out, and the largest has the most rows to search.
        sampled, counts = np.unique(forest.components[: n : n // 256 + 1], return_counts=True)
        forest.bounds[sampled[counts.argmax()]] = -np.inf
        job.map(lambda span: _read_lists(tree, span, forest), spans(n_slots // LEAF, 300), 5 * n)
        walk_leaves(lambda walk: _find_partners(walk, forest, np.empty(LEAF)), tree, tree, job)
        n_roots = _join(tree, forest, roots, n_roots, found, job.signal)
    return found


@inline
def _wins_tie(tree: KDTree, positions: Array, edge: Any, other: Any) -> bool:
    """Whether one pair of slots comes before another whose edge is as long."""
    mine = exact_distance(tree, edge[0], tree, edge[1])
    theirs = exact_distance(tree, other[0], tree, other[1])
    if mine != theirs:
        return mine < theirs
    pair = pair_number(wide(positions[edge[0]]), wide(positions[edge[1]]))
    return pair < pair_number(wide(positions[other[0]]), wide(positions[other[1]]))


@inline
def _best_listed(tree: KDTree, forest: _Forest, slot: int) -> tuple[int, float]:
    """The other end and the length of the best edge out among a slot's listed neighbours."""
    (listed, _, cores), components = forest.lists, forest.components
    partner, best, farthest = _NONE, math.inf, math.inf
    for place in range(listed.shape[1]):
        other = wide(listed[slot, place])
        if components[np.uint32(other)] == components[slot]:
            continue
        raw = exact_distance(tree, slot, tree, other)
        if raw > farthest:
            break
        length = max(raw, cores[slot], cores[np.uint32(other)])
        if length < best or (
            length == best and _wins_tie(tree, forest.positions, (slot, other), (slot, partner))
        ):
            partner, best, farthest = other, length, raw if length == cores[slot] else length
    return partner, best


@inline
def _with_partners(forest: _Forest, leaf: int) -> int:
    return ~equal_to(load_tile(forest.partners, leaf * LEAF), _NONE)


@inline
def _rows_to_search(tree: KDTree, forest: _Forest, leaf: int) -> int:
    """The rows of a leaf that have no partner, and might find their component's shortest edge."""
    start, components, rows = leaf * LEAF, forest.components, 0
    for slot in range(start, start + LEAF):
        bound = forest.bounds[np.uint32(components[np.uint64(slot)])]
        rows |= wide(forest.lengths[np.uint64(slot)] <= bound) << slot - start
    return rows & ~_with_partners(forest, leaf) & rows_of(tree, leaf)


@kernel
def _read_lists(tree: KDTree, span: tuple[int, int], forest: _Forest) -> None:
    """Replace partners that have joined a row's own component, as far as its list can tell."""
    _, lists, components, _, partners, lengths, bounds = forest
    for leaf in range(span[0], span[1]):
        rows = _with_partners(forest, leaf)
        while rows:
            lane, rows = take_lane(rows)
            slot = np.uint64(leaf * LEAF + lane)
            root, partner = np.uint32(components[slot]), partners[slot]
            is_outside = components[np.uint32(partner)] != root
            partners[slot] = partner if is_outside else _NONE
            bounds[root] = min(bounds[root], lengths[slot] if is_outside else math.inf)
        rows = _rows_to_search(tree, forest, leaf) if lists.slots.size else 0
        while rows:
            lane, rows = take_lane(rows)
            at = leaf * LEAF + lane
            if lengths[at] <= bounds[components[at]]:
                other, length = _best_listed(tree, forest, at)
                unlisted = max(lists.cores[at], lists.reaches[at])  # No such edge is shorter.
                partners[at] = other if length <= unlisted else _NONE
                lengths[at] = max(lengths[at], min(length, unlisted))
                bounds[components[at]] = min(bounds[components[at]], length)


@kernel
def _find_partners(walk: Traversal, forest: _Forest, best: Array) -> None:
    positions, (_, _, cores), components, node_components, partners, lengths, bounds = forest
    tree, stack, limits = walk.tree, walk.stack, walk.limits
    for home in range(*walk.span):
        start = home * LEAF
        searching = rows = _rows_to_search(tree, forest, home)
        if not searching:
            continue
        slack = slack_of(tree, home)
        while rows:
            lane, rows = take_lane(rows)
            best[lane] = bounds[components[start + lane]]
            limits[lane] = outer_limit(tree, best[lane], slack)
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
                if near and forest.lists.slots.size:
                    near &= at_most(load_tile(cores, leaf * LEAF), best[lane])
                while near:
                    nearest = least_lane(tile, near)
                    other, known = leaf * LEAF + nearest, wide(partners[slot])
                    raw = exact_distance(tree, slot, tree, other)
                    length = max(raw, cores[slot], cores[other])
                    if length < best[lane] or (
                        length == best[lane]
                        and (known < 0 or _wins_tie(tree, positions, (slot, other), (slot, known)))
                    ):
                        best[lane], partners[slot] = length, other
                        farthest = raw if length == cores[slot] else length
                        limits[lane] = outer_limit(tree, farthest, slack)
                    near = (near ^ 1 << nearest) & at_most(tile, limits[lane])
        while searching:
            lane, searching = take_lane(searching)
            lengths[start + lane] = best[lane]
            if best[lane] < bounds[components[start + lane]] and partners[start + lane] != _NONE:
                bounds[components[start + lane]] = best[lane]


@inline
def _choose_edges(tree: KDTree, forest: _Forest, leaving: Array) -> None:
    positions, _, components, _, partners, lengths, bounds = forest
    for leaf in range(len(tree.coordinates)):
        rows = _with_partners(forest, leaf)
        while rows:
            lane, rows = take_lane(rows)
            slot = leaf * LEAF + lane
            root, length = np.uint32(components[np.uint64(slot)]), lengths[np.uint64(slot)]
            best, wins = wide(leaving[root]), length <= bounds[root]
            if (length == bounds[root]) & (best != _NONE):
                wins = _wins_tie(tree, positions, _edge(partners, slot), _edge(partners, best))
            leaving[root], bounds[root] = slot if wins else best, min(length, bounds[root])


@kernel
def _join(
    tree: KDTree, forest: _Forest, roots: Array, n_roots: int, found: SpanningTree, signal: Array
) -> int:
    """Add each component's shortest edge, and return how many components are left.

    `roots` lists them, and for each root slot has its parent and the slot that its edge leaves.
    """
    (positions, _, components, _, partners, lengths, bounds), edges = forest, found.edges
    listed, parents, leaving = roots[_ROOT, :n_roots], roots[_PARENT], roots[_LEAVING]
    _choose_edges(tree, forest, leaving)
    count, n_left = len(positions) - n_roots, 0
    for root in listed:
        if leaving[root] != _NONE and count < len(edges.heights):
            slot, other = _edge(partners, wide(leaving[root]))
            edges.left[count], edges.right[count] = positions[slot], positions[other]
            edges.heights[count] = lengths[slot]
            found.distances[count] = exact_distance(tree, slot, tree, other)
            a, b = find(parents, wide(root)), find(parents, wide(components[other]))
            parents[max(a, b)], count = min(a, b), count + (a != b)
        leaving[root], bounds[root] = _NONE, math.inf
    for root in listed:  # A parent is lower than its child, so it already names its root.
        parents[root], listed[n_left] = parents[parents[root]], root
        n_left += parents[root] == root
    for slot in range(len(positions)):
        components[slot] = parents[np.uint32(components[slot])]
    _mark_nodes(tree, forest)
    advance(signal, n_roots - n_left)
    return n_left


@inline
def _edge(partners: Array, slot: int) -> tuple[int, int]:
    return slot, wide(partners[slot])


@inline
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
