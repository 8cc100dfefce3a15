"""Polars list columns built on flat arrays, with no Python object for a row or an item."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pyarrow as pa

from orebody._base.arrays import Array
from orebody._base.threads import Job
from orebody.items.store import row_blocks
from orebody.items.vocabulary import Vocabulary


def list_column(name: str, offsets: Array, values: pl.Series) -> pl.Series:
    """Row i holds `values[offsets[i]:offsets[i + 1]]`. The values may be lists themselves."""
    return _lists(name, offsets, _as_arrow(values))


def item_lists(
    name: str, offsets: Array, codes: Array, vocabulary: Vocabulary, n_jobs: int | None = None
) -> pl.Series:
    """A list column of the items that `codes` stand for.

    Arrow holds a text as a 16-byte view, so text and integers are both copied as plain cells.
    """
    labels = _as_arrow(vocabulary.labels)
    _, cells, *texts = labels.buffers()
    cell = np.dtype(np.complex128 if vocabulary.labels.dtype == pl.String else np.int64)
    table = np.frombuffer(cells or b"", cell)[labels.offset :]
    out = np.empty(len(codes), cell)
    with Job("Listing items", n_jobs) as job:
        blocks = row_blocks(len(codes))
        job.map(
            lambda block: table.take(codes[block], out=out[block], mode="clip"), blocks, len(codes)
        )
    flat = pa.Array.from_buffers(labels.type, len(out), [None, pa.py_buffer(out), *texts])
    return _lists(name, offsets, flat)


def _as_arrow(values: pl.Series) -> pa.Array:
    return values.rechunk().to_arrow(compat_level=pl.CompatLevel.newest())


def _lists(name: str, offsets: Array, flat: pa.Array) -> pl.Series:
    buffer = pa.py_buffer(np.ascontiguousarray(offsets, np.int64))
    bounds = pa.Array.from_buffers(pa.int64(), len(offsets), [None, buffer])
    lists = pa.LargeListArray.from_arrays(bounds, flat)
    # Handed a PyArrow array itself, Polars would first import pyarrow.compute.
    return pl.Series(SimpleNamespace(__arrow_c_array__=lists.__arrow_c_array__)).alias(name)
