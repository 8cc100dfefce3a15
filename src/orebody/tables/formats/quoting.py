"""Quotes in delimited text: finding the irregular ones, such as `7" nail`, and rewriting them.

Polars rejects some irregular quotes and drops others, so it is only given regular ones.
"""

import re

import numpy as np

QUOTED = rb'"[^"]*+(?:""[^"]*+)*+"'
_BLOCK = 1 << 18  # Small enough for the comparison's result to stay in cache.


def with_regular_quotes(data: bytes, separator: str) -> bytes:
    """The same fields, with each that holds a quote enclosed in quotes and its own doubled."""
    mark = separator.encode()
    if b'"' not in data or are_regular(data, mark):
        return data
    s, pad = re.escape(mark), b"" if separator == " " else b" *+"
    ending = rb"%b(?=%b|\r?\n|\r?\Z)" % (pad, s)
    field = re.compile(
        rb"%b(?P<regular>%b)%b" % (pad, QUOTED, ending)
        # Enclosed, but with the quotes inside escaped by a backslash or not at all.
        + rb'|%b"(?P<loose>(?:[^\n"%b]|\\"|%b(?!")|"(?!%b))*+)"%b' % (pad, s, s, ending, ending)
        + rb"|(?P<bare>[^\n%b]*?)(?=%b|\r?\n|\r?\Z)" % (s, s)
    )
    regular_run = re.compile(rb'(?:(?:%b\r?|[^"\n%b]*+)[\n%b])*+' % (QUOTED, s, s))
    pieces, done = [], 0
    while (quote := data.find(b'"', done)) >= 0:
        start = max(data.rfind(mark, done, quote), data.rfind(b"\n", done, quote), done - 1) + 1
        start = end_of_match(regular_run, data, start)
        found = field.match(data, start)
        assert found  # A bare field always matches.
        inner = found["bare"] or (found["loose"] or b"").replace(b'\\"', b'"')
        rewritten = b'"%b"' % inner.replace(b'"', b'""') if inner else b""
        pieces += [data[done:start], found["regular"] or rewritten]
        done = found.end()
    return b"".join([*pieces, data[done:]])


def end_of_match(pattern: re.Pattern[bytes], data: bytes, start: int) -> int:
    """Where `pattern`, matched at `start`, ends."""
    found = pattern.match(data, start)
    return found.end() if found else start


def are_regular(data: bytes, separator: bytes) -> bool:
    """Whether the quotes, taken in pairs, all open at a field's start and close at its end."""
    text = np.frombuffer(data, np.uint8)
    borders = np.zeros(256, np.bool_)
    borders[list(separator + b'\n"')] = True
    inside, last = 0, len(text) - 1
    for start in range(0, len(text), _BLOCK):
        if data.find(b'"', start, start + _BLOCK) < 0:
            continue
        quotes = np.flatnonzero(text[start : start + _BLOCK] == ord('"')) + start
        # At either end of the text a quote stands in for its own missing neighbour.
        before = text[np.maximum(quotes[inside::2] - 1, 0)]
        closing = quotes[1 - inside :: 2]
        after = text[np.minimum(closing + 1, last)]
        after = np.where(after == ord("\r"), text[np.minimum(closing + 2, last)], after)
        if not (borders[before].all() and borders[after].all()):
            return False
        inside = (inside + len(quotes)) % 2
    return not inside
