"""Parts streamed through this process's threads, a few at a time.

Kept parts stay in memory up to a quarter of the budget. The rest go to a private temporary file,
which is far quicker to read back than text is to parse, and which vanishes with the parts.
"""

import functools
import pickle
import tempfile
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any, Self

from orebody._base.errors import LimitError
from orebody._base.parallel.memory import memory_budget
from orebody._base.parallel.scale_out import is_dask
from orebody._base.parallel.threads import DONE, Job
from orebody.distributed.runtime.lazy import LazyPartitions, Part, Result, part_bytes, size_of

_KEPT_SHARE = 4
_WORKING_PARTS = 16  # A thread's share of the budget, in parts.

# Gives a part, and says whether that very object is held in memory.
Maker = Callable[[], tuple[Any, bool]]


class _Shelf:
    """Where one collection's kept parts are."""

    def __init__(self, spill: bool = True) -> None:
        self._spill = spill
        self._room, self._turn = memory_budget() // _KEPT_SHARE, threading.Lock()

    @functools.cached_property
    def _file(self) -> Any:
        file = tempfile.TemporaryFile(prefix="orebody-")  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def store(self, part: Any) -> tuple[Any, bool]:
        """A maker of the part, or None if it was let go; and whether it is in memory."""
        size = size_of(part)
        with self._turn:
            if size <= self._room:
                self._room -= size
                return lambda: (part, True), True
            if not self._spill:
                return None, False
            try:
                offset = self._file.seek(0, 2)
                pickle.dump(part, self._file, protocol=5)
                self._file.flush()
            except OSError as error:
                raise LimitError(
                    f"The rows that do not fit in memory cannot be set aside on disk "
                    f"({error.strerror}). Point TMPDIR at a folder with more room."
                ) from error
        return functools.partial(self._read, offset), False

    def _read(self, offset: int) -> tuple[Any, bool]:
        with self._turn:
            self._file.seek(offset)
            return pickle.load(self._file), False


class _Kept:
    def __init__(self, make: Maker, shelf: _Shelf) -> None:
        self._make = make
        self._shelf: _Shelf | None = shelf

    def __call__(self) -> tuple[Any, bool]:
        if self._shelf is None:
            return self._make()
        part, shelf, self._shelf = self._make()[0], self._shelf, None
        stored, is_held = shelf.store(part)
        self._make = stored or self._make
        return part, is_held


class _Mapped:
    def __init__(self, make: Maker, function: Callable[..., Any], args: tuple[Any, ...]) -> None:
        self._make, self._function, self._args = make, function, args
        self._held: tuple[Any, bool] | None = None

    def __call__(self) -> tuple[Any, bool]:
        if self._held is not None:
            return self._held
        part, is_held = self._make()
        made = self._function(part, *self._args), is_held
        if is_held:
            self._held = made
        return made


def _loaded(source: Any) -> tuple[Any, bool]:
    return source.compute(scheduler="synchronous") if is_dask(source) else source, False


def _made(make: Maker) -> Any:
    return make()[0]


def _joined(makers: Sequence[Maker]) -> tuple[list[Any], bool]:
    return [_made(make) for make in makers], False


class StreamedPartitions(LazyPartitions[Part]):
    def __init__(self, makers: Sequence[Maker], job: Job) -> None:
        self._makers, self._job = makers, job

    @classmethod
    def of(cls, sources: Sequence[Any], job: Job) -> Self:
        return cls([functools.partial(_loaded, source) for source in sources], job)

    def __len__(self) -> int:
        return len(self._makers)

    def map(self, function: Callable[..., Result], *args: Any) -> "StreamedPartitions[Result]":
        makers = [_Mapped(make, function, args) for make in self._makers]
        return StreamedPartitions(makers, self._job)

    def map_each(
        self, function: Callable[..., Result], extras: Sequence[Any], *args: Any
    ) -> "StreamedPartitions[Result]":
        pairs = zip(self._makers, extras, strict=True)
        makers = [_Mapped(make, function, (extra, *args)) for make, extra in pairs]
        return StreamedPartitions(makers, self._job)

    def only(self, positions: Sequence[int]) -> "StreamedPartitions[Part]":
        return StreamedPartitions([self._makers[i] for i in positions], self._job)

    def keep(self, spill: bool = True) -> "StreamedPartitions[Part]":
        shelf = _Shelf(spill)
        return StreamedPartitions([_Kept(make, shelf) for make in self._makers], self._job)

    def collect(self, function: Callable[..., Result], *args: Any) -> list[Result]:
        threads = min(self._job.threads, memory_budget() // (_WORKING_PARTS * part_bytes()))
        with Job(self._job.label, max(1, threads), len(self)) as this_pass:

            def summarise(make: Maker) -> Result:
                summary = function(_made(make), *args)
                this_pass.signal[DONE] += 1
                return summary

            return this_pass.map(summarise, self._makers)

    def regroup(
        self, split: Callable[..., Sequence[Result]], n_groups: int, *args: Any
    ) -> "StreamedPartitions[list[Result]]":
        shelf = _Shelf()
        stored = self.collect(lambda part: [shelf.store(piece)[0] for piece in split(part, *args)])
        groups = [[pieces[group] for pieces in stored] for group in range(n_groups)]
        return StreamedPartitions([functools.partial(_joined, g) for g in groups], self._job)

    def beside(self, others: Self) -> "StreamedPartitions[list[Any]]":
        pairs = zip(self._makers, others._makers, strict=True)
        return StreamedPartitions([functools.partial(_joined, pair) for pair in pairs], self._job)

    def delayed(self) -> list[Any]:
        import dask

        return [dask.delayed(_made, pure=False)(make) for make in self._makers]
