"""JSON Lines, and JSON documents that hold one table."""

import contextlib
import io
import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import Any, BinaryIO

import numpy as np
import polars as pl

from orebody._base.errors import InputError, LimitError
from orebody.tables.cells import as_text, off_calendar
from orebody.tables.formats.content import check_cells
from orebody.tables.formats.frames import POLARS_ERRORS, from_objects, named_grid, stored_grid
from orebody.tables.layout.body import Grid
from orebody.tables.options import ReadOptions, WriteOptions

_FIRST_BYTES = 1 << 14
_ARROW_TYPES = {pl.String: "string", pl.Int64: "int64", pl.Float64: "double", pl.Boolean: "bool"}
_MOST_DEPTH = 64  # Polars takes seconds over a few hundred levels.
_STRING = rb'"[^"\\]*(?:\\.[^"\\]*)*"'
_KEY = re.compile(rb'"[^"\\]*+"\s*:')
_AS_STEPS = bytes.maketrans(b"[{]}", b"\1\1\xff\xff"), bytes(set(range(256)) - set(b"[{]}"))


def read_json(data: bytes, name: str, options: ReadOptions) -> Grid:
    """An object a line, or one document. A key whose values differ in type becomes text."""
    if _depth(data) > _MOST_DEPTH and _depth(re.sub(_STRING, b"", data)) > _MOST_DEPTH:
        raise LimitError(f"{name} is nested more than {_MOST_DEPTH} deep, which is the limit.")
    if len(data) > 2 * _FIRST_BYTES and (frame := _like_first_lines(data)) is not None:
        return stored_grid(frame, "json")
    # Objects become columns with a cell for every key, also for those that only others have.
    check_cells(data.count(b"{") * _estimate_keys(data), name)
    if b"\n" in data.strip():
        with contextlib.suppress(*POLARS_ERRORS):
            return stored_grid(pl.read_ndjson(io.BytesIO(data), infer_schema_length=None), "json")
    records = list(_records(data.decode(), name))  # Slower, but it can name the line.
    if len(records) == 1 and not name.lower().endswith((".jsonl", ".ndjson")):
        records = _rows_within(records[0])
    keys = list(dict.fromkeys(key for record in records for key in record))
    return named_grid(keys, [from_objects([r.get(key) for r in records]) for key in keys], "json")


def _depth(data: bytes) -> int:
    return np.frombuffer(data.translate(*_AS_STEPS), np.int8).cumsum().max(initial=0)


def _estimate_keys(data: bytes) -> int:
    """The different keys, from a sixteenth of the text. One that is seen once stands for 16."""
    blocks = (_KEY.findall(data, at, at + 4096) for at in range(0, len(data), 16 * 4096))
    return sum(16 if n == 1 else 1 for n in Counter(chain.from_iterable(blocks)).values())


def _like_first_lines(data: bytes) -> pl.DataFrame | None:
    """JSON Lines whose keys and types are all those of the first lines; otherwise None.

    Working types out from every line takes twice as long as reading them. Arrow's reader, unlike
    that of Polars, refuses a line that departs from a schema, so it proves the guess.
    """
    import pyarrow as pa
    from pyarrow import json as arrow_json

    def in_arrow(dtype: Any) -> Any:
        if dtype == pl.Struct:
            return pa.struct({field.name: in_arrow(field.dtype) for field in dtype.fields})
        if dtype == pl.List:
            return pa.list_(in_arrow(dtype.inner))
        return pa.type_for_alias(_ARROW_TYPES[dtype.base_type()])

    with contextlib.suppress(*POLARS_ERRORS, pa.ArrowException, KeyError):
        first = io.BytesIO(data[: data.rfind(b"\n", 0, _FIRST_BYTES) + 1])
        types = pl.read_ndjson(first, infer_schema_length=None).schema
        schema = pa.schema(in_arrow(pl.Struct(types)))
        strictly = arrow_json.ParseOptions(schema, unexpected_field_behavior="error")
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
        except ValueError as error:
            line = text.count("\n", 0, getattr(error, "pos", position)) + 1
            raise InputError(
                f"Line {line:,} of {name} cannot be read as JSON: {getattr(error, 'msg', error)}."
            ) from None
        yield from records
        position = after


def _rows_within(document: dict[str, Any]) -> list[dict[str, Any]]:
    """The rows of `{"results": [{...}]}`, or of `{column: {row: value}}` as pandas writes it."""
    values = list(document.values())
    lists = [v for v in values if isinstance(v, list) and {*map(type, v)} == {dict}]
    if len(lists) == 1:
        return lists[0]
    if values and all(isinstance(v, dict) and v.keys() == values[0].keys() for v in values):
        return [{name: column[row] for name, column in document.items()} for row in values[0]]
    return [document]


def write_json_lines(frame: pl.DataFrame, file: BinaryIO, options: WriteOptions) -> None:
    _for_json(frame).write_ndjson(file)


def json_rows(frame: pl.DataFrame) -> str:
    """A JSON array with an object for each row; infinity and NaN are null."""
    return _for_json(frame).write_json()


def _for_json(frame: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame(
        [as_text(c) if c.dtype == pl.Binary or off_calendar(c) is not None else c for c in frame]
    )
