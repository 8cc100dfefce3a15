"""HDBSCAN, as a `Clusterer`. A new row joins its nearest fitted row, if that is within reach."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from orebody._base.archive import saved_array
from orebody._base.arrays import Array
from orebody._base.checks import whole_number
from orebody._base.errors import InputError
from orebody.cluster.hdbscan.fit import hdbscan
from orebody.cluster.hierarchical.merges import HEIGHT
from orebody.cluster.methods.base import Clusterer, Clustering
from orebody.cluster.methods.hierarchical import NearestRow
from orebody.distance.metrics import Points
from orebody.distance.spaces import Space

# By default a cluster has the square root of the rows, and density is judged by five. Of 26 rules,
# that did best on the `shapes` suite. Past 10,000 rows it would allow segments too small to use.
_USUAL_MIN_SAMPLES = 5
_LEAST_SHARE = 0.01


@dataclass(frozen=True)
class NearestInReach(NearestRow):
    reaches: Array

    def place(self, points: Points, n_jobs: int | None) -> Array:
        nearest, distances = self.index.nearest(points, n_jobs)
        return np.where(distances <= self.reaches[nearest], nearest, -1)

    def state(self, space: Space) -> dict[str, Any]:
        return {**super().state(space), "reaches": self.reaches}

    @classmethod
    def from_state(cls, state: dict[str, Any], space: Space, n_anchors: int) -> Self:
        rows = NearestRow.from_state(state, space, n_anchors).anchors
        return cls(rows, saved_array(state["reaches"], np.float64, n_anchors))


class HdbscanClusterer(Clusterer):
    placer = NearestInReach

    def fit(self, points: Points, k: int | None) -> Clustering:
        n = len(points.ids)
        usual = max(2, round(max(n**0.5, _LEAST_SHARE * n)))
        size = whole_number("min_cluster_size", self.options.get("min_cluster_size", usual), 2)
        min_samples = self.options.get("min_samples", min(size, _USUAL_MIN_SAMPLES))
        options: dict[str, Any] = {"min_cluster_size": size, "min_samples": min_samples}
        keywords = options | self.keywords
        fit = hdbscan(points, **keywords)
        notes = [f"HDBSCAN used min_cluster_size={size} and min_samples={min_samples}."]
        if len(fit.flat.tree.stabilities) == 1 and fit.flat.labels.max() < 0:
            keywords["cluster_selection_epsilon"] = fit.linkage_matrix[-1, HEIGHT]
            keywords["allow_single_cluster"] = True
            fit = hdbscan(points, **keywords)
            notes.append("No two dense groups of that size stand apart, so all are one segment.")
        if (labels := fit.flat.labels).max() < 0:
            raise InputError("No dense group is small enough; raise max_cluster_size.")
        return Clustering(
            NearestInReach(points, fit.row_reaches),
            anchor_labels=labels,
            labels=labels,
            trace=fit.trace,
            options=options,
            details={"condensed_tree": fit.flat.tree},
            notes=notes,
        )
