"""What a fitted method keeps in order to place rows, in one form for all methods."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from orebody._base.archive import saved_array
from orebody._base.arrays import Array
from orebody._base.compile.jit import kernel
from orebody._base.parallel.partitions import spans
from orebody._base.parallel.threads import Job
from orebody.cluster.common.numbering import members_of, relabelled
from orebody.cluster.methods.base import Clusterer, Clustering, Placer
from orebody.cluster.methods.table import METHODS
from orebody.distance.metrics import Points, raw_distance, subset, true_distance
from orebody.distance.pairwise import distance_matrix, nearest
from orebody.distance.registry import metric_of
from orebody.distance.spaces import Space, as_points

_MEDOID_ROWS = 500


@kernel
def _measure(
    points: Points, centres: Points, labels: Array, span: tuple[int, int], out: Array
) -> None:
    for row in range(span[0], span[1]):
        if labels[row] >= 0:
            out[row] = true_distance(points.metric, raw_distance(points, row, centres, labels[row]))


def _centres(points: Points, labels: Array, metric: str) -> Points:
    """Each cluster's mean; where a mean makes no sense, the medoid of a spread of its rows."""
    members = members_of(labels, int(labels.max()) + 1)
    if metric in ("euclidean", "sqeuclidean", "manhattan"):
        return as_points([points.rows[rows].mean(0) for rows in members], metric)
    medoids = []
    for rows in members:
        some = subset(points, rows := rows[:: -(-len(rows) // _MEDOID_ROWS)])
        medoids.append(rows[distance_matrix(some, some).sum(1).argmin()])
    return subset(points, medoids)


@dataclass(frozen=True)
class Model:
    """A row joins the cluster of the anchor that the `placer` picks for it."""

    method: str
    space: Space
    placer: Placer
    anchor_labels: Array
    centres: Points  # One for each cluster, from which distances are reported.

    @classmethod
    def of(cls, clusterer: Clusterer, fit: Clustering, points: Points) -> Self:
        """The model of a fit to `points`."""
        metric, centres, labels = clusterer.metric, fit.centres, fit.anchor_labels
        if centres is None:
            assert fit.labels is not None
            centres = _centres(points, fit.labels, metric)
        labels = np.arange(len(centres.ids)) if labels is None else labels.astype(np.int64)
        space = Space(metric, points.rows.shape[1] - metric_of(points).added_columns)
        return cls(fit.method or clusterer.name, space, fit.placer, labels, centres)

    @property
    def k(self) -> int:
        return len(self.centres.ids)

    def place(self, points: Points, n_jobs: int | None = None) -> Array:
        """Each point's cluster, or -1 for noise."""
        return np.append(self.anchor_labels, -1).take(self.placer.place(points, n_jobs))

    def probabilities(self, coordinates: Array) -> Array:
        """A column for each cluster, if the method `has_probabilities`."""
        if not len(coordinates):
            return np.empty((0, self.k))
        placer: Any = self.placer
        owners = self.anchor_labels[:, None] == np.arange(self.k)
        return np.asarray(placer.probabilities(coordinates) @ owners)

    def distances(self, points: Points, labels: Array, n_jobs: int | None = None) -> Array:
        """From each point to its cluster's centre; for noise, to the nearest centre."""
        out, row_cost = np.empty(len(labels)), 1 + points.rows.shape[1]
        with Job("Measuring distances", n_jobs) as job:
            job.map(
                lambda span: _measure(points, self.centres, labels, span, out),
                spans(len(out), row_cost),
                len(out) * row_cost,
            )
        if len(noise := np.flatnonzero(labels < 0)):
            out[noise] = nearest(subset(points, noise), self.centres, n_jobs)[1]
        return out

    def renumbered(self, order: Array) -> Self:
        """The model with cluster `order[i]` called `i`. Anchors keep their order, as ties need."""
        labels = relabelled(self.anchor_labels, order)
        return replace(self, anchor_labels=labels, centres=subset(self.centres, order))

    def state(self) -> dict[str, Any]:
        centres = self.space.state(self.centres._replace(ids=np.arange(self.k)))
        own = {"method": self.method, "anchor_labels": self.anchor_labels, "centres": centres}
        return own | self.placer.state(self.space)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        space, centres = Space.restored(state["centres"])
        labels = saved_array(state["anchor_labels"], np.int64, None)
        if space.metric == "precomputed" or labels.min() < -1 or labels.max() >= len(centres.ids):
            raise ValueError("the anchors do not match the centres")
        placer = METHODS[state["method"]].clusterer.placer.from_state(state, space, len(labels))
        return cls(state["method"], space, placer, labels, centres)
