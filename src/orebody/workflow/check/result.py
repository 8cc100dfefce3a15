"""The result of `check`."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from orebody._base.display.reportable import Reportable
from orebody._base.files import PathLike
from orebody._base.text import counted, printable
from orebody.tables.options import WriteOptions
from orebody.tables.write import write_table
from orebody.workflow.check.compare import Problem


@dataclass(repr=False)
class Check(Reportable):
    """How a new table differs from the one that a model was fitted to.

    Attributes
    ----------
    notes : list of str
        What reading skipped, and what could not be checked.
    """

    view_name = "check"

    problems: Sequence[Problem]
    n_rows: int
    notes: list[str]
    write_options: WriteOptions | None = None

    @property
    def ok(self) -> bool:
        """Whether no problem was found."""
        return not self.problems

    @property
    def verdict(self) -> str:
        """One sentence on the whole."""
        if self.ok:
            return f"The check found no problem in {counted(self.n_rows, 'row')}."
        found = counted(len(self.problems), "problem")
        return f"The check found {found}: these rows are not like those that were fitted."

    def to_polars(self) -> pl.DataFrame:
        """column, problem, detail: a row for each problem. A segment's size is under `cluster`."""
        return pl.DataFrame(self.problems, dict.fromkeys(Problem._fields, pl.String), orient="row")

    def write(self, path: PathLike) -> None:
        """Write `to_polars` to `path` as csv, tsv, xlsx, parquet or jsonl, by its suffix."""
        write_table(self.to_polars(), path, self.write_options)

    def __repr__(self) -> str:
        lines = [f"{column} ({problem}): {detail}" for column, problem, detail in self.problems]
        return printable("\n".join([self.verdict, *lines, *self.notes]))
