import gzip

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import orebody as ob
from orebody.association.baskets.files.layouts import is_basket_file
from orebody.tables.options import ReadOptions

NUMBERS = st.integers(-3, 9) | st.sampled_from([2**40, -(2**63), 2**63 - 1])
WORDS = st.sampled_from(["", " ", "a", "A", "a ", "é", "10", "9", "z\0"])


@given(st.lists(st.lists(NUMBERS)) | st.lists(st.lists(WORDS)))
def test_lists_become_sorted_sets(baskets):
    data = ob.Transactions.from_lists(baskets)
    assert data.to_lists() == [sorted(set(basket)) for basket in baskets]
    assert data.items == sorted(set().union(*baskets))
    assert data.item_counts.tolist() == [sum(i in b for b in baskets) for i in data.items]


def test_a_late_text_item_among_many_numbers():
    baskets = [[row, row + 1] for row in range(30_000)]
    assert ob.Transactions.from_lists(baskets).to_lists() == baskets
    assert ob.Transactions.from_lists([*baskets, ["x", 5]]).matching(5) == [4, 5, 30_000]


def test_any_iterable_is_a_basket():
    baskets = ({2, 1}, (3,), np.array([1, 3]), iter([2]), range(2))
    assert ob.Transactions.from_lists(iter(baskets)).to_lists() == [
        [1, 2],
        [3],
        [1, 3],
        [2],
        [0, 1],
    ]
    for column in (pl.Series([["b", "a"], []]), pd.Series([["b", "a"], []])):
        assert ob.Transactions.from_lists(column).to_lists() == [["a", "b"], []]


@pytest.mark.parametrize("basket", [[2, "a", 2**70], ["a", 2, 2**70]])
def test_numbers_and_text_may_mix(basket):
    assert ob.Transactions.from_lists([basket]).items == [2, 2**70, "a"]


@pytest.mark.parametrize(
    ("baskets", "message"),
    [
        (["bread", "milk"], "Basket 0 is 'bread', not a list"),
        ([[1], None], "Basket 1 is None"),
        ([[1, 1.5]], "1.5 is of type float"),
        ([["a", None]], "None"),
        ([["a", float("nan")]], "nan"),
        ([["a", b"b"]], "bytes"),
        ([[["a"]]], "list"),
        ([[1, "1"]], "both as a number and as text"),
        (pd.DataFrame({"a": [1]}), "from_onehot"),
        (np.ones((2, 2), bool), "from_onehot"),
        (5, "list of baskets"),
    ],
)
def test_bad_lists_are_refused(baskets, message):
    with pytest.raises(ob.InputError, match=message):
        ob.Transactions.from_lists(baskets)


def test_a_quantity_of_minus_one_is_a_return_even_among_bulk_orders(tmp_path):
    path = tmp_path / "orders.csv"
    lines = [f"{n},tea,{10 + n}" for n in range(30)]
    path.write_text("\n".join(["invoice,item,quantity", *lines, "0,jam,-1"]))
    data = ob.Transactions.from_long(path, "invoice", "item", "quantity")
    assert data.to_lists() == [["tea"]] * 30
    assert data.notes == ["Left out 1 row for a quantity of zero or less (quantity)."]


def test_returns_and_blank_items_are_left_out_and_noted(tmp_path):
    path = tmp_path / "orders.csv"
    path.write_text("invoice,item,quantity\n1,tea,2\n1,jam,1\n2,tea,1\n2,jam,-1\n2,,4\n3,tea,0\n")
    data = ob.Transactions.from_long(path, "Invoice", "item", "quantity")
    assert data.to_lists() == [["jam", "tea"], ["tea"]]
    assert data.matching(["tea"]) == [1, 2]
    assert data.notes == [
        "Left out 1 row for having no item (item).",
        "Left out 2 rows for a quantity of zero or less (quantity).",
    ]


@given(st.lists(st.tuples(st.sampled_from(["x", "X", None]), st.integers(0, 2), st.integers(0, 4))))
def test_long_rows_group_by_several_columns_in_any_order(rows):
    expected = {}
    for member, day, item in rows:
        if member is not None:
            expected.setdefault((member, day), set()).add(item)
    schema = {"member": pl.String, "day": pl.Int64, "item": pl.Int64}
    data = ob.Transactions.from_long(
        pl.DataFrame(rows, schema, orient="row"), ["member", "day"], "item"
    )
    assert data.to_lists() == [sorted(items) for items in expected.values()]
    assert data.matching([1, 2]) == [key for key, items in expected.items() if {1, 2} <= items]


def test_spellings_merge_unless_text_is_exact():
    table = pl.DataFrame({"id": [1, 2, 3], "item": ["Tea", "Tea", " tea"]})
    merged = ob.Transactions.from_long(table, "id", "item")
    assert merged.items == ["Tea"]
    assert merged.matching("TEA") == [1, 2, 3]
    assert "merged" in merged.notes[0]
    assert ob.Transactions.from_long(table, "id", "item", exact_text=True).items == [" tea", "Tea"]


def test_codes_stay_as_written(tmp_path):
    path = tmp_path / "orders.csv"
    path.write_text("id,item\n01,00123\n1,123\n1,7\n")
    data = ob.Transactions.from_long(path, "id", "item")
    assert data.to_lists() == [["00123"], ["123", "7"]]
    assert data.matching(123) == ["1"]
    assert data.matching("unknown") == []


def test_one_hot_counts_and_gaps():
    table = pl.DataFrame({"b": [1, None, 3, -1], "a": [2, 1, float("nan"), 0]}, strict=False)
    matrix = table.to_numpy()
    for form in (table, table.to_pandas(), table.to_arrow()):
        assert ob.Transactions.from_onehot(form).to_lists() == [["a", "b"], ["a"], ["b"], []]
    for form in (matrix, matrix > 0, matrix.tolist(), sparse.coo_array(matrix)):
        assert ob.Transactions.from_onehot(form).to_lists() == [[0, 1], [1], [0], []]
        assert ob.Transactions.from_onehot(form, items=["b", "a"]).matching("a") == [0, 1]


def test_one_hot_text_is_refused_unless_it_is_the_id():
    table = pl.DataFrame({"who": ["ann", "bob"], "tea": [False, True]})
    with pytest.raises(ob.InputError, match=r"'who'.*from_table"):
        ob.Transactions.from_onehot(table)
    assert ob.Transactions.from_onehot(table, transaction="who").matching("tea") == ["bob"]


@pytest.mark.parametrize(
    ("name", "text", "baskets"),
    [
        ("a.dat", "3 1  1 \r\n\r\n2\t10", [[1, 3], [2, 10]]),
        ("a.txt", "3 1\n2\n", [[1, 3], [2]]),
        ("a.dat", "7 007\nb B\n", [["007", "7"], ["B", "b"]]),
        ("a.dat", "", []),
        ("a.csv", 'tea,"salt, coarse"\nTea,,\ntea\n', [["salt, coarse", "tea"], ["tea"], ["tea"]]),
        ("a.csv", "whole milk\nrye bread\n", [["whole milk"], ["rye bread"]]),
        ("a.csv", "1, 2\n10\n", [[1, 2], [10]]),
    ],
)
def test_basket_files(tmp_path, name, text, baskets):
    (tmp_path / name).write_bytes(text.encode())
    (tmp_path / f"{name}.gz").write_bytes(gzip.compress(text.encode()))
    assert ob.Transactions.read(tmp_path / name).to_lists() == baskets
    assert ob.Transactions.read(tmp_path / f"{name}.gz").to_lists() == baskets


@pytest.mark.parametrize("name", ["spmf.txt", "spmf.dat"])
def test_spmf_comments_and_item_names_are_not_baskets(name, tmp_path):
    (tmp_path / name).write_text("@CONVERTED_FROM_TEXT\n@ITEM=1=tea, green\n1 2\n% a remark\n1\n")
    data = ob.Transactions.read(tmp_path / name)
    assert len(data) == 2 and data.matching([1, 2]) == [0] and "3 lines" in data.notes[0]


def test_hashtags_are_items(tmp_path):
    (tmp_path / "tags.dat").write_text("#sale #new\n#sale\n")
    assert ob.Transactions.read(tmp_path / "tags.dat").matching(["#sale"]) == [0, 1]


@pytest.mark.parametrize("size", [15, 16, 17, 127, 128, 129, 400])
def test_baskets_of_any_length_are_sorted_and_lose_their_repeats(size):
    rng = np.random.default_rng(size)
    once = [rng.permutation(500)[:size].tolist() for _ in range(3)]
    baskets = [once[0], sorted(once[1]), [], once[2] + once[2][:5]]
    assert ob.Transactions.from_lists(baskets).to_lists() == [sorted({*b}) for b in baskets]


@pytest.mark.parametrize(
    ("offsets", "codes"),
    [([0, 2], [0, 2]), ([0, 1], [-1]), ([0, 3], [0]), ([0, 9, 1], [0]), ([], [])],
)
def test_misshapen_arrays_are_refused(offsets, codes):
    vocabulary = ob.Transactions.from_lists([["a", "b"]]).vocabulary
    with pytest.raises(ob.InputError, match="offsets"):
        ob.Transactions(np.array(offsets), np.array(codes), vocabulary)


@pytest.mark.parametrize("shape", [(0, 3), (3, 0), (1, 64), (7, 65), (9000, 70), (3, 200_000)])
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, lambda cells: cells[::-1, ::2]])
def test_matrices_of_any_shape_and_layout(shape, form):
    matrix = form(np.random.default_rng(0).random(shape) < 0.05)
    expected = [np.flatnonzero(row).tolist() for row in matrix]
    for cells in (matrix, matrix * 2.5, sparse.csc_array(matrix)):
        assert ob.Transactions.from_onehot(cells).to_lists() == expected


def test_a_pandas_frame_of_one_type_reads_as_any_other_does():
    frame = pd.DataFrame([[1, np.nan, -1, 2], [0, 3, 1, 0]], columns=["b", 7, "b", ""], dtype=float)
    whole, by_column = map(ob.Transactions.from_onehot, (frame, frame.astype({7: "Float64"})))
    assert whole.to_lists() == by_column.to_lists() == [["b", "column_4"], ["7", "b_2"]]
    assert whole.notes == by_column.notes != []


@given(st.text("0019 \t\n", max_size=40), st.sampled_from(["\n", "\r\n"]))
def test_a_fimi_file_is_its_lines_split_at_spaces(tmp_path_factory, text, newline):
    path = tmp_path_factory.getbasetemp() / "numbers.dat"
    path.write_bytes(text.replace("\n", newline).encode())
    lines = [line.split() for line in text.splitlines() if line.strip()]
    data = ob.Transactions.read(path)
    assert [set(map(str, basket)) for basket in data.to_lists()] == list(map(set, lines))
    if all(word == str(int(word)) and int(word) < 2**63 for word in text.split()):
        assert all(type(item) is int for item in data.items)


@pytest.mark.parametrize(
    ("line", "expected"), [("{0},tea\njam,{0},tea\n", True), ("{0},2.5\n", False)]
)
def test_the_first_lines_settle_a_layout(tmp_path, line, expected):
    text = "tea,jam\n" + "".join(map(line.format, range(100_000)))
    (path := tmp_path / "cut short.csv.gz").write_bytes(gzip.compress(text.encode(), 1)[:-100])
    assert is_basket_file(path, ReadOptions()) == expected
