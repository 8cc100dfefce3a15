"""AGNES and DIANA, as `Clusterer`s. A new row joins its nearest fitted row."""

from functools import cached_property
from typing import Any, ClassVar

from orebody._base.arrays import Array
from orebody.cluster.hierarchical.agnes import agnes
from orebody.cluster.hierarchical.diana import diana
from orebody.cluster.hierarchical.result import cut_tree
from orebody.cluster.methods.base import Clusterer, Clustering, NearestAnchor
from orebody.distance.metrics import Points
from orebody.distance.neighbours.search import RowIndex

_TREE_ROWS = 20_000  # A tree takes time quadratic in its rows, except in few dimensions.
_FLAT_TREE_ROWS = 500_000


class NearestRow(NearestAnchor):
    """For anchors so many that an index pays."""

    @cached_property
    def index(self) -> RowIndex:
        return RowIndex(self.anchors)

    def place(self, points: Points, n_jobs: int | None) -> Array:
        return self.index.nearest(points, n_jobs)[0]


class _TreeClusterer(Clusterer):
    placer = NearestRow
    build: ClassVar[Any]

    @property
    def finds_k(self) -> bool:
        return "distance_threshold" in self.options

    def most_rows(self, points: Points) -> int:
        flat = points.rows.shape[1] <= 3 and self.options.get("linkage") in ("ward", "single")
        return _FLAT_TREE_ROWS if flat and self.metric == "euclidean" else _TREE_ROWS

    def fit(self, points: Points, k: int | None) -> Clustering:
        fit = self.build(points, k, metric=self.metric, **self.keywords)
        details = {"tree": fit.linkage_matrix}
        return Clustering(NearestRow(points), None, fit.labels, fit.labels, fit.trace, {}, details)

    def labels_for(self, points: Points, ks: list[int]) -> dict[int, Array]:
        tree = self.fit(points, 1).details["tree"]
        return {k: cut_tree(tree, k) for k in ks}


class AgnesClusterer(_TreeClusterer):
    build = staticmethod(agnes)

    def default_options(self) -> dict[str, Any]:
        return {"linkage": "ward" if self.metric == "euclidean" else "average"}


class DianaClusterer(_TreeClusterer):
    build, choice_rows = staticmethod(diana), 2000
