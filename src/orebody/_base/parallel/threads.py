"""The one thread pool, and jobs on it that show progress and stop on Ctrl-C.

Numba's `parallel=True` aborts when called from two threads or after a fork, so kernels release
the GIL and run on ordinary threads instead.
"""

import contextlib
import math
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from numbers import Integral
from typing import Any, Self, TypeVar

import numpy as np

from orebody._base import progress
from orebody._base.cores import usable_cores
from orebody._base.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

# Slots of `Job.signal`, a cache line apart so that counting does not slow polling.
STOP, DONE = 0, 8

_MOST_THREADS = 256
_WORTH_SHARING = 1e5  # Nanoseconds of work; less is done before another thread has woken.
_WORTH_WATCHING = 2e8  # Past this the caller only waits, so that it can take Ctrl-C.
_GRACE_SECONDS = 0.5  # After Ctrl-C; the compiler and other libraries' calls cannot be stopped.

_this_thread = threading.local()
_pool: ThreadPoolExecutor
_left_behind: set[Future[None]] = set()


def _start_pool() -> None:
    global _pool
    _pool = ThreadPoolExecutor(_MOST_THREADS, "orebody")  # Threads start only when needed.
    _left_behind.clear()


_start_pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_pool)


@contextlib.contextmanager
def single_threaded() -> Iterator[None]:
    """Give one thread to the jobs that this thread starts, as a Dask task has only its own."""
    before, _this_thread.is_single = getattr(_this_thread, "is_single", False), True
    try:
        yield
    finally:
        _this_thread.is_single = before


def thread_count(n_jobs: int | None) -> int:
    """The threads that `n_jobs` asks for: None or -1 is every usable core, -2 all but one."""
    if n_jobs is None:
        n_jobs = -1
    if isinstance(n_jobs, bool) or not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise InputError(f"n_jobs={n_jobs!r} must be a number of threads, or None for all cores.")
    if getattr(_this_thread, "is_single", False):
        return 1
    if n_jobs > 0:
        return min(int(n_jobs), _MOST_THREADS)
    return max(1, min(usable_cores(), _MOST_THREADS) + 1 + int(n_jobs))


def work_left_behind() -> bool:
    """Whether an interrupted task is still running, which Python would wait for at exit."""
    return bool(_left_behind)


class Job:
    """A piece of work with a label, a thread count and a `signal` array for its kernels.

    Kernels pass `signal` to `signals.stopped` and `signals.advance`.

        with Job("Mining itemsets", n_jobs, total=len(roots)) as job:
            parts = job.map(lambda root: mine(root, job.signal), roots)
    """

    def __init__(self, label: str, n_jobs: int | None = None, total: int | None = None) -> None:
        self.label, self.total = label, total
        self.threads = thread_count(n_jobs)
        self.signal = np.zeros(2 * DONE, np.int64)
        self._interrupted = False
        self._inner: list[Job] = []  # Jobs that its tasks are running.

    def __enter__(self) -> Self:
        progress.report(self.label, 0, self.total)
        return self

    def __exit__(self, *exception: object) -> None:
        progress.report(self.label, None, self.total)

    def advance(self, amount: int = 1) -> None:
        """Count progress from the thread that owns the job, between calls to `map`."""
        self.signal[DONE] += amount
        progress.report(self.label, int(self.signal[DONE]), self.total)

    def run(self, task: Callable[[], Result], cost: float = math.inf) -> Result:
        """Run one long kernel so that Ctrl-C can stop it."""
        return self.map(lambda _: task(), [None], cost)[0]

    def map(
        self, task: Callable[[Item], Result], items: Iterable[Item], cost: float = math.inf
    ) -> list[Result]:
        """`task(item)` for each item, in order; free threads take the next item.

        `cost` is a rough estimate of the total in nanoseconds, which spares small work the pool.
        If tasks fail, the earliest item's error is raised, once every thread has stopped.
        """
        pending = list(items)
        threads = min(self.threads, len(pending))
        brief = cost < _WORTH_WATCHING
        if outer := getattr(_this_thread, "job", None):
            return outer._map_inside(self, task, pending)
        if cost < _WORTH_SHARING or (brief and threads < 2):
            return [task(item) for item in pending]

        results: list[Any] = [None] * len(pending)
        errors: dict[int, BaseException] = {}
        indices, turn = iter(range(len(pending))), threading.Lock()

        def work() -> None:
            _this_thread.job = self
            try:
                while not self.signal[STOP]:
                    with turn:
                        index = next(indices, None)
                    if index is None:
                        return
                    try:
                        results[index] = task(pending[index])
                    except KeyboardInterrupt:
                        raise
                    except BaseException as error:  # A panic in Polars is no `Exception`.
                        errors[index] = error
                        self.signal[STOP] = 1
            finally:
                _this_thread.job = None

        futures = []
        try:
            for _ in range(threads - brief):
                futures.append(_pool.submit(work))
            if brief:
                work()
                futures = [future for future in futures if not future.cancel()]
            while futures and wait(futures, timeout=0.1).not_done:
                progress.report(self.label, int(self.signal[DONE]), self.total)
            for future in futures:
                future.result()
        except BaseException:
            self._interrupt(futures)
            raise
        else:
            if errors:
                raise errors[min(errors)]
            return results
        finally:
            errors.clear()  # Their tracebacks lead back here, in a cycle that would hold memory.

    def _map_inside(
        self, inner: "Job", task: Callable[[Item], Result], items: list[Item]
    ) -> list[Result]:
        """Run a job that one of this job's tasks started, on that thread; Ctrl-C stops both."""
        self._inner.append(inner)
        try:
            results = [task(item) for item in items if not self._interrupted]
        finally:
            self._inner.remove(inner)
        if self._interrupted:
            raise KeyboardInterrupt  # What a stopped kernel returns must not reach the next.
        return results

    def _interrupt(self, futures: list[Future[None]]) -> None:
        self._interrupted = True
        for job in (self, *self._inner):
            job.signal[STOP] = 1
        for future in futures:
            _left_behind.add(future)
            future.add_done_callback(_left_behind.discard)
        wait(futures, _GRACE_SECONDS)
