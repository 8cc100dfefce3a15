"""Parts that are made when a pass asks for them, here or on a cluster."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from orebody._base.arrays import Array
from orebody._base.parallel.memory import memory_budget
from orebody._base.parallel.partitions import Part, Partitions, Result
from orebody._base.parallel.threads import Job
from orebody.distributed.runtime.interface import LazyPartitions
from orebody.distributed.runtime.streamed import StreamedPartitions

_MOST_PART_BYTES = 32_000_000
_PARTS_IN_BUDGET = 48  # Reading and typing a part takes about ten times its size.
_WORKING_PARTS = 16  # A thread's share of the budget, in parts.


def paired(part: Part, extra: Result) -> tuple[Part, Result]:
    """For `map_each`, where a later `regroup` needs each part's extra."""
    return part, extra


def at_rows(
    parts: Partitions[Any], starts: Array, rows: Array, function: Callable[..., Result]
) -> list[Result]:
    """`function(part, positions in it)` for the parts that have any of the ascending `rows`."""
    edges = np.searchsorted(rows, starts)
    numbers = np.flatnonzero(np.diff(edges)).tolist()
    own = [rows[edges[i] : edges[i + 1]] - starts[i] for i in numbers]
    return parts.only(numbers).map_each(function, own).gather()


def current_client() -> Any:
    """The current Dask client, or None. No client can exist before Dask has been imported."""
    if "distributed" not in sys.modules:
        return None
    try:
        return sys.modules["distributed"].default_client()
    except ValueError:
        return None


def part_bytes() -> int:
    """How much of a file or an array makes one part."""
    budget = memory_budget()
    if client := current_client():
        from orebody.distributed.runtime.workers import capacity

        budget = capacity(client).least_for_a_thread
    return max(1, min(_MOST_PART_BYTES, budget // _PARTS_IN_BUDGET))


def lazy_parts(sources: Sequence[Any], job: Job) -> LazyPartitions[Any]:
    """Parts on the current Dask client or, with none, streamed through `job`'s threads.

    A source is a Dask `Delayed`, or a small description that a later `map` loads, such as a path.
    """
    if client := current_client():
        from orebody.distributed.runtime.on_cluster import ClusterPartitions

        return ClusterPartitions.of(sources, client, job)
    return streamed_parts(sources, job)


def streamed_parts(sources: Sequence[Any], job: Job) -> LazyPartitions[Any]:
    """Parts on as many of `job`'s threads as the memory budget has room for."""
    threads = min(job.threads, memory_budget() // (_WORKING_PARTS * part_bytes()))
    return StreamedPartitions.of(sources, Job(job.label, max(1, threads)))
