import datetime

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score

import orebody as ob
from orebody.tables.source import open_table
from orebody.workflow.samples import customers
from tests.naive import preparation as naive
from tests.workflow.segment.planted import TABLES


def decided(segmentation):
    return {row["column"]: row for row in segmentation.preparation.to_dicts()}


@pytest.fixture(scope="module")
def shop():
    return customers(800)[0]


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("planted", TABLES)
def test_planted_segments_are_found_with_no_options(planted, seed):
    table, truth = planted(seed)
    assert adjusted_rand_score(truth, ob.segment(table).labels) >= 0.9


@pytest.mark.parametrize("k", [2, "auto"])
def test_ids_constants_and_empty_columns_do_not_decide(k):
    table = pl.DataFrame(
        {
            "customer_id": range(1000, 61_000, 1000),
            "visits": [1, 9] * 30,
            "country": ["UK"] * 60,
            "notes": [None] * 60,
        }
    )
    found = ob.segment(table, k)
    assert found.labels.tolist() == [0, 1] * 30
    assert found.preparation["role"].to_list() == ["id", "number", "constant", "empty"]
    assert found.preparation["reason"].str.len_chars().min() > 10


@pytest.mark.parametrize("k", [2, "auto"])
@pytest.mark.parametrize("half", [15, 50, 500])
def test_skewed_money_splits_into_its_groups_not_its_outlier(k, half):
    spend = np.random.default_rng(0).lognormal(np.log([20, 2000]).repeat(half), 0.2)
    table = pl.DataFrame({"spend": [*spend, 5e6, None, None, None]})
    found = ob.segment(table, k)
    assert len(found.labels) == table.height and found.labels.min() == 0
    assert adjusted_rand_score(np.arange(2 * half) // half, found.labels[: 2 * half]) == 1
    assert sorted(found.profile["spend"]) == pytest.approx([20, 2000], rel=0.15)
    assert found.anomalies[2 * half]


def test_each_decision_is_shown_with_its_reason(shop):
    rows = decided(ob.segment(shop, 4))
    assert rows["customer_id"]["action"] == "left out"
    assert "log scale" in rows["spend"]["action"] and "log" not in rows["age"]["action"]
    assert f"{shop['age'].null_count()} missing values imputed" in rows["age"]["action"]
    assert rows["last_order"]["role"] == "date"
    assert rows["region"]["weight"] < 0.2 < 0.9 < rows["spend"]["weight"]
    assert "little sign of groups" in rows["region"]["reason"]


def test_each_decision_can_be_overridden(shop):
    found = ob.segment(
        shop,
        4,
        exclude=["LAST_ORDER"],
        roles={"visits": "category", "customer_id": "number"},
        log={"spend": False, "age": True},
        weights={"region": 3},
        fill={"age": 99},
        cap=False,
    )
    rows = decided(found)
    assert [rows[name]["role"] for name in ("last_order", "visits", "customer_id")] == [
        "excluded",
        "category",
        "number",
    ]
    assert rows["spend"]["action"] == "standardised"
    assert "log scale" in rows["age"]["action"] and "filled with 99" in rows["age"]["action"]
    assert adjusted_rand_score(shop["region"], found.labels) == 1
    np.testing.assert_array_equal(ob.segment(shop, **found.settings).labels, found.labels)


@pytest.mark.parametrize(
    ("scale", "expected"),
    [
        ("none", [1, 2, 3, 4, 100]),
        ("minmax", np.array([0, 1, 2, 3, 99]) / 99),
        ("robust", [-1, -0.5, 0, 0.5, 48.5]),
        ("standard", (np.array([1, 2, 3, 4, 100]) - 22) / 1522**0.5),
    ],
)
def test_a_named_scale_does_only_what_it_says(scale, expected):
    found = ob.segment(pl.DataFrame({"x": [1, 2, 3, 4, 100]}), 2, scale=scale)
    np.testing.assert_allclose(found.run.points.rows[:, 0], expected)


def test_a_column_and_its_copy_share_one_weight(shop):
    rows = decided(ob.segment(shop.with_columns(in_cents=pl.col("spend") * 100), 4))
    assert rows["spend"]["weight"] == rows["in_cents"]["weight"] == 0.71


def test_units_and_text_dates_change_nothing(shop):
    other = shop.with_columns(pl.col("spend") * 1e9, pl.col("last_order").dt.strftime("%d/%m/%Y"))
    np.testing.assert_array_equal(ob.segment(other, 4).labels, ob.segment(shop, 4).labels)


def test_a_date_column_is_profiled_as_dates(shop):
    assert ob.segment(shop, 1).profile["last_order"][0] == shop["last_order"].median().date()


def test_a_listed_id_is_used(shop):
    found = ob.segment(shop, 2, columns=["customer_id"])
    assert np.count_nonzero(np.diff(found.labels)) == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"columns": ["spned"]}, "Did you mean 'spend'"),
        ({"scale": "z"}, "scale='z'"),
        ({"roles": {"plan": "number"}}, "plan"),
        ({"roles": {"spend": "date"}}, "spend"),
        ({"weights": {"age": -1}}, "above 0"),
        ({"fill": {"age": "old"}}, "old"),
        ({"k": 0}, "k=0"),
        ({"k": 4, "columns": ["plan"]}, "3 distinct rows"),
        ({"method": "kmean"}, "Did you mean 'kmeans'"),
        ({"method": "kmeans", "linkage": "ward"}, "linkage"),
        ({"linkge": "ward"}, "linkge"),
        ({"columns": []}, "No column"),
    ],
)
def test_bad_arguments_name_their_cause(shop, arguments, cause):
    with pytest.raises(ob.InputError, match=cause):
        ob.segment(shop, **arguments)


@pytest.fixture(scope="module")
def steps(shop):
    return ob.segment(shop, 4, columns=["age", "spend", "plan", "region"]).steps


@given(
    st.lists(
        st.fixed_dictionaries(
            {
                "age": st.sampled_from([None, 0.0, 30.0, 55.0, 1e6]),
                "spend": st.none() | st.floats(-1e9, 1e9),
                "plan": st.sampled_from([None, "Free", "Plus", "Business", "Unheard of"]),
                "region": st.sampled_from([None, "North", "West"]),
            }
        ),
        max_size=8,
    )
)
def test_coordinates_match_their_definition(steps, rows):
    table = pl.DataFrame(rows, {"age": float, "spend": float, "plan": str, "region": str})
    state = steps.state()
    parts = state["numeric"], state["categories"], steps.centroids.T.tolist()
    expected = np.reshape([naive.coordinates(row, *parts) for row in rows], (-1, steps.width))
    np.testing.assert_allclose(steps.coordinates(steps.read(open_table(table))), expected, 1e-12)


@pytest.mark.filterwarnings("ignore:.*does not know")
@given(
    st.lists(
        st.tuples(
            st.sampled_from([None, 0.0, 1.0, 1.5, -3.0, 1e12, 1e-9, np.inf, np.nan]),
            st.sampled_from([None, "a", "A ", "b", "c"]),
            st.sampled_from([None, datetime.date(2020, 1, 1), datetime.date(1900, 5, 5)]),
            st.none() | st.booleans(),
        ),
        max_size=30,
    ),
    st.sampled_from(["auto", 1, 2, 3]),
)
def test_any_small_table_is_segmented_or_clearly_refused(rows, k):
    table = pl.DataFrame(rows, {"x": float, "c": str, "d": pl.Date, "b": bool}, orient="row")
    try:
        found = ob.segment(table, k)
    except ob.InputError as error:
        assert any(cause in str(error) for cause in ("No column", "distinct row", "need more"))
        return
    assert sorted(set(found.labels)) == list(range(found.k))
    assert found.assign(table)["cluster"].to_list() == found.labels.tolist()
    assert found.to_polars()["distance"].is_finite().all()


def test_raw_penguins_fall_into_their_species(data_dir):
    table = ob.read_table(data_dir / "tables" / "penguins_raw.csv")
    found = ob.segment(table, 3)
    assert adjusted_rand_score(table["Species"], found.labels) >= 0.9
    left_out = found.preparation.filter(action="left out")["column"].to_list()
    assert left_out == ["Sample Number", "Region", "Stage", "Individual ID", "Comments"]


@pytest.mark.parametrize(
    ("name", "ks"),
    [
        ("Mall_Customers", range(4, 8)),
        ("USArrests", range(2, 5)),
        ("Wholesale customers data", range(2, 4)),
        ("faithful", [2]),
        ("iris", [2, 3]),
        ("ruspini", [4]),
    ],
)
def test_real_tables_get_their_usual_number_of_segments(data_dir, name, ks):
    assert ob.segment(data_dir / "tables" / f"{name}.csv").k in ks
