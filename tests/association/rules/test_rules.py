import contextlib
import json
import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import orebody as ob
from orebody._base.archive import read_archive, write_archive
from tests.association.rule_helpers import arrows, confidences, random_baskets, sides, spelt
from tests.naive import rules as naive

pytestmark = pytest.mark.filterwarnings("ignore:The model knows no item")


@pytest.fixture
def certain():
    return ob.association_rules(spelt("abc abc ac ac b b"), min_count=2, min_confidence=1)


def orders(lines):
    rows = [line.split(",") for line in lines.split(";")]
    frame = pl.DataFrame(rows, ["Invoice", "Item", "Qty"], orient="row")
    return frame.cast({"Qty": int})


@pytest.fixture
def shop():
    table = orders("A,Tea,1;A,Jam,1;B,Tea,2;B,Jam,1;C,Tea,1;D,Bun,1")
    return ob.association_rules(ob.Transactions.from_long(table, "Invoice", "Item", "Qty"), 0.5)


@pytest.fixture
def people():
    table = pl.DataFrame({"age": range(20, 60), "plan": ["low"] * 20 + ["high"] * 20})
    return ob.association_rules(ob.Transactions.from_table(table, bins=2), 0.2)


def test_certain_rules_and_their_redundant_copies(certain):
    assert arrows(certain) == ["a>c", "ab>c", "bc>a", "c>a"]
    assert arrows(certain.non_redundant()) == ["a>c", "c>a"]
    row = certain.non_redundant().filter(antecedent_has="a").to_polars().row(0, named=True)
    assert (row["lift"], row["conviction"]) == (1.5, math.inf)
    assert row["p_value"] == pytest.approx(1 / 15, rel=1e-14)
    assert certain.recommend(["a"]) == certain.recommend("a") == ["c"]


@given(random_baskets, confidences)
def test_redundancy_follows_the_definition(baskets, confidence):
    rules = ob.association_rules(baskets, min_count=1, min_confidence=confidence)
    expected = [rule for rule in sides(rules) if not naive.is_redundant(baskets, *rule)]
    assert sides(rules.non_redundant()) == expected


def test_a_rule_is_redundant_beside_a_much_simpler_one():
    baskets = spelt("abcy abc ab ac bc ay ay ay ay")
    rules = ob.association_rules(baskets, min_count=1, antecedent_has=list("abc"))
    assert arrows(rules) == ["abc>y"]
    assert not rules.non_redundant()


def test_only_the_planted_association_is_significant():
    for seed in range(5):
        present = np.random.default_rng(seed).random((3000, 60)) < 0.08
        chance = ob.association_rules(ob.Transactions.from_onehot(present), None, 2, 0.1)
        assert (chance.measure("p_value") < 0.001).sum() > 20
        assert not chance.significant()
    present[:40, :2] = True
    rules = ob.association_rules(ob.Transactions.from_onehot(present), None, 2, 0.1)
    assert sorted(rules.significant().to_polars().select("antecedent", "consequent").rows()) == [
        ([0], [1]),
        ([1], [0]),
    ]


def test_the_critical_value_counts_infrequent_items_too():
    # Four items give 12 ordered pairs, which share two thirds of alpha.
    rules = ob.association_rules(spelt("ab ab ab c d c"), min_count=3)
    assert rules.measure("p_value") == pytest.approx([1 / 20] * 2)
    assert (len(rules.significant(0.89)), len(rules.significant(0.91))) == (0, 2)


@given(random_baskets, random_baskets, confidences, st.integers(1, 7))
def test_recommendations_come_from_the_best_rules_that_apply(baskets, asked, confidence, n):
    rules = ob.association_rules(baskets, min_count=1, min_confidence=confidence)
    known, table = naive.rules(baskets, 1, confidence), rules.recommendations(asked, n)
    for position, basket in enumerate(asked):
        scores, offered = naive.recommendation_scores(known, basket), rules.recommend(basket, n)
        assert len(set(offered)) == len(offered)
        assert [scores[item] for item in offered] == sorted(scores.values(), reverse=True)[:n]
        rows = table.filter(basket=position)
        assert rows["item"].to_list() == offered
        assert rows["rank"].to_list() == list(range(1, len(offered) + 1))
        assert rows["confidence"].to_list() == [float(scores[item][0]) for item in offered]


def test_recommending_searches_a_wide_level_of_the_tree():
    rules = ob.association_rules([[n, n + 100] for n in range(100)], min_count=1)
    assert [rules.recommend([n]) for n in range(100)] == [[n + 100] for n in range(100)]


def test_recommending_agrees_with_a_scan_when_many_items_are_offered():
    present = np.random.default_rng(0).random((300, 90)) < 0.1
    data = ob.Transactions.from_onehot(present)
    rules = ob.association_rules(data, min_count=3, min_confidence=0.3)
    known = dict(
        zip(sides(rules), rules.table.store.counts[rules.table.nodes].tolist(), strict=True)
    )
    assert len({item for _, right in known for item in right}) > 64
    for basket in data.to_lists()[:25]:
        scores = naive.recommendation_scores(known, basket)
        offered = [scores[item] for item in rules.recommend(basket, 20)]
        assert offered == sorted(scores.values(), reverse=True)[:20]


def test_many_baskets_are_told_from_one_in_any_form(certain, tmp_path):
    (tmp_path / "later.csv").write_text("a,b\nc\n")
    lists = [["a", "b"], ["c"]]
    for many in (lists, iter(lists), pl.Series(lists), str(tmp_path / "later.csv")):
        assert certain.recommend(many)["item"].to_list() == ["c", "a"]
    for one in ({"a"}, iter("ab"), pl.Series(["a"]), np.array(["a", "unheard of"])):
        assert certain.recommend(one) == ["c"]
    with pytest.warns(ob.OrebodyWarning, match="knows no item"):
        certain.recommend([[1, 2]])


def test_recommendations_can_rank_by_another_measure():
    rules = ob.association_rules(spelt("axy axy ax x x x"), min_count=2)
    assert (rules.recommend(["a"]), rules.recommend(["a"], by="lift")) == (["x", "y"], ["y", "x"])


@given(random_baskets, random_baskets)
def test_recounting_keeps_the_rules_and_measures_them_afresh(baskets, later):
    rules = ob.association_rules(baskets, min_count=2)
    recounted = rules.recount(later)
    assert sides(recounted) == sides(rules)
    both = [naive.count(later, left | right) for left, right in sides(rules)]
    lefts = [naive.count(later, left) for left, _ in sides(rules)]
    expected = [(n, n / left if left else None) for n, left in zip(both, lefts, strict=True)]
    assert recounted.to_polars().select("count", "confidence").rows() == expected


def test_recounted_rules_that_never_occur_still_show_and_save(certain, tmp_path):
    for later in (spelt("b z"), spelt("a ab"), []):
        recounted = certain.recount(later)
        recounted.report(tmp_path / "page.html")
        recounted.save(tmp_path / "model")
        assert repr(ob.load(tmp_path / "model")) == repr(recounted)
        assert recounted.recommend(["a"]) == []


def test_sorting_filtering_and_further_measures():
    rules = ob.association_rules(spelt("abc abc ab cd cd c a"), min_count=2, min_confidence=0)
    frame = rules.with_measures("jaccard", "zhang").to_polars()
    assert frame.columns[-2:] == ["jaccard", "zhang"]
    by_hand = frame.sort("jaccard", "count", descending=True, maintain_order=True)
    assert rules.sort("jaccard", "count").to_polars().equals(by_hand.drop("jaccard", "zhang"))
    assert (np.diff(rules.sort("p_value").measure("p_value")) >= 0).all()
    assert sides(rules.top(3, "confidence")) == sides(rules.sort("confidence"))[:3]
    assert arrows(rules.filter(antecedent_lacks=["a", "b"], consequent_lacks="a")) == [
        *("c>b", "c>d", "d>c")
    ]
    assert len(rules.filter(max_jaccard=0.4)) == (frame["jaccard"] <= 0.4).sum() > 0
    with pytest.raises(ob.InputError, match="Did you mean 'min_lift'"):
        rules.filter(min_lifts=2)


def test_matching_names_the_baskets_for_and_against_a_rule(shop):
    rule = shop.filter(antecedent_has="tea")
    assert (rule.matching(0), rule.matching(0, exceptions=True)) == (["A", "B"], ["C"])
    assert rule.matching(0, orders("X,jam,1;X,tea,1;Y,tea,1")) == ["X"]
    with pytest.raises(ob.InputError, match="past the last"):
        rule.matching(1)


def test_saved_rules_read_a_later_order_file_as_the_first(shop, tmp_path):
    shop.with_descriptions({"Jam": "Plum jam"}).with_measures("cosine").save(tmp_path / "model")
    loaded = ob.load(tmp_path / "model")
    assert loaded.to_polars().drop("cosine", "^.*_description$").equals(shop.to_polars())
    later = orders("X, TEA ,1;X,Jam,-1;Y,Pie,1;Z,jam,1").select("Qty", "Item", "Invoice")
    assert loaded.recommend(later).select(
        "Invoice", "item", "description", "antecedent"
    ).rows() == [
        ("X", "Jam", "Plum jam", ["Tea"]),
        ("Z", "Tea", "Tea", ["Jam"]),
    ]
    assert "'Pie'" in loaded.baskets(later).notes[-1]
    with pytest.raises(ob.InputError, match="'Item'"):
        loaded.recommend(later.drop("Item"))
    with pytest.raises(ob.InputError, match="do not hold their baskets"):
        loaded.matching(0)


def test_saved_rules_cut_a_later_table_at_the_same_edges(people, tmp_path):
    people.save(tmp_path / "model")
    loaded = ob.load(tmp_path / "model")
    later = pl.DataFrame({"plan": [None, None, "low", "gold"], "age": [21.5, 99, 50, None]})
    assert loaded.recommend(later).select("basket", "item").rows() == [
        (0, "plan=low"),
        (1, "plan=high"),
    ]
    assert [note[:9] for note in loaded.baskets(later).notes] == ["In 'age',", "In 'plan'"]
    with pytest.raises(ob.InputError, match="'plan'"):
        loaded.recommend(later.drop("plan"))
    predicting = loaded.filter(antecedent_lacks=["plan=low", "plan=high"])
    assert predicting.recommend(later.drop("plan"))["item"][2] == "plan=high"
    with pytest.raises(ob.InputError, match="other bins"):
        loaded.recount(ob.Transactions.from_table(later))


def test_a_saved_file_holds_only_the_itemsets_of_its_rules(certain, tmp_path):
    certain.non_redundant().save(tmp_path / "model")
    assert len(read_archive(tmp_path / "model")[1]["items"]) == 3


@pytest.mark.parametrize("name", ["parents", "items", "counts", "rules"])
@pytest.mark.parametrize("change", [-9, -1, 1, 1000])
def test_a_changed_array_is_refused_or_harmless(certain, tmp_path, name, change):
    certain.save(tmp_path / "model")
    kind, state, _ = read_archive(tmp_path / "model")
    for position in range(state[name].size):
        changed = state[name].copy()
        changed.flat[position] += change
        write_archive(tmp_path / "changed", kind, state | {name: changed})
        if name == "counts" and abs(change) == 1:  # These may be another data set's counts.
            with contextlib.suppress(ob.InputError):
                assert (ob.load(tmp_path / "changed").measure("confidence") <= 1).all()
        else:
            with pytest.raises(ob.InputError, match="not a saved model"):
                ob.load(tmp_path / "changed")


def test_awkward_names_survive_files_and_pages(tmp_path):
    rules = ob.association_rules([["salt, coarse", '7" nail', "<b>"]] * 2, min_count=2)
    rules.write(tmp_path / "rules.csv")
    cells = pl.read_csv(tmp_path / "rules.csv")["antecedent"]
    assert list(map(json.loads, cells)) == rules.to_polars()["antecedent"].to_list()
    rules.report(tmp_path / "rules.html")
    page = (tmp_path / "rules.html").read_text()
    assert "&lt;b&gt;" in page
    assert "<b>" not in page


def test_rules_refuse_keys_and_descriptions_of_the_wrong_type():
    rules = ob.association_rules([["a", "b"]], min_count=1)
    with pytest.raises(ob.InputError, match="measure"):
        rules["lift"]
    with pytest.raises(ob.InputError, match="dict"):
        rules.with_descriptions(["apple"])


def test_a_recounted_report_claims_no_threshold(certain, tmp_path):
    certain.recount(spelt("ac a a c")).save(tmp_path / "model")
    ob.load(tmp_path / "model").report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "recounted on 4 baskets" in page
    assert "at least" not in page and "min_confidence" not in page


def test_a_workbook_is_for_people(tmp_path):
    rules = ob.association_rules([["salt, coarse", "tea", "jam"]] * 50 + [["rye"]] * 50, 0.5)
    rules.write(path := tmp_path / "rules.xlsx")
    assert "salt, coarse + tea" in ob.read_table(path, sheet="Sheet1")["antecedent"]
    assert len(ob.read_table(path, sheet="Highlights")) == len(rules.highlights()) == 3
    ob.frequent_itemsets([["a + b", "c"]], min_count=1).write(path)
    assert json.loads(ob.read_table(path)["items"][-1]) == ["a + b", "c"]


def test_rules_never_replace_their_input(tmp_path):
    (path := tmp_path / "baskets.csv").write_text("tea,jam\ntea\n")
    with pytest.raises(ob.InputError, match=r"baskets\.csv"):
        ob.association_rules(ob.Transactions.read(path)).write(path)
