"""How much memory a job may plan on."""

import functools
import os
import sys

import proclimits
import psutil

from orebody._base.errors import InputError, LimitError
from orebody._base.text import byte_size

if sys.platform != "win32":
    import resource


@functools.cache  # Asking takes as long as a small job.
def _machine_bytes() -> int:
    """The machine's memory, or the limit of the container or control group that we are in."""
    container = proclimits.get_memory_budget()
    return int(container.limit if container else psutil.virtual_memory().total)


def memory_budget() -> int:
    """Bytes that one job may hold: `OREBODY_MEMORY_MB`, or half of what this process can have.

    It follows the machine's size, not its present load, so the same call takes the same path.
    """
    if setting := os.environ.get("OREBODY_MEMORY_MB"):
        if not setting.isdecimal() or not int(setting):
            raise InputError(f"OREBODY_MEMORY_MB={setting!r} must be a whole number of megabytes.")
        return int(setting) * 10**6
    cap = 0 if sys.platform == "win32" else resource.getrlimit(resource.RLIMIT_AS)[0]
    return (cap if 0 < cap < _machine_bytes() else _machine_bytes()) // 2


def require_memory(n_bytes: float, what: str, ways_out: str) -> None:
    """Refuse work that needs more than the budget. `ways_out` is a sentence."""
    if n_bytes > (budget := memory_budget()):
        raise LimitError(
            f"{what} needs {byte_size(n_bytes)}, and the memory budget is {byte_size(budget)} "
            f"(OREBODY_MEMORY_MB sets it). {ways_out}"
        )
