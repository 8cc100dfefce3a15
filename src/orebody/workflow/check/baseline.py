"""What a model remembers of its table: counts for each column, which hold no row's values."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from orebody._base.archive import saved_array
from orebody._base.arrays import Array, generator
from orebody.columns.categories import UNSEEN
from orebody.columns.discretize import rounded_range
from orebody.columns.encoding import Encoding
from orebody.distributed.data.inputs import InputTable, in_parts
from orebody.tables.source import Source
from orebody.tables.types.column_format import ColumnFormat

# A column's counts start with these. Then a category has a count for each label, and a number has
# those that are zero, and those of the others that lie below each cut.
STRANGE, MISSING, ZERO = range(3)  # Strange: an unknown category, or a number out of range.
FIRST_LABEL, FIRST_CUT = 2, 3

_SAMPLED_ROWS = 20_000  # These fix a share to within a point.
_LEAST_VALUES = 10  # The cuts and mean of fewer would give them away.
_QUANTILES = (0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95)
_MARGIN = 0.1  # Of the range, added on each side of it.


@dataclass(frozen=True)
class Presence(Encoding):
    """A column, such as one of vectors, of which a check asks only whether it has a value."""

    format: ColumnFormat = field(default_factory=ColumnFormat)

    def read(self, source: Source) -> pl.Series:
        return source.cells(self.name)

    def encode(self, values: pl.Series) -> Array:
        return np.where(values.is_null().to_numpy(), np.nan, 0.0)


class ColumnCounts(NamedTuple):
    """One column's counts, which add up over parts."""

    counts: Array
    total: float = 0.0  # Of its numbers.


class ColumnBaseline(NamedTuple):
    """One column in the fitted table. `edges` are its range and its cuts, if it has numbers."""

    counts: Array
    edges: Array
    mean: float


def count_values(column: Encoding, numbers: Array, edges: Array) -> ColumnCounts:
    """`numbers` are the column's values, encoded."""
    if column.levels:
        n_counts = FIRST_LABEL + len(column.levels)
        return ColumnCounts(np.bincount(numbers - UNSEEN, minlength=n_counts))
    present = numbers[np.isfinite(numbers)]
    others = present[present != 0]
    below = [np.count_nonzero(others < edge) for edge in edges]
    strange = below[0] + len(others) - below[-1] if below else 0
    counts = [strange, len(numbers) - len(present), len(present) - len(others), *below[1:-1]]
    return ColumnCounts(np.array(counts, np.int64), float(present.sum()))


def _summarise(column: Encoding, values: pl.Series) -> ColumnBaseline:
    edges, mean, numbers = np.empty(0), math.nan, column.encode(values)
    present = np.empty(0) if column.levels else numbers[np.isfinite(numbers)]
    if len(others := np.sort(present[present != 0])) >= _LEAST_VALUES:
        margin = _MARGIN * (others[-1] - others[0] or abs(others[0]))
        low, high = rounded_range(others[0] - margin, others[-1] + margin)
        cuts = np.quantile(others, _QUANTILES)
        decimals = 2 - math.floor(math.log10(cuts[-1] - cuts[0] or margin))
        # Half a step to each side, so that a common value is counted apart from its neighbours.
        half = 0.5 * 10.0**-decimals
        sides = np.unique(np.round(cuts, decimals)[:, None] + [-half, half])
        edges, mean = np.r_[low, sides, high], round(float(present.mean()), decimals + 1)
    return ColumnBaseline(count_values(column, numbers, edges).counts, edges, mean)


class Baseline(NamedTuple):
    """A `ColumnBaseline` of each used column, in a sample of `n_rows` fitted rows."""

    n_rows: int
    summaries: list[ColumnBaseline]

    @classmethod
    def learn(cls, sample: pl.DataFrame, columns: Sequence[Encoding]) -> Self:
        return cls(sample.height, [*map(_summarise, columns, sample)])

    def state(self) -> dict[str, Any]:
        counts, edges, means = zip(*self.summaries, strict=True)
        return {
            "rows": self.n_rows,
            "counts": np.concatenate(counts).astype(np.int64),
            "edges": np.concatenate(edges),
            "n_edges": [*map(len, edges)],
            "means": means,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any], columns: Sequence[Encoding]) -> Self:
        n_rows, n_edges = int(state["rows"]), [*map(range(100).index, state["n_edges"])]
        n_counts = [
            FIRST_LABEL + len(column.levels) if column.levels else FIRST_CUT + max(n - 2, 0)
            for column, n in zip(columns, n_edges, strict=True)
        ]
        counts = saved_array(state["counts"], np.int64, sum(n_counts))
        edges = saved_array(state["edges"], np.float64, sum(n_edges))
        if n_rows < 1 or counts.min() < 0 or counts.max() > n_rows or 1 in n_edges:
            raise ValueError("no table has these counts")
        each = np.split(counts, np.cumsum(n_counts[:-1])), np.split(edges, np.cumsum(n_edges[:-1]))
        summaries = zip(*each, map(float, state["means"]), strict=True)
        return cls(n_rows, [*map(ColumnBaseline._make, summaries)])


Sampler = Callable[[], pl.DataFrame]


def sampler(table: InputTable, columns: Sequence[Encoding]) -> Sampler:
    """What `Baseline.learn` needs, so that a fit pays for no summary that is never used.

    Of a table in memory, it keeps only the sample.
    """
    if in_parts(table):
        return partial(_sample_parts, table, columns)
    return partial(pl.DataFrame.clone, sample_source(table.outline, columns))


def _sample_parts(table: InputTable, columns: Sequence[Encoding]) -> pl.DataFrame:
    return sample_source(table.take(table.sample_rows(_SAMPLED_ROWS)), columns)


def sample_source(source: Source, columns: Sequence[Encoding]) -> pl.DataFrame:
    """Some of the rows that were fitted, whose columns the fit has mostly typed already."""

    def read(column: Encoding) -> pl.Series:
        typed = source.column(column.name)
        is_usable = column.levels or typed.dtype.is_numeric() or typed.dtype.is_temporal()
        return typed if is_usable else column.read(source)

    frame = pl.DataFrame([*map(read, columns)])
    if frame.height <= _SAMPLED_ROWS:
        return frame
    return frame[np.sort(generator(0, "baseline").choice(frame.height, _SAMPLED_ROWS, False))]
