"""One block's share of a k-means run: its bounds and sums, and the summaries that it gives."""

import functools
import math
from typing import Any, NamedTuple, Self

import numpy as np

from orebody._base.arrays import Array, aligned_empty, kernel_array, require_finite
from orebody._base.errors import InputError
from orebody._base.partitions import LocalPartitions
from orebody._base.threads import STOP, Job
from orebody.cluster.blocks import Block, split
from orebody.cluster.means.assign import RUN, Census, Lead, Ledger, Work, assign, take_census
from orebody.cluster.means.screen import BATCH, LANES, Batch, Centres, move_to
from orebody.cluster.means.sparse import assign_sparse
from orebody.cluster.means.sweep import TILE, Grid, round_rows

_NOTHING = np.empty(0)
_NO_GRID = Grid(np.empty((0, 0, 0), np.int32), _NOTHING, np.empty((0, 0), np.int32))
_NO_BOUNDS = np.empty((3, 0), np.float32)
_ONE_STEP = Lead(0, 0.0, 0.0, np.empty((0, 0)))
_MOST_SWEPT_COLUMNS = 2048
_CHEAP_SWEEP = 1500  # Vector operations for each vector of rows; bounds cannot do much better.
_WORTH_SPLITTING = 4e5  # Nanoseconds in a step.


def padded(n: int) -> int:
    return n + -n % LANES


def _aligned_zeros(shape: tuple[int, ...], dtype: type) -> Array:
    if math.prod(shape) <= 1024:  # Too few for it to matter.
        return np.zeros(shape, dtype)
    zeros = aligned_empty(shape, dtype)
    zeros.fill(0)
    return zeros


def dense(rows: Any) -> Array:
    return np.asarray(rows if isinstance(rows, np.ndarray) else rows.toarray(), np.float64)


def _sweep_cost(k: int, d: int) -> int:
    return k * (d // 2 + 3)


def local_blocks(whole: Block, k: int, job: Job, *, once: bool = False) -> LocalPartitions[Block]:
    """Blocks large enough that merging their k x d sums costs little beside a step.

    Rows that are read only `once` cost more, since they must first be rounded.
    """
    n, d = whole.rows.shape
    if isinstance(whole.rows, np.ndarray):
        cost = 0.7 + d / 10 + once * (5 + d) + _sweep_cost(k, d) / 100
        return split(whole, job, cost, n if n * cost < _WORTH_SPLITTING else TILE * (1 + k // 2))
    entries = whole.rows.nnz / n + 1
    return split(whole, job, entries * (2 + k / 4) + k, min(int(10 * d / entries) + 1, -(-n // 2)))


class Model:
    """The centres at one step, as a k x d array and in the forms that kernels take."""

    packed: Centres

    def __init__(self, centres: Array, metric: str, before: "Model | None" = None) -> None:
        (k, d), self.centres, self.metric = centres.shape, centres, metric
        self.previous: Model | None = None  # Set where a step must count the rows that move.
        if before is not None:
            at, _, _, travel, origin, anchor, scale, _ = before.packed
            at, travel = at.copy(), travel.copy()
        else:
            at, travel = np.zeros((k, padded(d))), np.zeros(k + 1)
            at[:, :d] = centres
            ordered = np.sort(at, axis=0)
            origin, anchor = (
                ordered[k // 2].copy(),
                np.minimum(np.maximum(ordered[0], 0), ordered[-1]),
            )
            exponent = math.frexp((ordered[-1] - ordered[0]).max())[1]
            scale = math.ldexp(1.0, -min(max(exponent, -480), 480))
        panels = _aligned_zeros((padded(k) // LANES, d, LANES), np.float32)
        norms, manhattan = np.empty(padded(k), np.float32), metric == "manhattan"
        self.packed = Centres(at, panels, norms, travel, origin, anchor, scale, manhattan)
        self.squared_moves = move_to(np.ascontiguousarray(centres, np.float64), self.packed)

    @functools.cached_property
    def by_column(self) -> tuple[Array, Array]:
        k, d = self.centres.shape
        columns = _aligned_zeros((d, padded(k)), np.float64)
        columns[:, :k] = self.centres.T
        return columns, np.einsum("ji,ji->i", columns, columns)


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
        return cls(sum(sums[1:], sums[0]), sum(totals[1:], totals[0]), sum(moved), anchored[0])


class Account(NamedTuple):
    """The summary of a finished run; `farthest_points` has each cluster's worst-served row."""

    totals: Array
    costs: Array
    utilities: Array
    residuals: Array
    farthest: Array
    farthest_points: Array

    @classmethod
    def merge(cls, accounts: list[Self]) -> Self:
        if len(accounts) == 1:
            return accounts[0]
        *added, farthest, points = map(np.array, zip(*accounts, strict=True))
        worst = farthest.argmax(0), np.arange(farthest.shape[1])
        return cls(*(values.sum(0) for values in added), farthest[worst], points[worst])  # type: ignore[call-arg]


class Part:
    """A block with what is known of its rows. A fresh one gives the same summaries, more slowly."""

    def __init__(self, block: Block, k: int) -> None:
        (n, d), self.block = block.rows.shape, block
        self.centres = _NOTHING  # Those that the ledger follows.
        self.is_dense = isinstance(block.rows, np.ndarray)
        self.weights = _NOTHING if block.weights is None else kernel_array(block.weights)
        tiled = n + -n % TILE
        self.ledger = Ledger(
            np.full(tiled, -1, np.int32),
            np.zeros(tiled * self.is_dense, np.int32),
            _NO_BOUNDS,
            np.zeros((k, padded(d))),
            np.zeros((2, k)),
            np.zeros(k),
        )
        self._work: Work | None = None
        self._followed: Model | None = None

    @property
    def known_labels(self) -> Array:
        """The labels at the last step."""
        return self.ledger.labels[: self.block.n_rows]

    def _prepared(self, model: Model) -> Work:
        (n, d), k = self.block.rows.shape, len(model.centres)
        self.data = kernel_array(self.block.rows), self.weights
        grid = _NO_GRID
        if n and model.metric != "manhattan" and d <= _MOST_SWEPT_COLUMNS:
            words = aligned_empty((-(-n // TILE), (d + 1) // 2, TILE), np.int32)
            grid = Grid(words, np.empty(1), np.zeros((k + k % 2, padded(d) // 2 + 2), np.int32))
            work = np.empty((TILE, padded(d) // 2), np.int32)
            round_rows(self.data[0], model.packed.origin, grid, work)
        else:
            self._keep_bounds()
        batch = Batch(
            np.zeros((BATCH, padded(d)), np.float32),
            np.zeros(BATCH, np.float32),
            _aligned_zeros((BATCH, padded(k)), np.float32),
            np.zeros((3, BATCH), np.int32),
            np.zeros((3, BATCH), np.float32),
        )
        return Work(grid, batch, np.empty((4, min(n, RUN) + TILE), np.int32), self.block.signal)

    def _keep_bounds(self) -> None:
        self.ledger = self.ledger._replace(bounds=np.zeros((3, self.block.n_rows), np.float32))

    def _bounds_would_win(self, moved: float, n_hard: int) -> bool:
        """Whether the grid is too coarse, or a costly sweep finds the centres nearly still."""
        cost = _sweep_cost(len(self.ledger.sums), self.block.rows.shape[1])
        still = cost > _CHEAP_SWEEP and moved < self.ledger.totals[0].sum() * min(cost / 4e6, 0.01)
        return bool(still) or n_hard > self.block.n_rows / 4

    def go_on(self, model: Model, lead: Lead = _ONE_STEP) -> tuple[Tally, int]:
        """A step over dense rows, after as many others as `lead` allows, which move `model`."""
        if model is self._followed:
            return Tally(self.ledger.sums, self.ledger.totals, 0.0, True), 0
        work = self._work = self._work or self._prepared(model)
        moved, n_hard, n_steps = assign(self.data, model.packed, self.ledger, work, lead)
        if math.isnan(moved):
            require_finite(self.block.rows, first_row=self.block.first_row)
            raise InputError("X holds values too large to square; divide it by a constant.")
        if work.grid is not _NO_GRID and self._bounds_would_win(moved, n_hard):
            self._work = work._replace(grid=_NO_GRID)
            self._keep_bounds()
        self._followed = model
        if n_steps:
            model.centres = model.packed.at[:, : lead.places.shape[1]].copy()
        return Tally(self.ledger.sums, self.ledger.totals, moved, True), n_steps

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy starts afresh, since it may be taken in the middle of a step."""
        return Part, (self.block, len(self.ledger.sums))

    def step(self, model: Model, census: Census | None = None) -> Tally:
        """Give each row to its nearest centre, and fill in `census` if there is one."""
        if (previous := model.previous) and not any(
            np.array_equal(self.centres, known.centres) for known in (previous, model)
        ):
            self.step(previous)
        self.centres = model.centres
        rows, signal = self.block.rows, self.block.signal
        if self.is_dense:
            tally = self.go_on(model)[0]
            if census is not None and not signal[STOP]:
                take_census(self.data, model.packed, self.ledger, census)
            return tally
        data = rows.indptr, rows.indices, rows.data, self.weights
        census, scores = census or self._blank_census(), np.empty(padded(len(model.centres)))
        moved = assign_sparse(data, model.by_column, self.ledger, census, scores, signal)
        return Tally(self.ledger.sums, self.ledger.totals, moved, False)

    def _blank_census(self, utilities: bool = False, distances: bool = False) -> Census:
        k, width = self.ledger.sums.shape
        return Census(
            np.zeros(k),
            np.zeros(k * utilities),
            np.zeros((k, width * self.is_dense)),
            np.zeros(k),
            np.zeros(k, np.int64),
            np.empty(self.block.n_rows * distances),
        )

    def account(self, model: Model, utilities: bool = False) -> Account:
        census = self._blank_census(utilities)
        totals = self.step(model, census).totals
        points = (
            dense(self.block.rows[census.farthest_rows]) if self.block.n_rows else model.centres
        )
        return Account(totals, *census[:4], points)

    def labels(self, model: Model) -> Array:
        self.step(model)
        return self.known_labels

    def costs(self, model: Model) -> Array:
        """Each row's squared or Manhattan distance to its nearest centre."""
        self.step(model, census := self._blank_census(distances=True))
        return census.distances
