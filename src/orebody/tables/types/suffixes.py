"""Numbers with a mark (`'12`), a status flag (`12.5 p`, `7*`), a magnitude (`1.2k`) or a unit."""

import re
from dataclasses import replace

import polars as pl

from orebody.tables.types.column_format import ColumnFormat, Context, Typed
from orebody.tables.types.numbers import UNIT, are_rounded, read_numbers, zero_padded

_SUFFIXED = (
    r"^[^\w]*[0-9][0-9.,']*(\s?(?:(?:[^\W\d_]|[*†‡+?°‰(\[])[^0-9]{0,19}?|\[\d\]|[¹²³]|c?m[23]))\s*$"
)
# An apostrophe makes a spreadsheet keep a cell as typed, and some programs enclose cells in them.
_MARKED = r"^\s*(?:['~≈*]|ca\. )\s?([^'\w]*[0-9][^']*)'?\s*$"
AFFIXED = f"{_SUFFIXED}|{_MARKED}"
_MAGNITUDES = {
    **dict.fromkeys(["k", "K", "thousand"], 1e3),
    **dict.fromkeys(["M", "mn", "Mio", "million"], 1e6),
    **dict.fromkeys(["B", "bn", "billion"], 1e9),
}
_FLAG = re.compile(r"\s?(?:[*†‡+?¹²³]+|est\.?|[(\[]\w{1,2}[)\]]|[epr])|\s[bcdefnprsuz]{1,3}")
_UNIT = re.compile(r"\s\S+(?: \S+)?|[^\s]{2,}|‰")
_MOST_SUFFIXES = 30


def read_suffixed(cells: pl.Series, context: Context, saved: ColumnFormat | None) -> Typed | None:
    """The numbers, if all their suffixes are flags, or all magnitudes, or all one unit."""
    if cells.str.contains(_MARKED).any():
        return _read_marked(cells, context, saved)
    suffixes = cells.str.extract(_SUFFIXED)
    spellings = suffixes.drop_nulls().unique().sort().to_list()
    if not 0 < len(spellings) <= _MOST_SUFFIXES:
        return None
    bare = cells.str.strip_chars_end().str.strip_suffix(suffixes.fill_null(""))
    if not isinstance(typed := read_numbers(bare, context, saved), Typed):
        return None
    values, format, notes = typed
    words = {spelling.strip() for spelling in spellings}
    # Straight after a whole number, a capital is part of a code: 85123B.
    is_amount = values.dtype.is_float() or format.unit is not None
    is_rare = 2 * suffixes.count() <= values.count()

    def is_flag(suffix: str) -> bool:
        is_letter = re.fullmatch(r"\s?[A-Za-z]" if is_amount else r"\s[A-Z]", suffix)
        could_be_flag = is_letter and (is_rare or saved) and not re.fullmatch(UNIT, suffix.strip())
        return bool(could_be_flag or _FLAG.fullmatch(suffix))

    if words <= _MAGNITUDES.keys() and (is_amount or words - {"M", "B"} or saved):
        factors = suffixes.str.strip_chars().replace_strict(_MAGNITUDES, default=1.0)
        if (values.filter(factors > 1).abs() >= 1e4).any():
            return None
        values, format = (values * factors).round(6), replace(format, type="number")
        done = "multiples such as 1.2k were written out"
    elif all(map(is_flag, spellings)):
        done = "status flags after the numbers were dropped"
    elif len(stems := {*map(_stem, words)}) == 1 and all(map(_UNIT.fullmatch, spellings)):
        unit = max(sorted(words), key=len)
        is_shown = suffixes.count() > 1 and (unit.islower() or not is_rare)
        if not (_stem(saved.unit) in stems if saved and saved.unit else is_shown):
            return None
        format, done = replace(format, unit=unit), "the unit after the numbers was dropped"
    else:
        return None
    return Typed(values, format, (*notes, f"In {cells.name!r}, {done}."))


def _read_marked(cells: pl.Series, context: Context, saved: ColumnFormat | None) -> Typed | None:
    """The numbers without their marks, unless they are codes (`'007`) or all years (`'98`)."""
    bare = cells.str.replace(_MARKED, "${1}")
    if not isinstance(typed := read_numbers(bare, context, saved), Typed):
        return None
    are_years = cells.str.contains(r"^'\d\d$").all()
    if not saved and (are_years or len(zero_padded(bare)) or are_rounded(bare, typed.values)):
        return None
    note = f"In {cells.name!r}, marks before the numbers, such as apostrophes, were dropped."
    return typed._replace(notes=(*typed.notes, note))


def _stem(unit: str) -> str:
    """The same for `year` and `Years`."""
    return unit.lower().removesuffix(".").removesuffix("s").replace("yr", "year")
