"""Joining the runs of rows that share an id. In a log sorted by time, most runs are one row."""

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody.patterns.grouping import grouped
from orebody.patterns.parts.lists import Lists
from orebody.patterns.vocabulary import Vocabulary


def one_list_an_id(runs: Lists) -> Lists:
    assert runs.ids is not None
    numbers, *others = map(_ranks, runs.ids)
    for ranks in others:
        numbers = _ranks(pl.Series(numbers * (np.int64(ranks.max(initial=0)) + 1) + ranks))
    n_ids = int(numbers.max(initial=-1)) + 1
    if n_ids >= runs.size:
        return runs
    leaders, order = grouped(numbers, n_ids)
    lists = runs.bare().picked(order)
    return lists._replace(offsets=lists.offsets[leaders], ids=runs.ids[order[leaders[:-1]]])


def _ranks(ids: pl.Series) -> Array:
    """Each id's place among the distinct ones. Unlike a vocabulary, it makes no Python object."""
    if ids.dtype.is_integer():
        return Vocabulary.of_integers(ids.to_numpy().astype(np.int64, copy=False))[1]
    coded = ids.cast(pl.String).cast(pl.Categorical(pl.Categories.random()))
    codes = coded.to_physical().to_numpy()
    a_row = np.zeros(int(codes.max(initial=0)) + bool(len(codes)), np.int64)
    a_row[codes] = np.arange(len(codes))
    return (ids.gather(a_row).rank("dense").to_numpy().astype(np.int32) - 1).take(codes)
