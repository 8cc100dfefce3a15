"""How much memory a job may plan on."""

import os
from pathlib import Path

import psutil

from orebody._base.errors import InputError, LimitError
from orebody._base.text import byte_size

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def memory_budget() -> int:
    """Bytes that one job may hold: `OREBODY_MEMORY_MB`, or half of what this process can have.

    It follows the machine's size, not its present load, so the same call takes the same path.
    """
    if setting := os.environ.get("OREBODY_MEMORY_MB"):
        if not setting.isdecimal() or not int(setting):
            raise InputError(f"OREBODY_MEMORY_MB={setting!r} must be a whole number of megabytes.")
        return int(setting) * 10**6
    limits = [psutil.virtual_memory().total]
    if _CONTAINER_LIMIT.exists() and (cap := _CONTAINER_LIMIT.read_text().strip()).isdecimal():
        limits.append(int(cap))
    if hasattr(psutil, "RLIMIT_AS"):
        limits.append(psutil.Process().rlimit(psutil.RLIMIT_AS)[0])
    return int(min(limit for limit in limits if limit > 0)) // 2


def require_memory(n_bytes: float, what: str, ways_out: str) -> None:
    """Refuse work that needs more than the budget. `ways_out` is a sentence."""
    if n_bytes > (budget := memory_budget()):
        raise LimitError(
            f"{what} needs {byte_size(n_bytes)}, and the memory budget is {byte_size(budget)} "
            f"(OREBODY_MEMORY_MB sets it). {ways_out}"
        )
