"""Fuzzy c-means beside scikit-fuzzy, and Gaussian mixtures beside scikit-learn."""

import importlib
import warnings
from functools import partial

import numpy as np

import orebody as ob
from benchmarks.harness import Benchmark, Tool, close
from benchmarks.inputs import blobs

STEPS = 20


def _fuzzy(n, d, k, m, target):
    def start(x):
        return x[:k] * 0.9

    def ours(x):
        with warnings.catch_warnings(action="ignore"):
            return ob.FuzzyCMeans(k, m, start(x), STEPS, tol=0).fit(x).objective_

    def with_memberships(x):
        shares = ob.pairwise_distances(start(x), x) ** (-2 / (m - 1))
        return x.T, shares / shares.sum(0)

    def theirs(prepared):
        import skfuzzy

        return skfuzzy.cmeans(prepared[0], k, m, 0, STEPS, init=prepared[1])

    return Benchmark(
        f"Fuzzy c-means, {STEPS} steps: {n:,} x {d}, k={k}, m={m}",
        partial(blobs, n, d, k, 2.0),
        Tool("orebody", ours, lambda objective, _: objective),
        [
            Tool(
                "scikit-fuzzy", theirs, lambda r, _: (r[1] ** m * r[3] ** 2).sum(), with_memberships
            )
        ],
        close(1e-6),
        target,
    )


def _mixture(n, d, k, kind, target):
    def tool(name, module, **options):
        def run(x):
            precisions = np.ones((k, d)) if kind == "diag" else np.tile(np.eye(d), (k, 1, 1))
            start = {"weights_init": np.full(k, 1 / k), "means_init": x[:k]}
            model = importlib.import_module(module).GaussianMixture(
                k, covariance_type=kind, precisions_init=precisions, **start, **options
            )
            with warnings.catch_warnings(action="ignore"):
                return model.set_params(max_iter=STEPS, tol=0).fit(x)

        return Tool(name, run, lambda fit, x: fit.score(x))

    return Benchmark(
        f"Gaussian mixture, {STEPS} steps: {n:,} x {d}, k={k}, {kind}",
        partial(blobs, n, d, k),
        tool("orebody", "orebody"),
        [tool("scikit-learn", "sklearn.mixture", init_params="random_from_data")],
        close(1e-6),
        target,
    )


JOBS = [
    _fuzzy(200_000, 16, 16, 2, 10),
    _fuzzy(50_000, 5, 7, 1.5, None),
    _mixture(200_000, 16, 16, "full", 20),
    _mixture(200_000, 16, 16, "diag", 8),
    _mixture(20_000, 70, 5, "full", None),
    _mixture(500, 2, 3, "full", None),
]
