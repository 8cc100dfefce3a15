"""Least squares, and the full inference table."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

import orebody as ob
from benchmarks.harness import Benchmark, Tool, close, no_higher


def problem(n: int, p: int, noise: float = 1.0) -> tuple[Any, np.ndarray]:
    rng = np.random.default_rng(0)
    x = rng.standard_normal((n, p))
    return x, x @ rng.standard_normal(p) + 3 + noise * rng.standard_normal(n)


def _changed(n: int, p: int, change: Callable[[np.ndarray], Any]) -> Callable[[], Any]:
    def data() -> tuple[Any, np.ndarray]:
        x, y = problem(n, p)
        return change(x), y

    return data


def correlated(x: np.ndarray) -> np.ndarray:
    x[:, 1:] += 1e4 * x[:, :1]
    return x


def sparse_problem(n: int, p: int, per_row: int) -> tuple[Any, np.ndarray]:
    from scipy.sparse import random_array

    rng = np.random.default_rng(0)
    x = random_array((n, p), density=per_row / p, format="csr", rng=rng)
    return x, x @ rng.standard_normal(p) + rng.standard_normal(n)


def estimates_of(model: Any) -> np.ndarray:
    return np.r_[model.intercept_, model.coef_].astype(np.float64)


def unexplained(estimates: np.ndarray, data: Any) -> float:
    """The residuals' length as a share of the target's, plus 1 so that exact fits compare equal."""
    x, y = data
    return 1 + float(np.linalg.norm(y - x @ estimates[1:] - estimates[0]) / np.linalg.norm(y))


def _ours(data: Any) -> np.ndarray:
    return estimates_of(ob.LinearRegression().fit(*data))


def _intelex(data: Any) -> np.ndarray:
    from sklearnex.linear_model import LinearRegression

    return estimates_of(LinearRegression().fit(*data))


def _scikit_learn(data: Any) -> np.ndarray:
    from sklearn.linear_model import LinearRegression

    return estimates_of(LinearRegression().fit(*data))


def _normal_equations(data: Any) -> np.ndarray:
    """The quickest form: the means are taken out of the sums, so the data are not copied."""
    x, y = data
    x_mean, y_mean = np.ones(len(x), x.dtype) @ x / len(x), y.mean()
    products = x.T @ x - len(x) * np.outer(x_mean, x_mean)
    slopes = np.linalg.solve(products, (y - y_mean).astype(x.dtype) @ x)
    return np.r_[y_mean - x_mean @ slopes, slopes]


OURS = Tool("orebody", _ours, unexplained)
INTELEX = Tool("scikit-learn-intelex", _intelex, unexplained)
SCIKIT_LEARN = Tool("scikit-learn", _scikit_learn, unexplained)
NUMPY = Tool("NumPy normal equations", _normal_equations, unexplained)
_ALL = (INTELEX, NUMPY, SCIKIT_LEARN)


def _fit(name: str, data: Callable[[], Any], peers: Any, target: float | None = None) -> Benchmark:
    return Benchmark(f"Least squares: {name}", data, OURS, peers, no_higher(1e-12), target)


def _frame(n: int, p: int) -> Any:
    import pandas as pd

    x, y = problem(n, p)
    return pd.DataFrame(x).add_prefix("x").assign(y=y)


def our_table(frame: Any) -> np.ndarray:
    result = ob.regress(frame, "y")
    tests, robust = result.coefficients, result.robust_coefficients
    columns = tests["std_error"], tests["low"], robust["std_error"], result.vif["vif"]
    return np.concatenate([*columns, [result.adjusted_r_squared, result.loo_rmse]])


def statsmodels_table(frame: Any) -> np.ndarray:
    import statsmodels.api as sm

    x = frame.drop(columns="y").to_numpy()
    fit = sm.OLS(frame["y"].to_numpy(), sm.add_constant(x)).fit()
    # From the fit's own covariance; variance_inflation_factor would refit once for each column.
    inflation = fit.normalized_cov_params.diagonal()[1:] * x.var(axis=0) * len(x)
    columns = fit.bse, fit.conf_int()[:, 0], fit.HC3_se, inflation
    return np.concatenate([*columns, [fit.rsquared_adj, np.sqrt(fit.het_scale.mean())]])


OUR_TABLE = Tool("orebody", our_table, lambda figures, _: figures)
STATSMODELS_TABLE = Tool("statsmodels", statsmodels_table, lambda figures, _: figures)


def _inference(name: str, n: int, p: int) -> Benchmark:
    return Benchmark(
        f"Inference table with HC3, VIF and leave-one-out error: {name}",
        functools.partial(_frame, n, p),
        OUR_TABLE,
        [STATSMODELS_TABLE],
        close(1e-7),
    )


JOBS = [
    _fit("2M x 50", lambda: problem(2_000_000, 50), _ALL, 2),
    _fit("10M x 4", lambda: problem(10_000_000, 4), _ALL, 2),
    _fit("100k x 400", lambda: problem(100_000, 400), _ALL, 1),
    _fit("1M x 20, no noise", lambda: problem(1_000_000, 20, noise=0), _ALL),
    _fit("1M x 20, column-major", _changed(1_000_000, 20, np.asfortranarray), _ALL),
    _fit("1M x 20, float32", _changed(1_000_000, 20, np.float32), _ALL),
    _fit("1M x 20, nearly collinear", _changed(1_000_000, 20, correlated), _ALL),
    _fit("20k x 1,500", lambda: problem(20_000, 1_500), _ALL),
    _fit("10k x 10", lambda: problem(10_000, 10), _ALL),
    _fit("100 x 3", lambda: problem(100, 3), _ALL),
    _fit("500 x 5,000", lambda: problem(500, 5_000), [SCIKIT_LEARN]),
    _fit("sparse 500k x 100, 5 a row", lambda: sparse_problem(500_000, 100, 5), [SCIKIT_LEARN]),
    _fit(
        "sparse 200k x 5,000, 10 a row", lambda: sparse_problem(200_000, 5_000, 10), [SCIKIT_LEARN]
    ),
    _inference("1M x 20", 1_000_000, 20),
    _inference("10k x 10", 10_000, 10),
]
