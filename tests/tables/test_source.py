from datetime import date, datetime, timedelta
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import orebody as ob
from orebody.columns.likely_columns import likely_columns
from orebody.tables.source import open_table


@pytest.mark.parametrize("make", [pl.DataFrame, pl.LazyFrame, pd.DataFrame, pa.table, dict])
def test_any_frame(make):
    source = open_table(make({"id": [17850.0, float("nan")], "zip": ["123", " "]}))
    assert source.columns().to_dict(as_series=False) == {"id": [17850, None], "zip": ["123", None]}
    assert source.text("id").to_list() == ["17850", None]
    assert source.as_numbers("zip").to_list() == [123, None]
    assert open_table(source) is source


def test_awkward_pandas_columns():
    frame = pd.DataFrame(
        {
            0: [71053, "85123A", None],
            "big": pd.array([2**53 + 1, None, 1], dtype="Int64"),
            "band": pd.cut([1, 5, float("nan")], [0, 2, 9]),
            "month": pd.period_range("2024-01", periods=3, freq="M"),
            "sparse": pd.arrays.SparseArray([True, False, False]),
            "money": [Decimal("1.50"), None, Decimal(2)],
            "mixed": pd.Series([1, 2.5, pd.NA], dtype=object),
        }
    )
    before = frame.copy()
    assert open_table(frame).columns().to_dict(as_series=False) == {
        "0": ["71053", "85123A", None],
        "big": [2**53 + 1, None, 1],
        "band": ["(0, 2]", "(2, 9]", None],
        "month": [datetime(2024, month, 1) for month in (1, 2, 3)],
        "sparse": [True, False, False],
        "money": [1.5, None, 2],
        "mixed": [1, 2.5, None],
    }
    pd.testing.assert_frame_equal(frame, before)


def test_times_stored_as_text():
    zoned = ["2024-03-31T01:30+01:00", "2024-03-31T03:15+02:00"]
    source = open_table(pl.DataFrame({"at": zoned, "step": ["01", "02"], "word": ["a", "b"]}))
    assert source.as_times("at").diff()[1] == timedelta(minutes=45)
    assert source.as_times("step").to_list() == [1, 2]
    with pytest.raises(ob.InputError, match=r"'word' holds 'a' \(row 0\)"):
        source.as_times("word")


def test_python_times_with_and_without_zones():
    zoned = [pd.Timestamp("2024-03-31T01:30+01:00"), pd.Timestamp("2024-03-31T03:15+02:00")]
    mixed = [zoned[0], pd.Timestamp("2024-03-31T03:15")]
    source = open_table(pd.DataFrame({"zoned": zoned, "mixed": mixed}, dtype=object))
    assert source.as_times("zoned").diff()[1] == timedelta(minutes=45)
    with pytest.raises(ob.InputError, match="time zone"):
        source.as_times("mixed")


def test_what_is_no_table():
    with pytest.raises(ob.InputError, match="not int"):
        open_table(3)


def test_names_in_any_case():
    source = open_table({"Price": [1], "a b": [2], "A B": [3]})
    assert (source.resolve(" PRICE"), source.resolve("a b")) == ("Price", "a b")
    with pytest.raises(ob.InputError, match="Did you mean 'Price'"):
        source.resolve("prise")
    with pytest.raises(ob.InputError, match="'a b' or 'A B'"):
        source.resolve("A b")


def test_new_columns_never_replace_the_input(saved):
    source = open_table(saved("Cluster;cluster_2;x\n007;NA;1,50\n"))
    joined = source.with_columns(pl.DataFrame({"cluster": [4], "name": ["Loyal"]}))
    assert joined.columns == ["Cluster", "cluster_2", "x", "cluster_3", "name"]
    assert joined.row(0) == ("007", "NA", "1,50", 4, "Loyal")


def test_cells_get_types_on_the_way_out_only_if_nothing_is_lost(saved):
    source = open_table(saved("a,b,c,d,e,f\n7,2,1.50,007,2024-04-03,03/04/2024\n,2.5,2,1,,\n"))
    joined = source.with_columns(pl.DataFrame({"k": [0, 1]}), typed=True)
    assert joined.row(0) == (7, 2.0, "1.50", "007", date(2024, 4, 3), "03/04/2024", 0)


def test_amounts_stored_as_text_are_numbers():
    amounts = [n + 0.25 for n in range(20)]
    source = open_table({"plain": list(map(str, amounts)), "money": [f"${n}" for n in amounts]})
    assert source.columns().rows() == [(n, n) for n in amounts]


def test_likely_columns_without_telling_names():
    source = open_table(
        {"a": [1.5, 2, 3, 1.5, 2, 3], "b": [7, 7, 8, 8, 9, 9], "c": list("xyxzyx"), "d": ["UK"] * 6}
    )
    assert likely_columns(source) == ("b", "b", "c", None, None)


def test_codes_that_a_spreadsheet_rounded_are_noted(saved):
    source = open_table(saved("order,item\n4.00638E+12,tea\n"))
    assert source.text("order").to_list() == ["4.00638E+12"]
    assert "as a spreadsheet rounds them" in source.notes[0]


def test_json_lines(saved):
    lines = ['{"code": "123", "on": "2024-04-03", "n": 1}'] * 300 + ['{"n": 1.5, "late": true}']
    for text in ("\n".join(lines), f"[{','.join(lines)}]", "\n".join([*lines, '{"n": NaN}'])):
        table = ob.read_table(saved(text, "rows.jsonl"))
        assert table.row(0) == ("123", date(2024, 4, 3), 1, None)
        assert table.row(300) == (None, None, 1.5, True)


@pytest.mark.parametrize(
    ("name", "transaction", "item", "time", "quantity"),
    [
        ("online_retail", "InvoiceNo", "Description", "InvoiceDate", "Quantity"),
        ("BreadBasket_DMS", "Transaction", "Item", "Date", None),
        ("Groceries_dataset", "Member_number", "itemDescription", "Date", None),
    ],
)
def test_likely_columns_of_real_exports(data_dir, name, transaction, item, time, quantity):
    likely = likely_columns(open_table(data_dir / "patterns" / f"{name}.csv.gz"))
    assert (likely.transaction, *likely[2:]) == (transaction, item, time, quantity)


def test_real_tables_match_pandas(data_dir):
    for path in sorted((data_dir / "tables").glob("*.csv")):
        ours, theirs = ob.read_table(path), pd.read_csv(path)
        assert ours.columns == list(theirs.columns)
        assert ours.null_count().row(0) == tuple(theirs.isna().sum())
        for name in theirs.select_dtypes("number"):
            assert ours[name].drop_nulls().to_list() == theirs[name].dropna().tolist()
    assert ob.read_table(data_dir / "tables" / "letter-recognition.data.gz").shape == (20_000, 17)


@pytest.mark.parametrize(
    ("line", "name", "last"),
    [
        ('{"n": 2, "s": "b"}', "n", 2),
        ('{"n": 2.5}', "n", 2.5),
        ('{"n": "007"}', "n", "007"),
        ('{"s": 3}', "s", "3"),
        ('{"new": true}', "new", True),
    ],
)
def test_a_late_json_line_is_read_as_an_early_one_is(read, line, name, last):
    table = read('{"n": 1, "s": "a"}\n' * 3000 + line)
    assert (len(table[name]), table[name][-1]) == (3001, last)
