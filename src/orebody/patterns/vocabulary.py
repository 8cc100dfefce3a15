"""Items, and the codes that stand for them in kernels.

Codes run from 0 in the items' sorted order, so sorting codes sorts items, and a tie broken by
code is broken alphabetically. Nothing here waits on Polars' threads, which a fork leaves behind.
"""

import contextlib
import functools
import itertools
import operator
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any, Self, TypeAlias

import numpy as np
import polars as pl
import pyarrow as pa

from orebody._base.arrays import Array, kernel_array
from orebody._base.compile.jit import kernel
from orebody._base.errors import InputError
from orebody._base.parallel.partitions import spans
from orebody._base.parallel.threads import Job
from orebody._base.text import shortened, suggestion
from orebody.patterns import python_lists

Item: TypeAlias = str | int

_GROUPS = {list, tuple, set, frozenset}
_SMALL_RANGE = 1 << 12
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
        kind = type(next(itertools.chain.from_iterable(lists), 0))
        if kind is str and (texts := python_lists.texts_of(lists, offsets)):
            vocabulary, code_of = cls._of_objects(texts[0])
            return vocabulary, code_of.take(texts[1]), offsets
        if kind in python_lists.INTEGERS:
            integers = python_lists.integers_of(lists, offsets, kind)
            if integers is not None:
                return *cls.of_integers(integers), offsets
        return *cls._of_objects(flattened(lists)[1]), offsets

    @classmethod
    def of_values(cls, values: list[Any]) -> tuple[Self, Array]:
        """The vocabulary of a list of str or int, and each value's int32 code."""
        return cls.of_lists([values])[:2]

    @classmethod
    def of_integers(cls, values: Array) -> tuple[Self, Array]:
        """The vocabulary of an int64 array, and each value's int32 code."""
        values = kernel_array(values, np.int64)
        with Job("Numbering items") as job:
            runs, cost = [slice(*span) for span in spans(len(values), 1)], 2 * len(values)
            ends = job.map(lambda run: _ends(values[run]), runs, cost) if len(values) else [(0, 0)]
            low, high = int(np.min(ends)), int(np.max(ends))
            if high - low < 4 * len(values) + _SMALL_RANGE:
                codes, code_of = np.empty(len(values), np.int32), np.zeros(high - low + 1, np.int32)
                job.map(lambda run: _mark(values[run], low, code_of), runs, cost)
                distinct = np.flatnonzero(code_of)
                code_of[distinct] = np.arange(len(distinct))
                job.map(lambda run: _look_up(values[run], low, code_of, codes[run]), runs, cost)
                return cls(pl.Series(distinct + low)), codes
        encoded = pa.array(values, pa.int64()).dictionary_encode()
        distinct, places = np.unique(encoded.dictionary.to_numpy(), return_inverse=True)
        return cls(pl.Series(distinct)), places.astype(np.int32).take(encoded.indices.to_numpy())

    @classmethod
    def of_column(cls, column: pl.Series) -> tuple[Self, Array]:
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
        vocabulary, codes = cls._of_objects(texts.gather(a_row[used]).to_list())
        code_of = np.empty(len(a_row), np.int32)
        code_of[used] = codes
        return vocabulary, code_of.take(numbers)

    @classmethod
    def _of_objects(cls, values: list[Any]) -> tuple[Self, Array]:
        """For text, subclasses, huge integers, and numbers among text, which they sort before."""
        if set(map(type, values)) <= {str}:
            items = sorted(dict.fromkeys(values))
        else:
            values = list(map(_as_item, values))
            if not any(isinstance(value, str) for value in values):
                with contextlib.suppress(OverflowError):
                    return cls.of_integers(np.array(values, np.int64))
            items = sorted({*values}, key=lambda item: (isinstance(item, str), item))
            if twice := {str(item) for item in items if type(item) is int}.intersection(items):
                raise InputError(
                    f"The item {min(twice)} is given both as a number and as text; use one form."
                )
        try:
            labels = pl.Series(list(map(str, items)), dtype=pl.String)
        except ValueError as error:
            raise InputError(f"An item is not valid text ({error}).") from error
        code_of = dict(zip(items, itertools.count()))
        return cls(labels, items=items), np.fromiter(map(code_of.get, values), np.int32)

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

    def described(self, descriptions: Mapping[Item, str]) -> dict[Item, str]:
        """The texts that `descriptions` has for these items, under their own spellings."""
        if not hasattr(descriptions, "items"):
            raise InputError(f"descriptions must be a dict, not a {type(descriptions).__name__}.")
        texts = {self.code(item): text for item, text in descriptions.items() if text}
        return {self.items[code]: str(text) for code, text in texts.items() if code is not None}

    @functools.cached_property
    def _code_by_text(self) -> dict[str, int]:
        return {str(item): code for code, item in enumerate(self.items)}

    @functools.cached_property
    def _code_by_folded_text(self) -> dict[str, int]:
        return {text.strip().lower(): code for text, code in self._code_by_text.items()}


def braced(items: Iterable[Item]) -> str:
    """`{bread, milk}`."""
    return "{" + ", ".join(map(str, items)) + "}"


def item_names(items: Iterable[Item], descriptions: Mapping[Item, str]) -> list[str]:
    """Each item as people should read it: `Green tea (A10)`."""
    names = []
    for item in map(str, items):  # Among levels, a frame spells a product's number as text.
        text = descriptions.get(item) or (item.isdecimal() and descriptions.get(int(item)))
        names.append(f"{text} ({item})" if text else item)
    return names


def as_items(items: Item | Iterable[Item] | None) -> list[Any]:
    """An argument that holds no item, one item or several, as a list."""
    if items is None:
        return []
    return list(items) if isinstance(items, Iterable) and not isinstance(items, str) else [items]


def flattened(groups: Iterable[Any], noun: str = "basket") -> tuple[Array, list[Any]]:
    """Lists laid end to end: int64 offsets, one more than there are lists, and the values."""
    offsets, lists = _measured(groups, noun)
    return offsets, functools.reduce(operator.iconcat, lists, [])


def _as_item(value: Any) -> Item:
    if not isinstance(value, str | Integral):
        raise InputError(
            f"The item {shortened(repr(value), 40)} is of type {type(value).__name__}; items must "
            "be str or int. Convert it, or leave out missing values."
        )
    return str.__str__(value) if isinstance(value, str) else int(value)


def _ends(values: Array) -> tuple[int, int]:
    return values.min(), values.max()


@kernel
def _mark(values: Array, low: int, is_seen: Array) -> None:
    for value in values:
        if not is_seen[np.uint64(value - low)]:  # Threads share the table, so seldom write to it.
            is_seen[np.uint64(value - low)] = 1


@kernel
def _look_up(values: Array, low: int, code_of: Array, codes: Array) -> None:
    for position in range(len(values)):
        codes[position] = code_of[np.uint64(values[position] - low)]


def _measured(groups: Iterable[Any], noun: str) -> tuple[Array, Sequence[Any]]:
    if not _is_group(groups):
        raise InputError(f"Expected a list of {noun}s, not a {type(groups).__name__}.")
    if hasattr(groups, "to_pylist"):  # Arrow's own iteration gives wrappers, not values.
        groups = groups.to_pylist()
    lists: Sequence[Any] = groups if isinstance(groups, list | tuple) else list(groups)
    while (offsets := python_lists.list_offsets(lists)) is None:
        with python_lists.collector_paused():
            lists = [_as_list(group, noun, row) for row, group in enumerate(lists)]
    return offsets, lists


def _as_list(group: Any, noun: str, row: int) -> list[Any]:
    if type(group) is np.ndarray and group.ndim:
        return group.tolist()
    if type(group) not in _GROUPS and not _is_group(group):
        raise InputError(
            f"{noun.capitalize()} {row} is {shortened(repr(group), 40)}, not a list; "
            "write it as ['bread', 'milk']."
        )
    return list(group)


def _is_group(value: Any) -> bool:
    is_iterable = isinstance(value, Iterable) and getattr(value, "ndim", 1) > 0
    return is_iterable and not isinstance(value, str | bytes | dict)
