"""The usual FIMI file, which holds nothing but plain integers, parsed in one pass."""

import numpy as np

from orebody._base.arrays import Array, kernel_array
from orebody._base.compile.jit import kernel

_ZERO, _SPACE, _TAB, _RETURN, _NEWLINE = b"0 \t\r\n"
_MOST_DIGITS = 18


def plain_baskets(text: bytes) -> tuple[Array, Array] | None:
    """Offsets and items, unless some item is other than an integer as it prints, such as `007`."""
    if text and not text.endswith(b"\n"):
        text += b"\n"
    offsets = np.zeros(text.count(b"\n") + 1, np.int64)
    items = np.empty(len(text) // 2 + 1, np.int64)
    is_plain = _parse(kernel_array(np.frombuffer(text, np.uint8)), offsets, items)
    return (offsets, items[: offsets[-1]]) if is_plain else None


@kernel
def _parse(text: Array, offsets: Array, items: Array) -> bool:
    n_lines = n_items = value = n_digits = 0
    for position in range(len(text)):
        byte = text[position]
        if _ZERO <= byte <= _ZERO + 9:
            if n_digits == _MOST_DIGITS or (n_digits and not value):
                return False
            value, n_digits = 10 * value + (byte - _ZERO), n_digits + 1
            continue
        items[n_items] = value
        n_items += n_digits > 0
        value = n_digits = 0
        if byte == _NEWLINE:
            n_lines += 1
            offsets[n_lines] = n_items
        elif (
            byte != _SPACE and byte != _TAB and (byte != _RETURN or text[position + 1] != _NEWLINE)
        ):
            return False
    return True
