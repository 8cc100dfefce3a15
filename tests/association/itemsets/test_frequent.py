import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import orebody as ob
from orebody.association.itemsets.depth_first import eclat, fpgrowth
from orebody.association.itemsets.mining import Request, mine
from tests.naive import itemsets as naive

ALGORITHMS = ["auto", "eclat", "fpgrowth", "apriori", "brute"]
MINERS = ["eclat", "fpgrowth", "apriori"]
KINDS = ["all", "closed", "maximal"]
BASKETS = st.lists(st.lists(st.integers(0, 7), max_size=10), max_size=14)
TWINS = [range(40)] * 2


def rows(found):
    return found.to_polars().select("items", "count").rows()


def spelt(found):
    return {"".join(sorted(items)): count for items, count in found.to_dict().items()}


def skewed_baskets(n, n_items, size, seed=0):
    rng = np.random.default_rng(seed)
    weights = 1 / np.arange(2, n_items + 2)
    return rng.choice(n_items, (n, size), p=weights / weights.sum()).tolist()


@pytest.mark.parametrize("kind", KINDS)
@given(BASKETS, st.integers(1, 4))
def test_every_algorithm_follows_the_definition(kind, baskets, min_count):
    expected = naive.itemsets(baskets, min_count, kind)
    for algorithm in ALGORITHMS:
        found = ob.frequent_itemsets(baskets, min_count=min_count, kind=kind, algorithm=algorithm)
        assert rows(found) == naive.in_reading_order(expected)
        assert found.to_dict() == expected
        assert found.counts.tolist() == [count for _, count in rows(found)]


@pytest.mark.parametrize("kind", KINDS)
@given(BASKETS, st.integers(1, 3), st.integers(1, 4), st.integers(0, 4), st.data())
def test_limits_on_length_and_items_only_filter(kind, baskets, min_count, min_len, spread, data):
    items = data.draw(st.permutations(sorted(set().union(*baskets))))
    has, without = set(items[: data.draw(st.integers(0, 2))]), set(items[2:][::3])
    without = data.draw(st.sampled_from([without, set()]))
    expected = {
        found: count
        for found, count in naive.itemsets(baskets, min_count, kind).items()
        if min_len <= len(found) <= min_len + spread and has <= found and not without & found
    }
    for algorithm in ALGORITHMS:
        found = ob.frequent_itemsets(
            *(baskets, None, min_count, kind, algorithm, min_len, min_len + spread),
            has=has,
            without=without,
            max_results=max(1, len(expected)),
            explain=True,
        )
        assert rows(found) == naive.in_reading_order(expected)


@pytest.mark.parametrize("kind", KINDS)
@given(BASKETS, st.integers(1, 30), st.integers(1, 3), st.integers(1, 3))
def test_top_k_is_the_head_of_the_whole_result(kind, baskets, k, min_count, min_len):
    whole = naive.in_reading_order(naive.itemsets(baskets, min_count, kind))
    found = ob.frequent_itemsets(baskets, min_count=min_count, kind=kind, top_k=k, min_len=min_len)
    assert rows(found) == [row for row in whole if len(row[0]) >= min_len][:k]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("n", "n_items", "size"), [(7000, 14, 6), (6000, 1500, 5), (4000, 66, 8)])
def test_large_input_in_cramped_buffers_on_any_threads(monkeypatch, kind, n, n_items, size):
    monkeypatch.setattr(eclat, "_FIRST_ARENA", 64)
    monkeypatch.setattr(fpgrowth, "_FIRST_ARENA", 4)
    baskets = skewed_baskets(n, n_items, size)
    expected, data = naive.itemsets(baskets, 2, kind), ob.Transactions.from_lists(baskets)
    for algorithm in MINERS if kind == "all" else ["auto"]:
        first, *others = (
            ob.frequent_itemsets(data, min_count=2, kind=kind, algorithm=algorithm, n_jobs=n_jobs)
            for n_jobs in (1, 2, 8)
        )
        assert rows(first.sort()) == naive.in_reading_order(expected)
        assert all(other.to_polars().equals(first.to_polars()) for other in others)


@pytest.mark.parametrize("algorithm", ["eclat", "fpgrowth"])
def test_a_deep_search_with_no_shortcuts(algorithm):
    baskets = [set(range(18)) - {item} for item in range(18)]
    found = ob.frequent_itemsets(baskets, min_count=1, algorithm=algorithm)
    lists = found.to_polars()["items"]
    masks = np.add.reduceat(
        1 << lists.explode().to_numpy(), np.cumsum(found.lengths) - found.lengths
    )
    assert np.array_equal(np.sort(masks), np.arange(1, 2**18 - 1))
    assert (found.counts == 18 - found.lengths).all()
    falls = np.flatnonzero(np.diff(lists.explode().to_numpy()) < 0) + 1
    assert np.isin(falls, np.cumsum(found.lengths)).all()


@pytest.mark.parametrize("kind", KINDS)
def test_first_items_split_the_search(kind):
    baskets = skewed_baskets(200, 20, 6)
    data, found = ob.Transactions.from_lists(baskets), []
    for part in range(3):
        store, _ = mine(data, Request(3, kind, first_items=np.arange(part, 20, 3)))
        found += ob.Itemsets(store, data, 3).to_dict().items()
        assert store.n_rows
    assert len(found) == len(dict(found))
    assert dict(found) == naive.itemsets(baskets, 3, kind)


@pytest.mark.parametrize("algorithm", MINERS)
def test_many_alike_baskets(algorithm):
    baskets = skewed_baskets(12_000, 8, 5)
    found = ob.frequent_itemsets(baskets, min_count=50, algorithm=algorithm)
    assert found.to_dict() == naive.itemsets(baskets, 50)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_support_at_the_threshold_counts(algorithm):
    found = ob.frequent_itemsets([["a", "b"]] * 7 + [["c"]] * 43, 0.14, algorithm=algorithm)
    assert spelt(found) == {"a": 7, "b": 7, "ab": 7, "c": 43}


def test_repeats_count_once_and_empty_baskets_count():
    baskets = [["a", "a", "b"], ["a"], [], []]
    assert spelt(ob.frequent_itemsets(baskets, min_count=1)) == {"a": 2, "b": 1, "ab": 1}
    assert ob.frequent_itemsets(baskets, 0.5).to_polars().rows() == [(["a"], 2, 0.5)]


@pytest.mark.parametrize(
    ("baskets", "min_count", "kind", "expected"),
    [
        ("xa xb xab", 2, "all", "x a b ax bx"),
        ("xa xb xab", 2, "closed", "x ax bx"),
        ("xa xb xab", 2, "maximal", "ax bx"),
        ("abc abc ab cd cd c", 2, "closed", "c ab cd abc"),
        ("abc abc ab cd cd c", 2, "maximal", "cd abc"),
        ("AB BCD ABCD ABD ABCD", 2, "closed", "B AB BD ABD BCD ABCD"),
        ("AB BCD ABCD ABD ABCD", 2, "maximal", "ABCD"),
        ("AB BCD ABCD ABD ABCD", 3, "closed", "B AB BD ABD BCD"),
        ("AB BCD ABCD ABD ABCD", 3, "maximal", "ABD BCD"),
    ],
)
def test_known_answers(baskets, min_count, kind, expected):
    found = ob.frequent_itemsets(map(list, baskets.split()), min_count=min_count, kind=kind)
    assert list(spelt(found)) == expected.split()


@pytest.mark.parametrize("algorithm", MINERS)
def test_an_explosion_is_refused_with_the_ways_out(algorithm):
    with pytest.raises(ob.LimitError, match=r"50,000,000.*min_support.*max_len.*kind="):
        ob.frequent_itemsets(TWINS, min_count=2, algorithm=algorithm)
    for kind in ("closed", "maximal"):
        found = ob.frequent_itemsets(TWINS, min_count=2, kind=kind, algorithm=algorithm)
        assert rows(found) == [(list(range(40)), 2)]


@pytest.mark.parametrize("kind", ["closed", "maximal"])
def test_very_long_baskets(kind):
    evens, odds = list(range(0, 60_000, 2)), list(range(1, 60_000, 2))
    found = ob.frequent_itemsets([evens, [*odds, -1], evens, odds, [-1]], None, 2, kind)
    assert rows(found) == [([-1], 2), (evens, 2), (odds, 2)]


def test_limits_are_pushed_into_the_search():
    assert len(ob.frequent_itemsets(TWINS, min_count=2, max_len=2)) == 40 + math.comb(40, 2)
    assert len(ob.frequent_itemsets(TWINS, min_count=2, min_len=38)) == 41 + math.comb(40, 2)
    assert len(ob.frequent_itemsets(TWINS, min_count=2, has=range(37))) == 8
    assert len(ob.frequent_itemsets(TWINS, min_count=2, without=range(37))) == 7
    all_but_one = [set(range(40)) - {item} for item in range(40)]
    assert len(ob.frequent_itemsets(all_but_one, min_count=2, kind="maximal")) == math.comb(40, 2)


def test_top_k_survives_countless_ties_and_notes_them():
    found = ob.frequent_itemsets([*TWINS, [7, 8, 9]], top_k=9)
    assert found.counts.tolist() == [3] * 7 + [2] * 2
    assert rows(found)[-3:] == [([7, 8, 9], 3), ([0], 2), ([1], 2)]
    assert "tie" in found.notes[0]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_max_results_is_inclusive(algorithm):
    assert len(ob.frequent_itemsets([range(4)], 1, algorithm=algorithm, max_results=15)) == 15
    with pytest.raises(ob.LimitError, match="more than 14"):
        ob.frequent_itemsets([range(4)], 1, algorithm=algorithm, max_results=14)


def test_a_result_past_the_memory_budget_is_refused(monkeypatch):
    monkeypatch.setenv("OREBODY_MEMORY_MB", "10")
    with pytest.raises(ob.LimitError, match="OREBODY_MEMORY_MB"):
        ob.frequent_itemsets([range(22)], 1)


def test_apriori_stops_counting_its_pairs_once_they_cannot_fit(monkeypatch):
    monkeypatch.setenv("OREBODY_MEMORY_MB", "100")
    with pytest.raises(ob.LimitError, match=r"with 2 items needs \d+ MB"):  # All would take GB.
        ob.frequent_itemsets(np.arange(60_000).reshape(-1, 2), min_count=1, algorithm="apriori")


def test_brute_force_states_its_limit():
    with pytest.raises(ob.LimitError, match=r"24 items.*has 40"):
        ob.frequent_itemsets(TWINS, min_count=2, algorithm="brute")


def test_a_support_is_chosen_and_stated():
    baskets = skewed_baskets(2000, 100, 6)
    found = ob.frequent_itemsets(baskets)
    assert f"({found.min_count} baskets) was chosen" in found.notes[0]
    assert found.to_dict() == naive.itemsets(baskets, found.min_count)
    longer = found.counts[found.lengths > 1]
    assert (longer > found.min_count).sum() < 500 <= len(longer)


@pytest.mark.parametrize("baskets", [[["a"], ["b"]], [[], []], []])
def test_nothing_found_is_an_empty_result(baskets, tmp_path):
    found = ob.frequent_itemsets(baskets, 0.9)
    assert (len(found), found.to_dict()) == (0, {})
    assert found.to_polars().columns == list(found.to_pandas()) == ["items", "count", "support"]
    assert repr(found).startswith("0 frequent itemsets")
    found.write(tmp_path / "none.csv")
    found.report(tmp_path / "none.html")
    assert (tmp_path / "none.csv").read_text().strip().endswith("items,count,support")
    assert "No itemset" in (tmp_path / "none.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kind": "close"}, "Did you mean 'closed'"),
        ({"algorithm": "lcm"}, "not one of"),
        ({"min_len": 3, "max_len": 2}, "above max_len"),
        ({"top_k": 0}, "top_k"),
        ({"has": "bred"}, "Did you mean 'bread'"),
        ({"has": "bread", "without": ["bread"]}, "both"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(ob.InputError, match=message):
        ob.frequent_itemsets([["bread"]], 0.5, **arguments)


def test_frames_hold_lists_of_the_items():
    found = ob.frequent_itemsets([["b", "a"]], 1)
    assert found.to_polars().dtypes == [pl.List(pl.String), pl.Int64, pl.Float64]
    assert found.to_pandas()["items"].tolist() == [["a"], ["b"], ["a", "b"]]
    assert "{a, b}" in repr(found)


@pytest.mark.parametrize("name", ["chess", "mushroom", "retail", "T10I4D100K", "connect"])
def test_public_benchmarks(data_dir, pattern_answers, name):
    data = ob.Transactions.read(data_dir / "patterns" / f"{name}.dat.gz")
    answers = [entry for entry in pattern_answers["itemsets"] if entry["file"] == f"{name}.dat.gz"]
    assert len(answers) == 2
    runs = [("frequent", "all", algorithm) for algorithm in MINERS]
    runs += [(kind, kind, "auto") for kind in ("closed", "maximal")]
    for answer in answers:
        for key, kind, algorithm in runs:
            found = ob.frequent_itemsets(data, None, answer["min_count"], kind, algorithm)
            expected = answer[key]["number"], answer[key]["sum_of_counts"]
            assert (len(found), found.counts.sum()) == expected
