"""Reading a CSV file into typed columns, with every cell checked against its column's type."""

import atexit
import functools
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

import orebody as ob
from benchmarks.harness import Benchmark, Tool, close
from benchmarks.inputs import public_file

_REGIONAL = {"separator": ";", "decimal_comma": True}


def scratch_file(name: str) -> Path:
    """A path in a new folder, which is removed at exit."""
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder)
    return Path(folder, name)


def customers(n: int) -> pl.DataFrame:
    """20 columns: an id, amounts, counts, categories, a date and a timestamp."""
    rng = np.random.default_rng(0)
    regions = pl.Series(["north", "south", "east", "west, far"])
    columns = {
        "id": np.arange(n),
        **{f"amount_{i}": rng.lognormal(5, 1.5, n).round(2) for i in range(8)},
        **{f"count_{i}": rng.integers(0, 5000, n) for i in range(5)},
        **{f"region_{i}": regions.gather(rng.integers(0, 4, n)) for i in range(4)},
        "joined": rng.integers(15_000, 20_000, n).astype("datetime64[D]"),
        "seen": (1000 * rng.integers(15 * 10**8, 17 * 10**8, n)).astype("datetime64[ms]"),
    }
    return pl.DataFrame(columns)


def _customers_file(n: int, **style: Any) -> Path:
    customers(n).write_csv(path := scratch_file("customers.csv"), **style)
    return path


def _pandas(path: Path, separator: str = ",", decimal_comma: bool = False) -> Any:
    import pandas as pd

    return pd.read_csv(path, sep=separator, decimal="," if decimal_comma else ".", low_memory=False)


def _reading(name: str, file: Callable[[], Path], column: str, **style: Any) -> Benchmark:
    """The peers are told the file's style; Polars is also told which column holds codes."""

    def total(frame: Any, path: Path) -> list[float]:
        return [*frame.shape, frame[column].sum()]

    codes = {"InvoiceNo": pl.String} if column == "UnitPrice" else None
    polars = functools.partial(pl.read_csv, try_parse_dates=True, schema_overrides=codes, **style)
    peers = [Tool("Polars", polars, total), Tool("pandas", lambda p: _pandas(p, **style), total)]
    ours = Tool("orebody", ob.read_table, total)
    return Benchmark(f"Reading CSV: {name}", file, ours, peers, close(1e-9))


def _told_types(
    name: str, table: Callable[[np.random.Generator], pl.DataFrame], **style: Any
) -> Benchmark:
    """Against Polars alone, which is given the schema and so checks nothing."""

    def written() -> tuple[Path, pl.Schema]:
        frame = table(np.random.default_rng(0))
        frame.write_csv(path := scratch_file("table.csv"), **style)
        return path, frame.schema

    def total(frame: pl.DataFrame, _: object) -> list[float]:
        return [*frame.shape, frame[:, 0].sum()]

    ours = Tool("orebody", lambda file: ob.read_table(file[0]), total)
    polars = Tool("Polars", lambda file: pl.read_csv(file[0], schema=file[1]), total)
    return Benchmark(f"Reading CSV: {name}", written, ours, [polars], close(1e-9))


def _products(rng: np.random.Generator) -> pl.DataFrame:
    names = pl.Series([f'{n % 30}" shelf, model {n}' for n in range(5000)])
    picks = {f"product_{i}": names.gather(rng.integers(0, 5000, 500_000)) for i in range(6)}
    return pl.DataFrame({"id": np.arange(500_000), **picks})


JOBS = [
    _reading(
        "Online Retail, gzipped", lambda: public_file("patterns/online_retail.csv.gz"), "UnitPrice"
    ),
    _reading("1M x 20", lambda: _customers_file(10**6), "amount_0"),
    _reading(
        "1M x 20, decimal commas",
        lambda: _customers_file(10**6, **_REGIONAL),
        "amount_0",
        **_REGIONAL,
    ),
    _told_types("1M x 10 counts", lambda rng: pl.DataFrame(rng.integers(0, 1000, (10**6, 10)))),
    _told_types("50k x 300", lambda rng: pl.DataFrame(rng.normal(size=(50_000, 300)).round(4))),
    _told_types("500k x 7, quoted text", _products),
]
