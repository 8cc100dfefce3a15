"""Itemsets and rules on generated baskets. An answer is the sorted list of counts.

pyfim takes only lists, so for other inputs it is timed with the step that a user would write.
"""

import functools
import itertools
import math
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl
from scipy import sparse

import orebody as ob
from benchmarks.harness import Tool
from benchmarks.jobs.itemsets import PYFIM_TARGETS, sorted_counts, survey
from benchmarks.jobs.rules import program
from benchmarks.sweeps import Sweep

Lists = list[list[Any]]
Step = Callable[[Any], Any]

_FOLDER = tempfile.TemporaryDirectory()
_SMALLER = (100_000,)
_CONFIDENCE = 0.5


class Given(NamedTuple):
    """Baskets in some form, how many there are, and the count that a pattern needs."""

    value: Any
    n: int
    count: int

    @property
    def support(self) -> float:
        return (self.count - 0.5) / self.n


@functools.lru_cache(2)
def _cells(n: int, items: int = 500, loose: float = 3, skew: float = 0.6) -> sparse.csr_array:
    """Each basket holds most of one of 100 bundles of four items, and some loose items."""
    rng = np.random.default_rng(7)
    popularity = np.cumsum(np.arange(1.0, items + 1) ** -skew)

    def drawn(size: int) -> np.ndarray:
        return np.searchsorted(popularity, popularity[-1] * rng.random(size))

    bundled = drawn(400).reshape(100, 4)[(100 * rng.random(n) ** 2).astype(int)].ravel()
    kept = rng.random(4 * n) < 0.7
    kept[::4] = True
    owners = np.repeat(np.arange(n), rng.poisson(loose, n))
    rows = np.concatenate([np.flatnonzero(kept) // 4, owners])
    columns = rng.permutation(items)[np.concatenate([bundled[kept], drawn(len(owners))])]
    return sparse.csr_array((np.ones(len(rows), np.bool_), (rows, columns)), (n, items))


def _split(values: list[Any], offsets: np.ndarray) -> Lists:
    return [values[start:end] for start, end in itertools.pairwise(offsets.tolist())]


def _lists(cells: sparse.csr_array) -> Lists:
    return _split(cells.indices.tolist(), cells.indptr)


def _given(value: Any, n: int, support: float = 0.001, least: int = 3) -> Given:
    return Given(value, n, max(least, math.ceil(support * n)))


@functools.cache
def _plain(n: int) -> Given:
    return _given(_lists(_cells(n)), n)


def _shaped(support: float = 0.001, least: int = 3, **shape: Any) -> Callable[[int], Given]:
    return lambda n: _given(_lists(_cells(n, **shape)), n, support, least)


def _duplicated(n: int) -> Given:
    distinct = _plain(max(n // 50, 20)).value
    picks = np.random.default_rng(7).permutation(n) % len(distinct)
    return _given([list(distinct[pick]) for pick in picks.tolist()], n, least=10)


def _long(n: int) -> pl.DataFrame:
    cells = _cells(n)
    orders = np.repeat(np.arange(n), np.diff(cells.indptr)) + 500_000
    frame = pl.DataFrame({"order": orders, "item": cells.indices})
    return frame.with_columns(item=pl.format("product {}", "item"))


def _texts(n: int) -> Given:
    """Every item is a string of its own, as when a file is read, in no order within a basket."""
    backwards = _long(n)["item"].reverse().to_list()
    return _given(_split(backwards, len(backwards) - _cells(n).indptr[::-1]), n)


def _onehot(form: Step) -> Callable[[int], Given]:
    return lambda n: _given(form(_cells(n, items=120)), n)


def _flags(cells: sparse.csr_array) -> pd.DataFrame:
    return pd.DataFrame(cells.toarray()).add_prefix("product ")


def _file(n: int) -> Given:
    path = Path(_FOLDER.name, "baskets.dat")
    lines = pl.col("item").str.strip_prefix("product ").str.join(" ")
    lists = _long(n).group_by("order", maintain_order=True).agg(lines)
    lists.select("item").write_csv(path, include_header=False)
    return _given(path, n)


def _answers(n: int) -> Given:
    frame = pl.DataFrame(survey(n, 8), orient="row")
    return _given(frame.select(pl.format("a{}", name).alias(name) for name in frame.columns), n)


def _ours(
    read: Step = lambda lists: lists, finish: Step = ob.Itemsets.to_polars, **options: Any
) -> Tool:
    def run(given: Given) -> Any:
        return finish(ob.frequent_itemsets(read(given.value), min_count=given.count, **options))

    return Tool("orebody", run, sorted_counts)


def _pyfim(
    algorithm: str = "eclat",
    read: Step = lambda lists: lists,
    finish: Step = lambda found: found,
    kind: str = "all",
    **tool: Any,
) -> Tool:
    def run(given: Given) -> Any:
        import fim

        mine = getattr(fim, algorithm)
        return finish(mine(read(given.value), target=PYFIM_TARGETS[kind], supp=-given.count))

    tool.setdefault("answer", lambda found, _: np.sort([count for _, count in found]))
    return Tool(f"pyfim {algorithm}", run, **tool)


def _counts_of_supports(frame: pd.DataFrame, given: Given) -> np.ndarray:
    return np.sort(np.rint(frame["support"] * given.n))


def _rusket(algorithm: str) -> Tool:
    def run(given: Given) -> pd.DataFrame:
        import rusket

        return getattr(rusket, algorithm)(given.value, given.support)

    return Tool(f"rusket {algorithm}", run, _counts_of_supports)


def _from_lists(name: str, data: Callable[[int], Given], **sweep: Any) -> Sweep:
    peers = [_pyfim(), _pyfim("fpgrowth")]
    return Sweep(f"Itemsets: {name}", data, _ours(), peers, **sweep)


def _of_long(table: Any) -> ob.Transactions:
    return ob.Transactions.from_long(table, "order", "item")


def _grouped_by_polars(table: pl.DataFrame) -> Lists:
    return table.group_by("order").agg("item")["item"].to_list()


def _grouped_by_pandas(table: pd.DataFrame) -> Lists:
    return table.groupby("order")["item"].agg(list).tolist()


def _split_lines(path: Path) -> Lists:
    with path.open() as lines:
        return [line.split() for line in lines]


def _from_onehot(name: str, form: Step, listed: Step) -> Sweep:
    peers = [_rusket("fpgrowth"), _pyfim(read=listed)]
    ours = _ours(ob.Transactions.from_onehot)
    return Sweep(f"Itemsets: one-hot {name}", _onehot(form), ours, peers)


def _as_frame(found: list[Any]) -> pd.DataFrame:
    return pd.DataFrame(found, columns=["items", "count"])


def _finished(name: str, ours: Step, theirs: Step, answer: Callable[[Any, Any], Any]) -> Sweep:
    """What is done with many itemsets: about as many as there are baskets."""
    tool = Tool("orebody", _ours(finish=ours).run, answer)
    peer = _pyfim(finish=theirs, answer=answer)
    return Sweep(
        f"Itemsets: {name}", lambda n: _plain(n)._replace(count=3), tool, [peer], sizes=_SMALLER
    )


def _written(name: str, write: Callable[[Any, Path], Any]) -> Step:
    def finish(found: Any) -> Path:
        write(found, path := Path(_FOLDER.name, name))
        return path

    return finish


def _top_k(given: Given) -> pl.DataFrame:
    return ob.frequent_itemsets(given.value, top_k=100).to_polars()


def _rules(given: Given, **options: Any) -> ob.Rules:
    return ob.association_rules(given.value, None, given.count, _CONFIDENCE, **options)


def _our_rules(finish: Step = ob.Rules.to_polars, **options: Any) -> Tool:
    return Tool("orebody", lambda given: finish(_rules(given, **options)), sorted_counts)


def _commonest(given: Given) -> int:
    return int(np.bincount(_cells(given.n).indices).argmax())


def _pyfim_rules(finish: Step = lambda rules: rules, targeted: bool = False) -> Tool:
    def run(prepared: tuple[Given, int]) -> Any:
        import fim

        given, item = prepared
        search = {"supp": -given.count, "conf": 100 * _CONFIDENCE, "zmin": 2, "mode": "o"}
        search |= {"appear": {None: "a", item: "c"}} if targeted else {}
        return finish(fim.eclat(given.value, target="r", report="acl", **search))

    def answer(rules: Any, _: Any) -> np.ndarray:
        return np.sort(pd.DataFrame(rules).iloc[:, 2]) if len(rules) else np.empty(0)

    return Tool("pyfim eclat", run, answer, lambda given: (given, _commonest(given)))


def _targeted(prepared: tuple[Given, int]) -> pl.DataFrame:
    given, item = prepared
    return _rules(given, max_consequent_len=1, consequent_has=item).to_polars()


def _drop_in(library: str, **tool: Any) -> Tool:
    def run(given: Given) -> Any:
        return program(library, given.support, _CONFIDENCE).run(given.value)[0]

    return Tool(library, run, _counts_of_supports, **tool)


def _with_rules(name: str, use: Callable[[ob.Rules], Any]) -> Sweep:
    """Something done with rules that are already found. `rules[:]` forgets any index."""
    ours = Tool("orebody", lambda rules: use(rules[:]), lambda *_: None)
    return Sweep(f"Rules: {name}", functools.cache(lambda n: _rules(_plain(n))), ours)


SWEEPS = [
    _from_lists("lists of integers", _plain, growth=True),
    _from_lists("lists of text", _texts),
    Sweep(
        "Itemsets: long Polars table",
        lambda n: _given(_long(n), n),
        _ours(_of_long),
        [_pyfim(read=_grouped_by_polars)],
    ),
    Sweep(
        "Itemsets: long pandas table",
        lambda n: _given(_long(n).to_pandas(), n),
        _ours(_of_long),
        [_pyfim(read=_grouped_by_pandas)],
    ),
    Sweep("Itemsets: basket file", _file, _ours(ob.Transactions.read), [_pyfim(read=_split_lines)]),
    _from_onehot("NumPy", sparse.csr_array.toarray, lambda cells: _lists(sparse.csr_array(cells))),
    _from_onehot("pandas", _flags, lambda frame: _lists(sparse.csr_array(frame.to_numpy()))),
    _from_onehot("sparse", sparse.csr_matrix, _lists),
    Sweep(
        "Itemsets: ordinary table",
        _answers,
        _ours(ob.Transactions.from_table),
        [_pyfim("fpgrowth", read=pl.DataFrame.rows)],
        sizes=_SMALLER,
    ),
    Sweep(
        "Itemsets: dense",
        lambda n: _given(survey(n, 14), n, 0.15),
        _ours(),
        [_pyfim("fpgrowth"), _pyfim(most_rows=10_000)],
    ),
    _from_lists("sparse", _shaped(0.0001, 2, items=200_000, skew=0.3)),
    _from_lists("duplicated", _duplicated),
    _from_lists("skewed", _shaped(items=20_000, skew=1.2)),
    _from_lists("long baskets", _shaped(0.01, 8, items=5000, loose=80), sizes=_SMALLER),
    *(
        Sweep(f"Itemsets: by {name}", _plain, _ours(algorithm=name), [_pyfim(name)], growth=True)
        for name in ("fpgrowth", "apriori")
    ),
    *(
        Sweep(f"Itemsets: {kind}", _plain, _ours(kind=kind), [_pyfim(kind=kind)], growth=True)
        for kind in ("closed", "maximal")
    ),
    Sweep("Itemsets: top 100", _plain, Tool("orebody", _top_k, sorted_counts)),
    _finished("to_pandas", ob.Itemsets.to_pandas, _as_frame, sorted_counts),
    _finished(
        "to_dict",
        ob.Itemsets.to_dict,
        lambda found: {frozenset(items): count for items, count in found},
        lambda counts, _: counts,
    ),
    _finished(
        "write CSV",
        _written("ours.csv", ob.Itemsets.write),
        _written("theirs.csv", lambda found, path: _as_frame(found).to_csv(path, index=False)),
        lambda path, given: sorted_counts(pl.read_csv(path), given),
    ),
    Sweep(
        "Rules: one consequent",
        _plain,
        _our_rules(max_consequent_len=1),
        [_pyfim_rules()],
        growth=True,
    ),
    Sweep(
        "Rules: to_pandas",
        _plain,
        _our_rules(ob.Rules.to_pandas, max_consequent_len=1),
        [_pyfim_rules(pd.DataFrame)],
        sizes=_SMALLER,
    ),
    Sweep(
        "Rules: consequent_has",
        _plain,
        Tool("orebody", _targeted, sorted_counts, lambda given: (given, _commonest(given))),
        [_pyfim_rules(targeted=True)],
    ),
    Sweep(
        "Rules: no support given",
        _plain,
        Tool("orebody", lambda given: ob.association_rules(given.value).to_polars(), sorted_counts),
    ),
    _with_rules("report", _written("rules.html", ob.Rules.report)),
    _with_rules("recommend for every basket", lambda rules: rules.recommend(rules.transactions)),
    Sweep(
        "mlxtend drop-in: fpgrowth and rules",
        _onehot(_flags),
        _drop_in("orebody"),
        [_drop_in("rusket"), _drop_in("mlxtend", most_rows=10_000)],
        sizes=(10_000, 1_000_000),
    ),
]
