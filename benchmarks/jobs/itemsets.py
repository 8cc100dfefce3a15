"""Itemsets, from Python lists to a frame. An answer is the sorted list of counts.

The rival is the faster of pyfim's Eclat and FP-growth, or its version of a named algorithm.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

import orebody as ob
from benchmarks import spmf
from benchmarks.harness import Benchmark, Tool
from benchmarks.inputs import baskets

Lists = list[list[Any]]

_TITLES = {"all": "All itemsets", "closed": "Closed itemsets", "maximal": "Maximal itemsets"}
PYFIM_TARGETS = {"all": "s", "closed": "c", "maximal": "m"}
_SPMF_MINERS = {"all": "FPGrowth_itemsets", "closed": "FPClose", "maximal": "FPMax"}


def sorted_counts(frame: pl.DataFrame, _: Any) -> np.ndarray:
    return np.sort(frame["count"].to_numpy())


def _ours(count: int, **options: Any) -> Tool:
    def run(data: Lists) -> pl.DataFrame:
        return ob.frequent_itemsets(data, min_count=count, **options).to_polars()

    return Tool("orebody", run, sorted_counts)


def _pyfim(algorithm: str, count: int, kind: str = "all") -> Tool:
    def run(data: Lists) -> Any:
        import fim

        return getattr(fim, algorithm)(data, target=PYFIM_TARGETS[kind], supp=-count)

    return Tool(
        f"pyfim {algorithm}",
        run,
        lambda found, _: np.sort([count for _, count in found]),
        prepare=lambda data: [*data, []],  # Or pyfim omits an item that is in every basket.
    )


def _spmf(count: int, kind: str) -> Tool:
    def prepare(data: Lists) -> tuple[str, str]:
        lines = (" ".join(map(str, sorted(basket))) + "\n" for basket in data)
        return "".join(lines), spmf.support(count, len(data))

    return Tool(
        f"SPMF {_SPMF_MINERS[kind]}",
        lambda given: spmf.run(_SPMF_MINERS[kind], *given),
        lambda result, _: np.sort(result.counts),
        prepare,
        own_clock=lambda result: result.seconds,
    )


def _mlxtend(count: int) -> Tool:
    def run(data: Lists) -> Any:
        import pandas as pd
        from mlxtend.frequent_patterns import fpgrowth
        from mlxtend.preprocessing import TransactionEncoder

        table = pd.DataFrame(TransactionEncoder().fit_transform(data))
        return fpgrowth(table, min_support=(count - 0.5) / len(data))

    return Tool(
        "mlxtend fpgrowth", run, lambda found, data: np.sort(np.rint(found["support"] * len(data)))
    )


def _job(
    name: str, data: Callable[[], Lists], count: int, kind: str, target: float | None, *more: Tool
) -> Benchmark:
    peers = [_pyfim("eclat", count, kind), _pyfim("fpgrowth", count, kind), *more]
    title = f"{_TITLES[kind]}: {name} {count}"
    return Benchmark(title, data, _ours(count, kind=kind), peers, target=target)


def _public(name: str, count: int, kind: str, target: float | None, *more: Tool) -> Benchmark:
    data = functools.partial(baskets, name)
    return _job(name, data, count, kind, target, *more)


def _named(algorithm: str, name: str, count: int) -> Benchmark:
    return Benchmark(
        f"Itemsets by {algorithm}: {name} {count}",
        functools.partial(baskets, name),
        _ours(count, algorithm=algorithm),
        [_pyfim(algorithm, count)],
        target=5,
    )


def _as_text(name: str) -> Lists:
    return [[f"product number {item}" for item in basket] for basket in baskets(name)]


def survey(n: int, questions: int) -> Lists:
    """Dense rows: one answer to each question, mostly that of the row's hidden group."""
    rng = np.random.default_rng(0)
    usual = rng.geometric(0.7, (8, questions))[rng.integers(8, size=n)]
    answers = np.where(rng.random(usual.shape) < 0.8, usual, rng.geometric(0.5, usual.shape))
    return (np.minimum(answers, 9) + 10 * np.arange(questions)).tolist()


_MAIN = [("chess", 1600, 10), ("mushroom", 600, 10), ("retail", 9, 5), ("T10I4D100K", 10, 5)]

JOBS = [
    *(_public(name, count, "all", target, _spmf(count, "all")) for name, count, target in _MAIN),
    _public("chess", 1279, "closed", 5),
    _public("retail", 5, "closed", 5),
    _public("chess", 900, "maximal", 5),
    _public("T10I4D100K", 10, "maximal", 5),
    # At the supports above, mlxtend and SPMF's closed and maximal miners can take many minutes.
    _public("mushroom", 1000, "all", None, _spmf(1000, "all"), _mlxtend(1000)),
    _public("retail", 44, "all", None, _spmf(44, "all"), _mlxtend(44)),
    _public("chess", 2000, "closed", None, _spmf(2000, "closed")),
    _public("chess", 2000, "maximal", None, _spmf(2000, "maximal")),
    *(
        _named(algorithm, name, count)
        for algorithm in ("eclat", "fpgrowth", "apriori")
        for name, count, _ in _MAIN
    ),
    _public("connect", 54046, "all", 5),
    _public("connect", 30000, "closed", 5),
    _public("connect", 20000, "maximal", 5),
    _job("retail with text items", functools.partial(_as_text, "retail"), 9, "all", 5),
    _job("retail ten times over", lambda: baskets("retail") * 10, 90, "all", 5),
    _job("survey, 200,000 x 25", functools.partial(survey, 200_000, 25), 10_000, "all", 5),
]
