"""What streamed parts and parts on a cluster can both do."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Self

from orebody._base.parallel.partitions import Part, Partitions, Result


class LazyPartitions(Partitions[Part]):
    """Parts that each pass rebuilds from their sources and then lets go, unless they are kept."""

    @abstractmethod
    def map(self, function: Callable[..., Result], *args: Any) -> "LazyPartitions[Result]": ...

    @abstractmethod
    def map_each(
        self, function: Callable[..., Result], extras: Sequence[Any], *args: Any
    ) -> "LazyPartitions[Result]": ...

    @abstractmethod
    def only(self, positions: Sequence[int]) -> "LazyPartitions[Part]": ...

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
        """A shuffle. `split(part, *args)` gives a share for each group, and new part `g` is the
        list of every part's share `g`, in order. The shares are held, on disk if need be."""

    @abstractmethod
    def beside(self, others: Self) -> "LazyPartitions[list[Any]]":
        """For each part, a list of it and the one at its position in `others`."""

    @abstractmethod
    def delayed(self) -> list[Any]:
        """A Dask `Delayed` for each part."""
