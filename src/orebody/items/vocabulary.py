"""Items, and the codes that stand for them in kernels.

Codes run from 0 in the items' sorted order, so sorting codes sorts items, and a tie broken by
code is broken alphabetically. Nothing here waits on Polars' threads, which a fork leaves behind.
"""

import contextlib
import functools
import itertools
import operator
import struct
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any, Self, TypeAlias

import numpy as np
import polars as pl
import pyarrow as pa

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.text import shortened, suggestion

Item: TypeAlias = str | int

_VALUES_AT_ONCE = 1 << 14  # So that they stay in the cache from one step to the next.
_MOST_SUGGESTED_FROM = 20_000


class Vocabulary:
    """The distinct items of some data, in order.

    Attributes:
        labels: The items as a column: Int64 if all are integers, otherwise String.
        loose: Whether `code` ignores outer spaces and letter case, as it does for a table's items.
    """

    def __init__(
        self, labels: pl.Series, *, loose: bool = False, items: list[Item] | None = None
    ) -> None:
        self.labels, self.loose = labels.rename("item").rechunk(), loose
        self._items = items

    @classmethod
    def of_lists(cls, groups: Iterable[Any]) -> tuple[Self, Array, Array]:
        """The vocabulary of lists of str or int, their codes end to end, and offsets."""
        offsets, lists = _measured(groups, "basket")
        if (integers := _as_integers(lists, offsets[-1])) is not None:
            return *cls.of_integers(integers), offsets
        return *cls.of_values(_chained(lists)), offsets

    @classmethod
    def of_values(cls, values: list[Any]) -> tuple[Self, Array]:
        """The vocabulary of a list of str or int, and each value's int32 code."""
        if (integers := _as_integers([values], len(values))) is not None:
            return cls.of_integers(integers)
        if isinstance(values[0], str):
            with contextlib.suppress(TypeError, ValueError):
                column = pl.Series(values, dtype=pl.String)
                if not column.has_nulls():
                    return cls.of_column(column)
        return cls._of_mixed(values)

    @classmethod
    def of_integers(cls, values: Array) -> tuple[Self, Array]:
        """The vocabulary of an int64 array, and each value's int32 code."""
        if len(values) and values.min() >= 0 and (top := int(values.max())) < 4 * len(values):
            present = np.zeros(top + 1, np.bool_)
            present[values] = True
            distinct = np.flatnonzero(present)
            codes = (np.cumsum(present, dtype=np.int32) - 1).take(values)
            return cls(pl.Series(distinct, dtype=pl.Int64)), codes
        encoded = pa.array(values, pa.int64()).dictionary_encode()
        distinct = encoded.dictionary.to_numpy()
        code_of = np.argsort(order := np.argsort(distinct)).astype(np.int32)
        return cls(pl.Series(distinct[order])), code_of.take(encoded.indices.to_numpy())

    @classmethod
    def of_column(cls, column: pl.Series, *, loose: bool = False) -> tuple[Self, Array]:
        """The vocabulary of a column with no nulls, and each row's int32 code.

        Whole numbers give integer items, and anything else gives text.
        """
        if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
            raise InputError(
                f"Column {column.name!r} holds {column.dtype} values; it needs one item a row."
            )
        if column.dtype.is_numeric():
            whole = column.cast(pl.Int64, strict=False)
            if not whole.has_nulls() and (whole == column).all():
                return cls.of_integers(whole.to_numpy())
        texts = column.cast(pl.String)
        numbers = texts.cast(pl.Categorical(pl.Categories.random())).to_physical().to_numpy()
        a_row = np.full(int(numbers.max(initial=0)) + 1, -1, np.int64)
        a_row[numbers] = np.arange(len(numbers))
        used = np.flatnonzero(a_row >= 0)
        distinct = texts.gather(a_row[used]).to_list()
        order = sorted(range(len(distinct)), key=distinct.__getitem__)
        code_of = np.empty(len(a_row), np.int32)
        code_of[used[order]] = np.arange(len(order))
        labels = pl.Series([distinct[position] for position in order], dtype=pl.String)
        return cls(labels, loose=loose), code_of.take(numbers)

    @classmethod
    def _of_mixed(cls, values: list[Any]) -> tuple[Self, Array]:
        """Numbers sort before text, and frames show both as text."""
        for kind in set(map(type, values)):
            if not issubclass(kind, str | Integral):
                value = next(value for value in values if type(value) is kind)
                raise InputError(
                    f"The item {shortened(repr(value), 40)} is of type {kind.__name__}; items must "
                    "be str or int. Convert it, or leave out missing values."
                )
        items: list[Item] = [value if isinstance(value, str) else int(value) for value in {*values}]
        items.sort(key=lambda item: (isinstance(item, str), item))
        try:
            labels = pl.Series(list(map(str, items)), dtype=pl.String)
        except ValueError as error:
            raise InputError(f"An item is not valid text ({error}).") from error
        if twice := sorted({str(item) for item in items if type(item) is int}.intersection(items)):
            raise InputError(
                f"The item {twice[0]} is given both as a number and as text; use one form for it."
            )
        code_of = {item: code for code, item in enumerate(items)}
        codes = np.fromiter(map(code_of.__getitem__, values), np.int32, len(values))
        return cls(labels, items=items), codes

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def items(self) -> list[Item]:
        """The item that each code stands for."""
        if self._items is None:
            self._items = self.labels.to_list()
        return self._items

    def decode(self, codes: Iterable[int]) -> list[Item]:
        return [self.items[code] for code in codes]

    def code(self, item: Item) -> int | None:
        """The code of `item`, or None if the data lacks it. `39` and `"39"` find each other."""
        text = str(item)
        found = self._code_by_text.get(text)
        if found is None and self.loose:
            return self._code_by_folded_text.get(text.strip().lower())
        return found

    def require(self, items: Item | Iterable[Item] | None, name: str) -> Array:
        """The sorted codes of the item or items in argument `name`; an unknown one is an error."""
        codes = set()
        for item in as_items(items):
            if (code := self.code(item)) is None:
                near = self._code_by_text if len(self) <= _MOST_SUGGESTED_FROM else ()
                raise InputError(
                    f"{name} names {item!r}, which is not an item of the data."
                    + suggestion(str(item), near)
                )
            codes.add(code)
        return np.array(sorted(codes), np.int32)

    @functools.cached_property
    def _code_by_text(self) -> dict[str, int]:
        return {str(item): code for code, item in enumerate(self.items)}

    @functools.cached_property
    def _code_by_folded_text(self) -> dict[str, int]:
        return {text.strip().lower(): code for text, code in self._code_by_text.items()}


def braced(items: Iterable[Item]) -> str:
    """`{bread, milk}`."""
    return "{" + ", ".join(map(str, items)) + "}"


def as_items(items: Item | Iterable[Item] | None) -> list[Any]:
    """An argument that holds no item, one item or several, as a list."""
    if items is None:
        return []
    return list(items) if isinstance(items, Iterable) and not isinstance(items, str) else [items]


def flattened(groups: Iterable[Any], noun: str = "basket") -> tuple[Array, list[Any]]:
    """Lists laid end to end: int64 offsets, one more than there are lists, and the values."""
    offsets, lists = _measured(groups, noun)
    return offsets, _chained(lists)


def _chained(lists: Sequence[Any]) -> list[Any]:
    return functools.reduce(operator.iconcat, lists, [])


def _as_integers(lists: Sequence[Any], n_values: int) -> Array | None:
    """The values end to end, if all are integers that fit. NumPy would read 1.5 and "1" as 1."""
    if not isinstance(next(itertools.chain.from_iterable(lists), 0), Integral):
        return None
    integers, filled = np.empty(n_values, np.int64), 0
    step = max(1, len(lists) * _VALUES_AT_ONCE // max(n_values, 1))
    try:
        for start in range(0, len(lists), step):
            values = _chained(lists[start : start + step])
            packed = struct.Struct(f"{len(values)}q").pack(*values)
            integers[filled : filled + len(values)] = np.frombuffer(packed, np.int64)
            filled += len(values)
    except (struct.error, TypeError):
        return None
    return integers


def _measured(groups: Iterable[Any], noun: str) -> tuple[Array, Sequence[Any]]:
    if isinstance(groups, str | bytes | dict) or not isinstance(groups, Iterable):
        raise InputError(f"Expected a list of {noun}s, not a {type(groups).__name__}.")
    if hasattr(groups, "to_pylist"):  # Arrow's own iteration gives wrappers, not values.
        groups = groups.to_pylist()
    lists: Sequence[Any] = groups if isinstance(groups, list | tuple) else list(groups)
    if not set(map(type, lists)) <= {list, tuple, set, frozenset}:
        lists = [_as_list(group, f"{noun.capitalize()} {row}") for row, group in enumerate(lists)]
    offsets = np.zeros(len(lists) + 1, np.int64)
    np.cumsum(np.fromiter(map(len, lists), np.int64, len(lists)), out=offsets[1:])
    return offsets, lists


def _as_list(group: Any, name: str) -> list[Any]:
    if isinstance(group, str | bytes | dict) or not isinstance(group, Iterable):
        raise InputError(
            f"{name} is {shortened(repr(group), 40)}, not a list; write it as ['bread', 'milk']."
        )
    return list(group.tolist() if isinstance(group, np.ndarray) and group.ndim else group)
