"""Kernels that cut regular delimited text into records, and records into columns.

Text is regular if every record has the same number of fields, quotes only enclose whole fields,
and lines end in LF or CRLF. The borders of the fields are found 64 bytes at a time, as in Langdale
and Lemire (2019). Records are then read in blocks, one column after another, so that the cells of
a loop are alike and do not wait for each other. Columns are laid out as Arrow's are.
"""

from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.compile.jit import inline, lean_kernel
from orebody._base.simd import bits, load, popcount, store, trailing_zeros
from orebody.tables.cells import GAPS_IN_TEXT
from orebody.tables.formats.plain_cells import (
    NO_MARK,
    UNREAD,
    byte_at,
    first_bytes,
    read_day,
    read_decimal,
    read_integer,
    read_moment,
    read_short_numbers,
    word_at,
)

# How to read a column.
SKIPPED, TEXT, INTEGER, POINT, COMMA, DAY, MOMENT = range(7)
# What a column was found to hold. Bit i of the lower bits stands for `GAPS[i]`.
GAPS = ["", *GAPS_IN_TEXT]
VALUE, GAP, MISFIT, APOSTROPHE, MAYBE_GAP = (1 << (len(GAPS) + i) for i in range(5))
GAP_WORD = VALUE - 2  # Any of them but the blank.
BLOCK = 64
IRREGULAR = -1

# Each gap's bytes with its length above them, filled up to two vectors.
_GAP_WORDS = np.array(
    [int.from_bytes(gap.encode(), "little") | len(gap) << 56 for gap in GAPS]
    + [-1] * (16 - len(GAPS))
)
_LF, _CR, _QUOTE, _APOSTROPHE, _POINT, _COMMA = b"\n\r\"'.,"
_INLINE_BYTES = 12  # Arrow keeps text up to this long in the cell itself.
_LONGEST_GAP = max(map(len, GAPS))

# What a first byte says of some text, and in the second row of text that is as short as a gap.
_BY_FIRST_BYTE = np.zeros((2, 256), np.int64)
_BY_FIRST_BYTE[:, _APOSTROPHE] = APOSTROPHE
_BY_FIRST_BYTE[:, [*range(33), 0xC2, 0xE1, 0xE2, 0xE3]] = MAYBE_GAP  # As spaces start in UTF-8.
_BY_FIRST_BYTE[1, [_QUOTE, *(ord(gap[0]) for gap in GAPS_IN_TEXT)]] = MAYBE_GAP  # `""` is blank.


class _Block(NamedTuple):
    """Up to `BLOCK` records, and where their cells start."""

    text: Array
    starts: Array
    height: int
    width: int
    framed: bool  # Some cell has quotes or a CR around it.
    doubled: bool  # Some cell has `""` in it.


@inline
def _within_quotes(quotes: int, inside: int) -> int:
    """Each bit is the parity of the quotes up to it. `inside` is -1 if that starts odd, else 0."""
    for step in range(6):
        quotes ^= quotes << (1 << step)
    return quotes ^ inside


@inline
def _without_lowest(found: int) -> int:
    return found & int(np.int64(np.uint64(found) - np.uint64(1)))


@inline
def _list_bits(found: int, base: int, offsets: Array, count: int, at_once: int) -> int:
    """Append `base` plus each set bit's position. Writing a few too many spares branches."""
    total = count + popcount(found)
    while True:
        for _ in range(at_once):
            offsets[np.uintp(count)] = base + trailing_zeros(found)
            found = _without_lowest(found)
            count += 1
        if count >= total:
            return total


@lean_kernel
def find_records(text: Array, n_bytes: int, inside: int, starts: Array) -> tuple[int, int]:
    """Write the offset after each line break that is outside quotes; return how many there are.

    `inside` is -1 within quotes and otherwise 0. It is returned too, for the next stretch.
    """
    count = 0
    for at in range(0, n_bytes, 64):
        some = load(text, at)
        quoted = _within_quotes(bits(some == _QUOTE), inside)
        inside = quoted >> 63
        count = _list_bits(bits(some == _LF) & ~quoted, at + 1, starts, count, 2)
    return count, inside


@inline
def _find_cells(
    text: Array, start: int, stop: int, separator: int, starts: Array
) -> tuple[int, bool, bool]:
    """Write where the cells of whole records start, and where the next would.

    Returns their number or `IRREGULAR`, and the `framed` and `doubled` of a `_Block`.
    """
    starts[0], count, inside, framed, doubled = start, 1, 0, 0, 0
    for at in range(start, stop, 64):
        some, within = load(text, at), ~(-2 << (min(stop - at, 64) - 1))
        borders = bits((some == separator) | (some == _LF)) & within
        ahead = load(text, at + 1)
        quotes, returns = bits(some == _QUOTE), bits(some == _CR)
        next_quotes = bits(ahead == _QUOTE)
        if quotes | returns | next_quotes | inside:
            quoted = _within_quotes(quotes, inside)
            next_breaks = bits(ahead == _LF)
            next_ends = next_breaks | next_quotes | bits((ahead == separator) | (ahead == _CR))
            stray = (quotes & ~next_ends) | (next_quotes & ~borders & ~quotes)
            if (stray | (returns & ~next_breaks)) & ~quoted & within:
                return IRREGULAR, False, False
            borders, inside = borders & ~quoted, quoted >> 63
            framed, doubled = framed | quotes | returns, doubled | (quotes & next_quotes & ~quoted)
        if count + 72 > len(starts):
            return IRREGULAR, False, False
        count = _list_bits(borders, at + 1, starts, count, 6)
    return count - 1, framed != 0, doubled != 0


@inline
def _cell(block: _Block, row: int, column: int) -> tuple[int, int, int]:
    """A cell's offset and length without any quotes or CR around it, and 1 if it has quotes."""
    cell = row * block.width + column
    at, end, quoted = block.starts[np.uintp(cell)], block.starts[np.uintp(cell + 1)] - 1, 0
    if block.framed:
        quoted = int(byte_at(block.text, at) == _QUOTE)
        end -= end > at and byte_at(block.text, end - 1) == _CR
    return at + quoted, end - at - 2 * quoted, quoted


@inline
def _gap(text: Array, at: int, length: int) -> int:
    """The bit of the gap that a cell holds, or else `MISFIT`."""
    word = first_bytes(word_at(text, at), min(length, 7)) | (min(length, 7) << 56)
    found = bits(load(_GAP_WORDS, 0) == word) | (bits(load(_GAP_WORDS, 8) == word) << 8)
    return found if found else MISFIT


@inline
def _read_values(
    block: _Block, column: int, kind: int, cells: Array, place: int, words: Array
) -> tuple[int, int]:
    """Write a column's values from `cells[place]`; return a bit for each gap, and findings."""
    text, unread, gaps, found = block.text, ~(-2 << (block.height - 1)), 0, 0
    mark = _POINT if kind == POINT else _COMMA if kind == COMMA else NO_MARK
    if kind < DAY and _cell(block, 0, column)[1] <= 8:
        for row in range(block.height):
            at, length, _ = _cell(block, row, column)
            words[np.uintp(row)], words[np.uintp(BLOCK + row)] = word_at(text, at), length
        for row in range(0, block.height, 8):
            some, read = read_short_numbers(load(words, row), load(words, BLOCK + row), mark)
            store(cells, place + row, some)
            unread &= ~(read << row)
    while unread:
        row, unread = trailing_zeros(unread), _without_lowest(unread)
        at, length, _ = _cell(block, row, column)
        if kind == INTEGER:
            value = read_integer(text, at, length)
        elif kind < DAY:
            value = read_decimal(text, at, length, mark)
        else:
            value = read_day(text, at, length) if kind == DAY else read_moment(text, at, length)
        if value == UNREAD:
            value, gaps, found = 0, gaps | (1 << row), found | _gap(text, at, length)
        cells[np.uintp(place + row)] = value
    return gaps, found


@inline
def _copy_undoubled(text: Array, at: int, length: int, heap: Array, used: int) -> int:
    """Copy a cell to `heap[used:]`, with one quote for each pair; return its new length."""
    end, to = at + length, used
    while at < end:
        some = load(text, at)
        store(heap, to, some)
        quote = trailing_zeros(bits(some == _QUOTE))
        n = min(quote + 1, 64, end - at)
        at, to = at + n + (n > quote), to + n
    return to - used


@inline
def _view(text: Array, at: int, length: int, address: int) -> tuple[int, int]:
    """Arrow's 16 bytes for some text: its length and its start, then its rest or its address."""
    start = first_bytes(word_at(text, at), min(length, 4))
    rest = first_bytes(word_at(text, at + 4), min(max(length - 4, 0), 8))
    is_long = -int(length > _INLINE_BYTES)
    return length | (start << 32), (address & is_long) | (rest & ~is_long)


@inline
def _read_texts(
    block: _Block, column: int, cells: Array, place: int, heap: Array, heap_number: int, used: int
) -> tuple[int, int, int]:
    """As `_read_values`, with long text added to `heap[:used]`; returns its new size too."""
    text, gaps, found = block.text, 0, 0
    for row in range(block.height):
        at, length, quoted = _cell(block, row, column)
        if block.doubled:
            length = _copy_undoubled(text, at, length, heap, used)
            view = _view(heap, used, length, heap_number | (used << 32))
        else:
            for done in range(0, length, 64):
                store(heap, used + done, load(text, at + done))
            view = _view(text, at, length, heap_number | (used << 32))
        cells[np.uintp(place + 2 * row)], cells[np.uintp(place + 2 * row + 1)] = view
        used += length * (length > _INLINE_BYTES)
        is_gap = int((length | quoted) == 0)
        gaps |= is_gap << row
        found |= _BY_FIRST_BYTE[np.uintp(length <= _LONGEST_GAP), text[np.uintp(at)]] & (is_gap - 1)
    return gaps, found, used


@lean_kernel
def read_records(
    text: Array,
    records: Array,
    separator: int,
    kinds: Array,
    places: Array,
    first_row: int,
    scratch: Array,
    cells: Array,
    present: Array,
    heap: Array,
    heap_number: int,
    findings: Array,
) -> int:
    """Read the records that start at `records`, whose last entry is where they end.

    They are the table's rows from `first_row`, a multiple of `BLOCK`. A column's values start at
    `cells[places[column]]`, and `present[column]` has a bit for each that is no gap. Long text
    goes to `heap`; returns the bytes used of that, or `IRREGULAR`. `scratch` is room for the
    offsets of a block's cells, and for four blocks more.
    """
    width, used, words, starts = len(kinds), 0, scratch[: 2 * BLOCK], scratch[2 * BLOCK :]
    for first in range(0, len(records) - 1, BLOCK):
        n, top = min(BLOCK, len(records) - 1 - first), first_row + first
        start, stop = records[first], records[first + n]
        count, framed, doubled = _find_cells(text, start, stop, separator, starts)
        if count != n * width:
            return IRREGULAR
        for row in range(n):
            if starts[row * width] != records[first + row]:
                return IRREGULAR
        block = _Block(text, starts, n, width, framed, doubled)
        for column in range(width):
            kind, place, gaps, found = kinds[column], places[column], 0, 0
            if kind == TEXT:
                place += 2 * top
                gaps, found, used = _read_texts(
                    block, column, cells, place, heap, heap_number, used
                )
            elif kind != SKIPPED:
                gaps, found = _read_values(block, column, kind, cells, place + top, words)
            present[column, top // BLOCK] = ~gaps
            findings[column] |= found | VALUE * (popcount(gaps) < n) | GAP * (gaps != 0)
    return used
