import json
import pickle
from pathlib import Path

import polars as pl
import pytest

import orebody as ob
from orebody.workflow import samples


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def segments(command):
    samples.customers(400)[0].write_csv("old.csv")
    command("cluster", "old.csv", "--k", 4, "--names", "3=Big spenders", "--save", "model")
    return samples.customers(50, seed=1)[0]


def test_new_rows_come_back_with_their_segments(command, segments):
    odd = segments.head(1).with_columns(age=pl.lit(900, int), spend=9000.0, plan=pl.lit("Z"))
    pl.concat([segments, odd]).select(segments.columns[::-1]).write_csv("new.csv")
    shown = command("apply", "model", "new.csv", "--out", "scored.parquet", "--report", "p.html")
    scored = pl.read_parquet("scored.parquet")
    assert scored["cluster"].head(50).equals(ob.load("model").assign(segments)["cluster"])
    assert scored.select("anomaly", "unusual").row(-1) == (True, "high age")
    assert "Big spenders" in shown.out and "plan has the unseen value 'Z'" in shown.err


def test_a_missing_column_or_a_foreign_file_exits_2(command, segments):
    segments.drop("visits").write_csv("new.csv")
    missing = command("apply", "model", "new.csv")
    assert missing.status == 2 and "'visits'" in missing.err
    assert command("apply", "model", "old.csv", "--out", "model").status == 2
    Path("model").write_bytes(pickle.dumps({}))
    foreign = command("apply", "model", "old.csv")
    assert foreign.status == 2 and "not a saved model" in foreign.err


def test_a_regression_predicts_and_names_what_it_cannot(command):
    Path("old.csv").write_text("plan,y\nA,1\nA,3\nB,10\nB,12\n")
    Path("new.csv").write_text("plan,note\nb,x\nZ,x\nA,x\n")
    command("regress", "old.csv", "--target", "y", "--save", "model")
    shown = command("apply", "model", "new.csv", "--json")
    predictions = [row["prediction"] for row in json.loads(shown.out)["rows"]]
    assert predictions == [pytest.approx(11), None, pytest.approx(2)]
    assert "plan" in shown.err and "Z" in shown.err
    assert "Predicted y for 2 of 3 rows" in command("apply", "model", "new.csv").out


def test_rules_recommend_for_each_new_order(command):
    samples.orders(500).write_csv("old.csv")
    Path("new.csv").write_text("Product,Order\nJam ,7\nsoap,8\n")
    options = "--transaction order --item product --min-support 0.05 --save model"
    command("rules", "old.csv", *options.split())
    rows = json.loads(command("apply", "model", "new.csv", "--top", 1, "--json").out)["rows"]
    assert [row["item"] for row in rows] == ["bread"]
    assert "for 1 of 2 baskets" in command("apply", "model", "new.csv").out


def test_rules_from_a_basket_file_recommend_for_another(command):
    Path("old.dat").write_text("1 2\n1 2\n3\n")
    Path("new.dat").write_text("3\n1\n")
    command("rules", "old.dat", "--min-count", 2, "--save", "model")
    rows = json.loads(command("apply", "model", "new.dat", "--json").out)["rows"]
    assert [row["item"] for row in rows] == [2]
