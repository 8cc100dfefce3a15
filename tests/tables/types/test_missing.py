from datetime import date

import numpy as np
import polars as pl
import pytest

import orebody as ob
from orebody.distributed.data import table as in_parts
from orebody.tables.options import ReadOptions
from orebody.tables.source import open_table
from orebody.tables.types.column_format import ColumnFormat

AGES = [18 + n * 7 % 53 for n in range(40)]


MARKERS = ".. ... : x * n.v. (D) k.A. withheld #SPILL! -999 -9999.0 999 9999 -99 -888 998 -32768"


@pytest.mark.parametrize("marker", ["not asked", *MARKERS.split()])
def test_a_marker_or_sentinel_among_numbers_is_missing(saved, marker):
    source = open_table(saved("k,x\n" + "".join(f"a,{x}\n" for x in [marker, *AGES, marker])))
    assert source.column("x").to_list() == [None, *AGES, None]
    assert "read as missing" in source.notes[-1]


@pytest.mark.parametrize(
    "numbers",
    [[*AGES, 99], [*range(-1200, 900, 67), -999], [9, 19, 49, 99, 149, 29, 39, 59, 999], [1, -999]],
)
def test_nines_in_their_range_are_numbers(column, numbers):
    assert column(numbers) == numbers


def test_several_codes_and_a_column_of_mostly_markers(column):
    assert column([*AGES, -999, -998, "x", "F"]) == [*AGES, None, None, None, None]
    assert column(["x", "x", *(cell for age in AGES for cell in (age, "x", "x"))])[2::3] == AGES


@pytest.mark.parametrize("far", ["9999-12-31", "0001-01-01", "1900-01-01"])
def test_the_ends_of_calendars_are_missing(column, far):
    assert column(["2021-03-04", far]) == [date(2021, 3, 4), None]
    assert column(["1901-03-04", "1900-01-01"])[1] == date(1900, 1, 1)


def test_missing_names_further_values_or_none(column):
    assert column([*AGES, -1, "off", "on"], missing=[-1, "off", "on"]) == [*AGES, None, None, None]
    assert column(["red", "other"], missing="other") == ["red", None]
    assert column([*AGES, -999], missing=[]) == [*AGES, -999]
    assert column(["NULL", "red"], missing=[]) == ["NULL", "red"]


@pytest.mark.parametrize("marker", ["NULL", "NA", "?", "\\N", "#REF!"])
def test_a_marker_is_no_id_and_no_item(saved, marker):
    path = saved(f"order,item\n1,tea\n1,jam\n2,{marker}\n2,tea\n{marker},pen\n{marker},ink\n")
    found = ob.frequent_itemsets(ob.Transactions.from_long(path, "order", "item"), min_count=1)
    assert set().union(*found.to_dict()) == {"tea", "jam"}
    assert open_table(path, ReadOptions(missing=())).text("item")[2] == marker


def test_stored_files_have_sentinels_and_frames_are_taken_as_they_are(tmp_path):
    frame = pl.DataFrame({"x": [*AGES, -999]})
    frame.write_parquet(tmp_path / "t.parquet")
    with pytest.warns(ob.OrebodyWarning, match="-999"):
        assert ob.read_table(tmp_path / "t.parquet")["x"][-1] is None
    assert open_table(frame).column("x")[-1] == -999


def test_a_model_remembers_sentinels_unless_it_is_of_format_1(saved):
    content = "k,x\n" + "".join(f"a,{x}\n" for x in [-999, *AGES])
    format = open_table(saved(content)).format("x").to_json()
    assert open_table(saved("k,x\na,-999\n")).column("x", format)[0] is None
    assert open_table(saved(content)).column("x", {"type": "integer"})[0] == -999
    old = ColumnFormat.from_json({"type": "integer", "unit": "%"})
    assert open_table(saved("k,x\na,5%\n")).column("x", old)[0] == 5


@pytest.mark.parametrize(("late", "n_missing"), [(30, 1), (-600, 0)])
def test_parts_agree_with_the_whole_on_a_sentinel(saved, monkeypatch, late, n_missing):
    monkeypatch.setattr(in_parts, "part_bytes", lambda: 3000)
    monkeypatch.setattr(in_parts, "_SCHEMA_ROWS", 10)
    numbers = [*AGES * 9, -999, *AGES * 50, late, *AGES]
    path = saved("k,x\n" + "".join(f"a,{x}\n" for x in numbers))
    parts = in_parts.open_parts(path).parts.collect(lambda part: part.column("x"))
    assert pl.concat(parts).null_count() == open_table(path).column("x").null_count() == n_missing


@pytest.mark.parametrize("codes", [["-99", "-98", "-97"], ["1e+30"], ["#¡DIV/0!"]])
def test_further_codes_among_numbers(read, codes):
    cells = [*map(str, range(20, 40)), *codes, *codes]
    assert read("n\n" + "\n".join(cells))["n"] == [*range(20, 40), *[None] * 2 * len(codes)]


@pytest.mark.parametrize(
    "values",
    [
        [*range(100, 1300, 100), 999, -999],
        [*(n + 0.99 for n in range(5, 25)), 999.99],
        [*range(40, 200, 10), 450, 800, 1900, 9999],
    ],
    ids=["refund", "price", "long tail"],
)
def test_nines_that_belong_to_their_column_stay(read, values):
    assert read("n\n" + "\n".join(map(str, values)))["n"] == values


@pytest.mark.parametrize("marker", ["None", "-", " NULL ", "(blank)"])
def test_any_marker_among_numbered_ids_is_no_id(saved, marker):
    path = saved(f"order,item\nA1,tea\nA1,jam\nA2,tea\n{marker},pen\n")
    assert open_table(path).text("order").to_list() == ["A1", "A1", "A2", None]


@pytest.mark.parametrize(
    ("values", "count"),
    [
        (AGES, 1),
        ([3, 4, 2, 5, 4, 1, 3, 4] * 5, 3),
        ([*range(300)], 200),
        ([n / 40 for n in range(40)], 4),
    ],
    ids=["ages", "ratings", "days since", "shares"],
)
def test_minus_one_is_missing_where_no_scale_leads_down_to_it(column, values, count):
    assert column([*values, *[-1] * count]) == [*values, *[None] * count]


@pytest.mark.parametrize(
    ("values", "is_noted"),
    [
        ([-1, 1] * 20, False),
        ([-1, 0, 1] * 20, False),
        ([*AGES, -1, -1, -1, -0.5], False),
        ([-1, 0, 1, 2, 3] * 20, True),
        ([-1, *[1] * 9, 2, 2, 3, 6, 12] * 5, True),
        ([-1, -1, 0, 0, 0, *range(1, 30)], True),
    ],
    ids=["labels", "signs", "other negatives", "floors", "returns", "temperatures"],
)
def test_minus_one_is_a_value_where_a_scale_may_hold_it(saved, values, is_noted):
    source = open_table(saved("x\n" + "\n".join(map(str, values))))
    assert source.column("x").to_list() == values
    assert any("-1 was kept" in note for note in source.notes) == is_noted


@pytest.mark.parametrize("order", [1, -1])
def test_numbers_and_amounts_each_read_minus_one_their_own_way(saved, order):
    source = open_table(saved("x\n" + "\n".join(map(str, [*AGES, -1]))))
    for read, last in [(source.as_numbers, None), (source.as_amounts, -1)][::order]:
        assert read("x")[-1] == last


def test_a_model_reads_minus_one_as_it_was_fitted(saved, monkeypatch):
    monkeypatch.setattr(in_parts, "part_bytes", lambda: 300)
    path = saved("k,x\n" + "".join(f"a,{x}\n" for x in [-1, *AGES] * 5))
    as_code, as_value = open_table(path).format("x"), ColumnFormat("integer")
    assert open_table(saved("k,x\na,-1\n", "new.csv")).column("x", as_code)[0] is None
    for source in open_table(path), in_parts.open_parts(path).take(np.arange(9)):
        assert source.column("x", as_value)[0] == -1
        assert source.as_numbers("x")[0] is None
