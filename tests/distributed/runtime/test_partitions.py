import _thread
import os
import subprocess
import sys
import threading
import time

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client

from orebody import InputError
from orebody._base.checks import whole_number
from orebody._base.parallel.threads import STOP, Job
from orebody.distributed.runtime import on_cluster, workers
from orebody.distributed.runtime.connect import local_cluster
from orebody.distributed.runtime.lazy import lazy_parts


def parts_of(sources):
    return lazy_parts(sources, Job("Testing"))


def test_results_come_in_order(engine):
    parts = parts_of(range(1, 12)).map(np.arange).map_each(np.multiply, range(11))
    expected = [int(np.arange(n + 1).sum() * n) for n in range(11)]
    assert parts.collect(np.sum) == expected
    assert parts.keep().map(np.negative).collect(np.sum) == [-total for total in expected]
    assert parts.only([9, 3]).collect(np.sum) == [expected[9], expected[3]]
    assert parts.only([]).collect(np.sum) == []


def test_regrouping_gives_each_group_its_piece_of_every_part(engine):
    groups = parts_of([3, 6, 9]).map(np.arange).regroup(np.split, 3, 3).map(np.concatenate)
    expected = [[0, 0, 1, 0, 1, 2], [1, 2, 3, 3, 4, 5], [2, 4, 5, 6, 7, 8]]
    assert groups.collect(np.ndarray.tolist) == groups.keep().collect(list) == expected


def test_parts_pair_up_by_position(engine):
    pairs = parts_of([1, 2, 3]).keep().map(np.negative).beside(parts_of("abc"))
    assert pairs.collect(tuple) == [(-1, "a"), (-2, "b"), (-3, "c")]


def test_kept_parts_are_made_once(engine):
    fresh = parts_of([16] * 5).map(os.urandom)
    assert fresh.collect(bytes.hex) != fresh.collect(bytes.hex)
    kept = fresh.keep()
    assert kept.collect(bytes.hex) == kept.collect(bytes.hex)


def test_kept_parts_past_the_budget_come_back_from_disk(small_budget):
    kept = parts_of([100_000] * 8).map(np.random.default_rng().random).keep()
    first, second = kept.collect(np.asarray), kept.collect(np.asarray)
    assert np.array_equal(first, second)
    assert not any(a is b for a, b in zip(first, second, strict=True))


def test_an_input_error_in_a_part_reaches_the_caller(engine):
    with pytest.raises(InputError, match="bad=0"):
        parts_of(["bad"] * 3).map(whole_number, 0).keep().collect(str)


@pytest.mark.parametrize(
    "work",
    [
        lambda parts, spin: parts.collect(spin),
        lambda parts, spin: parts.keep().collect(spin),
        lambda parts, spin: parts.map(spin).keep(),
        lambda parts, spin: parts.regroup(spin, 2).collect(len),
    ],
    ids=["pass", "pass over held parts", "holding", "shuffle"],
)
def test_ctrl_c_cancels_waiting_tasks_and_stops_running_jobs(work, client, tmp_path):
    def spin(number):
        (tmp_path / f"started{number}").touch()
        with Job("Spinning", 1) as job:

            def until_stopped():
                while not job.signal[STOP]:
                    time.sleep(0.01)
                (tmp_path / f"stopped{number}").touch()

            job.run(until_stopped)

    def interrupt():
        while len(list(tmp_path.glob("started*"))) < 2:
            time.sleep(0.01)
        _thread.interrupt_main()

    spin.__module__ = "__main__"  # So that it travels by value.
    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt) as raised:
        work(parts_of(range(20)), spin)
    assert raised.tb  # Like a notebook, this keeps the interrupted frames and their futures alive.
    assert parts_of(range(4)).collect(abs) == [0, 1, 2, 3]  # The workers are free again.
    assert 2 <= len(list(tmp_path.glob("started*"))) <= 4
    assert list(tmp_path.glob("stopped*"))


def test_own_workers_listen_on_loopback_only(client):
    import psutil

    processes = [psutil.Process(), *map(psutil.Process, client.run(os.getpid).values())]
    listening = [c for p in processes for c in p.net_connections() if c.status == "LISTEN"]
    assert len(listening) >= 3
    assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}


def test_a_worker_that_is_slow_to_restart_is_waited_for():
    hasty = dask.config.set({"distributed.deploy.lost-worker-timeout": "1ms"})
    with hasty, local_cluster(1) as cluster, Client(cluster) as client:
        (first,) = client.run(os.getpid).values()
        os.kill(first, 9)
        assert client.submit(os.getpid).result(timeout=120) != first


def test_a_job_ends_when_its_last_worker_is_gone_for_good(monkeypatch):
    monkeypatch.setattr(on_cluster, "_WORKER_CHECK_SECONDS", 0.1)
    monkeypatch.setattr(workers, "_WORKER_WAIT_SECONDS", 0.1)
    with local_cluster(1) as cluster, Client(cluster):
        assert parts_of([0.3]).collect(time.sleep) == [None]  # A slow task alone is waited for.
        parts = parts_of([1, 1])
        cluster.scale(0)
        with pytest.raises(InputError, match="no workers"):
            parts.collect(time.sleep)


def test_streaming_files_imports_no_dask(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n1,2\n3,4\n")
    script = (
        "import sys; from orebody.distributed.data.table import open_parts\n"
        f"assert open_parts({str(tmp_path / '*.csv')!r}).height == 2\n"
        "assert 'dask' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("shuffled", [False, True], ids=["centred", "shuffled"])
def test_a_streamed_frame_computes_a_shared_ancestor_once(shuffled, small_budget):
    reads = []

    def read(number):
        reads.append(number)
        return pd.DataFrame({"x": np.arange(number, 36_000, 12.0)})

    frame = dd.from_delayed([dask.delayed(read)(n) for n in range(12)], meta={"x": float})
    frame = frame.shuffle("x") if shuffled else frame - frame.mean()
    parts = parts_of(frame.to_delayed())
    for _ in range(2):
        values = np.sort(pd.concat(parts.gather())["x"])
        assert np.array_equal(values, np.arange(36_000) - (0 if shuffled else 17_999.5))
    assert sorted(reads) == list(range(12))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("sys.modules['orebody'] = None", "cannot import orebody"),
        ("orebody.__version__ = '0.0.1'", "has orebody 0.0.1"),
    ],
)
def test_a_worker_without_this_version_is_refused(change, cause, client):
    client.run(exec, f"import sys, orebody; sys.real = orebody, orebody.__version__; {change}", {})
    try:
        with pytest.raises(InputError, match=f"worker at .* {cause}"):
            parts_of([1]).gather()
    finally:
        undo = "import sys; m, m.__version__ = sys.real; sys.modules['orebody'] = m"
        client.run(exec, undo, {})
