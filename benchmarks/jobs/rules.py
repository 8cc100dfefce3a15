"""Association rules, the mlxtend drop-in and the whole command.

Unless a job says otherwise, an answer is the sorted list of the rules' counts.
"""

import functools
import importlib
from typing import Any

import numpy as np
import polars as pl

import orebody as ob
from benchmarks import spmf
from benchmarks.harness import Benchmark, Tool, close, run_python
from benchmarks.inputs import baskets, public_file
from benchmarks.jobs.itemsets import sorted_counts

Lists = list[list[int]]

_DROP_INS = {"orebody": "orebody.compat.mlxtend", "mlxtend": "mlxtend.frequent_patterns"}

# mlxtend's rounding drops some rules that lie exactly on a threshold, so it is given a hair less.
_HAIR = 1e-9

# The quickest way that we found with these libraries: a sparse frame and FP-growth.
_SCRIPT = f"""
import sys
import pandas as pd
from mlxtend.frequent_patterns import association_rules, fpgrowth
from mlxtend.preprocessing import TransactionEncoder

orders = pd.read_csv(sys.argv[1], usecols=["InvoiceNo", "StockCode", "Quantity"],
                     dtype={{"InvoiceNo": str, "StockCode": str}})
orders = orders[orders.Quantity > 0]
baskets = orders.StockCode.str.upper().groupby(orders.InvoiceNo).agg(list).tolist()
encoder = TransactionEncoder()
cells = encoder.fit(baskets).transform(baskets, sparse=True)
onehot = pd.DataFrame.sparse.from_spmatrix(cells, columns=encoder.columns_)
itemsets = fpgrowth(onehot, min_support=0.01, use_colnames=True)
association_rules(itemsets, min_threshold=0.5 - {_HAIR}).to_csv(sys.argv[2], index=False)
"""


def _ours(count: int, confidence: float, **limits: Any) -> Tool:
    def run(lists: Lists) -> pl.DataFrame:
        return ob.association_rules(lists, None, count, confidence, **limits).to_polars()

    return Tool("orebody", run, sorted_counts)


def _pyfim(method: str, count: int, confidence: float) -> Tool:
    def run(lists: Lists) -> Any:
        import fim

        search = {"supp": -count, "conf": 100 * confidence, "zmin": 2, "mode": "o"}
        return getattr(fim, method)(lists, target="r", report="ac", **search)

    return Tool(f"pyfim {method}", run, lambda rules, _: np.sort([rule[2] for rule in rules]))


def _one_consequent(name: str, count: int, confidence: float, target: float | None) -> Benchmark:
    return Benchmark(
        f"Rules, one consequent: {name} {count} at {confidence:.0%}",
        functools.partial(baskets, name),
        _ours(count, confidence, max_consequent_len=1),
        [_pyfim(method, count, confidence) for method in ("fpgrowth", "eclat")],
        target=target,
    )


def _onehot(lists: Lists, sparse: bool = True) -> Any:
    import pandas as pd

    from orebody.compat.mlxtend import TransactionEncoder

    encoder = TransactionEncoder()
    cells = encoder.fit_transform(lists, sparse)
    names = list(map(str, encoder.columns_))
    if sparse:
        return pd.DataFrame.sparse.from_spmatrix(cells, columns=names)
    return pd.DataFrame(cells, columns=names)


def program(library: str, support: float, confidence: float, **tool: Any) -> Tool:
    """A program written for mlxtend, with one library's import."""

    def run(frame: Any) -> tuple[Any, int]:
        module = importlib.import_module(_DROP_INS.get(library, library))
        itemsets = module.fpgrowth(frame, support, use_colnames=True)
        return module.association_rules(itemsets, min_threshold=confidence - _HAIR), len(frame)

    return Tool(library, run, lambda got, _: np.sort(np.rint(got[0]["support"] * got[1])), **tool)


def _any_consequent(name: str, n: int, count: int, confidence: float) -> Benchmark:
    by_spmf = Tool(
        "SPMF FPGrowth",
        lambda text: spmf.run(
            "FPGrowth_association_rules", text, spmf.support(count, n), confidence
        ),
        lambda result, _: np.sort(result.counts),
        lambda lists: "".join(" ".join(map(str, sorted(items))) + "\n" for items in lists),
        own_clock=lambda result: result.seconds,
    )
    return Benchmark(
        f"Rules, any consequent: {name} {count} at {confidence:.0%}",
        functools.partial(baskets, name),
        _ours(count, confidence),
        [by_spmf, program("mlxtend", (count - 0.5) / n, confidence, prepare=_onehot)],
    )


def _drop_in(name: str, support: float, sparse: bool) -> Benchmark:
    ours, theirs = (program(library, support, 0.5) for library in _DROP_INS)
    form = "sparse" if sparse else "dense"
    return Benchmark(
        f"mlxtend drop-in, fpgrowth and rules: {name} {support:.2%}, {form}",
        lambda: _onehot(baskets(name), sparse),
        ours,
        [theirs],
        target=20,
    )


def _process(name: str, *arguments: str) -> Tool:
    """A new process, given `{source}` and `{out}`. Its answer is the sorted supports."""

    run = functools.partial(run_python, arguments)
    return Tool(name, run, lambda text, _: pl.read_csv(text)["support"].sort().to_numpy())


def _command() -> Benchmark:
    ours = ["-c", "from orebody.cli.main import main; main()", "rules", "{source}"]
    ours += ["--transaction", "InvoiceNo", "--item", "StockCode", "--quantity", "Quantity"]
    return Benchmark(
        "orebody rules, file to file: Online Retail at 1%",
        lambda: public_file("patterns/online_retail.csv.gz"),
        _process("orebody", *ours, "--min-support", "0.01", "--out", "{out}"),
        [_process("pandas and mlxtend", "-c", _SCRIPT, "{source}", "{out}")],
        close(1e-12),
        target=5,
    )


def _use(what: str, name: str, count: int, confidence: float, run: Any) -> Benchmark:
    """Something done with rules that are already found. `rules[:]` forgets any index."""

    def data() -> ob.Rules:
        return ob.association_rules(baskets(name), None, count, confidence)

    ours = Tool("orebody", lambda rules: run(rules[:]), lambda result, _: len(result))
    return Benchmark(f"{what}: {name} {count} at {confidence:.0%}", data, ours)


def _scaled(times: int) -> Benchmark:
    ours = _ours(9 * times, 0.5)
    return Benchmark(
        f"Rules as data grows: retail x{times}", lambda: baskets("retail") * times, ours
    )


def _binned(binning: str) -> Benchmark:
    def table() -> pl.DataFrame:
        return pl.DataFrame(np.random.default_rng(0).lognormal(size=(10**6, 10)))

    ours = Tool(
        "orebody", lambda frame: ob.Transactions.from_table(frame, 4, binning), lambda *_: 0
    )
    return Benchmark(f"Table to baskets, {binning} bins: 1M x 10", table, ours)


_USES = {
    "Non-redundant rules": lambda rules: rules.non_redundant(),
    "Significant rules": lambda rules: rules.significant(),
    "Recounting": lambda rules: rules.recount(rules.transactions),
    "Recommending for every basket": lambda rules: rules.recommend(rules.transactions),
}

JOBS = [
    _one_consequent("retail", 9, 0.5, target=5),
    _one_consequent("chess", 2000, 0.75, target=5),
    _one_consequent("T10I4D100K", 20, 0.6, target=5),
    _one_consequent("mushroom", 1000, 0.8, target=5),
    _any_consequent("retail", 88_162, 44, 0.5),
    _any_consequent("chess", 3196, 2500, 0.95),
    _drop_in("retail", 0.001, sparse=True),
    _drop_in("retail", 0.001, sparse=False),
    _drop_in("retail", 0.01, sparse=True),
    _drop_in("T10I4D100K", 0.005, sparse=False),
    _command(),
    *(_use(what, "retail", 9, 0.5, run) for what, run in _USES.items()),
    *(_use(what, "chess", 2300, 0.9, run) for what, run in _USES.items()),
    _scaled(1),
    _scaled(10),
    _binned("quantile"),
    _binned("kmeans"),
]
