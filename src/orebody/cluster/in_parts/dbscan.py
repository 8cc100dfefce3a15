"""Exact DBSCAN on rows in parts, by cutting space into tiles.

After He, Tan, Luo, Feng and Fan, "MR-DBSCAN" (2014). A tile gets its own rows and those within
2 eps of it. Every row within eps of the tile then has its whole neighbourhood there, so the local
steps of `cluster.dbscan` settle the tile's own rows with no exchange. Rows farther out may be
missed as cores, but are never wrongly taken for them, so every local link is a true one. Only the
cores near a cut are gathered, to join the local clusters that share one.

The rows cross the network once. Borders grow with the dimension, so this is for few columns.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from orebody._base.arrays import Array, generator
from orebody._base.checks import real_number, whole_number
from orebody._base.errors import InputError, LimitError
from orebody._base.parallel.threads import Job
from orebody.cluster.common.numbering import first_rows
from orebody.cluster.common.union_find import number_sets, unite_pairs
from orebody.cluster.dbscan.fit import label_points
from orebody.cluster.dbscan.result import POINT_TYPES, place
from orebody.cluster.in_parts.centres import points_of
from orebody.distance.metrics import Points, concatenate_points, subset
from orebody.distance.neighbours.search import RowIndex
from orebody.distance.spaces import Space, metric_name
from orebody.distributed.data.arrays import Matrix, OpenMatrix
from orebody.distributed.runtime.lazy import LazyPartitions, part_bytes

_METRICS = ("euclidean", "sqeuclidean", "manhattan", "chebyshev", "minkowski")
_SAMPLED_PER_TILE = 500
_MOST_GROWTH = 16  # Of a tile's rows with its border, over the rows aimed for.
_IN_MEMORY = "Fit a sample that fits in memory, or use KMeans, which runs in parts."


class Box(NamedTuple):
    """The rows with `low <= row < high` in every column."""

    low: Array
    high: Array

    def grow(self, margin: float) -> "Box":
        """Moved out by `margin`, or in by a negative one, and a little further for rounding."""
        low, high = self.low - margin, self.high + margin
        for _ in range(2):
            low, high = np.nextafter(low, -margin * np.inf), np.nextafter(high, margin * np.inf)
        return Box(low, high)

    def holds(self, rows: Array) -> Array:
        inside = np.ones(len(rows), bool)
        for column, low, high in zip(rows.T, self.low, self.high, strict=True):
            inside &= (column >= low) & (column < high)
        return inside


class _Tile(NamedTuple):
    """A tile's own rows, and the cores that decide them."""

    ids: Array
    labels: Array  # Each own row's local cluster, or -1.
    is_core: Array
    cores: Points
    core_labels: Array
    is_shared: Array  # For each core, whether another tile may have it too.


def _boxes(sample: Array, count: int, margin: float) -> list[Box]:
    """About `count` boxes with equal shares of the sample, each cut where few rows lie near."""
    infinite = np.full(sample.shape[1], np.inf)
    boxes, pending = [], [(Box(-infinite, infinite), sample, count)]
    while pending:
        box, rows, wanted = pending.pop()
        cuts = np.sort(rows, axis=0)[len(rows) * (wanted // 2) // wanted]
        near = np.where((rows < cuts).any(0), (np.abs(rows - cuts) <= margin).sum(0), np.inf)
        if wanted == 1 or near.min() == np.inf:
            boxes.append(box)
            continue
        is_cut = np.arange(len(cuts)) == near.argmin()
        below = rows[:, near.argmin()] < cuts[near.argmin()]
        lower = box._replace(high=np.where(is_cut, cuts, box.high))
        upper = box._replace(low=np.where(is_cut, cuts, box.low))
        pending += [(lower, rows[below], wanted // 2), (upper, rows[~below], wanted - wanted // 2)]
    return boxes


def _tiles(matrix: Matrix, margin: float) -> list[Box]:
    n, d = matrix.shape
    aim = max(1, part_bytes() // (8 * (d + 1)))
    count = max(math.ceil(n / aim), min(len(matrix.parts), 8))
    size = min(n, _SAMPLED_PER_TILE * count)
    drawn = generator(0, "DBSCAN tiles").choice(n, size, replace=False)
    sample = matrix.take(drawn).astype(np.float64)
    boxes = _boxes(sample, count, margin)
    fullest = max(np.count_nonzero(box.grow(margin).holds(sample)) for box in boxes) * n // size
    if fullest > _MOST_GROWTH * aim:
        raise LimitError(
            f"With its border, one tile of space would hold about {fullest:,} rows, and the limit "
            f"is {_MOST_GROWTH * aim:,}: eps is large for data in {d} dimensions. {_IN_MEMORY}"
        )
    return boxes


def _split_by_tile(points: Points, boxes: list[Box]) -> list[Points]:
    return [subset(points, np.flatnonzero(box.holds(points.rows))) for box in boxes]


def _cluster(routed: list[Points], box: Box, eps: float, min_samples: int, margin: float) -> _Tile:
    points = concatenate_points(routed)
    with Job("Finding dense regions", 1) as job:
        labels, is_core = label_points(points, eps, None, min(min_samples, 2**62), job)
    cores = subset(points, is_core.nonzero()[0])
    own, is_shared = box.holds(points.rows), ~box.grow(-margin).holds(cores.rows)
    return _Tile(points.ids[own], labels[own], is_core[own], cores, labels[is_core], is_shared)


def _summarise_tile(tile: _Tile) -> tuple[Array, Array, Array, Array]:
    """Each local cluster's size and first row; and the shared cores with their labels."""
    count = int(tile.core_labels.max(initial=-1)) + 1
    first = np.append(tile.ids, np.iinfo(np.int64).max)[first_rows(tile.labels, count)]
    sizes = np.bincount(tile.labels + 1, minlength=count + 1)[1:]
    return sizes, first, tile.cores.ids[tile.is_shared], tile.core_labels[tile.is_shared]


def _final_numbers(summaries: list[tuple[Array, Array, Array, Array]]) -> list[Array]:
    """For each tile, its local clusters' final numbers, and then -1 for noise."""
    sizes, firsts, ids, labels = zip(*summaries, strict=True)
    starts = np.cumsum([0, *map(len, sizes)])
    linked = np.concatenate([own + start for own, start in zip(labels, starts, strict=False)])
    _, once, inverse = np.unique(np.concatenate(ids), return_index=True, return_inverse=True)
    clusters = np.arange(starts[-1])
    unite_pairs(clusters, linked, linked[once][inverse])
    count = number_sets(clusters)
    first = np.full(count, np.iinfo(np.int64).max)
    np.minimum.at(first, clusters, np.concatenate(firsts))
    order = np.lexsort((first, -np.bincount(clusters, np.concatenate(sizes), count)))
    return [np.append(own, -1) for own in np.split(np.argsort(order)[clusters], starts[1:-1])]


def _assignments(tile: _Tile, numbers: Array) -> Array:
    """Rows of id, label and whether a core. A tile's ids ascend, as its parts came in order."""
    return np.column_stack([tile.ids, numbers[tile.labels], tile.is_core])


def _by_part(assignments: Array, starts: Array) -> list[Array]:
    cuts = assignments[:, 0].searchsorted(starts[1:-1])
    return [own.copy() for own in np.split(assignments, cuts)]


def _in_order(shares: list[Array]) -> tuple[Array, Array]:
    ids, labels, is_core = np.concatenate(shares).T
    order = np.empty_like(ids)
    order[ids - ids.min()] = np.arange(len(ids))
    return labels[order], is_core[order] > 0


def _types(part: tuple[Array, Array]) -> Array:
    return POINT_TYPES[part[1].view(np.int8) + (part[0] >= 0)]


def _core_rows(part: tuple[Array, Array], first_row: int) -> Array:
    return first_row + np.flatnonzero(part[1])


def _label_by_cores(points: Points, cores: Points, labels: Array, eps: float) -> Array:
    return place(points, RowIndex(cores), labels, eps, n_jobs=1)[0]


def _label_in_tile(tile: _Tile, asked: tuple[Points, Array], eps: float) -> Array:
    """The labels of new points in a tile, given its local clusters' final numbers."""
    points, numbers = asked
    return numbers[_label_by_cores(points, tile.cores, tile.core_labels, eps)]


def _new_assignments(pair: list[Any], numbers: Array, eps: float) -> Array:
    """As `_assignments`, for the new points that were routed to a tile."""
    tile, points = pair[0], concatenate_points(pair[1])
    labels = _label_in_tile(tile, (points, numbers), eps)
    return np.column_stack([points.ids, labels, np.zeros_like(labels)])


def _in_parts_of(matrix: Matrix, assignments: LazyPartitions[Array]) -> LazyPartitions[Any]:
    """The tiles' assignments, back where their rows came from."""
    return assignments.regroup(_by_part, len(matrix.parts), matrix.starts).map(_in_order)


@dataclass
class TiledClusters:
    """A DBSCAN clustering whose cores stay in their tiles."""

    eps: float
    space: Space
    matrix: Matrix
    boxes: list[Box]
    tiles: LazyPartitions[_Tile]
    numbers: list[Array]
    assignments: LazyPartitions[tuple[Array, Array]]

    @cached_property
    def labels(self) -> Any:
        return self.matrix.per_row(self.assignments.map(itemgetter(0)), np.int64)

    @cached_property
    def point_types(self) -> Any:
        return self.matrix.per_row(self.assignments.map(_types), POINT_TYPES.dtype)

    @cached_property
    def core_rows(self) -> Any:
        parts = self.assignments.map_each(_core_rows, self.matrix.starts[:-1].tolist())
        return self.matrix.per_row(parts, np.int64, heights=parts.collect(len))

    def assign(self, X: Any, n_jobs: int | None = None) -> tuple[Array]:
        """The cluster of each row in memory, from the tile that it lies in."""
        points = self.space.points(X)
        rows = [np.flatnonzero(box.holds(points.rows)) for box in self.boxes]
        asked = [tile for tile, own in enumerate(rows) if len(own)]
        extras = [(subset(points, rows[tile]), self.numbers[tile]) for tile in asked]
        found = self.tiles.only(asked).map_each(_label_in_tile, extras, self.eps).gather()
        labels = np.empty(len(points.ids), np.int64)
        labels[np.concatenate(rows)] = np.concatenate(found)
        return (labels,)

    def labels_of(self, matrix: Matrix) -> LazyPartitions[Array]:
        """`assign` for rows in parts, which go to their tiles and back."""
        if type(matrix.parts) is not type(self.tiles):
            raise InputError(
                "These clusters and X must both be on the Dask cluster, or both on this machine. "
                "Pass X in the form that was fitted, or in memory."
            )
        points = matrix.parts.map(points_of, self.space)
        routed = points.regroup(_split_by_tile, len(self.boxes), self.boxes)
        assignments = self.tiles.beside(routed).map_each(_new_assignments, self.numbers, self.eps)
        return _in_parts_of(matrix, assignments).map(itemgetter(0))


def labels_in_parts(model: Any, matrix: Matrix) -> Any:
    """The cluster of each new row in parts, by a model that was fitted in memory or in parts."""
    if (metric := model.space.metric) in ("gower", "precomputed"):
        raise InputError(f"With metric={metric!r}, DBSCAN predicts only for rows in memory.")
    if isinstance(model, TiledClusters):
        return matrix.per_row(model.labels_of(matrix), np.int64)
    known = model.cores, model.core_labels, model.eps
    points = matrix.parts.map(points_of, model.space)
    return matrix.per_row(points.map(_label_by_cores, *known), np.int64)


def dbscan_in_parts(
    open_rows: OpenMatrix,
    weights: Any,
    eps: Any,
    min_samples: int,
    metric: str,
    p: float | None,
    explain: bool,
) -> TiledClusters:
    metric = metric_name(metric, p=p)
    unsupported = {
        f"metric={metric!r}": metric.partition(":")[0] not in _METRICS,
        "eps='auto'": isinstance(eps, str),
        "sample_weight": weights is not None,
        "explain=True": explain,
    }
    for option in filter(unsupported.get, unsupported):
        raise InputError(f"DBSCAN with {option} cannot run on data in parts. {_IN_MEMORY}")
    eps = real_number("eps", eps, above=True)
    min_samples = whole_number("min_samples", min_samples)
    margin = 2 * (1 + 1e-9) * (math.sqrt(eps) if metric == "sqeuclidean" else eps)
    with (matrix := open_rows()).job:
        space, boxes = Space(metric, matrix.shape[1]), _tiles(matrix, margin)
        grown = [box.grow(margin) for box in boxes]
        routed = matrix.parts.map(points_of, space).regroup(_split_by_tile, len(boxes), grown)
        tiles = routed.map_each(_cluster, boxes, eps, min_samples, margin).keep()
        numbers = _final_numbers(tiles.collect(_summarise_tile))
        assignments = _in_parts_of(matrix, tiles.map_each(_assignments, numbers))
    return TiledClusters(eps, space, matrix, boxes, tiles, numbers, assignments)
