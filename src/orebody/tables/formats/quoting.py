"""The grammar of delimited text: quoted fields, records, and irregular quotes such as `7" nail`.

Polars rejects some irregular quotes and drops others, so they are rewritten before it sees them.
"""

import itertools
import re
from collections.abc import Iterator
from functools import cache

import numpy as np

from orebody._base.arrays import Array

_QUOTED = rb'"[^"]*+(?:""[^"]*+)*+"'
# The quote comes before the look behind it, so that the search skips from quote to quote.
ANY_QUOTED_FIELD = re.compile(rb'"(?<![^\n\t;|, ]")' + _QUOTED[1:])
_BLOCK = 1 << 18  # Small enough for the comparisons' results to stay in cache.


@cache
def _grammar(pattern: bytes, separator: str) -> re.Pattern[bytes]:
    """A pattern in which `S` is the separator, `Q` a quoted field and `F` any regular field."""
    pattern = pattern.replace(b"F", rb'(?>Q\r?|[^"\nS]*+)').replace(b"Q", _QUOTED)
    return re.compile(pattern.replace(b"S", re.escape(separator.encode())))


def _end_of_run(pattern: bytes, separator: str, data: bytes, start: int) -> int:
    """Where repeats of a pattern, from `start` on, end."""
    found = _grammar(rb"(?:%b)*+" % pattern, separator).match(data, start)
    return found.end() if found else start


def records(data: bytes, separator: str, most: int) -> Iterator[tuple[list[str], int]]:
    """Each record of regular text, as up to `most` + 1 cells, and the offset after it."""
    field = _grammar(b"S(F)", separator)
    for found in re.finditer(rb'(?!\Z)((?:[^"\n]++|"[^"]*+"?)*+)\n?', data):
        if b'"' not in found[1]:
            yield found[1].decode().split(separator, most), found.end()
            continue
        fields = itertools.islice(field.finditer(separator.encode() + found[1]), most + 1)
        cells = (own[1].decode().removesuffix("\r") for own in fields)
        yield [c[1:-1].replace('""', '"') if c[:1] == '"' else c for c in cells], found.end()


def first_long_record(data: bytes, start: int, separator: str, width: int) -> int:
    """The offset of the first with more than `width` fields, empty ones at its end aside."""
    fitting = rb'F(?:SF){0,%d}+(?:[ \rS]|"")*+(?:\n|\Z)' % (width - 1)
    return _end_of_run(fitting, separator, data, start)


def first_short_record(data: bytes, start: int, separator: str, width: int) -> int:
    """The offset of the first that is not blank and has fewer than `width` fields."""
    fitting = rb"(?:F(?:SF){%d,}+|[ \rS]*+)(?:\n|\Z)" % (width - 1)
    return _end_of_run(fitting, separator, data, start)


def end_of_whole_records(block: bytes, separator: str) -> int:
    """The offset of a record whose quoted field runs on past this block of any text's lines."""
    if _are_regular(block, separator):
        return len(block)
    field = rb'(?> *+Q *+\r?(?=[S\n])|(?! *+"[^"]*+(?:""[^"]*+)*+\Z)[^\nS]*+)'
    return _end_of_run(rb"%b(?:S%b)*+\n" % (field, field), separator, block, 0)


def with_regular_quotes(data: bytes, separator: str) -> bytes:
    """The same fields, with each that holds a quote enclosed in quotes and its own doubled.

    If spaces set fields apart, one is left between them.
    """
    if separator == " ":
        data = _grammar(rb"(?m)(Q)|^ +| +(?= |\r?$)", separator).sub(rb"\1", data)
    if _are_regular(data, separator):
        return data
    mark, pad = separator.encode(), b"" if separator == " " else b" *+"
    end = rb"(?=S|\r?\n|\r?\Z)"
    field = _grammar(
        rb"%b(?P<regular>Q)%b" % (pad, pad + end)
        # Enclosed, but with the quotes inside escaped by a backslash or not at all.
        + rb'|%b"(?P<loose>(?:[^\n"S]|\\"|S(?!")|"(?!%b))*+)"%b' % (pad, pad + end, pad + end)
        + rb"|(?P<bare>[^\nS]*?)%b" % end,
        separator,
    )
    pieces, done = [], 0
    while (quote := data.find(b'"', done)) >= 0:
        start = max(data.rfind(mark, done, quote), data.rfind(b"\n", done, quote), done - 1) + 1
        start = _end_of_run(rb"F[\nS]", separator, data, start)
        found = field.match(data, start)
        assert found  # A bare field always matches.
        inner = found["bare"] or (found["loose"] or b"").replace(b'\\"', b'"')
        rewritten = b'"%b"' % inner.replace(b'"', b'""') if inner else b""
        pieces += [data[done:start], found["regular"] or rewritten]
        done = found.end()
    return b"".join([*pieces, data[done:]])


def _are_regular(data: bytes, separator: str) -> bool:
    """Whether the quotes, taken in pairs, all open at a field's start and close at its end.

    A running XOR of the quotes' bits marks what is inside them (Langdale and Lemire, 2019).
    """
    is_open = np.uint64(0)
    for start in range(0, len(data), _BLOCK):
        if data.find(b'"', start, start + _BLOCK) < 0:
            continue
        block = (data[start - 1 : start] or b"\n") + data[start : start + _BLOCK + 2]
        text = np.frombuffer(block.ljust(_BLOCK + 3, b"\n"), np.uint8)
        is_quote = text == ord('"')
        is_border = is_quote | (text == ord(separator)) | (text == ord("\n"))
        quotes, after_border = _bits(is_quote[1:-2]), _bits(is_border[:-3])
        before_border = _bits(is_border[2:-1])
        if b"\r" in block:
            before_border |= _bits((text[2:-1] == ord("\r")) & is_border[3:])
        inside = quotes.copy()
        for shift in 1, 2, 4, 8, 16, 32:
            inside ^= inside << shift
        inside ^= -np.bitwise_xor.accumulate(np.append(is_open, inside[:-1] >> 63))
        if (quotes & ~(inside & after_border | ~inside & before_border)).any():
            return False
        is_open = inside[-1] >> 63
    return not is_open


def _bits(flags: Array) -> Array:
    return np.packbits(flags, bitorder="little").view("<u8")
