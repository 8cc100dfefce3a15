"""What a regression needs to know of its columns, in a form that parts of a table add up to."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody.workflow.regress.learning.candidates import Cells, Coded
from orebody.workflow.regress.terms import MOST_DEGREE

_NOTHING: Array = np.empty(0)


class Tally(NamedTuple):
    """The values that a column has in some rows."""

    n_rows: int
    low: float
    high: float
    total: float
    values: Array  # Enough different numbers for any degree.
    counts: Array  # Of each level.


class Wanted(NamedTuple):
    """A candidate, and the parts of its tally that are worth the time."""

    position: int
    n_levels: int
    is_filled: bool
    has_powers: bool


_RANGE_ALONE = Wanted(0, 0, False, False)


def complete_rows(cells: Cells, required: Sequence[int]) -> Array | None:
    """The rows with the target and the `required` candidates; None if all rows have them."""
    columns = (cells.y, *(cells.columns[i] for i in required))
    flags = [column.present for column in columns if column.present is not None]
    return functools.reduce(np.logical_and, flags).nonzero()[0] if flags else None


def _tally(column: Coded, rows: Array | None, wanted: Wanted = _RANGE_ALONE) -> Tally:
    column = column if rows is None else Coded.of(column.values[rows])
    _, n_levels, is_filled, has_powers = wanted
    total, distinct, counts = 0.0, _NOTHING, _NOTHING
    if n_levels or is_filled or has_powers:
        values = column.values if column.present is None else column.values[column.present]
        if n_levels:
            counts = np.bincount(values, minlength=n_levels)
        else:
            total, distinct = float(values.sum()), _distinct(values) if has_powers else _NOTHING
    return Tally(column.n_present, column.low, column.high, total, distinct, counts)


def _distinct(values: Array) -> Array:
    if len(found := np.unique(values[: 10 * MOST_DEGREE])) <= MOST_DEGREE:
        found = np.unique(values)
    return found[: MOST_DEGREE + 1].copy()


def merge_tallies(parts: Sequence[list[Tally]]) -> list[Tally]:
    if len(parts) == 1:
        return parts[0]
    merged = []
    for own in zip(*parts, strict=True):
        sizes, lows, highs, totals, values, counts = zip(*own, strict=True)
        distinct = np.unique(np.concatenate(values))
        merged.append(
            Tally(sum(sizes), min(lows), max(highs), sum(totals), distinct, np.sum(counts, 0))
        )
    return merged


def tally_known(cells: Cells) -> list[Tally]:
    """The target, and then each column in the rows that have the target."""
    rows = complete_rows(cells, ())
    return [_tally(cells.y, None), *(_tally(column, rows) for column in cells.columns)]


def tally_complete(cells: Cells, wanted: Sequence[Wanted]) -> tuple[list[Tally], list[int], float]:
    """Of the target and the wanted columns: their tallies in the rows to fit, and their missing
    values that cost a row. Then the weight of the rows to fit."""
    rows = complete_rows(cells, [own.position for own in wanted if not own.is_filled])
    columns, n_rows = [cells.columns[own.position] for own in wanted], len(cells.y.values)
    tallies = [_tally(cells.y, rows, Wanted(0, 0, True, True))]
    missing = [n_rows - cells.y.n_present]
    for column, own in zip(columns, wanted, strict=True):
        tallies.append(_tally(column, rows, own))
        missing.append(0 if own.is_filled else n_rows - column.n_present)
    if cells.weights is None:
        return tallies, missing, tallies[0].n_rows
    return tallies, missing, float(cells.weights[slice(None) if rows is None else rows].sum())
