"""DBSCAN's steps on a grid, for crowded rows in up to three dimensions.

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
from orebody._base.compile.jit import lean_kernel
from orebody._base.parallel.partitions import spans
from orebody._base.parallel.threads import Job
from orebody.cluster.common.union_find import number_sets, unite_pairs
from orebody.cluster.dbscan import tree
from orebody.distance.metrics import SQUARES, Points, subset
from orebody.distance.neighbours.kdtree import build_tree, has_boxes

_MOST_COLUMNS = 3
_ROWS_WORTH_A_GRID = 50_000
_FEWEST_ROWS_A_CELL = 6  # On average. With fewer, the tree alone is quicker.
_SAMPLE_ROWS = 1000
_MARGIN = 1e-6  # Far more than rounding can move a row, as a share of a cell.


class Grid(NamedTuple):
    corner: Array
    side: float
    shape: Array  # Cells along each column, the rim included.
    radius: int  # A row's neighbours are at most this many cells away along each column.


def fitting_grid(points: Points, reach: float) -> Grid | None:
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
    return Grid(low - 0.2 * (high - low), side, shape.astype(np.int64), int(diagonal) + 1)


def neighbour_weights(
    points: Points, grid: Grid, reach: float, weights: Array | None, enough: int, job: Job
) -> Array:
    """As `tree.neighbour_weights`."""
    cells, inside = _cells(points, grid, job), _inside(grid)
    counts = _per_cell(grid, cells)
    held = (counts if weights is None else _per_cell(grid, cells, weights)) * inside
    beside = sum(np.roll(held, step, axis) for axis in range(held.ndim) for step in (-1, 1))
    sure = np.minimum((held + beside) * inside, enough)
    totals = sure.astype(np.int64).take(cells)
    rows = np.flatnonzero(_around(grid, (sure < enough) & (counts > 0)).take(cells))
    if len(rows):
        chosen, doubtful = None if weights is None else weights[rows], subset(points, rows)
        counted = tree.neighbour_weights(build_tree(doubtful, job), reach, chosen, enough, job)
        totals[rows] = np.maximum(totals[rows], counted)
    return totals


def components(points: Points, grid: Grid, reach: float, job: Job) -> Array:
    """As `tree.components`."""
    cells = _cells(points, grid, job)
    occupied = _per_cell(grid, cells) > 0
    regions, n_regions = _regions(occupied & _inside(grid))
    # A cell is in doubt if a neighbour could be in another region, or on the rim.
    highest = _around(grid, np.where(occupied & (regions < 0), n_regions, regions))
    lowest = -_around(grid, -np.where(occupied, regions, n_regions))
    rows = np.flatnonzero((highest != lowest).take(cells))

    # The sets to unite are the grid's regions, and then the tree's components of those rows.
    found = np.full(len(rows), n_regions)
    if len(rows):
        found += tree.components(build_tree(subset(points, rows), job), reach, job)
    sets = regions.take(cells)
    parents, in_region = np.arange(found.max(initial=n_regions - 1) + 1), sets[rows] >= 0
    unite_pairs(parents, sets[rows[in_region]], found[in_region])
    number_sets(parents)
    sets[rows] = found
    return parents.take(sets)


def near_any(points: Points, grid: Grid, others: Points, job: Job) -> Array:
    """The positions of those points that may be within the grid's reach of one of `others`."""
    occupied = _per_cell(grid, _cells(others, grid, job)) > 0
    return np.flatnonzero(_around(grid, occupied).take(_cells(points, grid, job)))


def _regions(occupied: Array) -> tuple[Array, int]:
    """A number for each occupied cell, shared across faces, or else -1; and how many there are."""
    ranks = np.cumsum(occupied).reshape(occupied.shape) - 1
    parents = np.arange(ranks.flat[-1] + 1)
    for axis in range(occupied.ndim):
        touching = occupied & np.roll(occupied, 1, axis)
        unite_pairs(parents, ranks[touching], np.roll(ranks, 1, axis)[touching])
    count, regions = number_sets(parents), np.full(occupied.shape, -1)
    regions[occupied] = parents
    return regions, count


def _inside(grid: Grid) -> Array:
    return np.pad(np.ones(grid.shape - 2, bool), 1)


def _per_cell(grid: Grid, cells: Array, weights: Array | None = None) -> Array:
    return np.bincount(cells, weights, grid.shape.prod()).reshape(grid.shape)


def _around(grid: Grid, values: Array) -> Array:
    """For each cell, the highest value in any that a neighbour could be in."""
    values = values.copy()
    for axis in range(values.ndim):
        along = np.moveaxis(values, axis, 0)
        for _ in range(grid.radius):
            np.maximum(along[1:], along[:-1], out=along[1:])
            np.maximum(along[:-1], along[1:], out=along[:-1])
    return values


def _cells(points: Points, grid: Grid, job: Job) -> Array:
    cells, row_cost = np.empty(len(points.ids), np.int64), len(grid.shape)
    job.map(
        lambda span: _locate(points.rows, grid, span, cells),
        spans(len(cells), row_cost),
        len(cells) * row_cost,
    )
    return cells


@lean_kernel
def _locate(rows: Array, grid: Grid, span: tuple[int, int], cells: Array) -> None:
    for i in range(span[0], span[1]):
        cell = 0
        for column in range(rows.shape[1]):
            place = (rows[i, column] - grid.corner[column]) / grid.side + 1.0
            cell = cell * grid.shape[column] + int(min(max(place, 0.0), grid.shape[column] - 1.0))
        cells[i] = cell
