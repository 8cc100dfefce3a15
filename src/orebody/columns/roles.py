"""What a column is to an analysis: a number, a date, a category, or best left out.

Every job asks `unusable_role` first, so they all leave out the same bookkeeping. Each rule gives
the same answer for a table and for a sample of it that keeps the first rows and the order.
No reason quotes a cell, since reasons are saved in models.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from orebody._base.text import counted
from orebody.columns import column_names
from orebody.columns.categories import Categories, match_text
from orebody.tables.cells import sample, without_nulls
from orebody.tables.source import Source

USED_ROLES = ("number", "date", "category")
MOST_CATEGORIES = 1000
FEW_ROWS = 20  # So few show no pattern, and every summary of them is close to their values.

_FEW_VALUES = 20
_FEW_KEYS = 50
_FIRST_ROWS = 8
_NEARLY_ALL = 0.9
_PHRASE_WORDS, _SENTENCE_WORDS = 3, 5
_PROBED_ROWS = 20_000
_LEAST_TIES = 10  # Where chance expects as many, it gives none once in 20,000 tables.
_MEASUREMENT = r"^\s*[-+<>~]?\s*[\d.,]*\d([eE][-+]?\d+)?(\s+\p{L}{1,3}|\s*[*†]+)?\s*$"
_ADDRESS = r"^\s*[^@\s]+@[^@\s]+\.\p{L}+\s*$"
_MOST_WORDS = 0.2  # Among numbers, as a share of the different values.
_MIXED_ADVICE = "name the words that mean no value in missing= (--missing)"


class Role(NamedTuple):
    """A column's role and the reason for it; `categories` if finding the role has coded it."""

    name: str
    reason: str
    categories: Categories | None = None


COUNTS_ROWS = Role("id", "it only counts the rows")
FREE_TEXT = Role("text", "it reads as free text")
_CONSTANT = Role("constant", "every filled cell has the same value")


def unusable_role(source: Source, values: pl.Series, insisted: bool = False) -> Role | None:
    """Why no job should use a typed column of `source`, or None.

    One that the user `insisted` on is never taken for bookkeeping.
    """
    if values.dtype.is_nested() or values.dtype in (pl.Binary, pl.Object):
        return Role("unsupported", f"its cells are of type {values.dtype}")
    present = values.drop_nulls() if values.has_nulls() else values  # Typing has left no NaN.
    if present.is_empty():
        return Role("empty", "it is empty")
    reason = None if insisted else _why_bookkeeping(present, source.names)
    return Role("id", reason) if reason else None


def _why_bookkeeping(present: pl.Series, all_names: list[str]) -> str | None:
    name = present.name
    if _are_postcodes(present):
        return "it holds postcodes"
    if column_names.names_index(name, all_names) and _are_whole(present):
        return "it has no name, and it numbers the rows"
    if column_names.names_id(name) and len(present) > 1 and _could_be_labels(present):
        distinct = present.n_unique()
        if distinct >= _NEARLY_ALL * len(present):
            nearly = "nearly " * (distinct < len(present))
            return f"it is named like an id, and {nearly}every value is different"
        if distinct > _FEW_KEYS and column_names.names_key(name):
            return "it is named like an id, and has many different values"
    if _tells_who(present):
        return "it says who each row is about"
    # Beside a single other column, 1, 2, 3... is the axis of a series.
    if len(all_names) <= 2 or column_names.names_axis(name):
        return None
    is_index = column_names.stands_as_index(name, all_names) and _are_row_numbers(present)
    return COUNTS_ROWS.reason if is_index or _counts_rows(present) else None


def _are_postcodes(present: pl.Series) -> bool:
    """By name or, where that only hints at it, by their one length of four to eight digits."""
    if column_names.hints_at_postcode(present.name) and _are_whole(present):
        shortest, longest = (len(f"{end:.0f}") for end in present.sort()[[0, -1]])
        # As numbers, codes lose a leading zero.
        if 4 <= shortest <= longest <= min(shortest + 1, 8):
            return True
    return column_names.names_postcode(present.name)


def _tells_who(present: pl.Series) -> bool:
    """Whether these are people's ids or addresses. However often they recur, they stay private."""
    if column_names.names_person(present.name):
        return _could_be_labels(present) and present.n_unique() > 2
    is_text = present.dtype in (pl.String, pl.Categorical, pl.Enum)
    return is_text and present.head(_FIRST_ROWS).cast(pl.String).str.contains(_ADDRESS).all()


def _are_whole(present: pl.Series) -> bool:
    if present.dtype.is_float():
        return all((some == some.floor()).all() for some in (present.head(_FIRST_ROWS), present))
    return present.dtype.is_integer()


def _could_be_labels(present: pl.Series) -> bool:
    return present.dtype in (pl.String, pl.Categorical, pl.Enum) or _are_whole(present)


def _counts_rows(present: pl.Series) -> bool:
    """Whether the values start 0, 1, 2... or 1, 2, 3... and keep rising."""
    if len(present) <= FEW_ROWS or not present.dtype.is_numeric() or present[0] not in (0, 1):
        return False
    starts = (present.head(_FIRST_ROWS).diff() == 1).all()
    return starts and _are_whole(present) and (present[1:] > present[:-1]).all()


def _are_row_numbers(present: pl.Series) -> bool:
    """Whether these are some of 0, 1, 2... in any order, as in the index of a sampled frame.

    Measurements that lay so close together would have ties, as birthdays do.
    """
    if len(present) <= FEW_ROWS or not _are_whole(present):
        return False
    values = sample(present, _PROBED_ROWS).cast(pl.Float64).to_numpy()
    low, high, n = values.min(), values.max(), len(values)
    if low < 0 or n * n / 2 < _LEAST_TIES * (high + 1) or len(np.unique(values)) < n:
        return False
    if (np.diff(values) > 0).all() and 2 * len(present) <= high + 2:
        return False  # In order and with many gaps, they are more likely an axis.
    chance_of_start = (1 - n / (high - low + 1)) ** max(low - 1, 0)
    return bool(chance_of_start > np.exp(-_LEAST_TIES) and np.gcd.reduce(values.astype(int)) == 1)


def find_role(source: Source, values: pl.Series, insisted: bool, exact_text: bool) -> Role:
    """The role of a typed column in a job that measures distances between rows."""
    if role := unusable_role(source, values, insisted):
        return role
    present = without_nulls(values)
    if not (present != present.head(1)).any():
        return _CONSTANT
    if values.dtype in (pl.Date, pl.Datetime):
        return Role("date", "it holds dates")
    if values.dtype.is_numeric() or values.dtype.is_temporal():
        role = None if insisted or not _are_whole(present) else _code_role(values, present)
        return role or Role("number", "it holds numbers")
    return _text_role(values, present, insisted, exact_text)


def _code_role(values: pl.Series, present: pl.Series) -> Role | None:
    """The role of whole numbers that measure nothing."""
    if column_names.names_kind(values.name):
        if (distinct := present.n_unique()) <= _FEW_VALUES:
            reason = f"its name and its {distinct} whole values suggest codes, not quantities"
            return Role("category", reason, match_text(values))
        if column_names.names_code(values.name):
            return Role("id", f"it is named like a code, and has {distinct:,} different values")
    return COUNTS_ROWS if _counts_rows(present) else None


def _text_role(values: pl.Series, present: pl.Series, insisted: bool, exact_text: bool) -> Role:
    if not insisted:
        # A spread of rows is enough to see that there are far too many values to code.
        probe = sample(present, _PROBED_ROWS).cast(pl.String)
        spellings = probe.unique()
        if len(spellings) > min(6, len(probe) / 2) and _are_sentences(spellings):
            return FREE_TEXT
        if len(spellings) > 4 * MOST_CATEGORIES:
            return too_varied_role(spellings, len(probe))
    found = match_text(values, exact_text)
    if len(found.labels) < 2:
        return _CONSTANT
    if not insisted and len(found.labels) > most_categories(len(present)):
        return too_varied_role(pl.Series(found.labels), len(present))
    found = found._replace(notes=found.notes + mixed_notes(values.name, found.labels))
    return Role("category", f"it holds {counted(len(found.labels), 'different value')}", found)


def is_free_text(values: pl.Series) -> bool:
    """Whether a column holds phrases that are too varied to be a category."""
    if values.dtype != pl.String:
        return False
    probe = sample(without_nulls(values), _PROBED_ROWS)
    spellings = probe.unique()
    return len(spellings) > max(6, len(probe) / 2) and _are_sentences(spellings, _PHRASE_WORDS)


def _are_sentences(spellings: pl.Series, words: int = _SENTENCE_WORDS) -> bool:
    return spellings.str.count_matches(r"\S+").clip(1).sum() >= words * len(spellings)


def most_categories(n_rows: int, always: int = 2) -> int:
    """The most values that text in so many rows may have and be a category: two rows for each."""
    return min(MOST_CATEGORIES, max(always, n_rows // 2))


def too_varied_role(labels: pl.Series, n_rows: int) -> Role:
    """The role of text whose different values, `labels`, are too many for a category."""
    if _mixes_numbers(labels):
        return Role("mixed", f"it mixes numbers with text; to use it, {_MIXED_ADVICE}")
    if len(labels) > _NEARLY_ALL * n_rows:
        return Role("id", "it is text in which nearly every value is different")
    return Role("text", "it is text with too many different values to be a category")


def mixed_notes(name: str, labels: Sequence[str]) -> list[str]:
    """A note if these categories look like numbers that a few words turned into text."""
    if not _mixes_numbers(pl.Series(labels, dtype=pl.String)):
        return []
    return [
        f"{name!r} was taken as categories, because it mixes numbers with text. If it is a "
        f"quantity, {_MIXED_ADVICE}."
    ]


def _mixes_numbers(labels: pl.Series) -> bool:
    """Whether nearly all are numbers, perhaps with a flag or unit, but some have other signs."""
    n_words = len(labels) - labels.str.contains(_MEASUREMENT).sum()
    return n_words <= _MOST_WORDS * len(labels) and labels.str.contains(r"[^\d\s.,]").any()
