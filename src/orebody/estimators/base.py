"""What every estimator shares: scikit-learn's conventions, with this library's errors."""

import contextlib
import copy
import dataclasses
import functools
import os
from collections.abc import Callable, Iterator
from typing import Any, Self, TypeVar, cast

import numpy as np
from narwhals.dependencies import is_polars_dataframe
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import validate_data

from orebody._base.arrays import kernel_array, packed_rows, require_finite
from orebody._base.errors import InputError
from orebody._base.parallel.scale_out import refuse_parts
from orebody._base.parallel.threads import Job
from orebody.columns.matrix import numeric_rows
from orebody.distance.delegated import with_parameters
from orebody.distributed.data.arrays import Matrix, MatrixPart
from orebody.distributed.data.inputs import in_parts

Function = TypeVar("Function", bound=Callable[..., Any])

_FLOATS = (np.float64, np.float32)
# All but the first are taken only so that calls written for scikit-learn run.
_CHANGE_NOTHING = frozenset(
    {"n_jobs", "algorithm", "leaf_size", "copy", "copy_x", "verbose", "verbose_interval"}
    | {"memory", "compute_full_tree", "compute_distances"}
)


class InputTypeError(InputError, TypeError):
    """Input of the wrong type, for which scikit-learn's conventions ask for a `TypeError`."""


@contextlib.contextmanager
def input_errors() -> Iterator[None]:
    """Turn the complaints of scikit-learn's validation into `InputError`."""
    try:
        yield
    except InputError:
        raise
    except TypeError as error:
        raise InputTypeError(str(error)) from error
    except (ValueError, OverflowError) as error:
        raise InputError(str(error)) from error


def row_wise(method: Function) -> Function:
    """Let a method that gives something for each row, such as `predict`, take rows in parts."""

    @functools.wraps(method)
    def routed(self: Any, X: Any) -> Any:
        if not in_parts(X):
            return method(self, X)
        matrix = self._new_matrix(X)
        example = np.asarray(method(self, matrix.example_row()))
        parts = matrix.parts.map(_call_on_part, getattr(self._lean_copy(), method.__name__))
        return matrix.per_row(parts, example.dtype, *example.shape[1:])

    return cast(Function, routed)


def _call_on_part(part: MatrixPart, method: Callable[..., Any]) -> Any:
    return np.asarray(method(part.finite()))


def _score_part(part: MatrixPart, score: Callable[..., float]) -> float:
    if (weights := part.weights()) is None:
        return score(part.finite())
    return score(part.finite(), sample_weight=weights) if weights.any() else 0.0


class Estimator(BaseEstimator):
    """A scikit-learn estimator whose `fit` and `predict` begin with `_fit_rows` and `_new_rows`.

    Both give a C-ordered float32 or float64 matrix, or with `_takes_sparse` perhaps a CSR matrix,
    and copy only when they must. Neither reads the values unless `finite=True`, because the
    functions that estimators call refuse NaN and infinity in a pass that they make anyway.
    """

    n_jobs: int | None
    _takes_sparse = False
    _any_layout = False  # True for methods that read column-major input in place too.

    def _fit_rows(self, X: Any) -> Any:
        """Training rows. Records `n_features_in_` and `feature_names_in_`."""
        return self._rows(X, reset=True)

    def _new_rows(self, X: Any, *, finite: bool = False) -> Any:
        """Rows for a fitted estimator, checked against the columns that it was fitted on."""
        self._require_fitted()
        rows = self._rows(X, reset=False)
        if finite:
            require_finite(rows)
        return rows

    def _fit_matrix(self, X: Any, **beside: Any) -> Matrix:
        """`_fit_rows` for data in parts. `beside` are values for each row, such as `y`."""
        matrix = Matrix(X, Job(f"Fitting {type(self).__name__}", self.n_jobs), **beside)
        self._note_columns(matrix.example_row(), reset=True)
        return matrix

    def _new_matrix(self, X: Any, **beside: Any) -> Matrix:
        """`_new_rows` for data in parts."""
        self._require_fitted()
        matrix = Matrix(X, Job("Predicting", self.n_jobs), **beside)
        self._new_rows(matrix.example_row())
        return matrix

    def _summed_score(self, X: Any, sample_weight: Any = None) -> float:
        """`score` for data in parts, where that is a sum over the rows."""
        parts = self._new_matrix(X, sample_weight=sample_weight).parts
        return float(sum(parts.collect(_score_part, self._lean_copy().score)))

    def _lean_copy(self) -> Self:
        """A copy for workers: on one thread, taking plain arrays, and without the fitted rows."""
        lean: Any = copy.copy(self)
        for name in ("feature_names_in_", "labels_", "memberships_", "trace_"):
            vars(lean).pop(name, None)
        if getattr(model := vars(lean).get("_model"), "labels", None) is not None:
            per_row = vars(model).keys() & {"labels", "memberships", "trace"}
            lean._model = dataclasses.replace(lean._model, **dict.fromkeys(per_row))
        lean.n_jobs = 1
        return lean

    def _settings(self) -> dict[str, Any]:
        """The parameters that shape the result."""
        given = self.get_params(deep=False)
        settings = {name: value for name, value in given.items() if name not in _CHANGE_NOTHING}
        if "metric_params" in settings:
            metric = settings["metric"], settings["p"], settings.pop("metric_params")
            settings["metric"], settings["p"] = with_parameters(*metric)
        return settings

    def _note_columns(self, X: Any, *, reset: bool) -> None:
        """Record or check the columns of a table that is not all numbers, converting nothing."""
        with input_errors():
            validate_data(self, X, reset=reset, skip_check_array=True)

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")

    def __sklearn_is_fitted__(self) -> bool:
        # A fit that failed after reading its input has recorded only the columns.
        return any(name.endswith("_") and not name.endswith(("_in_", "__")) for name in vars(self))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self._takes_sparse
        return tags

    def _rows(self, X: Any, *, reset: bool) -> Any:
        refuse_parts(X, f"This use of {type(self).__name__}")
        X = X.astype(np.float64).filled(np.nan) if np.ma.is_masked(X) else packed_rows(X)
        X = numeric_rows(X, functools.partial(self._validate, reset=reset))
        return kernel_array(X) if isinstance(X, np.ndarray) and not self._any_layout else X

    def _validate(self, X: Any, *, reset: bool) -> Any:
        # scikit-learn would widen a Polars frame of float32.
        single = is_polars_dataframe(X) and set(map(str, X.dtypes)) == {"Float32"}
        with input_errors():
            return validate_data(
                self,
                X,
                reset=reset,
                accept_sparse="csr" if self._takes_sparse else False,
                dtype=np.float32 if single else _FLOATS,
                ensure_all_finite=False,
            )


class MetricEstimator(Estimator):
    """An estimator whose rows may be numbers, a mixed table (gower) or a matrix of distances."""

    metric: Any
    _model: Any

    def _rows_to_fit(self, X: Any) -> Any:
        if str(self.metric) != "gower":
            return self._fit_rows(X)
        if not isinstance(X, str | os.PathLike):
            self._note_columns(X, reset=True)
        return X

    def _rows_to_place(self, X: Any) -> Any:
        """A mixed table is left as it is, since `Space.points` matches its columns by name."""
        self._require_fitted()
        return X if self._model.space.metric == "gower" else self._new_rows(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.allow_nan = tags.input_tags.string = self.metric == "gower"
        return tags
