"""Delimited text to cells."""

import polars as pl

from orebody.tables.options import ReadOptions


def read_delimited(data: bytes, options: ReadOptions) -> pl.DataFrame:
    """Every cell as text, under the header's names."""
    return pl.read_csv(data, infer_schema=False, separator=options.separator or ",")
