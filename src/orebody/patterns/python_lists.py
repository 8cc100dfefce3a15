"""Reading and making lists of Python integers or strings at the speed of compiled code.

The kernels take the GIL and call CPython's stable interface, with objects as their addresses.
They read only exact lists, tuples, integers and strings, so no Python code runs, and nothing can
change, while they look. Anything else makes them give up, and the caller goes the slow way.
"""

import contextlib
import gc
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numba import types
from numba.extending import intrinsic

from orebody._base.arrays import Array, kernel_array
from orebody._base.compile.jit import inline, kernel

INTEGERS = {int, *(np.dtype(letter).type for letter in np.typecodes["AllInteger"])}

_OBJECT = _SIZE = types.intp
_TYPE_OFFSET = object.__basicsize__ - np.dtype(np.intp).itemsize  # An object's header ends in it.

_take_gil = types.ExternalFunction("PyGILState_Ensure", types.intc())
_return_gil = types.ExternalFunction("PyGILState_Release", types.void(types.intc))
_error = types.ExternalFunction("PyErr_Occurred", _OBJECT())
_clear_error = types.ExternalFunction("PyErr_Clear", types.void())
_release = types.ExternalFunction("Py_DecRef", types.void(_OBJECT))
_retain = types.ExternalFunction("Py_IncRef", types.void(_OBJECT))
_list_size = types.ExternalFunction("PyList_Size", _SIZE(_OBJECT))
_tuple_size = types.ExternalFunction("PyTuple_Size", _SIZE(_OBJECT))
_list_item = types.ExternalFunction("PyList_GetItem", _OBJECT(_OBJECT, _SIZE))
_tuple_item = types.ExternalFunction("PyTuple_GetItem", _OBJECT(_OBJECT, _SIZE))
_new_list = types.ExternalFunction("PyList_New", _OBJECT(_SIZE))
_put = types.ExternalFunction("PyList_SetItem", types.intc(_OBJECT, _SIZE, _OBJECT))
_value_of = types.ExternalFunction("PyLong_AsLongLong", types.int64(_OBJECT))
_new_integer = types.ExternalFunction("PyLong_FromLongLong", _OBJECT(types.int64))
_dict_size = types.ExternalFunction("PyDict_Size", _SIZE(_OBJECT))
_look_up = types.ExternalFunction("PyDict_GetItemWithError", _OBJECT(_OBJECT, _OBJECT))
_insert = types.ExternalFunction("PyDict_SetItem", types.intc(_OBJECT, _OBJECT, _OBJECT))

# Addresses differ from run to run, so kernels are given them rather than compiled with them.
_Types: TypeAlias = tuple[int, int]
_TYPES = id(list), id(tuple)
_LIST, _TUPLE = range(2)

_LISTS_AT_ONCE = 1 << 12  # Python takes Ctrl-C between calls.


def list_offsets(groups: Sequence[Any]) -> Array | None:
    """Where each group starts when they are laid end to end, if each is a list or a tuple."""
    offsets = np.empty(len(groups) + 1, np.int64)
    return offsets if _measure(id(groups), _TYPES, offsets) else None


def integers_of(groups: Sequence[Any], offsets: Array, kind: type) -> Array | None:
    """The values end to end, if each is of `kind`, one of `INTEGERS`, and fits 64 bits."""
    values = np.empty(offsets[-1], np.int64)
    return values if _read(id(groups), _TYPES, id(kind), 0, offsets, values) else None


def texts_of(groups: Sequence[Any], offsets: Array) -> tuple[list[str], Array] | None:
    """The distinct values and each value's place among them, if each is a `str`."""
    places, place_of = np.empty(offsets[-1], np.int64), dict[str, int]()
    is_read = _read(id(groups), _TYPES, id(str), id(place_of), offsets, places)
    return (list(place_of), places) if is_read else None


def made_lists(offsets: Array, codes: Array, items: list[Any]) -> Iterator[list[Any]]:
    """For each row, the list of the `items` that its codes number."""
    offsets, codes = kernel_array(offsets, np.int64), kernel_array(codes, np.int32)
    for start in range(0, len(offsets) - 1, _LISTS_AT_ONCE):
        bounds = offsets[start : start + _LISTS_AT_ONCE + 1]
        batch: list[Any] = [None] * (len(bounds) - 1)
        if not _make(bounds, codes, id(items), id(batch)):
            raise MemoryError
        yield from batch


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """For making many lists or sets, which Python would otherwise keep searching for cycles."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@intrinsic
def _type_of(_: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word = context.get_value_type(_OBJECT)
        field = builder.add(args[0], word(_TYPE_OFFSET))
        return builder.load(builder.inttoptr(field, word.as_pointer()), typ=word)

    return _OBJECT(_OBJECT), emit


@inline
def _size(group: int, known: _Types) -> int:
    """The length of a list or a tuple, and -1 for anything else."""
    if _type_of(group) == known[_LIST]:
        return _list_size(group)
    return _tuple_size(group) if _type_of(group) == known[_TUPLE] else -1


@inline
def _item(group: int, known: _Types, index: int) -> int:
    is_list = _type_of(group) == known[_LIST]
    return _list_item(group, index) if is_list else _tuple_item(group, index)


@inline
def _place(text: int, place_of: int) -> int:
    """`place_of.setdefault(text, len(place_of))`."""
    known = _look_up(place_of, text)
    if known:
        return _value_of(known)
    place = _dict_size(place_of)
    fresh = _new_integer(place)
    if fresh:
        _insert(place_of, text, fresh)
        _release(fresh)
    return place


@inline
def _leave(state: int) -> bool:
    """Give the GIL back. False means that an integer was too large, or that memory ran out."""
    failed = _error()
    _clear_error()
    _return_gil(state)
    return not failed


@kernel
def _measure(groups: int, known: _Types, offsets: Array) -> bool:
    state, offsets[0] = _take_gil(), 0
    plain = _size(groups, known) == len(offsets) - 1
    for row in range(len(offsets) - 1 if plain else 0):
        size = _size(_item(groups, known, row), known)
        offsets[row + 1] = offsets[row] + size
        plain &= size >= 0
    return _leave(state) and plain


@kernel
def _read(groups: int, known: _Types, kind: int, place_of: int, offsets: Array, out: Array) -> bool:
    state = _take_gil()
    plain, row = _size(groups, known) == len(offsets) - 1, 0
    while plain and row < len(offsets) - 1:
        group, start = _item(groups, known, row), offsets[row]
        plain = _size(group, known) == offsets[row + 1] - start  # Another thread may change it.
        for index in range(offsets[row + 1] - start if plain else 0):
            item = _item(group, known, index)
            if _type_of(item) != kind:
                plain = False
                break
            out[start + index] = _place(item, place_of) if place_of else _value_of(item)
        row += 1
    return _leave(state) and plain


@kernel
def _make(offsets: Array, codes: Array, items: int, batch: int) -> bool:
    state = _take_gil()
    for row in range(len(offsets) - 1):
        made = _new_list(offsets[row + 1] - offsets[row])
        if not made:
            break
        for position in range(offsets[row], offsets[row + 1]):
            item = _list_item(items, codes[position])
            _retain(item)
            _put(made, position - offsets[row], item)
        _put(batch, row, made)
    return _leave(state)
