"""`--scheduler local`, as a shell runs it."""

import contextlib
import os
import signal
import subprocess
import sys
import time

import numpy as np
import polars as pl
import psutil
import pytest


@pytest.fixture
def started(tmp_path):
    for number in range(3):
        x = np.random.default_rng(number).normal(size=500)
        pl.DataFrame({"x": x, "y": 2 * x + x**2}).write_csv(tmp_path / f"{number}.csv")

    def start(*options):
        arguments = ["regress", "*.csv", "--scheduler", "local", "--n-jobs", "1", *options]
        return psutil.Popen(
            [sys.executable, "-m", "orebody", *arguments],
            cwd=tmp_path,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    return start


def workers_of(process):
    while process.poll() is None:
        children = process.children()
        if any(c.status == "ESTABLISHED" for child in children for c in child.net_connections()):
            return children
        time.sleep(0.02)
    raise AssertionError(process.communicate())


def starting_workers_of(process):
    """The children, once a worker's Python is running but long before Dask is loaded in it."""
    while process.poll() is None:
        children = process.children()
        with contextlib.suppress(psutil.NoSuchProcess):
            workers = [child for child in children if "spawn_main" in " ".join(child.cmdline())]
            if any(sum(worker.cpu_times()[:2]) > 0.02 for worker in workers):
                return children
        time.sleep(0.005)
    raise AssertionError(process.communicate())


def assert_stopped(children):
    _, alive = psutil.wait_procs(children, timeout=30)
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in alive)


def test_own_workers_run_the_command_quietly_and_stop(started):
    process = started("--target", "y")
    children = workers_of(process)
    out, err = process.communicate()
    assert (process.returncode, err) == (0, "")
    assert "1,500 rows" in out
    assert_stopped(children)


@pytest.mark.skipif(os.name != "posix", reason="sends a POSIX signal")
@pytest.mark.parametrize("children_of", [starting_workers_of, workers_of])
def test_ctrl_c_stops_the_command_and_its_workers(started, tmp_path, children_of):
    process = started("--target", "y", "--out", "scored.parquet")
    children = children_of(process)
    for member in (process, *children):  # As a terminal does.
        member.send_signal(signal.SIGINT)
    _, err = process.communicate()
    assert (process.returncode, err) == (130, "orebody: interrupted\n")
    assert_stopped(children)
    assert len(list(tmp_path.iterdir())) == 3
