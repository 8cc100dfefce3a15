"""What is known of each coordinate of the prepared rows, and the few directions that matter."""

from typing import NamedTuple, Self

import numpy as np

from orebody._base.arrays import Array, kernel_array

MOST_COMPONENTS = 20  # Of 5, 10, 12, 20 and 30, the best on the `groups` suite.
_LEAST_WEIGHT = 0.2  # Columns with no sign of groups are weighted 0.1 to 0.2.
_PROBES = 3 * MOST_COMPONENTS
_POWER_STEPS = 3


class Axes(NamedTuple):
    """An entry for each coordinate."""

    columns: Array  # Its column of the table. A category or a vector has several coordinates.
    weights: Array
    numeric: Array
    units: Array  # One prepared unit in the column's own, or NaN where that varies.

    @classmethod
    def plain(cls, width: int) -> Self:
        return cls(np.arange(width), np.ones(width), np.ones(width, bool), np.ones(width))

    def informative(self, rows: Array) -> Array:
        """Which coordinates vary and were not played down as noise."""
        weights = self.weights * (np.ptp(rows, axis=0) > 0)
        return weights > _LEAST_WEIGHT * weights.max()

    def shuffle_columns(self, rows: Array, rng: np.random.Generator) -> Array:
        """The rows with each column in an order of its own, so that no two are related."""
        orders = np.tile(np.arange(len(rows))[:, None], self.columns.max() + 1)
        return np.take_along_axis(rows, rng.permuted(orders, axis=0)[:, self.columns], axis=0)


class LinearMap(NamedTuple):
    """A linear map of the prepared rows, with a row of `matrix` for each coordinate."""

    origin: Array
    matrix: Array

    def __call__(self, rows: Array) -> Array:
        return kernel_array(rows @ self.matrix - self.origin @ self.matrix)


def tie_chances(rows: Array) -> Array:
    """For each coordinate, the chance that two rows have the same value."""
    counts = [np.unique_counts(column).counts for column in rows.T]
    return np.array([count @ count for count in counts]) / len(rows) ** 2


def principal_components(rows: Array, used: Array, rng: np.random.Generator) -> LinearMap:
    """Onto the leading components of the coordinates that are `used`.

    Wide rows take the randomised method of Halko, Martinsson and Tropp, SIAM Review 53 (2011).
    """
    origin = rows.mean(axis=0)
    centred = (rows - origin)[:, used]
    basis = np.eye(centred.shape[1], min(centred.shape[1], 3 * _PROBES))
    if len(basis) > basis.shape[1]:
        basis = rng.standard_normal((len(basis), _PROBES))
        for _ in range(_POWER_STEPS):
            basis = np.linalg.qr(centred.T @ (centred @ basis)).Q
    reduced = centred @ basis
    variances, directions = np.linalg.eigh(reduced.T @ reduced)
    leading = np.flatnonzero(variances > 1e-9 * variances[-1])[::-1][:MOST_COMPONENTS]
    matrix = np.zeros((len(origin), len(leading)))
    matrix[used] = basis @ directions[:, leading]
    return LinearMap(origin, matrix)
