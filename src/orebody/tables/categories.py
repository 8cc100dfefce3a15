"""Matching items and categories as a pivot table does: whatever their outer spaces and case."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from orebody._base.text import counted, listed
from orebody.tables.cells import as_text, is_blank, without_blanks

MISSING, UNSEEN = -1, -2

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
    rows, spellings = _distinct(values)
    exact = exact_text or _are_generated_codes(spellings)
    labels = spellings if exact else _tidied(spellings)
    keys = labels if exact else labels.str.to_lowercase()
    n_rows, notes = np.bincount(rows, repeats, len(spellings) + 1)[:-1], []
    present = ~is_blank(spellings)
    if not exact and keys.filter(present).n_unique() < present.sum():
        columns = {"spelling": spellings, "label": labels, "key": keys, "rows": n_rows}
        table = _merged(pl.DataFrame(columns).with_row_index("place").filter(present))
        labels, places = table["label"], table["place"].to_numpy()
        notes = [_merge_note(values.name, table)]
    else:
        labels, places = labels.filter(present), np.flatnonzero(present.to_numpy())
    order = labels.arg_sort()
    labels, in_order = labels.gather(order), places.take(order.to_numpy())
    is_new = np.ones(len(labels), np.bool_)
    is_new[1:] = (labels[1:] != labels[:-1]).to_numpy()
    codes = np.full(len(spellings) + 1, MISSING, np.int32)
    codes[in_order] = numbers = is_new.cumsum() - 1
    counts = np.bincount(numbers, n_rows[in_order]).astype(np.int64)
    return Categories(codes.take(rows), labels.filter(is_new).to_list(), counts, notes, exact)


def _merged(table: pl.DataFrame) -> pl.DataFrame:
    """The spellings, each with the commonest label of its key and whether the key has others."""
    table = table.with_columns(shared=pl.col("key").is_duplicated())
    label = pl.col("label")
    shared = (
        table.filter("shared")
        .sort(pl.col("rows").sum().over(label), label, descending=[True, False])
        .with_columns(label.first().over("key"))
    )
    return pl.concat([shared, table.filter(~pl.col("shared"))])


def match_labels(
    values: pl.Series, labels: Sequence[str], exact: bool = False
) -> NDArray[np.int32]:
    """The position in `labels` of each value, `MISSING` for a gap and `UNSEEN` for a new value."""
    rows, spellings = _distinct(values)
    known = pl.Series(labels, dtype=pl.String)
    codes = _positions(spellings, known)  # Labels may differ from each other only in case.
    if (codes == UNSEEN).any():
        by_key = _positions(_keys(spellings, exact), _keys(known, exact))
        codes = np.where(codes >= 0, codes, by_key)
    return codes[rows]


def _distinct(values: pl.Series) -> tuple[NDArray[np.uint32], pl.Series]:
    """The distinct values as text, and each row's place among them; a gap is one past the end."""
    if values.dtype.is_integer():
        distinct = values.drop_nulls().unique()
        places = values.replace_strict(
            distinct, pl.int_range(len(distinct), eager=True), return_dtype=pl.UInt32
        )
        return places.fill_null(len(distinct)).to_numpy(), as_text(distinct)
    text = as_text(values)
    distinct = text.unique().drop_nulls() if text.has_nulls() else text.unique()
    if len(distinct) == len(text):
        return np.arange(len(text), dtype=np.uint32), text
    places = text.cast(pl.Enum(distinct)).to_physical().cast(pl.UInt32)
    return (places.fill_null(len(distinct)) if text.has_nulls() else places).to_numpy(), distinct


def _tidied(spellings: pl.Series) -> pl.Series:
    if spellings.str.len_bytes().sum() > spellings.str.len_chars().sum():  # Not all ASCII.
        spellings = spellings.str.normalize("NFC").str.replace_all("\u00a0", " ")
    return spellings.str.strip_chars()


def _keys(spellings: pl.Series, exact: bool) -> pl.Series:
    """What is compared; null for a blank."""
    return without_blanks(spellings if exact else _tidied(spellings).str.to_lowercase())


def _positions(keys: pl.Series, known: pl.Series) -> NDArray[np.int32]:
    """Where each key is in `known`, and `MISSING` once more for the rows that have no key."""
    places = known.to_frame("key").with_row_index("place").unique("key", keep="first")
    found = keys.to_frame("key").join(places, on="key", how="left", maintain_order="left")
    codes = found["place"].cast(pl.Int32).fill_null(UNSEEN).set(keys.is_null(), MISSING)
    return np.append(codes.to_numpy(), np.int32(MISSING))


def _are_generated_codes(spellings: pl.Series) -> bool:
    """Whether values look like `aB3x`: unbroken, with capitals where no typist puts them."""
    if not spellings.str.contains(_ODD_CAPITAL).any():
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


def _merge_note(column: str, table: pl.DataFrame) -> str:
    merged = table.filter("shared")
    others = merged.filter(pl.col("spelling") != pl.col("label"))
    shown = others.sort("rows", "spelling", descending=[True, False]).head(3)
    examples = [f"{a[:40]!r} as {b[:40]!r}" for a, b in shown.select("spelling", "label").rows()]
    return (
        f"{f'In {column!r}, s' if column else 'S'}pellings that differ only in letter case or "
        f"outer spaces were merged for {counted(merged['key'].n_unique(), 'value')}, counting "
        f"{listed(examples)}. exact_text=True (--exact-text) keeps them apart."
    )
