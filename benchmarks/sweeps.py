"""One job at several sizes, and the forms in which users hold the same rows."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.harness import Benchmark, Tool, same
from benchmarks.inputs import blobs

# The grid holds only cells that take orebody about 10 ms or more: nobody waits for less.
SIZES = (10_000, 1_000_000)


@dataclass(frozen=True)
class Sweep:
    name: str  # The feature and its variant: "k-means, 10 steps: pandas".
    data: Callable[[int], Any]  # From a number of rows, baskets or sequences.
    ours: Tool
    peers: Sequence[Tool] = ()
    agree: Callable[[Any, Any], bool] = same
    sizes: Sequence[int] = SIZES[1:]
    growth: bool = False  # Also run orebody alone on a tenth of the largest size.

    def jobs(self) -> Iterator[Benchmark]:
        runs = {n: [peer for peer in self.peers if n <= peer.most_rows] for n in self.sizes}
        if self.growth:
            runs.setdefault(max(self.sizes) // 10, [])
        for n in sorted(runs):
            data = functools.partial(self.data, n)
            yield Benchmark(self.name, data, self.ours, runs[n], self.agree, rows=n)


def points(n: int, d: int = 7) -> np.ndarray:
    """The plain case, which each entry of `FORMS` varies: six overlapping groups."""
    return blobs(n, d, k=6, spread=1.5, seed=7)


def _pandas(rows: np.ndarray) -> Any:
    import pandas as pd

    return pd.DataFrame(rows).add_prefix("x")


def _polars(rows: np.ndarray) -> Any:
    import polars as pl

    return pl.DataFrame({f"x{index}": column for index, column in enumerate(rows.T)})


def _duplicated(n: int) -> np.ndarray:
    distinct = points(max(n // 50, 20))
    return distinct[np.random.default_rng(7).permutation(n) % len(distinct)]


FORMS: dict[str, Callable[[int], Any]] = {
    "NumPy": points,
    "pandas": lambda n: _pandas(points(n)),
    "Polars": lambda n: _polars(points(n)),
    "lists": lambda n: points(n).tolist(),
    "Fortran order": lambda n: np.asfortranarray(points(n)),
    "float32": lambda n: points(n).astype(np.float32),
    "integers": lambda n: (10 * points(n)).round().astype(np.int64),
    "duplicated": _duplicated,
    "skewed": lambda n: np.exp(points(n)),
    "wide": lambda n: points(n, 90),
}
