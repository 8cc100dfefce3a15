"""`Sequences`: what happened to each customer, user or patient, and when."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np

from orebody._base.arrays import Array
from orebody._base.checks import flag
from orebody._base.errors import InputError
from orebody._base.files import PathLike, as_path, input_files, is_glob
from orebody._base.parallel.partitions import Partitions
from orebody._base.parallel.scale_out import is_bag, refuse_parts
from orebody._base.text import counted
from orebody.distributed.data.inputs import open_input
from orebody.patterns.grouping import offsets_of
from orebody.patterns.parts.lists import one_part
from orebody.patterns.store import merged_paths
from orebody.patterns.vocabulary import Vocabulary, as_items
from orebody.sequential.data.event_log import LogOptions, read_event_log
from orebody.sequential.data.events import Events, Timing
from orebody.sequential.data.lists import read_bag, read_lists
from orebody.sequential.data.spmf import parse_spmf
from orebody.sequential.data.times import Gap, TimeScale, plain_length
from orebody.sequential.database import Database
from orebody.sequential.journeys.funnel import Funnel, count_stages
from orebody.sequential.matches import support_count, supporting_rows
from orebody.sequential.parts import database_of
from orebody.sequential.patterns import (
    PatternLike,
    arrow_text,
    as_pattern,
    as_patterns,
    coded_elements,
    steps_of,
)
from orebody.tables.formats.registry import format_of
from orebody.tables.formats.text_file import read_text
from orebody.tables.formats.xes import STANDARD_COLUMNS, read_xes
from orebody.tables.options import ReadOptions, WriteOptions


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
        self.write_options: WriteOptions | None = None
        self._source: tuple[Any, LogOptions] | None = None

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
        sequence: str | Sequence[str] | None = None,
        time: str | None = None,
        item: str | None = None,
        quantity: str | None = None,
        *,
        session_gap: Gap | None = None,
        period: Gap | None = None,
        collapse_repeats: bool = False,
        exact_text: bool = False,
        item_separator: str | None = None,
    ) -> Self:
        """Sequences from a table with one event a row, in any order. Equal times form one element.

        Rows with no id, time or item are left out, and counted in `notes`. A table with
        the standard columns of an XES log needs no names.

        Parameters
        ----------
        table
            A path, a pandas or Polars frame, or an Arrow table.
        sequence
            The column, or columns, that say whose event it is. With none, the log is cut by
            `session_gap` or into windows of a `period`, which is chosen if neither is given.
        time
            A column of numbers, dates, timestamps, or Unix times in seconds or milliseconds.
        item
            The column that says what happened.
        quantity
            A column whose rows of zero or less, such as returns, are left out.
        session_gap
            A pause longer than this, such as `"30m"`, starts a new sequence.
        period
            Each window of this length, such as `"1h"`, starts a new sequence.
        collapse_repeats
            Drop each element that has the same items as the one before it.
        exact_text
            Keep apart items that differ only in letter case or outer spaces.
        item_separator
            The mark between several items in one cell. By default it is worked out; `""` is none.
        """
        opened = open_input(table)
        if time is None and item is None and set(STANDARD_COLUMNS) <= set(opened.outline.names):
            sequence, time, item = sequence or STANDARD_COLUMNS[0], *STANDARD_COLUMNS[1:]
        if time is None:
            raise InputError("time must name a column. If the rows are in order, number them.")
        if item is None:
            raise InputError("item must name the column that says what happened.")
        shaping = session_gap, period, flag("collapse_repeats", collapse_repeats)
        options = LogOptions(sequence, time, item, quantity, exact_text, item_separator, *shaping)
        log = read_event_log(opened, options)
        data = cls(*log[:4])
        data.write_options, data._source = opened.outline.write_options, (table, log.options)
        if len(data) == 1 and sequence is not None and session_gap is None and period is None:
            data.notes.append(
                "There is one sequence, so every pattern in it has a support of 100%. To find "
                "episodes, give session_gap or period='1h', or name no sequence column."
            )
        return data

    @classmethod
    def read(cls, path: PathLike, encoding: str | None = None) -> Self:
        """Sequences from an XES event log or an SPMF file, also .gz.

        An SPMF file has a sequence on each line, as in `1 2 -1 3 -1 -2`. An element may open with
        its time, as in `<10> 1 2 -1`.

        Parameters
        ----------
        path
            The file.
        encoding
            Its encoding, if that is not UTF-8, UTF-16 or Windows-1252.
        """
        if is_glob(path):
            refuse_parts(path, "An SPMF file", "For data in parts, use a table of events.")
        encoding = ReadOptions(encoding=encoding).encoding
        if format_of(path).read is read_xes:
            return cls.from_events(path)
        content = read_text(as_path(path), encoding)
        events, vocabulary, scale = parse_spmf(content, as_path(path).name)
        data = cls(one_part(events), vocabulary, scale)
        data.write_options = WriteOptions(input_files(path))
        return data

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

    @property
    def origin(self) -> dict[str, Any] | None:
        """The keywords of `from_events` that read another log in the same way, as plain values."""
        if self._source is None:
            return None
        options = self._source[1]
        lengths = {name: plain_length(getattr(options, name)) for name in ("session_gap", "period")}
        return options._asdict() | lengths | {"sequence": as_items(options.sequence) or None}

    def count(
        self,
        pattern: PatternLike,
        min_gap: Gap = 0,
        max_gap: Gap | None = None,
        window: Gap = 0,
        max_span: Gap | None = None,
        *,
        adjacent: bool = False,
    ) -> int:
        """How many sequences contain one pattern.

        Parameters
        ----------
        pattern
            A list of elements, each an item or a list of items: `["a", ["b", "c"]]`.
        min_gap, max_gap, window, max_span, adjacent
            The timing constraints of `frequent_sequences`.
        """
        timing = self.scale.timing(min_gap, max_gap, window, max_span, adjacent)
        elements = coded_elements(pattern, self.vocabulary)
        return sum(self.database.parts.collect(support_count, timing, elements)) if elements else 0

    def matching(
        self,
        pattern: PatternLike,
        min_gap: Gap = 0,
        max_gap: Gap | None = None,
        window: Gap = 0,
        max_span: Gap | None = None,
        *,
        adjacent: bool = False,
    ) -> list[Any]:
        """The ids of the sequences that `count` counts.

        Parameters
        ----------
        pattern
            A list of elements, each an item or a list of items: `["a", ["b", "c"]]`.
        min_gap, max_gap, window, max_span, adjacent
            The timing constraints of `frequent_sequences`.
        """
        timing = self.scale.timing(min_gap, max_gap, window, max_span, adjacent)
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
        *,
        adjacent: bool = False,
    ) -> Array:
        """The `count` of each of many patterns, found together.

        Parameters
        ----------
        patterns
            The patterns, each as for `count`.
        min_gap, max_gap, window, max_span, adjacent
            The timing constraints of `frequent_sequences`.
        n_jobs
            Threads to use; by default, every core.
        """
        timing = self.scale.timing(min_gap, max_gap, window, max_span, adjacent)
        coded = [steps_of(pattern, self.vocabulary) for pattern in as_patterns(patterns)]
        known = [steps for steps in coded if steps is not None]
        flat = np.array([step for steps in known for step in steps], np.int32)
        store = merged_paths(offsets_of([*map(len, known)]), flat)
        counts = np.zeros(len(coded), np.int64)
        rows = np.flatnonzero([steps is not None for steps in coded])
        counts[rows] = self.database.count(timing, store, n_jobs).row_counts()
        return counts

    def funnel(
        self,
        steps: PatternLike,
        max_gap: Gap | None = None,
        max_span: Gap | None = None,
        *,
        by: str | None = None,
        n_jobs: int | None = None,
    ) -> Funnel:
        """How many sequences reach each of `steps` in order, and how long they wait for it.

        Other events may come between the steps. Row i has the `count` of the first i steps.

        Parameters
        ----------
        steps
            A list of steps, each an item or a list of items that share a time.
        max_gap, max_span
            The most time from one step to the next, and from the first step to the last.
        by
            A column of the table that splits the sequences, each by its first value there.
        n_jobs
            Threads to use; by default, every core.
        """
        pattern, timing = as_pattern(steps), self.scale.timing(0, max_gap, 0, max_span)
        coded = [coded_elements([step], self.vocabulary) for step in pattern]
        elements = [step for (step,) in itertools.takewhile(bool, coded)]
        notes = self.notes_under(timing) + [
            f"No sequence has the step {arrow_text([step])!r}."
            for step, codes in zip(pattern, coded, strict=True)
            if not codes
        ]
        database, groups = (self.database, None) if by is None else self._grouped_by(by)
        stages = count_stages(database, timing, elements, len(pattern), groups, self.scale, n_jobs)
        given = {"max_gap": max_gap, "max_span": max_span, "by": by}
        settings = {name: value for name, value in given.items() if value is not None}
        names = [arrow_text([step]) for step in pattern]
        funnel = Funnel(names, stages, settings, notes, self.scale.dated)
        funnel.write_options = self.write_options
        return funnel

    def notes_under(self, timing: Timing) -> list[str]:
        """`notes`, and one more if windows are shorter than the waits that `timing` allows."""
        period = None if self._source is None else self._source[1].period
        longest = timing.max_span or timing.max_gap or timing.min_gap
        if period is None or longest <= (self.scale.ticks("period", period) or 0):
            return list(self.notes)
        note = f"No path leaves its window of {period}, though the timing allows longer ones"
        return [*self.notes, f"{note}; set a longer period to find those."]

    def _grouped_by(self, column: str) -> tuple[Database, list[str]]:
        """The table is read again, since only its events were kept."""
        if self._source is None:
            raise InputError("by names a column, so the sequences must come from a table.")
        table, options = open_input(self._source[0]), self._source[1]
        log = read_event_log(table, options, table.outline.resolve(column))
        database = database_of(log.parts)
        if log.vocabulary.items != self.items or database.n_events != self.database.n_events:
            raise InputError("The table has changed since these sequences were read from it.")
        return database, log.groups
