"""Matching items and categories as a pivot table does: whatever their outer spaces and case."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby, repeat
from typing import NamedTuple
from unicodedata import normalize

import numpy as np
import polars as pl
from numpy.typing import NDArray

from orebody._base.text import counted
from orebody.tables.cells import SPACES, any_match, as_text, is_blank, without_nulls
from orebody.tables.notes import Note

MISSING, UNSEEN = -1, -2

_NARROW = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}
_WORD = r"(?:[A-Z0-9]*|[a-z0-9]*|[A-Z][a-z]+[0-9]*)"
_TYPED_WORDS = rf"^{_WORD}(?:[_+/=-]{_WORD})*$"  # 85123A, Item_12
_CAMEL_CASE = r"^[a-z]*(?:[A-Z]+[a-z]+[0-9]*)+[A-Z]*$"  # addToCart, iPhone7
_ODD_CAPITAL = r"[a-z][0-9]*[A-Z]|[A-Z0-9][A-Z][a-z]|[A-Z][a-z]*[0-9]+[a-z]"  # No `_WORD` has one.


class Categories(NamedTuple):
    """A column as numbers: row i holds `labels[codes[i]]`, or nothing if its code is `MISSING`.

    `labels` are sorted, and `counts` are their numbers of rows. `exact` says whether letter case
    and spaces told values apart; save it with the labels, for `match_labels`.
    """

    codes: NDArray[np.int32]
    labels: list[str]
    counts: NDArray[np.int64]
    notes: list[str]
    exact: bool


def match_text(
    values: pl.Series, exact_text: bool = False, repeats: NDArray[np.int64] | None = None
) -> Categories:
    """Number the distinct values, merging those that differ only in outer spaces or case.

    Each is labelled with its commonest spelling, ties going to the first in sorted order, so
    that the order of the rows does not matter. Text is compared once per distinct spelling.
    `repeats` says how many rows each value stands for.
    """
    rows, distinct = _distinct(values, ordered=True)  # Python then has little left to sort.
    exact, spellings = exact_text or _are_generated_codes(distinct), distinct.to_list()
    n_rows = np.bincount(rows, repeats, len(spellings) + 1)[:-1]
    notes: list[str] = []
    labels = _normalise(spellings, exact)
    if not exact and (shared := _case_twins(labels)):
        sizes = n_rows[shared].tolist()
        merged = _commonest_spellings([labels[place] for place in shared], sizes)
        for place, label in zip(shared, merged, strict=True):
            labels[place] = label
        notes = [_merge_note(values.name, [spellings[place] for place in shared], merged, sizes)]
    names = [label for label, _ in groupby(sorted(labels)) if label]
    if dotted := sorted({name[:-1] for name in names if name[-1] == "."}.intersection(names)):
        whose = f" of {values.name!r}" * bool(values.name)
        note = Note(f"Values{whose} that differ only by a full stop were kept apart.")
        notes.append(note.quoting([dotted[0]], [f"{dotted[0]}."]))
    if names == spellings and not values.has_nulls():
        return Categories(rows.astype(np.int32), names, n_rows.astype(np.int64), notes, exact)
    codes = _positions(labels, names)
    counts = np.bincount(codes[:-1] + 1, n_rows, len(names) + 1)[1:].astype(np.int64)
    return Categories(codes.take(rows), names, counts, notes, exact)


def _folded(label: str) -> str:
    """In lower case, and with the usual letters and digits for full-width ones."""
    return (label if label.isascii() else label.translate(_NARROW)).lower()


def _case_twins(labels: list[str]) -> list[int]:
    """The places of the labels that equal another, whatever their case."""
    keys = list(map(_folded, labels))
    if len(set(keys)) == len(keys):
        return []
    counts = Counter(keys)
    return [place for place, key in enumerate(keys) if key and counts[key] > 1]


def _commonest_spellings(labels: list[str], n_rows: list[float]) -> list[str]:
    """For each label, the one with the most rows of those that equal it but for case."""
    totals: dict[str, float] = dict.fromkeys(labels, 0)
    for label, n in zip(labels, n_rows, strict=True):
        totals[label] += n
    ranked = sorted(totals, key=lambda label: (-totals[label], label))
    best = {_folded(label): label for label in reversed(ranked)}
    return [best[_folded(label)] for label in labels]


def match_labels(
    values: pl.Series, labels: Sequence[str], exact: bool = False
) -> NDArray[np.int32]:
    """The position in `labels` of each value, or else `MISSING`, or `UNSEEN` for a new value."""
    rows, distinct = _distinct(values)
    spellings = distinct.to_list()
    codes = _positions(spellings, labels)  # Labels may differ from each other only in case.
    if (codes == UNSEEN).any():
        by_key = _positions(_keys(spellings, exact), _keys(labels, exact))
        codes = np.where(codes >= 0, codes, by_key)
    return codes.take(rows)


def _distinct(
    values: pl.Series, ordered: bool = False
) -> tuple[NDArray[np.unsignedinteger], pl.Series]:
    """The distinct values as text, and each row's place among them; null is one past the end."""
    cells = values if values.dtype.is_integer() else as_text(values)
    distinct = without_nulls(cells.unique())
    distinct = distinct.sort() if ordered else distinct
    if cells.dtype == pl.String:
        places = cells.cast(pl.Enum(distinct)).to_physical()
    else:
        numbers = pl.Series(np.arange(len(distinct), dtype=np.uint32))
        places = cells.replace_strict(distinct, numbers, return_dtype=pl.UInt32)
    if places.has_nulls():
        places = places.cast(pl.UInt32).fill_null(len(distinct))
    return places.to_numpy(), as_text(distinct)


def _normalise(spellings: Sequence[str], exact: bool) -> list[str]:
    """Each spelling as a label; "" for a blank."""
    if exact:
        return [text if text.strip(SPACES) else "" for text in spellings]
    if not all(map(str.isascii, spellings)):
        spellings = [normalize("NFC", text).replace("\u00a0", " ") for text in spellings]
    return [text.strip(SPACES) for text in spellings]


def _keys(spellings: Sequence[str], exact: bool) -> list[str]:
    """What is compared; "" for a blank."""
    labels = _normalise(spellings, exact)
    return labels if exact else list(map(_folded, labels))


def _positions(keys: list[str], known: Sequence[str]) -> NDArray[np.int32]:
    """Where each key is first in `known`, and `MISSING` once more for the rows that have none."""
    places = dict(zip(reversed(known), reversed(range(len(known))), strict=True))
    places[""] = MISSING
    return np.fromiter(map(places.get, [*keys, ""], repeat(UNSEEN)), np.int32, len(keys) + 1)


def _are_generated_codes(spellings: pl.Series) -> bool:
    """Whether values look like `aB3x`: unbroken, with capitals where no typist puts them."""
    if not any_match(spellings, _ODD_CAPITAL):
        return False
    # A sample by hash does not depend on the order of the rows.
    few = spellings.filter(spellings.hash() % (1 + len(spellings) // 5000) == 0)
    codes = few.filter(~is_blank(few)).str.strip_chars()
    if codes.is_empty() or codes.str.contains(r"^[A-Za-z0-9_+/=-]+$").sum() < 0.95 * len(codes):
        return False
    is_camel_case = codes.str.contains(_CAMEL_CASE) & codes.str.contains("[a-z]{3}")
    irregular = codes.filter(~codes.str.contains(_TYPED_WORDS) & ~is_camel_case)
    if len(irregular) < 0.3 * len(codes):
        return False
    # Without digits, a few values such as `mILK` are more likely slips of the hand.
    return irregular.str.contains("[0-9]").any() or irregular.str.to_lowercase().n_unique() >= 10


def _merge_note(column: str, spellings: list[str], labels: list[str], n_rows: list[float]) -> str:
    others = sorted((-n, a, b) for a, b, n in zip(spellings, labels, n_rows, strict=True) if a != b)
    return Note(
        f"{f'In {column!r}, s' if column else 'S'}pellings that differ only in letter case or "
        f"outer spaces were merged for {counted(len(set(labels)), 'value')}. "
        "exact_text=True (--exact-text) keeps them apart."
    ).quoting(*(pair for _, *pair in others[:2]))
