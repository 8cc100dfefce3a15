"""k-means beside scikit-learn, its Intel extension, faiss and SuperKMeans."""

import importlib
from functools import partial

import numpy as np

from benchmarks.harness import Benchmark, Tool, close, no_higher
from benchmarks.inputs import blobs, public_file

STEPS = 20
MODULES = {
    "orebody": "orebody",
    "scikit-learn": "sklearn.cluster",
    "scikit-learn-intelex": "sklearnex.cluster",
}


def wsse(centres, x, weights=None):
    """Every tool's centres are scored in the same way."""
    from sklearn.metrics import pairwise_distances_argmin_min

    rows = x if hasattr(x, "tocsr") else np.ascontiguousarray(x, np.float64)
    costs = pairwise_distances_argmin_min(rows, np.asarray(centres, np.float64))[1] ** 2
    return float(costs.sum() if weights is None else costs @ weights)


def with_start(k, x):
    """The rows, and the first `k` distinct ones as starting centres."""
    head = x[:k].toarray() if hasattr(x, "tocsr") else np.asarray(x[: 20 * k])
    return x, head[np.sort(np.unique(head, axis=0, return_index=True)[1])[:k]]


def model(name, *arguments, **options):
    return importlib.import_module(MODULES[name]).KMeans(*arguments, **options)


def stepping(name, k, steps=STEPS, **options):
    def run(given):
        estimator = model(name, k, init=given[1], n_init=1, max_iter=steps, tol=0, **options)
        return estimator.fit(given[0]).cluster_centers_

    return Tool(name, run, wsse, partial(with_start, k))


def seeded(name, k, **options):
    label = name + ", n_init=10" * (options.get("n_init") == 10)
    return Tool(
        label, lambda x: model(name, k, random_state=0, **options).fit(x).cluster_centers_, wsse
    )


def faiss_stepping(k, steps=STEPS, spherical=False):
    def run(given):
        import faiss

        x, start = given
        if spherical:
            x, start = x.copy(), start.copy()
            faiss.normalize_L2(x)
            faiss.normalize_L2(start)
        limits = {"min_points_per_centroid": 1, "max_points_per_centroid": len(x)}
        fit = faiss.Kmeans(x.shape[1], k, niter=steps, spherical=spherical, **limits)
        fit.train(x, init_centroids=start)
        return fit.centroids

    return Tool("faiss", run, wsse, lambda x: with_start(k, x.astype(np.float32)))


def placing(name, k, method, answer):
    """A method of a model whose centres are the first `k` rows."""

    def fitted(x):
        twice = x[np.arange(2 * k) % k]  # Intel's extension needs more rows than clusters.
        return model(name, k, init=with_start(k, x)[1], n_init=1).fit(twice), x

    return Tool(
        name, lambda pair: getattr(pair[0], method)(pair[1]), lambda found, _: answer(found), fitted
    )


def _steps(n, d, k, dtype, spread, target):
    overlap = ", overlapping" * (spread < 1)
    return Benchmark(
        f"k-means, {STEPS} steps: {n:,} x {d}, k={k}, {dtype}{overlap}",
        partial(blobs, n, d, k, spread, dtype),
        stepping("orebody", k),
        [stepping("scikit-learn", k), stepping("scikit-learn-intelex", k), faiss_stepping(k)],
        no_higher(1e-3),
        target,
    )


def _default(name, data, k):
    peer = seeded("scikit-learn", k, n_init=10)
    return Benchmark(
        f"k-means, default: {name}", data, seeded("orebody", k), [peer], no_higher(1e-9), 5
    )


def _sipu(name):
    return np.loadtxt(public_file(f"sipu/{name}"), delimiter=",", skiprows=1)[:, :2].copy()


def _superkmeans(k):
    def run(x):
        from superkmeans import SuperKMeans

        return SuperKMeans(n_clusters=k, dimensionality=x.shape[1]).train(x)

    return Tool("SuperKMeans", run, wsse)


def _embeddings(name, **options):
    return Benchmark(
        f"k-means, embeddings: 50,000 x 384, k=100, float32, {name}",
        partial(blobs, 50_000, 384, 100, 0.3, "float32"),
        seeded("orebody", 100, **options),
        [_superkmeans(100)],
        no_higher(1e-3),
    )


def documents(n=100_000, words=20_000, topics=20):
    from scipy import sparse

    rng = np.random.default_rng(0)
    columns = (rng.zipf(1.3, (n, 40)) + rng.integers(topics, size=(n, 1)) * 997) % words
    offsets = np.arange(0, columns.size + 1, 40, dtype=np.int32)
    rows = sparse.csr_array((np.ones(columns.size), columns.ravel().astype(np.int32), offsets))
    rows.sum_duplicates()
    return rows


def _placing(method, answer):
    return Benchmark(
        f"k-means, {method}: 500,000 x 16, k=20",
        partial(blobs, 500_000, 16, 20),
        placing("orebody", 20, method, answer),
        [placing("scikit-learn", 20, method, answer)],
        close(1e-9),
    )


def _other_metric(metric):
    return Benchmark(
        f"k-means, {STEPS} steps: 500,000 x 16, k=20, {metric}",
        partial(blobs, 500_000, 16, 20),
        stepping("orebody", 20, metric=metric),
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
    *(_steps(*shape, spread, 5) for spread in (1.0, 0.7) for shape in SHAPES),
    *(_steps(2000, 8, 5, "float64", spread, None) for spread in (1.0, 0.7)),
    *map(_other_metric, ("cosine", "manhattan")),
    _placing("predict", np.bincount),
    _placing("transform", np.sum),
    _steps(300_000, 50, 30, "float64", 0.3, 5),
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
        documents,
        stepping("orebody", 20),
        [stepping("scikit-learn", 20)],
        no_higher(1e-3),
    ),
]
