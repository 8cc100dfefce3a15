"""Delimited files with one basket a line, and so with no columns."""

import csv
import io

import polars as pl

from orebody._base.files import PathLike
from orebody.tables.options import ReadOptions
from orebody.tables.text_file import read_text


def read_ragged(path: PathLike, options: ReadOptions | None = None) -> pl.Series:
    """A list of text for each line, without its empty cells; a blank line is an empty list."""
    options = options or ReadOptions()
    text = io.StringIO(read_text(path, options.encoding).decode())
    lines = csv.reader(text, delimiter=options.separator or ",")
    return pl.Series(
        "items", [[c for c in line if c.strip()] for line in lines], pl.List(pl.String)
    )
