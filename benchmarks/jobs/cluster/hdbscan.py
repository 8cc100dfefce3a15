"""HDBSCAN. Answers are compared on the length of the spanning tree, which no tie can change."""

from functools import partial

import orebody as ob
from benchmarks.harness import Benchmark, Tool, close
from benchmarks.inputs import blobs

MIN_CLUSTER_SIZE, MIN_SAMPLES = 50, 10
_OTHER_ROWS = MIN_SAMPLES - 1  # These peers do not count a row among its own neighbours.


def orebody(x):
    return ob.HDBSCAN(MIN_CLUSTER_SIZE, MIN_SAMPLES).fit(x)


def plscan(x):
    """Its own selection of clusters is not HDBSCAN's, but the work of building the tree is."""
    from fast_plscan import PLSCAN

    return PLSCAN(min_samples=_OTHER_ROWS, min_cluster_size=MIN_CLUSTER_SIZE).fit(x)


def fast_hdbscan(x):
    """Past 30 columns its tree is approximate, from pynndescent's neighbours."""
    from fast_hdbscan import HDBSCAN

    return HDBSCAN(min_cluster_size=MIN_CLUSTER_SIZE, min_samples=_OTHER_ROWS).fit(x)


def _compile_fast_hdbscan(x):
    """Compiling can outlast the harness's patience, and would then be reported as its time."""
    fast_hdbscan(x[:5000])
    return x


def _job(n, d):
    return Benchmark(
        f"HDBSCAN: {n // 1000}k x {d}",
        partial(blobs, n, d, 20, 3.0),
        Tool("orebody", orebody, lambda fit, _: fit.linkage_matrix_[:, 2].sum()),
        [
            Tool("fast_plscan", plscan, lambda fit, _: fit._minimum_spanning_tree.distance.sum()),
            Tool(
                "fast_hdbscan",
                fast_hdbscan,
                lambda fit, _: fit._min_spanning_tree[:, 2].sum(),
                _compile_fast_hdbscan,
            ),
        ],
        close(1e-4),
        5,
    )


JOBS = [_job(500_000, 2), _job(100_000, 8), _job(20_000, 64)]
