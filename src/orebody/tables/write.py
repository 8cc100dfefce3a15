"""Writing a frame in the format that a path's ending names, whole or not at all."""

from pathlib import Path

import polars as pl

from orebody._base.errors import InputError
from orebody._base.files import PathLike, replacing

ENDINGS = (".csv", ".tsv", ".xlsx", ".parquet", ".jsonl")


def check_writable(path: PathLike) -> None:
    """Refuse a path that `write_table` could not write, before the work starts."""
    if Path(path).suffix.lower() not in ENDINGS:
        raise InputError(f"Cannot write {path}: end it with one of {', '.join(ENDINGS)}.")


def write_table(frame: pl.DataFrame, path: PathLike) -> None:
    """Write `frame` as CSV, TSV (either with `.gz`), xlsx, Parquet or JSON Lines."""
    check_writable(path)
    ending = Path(path).suffix.lower()
    flat = frame.with_columns(
        pl.struct(v=name).struct.json_encode().str.slice(5).str.head(-1).alias(name)
        for name, dtype in frame.schema.items()
        if dtype.is_nested()
    )
    with replacing(path) as temporary:
        if ending == ".parquet":
            frame.write_parquet(temporary)
        elif ending == ".jsonl":
            frame.write_ndjson(temporary)
        elif ending == ".xlsx":
            flat.write_excel(temporary)
        else:
            flat.write_csv(temporary, separator="\t" if ending == ".tsv" else ",")


def json_rows(frame: pl.DataFrame) -> str:
    """A JSON array with an object for each row; infinity and NaN are null."""
    return frame.write_json()
