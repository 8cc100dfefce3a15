"""Lloyd's loop: give each row to its nearest centre, then move each centre to its rows' middle.

Lloyd, "Least squares quantization in PCM", IEEE Transactions on Information Theory 28 (1982). A
step costs O(n k d) at most, and far less once the centres slow down. A centre that attracts no row
moves to the worst-served row.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.parallel.partitions import (
    IterativeFit,
    LocalPartitions,
    Partitions,
    Step,
    iterate,
)
from orebody._base.parallel.threads import Job
from orebody.cluster.common.blocks import dense
from orebody.cluster.kmeans.assigners import Assigner, RunSummary, StepSums
from orebody.cluster.kmeans.centroids import PackedCentroids
from orebody.cluster.kmeans.medians import cluster_medians

_MOST_REPAIRS = 100


class Stopping(NamedTuple):
    """A run ends when the centres stay put, or sooner by any of these."""

    max_iter: int
    squared_moves: float = 0.0  # Summed over the centres.
    share_moved: float = 0.0  # Of the rows' weight.


class LloydRun(NamedTuple):
    model: PackedCentroids
    parts: Partitions[Assigner]
    summary: RunSummary
    n_steps: int
    stopped_by: str

    @property
    def cost(self) -> float:
        return float(self.summary.costs.sum())


def _relocate_empty(centres: Array, empty: Array, summary: RunSummary) -> Array:
    worst = np.argsort(-summary.farthest, kind="stable")
    worst = worst[summary.farthest[worst] > 0]
    centres, vacant = centres.copy(), np.flatnonzero(empty)[: len(worst)]
    centres[vacant] = dense(summary.farthest_rows[worst[: len(vacant)]])
    return centres


def _update(
    parts: Partitions[Assigner], job: Job, step_sums: StepSums, model: PackedCentroids
) -> PackedCentroids:
    if model.metric == "manhattan":
        after = model.moved_to(cluster_medians(parts, model.centres, job))
    else:
        after = model.moved_to_means(step_sums.sums, step_sums.totals, step_sums.anchored)
    if np.count_nonzero(counts := step_sums.totals[1]) == len(counts):
        return after
    summary = parts.reduce(Assigner.summarise, RunSummary.merge, model)
    return model.moved_to(_relocate_empty(after.centres, counts == 0, summary))


def _why_stop(step: Step[PackedCentroids, StepSums], stopping: Stopping) -> str:
    weights, counts = step.summary.totals
    if step.after.squared_moves == 0:
        return "no change"
    if step.after.squared_moves <= stopping.squared_moves and counts.all():
        return "tol"
    if stopping.share_moved and step.summary.moved < stopping.share_moved * weights.sum():
        return "min_moved"
    return "max_iter" if step.number >= stopping.max_iter else ""


def lloyd(
    parts: Partitions[Assigner],
    start: PackedCentroids,
    stopping: Stopping,
    job: Job,
    watch: Callable[[Step[PackedCentroids, StepSums]], None] | None = None,
) -> LloydRun:
    """Run fresh `parts` from `start`, which the run modifies, and show each step to `watch`."""
    method = IterativeFit(Assigner.step, StepSums.merge, partial(_update, parts, job))
    for step in iterate(parts, method, start):
        job.advance()
        if watch:
            watch(step)
        if reason := _why_stop(step, stopping):
            break
        if stopping.share_moved and not isinstance(parts, LocalPartitions):
            step.before.previous, step.after.previous = None, step.before
    # If the centres did not move, the parts have already assigned their rows to `step.before`.
    model = step.after if step.after.squared_moves else step.before
    for _ in range(_MOST_REPAIRS):
        summary = parts.reduce(Assigner.summarise, RunSummary.merge, model)
        if not (empty := summary.totals[1] == 0).any() or not summary.farthest.any():
            break
        model = model.moved_to(_relocate_empty(model.centres, empty, summary))
    return LloydRun(model, parts, summary, step.number, reason)


def correct_rounding(run: LloydRun) -> LloydRun:
    """Correct a converged run's centres for the rounding error in its running sums."""
    model, summary, d = run.model, run.summary, run.model.n_columns
    if run.stopped_by != "no change" or model.metric != "euclidean" or not summary.residuals.size:
        return run
    errors = summary.residuals[:, :d] / np.maximum(summary.totals[0], 1e-300)[:, None]
    if ((errors**2).sum(1) * summary.totals[0] <= 1e-24 * summary.costs).all():
        return run
    model = model.moved_to(model.centres + errors)
    return run._replace(
        model=model, summary=run.parts.reduce(Assigner.summarise, RunSummary.merge, model)
    )
