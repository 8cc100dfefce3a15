"""Lists laid end to end, as offsets and values: grouping, filtering and copying them."""

import itertools
from typing import Any

import numpy as np

from orebody._base.arrays import Array, kernel_array
from orebody._base.compile.jit import kernel
from orebody._base.parallel.threads import Job
from orebody.patterns.store import row_blocks

_LEAST_SHARE = 50_000  # Entries, which take about as long as waking a thread.


def grouped(keys: Array, n_keys: int, values: Array | None = None) -> tuple[Array, Array]:
    """Offsets for each key from 0 to `n_keys`, and each key's rows, or their `values`, as int32."""
    values = np.arange(len(keys), dtype=np.int32) if values is None else values
    offsets, out = np.zeros(n_keys + 2, np.int64), np.empty(len(keys), np.int32)
    _counting_sort(kernel_array(keys, np.int32), kernel_array(values, np.int32), offsets, out)
    return offsets[:-1], out


@kernel
def _counting_sort(keys: Array, values: Array, offsets: Array, out: Array) -> None:
    """`offsets[k + 1]` first holds where key k starts, and ends up where it ends."""
    for key in keys:
        offsets[np.uint64(key + 2)] += 1
    for key in range(2, len(offsets)):
        offsets[key] += offsets[key - 1]
    for row in range(len(keys)):
        cursor = np.uint64(keys[row] + 1)
        out[np.uint64(offsets[cursor])] = values[row]
        offsets[cursor] += 1


def kept_entries(starts: Array, items: Array, times: Any, mask: Array) -> tuple[Array, Array, Any]:
    """The starts, items and times (or None) of lists, with only the entries that `mask` picks."""
    if (n := np.count_nonzero(mask)) == len(items):
        return starts, items, times
    # Times are moved as bits, so that one kernel serves every type.
    bits = np.empty(0, np.int64) if times is None else kernel_array(times).view(np.int64)
    new = np.zeros_like(starts), np.empty(n + 1, np.int32), np.empty(len(bits) and n + 1, np.int64)
    _keep_entries((kernel_array(starts), kernel_array(items), bits), mask, new)
    return new[0], new[1][:n], None if times is None else new[2][:n].view(times.dtype)


@kernel
def _keep_entries(lists: tuple[Array, ...], mask: Array, out: tuple[Array, ...]) -> None:
    """Every entry is written, and only the kept ones are passed: `out` needs one to spare."""
    (starts, items, times), (new_starts, new_items, new_times) = lists, out
    n = np.uint64(0)
    for sequence in range(1, len(starts)):
        for event in range(np.uint64(starts[sequence - 1]), np.uint64(starts[sequence])):
            new_items[n] = items[event]
            if len(times):
                new_times[n] = times[event]
            n += np.uint64(mask[event])
        new_starts[sequence] = n


def take_runs(values: Array, starts: Array, offsets: Array) -> Array:
    """The runs of `values` from each of `starts`, laid end to end at `offsets`."""
    values, out = kernel_array(values), np.empty(offsets[-1], values.dtype)

    def copy(rows: slice) -> None:
        _copy_runs(values, starts[rows], offsets[rows.start :], out)

    with Job("Copying lists") as job:
        job.map(copy, row_blocks(len(starts)), len(out))
    return out


@kernel
def _copy_runs(values: Array, starts: Array, offsets: Array, out: Array) -> None:
    for row, start in enumerate(starts):
        for step in range(offsets[row + 1] - offsets[row]):
            out[np.uint64(offsets[row] + step)] = values[np.uint64(start + step)]


def offsets_of(sizes: Any) -> Array:
    """Where each of some lists starts when they are laid end to end, and where the last ends."""
    return np.append(0, np.cumsum(sizes, dtype=np.int64))


def owners(offsets: Array) -> Array:
    """The list of each entry."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))


def places(offsets: Array) -> Array:
    """The position of each entry in its list."""
    return np.arange(offsets[-1]) - np.repeat(offsets[:-1], np.diff(offsets))


def ranges(starts: Array, sizes: Array) -> Array:
    """The `sizes[i]` whole numbers from each `starts[i]` on, laid end to end."""
    return np.arange(sizes.sum()) + np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)


def equal_runs(weights: Array, n_runs: int) -> list[slice]:
    """At most `n_runs` runs of rows, of about equal weight."""
    totals = weights.cumsum(dtype=np.int64)
    cuts = totals.searchsorted(np.arange(1, n_runs) * (totals[-1] / n_runs))
    return [slice(*pair) for pair in itertools.pairwise(sorted({0, *cuts.tolist(), len(weights)}))]


def thread_shares(offsets: Array, n_items: int, job: Job) -> list[Array]:
    """The offsets of a run of lists for each thread, if it is worth a table of `n_items`."""
    n = min(job.threads, 1 + offsets[-1] // max(4 * n_items, _LEAST_SHARE))
    cuts = [0, *offsets.searchsorted(np.arange(1, n) * offsets[-1] // n), len(offsets)]
    return [offsets[start : stop + 1] for start, stop in itertools.pairwise(cuts)]
