import os

import pytest

from orebody.distributed.runtime.connect import local_cluster


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """Two worker processes on loopback. They start with a cold kernel cache, and share it."""
    cache = os.environ.get("OREBODY_WORKER_CACHE") or str(tmp_path_factory.mktemp("kernels"))
    with local_cluster(2, 4_000_000_000, env={"OREBODY_CACHE_DIR": cache}) as started:
        yield started


@pytest.fixture
def client(cluster):
    from distributed import Client

    with Client(cluster) as connected:
        yield connected


@pytest.fixture(params=["streamed", "cluster"])
def engine(request):
    """Runs a test with no Dask client, and again with one."""
    if request.param == "cluster":
        request.getfixturevalue("client")
    return request.param


@pytest.fixture
def small_budget(monkeypatch):
    """A budget of 1 MB, which cuts files into parts of about 20 kB."""
    monkeypatch.setenv("OREBODY_MEMORY_MB", "1")
