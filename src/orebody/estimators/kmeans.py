"""The k-means estimator."""

from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin

from orebody._base.arrays import Array, Seed
from orebody.cluster.common.blocks import given_centres
from orebody.cluster.in_parts.centres import kmeans_in_parts
from orebody.cluster.kmeans.fit import Means, MeansSettings, kmeans
from orebody.distance.registry import unit_rows
from orebody.distributed.data.inputs import in_parts
from orebody.estimators.base import Estimator, row_wise


@dataclass(eq=False, repr=False)
class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):
    """Clusters around centres that make the summed squared distance to them least.

    Parameters
    ----------
    n_clusters : int
        The number of clusters.
    init : str, array or function
        "k-means++", "random" (rows) or the starting centres. From an array only Lloyd's steps
        are run, and the clusters keep its order. A function gives such an array for each start,
        from `(X, n_clusters, random_state)`.
    n_init : int or "auto"
        The number of plain starts, of which the best is kept. "auto" improves one k-means++ start
        by adding and removing centres, or takes ten random starts.
    max_iter : int
        The most steps of one run.
    tol : float
        Stop when the centres' summed squared moves are at most this times a column's mean variance.
    min_moved : float
        Stop when less than this share of the rows changes cluster.
    metric : str
        euclidean; cosine, for spherical k-means; or manhattan, for k-medians.
    random_state : int
        The seed.
    explain : bool
        Record the steps in `trace_`.
    n_jobs : int, optional
        Threads to use; all cores by default. The result does not depend on it.
    algorithm, copy_x, verbose
        scikit-learn's; they change nothing here.

    Attributes
    ----------
    cluster_centers_ : array
        The centres, largest cluster first. `predict` uses any that you assign.
    labels_ : array
        Each row's cluster.
    inertia_ : float
        The WSSE; under the other metrics, the summed distance.
    n_iter_ : int
        The steps that the kept run took over all the rows.
    """

    _takes_sparse = True

    n_clusters: int = 8
    init: Any = "k-means++"
    n_init: int | str = "auto"
    max_iter: int = 300
    tol: float = 1e-4
    min_moved: float = 0.0
    metric: str = "euclidean"
    random_state: Seed = 0
    _: KW_ONLY
    explain: bool = False
    n_jobs: int | None = None
    algorithm: str = "lloyd"
    copy_x: bool = True
    verbose: int = 0

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the centres of `X`, dense or sparse. Each row stands for `sample_weight` rows."""
        if in_parts(X):
            open_rows = partial(self._fit_matrix, X, sample_weight=sample_weight)
            model, self._dtype = kmeans_in_parts(open_rows, MeansSettings(**self._settings()))
        else:
            rows = self._fit_rows(X)
            model = kmeans(
                rows, sample_weight=sample_weight, n_jobs=self.n_jobs, **self._settings()
            )
            self._dtype = rows.dtype
        self._model, self.labels_ = model, model.labels
        self.cluster_centers_ = model.centres.astype(self._dtype)
        self.inertia_, self.n_iter_, self.trace_ = model.cost, model.n_steps, model.trace
        self._n_features_out = len(model.centres)
        return self

    @row_wise
    def predict(self, X: Any) -> Array:
        """For each row of `X`, the cluster of its nearest centre."""
        rows = self._new_rows(X)
        return self._current_model().assign(rows, self.n_jobs)

    @row_wise
    def transform(self, X: Any) -> Array:
        """The distance from each row of `X` to each centre."""
        rows = self._new_rows(X)
        return self._current_model().distances(rows, self.n_jobs).astype(rows.dtype, copy=False)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of `X`, with any `sample_weight`. `y` is ignored."""
        if in_parts(X):
            return self._summed_score(X, sample_weight)
        rows = self._new_rows(X)
        return -self._current_model().cost_of(rows, sample_weight, self.n_jobs)

    def _current_model(self) -> Means:
        """The fit, with any change that the user has made to `cluster_centers_`."""
        model = self._model
        if np.array_equal(self.cluster_centers_, model.centres.astype(self._dtype)):
            return model
        centres = given_centres("cluster_centers_", self.cluster_centers_, self.n_features_in_)
        if model.metric == "cosine":
            centres = unit_rows(centres, "cluster_centers_")
        return replace(model, centres=centres, order=np.arange(len(centres)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
