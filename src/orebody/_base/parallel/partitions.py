"""Data in parts, and the one loop that statistical methods run over it.

A method is three functions: `summarise(part, model)`, `merge(summaries)` and
`update(summary, model)`. Threads, chunks of files and Dask workers differ only in where the parts
live. Boundaries follow the data and summaries merge in order, so thread count changes no bit.

Functions given to `Partitions` must be module-level and their arguments picklable. A part may
carry state that speeds up the next pass, such as distance bounds, but a part that was rebuilt
from its source must give the same summary: that is what happens to streamed and lost parts.
"""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from orebody._base.parallel.threads import Job

Part = TypeVar("Part")
Result = TypeVar("Result")
Model = TypeVar("Model")
Summary = TypeVar("Summary")

_LEAST_PART_COST = 1e5
_TYPICAL_PART_COST = 2e6
_MOST_PARTS = 256


def spans(n_rows: int, row_cost: float, multiple: int = 1) -> list[tuple[int, int]]:
    """Cut rows into (start, stop) ranges, each starting at a multiple of `multiple`.

    `row_cost` is a rough time for one row in nanoseconds. Parts are a power of two in number,
    which shares them evenly among the usual core counts.
    """
    cost = n_rows * row_cost
    if cost < 2 * _LEAST_PART_COST:
        return [(0, n_rows)]
    wanted = max(min(cost / _LEAST_PART_COST, 8), min(cost / _TYPICAL_PART_COST, _MOST_PARTS))
    blocks = -(-n_rows // multiple)
    count = max(1, min(2 ** int(math.log2(wanted)), blocks))
    edges = [min(n_rows, blocks * i // count * multiple) for i in range(count + 1)]
    return list(itertools.pairwise(edges))


def _identity(part: Part) -> Part:
    return part


class Partitions(ABC, Generic[Part]):
    """An ordered collection of parts, wherever they live."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def map(self, function: Callable[..., Result], *args: Any) -> "Partitions[Result]":
        """New parts, `function(part, *args)`, that stay where the old ones are."""

    @abstractmethod
    def collect(self, function: Callable[..., Result], *args: Any) -> list[Result]:
        """`function(part, *args)` for every part, brought here in order."""

    @abstractmethod
    def map_each(
        self, function: Callable[..., Result], extras: Sequence[Any], *args: Any
    ) -> "Partitions[Result]":
        """New parts, `function(part, extra, *args)`, where each part has its own extra."""

    @abstractmethod
    def only(self, positions: Sequence[int]) -> "Partitions[Part]":
        """Some of the parts."""

    def keep(self, spill: bool = True) -> "Partitions[Part]":
        """The same parts, held between passes as far as memory allows."""
        return self

    def gather(self) -> list[Part]:
        """The parts themselves, brought here in order."""
        return self.collect(_identity)

    def reduce(
        self,
        summarise: Callable[..., Summary],
        merge: Callable[[list[Summary]], Summary],
        *args: Any,
    ) -> Summary:
        """The merged `summarise(part, *args)` of every part."""
        return merge(self.collect(summarise, *args))


class LocalPartitions(Partitions[Part]):
    """Parts in this process's memory, shared among a job's threads."""

    def __init__(self, parts: Sequence[Part], job: Job, cost: float = math.inf) -> None:
        """`cost` is a rough time for one pass over all parts, in nanoseconds."""
        self.parts, self.job, self.cost = parts, job, cost

    def __len__(self) -> int:
        return len(self.parts)

    def map(self, function: Callable[..., Result], *args: Any) -> "LocalPartitions[Result]":
        return LocalPartitions(self.collect(function, *args), self.job, self.cost)

    def collect(self, function: Callable[..., Result], *args: Any) -> list[Result]:
        return self.job.map(lambda part: function(part, *args), self.parts, self.cost)

    def map_each(
        self, function: Callable[..., Result], extras: Sequence[Any], *args: Any
    ) -> "LocalPartitions[Result]":
        pairs = zip(self.parts, extras, strict=True)
        parts = self.job.map(lambda pair: function(*pair, *args), pairs, self.cost)
        return LocalPartitions(parts, self.job, self.cost)

    def only(self, positions: Sequence[int]) -> "LocalPartitions[Part]":
        return LocalPartitions([self.parts[i] for i in positions], self.job, self.cost)


class IterativeFit(NamedTuple, Generic[Model, Summary]):
    """The two halves of an iterative fit: an E-step over each part, an M-step over their merge."""

    summarise: Callable[[Any, Model], Summary]
    merge: Callable[[list[Summary]], Summary]
    update: Callable[[Summary, Model], Model]


class Step(NamedTuple, Generic[Model, Summary]):
    """One pass: `summary` describes the data under `before`, and gave `after`."""

    number: int
    before: Model
    summary: Summary
    after: Model


def iterate(
    parts: Partitions[Any], method: IterativeFit[Model, Summary], model: Model
) -> Iterator[Step[Model, Summary]]:
    """Yield each pass, numbered from 1, until the caller's stopping rule stops asking."""
    for number in itertools.count(1):
        summary = parts.reduce(method.summarise, method.merge, model)
        step = Step(number, model, summary, method.update(summary, model))
        yield step
        model = step.after
