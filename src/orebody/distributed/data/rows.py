"""A result with a row for each row of a table in parts, and writing it."""

import codecs
import itertools
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from orebody._base.errors import InputError, LimitError
from orebody._base.files import PathLike, expanded, located, replacing
from orebody._base.parallel.memory import require_memory
from orebody._base.parallel.scale_out import InParts, is_dask
from orebody._base.text import counted
from orebody.distributed.data.table import open_parts
from orebody.distributed.runtime.interface import LazyPartitions
from orebody.tables.options import WriteOptions
from orebody.tables.source import Source
from orebody.tables.write import check_writable, ending_of, write_table

_DIGITS = 5
Sheets = Mapping[str, pl.DataFrame] | None  # Those that follow the rows in a workbook.


class PartitionedRows(InParts):
    """Rows in parts, in order. Each use works them out afresh; `example` is a few of them."""

    def __init__(
        self,
        parts: LazyPartitions[pl.DataFrame],
        heights: Sequence[int],
        example: pl.DataFrame,
        options: WriteOptions,
    ) -> None:
        self._parts, self._example, self._options = parts, example, options
        *self._starts, self.height = itertools.accumulate(heights, initial=0)

    def __len__(self) -> int:
        return self.height

    def frames(self) -> Iterator[pl.DataFrame]:
        """Each part's rows in turn."""
        for number in range(len(self._parts)):
            yield self._parts.only([number]).gather()[0]

    def to_polars(self) -> pl.DataFrame:
        """All the rows in this process's memory, if they fit."""
        n_bytes = self._example.estimated_size() * self.height / max(1, self._example.height)
        require_memory(n_bytes, "Gathering the rows", "Write them to a CSV or Parquet file.")
        return pl.concat(self._parts.gather(), how="vertical_relaxed")

    def to_dask(self) -> Any:
        """The rows as a Dask frame whose index counts them from 0."""
        import dask.dataframe

        meta = self._example.clear().to_pandas(use_pyarrow_extension_array=True)
        frames = self._parts.map_each(_as_pandas, self._starts).delayed()
        return dask.dataframe.from_delayed(frames, meta, verify_meta=False)

    def write(self, path: PathLike, sheets: Sheets = None) -> None:
        """Write one file or, if the name has a `*`, a numbered file for each part.

        Workers write their own parts, so on a cluster the folder must be one that they share.
        Nothing appears under the final names until every part has been written.
        """
        target, ending = located(path).absolute(), ending_of(path)
        if is_numbered(target):
            check_numbered(target, self._options.inputs)
            names = _numbered_names(target, len(self._parts))
        else:
            check_writable(target, self._options.inputs)
            if ending == ".xlsx":
                return write_table(self._for_one_worksheet(), target, sheets=sheets)
        with tempfile.TemporaryDirectory(
            prefix=".orebody-", dir=target.parent, ignore_cleanup_errors=True
        ) as folder:
            staged = [Path(folder, f"{number}{ending}") for number in range(len(self._parts))]
            headed = [(file, is_numbered(target) or file is staged[0]) for file in staged]
            self._parts.map_each(_write_part, headed, self._options).gather()
            if not is_numbered(target):
                return _join(staged, target)
            for file, name in zip(staged, names, strict=True):
                file.replace(name)

    def _for_one_worksheet(self) -> pl.DataFrame:
        from orebody.tables.formats.workbook.write import MOST_ROWS

        if self.height >= MOST_ROWS:  # One is the header.
            raise LimitError(f"{self.height:,} rows do not fit a worksheet. Write CSV or Parquet.")
        return self.to_polars()

    def __repr__(self) -> str:
        size = f"{counted(self.height, 'row')} in {counted(len(self._parts), 'part')}"
        return f"<PartitionedRows: {size} of {', '.join(self._example.columns)}>"


def score_rows(
    table: Any, score: Callable[[Source], pl.DataFrame], n_jobs: int | None = None
) -> Any:
    """`score(part)` for each part: a Dask frame for a Dask frame, or else `PartitionedRows`."""
    opened = open_parts(table, n_jobs=n_jobs)
    # Scoring a few rows here raises what is wrong with the columns before any long work.
    example, heights = score(opened.outline_part()), np.diff(opened.starts).tolist()
    rows = PartitionedRows(opened.parts.map(score), heights, example, opened.outline.write_options)
    return rows.to_dask() if is_dask(table) else rows


def write_rows(
    rows: PartitionedRows | pl.DataFrame,
    path: Path,
    options: WriteOptions | None = None,
    sheets: Sheets = None,
) -> None:
    """`PartitionedRows.write`, for which a frame in memory is a single part."""
    if isinstance(rows, PartitionedRows):
        rows.write(path, sheets)
    else:
        name = _numbered_names(located(path), 1)[0] if is_numbered(path) else path
        write_table(rows, name, options, sheets)


def is_numbered(destination: PathLike) -> bool:
    """Whether a name to write to has a `*`, which stands for each part's number."""
    return "*" in Path(destination).name


def check_numbered(pattern: Path, inputs: Sequence[Path]) -> None:
    """Refuse a name with a `*` that cannot be written, or that matches an input."""
    pattern = located(pattern)
    ending_of(pattern)
    if pattern.name.count("*") > 1 or "*" in str(pattern.parent):
        raise InputError(f"Cannot write {pattern}: give one *, in the file's name.")
    check_writable(pattern if pattern.parent.exists() else pattern.parent.with_name(pattern.name))
    matched = {file.resolve() for file in expanded(pattern)}
    if matched.intersection(file.resolve() for file in inputs):
        raise InputError(f"{pattern} matches an input, which it could overwrite; choose another.")


def _numbered_names(pattern: Path, count: int) -> list[Path]:
    """The names to write. Others that the pattern matches would later pass for parts."""
    digits = max(_DIGITS, len(str(count)))
    names = [pattern.with_name(pattern.name.replace("*", f"{i:0{digits}}")) for i in range(count)]
    if others := sorted(set(expanded(pattern)) - {pattern, *names}):
        raise InputError(
            f"{pattern} also matches {others[0].name}, which is no part of this result. "
            "Remove such files, or choose another name."
        )
    pattern.parent.mkdir(exist_ok=True)
    return names


def _as_pandas(frame: pl.DataFrame, first_row: int) -> Any:
    converted = frame.to_pandas(use_pyarrow_extension_array=True)
    converted.index += first_row
    return converted


def _write_part(frame: pl.DataFrame, destination: tuple[Path, bool], options: WriteOptions) -> None:
    file, has_header = destination
    if not file.parent.is_dir():
        raise InputError(f"A worker cannot see {file.parent.parent}. Write to a shared folder.")
    write_table(frame, file, replace(options, inputs=(), header=has_header))


def _join(files: list[Path], target: Path) -> None:
    """Text, gzipped or not, joins byte by byte. Parquet is rewritten a part at a time."""
    with replacing(target) as temporary, temporary.open("wb") as out:
        if files[0].suffix == ".parquet":
            from pyarrow import parquet

            with parquet.ParquetWriter(out, parquet.read_schema(files[0])) as writer:
                for file in files:
                    with parquet.ParquetFile(file) as stored:
                        writer.write_table(stored.read())
            return
        starts = [len(codecs.BOM_UTF8) * _has_byte_order_mark(file) for file in files]
        out.write(codecs.BOM_UTF8 * any(starts))
        for file, start in zip(files, starts, strict=True):
            with file.open("rb") as part:
                part.seek(start)
                shutil.copyfileobj(part, out, 1 << 20)


def _has_byte_order_mark(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(3) == codecs.BOM_UTF8
