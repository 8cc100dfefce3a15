"""SPMF's sequence format: a line for each sequence, with -1 after each element and -2 at the end.

Lines that start with `#`, `%` or `@` are comments. In the timed form, each element opens with its
time, as in `<10> 1 2 -1`. Items are integers if all are written as such, and otherwise text.
"""

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.text import shortened
from orebody.patterns.columns import list_parts
from orebody.patterns.parts.lists import Lists
from orebody.patterns.rows import plain_integers
from orebody.patterns.vocabulary import Vocabulary
from orebody.sequential.data.events import Events, sorted_events
from orebody.sequential.data.times import TimeScale, as_ticks

_AS_SPACES = bytes.maketrans(b"\t\v\f\r", b"    ")


def parse_spmf(content: bytes, name: str) -> tuple[Events, Vocabulary, TimeScale]:
    """The sequences in the UTF-8 `content` of the file called `name`."""
    lines = pl.Series([content.translate(_AS_SPACES).decode()]).str.split("\n").explode()
    is_used = lines.str.contains("^ *[^ #%@]")
    used = lines.filter(is_used).str.strip_chars(" ").str.replace_all("  +", " ")
    line_starts, words = list_parts(used.str.split(" "))
    distinct, codes = Vocabulary.of_column(words)
    codes = codes.astype(np.intp)

    def words_like(pattern: str) -> Array:
        return distinct.labels.str.contains(pattern).to_numpy().take(codes)

    def place(word: int) -> str:
        line = is_used.arg_true()[int(line_starts.searchsorted(word, side="right")) - 1]
        return f"line {line + 1:,} of {name}"

    def refuse(wrong: Array, problem: str) -> None:
        if wrong.any():
            word = int(wrong.argmax())
            raise InputError(f"At {shortened(words[word], 30)!r} on {place(word)}: {problem}")

    ends_element, is_time = words_like("^-[12]$"), words_like("^<-?[0-9.]+>$")
    ends_line = np.zeros(len(words), np.bool_)
    ends_line[line_starts[1:] - 1] = True
    refuse(
        ends_line != words_like("^-2$"),
        "an SPMF file holds one sequence a line, ending in -2, as in '1 2 -1 3 -1 -2'. "
        "For a table of events, name its sequence, time and item columns.",
    )
    refuse(words_like("^-") & ~ends_element, "an item cannot start with a minus sign.")
    item_words = np.flatnonzero(~(ends_element | is_time))
    starts = item_words.searchsorted(line_starts)

    if len(time_words := np.flatnonzero(is_time)):
        opens = np.append(True, ends_element[:-1]) & ~ends_element
        refuse(opens != is_time, "if any element opens with a time, as in '<10> 1 -1', all must.")
        written = words.gather(time_words).str.strip_chars("<>")
        if (times := written.cast(pl.Int64, strict=False)).has_nulls():
            times = written.cast(pl.Float64, strict=False).fill_null(np.nan)
        ticks, scale = as_ticks(times, lambda row: place(time_words[row]))
        ticks = ticks.take(time_words.searchsorted(item_words) - 1)
    else:  # An item's time is one more than the marks before it on its line.
        ticks, scale = item_words - np.arange(-1, len(item_words) - 1), TimeScale()
        ticks -= (line_starts - starts)[:-1].repeat(np.diff(starts))
    item_codes, codes = Vocabulary.of_integers(codes.take(item_words))
    items = distinct.labels.gather(item_codes.labels)
    integers = plain_integers(items)
    vocabulary, code_of = Vocabulary.of_column(items if integers is None else integers)
    events = sorted_events(Lists(starts, code_of.take(codes), ticks), len(vocabulary))
    return events, vocabulary, scale
