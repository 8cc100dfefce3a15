import itertools
import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import orebody as ob
from orebody.association.rules.evidence.significance import log_critical_values, log_tail
from tests.association.rule_helpers import random_baskets, sides, spelt
from tests.naive import rules as naive


def pairs(rules):
    return [left | right for left, right in sides(rules)]


def eight_items(n=4000):
    """Only A and B are related."""
    present = np.random.default_rng(0).random((n, 8)) < 0.35
    present[:, 1] |= present[:, 0] & (np.arange(n) % 5 < 4)
    return ob.Transactions.from_onehot(present, items=list("ABCDEFGH"))


def dealt(seed, n=4000, n_items=40):
    """Rows of baskets that differ widely in size, with their items dealt at random."""
    rng = np.random.default_rng(seed)
    baskets = np.repeat(np.arange(n), np.ceil(rng.lognormal(1, 1, n)).astype(int))
    weights = 1 / np.arange(1, n_items + 1)
    items = rng.choice(n_items, len(baskets), p=weights / weights.sum())
    return pl.DataFrame({"basket": baskets, "item": items})


def mined(rows, *thresholds, **columns):
    data = ob.Transactions.from_long(rows, "basket", "item", **columns)
    return ob.association_rules(data, *thresholds)


@given(random_baskets, st.sampled_from([0.05, 1.0]))
def test_productive_rules_follow_the_definition(baskets, alpha):
    baskets = baskets * 6
    rules = ob.association_rules(baskets, min_count=1, min_confidence=0.3)
    n = rules.n_items
    critical = log_critical_values(alpha, n, n, None, None)
    expected = [
        (left, right)
        for left, right in sides(rules)
        if math.log(naive.productive_p_value(baskets, left, right)) <= critical[len(left | right)]
    ]
    assert sides(rules.productive(alpha)) == expected


@pytest.mark.parametrize("thresholds", [(), (0.02,)])
def test_riders_are_not_findings(thresholds):
    rules = ob.association_rules(eight_items(), *thresholds)
    assert len(rules.significant()) > 20
    assert pairs(rules.productive()) == [{"A", "B"}] * 2
    assert sides(rules.highlights()) == [({"A"}, {"B"})]


def test_an_item_that_matters_only_with_another_is_found():
    present = np.random.default_rng(0).random((4000, 12)) < 0.3
    present[:, 2] = present[:, 0] ^ present[:, 1]
    rules = ob.association_rules(ob.Transactions.from_onehot(present[:, 3:]), 0.02)
    assert not rules.highlights()
    present[:, 2] = present[:, 0] & present[:, 1] | (np.arange(4000) % 9 == 0)
    rules = ob.association_rules(ob.Transactions.from_onehot(present), 0.02)
    assert ({0, 1}, {2}) in sides(rules.beyond_chance())


@pytest.mark.parametrize("seed", range(3))
def test_large_baskets_are_no_finding_and_a_planted_pair_is(seed):
    rows = dealt(seed)
    chance = mined(rows, 0.01)
    assert len(chance.productive()) > 100
    assert np.median(chance.measure("adjusted_lift")) == pytest.approx(1, abs=0.05)
    assert not chance.highlights() and not mined(rows).highlights()
    planted = rows.filter(pl.col("item") == 30, pl.col("basket") % 3 == 0)
    rules = mined(pl.concat([rows, planted.with_columns(item=pl.col("item") + 5)]))
    assert pairs(rules.highlights()) == [{30, 35}]
    again = ob.association_rules(rules.transactions, **rules.settings)
    assert again.to_polars().equals(rules.to_polars())


def test_adjusted_lift_is_against_shuffled_baskets():
    rows, rng = dealt(0), np.random.default_rng(1)
    rules = mined(rows, 0.02, None, 0).filter(max_len=3).top(200, "count")
    shuffles = (rows.with_columns(item=rng.permutation(rows["item"])) for _ in range(10))
    by_chance = np.mean([rules.recount(other).measure("lift") for other in shuffles], axis=0)
    assert rules.measure("adjusted_lift") == pytest.approx(rules.measure("lift") / by_chance, 0.07)


@pytest.mark.parametrize("ratio", [1, 1.5, 6])
@pytest.mark.parametrize("margins", [(50, 400, 8000), (900, 2000, 5000), (12, 12, 300)])
def test_the_tail_is_close_to_the_exact_one(ratio, margins):
    row, column, n = margins
    both = np.arange(1, row + 1)
    exact = stats.nchypergeom_fisher(n, column, row, ratio).pmf(both)[::-1].cumsum()[::-1]
    both, exact = (own[(exact < 1e-3) & (exact > 1e-30)] for own in (both, exact))
    ones = np.ones(len(both))
    found = log_tail(np.array([both, row * ones, column * ones, n * ones]), ratio * ones, ones)
    assert len(found) and found == pytest.approx(np.log(exact), abs=0.3)


def test_one_household_is_no_evidence():
    rows = dealt(0)
    baskets = pl.Series(np.arange(30) * 500 + 7).repeat_by(2).explode()
    habit = pl.DataFrame({"basket": baskets, "item": [98, 99] * 30})
    assert pairs(mined(pl.concat([rows, habit])).highlights()) == [{98, 99}]
    for who, expected in ((pl.col("basket") % 500, []), (pl.col("basket") % 499, [{98, 99}])):
        both = pl.concat([rows, habit]).with_columns(who=who)
        assert pairs(mined(both, customer="who").highlights()) == expected


def test_with_values_the_most_extra_revenue_leads(tmp_path):
    rows = dealt(0)
    planted = rows.filter(
        pl.col("item").is_in([20, 30]), pl.col("basket") % 3 > pl.col("item") // 30
    )
    rows = pl.concat([rows, planted.with_columns(item=pl.col("item") + 5)])
    rows = rows.with_columns(
        price=pl.when(pl.col("item") == 35).then(50).otherwise(1), who="basket"
    )
    assert pairs(mined(rows).highlights()) == [{20, 25}, {30, 35}]
    rules = mined(rows, value="price", customer="who")
    assert pairs(rules.highlights()) == [{30, 35}, {20, 25}]
    assert pairs(rules.highlights(1)) == [{30, 35}]
    best = rules.highlights().to_polars().row(0, named=True)
    assert best["extra_revenue"] == pytest.approx(best["revenue"] * (1 - 1 / best["adjusted_lift"]))
    rules.save(tmp_path / "model")
    assert (
        ob.load(tmp_path / "model").highlights().to_polars().equals(rules.highlights().to_polars())
    )
    assert rules.recount([[30, 35]]).to_polars().columns[-1] == "p_value"
    with pytest.raises(ob.InputError, match="value="):
        mined(rows).sort("revenue")


def test_a_level_is_preferred_where_it_explains_its_products():
    rng, n = np.random.default_rng(0), 6000
    kinds = rng.random((n, 12)) < 0.2
    kinds[:, 1] |= kinds[:, 0] & (rng.random(n) < 0.7)
    baskets, kind = kinds.nonzero()
    rows = pl.DataFrame({"basket": baskets, "item": 10 * kind + rng.integers(3, size=len(kind))})
    rows = pl.concat([rows, rows.filter(item=50).with_columns(item=pl.col("item") + 21)])
    products = rows.select("item", kind=pl.col("item") // 10).unique()
    assert len(mined(rows).highlights()) > 5
    found = pairs(mined(rows, products=products, levels="kind").highlights(2))
    assert found == [{"50", "71"}, {"kind=0", "kind=1"}]


def test_a_family_of_items_does_not_fill_the_list():
    rng = np.random.default_rng(0)
    present = rng.random((5000, 40)) < 0.03
    present[:400, :8] |= rng.random((400, 8)) < 0.9
    for first in (10, 12, 14):
        present[100 * first : 100 * first + 100, first : first + 2] = True
    found = pairs(ob.association_rules(ob.Transactions.from_onehot(present)).highlights(4))
    assert sorted(map(min, found))[1:] == [10, 12, 14]


def test_the_terminal_the_report_and_the_notebook_show_the_highlights(command, tmp_path):
    dealt(0).write_csv(path := tmp_path / "shop.csv")
    ran = command("rules", path, "--transaction", "basket", "--item", "item", "--min-support", 0.01)
    assert "None holds up" in ran.out and "Then" not in ran.out
    assert ran.out.startswith("Association rules in shop.csv")
    assert ob.association_rules(eight_items())._repr_html_().count("<tr><td") == 1


def test_items_can_be_left_out():
    baskets = spelt("abc abc ab cd cd c")
    expected = [
        rule for rule in sides(ob.association_rules(baskets, 0.3)) if "c" not in set().union(*rule)
    ]
    for data in (baskets, ob.frequent_itemsets(baskets, 0.3)):
        assert sides(ob.association_rules(data, 0.3, without="c")) == expected != []
    with pytest.raises(ob.InputError, match="both name 'c'"):
        ob.association_rules(baskets, without="c", consequent_has="c")


def test_the_classic_cross_sells_lead(data_dir):
    rules = ob.association_rules(ob.Transactions.read(data_dir / "jobs" / "mbo_indexed.csv.gz"))
    found = sides(rules.highlights())
    assert ({"light cream"}, {"chicken"}) in found and ({"pasta"}, {"escalope"}) in found
    assert sum("mineral water" in left | right for left, right in found) < 3
    assert all(a != b for a, b in itertools.combinations(pairs(rules.highlights()), 2))


def test_shuffled_real_baskets_give_no_highlight(data_dir):
    sales, products = (data_dir / "jobs" / f"journey_{n}.parquet" for n in ("sales", "products"))
    rows = pl.read_parquet(sales).join(
        pl.read_parquet(products), "product_id", maintain_order="left"
    )
    rows = rows.select(basket="basket_id", item="product_category")
    assert len(mined(rows).highlights()) == 12
    assert not mined(rows.with_columns(pl.col("item").shuffle(0))).highlights()


def test_a_small_or_sorted_table_leads_with_the_asked_consequent_alone(command, tmp_path):
    (path := tmp_path / "few.csv").write_text("sex,deck,lived\n" + "f,up,yes\nm,low,no\n" * 3)
    for order in ([], ["--sort", "lift"]):
        shown = command("rules", path, "--consequent-has", "lived=yes", *order).out
        assert "sex=f" in shown and "+ lived=yes" not in shown and "lived=yes +" not in shown


def test_one_customer_s_habit_passes_no_test():
    rows = [(n, "regular", item) for n in range(40) for item in ("ink", "pen")]
    rows += [(n, f"c{n}", item) for n in range(40, 80) for item in ("jam", "tea")]
    rows += [(n, f"c{n}", "oats") for n in range(80, 200)]
    sales = pl.DataFrame(rows, ["order", "who", "item"], orient="row")
    rules = ob.association_rules(ob.Transactions.from_long(sales, "order", "item", customer="who"))
    assert len(rules) == 4 and rules.measure("p_value").max() < 1e-30
    for kept in (rules.significant(), rules.productive()):
        assert sorted(kept.to_polars()["antecedent"].explode()) == ["jam", "tea"]


def test_a_long_list_prints_its_highlights_unless_it_is_sorted():
    baskets = [["tea", "jam"]] * 60 + [["bun"]] * 60 + [["w", "x", "y", "z"]]
    rules = ob.association_rules(baskets, min_count=1).with_descriptions({"tea": "Green"})
    _, heading, first, rest = repr(rules).splitlines()
    assert heading.startswith("highlight") and rest == "... and 51 more"
    assert "jam" in first and "Green (tea)" in first
    assert "jam" not in repr(rules.sort())
    assert "none holds up" in repr(rules.filter(max_count=1))
