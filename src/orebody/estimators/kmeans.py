"""The k-means estimator."""

from typing import Any, Self

from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin

from orebody._base.arrays import Array, Seed, as_weights
from orebody.cluster.kmeans import centre_distances, kmeans, nearest_centres
from orebody.estimators.base import Estimator


class KMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, Estimator):
    """Clusters around centres that make the within-cluster sum of squares (WSSE) least.

    Parameters
    ----------
    n_clusters : int
        The number of centres.
    init : str or array
        "k-means++", "random" (distinct rows), or the starting centres. Given centres keep their
        order, and only Lloyd's steps are run from them.
    n_init : int or "auto"
        The number of starts, of which the best is kept. "auto" is one, which breathing makes
        enough.
    max_iter : int
        The most steps in one run.
    tol : float
        Stop when the centres' squared moves add up to at most this share of the columns' mean
        variance. With 0, steps go on until nothing changes.
    min_moved : float
        Stop when under this share of the rows change cluster: 0.01 is 1%.
    metric : str
        euclidean, cosine (centres are mean directions) or manhattan (centres are medians).
    random_state : int
        The seed.
    breathing : bool
        Improve on the best start by adding centres where the error is high and removing the
        least useful. False gives the textbook method.
    explain : bool
        Record the steps in `trace_`.
    n_jobs : int, optional
        Threads to use; all cores by default. The result does not depend on it.

    Attributes
    ----------
    cluster_centers_ : array
        One row for each cluster, as float32 if the input was.
    labels_ : array
        Each row's nearest centre. Clusters are numbered by size, largest first.
    inertia_ : float
        The WSSE; under cosine and Manhattan, the sum of the distances from rows to their centres.
    n_iter_ : int
        The steps of the last run, which follows any search and uses every row.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        min_moved: float = 0.0,
        metric: str = "euclidean",
        random_state: Seed = 0,
        *,
        breathing: bool = True,
        explain: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.min_moved = min_moved
        self.metric = metric
        self.random_state = random_state
        self.breathing = breathing
        self.explain = explain
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the centres. A weight counts as that many copies of a row; `y` is ignored."""
        rows = self._fit_rows(X, sparse=True)
        fit = kmeans(rows, sample_weight=sample_weight, **self.get_params(deep=False))
        self.cluster_centers_, self.labels_, self.inertia_ = fit.centres, fit.labels, fit.inertia
        self.n_iter_, self.trace_ = fit.n_iter, fit.trace
        self._metric, self._n_features_out = fit.metric, len(fit.centres)
        return self

    def predict(self, X: Any) -> Array:
        """Each row's nearest centre; the first, if several tie."""
        rows = self._new_rows(X, sparse=True)
        return nearest_centres(rows, self.cluster_centers_, self._metric, self.n_jobs, False)[0]

    def transform(self, X: Any) -> Array:
        """The distance from each row to each centre."""
        rows = self._new_rows(X, sparse=True)
        return centre_distances(rows, self.cluster_centers_, self._metric, self.n_jobs)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of `X` about the fitted centres."""
        rows = self._new_rows(X, sparse=True)
        distances = nearest_centres(rows, self.cluster_centers_, self._metric, self.n_jobs)[1]
        costs = distances**2 if self._metric == "euclidean" else distances
        weights = as_weights(sample_weight, len(costs))
        return -float((costs if weights is None else costs * weights).sum())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
