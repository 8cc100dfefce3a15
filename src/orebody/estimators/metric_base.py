"""What the estimators that take any `metric` share."""

import os
from typing import Any

from orebody.estimators.base import Estimator


class MetricEstimator(Estimator):
    """An estimator whose rows may be numbers, a mixed table (gower) or a matrix of distances."""

    metric: str

    def _metric_rows(self, X: Any, metric: str, *, reset: bool) -> Any:
        """`X` for `fit_space` or `Space.points`. Mixed tables match their columns by name there."""
        if str(metric) != "gower":
            return self._fit_rows(X) if reset else self._new_rows(X)
        if reset and not isinstance(X, str | os.PathLike):
            self._note_columns(X, reset=True)
        return X

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.allow_nan = tags.input_tags.string = self.metric == "gower"
        return tags
