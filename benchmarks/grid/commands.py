"""Each command as a whole process, file to file, beside the quickest script that we found.

Rows are lines of the input file. An answer is one column of the output, sorted.
"""

import functools

import numpy as np
import polars as pl

from benchmarks.harness import Tool, close, run_python
from benchmarks.jobs.segments import as_good, cluster_command, numbers, saved, script
from benchmarks.sweeps import SIZES, Sweep
from orebody.workflow import samples

_BASKETS = """
import math, sys
import fim
import polars as pl

baskets = pl.read_csv(sys.argv[1]).group_by("order").agg("product")["product"].to_list()
least = -math.ceil(0.03 * len(baskets) - 1e-9)
"""
_ITEMSETS = f"""{_BASKETS}
found = [(",".join(items), count) for items, count in fim.eclat(baskets, supp=least)]
pl.DataFrame(found, ["items", "count"], orient="row").write_csv(sys.argv[2])
"""
_RULES = f"""{_BASKETS}
rules = fim.eclat(baskets, target="r", supp=least, conf=50, zmin=2, mode="o", report="acl")
found = [(",".join(items), head, *measures) for head, items, *measures in rules]
names = ["antecedent", "consequent", "count", "confidence", "lift"]
pl.DataFrame(found, names, orient="row").write_csv(sys.argv[2])
"""
_SEQUENCES = """
import math, sys
import polars as pl
from rusket import PrefixSpan

events = pl.read_csv(sys.argv[1], try_parse_dates=True).sort("user", "when")
codes = pl.col("event").cast(pl.Categorical).to_physical()
visits = events.group_by("user").agg(codes)["event"].to_list()
found = PrefixSpan(visits, math.ceil(0.1 * len(visits) - 1e-9)).mine()
found.rename(columns={"support": "count"}).to_csv(sys.argv[2], index=False)
"""
_REGRESS = """
import sys
import polars as pl
from statsmodels.regression.linear_model import OLS

table = pl.read_csv(sys.argv[1])
x = table.select(pl.lit(1.0), "distance_km", "items", pl.col("vehicle") == "bike").to_numpy()
fit = OLS(table["minutes"].to_numpy(), x).fit()
print(fit.summary())
table.with_columns(prediction=fit.fittedvalues, residual=fit.resid).write_csv(sys.argv[2])
"""


def _log(sample, n):
    """`n` lines of a log, whose first column is an id: the sample over and over, with new ids."""
    table = sample(1000, seed=7)
    ids = pl.col(table.columns[0])
    copies = [table.with_columns(ids + 1000 * copy) for copy in range(1 + n // table.height)]
    return saved(pl.concat(copies).head(n), None)


def _process(name, column, *arguments):
    return Tool(
        name,
        functools.partial(run_python, arguments),
        lambda text, _: np.sort(pl.read_csv(text)[column].to_numpy()),
        prepare=lambda data: data.file,
    )


def _sweep(command, options, data, peer, program, column="count"):
    line = f"-m orebody {command} {{source}} --out {{out}} {options}"
    ours = _process("orebody", column, *line.split())
    theirs = _process(peer, column, "-c", program, "{source}", "{out}")
    return Sweep(f"orebody {command}", data, ours, [theirs], close(1e-9), SIZES)


_orders = functools.partial(_log, samples.orders)
_ORDERS = "--transaction order --item product --min-support 0.03"

SWEEPS = [
    Sweep(
        "orebody cluster",
        lambda n: numbers(n, 7, 6),
        cluster_command("--k", 6),
        [script(6)],
        as_good,
        SIZES,
    ),
    _sweep("itemsets", _ORDERS, _orders, "Polars and pyfim", _ITEMSETS),
    _sweep("rules", f"{_ORDERS} --max-consequent-len 1", _orders, "Polars and pyfim", _RULES),
    _sweep(
        "sequences",
        "--sequence user --time when --item event --min-support 0.1",
        functools.partial(_log, samples.events),
        "Polars and rusket",
        _SEQUENCES,
    ),
    _sweep(
        "regress",
        "--target minutes",
        lambda n: saved(samples.deliveries(n, seed=7), None),
        "Polars and statsmodels",
        _REGRESS,
        "prediction",
    ),
]
