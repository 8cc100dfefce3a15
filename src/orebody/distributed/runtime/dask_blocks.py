"""The blocks of a Dask collection, computed one at a time without a cluster.

Computing each block alone would repeat the tasks that they share, such as a mean or a shuffle,
in time that grows as the square of the blocks. So shared tasks run once, and are kept.
"""

import collections
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import dask
from dask.core import get_dependencies, istask
from dask.sizeof import sizeof

from orebody.distributed.runtime.spill import SpillStore

_MOST_REPEATS = 2  # Neighbours share a task after rechunking; repeating it beats a trip to disk.
_SMALL_BYTES = 10_000  # Smaller results are held as they are, and so need not be picklable.


class DaskBlocks:
    def __init__(self, blocks: Sequence[Any]) -> None:
        self._blocks, self._turn = blocks, threading.Lock()
        self._graph = dict(dask.delayed(list(blocks)).__dask_graph__())
        self._uses: collections.Counter[Any] = collections.Counter()
        for block in blocks:
            self._uses.update(list(self._needs(block.key)))
        self._kept: dict[Any, Callable[[], Any]] | None = None

    def __reduce__(self) -> Any:
        return DaskBlocks, (self._blocks,)

    def load(self, key: Any) -> tuple[Any, bool]:
        """A `Loader` of the block with this key."""
        with self._turn:
            if self._kept is None:
                self._kept = self._run_shared_tasks()
        kept = self._kept
        graph = {own: (kept[own],) if own in kept else self._graph[own] for own in self._needs(key)}
        return dask.get(graph, key), False

    def _is_shared(self, key: Any) -> bool:
        return self._uses[key] > _MOST_REPEATS and istask(self._graph[key])

    def _needs(self, key: Any) -> Iterator[Any]:
        """The tasks that a block depends on, as far as the first shared ones."""
        seen, pending = {key}, [key]
        while pending:
            yield (task := pending.pop())
            if not self._is_shared(task):
                pending += (fresh := get_dependencies(self._graph, task) - seen)
                seen |= fresh

    def _run_shared_tasks(self) -> dict[Any, Callable[[], Any]]:
        store = SpillStore()

        def keep(result: Any) -> Callable[[], Any]:
            if sizeof(result) < _SMALL_BYTES:
                return lambda: result
            load = store.put(result)[0]
            return lambda: load()[0]

        needed = {key for block in self._blocks for key in self._needs(block.key)}
        if not (shared := list(filter(self._is_shared, needed))):
            return {}
        tasks = {("orebody-keep", i): (keep, key) for i, key in enumerate(shared)}
        return dict(zip(shared, dask.get(self._graph | tasks, list(tasks)), strict=True))
