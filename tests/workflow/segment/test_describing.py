"""Profiles that support a decision: shares, means, traits, names and rules."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import orebody as ob
from orebody._base.display.page import view_of
from orebody.workflow.segment.describe.traits import first_unique

GROUPS = np.repeat([0, 1, 2], [300, 200, 100])


def members():
    rng = np.random.default_rng(0)
    spend = rng.normal(np.array([20, 50, 90])[GROUPS], 3)
    columns = {
        "spend": spend,
        "spend_with_tax": 1.2 * spend + rng.normal(size=600),
        "age": rng.normal(np.array([40, 65, 30])[GROUPS], 3),
        "claims": rng.poisson(np.array([0.02, 0.02, 0.65])[GROUPS]),
        "churn": np.where(rng.random(600) < np.array([0.16, 0.45, 0.07])[GROUPS], "Yes", "No"),
        "revenue": rng.exponential(spend),
    }
    return pl.DataFrame(columns).with_columns(revenue=pl.when(pl.col("age") < 68).then("revenue"))


TABLE = members()


@pytest.fixture(scope="module")
def found():
    return ob.segment(TABLE, 3, "kmeans", describe=["churn", "revenue"], weights={"claims": 0.2})


def test_described_columns_do_not_shape_and_are_not_needed_later(found):
    rest = TABLE.drop("churn", "revenue")
    assert_frame_equal(
        found.assign(rest), ob.segment(rest, 3, weights={"claims": 0.2}).assign(rest)
    )
    np.testing.assert_array_equal(found.labels, GROUPS)


@pytest.mark.parametrize(("column", "value"), [("churn", "Yes"), ("revenue", None), ("age", None)])
def test_averages_are_means_and_shares_of_the_total(found, column, value, tmp_path):
    x = (pl.col(column) == value if value else pl.col(column)).cast(float)
    whole = TABLE.select(mean=x.mean(), total=x.sum())
    expected = TABLE.group_by(cluster=pl.Series(GROUPS), maintain_order=True).agg(
        mean=x.mean(), overall=whole["mean"][0], share_of_total=x.sum() / whole["total"][0]
    )
    found.save(tmp_path / "model")
    for model in (found, ob.load(tmp_path / "model")):
        own = model.averages.filter(pl.col("value").eq_missing(value), column=column)
        assert_frame_equal(own.drop("column", "value"), expected)


def test_reports_show_rates_and_the_means_of_sparse_counts(found):
    view = view_of(found)
    rows = {
        row[0]: row[1:]
        for t in view.brief_tables()
        if t.title == "Typical values"
        for row in t.rows
    }
    rates = [(TABLE["churn"].filter(group == GROUPS) == "Yes").mean() for group in range(3)]
    assert rows["churn: Yes"][:3] == [f"{rate:.0%}" for rate in rates]
    assert f"claims (mean {TABLE['claims'][500:].mean():.3g})" in found.descriptions[2]
    assert f"to {rates[1]:.0%} in “{found.names[1]}”" in view.findings[1]


def test_an_outcome_that_shaped_the_segments_is_called_circular(found):
    assert "circular" not in view_of(found).findings[1]
    assert "circular, as churn helped" in view_of(ob.segment(TABLE, 3)).findings[1]


def test_traits_are_distinct_and_give_names(found):
    assert [words.count("spend") for words in found.descriptions] == [1, 0, 1]
    assert found.names[0].startswith("Low spend") and found.names[1].startswith("High age")
    wanted = [["a", "ab"], ["a", "ac"], ["t"], ["t"], ["e"], ["x"]]
    assert first_unique(wanted, [None] * 5 + ["e"]) == ["ab", "ac", "t (2)", "t (3)", "e (4)", "e"]


def test_rules_have_the_precision_and_recall_that_they_claim(found, tmp_path):
    labelled = TABLE.with_columns(cluster=found.labels)
    for cluster, _, rule, precision, recall in found.rules.rows():
        picked = labelled.sql(f"SELECT cluster FROM self WHERE {rule}")["cluster"] == cluster
        assert precision == pytest.approx(picked.mean()) and precision > 0.95
        assert recall == pytest.approx(picked.sum() / (cluster == GROUPS).sum()) and recall > 0.95
    found.save(tmp_path / "model")
    assert_frame_equal(ob.load(tmp_path / "model").rules, found.rules)


def test_a_workbook_has_the_profile_on_further_sheets(found, tmp_path):
    found.write(path := tmp_path / "segments.xlsx")
    assert ob.read_table(path, sheet=0).height == TABLE.height
    assert ob.read_table(path, sheet="Profile")["name"].to_list() == found.names
    assert ob.read_table(path, sheet="Rules")["rule"].equals(found.rules["rule"])


def test_noise_is_not_counted_as_in_segments():
    table = pl.DataFrame({"x": [0, 1, 2, 3, 50, 100, 101, 102, 103, 200]})
    found = ob.segment(table, scale="none", eps=1.5, min_samples=2)
    assert view_of(found).findings[0].startswith("8 of the 10 rows fall into 2 segments")
    assert repr(found).startswith("2 segments of 8 rows")


@pytest.mark.parametrize("method", ["auto", "gmm"])
def test_probabilities_are_written_in_the_segments_order(method, tmp_path):
    ob.segment(TABLE, 4, method, probabilities=True).save(tmp_path / "model")
    placed = ob.load(tmp_path / "model").assign(TABLE)
    chances = placed.select(f"probability_{cluster}" for cluster in range(4)).to_numpy()
    np.testing.assert_allclose(chances.sum(1), 1)
    np.testing.assert_array_equal(chances.argmax(1), placed["cluster"])
    with pytest.raises(ob.InputError, match="kmeans gives no probabilities"):
        ob.segment(TABLE, 4, "kmeans", probabilities=True)


def test_a_workbook_profile_has_rates_and_means_where_medians_say_nothing(found):
    sheet = found.sheets()["Profile"]
    rates = found.averages.filter(column="churn", value="Yes")["mean"]
    assert sheet["churn = Yes (share)"].to_list() == rates.to_list() and "churn" not in sheet
    assert (
        sheet["claims (mean)"].to_list() == found.averages.filter(column="claims")["mean"].to_list()
    )
    assert sheet["age"].equals(found.profile["age"])


@pytest.mark.parametrize(
    ("labels", "names"),
    [("xyz", ["Kind x", "Kind y", "Kind z"]), ("NYY", ["No kind", "Kind"])],
)
def test_a_letter_means_yes_only_beside_no(labels, names):
    table = pl.DataFrame({"kind": np.array([*labels])[GROUPS]})
    assert ob.segment(table, len(names)).names == names
