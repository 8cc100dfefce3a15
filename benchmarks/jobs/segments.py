"""`orebody cluster` as a whole process, beside scikit-learn."""

import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

import orebody as ob
from benchmarks.harness import Benchmark, Tool, run_python
from orebody.workflow.samples import customers

_SCRIPT = """
import sys
import polars as pl
from sklearn.cluster import KMeans
from sklearn.preprocessing import StandardScaler

table = pl.read_csv(sys.argv[1])
scaled = StandardScaler().fit_transform(table.to_numpy())
labels = KMeans(int(sys.argv[3]), n_init=10, random_state=0).fit_predict(scaled)
table.with_columns(cluster=labels).write_csv(sys.argv[2])
"""


class Planted(NamedTuple):
    file: Path
    truth: np.ndarray
    folder: tempfile.TemporaryDirectory


def saved(table, truth):
    folder = tempfile.TemporaryDirectory()
    table.write_csv(file := Path(folder.name, "table.csv"), float_precision=4)
    return Planted(file, truth, folder)


def numbers(n, d, k):
    rng = np.random.default_rng(0)
    truth = rng.integers(k, size=n)
    return saved(pl.DataFrame(2 * rng.normal(size=(k, d))[truth] + rng.normal(size=(n, d))), truth)


def _mixed(n):
    """The demo's customers, with more numbers, amounts and categories, half of them noise."""
    (table, truth), rng = customers(n), np.random.default_rng(1)
    more = {f"score_{j}": rng.normal(rng.normal(size=4)[truth] * (j % 2)) for j in range(6)}
    more |= {
        f"amount_{j}": rng.lognormal(3 + rng.normal(size=4)[truth] * (j % 2)) for j in range(4)
    }
    more |= {
        f"kind_{j}": pl.Series(list("abcde")).gather(rng.integers(5, size=n)) for j in range(3)
    }
    return saved(table.hstack(pl.DataFrame(more)), truth)


def agreement(labels, planted):
    from sklearn.metrics import adjusted_rand_score

    return adjusted_rand_score(planted.truth, labels)


def _process(name, *arguments):
    return Tool(
        name,
        partial(run_python, [*map(str, arguments)]),
        lambda text, planted: agreement(pl.read_csv(text, columns=["cluster"])["cluster"], planted),
        prepare=lambda planted: planted.file,
    )


def cluster_command(*options):
    return _process("orebody", "-m", "orebody", "cluster", "{source}", "--out", "{out}", *options)


def _fit_alone(prepared):
    from sklearn.cluster import KMeans

    return KMeans(prepared.k, n_init=10, random_state=0).fit_predict(prepared.run.points.rows)


def as_good(ours, theirs):
    return ours >= theirs - 0.005


def script(k):
    return _process("Polars and scikit-learn", "-c", _SCRIPT, "{source}", "{out}", k)


def _against_script(n, d, k, target):
    return Benchmark(
        f"orebody cluster, file to file: {n:,} x {d}, k={k}",
        partial(numbers, n, d, k),
        cluster_command("--k", k, "--method", "kmeans"),
        [script(k)],
        as_good,
        target,
    )


JOBS = [
    _against_script(1_000_000, 10, 12, 3),
    _against_script(1000, 4, 3, None),
    Benchmark(
        "orebody cluster, CSV to labels and report with k chosen: 1,000,000 x 20, mixed",
        partial(_mixed, 1_000_000),
        cluster_command("--report", "report.html"),
        [
            Tool(
                "scikit-learn, the fit alone",
                _fit_alone,
                agreement,
                prepare=lambda planted: ob.segment(planted.file),
            )
        ],
        as_good,
        1,
    ),
]
