"""Subgroup discovery, from a pandas frame to the best conjunctions."""

import functools
from typing import Any

import numpy as np

import orebody as ob
from benchmarks.harness import Benchmark, Tool
from benchmarks.inputs import public_file


def _telco(times: int) -> Any:
    import pandas as pd

    table = pd.read_csv(public_file("jobs/telco.csv.gz"), na_values=[" "])
    return pd.concat([table.drop(columns="customerID")] * times, ignore_index=True)


def _z_score(rows: Any, table: Any) -> float:
    churned = (table["Churn"] == "Yes").to_numpy()
    return float(np.sqrt(len(churned[rows])) * (churned[rows].mean() - churned.mean()))


def _pysubgroup(exponent: float, name: str) -> Tool:
    def run(table: Any) -> Any:
        import pysubgroup as ps

        selectors, target = (
            ps.create_selectors(table, ignore=["Churn"]),
            ps.BinaryTarget("Churn", "Yes"),
        )
        task = ps.SubgroupDiscoveryTask(table, target, selectors, ps.StandardQF(exponent), 20, 4)
        return ps.DFS(ps.BitSetRepresentation).execute(task)

    return Tool(name, run, lambda found, table: _z_score(found.results[0][1].covers(table), table))


JOBS = [
    Benchmark(
        "Subgroups, best 20 of four conditions: Telco churn, 30 times over",
        functools.partial(_telco, 30),
        Tool(
            "orebody",
            lambda table: ob.subgroups(table, "Churn", max_len=4, top_k=20),
            lambda found, table: _z_score(found.matching(0), table),
        ),
        # Weighted relative accuracy is another ranking, which prunes more.
        [_pysubgroup(0.5, "pysubgroup, z-score"), _pysubgroup(1, "pysubgroup, WRAcc")],
        agree=lambda ours, theirs: ours >= theirs,
        target=20,
    )
]
