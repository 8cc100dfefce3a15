"""The rows of a query: from SQLite and DuckDB files, and from servers through ADBC.

Connections only read. No message, and no exception that is chained to one, holds a password.
"""

import contextlib
import re
import sqlite3
import sys
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from itertools import islice
from typing import Any
from urllib.parse import quote, unquote

import polars as pl

from orebody._base.errors import InputError
from orebody._base.extras import import_extra
from orebody._base.files import DatabaseUrl, PathLike, as_source, file_name, located
from orebody._base.parallel.threads import Job
from orebody._base.text import listed, shortened, suggestion
from orebody.tables.cells import as_text
from orebody.tables.formats.content import check_size
from orebody.tables.formats.frames import from_arrow, from_objects, named_grid
from orebody.tables.layout.body import Grid
from orebody.tables.options import ReadOptions

SQLITE, DUCKDB = rb"SQLite format 3\0", rb".{8}DUCK..\0\0"  # How their files start.
_BATCH_ROWS, _BATCH_BYTES = 50_000, 1 << 27
_STATEMENT = re.compile(r"\(|--|/\*|(select|with|values|from|table)\b[\s*(\"]", re.I)
_LOGIN = re.compile(r"(?s)(\w+://[^:/]*:)(?!\d+/[^@]*\?)(.*)(@[^@]*)")
_SECRET_SETTING = re.compile(r"(?i)[?&;]\w*(?:password|pwd|token|secret|key)=([^&;]+)")
_USUAL_SCHEMAS = ("main", "public")
_TABLES = """SELECT table_schema, table_name FROM information_schema.tables
    WHERE table_schema NOT IN ('information_schema', 'pg_catalog') ORDER BY 1, 2"""
_SQLITE_TABLES = """SELECT 'main', name FROM sqlite_master
    WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY 2"""

Run = Callable[[str], Iterator[Grid]]  # From a statement to its rows, in at least one batch.


def is_database(source: PathLike) -> bool:
    return _connector(as_source(source)) is not None


def read_batches(source: PathLike, options: ReadOptions) -> Iterator[Grid]:
    """The rows that `options.query` and `options.where` ask for, in at least one batch."""
    path, name = as_source(source), file_name(source)
    connect = _connector(path)
    assert connect is not None
    try:
        with connect(path) as run, Job(f"Reading {name}") as job:
            sql = (options.query or "").strip().rstrip("; \t\r\n")
            if not _STATEMENT.match(sql):
                listing = run(_SQLITE_TABLES if connect is _sqlite else _TABLES)
                tables = [row for batch in listing for row in batch.cells.rows()]
                sql = f"SELECT * FROM {_table_called(sql, tables, name)}"
            if options.where:  # The line breaks end any comment.
                sql = f"SELECT * FROM ({sql}\n) AS chosen WHERE ({options.where}\n)"
            for batch in run(sql):
                job.advance(batch.cells.height)
                yield batch
        return
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Each driver has its own classes.
        reason = str(error)
    if reason.strip().endswith(("interrupted", "due to user request")):
        raise KeyboardInterrupt  # That is how drivers tell of Ctrl-C.
    for secret in sorted(_secrets(getattr(path, "url", "")), key=len, reverse=True):
        reason = reason.replace(secret, "***")
    raise InputError(f"Cannot read {name}: {shortened(reason, 300)}")


def join_batches(batches: Iterable[Grid], name: str) -> Grid:
    """All the rows, within the limit on size."""
    frames, n_bytes = [], 0.0
    for batch in batches:
        frames.append(batch.cells)
        check_size(int(n_bytes := n_bytes + batch.cells.estimated_size()), name, "gives")
    return batch._replace(cells=pl.concat(frames, how="vertical_relaxed"))


def _connector(path: PathLike) -> Callable[[Any], contextlib.AbstractContextManager[Run]] | None:
    if isinstance(path, DatabaseUrl):
        return _server
    with contextlib.suppress(OSError):
        if (file := located(path)).is_file():
            with file.open("rb") as stream:
                found = re.match(b"(?s)(%b)|%b" % (SQLITE, DUCKDB), stream.read(16))
            return found and (_sqlite if found[1] else _duckdb)
    return None


def _table_called(wanted: str, tables: list[tuple[str, str]], database: str) -> str:
    """The table or view of that name, quoted; with no name, the only one."""
    names = [t[1] if t[0] in _USUAL_SCHEMAS else ".".join(t) for t in tables]
    for fold in (str, lambda name: name.replace('"', "").casefold()):
        found = [t for t in tables if not wanted or fold(wanted) in map(fold, (t[1], ".".join(t)))]
        found = [t for t in found if wanted and t[0] in _USUAL_SCHEMAS] or found
        if len(found) == 1:
            return ".".join('"{}"'.format(part.replace('"', '""')) for part in found[0])
    problem = (
        f"has no one table {wanted!r}.{suggestion(wanted, names)}" if wanted else "is a database."
    )
    raise InputError(
        f"{database} {problem} Give a table's name or a SELECT as query= (--query). "
        f"Its tables are {listed(names, 20) or 'none'}."
    )


def _secrets(url: str) -> set[str]:
    login = _LOGIN.fullmatch(url)
    typed = [*_SECRET_SETTING.findall(url), login[2] if login else ""]
    return {
        x for text in typed if text for x in (text, unquote(text), quote(unquote(text), safe=""))
    }


@contextlib.contextmanager
def _sqlite(path: PathLike) -> Iterator[Run]:
    def run(sql: str) -> Iterator[Grid]:
        cursor = connection.execute(sql)
        names, rows = [column[0] for column in cursor.description], cursor.fetchmany(1)
        while True:  # A column may hold values of any types, which only Python's module returns.
            row_bytes = 1 + sum(sys.getsizeof(value) for row in rows for value in row)
            rows += islice(cursor, min(_BATCH_ROWS - 1, _BATCH_BYTES // row_bytes))
            columns = [from_objects([row[i] for row in rows]) for i in range(len(names))]
            yield named_grid(names, columns, "sqlite")
            if not (rows := cursor.fetchmany(1)):
                return

    address = f"{located(path).resolve().as_uri()}?mode=ro"
    with contextlib.closing(sqlite3.connect(address, uri=True)) as connection:
        connection.set_progress_handler(lambda: None, 100_000)  # Lets Ctrl-C through.
        yield run


@contextlib.contextmanager
def _duckdb(path: PathLike) -> Iterator[Run]:
    duckdb = import_extra("duckdb", "sql", "Reading a DuckDB file")
    with duckdb.connect(str(located(path)), read_only=True) as connection:
        connection.execute("SET enable_progress_bar = false")
        yield lambda sql: _arrow_batches(connection.execute(sql).to_arrow_reader(_BATCH_ROWS))


@contextlib.contextmanager
def _server(address: DatabaseUrl) -> Iterator[Run]:
    # SQLAlchemy's URLs name a Python driver too, and people leave a password's @ unescaped.
    url = re.sub(r"^(\w+)\+\w+", r"\1", address.url)
    if login := _LOGIN.fullmatch(url):
        url = login[1] + quote(unquote(login[2]), safe="") + login[3]
    is_postgres = (scheme := url.partition(":")[0]) in ("postgres", "postgresql")
    module = "adbc_driver_postgresql" if is_postgres else "adbc_driver_manager"
    adbc = import_extra(f"{module}.dbapi", "sql", "Reading a database")

    def run(sql: str) -> Iterator[Grid]:
        cursor.execute(sql)
        return _arrow_batches(cursor.fetch_record_batch())

    connection = adbc.connect(url) if is_postgres else adbc.connect(scheme, uri=url)
    with connection, connection.cursor() as cursor:
        if is_postgres:  # On other servers, too, nothing is ever committed.
            cursor.execute("SET TRANSACTION READ ONLY")
        yield run


def _arrow_batches(reader: Any) -> Iterator[Grid]:
    import pyarrow as pa

    schema, batch = reader.schema, None
    for batch in reader:
        yield named_grid(schema.names, [*map(_plain_column, batch.columns, schema)])
    if batch is None:
        yield named_grid(schema.names, [_plain_column(pa.nulls(0, f.type), f) for f in schema])


def _plain_column(values: Any, field: Any) -> pl.Series:
    """An Arrow array, with what a driver sends in its own way as numbers, durations or text."""
    import pyarrow as pa

    if pa.types.is_interval(values.type):  # SQL, too, takes a month for 30 days.
        spans = [x and timedelta(30 * x[0] + x[1], 0, x[2] // 1000) for x in values.to_pylist()]
        return pl.Series(spans, dtype=pl.Duration)
    if isinstance(values.type, pa.UuidType):
        return pl.Series([x and str(x) for x in values.to_pylist()], dtype=pl.String)
    kind = (field.metadata or {}).get(b"POSTGRESQL:type")
    if not isinstance(values.type, pa.BaseExtensionType):
        column = from_arrow(pa.table({"x": values})).to_series()
        return column / 100 if kind == b"money" else column
    text = as_text(from_arrow(pa.table({"x": values.storage})).to_series())
    if kind != b"numeric":
        return text
    if not text.str.contains(r"^-?\d+$").all():
        return text.cast(pl.Float64)
    whole = text.cast(pl.Int64, strict=False)
    return whole if whole.count() == text.count() else text  # A float would round such ids.
