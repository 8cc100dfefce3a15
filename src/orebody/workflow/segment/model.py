"""What a fitted method keeps in order to place rows, in one form for all methods."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from orebody._base.archive import saved_array
from orebody._base.arrays import Array
from orebody._base.checks import one_of, real_number
from orebody._base.compile.jit import lean_kernel
from orebody._base.parallel.partitions import spans
from orebody._base.parallel.threads import Job
from orebody.cluster.common.numbering import relabelled
from orebody.cluster.mixture.covariances import Gaussians
from orebody.cluster.soft.passes import answer_all
from orebody.distance.metrics import Points, raw_distance, subset, true_distance
from orebody.distance.neighbours.search import RowIndex
from orebody.distance.pairwise import nearest
from orebody.distance.spaces import Space

METHODS = ("kmeans", "pam", "agnes", "diana", "dbscan", "fuzzy", "gmm")
KEEPS_ROWS = {
    "pam": "its medoids",
    "agnes": "the fitted rows",
    "diana": "the fitted rows",
    "dbscan": "its core rows",
}


@lean_kernel
def _measure(
    points: Points, centres: Points, labels: Array, span: tuple[int, int], out: Array
) -> None:
    for row in range(span[0], span[1]):
        if labels[row] >= 0:
            out[row] = true_distance(points.metric, raw_distance(points, row, centres, labels[row]))


@dataclass(frozen=True)
class Model:
    """A row joins the cluster of its nearest anchor: a centre, a fitted row or a core.

    DBSCAN looks only within `eps`. A mixture has an anchor for each component, and picks the
    likeliest instead of the nearest.
    """

    method: str
    space: Space
    anchors: Points
    anchor_labels: Array
    centres: Points  # One for each cluster, from which distances are reported.
    eps: float | None = None
    mixture: Gaussians | None = None

    @property
    def k(self) -> int:
        return len(self.centres.ids)

    @cached_property
    def _index(self) -> RowIndex:
        return RowIndex(self.anchors)

    def place(self, points: Points, n_jobs: int | None = None) -> Array:
        """Each point's cluster, or -1 for noise."""
        if self.eps is not None:
            from orebody.cluster.dbscan import result as dbscan

            return dbscan.place(points, self._index, self.anchor_labels, self.eps, n_jobs)[0]
        if self.method in ("agnes", "diana"):
            return self.anchor_labels.take(self._index.nearest(points, n_jobs)[0])
        if self.mixture is not None:
            return self.anchor_labels.take(answer_all(points.rows, self.mixture, n_jobs).labels)
        return self.anchor_labels.take(nearest(points, self.anchors, n_jobs)[0])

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
        def anonymous(points: Points) -> dict[str, Any]:
            return self.space.state(points._replace(ids=np.arange(len(points.ids))))

        return {
            "method": self.method,
            "anchor_labels": self.anchor_labels.astype(np.int64),
            "eps": self.eps,
            "mixture": self.mixture and self.mixture.state(),
            "anchors": anonymous(self.anchors),
            "centres": anonymous(self.centres),
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        space, anchors = Space.restored(state["anchors"])
        same_space, centres = Space.restored(state["centres"])
        labels = saved_array(state["anchor_labels"], np.int64, len(anchors.ids))
        in_range = labels.min() >= 0 and labels.max() < len(centres.ids)
        if same_space != space or space.metric == "precomputed" or not in_range:
            raise ValueError("the anchors do not match the centres")
        eps = None if state["eps"] is None else real_number("eps", state["eps"])
        mixture = state["mixture"]
        if mixture is not None:
            mixture = Gaussians.from_state(mixture, *anchors.rows.shape)
        method = one_of("method", state["method"], METHODS)
        return cls(method, space, anchors, labels, centres, eps, mixture)
