import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

import orebody as ob


def test_categories_and_numbers_become_items_and_gaps_give_none():
    table = pd.DataFrame({"sex": ["F", " f", "M", None, "F"], "age": [30, 39.5, np.nan, 40, 25]})
    data = ob.Transactions.from_table(table, bins={"AGE": [20, 30, 40, 50]})
    assert data.to_lists() == [
        ["age=[30, 40)", "sex=F"],
        ["age=[30, 40)", "sex=F"],
        ["sex=M"],
        ["age=[40, 50)"],
        ["age=[20, 30)", "sex=F"],
    ]
    assert any("merged" in note for note in data.notes)


@pytest.mark.parametrize(
    ("binning", "expected"),
    [
        ("quantile", ["x=0", "x=5", "x=9"]),
        ("width", ["x=[0, 2.25)", "x=[4.5, 6.75)", "x=[6.75, 9]"]),
    ],
)
def test_each_row_of_a_mostly_constant_column_gets_one_item(binning, expected):
    data = ob.Transactions.from_table(pl.DataFrame({"x": [0] * 8 + [5, 9]}), 4, binning)
    assert data.to_lists() == [[expected[0]]] * 8 + [[expected[1]], [expected[2]]]
    assert data.items == expected


def test_a_float32_value_on_an_edge_stays_above_it():
    table = pl.DataFrame({"x": pl.Series([0.7, 0.2], dtype=pl.Float32)})
    data = ob.Transactions.from_table(table, bins={"x": [0, 0.7, 1]})
    assert data.to_lists() == [["x=[0.7, 1)"], ["x=[0, 0.7)"]]


def test_ids_free_text_and_timestamps_are_left_out_unless_named():
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(day) for day in range(60)]
    table = pl.DataFrame(
        {"customer_id": range(60), "remark": [f"note {n}" for n in range(60)], "day": days}
    ).with_columns(plan=pl.lit("basic"), spare=pl.lit(None, pl.Float64))
    data = ob.Transactions.from_table(table)
    assert data.items == ["plan=basic"]
    assert [note.split("'")[1] for note in data.notes] == ["customer_id", "remark", "day", "spare"]
    assert len(ob.Transactions.from_table(table, columns=["remark"]).items) == 60
    with pytest.raises(ob.InputError, match="No column gives any item"):
        ob.Transactions.from_table(table, exclude=["plan"])


def test_merged_intervals_give_a_row_every_run_around_its_value():
    table = pl.DataFrame({"x": [0.5, 1.5, 2.5]})
    data = ob.Transactions.from_table(table, {"x": [0, 1, 2, 3]}, merge_intervals=True)
    assert data.to_lists() == [
        ["x=[0, 1)", "x=[0, 2)"],
        ["x=[0, 2)", "x=[1, 2)", "x=[1, 3)"],
        ["x=[1, 3)", "x=[2, 3)"],
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bins": 0}, "bins=0"),
        ({"bins": 10**6}, "1,000"),
        ({"bins": [1, 2]}, "names no column"),
        ({"bins": {"agee": 3}}, "Did you mean 'age'"),
        ({"bins": {"sex": [0, 1]}}, "'sex'"),
        ({"binning": "kmean"}, "Did you mean 'kmeans'"),
        ({"bins": 60, "merge_intervals": True}, "at most 50"),
    ],
)
def test_senseless_bins_are_refused(options, message):
    table = pl.DataFrame({"age": range(100), "sex": ["F", "M"] * 50})
    with pytest.raises(ob.InputError, match=message):
        ob.Transactions.from_table(table, **options)


def test_two_columns_may_not_give_the_same_item():
    with pytest.raises(ob.InputError, match="a=b=c"):
        ob.Transactions.from_table(pl.DataFrame({"a": ["b=c"], "a=b": ["c"]}))
