"""Memory and network traffic of runs in parts: `python -m benchmarks.footprint memory|traffic`.

`memory` writes 4.8 GB of Parquet to a temporary folder. Peaks are read from Linux's /proc.
"""

import argparse
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import orebody as ob
from benchmarks.inputs import blobs
from orebody.distributed.runtime.connect import local_cluster

_LIMIT = 1_200_000_000  # For both workers together, and as the budget when streaming.
_COLUMNS, _FILE_ROWS = 20, 1_000_000
_CENTRES = blobs(10, _COLUMNS, 10, spread=3)


def _peak_mb() -> int:
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 // 10**6


def _write_files(folder: Path) -> int:
    count = -(-4 * _LIMIT // (8 * _COLUMNS * _FILE_ROWS))
    for number in range(count):
        rng = np.random.default_rng(number)
        rows = _CENTRES[rng.integers(10, size=_FILE_ROWS)] + rng.random((_FILE_ROWS, _COLUMNS))
        frame, path = pl.DataFrame(rows, orient="row"), folder / f"{number:03}.parquet"
        frame.write_parquet(path, compression="uncompressed", row_group_size=50_000)
    return count * _FILE_ROWS


def _fit_files(files: Path) -> str:
    means = ob.KMeans(10, max_iter=5).fit(files)
    line = ob.regress(files, "column_0")
    return f"inertia {means.inertia_:.10g}, R² {line.r_squared:.10g} on {line.n_rows:,} rows"


def _streamed(files: Path) -> str:
    os.environ["OREBODY_MEMORY_MB"] = str(_LIMIT // 10**6)
    return f"streamed: {_fit_files(files)}\n  peak {_peak_mb()} MB"


def _on_workers(files: Path) -> str:
    from distributed import Client

    with local_cluster(2, _LIMIT) as cluster, Client(cluster) as client:
        before, answers = client.run(os.getpid), _fit_files(files)
        assert client.run(os.getpid) == before, "a worker was restarted"
        peaks = list(client.run(_peak_mb).values())
    return f"2 workers: {answers}\n  peaks {peaks} MB; client and scheduler {_peak_mb()} MB"


def memory() -> None:
    """k-means and regression on four times the limit, each way in a fresh process."""
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    with tempfile.TemporaryDirectory() as folder:
        n_rows = _write_files(Path(folder))
        print(f"{8 * _COLUMNS * n_rows / 1e9:.1f} GB of values, limit {_LIMIT / 1e9:.1f} GB")
        for run in (_on_workers, _streamed):
            with ProcessPoolExecutor(1, get_context("spawn")) as process:
                print(process.submit(run, Path(folder, "*.parquet")).result(), flush=True)


def _bytes_sent() -> int:
    """What Dask has written to this process's sockets since the first call."""
    from distributed.comm.tcp import TCP

    if not hasattr(TCP, "sent"):
        TCP.sent, write = 0, TCP.write

        async def counting(*args: Any, **options: Any) -> int:
            n_bytes = await write(*args, **options)
            TCP.sent += n_bytes
            return n_bytes

        TCP.write = counting
    return TCP.sent


def traffic() -> None:
    """Bytes between client, scheduler and workers, from fits that differ only in their steps."""
    import dask.array
    from distributed import Client, wait

    def sent(fit: Callable[..., Any], *args: Any) -> int:
        before = _bytes_sent() + sum(client.run(_bytes_sent).values())
        fit(*args)
        return _bytes_sent() + sum(client.run(_bytes_sent).values()) - before

    start = np.random.default_rng(0).random((50, _COLUMNS))
    models = {
        "k-means, k=50": lambda steps: ob.KMeans(50, start, max_iter=steps, tol=0),
        "fuzzy c-means, k=10": lambda steps: ob.FuzzyCMeans(10, 1.1, start[:10], steps, tol=0),
        "mixture, k=10": lambda steps: ob.GaussianMixture(10, max_iter=steps, tol=0),
    }
    with local_cluster(2) as cluster, Client(cluster) as client:
        for rows in (5_000, 50_000):
            x = dask.array.random.default_rng(0).random((8 * rows, _COLUMNS), chunks=(rows, -1))
            print(f"8 parts of {rows:,} x {_COLUMNS}: bytes for each part in each step")
            for name, model in models.items():
                model(1).fit(x)
                few, many = (sent(model(steps).fit, x) for steps in (2, 12))
                print(f"  {name:<22}{(many - few) // 80:>10,}")
            wait(x := x.persist())
            ob.LinearRegression().fit(x, y := x.map_blocks(np.max, 1, drop_axis=1))
            whole = sent(ob.LinearRegression().fit, x, y)
            print(f"  {'regression, whole fit':<22}{whole // 8:>10,}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.footprint", description=__doc__)
    parser.add_argument("measure", choices=["memory", "traffic"])
    {"memory": memory, "traffic": traffic}[parser.parse_args().measure]()
