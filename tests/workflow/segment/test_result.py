"""Using a segmentation: names, new rows, anomalies and saving."""

import json
import zipfile

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.metrics import adjusted_rand_score

import orebody as ob
from orebody.cluster.methods.table import METHODS
from orebody.workflow.samples import customers

TABLE, TRUTH = customers(600)
NEXT_MONTH, NEXT_TRUTH = customers(400, seed=1)


@pytest.fixture(scope="module")
def found():
    return ob.segment(TABLE, 4).rename({0: "Casual", 3: "Big spenders"})


@pytest.mark.parametrize(
    ("method", "options"),
    [(method, {}) for method in METHODS]
    + [
        ("kmeans", {"metric": "manhattan"}),
        ("kmeans", {"metric": "cosine"}),
        ("pam", {"metric": "gower", "exclude": ["region", "plan"]}),
        ("agnes", {"metric": "manhattan"}),
    ],
)
def test_every_method_segments_and_scores_new_rows_after_a_reload(method, options, tmp_path):
    fitted = ob.segment(TABLE, "auto" if method == "dbscan" else 4, method, **options)
    placed = fitted.assign(NEXT_MONTH)
    least = 0.75 if method == "diana" else 0.8  # DIANA cannot undo a split through a segment.
    assert adjusted_rand_score(TRUTH, fitted.labels) > least
    assert adjusted_rand_score(NEXT_TRUTH, placed["cluster"]) > least
    assert fitted.profile["size"].is_sorted(descending=True)
    assert fitted.assign(TABLE)["cluster"].to_list() == fitted.labels.tolist()

    fitted.save(tmp_path / "model", keep_rows=bool(METHODS[method].keeps_rows))
    loaded = ob.load(tmp_path / "model")
    assert_frame_equal(loaded.assign(NEXT_MONTH), placed, check_exact=True)
    assert_frame_equal(loaded.profile, fitted.profile, check_exact=True)
    assert_frame_equal(loaded.preparation, fitted.preparation)
    np.testing.assert_array_equal(loaded.labels, fitted.labels)


def test_a_saved_model_holds_no_ids(found, tmp_path):
    found.save(tmp_path / "model")
    assert "100001" not in zipfile.ZipFile(tmp_path / "model").read("model.json").decode()
    with pytest.raises(ob.InputError, match="does not hold its table"):
        ob.load(tmp_path / "model").to_polars()


def test_dbscan_places_rows_by_their_nearest_core(tmp_path):
    table = pl.DataFrame({"x": [0, 1, 2, 6, 14, 21, 25, 26, 27]})
    ob.segment(table, method="dbscan", scale="none", eps=8, min_samples=4).save(
        tmp_path / "model", keep_rows=True
    )
    placed = ob.load(tmp_path / "model").assign(pl.DataFrame({"x": [3, 28, 60]}))
    assert placed["cluster"].to_list() == [1, 0, -1]
    assert placed.select("name", "anomaly").row(2) == ("Noise", True)


def test_columns_match_by_name_and_rows_do_not_affect_each_other(found):
    expected = found.assign(NEXT_MONTH)
    shuffled = NEXT_MONTH.select(NEXT_MONTH.columns[::-1]).with_columns(extra=1)
    assert_frame_equal(found.assign(shuffled.rename(str.upper).to_pandas()), expected)
    alone = pl.concat(found.assign(NEXT_MONTH[row]) for row in range(30))
    assert_frame_equal(alone, expected.head(30), check_exact=True)
    assert_frame_equal(found.assign(NEXT_MONTH.clear()), expected.clear())
    with pytest.raises(ob.InputError, match="'spend'"):
        found.assign(NEXT_MONTH.drop("spend"))


def test_a_one_row_file_is_read_as_the_training_file_was(tmp_path):
    lines = [f"{day}/0{1 + 10 * (day % 2) // 2}/2024;{1 + day % 2},250" for day in range(13, 29)]
    (tmp_path / "all.csv").write_text("\n".join(["day;price", *lines, "13/01/2024;1,5"]))
    (tmp_path / "one.csv").write_text("day;price\n01/06/2024;2,250\n")
    ob.segment(tmp_path / "all.csv", 2).save(tmp_path / "model")
    placed = ob.load(tmp_path / "model").assign(tmp_path / "one.csv")
    as_typed = pl.DataFrame({"day": ["2024-06-01"], "price": [2.25]})
    assert_frame_equal(placed, ob.load(tmp_path / "model").assign(as_typed))


def test_an_unseen_category_is_named_and_set_aside(found):
    rows = NEXT_MONTH.head(3)
    with pytest.warns(ob.OrebodyWarning, match="'plan' holds 'Z'"):
        placed = found.assign(rows.with_columns(plan=pl.Series(["Z", " free", None])))
    assert placed["note"].to_list() == ["plan has the unseen value 'Z'", None, None]
    assert placed["cluster"].equals(found.assign(rows)["cluster"])


def test_names_follow_clusters_and_leave_the_original_alone(found):
    renamed = found.rename({"Casual": "Passing"})
    assert renamed.names == ["Passing", *found.names[1:3], "Big spenders"]
    assert found.names[0] == "Casual"
    big = renamed.assign(NEXT_MONTH.filter(pl.col("spend") > 4000))
    assert set(big["name"]) == {"Big spenders"}
    with pytest.raises(ob.InputError, match="no cluster 4"):
        found.rename({4: "None such"})


def test_profiles_are_in_the_tables_own_units(found):
    labelled = TABLE.with_columns(cluster=found.labels)
    expected = labelled.group_by("cluster").agg(
        pl.col("spend", "age").median(), pl.col("plan").mode().first(), size=pl.len()
    )
    profile = found.profile.select(expected.columns)
    assert_frame_equal(profile, expected.sort("cluster"), check_dtypes=False)
    assert "high spend" in found.descriptions[3]
    assert "region" not in found.traits["column"]


def test_typical_rows_are_complete_and_central(found):
    typical, rows = found.typical_rows(2), found.to_polars().drop_nulls("age")
    assert_frame_equal(
        typical,
        rows.sort("cluster", "distance")
        .group_by("cluster", maintain_order=True)
        .head(2)
        .select(typical.columns),
    )


def test_rows_come_back_unchanged_and_keep_their_own_column_names():
    table = TABLE.rename({"plan": "cluster", "age": "size"})
    found = ob.segment(table, 4)
    assert_frame_equal(found.to_polars().select(table.columns), table)
    assert found.to_polars()["cluster_2"].to_list() == found.labels.tolist()
    assert found.profile["size"].sum() == table.height and "size (typical)" in found.profile


def test_few_ordinary_rows_are_flagged():
    found = ob.segment(customers(4000)[0])
    assert found.anomalies.mean() <= 0.01
    assert found.assign(customers(20_000, seed=5)[0])["anomaly"].mean() <= 0.01


def test_time_passing_makes_no_anomaly_but_a_mistyped_year_does(found):
    later = NEXT_MONTH.with_columns(pl.col("last_order").dt.offset_by("1mo"))
    placed = found.assign(later)
    assert placed["anomaly"].mean() <= 0.01
    assert adjusted_rand_score(NEXT_TRUTH, placed["cluster"]) > 0.9
    mistyped = later.head(1).with_columns(pl.col("last_order").dt.offset_by("36y"))
    assert found.assign(mistyped)["unusual"][0] == "late last_order"


def test_an_anomaly_is_far_by_its_own_clusters_spread():
    rng = np.random.default_rng(0)
    points = np.vstack([rng.normal(0, 0.1, (300, 2)), rng.normal(100, 10, (200, 2))])
    found = ob.segment(pl.DataFrame(points, ["x", "y"]), 2, scale="none")
    placed = found.assign(pl.DataFrame({"x": [0.0, 100.0], "y": [-3.0, 97.0]}))
    assert placed.select("anomaly", "unusual").rows() == [(True, "low y"), (False, None)]


def test_many_wild_rows_are_all_flagged_and_can_be_left_out_of_the_fit():
    rng = np.random.default_rng(0)
    points = np.vstack([rng.normal(0, 1, (490, 2)), rng.normal((60, 0), 1, (490, 2))])
    table = pl.DataFrame(np.vstack([points, rng.normal((0, 25), 1, (20, 2))]), ["x", "y"])
    kept = ob.segment(table, 2, scale="none")
    dropped = ob.segment(table, 2, scale="none", drop_anomalies=True)
    assert kept.anomalies[-20:].all() and dropped.anomalies[-20:].all()
    assert dropped.labels.min() == 0 and len(dropped.labels) == 1000
    assert abs(dropped.model.centres.rows[0, 1]) < 0.2 < 0.8 < kept.model.centres.rows[0, 1]


@pytest.mark.parametrize("n_jobs", [1, 8])
def test_thread_count_changes_nothing(n_jobs):
    table = customers(30_000)[0]
    expected = ob.segment(table, 4, n_jobs=2).to_polars()
    assert_frame_equal(ob.segment(table, 4, n_jobs=n_jobs).to_polars(), expected, check_exact=True)


def _places(value, path=()):
    """The path to every value in a JSON document."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value[:2]):
            yield (*path, key)
            yield from _places(item, (*path, key))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("method", ["kmeans", "gmm", "dbscan"])
def test_a_tampered_model_is_refused_or_still_answers(method, tmp_path):
    path, rng = tmp_path / "model", np.random.default_rng(0)
    ob.segment(TABLE, 4, method).save(path, keep_rows=True)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    wrong = [None, -1, 10**9, "text", [], {}, {"$array": 0}, {"$array": 3}]
    for *parents, last in _places(json.loads(members["model.json"])):
        holder = document = json.loads(members["model.json"])
        for key in parents:
            holder = holder[key]
        holder[last] = wrong[rng.integers(len(wrong))]
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in {**members, "model.json": json.dumps(document)}.items():
                archive.writestr(name, content)
        try:
            placed = ob.load(path).assign(NEXT_MONTH.head(2))
        except (ob.InputError, ob.LimitError):
            continue
        assert placed.height == 2


def test_years_are_written_without_a_thousands_mark(tmp_path):
    sides = np.repeat([0, 1], 40)
    wobble = np.tile([-1, 0, 0, 1], 20)
    table = pl.DataFrame({"YearBuilt": 1950 + 58 * sides + wobble, "rent": 1800 + 300 * sides})
    result = ob.segment(table, 2)
    assert "YearBuilt (2008)" in result.descriptions[1]
    assert "rent (2,100)" in result.descriptions[1]
    result.report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert ">2008<" in page
    assert "2,008" not in page
