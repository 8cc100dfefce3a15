"""How a column's cells are spelt, and what is known when that is decided."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple, Self

import polars as pl

from orebody._base.errors import InputError
from orebody._base.text import shortened
from orebody.tables.options import DATE_ORDERS, TYPES, ReadOptions


@dataclass(frozen=True)
class ColumnFormat:
    """What it takes to read more cells as a column was read.

    `type` is one of `TYPES`, or "other" for lists, durations and the like. `decimal` and `dates`
    are None where no cell showed a convention. `unit` is the currency or unit typed beside the
    numbers, and `separator` is that of the file which showed `decimal`. `missing` holds the
    column's own markers and sentinels; if it is empty, not None, every value is to be kept.
    """

    type: str = "text"
    decimal: str | None = None
    dates: str | None = None
    unit: str | None = None
    separator: str | None = None
    missing: tuple[str, ...] | None = None

    def to_json(self) -> dict[str, Any]:
        """The fields that are set, for a saved model."""
        fields = {key: value for key, value in asdict(self).items() if value is not None}
        return fields | {"missing": None if self.missing is None else list(self.missing)}

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        """The format that `to_json` described. Format 1 had no sentinels, and one marker."""
        fields = dict(fields)
        missing = fields.pop("missing", [fields.pop("gap")] if "gap" in fields else [])
        if not (
            set(fields) <= set(cls.__dataclass_fields__)
            and isinstance(missing, list | tuple | None)
            and all(isinstance(value, str | None) for value in [*fields.values(), *(missing or ())])
            and fields.get("type") in (*TYPES, "other")
            and fields.get("decimal") in (None, ".", ",")
            and fields.get("dates") in (None, *DATE_ORDERS)
        ):
            raise InputError(f"{fields} is not the format of a column.")
        return cls(**fields, missing=None if missing is None else tuple(missing))


ANY_NUMBERS = ColumnFormat("number")  # What a job asks for, as opposed to what a model saved.


class Typed(NamedTuple):
    """A column's values, the format they were read in, and what a user should know of that."""

    values: pl.Series
    format: ColumnFormat
    notes: tuple[str, ...] = ()


class Misfit(NamedTuple):
    """A row whose cell is not of the type that was tried; `why` follows "which"."""

    row: int
    why: str


@dataclass(frozen=True)
class Conventions:
    """The decimal marks, date orders and markers that a table's columns leave no doubt about."""

    decimals: frozenset[str] = frozenset()
    dates: frozenset[str] = frozenset()
    markers: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Context:
    """What the user and the rest of a table say about one of its columns.

    `conventions` reads other columns, so it is called only when the cells could mean two things.
    `finds_sentinels` is off for a frame, which is taken as it is, and for one part of a table.
    """

    options: ReadOptions = field(default_factory=ReadOptions)
    separator: str | None = None
    place: Callable[[int], str] = "row {}".format
    conventions: Callable[[], Conventions] = Conventions
    finds_sentinels: bool = False

    def cell(self, cells: pl.Series, row: int) -> str:
        """`'1,5' (line 7)`."""
        return f"{shortened(str(cells[row]), 40)!r} ({self.place(row)})"


def keep_as_text(column: str) -> str:
    """The option that stops a column from being typed, for messages."""
    return f"types={{{column!r}: 'text'}}"
