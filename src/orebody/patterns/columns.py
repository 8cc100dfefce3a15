"""Polars list columns built on flat arrays, with no Python object for a row or an item."""

from collections.abc import Mapping

import numpy as np
import polars as pl
import pyarrow as pa

from orebody._base.arrays import Array
from orebody.patterns.vocabulary import Item, Vocabulary
from orebody.tables.cells import as_series


def list_column(name: str, offsets: Array, values: pl.Series | Array) -> pl.Series:
    """Row i holds `values[offsets[i]:offsets[i + 1]]`. The values may be lists themselves."""
    flat = _as_arrow(pl.Series(values))
    buffers = [None, pa.py_buffer(np.ascontiguousarray(offsets, np.int64))]
    lists = pa.Array.from_buffers(pa.large_list(flat.type), len(offsets) - 1, buffers, 0, 0, [flat])
    return as_series(lists).alias(name)


def list_parts(column: pl.Series) -> tuple[Array, pl.Series]:
    """The offsets and values of a list column."""
    lists = _as_arrow(column)
    return lists.offsets.to_numpy(), as_series(lists.values)


def item_lists(name: str, offsets: Array, codes: Array, vocabulary: Vocabulary) -> pl.Series:
    """A list column of the items that `codes` stand for."""
    return list_column(name, offsets, vocabulary.labels.gather(codes.view(np.uint32)))


def described(items: pl.Expr, descriptions: Mapping[Item, str]) -> pl.Expr:
    """Each item's description, or else the item itself, as text."""
    return items.cast(pl.String).replace({str(item): text for item, text in descriptions.items()})


def _as_arrow(values: pl.Series) -> pa.Array:
    return values.rechunk().to_arrow(compat_level=pl.CompatLevel.newest())
