"""Distances that have no kernel here: a user's function, SciPy's rarer metrics, wide sparse rows.

scikit-learn measures them into a matrix, of 8 n² bytes, which is then treated as precomputed.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.parallel.memory import memory_budget, require_memory

_RARER_METRICS = (
    *("braycurtis", "canberra", "mahalanobis", "nan_euclidean", "seuclidean"),
    *("dice", "matching", "rogerstanimoto", "russellrao", "sokalsneath", "yule"),
)
_SPARSE_METRICS = ("euclidean", "l2", "manhattan", "l1", "cityblock", "cosine")
_MOST_DENSE_COLUMNS = 256  # Up to here, dense tiles cost less than the matrix takes to fill.


@dataclass(frozen=True)
class DelegatedMetric:
    metric: Any
    parameters: Mapping[str, Any] = field(default_factory=dict)

    def measure(self, X: Any, Y: Any = None) -> Array:
        from sklearn.metrics import pairwise_distances

        n, m = _height(X), _height(X if Y is None else Y)
        what = f"Under this metric, a matrix of {n:,} by {m:,} distances"
        require_memory(8 * n * m, what, "Use fewer rows, or dense ones and a built-in metric.")
        try:
            matrix = pairwise_distances(X, Y, self.metric, **self.parameters)
        except (TypeError, ValueError) as error:
            raise InputError(f"The metric could not measure the rows ({error}).") from error
        return np.asarray(matrix, np.float64)

    def fitted_to(self, X: Any) -> "DelegatedMetric":
        """The metric with the spread of `X` fixed, if it scales by that, for later rows too."""
        if self.metric == "seuclidean" and not self.parameters:
            return DelegatedMetric(self.metric, {"V": np.var(np.asarray(X), axis=0, ddof=1)})
        if self.metric == "mahalanobis" and not self.parameters:
            spread = np.atleast_2d(np.cov(np.asarray(X), rowvar=False))
            return DelegatedMetric(self.metric, {"VI": np.linalg.pinv(spread)})
        return self


def with_parameters(metric: Any, p: Any, parameters: Mapping[str, Any] | None) -> tuple[Any, Any]:
    """The `metric` and `p` that stand for a metric with scikit-learn's further `parameters`."""
    parameters = {name: value for name, value in (parameters or {}).items() if value is not None}
    p = parameters.pop("p", p) if metric == "minkowski" and len(parameters) == 1 else p
    if not parameters and (p is None or not callable(metric)):
        return metric, p
    return DelegatedMetric(metric, parameters if p is None else {"p": p, **parameters}), None


def delegated_metric(metric: Any, X: Any = None) -> DelegatedMetric | None:
    """The delegated form of a metric, unless the kernels can measure `X` under it."""
    if isinstance(metric, DelegatedMetric):
        return metric
    if callable(metric) or (isinstance(metric, str) and metric in _RARER_METRICS):
        return DelegatedMetric(metric)
    if hasattr(X, "tocsr") and X.ndim == 2 and metric in _SPARSE_METRICS:
        (n, d), is_thin = X.shape, X.nnz < X.shape[0] * X.shape[1] / 10
        if is_thin and d > _MOST_DENSE_COLUMNS and (8 * n * n <= memory_budget() or n < d):
            return DelegatedMetric(metric)
    return None


def _height(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)
