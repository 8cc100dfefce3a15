"""What to show about a result, said once for the terminal, the page and the notebook.

Everything here is plain text: each medium escapes it in its own way.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import TYPE_CHECKING, Any

from orebody._base.trace import Trace, cell_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
    from matplotlib.axis import Axis as Axis
    from matplotlib.figure import Figure as Figure
else:  # Importing Matplotlib is slow, so that waits until something is drawn.
    Axes = Axis = Figure = Any


@dataclass(frozen=True)
class Column:
    """A table heading. `show` turns a value into text; pages sort by the value itself."""

    title: str
    show: Callable[[Any], str] = cell_text
    page_only: bool = False

    def text(self, value: Any) -> str:
        return "" if value is None else self.show(value)


@dataclass(frozen=True)
class Table:
    """Rows of raw values, the most important first. Pages can sort and search long tables."""

    title: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Any]]
    caption: str = ""
    total_rows: int | None = None  # How many exist, when `rows` holds only the leading ones.
    brief_rows: int | None = None  # How many a terminal or notebook shows; None is all, 0 none.
    terminal_only: bool = False  # For single rows, which a page must not hold unasked.

    def is_numeric(self, column: int) -> bool:
        values = [row[column] for row in self.rows if row[column] is not None]
        return bool(values) and all(isinstance(value, Real) for value in values)

    def brief(self) -> "Table":
        """The rows and columns that suit a terminal or a notebook."""
        kept = [index for index, column in enumerate(self.columns) if not column.page_only]
        rows = [[row[index] for index in kept] for row in self.rows[: self.brief_rows]]
        columns = [self.columns[index] for index in kept]
        return Table(self.title, columns, rows, self.caption, self.total_rows or len(self.rows))

    @property
    def extent(self) -> str:
        """How many rows are shown of how many, when some are not."""
        if self.total_rows is None or self.total_rows <= len(self.rows):
            return ""
        more = self.total_rows - len(self.rows)
        return f"Showing {len(self.rows):,} of {self.total_rows:,}; {more:,} more not listed."


@dataclass(frozen=True)
class Plot:
    """A figure for the page. `draw` fills an empty Matplotlib figure, and runs only if shown."""

    name: str  # What `result.plot(name)` calls it.
    title: str
    draw: Callable[[Figure], None]
    caption: str = ""
    size: tuple[float, float] = (7.0, 4.2)  # Inches.


@dataclass(frozen=True)
class View:
    title: str
    findings: Sequence[str]  # A few sentences that a manager could read alone.
    sections: Sequence[Table | Plot]
    summary: Mapping[str, Any] = field(default_factory=dict)  # The "summary" of `--json`.
    settings: Mapping[str, Any] = field(default_factory=dict)  # Keywords that reproduce the run.
    notes: Sequence[str] = ()
    trace: Trace | None = None

    def brief_tables(self) -> list[Table]:
        tables = (section.brief() for section in self.sections if isinstance(section, Table))
        return [table for table in tables if table.rows]
