import bz2
import gzip
import io
import json
import lzma
import sys
import zipfile

import polars as pl
import pyarrow as pa
import pytest

import orebody as ob

TEXT = b"item;n\ntea;1\njam;2\n"
COLUMNS = {"item": ["tea", "jam"], "n": [1, 2]}


def zipped(members):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


PACKERS = {
    "gzip": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zstd": lambda data: pa.compress(data, "zstd", asbytes=True),
    "zip": lambda data: zipped({"d/t.csv": data, "README.txt": "", "__MACOSX/d/._t.csv": ""}),
}


@pytest.mark.parametrize("packing", PACKERS)
def test_packed_files(read, monkeypatch, packing):
    packed = PACKERS[packing](TEXT)
    assert read(packed) == COLUMNS
    with pytest.raises(ob.InputError, match=f"cannot be read as .*{packing}.* incomplete"):
        read(packed[:-12])
    monkeypatch.setenv("OREBODY_MEMORY_MB", "1")
    with pytest.raises(ob.LimitError, match="unpacks to"):
        read(PACKERS[packing](TEXT * 30_000))


def test_a_zipped_workbook(read):
    pl.DataFrame(COLUMNS).write_excel(book := io.BytesIO())
    assert read(zipped({"book.xlsx": book.getvalue()})) == COLUMNS


def test_a_zip_of_several_tables_lists_them(read):
    with pytest.raises(ob.InputError, match=r"zip archive of 2 files: a\.csv and b\.csv"):
        read(zipped({"a.csv": TEXT, "b.csv": TEXT}))


@pytest.fixture
def pipe(monkeypatch):
    return lambda data: monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))


def test_standard_input(pipe):
    for data in (TEXT, gzip.compress(TEXT)):
        pipe(data)
        assert ob.read_table("-").to_dict(as_series=False) == COLUMNS
    pipe(b"")
    with pytest.raises(ob.InputError, match="standard input is empty"):
        ob.read_table("-")


def test_the_command_finds_the_layout_of_piped_and_zipped_baskets(command, pipe, saved):
    baskets = b"tea,jam\njam,tea,bun\ntea\n"
    pipe(baskets)
    for source in ("-", saved(zipped({"b.csv": baskets}), "b.zip")):
        rows = json.loads(command("itemsets", source, "--min-count", 3, "--json").out)["rows"]
        assert [(row["items"], row["count"]) for row in rows] == [(["tea"], 3)]
