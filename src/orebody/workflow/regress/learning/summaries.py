"""What a regression needs to know of its columns, in a form that parts of a table add up to."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody.columns.roles import FEW_ROWS
from orebody.workflow.regress.choices import Choices
from orebody.workflow.regress.learning.coded_rows import Coded, CodedRows
from orebody.workflow.regress.variables import Input

_FIRST_ROWS = 64  # These nearly always show that a column has many different values.


class ColumnSummary(NamedTuple):
    """The values that a column has in some rows. The last three are found only where needed."""

    n_missing: int  # In the whole table.
    n_rows: int
    low: float
    high: float
    total: float = math.nan
    distinct: Array = np.empty(0)  # Three numbers if it has as many, and enough for its degree.
    counts: Array = np.empty(0)  # Of each level.

    @property
    def two_counts(self) -> list[int]:
        """If it has just two numbers, the rows with the low one and with the high one."""
        if len(self.distinct) != 2:
            return []
        n_high = round((self.total - self.n_rows * self.low) / (self.high - self.low))
        return [self.n_rows - n_high, n_high]

    @property
    def lone_numbers(self) -> Array:
        """A number that one row has where all others agree. The mean would give it away."""
        if 1 not in self.two_counts or self.n_rows + self.n_missing <= FEW_ROWS:
            return np.empty(0)
        return self.distinct[np.equal(self.two_counts, 1)]


def summarise_columns(
    part: CodedRows, inputs: Sequence[Input], required: Sequence[str], choices: Choices | None
) -> list[ColumnSummary]:
    """The target and then the inputs, in the complete rows. Without `choices`, only their range."""
    rows = part.complete(required)

    def summarise(whole: Coded, n_levels: int) -> ColumnSummary:
        coded = whole if rows is None else Coded.of(whole.values[rows])
        summary = ColumnSummary(len(whole.values) - whole.n_present, *coded[2:])
        if choices is None:
            return summary
        values = coded.values if coded.present is None else coded.values[coded.present]
        if n_levels:
            return summary._replace(counts=np.bincount(values, minlength=n_levels))
        distinct = _distinct(values, 1 + max(2, choices.common_degree))
        total = float(values.sum()) if choices.fills_all or len(distinct) < 3 else math.nan
        return summary._replace(total=total, distinct=distinct)

    return [summarise(part.y, 0), *(summarise(part.columns[c.name], len(c.levels)) for c in inputs)]


def _distinct(values: Array, most: int) -> Array:
    if len(found := np.unique(values[:_FIRST_ROWS])) < most:
        found = np.union1d(found, values[~np.isin(values, found)])
    return found[:most].copy()


def merge_summaries(parts: Sequence[list[ColumnSummary]]) -> list[ColumnSummary]:
    def merge(*own: ColumnSummary) -> ColumnSummary:
        missing, rows, lows, highs, totals, distinct, counts = zip(*own, strict=True)
        sums = sum(totals), np.unique(np.concatenate(distinct)), np.sum(counts, 0)
        return ColumnSummary(sum(missing), sum(rows), min(lows), max(highs), *sums)

    return parts[0] if len(parts) == 1 else [*map(merge, *parts)]
