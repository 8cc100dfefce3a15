"""Exact neighbour searches on a k-d tree, in memory linear in the number of rows."""

import math
from typing import Any, NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.compile.integers import wide
from orebody._base.compile.jit import inline, kernel
from orebody._base.parallel.signals import advance
from orebody._base.parallel.threads import Job
from orebody.distance.duplicates import find_copies
from orebody.distance.metrics import LOOKUP, Points, true_distance_array
from orebody.distance.neighbours.kdtree import FIRST, LEAF, KDTree, build_tree, has_boxes, is_leaf
from orebody.distance.neighbours.leaves import (
    DONE,
    NO_LIMIT,
    Traversal,
    at_most,
    children,
    exact_distance,
    least_lane,
    outer_limit,
    rows_of,
    screen,
    slack_of,
    take_lane,
    visit_node,
    walk_leaves,
)
from orebody.distance.pairwise import nearest

_ROWS_WORTH_A_TREE = 2048


class _Nearest(NamedTuple):
    positions: Array  # Per searching point: the position of its nearest so far, or -1.
    raws: Array
    reach: float
    by_coordinates: bool
    others_only: bool  # A tree is searching itself, and a row must not find its own slot.


def detach_points(points: Points, copy: bool = True) -> Points:
    """Fitted points that outlive changes to the caller's array, and hold no matrix of distances."""
    if points.metric.reduction == LOOKUP:
        return points._replace(rows=points.rows[:0].copy())
    return points._replace(rows=points.rows.copy()) if copy else points


class RowIndex:
    """Fitted points, among which new ones find their nearest. It keeps its tree between calls."""

    def __init__(self, fitted: Points) -> None:
        self._fitted = fitted
        self._built: tuple[KDTree, Array] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return RowIndex, (self._fitted,)  # A tree is quicker to build again than to store.

    def nearest(self, points: Points, n_jobs: int | None = None) -> tuple[Array, Array]:
        """As `pairwise.nearest`, through the tree when there are enough points to repay one."""
        if not has_boxes(points) or len(self._fitted.ids) < _ROWS_WORTH_A_TREE:
            return nearest(points, self._fitted, n_jobs)
        return self.within(points, math.inf, n_jobs)

    def within(
        self, points: Points, reach: float, n_jobs: int | None, *, by_coordinates: bool = False
    ) -> tuple[Array, Array]:
        """As `nearest_within`, with true distances."""
        n = len(points.ids)
        if not n or not len(self._fitted.ids):
            return np.full(n, -1), np.full(n, np.inf)
        with Job("Placing rows", n_jobs, n) as job:
            if self._built is None:
                distinct, kept, *_ = find_copies(self._fitted)
                self._built = build_tree(distinct, job), np.append(kept, -1)
            tree, kept = self._built
            found, raws = nearest_within(points, tree, reach, job, by_coordinates=by_coordinates)
        return kept[found], np.where(found < 0, np.inf, true_distance_array(points.metric, raws))


def nearest_within(
    points: Points | None, tree: KDTree, reach: float, job: Job, *, by_coordinates: bool = False
) -> tuple[Array, Array]:
    """Each point's nearest in `tree.points` within the raw distance `reach`, and that distance.

    Where there is none they are -1 and `reach`. A tie goes to the earlier position, or first,
    with `by_coordinates`, to the lower value in the first column that differs. With no `points`,
    each of the tree's own finds its nearest among the rest.
    """
    homes = tree if points is None else build_tree(points, job, tree.frame)
    n, by_coordinates = len(homes.order), by_coordinates and tree.points.metric.reduction != LOOKUP
    found = _Nearest(np.empty(n, np.int64), np.empty(n), reach, by_coordinates, points is None)
    walk_leaves(_find_nearest, homes, tree, job, found)
    return found.positions, found.raws


def weighted_radii(
    tree: KDTree, weights: Array, wanted: int, job: Job, radii: Array | None = None
) -> Array:
    """For each point, the least raw distance that takes in `wanted` weight, its own included.

    Weights are integers, one for each point. Where they never add up, the result is infinite.
    Given `radii`, it fills in only those that are NaN.
    """
    in_order, radii = weights[tree.order], np.full(len(weights), np.nan) if radii is None else radii
    most_rows = 2 + np.searchsorted(np.cumsum(np.sort(weights[weights > 0]), dtype=float), wanted)

    def search(walk: Traversal) -> None:
        shape = LEAF, most_rows + 1
        heaps = _Heaps(np.empty(shape), np.empty(shape, np.int64), *np.empty((2, LEAF), np.int64))
        _find_radii(walk, in_order, wanted, heaps, radii)

    walk_leaves(search, tree, tree, job, kept=int(most_rows))
    return radii


@inline
def _comes_first(rows: Array, i: int, j: int, by_coordinates: bool) -> bool:
    for column in range(rows.shape[1] if by_coordinates else 0):
        mine, theirs = rows[i, column], rows[j, column]
        if mine != theirs and (mine == mine or theirs == theirs):
            return mine < theirs or theirs != theirs  # Missing values come last.
    return i < j


@inline
def _improve(walk: Traversal, slot: int, leaf: int, found: _Nearest, slack: float) -> None:
    homes, tree = walk.homes, walk.tree
    tile, mine = screen(walk, slot, leaf), homes.order[slot]
    itself = wide(found.others_only and leaf == slot >> 6) << (slot & 63)
    near = at_most(tile, walk.limits[slot & 63]) & ~itself
    while near:
        lane = least_lane(tile, near)
        other, best = wide(tree.order[leaf * LEAF + lane]), found.positions[mine]
        raw = exact_distance(homes, slot, tree, leaf * LEAF + lane)
        if raw < found.raws[mine] or (
            raw == found.raws[mine]
            and (best < 0 or _comes_first(tree.points.rows, other, best, found.by_coordinates))
        ):
            found.positions[mine], found.raws[mine] = other, raw
            walk.limits[slot & 63] = outer_limit(tree, raw, slack)
        near = (near ^ 1 << lane) & at_most(tile, walk.limits[slot & 63])


@kernel
def _find_nearest(walk: Traversal, found: _Nearest) -> None:
    homes, tree = walk.homes, walk.tree
    for home in range(*walk.span):
        start, slack = home * LEAF, slack_of(homes, home)
        count = min(LEAF, len(homes.order) - start)
        for slot in range(start, start + count):
            found.positions[homes.order[slot]], found.raws[homes.order[slot]] = -1, found.reach
        for lane in range(count):  # Each row's own side of the tree gives it a tight first limit.
            node = 0
            while not is_leaf(tree.nodes, node):
                node = children(homes, start + lane, tree, node)[1]
            walk.limits[lane] = outer_limit(tree, found.reach, slack)
            _improve(walk, start + lane, tree.nodes[node, FIRST], found, slack)
        walk.stack[0], depth = 0, 1
        while depth:
            depth, leaf, rows = visit_node(walk, home, rows_of(homes, home), depth)
            while rows:
                lane, rows = take_lane(rows)
                _improve(walk, start + lane, leaf, found, slack)
        advance(walk.signal, count)


class _Heaps(NamedTuple):
    """For each home row, its nearest rows so far, the farthest on top at index 1."""

    raws: Array
    weights: Array
    sizes: Array
    totals: Array


@inline
def _push(heaps: _Heaps, lane: int, raw: float, weight: int) -> None:
    heaps.sizes[lane] += 1
    heaps.totals[lane] += weight
    at = heaps.sizes[lane]
    while at > 1 and heaps.raws[lane, at >> 1] < raw:
        heaps.raws[lane, at] = heaps.raws[lane, at >> 1]
        heaps.weights[lane, at] = heaps.weights[lane, at >> 1]
        at >>= 1
    heaps.raws[lane, at], heaps.weights[lane, at] = raw, weight


@inline
def _pop(heaps: _Heaps, lane: int) -> None:
    last = heaps.sizes[lane]
    heaps.sizes[lane] -= 1
    heaps.totals[lane] -= heaps.weights[lane, 1]
    raw, weight, at = heaps.raws[lane, last], heaps.weights[lane, last], 1
    while 2 * at < last:
        child = 2 * at + (heaps.raws[lane, 2 * at + 1] > heaps.raws[lane, 2 * at])
        if heaps.raws[lane, child] <= raw:
            break
        heaps.raws[lane, at] = heaps.raws[lane, child]
        heaps.weights[lane, at] = heaps.weights[lane, child]
        at = child
    heaps.raws[lane, at], heaps.weights[lane, at] = raw, weight


@kernel
def _find_radii(walk: Traversal, weights: Array, wanted: int, heaps: _Heaps, radii: Array) -> None:
    tree, limits = walk.tree, walk.limits
    for home in range(*walk.span):
        start, slack = home * LEAF, slack_of(tree, home)
        count, unknown = min(LEAF, len(tree.order) - start), 0
        for lane in range(count):
            unknown |= wide(math.isnan(radii[tree.order[start + lane]])) << lane
            limits[lane], heaps.sizes[lane], heaps.totals[lane] = NO_LIMIT, 0, 0
        walk.stack[0], depth = 0, 1
        while depth:
            depth, leaf, rows = visit_node(walk, home, unknown, depth)
            while rows:
                lane, rows = take_lane(rows)
                tile = screen(walk, start + lane, leaf)
                near = at_most(tile, limits[lane])
                while near:
                    nearest_lane = least_lane(tile, near)
                    near ^= 1 << nearest_lane
                    other = leaf * LEAF + nearest_lane
                    if not weights[other]:
                        continue
                    raw = exact_distance(tree, start + lane, tree, other)
                    _push(heaps, lane, raw, weights[other])
                    while heaps.totals[lane] - heaps.weights[lane, 1] >= wanted:
                        _pop(heaps, lane)
                    if heaps.totals[lane] >= wanted:
                        radius = heaps.raws[lane, 1]
                        limits[lane] = outer_limit(tree, radius, slack) if radius > 0 else DONE
                        near &= at_most(tile, limits[lane])
        while unknown:
            lane, unknown = take_lane(unknown)
            enough = heaps.totals[lane] >= wanted
            radii[tree.order[start + lane]] = heaps.raws[lane, 1] if enough else math.inf
        advance(walk.signal, count)
