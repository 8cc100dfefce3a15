import dask.array as da
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import orebody as ob
from tests.distributed.parted import write_parts


def assert_same_baskets(parts, whole):
    assert (len(parts), parts.items, parts.origin.form) == (
        len(whole),
        whole.items,
        whole.origin.form,
    )
    assert parts.matching(whole.items[0]) == whole.matching(whole.items[0])
    expected = ob.frequent_itemsets(whole, min_count=2)
    assert max(expected.lengths) > 1
    assert_frame_equal(ob.frequent_itemsets(parts, min_count=2).to_polars(), expected.to_polars())


@pytest.mark.parametrize(
    "texts",
    [
        ["1 2\n\n3 1 2\n", "2 3\n1 02\n"],
        ["1\n2\n", "1;2\n2;1;tea\n"],
        ["Tea,jam\n", 'tea,Jam ,"nuts, raw"\ntea,"nuts, raw",jam\n'],
    ],
)
def test_basket_files_are_read_as_their_join(tmp_path, texts, engine):
    for name, text in {"all": "".join(texts), "part-0": texts[0], "part-1": texts[1]}.items():
        (tmp_path / f"{name}.txt").write_text(text)
    paths = tmp_path / "part-*.txt", tmp_path / "all.txt"
    assert_same_baskets(*map(ob.Transactions.read, paths))


@pytest.mark.parametrize("words", [["1", "2", "33", "4"], ["tea", '"two\nlines"', "jam", "ham"]])
def test_a_large_basket_file_is_cut_between_baskets(tmp_path, monkeypatch, words):
    rng, separator = np.random.default_rng(0), " " if words[0] == "1" else ","
    lines = (separator.join(rng.choice(words, 3)) for _ in range(45_000))
    (path := tmp_path / "big.txt").write_text("\n".join(lines))
    whole = ob.Transactions.read(path)
    monkeypatch.setenv("OREBODY_MEMORY_MB", "1")
    parts = ob.Transactions.read(path)
    assert len(parts.lists.parts) > 10
    assert_same_baskets(parts, whole)


def test_onehot_tables_and_matrices_in_parts(tmp_path, engine):
    flags = np.random.default_rng(0).random((60, 5)) < 0.5
    names = list("edcba")
    lazy = da.from_array(flags, chunks=(25, 2))
    assert_same_baskets(*(ob.Transactions.from_onehot(x, items=names) for x in (lazy, flags)))
    ids = [*map(str, range(59)), "last"]
    frame = pl.DataFrame(flags.astype(int), names).with_columns(id=pl.Series(ids))
    paths = write_parts(frame, tmp_path)[::-1]
    assert_same_baskets(*(ob.Transactions.from_onehot(path, transaction="id") for path in paths))


@pytest.fixture
def people(tmp_path):
    rng, n = np.random.default_rng(0), 600
    frame = pl.DataFrame(
        {
            "id": range(n),
            "age": np.sort(rng.integers(18, 80, n)),
            "pay": rng.lognormal(size=n).round(3),
            "town": np.sort(rng.choice(["Ayr", "ayr ", "Bath", "Cork"], n)),
            "remark": [f"said {i}" for i in range(n)],
        }
    )
    return write_parts(frame.with_columns(pay=pl.when(pl.col("id") > 40).then("pay")), tmp_path)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"bins": 3, "binning": "kmeans", "merge_intervals": True},
        {"bins": {"age": [20, 40, 79], "pay": 3}, "binning": "width", "exclude": "town"},
    ],
)
def test_an_ordinary_table_gets_the_bins_of_the_whole(people, options, engine):
    whole, parts = (ob.Transactions.from_table(path, **options) for path in people)
    assert parts.notes == whole.notes
    assert_same_baskets(parts, whole)


def test_too_many_values_to_bin_are_refused_unless_edges_are_given(people, monkeypatch):
    monkeypatch.setattr("orebody.association.baskets.ordinary_table._LEAST_VALUES", 100)
    monkeypatch.setattr("orebody.association.baskets.ordinary_table._BYTES_A_VALUE", 10**15)
    with pytest.raises(ob.LimitError, match=r"'pay' has more than 100 different values.*edges"):
        ob.Transactions.from_table(people[1])
    whole, parts = (ob.Transactions.from_table(path, {"pay": [1, 2]}) for path in people)
    assert parts.notes == whole.notes
    assert_same_baskets(parts, whole)


@pytest.mark.parametrize(
    "words",
    [
        "itemsets --transaction user --item item --kind closed",
        "rules --transaction user --item item --describe name --min-support 0.05",
        "itemsets --columns item,day --min-count 5",
        "sequences --sequence user --time day --item item --max-gap 2 --min-support 0.05",
    ],
)
def test_the_commands_print_and_write_the_same_for_parts(tmp_path, command, cluster, words):
    rng, n = np.random.default_rng(0), 900
    frame = pl.DataFrame({"user": rng.integers(150, size=n), "day": rng.integers(9, size=n)})
    frame = frame.with_columns(item=np.sort(rng.choice(list("abcdefg"), n)))
    whole, parts = write_parts(frame.with_columns(name=pl.col("item") + "pple"), tmp_path)
    name, *options = words.split()
    shown = []
    for given in ([whole], [parts], [parts, "--scheduler", cluster.scheduler_address]):
        ran = command(name, *given, *options, "--out", tmp_path / "out.csv")
        shown.append((ran.status, ran.out.partition("\n")[2], (tmp_path / "out.csv").read_text()))
    assert shown[0] == shown[1] == shown[2]
    assert shown[0][0] == 0


def test_the_commands_guess_layouts_and_columns_of_parts(tmp_path, command):
    (tmp_path / "a.dat").write_text("1 2\n2 3\n")
    (tmp_path / "b.dat").write_text("1 2 3\n")
    assert "3 baskets" in command("itemsets", tmp_path / "*.dat").out
    assert "SPMF" in command("sequences", tmp_path / "*.dat").err
    orders = pl.DataFrame({"order": np.arange(400) // 4, "product": list("abcde") * 80})
    _, parts = write_parts(orders, tmp_path)
    assert "--transaction order --item product" in command("rules", parts).err


def test_rules_recommend_for_a_large_basket_file_in_parts(tmp_path, command, monkeypatch):
    rng = np.random.default_rng(0)
    lines = (" ".join(map(str, rng.geometric(0.3, 3) + 1000)) for _ in range(20_000))
    (path := tmp_path / "big.dat").write_text("\n".join(lines))
    rules = ob.association_rules(ob.Transactions.read(path), 0.02, min_confidence=0.3)
    rules.save(tmp_path / "rules")
    expected = rules.recommendations(path)
    monkeypatch.setenv("OREBODY_MEMORY_MB", "1")
    assert command("apply", tmp_path / "rules", path, "--out", tmp_path / "*.parquet").status == 0
    assert len(list(tmp_path.glob("*.parquet"))) > 5
    assert_frame_equal(pl.read_parquet(tmp_path / "*.parquet"), expected)
    with pytest.raises(ob.InputError, match="orebody apply"):
        rules.recommend(path)
    assert_frame_equal(rules.recount(path).to_polars(), rules.to_polars())
