"""Logistic regression on arrays, by the fewest and cheapest passes over the rows.

Many dense rows start from the fit of a sample. If they are wide too, the sample's Hessian is near
enough to theirs for BFGS to finish with gradients alone, at n p a pass and not n p^2 / 2. The
sample is fitted in the same way, from a sample of its own, and so needs only that one Hessian.
"""

import math
from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.parallel.blas import serial_blas
from orebody._base.parallel.partitions import Partitions
from orebody._base.parallel.threads import Job
from orebody.regression.batches import Batch, split_batch
from orebody.regression.kernels.logistic import summarise_gradient
from orebody.regression.solvers.least_squares import require_room
from orebody.regression.solvers.newton import LogisticFit, fit_logistic
from orebody.regression.sparse_rows import SparseRows

# The gain in deviance of the last step. Newton's square the error, so next to none is left; the
# gain of BFGS is for each coefficient, and leaves it a few millionths of a standard error off.
_LAST_NEWTON_GAIN, _LAST_BFGS_GAIN = 1e-5, 1e-9
_MOST_BFGS_PASSES = 20
_LEAST_BFGS_INPUTS, _LEAST_BFGS_CELLS = 16, 4_000_000  # Below these, Newton's passes are as quick.
_THINNING = 7  # A prime, so that rows in a repeating order are sampled evenly.
_LEAST_SAMPLE = 2_000
_EVENTS_PER_INPUT = 10  # The usual least for a steady fit (Peduzzi and others, 1996).


class LogisticModel(NamedTuple):
    estimates: Array
    separating: Array
    n_passes: int
    converged: bool = True


def fit_logistic_batches(
    batches: Partitions[Batch], penalty: Array, intercept: bool, start: Array | None = None
) -> LogisticModel:
    """`penalty` has a number for each input."""
    require_room(len(batches) + 4, len(penalty))
    found = fit_logistic(batches, len(penalty), penalty, intercept, start, _LAST_NEWTON_GAIN)
    return LogisticModel(found.fit.estimates[0], found.separating, found.n_passes, found.converged)


def fit_logistic_model(whole: Batch, penalty: Array, intercept: bool, job: Job) -> LogisticModel:
    """The fit of rows in memory."""
    if not isinstance(whole.x, np.ndarray):
        whole = whole._replace(x=SparseRows.of(whole.x))
        return fit_logistic_batches(split_batch(whole, job), penalty, intercept)
    rough = _fit_sample(whole, penalty, intercept, job, _EVENTS_PER_INPUT)
    if rough and (model := _by_gradients(whole, penalty, rough, _LAST_BFGS_GAIN, job)):
        return model
    start = rough.fit.estimates[0] if rough else None
    return fit_logistic_batches(split_batch(whole, job), penalty, intercept, start)


def _fit_sample(
    whole: Batch, penalty: Array, intercept: bool, job: Job, least_events: int
) -> LogisticFit | None:
    """A fit as close as its sampling error allows, given `least_events` for each input."""
    rows, width = slice(None, None, _THINNING), len(penalty)
    weights = None if whole.weights is None else whole.weights[rows].copy()
    sample = Batch(whole.x[rows], whole.y[rows].copy(), weights)
    y = sample.y[:, 0] if weights is None else sample.y[weights > 0, 0]
    events = min(y.sum(), len(y) - y.sum()) / width
    if len(y) < _LEAST_SAMPLE or events < least_events:
        return None
    if whole.x.strides[0] < whole.x.strides[1]:
        sample = sample._replace(x=np.asfortranarray(sample.x))  # Or each pass reads every row.
    penalty, batches = penalty / _THINNING, split_batch(sample, job)
    require_room(len(batches) + 4, width)
    # With too few events for a steady fit, one step still shows the way and the curvature.
    start, gain = None, 10 * width if events >= _EVENTS_PER_INPUT else math.inf
    if inner := _fit_sample(sample, penalty, intercept, job, 1):
        closer = _by_gradients(sample, penalty, inner, 1.0, job)
        start = closer.estimates if closer else inner.fit.estimates[0]
    try:
        return fit_logistic(batches, width, penalty, intercept, start, gain)
    except InputError:  # The pass over all the rows will name the faulty cell.
        return None


@serial_blas()
def _by_gradients(
    whole: Batch, penalty: Array, rough: LogisticFit, last_gain: float, job: Job
) -> LogisticModel | None:
    """BFGS, in coordinates where the sample's Hessian is 1; None if it would not be quicker."""
    if len(penalty) < _LEAST_BFGS_INPUTS or whole.x.size < _LEAST_BFGS_CELLS:
        return None
    basis, estimates = rough.fit.basis, rough.fit.estimates[0].copy()
    if len(basis.dependent) or len(rough.separating) or not rough.converged:
        return None
    batches = split_batch(whole, job, square=False)
    root, penalty = basis.uncentred_inverse / _THINNING**0.5, np.r_[0.0, penalty]
    inverse, (step, before), gain = np.eye(len(root)), np.zeros((2, len(root))), np.inf
    for n_passes in range(1, _MOST_BFGS_PASSES + 1):
        sums = batches.collect(summarise_gradient, estimates)
        gradient = (np.sum(sums, axis=0) - penalty * estimates) @ root
        if (curvature := step @ (before - gradient)) > 0:
            moved = inverse @ (before - gradient) / curvature
            cross = np.outer(step, step * (1 + moved @ (before - gradient)) / curvature / 2 - moved)
            inverse += cross + cross.T
        step, before = inverse @ gradient, gradient
        if not step @ gradient < gain / 2:
            return None
        estimates += root @ step
        if (gain := step @ gradient) < last_gain * rough.unit * len(step):
            return LogisticModel(estimates, rough.separating, n_passes)
    return None
