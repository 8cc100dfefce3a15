"""The worked solution that `explain=True` records."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

from orebody._base.text import counted, number, printable

MOST_ROWS = 60
MOST_STEPS = 200


def cell_text(value: object) -> str:
    """A table cell as text; a missing value is blank."""
    if value is None:
        return ""
    if isinstance(value, Real) and not isinstance(value, Integral):
        return number(float(value), 6)
    return str(value)


def text_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Rows under their headings, in aligned plain text."""
    lines = [list(columns), *([printable(cell_text(value)) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


@dataclass(frozen=True)
class TraceStep:
    """One step of the working: a title, some text, a table, and its values for programs."""

    title: str
    text: str = ""
    columns: Sequence[str] = ()
    rows: Sequence[Sequence[Any]] = ()
    rows_left_out: int = 0
    values: dict[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        lines = [self.text] if self.text else []
        if self.rows:
            lines.append(text_table(self.columns, self.rows))
        if self.rows_left_out:
            lines.append(f"... and {counted(self.rows_left_out, 'more row')}")
        body = ["  " + line for line in "\n".join(lines).splitlines()]
        return printable("\n".join([self.title, *body]))


class Trace:
    """The steps of one run, in order. `str()` of it is the worked solution.

    It stays readable on large input by counting, not keeping, the rows of a step past `MOST_ROWS`
    and the steps past `MOST_STEPS`.
    """

    def __init__(self, title: str) -> None:
        self.title = title
        self.steps: list[TraceStep] = []
        self.steps_left_out = 0

    @property
    def full(self) -> bool:
        """Whether further steps are only counted, so that callers can skip preparing them."""
        return len(self.steps) >= MOST_STEPS

    def add(
        self,
        title: str,
        text: str = "",
        columns: Sequence[str] = (),
        rows: Iterable[Sequence[Any]] = (),
        n_rows: int = 0,
        always: bool = False,
        **values: Any,
    ) -> None:
        """Record a step; `always` keeps it even in a full trace, as a conclusion needs.

        `rows` may be a generator, of which only the first are drawn; `n_rows` is then its length.
        """
        if self.full and not always:
            self.steps_left_out += 1
            return
        n_rows = len(rows) if isinstance(rows, Sequence) and not n_rows else n_rows
        kept = [tuple(row) for row in itertools.islice(rows, MOST_ROWS)]
        self.steps.append(TraceStep(title, text, columns, kept, max(0, n_rows - len(kept)), values))

    def __iter__(self) -> Iterator[TraceStep]:
        return iter(self.steps)

    def __str__(self) -> str:
        blocks = [printable(self.title), *map(str, self.steps)]
        if self.steps_left_out:
            blocks.insert(MOST_STEPS + 1, f"... {counted(self.steps_left_out, 'step')} not shown")
        return "\n\n".join(blocks)

    def __repr__(self) -> str:
        return f"<Trace of {self.title}: {counted(len(self.steps), 'step')}; print() shows them>"
