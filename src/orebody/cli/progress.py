"""A line of progress on stderr, whenever a command has printed nothing for a second.

A thread of its own draws it, so no wait goes unseen. Jobs only lend it their labels and counts.
"""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO

from rich.console import Console
from rich.live import Live
from rich.text import Text

from orebody._base.progress import reporting_to
from orebody._base.text import printable

_PATIENCE_SECONDS, _TICK_SECONDS = 1.0, 0.2


class _StatusLine:
    def __init__(self) -> None:
        self._live = Live(
            console=Console(file=sys.stderr),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._jobs: dict[str, str] = {}  # What to say of each that is running, outermost first.
        self._turn, self._quiet_since = threading.RLock(), time.monotonic()
        self.is_mid_line = False

    def listen(self, label: str, done: int | None, total: int | None) -> None:
        if done is None:
            self._jobs.pop(label, None)
        elif label:
            self._jobs[label] = f"{label}: {min(done / total, 1):.0%}" if done and total else label

    def draw_until(self, finished: threading.Event) -> None:
        while not finished.wait(_TICK_SECONDS):
            with self._turn, suppress(OSError):
                waited = time.monotonic() - self._quiet_since
                if waited > _PATIENCE_SECONDS and not (self.is_mid_line or finished.is_set()):
                    doing, *_ = *self._jobs.copy().values(), "Working"
                    self._live.start()
                    self._live.update(Text(f"{printable(doing)} ({waited:.0f} s)"), refresh=True)

    @contextmanager
    def erased(self) -> Iterator[None]:
        with self._turn:
            self._live.stop()
            yield
            self._quiet_since = time.monotonic()


class _Stream:
    """Standard output or error, which erases the status line before it writes."""

    def __init__(self, stream: TextIO, line: _StatusLine) -> None:
        self._stream, self._line = stream, line

    def write(self, text: str) -> int:
        with self._line.erased():
            if text and self._stream.isatty():
                self._line.is_mid_line = not text.endswith("\n")
            return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def showing_progress() -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    line, finished = _StatusLine(), threading.Event()
    out: Any = _Stream(sys.stdout, line)
    errors: Any = _Stream(sys.stderr, line)
    threading.Thread(target=line.draw_until, args=[finished], daemon=True).start()
    try:
        with reporting_to(line.listen), redirect_stdout(out), redirect_stderr(errors):
            yield
    finally:
        with line.erased():
            finished.set()
