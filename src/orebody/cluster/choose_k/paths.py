"""One clustering for each k, by each method, reusing what can be reused from one k to the next."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple, Self

import numpy as np

from orebody._base.arrays import Array
from orebody._base.checks import one_of
from orebody._base.errors import InputError
from orebody._base.parallel.threads import Job
from orebody._base.text import listed
from orebody.cluster.choose_k.means_path import means_path
from orebody.cluster.fuzzy.fit import fuzzy_cmeans
from orebody.cluster.hierarchical.agnes import agnes
from orebody.cluster.hierarchical.diana import diana
from orebody.cluster.hierarchical.result import cut_tree
from orebody.cluster.kmeans.fit import Means, kmeans
from orebody.cluster.kmedoids.search import search
from orebody.cluster.kmedoids.swaps import Problem
from orebody.cluster.mixture.fit import gaussian_mixture
from orebody.cluster.soft.passes import answer_all
from orebody.distance.metrics import Points
from orebody.distance.registry import metric_of

_STEPS, _ROUGH_STEPS = 50, 12
_SOFT_TOL = 1e-4
_FUZZINESS = 1.2  # At the usual 2, centres merge when there are many columns.


class Fit(NamedTuple):
    labels: Array
    measures: Mapping[str, float] = MappingProxyType({})  # The method's own, for the table.


class Fitter(NamedTuple):
    """A method with its settings."""

    method: str
    options: dict[str, Any]
    seed: int
    job: Job

    @classmethod
    def checked(cls, method: str, options: dict[str, Any], seed: int, job: Job) -> Self:
        known = _OPTIONS.get(method, ())
        if unknown := [name for name in options if name not in known]:
            takes = f"takes only {listed(known)}" if known else "takes no further options"
            raise InputError(f"choose_k with method={method!r} {takes}, not {listed(unknown)}.")
        return cls(method, options, seed, job)

    def path(self, points: Points, ks: list[int], *, rough: bool = False) -> dict[int, Fit]:
        """A fit for each of `ks`, which rise from 1. `rough` saves effort on reference rows."""
        if self.method in ("fuzzy", "gmm"):
            one_of("metric", metric_of(points).name, ("euclidean",))
        return PATHS[self.method](self, points, ks, rough)


def _means(fitter: Fitter, points: Points, ks: list[int], rough: bool) -> dict[int, Means]:
    def refine(start: Array | int) -> Means:
        k, init = (start, "k-means++") if isinstance(start, int) else (len(start), start)
        return kmeans(
            points.rows,
            k,
            init=init,
            metric=metric_of(points).name,
            max_iter=_ROUGH_STEPS if rough else _STEPS,
            random_state=fitter.seed,
            n_jobs=fitter.job.threads,
        )

    return means_path(points.rows, ks, refine, rough)


def _kmeans(fitter: Fitter, points: Points, ks: list[int], rough: bool) -> dict[int, Fit]:
    return {k: Fit(fit.labels) for k, fit in _means(fitter, points, ks, rough).items()}


def _fuzzy(fitter: Fitter, points: Points, ks: list[int], rough: bool) -> dict[int, Fit]:
    """Each fit starts from the k-means centres for its k."""
    fits, threads = {}, fitter.job.threads
    for k, start in _means(fitter, points, ks, rough).items():
        fit = fuzzy_cmeans(
            points.rows,
            k,
            init=start.centres,
            m=fitter.options.get("m", _FUZZINESS),
            max_iter=_ROUGH_STEPS if rough else _STEPS,
            tol=_SOFT_TOL,
            warn=False,  # Centres merge when k is too large.
            n_jobs=threads,
        )
        fits[k] = Fit(fit.labels)
    return fits


def _gmm(fitter: Fitter, points: Points, ks: list[int], rough: bool) -> dict[int, Fit]:
    fits, threads = {}, fitter.job.threads
    for k in ks:
        fit = gaussian_mixture(
            points.rows,
            k,
            tol=_SOFT_TOL,
            warn=False,
            random_state=fitter.seed,
            n_jobs=threads,
            **fitter.options,
        )
        likelihood = answer_all(points.rows, fit.gaussians, threads).scores.sum()
        fits[k] = Fit(fit.labels, {"bic": fit.gaussians.bic(likelihood, len(points.ids))})
    return fits


def _pam(fitter: Fitter, points: Points, ks: list[int], rough: bool) -> dict[int, Fit]:
    """Each search starts from the last one's medoids, so the total distance never rises."""
    problem = Problem(points, np.ones(len(points.ids)), fitter.job)
    rng, fits = np.random.default_rng(fitter.seed), {}
    medoids, remoteness = np.empty(0, np.int64), np.zeros(len(points.ids))
    for k in ks:
        remoteness[medoids] = -1
        start = np.append(medoids, np.argsort(-remoteness, kind="stable")[: k - len(medoids)])
        *_, solution = search(problem, start, rng, n_rounds=0 if rough else 1)
        medoids, remoteness = solution.medoids, solution.nearest_two.distances[:, 0].copy()
        labels = solution.nearest_two.places[:, 0].copy()
        labels[medoids] = np.arange(k)
        fits[k] = Fit(labels, {"total_distance": solution.cost})
    return fits


def _tree(fitter: Fitter, points: Points, ks: list[int], rough: bool) -> dict[int, Fit]:
    """One tree serves every k."""
    metric, options = metric_of(points).name, dict(fitter.options)
    if fitter.method == "agnes":
        options.setdefault("linkage", "ward" if metric == "euclidean" else "average")
    build: Any = agnes if fitter.method == "agnes" else diana
    tree = build(points, 1, metric=metric, n_jobs=fitter.job.threads, **options).linkage_matrix
    return {k: Fit(cut_tree(tree, k)) for k in ks}


PATHS = {
    "kmeans": _kmeans,
    "pam": _pam,
    "agnes": _tree,
    "diana": _tree,
    "fuzzy": _fuzzy,
    "gmm": _gmm,
}
_OPTIONS = {"agnes": ("linkage",), "fuzzy": ("m",), "gmm": ("covariance_type",)}
