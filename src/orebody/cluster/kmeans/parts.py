"""One block's share of a k-means run: what is known of its rows, and the summaries it gives."""

import math
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np

from orebody._base.arrays import Array, kernel_array
from orebody._base.parallel.partitions import LocalPartitions
from orebody._base.parallel.threads import STOP, Job
from orebody.cluster.common.blocks import Block, add_arrays, dense, joined, split
from orebody.cluster.kmeans.assign import sparse
from orebody.cluster.kmeans.assign.hamerly import Hamerly, assign_by_hamerly
from orebody.cluster.kmeans.assign.quantise import TILE, QuantisedRows, quantise_rows
from orebody.cluster.kmeans.assign.screen import Centres
from orebody.cluster.kmeans.assign.state import Assignments, ClusterCosts, DenseRows, measure_costs
from orebody.cluster.kmeans.assign.sweep import Work, assign_by_sweep
from orebody.cluster.kmeans.centroids import LANES, Centroids
from orebody.cluster.kmeans.inputs import refuse_unsquarable
from orebody.distance.tiles import padded

Kept: TypeAlias = Literal["sums", "runners-up", "distances"]

_NOTHING = np.empty(0)
_CHEAP_SWEEP = 1500  # Vector operations for each vector of rows; bounds cannot do much better.
_STILL_STEPS = 3  # Setting up bounds costs about this many sweeps.
_WORTH_SPLITTING = 4e5  # Nanoseconds in a step.
_ENTRIES_PER_COLUMN = 20  # In a sparse block, at least.


def _sweep_cost(k: int, d: int) -> int:
    return k * (d // 2 + 3)


def local_blocks(whole: Block, k: int, job: Job, *, once: bool = False) -> LocalPartitions[Block]:
    """Blocks large enough that merging their k x d sums is a small part of a step.

    Rows that are read only `once` keep no sums, but cost more, since they must first be rounded.
    """
    n, d = whole.rows.shape
    if whole.is_dense:
        cost = 0.7 + d / 10 + once * (2 + d / 2) + _sweep_cost(k, d) / 100
        least = TILE * (2 + k)
    else:
        entries = whole.rows.nnz / n + 1
        cost = 10 + entries * (1 + k / 10) + k
        least = TILE if once else min(int(_ENTRIES_PER_COLUMN * d / entries) + 1, -(-n // 2))
    return split(whole, job, cost, n if n * cost < _WORTH_SPLITTING else least)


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
        points = joined([Block(own) for own in rows]).rows[worst]
        return cls(*map(add_arrays, added), np.max(farthest, 0), points)  # type: ignore[call-arg]

    def farthest_points(self, clusters: Array) -> Array:
        return dense(self.farthest_rows[clusters])


class Part:
    """A block with what is known of its rows. A fresh one gives the same summaries, more slowly.

    `keep` says what is wanted beside labels: the "sums" that steps need; "runners-up", which give
    `cluster_costs` its utilities; and each row's "distances" there.
    """

    def __init__(self, block: Block, k: int, keep: tuple[Kept, ...] = ("sums",)) -> None:
        (n, d), self.block, self.k, self._keep = block.rows.shape, block, k, keep
        tiled = padded(n, TILE)
        self.assignments = Assignments(
            np.empty(tiled, np.int32),
            np.zeros(tiled * ("runners-up" in keep), np.int32),
            np.zeros((k * ("sums" in keep), padded(d, LANES))),
            np.zeros((2, k)),
            np.zeros(k),
        )
        self.assignments.labels.fill(-1)
        self._weights = _NOTHING if block.weights is None else kernel_array(block.weights)
        if block.is_dense:
            values = kernel_array(block.rows)
            lengths = np.empty(0, values.dtype) if block.lengths is None else block.lengths
            self._rows = DenseRows(values, self._weights, lengths)
        else:
            self._safe_until, self._skipped_rows = np.full(n, -np.inf), False
        self._sweeps = n > 0
        self._grid: QuantisedRows | None = None
        self._work: Work | None = None
        self._bounds: Hamerly | None = None
        self._assigned_to: Centroids | None = None
        self._still_steps = 0

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy starts afresh, since it may be taken in the middle of a step."""
        return Part, (self.block, self.k, self._keep)

    def restart(self, k: int, keep: tuple[Kept, ...] = ("sums",)) -> "Part":
        """A part for another run, which need not round the rows again."""
        part = Part(self.block, k, keep)
        part._grid = self._grid
        return part

    @property
    def known_labels(self) -> Array:
        """The labels at the last step."""
        return self.assignments.labels[: self.block.n_rows]

    def step(self, model: Centroids) -> StepSums:
        """Give each row to its nearest centre."""
        if (previous := model.previous) and not (
            self._is_assigned_to(previous) or self._is_assigned_to(model)
        ):
            self.step(previous)
        moved = 0.0
        if model is self._assigned_to:
            pass
        elif not self.block.is_dense:
            moved = self._sparse_step(model)
        elif self._sweeps and model.metric != "manhattan":
            moved = self._sweep(model)
        else:
            moved = self._hamerly_step(model)
        if math.isnan(moved):
            refuse_unsquarable(self.block)
        self._assigned_to = model
        return StepSums(self.assignments.sums, self.assignments.totals, moved, self.block.is_dense)

    def labels(self, model: Centroids) -> Array:
        self.step(model)
        return self.known_labels

    def cluster_costs(self, model: Centroids) -> ClusterCosts:
        self.step(model)
        if not self.block.is_dense:
            if self._skipped_rows:
                self._safe_until.fill(-np.inf)
                self._sparse_step(model)
            return self._sparse_costs
        measured, manhattan = self._empty_costs(), model.metric == "manhattan"
        if not self.block.signal[STOP]:
            measure_costs(self._rows, model.points, manhattan, self.assignments, measured)
        return measured

    def summarise(self, model: Centroids) -> RunSummary:
        measured = self.cluster_costs(model)
        rows = self.block.rows_at(measured.farthest_rows) if self.block.n_rows else model.centres
        return RunSummary(self.assignments.totals, *measured[:4], rows)

    def _is_assigned_to(self, model: Centroids) -> bool:
        last = self._assigned_to
        return last is not None and np.array_equal(last.points, model.points)

    def _sweep(self, model: Centroids) -> float:
        n, k = self.block.n_rows, self.k
        grid = self._grid = self._grid or quantise_rows(self._rows, model.origin)
        work = self._work = self._work or Work.of(k, grid)
        data, centres, signal = (self._rows, grid), (model.points, model.anchor), self.block.signal
        moved, n_measured = assign_by_sweep(data, centres, self.assignments, work, signal)
        # Hamerly's bounds win if the grid is too coarse, or sweeps are costly and few rows move.
        if (cost := _sweep_cost(k, model.n_columns)) > _CHEAP_SWEEP:
            self._still_steps += moved < self.assignments.totals[0].sum() * min(cost / 4e6, 0.01)
        if self._still_steps >= _STILL_STEPS or n_measured > _CHEAP_SWEEP + n * (1 + k / 32):
            self._sweeps, self._grid, self._work = False, None, None
        return moved

    def _hamerly_step(self, model: Centroids) -> float:
        if self._bounds is None:
            seconds = np.zeros_like(self.assignments.labels)
            self.assignments = self.assignments._replace(seconds=seconds)
            manhattan = model.metric == "manhattan"
            centres = Centres.of(model.points, model.n_columns, model.origin, manhattan)
            self._bounds = Hamerly.of(self.block.n_rows, self.assignments, centres)
        places, signal = (model.points, model.anchor), self.block.signal
        return assign_by_hamerly(self._rows, places, self.assignments, self._bounds, signal)

    def _sparse_step(self, model: Centroids) -> float:
        """If it skips no row, it finds the clusters' costs too."""
        if self._assigned_to and self._assigned_to.travel[-1] > model.travel[-1]:
            self._safe_until.fill(-np.inf)  # A step is being repeated.
        self._skipped_rows = self._safe_until.max(initial=0) > 0
        rows, scores = self.block.rows, np.empty_like(model.by_column[1])
        offsets, columns, values = map(kernel_array, (rows.indptr, rows.indices, rows.data))
        data, signal = (offsets, columns, values, self._weights), self.block.signal
        measured = self._sparse_costs = self._empty_costs()
        centres, bounds = model.by_column, (model.travel, self._safe_until)
        return sparse.assign(data, centres, bounds, self.assignments, measured, scores, signal)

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


def nearest_centres(block: Block, model: Centroids) -> Array:
    return Part(block, len(model.points), ()).labels(model)


def summed_cost(block: Block, model: Centroids) -> float:
    """The weighted sum of `row_costs`."""
    return float(Part(block, len(model.points), ()).cluster_costs(model).costs.sum())


def row_costs(block: Block, model: Centroids) -> Array:
    """Each row's squared or Manhattan distance to its nearest centre."""
    return Part(block, len(model.points), ("distances",)).cluster_costs(model).distances
