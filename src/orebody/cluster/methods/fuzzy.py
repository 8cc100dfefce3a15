"""Fuzzy c-means, as a `Clusterer`. A row joins the nearest centre."""

from dataclasses import replace
from typing import Any

import numpy as np

from orebody._base.arrays import Array
from orebody._base.parallel.partitions import Partitions
from orebody._base.parallel.threads import Job
from orebody.cluster.fuzzy.fit import FuzzySettings, choose_m, fit_fuzzy, fuzzy_cmeans
from orebody.cluster.methods.base import Candidate, Clustering, NearestAnchor, PartPoints
from orebody.cluster.methods.kmeans import ROUGH_STEPS, KMeansClusterer
from orebody.distance.metrics import Points
from orebody.distance.spaces import as_points

PATH_TOLERANCE, _PATH_STEPS = 1e-4, 50
_PATH_FUZZINESS = 1.2  # At the usual 2, centres merge when there are many columns.


def claimed_clusters(labels: Array, k: int) -> tuple[Array, list[str]]:
    """The soft clusters that are some row's first choice, and a note if any is not."""
    claimed = np.flatnonzero(np.bincount(labels))
    lost = k - len(claimed)
    return claimed, [f"{lost} of the clusters fitted no row best, and were dropped."] * bool(lost)


class FuzzyClusterer(KMeansClusterer):
    k_chosen_by = "kmeans"

    def fit(self, points: Points, k: int | None) -> Clustering:
        assert k
        chosen: dict[str, Any] = {}
        if "m" not in self.options:
            chosen["m"] = choose_m(points.rows, k, self.seed, self.n_jobs)
        fit = fuzzy_cmeans(points.rows, k, random_state=self.seed, **chosen, **self.keywords)
        claimed, notes = claimed_clusters(fit.labels, k)
        if chosen:
            notes.append(f"Used m={chosen['m']:g}, the largest that keeps centres apart.")
        centres = as_points(fit.centres[claimed])
        placer, details = NearestAnchor(centres), {"soft": fit}
        return Clustering(placer, centres, None, None, fit.trace, chosen, details, notes)

    def path(self, points: Points, ks: list[int], rough: bool = False) -> dict[int, Candidate]:
        """Each fit starts from the k-means centres for its k."""
        options: dict[str, Any] = {
            "m": _PATH_FUZZINESS,
            "max_iter": ROUGH_STEPS if rough else _PATH_STEPS,
            "tol": PATH_TOLERANCE,
            "warn": False,  # Centres merge when k is too large.
            **self.keywords,
        }
        starts = {k: self.means(points, k, rough).centres for k in ks}
        return {
            k: Candidate(fuzzy_cmeans(points.rows, k, init=start, **options).labels)
            for k, start in starts.items()
        }

    def refine(
        self, fit: Clustering, parts: Partitions[PartPoints], n_rows: int, job: Job
    ) -> Clustering:
        assert fit.centres
        start = fit.centres.rows
        settings = FuzzySettings(len(start), init=start, **self.refining_options(fit))
        found = fit_fuzzy(parts.map(PartPoints.block), settings, job)
        centres = as_points(found.centres)
        placer, details = NearestAnchor(centres), {"soft": found}
        return replace(fit, placer=placer, centres=centres, trace=found.trace, details=details)
