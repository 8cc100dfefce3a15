"""Sequential patterns in generated visits. Rows are events, ten to a sequence in the plain case.

A pattern needs 0.5% of the sequences, and three at least; the sweeps of output ask for 0.1%, which
gives more to convert. An answer is the sorted list of counts. rusket has no constraints, kinds,
rules or elements of several items. SPMF has some, and is timed by its own clock.
"""

import atexit
import functools
import math
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

import orebody as ob
from benchmarks.harness import Tool
from benchmarks.jobs.sequences import (
    NO_LIMIT,
    clicks,
    rusket_counts,
    rusket_patterns,
    sorted_counts,
    spmf_text,
    spmf_tool,
)
from benchmarks.sweeps import Sweep

_TOP = 100


class _Given(NamedTuple):
    data: Any
    min_count: int


@functools.cache
def _folder() -> Path:
    folder = tempfile.TemporaryDirectory()
    atexit.register(folder.cleanup)
    return Path(folder.name)


def _at_share(sequences: list[Any], share: float = 0.005) -> _Given:
    return _Given(sequences, max(3, math.ceil(share * len(sequences))))


@functools.cache
def _visits(n: int) -> _Given:
    return _at_share(clicks(n // 10, 10, pages=600))


def _low(n: int) -> _Given:
    return _at_share(_visits(n).data, 0.001)


def _named(n: int) -> _Given:
    visits, min_count = _visits(n)
    return _Given([[f"/page/{page}" for page in visit] for visit in visits], min_count)


def _duplicated(n: int) -> _Given:
    distinct = clicks(max(n // 500, 4), 10, pages=600)
    return _at_share([list(distinct[row % len(distinct)]) for row in range(n // 10)])


def _skewed(n: int) -> _Given:
    """Most sequences have a few events, and a few have hundreds."""
    ends = np.cumsum(np.random.default_rng(7).lognormal(1, 1.2, n).astype(np.int64) + 1)
    events = np.ravel(_visits(n).data)
    return _at_share([part.tolist() for part in np.split(events, ends[ends < n])], 0.01)


def _long(n: int) -> _Given:
    """Up to 200 events in each, of as many equally likely items."""
    length = min(n // 10, 200)
    items = np.random.default_rng(7).integers(length, size=(n // length, length))
    return _at_share(items.tolist(), 0.2)


def _baskets(n: int) -> _Given:
    visits = _visits(n).data
    cuts = ((0, 3), (3, 4), (4, 8), (8, 10))
    return _at_share([[sorted({*visit[a:b]}) for a, b in cuts] for visit in visits])


@functools.cache
def _events(n: int) -> _Given:
    """A log in order of time, with text ids and items."""
    visits, min_count = _named(n)
    seconds = np.random.default_rng(7).integers(1, 86_400, (len(visits), 10)).cumsum(axis=1)
    log = pl.DataFrame(
        {
            "user": [f"user{row // 10}" for row in range(n)],
            "when": np.datetime64("2024-01-01", "us") + seconds.ravel().astype("m8[s]"),
            "page": [page for visit in visits for page in visit],
        }
    )
    return _Given(log.sort("when"), min_count)


def _pandas_events(n: int) -> _Given:
    log, min_count = _events(n)
    return _Given(log.to_pandas(), min_count)


def _spmf_file(n: int) -> _Given:
    visits, min_count = _visits(n)
    (path := _folder() / "visits.spmf").write_text(spmf_text(visits))
    return _Given(path, min_count)


def _of_events(log: Any) -> ob.Sequences:
    return ob.Sequences.from_events(log, "user", "when", "page")


def _mined(given: _Given, **options: Any) -> Any:
    return ob.frequent_sequences(given.data, min_count=given.min_count, **options)


def _ours(read: Callable[[Any], Any] = lambda data: data, **options: Any) -> Tool:
    def run(given: _Given) -> pl.DataFrame:
        return _mined(given._replace(data=read(given.data)), **options).to_polars()

    return Tool("orebody", run, sorted_counts)


def _rusket_events(given: _Given) -> Any:
    from rusket import PrefixSpan

    names = {"user_col": "user", "time_col": "when", "item_col": "page"}
    return PrefixSpan.from_transactions(given.data, min_support=given.min_count, **names).mine()


def _rusket_named(given: _Given) -> Any:
    from rusket import PrefixSpan

    codes: dict[str, int] = {}
    coded = [[codes.setdefault(page, len(codes)) for page in visit] for visit in given.data]
    return PrefixSpan(coded, given.min_count, item_mapping=dict(enumerate(codes))).mine()


def _rusket_file(given: _Given) -> Any:
    lines = given.data.read_text().splitlines()
    return rusket_patterns([[*map(int, line.split()[:-1:2])] for line in lines], given.min_count)


def _rusket_dict(given: _Given) -> dict[tuple[int, ...], int]:
    frame = rusket_patterns(*given)
    return dict(zip(map(tuple, frame["sequence"]), frame["support"].tolist(), strict=True))


def _written(write: Callable[[_Given, Path], Any], name: str) -> Callable[[_Given], Path]:
    def run(given: _Given) -> Path:
        write(given, path := _folder() / name)
        return path

    return run


def _file_counts(column: str) -> Callable[[Path, Any], np.ndarray]:
    return lambda path, _: np.sort(pl.read_csv(path)[column].to_numpy())


def _itself(result: Any, _: Any) -> Any:
    return result


def _dict_counts(counts: dict[Any, int], _: Any) -> list[int]:
    return sorted(counts.values())


def _spmf(algorithm: str, *more: object) -> Tool:
    return spmf_tool(algorithm, tuple, *more)


def _with_patterns(given: _Given) -> tuple[Any, list[Any]]:
    found = _mined(given)
    return found.data, found.patterns()


def _scan(given: _Given) -> int:
    """What an analyst would write: `in` moves an iterator on past the item that it finds."""
    return sum(all(page in rest for page in (1, 2, 1)) for rest in map(iter, given.data))


_RUSKET = Tool("rusket", lambda given: rusket_patterns(*given), rusket_counts)
_RUSKET_EVENTS = replace(_RUSKET, run=_rusket_events)

SWEEPS = [
    Sweep("Sequences: lists of integers", _visits, _ours(), [_RUSKET], growth=True),
    Sweep("Sequences: lists of text", _named, _ours(), [replace(_RUSKET, run=_rusket_named)]),
    Sweep("Sequences: Polars events", _events, _ours(_of_events), [_RUSKET_EVENTS]),
    Sweep("Sequences: pandas events", _pandas_events, _ours(_of_events), [_RUSKET_EVENTS]),
    Sweep(
        "Sequences: SPMF file",
        _spmf_file,
        _ours(ob.Sequences.read),
        [replace(_RUSKET, run=_rusket_file)],
    ),
    Sweep("Sequences: duplicated", _duplicated, _ours(), [_RUSKET]),
    Sweep("Sequences: skewed lengths", _skewed, _ours(), [_RUSKET]),
    Sweep("Sequences: long", _long, _ours(), [_RUSKET], sizes=(100_000,)),
    Sweep("Sequences: several items at a time", _baskets, _ours(), [_spmf("PrefixSpan")]),
    Sweep(
        "Sequences: GSP",
        _visits,
        _ours(algorithm="gsp"),
        [_RUSKET],
        sizes=(10_000, 1_000_000),
        growth=True,
    ),
    Sweep("Sequences: closed", _visits, _ours(kind="closed"), [_spmf("BIDE+")]),
    Sweep("Sequences: maximal", _visits, _ours(kind="maximal")),
    Sweep("Sequences: top 100", _visits, _ours(top_k=_TOP)),
    Sweep(
        "Sequences: max_gap",
        _visits,
        _ours(max_gap=3),
        [_spmf("CM-SPAM", 1, NO_LIMIT, "", 3)],
        growth=True,
    ),
    Sweep("Sequences: min_gap", _visits, _ours(min_gap=1)),
    Sweep("Sequences: window", _visits, _ours(window=1)),
    Sweep("Sequences: max_span on timestamps", _events, _ours(_of_events, max_span="3d")),
    Sweep(
        "Sequences: count",
        _visits,
        Tool(
            "orebody", lambda given: ob.Sequences.from_lists(given.data).count([1, 2, 1]), _itself
        ),
        [Tool("a Python loop", _scan, _itself)],
    ),
    Sweep(
        "Sequences: count_each",
        _visits,
        Tool("orebody", lambda held: held[0].count_each(held[1]), _itself, _with_patterns),
    ),
    Sweep(
        "Sequences: to_pandas",
        _low,
        Tool("orebody", lambda given: _mined(given).to_pandas(), sorted_counts),
        [_RUSKET],
    ),
    Sweep(
        "Sequences: to_dict",
        _low,
        Tool("orebody", lambda given: _mined(given).to_dict(), _dict_counts),
        [Tool("rusket", _rusket_dict, _dict_counts)],
    ),
    Sweep(
        "Sequences: write CSV",
        _low,
        Tool(
            "orebody",
            _written(lambda given, path: _mined(given).write(path), "ours.csv"),
            _file_counts("count"),
        ),
        [
            Tool(
                "rusket",
                _written(lambda given, path: rusket_patterns(*given).to_csv(path), "theirs.csv"),
                _file_counts("support"),
            )
        ],
    ),
    Sweep(
        "Sequences: report",
        _visits,
        Tool(
            "orebody",
            _written(lambda given, path: _mined(given).report(path), "report.html"),
            _itself,
        ),
    ),
    Sweep(
        "Sequences: rules",
        _low,
        Tool("orebody", lambda given: _mined(given).rules(0.2).to_polars(), sorted_counts),
    ),
]
