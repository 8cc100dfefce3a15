"""k-means, fuzzy c-means and Gaussian mixtures, at each size and in each form."""

import functools
import warnings
from dataclasses import replace

import numpy as np

import orebody as ob
from benchmarks.harness import Tool, close, no_higher
from benchmarks.jobs.cluster import kmeans
from benchmarks.jobs.cluster.mixtures import fuzzy_tools, mixture_tools
from benchmarks.sweeps import FORMS, SIZES, Sweep, points

K, STEPS = 6, 10
_SMALLER = (200_000,)
_plain = functools.cache(points)


def _steps(variant, data, *peers, k=K, **options):
    return Sweep(
        f"k-means, {STEPS} steps: {variant}",
        data,
        kmeans.stepping("orebody", k, STEPS),
        [kmeans.stepping(peer, k, STEPS) for peer in peers or ["scikit-learn"]],
        no_higher(1e-3),
        **options,
    )


def _cosine_cost(centres, x):
    return float((1 - (x @ centres.T).max(1) / np.linalg.norm(x, axis=1)).sum())


def _weighted(name):
    def weights(x):
        return 1.0 + np.arange(len(x)) % 5

    def run(given):
        x, start, own = given
        estimator = kmeans.model(name, K, init=start, n_init=1, max_iter=STEPS, tol=0)
        return estimator.fit(x, sample_weight=own).cluster_centers_

    return Tool(
        name,
        run,
        lambda centres, x: kmeans.wsse(centres, x, weights(x)),
        lambda x: (*kmeans.with_start(K, x), weights(x)),
    )


def _seeded(variant, data, ours, theirs, tolerance, most_rows=200_000, **options):
    peers = [
        replace(kmeans.seeded(name, K, **theirs), most_rows=most_rows)
        for name in ("scikit-learn", "scikit-learn-intelex")
    ]
    tool = kmeans.seeded("orebody", K, **ours)
    return Sweep(f"k-means, {variant}", data, tool, peers, no_higher(tolerance), **options)


def _transform():
    ours, *peers = (
        kmeans.placing(name, K, "transform", lambda distances: (distances**2).sum())
        for name in ("orebody", "scikit-learn", "scikit-learn-intelex")
    )
    return Sweep("k-means, transform: NumPy", _plain, ours, peers, close(1e-9))


def _soft(name, tools, data=_plain, **options):
    return Sweep(name, data, tools[0], tools[1:2], close(1e-4), _SMALLER, **options)


def _method_of(tool, method, answer):
    """A method of the model that `tool` fits to the first rows."""
    return Tool(
        tool.name,
        lambda pair: getattr(pair[0], method)(pair[1]),
        lambda found, _: answer(found),
        lambda x: (tool.run(points(2000)), x),
    )


def _mixture_method(method, answer):
    ours, peer = (_method_of(tool, method, answer) for tool in mixture_tools(K, "full", STEPS))
    return Sweep(f"Gaussian mixture, {method}: full", _plain, ours, [peer], close(1e-4))


def _default_mixtures():
    def theirs(x):
        from sklearn.mixture import GaussianMixture

        return GaussianMixture(K, tol=1e-5, max_iter=300, random_state=0).fit(x)

    def cost(fit, x):
        return -fit.score(x)

    ours = Tool("orebody", lambda x: ob.GaussianMixture(K).fit(x), cost)
    peer = Tool("scikit-learn, tol=1e-5", theirs, cost)
    return Sweep(
        "Gaussian mixture, default: NumPy", _plain, ours, [peer], no_higher(0.02), SIZES[:1]
    )


def _fuzzy_fit(x):
    with warnings.catch_warnings(action="ignore"):
        return ob.FuzzyCMeans(K).fit(x)


def _default_fuzzy():
    def theirs(x):
        import skfuzzy

        # Its error is the norm of all changes in membership; this is 1e-6 for each.
        return skfuzzy.cmeans(x.T, K, 2, 1e-6 * np.sqrt(K * len(x)), 300, seed=0)

    ours = Tool("orebody", _fuzzy_fit, lambda fit, _: fit.objective_)
    peer = Tool("scikit-fuzzy", theirs, lambda found, _: found[4][-1])
    # Each takes one start of its own, and may end in another local optimum.
    return Sweep("Fuzzy c-means, default: NumPy", _plain, ours, [peer], no_higher(1e-4), SIZES[:1])


SWEEPS = [
    _steps("NumPy", _plain, "scikit-learn", "scikit-learn-intelex", growth=True),
    *(
        _steps(form, data, sizes=_SMALLER if form in ("wide", "lists") else SIZES[1:])
        for form, data in FORMS.items()
        if form != "NumPy"
    ),
    _steps("k=40", _plain, k=40),
    _steps("sparse", kmeans.documents, sizes=_SMALLER, growth=True),
    Sweep(
        f"k-means, {STEPS} steps: cosine",
        _plain,
        replace(kmeans.stepping("orebody", K, STEPS, metric="cosine"), answer=_cosine_cost),
        [replace(kmeans.faiss_stepping(K, STEPS, spherical=True), answer=_cosine_cost)],
        no_higher(1e-3),
    ),
    Sweep(
        f"k-means, {STEPS} steps: manhattan",
        _plain,
        kmeans.stepping("orebody", K, STEPS, metric="manhattan"),
        growth=True,
    ),
    Sweep(
        f"k-means, {STEPS} steps: sample weights",
        _plain,
        _weighted("orebody"),
        [_weighted("scikit-learn")],
        no_higher(1e-3),
    ),
    _seeded("default: NumPy", _plain, {}, {"n_init": 10}, 1e-5, 10**6, growth=True),
    _seeded("default: wide", FORMS["wide"], {}, {"n_init": 10}, 1e-5, sizes=_SMALLER),
    # Single starts end in different local optima, so their costs agree only roughly.
    _seeded("one k-means++ start: NumPy", _plain, {"n_init": 1}, {"n_init": 1}, 0.1, 10**6),
    _transform(),
    _soft(f"Fuzzy c-means, {STEPS} steps: NumPy", fuzzy_tools(K, 2, STEPS), growth=True),
    _soft(f"Fuzzy c-means, {STEPS} steps: m=1.4", fuzzy_tools(K, 1.4, STEPS)),
    _default_fuzzy(),
    *(
        _soft(
            f"Gaussian mixture, {STEPS} steps: {kind}",
            mixture_tools(K, kind, STEPS),
            growth=kind == "full",
        )
        for kind in ("full", "tied", "diag", "spherical")
    ),
    _default_mixtures(),
    _mixture_method("predict_proba", lambda shares: shares.sum(0)),
    _mixture_method("score", float),
]
