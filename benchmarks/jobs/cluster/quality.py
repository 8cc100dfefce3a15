"""Silhouettes and matrices of distances, beside scikit-learn; and choosing k."""

import numpy as np
import polars as pl

import orebody as ob
from benchmarks.harness import Benchmark, Tool, close
from benchmarks.inputs import blobs


def mixed_table(x):
    """The same rows with every fourth column as a category."""
    words = np.array(["low", "middle", "high"])
    return pl.DataFrame(
        {
            f"c{index}": values if index % 4 else words[np.digitize(values, [-0.5, 0.5])]
            for index, values in enumerate(x.T)
        }
    )


def gower_by_numpy(table):
    """Gower's distances, for peers that lack them, from SciPy's Manhattan and Hamming."""
    from scipy.spatial.distance import pdist, squareform

    numbers = table.select(pl.col(pl.Float64)).to_numpy()
    codes = table.select(pl.col(pl.String).rank("dense")).to_numpy()
    summed = pdist(numbers / np.ptp(numbers, axis=0), "cityblock")
    return squareform((summed + codes.shape[1] * pdist(codes, "hamming")) / table.width)


def as_it_is(result, _):
    return result


def _silhouette(n, d, k, metric="euclidean", target=None):
    def data():
        x = blobs(n, d, k)
        labels = ob.pairwise_distances(x, x[:k]).argmin(axis=1)
        return mixed_table(x) if metric == "gower" else x, labels

    def peer(data):
        from sklearn.metrics import silhouette_score

        x, labels = data
        if metric == "gower":
            return silhouette_score(gower_by_numpy(x), labels, metric="precomputed")
        return silhouette_score(x, labels, metric=metric)

    return Benchmark(
        f"Exact silhouette: {n:,} x {d}, k={k}, {metric}",
        data,
        Tool("orebody", lambda data: ob.silhouette_score(*data, metric), as_it_is),
        [Tool("scikit-learn", peer, as_it_is)],
        close(1e-7),
        target,
    )


def _distances(n, d, metric):
    def peer(x):
        from sklearn.metrics import pairwise_distances

        return pairwise_distances(x, metric=metric)

    def total(matrix, _):
        return matrix.sum()

    return Benchmark(
        f"All distances: {n:,} x {d}, {metric}",
        lambda: blobs(n, d, 10),
        Tool("orebody", lambda x: ob.pairwise_distances(x, metric=metric), total),
        [Tool("scikit-learn", peer, total)],
        close(1e-9),
    )


JOBS = [
    _silhouette(30_000, 16, 10, target=10),
    _silhouette(15_000, 16, 10, "manhattan"),
    _silhouette(15_000, 16, 10, "cosine"),
    _silhouette(10_000, 16, 10, "gower"),
    _silhouette(15_000, 2, 100),
    _silhouette(10_000, 256, 10),
    _silhouette(1_000, 8, 5),
    _distances(5_000, 16, "euclidean"),
    _distances(5_000, 16, "manhattan"),
    _distances(5_000, 256, "euclidean"),
    Benchmark(
        "Choosing k from 2 to 10: 1,000,000 x 20",
        lambda: blobs(1_000_000, 20, 6),
        Tool("orebody", lambda x: ob.choose_k(x), lambda choice, _: choice.k),
    ),
]
