import itertools
import math
import tracemalloc
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score

import orebody as ob
from orebody.cluster.dbscan import grid
from orebody.cluster.dbscan.choose_eps import knee
from orebody.cluster.dbscan.fit import dbscan
from orebody.distance.metrics import raw_radius, true_distance
from orebody.distance.registry import METRICS
from orebody.distance.spaces import as_points
from tests.naive.cluster import dbscan as naive

CONTESTED = np.array([0, 1, 2, 6, 14, 21, 25, 26, 27.0])[:, None]


def column(*values):
    return np.array(values, float)[:, None]


def assert_as_defined(x, eps, min_samples, metric="euclidean", weights=None):
    found = dbscan(x, eps, min_samples, metric=metric, sample_weight=weights)
    rows = None if metric == "precomputed" else as_points(x, metric).rows
    distances = ob.pairwise_distances(x, metric=metric)
    labels, is_core = naive.dbscan(distances, eps, min_samples, weights, rows)
    np.testing.assert_array_equal(found.is_core, is_core)
    np.testing.assert_array_equal(found.labels, labels)
    np.testing.assert_array_equal(found.assign(x)[0], labels)
    return found


@given(
    seed=st.integers(0, 2**32),
    n=st.integers(1, 500),
    width=st.integers(1, 5),
    eps=st.sampled_from([0.5, 1, 2**0.5, 2, 3, 5, 100]),
    min_samples=st.integers(1, 12),
    metric=st.sampled_from(["euclidean", "manhattan"]),
    weighted=st.booleans(),
)
def test_lattices_follow_the_definition(seed, n, width, eps, min_samples, metric, weighted):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 2 + rng.integers(1, 6) * n ** (1 / width) // 2, (n, width)) * 1.0
    weights = np.append(1, rng.integers(0, 7, n - 1) / 2) if weighted else None
    assert_as_defined(x, eps, min_samples, metric, weights)


@pytest.mark.parametrize(
    ("metric", "width"),
    [
        *itertools.product(["euclidean", "manhattan"], [1, 2, 3, 8, 70]),
        *[("cosine", 3), ("cosine", 9), ("haversine", 2), ("sqeuclidean", 2), ("precomputed", 4)],
        ("gower", 4),
    ],
)
def test_every_metric_at_exactly_the_distance_of_a_pair(metric, width):
    rng = np.random.default_rng(width)
    x = (rng.normal(size=(1200, width)) + 3 * rng.normal(size=(6, width)).repeat(200, axis=0)) / 12
    if metric == "gower":
        x = pd.DataFrame(x, columns=list("abcd")).assign(kind=rng.choice(["x", "y"], len(x)))
        x.loc[::9, "a"] = np.nan
    elif metric == "precomputed":
        x = ob.pairwise_distances(x)
    curve = np.sort(np.sort(ob.pairwise_distances(x, metric=metric))[:, 5])
    np.testing.assert_allclose(dbscan(x, "auto", 6, metric=metric).k_distances, curve, rtol=1e-15)
    for eps in curve[[300, 900]]:
        assert len(set(assert_as_defined(x, eps, 6, metric).point_types)) == 3


@given(
    seed=st.integers(0, 2**32),
    width=st.integers(1, 3),
    eps=st.sampled_from([1, 2, 5**0.5, 6**0.5, 3, 4, 7]),
    min_samples=st.integers(1, 30),
    metric=st.sampled_from(["euclidean", "manhattan"]),
    weighted=st.booleans(),
)
def test_the_grid_follows_the_definition(seed, width, eps, min_samples, metric, weighted):
    rng = np.random.default_rng(seed)
    x = rng.standard_t(2, (600, width)) + 6 * rng.normal(size=(6, width)).repeat(100, axis=0)
    x = (x.round(seed % 2) + 1.7e9 * (seed % 3 == 0))[rng.permutation(600)]
    weights = np.append(1, rng.integers(0, 7, 599) / 2) if weighted else None
    with mock.patch.multiple(grid, _ROWS_WORTH_A_GRID=1, _FEWEST_ROWS_A_CELL=1e-3, _SAMPLE_ROWS=8):
        assume(grid.fitting_grid(as_points(x, metric), eps))
        assert_as_defined(x, eps, min_samples, metric, weights)


@pytest.mark.parametrize("width", [2, 5])
@pytest.mark.parametrize("shift", [1e5, 1e9, 1e15])
@pytest.mark.parametrize("n", [700, 2200])  # Only the larger can get a float64 tree.
def test_groups_too_far_apart_for_float32_stay_exact(width, shift, n):
    x = np.random.default_rng(0).normal(size=(n, width))
    x[::2] += shift
    x[5] = -1e40
    assert_as_defined(x, width**2 / 25, 4)


@pytest.mark.parametrize("width", [2, 3, 6])
def test_row_order_and_threads_change_nothing(width):
    rng = np.random.default_rng(1)
    x = rng.integers(0, round(120_000 ** (1 / width)), (30_000, width)) * 1.0
    first = dbscan(x, 1, 4, n_jobs=1).labels
    assert first.max() > 10
    for n_jobs in (2, 8):
        np.testing.assert_array_equal(dbscan(x, 1, 4, n_jobs=n_jobs).labels, first)
    order = rng.permutation(len(x))
    shuffled = dbscan(x[order], 1, 4).labels
    np.testing.assert_array_equal(pd.factorize(shuffled)[0], pd.factorize(first[order])[0])


def test_answers_match_r(r_records, r_matrix):
    for record in r_records("dbscan"):
        params, expected = record["params"], record["result"]
        found = dbscan(
            r_matrix(record), params["eps"], params["min_points"], metric=params["metric"]
        )
        assert found.is_core.tolist() == expected["core"]
        assert (found.labels < 0).sum() == expected["noise"]
        ours, theirs = (
            pd.factorize(np.delete(labels, expected["ambiguous_border_rows"]))[0]
            for labels in (found.labels, expected["labels"])
        )
        np.testing.assert_array_equal(ours, theirs)


def test_a_large_offset_changes_nothing():
    x = 1.7e9 + column(0, 1, 2, 10, 11, 12, 13)
    found = dbscan(x, 2, 2)
    assert found.labels.tolist() == found.assign(x)[0].tolist() == [1, 1, 1, 0, 0, 0, 0]


def test_eps_is_inclusive_and_duplicates_count():
    assert list(dbscan(column(0, 2, 4, 9), 2, 3).point_types) == [
        "border",
        "core",
        "border",
        "noise",
    ]
    assert list(dbscan(column(0, 0, 0, 5), 2, 3).point_types) == ["core", "core", "core", "noise"]


@pytest.mark.parametrize("width", [2, 5])
def test_many_copies_take_linear_memory(width):
    x = np.ones((100_000, width))
    dbscan(x).assign(x)  # Compiling takes memory too.
    tracemalloc.start()
    found = dbscan(x)
    labels = found.assign(x)[0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert not found.labels.any() and not labels.any()
    assert peak < 400 * len(x)


@given(order=st.permutations(range(9)))
def test_a_contested_border_joins_its_nearest_core(order):
    expected = np.array([1, 1, 1, 1, 0, 0, 0, 0, 0])
    assert dbscan(CONTESTED[order], 8, 4).labels.tolist() == expected[order].tolist()


@given(order=st.permutations(range(9)))
def test_equally_near_cores_are_ranked_by_their_values(order):
    x = column(0, 1, 2, 6, 13, 20, 24, 25, 26)[order]
    labels = dict(zip(x.ravel(), dbscan(x, 7, 4).labels, strict=True))
    assert labels[13] == labels[6] != labels[20]


def test_new_rows_join_the_nearest_core_within_eps():
    labels, distances = dbscan(CONTESTED, 8, 4).assign(column(3, 28, 60, 1e100))
    assert labels.tolist() == [1, 0, -1, -1]
    assert distances.tolist() == [1, 1, np.inf, np.inf]


def test_with_no_cores_everything_is_noise():
    found = dbscan(CONTESTED, 0.5, 2)
    assert set(found.labels) == set(found.assign(CONTESTED)[0]) == {-1}


def test_fractional_weights_add_up_as_written():
    assert dbscan(np.zeros((3, 1)), 1, 1, sample_weight=[1 / 3] * 3).is_core.all()
    assert dbscan(np.zeros((10, 1)), 1, 1, sample_weight=[0.1] * 10).is_core.all()
    assert not dbscan(np.zeros((10, 1)), 1, 1, sample_weight=[0.0999] * 10).is_core.any()


def test_weights_too_large_to_sum_still_choose_an_eps():
    found = dbscan(CONTESTED, "auto", sample_weight=1e308)
    assert found.is_core.all() and np.isfinite(found.eps)


def test_weights_stand_for_repeated_rows_when_choosing_eps():
    rng = np.random.default_rng(2)
    x, weights = rng.normal(size=(300, 2)), rng.integers(0, 4, 300)
    weighted = dbscan(x, "auto", 7, sample_weight=weights)
    repeated = dbscan(x.repeat(weights, axis=0), "auto", 7)
    assert weighted.eps == repeated.eps
    np.testing.assert_array_equal(weighted.is_core.repeat(weights), repeated.is_core)


@pytest.mark.parametrize("stray", [0, 1e6])
def test_automatic_eps_separates_groups_from_noise(stray):
    rng = np.random.default_rng(3)
    groups = rng.normal(size=(900, 2)) + np.array([[0, 0], [12, 0], [0, 12]]).repeat(300, axis=0)
    x = np.vstack([groups, rng.uniform(-20, 30, (60, 2)), [[stray, stray]]])
    labels = dbscan(x, "auto").labels
    assert labels.max() == 2
    assert (labels[:900] >= 0).mean() > 0.97 and (labels[900:] < 0).mean() > 0.7


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("n", [1000, 8000])
@pytest.mark.parametrize("kind", ["moons", "circles", "blobs", "rounded blobs", "uneven blobs"])
def test_automatic_eps_leaves_clusters_whole(kind, n, seed):
    centres = [[0, 0], [14, 0], [0, 14]]
    if kind == "moons":
        x, truth = datasets.make_moons(n, noise=0.05, random_state=seed)
    elif kind == "circles":
        x, truth = datasets.make_circles(n, noise=0.04, factor=0.5, random_state=seed)
    else:
        sizes = [n * 17 // 20, n // 10, n // 20] if kind == "uneven blobs" else n
        x, truth = datasets.make_blobs(sizes, centers=centres, random_state=seed)
        x = (3 * x).round() if kind == "rounded blobs" else x
    labels = dbscan(x, "auto").labels
    assert labels.max() == truth.max()
    assert adjusted_rand_score(truth, labels) > 0.93


@pytest.mark.parametrize("name", ["a1", "a3", "d31", "r15", "s1"])
def test_automatic_eps_does_not_join_clusters_that_touch(name, data_dir):
    table = pd.read_csv(data_dir / "sipu" / f"{name}.csv")
    found = dbscan(table[["x", "y"]], "auto")
    at_knee = dbscan(table[["x", "y"]], knee(found.k_distances))
    ours, theirs = (adjusted_rand_score(table["label"], fit.labels) for fit in (found, at_knee))
    assert ours >= theirs > 0.6


@pytest.mark.parametrize("draw", ["normal", "uniform"])
def test_automatic_eps_finds_one_cluster_where_there_is_one(draw):
    x = getattr(np.random.default_rng(0), draw)(size=(5000, 2))
    assert dbscan(x, "auto").labels.max() == 0


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "haversine"])
@given(eps=st.floats(5e-324, 1.7e308) | st.floats(1e-3, 3.2))
def test_the_raw_reach_is_the_last_within_eps(metric, eps):
    formula, finish = METRICS[metric].formula, true_distance.py_func
    reach = raw_radius(formula, eps)
    assert finish(formula, reach) <= eps < finish(formula, math.nextafter(reach, math.inf))


def test_automatic_eps_keeps_repeated_values_apart():
    found = dbscan(column(*[1] * 50, *[5] * 30, 100), "auto")
    assert found.eps > 0
    assert found.labels.tolist() == [0] * 50 + [1] * 30 + [-1]


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (CONTESTED, {"eps": 0}, "eps=0 must be a number above 0"),
        (CONTESTED, {"eps": "knee"}, "or 'auto'"),
        (CONTESTED, {"min_samples": 0}, "min_samples=0"),
        (CONTESTED, {"eps": "auto", "min_samples": 10}, "only 9 rows"),
        (CONTESTED, {"sample_weight": [-1] * 9}, "negative at row 0"),
        (column(1, np.nan), {}, "NaN at row 1"),
        ([[1, 0], [0, 0], [0, 1]], {"metric": "cosine"}, "row 1.*cosine"),
    ],
)
def test_bad_input_is_named(x, options, message):
    with pytest.raises(ob.InputError, match=message):
        dbscan(x, **options)


def test_the_explanation_shows_neighbours_and_what_reaches_what():
    steps = {step.title: step for step in dbscan(CONTESTED, 8, 4, explain=True).trace}
    assert steps["Neighbourhoods"].rows[4] == (4, "3, 4 and 5", 3, "border")
    assert steps["Cluster 0"].rows[0] == (6, "core", 5, 4)
    assert steps["Cluster 0"].rows[-1] == (4, "border", 5, 7)
