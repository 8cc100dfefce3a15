"""Two single-threaded Dask workers, beside Spark MLlib and beside our own two threads.

Every tool starts with the rows in its own memory and its processes running.
`python -m benchmarks.footprint` measures memory and network traffic.
"""

import atexit
import contextlib
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import orebody as ob
from benchmarks import spark
from benchmarks.harness import Benchmark, Tool, close, no_higher
from benchmarks.inputs import blobs

Data = tuple[Any, Any]
_CHUNK_BYTES = 128_000_000  # Dask's default.


@functools.cache
def client() -> Any:
    from distributed import Client

    from orebody.distributed.runtime.connect import local_cluster

    stack = contextlib.ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(Client(stack.enter_context(local_cluster(2, 16_000_000_000))))


def _on_workers(data: Data) -> Data:
    import dask.array
    from distributed import wait

    x = data[0]
    rows = -(-len(x) // (2 * -(-x.nbytes // (2 * _CHUNK_BYTES))))
    workers = list(client().scheduler_info()["workers"])

    def spread(values: np.ndarray) -> Any:
        blocks = []
        for number, start in enumerate(range(0, len(x), rows)):
            block = values[start : start + rows]
            future = client().scatter(block, [workers[number % 2]], hash=False)
            blocks.append(dask.array.from_delayed(future, block.shape, block.dtype))
        # Arrays arrive unaligned, unlike those that workers load or compute themselves.
        whole = dask.array.concatenate(blocks).map_blocks(np.copy).persist()
        wait(whole)
        return whole

    return tuple(None if values is None else spread(values) for values in data)


def _groups(n: int, d: int, k: int) -> Callable[[], Data]:
    return lambda: (blobs(n, d, k, spread=0.5), None)


def _line(n: int, d: int) -> Callable[[], Data]:
    def data() -> Data:
        x = np.random.default_rng(0).standard_normal((n, d))
        return x, x @ np.arange(d) + 3 + np.random.default_rng(1).standard_normal(n)

    return data


def _ours(model: Callable[[], Any], answer: Callable[[Any, Data], Any]) -> tuple[Tool, Tool]:
    """A fit on the workers, and the same fit on this process's threads."""

    def fit(data: Data) -> Any:
        return model().fit(*data)

    return (
        Tool("orebody, 2 Dask workers", fit, answer, _on_workers),
        Tool("orebody, 2 threads", fit, answer),
    )


def _spark(module: str, name: str, answer: Callable[[Any, Data], Any], **options: Any) -> Tool:
    def fit(frame: Any) -> Any:
        import importlib

        return getattr(importlib.import_module(f"pyspark.ml.{module}"), name)(**options).fit(frame)

    return Tool("Spark MLlib, local[2]", fit, answer, lambda data: spark.cached_features(*data))


def _kmeans(k: int, steps: int, **options: Any) -> tuple[Tool, Tool]:
    model = functools.partial(ob.KMeans, k, max_iter=steps, tol=0, n_jobs=2, **options)
    return _ours(model, lambda fit, data: fit.inertia_)


def _mixture(k: int, steps: int) -> tuple[Tool, Tool]:
    model = functools.partial(ob.GaussianMixture, k, max_iter=steps, tol=0, n_jobs=2)
    return _ours(model, lambda fit, data: -fit.score(data[0]))


_FUZZY = _ours(
    functools.partial(ob.FuzzyCMeans, 10, m=1.2, max_iter=20, tol=0, n_jobs=2),
    lambda fit, data: fit.objective_,
)
_REGRESSION = _ours(
    functools.partial(ob.LinearRegression, n_jobs=2), lambda fit, data: fit.intercept_ + fit.coef_
)
_SPARK_KMEANS = _spark(
    "clustering", "KMeans", lambda fit, data: fit.summary.trainingCost, k=50, maxIter=20, tol=0
)
_SPARK_MIXTURE = _spark(
    "clustering",
    "GaussianMixture",
    lambda fit, data: -fit.summary.logLikelihood / len(data[0]),
    k=10,
    maxIter=10,
    tol=0,
)
_SPARK_REGRESSION = _spark(
    "regression",
    "LinearRegression",
    lambda fit, data: fit.intercept + fit.coefficients.toArray(),
    solver="normal",
)


def _beside_threads(name: str, data: Any, tools: tuple[Tool, Tool], agree: Any) -> Benchmark:
    return Benchmark(f"workers against threads, {name}", data, tools[0], tools[1:], agree, 1 / 1.5)


JOBS = [
    Benchmark(
        "k-means beside Spark, 20 steps: 1M x 20, k=50",
        _groups(1_000_000, 20, 50),
        _kmeans(50, 20)[0],
        [_SPARK_KMEANS],
        no_higher(1e-6),
        5,
    ),
    Benchmark(
        "mixture beside Spark, 10 steps: 500k x 10, k=10",
        _groups(500_000, 10, 10),
        _mixture(10, 10)[0],
        [_SPARK_MIXTURE],
        no_higher(1e-6),
        5,
    ),
    Benchmark(
        "regression beside Spark: 2M x 50",
        _line(2_000_000, 50),
        _REGRESSION[0],
        [_SPARK_REGRESSION],
        close(1e-8),
        5,
    ),
    _beside_threads(
        "k-means, 20 steps: 5M x 20, k=50",
        _groups(5_000_000, 20, 50),
        _kmeans(50, 20, init=blobs(50, 20, 50, spread=0.5)),
        close(1e-9),
    ),
    _beside_threads(
        "mixture, 10 steps: 5M x 10, k=10",
        _groups(5_000_000, 10, 10),
        _mixture(10, 10),
        close(1e-9),
    ),
    _beside_threads(
        "fuzzy c-means, 20 steps: 5M x 10, k=10", _groups(5_000_000, 10, 10), _FUZZY, close(1e-9)
    ),
    _beside_threads("regression: 2M x 100", _line(2_000_000, 100), _REGRESSION, close(1e-8)),
]
