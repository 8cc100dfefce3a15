"""Compiling on every core: while one kernel compiles here, other processes do the next ones.

Numba compiles one function at a time, and learns its types only when it is called. So
`first_runs.json` records which kernels some typical jobs call, in order, and the job that best fits
the calls so far says what is coming. Helpers only fill the cache: a wrong guess or a lost helper
costs time and nothing else. `python -m benchmarks.first_run --record` writes the record again.
"""

import atexit
import contextlib
import functools
import json
import multiprocessing
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from orebody._base.compile.signatures import parsed
from orebody._base.cores import usable_cores

RECORD = Path(__file__).with_name("first_runs.json")

_MOST_PROCESSES = 8  # Each takes a second to start, and 200 MB.
_SERVE = "from orebody._base.compile.ahead import serve; serve()"


@functools.cache
def recorded_jobs() -> dict[str, list[str]]:
    """For each of `warmup`'s jobs, the kernels that it calls, as `as_request` spells them."""
    record = json.loads(RECORD.read_text())
    return {
        job: [record["kernels"][int(n)] for n in calls.split()]
        for job, calls in record["jobs"].items()
    }


def _most_helpers() -> int:
    """None for a worker, whose fellows have the other cores, or where Python is embedded."""
    if multiprocessing.parent_process() or not Path(sys.executable or "").name.startswith("python"):
        return 0
    wanted = os.environ.get("OREBODY_COMPILERS", "")
    return (int(wanted) if wanted.isdecimal() else min(usable_cores(), _MOST_PROCESSES)) - 1


def _compile(request: str) -> None:
    with contextlib.suppress(Exception):  # The record may be older than the source.
        kernel, arguments = parsed(request)
        kernel.compile(arguments)


class Schedule:
    """The kernels that are expected to be called, shared among this process and its helpers.

    Attributes:
        requested: Every kernel that this process has called, in order.
    """

    def __init__(self) -> None:
        self.requested: list[str] = []
        self._expected: Sequence[str] = ()
        self._start_afresh()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._start_afresh)
        atexit.register(self._stop_helpers)

    def _stop_helpers(self) -> None:
        for helper in self._helpers.copy():
            helper.kill()

    def _start_afresh(self) -> None:
        self._lock, self._is_filling_in = threading.Lock(), False
        self._pending: list[str] = []
        self._handed_out: dict[str, threading.Event] = {}
        self._helpers: set[subprocess.Popen[str]] = set()

    @contextlib.contextmanager
    def expecting(self, jobs: Sequence[str]) -> Iterator[None]:
        """Say which recorded jobs are coming, so that none need be guessed."""
        self._expected = jobs
        try:
            yield
        finally:
            self._expected = ()

    def await_helper(self, request: str, is_stored: Callable[[str], bool]) -> None:
        """Before compiling `request`: set helpers to work, and wait if one already has it."""
        if _most_helpers() < 1:
            return
        with self._lock:
            if not self._is_filling_in:
                taken = {*self.requested, *self._handed_out}
                coming = [other for other in self._coming(request) if other not in taken]
                self._pending = [other for other in coming if not is_stored(other)]
            if request in self._pending:
                self._pending.remove(request)
            done = self._handed_out.get(request)
            for _ in range(min(_most_helpers(), len(self._pending) // 2) - len(self._helpers)):
                self._start_helper()
        while done and not done.is_set() and not self._is_filling_in and (other := self._take()):
            self._is_filling_in = True
            try:
                _compile(other)
            finally:
                self._is_filling_in = False
        if done:
            done.wait()

    def _coming(self, request: str) -> Iterable[str]:
        jobs, called = recorded_jobs(), set(self.requested)
        if self._expected:
            return dict.fromkeys(call for job in self._expected for call in jobs.get(job, ()))
        fitting = [calls for calls in jobs.values() if request in calls]
        best = max(fitting, key=lambda calls: len(called.intersection(calls)), default=None)
        return best[best.index(request) :] if best else self._pending

    def _take(self, done: threading.Event | None = None) -> str | None:
        with self._lock:
            request = self._pending.pop(0) if self._pending else None
            if request and done:
                self._handed_out[request] = done
            return request

    def _start_helper(self) -> None:
        settings = {"PYTHONPATH": os.pathsep.join(sys.path), "OREBODY_COMPILERS": "1"}
        with contextlib.suppress(OSError):
            helper = subprocess.Popen(
                [sys.executable, "-P", "-c", _SERVE],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | settings | {"OPENBLAS_NUM_THREADS": "1"},
                text=True,
            )
            self._helpers.add(helper)
            threading.Thread(target=self._feed, args=[helper], daemon=True).start()

    def _feed(self, helper: "subprocess.Popen[str]") -> None:
        """The helper prints a line whenever it is free."""
        assert helper.stdin and helper.stdout
        done = threading.Event()
        with contextlib.suppress(OSError), helper:
            while helper.stdout.readline():
                done.set()
                if not (request := self._take(done := threading.Event())):
                    break
                print(request, file=helper.stdin, flush=True)
            helper.kill()
        done.set()
        self._helpers.discard(helper)


SCHEDULE = Schedule()


def serve() -> None:
    """A helper's life: compile each line of standard input."""
    import gc

    from numba.core.registry import cpu_target

    gc.disable()
    cpu_target.target_context.refresh()  # The compiler's tables, before any kernel waits on them.
    print(flush=True)
    for request in sys.stdin:
        _compile(request.strip())
        print(flush=True)
