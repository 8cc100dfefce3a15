import itertools

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import orebody as ob
from tests.distributed.parted import write_parts
from tests.naive import itemsets as naive
from tests.naive import rules as naive_rules

PRODUCTS = pl.DataFrame(
    {
        "item": ["t1", "t2", "c1", "j1", "never sold"],
        "name": ["Green tea", "Black tea", "Coffee", "Jam", "Mate"],
        "kind": ["tea", "tea", "coffee", None, "tea"],
        "aisle": ["drinks", "drinks", "drinks", "spreads", "drinks"],
    }
)
ABOVE = {
    item: {f"kind={kind}", f"aisle={aisle}"} - {"kind=None"}
    for item, _, kind, aisle in PRODUCTS.rows()
}
LINES = st.lists(
    st.tuples(st.integers(0, 7), st.sampled_from(["t1", "t2", "c1", "j1", "x"]), st.integers(0, 9))
)
OWNERS = st.lists(st.sampled_from(["ann", "bo", None]), min_size=8, max_size=8)
SCHEMA = {"order": pl.Int64, "who": pl.String, "item": pl.String, "price": pl.Int64}


def sales(rows, **options):
    table = pl.DataFrame(rows, SCHEMA, orient="row") if isinstance(rows, list) else rows
    return ob.Transactions.from_long(
        table, "order", "item", customer="who", value="price", **options
    )


@given(LINES, OWNERS)
def test_customers_and_revenue_are_those_of_the_rows(lines, owners):
    rows = [(order, owners[order], item, price) for order, item, price in lines]
    for items, count, _, *totals in (
        ob.frequent_itemsets(sales(rows), min_count=1).to_polars().rows()
    ):
        assert (count, *totals) == naive_rules.sales(rows, set(items))
    for rule in ob.association_rules(sales(rows), min_count=1).to_polars().iter_rows(named=True):
        expected = naive_rules.sales(rows, {*rule["antecedent"], *rule["consequent"]})
        assert (rule["count"], rule["customers"], rule["revenue"]) == expected


@given(LINES, st.sampled_from(["all", "closed", "maximal"]), st.integers(1, 2))
def test_no_itemset_holds_an_item_with_a_level_above_it(lines, kind, min_count):
    rows = [
        (order, "ann", own, p)
        for order, i, p in [*lines, (0, "t1", 1)]
        for own in (i, *ABOVE.get(i, ()))
    ]
    baskets = [{row[2] for row in rows if row[0] == order} for order in range(8)]
    apart = {frozenset(p) for i, up in ABOVE.items() for p in itertools.combinations({i, *up}, 2)}
    every = naive.itemsets(baskets, min_count).items()
    valid = {items: n for items, n in every if not any(pair <= items for pair in apart)}
    least = {"all": lambda n: 99, "closed": lambda n: n, "maximal": lambda n: 1}[kind]
    expected = {
        items: naive_rules.sales(rows, items)
        for items, n in valid.items()
        if not any(items < more and m >= least(n) for more, m in valid.items())
    }
    sold = [row for row in rows if "=" not in row[2]]
    data = sales(sold, products=PRODUCTS, levels=["kind", "aisle"])
    found = ob.frequent_itemsets(data, min_count=min_count, kind=kind).to_polars()
    totals = found.select("count", "customers", "revenue").rows()
    assert dict(zip(map(frozenset, found["items"]), totals, strict=True)) == expected


def test_many_baskets_add_up_alike_on_any_threads_and_in_parts(tmp_path, engine):
    rng, n = np.random.default_rng(0), 60_000
    frame = pl.DataFrame({"order": rng.integers(20_000, size=n), "price": rng.integers(9, size=n)})
    frame = frame.with_columns(who=pl.col("order") % 7001, item=rng.choice(list(ABOVE)[:4], n))
    whole, parts = (
        sales(path, products=PRODUCTS, levels="kind") for path in write_parts(frame, tmp_path)
    )
    first, *others = (
        ob.frequent_itemsets(data, 0.01, n_jobs=n_jobs).to_polars()
        for data, n_jobs in ((whole, 1), (whole, 3), (parts, None))
    )
    assert all(other.equals(first) for other in others)
    own = frame.filter(pl.col("order").is_in(whole.matching(["c1", "j1"])), pl.col("item") < "t")
    found = first.filter(pl.col("items") == ["c1", "j1"]).select("customers", "revenue")
    assert found.row(0) == (own["who"].n_unique(), own["price"].sum())


def test_saved_rules_know_the_levels_of_every_product(tmp_path):
    rows = [(n, "ann", item, 1) for n in range(10) for item in (f"t{1 + n % 2}", "j1")]
    rules = ob.association_rules(sales(rows, products=PRODUCTS, levels="kind"), 0.6)
    rules.save(tmp_path / "model")
    saved = ob.load(tmp_path / "model")
    assert saved.recommend(["never sold"]) == ["j1"]
    offers = saved.recommend(pl.DataFrame({"order": [1], "item": ["T2"]}))
    assert offers.select("item", "description", "antecedent").rows() == [
        ("j1", "Jam", ["kind=tea"])
    ]
    assert (
        saved.recount(pl.DataFrame(rows, SCHEMA, orient="row"))
        .to_polars()
        .equals(rules.to_polars())
    )


def test_leaving_out_a_level_leaves_out_its_products():
    data = sales(
        [(1, "ann", item, 1) for item in ("t1", "c1", "j1")], products=PRODUCTS, levels="aisle"
    )
    found = ob.frequent_itemsets(data, min_count=1, without="aisle=drinks")
    assert set().union(*found.to_dict()) == {"j1", "aisle=spreads"}


def test_values_are_multiplied_and_a_lookup_must_match():
    table = pl.DataFrame(
        {"order": [1, 1, 1], "item": ["a", "a", "b"], "n": [2, 1, 4], "price": [1.5, 2, None]}
    )
    data = ob.Transactions.from_long(table, "order", "item", "n", value=["n", "price"])
    assert ob.frequent_itemsets(data, min_count=1).to_polars()["revenue"].to_list() == [5, 0, 5]
    assert "1 row whose value is blank" in data.notes[0]
    with pytest.raises(ob.InputError, match="check its 'item'"):
        ob.Transactions.from_long(table, "order", "item", products=PRODUCTS)


def test_numbered_products_are_named_beside_levels():
    rows = pl.DataFrame({"order": [1, 1], "item": [7, 8]})
    products = pl.DataFrame({"item": [7, 8], "name": ["Tea", "Jam"], "aisle": ["hot", "sweet"]})
    data = ob.Transactions.from_long(rows, "order", "item", products=products, levels="aisle")
    assert "Tea (7) + aisle=sweet" in ob.frequent_itemsets(data, min_count=1)._repr_html_()


@pytest.mark.parametrize("orders", [(1, 1, 2, 2), (1, 2, 2, 1)])
def test_an_order_number_that_two_customers_share_is_refused(orders):
    rows = [*zip(orders, ["ann", "bo", None, "bo"], ["t1", "j1", "c1", "x"], [1] * 4, strict=True)]
    with pytest.raises(ob.InputError, match="transaction 1 has more than one customer"):
        sales(rows)
    table = pl.DataFrame(rows, SCHEMA, orient="row")
    apart = ob.Transactions.from_long(table, ["order", "who"], "item", customer="who")
    assert apart.to_lists() == [["t1"], ["j1"], ["x"]]
