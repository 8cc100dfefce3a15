"""What samples of cells look like, and what they show of how their table was written."""

import functools
from collections import Counter
from collections.abc import Iterable

import polars as pl

from orebody.tables.cells import sample, sampled
from orebody.tables.types import missing
from orebody.tables.types.column_format import Conventions
from orebody.tables.types.date_patterns import is_date
from orebody.tables.types.dates import evident_orders
from orebody.tables.types.numbers import are_choice_lists, decimal_marks

_LONGEST_KNOWN = 200
_ONE_DIGIT = bytes.maketrans(b"12345678", b"9" * 8)  # Zeros stay, since 0000-00-00 is missing.


def cell_kind(cell: str | None) -> str:
    """What one cell looks like: "missing", "number", "date", "boolean" or "text"."""
    if cell is None or missing.is_marker(cell):
        return "missing"
    if decimal_marks(cell):
        return "number"
    if cell.strip().lower() in ("true", "false"):
        return "boolean"
    return "date" if is_date(" ".join(cell.split())) else "text"


_known_kind = functools.lru_cache(4096)(cell_kind)  # Columns have many outlines in common.


def _outlines(cells: Iterable[str | None]) -> list[str]:
    """The filled cells, made alike where they differ only in digits, so that few need judging."""
    text = "\0".join([cell.replace("\0", "_") for cell in cells if cell])
    return text.encode().translate(_ONE_DIGIT).decode().split("\0")


def count_kinds(cells: Iterable[str | None]) -> Counter[str]:
    """How many cells are of each kind, missing ones aside."""
    outlines = _outlines(cells)
    are_short = max(map(len, outlines)) <= _LONGEST_KNOWN
    kinds = Counter(map(_known_kind if are_short else cell_kind, outlines))
    kinds.pop("missing", None)
    return kinds


def sample_kinds(cells: pl.Series, size: int) -> Counter[str]:
    """`count_kinds` for a sample: in a sparse column, for a sample of the cells that are filled."""
    kinds = count_kinds(sampled(cells, size))
    return kinds or count_kinds(sampled(cells.filter(~missing.are_markers(cells)), size))


def find_conventions(columns: Iterable[pl.Series]) -> Conventions:
    """What the text columns of a table show beyond doubt about how it was written."""
    decimals, orders, markers = set[str](), set[str](), set[str]()
    for cells in (column for column in columns if column.dtype == pl.String):
        kinds = set(sample_kinds(cells, 24))
        if kinds == {"number"} and not are_choice_lists(cells):
            decimals |= set(map(decimal_marks, {*_outlines(sampled(cells, 500))}))
        elif kinds == {"date"}:
            orders.update(evident_orders(sample(cells, 2000)))
        if kinds in ({"number"}, {"date"}):
            markers.update(missing.markers_in_text(cells))
    return Conventions(frozenset(decimals & {".", ","}), frozenset(orders), frozenset(markers))
