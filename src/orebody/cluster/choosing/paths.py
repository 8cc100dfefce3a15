"""One clustering for each k, by each method, reusing what can be reused from one k to the next."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple, Self

import numpy as np

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.text import listed
from orebody._base.threads import Job
from orebody.cluster.agnes import agnes
from orebody.cluster.diana import diana
from orebody.cluster.hierarchy import cut_tree
from orebody.cluster.medoids.search import search
from orebody.cluster.medoids.swaps import Problem
from orebody.distance.metrics import METRIC_NAMES, Points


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
        return PATHS[self.method](self, points, ks, rough)


def _pam(fitter: Fitter, points: Points, ks: list[int], rough: bool) -> dict[int, Fit]:
    """Each search starts from the last one's medoids, so the total distance never rises."""
    problem = Problem(points, np.ones(len(points.ids)), fitter.job)
    rng, fits = np.random.default_rng(fitter.seed), {}
    medoids, remoteness = np.empty(0, np.int64), np.zeros(len(points.ids))
    for k in ks:
        remoteness[medoids] = -1
        start = np.append(medoids, np.argsort(-remoteness, kind="stable")[: k - len(medoids)])
        *_, solution = search(problem, start, rng, legs=0 if rough else 1)
        medoids, remoteness = solution.medoids, solution.served.distances[:, 0].copy()
        labels = solution.served.places[:, 0].copy()
        labels[medoids] = np.arange(k)
        fits[k] = Fit(labels, {"total_distance": solution.cost})
    return fits


def _tree(fitter: Fitter, points: Points, ks: list[int], rough: bool) -> dict[int, Fit]:
    """One tree serves every k."""
    metric, options = METRIC_NAMES[points.metric], dict(fitter.options)
    if fitter.method == "agnes":
        options.setdefault("linkage", "ward" if metric == "euclidean" else "average")
    build: Any = agnes if fitter.method == "agnes" else diana
    tree = build(points, 1, metric=metric, n_jobs=fitter.job.threads, **options).linkage_matrix
    return {k: Fit(cut_tree(tree, k)) for k in ks}


PATHS = {"pam": _pam, "agnes": _tree, "diana": _tree}
_OPTIONS = {"agnes": ("linkage",), "fuzzy": ("m",), "gmm": ("covariance_type",)}
