"""`--scheduler`: a client for one command, on its own workers or on an existing cluster."""

import contextlib
import logging
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from multiprocessing import resource_tracker
from typing import Any

from orebody._base.errors import InputError
from orebody._base.extras import import_extra
from orebody._base.parallel.memory import memory_budget
from orebody._base.parallel.threads import thread_count

LOOPBACK = "127.0.0.1"

_CONNECT_SECONDS = 10
_LEAST_WORKER_BYTES = 600_000_000  # The libraries alone take about half of this.


@contextlib.contextmanager
def connected(scheduler: str, n_jobs: int | None = None) -> Iterator[Any]:
    """Make a client current: of new workers if `scheduler` is "local", or else of that address."""
    distributed = import_extra("distributed", "dask", "--scheduler")
    with contextlib.ExitStack() as stack:
        if scheduler == "local":
            scheduler = stack.enter_context(local_cluster(n_jobs))
        try:
            client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {scheduler!r} ({error}). Give an address such as "
                "tcp://host:8786, or 'local' to start workers on this machine."
            ) from None
        yield stack.enter_context(client)


@contextlib.contextmanager
def local_cluster(
    n_jobs: int | None = None, memory: int | None = None, **worker_options: Any
) -> Iterator[Any]:
    """Single-threaded worker processes that share `memory` and listen on loopback only."""
    import dask
    import distributed

    memory = memory or memory_budget()
    n_workers = max(1, min(thread_count(n_jobs), memory // _LEAST_WORKER_BYTES))
    settings = {
        "distributed.scheduler.http.routes": [],
        "distributed.worker.http.routes": [],
        "distributed.worker.profile.enabled": False,
        # By default a worker not back in 15 s is dropped; without any, a job waits for ever.
        "distributed.deploy.lost-worker-timeout": "30 days",
        "distributed.nanny.pre-spawn-environ.POLARS_MAX_THREADS": 1,
    }
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="orebody-"))
        stack.enter_context(dask.config.set({**settings, "temporary-directory": folder}))
        # A cluster that is half started cannot be stopped.
        with _ctrl_c_deferred(), _ctrl_c_kept_from_children():
            cluster = distributed.LocalCluster(
                n_workers=n_workers,
                threads_per_worker=1,
                memory_limit=max(memory // n_workers, _LEAST_WORKER_BYTES),
                host=LOOPBACK,
                dashboard_address=f"{LOOPBACK}:0",  # Dask always opens this port; it has no routes.
                scheduler_kwargs={"dashboard": False},
                silence_logs=logging.CRITICAL,
                preload=[__name__],
                **worker_options,
            )
            stack.enter_context(cluster)
        yield cluster


@contextlib.contextmanager
def _ctrl_c_deferred() -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    pressed: list[int] = []
    usual = signal.signal(signal.SIGINT, lambda number, _: pressed.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
        if pressed:
            signal.raise_signal(signal.SIGINT)


@contextlib.contextmanager
def _ctrl_c_kept_from_children() -> Iterator[None]:
    """New threads and processes inherit this mask, which covers a worker until `dask_setup`."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # Starting it later would lift the mask.
    usual = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, usual)


def dask_setup(worker: Any) -> None:
    """Runs in each new worker. Ctrl-C reaches them too, but it is the client that stops them."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
