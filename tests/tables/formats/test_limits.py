"""Small files that describe large tables are refused before the table is built."""

import io
import json
import sqlite3
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xlsxwriter
import xlwt
from pyarrow import feather

import orebody as ob
from orebody.tables.formats import database
from orebody.tables.options import ReadOptions


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


def edited(package, old, new):
    """A zip file with `old` replaced in its members."""
    with (
        zipfile.ZipFile(io.BytesIO(package)) as before,
        zipfile.ZipFile(file := io.BytesIO(), "w") as after,
    ):
        for member in before.infolist():
            after.writestr(member, before.read(member).replace(old, new))
    return file.getvalue()


def xlsx(*cells):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for cell in [(0, 0, "name"), *cells]:
            sheet.write(*cell)
    return file.getvalue()


def xls(*cell):
    book = xlwt.Workbook()
    book.add_sheet("sheet").write(*cell)
    return written(book.save)


def ods(old, new):
    frame = pd.DataFrame({"a": [1], "b": [2]})
    return edited(written(lambda file: frame.to_excel(file, engine="odf")), old, new)


def lines(records):
    return "\n".join(map(json.dumps, records))


def keys(n):
    return "".join(f'<int key="k{i}" value="1"/>' for i in range(n))


TOO_LARGE = {
    "short lines": lambda: "a," * 999 + "b\n" + "1\n" * 9000,
    "far cell, xlsx": lambda: edited(xlsx((9999, 99, 1)), b"A1:CV10000", b"A1:A1"),
    "far cell, xls": lambda: xls(9999, 99, 1),
    "repeated row, ods": lambda: ods(
        b"<table:table-row", b'<table:table-row table:number-rows-repeated="99999"'
    ),
    "repeated text": lambda: xlsx(*((row, 0, "x" * 30_000) for row in range(1, 200))),
    "packed texts": lambda: edited(xlsx(), b"name</t>", b"x" * 6_000_000 + b"</t>"),
    "many keys": lambda: json.dumps([{f"k{i}": 1} for i in range(2000)]),
    "many keys, lines": lambda: lines({f"k{i}": 1} for i in range(2000)),
    "many inner keys": lambda: lines({"a": {f"k{i}": 1}} for i in range(2000)),
    "deep lists": lambda: '{"a": ' + "[" * 900 + "]" * 900 + "}",
    "deep objects": lambda: ('{"b": [], "a": ' * 65 + "1" + "}" * 65 + "\n") * 2,
    "sparse ARFF": lambda: (
        "@relation r\n"
        + "".join(f"@attribute a{i} real\n" for i in range(1000))
        + "@data\n"
        + "{1 1}\n" * 1000
    ),
    "wide trace": lambda: f"<log><trace>{keys(1000)}{'<event/>' * 1000}</trace></log>",
    "packed Arrow": lambda: written(
        lambda file: feather.write_feather(pa.table({"a": np.zeros(10**6)}), file)
    ),
}


@pytest.mark.parametrize("kind", TOO_LARGE)
def test_a_small_file_of_a_large_table_is_refused(read, monkeypatch, kind):
    monkeypatch.setenv("OREBODY_MEMORY_MB", "10")
    with pytest.raises(ob.LimitError):
        read(TOO_LARGE[kind]())


def test_a_size_that_is_only_claimed_costs_nothing(read, monkeypatch):
    monkeypatch.setenv("OREBODY_MEMORY_MB", "10")
    assert read(edited(xlsx((1, 0, 5)), b"A1:A2", b"A1:XFD1048576")) == {"name": [5]}


def test_brackets_in_text_are_no_nesting(read):
    assert read(lines([{"mood": ":["}] * 100)) == {"mood": [":["] * 100}


def test_entities_in_a_workbook_are_not_expanded(read):
    levels = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    start = f'<!DOCTYPE x [<!ENTITY e0 "text">{levels}]><styleSheet a="&e10;"'
    with pytest.raises(ob.InputError, match="cannot be read as a workbook"):
        read(edited(xlsx(), b"<styleSheet", start.encode()))


@pytest.mark.parametrize("kind", ["sav", "por", "dta", "xport"])
def test_a_statistical_file_that_is_cut_short_is_refused(read, tmp_path, kind):
    write = getattr(pytest.importorskip("pyreadstat"), f"write_{kind}")
    write(pd.DataFrame({"A": np.arange(999.0), "B": 0.5}), path := tmp_path / "whole")
    with pytest.raises(ob.InputError, match="incomplete"):
        read(path.read_bytes()[: path.stat().st_size // 2 + 3])


def test_large_rows_of_sqlite_come_in_small_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "_BATCH_BYTES", 10_000)
    with sqlite3.connect(tmp_path / "t.db") as connection:
        connection.execute("CREATE TABLE t (photo)")
        connection.executemany("INSERT INTO t VALUES (?)", [(bytes(1000),)] * 100)
    batches = database.read_batches(tmp_path / "t.db", ReadOptions())
    assert [batch.cells.height for batch in batches] == [10] * 10
