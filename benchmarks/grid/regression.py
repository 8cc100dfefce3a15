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
    OUR_TABLE,
    OURS,
    SCIKIT_LEARN,
    STATSMODELS_TABLE,
    sparse_problem,
)
from benchmarks.sweeps import FORMS, Sweep, points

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


def _with_target(x: Any) -> tuple[Any, np.ndarray]:
    rng, rows = np.random.default_rng(1), np.asarray(x)
    y = rows @ rng.normal(size=rows.shape[1]) + 3
    return x, y + rng.normal(size=y.shape)


def _form(name: str) -> Callable[[int], Any]:
    return lambda n: _with_target(FORMS[name](n))


def _fit(variant: str, data: Callable[[int], Any], peers: Sequence[Tool], **options: Any) -> Sweep:
    return Sweep(f"Least squares: {variant}", data, OURS, peers, no_higher(1e-12), **options)


def _predict(form: str) -> Sweep:
    def tool(library: str) -> Tool:
        def fitted(data: Any) -> Any:
            return importlib.import_module(_MODULES[library]).LinearRegression().fit(*data), data[0]

        return Tool(library, lambda state: state[0].predict(state[1]), _as_is, fitted)

    ours, *peers = map(tool, _MODULES)
    return Sweep(f"Linear predict: {form}", _form(form), ours, peers, _alike)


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


def _with_missing(n: int) -> Any:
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


def _pandas(n: int) -> Any:
    return _table(n).to_pandas()


SWEEPS = [
    _fit("wide", _form("wide"), [INTELEX, NUMPY], growth=True),
    _fit("lists", _form("lists"), [INTELEX, SCIKIT_LEARN]),
    _fit(
        "five times as many columns as rows",
        lambda n: _with_target(points(n, 5 * n)),
        [SCIKIT_LEARN],
        sizes=(1_000,),
    ),
    _fit("sparse, 60 columns", lambda n: sparse_problem(n, 60, 4), [SCIKIT_LEARN]),
    _fit(
        "sparse, a column for 25 rows",
        lambda n: sparse_problem(n, n // 25, 3),
        [SCIKIT_LEARN],
        growth=True,
    ),
    _predict("wide"),
    _coefficients("pandas", _pandas, growth=True),
    _coefficients("Polars", _table),
    _coefficients("CSV file", _csv, lambda path: _split(pl.read_csv(path))),
    _coefficients("categories", _with_categories, _split_dummies),
    _coefficients("missing values", _with_missing, lambda frame: _split(frame.dropna())),
    _coefficients("squares", _table, _split_powers, degree=2),
    _coefficients("wide", lambda n: _table(n, 90), sizes=(100_000,)),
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
        "regress, report",
        _table,
        Tool("orebody", lambda state: state[0].report(_path("page.html")), _as_is, _regressed),
    ),
]
