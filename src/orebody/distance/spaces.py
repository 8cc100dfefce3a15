"""From a user's rows and the name of a metric to `Points`, when fitting and for new rows."""

import copy
import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from orebody._base.archive import saved_array
from orebody._base.arrays import Array, as_matrix, kernel_array
from orebody._base.checks import whole_number
from orebody._base.errors import InputError
from orebody._base.parallel.memory import require_memory
from orebody._base.parallel.scale_out import refuse_parts
from orebody._base.text import counted
from orebody.columns.matrix import numeric_rows
from orebody.distance.delegated import DelegatedMetric, delegated_metric
from orebody.distance.metrics import LOOKUP, Points
from orebody.distance.precomputed import require_no_negatives, require_symmetric, scan_matrix
from orebody.distance.registry import METRICS, find_metric, metric_of, require_summable


@dataclass(frozen=True)
class Space:
    """What a fit must remember in order to measure new rows against its own."""

    metric: str
    n_columns: int  # If precomputed, the number of fitted rows.
    encoding: Any = None  # A `GowerEncoding`, under gower.
    delegated: tuple[DelegatedMetric, Any] | None = None  # With the fitted rows, as given.

    def points(self, X: Any, name: str = "X") -> Points:
        """New rows. If precomputed, `X` holds their distances to every fitted row."""
        if isinstance(X, Points):
            return X
        refuse_parts(X, "Comparing rows with each other")
        if self.metric == "gower":
            return self._as_points(self.encoding.encode(X))
        if self.delegated:
            X = self.delegated[0].measure(X, self.delegated[1])
        matrix = _matrix(X, name)
        if matrix.shape[1] != self.n_columns:
            each = ", one for each fitted row" if self.metric == "precomputed" else ""
            raise InputError(
                f"{name} has {counted(matrix.shape[1], 'column')}, "
                f"but needs {self.n_columns:,}{each}."
            )
        return self._as_points(find_metric(self.metric).prepare(matrix, name))

    def state(self, kept: Points) -> dict[str, Any]:
        """This space and the fitted points that a model keeps, for `write_archive`."""
        return {
            "metric": self.metric,
            "n_columns": self.n_columns,
            "encoding": self.encoding.state() if self.encoding else None,
            "n_ranged": kept.n_ranged,
            "rows": None if kept.metric.reduction == LOOKUP else kept.rows,
            "ids": kept.ids,
        }

    @classmethod
    def restored(cls, state: dict[str, Any]) -> tuple[Self, Points]:
        """The reverse of `state`. Damage raises ValueError, KeyError or TypeError."""
        record = find_metric(state["metric"])
        n_columns = whole_number("n_columns", state["n_columns"])
        metric, width = record.name, n_columns + record.added_columns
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
            rows = saved_array(state["rows"], np.float64, len(ids), width)
        n_ranged = min(whole_number("n_ranged", state["n_ranged"], least=0), width)
        return space, Points(kernel_array(rows), kernel_array(ids), record.formula, n_ranged)

    def _as_points(self, rows: Array) -> Points:
        n_ranged = self.encoding.n_ranged if self.encoding else 0
        ids, formula = np.arange(len(rows), dtype=np.int64), find_metric(self.metric).formula
        return Points(kernel_array(rows, np.float64), ids, formula, n_ranged)


def metric_name(metric: object, allowed: Collection[str] = METRICS, p: object = None) -> str:
    """The whole name of a metric; SciPy's and scikit-learn's other names are understood."""
    return find_metric(metric, allowed, p).name


def _matrix(X: Any, name: str) -> Array:
    return numeric_rows(densified(X), lambda rows: as_matrix(rows, name, keep_float32=False))


def fit_space(X: Any, metric: Any, p: float | None = None) -> tuple[Space, Points]:
    """Check `X` and prepare it for `metric`. The space prepares later rows in the same way.

    `X` may already be `Points`, which carry their own metric; later rows must then be `Points` too.
    """
    if isinstance(X, Points):
        return _renumber_points(X)
    refuse_parts(X, "Comparing rows with each other")
    if p is None and (other := delegated_metric(metric, X)):
        other = other.fitted_to(X)
        space, points = fit_space(other.measure(X), "precomputed")
        return replace(space, delegated=(other, copy.deepcopy(X))), points
    metric = metric_name(metric, p=p)
    if metric == "gower":
        from orebody.distance.gower import fit_encoding  # Only mixed tables need Polars.

        encoding, rows = fit_encoding(X)
        space = Space(metric, rows.shape[1], encoding)
        return space, space._as_points(rows)
    matrix = _matrix(X, "X")
    space = Space(metric, matrix.shape[1])
    if metric != "precomputed":
        return space, space._as_points(find_metric(metric).prepare(matrix, "X"))
    low, high, asymmetry = scan_matrix(matrix)
    require_summable(matrix, "X", low, high)
    require_no_negatives(matrix, low, high, "X")
    require_symmetric(matrix, high, asymmetry)
    return space, space._as_points(matrix)


def as_points(X: Any, metric: Any = "euclidean", p: float | None = None) -> Points:
    """Check `X` and prepare it for `metric`, when no new rows will follow."""
    return fit_space(X, metric, p)[1]


def densified(X: Any) -> Any:
    """`X`, or if it is sparse its dense form, for methods that need coordinates."""
    if not hasattr(X, "tocsr"):
        return X
    require_memory(8 * math.prod(X.shape), "The dense form of X", "Use fewer rows or columns.")
    return X.toarray()


def joint_points(X: Any, Y: Any, metric: str) -> tuple[Points, Points]:
    """Two sets of rows in one space, which favours neither."""
    if metric_name(metric) == "gower":
        from orebody.distance.gower import fit_encoding

        encoding, rows = fit_encoding(X, Y)
        space = Space("gower", rows.shape[1], encoding)
        return space._as_points(rows), space.points(Y, "Y")
    space, points = fit_space(densified(X), metric)
    return points, space.points(Y, "Y")


def _renumber_points(points: Points) -> tuple[Space, Points]:
    """The points as a data set of their own, numbered from 0."""
    metric = metric_of(points)
    rows, ids = points.rows, np.arange(len(points.ids), dtype=np.int64)
    if metric.reduction == LOOKUP and not (len(rows) == len(ids) and (points.ids == ids).all()):
        rows = rows[np.ix_(points.ids, points.ids)]
    space = Space(metric.name, rows.shape[1] - metric.added_columns)
    return space, points._replace(rows=kernel_array(rows), ids=ids)
