"""Missing values under other names: markers such as `NA` and `..`, and sentinels such as -999."""

import re
from collections.abc import Collection, Iterable, Sequence
from datetime import date
from typing import Any, cast

import polars as pl

from orebody.tables.cells import SPACES, first_true, sampled
from orebody.tables.types.column_format import ANY_NUMBERS, ColumnFormat

# What programs write for a missing value in every column alike. The first kind is never a word.
NULLS = ["NULL", "null", "(null)", "NaN", "nan", "<NA>", "\\N"]
NULLS += ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"]
TEXT_MARKERS = [*NULLS, "NA", "N/A", "n/a", "?"]
WAY_OUT = "missing=[] (--missing '') keeps every value."
# Among numbers and dates also: punctuation, a spreadsheet's errors, footnote letters and phrases.
_MARKER = (
    r"[-–—._:*?/#…†]*|#[^ #]{1,12}[!?]|#n/?[av]|[(\[](?:[a-z]|na|blank|null)[)\]]"
    r"|n[./]?[ad]\.?|-?nan|nat|null|none|nil|missing|unknown|undefined|refused|suppressed|tb[acd]"
    r"|no (?:data|answer|value)|not [a-z]+(?:ed|able|own)|0+[-./]0+[-./]0+(?: [0:]+)?"
    r"|: [a-z]{1,2}|<na>|\\n|don.?t know|prefer not to [a-z]+"
)
_IS_MARKER = re.compile(_MARKER, re.I).fullmatch
_SENTINEL = re.compile(
    r"-1|(-9+|99+)(\.9+)?|-?9+[678]|-(888+|777+|999\.25)"
    r"|-?(3276[78]|214748364[78]|3\.40282\d*e\+38)"  # The limits of number types.
    r"|-?1e\+(20|3[0-8])|9\.9692\d*e\+36"  # What scientific formats fill gaps with.
    r"|9999-.*|(2[09]99|4712)-12-31|(0001|1753|1900)-01-01|1899-12-3[01]"
)
_MOST_AT_AN_END = 4  # As 996 to 999 stand for different reasons.
MOST_LABELS = 12  # Up to this many different numbers may be labels, as months and grades are.
_FEWEST_OTHERS = 8  # Fewer values show no range for a sentinel to lie outside.
_FAR_OUT = 3  # Ranges beyond the other values, after Tukey's far-out fence.


def is_marker(cell: str | None) -> bool:
    """Whether a cell among numbers or dates is blank or stands for a missing value."""
    return cell is None or bool(_IS_MARKER(cell.strip(SPACES)))


def are_markers(cells: pl.Series) -> pl.Series:
    """`is_marker` for each cell."""
    return cells.str.contains(rf"(?i)^\s*(?:{_MARKER})\s*$").fill_null(True)


def first_non_marker(cells: pl.Series) -> int | None:
    """The first row that holds something other than a marker."""
    first = cells.head(100).to_list()
    if others := [cell for cell in dict.fromkeys(first) if not is_marker(cell)]:
        return first.index(others[0])
    if len(cells) <= 100 or cells.is_in([*set(filter(None, first)), ""]).all():
        return None
    return first_true(~are_markers(cells))


def markers_in_text(cells: pl.Series) -> list[str]:
    """Those of `TEXT_MARKERS` that the cells hold. Among codes like `US`, `NA` is one of them."""
    if any(cell != cell.strip() for cell in sampled(cells, 24) if cell):
        cells = cells.str.strip_chars()
    found = cells.filter(cells.is_in(TEXT_MARKERS)).unique().sort().to_list()
    if "NA" in found:
        words = cells.unique().drop_nulls()
        if 2 * (words.str.contains(r"^\s*[A-Z]{2,3}\s*$").sum() - 1) > len(words) - len(found):
            found.remove("NA")
    return found


def without_markers(text: pl.Series, missing: Sequence[str] | None = None) -> pl.Series:
    """Ids or items with null for `NULL`, `NA` and the like. `missing` is `read_table`'s option."""
    if missing is not None and not missing:
        return text
    few = [cell for cell in sampled(text, 100) if cell and not is_marker(cell)]
    if few and all(re.search(r"\d", cell) for cell in few):  # Among codes, so is `None` or `-`.
        words = text.filter(~text.str.contains("[1-9]")).unique()
        found = words.filter(are_markers(words)).str.strip_chars().to_list()
    else:
        found = markers_in_text(text)
    return without_values(text, [*found, *(missing or ())])


def without_values(column: pl.Series, spellings: Collection[str]) -> pl.Series:
    """The column with null for each value that is spelt so, or is that number or day."""
    if not spellings:
        return column
    keys, wanted = column, pl.Series(list(spellings), dtype=pl.String)
    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        keys = column.cast(pl.String).str.strip_chars()
    elif column.dtype.is_numeric():
        wanted = wanted.cast(column.dtype, strict=False)
    elif column.dtype in (pl.Date, pl.Datetime):
        keys, wanted = column.cast(pl.Date), wanted.str.to_date("%Y-%m-%d", strict=False)
    else:
        return column
    found = keys.is_in(wanted.drop_nulls().implode()).fill_null(False)
    return column.set(found, None) if found.any() else column


def own_markers(cells: pl.Series) -> tuple[list[str], bool]:
    """The only word, or the few letters, among cells with digits; and whether they may be saved.

    A word that occurs once may be someone's remark.
    """
    words = cells.filter(~cells.str.contains(r"\d") & ~are_markers(cells)).str.strip_chars()
    found = words.unique().sort().head(4).to_list()
    if len(found) < 4 and all(sum(map(str.isalpha, word)) <= 2 for word in found):
        return found, True
    is_lone = len(found) == 1 and len(found[0]) <= 20 and "@" not in found[0]
    return found * is_lone, len(words) > 1


def _spelt(value: object) -> str:
    return str(value)[:10] if isinstance(value, date) else str(value).removesuffix(".0")


def could_be_sentinel(value: object) -> bool:
    """Whether a number is a customary code, or a day is at an end of some program's calendar."""
    return bool(_SENTINEL.fullmatch(_spelt(value)))


def find_sentinels(values: pl.Series) -> list[str]:
    """The extremes of a column that stand for a missing value, spelt for `without_values`."""
    values = values.cast(pl.Date) if values.dtype == pl.Datetime else values
    if not (values.dtype == pl.Date or values.dtype.is_numeric()):
        return []
    for end_of in pl.Series.min, pl.Series.max:
        others, peeled = values, list[str]()
        while len(peeled) < _MOST_AT_AN_END and could_be_sentinel(end := end_of(others)):
            if _is_within_reach(end, sampled(values, 24)):
                break
            peeled.append(_spelt(end))
            others = others.filter(others != end)
            if _stands_apart(end, values.count() - len(others), others):
                return [*peeled, *find_sentinels(others)]
    return []


def sentinels_for(format: ColumnFormat, found: Iterable[str]) -> list[str]:
    """Those of a table's sentinels that hold under a given format. A model may have fitted -1."""
    return [spelt for spelt in found if spelt != "-1" or format is ANY_NUMBERS]


def has_lone_minus_one(values: pl.Series) -> bool:
    """Whether -1 is the only negative value, and the values are more than signs."""
    is_lowest = values.dtype.is_numeric() and values.min() == -1
    return (
        is_lowest
        and not values.is_between(-1, 0, "none").any()
        and values.drop_nulls().n_unique() > 3
    )


def _is_within_reach(end: Any, few: list[Any]) -> bool:
    """Whether a few ordinary values already come too near a number for it to be far out."""
    usual = [value for value in few if value and not could_be_sentinel(value)] or [0]
    low, high = min(usual), max(usual)
    return not isinstance(end, date) and 0 < end <= high + _FAR_OUT * (high - low)


def _stands_apart(end: Any, count: int, others: pl.Series) -> bool:
    if isinstance(end, date):
        is_far = ((others.dt.year() - end.year).abs() > 10).all()
        return end.year in (1, 9999) or (is_far and len(others) > 0)
    if len(others) < _FEWEST_OTHERS:
        return False
    others = others.cast(pl.Float64)
    low, high = cast(tuple[float, float], (others.min(), others.max()))
    if end == -1:
        return low >= 0 and _is_minus_one_a_code(count, others, low)
    if count == 1 and abs(end) < 100:
        return False  # One -9 or 99 is an ordinary number.
    if end < 0 <= low:
        return count > 1 or not (others == -end).any()  # That would be a refund.
    if not max(low - end, end - high) > _FAR_OUT * (high - low) > 0:
        return False
    if count == 1 and 0 < end * others.median() < high**2:
        return False  # A long tail leads up to it: on a log scale it is no further out.
    are_prices = 2 * ((others * 100).round() % 100 == 99).sum() > len(others)  # 4.99, 999.99.
    return not (are_prices or 2 * (others.floor() % 10 == 9).sum() > len(others))  # 49, 199, 999.


def _is_minus_one_a_code(count: int, others: pl.Series, low: float) -> bool:
    """Whether -1, the only negative value, cannot be the low end of the others' scale.

    A scale that ran from its zeros down to `count` cells of -1 would go on to about count² / zeros
    cells of -2. Where that is 9 or more, Poisson's odds against none are 8,000 to 1.
    """
    n_levels, n_zeros = others.n_unique(), (others == 0).sum()
    if n_levels < 3 or (n_zeros and n_levels <= MOST_LABELS):
        return False  # Signs, or a short scale such as floors.
    if not n_zeros and (others.mode() == 1).all():
        return False  # Returns among quantities sold.
    return count**2 >= 9 * max(1, n_zeros) or low >= 10
