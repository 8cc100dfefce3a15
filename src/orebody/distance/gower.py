"""Mixed tables with gaps, coded for Gower's distance.

Gower, "A general coefficient of similarity and some of its properties", Biometrics 27 (1971), with
ordered categories as in Kaufman and Rousseeuw, "Finding Groups in Data" (1990). The distance is the
mean, over the columns that both rows have, of the difference as a share of the column's range, or
of 0 or 1 for unordered categories. Two rows with no column in common are at distance 1.
"""

import math
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from numbers import Real
from typing import Any, NamedTuple, Self

import narwhals as nw
import numpy as np
import polars as pl

from orebody._base.arrays import Array, require_finite
from orebody._base.checks import one_of, real_number
from orebody._base.errors import InputError
from orebody._base.text import counted
from orebody.tables.categories import MISSING, UNSEEN, match_labels, match_text
from orebody.tables.cells import as_text
from orebody.tables.source import Source, open_table


@dataclass(frozen=True)
class GowerColumn:
    """How one column becomes numbers."""

    name: str
    position: int
    kind: str  # "number" (dates too), "ordinal" or "nominal".
    format: dict[str, str] | None = None  # How a number is spelt.
    labels: Sequence[str] = ()
    exact: bool = False
    low: float = 0.0
    span: float = 1.0


class _Table(NamedTuple):
    source: Source
    named: bool  # An array's columns have only positions.
    declared: dict[str, list[str] | None]  # Categorical columns, with their order if they have one.


@dataclass(frozen=True)
class GowerEncoding:
    """The columns of a fitted table: those with a range first, then the unordered categories."""

    columns: Sequence[GowerColumn]
    named: bool

    @property
    def n_ranged(self) -> int:
        return sum(column.kind != "nominal" for column in self.columns)

    def encode(self, X: Any) -> Array:
        """New rows, with NaN in gaps. Columns match by name where both tables have names."""
        table = _opened(X)
        return self._scaled([self._values(table, column) for column in self.columns])

    def state(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def restored(cls, state: dict[str, Any]) -> Self:
        columns = [GowerColumn(**fields) for fields in state["columns"]]
        if sorted(column.position for column in columns) != list(range(len(columns))):
            raise ValueError("the saved columns are out of place")
        for column in columns:
            one_of("kind", column.kind, ("number", "ordinal", "nominal"))
            real_number("low", column.low, -math.inf)
            real_number("span", column.span, above=True)
        return cls(columns, bool(state["named"]))

    def _name_in(self, table: _Table, column: GowerColumn) -> str:
        if self.named and table.named:
            return table.source.resolve(column.name)
        if len(names := table.source.names) != len(self.columns):
            raise InputError(
                f"The rows have {counted(len(names), 'column')}, but need {len(self.columns):,}."
            )
        return names[column.position]

    def _values(self, table: _Table, column: GowerColumn) -> Array:
        source, name = table.source, self._name_in(table, column)
        if column.kind == "number":
            return _numbers(source.column(name, column.format))
        codes = match_labels(source.text(name), column.labels, column.exact)
        if column.kind == "ordinal" and (unseen := np.flatnonzero(codes == UNSEEN)).size:
            raise InputError(
                f"Column {name!r} is ordered, and {source.text(name)[int(unseen[0])]!r} "
                f"({source.place(int(unseen[0]))}) has no place in its order."
            )
        return np.where(codes == MISSING, np.nan, codes)  # UNSEEN differs from every category.

    def _scaled(self, values: Sequence[Array]) -> Array:
        pairs = zip(self.columns, values, strict=True)
        return np.stack([(value - column.low) / column.span for column, value in pairs], axis=1)


def fit_encoding(X: Any, *more: Any) -> tuple[GowerEncoding, Array]:
    """An encoding for the columns of `X`, whose ranges also cover `more`, and the rows of `X`."""
    table, others = _opened(X), [_opened(other) for other in more]
    described = [_described(table, position) for position in range(len(table.source.names))]
    described.sort(key=lambda pair: pair[0].kind == "nominal")
    unscaled = GowerEncoding([column for column, _ in described], table.named)
    columns = []
    for column, values in described:
        if column.kind != "nominal":
            every = np.concatenate([values, *(unscaled._values(t, column) for t in others)])
            low, high = np.fmin.reduce(every), np.fmax.reduce(every)
            if not np.isnan(low):
                column = replace(column, low=float(low), span=float(high - low) or 1.0)
        columns.append(column)
    encoding = GowerEncoding(columns, table.named)
    rows = encoding._scaled([values for _, values in described])
    if (empty := np.isnan(rows).all(axis=1)).any():
        raise InputError(
            f"Every cell of {table.source.place(int(empty.argmax()))} is empty, so it has no "
            "Gower distance to any row; drop such rows."
        )
    return encoding, rows


def _described(table: _Table, position: int) -> tuple[GowerColumn, Array]:
    source, name = table.source, table.source.names[position]
    if (order := table.declared.get(name)) is not None:
        column = GowerColumn(name, position, "ordinal", labels=order)
        codes = match_labels(source.text(name), order)
        return column, np.where(codes < 0, np.nan, codes)
    if name not in table.declared:
        values = source.column(name)
        if values.dtype.is_numeric() or values.dtype.is_temporal():
            # Later rows may hold fractions where these happen to be whole.
            format = source.format(name)
            format = replace(format, type="number") if format.type == "integer" else format
            return GowerColumn(name, position, "number", format.to_json()), _numbers(values)
        if values.dtype.is_nested():
            raise InputError(f"Column {name!r} holds lists or records, which have no distance.")
    found = match_text(source.text(name))
    column = GowerColumn(name, position, "nominal", labels=found.labels, exact=found.exact)
    return column, np.where(found.codes == MISSING, np.nan, found.codes)


def _numbers(values: pl.Series) -> Array:
    if values.dtype in (pl.Date, pl.Datetime):
        values = values.dt.epoch("us")
    elif values.dtype == pl.Duration:
        values = values.dt.total_microseconds()
    elif values.dtype == pl.Time:
        values = values.to_physical()
    numbers = values.cast(pl.Float64).to_numpy()
    require_finite(np.where(np.isnan(numbers), 0, numbers), f"Column {values.name!r}")
    return numbers


def _opened(X: Any) -> _Table:
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.DataFrame | nw.LazyFrame):
        declared = {
            str(name): as_text(pl.Series(dtype.categories)).to_list()
            if isinstance(dtype, nw.Enum)
            else None
            for name, dtype in frame.collect_schema().items()
            if isinstance(dtype, nw.Enum | nw.Categorical)
        }
        table = _Table(open_table(X), True, declared)
    elif isinstance(X, str | os.PathLike | Source):
        table = _Table(open_table(X), True, {})
    else:
        table = _Table(open_table(_array_frame(X)), False, {})
    if not table.source.height or not table.source.names:
        raise InputError("The table needs a row and a column at least.")
    return table


def _array_frame(X: Any) -> pl.DataFrame:
    array = X if isinstance(X, np.ndarray) else np.array(X, dtype=object)
    if array.ndim != 2:
        raise InputError("The gower metric needs a table, or dense rows of equal length.")
    if np.ma.is_masked(array):
        array = np.where(np.ma.getmaskarray(array), None, np.asarray(array))  # type: ignore[call-overload]
    return pl.DataFrame([_series(str(index), cells) for index, cells in enumerate(array.T)])


def _series(name: str, cells: Array) -> pl.Series:
    if cells.dtype != object:
        return pl.Series(name, np.asarray(cells))
    # Only a gap differs from itself; pandas' NA answers that comparison with NA.
    values = [
        cell if (cell == cell) is True or (cell == cell) is np.True_ else None for cell in cells
    ]
    if all(value is None or isinstance(value, Real) for value in values):
        return pl.Series(name, np.array(values, np.float64))
    return pl.Series(name, [None if value is None else str(value) for value in values], pl.String)
