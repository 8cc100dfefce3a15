"""A container's limits, as proclimits reports them, bound the budget and the threads."""

import proclimits
import pytest

from orebody._base import cores
from orebody._base.parallel import memory, threads


@pytest.fixture(autouse=True)
def asked_afresh(monkeypatch):
    monkeypatch.delenv("OREBODY_MEMORY_MB", raising=False)
    monkeypatch.setattr(memory, "_machine_bytes", memory._machine_bytes.__wrapped__)
    monkeypatch.setattr(cores, "_quota", cores._quota.__wrapped__)


def test_the_budget_is_half_of_a_containers_memory(monkeypatch):
    limit = proclimits.MemoryBudget(limit=300_000_000, used=0, available=300_000_000)
    monkeypatch.setattr(proclimits, "get_memory_budget", lambda: limit)
    assert memory.memory_budget() == 150_000_000


def test_a_cpu_quota_bounds_the_default_threads_only(monkeypatch):
    monkeypatch.setattr(proclimits, "get_cpu_limit", lambda: 0.5)
    assert (threads.thread_count(None), threads.thread_count(3)) == (1, 3)


def test_a_dask_task_gives_its_jobs_one_thread():
    with threads.single_threaded():
        assert threads.thread_count(4) == 1
    assert threads.thread_count(4) == 4
