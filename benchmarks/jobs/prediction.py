"""Logistic regression, a category with many levels, and tuning."""

import functools
from typing import Any

import numpy as np
import polars as pl

import orebody as ob
from benchmarks.harness import Benchmark, Tool, no_higher
from benchmarks.jobs.regression import estimates_of


def outcomes(n: int, p: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    x = rng.standard_normal((n, p))
    log_odds = x @ rng.standard_normal(p) * 2 / p**0.5 - 1
    return x, (log_odds > rng.logistic(size=n)).astype(np.int64)


def _log_loss(model: Any, data: Any) -> float:
    x, y = data
    slopes, intercept = np.ravel(model.coef_), np.ravel(model.intercept_)
    return float(np.logaddexp(0, (1 - 2 * y) * (x @ slopes + intercept)).mean())


def _intelex(data: Any) -> Any:
    from sklearnex.linear_model import LogisticRegression

    return LogisticRegression(C=1e12, tol=1e-7).fit(*data)


def _scikit_learn(data: Any) -> Any:
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(C=np.inf, tol=1e-7).fit(*data)


def _glum(data: Any) -> Any:
    from glum import GeneralizedLinearRegressor

    return GeneralizedLinearRegressor(family="binomial", alpha=0, gradient_tol=1e-7).fit(*data)


def _logistic(name: str, n: int, p: int, target: float) -> Benchmark:
    ours = Tool("orebody", lambda data: ob.LogisticRegression(C=np.inf).fit(*data), _log_loss)
    runs = {"scikit-learn-intelex": _intelex, "scikit-learn": _scikit_learn, "glum": _glum}
    peers = [Tool(peer, run, _log_loss) for peer, run in runs.items()]
    data = functools.partial(outcomes, n, p)
    return Benchmark(f"Logistic regression: {name}", data, ours, peers, no_higher(1e-12), target)


def _levels(name: str, codes: np.ndarray) -> pl.Series:
    return pl.Series(name, [f"{name} {code}" for code in range(codes.max() + 1)]).gather(codes)


def stores(n: int, n_stores: int = 900) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    x, store = rng.normal(50, 10, (n, 5)), rng.integers(n_stores, size=n)
    y = x @ rng.normal(size=5) + rng.normal(0, 5, n_stores)[store] + rng.normal(size=n)
    return pl.DataFrame(x).with_columns(_levels("store", store), y=y)


def _fixed_effects(table: pl.DataFrame) -> np.ndarray:
    from glum import GeneralizedLinearRegressor

    frame = table.drop("y").cast({"store": pl.Categorical}).to_pandas()
    model = GeneralizedLinearRegressor(alpha=0, drop_first=True).fit(frame, table["y"].to_numpy())
    return estimates_of(model)[1:6]


def mixed(n: int, seed: int = 0) -> pl.DataFrame:
    """Twenty numbers and ten categories; some bend, some act in pairs and some do nothing."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 20))
    codes = [rng.integers(k, size=n) for k in (2, 2, 3, 4, 5, 8, 12, 20, 30, 50)]
    y = x[:, :8].sum(axis=1) / 2 + np.sin(2 * x[:, 8]) + np.abs(x[:, 9]) + (x[:, 10] > 1)
    y += x[:, 0] * x[:, 11] + codes[0] * x[:, 1] + sum(np.cos(own) for own in codes[2::2])
    x[:, 4:8] = np.exp(x[:, 4:8])
    x[rng.random(n) < 0.05, 2] = np.nan
    levels = (_levels(f"kind {place}", own) for place, own in enumerate(codes))
    return pl.DataFrame(x).with_columns(*levels, y=y + rng.normal(size=n))


def _for_boosting(table: pl.DataFrame) -> tuple[Any, np.ndarray]:
    frame = table.drop("y").to_pandas()
    return frame.astype({name: "category" for name in frame if "kind" in name}), table[
        "y"
    ].to_numpy()


def _boosted(data: Any) -> Any:
    from sklearn.ensemble import HistGradientBoostingRegressor
    from sklearn.model_selection import cross_val_score

    model = HistGradientBoostingRegressor(random_state=0)
    cross_val_score(model, *data, cv=5)
    return model.fit(*data)


_TUNED = Tool(
    "orebody",
    lambda table: ob.regress(table, "y", tune=True),
    lambda result, _: 1 - result.score(mixed(20_000, seed=1))["r_squared"],
)
_BOOSTED = Tool(
    "HistGradientBoosting, five folds and a fit",
    _boosted,
    lambda model, _: 1 - model.score(*_for_boosting(mixed(20_000, seed=1))),
    _for_boosting,
)

JOBS = [
    _logistic("2M x 50", 2_000_000, 50, 4),
    _logistic("5M x 5", 5_000_000, 5, 4),
    _logistic("200k x 300", 200_000, 300, 2),
    Benchmark(
        "regress: 1M rows, a category of 900 values",
        functools.partial(stores, 1_000_000),
        Tool("orebody", lambda t: ob.regress(t, "y").coefficients, lambda c, _: c["estimate"][1:6]),
        [Tool("glum, with no standard errors", _fixed_effects, lambda slopes, _: slopes)],
        lambda ours, theirs: bool(np.allclose(ours, theirs, atol=1e-5)),
    ),
    Benchmark(
        "regress, tuned: 100k x 30, mixed",
        functools.partial(mixed, 100_000),
        _TUNED,
        [_BOOSTED],
        no_higher(0),
        2,
    ),
]
