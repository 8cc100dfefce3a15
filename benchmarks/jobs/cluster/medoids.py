"""k-medoids from points, beside FasterPAM. Our total distance must be no higher."""

import numpy as np

import orebody as ob
from benchmarks.harness import Benchmark, Tool, no_higher
from benchmarks.inputs import blobs
from benchmarks.jobs.cluster.quality import gower_by_numpy, mixed_table


def _job(n, d, k, metric="euclidean", spread=1.0, method="auto", target=None):
    def ours(x):
        return ob.KMedoids(k, metric, method).fit(x)

    def peer(x):
        import kmedoids
        from sklearn.metrics import pairwise_distances

        matrix = gower_by_numpy(x) if metric == "gower" else pairwise_distances(x, metric=metric)
        if method == "pam":
            return kmedoids.fastpam1(matrix, k, init="build")
        return kmedoids.fasterpam(matrix, k, random_state=0)

    def data():
        x = blobs(n, d, k, spread)
        return mixed_table(x) if metric == "gower" else x

    name = "kmedoids FastPAM1" if method == "pam" else "kmedoids FasterPAM"
    return Benchmark(
        f"k-medoids ({method}): {n:,} x {d}, k={k}, {metric}, spread {spread:g}",
        data,
        Tool("orebody", ours, lambda model, _: model.inertia_),
        [Tool(name, peer, lambda result, _: np.float64(result.loss))] if n <= 20_000 else [],
        no_higher(1e-7),  # The peer's distances come from dot products.
        target,
    )


JOBS = [
    _job(10_000, 16, 10, target=5),
    _job(10_000, 16, 100, target=5),
    _job(10_000, 16, 10, spread=0.7, target=5),
    _job(10_000, 16, 100, spread=0.7, target=5),
    _job(10_000, 16, 10, "manhattan"),
    _job(10_000, 16, 10, "cosine"),
    _job(5_000, 16, 10, "gower"),
    _job(10_000, 2, 50, spread=3),
    _job(5_000, 128, 20),
    _job(2_000, 8, 5),
    _job(5_000, 16, 10, method="pam"),
    _job(1_000_000, 16, 10),
]
