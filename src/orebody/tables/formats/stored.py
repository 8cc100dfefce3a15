"""Tables that come with types of their own: Parquet, JSON Lines and frames in memory."""

import contextlib
import io
import json
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

import numpy as np
import polars as pl

from orebody._base.errors import InputError
from orebody._base.parallel.memory import require_memory
from orebody._base.text import shortened
from orebody.tables.layout.body import Grid, Origin, distinct_names

_POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
_VALUE_BYTES = 8
_PLAIN_NUMBERS = tuple(map(np.dtype, ("f8", "i8", "f4", "i4")))
_FIRST_BYTES = 1 << 14


def read_parquet(data: bytes, name: str) -> Grid:
    """A Parquet file's columns, as they are stored."""
    with parquet_errors(name):
        table = pl.scan_parquet(io.BytesIO(data))
        n_values = table.select(pl.len()).collect().item() * len(table.collect_schema())
        require_memory(_VALUE_BYTES * n_values, f"Unpacking {name}", "Split the file.")
        return _grid(table.collect(), "parquet")


@contextlib.contextmanager
def parquet_errors(name: str) -> Iterator[None]:
    """Turn a reader's complaint about the file called `name` into an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except (*_POLARS_ERRORS, OSError, ValueError) as error:
        raise InputError(
            f"{name} is a damaged or incomplete Parquet file ({shortened(str(error), 80)}). "
            "Get a new copy."
        ) from None


def read_json(data: bytes, name: str) -> Grid:
    """JSON Lines, or one JSON array of objects. A key whose values differ in type becomes text."""
    if not data or data.isspace():
        return Grid(pl.DataFrame(), "json")  # No records, as an empty result is written.
    if len(data) > 2 * _FIRST_BYTES and (frame := _like_first_lines(data)) is not None:
        return _grid(frame, "json")
    try:
        return _grid(pl.read_ndjson(io.BytesIO(data), infer_schema_length=None), "json")
    except _POLARS_ERRORS:
        records = list(_records(data.decode(), name))  # Slower, but it can name the line.
    keys = dict.fromkeys(key for record in records for key in record)
    require_memory(2 * _VALUE_BYTES * len(keys) * len(records), f"Reading {name}", "Split it.")
    return _named(
        list(keys), [_from_objects([r.get(key) for r in records]) for key in keys], "json"
    )


def _like_first_lines(data: bytes) -> pl.DataFrame | None:
    """JSON Lines whose keys and types are all those of the first lines; otherwise None.

    Working types out from every line takes twice as long as reading them. Arrow's reader, unlike
    that of Polars, refuses a line that departs from a schema, so it proves the guess.
    """
    import pyarrow as pa
    from pyarrow import json as arrow_json

    with contextlib.suppress(*_POLARS_ERRORS, pa.ArrowException):
        first = data[: data.rfind(b"\n", 0, _FIRST_BYTES) + 1]
        schema = pl.read_ndjson(io.BytesIO(first), infer_schema_length=None).schema
        types = {pl.String: "string", pl.Int64: "int64", pl.Float64: "double", pl.Boolean: "bool"}
        if schema and all(dtype.base_type() in types for dtype in schema.values()):
            fields = pa.schema({key: types[dtype.base_type()] for key, dtype in schema.items()})
            strictly = arrow_json.ParseOptions(fields, unexpected_field_behavior="error")
            return pl.DataFrame(arrow_json.read_json(pa.BufferReader(data), None, strictly))
    return None


def _records(text: str, name: str) -> Iterator[dict[str, Any]]:
    decoder, position, end = json.JSONDecoder(), 0, len(text.rstrip())
    while position < end:
        while text[position].isspace():
            position += 1
        try:
            value, after = decoder.raw_decode(text, position)
            records = value if isinstance(value, list) else [value]
            if not all(isinstance(record, dict) for record in records):
                raise ValueError('each record must be an object, such as {"item": "tea"}')
        except (ValueError, RecursionError) as error:
            line = text.count("\n", 0, getattr(error, "pos", position)) + 1
            raise InputError(
                f"Line {line:,} of {name} cannot be read as JSON: {getattr(error, 'msg', error)}."
            ) from None
        yield from records
        position = after


def _from_objects(values: list[Any]) -> pl.Series:
    """Python values as a column: of their type if they share one, and otherwise as text."""
    values = [value.item() if isinstance(value, np.number) else value for value in values]
    kinds = {type(value) for value in values} - {type(None)}
    if any(issubclass(kind, datetime) for kind in kinds) and _mix_zones(values):
        kinds.add(str)  # Polars would take the times without a zone for UTC.
    try:
        if kinds == {int, float} and all(abs(v) <= 2**53 for v in values if isinstance(v, int)):
            return pl.Series(values, dtype=pl.Float64, strict=False)
        if len(kinds) <= 1 and (column := pl.Series(values)).dtype != pl.Object:
            return column
    except (*_POLARS_ERRORS, TypeError, ValueError, OverflowError):
        pass
    return pl.Series([None if v is None else _spelt(v) for v in values], dtype=pl.String)


def _mix_zones(values: list[Any]) -> bool:
    return len({value.tzinfo is None for value in values if isinstance(value, datetime)}) > 1


def from_frame(table: Any) -> Grid:
    """A Polars or pandas frame, an Arrow table, a mapping of columns or a matrix."""
    if isinstance(table, pl.LazyFrame):
        table = table.collect()
    if isinstance(table, pl.DataFrame):
        columns = [_from_objects(c.to_list()) if c.dtype == pl.Object else c for c in table]
        return _named(table.columns, columns)
    if type(table).__module__.partition(".")[0] == "pandas" and getattr(table, "ndim", 0) == 2:
        return _named(list(table.columns), [_from_pandas(c) for _, c in table.items()])
    if isinstance(table, np.ndarray) and table.ndim == 2:
        columns = [_from_objects(list(c)) if c.dtype == object else pl.Series(c) for c in table.T]
        return _named([""] * len(columns), columns)
    if isinstance(table, Mapping) or hasattr(table, "__arrow_c_stream__"):
        try:
            return _grid(pl.DataFrame(table), "frame")
        except (*_POLARS_ERRORS, TypeError, ValueError) as error:
            raise InputError(f"The table cannot be used: {shortened(str(error), 200)}") from None
    raise InputError(
        "A table is a path, a pandas or Polars frame or an Arrow table, "
        f"not {type(table).__name__}."
    )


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
        # Codes index the names, and the code of a gap is -1.
        levels = (
            str(v).removesuffix(".0") if isinstance(v, float) else str(v)
            for v in column.cat.categories
        )
        names = pl.Series([*levels, None], dtype=pl.String)
        return names.gather(column.cat.codes.to_numpy()).cast(pl.Categorical)
    if column.dtype.name != "object":
        try:
            return pl.Series(column.rename(None), nan_to_null=True)
        except (*_POLARS_ERRORS, TypeError, ValueError, NotImplementedError):
            column = column.astype(object)
    return _from_objects(column.where(column.notna(), None).tolist())


def _spelt(value: object) -> str:
    """Python's strings may hold half of a surrogate pair, which UTF-8 cannot."""
    return str(value).encode(errors="replace").decode()


def _grid(frame: pl.DataFrame, origin: Origin) -> Grid:
    return _named(frame.columns, frame.get_columns(), origin)


def _named(names: list[Any], columns: list[pl.Series], origin: Origin = "frame") -> Grid:
    distinct, notes = distinct_names([_spelt(name) for name in names])
    frame = pl.DataFrame([c.alias(name) for c, name in zip(columns, distinct, strict=True)])
    return Grid(frame, origin, tuple(notes))
