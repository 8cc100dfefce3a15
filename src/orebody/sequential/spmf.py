"""SPMF's sequence format: a line for each sequence, with -1 after each element and -2 at the end.

Lines that start with `#`, `%` or `@` are comments. In the timed form, each element opens with its
time, as in `<10> 1 2 -1`. Items are integers if all are written as such, and otherwise text.
"""

from pathlib import Path

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.files import PathLike
from orebody._base.text import shortened
from orebody.items.rows import plain_integers
from orebody.items.vocabulary import Vocabulary
from orebody.sequential.events import Events, sorted_events
from orebody.sequential.times import TimeScale, as_ticks
from orebody.tables.text_file import read_text

_SPACES = bytes.maketrans(b"\t\r\f\v", b"    ")


class _Words:
    """The words of a file's sequences, and the lines that they are on."""

    def __init__(self, content: bytes, name: str) -> None:
        lines = pl.Series([content.translate(_SPACES).decode()]).str.split("\n")[0]
        words = (
            lines.str.strip_chars(" ")
            .to_frame("word")
            .with_row_index("line", offset=1)
            .filter(~pl.col("word").str.contains("^[#%@]"))
            .with_columns(pl.col("word").str.split(" "))
            .explode("word")
            .filter(pl.col("word") != "")
        )
        self.text, self.lines, self.name = words["word"], words["line"].to_numpy(), name

    def place(self, index: int) -> str:
        return f"line {self.lines[index]:,} of {self.name}"

    def refuse(self, wrong: Array, problem: str) -> None:
        """Raise for the first word that `wrong` marks."""
        if wrong.any():
            index = int(wrong.argmax())
            raise InputError(
                f"At {shortened(self.text[index], 30)!r} on {self.place(index)}: {problem}"
            )


def read_spmf(path: PathLike, encoding: str | None = None) -> tuple[Events, Vocabulary, TimeScale]:
    return parse_spmf(read_text(path, encoding), Path(path).name)


def parse_spmf(content: bytes, name: str) -> tuple[Events, Vocabulary, TimeScale]:
    """The sequences in the UTF-8 `content` of the file called `name`."""
    words = _Words(content, name)
    text = words.text
    ends_sequence = (text == "-2").to_numpy()
    ends_element = (text == "-1").to_numpy() | ends_sequence
    words.refuse(
        (np.diff(words.lines, append=0) != 0) != ends_sequence,
        "an SPMF file holds one sequence a line, ending in -2, as in '1 2 -1 3 -1 -2'. "
        "For a table of events, name its sequence, time and item columns.",
    )
    negative = text.str.starts_with("-").to_numpy() & ~ends_element
    words.refuse(negative, "an item cannot start with a minus sign.")
    is_time = text.str.starts_with("<").to_numpy()
    if is_time.any():
        is_time = text.str.contains(r"^<-?[0-9.]+>$").to_numpy()
    item_words = np.flatnonzero(~(ends_element | is_time))
    starts = np.append(0, np.searchsorted(item_words, np.flatnonzero(ends_sequence)))

    if is_time.any():
        ticks, scale = _written_times(words, is_time, ends_element)
    else:
        closed = np.cumsum(ends_element)
        ticks, scale = closed + 1 - np.maximum.accumulate(closed * ends_sequence), TimeScale()
    items = text.gather(item_words)
    numbers = plain_integers(items)
    vocabulary, codes = Vocabulary.of_column(items if numbers is None else numbers)
    events = sorted_events(starts, codes, ticks.take(item_words), len(vocabulary))
    return events, vocabulary, scale


def _written_times(words: _Words, is_time: Array, ends_element: Array) -> tuple[Array, TimeScale]:
    """The latest time written, at each word."""
    opens = np.append(True, ends_element[:-1]) & ~ends_element
    words.refuse(opens != is_time, "if any element opens with a time, as in '<10> 1 -1', all must.")
    rows = np.flatnonzero(is_time)
    written = words.text.gather(rows).str.strip_chars("<>")
    times = written.cast(pl.Int64, strict=False)
    if times.has_nulls():
        times = written.cast(pl.Float64, strict=False).fill_null(np.nan)
    ticks, scale = as_ticks(times, lambda row: words.place(rows[row]))
    return ticks.take(np.cumsum(is_time) - 1), scale
