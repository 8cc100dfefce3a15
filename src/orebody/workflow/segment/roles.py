"""What each column is to a segmentation: an amount, a date, a category, or best left out."""

from typing import NamedTuple

import polars as pl

from orebody._base.text import counted
from orebody.tables.cells import sample, without_nulls
from orebody.tables.encoding.categories import Categories, match_text
from orebody.tables.encoding.roles import looks_like_id, name_words
from orebody.workflow.stray_words import stray_word

USED_ROLES = ("number", "date", "category")
MOST_CATEGORIES = 1000

_FEW_VALUES = 20
_CODE_WORDS = {"id", "no", "nr", "number", "code", "zip", "zipcode", "postcode", "phone"}
_KIND_WORDS = {"category", "channel", "class", "group", "region", "state", "status", "type"}
_SENTENCE_WORDS = 5
_PROBED_ROWS = 20_000


class Role(NamedTuple):
    """A column's role and the reason for it; `categories` if finding the role has coded it."""

    name: str
    reason: str
    categories: Categories | None = None


COUNTS_ROWS = Role("id", "it only counts the rows")


def find_role(values: pl.Series, insisted: bool, exact_text: bool) -> Role:
    """The role of a typed column. One that the user `insisted` on is left out only if unusable."""
    if values.dtype.is_nested() or values.dtype in (pl.Binary, pl.Object):
        return Role("unsupported", f"its cells are of type {values.dtype}")
    present = without_nulls(values)
    if present.is_empty():
        return Role("empty", "every cell is empty")
    if not (present != present.head(1)).any():
        return Role("constant", "every filled cell has the same value")
    if not insisted and (reason := looks_like_id(values.name, present)):
        return Role("id", reason)
    if values.dtype in (pl.Date, pl.Datetime):
        return Role("date", "it holds dates")
    if values.dtype.is_numeric() or values.dtype.is_temporal():
        return _numeric_role(values, present, insisted)
    return _text_role(values, present, insisted, exact_text)


def _numeric_role(values: pl.Series, present: pl.Series, insisted: bool) -> Role:
    amount = Role("number", "it holds numbers")
    if insisted or not present.dtype.is_numeric():
        return amount
    if present.dtype.is_float() and not (present == present.floor()).all():
        return amount
    words = name_words(values.name)
    if not words or words[-1] in _CODE_WORDS | _KIND_WORDS:
        distinct = present.n_unique()
        if words and distinct <= _FEW_VALUES:
            reason = f"its name and its {distinct} whole values suggest codes, not amounts"
            return Role("category", reason, match_text(values))
        if words and words[-1] in _CODE_WORDS:
            return Role("id", f"it is named like a code, and has {distinct:,} different values")
    if len(present) > _FEW_VALUES and present[0] in (0, 1) and (present.diff() == 1).all():
        return COUNTS_ROWS
    return amount


def _text_role(values: pl.Series, present: pl.Series, insisted: bool, exact_text: bool) -> Role:
    if not insisted:
        # A spread of rows is enough to see that there are far too many values to code.
        probe = sample(present, _PROBED_ROWS).cast(pl.String)
        spellings = probe.unique()
        if len(spellings) > min(6, len(probe) / 2) and _are_sentences(spellings):
            return Role("text", "it reads as free text")
        if len(spellings) > 4 * MOST_CATEGORIES:
            return _too_varied(spellings, len(probe))
    categories = match_text(values, exact_text)
    n_labels = len(categories.labels)
    if n_labels < 2:
        return Role("constant", "every filled cell has the same value")
    if not insisted and (n_labels > MOST_CATEGORIES or n_labels > max(2, len(present) / 2)):
        return _too_varied(pl.Series(categories.labels), len(present))
    return Role("category", f"it holds {counted(n_labels, 'different value')}", categories)


def _are_sentences(spellings: pl.Series) -> bool:
    return spellings.str.count_matches(r"\S+").clip(1).sum() >= _SENTENCE_WORDS * len(spellings)


def _too_varied(spellings: pl.Series, n_rows: int) -> Role:
    if (odd := stray_word(spellings)) is not None:
        return Role("mixed", f"it mixes numbers with text such as {odd!r}; mend that to use it")
    if len(spellings) > 0.9 * n_rows:
        return Role("id", "it is text in which nearly every value is different")
    return Role("text", "it has too many different values to be a category")
