"""SPMF's sequence format: a line for each sequence, with -1 after each element and -2 at the end.

Lines that start with `#`, `%` or `@` are comments. In the timed form, each element opens with its
time, as in `<10> 1 2 -1`. Items are integers if all are written as such, and otherwise text.
"""

import numpy as np
import polars as pl
import pyarrow as pa

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.files import PathLike, as_path
from orebody._base.text import shortened
from orebody.items.columns import as_series
from orebody.items.rows import plain_integers
from orebody.items.vocabulary import Vocabulary
from orebody.sequential.events import Events, joined_runs, sorted_events
from orebody.sequential.times import TimeScale, as_ticks
from orebody.tables.text_file import read_text

_COMMENT_MARKS = np.isin(np.arange(256), list(b"#%@"))
_IN_WORDS = ~np.isin(np.arange(256), list(b" \t\n\r\f\v"))


class _Words:
    """The words of a file's sequences: word i is the bytes `starts[i]:stops[i]`, on `lines[i]`."""

    def __init__(self, content: bytes, name: str) -> None:
        self.bytes, self.name = np.frombuffer(b"\n%b\n" % content, np.uint8), name
        inside = _IN_WORDS.take(self.bytes)
        edges = np.flatnonzero(inside[1:] != inside[:-1]) + 1
        starts, stops = edges[::2], edges[1::2]
        line_starts = starts.searchsorted(np.flatnonzero(self.bytes == ord("\n")))
        lengths = np.diff(line_starts)
        leads = self.bytes.take(np.append(starts, 0).take(line_starts[:-1]))
        is_data = ~_COMMENT_MARKS.take(leads)
        kept = is_data.repeat(lengths)
        self.starts, self.stops = starts[kept], stops[kept]
        self.lines = np.arange(1, len(lengths) + 1).repeat(lengths * is_data)
        self.initials = self.bytes.take(self.starts)

    def texts(self, rows: Array) -> pl.Series:
        """The words at `rows`."""
        starts, offsets = self.starts.take(rows), np.zeros(len(rows) + 1, np.int64)
        np.cumsum(self.stops.take(rows) - starts, out=offsets[1:])
        buffers = map(pa.py_buffer, (offsets, joined_runs(self.bytes, starts, offsets)))
        return as_series(pa.Array.from_buffers(pa.large_string(), len(rows), [None, *buffers]))

    def place(self, index: int) -> str:
        return f"line {self.lines[index]:,} of {self.name}"

    def refuse(self, wrong: Array, problem: str) -> None:
        """Raise for the first word that `wrong` marks."""
        if wrong.any():
            index = int(wrong.argmax())
            word = shortened(self.texts(np.array([index]))[0], 30)
            raise InputError(f"At {word!r} on {self.place(index)}: {problem}")


def read_spmf(path: PathLike, encoding: str | None = None) -> tuple[Events, Vocabulary, TimeScale]:
    path = as_path(path)
    return parse_spmf(read_text(path, encoding), path.name)


def parse_spmf(content: bytes, name: str) -> tuple[Events, Vocabulary, TimeScale]:
    """The sequences in the UTF-8 `content` of the file called `name`."""
    words = _Words(content, name)
    negative = words.initials == ord("-")
    marks = words.bytes[1:].take(words.starts) * (negative & (words.stops - words.starts == 2))
    ends_sequence = marks == ord("2")
    ends_element = (marks == ord("1")) | ends_sequence
    words.refuse(
        (np.diff(words.lines, append=0) != 0) != ends_sequence,
        "an SPMF file holds one sequence a line, ending in -2, as in '1 2 -1 3 -1 -2'. "
        "For a table of events, name its sequence, time and item columns.",
    )
    words.refuse(negative & ~ends_element, "an item cannot start with a minus sign.")
    is_time = words.initials == ord("<")
    if is_time.any():
        rows = np.flatnonzero(is_time)
        is_time[rows] = words.texts(rows).str.contains(r"^<-?[0-9.]+>$").to_numpy()
    item_words = np.flatnonzero(~(ends_element | is_time))
    starts = np.append(0, np.searchsorted(item_words, np.flatnonzero(ends_sequence)))

    if is_time.any():
        ticks, scale = _written_times(words, is_time, ends_element)
    else:
        closed = np.cumsum(ends_element)
        ticks, scale = closed + 1 - np.maximum.accumulate(closed * ends_sequence), TimeScale()
    items = words.texts(item_words)
    numbers = plain_integers(items)
    vocabulary, codes = Vocabulary.of_column(items if numbers is None else numbers)
    events = sorted_events(starts, codes, ticks.take(item_words), len(vocabulary))
    return events, vocabulary, scale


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
