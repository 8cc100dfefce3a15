"""Keeping BLAS on one thread while kernels have the cores.

NumPy and SciPy each bring a BLAS whose threads spin for tens of milliseconds after a call, which
takes far more from the next pass than they gain on a small matrix.
"""

import contextlib
import functools
import threading
from collections.abc import Iterator

from threadpoolctl import ThreadpoolController

_libraries = functools.cache(ThreadpoolController)
_turn = threading.Lock()
_limit = contextlib.ExitStack()
_holders = 0


@contextlib.contextmanager
def serial_blas() -> Iterator[None]:
    """The setting is the whole process's, so the last of overlapping callers restores it."""
    global _holders
    with _turn:
        if not _holders:
            _limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _holders += 1
    try:
        yield
    finally:
        with _turn:
            _holders -= 1
            if not _holders:
                _limit.close()
