"""Reading and writing tables. The peers are told each file's dialect and its columns' types."""

import gzip
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

import orebody as ob
from benchmarks.harness import Tool
from benchmarks.jobs.tables import customers, scratch_file
from benchmarks.sweeps import SIZES, Sweep, points
from orebody.tables.source import open_table
from orebody.tables.write import write_table

Table = Callable[[int], pl.DataFrame]

_TOWNS = ["Leeds", "Köln", "São Paulo", "Orléans", "Newcastle upon Tyne", "Århus"]
_WORDS = ["late", "again", "box", "was", "dented,", "refund", '"fine"', "thanks", "7"]
_SMALL = (10_000,)


def _orders(n: int) -> pl.DataFrame:
    """The plain case, which the other tables and the dialects vary."""
    rng = np.random.default_rng(7)
    columns = {
        "order": np.arange(1000, 1000 + n),
        "day": rng.integers(18_000, 20_000, n).astype("datetime64[D]"),
        "town": pl.Series(_TOWNS).gather(rng.integers(len(_TOWNS), size=n)),
        "units": rng.integers(1, 40, n),
        "price": rng.lognormal(3, 1, n).round(2),
        "margin": rng.normal(0, 0.2, n).round(4),
    }
    return pl.DataFrame(columns)


def _numbers(n: int, d: int = 7) -> pl.DataFrame:
    return pl.DataFrame(points(n, d), orient="row").rename(lambda name: name.replace("column", "x"))


def _wide(n: int) -> pl.DataFrame:
    return _numbers(n, 300).select(pl.all().round(2))


def _remarks(n: int) -> pl.DataFrame:
    rng = np.random.default_rng(7)
    phrases = pl.Series([" ".join(rng.choice(_WORDS, 8)) for _ in range(min(n, 5000))])
    texts = {name: phrases.gather(rng.integers(len(phrases), size=n)) for name in ("said", "done")}
    return _orders(n).select("order", "town", code="C" + pl.col("order").cast(str), **texts)


def _dates(n: int) -> pl.DataFrame:
    seconds = np.random.default_rng(7).integers(15 * 10**8, 17 * 10**8, (2, n))
    sent, seen = (1_000_000 * seconds).astype("datetime64[us]")
    return _orders(n).select("order", "day", sent=sent, seen=seen)


def _with_missing(n: int) -> pl.DataFrame:
    rng = np.random.default_rng(7)
    order, *others = _orders(n)
    return pl.DataFrame([order, *(c.set(pl.Series(rng.random(n) < 0.3), None) for c in others)])


def _as_polars(frame: Any, _: object = None) -> pl.DataFrame:
    return frame if isinstance(frame, pl.DataFrame) else pl.from_pandas(frame)


def _same_cells(ours: pl.DataFrame, theirs: pl.DataFrame) -> bool:
    """Every cell is equal. pandas has no type for dates, so they may come as timestamps."""
    is_typed = [dtype == pl.String for dtype in ours.dtypes] == [
        dtype == pl.String for dtype in theirs.dtypes
    ]
    return is_typed and ours.equals(theirs.cast(ours.schema))


class Saved(NamedTuple):
    path: Path
    schema: pl.Schema


def _reading(
    name: str,
    table: Table,
    save: Callable[[pl.DataFrame], Path],
    polars: Callable[[Saved], Any],
    pandas: Callable[[Any, Saved], Any],
    sizes: Sequence[int] = SIZES[1:],
    growth: bool = False,
) -> Sweep:
    def data(n: int) -> Saved:
        frame = table(n)
        return Saved(save(frame), frame.schema)

    def with_pandas(file: Saved) -> Any:
        import pandas as pd

        return pandas(pd, file)

    ours = Tool("orebody", lambda file: ob.read_table(file.path), _as_polars)
    peers = [Tool("Polars", polars, _as_polars), Tool("pandas", with_pandas, _as_polars)]
    return Sweep(f"read_table: {name}", data, ours, peers, _same_cells, sizes, growth)


def _delimited(
    name: str,
    table: Table = _orders,
    separator: str = ",",
    decimal: str = ".",
    encoding: str = "utf8",
    title: str = "",
    gap: str = "",
    packed: bool = False,
    **sweep: Any,
) -> Sweep:
    style: dict[str, Any] = {"separator": separator, "decimal_comma": decimal == ","}
    skipped = title.count("\n")

    def save(frame: pl.DataFrame) -> Path:
        text = title + frame.write_csv(null_value=gap, datetime_format="%F %T", **style)
        content, path = text.encode(encoding), scratch_file("table.csv" + ".gz" * packed)
        path.write_bytes(gzip.compress(content, 1) if packed else content)
        return path

    def polars(file: Saved) -> pl.DataFrame:
        told = {"encoding": encoding, "skip_lines": skipped, "null_values": gap or None}
        return pl.read_csv(file.path, schema=file.schema, **told, **style)

    def pandas(pd: Any, file: Saved) -> Any:
        """With its Arrow engine and Arrow types, which is its fastest way."""
        told = {"sep": separator, "decimal": decimal, "encoding": encoding, "header": skipped}
        return pd.read_csv(file.path, engine="pyarrow", dtype_backend="pyarrow", **told)

    return _reading(name, table, save, polars, pandas, **sweep)


def _saver(ending: str, write: Callable[[pl.DataFrame, Path], Any]) -> Callable[..., Path]:
    def save(frame: pl.DataFrame) -> Path:
        write(frame, path := scratch_file(f"table{ending}"))
        return path

    return save


def _taking(name: str, convert: Callable[[pl.DataFrame], Any], polars: Callable[..., Any]) -> Sweep:
    """What every job does first with a table that is already in memory."""
    ours = Tool("orebody", lambda table: open_table(table).columns(), _as_polars)
    peers = [Tool("Polars", polars, _as_polars)]
    return Sweep(f"Taking a table: {name}", lambda n: convert(_orders(n)), ours, peers, _same_cells)


def _writing(
    ending: str,
    read: Callable[..., pl.DataFrame],
    polars: Callable[[pl.DataFrame, Path], Any],
    pandas: Callable[[Any, Path], Any],
    sizes: Sequence[int] = SIZES[1:],
) -> Sweep:
    def data(n: int) -> tuple[pl.DataFrame, Path]:
        return _orders(n), scratch_file(f"out{ending}")

    def read_back(_: object, data: tuple[pl.DataFrame, Path]) -> pl.DataFrame:
        written = read(data[1])
        data[1].unlink()  # So that no tool is credited with another's file.
        return written

    peers = [
        Tool("Polars", lambda data: polars(*data), read_back),
        Tool(
            "pandas",
            lambda data: pandas(*data),
            read_back,
            prepare=lambda data: (data[0].to_pandas(), data[1]),
        ),
    ]
    ours = Tool("orebody", lambda data: write_table(*data), read_back)
    return Sweep(f"Writing: {ending[1:]}", data, ours, peers, _same_cells, sizes)


_ORDER_TYPES = _orders(1).schema

SWEEPS = [
    _delimited("CSV", growth=True),
    _delimited("CSV, all numbers", _numbers),
    _delimited("CSV, 20 mixed columns", customers),
    _delimited("CSV, 300 columns", _wide, sizes=(10_000, 50_000)),
    _delimited("CSV, quoted text", _remarks),
    _delimited("CSV, dates and timestamps", _dates),
    _delimited("CSV, NA in 30% of cells", _with_missing, gap="NA"),
    _delimited("CSV, decimal commas", separator=";", decimal=","),
    _delimited("CSV, Windows-1252", encoding="cp1252"),
    _delimited("CSV, gzipped", packed=True),
    _delimited("CSV, title above the header", title="Spring orders\n"),
    _delimited("TSV", separator="\t"),
    _reading(
        "Parquet",
        _orders,
        _saver(".parquet", pl.DataFrame.write_parquet),
        lambda file: pl.read_parquet(file.path),
        lambda pd, file: pd.read_parquet(file.path, dtype_backend="pyarrow"),
    ),
    _reading(
        "JSON Lines",
        _orders,
        _saver(".jsonl", pl.DataFrame.write_ndjson),
        lambda file: pl.read_ndjson(file.path, schema=file.schema),
        lambda pd, file: pd.read_json(
            file.path, lines=True, engine="pyarrow", dtype_backend="pyarrow"
        ),
    ),
    _reading(
        "xlsx",
        _orders,
        _saver(".xlsx", pl.DataFrame.write_excel),
        lambda file: pl.read_excel(file.path),
        lambda pd, file: pd.read_excel(file.path),
        sizes=_SMALL,
    ),
    _taking("pandas", pl.DataFrame.to_pandas, pl.from_pandas),
    _writing(
        ".csv",
        lambda path: pl.read_csv(path, schema=_ORDER_TYPES),
        pl.DataFrame.write_csv,
        lambda frame, path: frame.to_csv(path, index=False),
    ),
    _writing(
        ".parquet",
        pl.read_parquet,
        pl.DataFrame.write_parquet,
        lambda frame, path: frame.to_parquet(path, index=False),
    ),
    _writing(
        ".jsonl",
        lambda path: pl.read_ndjson(path).with_columns(pl.col("day").str.head(10).str.to_date()),
        pl.DataFrame.write_ndjson,
        lambda frame, path: frame.to_json(path, orient="records", lines=True, date_format="iso"),
    ),
    _writing(
        ".xlsx",
        pl.read_excel,
        pl.DataFrame.write_excel,
        lambda frame, path: frame.to_excel(path, index=False),
        sizes=_SMALL,
    ),
]
