"""Timing one job for orebody and its peers, side by side, and comparing their answers."""

import contextlib
import ctypes
import gc
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import psutil

_PAUSE_SECONDS = 0.2  # Lets the previous library's spinning threads go idle.
_BRIEF_SECONDS = 0.03  # A brief job is repeated for this long, since one run of it is mostly noise.


@dataclass(frozen=True)
class Tool:
    """One library's way to do a job. Only `run` is timed; import the library inside it."""

    name: str
    run: Callable[[Any], Any]  # From the job's data to a usable result.
    answer: Callable[[Any, Any], Any]  # From (result, data) to what the job's `agree` compares.
    prepare: Callable[[Any], Any] = lambda data: data  # Untimed: the input form that it needs.
    own_clock: Callable[[Any], float] | None = None  # Seconds by the result's own account.
    most_rows: float = math.inf  # In a sweep, larger sizes would take it minutes or gigabytes.


def run_python(arguments: Sequence[str], source: Path) -> bytes:
    """Run a new process in a new folder, given `{source}` and `{out}`; return the file `{out}`."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "out.csv")
        files = {"{source}": source.resolve(), "{out}": out}
        command = [sys.executable, *(files.get(word, word) for word in arguments)]
        subprocess.run(command, check=True, capture_output=True, cwd=folder)
        return out.read_bytes()


def same(ours: Any, theirs: Any) -> bool:
    return bool(np.array_equal(ours, theirs))


def close(tolerance: float) -> Callable[[Any, Any], bool]:
    return lambda ours, theirs: bool(np.allclose(ours, theirs, rtol=tolerance, atol=0))


def no_higher(tolerance: float) -> Callable[[Any, Any], bool]:
    """For costs, where an equal or lower answer is as good or better."""
    return lambda ours, theirs: bool(ours <= theirs + tolerance * abs(theirs))


@dataclass(frozen=True)
class Benchmark:
    name: str  # The job and its input: "k-means, 20 steps: 1M x 2, k=100".
    data: Callable[[], Any]
    ours: Tool
    peers: Sequence[Tool] = ()
    agree: Callable[[Any, Any], bool] = same  # Given our answer and a peer's.
    target: float | None = None  # The least (fastest peer's time) / (ours) that we aim for.
    rows: int | None = None  # Its size, if it is part of a sweep.


@dataclass
class Timing:
    tool: str
    seconds: float
    peak_bytes: int | None
    runs: int
    agrees: bool = True


@dataclass
class Outcome:
    name: str
    target: float | None
    ours: Timing
    peers: list[Timing] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)
    rows: int | None = None

    @property
    def title(self) -> str:
        return self.name if self.rows is None else f"{self.name}, {self.rows:,} rows"

    @property
    def fastest(self) -> Timing | None:
        return min(self.peers, key=lambda peer: peer.seconds, default=None)

    @property
    def ratio(self) -> float | None:
        return self.fastest.seconds / self.ours.seconds if self.fastest else None


def _resident(entry: str) -> int:
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.split(f"{entry}:")[1].split()[0])


def _children_seconds() -> float:
    """Processor time of the processes that this one started, whose memory is not seen here."""
    seconds = sum(os.times()[2:4])
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            seconds += sum(child.cpu_times()[:2])
    return seconds


def _restart_peak() -> int | None:
    """Reset Linux's record of peak memory and return what is in use; None on other systems."""
    gc.collect(1)
    with contextlib.suppress(OSError, AttributeError):
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
        return _resident("VmRSS")
    return None


def _let_threads_settle() -> None:
    busy = time.process_time()
    time.sleep(0.005)
    if time.process_time() - busy > 0.0005:
        time.sleep(_PAUSE_SECONDS)


def _timed(tool: Tool, prepared: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = tool.run(prepared)
    return time.perf_counter() - start, result


def _timed_with_peak(tool: Tool, prepared: Any) -> tuple[float, Any, int | None]:
    before, children = _restart_peak(), _children_seconds()
    seconds, result = _timed(tool, prepared)
    if before is None or _children_seconds() - children > 0.1 * seconds:
        return seconds, result, None
    return seconds, result, max(_resident("VmHWM") - before, 0)


def measure(tool: Tool, data: Any, repeats: int, patience: float) -> tuple[Timing, Any]:
    """Best of `repeats` runs after one to warm up; no new run starts after `patience` seconds."""
    prepared = tool.prepare(data)
    _let_threads_settle()
    walls: list[float] = []
    best, peak, result = math.inf, None, None
    while sum(walls) < patience and (len(walls) <= repeats or sum(walls[1:]) < _BRIEF_SECONDS):
        result = None
        # Memory is that of the first warm run: imports and compiled code are not the job's.
        if len(walls) < 2:
            seconds, result, peak = _timed_with_peak(tool, prepared)
        else:
            seconds, result = _timed(tool, prepared)
        walls.append(seconds)
        best = min(best, tool.own_clock(result) if tool.own_clock else seconds)
        if not repeats:
            break
    return Timing(tool.name, best, peak, len(walls)), tool.answer(result, data)


def run_benchmark(
    job: Benchmark, wanted: Callable[[Tool], bool], repeats: int, patience: float
) -> Outcome:
    data = job.data()
    ours, our_answer = measure(job.ours, data, repeats, math.inf)
    outcome = Outcome(job.name, job.target, ours, rows=job.rows)
    for peer in filter(wanted, job.peers):
        try:
            timing, answer = measure(peer, data, repeats, patience)
        except Exception as error:  # A missing or broken peer is reported, and the rest go on.
            outcome.failures[peer.name] = f"{type(error).__name__}: {error}"
        else:
            timing.agrees = bool(job.agree(our_answer, answer))
            outcome.peers.append(timing)
    return outcome
