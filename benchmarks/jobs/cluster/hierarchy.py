"""AGNES and DIANA. Trees are compared by their sorted heights."""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import orebody as ob
from benchmarks.harness import Benchmark, Tool, close
from benchmarks.inputs import blobs

_R_DIANA = """
x <- as.matrix(read.table(commandArgs(TRUE)[1]))
seconds <- system.time(tree <- cluster::diana(x, keep.diss = FALSE))[["elapsed"]]
cat(sprintf("%.17g", c(seconds, tree$height)))
"""


def heights(matrix, _):
    return np.sort(matrix[:, 2])


def fastcluster_tool(method, metric):
    def run(x):
        import fastcluster

        by_table = method in ("average", "complete")
        return (fastcluster.linkage if by_table else fastcluster.linkage_vector)(x, method, metric)

    return Tool("fastcluster", run, heights)


def _quitefastmst(x):
    import quitefastmst

    x = np.asarray(x)
    return quitefastmst.mst_euclid(x if x.dtype.kind == "f" else x.astype(float))


def _r_diana(x):
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(path := Path(folder) / "rows.txt", x)
        done = subprocess.run(["Rscript", "-e", _R_DIANA, path], capture_output=True, check=True)
    return np.array(done.stdout.split(), float)


QUITEFASTMST = Tool("quitefastmst", _quitefastmst, lambda tree, _: np.sort(tree[0]))
R_DIANA = Tool("R cluster", _r_diana, lambda out, _: np.sort(out[1:]), own_clock=lambda out: out[0])


def _shape(n, d, spread):
    return f"{n // 1000}k x {d}, spread {spread:g}"


def _agnes(method, n, d, spread=3.0, metric="euclidean", target=None, peers=True):
    rivals = [fastcluster_tool(method, metric)] if peers and n <= 50_000 else []
    if method == "single" and metric == "euclidean":
        rivals.append(QUITEFASTMST)
    return Benchmark(
        f"{method.capitalize()} linkage, {metric}: {_shape(n, d, spread)}",
        partial(blobs, n, d, 20, spread),
        Tool("orebody", lambda x: ob.linkage(x, method, metric), heights),
        rivals,
        close(1e-9),
        target,
    )


def _diana(n, d, spread=3.0, target=None):
    return Benchmark(
        f"DIANA: {_shape(n, d, spread)}",
        partial(blobs, n, d, 20, spread),
        Tool("orebody", lambda x: ob.DivisiveClustering().fit(x).linkage_matrix_, heights),
        [R_DIANA] if target else [],
        close(1e-9),
        target,
    )


def mixed_table(n):
    import polars as pl

    x = blobs(n, 12, 20, 3.0)
    numbers = {f"number {i}": x[:, i] for i in range(8)}
    kinds = {f"kind {i}": np.digitize(x[:, i], [-2, 0, 2]).astype(str) for i in range(8, 12)}
    return pl.DataFrame(numbers | kinds)


def _gower(method):
    return Benchmark(
        f"{method.capitalize()} linkage, gower: 15k x 12",
        partial(mixed_table, 15_000),
        Tool("orebody", lambda table: ob.linkage(table, method, "gower"), heights),
    )


_TARGETS = [
    ("single", 20_000, 16, 5),
    ("single", 200_000, 2, 5),
    ("average", 15_000, 16, 5),
    ("average", 8_000, 50, 5),
    ("complete", 15_000, 16, 5),
    ("ward", 20_000, 16, 5),
    ("centroid", 20_000, 16, 5),
]

JOBS = [
    *(_agnes(m, n, d, spread, target=t) for m, n, d, t in _TARGETS for spread in (3.0, 0.7)),
    _diana(2_000, 16, target=100),
    _diana(20_000, 16),
    _agnes("ward", 500_000, 2),
    _agnes("ward", 500_000, 3),
    _agnes("medoid", 20_000, 16, peers=False),
    *(
        _agnes(method, 15_000, 16, metric=metric)
        for method in ("single", "average")
        for metric in ("cityblock", "cosine")
    ),
    _gower("single"),
    _gower("average"),
]
