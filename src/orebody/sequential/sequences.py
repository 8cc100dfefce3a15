"""`Sequences`: what happened to each customer, user or patient, and when."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.files import PathLike, as_path, is_glob
from orebody._base.parallel.partitions import Partitions
from orebody._base.parallel.scale_out import is_bag, refuse_parts
from orebody._base.text import counted
from orebody.distributed.data.inputs import open_input
from orebody.patterns.parts.lists import one_part
from orebody.patterns.rows import LongColumns
from orebody.patterns.store import merged_paths
from orebody.patterns.vocabulary import Vocabulary
from orebody.sequential.data.event_log import read_event_log
from orebody.sequential.data.events import Events
from orebody.sequential.data.lists import read_bag, read_lists
from orebody.sequential.data.spmf import parse_spmf
from orebody.sequential.data.times import Gap, TimeScale
from orebody.sequential.matches import support_count, supporting_rows
from orebody.sequential.parts import database_of
from orebody.sequential.patterns import PatternLike, as_patterns, coded_elements, steps_of
from orebody.tables.formats.text_file import read_text
from orebody.tables.options import ReadOptions


class Sequences:
    """Sequences of elements, each a set of items that share one time.

    Make one with `from_lists`, `from_events` or `read`. `len()` is the number of sequences.

    Attributes
    ----------
    notes
        Sentences on what was left out or merged.
    """

    def __init__(
        self,
        parts: Partitions[Events],
        vocabulary: Vocabulary,
        scale: TimeScale,
        notes: Iterable[str] = (),
    ) -> None:
        self.database, self.vocabulary, self.scale = database_of(parts), vocabulary, scale
        self.notes = list(notes)

    @classmethod
    def from_lists(
        cls, sequences: Iterable[PatternLike], times: Iterable[Iterable[Any]] | None = None
    ) -> Self:
        """Sequences such as `[[["a", "b"], ["c"]], ["a", "c"]]`. Their ids are 0, 1, 2, ...

        Parameters
        ----------
        sequences
            Lists of elements. An element is a list of str or int items, or one bare item.
        times
            For each sequence, the number, date or timestamp of each element, in any order.
            By default 1, 2, 3, ... Elements at the same time are merged.
        """
        if is_bag(sequences):
            return cls(*read_bag(sequences, times), TimeScale())
        events, vocabulary, scale = read_lists(sequences, times)
        return cls(one_part(events), vocabulary, scale)

    @classmethod
    def from_events(
        cls,
        table: Any,
        sequence: str | Sequence[str],
        time: str,
        item: str,
        quantity: str | None = None,
        *,
        exact_text: bool = False,
    ) -> Self:
        """Sequences from a table with one event a row, in any order. Equal times form one element.

        Rows with no id, time or item are left out, and counted in `notes`.

        Parameters
        ----------
        table
            A path, a pandas or Polars frame, or an Arrow table.
        sequence
            The column, or columns, that say whose event it is.
        time
            A column of numbers, dates or timestamps.
        item
            The column that says what happened.
        quantity
            A column whose rows of zero or less, such as returns, are left out.
        exact_text
            Keep apart items that differ only in letter case or outer spaces.
        """
        if time is None:
            raise InputError("time must name a column. If the rows are in order, number them.")
        table = open_input(table)
        columns = LongColumns.of(table.outline, sequence, item, quantity, time)
        return cls(*read_event_log(table, columns, exact_text))

    @classmethod
    def read(cls, path: PathLike, encoding: str | None = None) -> Self:
        """Sequences from an SPMF file (also .gz): one a line, as in `1 2 -1 3 -1 -2`.

        An element may open with its time, as in `<10> 1 2 -1`.

        Parameters
        ----------
        path
            The file.
        encoding
            Its encoding, if that is not UTF-8, UTF-16 or Windows-1252.
        """
        if is_glob(path):
            refuse_parts(path, "An SPMF file", "For data in parts, use a table of events.")
        content = read_text(as_path(path), ReadOptions(encoding=encoding).encoding)
        events, vocabulary, scale = parse_spmf(content, as_path(path).name)
        return cls(one_part(events), vocabulary, scale)

    def __len__(self) -> int:
        return self.database.n_sequences

    def __repr__(self) -> str:
        return (
            f"<{counted(len(self), 'sequence')}: {counted(self.database.n_events, 'event')} "
            f"of {counted(len(self.vocabulary), 'item')}>"
        )

    @property
    def items(self) -> list[Any]:
        """The distinct items, sorted."""
        return list(self.vocabulary.items)

    @property
    def ids(self) -> list[Any]:
        """The id of each sequence."""
        return self.database.ids(Events.rows)

    def count(
        self,
        pattern: PatternLike,
        min_gap: Gap = 0,
        max_gap: Gap | None = None,
        window: Gap = 0,
        max_span: Gap | None = None,
    ) -> int:
        """How many sequences contain one pattern.

        Parameters
        ----------
        pattern
            A list of elements, each an item or a list of items: `["a", ["b", "c"]]`.
        min_gap, max_gap, window, max_span
            The timing constraints of `frequent_sequences`.
        """
        timing = self.scale.timing(min_gap, max_gap, window, max_span)
        elements = coded_elements(pattern, self.vocabulary)
        return sum(self.database.parts.collect(support_count, timing, elements)) if elements else 0

    def matching(
        self,
        pattern: PatternLike,
        min_gap: Gap = 0,
        max_gap: Gap | None = None,
        window: Gap = 0,
        max_span: Gap | None = None,
    ) -> list[Any]:
        """The ids of the sequences that `count` counts.

        Parameters
        ----------
        pattern
            A list of elements, each an item or a list of items: `["a", ["b", "c"]]`.
        min_gap, max_gap, window, max_span
            The timing constraints of `frequent_sequences`.
        """
        timing = self.scale.timing(min_gap, max_gap, window, max_span)
        elements = coded_elements(pattern, self.vocabulary)
        return self.database.ids(supporting_rows, timing, elements) if elements else []

    def count_each(
        self,
        patterns: Iterable[PatternLike],
        min_gap: Gap = 0,
        max_gap: Gap | None = None,
        window: Gap = 0,
        max_span: Gap | None = None,
        n_jobs: int | None = None,
    ) -> Array:
        """The `count` of each of many patterns, found together.

        Parameters
        ----------
        patterns
            The patterns, each as for `count`.
        min_gap, max_gap, window, max_span
            The timing constraints of `frequent_sequences`.
        n_jobs
            Threads to use; by default, every core.
        """
        timing = self.scale.timing(min_gap, max_gap, window, max_span)
        coded = [steps_of(pattern, self.vocabulary) for pattern in as_patterns(patterns)]
        known = [steps for steps in coded if steps is not None]
        flat = np.array([step for steps in known for step in steps], np.int32)
        store = merged_paths(np.cumsum([0, *map(len, known)]), flat)
        counts = np.zeros(len(coded), np.int64)
        rows = np.flatnonzero([steps is not None for steps in coded])
        counts[rows] = self.database.count(timing, store, n_jobs).row_counts()
        return counts
