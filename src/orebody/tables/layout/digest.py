"""A table cut down to the rows that could be summaries, and to figures of the runs between them.

The digests of a file's parts join into one, so parts and whole files have the same summaries.
"""

import contextlib
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody.tables.cells import sample, sampled
from orebody.tables.types.column_format import Context, Typed
from orebody.tables.types.kinds import count_kinds
from orebody.tables.types.numbers import read_numbers

TOTAL = r"\w*tota(?:l[es]?|al)|sum|\w*summ[ae]|somme|suma|\w*gesamt\w*|\w*ergebnis|итого|.[计計]"
AVERAGE = r"averages?|avg|mean|mittelwert|durchschnitt|moyenne|promedio|平均|overall"
STATISTICS = {
    "mean": f"{AVERAGE}|all|m[eé]dia",
    "median": "median",
    "min": "min(?:imum)?",
    "max": "max(?:imum)?",
    "count": "count",
    "sd": r"st[a-z]*\.? ?dev\w*|std|sd",
    "variance": "variance",
}
SUM, TERMS, COUNT, SQUARES, LOW, HIGH = range(6)  # A run's figures. Terms are values other than 0.
EDGE = 10  # A block of statistics fits in so many rows at either end.
_STATISTIC = "|".join(STATISTICS.values())
_LABEL = rf"(?i)^\W*(?:{TOTAL}|{_STATISTIC})\b|\b(?:{TOTAL}|{_STATISTIC})\W*$"
_WINDOW = 1000  # Subtotals of fewer rows are found by adding; those of more stand out by size.
_MOST_COLUMNS, _MOST_STARTS = 12, 8  # These bound the time.


class Digest(NamedTuple):
    """Runs of rows, of which those that could be summaries are one row long.

    `figures` has an array of runs by figures for each column of numbers. `labels`, the `certain`
    totals that need no arithmetic, and the `strangers` among categories go by row.
    """

    sizes: Array
    figures: dict[str, Array]
    labels: dict[int, str]
    certain: set[int]
    strangers: set[int]


def says(words: str, label: str) -> bool:
    return bool(re.search(rf"\b(?:{words})\b", label, re.I))


def digest(cells: pl.DataFrame, context: Context) -> Digest:
    """The digest of a table of text, or of a part of one."""
    texts, numeric = _column_kinds(cells)
    labels, certain, numbers = _read(cells, texts, numeric, context)
    strangers = _strangers(cells[texts[0]]) if texts else set()
    rows, n = np.arange(cells.height), cells.height
    is_single = (rows < EDGE) | (rows >= n - EDGE) | (n <= _WINDOW)
    is_single[[*labels, *strangers]] = True
    if numbers and n > _WINDOW:
        table = np.column_stack(list(numbers.values()))
        usual = np.quantile(np.abs(np.nan_to_num(table[:: n // _WINDOW])), 0.9, axis=0)
        is_single |= ((np.abs(table) > _WINDOW / 20 * usual) & (usual > 0)).any(1)
        for upright, flags in (table, is_single), (table[::-1], is_single[::-1]):
            for chain in _chains(upright):
                flags[chain] = True
    starts = np.flatnonzero(is_single | np.roll(is_single, 1))
    figures = {name: _figures(values, starts) for name, values in numbers.items()}
    return Digest(np.diff(starts, append=n), figures, labels, certain, strangers)


def join_digests(parts: Sequence[Digest]) -> Digest:
    """The digest of the table that has these parts."""
    starts = list(accumulate((int(part.sizes.sum()) for part in parts), initial=0))
    filled = [(start, p) for start, p in zip(starts, parts, strict=False) if len(p.sizes)]
    names = [name for name in parts[0].figures if all(name in p.figures for _, p in filled)]
    return Digest(
        np.concatenate([part.sizes for part in parts]),
        {name: np.concatenate([part.figures[name] for _, part in filled]) for name in names},
        {start + row: label for start, part in filled for row, label in part.labels.items()},
        {start + row for start, part in filled for row in part.certain},
        {start + row for start, part in filled for row in part.strangers},
    )


def may_hold_summaries(cells: pl.DataFrame, context: Context) -> bool:
    """Whether a table is worth a digest. Of a long one, only a few windows are added up."""
    if cells.width < 2 or cells.height <= 2 * _WINDOW:
        return cells.width > 1 and cells.height > 0
    texts, numeric = _column_kinds(cells)
    if texts and (_strangers(cells[texts[0]]) or 0 < len(_labels(cells[texts[0]])) <= EDGE):
        return True
    if (first := cells[:, 0]).name not in texts and _labels(first.filter(first > ":")):
        return True
    # A total of more rows than a window holds is the longest number of its column.
    longest = (cells[numeric[-1]].str.len_bytes().arg_max() or 0) if numeric else 0
    last = cells.height - _WINDOW
    starts = {0, longest if _WINDOW <= longest < last else 0, last}
    windows = pl.concat([cells.slice(start, _WINDOW) for start in starts])
    labels, _, numbers = _read(windows, texts, numeric, context)
    for table in np.split(np.column_stack([*numbers.values()]), len(starts)) if numbers else ():
        sizes = np.abs(np.nan_to_num(table))
        is_large = (sizes > sizes.sum(0) / 4).sum(1) > np.isfinite(table).sum(1) / 2
        if is_large.any() or any(len(c) > 1 and c[-1] > _WINDOW / 2 for c in _chains(table)):
            return True
    return bool(labels)


def sum_chain(
    table: Array, start: int, most_terms: int, could_be: Array | None = None
) -> list[int]:
    """The rows from `start` on whose numbers each sum the rows since the one before."""
    chain, size = list[int](), 64
    while len(rows := table[start : start + size]) > 1:
        sums, rows = np.nancumsum(rows, 0)[:-1], rows[1:]
        fits = ~(np.abs(rows - sums) > 1e-9 * np.abs(sums)).any(1) & (np.abs(rows) > 0).any(1)
        if could_be is not None:
            fits &= could_be[start + 1 : start + size]
        if fits.any():
            chain.append(start + 1 + int(fits.argmax()))
            start, size = chain[-1] + 1, 64
        elif size < min(most_terms, len(table) - start):
            size *= 16
        else:
            break
    return chain


def _chains(table: Array) -> Iterator[list[int]]:
    """Rows that may be subtotals. The first may also sum earlier rows, so it outgrows these."""
    top = table[:_WINDOW]
    outgrows = np.abs(top) >= np.abs(np.nancumsum(top, 0) - top)
    firsts = np.flatnonzero(2 * outgrows.sum(1) >= np.isfinite(top).sum(1))[-_MOST_STARTS:]
    seen: set[int] = set()
    for first in [-1, *map(int, firsts)]:
        if first not in seen:
            seen.update(chain := sum_chain(table, first + 1, _WINDOW))
            yield [max(first, 0), *chain]


def _column_kinds(cells: pl.DataFrame) -> tuple[list[str], list[str]]:
    """The columns that hold mostly text, and the last of those that hold mostly numbers."""
    kinds = {column.name: count_kinds(sampled(column, 24)) for column in cells[:, :100]}
    texts = [name for name, n in kinds.items() if 2 * max(n["number"], n["date"]) <= n.total()]
    return texts, [n for n, of in kinds.items() if 2 * of["number"] > of.total()][-_MOST_COLUMNS:]


def _read(
    cells: pl.DataFrame, texts: list[str], numeric: list[str], context: Context
) -> tuple[dict[int, str], set[int], dict[str, Array]]:
    """The labels by row, the rows that say Total among numbers or dates, and the numbers."""
    labels: dict[int, str] = {}
    certain, numbers = set(), {}
    for name in dict.fromkeys([*cells.columns[:3], *texts[:3]]):
        labels |= (own := _labels(cells[name]))
        certain |= {row for row, label in own.items() if name not in texts and says(TOTAL, label)}
    for column in cells.select(numeric):
        rows = [row for row, label in labels.items() if label in (column[row] or "")]
        with contextlib.suppress(InputError):
            typed = read_numbers(column.clone().scatter(rows, None) if rows else column, context)
            if isinstance(typed, Typed):
                values = typed.values.cast(pl.Float64).to_numpy()
                numbers[column.name] = np.where(np.abs(values) < 1e140, values, np.nan)
    return labels, certain, numbers


def _labels(column: pl.Series) -> dict[int, str]:
    """The cells with a known word. One that follows itself is a category, such as Average."""
    search = column.to_frame().lazy().select(pl.all().str.contains(_LABEL))  # On every core.
    if not len(rows := search.collect().to_series().arg_true()):
        return {}
    words = column.gather(rows)
    categories = set(words.filter((rows.diff() == 1) & (words == words.shift())).unique())
    # Totals are told apart by their whole label, since Colgate Total may stand above Grand Total.
    statistics = words.str.extract(rf"(?i)\b({_STATISTIC})\b")
    labels = words.zip_with(words.str.contains(rf"(?i)\b(?:{TOTAL})\b"), statistics)
    return {
        row: label
        for row, word, label in zip(rows, words, labels, strict=True)
        if word not in categories
    }


def _strangers(column: pl.Series) -> set[int]:
    """The few rows alone in their category, as a mean is if its label is unknown or absent."""
    if 3 * (few := sample(column, _WINDOW)).n_unique() > len(few):
        return set()
    counts = column.alias("cell").value_counts()
    alone = counts["cell"].filter(counts["count"] == 1)
    rows = column.is_in(alone.implode(), nulls_equal=True).arg_true() if len(alone) else ()
    return set(rows) if len(rows) <= EDGE else set(rows) & {0, len(column) - 1}


def _figures(values: Array, starts: Array) -> Array:
    """Each run's figures; NaN for one with no values."""
    known = np.nan_to_num(values)
    terms = (known, known != 0, ~np.isnan(values), known**2)
    sums = [np.add.reduceat(term, starts, dtype=np.float64) for term in terms]
    ends = [np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)]
    return np.where(sums[COUNT][:, None] > 0, np.column_stack([*sums, *ends]), np.nan)
