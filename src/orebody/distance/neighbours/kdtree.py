"""A k-d tree whose leaves are vector tiles.

Friedman, Bentley and Finkel, "An algorithm for finding best matches in logarithmic expected time",
ACM TOMS 3 (1977). Building takes O(n d log n) time and O(n d) memory.

It departs from the paper in two ways. A leaf holds 64 rows, column by column, so a set of them is
one 64-bit word, and in many dimensions, where few boxes can be skipped, a search becomes a plain
tiled scan. And its coordinates are rounded to float32: they only screen pairs, with a margin for
that rounding, and `metrics.raw_distance` settles whatever the screen cannot (see `leaves`).
Where groups lie so far apart that float32 would blur each one, the tree keeps float64.

Wide Euclidean rows are first turned onto their principal axes. Boxes then fit them closely, and the
first few columns of a sum rule out most leaves.

Chebyshev and Minkowski distances are screened by the Euclidean distance, which bounds them. Metrics
that are not norms have no boxes: their trees keep the given order and prune nothing, which lets the
same searches serve them.
"""

import math
from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array, aligned_empty
from orebody._base.compile.jit import inline, kernel
from orebody._base.parallel.blas import serial_blas
from orebody._base.parallel.signals import stopped
from orebody._base.parallel.threads import Job
from orebody._base.simd.compress import store_lanes
from orebody.distance.metrics import Points, subset
from orebody.distance.neighbours.sketches import byte_scale, sketch
from orebody.distance.tiles import EMPTY, Packed, pack, padded

LEAF = 64
LANES = 16
FIRST, STOP, COLUMN = range(3)  # The fields of a node.
LOW, HIGH = range(2)  # The corners of a box.

# Fitted coordinates are scaled to this many bits, and new ones clipped, so squares stay finite.
_SCALED_BITS = 40
_CLIP = 2.0**52
_SAMPLE_ROWS = 255
_ROWS_WORTH_FLOAT64 = 2000  # Fewer are quick to search even through a blurred screen.
_BLUR = 2.0**-25  # Of a coordinate. On far blobs, float64 paid once this passed the rows' spacing.
_ROWS_WORTH_SKETCHES = 500
# A ball round a cube has 17 times its volume in 6 columns, and 250 times in 10.
_MOST_COLUMNS_FOR_OTHER_NORMS = 6
MOST_DEPTH = 64
NO_AXES = np.empty((0, 0))
_CELLS_A_STEP = 2**15  # So many coordinates stay in the cache while they are worked out.
_MOST_COLUMNS_UNTURNED = 12  # In so few, boxes along the given axes still rule out most leaves.
_ROWS_WORTH_TURNING = 32  # For each column; a turn then costs a few hundredths of a full scan.
_NOTHING_PACKED = Packed(np.empty((0, 0, 0)), np.empty(0, np.int64))


class TreeFrame(NamedTuple):
    """How rows become a tree's coordinates: `(row - origin) * scale`, turned onto any `axes`."""

    origin: Array
    scale: float  # A power of two.
    axes: Array  # Orthonormal rows, or NO_AXES.
    itemsize: int  # Of a coordinate: 4 or 8 bytes.
    byte_scale: float  # From coordinates to `sketches`, or 0.
    squares: bool  # The screen sums squared differences, not absolute ones.
    inner: float  # The least and the most that the screen's norm can be, over the metric's.
    outer: float


class KDTree(NamedTuple):
    """Points in leaf order. A *slot* is a place in that order; leaf `b` starts at `b * LEAF`.

    Nodes are numbered depth first from the root, 0, so a node's left child follows it.
    """

    points: Points
    order: Array  # int32 per slot: the position in `points`.
    coordinates: Array  # (leaf, column, lane); infinite in unused slots.
    nodes: Array  # int32 (node, field): its FIRST and STOP leaves, and the COLUMN that splits it.
    boxes: Array  # (node, corner, column).
    frame: TreeFrame
    sketches: Array  # Empty unless rows are wide.
    packed: Packed  # Empty unless the metric has no boxes.


def has_boxes(points: Points) -> bool:
    """Whether a tree can prune searches under this metric."""
    p = points.metric.p
    return p in (1, 2) or (p > 0 and points.rows.shape[1] <= _MOST_COLUMNS_FOR_OTHER_NORMS)


def choose_frame(points: Points) -> TreeFrame:
    """A frame centred on a typical row, where float32 is finest, whatever outliers there are."""
    rows, p = points.rows, points.metric.p
    if not has_boxes(points):
        return TreeFrame(np.zeros(1), 1.0, NO_AXES, 4, 0.0, False, 1.0, 1.0)
    (n, width), sample = rows.shape, rows[:: len(rows) // _SAMPLE_ROWS + 1]
    ranked = np.sort(sample, axis=0)
    origin, itemsize = ranked[len(ranked) // 2], 4
    if n >= _ROWS_WORTH_FLOAT64:
        # The wider half of a column's gaps may lie between groups, not within one.
        gaps = np.sort(np.diff(ranked, axis=0), axis=0)[::-1]
        is_narrow = 2 * np.arange(len(gaps))[:, None] >= np.count_nonzero(gaps, axis=0)
        spacing = gaps.sum(axis=0, where=is_narrow).max() / n ** (1 / width)
        itemsize = 8 if 0 < spacing < np.abs(rows[::37] - origin).max() * _BLUR else 4
    _, bits = math.frexp(float(rows.max() - rows.min()))
    scale, inner, outer = 2.0 ** (_SCALED_BITS - bits), 1.0, 1.0
    if p not in (1, 2):  # The Euclidean norm is within this factor of the p-norm (Hölder).
        factor = width ** (0.5 - 1 / p)
        inner, outer = min(factor, 1.0) * (1 - 1e-12), max(factor, 1.0) * (1 + 1e-12)
    offsets, axes = (sample - origin) * scale, NO_AXES
    # A turn rounds more than the margin of a float64 screen allows.
    if p == 2 and itemsize == 4 and _MOST_COLUMNS_UNTURNED < width <= n / _ROWS_WORTH_TURNING:
        with serial_blas():
            axes = np.linalg.eigh(np.cov(offsets.T))[1].T[::-1].copy()
            offsets = offsets @ axes.T
    to_bytes = byte_scale(offsets) if p != 1 and n >= _ROWS_WORTH_SKETCHES else 0.0
    return TreeFrame(origin, scale, axes, itemsize, to_bytes, p != 1, inner, outer)


def build_tree(points: Points, job: Job, frame: TreeFrame | None = None) -> KDTree:
    """The tree of one or more points. Two trees can be searched together if they share a frame."""
    frame = frame or choose_frame(points)
    n, width = len(points.ids), len(frame.origin)
    n_leaves = padded(n, LEAF) // LEAF

    # One row for each column, and a last for the order; splitting moves them all as integers.
    work = aligned_empty((width + 1, n_leaves * LEAF), f"i{frame.itemsize}")
    keys = work.view(f"f{frame.itemsize}")
    keys[:, n:], work[width, :n] = np.inf, np.arange(n, dtype=np.int32)
    rows = points.rows if has_boxes(points) else np.zeros((n, 1))
    _write_coordinates(rows, frame, keys[:width, :n], job)

    nodes = np.zeros((2 * n_leaves - 1, 3), np.int32)
    nodes[0, STOP] = n_leaves
    _split_all(keys, work, nodes, n, job)

    coordinates = aligned_empty((n_leaves, width, LEAF), keys.dtype)
    boxes = np.empty((len(nodes), 2, width), keys.dtype)
    _fill_leaves(keys, nodes, coordinates, boxes)
    order = work[width, :n].astype(np.int32)
    packed = _NOTHING_PACKED
    if not has_boxes(points):
        packed = pack(points, np.append(order, np.full(n_leaves * LEAF - n, EMPTY)))
    sketches = sketch(coordinates, frame.byte_scale)
    return KDTree(points, order, coordinates, nodes, boxes, frame, sketches, packed)


def in_leaf_order(tree: KDTree) -> KDTree:
    """The tree of a copy of its points in which a slot is a position, so near rows share caches."""
    positions = np.arange(len(tree.order), dtype=np.int32)
    return tree._replace(points=subset(tree.points, tree.order), order=positions)


def _write_coordinates(rows: Array, frame: TreeFrame, keys: Array, job: Job) -> None:
    """Write each row's coordinates as a column of `keys`."""
    step, is_turned = max(_CELLS_A_STEP // len(keys), LEAF), len(frame.axes) > 0

    def place(start: int) -> None:
        offsets = np.subtract(rows[start : start + step].T, frame.origin[:, None], order="C")
        offsets.clip(-_CLIP / frame.scale, _CLIP / frame.scale, out=offsets)
        offsets *= frame.scale
        keys[:, start : start + step] = frame.axes @ offsets if is_turned else offsets

    with serial_blas() if is_turned else nullcontext():
        job.map(place, range(0, len(rows), step), rows.size)


def _split_all(keys: Array, work: Array, nodes: Array, n: int, job: Job) -> None:
    """Split level by level until every thread has subtrees, then finish each of those."""

    def split(node: int, count: int) -> None:
        size = LEAF * leaves_under(node)
        spare, sides = np.empty(size + LANES, work.dtype), np.empty(size // LANES, np.int64)
        spares = spare, spare.view(keys.dtype), sides
        _split(keys, work, nodes, (node, node + count), n, spares, job.signal)

    def leaves_under(node: int) -> int:
        return int(nodes[node, STOP] - nodes[node, FIRST])

    level, level_cost = [0], n * (1 + 0.2 * len(keys))
    while len(level) < min(2 * (job.threads - 1), n // (2 * LEAF)):
        job.map(lambda node: split(node, 1), level, level_cost)
        level = [node + step for node in level for step in (1, (leaves_under(node) + 1) // 2 * 2)]
    job.map(lambda node: split(node, 2 * leaves_under(node) - 1), level, level_cost * math.log2(n))


@inline
def is_leaf(nodes: Array, node: int) -> bool:
    return nodes[node, STOP] - nodes[node, FIRST] == 1


@inline
def right_child(nodes: Array, node: int) -> int:
    return node + 2 * ((nodes[node, STOP] - nodes[node, FIRST] + 1) // 2)


@inline
def load_run(values: Array, at: int) -> Any:
    """16 values, whatever their width."""
    return simd.load_like(values, at, simd.splat(np.int32(0)))


@inline
def run_of(like: Array, value: float) -> Any:
    """16 copies of a value that float32 holds, in the type of an array."""
    return simd.convert(simd.splat(np.float32(value)), like)


@inline
def _most_varied(keys: Array, start: int, stop: int) -> int:
    """The column with the most variance, in eight runs of rows spread over the node."""
    best, most = 0, -1.0
    for column in range(len(keys) - 1):
        sums = squares = run_of(keys, 0.0)
        for run in range(8):
            at = column * keys.shape[1] + start + run * (stop - start - LANES) // 7
            apart = load_run(keys, at) - keys[column, start]
            sums, squares = sums + apart, simd.fma(apart, apart, squares)
        total = np.float64(simd.total(sums))
        variance = simd.total(squares) - total * total / (8 * LANES)
        if variance > most:
            best, most = column, variance
    return best


@inline
def _select(values: Array, count: int, rank: int) -> tuple[float, int]:
    """The value of a given rank, and how many of its copies come before it. Destroys `values`."""
    draw = count
    while True:
        draw = (draw * 1103515245 + 12345) & 0x7FFFFFFF
        pivot = values[draw * count >> 31]
        below = equal = kept = 0
        for at in range(0, count, LANES):
            run = load_run(values, at)
            below += simd.popcount(simd.bits(run < pivot))
            equal += simd.popcount(simd.bits(run == pivot))
        if below <= rank < below + equal:
            return pivot, rank - below
        for at in range(0, count, LANES):
            run = load_run(values, at)
            wanted = run < pivot if rank < below else run > pivot
            kept += store_lanes(values, kept, run, simd.bits(wanted))
        simd.store(values, kept, run_of(values, math.nan))  # No comparison counts these.
        count, rank = kept, rank if rank < below else rank - below - equal


@kernel
def _split(
    keys: Array,
    work: Array,
    nodes: Array,
    span: tuple[int, int],
    n: int,
    spares: tuple[Array, Array, Array],
    signal: Array,
) -> None:
    """Split each node of a span at its median. Rows keep their order on each side."""
    spare, spare_keys, sides = spares
    for node in range(span[0], span[1]):
        if is_leaf(nodes, node) or stopped(signal):
            continue
        first, stop, right = nodes[node, FIRST], nodes[node, STOP], right_child(nodes, node)
        middle = first + (right - node) // 2
        nodes[node + 1, FIRST], nodes[node + 1, STOP] = first, middle
        nodes[right, FIRST], nodes[right, STOP] = middle, stop
        start, size, n_left = first * LEAF, (stop - first) * LEAF, (middle - first) * LEAF
        column = nodes[node, COLUMN] = _most_varied(keys, start, min(start + size, n))

        key_start = column * keys.shape[1] + start
        for at in range(0, size, LANES):
            simd.store(spare_keys, at, load_run(keys, key_start + at))
        median, ties_left = _select(spare_keys, size, n_left)
        for run in range(size // LANES):
            values = load_run(keys, key_start + run * LANES)
            left, tied = simd.bits(values < median), simd.bits(values == median)
            while tied and ties_left:
                left |= tied & -tied
                tied, ties_left = tied & (tied - 1), ties_left - 1
            sides[run] = left
        for row in range(len(work)):
            _partition(work, row * work.shape[1] + start, size, sides, spare)


@inline
def _partition(work: Array, start: int, size: int, sides: Array, spare: Array) -> None:
    n_left = n_right = 0
    for run in range(size // LANES):
        values, left = load_run(work, start + run * LANES), sides[run]
        n_left += store_lanes(work, start + n_left, values, left)
        n_right += store_lanes(spare, n_right, values, ~left)
    for at in range(0, n_right, LANES):
        simd.store(work, start + n_left + at, load_run(spare, at))


@kernel
def _fill_leaves(keys: Array, nodes: Array, coordinates: Array, boxes: Array) -> None:
    width = coordinates.shape[1]
    for node in range(len(nodes) - 1, -1, -1):
        leaf, right = nodes[node, FIRST], right_child(nodes, node)
        for column in range(width):
            if is_leaf(nodes, node):
                lows, highs = run_of(keys, math.inf), run_of(keys, -math.inf)
                for at in range(0, LEAF, LANES):
                    run = load_run(keys, column * keys.shape[1] + leaf * LEAF + at)
                    simd.store(coordinates, (leaf * width + column) * LEAF + at, run)
                    lows = simd.minimum(lows, run)
                    highs = simd.where(run < math.inf, simd.maximum(highs, run), highs)
                low, high = simd.lowest(lows), simd.highest(highs)
            else:
                low = min(boxes[node + 1, LOW, column], boxes[right, LOW, column])
                high = max(boxes[node + 1, HIGH, column], boxes[right, HIGH, column])
            boxes[node, LOW, column], boxes[node, HIGH, column] = low, high
