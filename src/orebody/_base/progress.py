"""Who is told how long work is going. The library is silent unless someone listens."""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import TypeAlias

# Called with a job's label, its work done and its total (None if unknown); done=None ends the job.
Listener: TypeAlias = Callable[[str, int | None, int | None], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_COMPILING_ONCE = "compiling once for this machine; later runs skip this."
_COMPILING_AGAIN = (
    "compiling, as every run will until OREBODY_CACHE_DIR names a folder that only you can write."
)


@contextlib.contextmanager
def reporting_to(listener: Listener) -> Iterator[None]:
    """Send the progress of jobs that this thread starts to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(label: str, done: int | None, total: int | None) -> None:
    if listener := _listener.get():
        listener(label, done, total)


def _in_notebook() -> bool:
    """Whether code is being run by an IPython kernel, as in Jupyter, Colab and VS Code."""
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


@functools.cache
def announce_compiling(kept: bool) -> None:
    """Explain the first run's pause, once, to a person at a terminal or in a notebook."""
    if sys.stderr is not None and (sys.stderr.isatty() or _in_notebook()):
        print(f"orebody: {_COMPILING_ONCE if kept else _COMPILING_AGAIN}", file=sys.stderr)
