"""Kernels read large files. The general reader, which small files get, is their twin."""

import gzip
import itertools
import math
import random
import re
import subprocess
import sys
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import orebody as ob
from orebody.patterns.rows import label_column
from orebody.tables.formats import large, records, scan, text_file
from orebody.tables.options import TYPES, ReadOptions
from orebody.tables.source import open_table
from orebody.tables.types.column_format import ColumnFormat


def by_kernel(cells, kind):
    """The cells' values, or None if any is not plain."""
    text = "\n".join(f"{cell};x" for cell in cells).encode()
    read = records.Records.of(np.frombuffer(text, np.uint8)).read(";", [kind, scan.SKIPPED])
    return None if read.findings[0] & scan.MISFIT else read.series(0).to_list()


@given(st.lists(st.integers(1 - 10**18, 10**18 - 1), min_size=1))
def test_whole_numbers_are_exact(numbers):
    assert by_kernel(numbers, scan.INTEGER) == numbers


def test_decimals_are_the_nearest_floats():
    rng = np.random.default_rng(0)
    values = (rng.normal(size=20_000) * 10.0 ** rng.integers(-200, 9, 20_000)).tolist()
    cells = [*map(repr, values), *(f"{v:.17e}" for v in values), "0", "0.0", "1E+05"]
    cells += [f"{v:.{i % 12}f}" for i, v in enumerate(rng.normal(0, 1000, 20_000))]
    assert by_kernel(cells, scan.POINT) == list(map(float, cells))
    assert by_kernel([c.replace(".", ",") for c in cells], scan.COMMA) == list(map(float, cells))
    assert math.copysign(1, by_kernel(["-0.0"], scan.POINT)[0]) == -1


@pytest.mark.parametrize(
    ("kind", "plain", "value"),
    [(scan.INTEGER, r"0|-?[1-9]\d*", int), (scan.POINT, r"-?(0|[1-9]\d*)(\.\d+)?", float)],
)
def test_every_short_cell(kind, plain, value):
    ends = ["".join(end) for n in range(1, 5) for end in itertools.product("07.-,", repeat=n)]
    cells = [start + end for start in ("", "1234", "-12345") for end in ends]
    text = np.frombuffer(";".join(cells).encode(), np.uint8)
    read = records.Records.of(text).read(";", [kind] * len(cells))
    found = [
        None if read.findings[i] & scan.MISFIT else read.series(i)[0] for i in range(len(cells))
    ]
    assert found == [value(cell) if re.fullmatch(plain, cell) else None for cell in cells]


def test_every_day_of_four_centuries():
    days = [*map(date.fromordinal, range(690_000, 840_000)), date(1000, 1, 1), date.max]
    assert by_kernel(days, scan.DAY) == days


@given(st.lists(st.datetimes(datetime(1000, 1, 1)), min_size=1), st.sampled_from("T "))
def test_timestamps(moments, joint):
    assert by_kernel([moment.isoformat(joint) for moment in moments], scan.MOMENT) == moments


@pytest.mark.parametrize(
    ("kind", "cells"),
    [
        (scan.INTEGER, ["007", "-01", "+1", "-", " 1", "1 ", "1.0", "1" * 19, "1:", "NAN"]),
        (scan.POINT, [".5", "5.", "00.5", "1,5", "1e", "1e999", "1e-999", "inf", "1.5.5"]),
        (scan.POINT, ["9007199254740993", "4503599627370496.5", "0." + "1" * 19]),
        (scan.DAY, ["2023-02-29", "1900-02-29", "2024-13-01", "2024-00-01", "2024-04-00"]),
        (scan.DAY, ["0999-01-01", "2024/04/03", "2024-4-3", "x024-04-03", "2024-04-031"]),
        (
            scan.MOMENT,
            [f"2024-04-03{time}" for time in ("", " 24:00:00", " 10:60:00", "_10:00:00")],
        ),
        (scan.MOMENT, [f"2024-04-03 10:00{s}" for s in ("", ":60", ":00Z", ":00.", ":00.1234567")]),
    ],
)
def test_other_spellings_are_left_to_the_rules(kind, cells):
    assert [cell for cell in cells if by_kernel([cell], kind) is not None] == []


@given(st.lists(st.sampled_from([*(c.encode() for c in "aé€😀"), b"\x80", b"\xe2", b"\xed\xa0"])))
def test_utf8_is_checked_across_parts(pieces):
    data = b"".join(pieces)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(records, "_PART_BYTES", 5)
        found = records.is_utf8(np.frombuffer(data, np.uint8))
    assert found == (data.decode(errors="ignore").encode() == data)


SPELLINGS = [
    lambda rng: str(rng.randint(-50, 5000)),
    lambda rng: str(rng.randint(0, 1)),
    lambda rng: str(rng.randint(45_000, 45_400)),
    lambda rng: f"{rng.gauss(0, 50):.2f}",
    lambda rng: f"{rng.gauss(0, 50):.2f}".replace(".", ","),
    lambda rng: f"{rng.uniform(1, 999):.3f}",
    lambda rng: f"{rng.uniform(1, 999):.3f}".replace(".", ","),
    lambda rng: repr(rng.lognormvariate(0, 8)),
    lambda rng: f"2024-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}",
    lambda rng: f"2024-05-06 {rng.randint(0, 23):02}:30:00" + rng.choice(["", ".25"]),
    lambda rng: f"{rng.randint(1, 28):02}/04/2024",
    lambda rng: rng.choice(["tea", "thé", "salt, coarse", '7" nail' * 12, "a\r\nb", "'=x", "US"]),
    lambda rng: "x" * rng.randint(0, 140),
    lambda rng: "",
]
ODD_CELLS = [
    *("", " ", "\u00a0", "NA", "nan", "?", "-", "None", "007", "1.5", "1,5", "12E3", "1e5", "-0"),
    *("9" * 19, "inf", "$3", "Total", "2024-02-30", "2024-05-06", "2024-05-06T01:00:00Z", "a\r"),
]


def random_file(rng):
    separator, end = rng.choice(",;\t|"), rng.choice(["\n", "\n", "\r\n"])
    height, always_quoted = rng.choice([3, 70, 1100]), rng.random() < 0.2
    columns = [[spelt(rng) for _ in range(height)] for spelt in rng.choices(SPELLINGS, k=3)]
    for column in columns:
        for odd in rng.choices(ODD_CELLS, k=rng.choice([0, 0, 0, 1, 2])):
            for _ in range(rng.choice([1, 1, 1 + height // 3])):
                column[rng.randrange(-1, height)] = odd

    def field(cell):
        is_quoted = always_quoted or {*cell} & {separator, '"', "\n"}
        return '"' + cell.replace('"', '""') + '"' if is_quoted else cell

    header = separator.join(
        rng.choice(["abc", ["a", "day", "date"], "aab", ["a", "b", ""], ["a", "2019", "2020"]])
    )
    lines = [header, *(separator.join(map(field, row)) for row in zip(*columns, strict=True))]
    if rng.random() < 0.3:
        odd = [
            "",
            header,
            "Spring sales",
            "Total,1,2",
            ",,",
            " , ,",
            '1,7" nail,2',
            "1,2,3,4",
            "1,2",
        ]
        at = rng.choice([0, 1, len(lines) // 2, len(lines)])
        lines.insert(at, rng.choice(odd).replace(",", separator))
    data = (end.join(lines) + rng.choice(["", end, end * 2])).encode(
        rng.choice(["utf-8"] * 6 + ["utf-8-sig", "cp1252"])
    )
    return gzip.compress(data, 1, mtime=0) if rng.random() < 0.1 else data


def outcome(task, *arguments):
    try:
        result = task(*arguments)
    except ob.InputError as error:
        return str(error)
    return (result.dtype, repr(result.to_list())) if isinstance(result, pl.Series) else result


def all_that_is_read(path, options, formats):
    source = outcome(open_table, path, options)
    if isinstance(source, str):
        return [source], False
    found = [source.names, source.height, source.height and source.place(source.height - 1)]
    for name in source.names:
        found += [outcome(label_column, source, name), outcome(source.as_times, name)]
        found += [outcome(source.column, name), outcome(source.format, name)]
        found += [outcome(source.column, name, format) for format in formats]
    return [*found, source.notes, source.original().rows()], source._grid.scanned is not None


@pytest.mark.parametrize("seed", range(3))
def test_kernels_read_a_file_as_the_general_reader_does(saved, monkeypatch, seed):
    rng, n_scanned = random.Random(seed), 0
    monkeypatch.setattr(records, "_PART_BYTES", 4096)
    for _ in range(40):
        path = saved(random_file(rng))
        options = ReadOptions(**rng.choice([{}, {}, {}, {"decimal": ","}, {"header": False}]))
        formats = [ColumnFormat(rng.choice(TYPES), rng.choice([None, ".", ","]))]
        monkeypatch.setattr(text_file, "LARGE_BYTES", math.inf)
        expected, _ = all_that_is_read(path, options, formats)
        monkeypatch.setattr(text_file, "LARGE_BYTES", 1)
        found, was_scanned = all_that_is_read(path, options, formats)
        assert found == expected
        n_scanned += was_scanned
    assert n_scanned >= 15


def test_ids_and_times_of_a_large_file_are_not_read_again_as_text(saved, monkeypatch):
    monkeypatch.setattr(text_file, "LARGE_BYTES", 1)
    monkeypatch.delattr(large.Scanned, "text")
    path = saved("user,when,event\n0,2024-01-02,a\n0,2024-01-03,b\n-7,2024-01-02,a\n")
    assert ob.Sequences.from_events(path, "user", "when", "event").ids == [-7, 0]
    assert len(ob.Transactions.from_table(path)) == 3


def test_a_small_file_does_not_load_the_compiler(saved):
    code = "import sys, orebody; orebody.read_table(sys.argv[1]); sys.exit('numba' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, saved("a,b\n1,2\n")], check=True)
