"""k-means, as a `Clusterer`."""

from dataclasses import replace

from orebody._base.arrays import Array
from orebody._base.parallel.partitions import Partitions
from orebody._base.parallel.threads import Job
from orebody.cluster.kmeans.fit import Means, MeansSettings, fit_means, kmeans
from orebody.cluster.methods.base import Candidate, Clusterer, Clustering, NearestAnchor, PartPoints
from orebody.cluster.methods.kmeans_path import means_path
from orebody.distance.metrics import Points
from orebody.distance.spaces import as_points

STEPS, ROUGH_STEPS = 50, 12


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
        return {k: Candidate(fit.labels) for k, fit in self.means(points, ks, rough).items()}

    def means(self, points: Points, ks: list[int], rough: bool) -> dict[int, Means]:
        def run(start: Array | int) -> Means:
            k, init = (start, "k-means++") if isinstance(start, int) else (len(start), start)
            return kmeans(
                points.rows,
                k,
                init=init,
                metric=self.metric,
                max_iter=ROUGH_STEPS if rough else STEPS,
                random_state=self.seed,
                n_jobs=self.n_jobs,
            )

        return means_path(points.rows, ks, run, rough)

    def refine(
        self, fit: Clustering, parts: Partitions[PartPoints], n_rows: int, job: Job
    ) -> Clustering:
        assert fit.centres
        start, options = fit.centres.rows, self.refining_options(fit)
        settings = MeansSettings(len(start), start, metric=self.metric, **options)
        found = fit_means(parts.map(PartPoints.block), n_rows, settings, job)[0]
        centres = as_points(found.centres, self.metric)
        return replace(fit, placer=NearestAnchor(centres), centres=centres, trace=found.trace)
