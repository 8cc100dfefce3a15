import json

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.metrics import adjusted_rand_score

import orebody as ob

N = 3000
GROUPS = np.repeat([0, 1, 2], [1500, 900, 600])


@pytest.fixture
def customers(tmp_path):
    """`all.csv`, and the same rows in parts that each hold mostly one group."""
    rng = np.random.default_rng(0)
    plan = np.array(["Basic", "Gold", "Team"], object)[GROUPS]
    plan[[5, 2999]] = " basic", "Rare"
    frame = pl.DataFrame(
        {
            "n": range(N),
            "spend": np.exp(rng.normal(2 + 2 * GROUPS, 0.3)).round(2),
            "age": rng.normal(np.array([25, 65, 45])[GROUPS], 3).round(),
            "plan": plan.tolist(),
        }
    ).with_columns(age=pl.when(pl.col("n") == 77).then(400).when(pl.col("n") % 50 > 0).then("age"))
    frame.write_csv(tmp_path / "all.csv")
    (tmp_path / "parts").mkdir()
    for i, (start, length) in enumerate([(0, 1000), (1000, 0), (1000, 1300), (2300, 700)]):
        frame.slice(start, length).write_csv(tmp_path / f"parts/{i}.csv")
    return tmp_path


@pytest.fixture
def small_sample(monkeypatch):
    monkeypatch.setattr("orebody.workflow.segment.pipeline.SAMPLE_ROWS", 600)


@pytest.mark.parametrize("drop_anomalies", [False, True])
def test_a_glob_gives_the_segments_of_the_joined_file(customers, engine, drop_anomalies):
    found = ob.segment(customers / "parts/*.csv", 3, drop_anomalies=drop_anomalies)
    expected = ob.segment(customers / "all.csv", 3, drop_anomalies=drop_anomalies)
    assert np.array_equal(found.labels, expected.labels)
    assert np.array_equal(found.anomalies, expected.anomalies)
    assert found.n_anomalies == expected.n_anomalies > 0
    for name in ("preparation", "profile", "traits"):
        assert_frame_equal(getattr(found, name), getattr(expected, name))
    assert_frame_equal(found.to_polars(), expected.to_polars(typed=False))
    assert_frame_equal(found.unusual_rows(3), expected.unusual_rows(3))


@pytest.mark.parametrize("method", ["kmeans", "fuzzy", "gmm", "pam"])
def test_a_sample_only_starts_the_fit_and_says_so(customers, small_sample, method):
    found = ob.segment(customers / "parts/*.csv", 3, method, drop_anomalies=method != "kmeans")
    assert adjusted_rand_score(GROUPS, found.labels) > 0.99
    assert found.profile["size"].to_list() == np.bincount(found.labels).tolist()
    assert any("600 of the 3,000 rows" in note for note in found.notes)
    assert found.steps.categories[0].levels == ["Basic", "Gold", "Team", "(other)"]
    assert found.preparation.row(0)[:2] == ("n", "id")
    if method == "kmeans":
        rows = found.steps.coordinates(found.without_rows().score(_whole(customers), 1).cells)
        means = [rows[found.labels == cluster].mean(0) for cluster in range(3)]
        np.testing.assert_allclose(found.model.centres.rows, means, atol=1e-9)


def _whole(customers):
    from orebody.tables.source import open_table

    return open_table(customers / "all.csv")


@pytest.mark.filterwarnings("ignore:.*does not know")
def test_a_dask_frame_is_segmented_saved_and_scored(customers, client, small_sample):
    frame = ob.read_table(customers / "all.csv")
    lazy = dd.from_pandas(frame.to_pandas(), npartitions=3)
    found = ob.segment(lazy).rename(["Young", "Old", "Rich"])
    assert adjusted_rand_score(GROUPS, found.labels.compute()) > 0.99
    found.save(customers / "model.orebody")
    expected = ob.load(customers / "model.orebody").assign(frame)
    assert_frame_equal(pl.from_pandas(found.assign(lazy).compute()), expected)
    assert expected["name"][0] == "Young"


def test_the_commands_run_on_an_existing_scheduler(customers, cluster, command, small_sample):
    glob, model = customers / "parts/*.csv", customers / "model.orebody"
    on_cluster = "--scheduler", cluster.scheduler_address
    outputs = "--save", model, "--report", customers / "r.html", "--out", customers / "out/*.csv"
    ran = command("cluster", glob, "--k", 3, *outputs, *on_cluster)
    assert ran.status == 0, ran.err
    assert "The 3,000 rows fall into 3 segments" in (customers / "r.html").read_text()
    expected = json.loads(command("apply", model, customers / "all.csv", "--json").out)
    found = json.loads(command("apply", model, glob, "--json", *on_cluster).out)
    assert found["summary"] == expected["summary"]
    labels = [row["cluster"] for row in expected["rows"]]
    assert [row["cluster"] for row in found["rows"]] == labels
    assert pl.read_csv(customers / "out/*.csv")["cluster"].cast(int).to_list() == labels


def test_a_one_part_file_takes_the_whole_tables_date_order(tmp_path, command):
    days = [f"{day:02}/01/2024" for day in range(1, 29)]
    pl.DataFrame({"when": days, "y": [i + i % 2 / 9 for i in range(28)]}).write_csv(
        tmp_path / "a.txt"
    )
    ob.regress(tmp_path / "a.txt", "y").save(tmp_path / "model")
    (tmp_path / "1.csv").write_text("when,x\n01/02/2024,1\n")
    (tmp_path / "2.csv").write_text("when,x\n01/20/2024,1\n")
    rows = json.loads(command("apply", tmp_path / "model", tmp_path / "*.csv", "--json").out)[
        "rows"
    ]
    assert [round(row["prediction"]) for row in rows] == [1, 19]


def test_rules_recommend_for_baskets_that_span_files(tmp_path, engine, command):
    rng = np.random.default_rng(0)
    orders = pl.DataFrame(
        {"order": rng.integers(60, size=300), "item": rng.choice([*"abcdefgh"], 300)}
    )
    orders.write_csv(tmp_path / "all.txt")
    for (item,), rows in orders.group_by("item"):
        rows.write_csv(tmp_path / f"{item}.csv")
    baskets = ob.Transactions.from_long(orders, "order", "item")
    ob.association_rules(baskets, min_count=8).save(tmp_path / "rules")
    expected, found = (
        json.loads(command("apply", tmp_path / "rules", tmp_path / name, "--json").out)
        for name in ("all.txt", "*.csv")
    )
    assert found["summary"]["recommendations"] > 50
    assert found["summary"] == expected["summary"]
    offers = [
        {(str(r["order"]), r["rank"], r["item"]) for r in a["rows"]} for a in (found, expected)
    ]
    assert offers[0] == offers[1]


@pytest.mark.parametrize("method", ["agnes", "diana", "dbscan"])
def test_methods_that_keep_their_rows_are_refused(customers, command, method):
    ran = command("cluster", customers / "parts/*.csv", "--method", method)
    assert ran.status == 2
    assert "in parts" in ran.err
    assert "means" in ran.err


def test_described_columns_and_moves_count_every_row(customers, small_sample):
    earlier = ob.segment(customers / "all.csv", 3, describe=["plan"]).rename([*"ABC"])
    found = ob.segment(customers / "parts/*.csv", 3, describe=["plan"], like=earlier)
    assert found.names == [*"ABC"] and found.moves["rows"].sum() == N
    rows = found.to_polars().cast({"spend": float})
    spend = rows.group_by("cluster").agg(pl.sum("spend")).sort("cluster")["spend"]
    shares = found.averages.filter(column="spend")["share_of_total"]
    np.testing.assert_allclose(shares, spend / spend.sum())
    assert found.averages.filter(cluster=1, value="Gold")["mean"][0] > 0.99
