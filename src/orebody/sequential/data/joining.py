"""Joining the runs of rows that share an id. In a log sorted by time, most runs are one row."""

import numpy as np
import polars as pl

from orebody._base.arrays import Array, kernel_array
from orebody._base.compile.jit import lean_kernel
from orebody.patterns.parts.lists import Lists
from orebody.patterns.vocabulary import Vocabulary


def one_list_an_id(runs: Lists) -> Lists:
    assert runs.ids is not None and runs.times is not None
    numbers, *others = map(_ranks, runs.ids)
    for ranks in others:
        numbers = _ranks(pl.Series(numbers * (np.int64(ranks.max(initial=0)) + 1) + ranks))
    n_ids = int(numbers.max(initial=-1)) + 1
    if n_ids >= runs.size:
        return runs
    # Times are moved as bits, so that one kernel serves every type.
    codes, bits = kernel_array(runs.codes, np.int32), kernel_array(runs.times).view(np.int64)
    old = kernel_array(runs.offsets, np.int64), codes, bits
    starts, a_run = np.zeros(n_ids + 2, np.int64), np.empty(n_ids, np.int32)
    codes, bits = np.empty_like(codes), np.empty_like(bits)
    _sort_runs(numbers, old, (starts, codes, bits), a_run)
    return Lists(starts[:-1], codes, bits.view(runs.times.dtype), runs.ids[a_run])


def _ranks(ids: pl.Series) -> Array:
    """Each id's place among the distinct ones. Unlike a vocabulary, it makes no Python object."""
    if ids.dtype.is_integer():
        return Vocabulary.of_integers(ids.to_numpy().astype(np.int64, copy=False))[1]
    coded = ids.cast(pl.String).cast(pl.Categorical(pl.Categories.random()))
    codes = coded.to_physical().to_numpy()
    a_row = np.zeros(int(codes.max(initial=0)) + bool(len(codes)), np.int64)
    a_row[codes] = np.arange(len(codes))
    return (ids.gather(a_row).rank("dense").to_numpy().astype(np.int32) - 1).take(codes)


@lean_kernel
def _sort_runs(keys: Array, old: tuple[Array, ...], new: tuple[Array, ...], a_run: Array) -> None:
    """A counting sort: `starts[k + 1]` first holds where key k starts, and ends up at its end."""
    (offsets, codes, times), (starts, new_codes, new_times) = old, new
    for run, key in enumerate(keys):
        starts[np.uint64(key + 2)] += offsets[run + 1] - offsets[run]
        a_run[np.uint64(key)] = run
    for key in range(2, len(starts)):
        starts[key] += starts[key - 1]
    for run, key in enumerate(keys):
        for event in range(np.uint64(offsets[run]), np.uint64(offsets[run + 1])):
            slot = np.uint64(starts[np.uint64(key + 1)])
            new_codes[slot], new_times[slot] = codes[event], times[event]
            starts[np.uint64(key + 1)] += 1
