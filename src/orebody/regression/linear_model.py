"""Fitting and predicting on arrays in memory, by whichever solver suits their shape."""

from typing import Any, NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.parallel.partitions import Partitions
from orebody._base.parallel.threads import Job
from orebody._base.trace import Trace
from orebody.regression.batches import Batch, require_finite_rows, split_batch
from orebody.regression.explain import explain_fit
from orebody.regression.kernels.moments import Moments, merge_moments, summarise_moments
from orebody.regression.kernels.residuals import evaluate
from orebody.regression.solvers.least_squares import Fit, require_room, solve
from orebody.regression.solvers.nonnegative import nonnegative_estimates
from orebody.regression.solvers.rank import is_safe_size
from orebody.regression.sparse_rows import SparseRows

_MOST_SPARSE_WORK = 2e10  # Rows times columns squared, up to which a sparse matrix is factored.


class LinearModel(NamedTuple):
    """What every solver gives. `rank` and `dependent` are None where it cannot tell them."""

    coefficients: Array  # As pairs of floats: see `residuals`.
    std_errors: Array
    rank: int | None
    dependent: Array | None  # Positions among the inputs.
    method: str

    @classmethod
    def of_fit(cls, fit: Fit) -> "LinearModel":
        basis = fit.basis
        return cls(fit.coefficients, fit.std_errors, basis.rank, basis.dependent - 1, fit.method)

    @classmethod
    def of_estimates(cls, estimates: Array, rank: int | None, method: str) -> "LinearModel":
        pairs = np.stack([estimates, np.zeros_like(estimates)], axis=2)
        return cls(pairs, np.full_like(estimates, np.nan), rank, None, method)


def fit_batches(
    batches: Partitions[Batch],
    n_columns: int,
    intercept: bool,
    trace: Trace | None,
    positive: bool = False,
) -> LinearModel:
    """The fit from the sums of products of `n_columns` inputs and targets."""
    require_room(len(batches), n_columns)
    fit = solve(batches, intercept=intercept, shortest=True)
    if positive:
        return LinearModel.of_estimates(nonnegative_estimates(fit), fit.basis.rank, "NNLS")
    if trace is not None:
        explain_fit(trace, batches, fit)
    return LinearModel.of_fit(fit)


def fit_linear_model(
    whole: Batch,
    intercept: bool = True,
    n_jobs: int | None = None,
    trace: Trace | None = None,
    positive: bool = False,
) -> LinearModel:
    """The least-squares fit, with the shortest coefficients if several fit equally well."""
    n_rows, n_inputs = whole.x.shape
    if is_sparse := not isinstance(whole.x, np.ndarray):
        whole = whole._replace(x=SparseRows.of(whole.x))
    if whole.weights is not None and not is_safe_size(whole.weights.sum()):
        whole = whole._replace(weights=whole.weights / whole.weights.max())
    work = n_rows * n_inputs * min(n_rows, n_inputs)
    with Job("Fitting", n_jobs) as job:
        if is_sparse and not positive and work > _MOST_SPARSE_WORK:
            from orebody.regression.solvers.iterative import solve_iteratively

            model = LinearModel.of_estimates(solve_iteratively(whole, intercept, job), None, "LSQR")
        elif n_inputs > n_rows:
            from orebody.regression.solvers.underdetermined import solve_underdetermined

            estimates, rank = solve_underdetermined(whole, intercept, positive)
            model = LinearModel.of_estimates(estimates, rank, "NNLS" if positive else "shortest")
        else:
            n_columns = n_inputs + whole.y.shape[1]
            return fit_batches(split_batch(whole, job), n_columns, intercept, trace, positive)
    if trace is not None:
        text = "There are too many columns to solve from their sums; these are the coefficients."
        rows = enumerate(model.coefficients[0, :, 0])
        trace.add("Solution", text, ("column (0 is the intercept)", "value"), rows, n_inputs + 1)
    return model


def _predict_into(batch: Batch, coefficients: Array, out: Array) -> None:
    values = out[batch.first_row : batch.first_row + len(batch.x)] = evaluate(batch, coefficients)
    if not np.isfinite(values).all():
        require_finite_rows(batch)


def predict_linear(x: Any, coefficients: Array, n_jobs: int | None = None) -> Array:
    """The model's value for each row and target."""
    if not isinstance(x, np.ndarray):
        SparseRows.of(x).require_finite()
        return x @ coefficients[:, 1:, 0].T + coefficients[:, 0, 0]
    out = np.empty((len(x), len(coefficients)))
    with Job("Predicting", n_jobs) as job:
        batches = split_batch(Batch(x, np.empty((len(x), 0))), job, square=False)
        batches.collect(_predict_into, coefficients, out)
    return out


def r_squared(batches: Partitions[Batch], n_targets: int) -> float:
    """The average over the targets, about their means. Each batch's `x` predicts its `y`."""
    shares = []
    for target in range(n_targets):
        moments = batches.reduce(_summarise_errors, merge_moments, target)
        if not np.isfinite(moments.shift).all():
            batches.collect(require_finite_rows)
        weight, errors, spread = moments.products.diagonal()
        missed = errors + weight * moments.shift[1] ** 2
        # As in scikit-learn, a constant target scores 1 if it is met exactly, and otherwise 0.
        shares.append(missed / spread if spread else np.sign(missed))
    return float(1 - np.mean(shares))


def _summarise_errors(batch: Batch, target: int) -> Moments:
    y = batch.y[:, target, None]
    return summarise_moments(batch._replace(x=y - batch.x[:, target, None], y=y))
