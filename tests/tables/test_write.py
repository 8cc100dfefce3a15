import csv
import json
import math
from datetime import UTC, date, datetime, time, timedelta

import openpyxl
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import orebody as ob
from orebody.tables.cells import guarded, unguarded
from orebody.tables.formats.json_records import json_rows
from orebody.tables.source import open_table
from orebody.tables.write import ENDINGS, check_writable, write_table

AWKWARD = ["salt, coarse", '7" nail', "<b>", "=1+1", "'=x", "-", "@a", "a\tb\nc", "<r>&</r>", "007"]


@pytest.mark.parametrize("ending", ENDINGS)
def test_every_format_reads_back(tmp_path, ending):
    n = len(AWKWARD)
    frame = pl.DataFrame(
        {
            "=item": AWKWARD,
            "id": [2**53 + i for i in range(n)],
            "x": [None, *(i / 8 - 0.5 for i in range(1, n))],
            "day": [date(2024, 4, 3)] * n,
            "at": [datetime(2024, 4, 3, 1, 2, 3, 456789)] * n,
            "zoned": [datetime(2024, 4, 3, 1, tzinfo=UTC)] * n,
            "clock": [time(9, 30)] * n,
            "ok": [True] * n,
        }
    )
    nested = {"items": [AWKWARD, [], *[["a"]] * (n - 2)], "pattern": [[AWKWARD, ["b"]]] * n}
    path = tmp_path / f"out [1]{ending}"
    write_table(frame.hstack(pl.DataFrame(nested)), path)
    back = ob.read_table(path)
    assert back.drop(list(nested)).equals(frame)
    for name, lists in nested.items():
        found = back[name].to_list()
        assert (found if back[name].dtype.is_nested() else list(map(json.loads, found))) == lists


def test_text_never_becomes_a_formula(tmp_path):
    risky, numbers = ["=1+1", "+a", "-2+3", "@a", " =1", "\t=1"], ["-0,50", "+1.5e3", "-$5", "-1"]
    frame = pl.DataFrame({"=x": risky + numbers}, schema={"=x": pl.Categorical})
    write_table(frame, tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        assert [cell for (cell,) in csv.reader(file)] == [f"'{c}" for c in ["=x", *risky]] + numbers
    write_table(frame, tmp_path / "out.xlsx")
    cells = [cell for (cell,) in openpyxl.load_workbook(tmp_path / "out.xlsx").active]
    assert [(c.value, c.data_type) for c in cells] == [(c, "s") for c in ["=x", *risky, *numbers]]


@given(st.lists(st.none() | st.text("'=+-@ 1,a", max_size=5)))
def test_the_guard_is_undone_exactly(texts):
    cells = guarded(pl.Series("x", texts, pl.String)).to_frame()
    assert cells.select(unguarded(pl.all()))["x"].to_list() == texts


def test_infinity(tmp_path):
    frame = pl.DataFrame({"x": [math.inf, math.nan, 1.5], "k": ["a", "b", "c"]})
    assert [row["x"] for row in json.loads(json_rows(frame))] == [None, None, 1.5]
    assert json_rows(frame.clear()) == "[]"
    for name in ("out.csv", "out.xlsx"):
        write_table(frame, tmp_path / name)
        assert ob.read_table(tmp_path / name)["x"].to_list() == [math.inf, None, 1.5]


@pytest.mark.parametrize("ending", ENDINGS)
def test_empty_results_and_rare_types_are_written(tmp_path, ending):
    frame = pl.DataFrame({"a": [["x"]], "b": [timedelta(1)], "c": [b"\xff"], "d": [None]})
    write_table(frame, tmp_path / f"full{ending}")
    assert ob.read_table(tmp_path / f"full{ending}").shape == (1, 4)
    write_table(frame.clear(), tmp_path / f"none{ending}")
    assert ob.read_table(tmp_path / f"none{ending}").height == 0


@pytest.mark.parametrize("values", [range(1_048_576), ["x" * 32_768], [["x" * 9] * 4000]])
def test_what_a_worksheet_cannot_hold_is_refused(saved, values):
    path = saved("old", "out.xlsx")
    with pytest.raises(ob.LimitError, match=r"\.csv or \.parquet"):
        write_table(pl.DataFrame({"x": values}), path)
    assert path.read_text() == "old"
    assert list(path.parent.iterdir()) == [path]


def test_bad_paths_are_refused_before_the_work(tmp_path):
    (tmp_path / "folder.csv").mkdir()
    for name, message in [
        ("a.txt", "must end in"),
        ("no/a.csv", "no folder"),
        ("folder.csv", "is a"),
    ]:
        with pytest.raises(ob.InputError, match=message):
            check_writable(tmp_path / name)


@pytest.mark.parametrize(
    ("content", "name", "expected"),
    [
        ("k,x\na,1.5\n", "out.csv", "k,x,score\na,1.5,0.25\n"),
        ("k;x\na;1,5\n", "out.csv", "k;x;score\na;1,5;0,25\n"),
        ("k;x\na;1.5\n", "out.csv", "k;x;score\na;1.5;0.25\n"),
        ("k;x\na;1\n", "out.csv", "k;x;score\na;1;0,25\n"),
        ("k\tx\na\t1,5\n", "out.tsv", "k\tx\tscore\na\t1,5\t0,25\n"),
        ("k\tx\na\t1,5\n", "out.csv", "k;x;score\na;1,5;0,25\n"),
        ("k\tx\na\t1.5\n", "out.csv", "k,x,score\na,1.5,0.25\n"),
        ("k,x\ncafé,1\n", "out.csv", "\ufeffk,x,score\ncafé,1,0.25\n"),
    ],
)
def test_text_is_written_as_its_input_was(saved, tmp_path, content, name, expected):
    source = open_table(saved(content))
    rows = source.with_columns(pl.DataFrame({"score": [0.25]}))
    write_table(rows, tmp_path / name, source.write_options)
    assert (tmp_path / name).read_text(encoding="utf-8") == expected
    assert ob.read_table(tmp_path / name)["score"].to_list() == [0.25]


def test_further_sheets_follow_the_rows_in_a_workbook(tmp_path):
    rows, profile = pl.DataFrame({"a": [1, 2], "b": [3, 4]}), pl.DataFrame({"x": ["=1"], "y": [5]})
    for name in ("out.xlsx", "out.csv"):
        write_table(rows, tmp_path / name, sheets={"Profile": profile})
    assert ob.read_table(tmp_path / "out.xlsx", sheet=0).equals(rows)
    assert ob.read_table(tmp_path / "out.xlsx", sheet="Profile").equals(profile)
    assert ob.read_table(tmp_path / "out.csv").equals(rows)
