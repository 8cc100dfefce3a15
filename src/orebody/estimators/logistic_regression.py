"""Logistic regression for two classes as a scikit-learn estimator."""

import math
import warnings
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from scipy import special
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from orebody._base.arrays import Array, as_weights, require_finite
from orebody._base.checks import flag, real_number
from orebody._base.errors import InputError, warn
from orebody._base.parallel.scale_out import refuse_parts
from orebody._base.parallel.threads import Job
from orebody._base.text import counted, listed
from orebody.distributed.data.arrays import MatrixPart
from orebody.distributed.data.inputs import in_parts
from orebody.estimators.base import Estimator, input_errors, row_wise
from orebody.regression.batches import Batch
from orebody.regression.linear_model import predict_linear
from orebody.regression.logistic_model import fit_logistic_batches, fit_logistic_model


@dataclass(eq=False, repr=False)
class LogisticRegression(ClassifierMixin, Estimator):
    """The probability of the second of two classes, fitted to convergence.

    Columns need no scaling. Memory grows with the square of their number, so it suits up to a few
    thousand. If columns separate the classes, it warns and gives them a weak penalty.

    Parameters
    ----------
    C
        The inverse strength of the ridge penalty, as in scikit-learn; `np.inf` for none.
    fit_intercept
        False fits no constant term. The constant is never penalised.
    n_jobs
        Threads to use; by default, every core. The result does not depend on it.

    Attributes
    ----------
    classes_
        The two labels, sorted.
    coef_, intercept_
        The log odds of the second class, of shapes (1, columns) and (1,).
    n_iter_
        The passes over all the rows, of shape (1,).
    """

    _takes_sparse = _any_layout = True

    C: float = 1.0
    fit_intercept: bool = True
    _: KW_ONLY
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the labels `y` from `X`, which may be sparse. In parts, labels must be numbers.

        A row's `sample_weight` acts as that many copies of the row would.
        """
        intercept = flag("fit_intercept", self.fit_intercept)
        is_free = isinstance(self.C, float) and math.inf == self.C
        penalty = 0.0 if is_free else 1 / real_number("C", self.C, 0, above=True)
        if y is None:
            raise InputError("This fit requires y to be passed, but the target y is None.")
        if in_parts(X):
            matrix = self._fit_matrix(X, y=y, sample_weight=sample_weight)
            parts = matrix.parts.keep()
            classes = _two_classes(np.concatenate(parts.collect(_labels_of_part)))
            classes = classes.astype(getattr(y, "dtype", classes.dtype))
            batches = parts.map(_batch_of_part, classes[1])
            found = fit_logistic_batches(batches, np.full(matrix.shape[1], penalty), intercept)
        else:
            X = self._fit_rows(X)
            y, weights = _labels(y, X.shape[0]), as_weights(sample_weight, X.shape[0])
            classes = _two_classes(y if weights is None else y[weights > 0])
            whole = Batch(X, (y == classes[1]).astype(np.float64)[:, None], weights)
            with Job("Fitting", self.n_jobs) as job:
                found = fit_logistic_model(whole, np.full(X.shape[1], penalty), intercept, job)
        self.classes_, self.n_iter_ = classes, np.array([found.n_passes])
        self.intercept_, self.coef_ = found.estimates[:1].copy(), found.estimates[None, 1:].copy()
        if len(found.separating):
            which = f"column{'s' * (len(found.separating) > 1)} {listed(found.separating)}"
            warn([f"The classes are separated by {which}, so a weak penalty keeps the fit finite."])
        if not found.converged:
            message = f"The fit had not converged after {found.n_passes} passes; lower C."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    @row_wise
    def decision_function(self, X: Any) -> Array:
        """The log odds of the second class, for each row of `X`."""
        X = self._new_rows(X)
        pairs = np.zeros((1, 1 + X.shape[1], 2))
        pairs[:, 0, 0], pairs[:, 1:, 0] = self.intercept_, self.coef_
        return predict_linear(X, pairs, self.n_jobs)[:, 0]

    @row_wise
    def predict_proba(self, X: Any) -> Array:
        """The probability of each class, for each row of `X`."""
        return special.expit(np.outer(self.decision_function(X), [-1, 1]))

    @row_wise
    def predict_log_proba(self, X: Any) -> Array:
        """The logarithms of `predict_proba`."""
        return special.log_expit(np.outer(self.decision_function(X), [-1, 1]))

    @row_wise
    def predict(self, X: Any) -> Array:
        """The likelier class of each row of `X`."""
        is_second = self.decision_function(X) > 0
        return self.classes_[is_second.astype(np.intp)]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows whose class is predicted rightly."""
        if not in_parts(X):
            return super().score(X, y, sample_weight)
        parts = self._new_matrix(X, y=y, sample_weight=sample_weight).parts
        right, weight = np.sum(parts.collect(_hits_of_part, self._lean_copy()), axis=0)
        return float(right / weight)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def _labels(y: Any, n_rows: int) -> Array:
    refuse_parts(y, "A fit on an X in memory", "Pass X as a Dask array or frame too.")
    with input_errors():
        y = column_or_1d(y, warn=True)
    if len(y) != n_rows:
        raise InputError(f"X has {n_rows:,} rows and y has {len(y):,}; they must match.")
    if y.dtype.kind == "f":
        require_finite(y, "y")
    return y


def _two_classes(y: Array) -> Array:
    with input_errors():
        is_other = y != y[0]
        first = y[[0, is_other.argmax()]]  # Spares a sort of every label.
        classes = np.unique(y if (is_other & (y != first[1])).any() else first)
        check_classification_targets(classes if len(classes) < 3 else y)
    if len(classes) != 2:
        found = counted(len(classes), "class", "classes")
        raise InputError(f"Only binary classification is supported. y has {found}.")
    return classes


def _labels_of_part(part: MatrixPart) -> Array:
    y, weights = part.beside["y"], part.weights()
    require_finite(y, "y", part.first_row)
    return np.unique(y if weights is None else y[weights > 0])[:1000]


def _batch_of_part(part: MatrixPart, event: Any) -> Batch:
    y = (part.beside["y"] == event).astype(np.float64)
    return Batch(part.x, y, part.weights(), part.first_row)


def _hits_of_part(part: MatrixPart, estimator: LogisticRegression) -> tuple[float, float]:
    hits, weights = estimator.predict(part.finite()) == part.beside["y"][:, 0], part.weights()
    return (hits.sum(), len(hits)) if weights is None else (weights[hits].sum(), weights.sum())
