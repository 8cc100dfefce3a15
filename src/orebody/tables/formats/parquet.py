"""Parquet files: whole, cut between rows, and written."""

import base64
import io
import itertools
import re
from pathlib import Path
from typing import BinaryIO, NamedTuple

import polars as pl

from orebody.tables.formats.content import check_cells, reporting_damage
from orebody.tables.formats.frames import from_arrow, stored_grid
from orebody.tables.layout.body import Grid
from orebody.tables.options import ReadOptions, WriteOptions

_VALUE_BYTES = 8
_PART_HOUR_OFFSET = re.compile(rb"[+-]\d\d:?(?!00)\d\d\0")


class ParquetRows(NamedTuple):
    """Rows `start` to `stop` of a file."""

    path: Path
    start: int
    stop: int

    def read(self, options: ReadOptions) -> Grid:
        with reporting_damage(self.path.name, "a Parquet file"):
            table = _scan(self.path, self.start, self.stop).collect()
        grid = stored_grid(table, "parquet")
        return grid._replace(place=lambda row: f"row {self.start + row}")


def read_parquet(data: bytes, name: str, options: ReadOptions) -> Grid:
    """A file's columns, as they are stored."""
    table = _scan(data)
    n_values = table.select(pl.len()).collect().item() * len(table.collect_schema())
    check_cells(n_values, name, _VALUE_BYTES)
    return stored_grid(table.collect(), "parquet")


def _scan(file: Path | bytes, start: int = 0, stop: int | None = None) -> pl.LazyFrame:
    length = None if stop is None else stop - start
    with file.open("rb") if isinstance(file, Path) else io.BytesIO(file) as stream:
        schema = base64.b64decode(pl.read_parquet_metadata(stream).get("ARROW:schema", ""))
        if _PART_HOUR_OFFSET.search(schema):  # Polars panics on a zone such as +05:30.
            from pyarrow import parquet

            stored = parquet.ParquetFile(stream)
            sizes = (stored.metadata.row_group(i).num_rows for i in range(stored.num_row_groups))
            edges = list(itertools.pairwise(itertools.accumulate(sizes, initial=0)))
            groups = [i for i, (a, b) in enumerate(edges) if b > start and a < (stop or b)]
            skipped = edges[groups[0]][0] if groups else 0
            return from_arrow(stored.read_row_groups(groups)).lazy().slice(start - skipped, length)
    source = file if isinstance(file, Path) else io.BytesIO(file)
    return pl.scan_parquet(source, glob=False, hive_partitioning=False).slice(start, length)


def _row_groups(path: Path) -> list[tuple[int, int]]:
    """The rows and unpacked bytes of each row group."""
    from pyarrow import parquet

    with reporting_damage(path.name, "a Parquet file"):
        stored = parquet.read_metadata(path)
    groups = map(stored.row_group, range(stored.num_row_groups))
    least = _VALUE_BYTES * stored.num_columns
    return [(g.num_rows, max(g.total_byte_size, least * g.num_rows)) for g in groups if g.num_rows]


def parquet_size(path: Path) -> int:
    """The bytes of a file's table, unpacked."""
    return sum(n_bytes for _, n_bytes in _row_groups(path))


def cut_parquet(path: Path, options: ReadOptions, size: int) -> list[ParquetRows]:
    """Runs of about `size` unpacked bytes: small row groups are joined, and large ones cut."""
    edges, end, pending = [0], 0, 0
    for n_rows, n_bytes in _row_groups(path):
        if pending and pending + n_bytes > size:
            edges.append(end)
            pending = 0
        count = min(n_rows, n_bytes // size + 1) if n_bytes > 1.5 * size else 1
        edges += [end + n_rows * i // count for i in range(1, count)]
        end, pending = end + n_rows, pending + n_bytes
    return [ParquetRows(path, *rows) for rows in itertools.pairwise([*edges, end])]


def write_parquet(frame: pl.DataFrame, file: BinaryIO, options: WriteOptions) -> None:
    try:
        frame.write_parquet(file)
    except pl.exceptions.ComputeError as error:  # Which is how Polars reports a full disk.
        raise OSError(str(error).rpartition("IO error: ")[2]) from error
