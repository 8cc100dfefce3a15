"""What every result of pattern mining can do."""

import contextlib
import gc
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.files import PathLike
from orebody._base.reportable import Reportable
from orebody._base.text import counted, printable
from orebody._base.trace import Trace, text_table
from orebody.items.vocabulary import Vocabulary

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


def _python_lists(column: pl.Series) -> Array:
    """A list column as an array of lists, in which equal items are one Python object."""
    flat = column.explode(empty_as_null=False)
    if flat.dtype.is_nested():
        values = _python_lists(flat).tolist()
    else:
        vocabulary, codes = Vocabulary.of_column(flat)
        values = np.array(vocabulary.items, object).take(codes).tolist()
    bounds = [0, *column.list.len().cast(pl.Int64).cum_sum().to_list()]
    lists = map(values.__getitem__, map(slice, bounds, bounds[1:]))
    return np.fromiter(lists, object, len(column))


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
                    column.name: pd.Series(_python_lists(column), dtype=object, copy=False)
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
