"""`segment` on the demo's customers, beside a scikit-learn pipeline told the role of each column.

An answer is the adjusted Rand index against the planted segments.
"""

import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

import orebody as ob
from benchmarks.harness import Tool
from benchmarks.jobs.segments import agreement, as_good
from benchmarks.sweeps import SIZES, Sweep
from orebody.workflow.samples import customers

K = 4
_FOLDER = tempfile.TemporaryDirectory()
_AMOUNTS, _SKEWED, _CATEGORIES = ["age", "last_order"], ["spend", "visits"], ["plan", "region"]


class Customers(NamedTuple):
    table: pl.DataFrame
    truth: np.ndarray


def _customers(n):
    return Customers(*customers(n, seed=7))


def _file(name):
    return Path(_FOLDER.name, name)


def _saved_as(suffix):
    def save(data):
        getattr(data.table, f"write_{suffix}")(path := _file(f"customers.{suffix}"))
        return path

    return save


def _as_it_is(table):
    return table


# How a user holds the table, and how a script gets from there to Polars.
_FORMS = {
    "Polars": (lambda data: data.table, _as_it_is),
    "pandas": (lambda data: data.table.to_pandas(), pl.from_pandas),
    "CSV file": (_saved_as("csv"), lambda path: pl.read_csv(path, try_parse_dates=True)),
    "Parquet file": (_saved_as("parquet"), pl.read_parquet),
}


def _with_days(table):
    return table.with_columns(pl.col("last_order").cast(pl.Date).cast(pl.Int64))


def _pipeline(method):
    from sklearn import cluster, mixture, preprocessing
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline

    scaled = preprocessing.StandardScaler
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), scaled()), _AMOUNTS),
        (make_pipeline(preprocessing.FunctionTransformer(np.log1p), scaled()), _SKEWED),
        (preprocessing.OneHotEncoder(sparse_output=False), _CATEGORIES),
    )
    last = {
        "kmeans": cluster.KMeans(K, n_init=10, random_state=0),
        "agnes": cluster.AgglomerativeClustering(K),
        "gmm": mixture.GaussianMixture(K, random_state=0),
    }
    return make_pipeline(columns, last[method])


def _fit(method, form="Polars", k: Any = K, peer_rows=0, **options):
    held, to_polars = _FORMS[form]
    ours = Tool("orebody", lambda table: ob.segment(table, k, method).labels, agreement, held)
    theirs = Tool(
        "scikit-learn",
        lambda table: _pipeline(method).fit_predict(_with_days(to_polars(table))),
        agreement,
        held,
        most_rows=peer_rows,
    )
    name = f"segment, {method}, k={k}: {form}"
    return Sweep(name, _customers, ours, [theirs], as_good, SIZES, **options)


def _fitted(data):
    return ob.segment(data.table, K), data.table


def _assign():
    def fitted_pipeline(data):
        return _pipeline("kmeans").fit(_with_days(data.table.head(20_000))), data.table

    ours = Tool("orebody", lambda fit: fit[0].assign(fit[1])["cluster"], agreement, _fitted)
    theirs = Tool(
        "scikit-learn", lambda fit: fit[0].predict(_with_days(fit[1])), agreement, fitted_pipeline
    )
    return Sweep("Segmentation: assign", _customers, ours, [theirs], as_good, growth=True)


def _use(name, run):
    ours = Tool("orebody", lambda fit: run(fit[0]), lambda *_: None, _fitted)
    return Sweep(f"Segmentation: {name}", _customers, ours)


SWEEPS = [
    _fit("kmeans", peer_rows=10**6, growth=True),
    *(_fit("kmeans", form, peer_rows=10**6) for form in list(_FORMS)[1:]),
    _fit("kmeans", k="auto", growth=True),
    _fit("gmm", peer_rows=10**6),
    _fit("agnes", peer_rows=10**4),
    *(_fit(method) for method in ("pam", "diana", "fuzzy")),
    _fit("dbscan", k="auto", growth=True),
    _assign(),
    _use("to_pandas", ob.Segmentation.to_pandas),
    _use("write CSV", lambda segments: segments.write(_file("out.csv"))),
    _use("report", lambda segments: segments.report(_file("report.html"))),
]
