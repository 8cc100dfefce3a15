"""DBSCAN on a grid, for crowded rows in up to three dimensions.

After Gan and Tao, "DBSCAN revisited: mis-claim, un-fixability, and approximation", SIGMOD (2015).
Cells are so small that rows in the same cell, or in two that share a face, are surely neighbours.
Counting rows per cell then settles the crowded bulk in O(n) time, without one distance. Unlike the
paper, the rows that it leaves in doubt go to `tree`, which has no quadratic case for two crowded
cells that nearly touch.

The grid covers most rows, not all. The others fall into its outermost cells, the *rim*, about
which nothing is assumed.
"""

import math
from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.compile.jit import kernel
from orebody._base.parallel.partitions import spans
from orebody._base.parallel.threads import Job
from orebody.cluster.common.union_find import number_sets, unite_pairs
from orebody.cluster.dbscan.tree import label_on_tree
from orebody.distance.metrics import SQUARES, Points, subset
from orebody.distance.neighbours.kdtree import has_boxes

_MOST_COLUMNS = 3
_ROWS_WORTH_A_GRID = 50_000
_FEWEST_ROWS_A_CELL = 2  # On average. With fewer, the tree alone is quicker.
_SAMPLE_ROWS = 1000
_MARGIN = 1e-6  # Far more than rounding can move a row, as a share of a cell.


class CellGrid(NamedTuple):
    corner: Array
    side: float
    shape: Array  # Cells along each column, the rim included.
    radius: int  # A row's neighbours are at most this many cells away along each column.


def fitting_grid(points: Points, reach: float) -> CellGrid | None:
    """The grid for a raw `reach`, if the points are crowded enough to gain from one."""
    n, width = len(points.ids), points.rows.shape[1]
    if n < _ROWS_WORTH_A_GRID or width > _MOST_COLUMNS or not has_boxes(points) or not reach:
        return None
    length = math.sqrt(reach) if points.metric.reduction == SQUARES else reach
    # Of two cells that share a face, in cells. A high p is rounded down, so that 2**p is finite.
    diagonal = float(np.linalg.norm([2] + [1] * (width - 1), min(points.metric.p, 1000)))
    side = length / diagonal * (1 - _MARGIN)
    low, high = np.quantile(points.rows[:: n // _SAMPLE_ROWS + 1], [0.01, 0.99], axis=0)
    with np.errstate(all="ignore"):
        shape = np.ceil(1.4 * (high - low) / side) + 3
        if not shape.prod() * _FEWEST_ROWS_A_CELL <= n:
            return None
    return CellGrid(low - 0.2 * (high - low), side, shape.astype(np.int64), int(diagonal) + 1)


def label_on_grid(
    points: Points, grid: CellGrid, reach: float, weights: Array | None, enough: int, job: Job
) -> tuple[Array, Array]:
    """As `label_on_tree`."""
    n, width = points.rows.shape
    cells, inside = np.empty(n, np.int64), np.pad(np.ones(grid.shape - 2, bool), 1)
    job.map(lambda span: _locate(points.rows, grid, span, cells), spans(n, width), n * width)

    def per_cell(values: Array | None) -> Array:
        return np.bincount(cells, values, inside.size).reshape(inside.shape)

    counts = per_cell(None)
    occupied, held = counts > 0, (counts if weights is None else per_cell(weights)) * inside
    beside = sum(np.roll(held, step, axis) for axis in range(width) for step in (-1, 1))
    all_cores = occupied & inside & (held + beside >= enough)
    if weights is not None:
        all_cores &= per_cell(weights == 0) == 0
    regions, n_regions = _regions(all_cores)

    # A row is settled if every cell that could hold a neighbour is in its own region, or empty.
    highest = _highest_near(np.where(occupied & ~all_cores, n_regions, regions), grid.radius)
    lowest = -_highest_near(-np.where(occupied, regions, n_regions), grid.radius)
    rows = np.flatnonzero((highest != lowest).take(cells))
    own_regions, is_core = regions.take(cells[rows]), np.ones(n, bool)
    found, known = rows, own_regions >= 0
    if len(rows):
        shares = None if weights is None else weights[rows]
        doubtful = subset(points, rows)
        found, is_core[rows] = label_on_tree(doubtful, reach, shares, enough, job, known)

    # The sets to unite are the grid's regions, and then the tree's clusters.
    found = np.where(found < 0, -1, found + n_regions)
    clusters = np.arange(found.max(initial=n_regions - 1) + 1)
    unite_pairs(clusters, own_regions[known].astype(np.int64), found[known])
    number_sets(clusters)
    clusters = np.append(clusters, -1)
    labels = clusters.take(regions).take(cells)
    labels[rows] = clusters[found]
    return labels, is_core


def _regions(chosen: Array) -> tuple[Array, int]:
    """A number for each chosen cell, shared across faces, or else -1; and how many there are."""
    ranks = np.cumsum(chosen).reshape(chosen.shape) - 1
    parents = np.arange(ranks.flat[-1] + 1)
    for axis in range(chosen.ndim):
        touching = chosen & np.roll(chosen, 1, axis)
        unite_pairs(parents, ranks[touching], np.roll(ranks, 1, axis)[touching])
    count, regions = number_sets(parents), np.full(chosen.shape, -1, np.int32)
    regions[chosen] = parents
    return regions, count


def _highest_near(values: Array, radius: int) -> Array:
    """Overwrite each cell with the highest value within `radius` cells along every column."""
    for axis in range(values.ndim):
        along = np.moveaxis(values, axis, 0)
        for _ in range(radius):
            pairs = np.maximum(along[:-1], along[1:])
            along[0], along[-1] = pairs[0], pairs[-1]
            np.maximum(pairs[:-1], pairs[1:], out=along[1:-1])
    return values


@kernel
def _locate(rows: Array, grid: CellGrid, span: tuple[int, int], cells: Array) -> None:
    for i in range(span[0], span[1]):
        cell = 0
        for column in range(rows.shape[1]):
            place = (rows[i, column] - grid.corner[column]) / grid.side + 1.0
            cell = cell * grid.shape[column] + int(min(max(place, 0.0), grid.shape[column] - 1.0))
        cells[i] = cell
