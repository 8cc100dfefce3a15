"""Parts that are made when a pass asks for them, here or on a cluster."""

import pickle
import sys
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeVar

import numpy as np

from orebody._base.arrays import Array
from orebody._base.parallel.memory import memory_budget
from orebody._base.parallel.partitions import Partitions
from orebody._base.parallel.threads import Job

Part = TypeVar("Part")
Result = TypeVar("Result")

_MOST_PART_BYTES = 32_000_000
_PARTS_IN_BUDGET = 48  # Reading and typing a part takes about ten times its size.


class Steps:
    """Functions to apply one after another, each with its further arguments."""

    def __init__(self, *steps: tuple[Callable[..., Any], tuple[Any, ...]]) -> None:
        self.steps = steps

    def then(self, function: Callable[..., Any], *args: Any) -> "Steps":
        return Steps(*self.steps, (function, args))

    def __call__(self, part: Any) -> Any:
        for function, args in self.steps:
            part = function(part, *args)
        return part


class LazyPartitions(Partitions[Part]):
    """Parts that each pass rebuilds from their sources and then lets go, unless they are kept."""

    @abstractmethod
    def map(self, function: Callable[..., Result], *args: Any) -> "LazyPartitions[Result]": ...

    @abstractmethod
    def map_each(
        self, function: Callable[..., Result], extras: Sequence[Any], *args: Any
    ) -> "LazyPartitions[Result]":
        """New parts, `function(part, extra, *args)`, where each part has its own extra."""

    @abstractmethod
    def only(self, positions: Sequence[int]) -> "LazyPartitions[Part]":
        """Some of the parts."""

    @abstractmethod
    def keep(self, spill: bool = True) -> "LazyPartitions[Part]":
        """The same parts, held between passes as far as memory allows.

        What is mapped from a part that is held in memory is held too. With `spill`, this machine
        sets the other parts aside on disk; a cluster always rebuilds them.
        """

    @abstractmethod
    def regroup(
        self, split: Callable[..., Sequence[Result]], n_groups: int, *args: Any
    ) -> "LazyPartitions[list[Result]]":
        """A shuffle. `split(part, *args)` gives a piece for each group, and new part `g` is the
        list of every part's piece `g`, in order. The pieces are held, on disk if need be."""

    @abstractmethod
    def beside(self, others: Self) -> "LazyPartitions[list[Any]]":
        """For each part, a list of it and the one at its position in `others`."""

    @abstractmethod
    def delayed(self) -> list[Any]:
        """A Dask `Delayed` for each part."""


def identity(part: Any) -> Any:
    """For `collect`, where a `map` has already made the summary."""
    return part


def paired(part: Part, extra: Result) -> tuple[Part, Result]:
    """For `map_each`, where a later `regroup` needs each part's extra."""
    return part, extra


def at_rows(
    parts: LazyPartitions[Any], starts: Array, rows: Array, function: Callable[..., Result]
) -> list[Result]:
    """`function(part, positions in it)` for the parts that have any of the ascending `rows`."""
    edges = np.searchsorted(rows, starts)
    numbers = np.flatnonzero(np.diff(edges)).tolist()
    own = [rows[edges[i] : edges[i + 1]] - starts[i] for i in numbers]
    return parts.only(numbers).map_each(function, own).collect(identity)


def size_of(part: Any) -> int:
    """The bytes that a part holds, found without copying its arrays."""
    buffers: list[pickle.PickleBuffer] = []
    rest = pickle.dumps(part, protocol=5, buffer_callback=buffers.append)
    return len(rest) + sum(memoryview(buffer).nbytes for buffer in buffers)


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
        from orebody.distributed.runtime.on_cluster import capacity

        budget = capacity(client).least_for_a_thread
    return max(1, min(_MOST_PART_BYTES, budget // _PARTS_IN_BUDGET))


def lazy_parts(sources: Sequence[Any], job: Job) -> LazyPartitions[Any]:
    """Parts on the current Dask client or, with none, streamed through `job`'s threads.

    A source is a Dask `Delayed`, or a small description that a later `map` loads, such as a path.
    """
    if client := current_client():
        from orebody.distributed.runtime.on_cluster import ClusterPartitions

        return ClusterPartitions.of(sources, client, job)
    from orebody.distributed.runtime.streamed import StreamedPartitions

    return StreamedPartitions.of(sources, job)
