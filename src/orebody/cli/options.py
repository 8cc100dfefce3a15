"""Options that several commands share.

A command's module imports the library inside its function, so that `--help` stays quick:

    def regress(file: File, /, *, target: str, save: Save = None, explain: Explain = False,
                reading: Reading = Reading(), output: Output = Output()) -> None:
        from orebody.cli.deliver import check_destinations, deliver

        check_destinations(output, save, inputs=[file])
        result = ...(reading.open(file), ...)
        deliver(result, output, rows=result.to_polars, save=save)
"""

import contextlib
import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter, Token

from orebody._base.errors import InputError
from orebody._base.files import DatabaseUrl, as_source

if TYPE_CHECKING:
    from orebody.tables.options import ReadOptions

READING = Group.create_ordered("Reading the file")
OUTPUT = Group.create_ordered("Output")

# What a command has started, such as Dask workers. `main.run` closes it however the command ends.
STARTED = contextlib.ExitStack()


def _source(_: type, tokens: Sequence[Token]) -> Path:
    return as_source(tokens[0].value)


SOURCE = Parameter(converter=_source)  # A URL does not survive being made a plain path.
_FILE_HELP = (
    "A file such as CSV, xlsx or Parquet; a folder; a glob in quotes; - for a pipe; or a database."
)
File = Annotated[Path, SOURCE, Parameter(help=_FILE_HELP)]
Save = Annotated[Path | None, Parameter(group=OUTPUT, help="Save the model, for `orebody apply`.")]
Explain = Annotated[bool, Parameter(group=OUTPUT, help="Print the working, step by step.")]
Threads = Annotated[int | None, Parameter(help="Threads to use; by default, every core.")]
Seed = Annotated[int, Parameter(alias="--seed", help="Seed for whatever is drawn at random.")]


def names(values: list[str] | None) -> list[str] | None:
    """The names in options such as `--columns a,b --columns '"c, d"'`."""
    if values is None:
        return None
    rows = csv.reader(values, skipinitialspace=True)
    return [name.strip() for row in rows for name in row if name.strip()]


def pairs(option: str, values: list[str] | None) -> dict[str, str]:
    """The settings in options such as `--types zip=text,age=integer`."""
    settings = {}
    for entry in names(values) or ():
        name, equals, value = entry.rpartition("=")
        if not equals:
            raise InputError(f"{option} takes NAME=VALUE pairs, and {entry!r} has no '='.")
        settings[name.strip()] = value.strip()
    return settings


@Parameter(name="*", group=READING)
@dataclass(frozen=True)
class Reading:
    sheet: str | None = None
    """The worksheet of a workbook."""
    separator: str | None = None
    """The character between cells, if it is not found correctly."""
    encoding: str | None = None
    """The text encoding, such as cp1250, if it is not UTF-8, UTF-16 or Windows-1252."""
    header: str | None = None
    """How many rows lie above the column names, or 'none' if the file has no names."""
    types: list[str] | None = None
    """Column types, such as zip=text,age=integer."""
    dates: Literal["dmy", "mdy", "ymd"] | None = None
    """Whether dates such as 03/04/2024 start with the day or the month."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark."""
    missing: Annotated[list[str] | None, Parameter(allow_leading_hyphen=True)] = None
    """Further values that mean no value, such as -1,unknown; '' keeps every value."""
    query: str | None = None
    """For a SQLite or DuckDB file or a database's URL: a SELECT, or the name of a table."""
    where: str | None = None
    """An SQL condition that rows must meet, such as "age >= 18 AND country = 'UK'"."""
    all_rows: Annotated[bool, Parameter(negative="")] = False
    """Keep rows that look like totals, averages, headings or remarks."""
    scheduler: str | None = None
    """Run on Dask: 'local' starts workers on this machine, or give a scheduler's address."""

    def options(self) -> "ReadOptions":
        from orebody.tables.options import ReadOptions

        return ReadOptions(
            sheet=self.sheet,
            separator=self.separator,
            encoding=self.encoding,
            header=self.header,  # type: ignore[arg-type]  # It respells the command's text.
            types=pairs("--types", self.types) or None,
            dates=self.dates,
            decimal=self.decimal,
            query=self.query,
            where=self.where,
            all_rows=self.all_rows,
            missing=None if self.missing is None else tuple(names(self.missing) or ()),
        )

    def in_parts(self, file: Path) -> bool:
        """Whether `open` gives a table in parts: for a glob, a very large file or a cluster."""
        from orebody.distributed.data.inputs import in_parts

        return self.scheduler is not None or in_parts(file)

    def open(self, file: Path, n_jobs: int | None = None) -> Any:
        """A `Source` or, if the file is `in_parts`, a `PartitionedTable`."""
        from orebody.distributed.data.inputs import WholeTable, open_input

        if not self.in_parts(file):  # A query may yet give too many rows to hold.
            table = open_input(file, self.options(), n_jobs)
            return table.outline if isinstance(table, WholeTable) else table
        from orebody.distributed.data.table import open_parts

        self.connect(file, n_jobs)
        return open_parts(file, self.options(), n_jobs)

    def connect(self, file: Path, n_jobs: int | None = None) -> None:
        """Make the client of `--scheduler`, if that is given, current until the command ends."""
        if self.scheduler is not None:
            from orebody.distributed.data.table import matching_files
            from orebody.distributed.runtime.connect import connected

            if not isinstance(file, DatabaseUrl):
                matching_files(file)  # A misspelt name should not wait for workers to start.
            STARTED.enter_context(connected(self.scheduler, n_jobs))


@Parameter(name="*", group=OUTPUT)
@dataclass(frozen=True)
class Output:
    out: Path | None = None
    """Write the whole result to a csv, tsv, xlsx, parquet or jsonl file; a * in its name
    gives one numbered file for each part of the input."""
    report: Path | None = None
    """Write a self-contained HTML report."""
    example_rows: bool = False
    """Show example rows and their ids, in the report and the terminal."""
    keep_rows: bool = False
    """Let --save store fitted rows, which some models need."""
    json: bool = False
    """Print one JSON object, {"summary": ..., "rows": [...]}, in place of the tables."""

    @property
    def has_types(self) -> bool:
        """Whether the rows go to a format that, unlike CSV, tells numbers from text."""
        from orebody.tables.write import has_types

        return self.out is None or has_types(self.out)
