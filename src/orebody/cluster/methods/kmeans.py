"""k-means, as a `Clusterer`."""

from dataclasses import replace
from typing import Any

from orebody._base.parallel.partitions import Partitions
from orebody._base.parallel.threads import Job
from orebody.cluster.kmeans.fit import Means, MeansSettings, fit_means, kmeans
from orebody.cluster.methods.base import Candidate, Clusterer, Clustering, NearestAnchor, PartPoints
from orebody.distance.metrics import Points
from orebody.distance.spaces import as_points

ROUGH_STEPS = 12


class KMeansClusterer(Clusterer):
    @property
    def runs_in_parts(self) -> bool:
        return self.metric != "manhattan"  # A median needs all of a cluster's rows at once.

    def fit(self, points: Points, k: int | None) -> Clustering:
        assert k
        fit = kmeans(points.rows, k, metric=self.metric, random_state=self.seed, **self.keywords)
        centres = as_points(fit.centres, self.metric)
        return Clustering(NearestAnchor(centres), centres, trace=fit.trace)

    def path(self, points: Points, ks: list[int], rough: bool = False) -> dict[int, Candidate]:
        return {k: Candidate(self.means(points, k, rough).labels) for k in ks}

    def means(self, points: Points, k: int, rough: bool) -> Means:
        effort: dict[str, Any] = {"n_init": 1, "max_iter": ROUGH_STEPS} if rough else {}
        return kmeans(
            points.rows, k, metric=self.metric, random_state=self.seed, n_jobs=self.n_jobs, **effort
        )

    def refine(
        self, fit: Clustering, parts: Partitions[PartPoints], n_rows: int, job: Job
    ) -> Clustering:
        assert fit.centres
        start, options = fit.centres.rows, self.refining_options(fit)
        settings = MeansSettings(len(start), start, metric=self.metric, **options)
        found = fit_means(parts.map(PartPoints.block), n_rows, settings, job)[0]
        centres = as_points(found.centres, self.metric)
        return replace(fit, placer=NearestAnchor(centres), centres=centres, trace=found.trace)
