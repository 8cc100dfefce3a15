"""How many cores this process can keep busy."""

import functools
import math
import os

import proclimits


@functools.cache  # Asking takes as long as a small job.
def _quota() -> float:
    return proclimits.get_cpu_limit() or math.inf


def usable_cores() -> int:
    """Those that it may run on, or fewer if a container or control group limits its time."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min(cores or 1, _quota()))
