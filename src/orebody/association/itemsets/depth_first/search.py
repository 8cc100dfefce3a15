"""Running a depth-first miner on threads. The search splits by each itemset's rarest item.

The parts share nothing, so any subset of first items can be mined alone, on any machine.
"""

import copy
import functools
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Self, TypeAlias

import numpy as np

from orebody._base.arrays import Array
from orebody._base.parallel.memory import memory_budget, require_memory
from orebody._base.parallel.threads import DONE, STOP, Job
from orebody.association.itemsets.depth_first import search_stack as slots
from orebody.association.itemsets.depth_first.families import SearchLog, expand
from orebody.association.itemsets.depth_first.ranks import RankedBaskets
from orebody.association.itemsets.depth_first.search_stack import Query, Stack, new_stack
from orebody.patterns.grouping import equal_runs
from orebody.patterns.limits import MOST_NODES, TooManyResults
from orebody.patterns.store import PatternStore

_TASKS_A_THREAD = 12
_UNTIL_PAUSED = 2**62
_SURELY_FITS = 10**7
_BYTES_A_NODE = 24  # In the log, and again in the store that is made from it.
_WAYS_OUT = "Raise the support or set max_len."


class Miner(ABC):
    """A search over ranked items. Threads work on copies that share all but their scratch room."""

    stack: Stack

    def __init__(self, items: RankedBaskets, query: Query) -> None:
        self.query, self.counts, self.longest = query, items.counts, items.longest
        self.codes = items.codes  # The item that each number in the stack stands for.
        self.numbers = np.arange(len(items.codes))  # The number in the stack for each rank.

    @functools.cached_property
    def first_entries(self) -> Array:
        """Each rank as an entry of `Stack.lists`."""
        return self.counts << 32 | self.numbers

    def for_one_thread(self) -> Self:
        miner = copy.copy(self)
        miner.stack = new_stack(len(self.codes) - 1, self.longest)
        return miner

    @abstractmethod
    def advance(self, steps: int, signal: Array) -> int:
        """Take up to `steps` steps, and return why the kernel returned."""

    @abstractmethod
    def grow_arena(self) -> None: ...


# Looks at a miner after one step, and says whether it wants to see the next.
Watcher: TypeAlias = Callable[[Miner], bool]


def doubled(array: Array) -> Array:
    """A buffer twice as long, with the same leading content."""
    if array.nbytes > _SURELY_FITS:
        require_memory(3 * array.nbytes, "The search", _WAYS_OUT)
    grown = np.empty((2 * len(array), *array.shape[1:]), array.dtype)
    grown[: len(array)] = array
    return grown


class DepthFirstSearch:
    """One run of a miner. It raises `TooManyResults` as soon as it has found more than `limit`."""

    def __init__(
        self, miner: Miner, limit: int, n_jobs: int | None, watcher: Watcher | None = None
    ) -> None:
        self.miner, self._limit, self._n_jobs, self._watcher = miner, limit, n_jobs, watcher
        self._results = self._nodes = 0
        self._most_nodes = min(MOST_NODES, memory_budget() // _BYTES_A_NODE)
        self._lock = threading.Lock()
        self._idle: list[Miner] = []

    def store(self, first_ranks: Array) -> PatternStore:
        """The itemsets whose lowest rank is one of `first_ranks`."""
        lengths = self.miner.query.min_len, self.miner.query.max_len
        return expand(self.logs(first_ranks), self.miner.codes, lengths, self._n_jobs)

    def logs(self, first_ranks: Array) -> list[SearchLog]:
        if not len(first_ranks):
            return []
        with Job("Mining itemsets", 1 if self._watcher else self._n_jobs, len(first_ranks)) as job:
            runs = equal_runs(self.miner.counts[first_ranks], _TASKS_A_THREAD * job.threads)
            logs = job.map(lambda run: self._mine(first_ranks[run], job.signal), runs)
        self._idle.clear()
        if self._is_over():
            del logs  # A traceback would keep them alive.
            if self._results > self._limit or self._nodes > MOST_NODES:
                raise TooManyResults
            require_memory(_BYTES_A_NODE * self._nodes, "Listing the itemsets", _WAYS_OUT)
        return logs

    def _is_over(self) -> bool:
        return self._results > self._limit or self._nodes > self._most_nodes

    def _mine(self, ranks: Array, signal: Array) -> SearchLog:
        with self._lock:
            miner = self._idle.pop() if self._idle else self.miner.for_one_thread()
        state, root = miner.stack.state, miner.stack.frames[0]
        state[:], root[slots.NEXT], root[slots.END] = 0, 0, len(ranks)
        miner.stack.lists[: len(ranks)] = miner.first_entries[ranks]
        pieces, n_nodes, status = [], 0, slots.PAUSED
        while status != slots.FINISHED and not signal[STOP]:
            status = miner.advance(1 if self._watcher else _UNTIL_PAUSED, signal)
            if status == slots.LISTS_FULL:
                miner.stack = miner.stack._replace(lists=doubled(miner.stack.lists))
            elif status == slots.ARENA_FULL:
                miner.grow_arena()
            elif status == slots.PAUSED and self._watcher and not self._watcher(miner):
                self._watcher = None
            pieces.append(miner.stack.records[: state[slots.N_RECORDS]].copy())
            n_nodes += int(state[slots.NODES])
            with self._lock:
                self._results += int(state[slots.RESULTS])
                self._nodes += int(state[slots.NODES])
                if self._is_over():
                    signal[STOP] = 1
            state[slots.N_RECORDS] = state[slots.RESULTS] = state[slots.NODES] = 0
        with self._lock:
            self._idle.append(miner)
            signal[DONE] += len(ranks)
        return SearchLog(pieces, n_nodes)
