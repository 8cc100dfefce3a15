"""Pattern mining on two single-threaded Dask workers, beside Spark MLlib and our own two threads.

Every input is eight Parquet files with a row for each item. "From files" times everything, from
the files to the counts; otherwise each tool starts with whole baskets or sequences in its own
memory. Processes are already running. An answer is the sorted list of counts.
"""

import atexit
import functools
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

import orebody as ob
from benchmarks import spark
from benchmarks.harness import Benchmark, Tool
from benchmarks.inputs import baskets
from benchmarks.jobs.scale import client
from benchmarks.jobs.sequences import clicks

_FILES = 8


class _Files(NamedTuple):
    glob: str
    n_lists: int
    is_timed: bool


def _written(lists: Any, is_timed: bool) -> _Files:
    folder = tempfile.TemporaryDirectory()
    atexit.register(folder.cleanup)
    frame = pl.DataFrame({"item": lists}).with_row_index("id").explode("item")
    if is_timed:
        frame = frame.with_columns(time=pl.int_range(pl.len()).over("id"))
    for number, rows in enumerate(frame.iter_slices(-(-frame.height // _FILES))):
        rows.write_parquet(Path(folder.name, f"{number}.parquet"))
    return _Files(str(Path(folder.name, "*.parquet")), len(lists), is_timed)


def _resampled(name: str, n: int) -> Callable[[], _Files]:
    """`n` baskets drawn from a public file."""

    def data() -> _Files:
        lists = pl.Series(baskets(name))
        return _written(lists.sample(n, with_replacement=True, seed=0), is_timed=False)

    return data


def _visits(n: int, length: int) -> Callable[[], _Files]:
    return lambda: _written(clicks(n, length), is_timed=True)


def _read(table: Any, is_timed: bool) -> Any:
    if is_timed:
        return ob.Sequences.from_events(table, "id", "time", "item")
    return ob.Transactions.from_long(table, "id", "item")


def _on_workers(files: _Files) -> Any:
    client()
    return _read(files.glob, files.is_timed)


def _here(files: _Files) -> Any:
    return _read(pl.read_parquet(files.glob), files.is_timed)


def _mine(data: Any, **options: Any) -> np.ndarray:
    mine = ob.frequent_sequences if isinstance(data, ob.Sequences) else ob.frequent_itemsets
    return mine(data, n_jobs=2, **options).counts


def _in_spark(files: _Files) -> tuple[Any, _Files]:
    from pyspark.sql import functions as f

    session = spark.session()
    session.catalog.clearCache()
    items = f.collect_list("item")
    if files.is_timed:
        in_order = f.array_sort(f.collect_list(f.struct("time", "item")))
        items = f.transform(in_order, lambda event: f.array(event["item"]))
    lists = session.read.parquet(files.glob).groupBy("id").agg(items.alias("items"))
    lists.cache().count()
    return lists, files


def _spark_mine(given: tuple[Any, _Files], min_count: int) -> np.ndarray:
    from pyspark.ml.fpm import FPGrowth, PrefixSpan

    lists, files = given
    support = (min_count - 0.5) / files.n_lists
    if files.is_timed:
        miner = PrefixSpan(minSupport=support, maxPatternLength=1000, sequenceCol="items")
        found = miner.findFrequentSequentialPatterns(lists)
    else:
        found = FPGrowth(minSupport=support).fit(lists).freqItemsets
    return found.select("freq").toArrow()["freq"].to_numpy()


def _tool(name: str, read: Any, mine: Any, from_files: bool) -> Tool:
    def answer(counts: np.ndarray, _: Any) -> np.ndarray:
        return np.sort(counts)

    if from_files:
        return Tool(name, lambda files: mine(read(files)), answer)
    return Tool(name, mine, answer, read)


def _jobs(what: str, data: Any, peer: str, **options: Any) -> list[Benchmark]:
    """The job from files and from memory, beside "Spark" or "threads"."""
    ours, jobs = functools.partial(_mine, **options), []
    if peer == "Spark":
        other = "Spark MLlib, local[2]", _in_spark, functools.partial(_spark_mine, **options)
        name, target = f"{what}, beside Spark", 5.0
    else:
        other = "orebody, 2 threads", _here, ours
        name, target = f"{what}, workers against threads", 1 / 1.5
    for from_files, start in ((False, "from memory"), (True, "from files")):
        workers = _tool("orebody, 2 Dask workers", _on_workers, ours, from_files)
        peers = [_tool(*other, from_files)]
        jobs.append(Benchmark(f"{name}, {start}", data, workers, peers, target=target))
    return jobs


_LARGE_RETAIL, _LARGE_VISITS = _resampled("retail", 3_000_000), _visits(1_000_000, 15)

JOBS = [
    *_jobs("itemsets: 100k of retail, 500", _resampled("retail", 100_000), "Spark", min_count=500),
    *_jobs("sequences: 100k visits x 15, 500", _visits(100_000, 15), "Spark", min_count=500),
    *_jobs("itemsets: 3M of retail, 300", _LARGE_RETAIL, "threads", min_count=300),
    *_jobs("closed: 3M of retail, 300", _LARGE_RETAIL, "threads", min_count=300, kind="closed"),
    *_jobs("sequences: 1M visits x 15, 1000", _LARGE_VISITS, "threads", min_count=1000),
    *_jobs("max_gap=3: 1M visits x 15, 500", _LARGE_VISITS, "threads", min_count=500, max_gap=3),
]
