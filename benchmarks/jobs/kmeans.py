"""k-means beside scikit-learn, its Intel extension, faiss and SuperKMeans."""

import importlib
from functools import partial

import numpy as np

from benchmarks.harness import Benchmark, Tool, close, no_higher
from benchmarks.inputs import blobs, public_file

STEPS = 20


def _wsse(centres, x):
    """Every tool's centres are scored in the same way."""
    from sklearn.metrics import pairwise_distances_argmin_min

    rows, centres = x.astype(np.float64), np.asarray(centres, np.float64)
    return float((pairwise_distances_argmin_min(rows, centres)[1] ** 2).sum())


def _estimator(name, module, k, *, given, **options):
    def run(x):
        start = {"init": np.asarray(x[:k]), "max_iter": STEPS, "tol": 0} if given else {}
        return importlib.import_module(module).KMeans(k, **start, **options).fit(x).cluster_centers_

    return Tool(name, run, _wsse)


def _faiss(k):
    def run(x):
        import faiss

        model = faiss.Kmeans(x.shape[1], k, niter=STEPS, max_points_per_centroid=len(x))
        model.train(x, init_centroids=x[:k])
        return model.centroids

    return Tool("faiss", run, _wsse, prepare=lambda x: x.astype(np.float32))


def _steps(n, d, k, dtype, spread, target):
    peers = [
        _estimator("scikit-learn", "sklearn.cluster", k, given=True, n_init=1),
        _estimator("scikit-learn-intelex", "sklearnex.cluster", k, given=True, n_init=1),
        _faiss(k),
    ]
    overlap = ", overlapping" * (spread < 1)
    return Benchmark(
        f"k-means, {STEPS} steps: {n:,} x {d}, k={k}, {dtype}{overlap}",
        partial(blobs, n, d, k, spread, dtype),
        _estimator("orebody", "orebody", k, given=True),
        peers,
        no_higher(1e-3),
        target,
    )


def _default(name, data, k, *more_peers):
    peer = _estimator(
        "scikit-learn, n_init=10", "sklearn.cluster", k, given=False, n_init=10, random_state=0
    )
    ours = _estimator("orebody", "orebody", k, given=False)
    return Benchmark(
        f"k-means, default: {name}", data, ours, [peer, *more_peers], no_higher(1e-9), 3
    )


def _sipu(name):
    return np.loadtxt(public_file(f"sipu/{name}"), delimiter=",", skiprows=1)[:, :2].copy()


def _superkmeans(k):
    def run(x):
        from superkmeans import SuperKMeans

        return SuperKMeans(n_clusters=k, dimensionality=x.shape[1]).train(x)

    return Tool("SuperKMeans", run, _wsse)


def _embeddings(name, **options):
    return Benchmark(
        f"k-means, embeddings: 50,000 x 384, k=100, float32, {name}",
        partial(blobs, 50_000, 384, 100, 0.3, "float32"),
        _estimator("orebody", "orebody", 100, given=False, **options),
        [_superkmeans(100)],
        no_higher(1e-3),
    )


def _documents(n=100_000, words=20_000, topics=20):
    from scipy import sparse

    rng = np.random.default_rng(0)
    columns = (rng.zipf(1.3, (n, 40)) + rng.integers(topics, size=(n, 1)) * 997) % words
    offsets = np.arange(0, columns.size + 1, 40, dtype=np.int32)
    rows = sparse.csr_array((np.ones(columns.size), columns.ravel().astype(np.int32), offsets))
    rows.sum_duplicates()
    return rows


def _sparse_steps(name, module):
    def run(x):
        model = importlib.import_module(module).KMeans
        return model(20, init=x[:20].toarray(), n_init=1, max_iter=STEPS, tol=0).fit(x)

    return Tool(name, run, lambda fit, _: fit.inertia_)


def _placing(method, answer):
    def tool(name, module):
        def fitted(x):
            return importlib.import_module(module).KMeans(20, init=x[:20], n_init=1).fit(x[:20]), x

        return Tool(
            name,
            lambda pair: getattr(pair[0], method)(pair[1]),
            lambda found, _: answer(found),
            fitted,
        )

    return Benchmark(
        f"k-means, {method}: 500,000 x 16, k=20",
        partial(blobs, 500_000, 16, 20),
        tool("orebody", "orebody"),
        [tool("scikit-learn", "sklearn.cluster")],
        close(1e-9),
    )


def _other_metric(metric):
    return Benchmark(
        f"k-means, {STEPS} steps: 500,000 x 16, k=20, {metric}",
        partial(blobs, 500_000, 16, 20),
        _estimator("orebody", "orebody", 20, given=True, metric=metric),
    )


SHAPES = [
    (1_000_000, 2, 100, "float64"),
    (1_000_000, 16, 10, "float64"),
    (500_000, 32, 100, "float32"),
    (200_000, 128, 256, "float32"),
]
SIPU = {
    **{f"s{number}.csv": 15 for number in (1, 2, 3, 4)},
    "a1.csv": 20,
    "a2.csv": 35,
    "a3.csv": 50,
    "d31.csv": 31,
    "r15.csv": 15,
    "unbalance.csv": 8,
    "birch1.csv.gz": 100,
    "birch2.csv.gz": 100,
}

JOBS = [
    *(_steps(*shape, spread, 3) for spread in (1.0, 0.7) for shape in SHAPES),
    *(_steps(2000, 8, 5, "float64", spread, 2) for spread in (1.0, 0.7)),
    *map(_other_metric, ("cosine", "manhattan")),
    _placing("predict", np.bincount),
    _placing("transform", np.sum),
    _steps(300_000, 50, 30, "float64", 0.3, None),
    *(
        _default(f"{name.split('.')[0]}, k={k}", partial(_sipu, name), k)
        for name, k in SIPU.items()
    ),
    _default("1,000,000 x 10, k=12", partial(blobs, 1_000_000, 10, 12, 2.0), 12),
    _embeddings("the default"),
    # About the least effort that matches the WSSE of SuperKMeans, which fits a sample.
    _embeddings("5 steps from random rows", init="random", n_init=1, max_iter=5),
    Benchmark(
        f"k-means, {STEPS} steps: sparse 100,000 x 20,000, k=20",
        _documents,
        _sparse_steps("orebody", "orebody"),
        [_sparse_steps("scikit-learn", "sklearn.cluster")],
        no_higher(1e-3),
    ),
]
