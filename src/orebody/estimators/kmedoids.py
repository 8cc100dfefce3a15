"""The k-medoids estimator."""

from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, Self

from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin

from orebody._base.arrays import Array, Seed
from orebody.cluster.in_parts.centres import medoids_in_parts
from orebody.cluster.kmedoids.fit import Medoids, kmedoids
from orebody.distance.pairwise import distance_matrix
from orebody.distributed.data.inputs import in_parts
from orebody.estimators.base import MetricEstimator, row_wise


@dataclass(eq=False, repr=False)
class KMedoids(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, MetricEstimator):
    """Clusters around medoids: the rows that make the total distance to them least.

    Parameters
    ----------
    n_clusters : int
        The number of medoids.
    metric : str
        Any metric of `pairwise_distances`.
    p : float, optional
        The order of the minkowski metric; 2 by default.
    method : str
        "auto" searches past the first local optimum, and samples as "clara" does above 40,000
        rows. "pam" is the textbook's BUILD and SWAP; "fasterpam" makes each good swap at once;
        "exact" tries every set of medoids, for tiny inputs.
    init : str or list of int
        The starting medoids: "build", "random" or row numbers. "auto" is "build" for "pam", and
        otherwise "random".
    sample_size : int, optional
        The rows in each of CLARA's samples; by default 4,000, or more for many clusters.
    explain : bool
        Record the steps in `trace_`.
    random_state : int
        The seed.
    n_jobs : int, optional
        Threads to use; all cores by default. The result does not depend on it.

    Attributes
    ----------
    medoid_indices_ : array
        The row number of each cluster's medoid.
    cluster_centers_ : array or None
        Those rows; None under gower, precomputed and functions. `predict` uses any that you assign.
    labels_ : array
        Each row's cluster. Clusters are numbered by size, largest first.
    inertia_ : float
        The sum of the distances from rows to their medoids.
    n_iter_ : int
        The swaps made by "pam" or "fasterpam"; otherwise the passes or samples.
    """

    n_clusters: int = 8
    metric: Any = "euclidean"
    method: str = "auto"
    _: KW_ONLY
    p: float | None = None
    init: Any = "auto"
    sample_size: int | None = None
    explain: bool = False
    random_state: Seed = 0
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Choose the medoids among the rows of `X`."""
        if in_parts(X):
            found = medoids_in_parts(partial(self._fit_matrix, X), **self._settings())
            model, self.inertia_ = found[:2]
            self.cluster_centers_: Array | None = found[2]
        else:
            rows = self._rows_to_fit(X)
            model = kmedoids(rows, **self.get_params())
            in_own_units = model.space.metric not in ("gower", "precomputed")
            self.inertia_ = model.cost
            self.cluster_centers_ = rows[model.indices] if in_own_units else None
        self._model, self.medoid_indices_, self.labels_ = model, model.indices, model.labels
        self.n_iter_, self.trace_ = model.n_steps, model.trace
        self._n_features_out = len(model.indices)
        return self

    @row_wise
    def predict(self, X: Any) -> Array:
        """For each row of `X`, the cluster of its nearest medoid."""
        rows = self._rows_to_place(X)
        return self._current_model().assign(rows, self.n_jobs)[0]

    @row_wise
    def transform(self, X: Any) -> Array:
        """The distance from each row of `X` to each medoid."""
        rows = self._rows_to_place(X)
        model = self._current_model()
        return distance_matrix(model.space.points(rows), model.centres, self.n_jobs)

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the summed distance from each row of `X` to its nearest medoid. `y` is ignored."""
        if in_parts(X):
            return self._summed_score(X)
        rows = self._rows_to_place(X)
        return -float(self._current_model().assign(rows, self.n_jobs)[1].sum())

    def _current_model(self) -> Medoids:
        """The fit, with any change that the user has made to `cluster_centers_`."""
        model = self._model
        if self.cluster_centers_ is None:
            return model
        centres = model.space.points(self.cluster_centers_, "cluster_centers_")
        if len(centres.ids) == len(model.indices):  # Ties still go by the fitted rows' order.
            centres = centres._replace(ids=model.indices)
        return replace(model, centres=centres)
