"""The centres at one step of k-means, in the forms that kernels take."""

import functools
from dataclasses import dataclass
from typing import Self

import numpy as np

from orebody._base.arrays import Array
from orebody.cluster.kmeans.assign.sparse import by_column
from orebody.cluster.kmeans.assign.state import take_means
from orebody.distance.tiles import padded

LANES = 16  # Points are padded to whole vectors of float32.


def median_row(points: Array) -> Array:
    """The columns' upper medians, as a matrix of one row."""
    return np.sort(points, axis=0)[None, len(points) // 2].copy()


@dataclass(eq=False)
class PackedCentroids:
    points: Array  # The centres, padded with zeros.
    n_columns: int
    metric: str
    anchor: Array  # Sums are taken about this: the point nearest zero in the first centres' box.
    travel: Array  # How far each has moved in this run; then the summed greatest move of each step.
    squared_moves: float = 0.0  # Since the step before.
    previous: "PackedCentroids | None" = None  # Set where a step must count the rows that move.

    @classmethod
    def at(cls, centres: Array, metric: str) -> Self:
        """The start of a run."""
        k, d = centres.shape
        points = np.zeros((k, padded(d, LANES)))
        points[:, :d] = centres
        low, high = np.minimum.reduce(points), np.maximum.reduce(points)
        return cls(points, d, metric, np.minimum(np.maximum(low, 0), high), np.zeros(k + 1))

    @property
    def centres(self) -> Array:
        return self.points[:, : self.n_columns]

    @functools.cached_property
    def origin(self) -> Array:
        """The point from which rounded values are measured."""
        return median_row(self.points)

    @functools.cached_property
    def by_column(self) -> tuple[Array, Array]:
        return by_column(self.points, self.n_columns)

    def moved_to(self, centres: Array) -> "PackedCentroids":
        points = np.zeros_like(self.points)
        points[:, : self.n_columns] = centres
        moves = points - self.points
        return self._next(points, np.einsum("ij,ij->i", moves, moves))

    def moved_to_means(self, sums: Array, totals: Array, anchored: bool) -> "PackedCentroids":
        points, anchor = np.empty_like(sums), self.anchor if anchored else 0 * self.anchor
        found = points, np.empty(len(points))
        take_means(sums, totals, anchor, self.metric == "cosine", self.points, found)
        return self._next(*found)

    def _next(self, points: Array, squared_moves: Array) -> "PackedCentroids":
        vars(self).pop("by_column", None)  # As large as the centres, and now of no more use.
        travel = self.travel + np.sqrt(np.append(squared_moves, squared_moves.max()))
        summed = float(squared_moves.sum())
        return PackedCentroids(points, self.n_columns, self.metric, self.anchor, travel, summed)
