"""Fuzzy c-means beside scikit-fuzzy, and Gaussian mixtures beside scikit-learn."""

import importlib
import warnings
from functools import partial

import numpy as np

import orebody as ob
from benchmarks.harness import Benchmark, Tool, close
from benchmarks.inputs import blobs

STEPS = 20


def fuzzy_tools(k, m, steps=STEPS):
    """orebody and scikit-fuzzy, from the same start."""

    def start(x):
        return np.asarray(x[:k]) * 0.9

    def ours(x):
        with warnings.catch_warnings(action="ignore"):
            return ob.FuzzyCMeans(k, m, start(x), steps, tol=0).fit(x).objective_

    def with_memberships(x):
        shares = ob.pairwise_distances(start(x), x) ** (-2 / (m - 1))
        return np.asarray(x).T, shares / shares.sum(0)

    def theirs(prepared):
        import skfuzzy

        return skfuzzy.cmeans(prepared[0], k, m, 0, steps, init=prepared[1])

    return (
        Tool("orebody", ours, lambda objective, _: objective),
        Tool("scikit-fuzzy", theirs, lambda r, _: (r[1] ** m * r[3] ** 2).sum(), with_memberships),
    )


def mixture_tools(k, kind, steps=STEPS):
    """orebody and scikit-learn, from the same start."""

    def tool(name, module, **options):
        def run(x):
            means = np.asarray(x[:k])
            eye = np.eye(means.shape[1])
            precisions = {
                "full": np.tile(eye, (k, 1, 1)),
                "tied": eye,
                "diag": np.ones(means.shape),
                "spherical": np.ones(k),
            }[kind]
            start = {"weights_init": np.full(k, 1 / k), "means_init": means}
            model = importlib.import_module(module).GaussianMixture(
                k, covariance_type=kind, precisions_init=precisions, **start, **options
            )
            with warnings.catch_warnings(action="ignore"):
                return model.set_params(max_iter=steps, tol=0).fit(x)

        return Tool(name, run, lambda fit, x: fit.score(x))

    peer = tool("scikit-learn", "sklearn.mixture", init_params="random_from_data")
    return tool("orebody", "orebody"), peer


def _fuzzy(n, d, k, m, target):
    ours, peer = fuzzy_tools(k, m)
    name = f"Fuzzy c-means, {STEPS} steps: {n:,} x {d}, k={k}, m={m}"
    return Benchmark(name, partial(blobs, n, d, k, 2.0), ours, [peer], close(1e-6), target)


def _mixture(n, d, k, kind, target):
    ours, peer = mixture_tools(k, kind)
    name = f"Gaussian mixture, {STEPS} steps: {n:,} x {d}, k={k}, {kind}"
    return Benchmark(name, partial(blobs, n, d, k), ours, [peer], close(1e-6), target)


JOBS = [
    _fuzzy(200_000, 16, 16, 2, 10),
    _fuzzy(50_000, 5, 7, 1.5, None),
    _mixture(200_000, 16, 16, "full", 20),
    _mixture(200_000, 16, 16, "diag", 8),
    _mixture(20_000, 70, 5, "full", None),
    _mixture(500, 2, 3, "full", None),
]
