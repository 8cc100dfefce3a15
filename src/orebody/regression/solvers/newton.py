"""Fits that Newton's method takes from the moments alone: ridge and logistic regression.

Each pass summarises the rows as weighted moments of the columns and a working residual, and the
update is one Cholesky solve: the iteratively reweighted least squares of Nelder and Wedderburn,
"Generalized linear models" (1972). A ridge fit is its first step. A pass costs n p^2 / 2.

A `penalty` is the matrix S, or its diagonal, of a cost b'Sb on the slopes, which is added to the
sum of squared residuals or to the deviance.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.parallel.blas import serial_blas
from orebody._base.parallel.partitions import IterativeFit, Partitions, iterate
from orebody.regression.batches import Batch, is_very_sparse, over_pieces, require_finite_rows
from orebody.regression.kernels.logistic import working_batch
from orebody.regression.kernels.moments import Moments, merge_moments, summarise_moments
from orebody.regression.solvers.least_squares import Fit, moments_of
from orebody.regression.solvers.rank import (
    Basis,
    ColumnScales,
    basis_by_pivoted_moments,
    basis_from_moments,
    row_norms,
    undetermined,
)

_MOST_PASSES = 100
_FLAT = 1e-8  # A gain in deviance below which only a rise towards infinity is still slow.
_DIVERGING_STEP = 0.01  # In log odds for one SD of an input, where the deviance is flat.
# Under separation, a normal prior on the log odds over two SDs of an input, or between a flag's
# values. The scale is that of Gelman, Jakulin, Pittau and Su, "A weakly informative default prior
# distribution for logistic and other regression models" (2008).
_PRIOR_SD = 2.5


class _Update(NamedTuple):
    """The quadratic model of the cost at some estimates, and the change that minimises it."""

    moments: Moments
    columns: ColumnScales
    basis: Basis
    change: Array
    gain: float


def _as_matrix(penalty: Array | None, n_slopes: int) -> Array:
    """The penalty with a row and a column of zeros for the intercept."""
    penalty = np.zeros(n_slopes) if penalty is None else penalty
    return np.pad(np.diag(penalty) if penalty.ndim == 1 else penalty, (1, 0))


def _newton_step(moments: Moments, estimates: Array, penalty: Array, intercept: bool) -> _Update:
    """The target of `moments` is the working residual at `estimates`."""
    about, width = moments if intercept else moments.about_zero(), len(estimates)
    centre, products = about.shift[:width], about.products[:width, :width] + penalty
    gradient = about.products[:width, width] + about.shift[width] * about.products[0, :width]
    gradient -= penalty @ estimates
    spreads = np.sqrt(np.abs(products.diagonal()))
    columns = ColumnScales.of(centre, spreads, moments.weight, moments.precision)
    basis = basis_from_moments(products, columns) or basis_by_pivoted_moments(products, columns)
    white = gradient @ basis.inverse
    return _Update(moments, columns, basis, basis.uncentred_inverse @ white, float(white @ white))


def _as_fit(step: _Update, estimates: Array, penalty: Array, squares: Array, method: str) -> Fit:
    """`squares` are the cost of these estimates, and of a model with no inputs."""
    basis, (residual_norm, spread) = step.basis, np.sqrt(np.maximum(squares, 0.0))
    errors = row_norms(basis.uncentred_inverse)
    errors[undetermined(basis, step.columns.noise)] = np.nan
    pairs = np.stack([estimates, np.zeros_like(estimates)], axis=1)[None]
    saved_df = float(np.vdot(penalty @ basis.inverse, basis.inverse)) if penalty.any() else 0.0
    means, spreads = step.moments.mean, np.r_[step.columns.spreads, spread]
    norms, n_rows = np.array([residual_norm]), step.moments.n_rows
    return Fit(pairs, basis, errors, norms, means, spreads, n_rows, method, 0, saved_df)


def _checked(moments: Moments, batches: Partitions[Batch]) -> Moments:
    if not np.isfinite(moments.products.diagonal()).all():
        batches.collect(require_finite_rows)
        raise InputError("A column's squares overflow; give it in a larger unit.")
    return moments


def input_moments(batches: Partitions[Batch]) -> tuple[Array, Array]:
    """The mean and the variance of each input, given one target."""
    moments = _checked(moments_of(batches), batches)
    return moments.mean[1:-1], moments.products.diagonal()[1:-1] / moments.weight


@serial_blas()
def fit_ridge(batches: Partitions[Batch], penalty: Array, intercept: bool = True) -> Fit:
    """The least-squares fit of one target under a penalty."""
    moments, matrix = _checked(moments_of(batches), batches), _as_matrix(penalty, len(penalty))
    step = _newton_step(moments, np.zeros(len(matrix)), matrix, intercept)
    about = moments if intercept else moments.about_zero()
    # The gain is taken about the means again, since the target's mean may dwarf its spread.
    explained = step.change[1:] @ about.products[1:-1, -1] + step.change @ matrix @ step.change
    total = about.products[-1, -1]
    return _as_fit(step, step.change, matrix, np.array([total - explained, total]), "ridge")


class Likelihood(NamedTuple):
    """Rows under a logistic model: the working moments, and sums over the rows' own weights."""

    moments: Moments
    deviance: float
    weight: float
    events: float


def _likelihood(batch: Batch, estimates: Array) -> Likelihood:
    working, sums = working_batch(batch, estimates)
    return Likelihood(summarise_moments(working), *sums)


@serial_blas()
def summarise_likelihood(batch: Batch, estimates: Array) -> Likelihood:
    """Rows that are worked out on demand are worked out once, for the weights and the moments."""
    if is_very_sparse(batch.x):
        return _likelihood(batch._replace(x=batch.x.stored()), estimates)
    return over_pieces(batch, _likelihood, merge_likelihoods, estimates)


def merge_likelihoods(parts: list[Likelihood]) -> Likelihood:
    moments, *sums = zip(*parts, strict=True)
    return Likelihood(merge_moments(list(moments)), *map(math.fsum, sums))


class _DampedNewton:
    """The update of a logistic fit: a Newton step, or half of the last one if that overshot."""

    def __init__(self, batches: Partitions[Batch], penalty: Array, intercept: bool) -> None:
        self.batches, self.penalty, self.intercept = batches, penalty, intercept
        self.cost, self.steps = math.inf, list[_Update]()
        self.start = np.zeros(len(penalty))  # Of the last step that lowered the cost.

    def update(self, found: Likelihood, estimates: Array) -> Array:
        cost = found.deviance + estimates @ self.penalty @ estimates
        if self.steps and not cost <= self.cost * (1 + 1e-10):
            return (estimates + self.start) / 2
        moments = _checked(found.moments, self.batches)
        step = _newton_step(moments, estimates, self.penalty, self.intercept)
        if not self.steps:
            self.spreads = step.columns.spreads / math.sqrt(step.moments.weight)
        self.cost, self.start, self.found = cost, estimates, found
        self.steps = [*self.steps[-1:], step]
        return estimates + step.change

    @property
    def unit(self) -> float:
        """Gains are judged in this, so that the scale of the weights is immaterial."""
        return self.found.weight / self.found.moments.n_rows

    def diverging(self, tolerance: float) -> Array | None:
        """Once the descent is over, a flag for each slope that is heading for infinity."""
        before, last = self.steps[0], self.steps[-1]
        is_slow = before is not last and last.gain > before.gain / 10
        if last.basis.rank < before.basis.rank:  # The rows that told some columns apart have faded.
            last = before
        elif last.gain > self.unit * (_FLAT if is_slow else tolerance):
            return None
        elif not is_slow:
            return np.zeros(len(last.change) - 1, bool)
        return (np.abs(last.change) * self.spreads > _DIVERGING_STEP)[1:]


class LogisticFit(NamedTuple):
    fit: Fit
    separating: Array  # The inputs that have no finite estimate, and so were given a prior.
    n_passes: int
    converged: bool
    unit: float  # The mean weight of a row.


@serial_blas()
def fit_logistic(
    batches: Partitions[Batch],
    n_inputs: int,
    penalty: Array | None = None,
    intercept: bool = True,
    start: Array | None = None,
    tolerance: float = 1e-14,
) -> LogisticFit:
    """The maximum-likelihood fit of a target of 0 and 1, finite even under separation.

    It ends with a step that gains less than `tolerance` in deviance. The standard errors are those
    from before that step.
    """
    matrix, separating = _as_matrix(penalty, n_inputs), np.zeros(n_inputs, bool)
    start, n_passes = np.zeros(1 + n_inputs) if start is None else start, 0
    while True:
        descent = _DampedNewton(batches, matrix, intercept)
        method = IterativeFit(summarise_likelihood, merge_likelihoods, descent.update)
        for _ in itertools.islice(iterate(batches, method, start), _MOST_PASSES):
            n_passes += 1
            if (diverging := descent.diverging(tolerance)) is not None:
                break
        if diverging is None or not (diverging := diverging & ~separating).any():
            break
        separating |= diverging
        matrix = matrix + _as_matrix(diverging * _prior_precisions(batches), n_inputs)
        start = np.zeros(1 + n_inputs)
    found, last = descent.found, descent.steps[-1]
    share = found.events / found.weight if intercept else 0.5
    null = found.events * math.log(share) + (found.weight - found.events) * math.log1p(-share)
    squares, converged = np.array([found.deviance, -2 * null]), diverging is not None
    fit = _as_fit(last, descent.start + last.change, matrix, squares, "logistic")
    return LogisticFit(fit, np.flatnonzero(separating), n_passes, converged, descent.unit)


def _prior_precisions(batches: Partitions[Batch]) -> Array:
    means, variances = input_moments(batches)
    is_flag = np.isclose(variances, means * (1 - means), rtol=1e-9, atol=0)
    return np.where(is_flag, 1.0, 4 * variances) / _PRIOR_SD**2
