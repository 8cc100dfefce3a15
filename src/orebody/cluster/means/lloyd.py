"""Lloyd's loop: give each row to its nearest centre, then move each centre to its rows' middle.

Lloyd, "Least squares quantization in PCM", IEEE Transactions on Information Theory 28 (1982). A
step costs O(n k d) at most, and far less once the centres slow down. A centre that attracts no row
moves to the worst-served row.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.partitions import Method, Partitions, Step, iterate
from orebody._base.threads import Job
from orebody.cluster.blocks import Block
from orebody.cluster.means.medians import medians
from orebody.cluster.means.parts import Account, Model, Part, Tally

_MOST_REPAIRS = 100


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


def _on_sphere(directions: Array, otherwise: Array) -> Array:
    lengths = np.linalg.norm(directions, axis=1, keepdims=True)
    return np.divide(directions, lengths, out=otherwise.copy(), where=lengths > 1e-12)


def _refilled(centres: Array, empty: Array, account: Account) -> Array:
    worst = np.argsort(-account.farthest, kind="stable")
    worst = worst[account.farthest[worst] > 0]
    centres, vacant = centres.copy(), np.flatnonzero(empty)[: len(worst)]
    centres[vacant] = account.farthest_points[worst[: len(vacant)]]
    return centres


def _updated(parts: Partitions[Part], job: Job, tally: Tally, model: Model) -> Model:
    weights, counts = tally.totals
    d, full = model.centres.shape[1], counts.all()
    if model.metric == "manhattan":
        centres = medians(parts, model.centres, job)
    else:
        centres = tally.sums[:, :d] / (weights if full else np.where(counts, weights, 1))[:, None]
        centres += model.packed.origin[:d] * tally.about_origin
        if model.metric == "cosine":
            centres = _on_sphere(centres, model.centres)
    if not full:
        centres[counts == 0] = model.centres[counts == 0]
        centres = _refilled(centres, counts == 0, parts.reduce(Part.account, Account.merge, model))
    return Model(centres, model.metric, model)


def _why_stop(step: Step[Model, Tally], stopping: Stopping) -> str | None:
    weights, counts = step.summary.totals
    if step.after.squared_moves == 0:
        return "no change"
    if step.after.squared_moves <= stopping.squared_moves and counts.all():
        return "tol"
    if stopping.share_moved and step.summary.moved < stopping.share_moved * weights.sum():
        return "min_moved"
    return "max_iter" if step.number >= stopping.max_iter else None


def lloyd(
    blocks: Partitions[Block],
    start: Model,
    stopping: Stopping,
    job: Job,
    watch: Callable[[Step[Model, Tally]], None] | None = None,
    utilities: bool = False,
) -> Run:
    """Run from `start`, showing each step to `watch`. The rows end at their nearest centres."""
    parts = blocks.map(Part, len(start.centres))
    method = Method(Part.step, Tally.merge, lambda tally, model: _updated(parts, job, tally, model))
    for step in iterate(parts, method, start):
        if watch:
            watch(step)
        if reason := _why_stop(step, stopping):
            break
        if stopping.share_moved:
            step.before.previous, step.after.previous = None, step.before
    model = step.after
    for _ in range(_MOST_REPAIRS):
        account = parts.reduce(Part.account, Account.merge, model, utilities)
        if not (empty := account.totals[1] == 0).any() or not account.farthest.any():
            break
        model = Model(_refilled(model.centres, empty, account), model.metric, model)
    return Run(model, parts, account, step.number, reason)


def polished(run: Run) -> Run:
    """A settled run with the rounding that its running sums gathered taken out of the centres."""
    model, account, d = run.model, run.account, run.model.centres.shape[1]
    if run.stopped_by != "no change" or model.metric != "euclidean" or not account.residuals.size:
        return run
    errors = account.residuals[:, :d] / np.maximum(account.totals[0], 1e-300)[:, None]
    if ((errors**2).sum(1) * account.totals[0] <= 1e-24 * account.costs).all():
        return run
    model = Model(model.centres + errors, model.metric, model)
    return run._replace(model=model, account=run.parts.reduce(Part.account, Account.merge, model))
