"""The HDBSCAN estimator."""

from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import ClusterMixin

from orebody._base.arrays import Array
from orebody._base.checks import one_of, whole_number
from orebody._base.errors import InputError
from orebody.cluster.common.blocks import dense
from orebody.cluster.hdbscan.fit import hdbscan
from orebody.cluster.hierarchical.result import cut_tree
from orebody.estimators.base import MetricEstimator

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(eq=False, repr=False)
class HDBSCAN(ClusterMixin, MetricEstimator):
    """Clusters of any shape and of differing density, with noise; it needs neither k nor eps.

    Parameters
    ----------
    min_cluster_size : int
        The fewest rows that make a cluster.
    min_samples : int, optional
        The rows, itself included, by which a row's density is judged; by default
        `min_cluster_size`. A higher number leaves more rows as noise.
    metric : str
        Any metric of `pairwise_distances`.
    cluster_selection_method : str
        "eom" (excess of mass) takes the most stable clusters; "leaf" takes the finest.
    p : float, optional
        The order of the minkowski metric; 2 by default.
    cluster_selection_epsilon : float
        Clusters that part only below this distance stay together.
    max_cluster_size : int, optional
        Under "eom", a larger cluster gives way to those within it.
    allow_single_cluster : bool
        Let the whole of the data be the one cluster.
    store_centers : str, optional
        "centroid", "medoid" or "both": keep each cluster's `centroids_` or `medoids_`, with rows
        weighted by their probabilities.
    explain : bool
        Record core distances, the spanning tree and each cluster's stability in `trace_`.
    n_jobs : int, optional
        Threads to use; all cores by default. The result does not depend on it.
    metric_params : dict, optional
        Further arguments of the metric.
    algorithm, leaf_size, copy
        scikit-learn's; they change nothing here.

    Attributes
    ----------
    labels_ : array
        Each row's cluster, or -1 for noise. Clusters are numbered by size, largest first.
    probabilities_ : array
        How firmly each row is in its cluster, from 0 for noise to 1 for those that stay to its end.
    core_distances_ : array
        For each row, the distance that takes in `min_samples` rows.
    linkage_matrix_ : array
        The single-linkage tree of mutual reachability, in SciPy's format.
    """

    _takes_sparse = True

    min_cluster_size: int = 5
    min_samples: int | None = None
    metric: Any = "euclidean"
    cluster_selection_method: str = "eom"
    _: KW_ONLY
    p: float | None = None
    cluster_selection_epsilon: float = 0.0
    max_cluster_size: int | None = None
    allow_single_cluster: bool = False
    store_centers: str | None = None
    explain: bool = False
    n_jobs: int | None = None
    metric_params: dict[str, Any] | None = None
    algorithm: str = "auto"
    leaf_size: int = 40
    copy: bool = True

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the clusters of `X`."""
        rows, settings = self._rows_to_fit(X), self._settings()
        if wanted := settings.pop("store_centers"):
            one_of("store_centers", wanted, ("centroid", "medoid", "both"))
            if self.metric in ("gower", "precomputed"):
                raise InputError(f"store_centers cannot be used with metric={self.metric!r}.")
        self._model = model = hdbscan(rows, n_jobs=self.n_jobs, **settings)
        if wanted in ("centroid", "both"):
            self.centroids_ = model.centroids(rows)
        if wanted in ("medoid", "both"):
            self.medoids_ = dense(rows[model.medoid_rows(model.space.points(rows), self.n_jobs)])
        self.labels_, self.probabilities_ = model.flat.labels, model.flat.probabilities
        self.core_distances_, self.linkage_matrix_ = model.core_distances, model.linkage_matrix
        self.trace_ = model.trace
        return self

    def predict(self, X: Any) -> Array:
        """For each row of `X`, the cluster of its nearest fitted row.

        It is -1 if that row is farther than the distance at which its cluster parts from the rest.
        """
        rows = self._rows_to_place(X)
        return self._model.assign(rows, self.n_jobs)

    def dbscan_clustering(self, cut_distance: float, min_cluster_size: int = 5) -> Array:
        """DBSCAN's clusters for an eps just below `cut_distance`, without their borders.

        Those of fewer than `min_cluster_size` rows are noise.
        """
        self._require_fitted()
        labels = cut_tree(self.linkage_matrix_, height=cut_distance)
        is_large = np.bincount(labels) >= whole_number("min_cluster_size", min_cluster_size)
        return np.where(is_large[labels], labels, -1)

    def plot(self) -> "Figure":
        """The condensed tree: how clusters shrink and split as density rises."""
        self._require_fitted()
        return self._model.flat.tree.plot()
