import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from orebody.patterns.columns import list_column
from orebody.patterns.sorted_paths import sorted_paths
from orebody.patterns.store import concatenate_stores, merged_paths
from orebody.patterns.vocabulary import flattened

PATHS = st.lists(st.lists(st.integers(0, 40), min_size=1, max_size=30, unique=True), max_size=5)


def store_of(paths):
    offsets, items = flattened(paths)
    store = merged_paths(offsets, np.array(items, np.int32))
    store.counts[store.rows] = np.diff(offsets)
    return store


def as_lists(offsets, items):
    return list_column("items", offsets, pl.Series(items)).to_list()


@given(PATHS, PATHS)
def test_joined_stores_give_back_their_paths(first, second):
    second = [path[:end] for path in second for end in range(1, len(path) + 1)]
    store, paths = concatenate_stores([store_of(first), store_of(second)]), first + second
    assert as_lists(*store.paths()) == paths
    assert as_lists(*sorted_paths(store)) == [sorted(path) for path in paths]
    assert as_lists(*store.select(slice(None, None, -2)).paths()) == paths[::-2]
    assert store.row_counts().tolist() == store.row_lengths().tolist() == list(map(len, paths))
