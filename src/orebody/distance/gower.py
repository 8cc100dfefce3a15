"""Mixed tables with missing values, coded for Gower's distance.

Gower, "A general coefficient of similarity and some of its properties", Biometrics 27 (1971), with
ordered categories as in Kaufman and Rousseeuw, "Finding Groups in Data" (1990). The distance is the
mean, over the columns that both rows have, of the difference as a share of the column's range, or
of 0 or 1 for unordered categories. Two rows with no column in common are at distance 1.
"""

import math
import os
from collections.abc import Mapping, Sequence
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
from orebody.columns.categories import MISSING, UNSEEN, match_labels, match_text
from orebody.tables.cells import as_text
from orebody.tables.notes import warn_of
from orebody.tables.source import Source, open_table

KINDS = ("numeric", "ordinal", "nominal", "asymmetric_binary")
_RANGED = KINDS[:2]


@dataclass(frozen=True)
class MixedTable:
    """A table with the types of some columns stated. Pass it as `X` with `metric="gower"`.

    Parameters
    ----------
    table : array or table
        The rows.
    types : dict
        From a column's name (for an array, its position) to "numeric", "nominal", "ordinal", a
        list of its values from lowest to highest, or "asymmetric_binary": a yes-or-no column that
        is skipped for two rows that both say no.
    """

    table: Any
    types: Mapping[Any, str | Sequence[Any]]


@dataclass(frozen=True)
class GowerColumn:
    """How one column becomes numbers."""

    name: str
    position: int
    kind: str  # One of KINDS.
    format: dict[str, str] | None = None  # How a number is spelt.
    labels: Sequence[str] = ()
    exact: bool = False
    low: float = 0.0
    span: float = 1.0


class _Table(NamedTuple):
    source: Source
    named: bool  # An array's columns have only positions.
    types: dict[str, str | list[str]]  # Where stated: one of KINDS, or an ordinal column's order.


@dataclass(frozen=True)
class GowerEncoding:
    """The columns of a fitted table: those with a range first, then the unordered categories."""

    columns: Sequence[GowerColumn]
    named: bool

    @property
    def n_ranged(self) -> int:
        return sum(column.kind in _RANGED for column in self.columns)

    @property
    def width(self) -> int:
        """Asymmetric columns bring one more, on which rows that hold nothing else agree."""
        return len(self.columns) + any(c.kind == "asymmetric_binary" for c in self.columns)

    def encode(self, X: Any) -> Array:
        """New rows, with NaN for missing values. Columns match by name if both tables have any."""
        table = _open(X)
        return self._scale([self._values(table, column) for column in self.columns])

    def state(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def restored(cls, state: dict[str, Any]) -> Self:
        columns = [GowerColumn(**fields) for fields in state["columns"]]
        if sorted(column.position for column in columns) != list(range(len(columns))):
            raise ValueError("the saved columns are out of place")
        for column in columns:
            one_of("kind", column.kind, KINDS)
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
        return _values(table.source, self._name_in(table, column), column)

    def _scale(self, values: Sequence[Array]) -> Array:
        pairs = zip(self.columns, values, strict=True)
        scaled = [(value - column.low) / column.span for column, value in pairs]
        if self.width > len(self.columns):
            scaled.append(np.where(np.isfinite(scaled).any(axis=0), np.nan, 0))
        return np.stack(scaled, axis=1)


def fit_encoding(X: Any, *more: Any) -> tuple[GowerEncoding, Array]:
    """An encoding for the columns of `X`, whose ranges also cover `more`, and the rows of `X`."""
    table, others = _open(X), [_open(other) for other in more]
    described = [_describe_column(table, position) for position in range(len(table.source.names))]
    described.sort(key=lambda pair: pair[0].kind not in _RANGED)
    unscaled = GowerEncoding([column for column, _ in described], table.named)
    columns = []
    for column, values in described:
        if column.kind in _RANGED:
            every = np.concatenate([values, *(unscaled._values(t, column) for t in others)])
            low, high = float(np.fmin.reduce(every)), float(np.fmax.reduce(every))
            if math.isinf(high - low):
                raise InputError(f"The range of column {column.name!r} overflows; rescale it.")
            if not math.isnan(low):
                column = replace(column, low=low, span=high - low or 1.0)
        columns.append(column)
    encoding = GowerEncoding(columns, table.named)
    rows = encoding._scale([values for _, values in described])
    if (empty := np.isnan(rows[:, : len(columns)]).all(axis=1)).any():
        raise InputError(
            f"Every cell of {table.source.place(int(empty.argmax()))} is empty, so it has no "
            "Gower distance to any row; drop such rows."
        )
    return encoding, rows


def _describe_column(table: _Table, position: int) -> tuple[GowerColumn, Array]:
    source, name = table.source, table.source.names[position]
    kind = table.types.get(name) or _infer_kind(source.column(name))
    if kind == "nominal":
        found = match_text(source.text(name))
        column = GowerColumn(name, position, "nominal", labels=found.labels, exact=found.exact)
        return column, np.where(found.codes == MISSING, np.nan, found.codes)
    if kind == "numeric":
        format = source.format(name)
        if format.type not in ("date", "datetime", "time", "other"):
            format = replace(format, type="number")  # Later rows may hold fractions.
        column = GowerColumn(name, position, "numeric", format.to_json())
        if source.column(name).dtype.is_numeric():
            return column, _numbers(source.column(name))
    elif kind == "asymmetric_binary":
        column = GowerColumn(name, position, "asymmetric_binary")
    else:
        order = _infer_order(source, name) if kind == "ordinal" else kind
        column = GowerColumn(name, position, "ordinal", labels=[*order])
    return column, _values(source, name, column)


def _infer_kind(values: pl.Series) -> str:
    if values.dtype.is_nested():
        raise InputError(f"Column {values.name!r} holds lists or records, which have no distance.")
    return "numeric" if values.dtype.is_numeric() or values.dtype.is_temporal() else "nominal"


def _infer_order(source: Source, name: str) -> list[str]:
    values = source.column(name)
    if _infer_kind(values) != "numeric":
        raise InputError(
            f"Column {name!r} is text, so its order is not known; "
            f"give its type as a list, such as ['low', 'middle', 'high']."
        )
    cells = pl.DataFrame({"value": values, "text": source.text(name)}).drop_nulls()
    return cells.unique("value", keep="first").sort("value")["text"].to_list()


def _values(source: Source, name: str, column: GowerColumn) -> Array:
    if column.kind == "numeric":
        return _numbers(source.column(name, column.format))
    if column.kind == "asymmetric_binary":
        return _presences(source, name)
    codes = match_labels(source.text(name), column.labels, column.exact)
    if column.kind == "ordinal" and (codes == UNSEEN).any():
        raise _bad_cell(source, name, codes == UNSEEN, "has no place in the column's order")
    return np.where(codes == MISSING, np.nan, codes)  # UNSEEN differs from every category.


def _presences(source: Source, name: str) -> Array:
    """1 where present, and infinity where absent: two absences differ by NaN, and are skipped."""
    codes = match_labels(source.text(name), ["0", "false", "no", "1", "true", "yes"])
    if (codes == UNSEEN).any():
        raise _bad_cell(source, name, codes == UNSEEN, "is not 0 or 1, true or false, yes or no")
    return np.select([codes == MISSING, codes < 3], [np.nan, np.inf], 1.0)


def _bad_cell(source: Source, name: str, bad: Array, fault: str) -> InputError:
    row = int(bad.argmax())
    return InputError(
        f"In column {name!r}, {source.text(name)[row]!r} ({source.place(row)}) {fault}."
    )


def _numbers(values: pl.Series) -> Array:
    if values.dtype in (pl.Date, pl.Datetime):
        values = values.dt.epoch("us")
    elif values.dtype == pl.Duration:
        values = values.dt.total_microseconds()
    elif values.dtype == pl.Time:
        values = values.to_physical()
    numbers = values.cast(pl.Float64).to_numpy()
    if np.isinf(numbers).any():
        require_finite(np.where(np.isnan(numbers), 0, numbers), f"Column {values.name!r}")
    return numbers


def _open(X: Any) -> _Table:
    if isinstance(X, MixedTable):
        if not isinstance(X.types, Mapping):
            raise InputError("A MixedTable's types must be a dict from columns to their types.")
        table = _open(X.table)
        given = {table.source.resolve(str(name)): _type(kind) for name, kind in X.types.items()}
        return table._replace(types=table.types | given)
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.DataFrame | nw.LazyFrame):
        types = {
            str(name): _type(dtype.categories if isinstance(dtype, nw.Enum) else "nominal")
            for name, dtype in frame.collect_schema().items()
            if isinstance(dtype, nw.Enum | nw.Categorical)
        }
        table = _Table(open_table(X), True, types)
    elif isinstance(X, str | os.PathLike | Source):
        table = _Table(open_table(X), True, {})
        warn_of(() if isinstance(X, Source) else table.source.notes)
    else:
        table = _Table(open_table(_array_frame(X)), False, {})
    if not table.source.height or not table.source.names:
        raise InputError("The table needs a row and a column at least.")
    return table


def _type(given: Any) -> str | list[str]:
    if isinstance(given, list | tuple):
        return as_text(pl.Series(given, strict=False)).to_list()
    return one_of("A column's type", given, KINDS)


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
    # Only a missing value differs from itself; pandas' NA answers that comparison with NA.
    values = [
        cell if (cell == cell) is True or (cell == cell) is np.True_ else None for cell in cells
    ]
    if all(value is None or isinstance(value, Real) for value in values):
        return pl.Series(name, np.array(values, np.float64))
    return pl.Series(name, [None if value is None else str(value) for value in values], pl.String)
