"""Sequential patterns, from Python lists to a frame. An answer is the sorted list of counts.

No peer has `window`, and SPMF's miner with a span counts patterns at exact time offsets, which is
another job. So those rows stand alone, as do the ones that show how the cost grows.
"""

import functools
import gzip
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

import orebody as ob
from benchmarks import spmf
from benchmarks.harness import Benchmark, Tool
from benchmarks.inputs import public_file

Lists = list[list[int]]

NO_LIMIT = 10_000


def _lists(name: str) -> Lists:
    """An SPMF file that has one item in each element."""
    with gzip.open(public_file(f"patterns/{name}.spmf.gz")) as lines:
        return [[int(word) for word in line.split() if int(word) >= 0] for line in lines]


def _baskets_in_time() -> list[Lists]:
    events = pl.read_csv(public_file("patterns/cspade_events_large.csv.gz"))
    elements = events.group_by("sequence", "time").agg("item").sort("sequence", "time")
    return elements.group_by("sequence", maintain_order=True).agg("item")["item"].to_list()


def _uniform(n: int, length: int, n_items: int) -> Lists:
    return np.random.default_rng(0).integers(n_items, size=(n, length)).tolist()


def clicks(n: int, length: int, pages: int = 1000) -> Lists:
    """Visits that mostly follow a few links from each page, and otherwise jump to a popular one."""
    rng = np.random.default_rng(0)
    links = rng.zipf(1.2, (pages, 3)) % pages
    visits = rng.zipf(1.2, (length, n)) % pages
    for step in range(1, length):
        followed = links[visits[step - 1], rng.integers(3, size=n)]
        visits[step] = np.where(rng.random(n) < 0.6, followed, visits[step])
    return visits.T.tolist()


def _with_one_long(length: int) -> Lists:
    return [*clicks(2000, 10), np.ravel(clicks(length // 10, 10)).tolist()]


def sorted_counts(frame: pl.DataFrame, _: Any) -> np.ndarray:
    return np.sort(frame["count"].to_numpy())


def _ours(min_count: int, **options: Any) -> Tool:
    return Tool(
        "orebody",
        lambda data: ob.frequent_sequences(data, min_count=min_count, **options).to_polars(),
        sorted_counts,
    )


def rusket_patterns(sequences: Lists, min_count: int) -> Any:
    from rusket import PrefixSpan

    return PrefixSpan(sequences, min_count).mine()


def rusket_counts(frame: Any, _: Any) -> np.ndarray:
    return np.sort(frame["support"].to_numpy())


def _rusket(min_count: int) -> Tool:
    return Tool("rusket", lambda sequences: rusket_patterns(sequences, min_count), rusket_counts)


def _spmf_element(element: int | list[int]) -> str:
    """Items count from 1, since SPMF's PrefixSpan and BIDE+ miscount an item 0."""
    items = sorted(element) if isinstance(element, list) else [element]
    return "".join(f"{item + 1} " for item in items) + "-1 "


def spmf_text(sequences: Lists) -> str:
    return "".join("".join(map(_spmf_element, elements)) + "-2\n" for elements in sequences)


def spmf_tool(algorithm: str, request: Callable[[Any], tuple[Lists, int]], *more: object) -> Tool:
    """`request` gives the sequences and the min count, from a job's data."""

    def prepare(data: Any) -> tuple[str, str]:
        sequences, min_count = request(data)
        return spmf_text(sequences), spmf.support(min_count, len(sequences))

    return Tool(
        f"SPMF {algorithm}",
        lambda given: spmf.run(algorithm, *given, *more),
        lambda result, _: np.sort(result.counts),
        prepare,
        own_clock=lambda result: result.seconds,
    )


def _spmf(algorithm: str, min_count: int, *more: object) -> Tool:
    return spmf_tool(algorithm, lambda sequences: (sequences, min_count), *more)


def _job(
    what: str, name: str, count: int, peers: list[Tool], target: float | None = None, **options: Any
) -> Benchmark:
    data = functools.partial(_lists, name)
    return Benchmark(f"{what}: {name} {count}", data, _ours(count, **options), peers, target=target)


def _unconstrained(name: str, count: int) -> Benchmark:
    return _job("Sequences", name, count, [_rusket(count), _spmf("PrefixSpan", count)], target=5)


def _gapped(name: str, count: int, gap: int) -> Benchmark:
    peers = [
        _spmf("CM-SPAM", count, 1, NO_LIMIT, "", gap),
        _spmf("SPAM", count, 1, NO_LIMIT, gap),
    ]
    return _job(f"Sequences, max_gap={gap}", name, count, peers, target=10, max_gap=gap)


def _closed(name: str, count: int) -> Benchmark:
    peers = [_spmf("BIDE+", count), _spmf("CM-ClaSP", count)]
    return _job("Closed sequences", name, count, peers, kind="closed")


def _maximal(name: str, count: int) -> Benchmark:
    return _job("Maximal sequences", name, count, [_spmf("VMSP", count)], kind="maximal")


def _retail() -> Benchmark:
    def run(path: Any) -> pl.DataFrame:
        data = ob.Sequences.from_events(path, "CustomerID", "InvoiceDate", "StockCode", "Quantity")
        return ob.frequent_sequences(data, min_support=0.005, max_gap="30d").to_polars()

    return Benchmark(
        "Sequences from a CSV file, max_gap=30d: Online Retail 0.5%",
        lambda: public_file("patterns/online_retail.csv.gz"),
        Tool("orebody", run, sorted_counts),
    )


def _event_log(users: np.ndarray, items: np.ndarray) -> pl.DataFrame:
    """A log in order of time, at about ten events a second."""
    times = np.cumsum(np.random.default_rng(1).integers(1, 200, len(users)))
    return pl.DataFrame({"user": users, "when": times.astype("M8[ms]"), "page": items})


def _skewed_log() -> ob.Sequences:
    """A million events, of which the five busiest users have half."""
    users, items = np.random.default_rng(0).zipf(1.3, (2, 1_000_000))
    return ob.Sequences.from_events(_event_log(users % 50_000, items % 200), "user", "when", "page")


def _even_log(n: int) -> pl.DataFrame:
    rng = np.random.default_rng(0)
    return _event_log(rng.integers(n // 10, size=n), rng.integers(5, size=n))


def _polars_funnel(log: pl.DataFrame) -> list[int]:
    """Each user's earliest time at each step, after that at the step before."""
    reached, counts = None, []
    for step in range(5):
        events = log.lazy().filter(page=step)
        if reached is not None:
            events = events.join(reached.lazy(), on="user").filter(pl.col("when") > pl.col("since"))
        reached = events.group_by("user").agg(since=pl.col("when").min()).collect()
        counts.append(reached.height)
    return counts


def _funnel(n: int) -> Benchmark:
    """The peer gives the counts alone, with no waits."""
    ours = Tool(
        "orebody",
        lambda data: data.funnel(range(5)).to_polars(),
        lambda frame, _: frame["sequences"].to_list(),
        lambda log: ob.Sequences.from_events(log, "user", "when", "page"),
    )
    peer = Tool("Polars joins", _polars_funnel, lambda counts, _: counts)
    name = f"Funnel of five steps: {n:,} events, once read"
    return Benchmark(name, functools.partial(_even_log, n), ours, [peer])


def _sessions(log: pl.DataFrame) -> ob.Sequences:
    return ob.Sequences.from_events(
        log, "user", "when", "page", session_gap="2h", collapse_repeats=True
    )


JOBS = [
    _unconstrained("BMS1", 42),
    _unconstrained("BMS2", 78),
    _unconstrained("SIGN", 73),
    _unconstrained("LEVIATHAN", 175),
    _unconstrained("BIKE", 21),
    _gapped("SIGN", 15, 3),
    _gapped("LEVIATHAN", 117, 2),
    _job("Sequences, window=1", "LEVIATHAN", 175, [], window=1),
    _job("Sequences, max_span=10", "SIGN", 15, [], max_span=10),
    _job(
        "Sequences, all four constraints",
        "SIGN",
        15,
        [],
        min_gap=1,
        max_gap=6,
        window=2,
        max_span=15,
    ),
    _closed("SIGN", 219),
    _closed("LEVIATHAN", 292),
    _maximal("SIGN", 110),
    _maximal("LEVIATHAN", 292),
    _job("GSP", "LEVIATHAN", 583, [_spmf("GSP", 583)], algorithm="gsp"),
    _job("GSP", "SIGN", 73, [], algorithm="gsp"),
    _job(
        "Sequences, adjacent",
        "LEVIATHAN",
        12,
        [_spmf("CM-SPAM", 12, 1, NO_LIMIT, "", 1)],
        adjacent=True,
    ),
    Benchmark(
        "Sequences, ends_with: 100,000 x 10 at 0.02%",
        functools.partial(clicks, 100_000, 10),
        _ours(20, ends_with=2),
    ),
    Benchmark(
        "Sequences, support chosen: 1M events, most of a few users",
        _skewed_log,
        Tool("orebody", lambda data: ob.frequent_sequences(data).to_polars(), sorted_counts),
    ),
    Benchmark(
        "Sequences, support chosen and highlights: 100,000 x 10",
        functools.partial(clicks, 100_000, 10),
        Tool(
            "orebody",
            lambda data: ob.frequent_sequences(data).highlights().to_polars(),
            sorted_counts,
        ),
    ),
    Benchmark(
        "Sessions without repeats: 1M events",
        functools.partial(_even_log, 1_000_000),
        Tool("orebody", _sessions, lambda data, _: len(data)),
    ),
    _funnel(10_000_000),
    _retail(),
    Benchmark(
        "Sequences of baskets: cspade_events_large 500",
        _baskets_in_time,
        _ours(500),
        [_spmf("PrefixSpan", 500)],
    ),
    *(
        Benchmark(
            f"Sequences, uniform: {n:,} x {length} of {n_items} items, {count}",
            functools.partial(_uniform, n, length, n_items),
            _ours(count),
            [_rusket(count)],
        )
        for n, length, n_items, count in ((1000, 25, 4, 400), (500, 300, 60, 440))
    ),
    *(
        Benchmark(
            f"Sequences, many: {n:,} x 10 at 0.2%",
            functools.partial(clicks, n, 10),
            _ours(n // 500),
            [_rusket(n // 500)],
        )
        for n in (100_000, 1_000_000)
    ),
    *(
        Benchmark(
            f"Sequences, one of {length:,} events among 2,000, all four constraints",
            functools.partial(_with_one_long, length),
            _ours(50, min_gap=1, max_gap=length // 10, window=3, max_span=length // 2),
        )
        for length in (100_000, 1_000_000)
    ),
]
