"""k-medoids, as a `Clusterer`."""

from dataclasses import replace

import numpy as np

from orebody._base.arrays import generator
from orebody._base.parallel.partitions import Partitions
from orebody._base.parallel.threads import Job
from orebody.cluster.kmedoids import clara
from orebody.cluster.kmedoids.fit import best_round, kmedoids
from orebody.cluster.kmedoids.search import search
from orebody.cluster.kmedoids.swaps import MedoidProblem
from orebody.cluster.methods.base import Candidate, Clusterer, Clustering, NearestAnchor, PartPoints
from orebody.distance.metrics import Points, subset


def _included(part: PartPoints) -> Points:
    points, included = part
    return points if included is None else subset(points, np.flatnonzero(included))


class MedoidClusterer(Clusterer):
    choice_rows = 2000

    def fit(self, points: Points, k: int | None) -> Clustering:
        assert k
        fit = kmedoids(points, k, random_state=self.seed, **self.keywords)
        medoids = subset(points, fit.centres.ids)
        return Clustering(NearestAnchor(medoids), medoids, trace=fit.trace)

    def path(self, points: Points, ks: list[int], rough: bool = False) -> dict[int, Candidate]:
        """Each search starts from the last one's medoids, so the total distance never rises."""
        n, rng, fits = len(points.ids), generator(self.seed, "medoid path"), {}
        medoids, remoteness = np.empty(0, np.int64), np.zeros(n)
        with Job("Choosing medoids", self.n_jobs) as job:
            problem = MedoidProblem(points, np.ones(n), job)
            for k in ks:
                remoteness[medoids] = -1
                farthest = np.argsort(-remoteness, kind="stable")[: k - len(medoids)]
                *_, solution = search(problem, np.append(medoids, farthest), rng, int(not rough))
                medoids, remoteness = solution.medoids, solution.nearest_two.distances[:, 0].copy()
                labels = solution.nearest_two.places[:, 0].copy()
                labels[medoids] = np.arange(k)
                fits[k] = Candidate(labels, {"total_distance": solution.cost})
        return fits

    def refine(
        self, fit: Clustering, parts: Partitions[PartPoints], n_rows: int, job: Job
    ) -> Clustering:
        assert fit.centres
        size = self.options.get("sample_size") or clara.sample_size(len(fit.centres.ids))
        rng = generator(self.seed, "clara")
        rounds = clara.clara(parts.map(_included), fit.centres, size, rng, job)
        medoids = best_round(rounds, job, fit.trace)[0].medoids
        return replace(fit, placer=NearestAnchor(medoids), centres=medoids)
