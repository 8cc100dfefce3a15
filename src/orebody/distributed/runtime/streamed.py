"""Parts streamed through this process's threads, a few at a time."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Self

from orebody._base.parallel.partitions import Part, Result
from orebody._base.parallel.scale_out import is_dask
from orebody._base.parallel.threads import DONE, Job
from orebody.distributed.runtime.interface import LazyPartitions
from orebody.distributed.runtime.spill import Loader, SpillStore


class _Kept:
    def __init__(self, load: Loader, store: SpillStore) -> None:
        self._load = load
        self._store: SpillStore | None = store

    def __call__(self) -> tuple[Any, bool]:
        if self._store is None:
            return self._load()
        part, store, self._store = self._load()[0], self._store, None
        stored, is_held = store.put(part)
        self._load = stored or self._load
        return part, is_held


class _Mapped:
    def __init__(self, load: Loader, function: Callable[..., Any], args: tuple[Any, ...]) -> None:
        self._load, self._function, self._args = load, function, args
        self._held: tuple[Any, bool] | None = None

    def __call__(self) -> tuple[Any, bool]:
        if self._held is not None:
            return self._held
        part, is_held = self._load()
        made = self._function(part, *self._args), is_held
        if is_held:
            self._held = made
        return made


def _described(source: Any) -> tuple[Any, bool]:
    return source, False


def _part_of(load: Loader) -> Any:
    return load()[0]


def _joined(loaders: Sequence[Loader]) -> tuple[list[Any], bool]:
    return [_part_of(load) for load in loaders], False


class StreamedPartitions(LazyPartitions[Part]):
    def __init__(self, loaders: Sequence[Loader], job: Job) -> None:
        self._loaders, self._job = loaders, job

    @classmethod
    def of(cls, sources: Sequence[Any], job: Job) -> Self:
        if not any(map(is_dask, sources)):
            return cls([functools.partial(_described, source) for source in sources], job)
        from orebody.distributed.runtime.dask_blocks import DaskBlocks

        blocks = DaskBlocks(sources)
        return cls([functools.partial(blocks.load, source.key) for source in sources], job)

    def __len__(self) -> int:
        return len(self._loaders)

    def map(self, function: Callable[..., Result], *args: Any) -> "StreamedPartitions[Result]":
        loaders = [_Mapped(load, function, args) for load in self._loaders]
        return StreamedPartitions(loaders, self._job)

    def map_each(
        self, function: Callable[..., Result], extras: Sequence[Any], *args: Any
    ) -> "StreamedPartitions[Result]":
        pairs = zip(self._loaders, extras, strict=True)
        loaders = [_Mapped(load, function, (extra, *args)) for load, extra in pairs]
        return StreamedPartitions(loaders, self._job)

    def only(self, positions: Sequence[int]) -> "StreamedPartitions[Part]":
        return StreamedPartitions([self._loaders[i] for i in positions], self._job)

    def keep(self, spill: bool = True) -> "StreamedPartitions[Part]":
        store = SpillStore(spill)
        return StreamedPartitions([_Kept(load, store) for load in self._loaders], self._job)

    def collect(self, function: Callable[..., Result], *args: Any) -> list[Result]:
        with Job(self._job.label, self._job.threads, len(self)) as this_pass:

            def summarise(load: Loader) -> Result:
                summary = function(_part_of(load), *args)
                this_pass.signal[DONE] += 1
                return summary

            return this_pass.map(summarise, self._loaders)

    def regroup(
        self, split: Callable[..., Sequence[Result]], n_groups: int, *args: Any
    ) -> "StreamedPartitions[list[Result]]":
        store = SpillStore()
        stored = self.collect(lambda part: [store.put(share)[0] for share in split(part, *args)])
        groups = [[shares[group] for shares in stored] for group in range(n_groups)]
        return StreamedPartitions([functools.partial(_joined, g) for g in groups], self._job)

    def beside(self, others: Self) -> "StreamedPartitions[list[Any]]":
        pairs = zip(self._loaders, others._loaders, strict=True)
        return StreamedPartitions([functools.partial(_joined, pair) for pair in pairs], self._job)

    def delayed(self) -> list[Any]:
        import dask

        return [dask.delayed(_part_of, pure=False)(load) for load in self._loaders]
