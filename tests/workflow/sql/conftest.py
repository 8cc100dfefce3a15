import contextlib
import sqlite3

import polars as pl
import pytest

TABLE = 'new "rows"; --'


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


def in_sqlite(table, sql, request):
    rows = table.with_columns((pl.selectors.date() | pl.selectors.datetime()).cast(str)).rows()
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE {quoted(TABLE)} ({', '.join(map(quoted, table.columns))})")
        database.executemany(
            f"INSERT INTO {quoted(TABLE)} VALUES ({','.join('?' * table.width)})", rows
        )
        found = database.execute(f"SELECT * FROM (SELECT * FROM ({sql}))")  # It must nest.
        return [column[0] for column in found.description], found.fetchall()


def in_duckdb(table, sql, request):
    with pytest.importorskip("duckdb").connect() as database:
        found = database.register(TABLE, table.to_arrow()).execute(sql)
        return [column[0] for column in found.description], found.fetchall()


def in_postgres(table, sql, request):
    driver = pytest.importorskip("adbc_driver_postgresql.dbapi")
    with (
        driver.connect(request.getfixturevalue("postgres_url")) as database,
        database.cursor() as cursor,
    ):
        cursor.adbc_ingest(
            TABLE, table.to_arrow(compat_level=pl.CompatLevel.oldest()), temporary=True
        )
        cursor.execute(sql)
        return [column[0] for column in cursor.description], cursor.fetchall()


@pytest.fixture(params=["sqlite", "duckdb", "postgres"])
def in_database(request):
    """`in_database(model, table)` is a frame of the columns that the model's SQL adds."""

    def run(model, table, **options):
        table, sql = (
            table.with_row_index("place").cast({"place": int}),
            model.to_sql(TABLE, request.param, **options),
        )
        names, rows = globals()[f"in_{request.param}"](table, sql, request)
        assert names[: table.width] == table.columns
        added = [row[table.width :] for row in sorted(rows, key=lambda row: row[0])]
        return pl.DataFrame(added, names[table.width :], orient="row", infer_schema_length=None)

    return run
