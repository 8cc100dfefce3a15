import json
import sqlite3
import traceback
import zipfile
from datetime import date, timedelta

import pytest

import orebody as ob

ROWS = [(n, f"c{n % 7}", date(2024, 1, 1 + n % 28), n % 5 + 0.25, 3 * n + n % 4) for n in range(40)]
SCRIPT = [
    'CREATE TABLE "My ""sales""" (n INTEGER, who TEXT, day DATE, price NUMERIC(6, 2), paid BIGINT)',
    'INSERT INTO "My ""sales""" VALUES '
    + ", ".join(f"({n}, '{who}', '{day}', {price}, {paid})" for n, who, day, price, paid in ROWS),
    'CREATE VIEW sales AS SELECT * FROM "My ""sales"""',
]


@pytest.fixture(scope="module", params=["sqlite", "duckdb", "postgres"])
def database(request, tmp_path_factory):
    source = str(tmp_path_factory.mktemp("database") / "shop.db")
    if request.param == "postgres":
        adbc = pytest.importorskip("adbc_driver_postgresql.dbapi")
        server = request.getfixturevalue("postgres_url")
        with adbc.connect(server, autocommit=True) as connection, connection.cursor() as cursor:
            cursor.execute("CREATE DATABASE shop")
        connection = adbc.connect(source := server.rpartition("/")[0] + "/shop")
    else:
        module = sqlite3 if request.param == "sqlite" else pytest.importorskip("duckdb")
        connection = module.connect(source)
    cursor = connection.cursor()
    for statement in SCRIPT:
        cursor.execute(statement)
    connection.commit()
    cursor.close()
    connection.close()
    return source


@pytest.mark.parametrize("query", ["sales", "SALES", 'My "sales"', "select * from sales;"])
def test_a_table_or_a_select_is_read(database, query):
    assert ob.read_table(database, query=query).rows() == ROWS


def test_the_database_applies_where(database):
    query = "WITH s AS (SELECT * FROM sales) SELECT n FROM s -- all"
    assert ob.read_table(database, query=query, where="n < 2 OR n = 9").rows() == [(0,), (1,), (9,)]
    assert ob.read_table(database, query="sales", where="n < 0").shape == (0, 5)


def test_faulty_queries_are_explained_and_change_nothing(database):
    for query, message in [
        (None, "Its tables are .*sales"),
        ("sale", "Did you mean 'sales'"),
        ("SELECT nope FROM sales", "nope"),
        ("DROP VIEW sales", "no one table"),
        ('WITH x AS (SELECT 1) DELETE FROM "My ""sales""" RETURNING n', "(?i)read.?only"),
    ]:
        with pytest.raises(ob.InputError, match=message):
            ob.read_table(database, query=query)
    assert ob.read_table(database, query="sales").height == 40


def test_commands_read_it_and_keep_no_password(database, command, tmp_path):
    model, page = tmp_path / "m.orebody", tmp_path / "page.html"
    reading = (database, "--query", "sales", "--where", "n >= 10", "--json")
    fit = ("--target", "paid", "--columns", "n", "--save", model, "--report", page)
    runs = [
        command("regress", *reading, *fit),
        command("apply", model, *reading),
        command("rfm", *reading, "--customer", "who", "--amount", "paid"),
        command("itemsets", *reading, "--transaction", "day", "--item", "who", "--min-count", "1"),
    ]
    assert [len(json.loads(run.out)["rows"]) for run in runs] == [30, 30, 7, 7]
    kept = zipfile.ZipFile(model).read("model.json").decode() + page.read_text("utf-8")
    assert "sesame" not in kept + "".join(run.out + run.err for run in runs)


def test_a_large_result_is_read_in_parts(database, command, monkeypatch):
    arguments = ("rfm", database, "--query", "sales", "--customer", "who", "--json")
    whole = command(*arguments)
    monkeypatch.setattr("orebody.distributed.data.inputs.most_whole_bytes", lambda: 100)
    monkeypatch.setattr("orebody.distributed.data.table.part_bytes", lambda: 500)
    assert json.loads(command(*arguments).out) == json.loads(whole.out)


@pytest.mark.parametrize("login", ["ann:wr@ng/s?cr%t#77", "ann:wrong%40s77", "nobody:s77"])
@pytest.mark.parametrize("ending", ["", "?bogus=1", "?password=s77"])
def test_errors_hold_no_password(postgres_url, command, login, ending):
    pytest.importorskip("adbc_driver_postgresql")
    url = postgres_url.replace("ann:sesame-1234", login) + ending
    texts = [command("rules", url, url).err, command("rules", url, "--query", "t").err]
    for call in (ob.read_table, ob.segment, ob.load, ob.Transactions.read):
        with pytest.raises(ob.InputError) as caught:
            call(url)
        texts += traceback.format_exception(caught.value, limit=0)
    assert not any(secret in "".join(texts) for secret in ("s77", "t#77", "wr@ng", "wrong"))


@pytest.mark.filterwarnings("ignore::orebody.OrebodyWarning")
def test_the_types_of_postgres_keep_their_meaning(postgres_url):
    pytest.importorskip("adbc_driver_postgresql")
    uuid, long = "f00fb3a5-f269-4a52-af9f-4efc0a4344bf", "12345678901234567891"
    values = {
        "12.5::money": 12.5,
        "interval '30 hours'": timedelta(hours=30),
        f"'{uuid}'::uuid": uuid,
        f"{long}::numeric": long,
        "7::numeric": 7,
        "'infinity'::date": None,
    }
    row = ob.read_table(postgres_url, query=f"SELECT {', '.join(values)}").row(0)
    assert row == tuple(values.values())


def test_sqlite_columns_may_mix_types(tmp_path, monkeypatch):
    monkeypatch.setattr("orebody.tables.formats.database._BATCH_ROWS", 2)
    with sqlite3.connect(tmp_path / "t.db") as connection:
        connection.execute("CREATE TABLE t (x, code)")
        rows = [(None, 1), (None, 2), (1, 3), (2, "007"), (2.5, "A")]
        connection.executemany("INSERT INTO t VALUES (?, ?)", rows)
    table = ob.read_table(f"sqlite:///{tmp_path / 't.db'}")
    assert table.rows() == [(x, str(code)) for x, code in rows]


def test_a_query_needs_a_database(saved):
    with pytest.raises(ob.InputError, match="not a database"):
        ob.read_table(saved("a,b\n1,2\n"), query="t")
