"""A store's patterns as sets: each row's items in sorted order, ready for a list column.

A row is its parent's row with one item inserted, which takes a few vector instructions.
"""

from itertools import pairwise

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.compile.jit import inline, kernel
from orebody._base.parallel.threads import Job
from orebody._base.simd import lane_numbers, lanes, load, maximum, minimum, splat_like, store, where
from orebody.patterns.columns import item_lists, list_column
from orebody.patterns.grouping import take_runs
from orebody.patterns.store import ROOT, PatternStore, row_blocks
from orebody.patterns.vocabulary import Vocabulary

_MOST_INSERTED = 128


def sorted_paths(
    patterns: PatternStore, keys: Array | None = None, n_jobs: int | None = None
) -> tuple[Array, Array]:
    """Offsets, and every row's item codes in rising order; with `keys`, `keys[code]` instead."""
    if keys is None:
        keys = np.arange(patterns.items.max(initial=-1) + 1, dtype=np.int32)
    offsets, nodes = patterns.row_offsets(), patterns.row_nodes()
    if len(nodes) > len(patterns.parents):  # Rows repeat nodes, as the sides of rules do.
        starts, flat = sorted_paths(patterns._replace(rows=None), keys, n_jobs)
        return offsets, take_runs(flat, starts.take(nodes), offsets)
    row_of_node = nodes
    if patterns.rows is not None:
        row_of_node = np.full(len(patterns.parents), -1, np.int32)
        row_of_node[nodes] = np.arange(len(nodes), dtype=np.int32)
    out = np.empty(offsets[-1], keys.dtype)
    arrays = (patterns.parents, patterns.items, nodes, row_of_node, offsets, keys, out)

    def write(rows: slice) -> None:
        if _write_rows(*arrays, rows.start, min(rows.stop, len(nodes))):
            for start, end in pairwise(offsets[rows.start : rows.stop + 1].tolist()):
                if end - start > _MOST_INSERTED:
                    out[start:end].sort()

    with Job("Listing itemsets", n_jobs) as job:
        job.map(write, row_blocks(len(nodes)), cost=len(out))
    return offsets, out


def itemset_column(
    name: str, patterns: PatternStore, vocabulary: Vocabulary, n_jobs: int | None = None
) -> pl.Series:
    """A list column of each row's items, sorted."""
    if vocabulary.labels.dtype == pl.String:
        return item_lists(name, *sorted_paths(patterns, None, n_jobs), vocabulary)
    items = vocabulary.labels.to_numpy(writable=True)
    return list_column(name, *sorted_paths(patterns, items, n_jobs))


@kernel
def _write_rows(
    parents: Array,
    items: Array,
    nodes: Array,
    row_of_node: Array,
    offsets: Array,
    keys: Array,
    out: Array,
    first: int,
    stop: int,
) -> bool:
    """Return whether any row was too long to sort by insertion, and was left unsorted."""
    any_long = False
    for row in range(first, stop):
        node, start, end = nodes[row], offsets[row], offsets[row + 1]
        source = -1 if parents[node] == ROOT else row_of_node[parents[node]]
        is_short = end - start <= _MOST_INSERTED
        any_long |= not is_short
        # Whole vectors reach before the source and past the row, yet must stay in this block.
        if is_short and first < source < row and end + lanes(out) <= offsets[stop]:
            _copy_inserting(out, offsets[source], start, end - start, keys[items[node]])
            continue
        for filled in range(start, end):
            key, place = keys[items[node]], filled
            while is_short and place > start and out[place - 1] > key:
                out[place] = out[place - 1]
                place -= 1
            out[place], node = key, parents[node]
    return any_long


@inline
def _copy_inserting(out: Array, source: int, target: int, length: int, key: int) -> None:
    """Each new value is the key, clamped between two neighbours in the sorted source."""
    inserted = splat_like(out, key)
    for done in range(0, length, lanes(out)):
        position = lane_numbers(inserted) + done
        below = where(position == 0, inserted, load(out, source + done - 1))
        value = maximum(below, inserted)
        above = minimum(value, load(out, source + done))
        store(out, target + done, where(position < length - 1, above, value))
