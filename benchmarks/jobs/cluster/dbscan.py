"""DBSCAN. Answers are compared on cores and noise, since peers differ on contested borders."""

from functools import partial

import numpy as np

import orebody as ob
from benchmarks.harness import Benchmark, Tool, same
from benchmarks.inputs import blobs

MIN_SAMPLES = 10
_MOST_PACKAGE_COLUMNS = 20


def cores_and_noise(labels, cores, x):
    """For each core, the first core of its cluster; -1 for noise and -2 for borders."""
    answer = np.where(labels < 0, -1, -2)
    _, firsts, clusters = np.unique(labels[cores], return_index=True, return_inverse=True)
    answer[cores] = firsts[clusters]
    return answer, x


def of_estimator(model, x):
    return cores_and_noise(model.labels_, model.core_sample_indices_, x)


def scikit_learn(eps, metric, x):
    from sklearn.cluster import DBSCAN

    n_jobs = -1 if len(x) > 1000 else None  # Starting its threads takes longer than a small fit.
    return DBSCAN(eps, min_samples=MIN_SAMPLES, metric=metric, n_jobs=n_jobs).fit(x)


def package(eps, x):
    from dbscan import DBSCAN

    return DBSCAN(x, eps, MIN_SAMPLES)


def agree(eps, metric, ours, theirs):
    """The dbscan package misses a few cores in three dimensions, so scikit-learn judges."""
    answer, x = ours
    return same(answer, theirs[0]) or same(answer, of_estimator(scikit_learn(eps, metric, x), x)[0])


def _job(n, d, eps, spread=3.0, metric="euclidean", target=None):
    peers = []
    if metric == "euclidean" and d <= _MOST_PACKAGE_COLUMNS and eps != "auto":
        peers.append(
            Tool("dbscan package", partial(package, eps), lambda out, x: cores_and_noise(*out, x))
        )
    if (d > 3 or metric != "euclidean") and eps != "auto":
        peers.append(Tool("scikit-learn", partial(scikit_learn, eps, metric), of_estimator))
    rows = f"{n // 10**6}M" if n >= 10**6 else f"{n // 1000}k"
    scale = 0.05 if metric == "haversine" else 1.0
    return Benchmark(
        f"DBSCAN, {metric}: {rows} x {d}, eps {eps}, spread {spread:g}",
        lambda: scale * blobs(n, d, 20, spread),
        Tool("orebody", lambda x: ob.DBSCAN(eps, MIN_SAMPLES, metric).fit(x), of_estimator),
        peers,
        partial(agree, eps, metric),
        target,
    )


_TARGETS = [
    (1_000_000, 2, 0.03, 5),
    (1_000_000, 3, 0.15, 5),
    (200_000, 8, 1.3, 5),
    (50_000, 64, 9, 5),
]

JOBS = [
    *(_job(n, d, eps, spread, target=t) for n, d, eps, t in _TARGETS for spread in (3.0, 0.7)),
    _job(1_000_000, 2, 0.5, target=5),
    _job(10_000_000, 2, 0.01),
    _job(1_000_000, 2, "auto"),
    _job(50_000, 8, 3.5, metric="manhattan"),
    _job(30_000, 32, 0.06, metric="cosine"),
    _job(200_000, 2, 0.003, metric="haversine"),
]
