"""What a cluster's workers have, and whether they can run this orebody."""

import contextlib
import operator
import pkgutil
import weakref
from typing import NamedTuple

import distributed

import orebody
from orebody._base.errors import InputError
from orebody._base.parallel.memory import memory_budget

_WORKER_WAIT_SECONDS = 120

_checked: weakref.WeakKeyDictionary[distributed.Client, set[str]] = weakref.WeakKeyDictionary()


class Capacity(NamedTuple):
    """What the workers have between them."""

    threads: int
    memory: int
    least_for_a_thread: int


def capacity(client: distributed.Client) -> Capacity:
    """Waits until there is a worker, and refuses any that lacks this version of orebody."""
    if not (workers := client.scheduler_info(n_workers=-1)["workers"]):
        with contextlib.suppress(TimeoutError):
            client.wait_for_workers(1, _WORKER_WAIT_SECONDS)
        if not (workers := client.scheduler_info(n_workers=-1)["workers"]):
            raise InputError("The Dask cluster has no workers. Start some with `dask worker`.")
    if _checked.get(client) != set(workers):
        _require_same_version(client)
        _checked[client] = set(workers)
    limits = [worker["memory_limit"] or memory_budget() for worker in workers.values()]
    threads = [worker["nthreads"] for worker in workers.values()]
    return Capacity(sum(threads), sum(limits), min(map(operator.floordiv, limits, threads)))


def _require_same_version(client: distributed.Client) -> None:
    # The question is a function of the standard library, which any process can unpickle.
    question = pkgutil.resolve_name, "orebody:__version__"
    answers = client.run(*question, on_error="return")
    versions = {f"worker at {address}": answer for address, answer in answers.items()}
    try:
        versions["scheduler"] = client.run_on_scheduler(*question)
    except ImportError as error:
        versions["scheduler"] = error
    for who, version in versions.items():
        if isinstance(version, str | ImportError) and version != orebody.__version__:
            fault = "cannot import orebody"
            if isinstance(version, str):
                fault = f"has orebody {version}"
            raise InputError(
                f"The Dask {who} {fault}. Install orebody {orebody.__version__}, as here, for the "
                "scheduler and every worker."
            )
