"""Polars list columns built on flat arrays, with no Python object for a row or an item."""

import numpy as np
import polars as pl
import pyarrow as pa

from orebody._base.arrays import Array
from orebody._base.parallel.threads import Job
from orebody.patterns.store import row_blocks
from orebody.patterns.vocabulary import Vocabulary
from orebody.tables.arrow import as_series


def list_column(name: str, offsets: Array, values: pl.Series | Array) -> pl.Series:
    """Row i holds `values[offsets[i]:offsets[i + 1]]`. The values may be lists themselves."""
    if isinstance(values, pl.Series):
        return _lists(name, offsets, _as_arrow(values))
    buffers = [None, pa.py_buffer(values)]
    flat = pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)
    return _lists(name, offsets, flat)


def list_parts(column: pl.Series) -> tuple[Array, pl.Series]:
    """The offsets and values of a list column."""
    lists = _as_arrow(column)
    return lists.offsets.to_numpy(), as_series(lists.values)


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
    buffers = [None, pa.py_buffer(np.ascontiguousarray(offsets, np.int64))]
    kind = pa.large_list(flat.type)
    lists = pa.Array.from_buffers(kind, len(offsets) - 1, buffers, children=[flat])
    return as_series(lists).alias(name)
