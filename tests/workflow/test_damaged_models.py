"""A model with one value changed is refused, or can be used without an internal error."""

import contextlib
import copy
import functools
import random

import numpy as np
import polars as pl
import pytest

import orebody as ob
from orebody._base.archive import read_archive, write_archive
from orebody.cluster.methods.table import METHODS
from orebody.workflow import samples

CUSTOMERS, ORDERS = samples.customers(120)[0], samples.orders(200)
EVENTS = ORDERS.with_row_index("time")
CHURN = CUSTOMERS.with_columns(left=pl.int_range(pl.len()) % 3 == 0)
JUNK = [None, -1, 0, 2**40, 0.5, np.nan, np.inf, True, "", "x", [], [[]], {}, np.zeros(0)]


def baskets():
    return ob.Transactions.from_long(ORDERS, "order", "product")


def histories():
    return ob.Sequences.from_events(EVENTS, "order", "time", "product")


# How to fit each kind, the method that gives its answers, and a table for that.
KINDS = {
    **{m: (functools.partial(ob.segment, CUSTOMERS, 3, m), "assign", CUSTOMERS) for m in METHODS},
    "tuned": (lambda: ob.regress(CUSTOMERS, "spend", tune=True), "predict", CUSTOMERS),
    "logistic": (lambda: ob.regress(CHURN, "left"), "predict", CHURN),
    "rules": (lambda: ob.association_rules(baskets(), 0.1), "recommendations", ORDERS),
    "baskets": (lambda: ob.recommender(baskets()), "recommend", ORDERS),
    "events": (lambda: ob.recommender(histories()), "recommend", EVENTS),
}


def places(value, path=()):
    """The path to each value of a state. The first entry of a list stands for them all."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value))[:1]:
            yield (*path, key)
            yield from places(value[key], (*path, key))


def damaged(state, place, rng):
    state = holder = copy.deepcopy(state)
    for key in place[:-1]:
        holder = holder[key]
    value = holder[place[-1]]
    if rng.random() < 0.1:
        del holder[place[-1]]
    elif isinstance(value, np.ndarray) and value.size and rng.random() < 0.8:
        odd = [np.nan, np.inf, 1e300] if value.dtype.kind == "f" else [2**31 - 1, 100]
        value.flat[rng.randrange(value.size)] = np.array(rng.choice([-1, 0, *odd])).astype(
            value.dtype
        )
    elif isinstance(value, list | np.ndarray) and rng.random() < 0.5:
        holder[place[-1]] = value[:-1]
    else:
        holder[place[-1]] = rng.choice(JUNK)
    return state


def use(path, answer, table):
    with contextlib.suppress(ob.InputError, ob.LimitError):
        model = ob.load(path)
        repr(model)
        getattr(model, answer)(table.head(20))
        if hasattr(model, "check"):
            repr(model.check(table.head(20)))
            model.to_sql("new", keep_rows=True)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", KINDS)
def test_a_changed_value_is_refused_or_harmless(tmp_path, name):
    (fit, answer, table), rng, path = KINDS[name], random.Random(0), tmp_path / "model"
    fit().save(path, keep_rows=True)
    getattr(ob.load(path), answer)(table)
    kind, state, _ = read_archive(path)
    for place in rng.choices([*places(state)], k=15):
        write_archive(path, kind, damaged(state, place, rng))
        use(path, answer, table)
