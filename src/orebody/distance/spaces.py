"""From a user's rows and the name of a metric to `Points`, when fitting and for new rows."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from orebody._base.archive import saved_array
from orebody._base.arrays import Array, as_matrix, kernel_array, require_finite
from orebody._base.checks import one_of, whole_number
from orebody._base.errors import InputError
from orebody._base.parallel.scale_out import refuse_parts
from orebody._base.text import counted
from orebody.distance.metrics import METRIC_NAMES, METRICS, PRECOMPUTED, Points
from orebody.distance.precomputed import require_mirrored, require_no_negatives, surveyed
from orebody.tables.encoding.matrix import numeric_rows

_ALIASES = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan"}
_LARGEST = 1e140  # Sums of the squares of larger values could overflow, and of 1 / this, vanish.
_ANGLE_LIMITS = np.array([np.pi / 2, 2 * np.pi]) + 1e-6  # Latitude and longitude, with rounding.


@dataclass(frozen=True)
class Space:
    """What a fit must remember in order to measure new rows against its own."""

    metric: str
    n_columns: int  # If precomputed, the number of fitted rows.
    encoding: Any = None  # A `GowerEncoding`, under gower.

    def points(self, X: Any, name: str = "X") -> Points:
        """New rows. If precomputed, `X` holds their distances to every fitted row."""
        if isinstance(X, Points):
            return X
        refuse_parts(X, "Comparing rows with each other")
        if self.metric == "gower":
            return self._wrapped(self.encoding.encode(X))
        matrix = _matrix(X, name)
        if matrix.shape[1] != self.n_columns:
            each = ", one for each fitted row" if self.metric == "precomputed" else ""
            raise InputError(
                f"{name} has {counted(matrix.shape[1], 'column')}, "
                f"but needs {self.n_columns:,}{each}."
            )
        return self._wrapped(_prepared(matrix, self.metric, name))

    def state(self, kept: Points) -> dict[str, Any]:
        """This space and the fitted points that a model keeps, for `write_archive`."""
        return {
            "metric": self.metric,
            "n_columns": self.n_columns,
            "encoding": self.encoding.state() if self.encoding else None,
            "n_ranged": kept.n_ranged,
            "rows": None if kept.metric == PRECOMPUTED else kept.rows,
            "ids": kept.ids,
        }

    @classmethod
    def restored(cls, state: dict[str, Any]) -> tuple[Self, Points]:
        """The reverse of `state`. Damage raises ValueError, KeyError or TypeError."""
        metric = one_of("metric", state["metric"], METRICS)
        n_columns = width = whole_number("n_columns", state["n_columns"])
        ids, encoding = saved_array(state["ids"], np.int64, None), None
        if not len(ids) or ids.min() < 0 or (metric == "precomputed" and ids.max() >= n_columns):
            raise ValueError("the saved row numbers are out of range")
        if state["encoding"] is not None:
            from orebody.distance.gower import GowerEncoding

            encoding = GowerEncoding.restored(state["encoding"])
            width = encoding.width
        space = cls(metric, n_columns, encoding)
        if metric == "precomputed":
            rows = np.empty((0, n_columns))
        else:
            rows = saved_array(state["rows"], np.float64, len(ids), width + (metric == "haversine"))
        n_ranged = min(whole_number("n_ranged", state["n_ranged"], least=0), width)
        return space, Points(kernel_array(rows), kernel_array(ids), METRICS[metric], n_ranged)

    def _wrapped(self, rows: Array) -> Points:
        n_ranged = self.encoding.n_ranged if self.encoding else 0
        ids = np.arange(len(rows), dtype=np.int64)
        return Points(kernel_array(rows, np.float64), ids, METRICS[self.metric], n_ranged)


def metric_name(metric: object, allowed: Collection[str] = METRICS) -> str:
    """The metric that `metric` spells; SciPy's and scikit-learn's other names are understood."""
    return one_of("metric", _ALIASES.get(str(metric), metric), allowed)


def _matrix(X: Any, name: str) -> Array:
    return numeric_rows(X, lambda rows: as_matrix(rows, name, keep_float32=False))


def fit_space(X: Any, metric: str, allowed: Collection[str] = METRICS) -> tuple[Space, Points]:
    """Check `X` and prepare it for `metric`. The space prepares later rows in the same way.

    `X` may already be `Points`, which carry their own metric; later rows must then be `Points` too.
    """
    if isinstance(X, Points):
        return _adopted(X, allowed)
    refuse_parts(X, "Comparing rows with each other")
    metric = metric_name(metric, allowed)
    if metric == "gower":
        from orebody.distance.gower import fit_encoding  # Only mixed tables need Polars.

        encoding, rows = fit_encoding(X)
        space = Space(metric, rows.shape[1], encoding)
        return space, space._wrapped(rows)
    matrix = _matrix(X, "X")
    space = Space(metric, matrix.shape[1])
    if metric != "precomputed":
        return space, space._wrapped(_prepared(matrix, metric, "X"))
    low, high, skew = surveyed(matrix)
    _require_summable(matrix, low, high, "X")
    require_no_negatives(matrix, low, high, "X")
    require_mirrored(matrix, high, skew)
    return space, space._wrapped(matrix)


def as_points(X: Any, metric: str = "euclidean", allowed: Collection[str] = METRICS) -> Points:
    """Check `X` and prepare it for `metric`, when no new rows will follow."""
    return fit_space(X, metric, allowed)[1]


def joint_points(X: Any, Y: Any, metric: str) -> tuple[Points, Points]:
    """Two sets of rows in one space, which favours neither."""
    if metric_name(metric) == "gower":
        from orebody.distance.gower import fit_encoding

        encoding, rows = fit_encoding(X, Y)
        space = Space("gower", rows.shape[1], encoding)
        return space._wrapped(rows), space.points(Y, "Y")
    space, points = fit_space(X, metric)
    return points, space.points(Y, "Y")


def unit_rows(matrix: Array, name: str = "X", first_row: int = 0) -> Array:
    """Finite rows scaled to length 1, for the cosine metric."""
    squares = np.einsum("ij,ij->i", matrix, matrix)
    limits = np.finfo(matrix.dtype)
    if not limits.tiny / limits.eps < squares.min() <= squares.max() < limits.max:
        largest = np.abs(matrix).max(axis=1, keepdims=True)
        if not largest.all():
            raise InputError(
                f"{name} is all zeros at row {largest.argmin() + first_row}, which has no "
                "direction for the cosine metric; drop such rows or use another metric."
            )
        matrix = np.ldexp(matrix, -np.frexp(largest)[1])  # Exact, so other rows keep every bit.
        squares = np.einsum("ij,ij->i", matrix, matrix)
    return matrix / np.sqrt(squares)[:, None]


def _adopted(points: Points, allowed: Collection[str]) -> tuple[Space, Points]:
    """The points as a data set of their own, numbered from 0."""
    metric = metric_name(METRIC_NAMES[points.metric], allowed)
    rows, ids = points.rows, np.arange(len(points.ids), dtype=np.int64)
    if metric == "precomputed" and not (len(rows) == len(ids) and (points.ids == ids).all()):
        rows = rows[np.ix_(points.ids, points.ids)]
    space = Space(metric, rows.shape[1] - (metric == "haversine"))
    return space, points._replace(rows=kernel_array(rows), ids=ids)


def _prepared(matrix: Array, metric: str, name: str) -> Array:
    if metric in ("cosine", "haversine"):
        require_finite(matrix, name)
        return unit_rows(matrix, name) if metric == "cosine" else _on_sphere(matrix, name)
    low, high = float(matrix.min()), float(matrix.max())
    _require_summable(matrix, low, high, name)
    if metric == "precomputed":
        require_no_negatives(matrix, low, high, name)
    return matrix


def _require_summable(matrix: Array, low: float, high: float, name: str) -> None:
    if not math.isfinite(high - low):
        require_finite(matrix, name)
        low, high = matrix.min(), matrix.max()
    if (size := max(-low, high)) > _LARGEST or 0 < size < 1 / _LARGEST:
        raise InputError(
            f"The largest value in {name} is {size:.3g}, too far from 1 for distances to be "
            "summed in floating point; rescale it."
        )


def _on_sphere(matrix: Array, name: str) -> Array:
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
