"""The DBSCAN estimator."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin

from orebody._base.arrays import Array
from orebody.cluster.dbscan.fit import dbscan
from orebody.cluster.in_parts.dbscan import dbscan_in_parts, labels_in_parts
from orebody.distributed.data.inputs import in_parts
from orebody.estimators.base import MetricEstimator


def _take(rows: Any, chosen: Array) -> Any:
    return rows.take(chosen, axis=0) if isinstance(rows, np.ndarray) else rows[chosen]


@dataclass(eq=False, repr=False)
class DBSCAN(ClusterMixin, MetricEstimator):
    """Clusters of any shape, as connected dense regions; rows in sparse regions are noise.

    Parameters
    ----------
    eps : float or "auto"
        A row's neighbours are the rows at most this far from it, itself included. "auto" starts at
        the knee of the k-distance curve, and raises eps until the clusters are whole.
    min_samples : int
        The neighbours, or their total weight, that make a row a core.
    metric : str or function
        Any metric of `pairwise_distances`. If precomputed and sparse, only the pairs that are
        stored can be neighbours.
    p : float, optional
        The order of the minkowski metric; 2 by default.
    explain : bool
        Record neighbourhoods, point types and what reaches what in `trace_`.
    n_jobs : int, optional
        Threads to use; all cores by default. The result does not depend on it.
    metric_params : dict, optional
        Further arguments of the metric.
    algorithm, leaf_size
        scikit-learn's; they change nothing here.

    Attributes
    ----------
    labels_ : array
        Each row's cluster, or -1 for noise. Clusters are numbered by size, largest first. A border
        row joins its nearest core.
    point_types_ : array
        "core", "border" or "noise" for each row.
    core_sample_indices_ : array
        The row numbers of the cores.
    components_ : array or None
        Those rows; None under gower and precomputed.
    eps_ : float
        The eps that was used.
    k_distances_ : array or None
        With `eps="auto"`, the k-distance curve, ascending.
    """

    _takes_sparse = True

    eps: float | str = 0.5
    min_samples: int = 5
    metric: Any = "euclidean"
    _: KW_ONLY
    p: float | None = None
    explain: bool = False
    n_jobs: int | None = None
    metric_params: dict[str, Any] | None = None
    algorithm: str = "auto"
    leaf_size: int = 30

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the clusters of `X`. Each row stands for `sample_weight` rows."""
        if in_parts(X):
            tiled = dbscan_in_parts(partial(self._fit_matrix, X), sample_weight, **self._settings())
            self._model = tiled
            self.labels_, self.core_sample_indices_ = tiled.labels, tiled.core_rows
            self.eps_ = tiled.eps
            self.k_distances_ = self.trace_ = self.components_ = None
            return self
        rows = self._rows_to_fit(X)
        self._model = model = dbscan(
            rows, sample_weight=sample_weight, n_jobs=self.n_jobs, **self._settings()
        )
        self.labels_, self.core_sample_indices_ = model.labels, model.cores.ids
        self.eps_, self.k_distances_, self.trace_ = model.eps, model.k_distances, model.trace
        in_own_units = self.metric not in ("gower", "precomputed")
        self.components_ = _take(rows, model.cores.ids) if in_own_units else None
        return self

    @property
    def point_types_(self) -> Array:
        """Whether each fitted row is "core", "border" or "noise"."""
        self._require_fitted()
        return self._model.point_types

    def predict(self, X: Any) -> Array:
        """For each row of `X`, the cluster of its nearest core within eps, or -1."""
        if in_parts(X):
            matrix = self._new_matrix(X)
            return labels_in_parts(self._model, matrix)
        rows = self._rows_to_place(X)
        return self._model.assign(rows, self.n_jobs)[0]
