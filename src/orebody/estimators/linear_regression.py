"""Ordinary and weighted least squares as a scikit-learn estimator."""

import math
import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.utils import check_array

from orebody._base.arrays import Array, as_weights
from orebody._base.checks import flag
from orebody._base.errors import InputError
from orebody._base.parallel.scale_out import refuse_parts
from orebody._base.parallel.threads import Job
from orebody._base.text import counted
from orebody._base.trace import Trace
from orebody.distributed.data.arrays import MatrixPart
from orebody.distributed.data.inputs import in_parts
from orebody.estimators.base import Estimator, input_errors, row_wise
from orebody.regression.batches import Batch, split_batch
from orebody.regression.linear_model import fit_batches, fit_linear_model, predict_linear, r_squared


@dataclass(eq=False, repr=False)
class LinearRegression(MultiOutputMixin, RegressorMixin, Estimator):
    """Least squares that picks the fastest method which loses no accuracy.

    Dense input is read in place, in either memory order, and all arithmetic is at least float64.
    Where several sets of coefficients fit equally well, the shortest is given.

    Parameters
    ----------
    fit_intercept
        False forces the fit through the origin.
    positive
        Whether to allow no negative coefficient. There are then no standard errors.
    n_jobs
        Threads to use; by default, every core. The result does not depend on it.
    explain
        Whether to record the sums that give the coefficients in `trace_`.
    copy_X, tol
        scikit-learn's; they change nothing here.

    Attributes
    ----------
    coef_
        One coefficient for each column; with a two-dimensional `y`, a row of them for each target.
    intercept_
        The value where every column is zero.
    std_errors_, intercept_std_error_
        Their standard errors: NaN for a coefficient that the data do not determine. Weights are
        taken as precisions, so the degrees of freedom count the rows with a weight above zero.
    rank_
        The number of independent columns, the intercept aside. None if `method_` is "LSQR".
    dependent_columns_
        The positions of the columns that earlier ones determine. None if `method_` is "shortest",
        "LSQR" or "NNLS".
    method_
        "moments", "QR" (correlated columns), "shortest" (more columns than rows), "LSQR"
        (large sparse input) or "NNLS" (`positive=True`).
    """

    _takes_sparse = _any_layout = True

    fit_intercept: bool = True
    _: KW_ONLY
    positive: bool = False
    n_jobs: int | None = None
    explain: bool = False
    copy_X: bool = True
    tol: float = 1e-6

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit `y`, one target or a column for each, from `X`, which may be sparse.

        A row's `sample_weight` acts on the coefficients as that many copies of the row would.
        """
        intercept = flag("fit_intercept", self.fit_intercept)
        positive = flag("positive", self.positive)
        if positive and self.explain:
            raise InputError("explain=True works through the plain fit; drop it or positive=True.")
        trace = Trace("Linear regression by least squares") if self.explain else None
        if y is None:
            raise InputError("LinearRegression requires y to be passed, but the target y is None.")
        if in_parts(X):  # Most fits take one pass, so no part is kept.
            matrix = self._fit_matrix(X, y=y, sample_weight=sample_weight)
            batches = matrix.parts.map(_batch_of_part)
            model = fit_batches(batches, matrix.shape[1] + 1, intercept, trace, positive)
        else:
            X = self._fit_rows(X)
            y = _targets(y, X.shape[0])
            whole = Batch(X, y.reshape(len(y), -1), as_weights(sample_weight, len(y)))
            model = fit_linear_model(whole, intercept, self.n_jobs, trace, positive)
        self.__dict__.pop("trace_", None)
        if trace is not None:
            self.trace_ = trace
        targets = 0 if np.ndim(y) == 1 else slice(None)
        self.coef_ = model.coefficients[targets, 1:, 0].copy()
        self.intercept_ = model.coefficients[targets, 0, 0].copy()
        self.std_errors_ = model.std_errors[targets, 1:]
        self.intercept_std_error_ = model.std_errors[targets, 0]
        self.rank_, self.dependent_columns_ = model.rank, model.dependent
        self.method_, self._fitted_pairs = model.method, model.coefficients
        return self

    @row_wise
    def predict(self, X: Any) -> Array:
        """The fitted value of each row of `X`."""
        X = self._new_rows(X)
        pairs = np.zeros((len(np.atleast_2d(self.coef_)), 1 + X.shape[1], 2))
        pairs[:, 0, 0], pairs[:, 1:, 0] = self.intercept_, self.coef_
        # Unless these were assigned, digits beyond float64 help where large terms cancel.
        if np.array_equal(pairs[:, :, 0], self._fitted_pairs[:, :, 0]):
            pairs = self._fitted_pairs
        values = predict_linear(X, pairs, self.n_jobs)
        return values[:, 0] if np.ndim(self.coef_) == 1 else values

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² about the mean of `y`, averaged over the targets."""
        if in_parts(X):
            parts = self._new_matrix(X, y=y, sample_weight=sample_weight).parts
            return r_squared(
                parts.map(_predicted_batch, self._lean_copy()), np.size(self.intercept_)
            )
        predicted = self.predict(X)
        n_rows = len(predicted)
        predicted, y = predicted.reshape(n_rows, -1), _targets(y, n_rows).reshape(n_rows, -1)
        if y.shape != predicted.shape:
            raise InputError(
                f"y has {counted(y.shape[1], 'column')}, and the fit had {predicted.shape[1]:,}."
            )
        if n_rows < 2:
            warnings.warn("R² is not defined for one row.", UndefinedMetricWarning, stacklevel=2)
            return math.nan
        whole = Batch(predicted, y, as_weights(sample_weight, n_rows))
        with Job("Scoring", self.n_jobs) as job:
            return r_squared(split_batch(whole, job, square=False), y.shape[1])


def _batch_of_part(part: MatrixPart) -> Batch:
    return Batch(part.x, part.beside["y"], part.weights(), part.first_row)


def _predicted_batch(part: MatrixPart, estimator: LinearRegression) -> Batch:
    predicted = estimator.predict(part.finite()).reshape(len(part.x), -1)
    return _batch_of_part(part)._replace(x=predicted)


def _targets(y: Any, n_rows: int) -> Array:
    refuse_parts(y, "A fit on an X in memory", "Pass X as a Dask array or frame too.")
    if np.ma.is_masked(y):
        y = y.astype(np.float64).filled(np.nan)
    try:
        with input_errors():
            y = check_array(y, dtype=np.float64, ensure_2d=False, ensure_all_finite=False)
    except InputError as error:
        raise InputError(f"The target y must hold a number for each row. {error}") from error
    if len(y) != n_rows:
        raise InputError(f"X has {n_rows:,} rows and y has {len(y):,}; they must match.")
    return y
