import math
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import orebody as ob
from orebody.association.baskets.counting import count_itemsets
from orebody.patterns.ranking import greatest_first
from tests.association.rule_helpers import arrows, confidences, random_baskets, sides, spelt
from tests.naive import rules as naive

MEASURES = ["count", "support", "confidence", "lift", "leverage", "conviction", "p_value"]


@given(random_baskets, st.integers(1, 3), confidences)
def test_rules_and_measures_follow_the_definitions(baskets, min_count, confidence):
    rules = ob.association_rules(baskets, min_count=min_count, min_confidence=float(confidence))
    expected, frame = naive.rules(baskets, min_count, confidence), rules.to_polars()
    assert len(rules) == len(expected)
    assert set(sides(rules)) == set(expected)
    assert frame["lift"].is_sorted(descending=True)
    for rule, row in zip(sides(rules)[::7], frame[::7].iter_rows(), strict=True):
        measures = naive.measures(*expected[rule], len(baskets))
        assert row[2:] == pytest.approx([float(measures[name]) for name in MEASURES])


@given(
    random_baskets,
    confidences,
    st.sampled_from([0, 1, Fraction(4, 3)]),
    st.integers(1, 6),
    st.integers(1, 4),
    st.sets(st.sampled_from("ab")),
    st.sets(st.sampled_from("ce")),
)
def test_limits_in_the_search_equal_filters_after_it(
    baskets, confidence, lift, max_len, max_right, left_has, right_has
):
    baskets = [*baskets, list("abce")]
    expected = {
        (left, right)
        for (left, right), counts in naive.rules(baskets, 1, confidence).items()
        if Fraction(counts[0] * len(baskets), counts[1] * counts[2]) >= lift
        and len(left | right) <= max_len
        and len(right) <= max_right
        and left >= left_has
        and right >= right_has
    }
    limits = {"min_lift": float(lift), "max_len": max_len, "max_consequent_len": max_right}
    limits |= {"antecedent_has": left_has, "consequent_has": right_has}
    thresholds = {"min_count": 1, "min_confidence": confidence}
    searched = sides(ob.association_rules(baskets, **thresholds, **limits))
    assert (len(searched), set(searched)) == (len(expected), expected)
    assert set(sides(ob.association_rules(baskets, **thresholds).filter(**limits))) == expected


def test_a_rule_exactly_at_the_confidence_is_kept():
    rules = ob.association_rules(spelt("ab ab ab a c c c c c c"), min_count=3, min_confidence=0.75)
    assert arrows(rules) == ["a>b", "b>a"]
    assert sorted(rules.measure("confidence")) == [0.75, 1]
    assert rules.measure("lift").tolist() == [2.5, 2.5]


def test_an_item_in_every_basket_is_predicted_with_lift_one():
    rules = ob.association_rules(spelt("xa xb xab"), min_count=2)
    assert rules.filter(antecedent_has="a", consequent_has="x").measure("lift").tolist() == [1]


@pytest.mark.parametrize(
    "options",
    [{}, {"kind": "closed"}, {"kind": "maximal"}, {"min_len": 3}, {"algorithm": "fpgrowth"}],
)
def test_itemsets_of_any_kind_give_the_same_rules_in_the_same_order(options):
    baskets = spelt("abc abc ab cd cd c")
    rules = ob.association_rules(
        ob.frequent_itemsets(baskets, min_count=2, **options), None, None, 0.6
    )
    direct = ob.association_rules(baskets, min_count=2, min_confidence=0.6)
    assert len(rules) == 10
    assert rules.to_polars().equals(direct.to_polars())
    assert rules.filter(antecedent_has="d").measure("lift").tolist() == [1.2]


@pytest.mark.parametrize("options", [{"min_count": 1}, {"min_count": 3}, {"max_len": 2}])
def test_arguments_override_what_itemsets_pass_on(options):
    baskets = spelt("abc abc ab cd cd bd")
    rules = ob.association_rules(ob.frequent_itemsets(baskets, min_count=2), **options)
    assert sides(rules) == sides(ob.association_rules(baskets, **{"min_count": 2} | options))


def test_complete_itemsets_are_not_mined_again(monkeypatch):
    itemsets = ob.frequent_itemsets(spelt("abc abc ab cd cd c"), min_count=2)
    monkeypatch.delattr("orebody.association.rules.search.mine")
    assert len(ob.association_rules(itemsets, min_confidence=0.6)) == 10


FIRST_SHOP = [
    ["bread", "diaper", "milk"],
    ["beer", "bread", "diaper", "eggs"],
    ["beer", "coke", "diaper", "milk"],
    ["beer", "bread", "diaper", "milk"],
    ["bread", "coke", "diaper", "milk"],
]


def test_the_working_lists_every_candidate_with_its_outcome():
    rules = ob.association_rules(FIRST_SHOP, min_support=3 / 5, min_confidence=0.95, explain=True)
    assert sorted(rules.to_polars().select("antecedent", "consequent", "count").rows()) == [
        (["beer"], ["diaper"], 3),
        (["bread"], ["diaper"], 4),
        (["bread", "milk"], ["diaper"], 3),
        (["milk"], ["diaper"], 4),
    ]
    rows = [row for step in rules.trace if step.title.startswith("Rules from") for row in step.rows]
    assert (len(rows), sum(row[-1] == "kept" for row in rows)) == (14, 4)
    assert ("{bread, diaper} -> {milk}", "3/4", 0.75, 0.9375, "dropped: low confidence") in rows
    assert "14 candidate rules" in str(rules.trace)


def test_seven_rules_on_the_line_are_kept_and_go_above_it():
    baskets = [["bread", "milk"], *FIRST_SHOP[1:]]
    rules = ob.association_rules(baskets, min_count=3, min_confidence=3 / 4)
    assert sorted(rules.measure("confidence")) == [0.75] * 7 + [1]
    assert arrows(ob.association_rules(baskets, min_count=3, min_confidence=0.95)) == [
        "beer>diaper"
    ]


@pytest.mark.parametrize("baskets", [spelt("a b"), [], [[], []]])
@pytest.mark.parametrize("support", [0.9, None])
def test_nothing_found_is_an_empty_result_that_does_everything(baskets, support, tmp_path):
    rules = ob.association_rules(baskets, min_support=support, explain=True)
    assert rules.non_redundant().significant().sort().top().to_polars().columns == [
        "antecedent",
        "consequent",
        *MEASURES,
    ]
    assert len(rules) == len(rules.recount([["a"]])) == len(rules.recommend([["a"]])) == 0
    assert rules.recommend(["a"]) == []
    rules.write(tmp_path / "rules.csv")
    rules.report(tmp_path / "rules.html")
    rules.save(tmp_path / "rules.model")
    assert repr(ob.load(tmp_path / "rules.model")).startswith("0 rules")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_support": 0}, "above 0 and at most 1"),
        ({"min_support": 5}, "min_count=5"),
        ({"min_confidence": 80}, "pass 0.8"),
        ({"min_confidence": math.nan}, "min_confidence"),
        ({"min_lift": -1}, "min_lift"),
        ({"max_consequent_len": 0}, "max_consequent_len"),
        ({"consequent_has": "milks"}, "Did you mean 'milk'"),
        ({"antecedent_has": "milk", "consequent_has": ["milk"]}, "both name 'milk'"),
    ],
)
def test_senseless_arguments_are_refused(options, message):
    with pytest.raises(ob.InputError, match=message):
        ob.association_rules(FIRST_SHOP, **options)


def test_the_limit_on_rules_is_exact_and_names_the_ways_out():
    baskets, n_rules = [range(10)] * 2, 3**10 - 2**11 + 1
    assert len(ob.association_rules(baskets, min_count=2, max_results=n_rules)) == n_rules
    with pytest.raises(ob.LimitError, match=r"min_support.*max_len.*min_confidence"):
        ob.association_rules(baskets, min_count=2, max_results=n_rules - 1)
    with pytest.raises(ob.LimitError, match="100,000 rules"):
        ob.association_rules([range(21)] * 2, min_count=2, max_results=100_000)
    with pytest.raises(ob.LimitError, match="max_len"):
        ob.association_rules([range(40)] * 2, min_count=2)


@pytest.fixture(scope="module")
def skewed():
    present = np.random.default_rng(0).random((9000, 40)) < 0.8 / np.arange(1, 41) ** 0.6
    return ob.Transactions.from_onehot(present)


def test_a_support_is_chosen_and_stated(skewed):
    rules = ob.association_rules(skewed)
    assert 500 <= (rules.non_redundant().measure("lift") > 1).sum() < 600
    assert f"{rules.min_count:,} baskets" in rules.notes[0]
    assert sides(rules) == sides(ob.association_rules(skewed, min_count=rules.min_count))


def test_threads_change_nothing(skewed):
    def frames(n_jobs):
        rules = ob.association_rules(skewed, min_count=8, min_confidence=0.2, n_jobs=n_jobs)
        assert len(rules) > 50_000
        return rules.to_polars(), rules.non_redundant().to_polars(), rules.recommend(skewed)

    first, *others = map(frames, (1, 2, 8))
    assert all(a.equals(b) for other in others for a, b in zip(first, other, strict=True))


@pytest.mark.parametrize("n_jobs", [1, 2, 8])
def test_counting_given_itemsets_agrees_with_mining_them(skewed, n_jobs):
    store = ob.frequent_itemsets(skewed, min_count=30).store
    assert (count_itemsets(skewed.whole(), store, n_jobs) == store.counts).all()


near_ties = st.sampled_from([0.0, -0.0, 1.0, 1 + 2**-52, -1.0, -1 - 2**-52, math.inf, math.nan])


@given(st.lists(st.tuples(near_ties, near_ties | st.floats())))
def test_ranking_is_a_stable_sort(rows):
    first, second = np.array(rows).reshape(-1, 2).T
    assert greatest_first(first, second).tolist() == np.lexsort((-second, -first)).tolist()


@given(st.lists(st.tuples(*[st.integers(0, 3) | st.none()] * 2, st.booleans()), max_size=12))
def test_merged_intervals_never_relate_a_column_to_itself(rows):
    table = pl.DataFrame([(0, 0, True), *rows], ["x", "y", "z"], orient="row")
    edges = {"x": [0, 1, 2, 4], "y": [0, 2, 3, 4]}
    data = ob.Transactions.from_table(table, edges, merge_intervals=True)
    lists, found = data.to_lists(), ob.association_rules(data, min_count=1, min_confidence=0.6)
    # An itemset with one item a column has at most three, and lies within some row.
    expected = {
        (left, whole - left)
        for row in lists
        for whole in [frozenset(row), *naive.proper_subsets(row)]
        if len({item[0] for item in whole}) == len(whole)
        for left in naive.proper_subsets(whole)
        if 5 * naive.count(lists, whole) >= 3 * naive.count(lists, left)
    }
    assert set(sides(found)) == expected


def test_a_pattern_across_a_bin_edge_is_found_by_merging():
    table = pl.DataFrame({"age": range(20, 60)}).with_columns(buys=pl.col("age").is_between(30, 49))
    search = {"min_support": 0.4, "min_confidence": 1, "consequent_has": "buys=true"}
    bins = {"age": [20, 30, 40, 50, 60]}
    assert not ob.association_rules(ob.Transactions.from_table(table, bins), **search)
    merged = ob.Transactions.from_table(table, bins, merge_intervals=True)
    assert arrows(ob.association_rules(merged, **search)) == ["age=[30, 50)>buys=true"]


@pytest.mark.parametrize("position", [0, 1])
def test_public_data_gives_the_known_rules(data_dir, pattern_answers, position):
    known = pattern_answers["rules"][position]
    data = ob.Transactions.read(data_dir / "patterns" / known["file"])
    search = {name: known[name] for name in ("min_count", "min_confidence")}
    rules = ob.association_rules(data, **search)
    assert (len(rules), rules.counts.sum()) == (known["number"], known["sum_of_counts"])
    on_the_line = rules.measure("confidence") == known["min_confidence"]
    assert on_the_line.sum() == known["at_exact_confidence"]
    single = ob.association_rules(data, **search, max_consequent_len=1)
    assert len(single) == known["single_consequent"]


def test_a_chosen_support_stays_clear_of_chance():
    present = np.random.default_rng(0).random((10_000, 150)) < 0.15 / np.arange(1, 151) ** 0.5
    shoppers = ob.Transactions.from_onehot(present)
    assert len(ob.association_rules(shoppers, min_count=2)) > 500
    assert not ob.association_rules(shoppers).highlights()
    rules = ob.association_rules(shoppers, min_confidence=0.5)
    assert (len(rules), rules.min_count, ob.frequent_itemsets(shoppers, min_len=4).min_count) == (
        0,
        12,
        12,
    )
    best = (
        ob.association_rules(shoppers, min_count=12, min_confidence=0).measure("confidence").max()
    )
    assert "mostly chance" in rules.notes[0]
    assert f"The best has {int(1000 * best) / 10:g}%" in rules.notes[1]


def test_a_chosen_support_suits_a_rare_required_item():
    baskets = [["bread", "milk"]] * 10_000 + [["caviar", "blini"]] * 5
    assert sides(ob.association_rules(baskets, consequent_has="blini")) == sides(
        ob.association_rules(baskets, min_count=5, consequent_has="blini")
    )
    assert len(ob.association_rules(baskets, consequent_has="blini")) == 1
    assert len(ob.frequent_itemsets(baskets, has="blini")) == 2


@pytest.mark.parametrize("algorithm", ["eclat", "fpgrowth", "apriori"])
@pytest.mark.parametrize(
    "wanted",
    [
        {"antecedent_has": 7},
        {"consequent_has": [0, 9]},
        {"antecedent_has": [1, 5], "consequent_has": 0},
    ],
)
def test_required_items_give_what_filtering_would(skewed, algorithm, wanted):
    search = {"min_count": 40, "min_confidence": 0.1, "max_len": 5}
    found = ob.association_rules(skewed, algorithm=algorithm, **search, **wanted)
    expected = ob.association_rules(skewed, **search).filter(**wanted)
    assert len(found) > 100
    assert found.to_polars().equals(expected.to_polars())
    assert found.non_redundant().to_polars().equals(expected.non_redundant().to_polars())


def test_a_narrow_question_is_answered_where_the_whole_is_too_large():
    baskets = [[*range(60)]] * 3 + [[0, 1, 100]] * 2
    with pytest.raises(ob.LimitError):
        ob.association_rules(baskets, min_count=2)
    found = ob.association_rules(baskets, min_count=2, min_confidence=0.4, consequent_has=100)
    assert found.measure("confidence").tolist() == [0.4] * 5


def test_groceries_have_no_confident_rule_that_is_not_chance(data_dir):
    path = data_dir / "patterns" / "Groceries_dataset.csv.gz"
    trips = ob.Transactions.from_long(path, ["Member_number", "Date"], "itemDescription")
    assert ob.association_rules(trips) and not ob.association_rules(trips).highlights()
    rules = ob.association_rules(trips, min_confidence=0.5)
    assert (len(rules), rules.min_count) == (0, 14)
    assert "The best has 25.5%" in rules.notes[-1]
    assert len(ob.association_rules(trips, min_confidence=0.255)) == 1
