"""Progress bars on stderr, for work that lasts long enough to wonder about."""

import contextlib
import sys
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from orebody._base.progress import reporting_to

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

_PATIENCE_SECONDS = 0.5


class _Bars:
    """Shows a bar for each running job, and leaves the screen clean between jobs."""

    def __init__(self) -> None:
        self._first_seen: dict[str, float] = {}
        self._tasks: dict[str, TaskID] = {}
        self._display: Progress | None = None

    def __call__(self, label: str, done: int | None, total: int | None) -> None:
        if done is None:
            self._finish(label)
            return
        now = time.monotonic()
        if now - self._first_seen.setdefault(label, now) < _PATIENCE_SECONDS:
            return
        display = self._display or self._open()
        if label not in self._tasks:
            self._tasks[label] = display.add_task(label, total=total)
        display.update(self._tasks[label], completed=done, total=total)

    def _open(self) -> "Progress":
        from rich import progress

        from orebody._base.display.terminal import console

        self._display = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        self._display.start()
        return self._display

    def _finish(self, label: str) -> None:
        self._first_seen.pop(label, None)
        if self._display and label in self._tasks:
            self._display.remove_task(self._tasks.pop(label))
        if not self._tasks:
            self.close()

    def close(self) -> None:
        if self._display:
            self._display.stop()
            self._display = None


@contextlib.contextmanager
def progress_bars() -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    with contextlib.closing(_Bars()) as bars, reporting_to(bars):
        yield
