import json

import numpy as np
import polars as pl
import pytest
from scipy import stats

import orebody as ob
from tests.naive import rules as naive


def store(seed, attach_rate, n=1500):
    rng = np.random.default_rng(seed)
    present = rng.random((n, 6)) < [0.2, 0.3, 0.3, 0.4, 0.5, 0.6]
    present[:, 1] = np.where(present[:, 0], rng.random(n) < attach_rate, present[:, 1])
    return [[item for item, ok in zip("abcdef", row, strict=True) if ok] for row in present]


def test_each_rule_gets_fishers_test_with_holms_correction():
    here, there = store(0, 0.8, 300), store(1, 0.3, 200)
    rules = ob.association_rules(here, 0.1)
    compared, raw = rules.compare(there), []
    assert len(compared) == len(rules)
    for row in compared.iter_rows(named=True):
        left, whole = row["antecedent"], row["antecedent"] + row["consequent"]
        (a, n), (b, m) = ([naive.count(own, x) for x in (whole, left)] for own in (here, there))
        assert (row["count"], row["count_other"], row["confidence_other"]) == (a, b, b / m)
        tails = (
            stats.fisher_exact([[a, n - a], [b, m - b]], way)[1] for way in ("less", "greater")
        )
        raw.append(2 * min(tails))
    holm = np.maximum.accumulate(np.array(raw) * np.arange(len(raw), 0, -1))
    assert compared["p_value"].to_list() == pytest.approx(np.minimum(holm, 1))
    assert compared.row(0)[:2] == (["a"], ["b"])


def test_alike_stores_do_not_differ_and_a_rule_of_either_is_compared():
    first, alike, other = (
        ob.association_rules(store(*how), 0.05) for how in enumerate([0.2, 0.2, 0.8])
    )
    assert first.compare(alike)["p_value"].min() > 0.05
    assert not first.filter(antecedent_has="a", consequent_has="b")
    best = first.compare(other).row(0, named=True)
    assert (best["antecedent"], best["consequent"]) == (["a"], ["b"])
    assert best["confidence"] < 0.3 and best["confidence_other"] > 0.7


def test_a_rule_that_never_applies_elsewhere_does_not_differ():
    compared = ob.association_rules([["a", "b"]] * 50, 0.5).compare([["c"]] * 50)
    assert compared.select("count_other", "confidence_other", "p_value").unique().rows() == [
        (0, None, 1)
    ]


@pytest.mark.parametrize("option", ["Store", "store=north,south", "time=2024-01,2024-02"])
def test_the_command_compares_groups_of_one_file(command, tmp_path, option):
    rows = [
        (name, 10_000 * month + number, item, f"2024-0{month}-15 10:00:0{second}")
        for month, name, rate in ((1, "north", 0.8), (2, "south", 0.2))
        for number, basket in enumerate(store(month, rate))
        for second, item in enumerate(basket)
    ]
    frame = pl.DataFrame(rows, ["store", "order", "item", "time"], orient="row")
    frame.write_csv(path := tmp_path / "orders.csv")
    columns = "rules", path, "--transaction", "order", "--item", "item", "--compare"
    best = json.loads(command(*columns, option, "--json").out)["rows"][0]
    assert (best["antecedent"], best["count"]) == (["a"], naive.count(store(1, 0.8), "ab"))
    assert "of the baskets with a," in command(*columns, option).out
    assert (
        "--compare 'item=f,e'" in command(*columns[:4], "--item", "store", "--compare", "item").err
    )


def test_saved_rules_are_compared_with_rules_that_hold_their_baskets(tmp_path):
    ob.association_rules(store(0, 0.8), 0.1).save(tmp_path / "model")
    saved, later = ob.load(tmp_path / "model"), ob.association_rules(store(1, 0.2), 0.1)
    assert saved.compare(later).equals(saved.compare(store(1, 0.2)))
    assert later.compare(saved)["count_other"].equals(saved.compare(later)["count"])
    with pytest.raises(ob.InputError, match="hold no baskets"):
        saved.compare(saved)
