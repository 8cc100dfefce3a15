import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

# The first example of a property may wait for the compiler, so there is no deadline.
settings.register_profile(
    "orebody",
    deadline=None,
    derandomize=True,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("orebody")
os.environ.setdefault("OREBODY_COMPILERS", "1")  # Tests that run side by side fill the cores.


@pytest.fixture(scope="session", autouse=True)
def _ctrl_c_is_heard():
    """A shell's background job ignores it, and the tests of Ctrl-C would wait for ever."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets and their answers."""
    if not os.environ.get("OREBODY_DATA"):
        pytest.skip("OREBODY_DATA is not set")
    return Path(os.environ["OREBODY_DATA"])


@pytest.fixture(scope="session")
def pattern_answers(data_dir):
    return json.loads((data_dir / "patterns" / "answers.json").read_text())


@pytest.fixture(scope="session")
def r_records(data_dir):
    """`r_records("pam")` lists R's answers for one method."""
    records = json.loads((data_dir / "r-answers.json").read_text())

    def of_method(method):
        found = [record for record in records if record["method"] == method]
        assert found
        return found

    return of_method


@pytest.fixture(scope="session")
def r_matrix(data_dir):
    """`r_matrix(record)` is the numeric matrix that R was given."""
    import pandas as pd

    def of_record(record):
        x = pd.read_csv(data_dir / record["data"])[record["columns"]].dropna().to_numpy(float)
        return (x - x.mean(0)) / x.std(0, ddof=1) if record["params"].get("standardize") else x

    return of_record


@pytest.fixture(scope="session")
def r_input(data_dir, r_matrix):
    """`r_input(record)` is what R was given, which may be a table of mixed types."""
    from orebody import MixedTable

    def of_record(record):
        types = record["params"].get("types")
        return MixedTable(data_dir / record["data"], types) if types else r_matrix(record)

    return of_record


@pytest.fixture
def command(capsys):
    """`command("rules", path, "--json")` runs orebody here; it has `status`, `out` and `err`."""
    from orebody.cli.main import run

    def call(*arguments):
        status = run([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return call


@pytest.fixture(scope="session")
def browser():
    """Headless Chromium, from PATH."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="session")
def postgres_url():
    """The URL, with a password, of a PostgreSQL server that is started on localhost."""
    found = [shutil.which("initdb"), *Path("/usr/lib/postgresql").glob("*/bin/initdb")]
    if not (initdb := next(filter(None, found), None)):
        pytest.skip("PostgreSQL is not installed")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    user = "nobody" if os.geteuid() == 0 else None  # The server refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:

        def call(program, *arguments):
            command = [Path(initdb).resolve().with_name(program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, capture_output=True)

        Path(folder, "password").write_text("sesame-1234")
        for path in (folder, Path(folder, "password")) if user else ():
            shutil.chown(path, user)
        call(
            "initdb",
            "-U",
            "ann",
            "--pwfile=password",
            "-A",
            "scram-sha-256",
            "-N",
            "-E",
            "UTF8",
            "--no-locale",
        )
        call("pg_ctl", "start", "-w", "-l", "log", "-o", f"-F -h 127.0.0.1 -p {port} -k ''")
        try:
            yield f"postgresql://ann:sesame-1234@127.0.0.1:{port}/postgres"
        finally:
            call("pg_ctl", "stop", "-m", "immediate")


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """Two worker processes on loopback. They start with a cold kernel cache, and share it."""
    from orebody.distributed.runtime.connect import local_cluster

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
