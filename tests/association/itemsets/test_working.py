import pytest
from hypothesis import given
from hypothesis import strategies as st

import orebody as ob

SHOP = [
    ["Bread", "Milk"],
    ["Bread", "Diaper", "Beer", "Eggs"],
    ["Milk", "Diaper", "Beer", "Coke"],
    ["Bread", "Milk", "Diaper", "Beer"],
    ["Bread", "Milk", "Diaper", "Coke"],
]
FP_TREE = """\
root
├─ Bread 4
│  ├─ Diaper 3
│  │  ├─ Beer 1
│  │  └─ Milk 2
│  │     └─ Beer 1
│  └─ Milk 1
└─ Diaper 1
   └─ Milk 1
      └─ Beer 1"""
CANDIDATES = "145 124 457 125 458 159 136 234 567 345 356 357 689 367 368"


def steps(baskets, min_count, **options):
    found = ob.frequent_itemsets(baskets, min_count=min_count, explain=True, **options)
    return {step.title: step for step in found.trace}


def triples(text):
    return [tuple(map(int, word)) for word in text.split()]


def test_fp_growth_shows_the_tree_and_each_conditional_tree():
    shown = steps(SHOP, 3, algorithm="fpgrowth")
    assert shown["FP-tree: 9 nodes"].text.endswith(
        f"Bread 4, Diaper 4, Milk 4 and Beer 3.\n{FP_TREE}"
    )
    beer, milk = (
        shown[title].text.splitlines() for title in ("{Beer}: count 3", "{Milk}: count 4")
    )
    assert set(beer[0].removeprefix("Prefix paths: ").split(", ")) == {
        "Bread-Diaper 1",
        "Bread-Diaper-Milk 1",
        "Diaper-Milk 1",
    }
    assert beer[1:] == [
        "Frequent among them: Diaper 3",
        "Conditional tree:",
        "root",
        "└─ Diaper 3",
        "Itemsets: {Beer} 3, {Beer, Diaper} 3",
    ]
    assert milk[1] == "Frequent among them: Bread 3 and Diaper 3"
    assert milk[3:-1] == ["root", "├─ Bread 3", "│  └─ Diaper 2", "└─ Diaper 1"]
    assert "FP-tree: 11 nodes" in steps(SHOP, 2, algorithm="fpgrowth")


def test_apriori_shows_candidates_prunings_and_counts():
    shown = steps(SHOP, 3, algorithm="apriori")
    assert ("Eggs", 1, "infrequent") in shown["Count each item"].rows
    assert shown["Level 2"].rows == [
        ("{Beer, Bread}", None, "pruned: its hash bucket is infrequent"),
        ("{Beer, Diaper}", 3, "frequent"),
        ("{Beer, Milk}", None, "pruned: its hash bucket is infrequent"),
        ("{Bread, Diaper}", 3, "frequent"),
        ("{Bread, Milk}", 3, "frequent"),
        ("{Diaper, Milk}", 3, "frequent"),
    ]
    assert shown["Level 3"].rows == [("{Bread, Diaper, Milk}", 2, "infrequent")]
    assert shown["Hash tree for level 2"].rows[1] == ("1", "{Bread, Diaper} {Bread, Milk}")
    assert shown["Result"].text.startswith("8 frequent itemsets")
    pruned = steps([["a", "b"], ["a", "c"]], 1, algorithm="apriori")["Level 3"].rows
    assert pruned == [("{a, b, c}", None, "pruned: {b, c} is infrequent")]


def test_an_item_in_every_basket_is_reported():
    baskets = [[*SHOP[0], "Diaper"], *SHOP[1:]]
    sizes = [len(steps(baskets, 3, kind=k)["Result"].rows) for k in ("all", "closed", "maximal")]
    assert sizes == [9, 5, 2]
    assert [len(ob.frequent_itemsets(SHOP, min_count=count)) for count in (2, 1)] == [17, 35]


def test_closed_and_maximal_steps_give_their_reasons():
    baskets = list(map(list, ["AB", "BCD", "ABCD", "ABD", "ABCD"]))
    assert "Closed: {B, C, D} 3" in steps(baskets, 3, kind="closed")["{C}: count 3"].text
    assert "Not maximal" in steps(baskets, 3, kind="maximal")["{B}: count 5"].text
    lattice = steps(baskets, 3, algorithm="brute")["Count the whole lattice"].rows
    assert [count for _, count, _ in lattice] == [4, 5, 3, 4, 4, 2, 3, 3, 4, 3, 2, 3, 2, 3, 2]


@pytest.mark.parametrize("algorithm", ["eclat", "fpgrowth", "apriori", "brute"])
def test_a_large_run_is_summarised(algorithm):
    baskets = [set(range(15)) - {item} for item in range(15)]
    found = ob.frequent_itemsets(baskets, min_count=1, algorithm=algorithm, explain=True)
    assert len(found) == 2**15 - 2
    assert "32,766 frequent itemsets" in str(found.trace)
    assert len(str(found.trace).splitlines()) < 1500


def test_a_basket_visits_only_some_leaves():
    tree = ob.HashTree(triples(CANDIDATES), branches=3, leaf_size=3)
    assert tree.leaves == {
        (1, 1): triples("145"),
        (1, 2, 1): triples("124 457"),
        (1, 2, 2): triples("125 458"),
        (1, 2, 0): triples("159"),
        (1, 0): triples("136"),
        (2,): triples("234 567"),
        (0, 1): triples("345"),
        (0, 2): triples("356 357 689"),
        (0, 0): triples("367 368"),
    }
    visit = tree.visit([1, 2, 3, 5, 6])
    assert set(visit.leaves) == {(1, 2, 2), (1, 2, 0), (1, 0), (2,), (0, 2)}
    assert (len(visit.compared), visit.contained) == (9, triples("125 136 356"))


@given(
    st.lists(st.sets(st.integers(-2, 7), min_size=3, max_size=3), min_size=1, max_size=25),
    st.lists(st.lists(st.integers(-2, 9)), max_size=6),
    st.tuples(st.integers(1, 12), st.integers(1, 4)),
    st.sampled_from([int, str]),
)
def test_a_hash_tree_finds_what_a_plain_scan_finds(candidates, baskets, shape, kind):
    candidates = sorted({tuple(sorted(map(kind, items))) for items in candidates})
    baskets = [list(map(kind, basket)) for basket in baskets]
    tree = ob.HashTree(candidates, *shape)
    assert tree.count(baskets) == {c: sum(set(c) <= set(b) for b in baskets) for c in candidates}
    for basket in baskets:
        assert tree.visit(basket).contained == [c for c in candidates if set(c) <= set(basket)]


@pytest.mark.parametrize("candidates", [[], [[]], [[1, 2], [3]], [[1, 1]]])
def test_a_hash_tree_refuses_uneven_candidates(candidates):
    with pytest.raises(ob.InputError, match="candidate"):
        ob.HashTree(candidates)


@pytest.mark.parametrize("baskets", [None, [1, 2], [[1.5]]])
def test_a_hash_tree_counts_only_in_lists_of_items(baskets):
    with pytest.raises(ob.InputError):
        ob.HashTree([(1, 2)]).count(baskets)
