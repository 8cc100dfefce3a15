"""The steps of a search through a `KDTree`, for kernels to build on.

The 64 rows of one leaf, the *home*, search together, so that a box is tested for all of them at
once and a leaf is read from memory once. A set of rows in a leaf is a word with a bit for each
lane. A *tile* is 64 screened distances: float32 estimates of raw distances, in four vectors.
`outer_limit` and `inner_limit` say what a screened distance proves about the raw one.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array, aligned_empty
from orebody._base.compile.jit import inline
from orebody._base.parallel.partitions import spans
from orebody._base.parallel.signals import stopped
from orebody._base.parallel.threads import Job
from orebody.distance import tiles
from orebody.distance.metrics import LOOKUP, SQUARES, pair_cost, raw_distance
from orebody.distance.neighbours.kdtree import (
    COLUMN,
    FIRST,
    HIGH,
    LANES,
    LEAF,
    LOW,
    MOST_DEPTH,
    KDTree,
    has_boxes,
    is_leaf,
    load_run,
    right_child,
    run_of,
)
from orebody.distance.neighbours.sketches import all_beyond

UNDERFLOW = 2.0**-60  # A scaled distance whose square float32 still holds in full.
NO_LIMIT = 2.0**127  # Admits every row, but no unused slot.
DONE = -1.0  # The limit of a row that needs no more neighbours.

_HEAP_COST = 20  # Nanoseconds to measure a neighbour and keep it.

# Four running sums leave a wide CPU waiting on each; eight keep it busy, if registers allow.
_TWO_SUMS = simd.REGISTERS >= 16
_COLUMNS_A_CHECK = 16  # A check costs about one column, and perhaps a mispredicted branch.


class Traversal(NamedTuple):
    """One thread's share of a search, and its buffers."""

    homes: KDTree
    tree: KDTree
    span: tuple[int, int]  # Of the home leaves.
    stack: Array  # int64: nodes still to visit.
    limits: Array  # Per home row: the largest screened distance that is still of use.
    spare: Array  # Room for one tile.
    signal: Array


def walk_leaves(
    kernel: Callable[..., None], homes: KDTree, tree: KDTree, job: Job, *args: Any, kept: int = 0
) -> None:
    """Run `kernel(walk, *args)` over all the leaves of `homes`, which will search `tree`.

    `kept` is how many neighbours each row keeps in a heap, which adds to its cost.
    """
    n_leaves, width, _ = homes.coordinates.shape
    prunes = has_boxes(tree.points)
    rows_met = min(len(tree.order), LEAF * 2.0 ** min(width, 40) if prunes else math.inf)
    leaf_cost = LEAF * (20 + _HEAP_COST * kept + rows_met * pair_cost(tree.points) / 4)

    def run(span: tuple[int, int]) -> None:
        limits, spare = aligned_empty((2, LEAF), tree.coordinates.dtype)
        stack = np.empty(MOST_DEPTH, np.int64)
        kernel(Traversal(homes, tree, span, stack, limits, spare, job.signal), *args)

    job.map(run, spans(n_leaves, leaf_cost), n_leaves * leaf_cost)


# Sets of rows


@inline
def rows_of(tree: KDTree, leaf: int) -> int:
    """The lanes of a leaf that are in use."""
    count = len(tree.order) - leaf * LEAF
    return -1 if count >= LEAF else ~(-1 << count)


@inline
def take_lane(rows: int) -> tuple[int, int]:
    """The lowest lane of a set, and the set without it."""
    lane = simd.trailing_zeros(rows)
    return lane, rows ^ (1 << lane)


@inline
def as_word(a: Any, b: Any, c: Any, d: Any) -> int:
    return simd.bits(a) | simd.bits(b) << 16 | simd.bits(c) << 32 | simd.bits(d) << 48


@inline
def load_tile(values: Array, at: int) -> Any:
    """64 values."""
    a, b = load_run(values, at), load_run(values, at + LANES)
    return a, b, load_run(values, at + 2 * LANES), load_run(values, at + 3 * LANES)


@inline
def at_most(tile: Any, limit: float) -> int:
    return as_word(tile[0] <= limit, tile[1] <= limit, tile[2] <= limit, tile[3] <= limit)


@inline
def equal_to(tile: Any, value: float) -> int:
    return as_word(tile[0] == value, tile[1] == value, tile[2] == value, tile[3] == value)


@inline
def _least_of_four(tile: Any) -> Any:
    return simd.minimum(simd.minimum(tile[0], tile[1]), simd.minimum(tile[2], tile[3]))


@inline
def _as_lanes(word: int) -> Any:
    """The low 16 bits of `word` as a vector of booleans."""
    spread = simd.splat(np.int32(word))
    return (spread >> simd.lane_numbers(spread)) & 1 != 0


@inline
def least_lane(tile: Any, rows: int) -> int:
    """The lane among `rows`, which is not empty, with the least screened distance."""
    a = simd.where(_as_lanes(rows), tile[0], math.inf)
    b = simd.where(_as_lanes(rows >> 16), tile[1], math.inf)
    c = simd.where(_as_lanes(rows >> 32), tile[2], math.inf)
    d = simd.where(_as_lanes(rows >> 48), tile[3], math.inf)
    return simd.trailing_zeros(equal_to(tile, simd.lowest(_least_of_four((a, b, c, d)))) & rows)


# What the screen proves


@inline
def relative_error(coordinates: Array) -> float:
    """Twice the relative error of a coordinate; for float64, which has more steps, four times."""
    return 2.0**-23 if coordinates.itemsize == 4 else 2.0**-51


@inline
def slack_of(tree: KDTree, leaf: int) -> float:
    """The most that rounding coordinates can move a short distance from a row of this leaf."""
    coordinates, largest = tree.coordinates, 0.0
    width = coordinates.shape[1]
    for at in range(0, LEAF, LANES):
        sizes = run_of(coordinates, 0.0)
        for column in range(width):
            sizes += simd.absolute(load_run(coordinates, (leaf * width + column) * LEAF + at))
        largest = max(largest, simd.highest(simd.where(sizes < math.inf, sizes, 0.0)))
    return 1.01 * relative_error(coordinates) * largest + UNDERFLOW


@inline
def _screened_limit(tree: KDTree, raw: float, slack: float, sign: float) -> float:
    frame = tree.frame
    length = math.sqrt(raw) if tree.points.metric.reduction == SQUARES else max(raw, 0.0)
    length *= frame.scale * (frame.outer if sign > 0 else frame.inner)
    length += sign * (
        length * relative_error(tree.coordinates) * (tree.coordinates.shape[1] + 8) + slack
    )
    return min(length * abs(length) if frame.squares else length, NO_LIMIT)


@inline
def outer_limit(tree: KDTree, raw: float, slack: float) -> float:
    """A pair screened above this is more than `raw` apart."""
    return _screened_limit(tree, raw, slack, 1.0)


@inline
def inner_limit(tree: KDTree, raw: float, slack: float) -> float:
    """A pair of the tree's own rows screened at or below this is at most `raw` apart."""
    return min(_screened_limit(tree, raw, slack, -1.0), NO_LIMIT / 2)


@inline
def exact_distance(homes: KDTree, slot: int, tree: KDTree, other: int) -> float:
    """The raw distance from a slot of `homes` to a slot of `tree`."""
    return raw_distance(homes.points, homes.order[slot], tree.points, tree.order[other])


# Measuring


@inline
def _add_column(
    sums: Any, mine: Array, slot: int, theirs: Array, leaf: int, column: int, squares: bool
) -> Any:
    value = mine[np.uint64(slot >> 6), np.uint64(column), np.uint64(slot & 63)]
    tile = load_tile(theirs, (leaf * theirs.shape[1] + column) * LEAF)
    return tiles.add_to_four(sums, value, tile, squares)


@inline
def summed_tile(
    mine: Array, slot: int, theirs: Array, leaf: int, squares: bool, limit: float
) -> Any:
    """Screened distances from one slot to a leaf, given the two trees' coordinates.

    The sums stop short once they are all past `limit`.
    """
    width, zero, start = theirs.shape[1], run_of(theirs, 0.0), 0
    even = zero, zero, zero, zero
    while True:
        odd, stop = (zero, zero, zero, zero), min(start + _COLUMNS_A_CHECK, width)
        paired = stop & ~1 if _TWO_SUMS else start
        for column in range(start, paired, 2):
            even = _add_column(even, mine, slot, theirs, leaf, column, squares)
            odd = _add_column(odd, mine, slot, theirs, leaf, column + 1, squares)
        for column in range(paired, stop):
            even = _add_column(even, mine, slot, theirs, leaf, column, squares)
        if _TWO_SUMS:
            even = even[0] + odd[0], even[1] + odd[1], even[2] + odd[2], even[3] + odd[3]
        if stop == width or not simd.bits(_least_of_four(even) <= limit):
            return even
        start = stop


@inline
def screen(walk: Traversal, slot: int, leaf: int) -> Any:
    """The tile of screened distances from a slot of `homes` to a leaf of `tree`.

    If they are all past that row's limit, they may be given as any values past it.
    """
    homes, tree, spare = walk.homes, walk.tree, walk.spare
    if tree.frame.byte_scale:
        steps = math.sqrt(walk.limits[slot & 63]) * tree.frame.byte_scale
        if all_beyond(homes.sketches, slot, tree.sketches, leaf, steps):
            far = run_of(spare, math.inf)
            return far, far, far, far
    if not len(tree.packed.ids):
        limit, squares = walk.limits[slot & 63], tree.frame.squares
        return summed_tile(homes.coordinates, slot, tree.coordinates, leaf, squares, limit)
    for at in range(0, LEAF, tiles.LANES):
        if tree.points.metric.reduction == LOOKUP:  # No CPU sees reads from 64 rows coming.
            matrix, row = homes.points.rows, homes.points.ids[homes.order[slot]]
            simd.prefetch(matrix, row * matrix.shape[1] + tree.packed.ids[leaf * LEAF + at] + LEAF)
        raw = tiles.general_block(homes.points, homes.order[slot], tree.packed, leaf * LEAF + at)
        raw = simd.where(raw < math.inf, simd.minimum(raw, NO_LIMIT), raw)
        simd.store(spare, at, simd.convert(raw, spare))
    return load_tile(spare, 0)


@inline
def _outside(values: Any, low: float, high: float) -> Any:
    return values - simd.minimum(simd.maximum(values, low), high)


@inline
def _rows_near_box(walk: Traversal, home: int, wanted: int, node: int) -> int:
    """Those `wanted` rows of a home leaf that are within their limits of a node's box."""
    coordinates, boxes, squares = walk.homes.coordinates, walk.tree.boxes, walk.tree.frame.squares
    width, start = coordinates.shape[1], 0
    a = b = c = d = run_of(boxes, 0.0)
    while wanted and start < width:
        for column in range(start, min(start + _COLUMNS_A_CHECK, width)):
            low, high = boxes[node, LOW, column], boxes[node, HIGH, column]
            p, q, r, s = load_tile(coordinates, (home * width + column) * LEAF)
            a = tiles.add_difference(a, _outside(p, low, high), squares)
            b = tiles.add_difference(b, _outside(q, low, high), squares)
            c = tiles.add_difference(c, _outside(r, low, high), squares)
            d = tiles.add_difference(d, _outside(s, low, high), squares)
        p, q, r, s = load_tile(walk.limits, 0)
        wanted, start = wanted & as_word(a <= p, b <= q, c <= r, d <= s), start + _COLUMNS_A_CHECK
    return wanted


@inline
def children(homes: KDTree, slot: int, tree: KDTree, node: int) -> tuple[int, int]:
    """A node's children, the one on the side of a slot of `homes` last, as a stack wants them."""
    right, column = right_child(tree.nodes, node), tree.nodes[node, COLUMN]
    if homes.coordinates[slot >> 6, column, slot & 63] <= tree.boxes[node + 1, HIGH, column]:
        return right, node + 1
    return node + 1, right


@inline
def visit_node(walk: Traversal, home: int, wanted: int, depth: int) -> tuple[int, int, int]:
    """Take the top node off the stack, for those `wanted` rows of a home leaf that reach its box.

    Return the stack's new depth, and a leaf with the rows to measure against it, if any.
    """
    homes, tree, stack, node = walk.homes, walk.tree, walk.stack, walk.stack[depth - 1]
    if stopped(walk.signal):
        return 0, 0, 0
    rows = _rows_near_box(walk, home, wanted, node)
    if not rows or is_leaf(tree.nodes, node):
        return depth - 1, tree.nodes[node, FIRST], rows
    slot = home * LEAF + simd.trailing_zeros(rows)
    stack[depth - 1], stack[depth] = children(homes, slot, tree, node)
    return depth + 1, 0, 0
