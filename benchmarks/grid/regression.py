"""`LinearRegression` and `regress`, varied one thing at a time."""

import functools
import importlib
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import orebody as ob
from benchmarks.harness import Tool, close, no_higher
from benchmarks.jobs.regression import (
    INTELEX,
    NUMPY,
    NUMPY_BESIDE,
    OUR_TABLE,
    OURS,
    SCIKIT_LEARN,
    STATSMODELS_TABLE,
    correlated,
    sparse_problem,
)
from benchmarks.sweeps import FORMS, SIZES, Sweep, points

_MODULES = {
    "orebody": "orebody",
    "scikit-learn-intelex": "sklearnex.linear_model",
    "scikit-learn": "sklearn.linear_model",
}
_folder = functools.cache(tempfile.TemporaryDirectory)


def _path(name: str) -> Path:
    return Path(_folder().name, name)


def _as_is(result: Any, _: Any) -> Any:
    return result


def _alike(ours: Any, theirs: Any) -> bool:
    return bool(np.allclose(ours, theirs, rtol=1e-6, atol=1e-8))


def _with_target(x: Any, *more: int, noise: float = 1.0) -> tuple[Any, np.ndarray]:
    rng, rows = np.random.default_rng(1), np.asarray(x)
    y = rows @ rng.normal(size=(rows.shape[1], *more)) + 3
    return x, y + noise * rng.normal(size=y.shape)


def _form(name: str) -> Callable[[int], Any]:
    return lambda n: _with_target(FORMS[name](n))


def _plain(n: int) -> tuple[Any, np.ndarray]:
    return _with_target(points(n))


def _repeated_column(n: int) -> tuple[Any, np.ndarray]:
    x = points(n)
    x[:, -1] = x[:, 0] + x[:, 1]
    return _with_target(x)


def _fit(variant: str, data: Callable[[int], Any], peers: Sequence[Tool], **options: Any) -> Sweep:
    return Sweep(f"Least squares: {variant}", data, OURS, peers, no_higher(1e-12), **options)


def _array_fits(variant: str, data: Callable[[int], Any], growth: bool = False) -> list[Sweep]:
    """As in `jobs`, bare normal equations are shown at 100 rows and are a rival above that."""
    return [
        _fit(variant, data, [INTELEX, SCIKIT_LEARN, NUMPY_BESIDE], sizes=SIZES[:1]),
        _fit(variant, data, [INTELEX, NUMPY], sizes=SIZES[1:], growth=growth),
    ]


def _estimator(library: str, **options: Any) -> Any:
    return importlib.import_module(_MODULES[library]).LinearRegression(**options)


def _fit_with(variant: str, data: Callable[[int], Any], **options: Any) -> Sweep:
    def tool(library: str) -> Tool:
        return Tool(library, lambda data: _estimator(library, **options).fit(*data).coef_, _as_is)

    ours, *peers = map(tool, _MODULES)
    return Sweep(f"Least squares: {variant}", data, ours, peers, _alike)


def _after_fit(name: str, data: Callable[[int], Any], use: Callable[..., Any]) -> Sweep:
    def tool(library: str) -> Tool:
        def fitted(data: Any) -> Any:
            return _estimator(library).fit(*data), *data

        return Tool(library, lambda state: use(*state), _as_is, fitted)

    ours, *peers = map(tool, _MODULES)
    return Sweep(name, data, ours, peers, _alike)


def _predict(form: str) -> Sweep:
    return _after_fit(f"Linear predict: {form}", _form(form), lambda model, x, _: model.predict(x))


def _ols(x: Any, y: Any) -> Any:
    import statsmodels.api as sm

    return sm.OLS(np.asarray(y), sm.add_constant(x, has_constant="add")).fit()


def _table(n: int, d: int = 7) -> pl.DataFrame:
    x, y = _with_target(points(n, d))
    return pl.DataFrame({f"x{index}": column for index, column in enumerate(x.T)} | {"y": y})


def _with_categories(n: int) -> Any:
    rng = np.random.default_rng(2)
    zones, plans = rng.permutation(n) % 12, rng.permutation(n) % 3
    zone, plan = pl.Series([f"zone {c}" for c in "abcdefghijkl"]), pl.Series(["a", "b", "c"])
    y = pl.col("y") + pl.Series(zones / 4 + plans)
    return _table(n).with_columns(y, zone=zone.gather(zones), plan=plan.gather(plans)).to_pandas()


def _with_gaps(n: int) -> Any:
    frame = _table(n).to_pandas()
    return frame.mask(np.random.default_rng(3).random(frame.shape) < 0.02)


def _csv(n: int) -> Path:
    _table(n).write_csv(path := _path("table.csv"), float_precision=5)
    return path


def _split(frame: Any) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(frame, pl.DataFrame):
        return frame.drop("y").to_numpy(), frame["y"].to_numpy()
    return frame.drop(columns="y").to_numpy(), frame["y"].to_numpy()


def _split_dummies(frame: Any) -> tuple[np.ndarray, np.ndarray]:
    import pandas as pd

    return _split(pd.get_dummies(frame, drop_first=True, dtype=float))


def _split_powers(frame: Any) -> tuple[np.ndarray, np.ndarray]:
    x, y = _split(frame)
    return np.stack([x, x * x], axis=2).reshape(len(x), -1), y


def _coefficients(
    variant: str,
    data: Callable[[int], Any],
    split: Callable[[Any], Any] = _split,
    degree: int = 1,
    **options: Any,
) -> Sweep:
    """`split` is what a user of statsmodels does to get its matrix and target."""

    def theirs(table: Any) -> np.ndarray:
        fit = _ols(*split(table))
        return np.column_stack([fit.params, fit.bse, fit.tvalues, fit.pvalues, fit.conf_int()])

    ours = Tool(
        "orebody",
        lambda table: ob.regress(table, "y", degree=degree).coefficients,
        lambda frame, _: frame.drop("term").to_numpy(),
    )
    peers = [Tool("statsmodels", theirs, _as_is)]
    return Sweep(f"regress, coefficient table: {variant}", data, ours, peers, _alike, **options)


def _regressed(table: Any) -> tuple[Any, Any]:
    return ob.regress(table, "y"), table


def _intervals(
    variant: str, data: Callable[[int], Any], split: Callable[[Any], Any] = _split
) -> Sweep:
    def theirs(state: Any) -> np.ndarray:
        fit, (x, _) = state[0], split(state[1])
        found = fit.get_prediction(np.column_stack([np.ones(len(x)), x]))
        return np.column_stack([found.predicted_mean, found.conf_int(obs=True)])

    ours = Tool(
        "orebody",
        lambda state: state[0].predict(state[1]),
        lambda frame, _: frame.drop("reason").to_numpy(),
        _regressed,
    )
    peers = [Tool("statsmodels", theirs, _as_is, lambda table: (_ols(*split(table)), table))]
    return Sweep(f"regress, predict with intervals: {variant}", data, ours, peers, _alike)


def _our_reload(state: Any) -> Any:
    state[0].save(path := _path("model.orebody"))
    return ob.load(path)


def _their_reload(fit: Any) -> Any:
    import statsmodels.api as sm

    fit.save(path := str(_path("model.pickle")))
    return sm.load(path)


def _without_rows(table: Any) -> Any:
    """A saved orebody model holds no rows either."""
    fit = _ols(*_split(table))
    fit.remove_data()
    return fit


def _pandas(n: int) -> Any:
    return _table(n).to_pandas()


_SKLEARNS = [INTELEX, SCIKIT_LEARN]
_ARRAYS = ("Fortran order", "float32", "skewed", "wide")

SWEEPS = [
    *_array_fits("NumPy", _plain, growth=True),
    *(sweep for name in _ARRAYS for sweep in _array_fits(name, _form(name))),
    *(_fit(name, _form(name), _SKLEARNS) for name in FORMS if name not in ("NumPy", *_ARRAYS)),
    *_array_fits("no noise", lambda n: _with_target(points(n), noise=0)),
    *_array_fits("nearly collinear", lambda n: _with_target(correlated(points(n))), growth=True),
    _fit("rank-deficient", _repeated_column, _SKLEARNS),
    _fit(
        "five times as many columns as rows",
        lambda n: _with_target(points(n, 5 * n)),
        [SCIKIT_LEARN],
        sizes=(100, 1_000),
    ),
    _fit("sparse, 60 columns", lambda n: sparse_problem(n, 60, 4), [SCIKIT_LEARN]),
    _fit(
        "sparse, a column for 25 rows",
        lambda n: sparse_problem(n, n // 25, 3),
        [SCIKIT_LEARN],
        growth=True,
    ),
    _fit_with("weights", lambda n: (*_plain(n), np.random.default_rng(4).random(n))),
    _fit_with("five targets", lambda n: _with_target(points(n), 5)),
    _fit_with("no intercept", _plain, fit_intercept=False),
    Sweep(
        "Least squares: standard errors",
        _plain,
        Tool("orebody", lambda data: ob.LinearRegression().fit(*data).std_errors_, _as_is),
        [Tool("statsmodels", lambda data: _ols(*data).bse[1:], _as_is)],
        close(1e-9),
    ),
    *map(_predict, ("NumPy", "pandas", "wide")),
    _after_fit("Linear score: NumPy", _plain, lambda model, x, y: model.score(x, y)),
    _coefficients("pandas", _pandas, growth=True),
    _coefficients("Polars", _table),
    _coefficients("CSV file", _csv, lambda path: _split(pl.read_csv(path))),
    _coefficients("categories", _with_categories, _split_dummies),
    _coefficients("gaps", _with_gaps, lambda frame: _split(frame.dropna())),
    _coefficients("squares", _table, _split_powers, degree=2),
    _coefficients("wide", lambda n: _table(n, 90), sizes=(100, 10_000, 100_000)),
    Sweep(
        "regress, HC3, VIF and leave-one-out error: pandas",
        _pandas,
        OUR_TABLE,
        [STATSMODELS_TABLE],
        close(1e-7),
    ),
    _intervals("Polars", _table),
    _intervals("categories", _with_categories, _split_dummies),
    Sweep(
        "regress, save and load",
        _table,
        Tool("orebody", _our_reload, lambda model, _: model.coefficients["estimate"], _regressed),
        [Tool("statsmodels", _their_reload, lambda fit, _: fit.params, _without_rows)],
        _alike,
    ),
    Sweep(
        "regress, report",
        _table,
        Tool("orebody", lambda state: state[0].report(_path("page.html")), _as_is, _regressed),
    ),
]
