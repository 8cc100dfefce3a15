"""Kernels that cut regular delimited text into records, and records into columns.

Text is regular if every record has the same number of fields, quotes only enclose whole fields,
and lines end in LF or CRLF. Records are read 64 at a time, one column after another, so that the
cells of a loop are alike and do not wait for each other. Columns are laid out as Arrow's are.
"""

import numpy as np

from orebody._base.arrays import Array
from orebody._base.jit import inline, lean_kernel
from orebody._base.simd import bits, load, prefetch, store, trailing_zeros
from orebody.tables.cells import GAPS_IN_TEXT
from orebody.tables.plain_cells import (
    UNREAD,
    first_bytes,
    read_clock,
    read_day,
    read_decimal,
    read_integer,
    word_at,
)

# How to read a column.
SKIPPED, TEXT, INTEGER, POINT, COMMA, DAY, MOMENT = range(7)
# What a column was found to hold. Bit i of the lower bits stands for `GAPS[i]`.
GAPS = ["", *GAPS_IN_TEXT]
VALUE, MISFIT, APOSTROPHE = (1 << (len(GAPS) + i) for i in range(3))
BLOCK = 64

_GAP_WORDS = np.array([(int.from_bytes(gap.encode(), "little"), len(gap)) for gap in GAPS])
_LF, _CR, _QUOTE, _APOSTROPHE, _POINT, _COMMA = b"\n\r\"'.,"
_INLINE_BYTES = 12  # Arrow keeps text up to this long in the cell itself.


@lean_kernel
def find_records(text: Array, n_bytes: int, inside: int, starts: Array) -> tuple[int, int]:
    """Write the offset after each line break that is outside quotes; return how many there are.

    `inside` is -1 within quotes and otherwise 0. It is returned too, for the next stretch.
    """
    count = 0
    for at in range(0, n_bytes, 64):
        some = load(text, at)
        quoted = bits(some == _QUOTE)
        for step in range(6):  # Each bit becomes the parity of the quotes up to it.
            quoted ^= quoted << (1 << step)
        quoted ^= inside
        inside = quoted >> 63
        breaks = bits(some == _LF) & ~quoted
        while True:  # Writing before asking spares a branch that cannot be predicted.
            for _ in range(2):
                starts[count] = at + trailing_zeros(breaks) + 1
                count += breaks != 0
                breaks &= np.int64(np.uint64(breaks) - np.uint64(1))
            if not breaks:
                break
    return count, inside


@inline
def _next_cell(text: Array, end: int, quoted: bool, ender: int) -> int:
    """Where the next cell starts, if a cell can end at `end`; otherwise `UNREAD`."""
    if end == UNREAD or (quoted and text[end] != _QUOTE):
        return UNREAD
    end += quoted
    end += (ender == _LF) & (text[end] == _CR)
    return end + 1 if text[end] == ender else UNREAD


@inline
def _read_value(text: Array, at: int, kind: int, comma_ends: bool) -> tuple[int, int]:
    if kind == INTEGER:
        return read_integer(text, at)
    if kind < DAY:
        return read_decimal(text, at, _POINT if kind == POINT else -1 if comma_ends else _COMMA)
    end, days = read_day(text, at)
    return (end, days) if kind == DAY or end == UNREAD else read_clock(text, end, days)


@inline
def _read_gap(text: Array, at: int, quoted: bool, ender: int) -> tuple[int, int]:
    """Where the next cell starts and which gap this one is; or `UNREAD` and `MISFIT`."""
    word = word_at(text, at)
    for gap in range(len(_GAP_WORDS)):
        if first_bytes(word, _GAP_WORDS[gap, 1]) == _GAP_WORDS[gap, 0]:
            after = _next_cell(text, at + _GAP_WORDS[gap, 1], quoted, ender)
            if after != UNREAD:
                return after, 1 << gap
    return UNREAD, MISFIT


@inline
def _copy_text(
    text: Array, at: int, stop: int, quoted: bool, separator: int, heap: Array, used: int
) -> tuple[int, int]:
    """Copy a cell to `heap[used:]`, with doubled quotes single; return its end and its length."""
    length = 0
    while at < stop:
        some = load(text, at)
        store(heap, used + length, some)
        borders = bits((some == separator) | (some == _LF) | (some == _CR))
        n = trailing_zeros(bits(some == _QUOTE) | (0 if quoted else borders))
        at, length = at + n, length + n
        if n < 64:
            if not (quoted and text[at + 1] == _QUOTE):
                return at, length
            at, length = at + 2, length + 1
    return UNREAD, 0


@inline
def _view(heap: Array, heap_number: int, used: int, length: int) -> tuple[int, int]:
    """Arrow's 16 bytes for the text at `heap[used:]`: its length and start, then the rest."""
    start = first_bytes(word_at(heap, used), min(length, 4))
    rest = first_bytes(word_at(heap, used + 4), min(max(length - 4, 0), 8))
    return length | (start << 32), rest if length <= _INLINE_BYTES else heap_number | (used << 32)


@lean_kernel
def read_records(
    text: Array,
    cursors: Array,
    separator: int,
    kinds: Array,
    places: Array,
    first_row: int,
    cells: Array,
    present: Array,
    heap: Array,
    heap_number: int,
    findings: Array,
) -> int:
    """Read the records that start at `cursors`, whose last entry is where they end.

    They are the table's rows from `first_row`, a multiple of `BLOCK`. A column's values start at
    `cells[places[column]]`, and `present[column]` has a bit for each that is no gap. Long text
    goes to `heap`. Returns the bytes used of that, or `UNREAD` if the text is not regular.
    """
    n, width, used = len(cursors) - 1, len(kinds), 0
    for block in range(0, n, BLOCK):
        for column in range(width):
            kind, ender = kinds[column], separator if column < width - 1 else _LF
            place, found, filled = places[column], 0, 0
            for row in range(block, min(block + BLOCK, n)):
                quoted = text[cursors[row]] == _QUOTE
                at, after = cursors[row] + quoted, UNREAD
                prefetch(text, at + 64)
                if kind > TEXT:
                    end, value = _read_value(text, at, kind, separator == _COMMA and not quoted)
                    cells[place + first_row + row] = value
                    after = _next_cell(text, end, quoted, ender)
                    if after != UNREAD:
                        filled |= 1 << (row - block)
                    else:
                        after, gap = _read_gap(text, at, quoted, ender)
                        found |= gap
                if after == UNREAD:
                    end, length = _copy_text(text, at, cursors[n], quoted, separator, heap, used)
                    after = _next_cell(text, end, quoted, ender)
                    if after == UNREAD:
                        return UNREAD
                    if kind == TEXT:
                        view = place + 2 * (first_row + row)
                        cells[view], cells[view + 1] = _view(heap, heap_number, used, length)
                        used += length * (length > _INLINE_BYTES)
                        is_filled = quoted | (length > 0)
                        filled |= np.int64(is_filled) << (row - block)
                        found |= np.int64(not is_filled) | APOSTROPHE * (text[at] == _APOSTROPHE)
                cursors[row] = after
            present[column, (first_row + block) // BLOCK] = filled
            findings[column] |= found | VALUE * (filled != 0)
    return used
