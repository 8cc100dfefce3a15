"""What every result of pattern mining can do."""

import contextlib
import gc
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

import polars as pl

from orebody._base.files import PathLike
from orebody._base.reportable import Reportable
from orebody._base.text import counted, printable
from orebody._base.trace import Trace, text_table

if TYPE_CHECKING:
    import pandas as pd

_ROWS_IN_REPR = 10


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """For making many lists or sets, which Python would otherwise keep searching for cycles."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class PatternResult(Reportable, ABC):
    """Itemsets, rules or sequential patterns, held in arrays until a frame is asked for.

    Attributes:
        notes: Sentences on what was left out or chosen.
        trace: With `explain=True`, the steps of the run; `print` it for the worked solution.
    """

    noun: ClassVar[str]  # What one row is: "itemset".
    notes: list[str]
    trace: Trace | None = None

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def to_polars(self) -> pl.DataFrame:
        """The result as a Polars frame, one pattern a row."""

    @abstractmethod
    def _preview(self, n: int) -> tuple[list[str], list[tuple[object, ...]]]:
        """Headings and up to `n` leading rows for the repr, made without a frame of all rows."""

    def _headline(self) -> str:
        return counted(len(self), self.noun)

    def to_pandas(self) -> "pd.DataFrame":
        """The result as a pandas frame, with each pattern as a Python list."""
        import pandas as pd

        frame = self.to_polars()
        with collector_paused():
            return pd.DataFrame(
                {
                    column.name: pd.Series(column.to_list(), dtype=object)
                    if column.dtype.is_nested()
                    else column.to_pandas()
                    for column in frame
                }
            )

    def write(self, path: PathLike) -> None:
        """Write every row to `path`: a .csv, .xlsx, .parquet or .jsonl file.

        In CSV and xlsx, a list of items is a JSON array in one cell.
        """
        from orebody.tables.write import write_table

        write_table(self.to_polars(), path)

    def __repr__(self) -> str:
        lines = [printable(self._headline())]
        if len(self):
            columns, rows = self._preview(_ROWS_IN_REPR)
            lines.append(text_table(columns, rows))
            if len(self) > len(rows):
                lines.append(f"... and {len(self) - len(rows):,} more")
        return "\n".join(lines)
