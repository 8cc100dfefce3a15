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
from orebody.cluster.means.assign import RUN, Census, Ledger, assign, take_census
from orebody.cluster.means.screen import BATCH, LANES, Batch, Centres, lay_out
from orebody.cluster.means.sparse import assign_sparse

_NOTHING = np.empty(0)


def padded(n: int) -> int:
    return n + -n % LANES


def dense(rows: Any) -> Array:
    return np.asarray(rows if isinstance(rows, np.ndarray) else rows.toarray(), np.float64)


def local_blocks(whole: Block, k: int, job: Job) -> LocalPartitions[Block]:
    """Blocks large enough that merging their k x d sums costs little beside a step."""
    n, d = whole.rows.shape
    if isinstance(whole.rows, np.ndarray):
        return split(whole, job, 4 + d * (0.1 + k / 1500) + k / 40, 64 * (1 + k // 2))
    entries = whole.rows.nnz / n + 1
    return split(whole, job, entries * (2 + k / 4) + k, min(int(10 * d / entries) + 1, -(-n // 2)))


class Model:
    """The centres at one step, as a k x d array and in the forms that kernels take."""

    def __init__(self, centres: Array, metric: str, before: "Model | None" = None) -> None:
        (k, d), self.centres, self.metric = centres.shape, centres, metric
        self.previous: Model | None = None  # Set where a step must count the rows that move.
        if before is not None:
            origin, scale = before.packed.origin, before.packed.scale
        else:
            origin = np.zeros(padded(d))
            origin[:d] = np.sort(centres, axis=0)[k // 2]
            exponent = math.frexp(np.abs(centres - origin[:d]).max())[1]
            scale = math.ldexp(1.0, -min(max(exponent, -480), 480))
        at = np.zeros((k, padded(d)))
        at[:, :d] = centres
        panels = np.zeros((padded(k) // LANES, d, LANES), np.float32)
        if panels.size > 1024:
            panels = aligned_empty(panels.shape, np.float32)
            panels[-1] = 0
        norms, travel = np.empty(padded(k), np.float32), np.zeros(k + 1)
        self.packed = Centres(at, panels, norms, travel, origin, scale, metric == "manhattan")
        self.squared_moves = lay_out(self.packed, (before or self).packed)

    @functools.cached_property
    def by_column(self) -> tuple[Array, Array]:
        return kernel_array(self.centres.T), np.einsum("ij,ij->i", self.centres, self.centres)


class Tally(NamedTuple):
    """The summary of a step."""

    sums: Array  # Of each cluster's rows, less the model's origin if `about_origin`.
    totals: Array  # [2, cluster]: weight, and rows that weigh anything.
    moved: float
    about_origin: bool

    @classmethod
    def merge(cls, tallies: list[Self]) -> Self:
        if len(tallies) == 1:
            return tallies[0]
        sums, totals, moved, about_origin = zip(*tallies, strict=True)
        return cls(sum(sums[1:], sums[0]), sum(totals[1:], totals[0]), sum(moved), about_origin[0])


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
        bounded = n * self.is_dense
        self.ledger = Ledger(
            np.full(n, -1, np.int32),
            np.zeros(bounded, np.int32),
            np.zeros((3, bounded), np.float32),
            np.zeros((k, padded(d))),
            np.zeros((2, k)),
        )
        if self.is_dense:
            self.data = kernel_array(block.rows), self.weights
            self.lists = np.empty((3, min(n, RUN) + 1), np.int32)
            self.batch = Batch(
                np.zeros((BATCH, padded(d)), np.float32),
                np.zeros(BATCH, np.float32),
                aligned_empty((BATCH, padded(k)), np.float32),
                np.zeros((3, BATCH), np.int32),
                np.zeros((3, BATCH), np.float32),
            )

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
            moved = assign(self.data, model.packed, self.ledger, self.batch, self.lists, signal)
            if math.isnan(moved):
                require_finite(rows, first_row=self.block.first_row)
                raise InputError("X holds values too large to square; divide it by a constant.")
            if census is not None and not signal[STOP]:
                take_census(self.data, model.packed, self.ledger, census)
        else:
            data = rows.indptr, rows.indices, rows.data, self.weights
            census, scores = census or self._blank_census(), np.empty(len(model.centres))
            moved = assign_sparse(data, model.by_column, self.ledger, census, scores, signal)
        return Tally(self.ledger.sums, self.ledger.totals, moved, self.is_dense)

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
        return self.ledger.labels

    def costs(self, model: Model) -> Array:
        """Each row's squared or Manhattan distance to its nearest centre."""
        self.step(model, census := self._blank_census(distances=True))
        return census.distances
