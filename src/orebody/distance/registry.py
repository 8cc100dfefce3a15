"""The table of metrics: for each, how rows are prepared and how kernels measure them."""

import contextlib
import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

import numpy as np

from orebody._base.arrays import Array, require_finite
from orebody._base.checks import one_of, real_number
from orebody._base.errors import InputError
from orebody.distance.metrics import (
    ABSOLUTES,
    ARC,
    AS_IS,
    HALF,
    LARGEST,
    LOOKUP,
    MISMATCHES,
    POWERS,
    ROOT,
    SQUARES,
    Formula,
    Points,
)
from orebody.distance.precomputed import require_no_negatives

_LARGEST_VALUE = 1e140  # Sums of larger squares could overflow, and those of 1 / this, vanish.
EARTH_KM = 6371.0088  # The mean radius, by which haversine distances become lengths.
_ANGLE_LIMITS = np.array([np.pi / 2, 2 * np.pi]) + 1e-6  # Latitude and longitude, with rounding.
_LEAST_P = 0.1  # A distance can be d ** (1 / p) times the largest difference, and must stay finite.


def require_summable(matrix: Array, name: str, low: float, high: float) -> None:
    """Refuse a matrix whose values, from `low` to `high`, are not finite or not safe to square."""
    if not math.isfinite(high - low):
        require_finite(matrix, name)
        low, high = matrix.min(), matrix.max()
    if (size := max(-low, high)) > _LARGEST_VALUE or 0 < size < 1 / _LARGEST_VALUE:
        raise InputError(
            f"The largest value in {name} is {size:.3g}, too far from 1 for distances to be "
            "summed in floating point; rescale it."
        )


def _given_rows(matrix: Array, name: str) -> Array:
    require_summable(matrix, name, float(matrix.min()), float(matrix.max()))
    return matrix


def _given_distances(matrix: Array, name: str) -> Array:
    low, high = float(matrix.min()), float(matrix.max())
    require_summable(matrix, name, low, high)
    require_no_negatives(matrix, low, high, name)
    return matrix


def unit_rows(matrix: Array, name: str = "X", first_row: int = 0) -> Array:
    """Rows scaled to length 1, for the cosine metric."""
    squares = np.einsum("ij,ij->i", matrix, matrix)
    limits = np.finfo(matrix.dtype)
    if not limits.tiny / limits.eps < squares.min() <= squares.max() < limits.max:
        require_finite(matrix, name, first_row)
        largest = np.abs(matrix).max(axis=1, keepdims=True)
        if not largest.all():
            raise InputError(
                f"{name} is all zeros at row {largest.argmin() + first_row}, which has no "
                "direction for the cosine metric; drop such rows or use another metric."
            )
        matrix = np.ldexp(matrix, -np.frexp(largest)[1])  # Exact, so other rows keep every bit.
        squares = np.einsum("ij,ij->i", matrix, matrix)
    return matrix / np.sqrt(squares)[:, None]


def _centred_unit_rows(matrix: Array, name: str) -> Array:
    """Two rows' correlation is the cosine between them, once each has lost its own mean."""
    shifted = _given_rows(matrix, name) - matrix[:, :1]
    if not (varies := shifted.any(axis=1)).all():
        raise InputError(
            f"Row {varies.argmin()} of {name} has one value in every column, so it has no "
            "correlation with any row; drop such rows or use another metric."
        )
    return unit_rows(shifted - shifted.mean(axis=1, keepdims=True), name)


def _presence_rows(matrix: Array, name: str) -> Array:
    """1 for a value other than zero, else infinity: two absences differ by NaN, and are skipped.

    A last column is present only in the rows that hold nothing else, so that those agree.
    """
    require_finite(matrix, name)
    return np.where(np.column_stack([matrix != 0, ~matrix.any(axis=1)]), 1.0, np.inf)


def _sphere_rows(matrix: Array, name: str) -> Array:
    require_finite(matrix, name)
    if matrix.shape[1] != 2:
        raise InputError(
            f"The haversine metric needs two columns, latitude then longitude in radians; "
            f"{name} has {matrix.shape[1]}."
        )
    outside = (np.abs(matrix) > _ANGLE_LIMITS).any(axis=1)
    if outside.any():
        raise InputError(
            f"Row {outside.argmax()} of {name} is not a latitude and a longitude in radians, "
            "which the haversine metric needs; convert degrees with np.radians."
        )
    latitude, longitude = matrix.T
    radius = np.cos(latitude)
    return np.stack([radius * np.cos(longitude), radius * np.sin(longitude), np.sin(latitude)], 1)


@dataclass(frozen=True)
class Metric:
    """One metric. `metrics` explains reductions and finishes."""

    name: str
    reduction: int
    finish: int = AS_IS
    p: float = 0.0  # If the reduction is a norm of the differences, its order.
    prepare: Callable[[Array, str], Array] = _given_rows  # Checks a matrix, given its name.
    added_columns: int = 0  # By `prepare`.
    on_sphere: bool = False  # Prepared rows have length 1.
    keeps_units: bool = False  # Centring or scaling a column would change what it means.

    @property
    def has_means(self) -> bool:
        """Whether prepared rows are points in space, which can be averaged."""
        return self.p > 0

    @property
    def formula(self) -> Formula:
        record = list(METRICS).index(self.name.partition(":")[0])
        return Formula(record, self.reduction, self.finish, float(self.p))


METRICS = {
    metric.name: metric
    for metric in (
        Metric("euclidean", SQUARES, ROOT, p=2),
        Metric("sqeuclidean", SQUARES, p=2),
        Metric("manhattan", ABSOLUTES, p=1),
        Metric("chebyshev", LARGEST, p=math.inf),
        Metric("minkowski", POWERS, p=2),
        Metric("cosine", SQUARES, HALF, p=2, prepare=unit_rows, on_sphere=True),
        Metric("correlation", SQUARES, HALF, p=2, prepare=_centred_unit_rows, on_sphere=True),
        Metric(
            "haversine",
            SQUARES,
            ARC,
            p=2,
            prepare=_sphere_rows,
            added_columns=1,
            on_sphere=True,
            keeps_units=True,
        ),
        Metric("hamming", MISMATCHES, keeps_units=True),
        Metric("jaccard", MISMATCHES, prepare=_presence_rows, added_columns=1, keeps_units=True),
        Metric("gower", MISMATCHES),  # Its rows are prepared by an encoding that is fitted.
        Metric("precomputed", LOOKUP, prepare=_given_distances),
    )
}
_ALIASES = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan"}
_NAMED_ORDERS = {1: "manhattan", 2: "euclidean", math.inf: "chebyshev"}


def find_metric(name: object, allowed: Collection[str] = METRICS, p: object = None) -> Metric:
    """The metric that `name` spells. "minkowski:3" is the whole name of "minkowski" with `p=3`."""
    if isinstance(name, str) and name.startswith("minkowski:") and p is None:
        name, p = name.split(":", 1)
        with contextlib.suppress(ValueError):
            p = float(p)
    if isinstance(name, str) and name == "minkowski":
        return _minkowski(2 if p is None else p, allowed)
    metric = METRICS[one_of("metric", _ALIASES.get(str(name), name), allowed)]
    if p is not None and _minkowski(p, METRICS) is not metric:
        raise InputError(f"p={p!r} belongs to metric='minkowski', not to {metric.name!r}.")
    return metric


def metric_of(points: Points) -> Metric:
    """The metric that points were prepared for."""
    metric = list(METRICS.values())[points.metric.record]
    return _minkowski(points.metric.p, METRICS) if metric.reduction == POWERS else metric


def _minkowski(p: object, allowed: Collection[str]) -> Metric:
    order = math.inf if isinstance(p, float) and p == math.inf else real_number("p", p, _LEAST_P)
    if order in _NAMED_ORDERS:
        return METRICS[one_of("metric", _NAMED_ORDERS[order], allowed)]
    family = METRICS[one_of("metric", "minkowski", allowed)]
    return replace(family, name=f"minkowski:{order!r}".removesuffix(".0"), p=order)
