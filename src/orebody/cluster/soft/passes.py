"""Running a fused kernel over blocks of rows, for their sums or for each row's answers."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from orebody._base.arrays import Array, kernel_array
from orebody._base.parallel.memory import require_memory
from orebody._base.parallel.partitions import LocalPartitions, Partitions
from orebody._base.parallel.threads import Job
from orebody.cluster.common.blocks import (
    RowBlock,
    add_arrays,
    cluster_sizes,
    cut_into_blocks,
    order_by_size,
)
from orebody.cluster.soft.tile import TILE_ROWS, Answers, Sums, empty_tile

_NO_WEIGHTS = np.empty(0)
_NO_SUMS = Sums(np.empty(0), np.empty((0, 0)), np.empty((0, 0, 0)), np.empty(0))
_NO_ANSWERS = Answers(np.empty(0, np.int64), np.empty(0), np.empty((0, 0)))


class EStep(NamedTuple):
    """A kernel, and the centres and further parameters that it is to use."""

    kernel: Callable[..., None]
    centres: Array
    factors: Array  # For each cluster, a row of column factors or a padded triangle.
    extra: Any

    @property
    def step(self) -> "EStep":
        return self

    def run(self, block: RowBlock, sums: Sums = _NO_SUMS, answers: Answers = _NO_ANSWERS) -> None:
        """Fill in `sums`, with the rows' weights, or else `answers`."""
        given = None if sums is _NO_SUMS else block.weights
        weights = _NO_WEIGHTS if given is None else kernel_array(given)
        parameters = kernel_array(self.centres), kernel_array(self.factors), self.extra
        rows = kernel_array(block.rows)
        buffer = empty_tile(len(self.centres), self.factors.shape[2])
        self.kernel(rows, weights, parameters, buffer, (sums, answers), block.signal)


class SoftModel(Protocol):
    """Parameters that know their pass."""

    @property
    def step(self) -> EStep: ...


def summarise(block: RowBlock, model: SoftModel) -> Sums:
    step = model.step
    totals, first = np.zeros(len(step.centres)), np.zeros(step.centres.shape)
    sums = Sums(totals, first, np.zeros(step.factors.shape), np.zeros(2))
    step.run(block, sums)
    return sums


def merge(summaries: list[Sums]) -> Sums:
    return Sums(*map(add_arrays, zip(*summaries, strict=True)))


def answer(block: RowBlock, model: SoftModel, memberships: bool = False) -> Answers:
    """Each row's label and score, and if asked its memberships."""
    step = model.step
    answers = _empty_answers(len(block.rows), len(step.centres), memberships)
    step.run(block, answers=answers)
    return answers


def require_room_for_memberships(n: int, k: int) -> None:
    what = f"A table of {n:,} rows' memberships in {k:,} clusters"
    require_memory(8 * n * k, what, "EStep fewer rows at a time.")


def _empty_answers(n: int, k: int, memberships: bool) -> Answers:
    if memberships:
        require_room_for_memberships(n, k)
    return Answers(np.empty(n, np.int64), np.empty(n), np.empty((n * memberships, k)))


def em_blocks(
    rows: Array, weights: Array | None, k: int, job: Job, *, square: bool = False
) -> LocalPartitions[RowBlock]:
    """Views of `rows` for a job's threads; `square` says that a pass costs columns squared."""
    d = rows.shape[1]
    row_cost = d + k * (1 + d * (d + 8 if square else 4) / 50)
    return cut_into_blocks(
        RowBlock(rows, weights), job, row_cost, TILE_ROWS * (1 + square * d // 8)
    )


def answer_all(
    rows: Array, model: SoftModel, n_jobs: int | None, memberships: bool = False
) -> Answers:
    """`answer` for a matrix in memory, written in place by all threads."""
    step, k = model.step, len(model.step.centres)
    answers = _empty_answers(len(rows), k, memberships)

    def fill(block: RowBlock) -> None:
        step.run(block, answers=Answers(*(array[block.span] for array in answers)))

    with Job("Placing rows", n_jobs) as job:
        em_blocks(rows, None, k, job, square=step.factors.shape[1] > 1).collect(fill)
    return answers


def _cluster_sizes(block: RowBlock, model: SoftModel) -> tuple[Array, Array]:
    return cluster_sizes(block, answer(block, model).labels, len(model.step.centres))


def largest_first(blocks: Partitions[RowBlock], model: SoftModel) -> Array:
    return order_by_size(blocks.collect(_cluster_sizes, model))
