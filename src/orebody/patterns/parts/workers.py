"""How much a search in parts can do at once, on this machine's threads or on a cluster."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.parallel.memory import memory_budget
from orebody._base.parallel.partitions import Partitions
from orebody._base.parallel.threads import thread_count
from orebody.distributed.runtime.lazy import current_client

_WORKER_SHARE = 3  # Of a worker's memory: libraries and kept parts take the rest.
_LEAST_WAVE = 8


class Workers(NamedTuple):
    """How many tasks can run at once, and the bytes that each may work with."""

    number: int
    room: int
    on_cluster: bool

    def tasks_for(self, n_bytes: int) -> int:
        """How many tasks to cut work into, so that each fits and every worker has as many."""
        return self.number * max(1, -(-n_bytes // (self.room * self.number)))


def available_workers(n_jobs: int | None = None) -> Workers:
    if client := current_client():
        from orebody.distributed.runtime.workers import capacity

        workers = capacity(client)
        room = min(workers.least_for_a_thread // _WORKER_SHARE, memory_budget())
        return Workers(workers.threads, room, True)
    threads = thread_count(n_jobs)
    return Workers(threads, max(1, memory_budget() // (2 * threads)), False)


def in_waves(
    parts: Partitions[Any], summarise: Callable[..., Any], *args: Any
) -> Iterator[list[Any]]:
    """`collect`, a few parts at a time, for summaries that are as large as the result."""
    size = max(_LEAST_WAVE, 2 * available_workers().number) if len(parts) > 1 else 1
    for start in range(0, len(parts), size):
        yield parts.only(range(start, min(start + size, len(parts)))).collect(summarise, *args)


def sum_counts(parts: Partitions[Any], count: Callable[..., Array], *args: Any) -> Array:
    """The sum of every part's counts."""
    waves = in_waves(parts, count, *args)
    return np.asarray(sum(counts.astype(np.int64, copy=False) for wave in waves for counts in wave))
