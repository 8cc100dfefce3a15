"""Lloyd's loop: give each row to its nearest centre, then move each centre to its rows' middle.

Lloyd, "Least squares quantization in PCM", IEEE Transactions on Information Theory 28 (1982). A
step costs O(n k d) at most, and far less once the centres slow down. A centre that attracts no row
moves to the worst-served row.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.parallel.partitions import LocalPartitions, Method, Partitions, Step, iterate
from orebody._base.parallel.threads import Job
from orebody.cluster.kmeans.medians import medians
from orebody.cluster.kmeans.model import Model
from orebody.cluster.kmeans.parts import Account, Part, Tally
from orebody.cluster.kmeans.sweep import Lead

_MOST_REPAIRS = 100
_MOST_LED_CELLS = 2**27  # Compared in one call, during which Ctrl-C waits.


class Stopping(NamedTuple):
    """A run ends when the centres stay put, or sooner by any of these."""

    max_iter: int
    squared_moves: float = 0.0  # Summed over the centres.
    share_moved: float = 0.0  # Of the rows' weight.


class Run(NamedTuple):
    model: Model
    parts: Partitions[Part]
    account: Account
    n_steps: int
    stopped_by: str

    @property
    def cost(self) -> float:
        return float(self.account.costs.sum())


def _refilled(centres: Array, empty: Array, account: Account) -> Array:
    worst = np.argsort(-account.farthest, kind="stable")
    worst = worst[account.farthest[worst] > 0]
    centres, vacant = centres.copy(), np.flatnonzero(empty)[: len(worst)]
    centres[vacant] = account.farthest_points(worst[: len(vacant)])
    return centres


def _updated(parts: Partitions[Part], job: Job, tally: Tally, model: Model) -> Model:
    if model.metric == "manhattan":
        after = model.moved_to(medians(parts, model.centres, job))
    else:
        after = model.moved_to_means(tally.sums, tally.totals, tally.anchored)
    if np.count_nonzero(counts := tally.totals[1]) == len(counts):
        return after
    account = parts.reduce(Part.account, Account.merge, model)
    return model.moved_to(_refilled(after.centres, counts == 0, account))


def _why_stop(step: Step[Model, Tally], stopping: Stopping) -> str:
    weights, counts = step.summary.totals
    if step.after.squared_moves == 0:
        return "no change"
    if step.after.squared_moves <= stopping.squared_moves and counts.all():
        return "tol"
    if stopping.share_moved and step.summary.moved < stopping.share_moved * weights.sum():
        return "min_moved"
    return "max_iter" if step.number >= stopping.max_iter else ""


def _led_steps(
    parts: LocalPartitions[Part], model: Model, stopping: Stopping, job: Job
) -> Iterator[Step[Model, Tally]]:
    """As `iterate` over one dense part, but the steps that could not end the run are not shown."""
    (part,), number = parts.parts, 0
    weight = part.block.n_rows if part.block.weights is None else part.block.weights.sum()
    most = _MOST_LED_CELLS // part.block.n_rows // model.centres.size
    limits = float(stopping.squared_moves), float(stopping.share_moved * weight)
    spherical, places = model.metric == "cosine", np.empty_like(model.points)
    while True:
        lead = Lead(int(min(most, stopping.max_iter - number - 1)), *limits, spherical, places)
        tally, n_steps = part.go_on(model, lead)
        number += n_steps + 1
        yield (step := Step(number, model, tally, _updated(parts, job, tally, model)))
        model = step.after


def _steps(
    parts: Partitions[Part], start: Model, stopping: Stopping, job: Job, watched: bool
) -> Iterator[Step[Model, Tally]]:
    alone = len(parts) == 1 and not watched
    if alone and isinstance(parts, LocalPartitions) and parts.parts[0].block.is_dense:
        return _led_steps(parts, start, stopping, job)
    method = Method(Part.step, Tally.merge, lambda tally, model: _updated(parts, job, tally, model))
    return iterate(parts, method, start)


def lloyd(
    parts: Partitions[Part],
    start: Model,
    stopping: Stopping,
    job: Job,
    watch: Callable[[Step[Model, Tally]], None] | None = None,
) -> Run:
    """Run fresh `parts` from `start`, which is used up, showing each step to `watch`."""
    for step in _steps(parts, start, stopping, job, watch is not None):
        job.advance()
        if watch:
            watch(step)
        if reason := _why_stop(step, stopping):
            break
        if stopping.share_moved and not isinstance(parts, LocalPartitions):
            step.before.previous, step.after.previous = None, step.before
    model = step.after if step.after.squared_moves else step.before  # Which the parts know.
    for _ in range(_MOST_REPAIRS):
        account = parts.reduce(Part.account, Account.merge, model)
        if not (empty := account.totals[1] == 0).any() or not account.farthest.any():
            break
        model = model.moved_to(_refilled(model.centres, empty, account))
    return Run(model, parts, account, step.number, reason)


def polished(run: Run) -> Run:
    """A settled run with the rounding that its running sums gathered taken out of the centres."""
    model, account, d = run.model, run.account, run.model.n_columns
    if run.stopped_by != "no change" or model.metric != "euclidean" or not account.residuals.size:
        return run
    errors = account.residuals[:, :d] / np.maximum(account.totals[0], 1e-300)[:, None]
    if ((errors**2).sum(1) * account.totals[0] <= 1e-24 * account.costs).all():
        return run
    model = model.moved_to(model.centres + errors)
    return run._replace(model=model, account=run.parts.reduce(Part.account, Account.merge, model))
