"""SPMF's sequence format: a line for each sequence, with -1 after each element and -2 at the end.

Lines that start with `#`, `%` or `@` are comments. In the timed form, each element opens with its
time, as in `<10> 1 2 -1`. Items are integers if all are written as such, and otherwise text.
"""

import numpy as np
import polars as pl
import pyarrow as pa

from orebody._base.arrays import Array, kernel_array
from orebody._base.compile.jit import kernel
from orebody._base.errors import InputError
from orebody._base.text import shortened
from orebody.patterns.grouping import offsets_of, take_runs
from orebody.patterns.parts.lists import Lists
from orebody.patterns.rows import plain_integers
from orebody.patterns.vocabulary import Vocabulary
from orebody.sequential.data.events import Events, sorted_events
from orebody.sequential.data.times import TimeScale, as_ticks
from orebody.tables.cells import as_series

_BLANK, _TAB, _NEWLINE, _RETURN, _ZERO = b" \t\n\r0"
_COMMENT_MARKS = tuple(b"#%@")
_MOST_DIGITS = 18
_NO_NUMBER = -1


class _Words:
    """The words of a file's sequences: word i is `sizes[i]` bytes from `starts[i]`.

    `numbers` holds the value of each word that is digits alone, spelt as an integer prints.
    """

    def __init__(self, content: bytes, name: str) -> None:
        self.bytes, self.name = kernel_array(np.frombuffer(content + b"\n", np.uint8)), name
        most = len(self.bytes) // 2
        found = (*np.empty((2, most), np.int64), *np.empty((2, most), np.uint32))
        n = _find_words(self.bytes, *found)
        self.starts, self.numbers, self.sizes, self.lines = (column[:n] for column in found)

    def texts(self, rows: Array) -> pl.Series:
        """The words at `rows`."""
        offsets = offsets_of(self.sizes.take(rows))
        joined = take_runs(self.bytes, self.starts.take(rows), offsets)
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(joined)]
        return as_series(pa.Array.from_buffers(pa.large_string(), len(rows), buffers))

    def coded(self, rows: Array) -> tuple[Vocabulary, Array]:
        """The vocabulary of the words at `rows`, and their codes."""
        if (numbers := self.numbers.take(rows)).min(initial=0) != _NO_NUMBER:
            return Vocabulary.of_integers(numbers)
        long_numbers = plain_integers(texts := self.texts(rows))
        return Vocabulary.of_column(texts if long_numbers is None else long_numbers)

    def place(self, index: int) -> str:
        return f"line {self.lines[index]:,} of {self.name}"

    def refuse(self, wrong: Array, problem: str) -> None:
        """Raise for the first word that `wrong` marks."""
        if wrong.any():
            index = int(wrong.argmax())
            word = shortened(self.texts(np.array([index]))[0], 30)
            raise InputError(f"At {word!r} on {self.place(index)}: {problem}")


@kernel
def _find_words(text: Array, starts: Array, numbers: Array, sizes: Array, lines: Array) -> int:
    """List the words outside comments, and return how many there are. `text` ends a line."""
    n = start = number = 0
    line, is_first, is_comment = 1, True, False
    for position, byte in enumerate(text):
        if byte != _BLANK and not _TAB <= byte <= _RETURN:
            is_plain = _ZERO <= byte <= _ZERO + 9 and number >= (position > start)
            is_short = position - start < _MOST_DIGITS
            number = 10 * number + (byte - _ZERO) if is_plain and is_short else _NO_NUMBER
            continue
        if position > start:
            is_comment |= is_first and text[start] in _COMMENT_MARKS
            starts[n], numbers[n], sizes[n], lines[n] = start, number, position - start, line
            n, is_first = n + (not is_comment), False
        start, number = position + 1, 0
        if byte == _NEWLINE:
            line, is_first, is_comment = line + 1, True, False
    return n


def parse_spmf(content: bytes, name: str) -> tuple[Events, Vocabulary, TimeScale]:
    """The sequences in the UTF-8 `content` of the file called `name`."""
    words = _Words(content, name)
    initials = words.bytes.take(words.starts)
    negative = initials == ord("-")
    marks = words.bytes[1:].take(words.starts) * (negative & (words.sizes == 2))
    ends_sequence = marks == ord("2")
    ends_element = (marks == ord("1")) | ends_sequence
    ends_line = np.ones(len(initials), np.bool_)
    np.not_equal(words.lines[:-1], words.lines[1:], out=ends_line[:-1])
    words.refuse(
        ends_line != ends_sequence,
        "an SPMF file holds one sequence a line, ending in -2, as in '1 2 -1 3 -1 -2'. "
        "For a table of events, name its sequence, time and item columns.",
    )
    words.refuse(negative & ~ends_element, "an item cannot start with a minus sign.")
    is_time = initials == ord("<")
    if is_time.any():
        rows = np.flatnonzero(is_time)
        is_time[rows] = words.texts(rows).str.contains(r"^<-?[0-9.]+>$").to_numpy()
    item_words = np.flatnonzero(~(ends_element | is_time))
    first_words = np.append(0, np.flatnonzero(ends_sequence) + 1)
    starts = item_words.searchsorted(first_words)

    if is_time.any():
        ticks, scale = _written_times(words, is_time, ends_element)
        ticks = ticks.take(item_words)
    else:  # An item's time is one more than the marks before it on its line.
        ticks, scale = item_words - np.arange(-1, len(item_words) - 1), TimeScale()
        ticks -= (first_words - starts)[:-1].repeat(starts[1:] - starts[:-1])
    vocabulary, codes = words.coded(item_words)
    return sorted_events(Lists(starts, codes, ticks), len(vocabulary)), vocabulary, scale


def _written_times(words: _Words, is_time: Array, ends_element: Array) -> tuple[Array, TimeScale]:
    """The latest time written, at each word."""
    opens = np.append(True, ends_element[:-1]) & ~ends_element
    words.refuse(opens != is_time, "if any element opens with a time, as in '<10> 1 -1', all must.")
    rows = np.flatnonzero(is_time)
    written = words.texts(rows).str.strip_chars("<>")
    times = written.cast(pl.Int64, strict=False)
    if times.has_nulls():
        times = written.cast(pl.Float64, strict=False).fill_null(np.nan)
    ticks, scale = as_ticks(times, lambda row: words.place(rows[row]))
    return ticks.take(np.cumsum(is_time) - 1), scale
