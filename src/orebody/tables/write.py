"""Writing a frame in the format that a path's ending names, whole or not at all."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import polars as pl

from orebody._base.errors import InputError
from orebody._base.files import PathLike, as_path, replacing, writable_file
from orebody._base.text import listed
from orebody.tables.formats.registry import DELIMITED, FORMATS
from orebody.tables.options import WriteOptions

_WRITERS = {end: form.write for form in FORMATS if form.write for end in form.written_endings}
ENDINGS = tuple(_WRITERS)


def ending_of(path: PathLike) -> str:
    for ending in ENDINGS:
        if as_path(path).name.lower().endswith(ending):
            return ending
    raise InputError(f"Cannot write {path}: its name must end in {listed(ENDINGS, joiner='or')}.")


def has_types(path: PathLike) -> bool:
    """Whether a file of this name, unlike CSV, tells numbers from text."""
    return ending_of(path) not in DELIMITED.written_endings


def check_writable(path: PathLike, inputs: Iterable[Path] = ()) -> None:
    """Refuse a path that `write_table` could not or must not write, before the work starts."""
    writable_file(path, inputs)
    ending_of(path)


def write_table(
    frame: pl.DataFrame,
    path: PathLike,
    options: WriteOptions | None = None,
    sheets: Mapping[str, pl.DataFrame] | None = None,
) -> None:
    """Write `frame` as CSV or TSV (either with `.gz`), xlsx, Parquet or JSON Lines.

    In CSV and xlsx a list is a JSON array in one cell, and text never becomes a formula. `sheets`
    follow the first sheet of a workbook; other formats have no place for them.
    """
    options = replace(options or WriteOptions(), sheets=sheets)
    check_writable(path, options.inputs)
    # Polars gets an open file, because it would read meaning into some paths.
    with replacing(path) as temporary, temporary.open("wb") as file:
        _WRITERS[ending_of(path)](frame, file, options)
