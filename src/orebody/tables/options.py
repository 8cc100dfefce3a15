"""What a user may say about a file instead of having it worked out. Imports no Polars."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from orebody._base.checks import one_of, whole_number
from orebody._base.errors import InputError

if TYPE_CHECKING:
    from polars import DataFrame

TYPES = ("text", "integer", "number", "boolean", "date", "datetime", "time")
DATE_ORDERS = ("dmy", "mdy", "ymd")

_SEPARATOR_NAMES = {
    "tab": "\t",
    "\\t": "\t",
    "comma": ",",
    "semicolon": ";",
    "pipe": "|",
    "space": " ",
}
# Python's and Polars' names for the same types, in lower case and without a bit width.
_TYPE_NAMES = {
    **{name: name for name in TYPES},
    **dict.fromkeys(["str", "string", "utf", "category", "categorical"], "text"),
    **dict.fromkeys(["int", "uint"], "integer"),
    **dict.fromkeys(["float", "numeric"], "number"),
    "bool": "boolean",
}


@dataclass(frozen=True)
class ReadOptions:
    """The options of `read_table`, checked and respelt. None means "work it out"."""

    sheet: str | int | None = None
    separator: str | None = None
    encoding: str | None = None
    header: bool | int | None = None
    types: Mapping[str, object] | None = None
    dates: str | None = None
    decimal: str | None = None
    missing: tuple[str, ...] | None = None
    query: str | None = None
    where: str | None = None
    all_rows: bool = False

    def refuse_sql(self, what: str) -> None:
        """Refuse `query` and `where` for a file that is no table."""
        if self.query or self.where:
            raise InputError(f"{what} has no columns, so --query and --where cannot apply to it.")

    def __post_init__(self) -> None:
        if self.sheet is not None and not isinstance(self.sheet, str):
            whole_number("sheet", self.sheet, least=0)
        for name in ("query", "where"):
            if not isinstance(sql := getattr(self, name), str | None) or (sql and not sql.strip()):
                raise InputError(f"{name}= takes SQL as text, not {sql!r}.")
        if self.encoding is not None:
            _check_encoding(self.encoding)
        checks = {"separator": _separator, "header": _header, "types": _types, "missing": _missing}
        for name, respell in checks.items():
            if (given := getattr(self, name)) is not None:
                object.__setattr__(self, name, respell(given))
        if self.dates is not None:
            one_of("dates", self.dates, DATE_ORDERS)
        if self.decimal is not None:
            one_of("decimal", self.decimal, (".", ","))


def _separator(given: object) -> str:
    if isinstance(given, str):
        mark = _SEPARATOR_NAMES.get(given.lower(), given)
        if len(mark) == 1 and mark.isascii() and mark not in '"\r\n\0':
            return mark
    raise InputError(f"separator={given!r} must be one ASCII character, such as ';', or 'tab'.")


def _header(given: object) -> bool | int:
    """The command passes the option as it was typed."""
    if isinstance(given, str):
        words = {"true": True, "yes": True, "false": False, "no": False, "none": False}
        given = int(given) if given.isdecimal() else words.get(given.lower(), given)
    return given if isinstance(given, bool) else whole_number("header", given, least=0)


def _missing(given: object) -> tuple[str, ...]:
    values = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return tuple(str(value).strip() for value in values)


def _check_encoding(name: str) -> None:
    try:
        "a".encode(name)  # Also refuses codecs that are not for text, such as base64.
    except (LookupError, TypeError, ValueError):
        raise InputError(
            f"encoding={name!r} is not known; try 'utf-8', 'utf-16' or 'cp1252'."
        ) from None


def _types(given: object) -> dict[str, str]:
    if not isinstance(given, Mapping):
        raise InputError(f"types={given!r} must map columns to types, as in {{'zip': 'text'}}.")
    types = {}
    for column, kind in given.items():
        name = str(getattr(kind, "__name__", kind)).partition("(")[0].lower().rstrip("0123456789")
        types[str(column)] = one_of(f"types[{column!r}]", _TYPE_NAMES.get(name, kind), TYPES)
    return types


@dataclass(frozen=True)
class WriteOptions:
    """What a written table takes from its input: the files it must not replace, and their marks."""

    inputs: tuple[Path, ...] = ()
    separator: str | None = None
    decimal: str | None = None
    header: bool = True
    joins_lists: bool = False  # Whether a workbook spells a list of items `tea + jam`.
    sheets: "Mapping[str, DataFrame] | None" = None  # Further sheets of a workbook.
