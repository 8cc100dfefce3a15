"""Calls that reach the kernels which the demo's small tables do not, for `orebody warmup`.

They cover what depends on the form or the size of the input: Python lists, basket files, sparse or
single-precision matrices, and rows that are many, wide or nearly dependent.
"""

import warnings
from pathlib import Path

import numpy as np
from scipy.sparse import random_array

import orebody as ob
from orebody.workflow import samples


def rehearse_patterns() -> None:
    """It writes two files in the current folder."""
    rng = np.random.default_rng(0)
    dense = [np.flatnonzero(row).tolist() for row in rng.random((4000, 8)) < 0.8]
    Path("baskets.dat").write_text("".join(" ".join(map(str, row)) + "\n" for row in dense))
    Path("sequences.spmf").write_text("1 -1 3 2 -1 -2\n" * 9)
    for baskets in (
        dense,
        [[*map(str, row)] for row in dense],
        ob.Transactions.read("baskets.dat"),
    ):
        ob.frequent_itemsets(baskets, 0.3).to_dict()
        ob.frequent_itemsets(baskets, 0.3).to_polars()
        ob.association_rules(baskets, 0.3).recount(baskets).to_polars()
    ob.frequent_sequences(ob.Sequences.read("sequences.spmf"), 0.5).to_polars()

    orders = samples.orders(200).sample(fraction=1, shuffle=True, seed=0)
    ob.association_rules(ob.Transactions.from_long(orders, "order", "product", value="quantity"))
    events = samples.events(200).sample(fraction=1, shuffle=True, seed=0)
    ob.frequent_sequences(ob.Sequences.from_events(events, "user", "when", "event"))


def rehearse_matrices() -> None:
    rng = np.random.default_rng(0)
    rows, target = rng.normal(size=(3000, 24)), rng.normal(size=3000)
    with warnings.catch_warnings(action="ignore"):
        for X in (rows, rows.astype(np.float32), random_array((3000, 300), format="csr", rng=rng)):
            ob.KMeans(3).fit(X).predict(X)
            ob.LinearRegression().fit(X, target).predict(X)
        ob.LinearRegression().fit(rows[:, :1] + 1e-7 * rows, target)
        ob.DBSCAN(3).fit(rows)
        ob.DBSCAN(0.2).fit(rng.normal(size=(60_000, 2)))
        for method in ("single", "average"):
            ob.cophenetic_correlation(rows[:200], ob.linkage(rows[:200], method))
