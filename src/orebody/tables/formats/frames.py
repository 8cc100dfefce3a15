"""Tables in memory, which come with types of their own."""

import re
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from orebody._base.errors import InputError
from orebody._base.text import shortened
from orebody.tables.formats.content import check_size
from orebody.tables.layout.body import Grid, Origin, distinct_names
from orebody.tables.options import ReadOptions

POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
_PLAIN_NUMBERS = tuple(map(np.dtype, ("f8", "i8", "f4", "i4")))


def from_objects(values: list[Any]) -> pl.Series:
    """Python values as a column: of their type if they share one, and otherwise as text."""
    values = [value.item() if isinstance(value, np.number) else value for value in values]
    kinds = {type(value) for value in values} - {type(None)}
    has_times = any(issubclass(kind, datetime) for kind in kinds)
    if has_times and len({v.tzinfo is None for v in values if isinstance(v, datetime)}) > 1:
        kinds.add(str)  # Polars would take the times without a zone for UTC.
    try:
        if kinds == {int, float} and all(abs(v) <= 2**53 for v in values if isinstance(v, int)):
            return pl.Series(values, dtype=pl.Float64, strict=False)
        if len(kinds) <= 1 and (column := pl.Series(values)).dtype != pl.Object:
            return column
    except (*POLARS_ERRORS, TypeError, ValueError, OverflowError):
        pass
    return pl.Series([None if v is None else _encodable_text(v) for v in values], dtype=pl.String)


def from_frame(table: Any) -> Grid:
    """A Polars or pandas frame, an Arrow table, a mapping of columns or a matrix."""
    if isinstance(table, pl.LazyFrame):
        table = table.collect()
    if isinstance(table, pl.DataFrame):
        columns = [from_objects(c.to_list()) if c.dtype == pl.Object else c for c in table]
        return named_grid(table.columns, columns)
    if type(table).__module__.partition(".")[0] == "pandas" and getattr(table, "ndim", 0) == 2:
        return named_grid(list(table.columns), [_from_pandas(c) for _, c in table.items()])
    if isinstance(table, np.ndarray) and table.ndim == 2:
        columns = [from_objects(list(c)) if c.dtype == object else pl.Series(c) for c in table.T]
        return named_grid([""] * len(columns), columns)
    if isinstance(table, Mapping) or hasattr(table, "__arrow_c_stream__"):
        try:
            is_arrow = type(table).__module__.startswith("pyarrow") and hasattr(table, "cast")
            return stored_grid(from_arrow(table) if is_arrow else pl.DataFrame(table))
        except (*POLARS_ERRORS, TypeError, ValueError) as error:
            raise InputError(f"The table cannot be used: {shortened(str(error), 200)}") from None
    raise InputError(
        "A table is a path, a pandas or Polars frame or an Arrow table, "
        f"not {type(table).__name__}."
    )


def from_arrow(table: Any) -> pl.DataFrame:
    """An Arrow table, with times in UTC if their zone is one that Polars lacks, such as +05:30."""
    import pyarrow as pa

    schema = table.schema
    for position, field in enumerate(schema):
        if re.fullmatch(r"[+-]\d\d:?(?!00)\d\d", getattr(field.type, "tz", None) or ""):
            schema = schema.set(position, field.with_type(pa.timestamp(field.type.unit, "UTC")))
    return pl.DataFrame(table if schema == table.schema else table.cast(schema))


def read_arrow(data: bytes, name: str, options: ReadOptions) -> Grid:
    """An Arrow or Feather file."""
    import pyarrow as pa
    from pyarrow import feather

    stored = pa.ipc.open_file(data) if data.startswith(b"ARROW") else None  # Not Feather 1.
    if stored and (n_batches := stored.num_record_batches):
        check_size((n_batches - 1) * stored.get_batch(0).nbytes, name, "unpacks to")
    return stored_grid(from_arrow(feather.read_table(pa.BufferReader(data))))


def _from_pandas(column: Any) -> pl.Series:
    if isinstance(column.dtype, np.dtype) and column.dtype in _PLAIN_NUMBERS:
        return pl.Series(column.to_numpy(), nan_to_null=True)
    kind = type(column.dtype).__name__
    if kind == "SparseDtype":
        column = column.sparse.to_dense()
    elif kind == "PeriodDtype":
        column = column.dt.to_timestamp()
    elif kind == "IntervalDtype":
        column = column.astype("category")
    if column.dtype.name == "category":
        # Codes index the names, and the code of a missing value is -1.
        levels = (
            str(v).removesuffix(".0") if isinstance(v, float) else str(v)
            for v in column.cat.categories
        )
        names = pl.Series([*levels, None], dtype=pl.String)
        order = names.drop_nulls().unique(maintain_order=True)
        dtype = pl.Enum(order) if column.cat.ordered else pl.Categorical()
        return names.gather(column.cat.codes.to_numpy()).cast(dtype)
    if column.dtype.name != "object":
        try:
            return pl.Series(column.rename(None), nan_to_null=True)
        except (*POLARS_ERRORS, TypeError, ValueError, NotImplementedError):
            column = column.astype(object)
    return from_objects(column.where(column.notna(), None).tolist())


def _encodable_text(value: object) -> str:
    """Python's strings may hold half of a surrogate pair, which UTF-8 cannot."""
    return str(value).encode(errors="replace").decode()


def stored_grid(frame: pl.DataFrame, origin: Origin = "frame") -> Grid:
    return named_grid(frame.columns, frame.get_columns(), origin)


def named_grid(names: list[Any], columns: list[pl.Series], origin: Origin = "frame") -> Grid:
    distinct, notes = distinct_names([_encodable_text(name) for name in names])
    frame = pl.DataFrame([c.alias(name) for c, name in zip(columns, distinct, strict=True)])
    return Grid(frame, origin, tuple(notes))
