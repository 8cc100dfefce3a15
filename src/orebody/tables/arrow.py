"""From Arrow arrays to Polars series that share their memory."""

from types import SimpleNamespace

import polars as pl
import pyarrow as pa


def as_series(values: pa.Array) -> pl.Series:
    # Handed a PyArrow array itself, Polars would first import pyarrow.compute.
    return pl.Series(SimpleNamespace(__arrow_c_array__=values.__arrow_c_array__))
