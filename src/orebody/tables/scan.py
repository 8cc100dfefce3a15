"""Kernels that cut regular delimited text into records, and records into columns.

Text is regular if every record has the same number of fields, quotes only enclose whole fields,
and lines end in LF or CRLF. The borders of the fields are found 64 bytes at a time, as in Langdale
and Lemire (2019). Records are then read in blocks, one column after another, so that the cells of
a loop are alike and do not wait for each other. Columns are laid out as Arrow's are.
"""

import numpy as np

from orebody._base.arrays import Array
from orebody._base.jit import inline, lean_kernel
from orebody._base.simd import bits, load, popcount, store, trailing_zeros
from orebody.tables.cells import GAPS_IN_TEXT
from orebody.tables.plain_cells import (
    UNREAD,
    byte_at,
    first_bytes,
    read_day,
    read_decimal,
    read_integer,
    read_moment,
    word_at,
)

# How to read a column.
SKIPPED, TEXT, INTEGER, POINT, COMMA, DAY, MOMENT = range(7)
# What a column was found to hold. Bit i of the lower bits stands for `GAPS[i]`.
GAPS = ["", *GAPS_IN_TEXT]
VALUE, GAP, MISFIT, APOSTROPHE, MAYBE_GAP = (1 << (len(GAPS) + i) for i in range(5))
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


@inline
def _within_quotes(quotes: int, inside: int) -> int:
    """Each bit is the parity of the quotes up to it. `inside` is -1 if that starts odd, else 0."""
    for step in range(6):
        quotes ^= quotes << (1 << step)
    return quotes ^ inside


@inline
def _list_bits(found: int, base: int, offsets: Array, count: int, at_once: int) -> int:
    """Append `base` plus each set bit's position. Writing a few too many spares branches."""
    total = count + popcount(found)
    while True:
        for _ in range(at_once):
            offsets[np.uintp(count)] = base + trailing_zeros(found)
            found &= np.int64(np.uint64(found) - np.uint64(1))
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

    Returns their number or `IRREGULAR`, whether any has a quote or CR, and whether any has `""`.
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
def _cell(text: Array, starts: Array, cell: int, framed: bool) -> tuple[int, int, int]:
    """A cell's offset and length without any quotes or CR around it, and 1 if it has quotes."""
    at, end, quoted = starts[np.uintp(cell)], starts[np.uintp(cell + 1)] - 1, 0
    if framed:
        quoted = np.int64(byte_at(text, at) == _QUOTE)
        end -= byte_at(text, max(end - 1, at)) == _CR and end > at
    return at + quoted, end - at - 2 * quoted, quoted


@inline
def _read_value(text: Array, at: int, length: int, kind: int) -> int:
    if kind == INTEGER:
        return read_integer(text, at, length)
    if kind < DAY:
        return read_decimal(text, at, length, _POINT if kind == POINT else _COMMA)
    return read_day(text, at, length) if kind == DAY else read_moment(text, at, length)


@inline
def _gap(text: Array, at: int, length: int) -> int:
    """The bit of the gap that a cell holds, or else `MISFIT`."""
    word = first_bytes(word_at(text, at), min(length, 7)) | (min(length, 7) << 56)
    found = bits(load(_GAP_WORDS, 0) == word) | (bits(load(_GAP_WORDS, 8) == word) << 8)
    return found if found else MISFIT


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
    is_long = -np.int64(length > _INLINE_BYTES)
    return length | (start << 32), (address & is_long) | (rest & ~is_long)


@lean_kernel
def read_records(
    text: Array,
    records: Array,
    separator: int,
    kinds: Array,
    places: Array,
    first_row: int,
    starts: Array,
    cells: Array,
    present: Array,
    heap: Array,
    heap_number: int,
    findings: Array,
) -> int:
    """Read the records that start at `records`, whose last entry is where they end.

    They are the table's rows from `first_row`, a multiple of `BLOCK`. A column's values start at
    `cells[places[column]]`, and `present[column]` has a bit for each that is no gap. Long text
    goes to `heap`; returns the bytes used of that, or `IRREGULAR`. `starts` is room for the
    offsets of a block's cells.
    """
    width, used = len(kinds), 0
    for block in range(0, len(records) - 1, BLOCK):
        n, top = min(BLOCK, len(records) - 1 - block), first_row + block
        count, framed, doubled = _find_cells(
            text, records[block], records[block + n], separator, starts
        )
        if count != n * width:
            return IRREGULAR
        for row in range(n):
            if starts[row * width] != records[block + row]:
                return IRREGULAR
        for column in range(width):
            kind, place, found, gaps = kinds[column], places[column], 0, 0
            for row in range(n if kind > TEXT else 0):
                at, length, _ = _cell(text, starts, row * width + column, framed)
                value = _read_value(text, at, length, kind)
                if value == UNREAD:
                    value, found, gaps = 0, found | _gap(text, at, length), gaps | (1 << row)
                cells[np.uintp(place + top + row)] = value
            for row in range(n if kind == TEXT else 0):
                at, length, quoted = _cell(text, starts, row * width + column, framed)
                if doubled:
                    length = _copy_undoubled(text, at, length, heap, used)
                    view = _view(heap, used, length, heap_number | (used << 32))
                else:
                    for done in range(0, length, 64):
                        store(heap, used + done, load(text, at + done))
                    view = _view(text, at, length, heap_number | (used << 32))
                to = place + 2 * (top + row)
                cells[np.uintp(to)], cells[np.uintp(to + 1)] = view
                used += length * (length > _INLINE_BYTES)
                is_gap = np.int64((length | quoted) == 0)
                gaps |= is_gap << row
                is_short, first = np.uintp(length <= _LONGEST_GAP), text[np.uintp(at)]
                found |= _BY_FIRST_BYTE[is_short, first] & (is_gap - 1)
            present[column, top // BLOCK] = ~gaps
            findings[column] |= found | VALUE * (popcount(gaps) < n) | GAP * (gaps != 0)
    return used
