"""Parts on the workers of a Dask cluster.

Every part is the result of a task, never data scattered from here, so the scheduler rebuilds
what a lost worker held. Only the functions' arguments go out, and only their summaries come back.
"""

import collections
import contextlib
import functools
import itertools
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Any, NamedTuple, Self

import dask
import distributed
from dask.delayed import Delayed

from orebody._base import progress
from orebody._base.errors import InputError, LimitError
from orebody._base.parallel.partitions import Part, Result
from orebody._base.parallel.threads import Job, single_threaded
from orebody.distributed.runtime.interface import LazyPartitions
from orebody.distributed.runtime.spill import size_of
from orebody.distributed.runtime.workers import capacity

_KEPT_SHARE = 5  # Of the workers' memory: libraries and working copies need the rest.
_WORKER_CHECK_SECONDS = 10


class _Steps:
    """Functions to apply one after another, each with its further arguments."""

    def __init__(self, *steps: tuple[Callable[..., Any], tuple[Any, ...]]) -> None:
        self.steps = steps

    def then(self, function: Callable[..., Any], *args: Any) -> "_Steps":
        return _Steps(*self.steps, (function, args))

    def __call__(self, part: Any) -> Any:
        for function, args in self.steps:
            part = function(part, *args)
        return part


class _Held:
    """A kept part, with the size that Dask needs to place and spill it."""

    def __init__(self, part: Any) -> None:
        self.part, self.size = part, size_of(part)

    def __sizeof__(self) -> int:
        return self.size


class _Failure:
    """An error meant for the user, as a result: Dask would log a raised one with a traceback."""

    def __init__(self, error: Exception) -> None:
        self.error = error


def _stop_if_cancelled(*_: object) -> None:
    """Listens to the jobs of a task. Raising stops their kernels, as Ctrl-C does locally."""
    with contextlib.suppress(ValueError, KeyError):  # A local scheduler has no worker.
        worker = distributed.get_worker()
        if worker.state.tasks[worker.get_current_task()].state == "cancelled":
            raise CancelledError


def _run(source: Any, steps: _Steps) -> Any:
    if isinstance(source, _Failure):
        return source
    try:
        with progress.reporting_to(_stop_if_cancelled), single_threaded():
            return steps(source.part if isinstance(source, _Held) else source)
    except (InputError, LimitError) as error:
        return _Failure(error)


def _run_each(held: list[_Held | _Failure], steps: _Steps) -> list[Any] | _Failure:
    results = []
    for part in held:
        _stop_if_cancelled()
        results.append(result := _run(part, steps))
        if isinstance(result, _Failure):
            return result
    return results


def _size(held: _Held | _Failure) -> int | _Failure:
    return held if isinstance(held, _Failure) else held.size


def _share(shares: _Held | _Failure, group: int) -> _Held | _Failure:
    return shares if isinstance(shares, _Failure) else _Held(shares.part[group])


def _joined(*shares: Any) -> _Held | _Failure:
    failures = (share for share in shares if isinstance(share, _Failure))
    return next(failures, None) or _Held([share.part for share in shares])


def _or_raise(result: Any) -> Any:
    if isinstance(result, _Failure):
        raise result.error
    return result


class _Plan(NamedTuple):
    """How to make one part. `source` is a `Delayed`, a held part's future, or None."""

    source: Any
    steps: _Steps = _Steps()
    is_kept: bool = False

    def then(self, function: Callable[..., Any], *args: Any) -> "_Plan":
        return self._replace(steps=self.steps.then(function, *args))


def _described(_: None, source: Any) -> Any:
    """As a step's argument, a source is hidden from Dask, which would search it for tasks."""
    return source


class ClusterPartitions(LazyPartitions[Part]):
    def __init__(self, plans: Sequence[_Plan], client: distributed.Client, job: Job) -> None:
        self._plans, self._client, self._job = plans, client, job
        self._last_pass: list[distributed.Future] = []

    @classmethod
    def of(cls, sources: Sequence[Any], client: distributed.Client, job: Job) -> Self:
        capacity(client)  # A worker that cannot import orebody would die of its first task.
        plans = [
            _Plan(source) if isinstance(source, Delayed) else _Plan(None).then(_described, source)
            for source in sources
        ]
        return cls(plans, client, job)

    def _with(self, plans: Sequence[_Plan]) -> "ClusterPartitions[Any]":
        return ClusterPartitions(plans, self._client, self._job)

    def __len__(self) -> int:
        return len(self._plans)

    def map(self, function: Callable[..., Result], *args: Any) -> "ClusterPartitions[Result]":
        return self._with([plan.then(function, *args) for plan in self._plans])

    def map_each(
        self, function: Callable[..., Result], extras: Sequence[Any], *args: Any
    ) -> "ClusterPartitions[Result]":
        pairs = zip(self._plans, extras, strict=True)
        return self._with([plan.then(function, extra, *args) for plan, extra in pairs])

    def only(self, positions: Sequence[int]) -> "ClusterPartitions[Part]":
        return self._with([self._plans[i] for i in positions])

    def keep(self, spill: bool = True) -> "ClusterPartitions[Part]":
        """Hold parts in waves, each sized from the last, until the workers' share is used."""
        workers, used = capacity(self._client), 0
        held: list[_Plan] = []
        room, wave = workers.memory // _KEPT_SHARE, workers.threads
        while wave > 0 and len(held) < len(self):
            fresh, size = self._hold(self._plans[len(held) : len(held) + wave])
            used += size
            held += fresh
            wave = (room - used) * len(held) // used
        return self._with([*held, *self._plans[len(held) :]])

    def collect(self, function: Callable[..., Result], *args: Any) -> list[Result]:
        plans, name = self._ready, getattr(function, "__name__", "pass")
        if not plans or not all(plan.is_kept for plan in plans):
            return self._gather(self._submit([plan.then(function, *args) for plan in plans], name))
        batches = self._batches()
        held = [[plans[position].source for position in batch] for batch in batches]
        steps = [_Steps().then(function, *args)] * len(held)
        # The last pass is let go only now. Dask pauses after each message, so saying so any sooner
        # would hold this pass back.
        self._last_pass = self._client.map(_run_each, held, steps, key=_keys(name, len(held)))
        results = itertools.chain(*self._gather(self._last_pass))
        found = dict(zip(itertools.chain(*batches), results, strict=True))
        return [found[position] for position in range(len(plans))]

    def regroup(
        self, split: Callable[..., Sequence[Result]], n_groups: int, *args: Any
    ) -> "ClusterPartitions[list[Result]]":
        plans = [plan.then(split, *args).then(_Held) for plan in self._plans]
        splits, pick = _tasks(plans, "split"), dask.delayed(_share, pure=False)
        groups = [
            dask.delayed(_joined, pure=False)(*(pick(shares, group) for shares in splits))
            for group in range(n_groups)
        ]
        futures = self._client.compute(groups)
        self._await(futures)
        return self._with([_Plan(future) for future in futures])

    def beside(self, others: Self) -> "ClusterPartitions[list[Any]]":
        sides = (
            _tasks([plan.then(_Held) for plan in own._plans], "part") for own in (self, others)
        )
        pairs = map(dask.delayed(_joined, pure=False), *sides)
        return self._with([_Plan(pair) for pair in pairs])

    def delayed(self) -> list[Any]:
        return [dask.delayed(_or_raise)(task) for task in _tasks(self._plans, "part")]

    @functools.cached_property
    def _ready(self) -> list[_Plan]:
        """The plans, with whatever is mapped from a held part held as well."""
        plans = list(self._plans)
        mapped = [i for i, plan in enumerate(plans) if plan.is_kept and plan.steps.steps]
        for i, plan in zip(mapped, self._hold([plans[i] for i in mapped])[0], strict=True):
            plans[i] = plan
        return plans

    @functools.cached_property
    def _batch_size(self) -> int:
        return -(-len(self) // capacity(self._client).threads)

    def _batches(self) -> list[list[int]]:
        """Held parts that one task can take in turn, since a task costs more than a short step.

        Each batch lies on one worker. None exceeds a thread's share, so idle workers can steal.
        """
        futures = [plan.source for plan in self._ready]
        holders, by_home = self._client.who_has(futures), collections.defaultdict(list)
        for position, future in enumerate(futures):
            by_home[min(holders.get(future.key) or [position])].append(position)
        size = self._batch_size
        return [own[at : at + size] for own in by_home.values() for at in range(0, len(own), size)]

    def _hold(self, plans: Sequence[_Plan]) -> tuple[list[_Plan], int]:
        """Plans for the same parts, now made and held, and their size."""
        futures = self._submit([plan.then(_Held) for plan in plans], "part")
        size = self._await(futures) if futures else 0
        return [_Plan(future, is_kept=True) for future in futures], size

    def _await(self, held: list[distributed.Future]) -> int:
        """The size of some parts, once they are made. If that fails, none goes on being made."""
        try:
            return sum(self._gather(self._client.map(_size, held, key=_keys("size", len(held)))))
        except BaseException:
            self._client.cancel(held)
            raise

    def _submit(self, plans: Sequence[_Plan], name: str) -> list[distributed.Future]:
        if not plans:
            return []
        if any(isinstance(plan.source, Delayed) for plan in plans):
            return self._client.compute(_tasks(plans, name))
        sources, steps, _ = zip(*plans, strict=True)
        return self._client.map(_run, sources, steps, key=_keys(name, len(plans)))

    def _finished(self, futures: list[distributed.Future]) -> Iterator[list[distributed.Future]]:
        """Batches as they finish. Dask alone would wait for ever once the last worker is lost."""
        waiting, loop = set(futures), self._client.loop
        while waiting:
            finishing = distributed.as_completed(waiting, loop, timeout=_WORKER_CHECK_SECONDS)
            try:
                for batch in finishing.batches():
                    waiting.difference_update(batch)
                    yield batch
            except TimeoutError:
                capacity(self._client)

    def _gather(self, futures: list[distributed.Future]) -> list[Any]:
        """The results. Ctrl-C, or an error in any task, cancels the others."""
        results, label = {}, self._job.label
        try:
            for batch in self._finished(futures):
                for future, result in zip(batch, self._client.gather(batch), strict=True):
                    results[future.key] = _or_raise(result)
                progress.report(label, len(results), len(futures))
        except BaseException as error:
            self._client.cancel(futures)
            if isinstance(error, distributed.KilledWorker):
                raise LimitError(
                    "Several workers in turn died on the same part, most likely for lack of "
                    "memory. Give them more, or make the parts smaller."
                ) from error
            raise
        finally:
            progress.report(label, None, len(futures))
        return [results[future.key] for future in futures]


def _keys(name: str, count: int) -> list[tuple[str, int]]:
    """Keys of one group, by which the scheduler learns how long such tasks take."""
    group = f"{name.strip('_')}-{uuid.uuid4().hex}"
    return [(group, i) for i in range(count)]


def _tasks(plans: Sequence[_Plan], name: str) -> list[Delayed]:
    run = dask.delayed(_run, pure=False)
    pairs = zip(plans, _keys(name, len(plans)), strict=True)
    return [run(plan.source, plan.steps, dask_key_name=key) for plan, key in pairs]
