"""A DBSCAN clustering, and how it places new rows."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from orebody._base.arrays import Array
from orebody._base.trace import Trace
from orebody.cluster.dbscan.graph import nearest_labels, pairs_within
from orebody.distance.metrics import Points, raw_radius
from orebody.distance.neighbours.search import RowIndex
from orebody.distance.spaces import Space

POINT_TYPES = np.array(["noise", "border", "core"])


@dataclass(frozen=True)
class DenseClusters:
    """A DBSCAN clustering. Clusters are numbered by size, largest first, and noise is -1."""

    labels: Array
    is_core: Array
    eps: float
    space: Space = field(repr=False)
    cores: Points = field(repr=False)
    k_distances: Array | None = field(repr=False)  # Ascending; measured only to choose eps.
    trace: Trace | None = field(default=None, repr=False)

    @cached_property
    def _index(self) -> RowIndex:
        return RowIndex(self.cores)

    @cached_property
    def core_labels(self) -> Array:
        return self.labels[self.is_core]

    @property
    def point_types(self) -> Array:
        return POINT_TYPES[self.is_core.view(np.int8) + (self.labels >= 0)]

    def assign(self, X: Any, n_jobs: int | None = None) -> tuple[Array, Array]:
        """The cluster of each new row, and the distance to its nearest core; see `place`."""
        if hasattr(X, "tocsr") and self.space == Space("precomputed", len(self.labels)):
            pairs = pairs_within(X, self.eps, len(self.labels))
            return nearest_labels(X.shape[0], pairs, np.where(self.is_core, self.labels, -1))
        return place(self.space.points(X), self._index, self.core_labels, self.eps, n_jobs)


def place(
    points: Points, cores: RowIndex, core_labels: Array, eps: float, n_jobs: int | None = None
) -> tuple[Array, Array]:
    """The label of each new point's nearest core within `eps`, and the distance to that core.

    Noise gets -1 and infinity. Among equally near cores, the one with the lower value in the
    first differing column wins.
    """
    reach = raw_radius(points.metric, eps)
    nearest, distances = cores.within(points, reach, n_jobs, by_coordinates=True)
    labels, is_near = np.full(len(nearest), -1), nearest >= 0
    labels[is_near] = core_labels[nearest[is_near]]
    return labels, distances
