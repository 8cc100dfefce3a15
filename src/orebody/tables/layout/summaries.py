"""Rows that summarise other rows: totals, subtotals, averages and the like.

Arithmetic decides, so a label may be in any language or absent. A known word only lowers the
evidence needed, and a row that has one but does not add up, such as the brand Total, is data.
"""

import contextlib
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody.tables.cells import sampled
from orebody.tables.types.column_format import Context, Typed
from orebody.tables.types.inference import count_kinds
from orebody.tables.types.numbers import read_numbers

TOTAL = r"\w*tota(?:l[es]?|al)|sum|\w*summ[ae]|somme|suma|\w*gesamt\w*|\w*ergebnis|итого|.[计計]"
_MEAN = r"all|overall|averages?|avg|mean|mittelwert|durchschnitt|moyenne|promedio|m[eé]dia|平均"
_STATISTICS: dict[str, Callable[..., Any]] = {
    _MEAN: np.nanmean,
    "median": np.nanmedian,
    "min(?:imum)?": np.nanmin,
    "max(?:imum)?": np.nanmax,
    "count": lambda rows, axis: (~np.isnan(rows)).sum(axis),
    r"st[a-z]*\.? ?dev\w*|std|sd": partial(np.nanstd, ddof=1),
}
_WORDS = "|".join([TOTAL, *_STATISTICS])
_LABEL = rf"(?i)^\W*(?:{_WORDS})\b|\b(?:{_WORDS})\W*$"
_WINDOW = 1000  # A long table is searched only if so many rows at its ends show a summary.
_MOST_COLUMNS, _MOST_RUNS, _MOST_MISSES = 12, 100, 50  # These bound the time.
_FEWEST_TERMS = 4  # With no label: 10, 20, 30 is no sum.
_ODDS = 1e6  # With no label, the odds against a chance match of means or of short sums.


def find_summaries(
    cells: pl.DataFrame, context: Context, has_start: bool = True, has_end: bool = True
) -> list[int]:
    """The summary rows of a table of text, or of a part of one that lacks its start or its end."""
    if cells.width < 2 or cells.height < 2:
        return []
    if cells.height > 2 * _WINDOW:
        top, bottom = cells.head(_WINDOW), cells.tail(_WINDOW)
        ends = ((top, context, has_start, False), (bottom, context, False, has_end))
        if not any(find_summaries(*end) for end in ends):
            return []
    kinds = {column.name: _usual_kind(column) for column in cells[:, :100]}
    texts = [name for name, kind in kinds.items() if kind == "text"]
    labels: dict[int, str] = {}
    found: set[int] = set()
    for name in dict.fromkeys([*cells.columns[:3], *texts[:3]]):
        labels |= (own := _labels(cells[name]))
        if name not in texts:  # Among numbers or dates, the word needs no arithmetic.
            found |= {row for row, label in own.items() if _says(TOTAL, label)}
    numeric = [name for name, kind in kinds.items() if kind == "number"][-_MOST_COLUMNS:]
    if columns := list(_numbers(cells.select(numeric), labels, context)):
        table, last = np.column_stack(columns), cells.height - 1
        with warnings.catch_warnings(action="ignore"):  # Of empty columns and infinities.
            found = _walk(table, labels, found | _subtotal_chain(table), not has_start, has_end)
            upturned = {last - row: label for row, label in labels.items()}
            found = _walk(table[::-1], upturned, {last - r for r in found}, not has_end, has_start)
        found = {last - row for row in found}
    # Where most rows of one label are data, the others fitted by chance.
    votes = Counter[str]()
    for row, label in labels.items():
        votes[label] += 1 if row in found else -1
    return sorted(row for row in found if row not in labels or votes[labels[row]] > 0)


def _usual_kind(column: pl.Series) -> str:
    kinds = count_kinds(sampled(column, 24))
    return next((kind for kind in ("number", "date") if 2 * kinds[kind] > kinds.total()), "text")


def _says(words: str, label: str) -> bool:
    return bool(re.search(rf"\b(?:{words})\b", label, re.I))


def _labels(column: pl.Series) -> dict[int, str]:
    """The cells with a known word. One that follows itself is a category, such as Average."""
    if not len(rows := column.str.contains(_LABEL).arg_true()):
        return {}
    words = column.gather(rows)
    categories = set(words.filter((rows.diff() == 1) & (words == words.shift())).unique())
    # Totals are told apart by their whole label, since Colgate Total may stand above Grand Total.
    statistics = words.str.extract(rf"(?i)\b({'|'.join(_STATISTICS)})\b")
    labels = words.zip_with(words.str.contains(rf"(?i)\b(?:{TOTAL})\b"), statistics)
    return {
        row: label
        for row, word, label in zip(rows, words, labels, strict=True)
        if word not in categories
    }


def _numbers(cells: pl.DataFrame, labels: dict[int, str], context: Context) -> Iterator[Array]:
    for column in cells:
        rows = [row for row, label in labels.items() if label in (column[row] or "")]
        with contextlib.suppress(InputError):
            typed = read_numbers(column.clone().scatter(rows, None), context)
            if isinstance(typed, Typed):
                yield typed.values.cast(pl.Float64).to_numpy()


def _last_places(values: Array) -> Array:
    """The unit of each value's last decimal: 0.01 for 2.25."""
    steps = values[:, None] * 10.0 ** np.arange(6)
    return 10.0 ** -(np.abs(steps - steps.round()) > 1e-6).sum(1)


def _subtotal_chain(table: Array) -> set[int]:
    """Rows all down the table whose numbers each sum the rows since the one before."""
    found, start, odds = set(), 0, 1.0
    while len(rows := table[start : start + _WINDOW]) > 1:
        sums = np.nancumsum(rows, 0)[:-1]
        agree = np.isclose(rows[1:], sums, rtol=1e-9)
        if not (fits := (agree | np.isnan(rows[1:])).all(1) & (agree & (sums != 0)).any(1)).any():
            break
        found.add(row := start + 1 + int(fits.argmax()))
        odds *= np.fmax(np.abs(table[row]) / _last_places(table[row]), 1).prod()
        start = row + 1
    is_chain = len(found) > 1 and start >= max(3 * len(found), len(table) / 2)
    return found if is_chain and odds >= _ODDS else set()


def _walk(
    table: Array, labels: dict[int, str], known: set[int], is_cut: bool, has_end: bool
) -> set[int]:
    """The `known` rows, and the labelled or last rows that summarise a run right above them.

    If the table `is_cut`, runs may start before it, so a total need only outgrow its rows.
    """
    found, n, repeats = set(known), len(table), Counter(labels.values())
    data, start, misses = table.copy(), 0, 0
    after_found = group_start = 0
    data[list(known)] = np.nan
    marks = [np.zeros((2, table.shape[1]))]  # The sums and the counts of terms, up to each start.
    for row in sorted({*labels, *known, *range(max(0, n - 3), n)}):
        if misses > _MOST_MISSES + len(found) and row < n - 10:
            continue
        values, label, run = table[row], labels.get(row, ""), data[start:row]
        above = marks[-1] + [np.nansum(run, 0), (np.abs(run) > 0).sum(0)]
        group_start = after_found if after_found < row else group_start
        groups = (data[group_start:row], data[:row])
        is_last = all(later in labels for later in range(row + 1, min(n, row + 10)))
        is_placed = is_last or row - 1 in found or repeats[label] > 1
        runs = above - np.array([marks[0], *marks[-_MOST_RUNS:]] if label else marks[:1])
        if (
            row in known
            or _is_sum(values, runs, bool(label))
            or (is_placed and any(_is_statistic(values, rows, label) for rows in groups))
            or (is_last and repeats[label] == 1 and _is_roughly_summary(values, data[:row], label))
            or (is_cut and _outgrows(data, row, above, label, is_last and has_end))
        ):
            found.add(row)
            data[row], after_found = np.nan, row + 1
        else:
            misses += 1
            above += [np.nan_to_num(values), np.abs(values) > 0]
        start = row + 1
        marks.append(above)
    return found


def _is_sum(values: Array, runs: Array, is_labelled: bool) -> bool:
    """Whether values total one of the runs, each of which is its sums and its counts of terms."""
    sums, terms, places = runs[:, 0], runs[:, 1], _last_places(values)
    slack = np.fmin(places * (terms + 1) / 2, np.abs(values) / 1000)  # Each term was rounded.
    agree = (np.abs(sums - values) <= slack) & (values != 0)
    rest = np.isnan(values) | (np.abs(sums / terms.clip(1) - values) <= places / 2)
    is_whole = (agree | rest).all(1)
    if is_labelled:
        return bool((agree & ((terms > 1) | is_whole[:, None])).any())
    return bool((is_whole & (agree & (terms >= _FEWEST_TERMS)).any(1)).any())


def _is_statistic(values: Array, rows: Array, label: str) -> bool:
    """Whether most values are the statistic of `rows` that the label names; by default, means."""
    if len(rows) < 2:
        return False
    statistic = next((f for words, f in _STATISTICS.items() if _says(words, label)), np.nanmean)
    places, spread = _last_places(values), np.nanmax(rows, 0) - np.nanmin(rows, 0)
    telling = ~np.isnan(values) & (spread > 0)
    agree = (np.abs(statistic(rows, axis=0) - values) <= places * 0.501)[telling]
    if label:
        return 2 * agree.sum() > len(agree)
    return bool(agree.all() and (spread / places)[telling].prod() >= _ODDS)


def _is_roughly_summary(values: Array, rows: Array, label: str) -> bool:
    """Whether a closing row is too like its label for data: a stale total, or a weighted mean."""
    if len(rows) < 10:
        return False
    if _says(TOTAL, label):
        return bool(
            (values > np.fmax(np.nansum(rows, 0) / 2, 2 * np.nanmax(np.abs(rows), 0))).any()
        )
    distances = np.abs(values - np.nanmean(rows, 0)) / np.nanstd(rows, 0)
    return _says(_MEAN, label) and bool(np.nanmax(distances) < 0.1)


def _outgrows(data: Array, row: int, above: Array, label: str, is_last: bool) -> bool:
    """Whether a row is what a summary of these rows and earlier ones would be."""
    values, (sums, terms) = data[row], above
    if is_last and _says(f"{_MEAN}|median", label):
        return True
    largest = np.nanmax(data[:row], 0) if row > 5 else 2 * np.nanmedian(data, 0)
    exceeds = (values >= sums) & (values > largest) & (largest > 0)
    if label:
        return _says(TOTAL, label) and bool(exceeds.any())
    return is_last and bool((exceeds | np.isnan(values)).all() and (terms[exceeds] > 20).any())
