"""Matching items and categories as a pivot table does: whatever their outer spaces and case."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from orebody._base.text import counted, listed, shortened
from orebody.tables.cells import as_text

MISSING, UNSEEN = -1, -2

_WORD = r"(?:[A-Z0-9]*|[a-z0-9]*|[A-Z][a-z]+[0-9]*)"
_TYPED_WORDS = rf"^{_WORD}(?:[_+/=-]{_WORD})*$"  # 85123A, Item_12
_CAMEL_CASE = r"^[a-z]*(?:[A-Z]+[a-z]+[0-9]*)+[A-Z]*$"  # addToCart, iPhone7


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


def match_text(values: pl.Series, exact_text: bool = False) -> Categories:
    """Number the distinct values, merging those that differ only in outer spaces or case.

    Each is labelled with its commonest spelling, ties going to the first in sorted order, so
    that the order of the rows does not matter. Text is compared once per distinct spelling.
    """
    rows, spellings = _distinct(values)
    counts = np.bincount(rows, minlength=len(spellings) + 1)[:-1]
    exact = exact_text or _are_generated_codes(spellings)
    table = pl.DataFrame(
        {
            "label": spellings if exact else _tidied(spellings),
            "key": _keys(spellings, exact),
            "rows": counts,
        }
    )
    groups = (
        table.drop_nulls("key")
        .group_by("key", "label")
        .agg(pl.col("rows").sum(), spellings=pl.len())
        .sort("rows", "label", descending=[True, False])
        .group_by("key")
        .agg(pl.col("label").first(), pl.col("rows", "spellings").sum())
        .sort("label")
    )
    codes = _positions(table["key"], groups["key"])
    notes = _merge_notes(values.name, groups, table.with_columns(spelling=spellings))
    return Categories(
        codes[rows], groups["label"].to_list(), groups["rows"].to_numpy(), notes, exact
    )


def match_labels(
    values: pl.Series, labels: Sequence[str], exact: bool = False
) -> NDArray[np.int32]:
    """The position in `labels` of each value, `MISSING` for a gap and `UNSEEN` for a new value."""
    rows, spellings = _distinct(values)
    known = pl.Series(labels, dtype=pl.String)
    codes = _positions(_keys(spellings, exact), _keys(known, exact))
    as_spelt = _positions(spellings, known)  # Labels may differ from each other only in case.
    return np.where(as_spelt >= 0, as_spelt, codes)[rows]


def _distinct(values: pl.Series) -> tuple[NDArray[np.uint32], pl.Series]:
    """The distinct values as text, and each row's place among them; a gap is one past the end."""
    if values.dtype.is_integer():
        distinct = values.drop_nulls().unique()
        places = values.replace_strict(
            distinct, pl.int_range(len(distinct), eager=True), return_dtype=pl.UInt32
        )
        return places.fill_null(len(distinct)).to_numpy(), as_text(distinct)
    text = as_text(values)
    distinct = text.unique().drop_nulls()
    places = text.cast(pl.Enum(distinct)).to_physical().cast(pl.UInt32)
    return places.fill_null(len(distinct)).to_numpy(), distinct


def _tidied(spellings: pl.Series) -> pl.Series:
    return spellings.str.normalize("NFC").str.replace_all("\u00a0", " ").str.strip_chars()


def _keys(spellings: pl.Series, exact: bool) -> pl.Series:
    """What is compared; null for a blank."""
    keys = spellings if exact else _tidied(spellings).str.to_lowercase()
    return keys.set(spellings.str.strip_chars() == "", None)


def _positions(keys: pl.Series, known: pl.Series) -> NDArray[np.int32]:
    """Where each key is in `known`, and `MISSING` once more for the rows that have no key."""
    places = known.to_frame("key").with_row_index("place").unique("key", keep="first")
    found = keys.to_frame("key").join(places, on="key", how="left", maintain_order="left")
    codes = found["place"].cast(pl.Int32).fill_null(UNSEEN).set(keys.is_null(), MISSING)
    return np.append(codes.to_numpy(), np.int32(MISSING))


def _are_generated_codes(spellings: pl.Series) -> bool:
    """Whether values look like `aB3x`: unbroken, with capitals where no typist puts them."""
    codes = spellings.str.strip_chars()
    codes = codes.filter(codes != "")
    if codes.is_empty() or codes.str.contains(r"^[A-Za-z0-9_+/=-]+$").sum() < 0.95 * len(codes):
        return False
    is_camel_case = codes.str.contains(_CAMEL_CASE) & codes.str.contains("[a-z]{3}")
    irregular = codes.filter(~codes.str.contains(_TYPED_WORDS) & ~is_camel_case)
    if len(irregular) < 0.3 * len(codes):
        return False
    # Without digits, a few values such as `mILK` are more likely slips of the hand.
    return irregular.str.contains("[0-9]").any() or irregular.str.to_lowercase().n_unique() >= 10


def _merge_notes(column: str, groups: pl.DataFrame, table: pl.DataFrame) -> list[str]:
    merged = groups.filter(pl.col("spellings") > 1).sort("rows", "label", descending=[True, False])
    if merged.is_empty():
        return []
    examples = []
    for key, label in merged.select("key", "label").head(3).iter_rows():
        other = table.filter(pl.col("key") == key, pl.col("spelling") != label)["spelling"].min()
        examples.append(f"{str(other)[:40]!r} as {shortened(label, 40)!r}")
    return [
        f"{f'In {column!r}, s' if column else 'S'}pellings that differ only in letter case or "
        f"outer spaces were merged for {counted(len(merged), 'value')}, counting "
        f"{listed(examples)}. exact_text=True (--exact-text) keeps them apart."
    ]
