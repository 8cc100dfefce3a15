import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, squareform

import orebody as ob
from orebody._base.archive import read_archive, write_archive
from orebody.distance.metrics import subset
from orebody.distance.pairwise import distance_matrix
from orebody.distance.registry import METRICS
from orebody.distance.spaces import Space, fit_space
from tests.naive import distances as naive

number = st.none() | st.integers(-3, 3).map(float)
word = st.none() | st.sampled_from(["a", "b", "c"])


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cityblock", "cosine"])
@pytest.mark.parametrize(("n", "m", "d"), [(1, 1, 1), (7, 33, 3), (301, 530, 17), (5, 70, 900)])
def test_matches_scipy(metric, n, m, d):
    x, y = np.split(np.random.default_rng(0).normal(size=(n + m, d)), [n])
    np.testing.assert_allclose(
        ob.pairwise_distances(x, y, metric), cdist(x, y, metric), 1e-12, 1e-14
    )


def test_a_large_offset_costs_no_accuracy():
    assert ob.pairwise_distances(1.7e9 + np.array([[0.0], [1], [13]]))[0].tolist() == [0, 1, 13]


def test_cosine_ignores_extreme_lengths():
    found = ob.pairwise_distances([[1e-200, 0], [0, 1e200], [-3, 0]], metric="cosine")
    assert found[0].tolist() == [0, 1, 2]


@given(st.lists(st.tuples(number, word, number, word).filter(any), min_size=1, max_size=12))
def test_gower_with_missing_values_matches_its_definition(rows):
    np.testing.assert_allclose(ob.pairwise_distances(rows, metric="gower"), naive.gower(rows))


def test_gower_matches_r(r_records, r_input):
    for record in r_records("gower"):
        found = ob.pairwise_distances(r_input(record), metric="gower")
        np.testing.assert_allclose(squareform(found), record["result"]["distances"], 1e-12)


def test_gower_reads_every_kind_of_column_from_every_kind_of_table(tmp_path):
    sizes = ["S", "M", "L"]
    table = pl.DataFrame(
        {
            "size": pl.Series(["S", "L", "M"], dtype=pl.Enum(sizes)),
            "day": [datetime.date(2024, 1, day) for day in (21, 22, 25)],
            "town": ["Leeds", " leeds", "York"],
            "paid": [True, False, None],
        }
    )
    expected = squareform([(1 + 0.25 + 0 + 1) / 4, (0.5 + 1 + 1) / 3, (0.5 + 0.75 + 1) / 3])
    pandas = table.to_pandas().astype({"size": pd.CategoricalDtype(sizes, ordered=True)})
    for each in (table, pandas):
        np.testing.assert_allclose(ob.pairwise_distances(each, metric="gower"), expected)
    table.write_csv(tmp_path / "table.csv")
    as_text = table.cast({"size": pl.String})
    np.testing.assert_allclose(
        ob.pairwise_distances(tmp_path / "table.csv", metric="gower"),
        ob.pairwise_distances(as_text, metric="gower"),
    )


def test_stated_types_override_the_evident_ones():
    rows = [[1, "low", 10], [2, "high", 1000], [3, "mid", 20]]
    table = ob.MixedTable(rows, {0: "nominal", 1: ["low", "mid", "high"], 2: "ordinal"})
    assert squareform(ob.pairwise_distances(table, metric="gower")).tolist() == [1, 2 / 3, 2 / 3]
    with pytest.raises(ob.InputError, match=r"'mid' \(row 2\) has no place"):
        ob.pairwise_distances(ob.MixedTable(rows, {1: ["low", "high"]}), metric="gower")


def test_asymmetric_columns_alone_give_the_jaccard_distance():
    x = np.random.default_rng(0).random((40, 4)) < 0.3
    table = ob.MixedTable(x, dict.fromkeys(range(4), "asymmetric_binary"))
    np.testing.assert_allclose(ob.pairwise_distances(table, metric="gower"), cdist(x, x, "jaccard"))


def test_gower_ranges_cover_both_tables_and_columns_match_by_name():
    x = pl.DataFrame({"age": [20, 30], "town": ["a", "b"]})
    y = pl.DataFrame({"town": ["b", "new"], "age": [60.0, 20.5]})
    whole = ob.pairwise_distances(pl.concat([x, y], how="diagonal_relaxed"), metric="gower")
    np.testing.assert_allclose(ob.pairwise_distances(x, y, "gower"), whole[:2, 2:])


@pytest.mark.parametrize("metric", [*METRICS, "minkowski:3"])
def test_a_saved_space_measures_new_rows_as_before(metric, tmp_path):
    x = np.random.default_rng(0).random((9, 2))
    if metric == "gower":
        x = pl.DataFrame({"n": x[:, 0], "c": list("abcabcabc")})
    elif metric == "precomputed":
        x = cdist(x, x)
    space, points = fit_space(x, metric)
    write_archive(tmp_path / "model", "space", space.state(subset(points, [7, 2])))
    space, kept = Space.restored(read_archive(tmp_path / "model")[1])
    expected = distance_matrix(points, points)[3:6, [7, 2]]
    np.testing.assert_array_equal(distance_matrix(space.points(x[3:6]), kept), expected)


@pytest.mark.parametrize(
    ("x", "metric", "message"),
    [
        ([[1, 0], [0, 0], [0, 1]], "cosine", "row 1.*cosine"),
        ([[1, 2], [0.1, 0.1]], "correlation", "Row 1 of X has one value"),
        ([[1, np.nan]], "jaccard", "NaN at row 0"),
        ([[1, np.nan]], "cosine", "NaN at row 0"),
        ([[1, 2]], "minkowski:0", "p=0.0 must be"),
        ([[1, 2]], "minkowski:three", "p='three' must be"),
        ([[1, np.nan]], "euclidean", "NaN at row 0, column 1"),
        ([[1e200], [0]], "euclidean", "rescale"),
        ([[1, 2]], "euclidian", "Did you mean 'euclidean'"),
        ([["a", 2]], "manhattan", "real numbers"),
        ([[51.5, 0.1]], "haversine", "radians"),
        ([[0, 1, 2], [1, 0, 3]], "precomputed", "square"),
        ([[0, 1], [2, 0]], "precomputed", "symmetric"),
        ([[1, 0], [0, 1]], "precomputed", "similarity"),
        ([[0, -1], [-1, 0]], "precomputed", "row 0, column 1"),
        ([[1, "a"], [None, None]], "gower", "row 1 is empty"),
        ([[1, "a"], [np.inf, "b"]], "gower", "infinity at row 1"),
        ([[1e308], [-1e308]], "gower", "overflows"),
        (ob.MixedTable([[1]], ["numeric"]), "gower", "must be a dict"),
        ([1, 2], "gower", "needs a table"),
    ],
)
def test_bad_input_is_explained(x, metric, message):
    with pytest.raises(ob.InputError, match=message):
        ob.pairwise_distances(x, metric=metric)


def test_a_matrix_too_large_for_memory_is_refused(monkeypatch):
    monkeypatch.setenv("OREBODY_MEMORY_MB", "1")
    with pytest.raises(ob.LimitError, match="in parts"):
        ob.pairwise_distances(np.ones((1000, 1)))


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "gower"])
def test_mirroring_wide_rows_changes_no_bit(metric):
    points = fit_space(np.random.default_rng(0).normal(size=(333, 70)), metric)[1]
    both_halves = distance_matrix(points, subset(points, range(333)))
    for n_jobs in (1, 3):
        np.testing.assert_array_equal(distance_matrix(points, points, n_jobs), both_halves)


@given(st.data(), st.integers(2, 150), st.sampled_from([np.nan, np.inf, -1e6, 1e6]))
def test_one_bad_cell_anywhere_in_a_given_matrix_is_found(data, n, bad):
    matrix = np.abs(np.subtract.outer(np.arange(n), np.arange(n))).astype(float)
    fit_space(matrix, "precomputed")
    row, column = (data.draw(st.integers(0, n - 1)) for _ in range(2))
    matrix[row, column] = bad
    with pytest.raises(ob.InputError, match=f"row {row}, column {column}"):
        fit_space(matrix, "precomputed")
