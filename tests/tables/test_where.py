import json
from datetime import date

import polars as pl
import pytest

import orebody as ob
from orebody.distributed.data.table import open_parts
from orebody.tables.options import ReadOptions
from orebody.tables.source import open_table

LINES = [f"{n};{n % 28 + 1:02}/03/2024;{n}.000,5 €;{'ab'[n % 2]}\n" for n in range(1, 200)]
TEXT = "n;day;Net value;kind\n" + "".join(LINES)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("condition", "numbers"),
    [
        ("N <= 3", [1, 2, 3]),
        ("\"Net value\" > 198000 AND kind IN ('a', 'c')", [198]),
        ("day < '2024-03-03' AND n BETWEEN 20 AND 50", [28, 29]),
        ("kind LIKE 'z%'", []),
    ],
)
def test_conditions_are_on_typed_values(saved, condition, numbers):
    assert ob.read_table(saved(TEXT), where=condition)["n"].to_list() == numbers


def test_rows_left_out_still_show_the_order_of_dates(saved):
    source = open_table(saved(TEXT), ReadOptions(where="n = 3"))
    assert (source.column("day")[0], source.place(0)) == (date(2024, 3, 4), "line 4")
    assert source.notes == ["Kept 1 of 199 rows, by where= (--where)."]


@pytest.mark.parametrize("condition", ["n = 3", "n > 150 AND kind = 'a'", "n < 0"])
def test_parts_keep_the_rows_that_the_whole_does(saved, monkeypatch, engine, condition):
    monkeypatch.setattr("orebody.distributed.data.table.part_bytes", lambda: 1000)
    path, options = saved(TEXT), ReadOptions(where=condition)
    table, whole = open_parts(path, options), open_table(path, options)
    assert len(table.parts) > 3
    assert pl.concat(table.parts.collect(type(whole).columns)).rows() == whole.columns().rows()
    assert (table.height, table.notes) == (whole.height, whole.notes)


@pytest.mark.parametrize(
    ("condition", "message"),
    [("m > 1", "no column 'm'"), ("n >", "cannot be used"), ("kind > 1", "cannot be used")],
)
def test_a_faulty_condition_is_explained(saved, condition, message):
    with pytest.raises(ob.InputError, match=message):
        ob.read_table(saved(TEXT), where=condition)


def test_commands_never_ignore_a_condition(saved, command):
    done = command("regress", saved(TEXT), "--target", "n", "--where", "kind = 'a'", "--json")
    assert len(json.loads(done.out)["rows"]) == 99
    lines = saved("tea,jam\nbun\n")
    assert "--where" in command("rules", lines, "--layout", "baskets", "--where", "x = 1").err
