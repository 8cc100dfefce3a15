"""Polars list columns built on flat arrays, with no Python object for a row or an item."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pyarrow as pa

from orebody._base.arrays import Array
from orebody.items.vocabulary import Vocabulary


def list_column(name: str, offsets: Array, values: pl.Series) -> pl.Series:
    """Row i holds `values[offsets[i]:offsets[i + 1]]`. The values may be lists themselves."""
    buffer = pa.py_buffer(np.ascontiguousarray(offsets, np.int64))
    bounds = pa.Array.from_buffers(pa.int64(), len(offsets), [None, buffer])
    flat = values.rechunk().to_arrow(compat_level=pl.CompatLevel.newest())
    lists = pa.LargeListArray.from_arrays(bounds, flat)
    # Handed a PyArrow array itself, Polars would first import pyarrow.compute.
    return pl.Series(SimpleNamespace(__arrow_c_array__=lists.__arrow_c_array__)).alias(name)


def item_lists(name: str, offsets: Array, codes: Array, vocabulary: Vocabulary) -> pl.Series:
    """A list column of the items that int32 `codes` stand for."""
    return list_column(name, offsets, vocabulary.labels.gather(codes.view(np.uint32)))
