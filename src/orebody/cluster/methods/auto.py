"""The automatic method, and the ellipses and dense shapes that it may choose, as `Clusterer`s."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from orebody._base.archive import saved_array
from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.parallel.partitions import Partitions
from orebody._base.parallel.threads import Job
from orebody.cluster.auto import explain, search
from orebody.cluster.auto.axes import Axes, LinearMap
from orebody.cluster.auto.evidence import MOST_K, Evidence
from orebody.cluster.auto.models import fit_ellipses, fit_shapes
from orebody.cluster.common.distinct import distinct_rows, too_few_rows
from orebody.cluster.methods.base import Clusterer, Clustering, NearestAnchor, PartPoints, Placer
from orebody.cluster.methods.kmeans import KMeansClusterer
from orebody.cluster.methods.mixture import LikeliestComponent
from orebody.distance.metrics import Points, subset
from orebody.distance.spaces import Space, as_points


@dataclass(frozen=True)
class Projected:
    """Another placer, which sees rows through a linear map."""

    inner_type: ClassVar[type[Placer]]

    projection: LinearMap
    inner: Placer

    def place(self, points: Points, n_jobs: int | None) -> Array:
        return self.inner.place(as_points(self.projection(points.rows)), n_jobs)

    def state(self, space: Space) -> dict[str, Any]:
        inner_space = Space(space.metric, self.projection.matrix.shape[1])
        return self.projection._asdict() | self.inner.state(inner_space)

    @classmethod
    def from_state(cls, state: dict[str, Any], space: Space, n_anchors: int) -> Self:
        origin = saved_array(state["origin"], np.float64, space.n_columns)
        matrix = saved_array(state["matrix"], np.float64, space.n_columns, None)
        inner = cls.inner_type.from_state(state, Space(space.metric, matrix.shape[1]), n_anchors)
        return cls(LinearMap(origin, matrix), inner)


class LikeliestEllipse(Projected):
    inner_type = LikeliestComponent

    def probabilities(self, rows: Array) -> Array:
        assert isinstance(self.inner, LikeliestComponent)
        return self.inner.probabilities(self.projection(rows))


class NearestPrototype(Projected):
    inner_type = NearestAnchor


class AutoClusterer(Clusterer):
    chooses_k = True
    choice_rows = 10_000

    def fit(self, points: Points, k: int | None) -> Clustering:
        return self.fit_best(points, [k] if k else None)

    def fit_best(self, points: Points, ks: Sequence[int] | None) -> Clustering:
        ks = ks or range(2, MOST_K + 1)
        if (n_distinct := len(distinct_rows(points.rows, ks[0]))) < ks[0]:
            raise too_few_rows(n_distinct, ks[0])
        with Job("Looking for groups", self.n_jobs) as job:
            evidence = self._evidence(points, job)
            choice = search.choose(evidence, ks)
            method, found = self._fit_simplest(evidence, choice.k, points)
            if self.name == "auto":
                choice = choice._replace(reason=explain.reason(evidence, choice, method))
            if self.explain:
                steps = found.trace.steps if found.trace else []
                found.trace = explain.record(evidence, choice)
                found.trace.steps += steps
        found.method = method
        found.details |= {"choice": choice, "evidence": evidence}
        return found

    def divide(self, points: Points, ks: list[int]) -> tuple[Array, dict[int, tuple[str, Array]]]:
        rows, found = np.arange(len(points.ids)), {}
        with Job("Comparing numbers of groups", self.n_jobs) as job:
            evidence = self._evidence(points, job)
            if len(rows) > self.choice_rows:
                points = subset(points, rows := evidence.order[: len(evidence.rows)])
            for k in (k for k in ks if k <= evidence.most_k):
                with suppress(InputError):  # The rows do not fill so many of this kind.
                    method, fit = self._fit_simplest(evidence, k, points)
                    labels = fit.placer.place(points, 1) if fit.labels is None else fit.labels
                    found[k] = method, labels
        return rows, found

    def _evidence(self, points: Points, job: Job) -> Evidence:
        if self.evidence and self.evidence.all_rows is points.rows:
            self.evidence.job = job
            return self.evidence
        return Evidence(points.rows, self.axes or Axes.plain(points.rows.shape[1]), self.seed, job)

    @property
    def _kmeans(self) -> KMeansClusterer:
        return KMeansClusterer("kmeans", self.metric, {}, self.seed, self.explain, self.n_jobs)

    def _fit_simplest(self, evidence: Evidence, k: int, points: Points) -> tuple[str, Clustering]:
        method = search.simplest_method(evidence, k) if self.name == "auto" else self.name
        fit = self._fit_as(method, evidence, k, points)
        if method != "kmeans":
            return method, fit
        # On more rows, k-means may rather split a large group than keep a small one.
        if search.will_do(evidence, k, fit.placer.place(as_points(evidence.rows), 1)):
            return method, fit
        return "ellipses", self._fit_as("ellipses", evidence, k, points)

    def _fit_as(self, method: str, evidence: Evidence, k: int, points: Points) -> Clustering:
        if method == "kmeans":
            return self._kmeans.fit(points, k)
        if method == "ellipses":
            projection, gaussians = fit_ellipses(evidence, k, points.rows)
            placer = LikeliestEllipse(projection, LikeliestComponent(gaussians))
            return self._placed(placer, np.arange(k), points)
        projection, prototypes, labels = fit_shapes(evidence, k)
        nearest = NearestPrototype(projection, NearestAnchor(as_points(prototypes)))
        return self._placed(nearest, labels, points)

    def _placed(self, placer: Placer, anchor_labels: Array, points: Points) -> Clustering:
        """Place the points. The anchors of a group that gets none stand for noise."""
        labels = anchor_labels[placer.place(points, self.n_jobs)]
        filled = np.bincount(labels, minlength=anchor_labels.max() + 1) > 0
        numbers = np.where(filled, filled.cumsum() - 1, -1)
        return Clustering(placer, anchor_labels=numbers[anchor_labels], labels=numbers[labels])

    def refine(
        self, fit: Clustering, parts: Partitions[PartPoints], n_rows: int, job: Job
    ) -> Clustering:
        if fit.method != "kmeans":
            return fit
        refined = self._kmeans.refine(fit, parts, n_rows, job)
        return replace(refined, trace=fit.trace)


class EllipsesClusterer(AutoClusterer):
    placer = LikeliestEllipse


class ShapesClusterer(AutoClusterer):
    placer = NearestPrototype
