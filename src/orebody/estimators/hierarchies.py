"""The AGNES and DIANA estimators."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

from sklearn.base import ClusterMixin

from orebody._base.arrays import Array
from orebody._base.parallel.scale_out import refuse_hierarchy
from orebody.cluster.hierarchical.agnes import agnes
from orebody.cluster.hierarchical.diana import diana
from orebody.cluster.hierarchical.result import Hierarchy
from orebody.estimators.base import MetricEstimator


class _HierarchicalClustering(ClusterMixin, MetricEstimator):
    n_jobs: int | None
    _build: Callable[..., Hierarchy]

    def fit(self, X: Any, y: Any = None) -> Self:
        """Build the whole tree of `X`, and cut it."""
        refuse_hierarchy(X)
        rows = self._rows_to_fit(X)
        self._model = model = type(self)._build(rows, n_jobs=self.n_jobs, **self._settings())
        self.linkage_matrix_, self.coefficient_ = model.linkage_matrix, model.coefficient
        self.labels_, self.trace_ = model.labels, model.trace
        self.n_clusters_, self.n_leaves_ = int(model.labels.max()) + 1, len(model.labels)
        self.children_ = model.linkage_matrix[:, :2].astype(int)
        self.distances_ = model.linkage_matrix[:, 2]
        return self

    def predict(self, X: Any) -> Array:
        """For each row of `X`, the cluster of its nearest fitted row."""
        rows = self._rows_to_place(X)
        return self._model.assign(rows, self.n_jobs)[0]


@dataclass(eq=False, repr=False)
class AgglomerativeClustering(_HierarchicalClustering):
    """AGNES: merge the two closest clusters again and again, then cut the tree.

    Parameters
    ----------
    n_clusters : int or None
        The number of clusters to cut the tree into.
    linkage : str
        The distance between two clusters: ward, or any other `method` of `linkage`.
    metric : str
        Any metric of `pairwise_distances`. Ward, centroid and median take only euclidean.
    p : float, optional
        The order of the minkowski metric; 2 by default.
    distance_threshold : float, optional
        Cut by height instead: keep only the merges below this distance.
    connectivity : matrix or function, optional
        Merge only clusters that hold two rows whose cell in this square matrix is not zero. A
        function makes the matrix from `X`.
    explain : bool
        Record each merge in `trace_`.
    n_jobs : int, optional
        Threads to use; all cores by default. The result does not depend on it.
    memory, compute_full_tree, compute_distances
        scikit-learn's; they change nothing here.

    Attributes
    ----------
    labels_ : array
        Each row's cluster. Clusters are numbered by size, largest first.
    n_clusters_ : int
        How many there are.
    linkage_matrix_ : array
        The whole tree in SciPy's format. `children_` and `distances_` are its pairs and heights.
    coefficient_ : float
        The agglomerative coefficient, from 0 to 1; higher means clearer structure.
    """

    _build = agnes

    n_clusters: int | None = 2
    linkage: str = "ward"
    metric: str = "euclidean"
    distance_threshold: float | None = None
    _: KW_ONLY
    p: float | None = None
    connectivity: Any = None
    explain: bool = False
    n_jobs: int | None = None
    memory: Any = None
    compute_full_tree: bool | str = "auto"
    compute_distances: bool = False


@dataclass(eq=False, repr=False)
class DivisiveClustering(_HierarchicalClustering):
    """DIANA: split the widest cluster again and again, then cut the tree.

    Parameters
    ----------
    n_clusters : int or None
        The number of clusters to cut the tree into.
    metric : str
        Any metric of `pairwise_distances`.
    p : float, optional
        The order of the minkowski metric; 2 by default.
    distance_threshold : float, optional
        Cut by height instead: split until every cluster's diameter is below this distance.
    explain : bool
        Record each split in `trace_`.
    n_jobs : int, optional
        Threads to use; all cores by default. The result does not depend on it.

    Attributes
    ----------
    labels_ : array
        Each row's cluster. Clusters are numbered by size, largest first.
    n_clusters_ : int
        How many there are.
    linkage_matrix_ : array
        The whole tree in SciPy's format, with the diameter of each cluster as its height.
        `children_` and `distances_` are its pairs and heights.
    coefficient_ : float
        The divisive coefficient, from 0 to 1; higher means clearer structure.
    """

    _build = diana

    n_clusters: int | None = 2
    metric: str = "euclidean"
    distance_threshold: float | None = None
    _: KW_ONLY
    p: float | None = None
    explain: bool = False
    n_jobs: int | None = None
