"""One block's share of a k-means run: what is known of its rows, and the summaries it gives."""

import math
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np

from orebody._base.arrays import Array, kernel_array
from orebody._base.parallel.partitions import LocalPartitions
from orebody._base.parallel.threads import STOP, Job
from orebody.cluster.common.blocks import Block, dense, joined, split
from orebody.cluster.kmeans import sparse
from orebody.cluster.kmeans.bounds import Bounds, assign_by_bounds
from orebody.cluster.kmeans.grid import TILE, Grid, rounded_rows
from orebody.cluster.kmeans.inputs import refuse_unsquarable
from orebody.cluster.kmeans.ledger import Census, Ledger, Rows, take_census
from orebody.cluster.kmeans.model import Model, padded
from orebody.cluster.kmeans.screen import Centres
from orebody.cluster.kmeans.sweep import Lead, Work, assign_by_sweep

Kept: TypeAlias = Literal["sums", "runners-up", "distances"]

_NOTHING = np.empty(0)
_ONE_STEP = Lead(0, 0.0, 0.0, False, np.empty((0, 0)))
_MOST_SWEPT_COLUMNS = 2048
_CHEAP_SWEEP = 1500  # Vector operations for each vector of rows; bounds cannot do much better.
_STILL_STEPS = 3  # Setting up bounds costs about this many sweeps.
_WORTH_SPLITTING = 4e5  # Nanoseconds in a step.
_ENTRIES_PER_COLUMN = 20  # In a sparse block, at least.


def _sweep_cost(k: int, d: int) -> int:
    return k * (d // 2 + 3)


def local_blocks(whole: Block, k: int, job: Job, *, once: bool = False) -> LocalPartitions[Block]:
    """Blocks large enough that merging their k x d sums costs little beside a step.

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


class Tally(NamedTuple):
    """The summary of a step."""

    sums: Array  # Of each cluster's rows, less the model's anchor if `anchored`.
    totals: Array  # [2, cluster]: weight, and rows that weigh anything.
    moved: float
    anchored: bool

    @classmethod
    def merge(cls, tallies: list[Self]) -> Self:
        if len(tallies) == 1:
            return tallies[0]
        sums, totals, moved, anchored = zip(*tallies, strict=True)
        return cls(_added(sums), _added(totals), sum(moved), anchored[0])


class Account(NamedTuple):
    """The summary of a finished run; `farthest_rows` has each cluster's worst-served row."""

    totals: Array
    costs: Array
    utilities: Array
    residuals: Array
    farthest: Array
    farthest_rows: Any  # Dense or sparse.

    @classmethod
    def merge(cls, accounts: list[Self]) -> Self:
        if len(accounts) == 1:
            return accounts[0]
        *added, farthest, rows = zip(*accounts, strict=True)
        k = len(farthest[0])
        worst = np.argmax(farthest, 0) * k + np.arange(k)
        points = joined([Block(own) for own in rows]).rows[worst]
        return cls(*map(_added, added), np.max(farthest, 0), points)  # type: ignore[call-arg]

    def farthest_points(self, clusters: Array) -> Array:
        return dense(self.farthest_rows[clusters])


def _added(arrays: tuple[Array, ...]) -> Array:
    total = arrays[0] + arrays[1]
    for array in arrays[2:]:
        total += array
    return total


class Part:
    """A block with what is known of its rows. A fresh one gives the same summaries, more slowly.

    `keep` says what is wanted beside labels: the "sums" that steps need; "runners-up", which give
    a census its utilities; and each row's "distances" in a census.
    """

    def __init__(self, block: Block, k: int, keep: tuple[Kept, ...] = ("sums",)) -> None:
        (n, d), self.block, self.k, self._keep = block.rows.shape, block, k, keep
        tiled = n + -n % TILE
        self.ledger = Ledger(
            np.empty(tiled, np.int32),
            np.zeros(tiled * ("runners-up" in keep), np.int32),
            np.zeros((k * ("sums" in keep), padded(d))),
            np.zeros((2, k)),
            np.zeros(k),
        )
        self.ledger.labels.fill(-1)
        self._weights = _NOTHING if block.weights is None else kernel_array(block.weights)
        if block.is_dense:
            values = kernel_array(block.rows)
            lengths = np.empty(0, values.dtype) if block.lengths is None else block.lengths
            self._rows = Rows(values, self._weights, lengths)
        self._sweeps = n > 0 and d <= _MOST_SWEPT_COLUMNS
        self._grid: Grid | None = None
        self._work: Work | None = None
        self._bounds: Bounds | None = None
        self._followed: Model | None = None
        self._still_steps = 0

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy starts afresh, since it may be taken in the middle of a step."""
        return Part, (self.block, self.k, self._keep)

    def renewed(self, k: int, keep: tuple[Kept, ...] = ("sums",)) -> "Part":
        """A part for another run, which need not round the rows again."""
        part = Part(self.block, k, keep)
        part._grid = self._grid
        return part

    @property
    def known_labels(self) -> Array:
        """The labels at the last step."""
        return self.ledger.labels[: self.block.n_rows]

    def step(self, model: Model) -> Tally:
        """Give each row to its nearest centre."""
        if (previous := model.previous) and not (self._follows(previous) or self._follows(model)):
            self.step(previous)
        return self.go_on(model)[0]

    def go_on(self, model: Model, lead: Lead = _ONE_STEP) -> tuple[Tally, int]:
        """A step, after as many others as `lead` allows, which move `model`."""
        moved, n_steps = 0.0, 0
        if model is self._followed:
            pass
        elif not self.block.is_dense:
            moved = self._sparse_step(model)
        elif self._sweeps and model.metric != "manhattan":
            moved, n_steps = self._sweep(model, lead)
        else:
            moved = self._check_bounds(model)
        if math.isnan(moved):
            refuse_unsquarable(self.block)
        self._followed = model
        return Tally(self.ledger.sums, self.ledger.totals, moved, self.block.is_dense), n_steps

    def labels(self, model: Model) -> Array:
        self.step(model)
        return self.known_labels

    def census(self, model: Model) -> Census:
        self.step(model)
        if not self.block.is_dense:
            return self._sparse_census
        census = self._blank_census()
        if not self.block.signal[STOP]:
            take_census(self._rows, model.points, model.metric == "manhattan", self.ledger, census)
        return census

    def account(self, model: Model) -> Account:
        census = self.census(model)
        rows = self.block.rows_at(census.farthest_rows) if self.block.n_rows else model.centres
        return Account(self.ledger.totals, *census[:4], rows)

    def _follows(self, model: Model) -> bool:
        return self._followed is not None and np.array_equal(self._followed.points, model.points)

    def _sweep(self, model: Model, lead: Lead) -> tuple[float, int]:
        n, k = self.block.n_rows, self.k
        grid = self._grid = self._grid or rounded_rows(self._rows, model.origin)
        work = self._work = self._work or Work.of(k, grid)
        centres, signal = (model.points, model.anchor), self.block.signal
        moved, n_measured, n_steps = assign_by_sweep(
            (self._rows, grid), centres, self.ledger, work, lead, signal
        )
        # Bounds win where the grid is too coarse, or a costly sweep finds the centres nearly still.
        if (cost := _sweep_cost(k, model.n_columns)) > _CHEAP_SWEEP:
            self._still_steps += moved < self.ledger.totals[0].sum() * min(cost / 4e6, 0.01)
        if self._still_steps >= _STILL_STEPS or n_measured > _CHEAP_SWEEP + n * (1 + k / 32):
            self._sweeps, self._grid, self._work = False, None, None
        return moved, n_steps

    def _check_bounds(self, model: Model) -> float:
        if self._bounds is None:
            self.ledger = self.ledger._replace(seconds=np.zeros_like(self.ledger.labels))
            manhattan = model.metric == "manhattan"
            centres = Centres.of(model.points, model.n_columns, model.origin, manhattan)
            self._bounds = Bounds.of(self.block.n_rows, self.ledger, centres)
        places = model.points, model.anchor
        return assign_by_bounds(self._rows, places, self.ledger, self._bounds, self.block.signal)

    def _sparse_step(self, model: Model) -> float:
        """It measures every distance, so it takes the census too."""
        rows, scores = self.block.rows, np.empty_like(model.by_column[1])
        offsets, columns, values = map(kernel_array, (rows.indptr, rows.indices, rows.data))
        data = offsets, columns, values, self._weights
        census = self._sparse_census = self._blank_census()
        return sparse.assign(data, model.by_column, self.ledger, census, scores, self.block.signal)

    def _blank_census(self) -> Census:
        k, width = self.k, self.ledger.sums.shape[1]
        return Census(
            np.zeros(k),
            np.zeros(k * ("runners-up" in self._keep)),
            np.zeros((k, width * self.block.is_dense)),
            np.zeros(k),
            np.zeros(k, np.int64),
            np.empty(self.block.n_rows * ("distances" in self._keep)),
        )


def nearest_centres(block: Block, model: Model) -> Array:
    return Part(block, len(model.points), ()).labels(model)


def summed_cost(block: Block, model: Model) -> float:
    """The weighted sum of `row_costs`."""
    return float(Part(block, len(model.points), ()).census(model).costs.sum())


def row_costs(block: Block, model: Model) -> Array:
    """Each row's squared or Manhattan distance to its nearest centre."""
    return Part(block, len(model.points), ("distances",)).census(model).distances
