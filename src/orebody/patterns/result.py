"""What every result of pattern mining can do."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.display.reportable import Reportable
from orebody._base.files import PathLike
from orebody._base.text import counted, printable
from orebody._base.trace import Trace, text_table
from orebody.patterns.columns import list_parts
from orebody.patterns.python_lists import collector_paused, made_lists
from orebody.patterns.vocabulary import Vocabulary

if TYPE_CHECKING:
    import pandas as pd

_ROWS_IN_REPR = 10


def _python_lists(column: pl.Series) -> Iterator[list[Any]]:
    """The rows of a list column, in which equal items are one Python object."""
    offsets, flat = list_parts(column)
    if flat.dtype.is_nested():
        return made_lists(offsets, np.arange(len(flat)), list(_python_lists(flat)))
    vocabulary, codes = Vocabulary.of_column(flat)
    return made_lists(offsets, codes, vocabulary.items)


def _pandas_values(column: pl.Series) -> Array:
    if column.dtype.is_nested():
        return np.fromiter(_python_lists(column), object, len(column))
    return column.to_numpy(writable=True)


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

        with collector_paused():
            columns = {column.name: _pandas_values(column) for column in self.to_polars()}
            return pd.DataFrame(columns, copy=False)

    def write(self, path: PathLike) -> None:
        """Write every row to `path`: a .csv, .xlsx, .parquet or .jsonl file.

        In CSV a list of items is a JSON array in one cell; a workbook has `tea + jam`.
        """
        from orebody.tables.write import ending_of, write_table

        sheets = self.sheets() if ending_of(path) == ".xlsx" else None
        write_table(self.to_polars(), path, self.write_options, sheets)

    def sheets(self) -> dict[str, pl.DataFrame]:
        """What follows the rows in a workbook."""
        return {}

    def __repr__(self) -> str:
        lines = [printable(self._headline())]
        if len(self):
            columns, rows = self._preview(_ROWS_IN_REPR)
            lines.append(text_table(columns, rows))
            if len(self) > len(rows):
                lines.append(f"... and {len(self) - len(rows):,} more")
        return "\n".join(lines)
