import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import cluster, datasets
from sklearn.metrics import adjusted_rand_score

import orebody as ob
from orebody.distance.registry import METRICS
from tests.naive.cluster import hdbscan as naive


def blobs(n, d, spread=4, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(0, spread, (5, d))[rng.integers(5, size=n)] + rng.normal(size=(n, d))


def assert_as_defined(x, min_size, min_samples, metric="euclidean", method="eom"):
    model = ob.HDBSCAN(min_size, min_samples, metric, method).fit(x)
    distances = ob.pairwise_distances(x, metric=metric)
    labels, probabilities = naive.hdbscan(distances, min_size, min_samples, method)
    np.testing.assert_array_equal(model.labels_, labels)
    np.testing.assert_allclose(model.probabilities_, probabilities)
    np.testing.assert_array_equal(model.predict(x), labels)


@given(
    seed=st.integers(0, 2**32),
    n=st.integers(2, 140),
    width=st.integers(1, 3),
    values=st.sampled_from([1, 3, 8, 30]),
    min_size=st.integers(2, 12),
    min_samples=st.integers(1, 20),
    metric=st.sampled_from(["euclidean", "manhattan"]),
    method=st.sampled_from(["eom", "leaf"]),
)
def test_ties_and_copies_follow_the_definition(
    seed, n, width, values, min_size, min_samples, metric, method
):
    x = np.random.default_rng(seed).integers(0, values, (n, width)) * 1.0
    assert_as_defined(x, min_size, min(min_samples, n), metric, method)


@pytest.mark.parametrize("metric", [*METRICS, "minkowski:3"])
def test_every_metric_follows_the_definition(metric):
    x = blobs(70, 9 if metric in ("hamming", "jaccard") else 2 + (metric != "haversine"))
    x = {"hamming": x > 0, "jaccard": x > 0, "haversine": x / 20}.get(metric, x) * 1.0
    assert_as_defined(ob.pairwise_distances(x) if metric == "precomputed" else x, 4, 3, metric)


@pytest.mark.parametrize(
    ("x", "metric"),
    [
        (blobs(900, 2), "euclidean"),
        (blobs(900, 2).round(), "euclidean"),
        (blobs(900, 2, spread=1e6), "euclidean"),
        (blobs(900, 4), "chebyshev"),
        (blobs(900, 40, spread=1), "euclidean"),
    ],
)
@pytest.mark.parametrize("min_samples", [1, 15, 16, 70, 300])
def test_the_tree_has_the_heights_of_the_whole_graph(x, metric, min_samples):
    model = ob.HDBSCAN(min_samples=min_samples, metric=metric).fit(x)
    distances = ob.pairwise_distances(x, metric=metric)
    cores = np.sort(distances)[:, min_samples - 1]
    reach = np.maximum(distances, np.maximum.outer(cores, cores)) * (1 - np.eye(len(x)))
    np.testing.assert_array_equal(model.core_distances_, cores)
    expected = ob.linkage(reach, "single", "precomputed")
    np.testing.assert_array_equal(model.linkage_matrix_[:, 2], expected[:, 2])


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cluster_selection_method": "leaf"},
        {"max_cluster_size": 60},
        {"allow_single_cluster": True, "min_cluster_size": 350},
    ],
)
def test_without_ties_the_answer_is_scikit_learns(options):
    x, options = blobs(600, 2), {"min_cluster_size": 8, "min_samples": 1, **options}
    ours, theirs = ob.HDBSCAN(**options).fit(x), cluster.HDBSCAN(copy=True, **options).fit(x)
    assert adjusted_rand_score(ours.labels_, theirs.labels_) == 1
    np.testing.assert_array_equal(ours.labels_ < 0, theirs.labels_ < 0)
    np.testing.assert_allclose(ours.probabilities_, theirs.probabilities_)


@pytest.mark.parametrize("digits", [1, 9])
def test_neither_row_order_nor_threads_change_the_clusters(digits):
    x, order = blobs(20_000, 2).round(digits), np.random.default_rng(0).permutation(20_000)
    first, second = ob.HDBSCAN(10, n_jobs=1).fit(x), ob.HDBSCAN(10, n_jobs=4).fit(x[order])
    assert adjusted_rand_score(first.labels_[order], second.labels_) == 1
    np.testing.assert_array_equal(first.probabilities_[order], second.probabilities_)


def test_a_worked_example():
    model = ob.HDBSCAN(3, 2, explain=True).fit(np.c_[[0, 1, 2, 4, 12, 13, 14, 40]])
    assert model.labels_.tolist() == [0, 0, 0, 0, 1, 1, 1, -1]
    assert model.probabilities_.tolist() == [1, 1, 1, 0.5, 1, 1, 1, 0]
    assert model.predict(np.c_[[5, 21, 23, 39]]).tolist() == [0, 1, -1, -1]
    stabilities = sorted(model.trace_.steps[2].values["stabilities"])
    assert stabilities == pytest.approx([7 / 8 + 1 / 26, 3 * 7 / 8, 3 * 7 / 8 + 3 / 8])
    assert "2 clusters, and 1 noise row: 7." in str(model.trace_)


@pytest.mark.parametrize("x", [blobs(300, 2), np.zeros((9, 2)), np.eye(2).repeat(6, axis=0)])
def test_the_plot_names_each_cluster(x):
    model = ob.HDBSCAN(6).fit(x)
    _, names = model.plot().axes[0].get_legend_handles_labels()
    assert names == [f"Cluster {c}" for c in range(model.labels_.max() + 1)]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [0, 0, 1, 1, 2, 2, -1]),
        ({"cluster_selection_epsilon": 4}, [0, 0, 1, 1, 2, 2, -1]),
        ({"cluster_selection_epsilon": 5}, [0, 0, 0, 0, 1, 1, -1]),
        ({"cluster_selection_epsilon": 20}, [0, 0, 0, 0, 1, 1, -1]),
        ({"cluster_selection_epsilon": 20, "allow_single_cluster": True}, [0, 0, 0, 0, 0, 0, -1]),
    ],
)
def test_clusters_that_part_below_epsilon_stay_together(options, expected):
    found = ob.HDBSCAN(2, 1, **options).fit_predict(np.c_[[0, 1, 5, 6, 20, 21, 90]])
    assert found.tolist() == expected


def test_one_cloud_is_one_segment():
    found = ob.segment(
        pl.DataFrame({"a": np.random.default_rng(0).normal(size=99)}),
        method="hdbscan",
        min_cluster_size=40,
    )
    assert set(found.labels) == {0}
    assert any("one segment" in note for note in found.notes)


def test_too_few_rows_are_refused():
    with pytest.raises(ob.InputError, match="is 5, but the data has only 4 rows"):
        ob.HDBSCAN().fit(np.eye(4))


def test_segment_finds_shapes_and_saves_them(tmp_path):
    x, truth = datasets.make_moons(600, noise=0.05, random_state=0)
    table = pl.DataFrame(x, ["a", "b"])
    found = ob.segment(table, method="hdbscan")
    assert adjusted_rand_score(truth, found.labels) > 0.98
    assert found.plot("condensed_tree").axes
    with pytest.raises(ob.InputError, match="keep_rows"):
        found.save(tmp_path / "model")
    found.save(tmp_path / "model", keep_rows=True)
    model = ob.load(tmp_path / "model")
    assert model.assign(table)["cluster"].to_list() == list(found.labels)
    assert model.assign(pl.DataFrame({"a": [9.0], "b": [9.0]}))["cluster"].to_list() == [-1]
