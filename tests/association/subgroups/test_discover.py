import datetime
import itertools
import json
import re

import numpy as np
import polars as pl
import pytest

import orebody as ob
from orebody.association.subgroups.attributes import category_attribute, numeric_attribute
from orebody.association.subgroups.rules import simple_rules

N = 6000
RNG = np.random.default_rng(0)
TABLE = pl.DataFrame(
    {
        "customer_id": np.arange(N),
        "age": RNG.integers(18, 80, N),
        "spend": RNG.lognormal(4, 1, N).round(2),
        "plan": RNG.choice(["Basic", "Gold", "Plus"], N),
        "owner": RNG.integers(2, size=N),
        "joined": np.datetime64("2024-01-01") + RNG.integers(100, size=N),
        "score": pl.Series(np.where(RNG.random(N) < 0.2, np.nan, RNG.random(N)), nan_to_null=True),
    }
)
PLANTED = {
    ("age < 45", "age >= 30", "plan=Gold"): pl.col("age").is_between(30, 44)
    & (pl.col("plan") == "Gold"),
    ("owner=1", "score is missing"): (pl.col("owner") == 1) & pl.col("score").is_null(),
    ("joined < 2024-01-14",): pl.col("joined") < datetime.date(2024, 1, 14),
}


def planted(rule):
    inside = TABLE.select(rule).to_series().to_numpy()
    left = np.random.default_rng(1).random(N) < np.where(inside, 0.8, 0.1)
    return TABLE.with_columns(left=np.where(left, "Yes", "No")), inside


@pytest.mark.parametrize("conditions", PLANTED)
def test_a_planted_cause_is_found_alone_with_its_exact_thresholds(conditions):
    table, inside = planted(PLANTED[conditions])
    found = ob.subgroups(table, "left")
    (row,), left = found.to_polars().to_dicts(), table["left"] == "Yes"
    assert tuple(sorted(row["conditions"])) == conditions
    assert found.matching(0).tolist() == np.flatnonzero(inside).tolist()
    assert (row["rows"], row["overall"]) == (inside.sum(), left.mean())
    assert row["rate"] == left.filter(inside).mean() != row["held_out_rate"]
    assert row["held_out_rate"] == pytest.approx(0.8, abs=0.1) and row["p_value"] < 1e-20
    assert any("'customer_id' was left out" in note for note in found.notes)


def test_times_of_day_are_cut_at_whole_minutes():
    clock = (pl.col("score") * 864e11).cast(pl.Int64).cast(pl.Time)
    table = planted(pl.col("score").fill_null(0) > 0.5)[0].select("left", clock)
    ((condition,),) = ob.subgroups(table, "left").to_polars()["conditions"]
    assert re.fullmatch(r"score >= 1[12]:\d\d:00", condition)


def test_an_interaction_that_no_single_column_shows():
    table, _ = planted((pl.col("owner") == 1) == (pl.col("age") < 49))
    found = ob.subgroups(table, "left").to_polars()["conditions"]
    assert sorted(map(sorted, found)) == [["age < 49", "owner=1"], ["age >= 49", "owner=0"]]


def test_a_number_with_missing_values_and_a_wild_outlier():
    y = np.random.default_rng(1).normal(100, 10, N) + 20 * (TABLE["plan"] == "Plus").to_numpy()
    y[:50], y[50] = np.nan, 1e4
    found = ob.subgroups(TABLE.with_columns(y=y), "y")
    (row,) = found.to_polars().to_dicts()
    assert row["conditions"] == ["plan=Plus"] and row["mean"] == y[found.matching(0)].mean()
    assert found.matching(0).min() >= 50 and "Left out 50 rows" in found.notes[0]
    lowest = ob.subgroups(TABLE.with_columns(y=y), "y", lowest=True).to_polars()["conditions"]
    assert sorted(lowest.to_list()) == [["plan=Basic"], ["plan=Gold"]]


@pytest.mark.parametrize("target", [TABLE["owner"], TABLE["spend"] ** 2, TABLE["age"] == 18])
def test_shuffled_targets_give_nothing(target):
    for seed in range(8):
        found = ob.subgroups(TABLE.with_columns(y=target.shuffle(seed)), "y")
        assert len(found) == 0 and found.to_polars().columns[:2] == ["conditions", "rows"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"target": "plan"}, "positive='Basic'"),
        ({"target": "plan", "positive": "Silver"}, "not a value of 'plan'"),
        ({"target": "age", "columns": ["age"]}, "is the target"),
        ({"target": "age", "exclude": TABLE.columns[1:]}, "No column is left.*customer_id"),
        ({"target": "age", "top_k": 0}, "top_k=0"),
    ],
)
def test_bad_arguments_name_their_cause(options, cause):
    with pytest.raises(ob.InputError, match=cause):
        ob.subgroups(TABLE, **options)


def test_a_search_that_would_never_end_is_refused():
    table = pl.DataFrame(np.random.default_rng(0).random((100, 150)))
    with pytest.raises(ob.LimitError, match="max_len=5"):
        ob.subgroups(table, "column_0", max_len=6)


def test_the_command_prints_writes_and_reports(command, tmp_path):
    planted(PLANTED["owner=1", "score is missing"])[0].write_csv(file := tmp_path / "in.csv")
    files = "--out", tmp_path / "out.csv", "--report", tmp_path / "page.html"
    ran = command("subgroups", file, "--target", "left", *files)
    assert ran.status == 0 and "score is missing and owner=1" in ran.out
    assert json.loads(pl.read_csv(files[1])["conditions"][0]) == ["score is missing", "owner=1"]
    assert "Where left=Yes is highest" in files[3].read_text()
    assert "--positive Basic" in command("subgroups", file, "--target", "plan").err
    with pytest.raises(ob.InputError, match="overwrite an input"):
        ob.subgroups(file, "left").write(file)


def test_each_class_gets_a_rule_with_its_precision_and_recall():
    old, owner = TABLE["age"].to_numpy() >= 60, TABLE["owner"].to_numpy()
    labels = np.where(old, 0, 1 + owner)
    labels[:300], labels[300] = -1, 3
    attributes = [numeric_attribute(TABLE[name]) for name in ("age", "spend", "joined")]
    rules = simple_rules([*attributes, category_attribute("home", owner, ["no", "yes"])], labels, 4)
    texts = ["age >= 60", "home=no and age < 60", "home=yes and age < 60", None]
    assert [rule and rule.text for rule in rules] == texts
    assert (rules[0].precision, rules[0].recall) == ((labels[old] == 0).mean(), 1)


@pytest.mark.parametrize(
    ("name", "target", "leading"),
    [
        ("titanic", "Survived", ["Sex=female", "Pclass < 3"]),
        ("telco", "Churn", ["Contract=Month-to-month", "tenure < ", "InternetService=Fiber optic"]),
        ("insurance", "charges", ["smoker=yes", "bmi >= "]),
    ],
)
def test_public_tables_lead_with_what_is_known_of_them(name, target, leading, data_dir):
    found = ob.subgroups(data_dir / "jobs" / f"{name}.csv.gz", target)
    first = found.to_polars()["conditions"][0]
    assert all(text.startswith(start) for text, start in zip(first, leading, strict=True))
    sets = [set(found.matching(row)) for row in range(len(found))]
    assert all(len(a & b) < 0.55 * len(a | b) for a, b in itertools.combinations(sets, 2))


def test_a_workbook_spells_a_range_in_reading_order(tmp_path):
    table, _ = planted(PLANTED["age < 45", "age >= 30", "plan=Gold"])
    ob.subgroups(table, "left").write(tmp_path / "found.xlsx")
    assert "age >= 30 + age < 45" in ob.read_table(tmp_path / "found.xlsx")["conditions"][0]


def test_a_small_group_at_the_end_of_a_number_is_not_lost_in_its_decile():
    inside = (TABLE["spend"] >= 500).to_numpy()
    left = np.random.default_rng(1).random(N) < np.where(inside, 0.75, 0.3)
    found = ob.subgroups(TABLE.with_columns(left=left), "left")
    assert len(np.setxor1d(found.matching(0), np.flatnonzero(inside))) < inside.sum() / 2


def test_files_in_parts_are_gathered_if_they_fit(tmp_path, monkeypatch):
    table, _ = planted(PLANTED["owner=1", "score is missing"])
    for name, rows in {"all": table, "part-0": table[:2000], "part-1": table[2000:]}.items():
        rows.write_csv(tmp_path / f"{name}.csv")
    whole, parted = (ob.subgroups(tmp_path / name, "left") for name in ("all.csv", "part-*.csv"))
    assert len(whole) and parted.to_polars().equals(whole.to_polars())
    monkeypatch.setattr("orebody._base.parallel.memory.memory_budget", lambda: 10**6)
    with pytest.raises(ob.LimitError, match="Pass a sample"):
        ob.subgroups(tmp_path / "part-*.csv", "left")
