"""How long a user waits for each feature, with its report. There are no peers.

    python -m benchmarks --grid features --repeats 0

No default was tuned on these tables. Each has two targets: `value`, a number, and `left`, a flag.
"""

import functools
import shlex
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

import orebody as ob
from benchmarks.harness import Tool, run_python
from benchmarks.inputs import blobs
from benchmarks.sweeps import SIZES, Sweep

warnings.simplefilter("ignore", ob.OrebodyWarning)
_VARIANT_SIZES = (300_000,)  # A million rows of each variant would double the whole run.
_FOLDER = tempfile.TemporaryDirectory()
_START, _TARGETS = np.datetime64("2024-01-01", "ms"), ["value", "left"]


def _named(prefix, codes):
    return pl.Series([f"{prefix}{code}" for code in range(codes.max() + 1)]).gather(codes)


def _zipf(rng, levels, n):
    shares = 1 / np.arange(2, levels + 2)
    return rng.choice(levels, n, p=shares / shares.sum())


def _with_targets(columns, rows, rng):
    signal = rows[:, 0] + np.sin(rows[:, 1]) + rows[:, 1] * rows[:, 2] / 4
    value, odds = signal + rng.normal(size=len(rows)), signal + rng.logistic(size=len(rows))
    return pl.DataFrame(columns | {"value": value, "left": odds > np.quantile(odds, 0.8)})


@functools.cache
def mixed(n):
    rows, rng = blobs(n, 8, k=5, spread=1.7, seed=21), np.random.default_rng(21)
    columns = {f"score_{j}": rows[:, j].round(3) for j in range(4)} | {
        "income": pl.Series(np.exp(10 + rows[:, 4] / 3).round()).set(
            pl.Series(rng.random(n) < 0.05), None
        ),
        "calls": rng.poisson(np.exp(rows[:, 5] / 2)),
        "joined": np.datetime64("2020-01-01") + (100 * rows[:, 6]).astype("m8[D]"),
        "tier": _named("tier ", np.digitize(rows[:, 7], [-1, 0, 1])),
        "branch": _named("branch ", _zipf(rng, 12, n)),
    }
    return _with_targets(columns, rows, rng)


@functools.cache
def wide(n):
    rows = blobs(n, 300, k=7, spread=0.4, seed=22).round(3)
    return _with_targets(
        {f"x{j}": x for j, x in enumerate(rows.T)}, rows, np.random.default_rng(22)
    )


@functools.cache
def skewed(n):
    """Heavy tails, columns that are mostly zero, and one group of nine rows in ten."""
    rng = np.random.default_rng(23)
    groups = rng.choice(4, n, p=[0.9, 0.07, 0.025, 0.005])
    rows = 2 * rng.normal(size=(4, 9))[groups] + rng.standard_t(3, (n, 9)).clip(-12, 12)
    columns = {f"spend_{j}": np.exp(rows[:, j]).round(2) for j in range(5)}
    columns |= {f"claims_{j}": (rows[:, j] - 2).clip(0).round() ** 2 for j in range(5, 9)}
    return _with_targets(columns, rows, rng)


@functools.cache
def categories(n):
    rows, rng = blobs(n, 6, k=5, spread=2, seed=24), np.random.default_rng(24)
    columns = {f"score_{j}": rows[:, j].round(3) for j in range(3)}
    for j, levels in enumerate((6, 15, 40, 150, 600, 3000)):
        codes = (_zipf(rng, levels, n) + 2 * (rows[:, j] > 0)) % levels
        columns[f"kind_{j}"] = _named("kind ", codes)
    return _with_targets(columns, rows, rng)


def places(n):
    degrees = blobs(n, 2, k=30, spread=12, seed=25) / 100 + [48.2, 16.4]
    return pl.DataFrame(degrees, ["latitude", "longitude"])


def vectors(n):
    rows = blobs(n, 128, k=15, spread=0.5, dtype="float32", seed=26)
    words = _named("word", rows[:, :40].argmax(1)) + " and " + _named("term", rows.argmin(1))
    return pl.DataFrame({"embedding": rows, "text": "a note about " + words})


@functools.cache
def orders(n, n_items=2000, tail=3.0):
    """Lines of orders, each with a taste for some products. A lower `tail` gives longer orders."""
    rng = np.random.default_rng(27)
    order = np.arange(n).repeat(1 + (5 * (tail - 1) * rng.pareto(tail, n)).clip(0, 900).astype(int))
    order = order[:n]
    taste = 7 * _zipf(rng, 40, n)[order] * (rng.random(n) < 0.5)
    return pl.DataFrame(
        {
            "order": order,
            "customer": _zipf(rng, n // 20, n)[order],
            "date": _START + rng.integers(365 * 86_400, size=n).astype("m8[s]")[order],
            "store": _named("store ", order % 2),
            "product": _named("product ", (_zipf(rng, n_items, n) + taste) % n_items),
            "amount": rng.lognormal(1.5, 1, n).round(2),
        }
    )


@functools.cache
def events(n, n_items=30, events_each=25):
    """Users who drift from page to page, a few of them far more than the rest."""
    rng = np.random.default_rng(28)
    user = np.sort((n // events_each * rng.random(n) ** 2).astype(int))
    pages = np.where(
        rng.random(n) < 0.6, rng.integers(1, 3, n).cumsum() % 12, _zipf(rng, n_items, n)
    )
    seconds = 1 + rng.lognormal(4, 2, n).astype(int)
    when = pl.lit(_START) + pl.duration(seconds=pl.col("when").cum_sum().over("user"))
    log = pl.DataFrame({"user": user, "when": seconds, "page": _named("page ", pages)})
    return log.with_columns(when=when)


def _file(name):
    return Path(_FOLDER.name, name)


@functools.cache
def _saved(make, n, suffix="csv"):
    getattr(make(n), f"write_{suffix}")(path := _file(f"{make.__name__}_{n}.{suffix}"))
    return path


def _sweep(name, data, run, sizes=SIZES):
    return Sweep(name, data, Tool("orebody", run, lambda *_: None), sizes=sizes)


def _reported(name, data, fit, sizes=SIZES):
    return _sweep(name, data, lambda table: fit(table).report(_file("report.html")), sizes)


def _segment(table, **options):
    return ob.segment(table, **{"exclude": _TARGETS} | options)


_FITS = {
    "segment": _segment,
    "regress": lambda table: ob.regress(table, "value", exclude=["left"]),
    "regress, tuned": lambda table: ob.regress(table, "value", exclude=["left"], tune=True),
    "logistic": lambda table: ob.regress(table, "left", exclude=["value"]),
    "logistic, tuned": lambda table: ob.regress(table, "left", exclude=["value"], tune=True),
    "subgroups": lambda table: ob.subgroups(table, "left", exclude=["value"]),
}
_TABLES = {mixed: SIZES, wide: SIZES[:1], skewed: _VARIANT_SIZES, categories: _VARIANT_SIZES}
_FORMS = {
    "pandas": lambda n: mixed(n).to_pandas(),
    "Parquet file": functools.partial(_saved, mixed, suffix="parquet"),
}


@functools.lru_cache(2)
def _model(fit, n):
    model = _FITS[fit](mixed(n))
    model.save(_file(f"{fit}_{n}.orebody"))
    return model


def _use(fit, name, use):
    def run(prepared):
        model, table = prepared
        if fit == "segment":  # A new `Run` has nothing cached.
            model = replace(model, run=replace(model.run))
        return use(model, table)

    return _sweep(f"{fit}: {name}", lambda n: (_model(fit, n), mixed(n)), run, SIZES[1:])


def _baskets(log, **options):
    return ob.Transactions.from_long(log, "order", "product", **options)


def _rules(log):
    return ob.association_rules(_baskets(log, customer="customer", value="amount"))


def _compare(log):
    first, second = map(_baskets, log.partition_by("store"))
    return ob.association_rules(first).compare(second)


def _visits(log, **options):
    return ob.Sequences.from_events(log, "user", "when", "page", **options)


_ORDER_LOGS = {
    "orders": (orders, SIZES),
    "100,000 products": (functools.partial(orders, n_items=100_000), _VARIANT_SIZES),
    "long orders": (functools.partial(orders, tail=1.3), _VARIANT_SIZES),
}
_EVENT_LOGS = {
    "events": (events, SIZES),
    "5,000 pages": (functools.partial(events, n_items=5000), _VARIANT_SIZES),
    "few users": (functools.partial(events, events_each=2000), _VARIANT_SIZES),
}
_STEPS = ["page 1", "page 3", "page 5"]
_ON_ORDERS = {"rules": _rules, "recommender": lambda log: ob.recommender(_baskets(log))}
_ON_EVENTS = {
    "funnel": lambda log: _visits(log).funnel(_STEPS, max_gap="1h"),
    "sessions": lambda log: ob.frequent_sequences(_visits(log, session_gap="30m")),
    "next event": lambda log: ob.recommender(_visits(log)),
}


def _command(name, make, options, model=None):
    def data(n):
        if model:
            _model(model, n)
        return [str(_file(f"{model}_{n}.orebody"))] * bool(model), _saved(make, n)

    def run(files):
        line = ["-m", "orebody", name, *files[0], "{source}", *shlex.split(options)]
        return run_python([*line, "--out", "{out}", "--report", "report.html"], files[1])

    return _sweep(f"orebody {name}", data, run)


_IN_ORDERS, _IN_EVENTS = "--transaction order --item product", "--sequence user --time when"

SWEEPS = [
    *(
        _reported(f"{name}: {table.__name__}", table, fit, sizes)
        for table, sizes in _TABLES.items()
        for name, fit in _FITS.items()
    ),
    *(_sweep(f"segment: {form}", data, _segment, SIZES[1:]) for form, data in _FORMS.items()),
    *(_sweep(f"regress: {f}", data, _FITS["regress"], SIZES[1:]) for f, data in _FORMS.items()),
    _sweep("segment: NumPy", lambda n: blobs(n, 6, 5, 2), ob.segment),
    _reported("segment: describe", mixed, lambda table: ob.segment(table, describe=_TARGETS)),
    _reported(
        "segment: hdbscan", lambda n: blobs(n, 4, 5, 4), lambda x: ob.segment(x, method="hdbscan")
    ),
    _reported("segment: places", places, ob.segment),
    _reported("segment: places within 200 m", places, lambda table: ob.segment(table, eps="200m")),
    _reported("segment: vectors", vectors, ob.segment, (10_000, 100_000)),
    _use("segment", "like", lambda model, table: ob.segment(table, like=model).moves),
    _use("segment", "with_k", lambda model, _: model.with_k(8)),
    _use("segment", "alternatives", lambda model, _: model.alternatives),
    _use("segment", "anomalies", lambda model, _: model.unusual_rows()),
    _use("segment", "assign", lambda model, table: model.assign(table)),
    _use("regress, tuned", "predict", lambda model, table: model.predict(table)),
    *(
        _use(fit, name, use)
        for fit in ("segment", "regress, tuned")
        for name, use in {
            "check": lambda model, table: model.check(table),
            "to_sql": lambda model, _: model.to_sql("customers"),
        }.items()
    ),
    _sweep("rfm", orders, lambda log: ob.rfm(log, "customer", "date", "amount", "order")),
    _sweep("rules: compare", orders, _compare),
    *(
        _reported(f"{name}: {variant}", data, fit, sizes)
        for logs, fits in ((_ORDER_LOGS, _ON_ORDERS), (_EVENT_LOGS, _ON_EVENTS))
        for variant, (data, sizes) in logs.items()
        for name, fit in fits.items()
    ),
    _command("apply", mixed, "", "segment"),
    _command("cluster", mixed, "--exclude value,left"),
    _command("regress", mixed, "--target left --exclude value"),
    _command("subgroups", mixed, "--target value --exclude left"),
    _command("rfm", orders, ""),
    _command("rules", orders, f"{_IN_ORDERS} --compare store"),
    _command("recommend", orders, _IN_ORDERS),
    _command("funnel", events, f"{_IN_EVENTS} --item page --steps 'page 1,page 3,page 5'"),
    _command("sequences", events, f"{_IN_EVENTS} --item page --session-gap 30m"),
]
