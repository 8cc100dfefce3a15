"""Gaussian mixtures, as a `Clusterer`. A row joins its likeliest component."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from orebody._base.arrays import Array
from orebody._base.parallel.partitions import Partitions
from orebody._base.parallel.threads import Job
from orebody._base.trace import Trace
from orebody.cluster.auto.axes import tie_chances
from orebody.cluster.kmeans.fit import kmeans
from orebody.cluster.methods.base import Candidate, Clusterer, Clustering, PartPoints
from orebody.cluster.methods.fuzzy import PATH_TOLERANCE, claimed_clusters
from orebody.cluster.mixture.covariances import Gaussians
from orebody.cluster.mixture.fit import MixtureSettings, fit_mixture, gaussian_mixture
from orebody.cluster.soft.passes import answer_all
from orebody.distance.metrics import Points
from orebody.distance.spaces import Space, as_points

_PROBED_ROWS = 20_000


@dataclass(frozen=True)
class LikeliestComponent:
    gaussians: Gaussians

    def place(self, points: Points, n_jobs: int | None) -> Array:
        return answer_all(points.rows, self.gaussians, n_jobs).labels

    def probabilities(self, rows: Array) -> Array:
        return answer_all(rows, self.gaussians, None, memberships=True).memberships

    def state(self, space: Space) -> dict[str, Any]:
        return {"mixture": self.gaussians.state()}

    @classmethod
    def from_state(cls, state: dict[str, Any], space: Space, n_anchors: int) -> Self:
        return cls(Gaussians.from_state(state["mixture"], n_anchors, space.n_columns))


def variance_floors(rows: Array) -> Array:
    """A share of each column's variance: the chance that two rows tie in it.

    Without that, a component would shrink onto one value of a category or a count.
    """
    return np.maximum(tie_chances(rows[:: -(-len(rows) // _PROBED_ROWS)]), 1e-4)


def _clustering(found: Gaussians, floors: Any, trace: Trace | None, notes: list[str]) -> Clustering:
    placer, details = LikeliestComponent(found), {"soft": found, "floors": floors}
    return Clustering(placer, as_points(found.means), trace=trace, details=details, notes=notes)


class MixtureClusterer(Clusterer):
    placer, has_bic = LikeliestComponent, True
    k_chosen_by = "kmeans"  # On categories and counts, BIC keeps asking for more.
    choice_rows = 20_000  # BIC undercounts on few rows.

    def fit(self, points: Points, k: int | None) -> Clustering:
        assert k
        options: dict[str, Any] = {"reg_covar": variance_floors(points.rows), **self.keywords}
        if not options.keys() & {"n_init", "init_params"}:
            # The preparation has set the columns' scales, which the mixture's own start would undo.
            start = kmeans(points.rows, k, random_state=self.seed, n_jobs=self.n_jobs)
            options["means_init"] = start.centres
        fit = gaussian_mixture(points.rows, k, random_state=self.seed, **options)
        claimed, notes = claimed_clusters(fit.labels, k)
        return _clustering(fit.gaussians.take(claimed), options["reg_covar"], fit.trace, notes)

    def path(self, points: Points, ks: list[int], rough: bool = False) -> dict[int, Candidate]:
        fits, options = {}, {"tol": PATH_TOLERANCE, "random_state": self.seed, **self.keywords}
        for k in ks:
            fit = gaussian_mixture(points.rows, k, warn=False, **options)
            likelihood = answer_all(points.rows, fit.gaussians, self.n_jobs).scores.sum()
            fits[k] = Candidate(fit.labels, {"bic": fit.gaussians.bic(likelihood, len(points.ids))})
        return fits

    def refine(
        self, fit: Clustering, parts: Partitions[PartPoints], n_rows: int, job: Job
    ) -> Clustering:
        start, floors = fit.details["soft"].means, fit.details["floors"]
        options = {"reg_covar": floors, "means_init": start, **self.refining_options(fit)}
        found = fit_mixture(
            parts.map(PartPoints.block), MixtureSettings(len(start), **options), job
        )
        return _clustering(found.gaussians, floors, found.trace, fit.notes)
