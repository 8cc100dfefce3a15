"""DBSCAN, as a `Clusterer`. A new row joins its nearest core row within `eps`."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from orebody._base.arrays import Array
from orebody._base.checks import real_number
from orebody._base.errors import InputError
from orebody._base.text import number
from orebody.cluster.dbscan.fit import dbscan
from orebody.cluster.dbscan.result import place
from orebody.cluster.methods.base import Clusterer, Clustering
from orebody.cluster.methods.hierarchical import NearestRow
from orebody.distance.metrics import Points
from orebody.distance.registry import EARTH_KM
from orebody.distance.spaces import Space


@dataclass(frozen=True)
class NearestCore(NearestRow):
    eps: float = np.inf

    def place(self, points: Points, n_jobs: int | None) -> Array:
        return place(points, self.index, np.arange(len(self.anchors.ids)), self.eps, n_jobs)[0]

    def state(self, space: Space) -> dict[str, Any]:
        return {**super().state(space), "eps": self.eps}

    @classmethod
    def from_state(cls, state: dict[str, Any], space: Space, n_anchors: int) -> Self:
        cores = super().from_state(state, space, n_anchors).anchors
        return cls(cores, real_number("eps", state["eps"]))


class DbscanClusterer(Clusterer):
    placer = NearestCore

    def fit(self, points: Points, k: int | None) -> Clustering:
        n, d = points.rows.shape
        usual = max(2, min(max(2 * d, round(2 * np.log(n))), 50, n // 12))
        keywords: dict[str, Any] = {"eps": "auto", "min_samples": usual, **self.keywords}
        fit = dbscan(points, **keywords)
        setting = f"eps={number(fit.eps)} and min_samples={keywords['min_samples']}"
        if not fit.is_core.any():
            raise InputError(f"With {setting} every row is noise; raise eps or lower min_samples.")
        unit = "prepared units"
        if self.metric == "haversine":
            unit = f"radians: {number(fit.eps * EARTH_KM, 3)} km on the Earth"
        return Clustering(
            NearestCore(fit.cores, fit.eps),
            anchor_labels=fit.core_labels,
            labels=fit.labels,
            trace=fit.trace,
            options={"eps": fit.eps, "min_samples": keywords["min_samples"]},
            details={"k_distances": fit.k_distances},
            notes=[f"DBSCAN used {setting}, with eps in {unit}."],
        )
