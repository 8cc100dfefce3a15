"""One block's share of a k-means run: what is known of its rows, and the summaries it gives."""

import math
from abc import ABC, abstractmethod
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np

from orebody._base.arrays import Array, kernel_array
from orebody._base.parallel.memory import memory_budget
from orebody._base.parallel.partitions import LocalPartitions
from orebody._base.parallel.threads import STOP, Job
from orebody.cluster.common.blocks import RowBlock, add_arrays, concatenate_blocks, cut_into_blocks
from orebody.cluster.common.numbering import rows_by_cluster
from orebody.cluster.kmeans.assign import sparse
from orebody.cluster.kmeans.assign.dense import Tiles, assign_dense
from orebody.cluster.kmeans.assign.quantise import TILE, quantise_rows
from orebody.cluster.kmeans.assign.state import (
    Assignments,
    ClusterCosts,
    DenseRows,
    measure_costs,
    refresh_sums,
)
from orebody.cluster.kmeans.centroids import LANES, PackedCentroids, median_row
from orebody.cluster.kmeans.inputs import refuse_unsquarable
from orebody.distance.tiles import padded

Kept: TypeAlias = Literal["sums", "runners-up", "distances"]

_NOTHING = np.empty(0)
_UNSORTED_STEPS = 3  # Before then a quarter of the rows may move in a step, and unsort themselves.
_BOUNDS_COST = 100  # What a step costs however few centres are listed; see `_screen_cost`.
_MOST_UNSURE = 0.5  # Of the rows. Past it, measuring them takes several times as long as screening.
_CELL, _CROWDED = 1000, 1 / 32  # In steps of a grid; and the share of the rows that crowds a cell.
_WORTH_SPLITTING = 4e5  # Nanoseconds in a step.
_ENTRIES_PER_COLUMN = 20  # In a sparse block, at least.


def _screen_cost(k: int, d: int) -> int:
    """Vector operations to compare a vector of rows with every centre."""
    return k * (d // 2 + 3)


def _sort_cost(d: int) -> int:
    """The measured time to sort such rows and round them again, in the same unit."""
    return 500 + 40 * d


def kmeans_blocks(
    whole: RowBlock, k: int, job: Job, *, once: bool = False
) -> LocalPartitions[RowBlock]:
    """Blocks large enough that merging their k x d sums is a small part of a step.

    Rows that are read only `once` keep no sums, but cost more, since they must first be rounded.
    """
    n, d = whole.rows.shape
    if whole.is_dense:
        cost = 0.7 + d / 10 + once * (2 + d / 2) + _screen_cost(k, d) / 100
        least = TILE * (2 + k)
    else:
        entries = whole.rows.nnz / n + 1
        cost = 10 + entries * (1 + k / 10) + k
        n_blocks = 2 ** int(math.log2(max(whole.rows.nnz / (_ENTRIES_PER_COLUMN * d), 2)))
        least = TILE if once else -(-n // n_blocks)
    return cut_into_blocks(whole, job, cost, n if n * cost < _WORTH_SPLITTING else least)


class StepSums(NamedTuple):
    """The summary of a step."""

    sums: Array  # Of each cluster's rows, less the model's anchor if `anchored`.
    totals: Array  # [2, cluster]: weight, and rows that weigh anything.
    moved: float
    anchored: bool

    @classmethod
    def merge(cls, summaries: list[Self]) -> Self:
        sums, totals, moved, anchored = zip(*summaries, strict=True)
        return cls(add_arrays(sums), add_arrays(totals), sum(moved), anchored[0])


class RunSummary(NamedTuple):
    """The summary of a finished run; `farthest_rows` has each cluster's worst-served row."""

    totals: Array
    costs: Array
    utilities: Array
    residuals: Array
    farthest: Array
    farthest_rows: Any  # Dense or sparse.

    @classmethod
    def merge(cls, summaries: list[Self]) -> Self:
        if len(summaries) == 1:
            return summaries[0]
        *added, farthest, rows = zip(*summaries, strict=True)
        k = len(farthest[0])
        worst = np.argmax(farthest, 0) * k + np.arange(k)
        points = concatenate_blocks([RowBlock(own) for own in rows]).rows[worst]
        return cls(*map(add_arrays, added), np.max(farthest, 0), points)  # type: ignore[call-arg]


class Assigner(ABC):
    """A block with what is known of its rows. A fresh one gives the same summaries, more slowly.

    `keep` says what is wanted beside labels: the "sums" that steps need; "runners-up", which give
    `cluster_costs` its utilities; and each row's "distances" there.
    """

    def __init__(self, block: RowBlock, k: int, keep: tuple[Kept, ...]) -> None:
        (n, d), self.block, self.k, self._keep = block.rows.shape, block, k, keep
        self.assignments = Assignments(
            np.full(padded(n, TILE), -1, np.int32),
            np.zeros(n * ("runners-up" in keep), np.int32),
            np.zeros((k * ("sums" in keep), padded(d, LANES))),
            np.zeros((2, k)),
            np.zeros(k),
        )
        self._weights = _NOTHING if block.weights is None else kernel_array(block.weights)
        self._assigned_to: PackedCentroids | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy starts afresh, since it may be taken in the middle of a step."""
        return type(self), (self.block, self.k, self._keep)

    @abstractmethod
    def _assign(self, model: PackedCentroids) -> float:
        """Return the weight that moved, or NaN if a row is not finite."""

    @abstractmethod
    def cluster_costs(self, model: PackedCentroids) -> ClusterCosts: ...

    def restart(self, k: int, keep: tuple[Kept, ...]) -> Self:
        """An assigner for another run over the same rows."""
        return type(self)(self.block, k, keep)

    @property
    def known_labels(self) -> Array:
        """The labels at the last step."""
        return self.assignments.labels[: self.block.n_rows]

    def step(self, model: PackedCentroids) -> StepSums:
        """Give each row to its nearest centre."""
        if (previous := model.previous) and not (
            self._is_assigned_to(previous) or self._is_assigned_to(model)
        ):
            self.step(previous)
        moved = 0.0 if model is self._assigned_to else self._assign(model)
        if math.isnan(moved):
            refuse_unsquarable(self.block)
        self._assigned_to = model
        return StepSums(self.assignments.sums, self.assignments.totals, moved, self.block.is_dense)

    def labels(self, model: PackedCentroids) -> Array:
        self.step(model)
        return self.known_labels

    def summarise(self, model: PackedCentroids) -> RunSummary:
        measured = self.cluster_costs(model)
        rows = self.block.rows_at(measured.farthest_rows) if self.block.n_rows else model.centres
        return RunSummary(self.assignments.totals, *measured[:4], rows)

    def _is_assigned_to(self, model: PackedCentroids) -> bool:
        last = self._assigned_to
        return last is not None and np.array_equal(last.points, model.points)

    def _empty_costs(self) -> ClusterCosts:
        k, width = self.k, self.assignments.sums.shape[1]
        return ClusterCosts(
            np.zeros(k),
            np.zeros(k * ("runners-up" in self._keep)),
            np.zeros((k, width * self.block.is_dense)),
            np.zeros(k),
            np.zeros(k, np.int64),
            np.empty(self.block.n_rows * ("distances" in self._keep)),
        )


class DenseAssigner(Assigner):
    """Rows start in their own order. They are sorted by cluster, for bounds, if that will pay."""

    def __init__(self, block: RowBlock, k: int, keep: tuple[Kept, ...]) -> None:
        super().__init__(block, k, keep)
        values = kernel_array(block.rows)
        lengths = np.empty(0, values.dtype) if block.lengths is None else block.lengths
        self._rows = DenseRows(values, self._weights, lengths)
        self._groups: list[Tiles] = []
        self._n_steps = self._n_unsure = 0

    def restart(self, k: int, keep: tuple[Kept, ...]) -> Self:
        """It need not round or sort the rows again."""
        again = super().restart(k, keep)
        again._groups = [Tiles.of(last.grid, again.assignments.labels, k) for last in self._groups]
        again._n_steps = self._n_steps
        return again

    def cluster_costs(self, model: PackedCentroids) -> ClusterCosts:
        if "runners-up" in self._keep and self._is_sorted:
            for tiles in self._groups:
                tiles.bounds.margins.fill(0)  # They prove only which centre is the nearest.
            self._assigned_to = None
        self.step(model)
        measured, manhattan = self._empty_costs(), model.metric == "manhattan"
        if not self.block.signal[STOP]:
            measure_costs(self._rows, model.points, manhattan, self.assignments, measured)
        return measured

    @property
    def _is_sorted(self) -> bool:
        return any(len(tiles.grid.order) for tiles in self._groups)

    def _assign(self, model: PackedCentroids) -> float:
        if not self._groups:
            self._groups = [self._quantise(_NOTHING, model.origin, model)]
        elif self._assigned_to and self._is_time_to_sort():
            self._groups = [self._quantise(*group, model) for group in self._sort(model)]
        rows, assignments, signal = self._rows, self.assignments, self.block.signal
        places = model.points, (self._assigned_to or model).points, model.anchor
        found = [assign_dense(rows, places, assignments, tiles, signal) for tiles in self._groups]
        moved, self._n_unsure = map(sum, zip(*found, strict=True))
        if not (math.isnan(moved) or signal[STOP]):
            refresh_sums(rows, model.anchor, assignments)
        self._n_steps += 1
        return moved

    def _quantise(self, order: Array, origin: Array, model: PackedCentroids) -> Tiles:
        grid = quantise_rows(self._rows, order, origin, model.metric == "manhattan")
        return Tiles.of(grid, self.assignments.labels, self.k)

    @property
    def _is_coarse(self) -> bool:
        return self._n_unsure > _MOST_UNSURE * self.block.n_rows

    def _is_time_to_sort(self) -> bool:
        """Once steps without bounds have lost twice what sorting costs, if the bounds will fit."""
        if self._is_sorted or "sums" not in self._keep:  # Only moving a sum records a sorted label.
            return False
        d = self.block.rows.shape[1]
        lost = self._n_steps * (_screen_cost(self.k, d) - _BOUNDS_COST)
        is_due = self._is_coarse or (self._n_steps >= _UNSORTED_STEPS and lost >= 2 * _sort_cost(d))
        return is_due and self.block.span.stop * self.k / 16 < memory_budget() / 4

    def _sort(self, model: PackedCentroids) -> list[tuple[Array, Array]]:
        """The rows in order of cluster, and the origin of their grid.

        If the grid has proved too coarse, each crowded cell of it is given a grid of its own.
        """
        order, grid = rows_by_cluster(self.known_labels, self.k), self._groups[0].grid
        if not self._is_coarse:
            return [(order, model.origin)]
        places = np.rint((model.points - grid.origin) * (grid.scale / _CELL))
        cells = np.unique(places, axis=0, return_inverse=True)[1].ravel()
        shares = np.bincount(cells, self.assignments.totals[1]) / len(order)
        cells[shares[cells] < _CROWDED] = -1
        own = cells[self.known_labels[order]]
        return [(order[own == c], median_row(model.points[cells == c])) for c in np.unique(own)]


class SparseAssigner(Assigner):
    """Each row has a bound of its own: the travel of the centres that it is safe for."""

    def __init__(self, block: RowBlock, k: int, keep: tuple[Kept, ...]) -> None:
        super().__init__(block, k, keep)
        self._safe_until, self._skipped_rows = np.full(block.n_rows, -np.inf), False

    def cluster_costs(self, model: PackedCentroids) -> ClusterCosts:
        self.step(model)
        if self._skipped_rows:
            self._safe_until.fill(-np.inf)
            self._assign(model)
        return self._costs

    def _assign(self, model: PackedCentroids) -> float:
        """If it skips no row, it finds the clusters' costs too."""
        if self._assigned_to and self._assigned_to.travel[-1] > model.travel[-1]:
            self._safe_until.fill(-np.inf)  # A step is being repeated.
        self._skipped_rows = self._safe_until.max(initial=0) > 0
        rows, scores = self.block.rows, np.empty_like(model.by_column[1])
        offsets, columns, values = map(kernel_array, (rows.indptr, rows.indices, rows.data))
        data, signal = (offsets, columns, values, self._weights), self.block.signal
        measured = self._costs = self._empty_costs()
        centres, bounds = model.by_column, (model.travel, self._safe_until)
        return sparse.assign(data, centres, bounds, self.assignments, measured, scores, signal)


def assigner(block: RowBlock, k: int, keep: tuple[Kept, ...] = ("sums",)) -> Assigner:
    return (DenseAssigner if block.is_dense else SparseAssigner)(block, k, keep)


def restarted(last: Assigner, k: int, keep: tuple[Kept, ...] = ("sums",)) -> Assigner:
    return last.restart(k, keep)


def nearest_centres(block: RowBlock, model: PackedCentroids) -> Array:
    return assigner(block, len(model.points), ()).labels(model)


def summed_cost(block: RowBlock, model: PackedCentroids) -> float:
    """The weighted sum of `row_costs`."""
    return float(assigner(block, len(model.points), ()).cluster_costs(model).costs.sum())


def row_costs(block: RowBlock, model: PackedCentroids) -> Array:
    """Each row's squared or Manhattan distance to its nearest centre."""
    return assigner(block, len(model.points), ("distances",)).cluster_costs(model).distances
