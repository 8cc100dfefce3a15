import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, pdist
from sklearn import metrics

import orebody as ob
from tests.naive import distances
from tests.naive.cluster import quality as naive

LINE = np.array([0.0, 1, 2, 10, 11, 12, 13])[:, None]
HALVES = [1, 1, 1, 0, 0, 0, 0]


def blobs(n, d, k, spread=3):
    rng = np.random.default_rng(2)
    labels = rng.integers(k, size=n)
    return spread * rng.normal(size=(k, d))[labels] + rng.normal(size=(n, d)), labels


@given(
    st.lists(st.tuples(st.integers(1, 4), st.integers(-2, 2), st.integers(-1, 3)), max_size=25),
    st.sampled_from(["euclidean", "sqeuclidean", "manhattan", "gower"]),
)
def test_silhouettes_match_their_definition(rows, metric):
    x, labels = [row[:2] for row in rows], [row[2] for row in rows]
    assume(len(set(labels) - {-1}) > 1)
    matrix = distances.matrix(x, metric)
    expected = naive.silhouettes(matrix, labels)
    for found in (
        ob.silhouette_samples(x, labels, metric),
        ob.silhouette_samples(matrix, labels, "precomputed"),
    ):
        np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
@pytest.mark.parametrize("k", [2, 7, 400])
def test_silhouettes_match_scikit_learn_on_any_number_of_threads(metric, k):
    x, labels = blobs(1100, 9, k)
    one, two, eight = (ob.silhouette_samples(x, labels, metric, n_jobs=n) for n in (1, 2, 8))
    np.testing.assert_allclose(one, metrics.silhouette_samples(x, labels, metric=metric), atol=1e-8)
    assert one.tolist() == two.tolist() == eight.tolist()


def test_silhouettes_of_clusters_of_very_different_sizes():
    x, _ = blobs(2500, 40, 3)
    for seed in range(3):
        rng = np.random.default_rng(seed)
        labels = rng.permutation(60)[np.minimum(rng.zipf(1.5, len(x)), 59)]
        expected = metrics.silhouette_samples(x, labels)
        np.testing.assert_allclose(ob.silhouette_samples(x, labels), expected, atol=1e-9)


def test_silhouettes_match_r(r_records, r_input):
    for record in r_records("silhouette"):
        x, params = r_input(record), record["params"]
        found = ob.silhouette_samples(x, params["labels"], params["metric"])
        np.testing.assert_allclose(found, record["result"]["widths"], atol=1e-12)


def test_noise_is_left_out_and_a_lone_row_scores_zero():
    x, labels = [[0], [2], [10], [50]], [0, 0, 1, -1]
    np.testing.assert_allclose(ob.silhouette_samples(x, labels), [0.8, 0.75, 0, np.nan])
    assert ob.silhouette_score(x, labels) == pytest.approx(31 / 60)
    assert ob.cluster_wsse(x, labels).tolist() == [2, 0]


def test_a_large_offset_changes_no_measure():
    assert ob.silhouette_score(LINE + 1.7e9, HALVES) == pytest.approx(0.853285, abs=1e-6)
    assert ob.cluster_wsse(LINE + 1.7e9, HALVES).tolist() == [5, 2]
    for measure in (ob.wsse, ob.calinski_harabasz_score, ob.davies_bouldin_score):
        assert measure(LINE + 1.7e9, HALVES) == measure(LINE, HALVES)


@pytest.mark.parametrize(
    "labels",
    [
        ["a", "a", "b", -1],
        np.array([3, 3, 9, -1], np.int8),
        np.array([-7, -7, 10**15, -1]),
        np.array([0.5, 0.5, 2, -1]),
    ],
)
def test_minus_one_is_noise_among_labels_of_any_kind(labels):
    assert ob.cluster_wsse([[0], [2], [10], [50]], labels).tolist() == [2, 0]


def test_labels_may_be_text():
    names = pd.Series(["low"] * 3 + ["high"] * 4)
    assert ob.silhouette_score(LINE, names) == ob.silhouette_score(LINE, HALVES)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([0] * 7, "only one cluster"),
        ([0] * 6 + [-1], "only one cluster"),
        ([-1] * 7, "only noise"),
        ([0, 1], "7 labels"),
        ([0, 1, np.nan, 0, 0, 1, 1], "missing value at row 2"),
        (["a", "b", "b", np.nan, "a", "a", "a"], "missing value at row 3"),
        (np.array([0, 1, 0, 0, np.nan, 1, 1]), "missing value at row 4"),
        (np.ma.masked_equal([0, 1, 1, 0, 0, 9, 1], 9), "missing value at row 5"),
        ([1, "1", 1, 1, 2, 2, 2], "all numbers or all text"),
        ([[0], [0, 1], 0, 0, 1, 1, 1], "all numbers or all text"),
        (["a", None, "b", "a", "a", "a", "a"], "missing value at row 1"),
    ],
)
def test_unusable_labels_are_explained(labels, message):
    for measure in (ob.silhouette_score, ob.calinski_harabasz_score, ob.davies_bouldin_score):
        with pytest.raises(ob.InputError, match=message):
            measure(LINE, labels)


@pytest.mark.parametrize("name", ["calinski_harabasz_score", "davies_bouldin_score"])
@pytest.mark.parametrize("k", [4, 500])
def test_scatter_measures_match_scikit_learn(name, k):
    x, labels = blobs(2000, 3, k)
    assert getattr(ob, name)(x, labels) == pytest.approx(getattr(metrics, name)(x, labels))


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(-1, 3)), min_size=1, max_size=20))
def test_agreement_matches_its_definitions(pairs):
    known, labels = map(list, zip(*pairs, strict=True))
    found = ob.compare_labels(known, np.array(labels))
    assert found.purity == pytest.approx(naive.purity(known, labels))
    assert found.bcubed_precision == pytest.approx(naive.bcubed_precision(known, labels))
    assert found.bcubed_recall == pytest.approx(naive.bcubed_precision(labels, known))
    assert found.adjusted_rand == pytest.approx(metrics.adjusted_rand_score(known, labels))
    assert found.nmi == pytest.approx(metrics.normalized_mutual_info_score(known, labels))


@pytest.mark.parametrize("method", ["single", "average", "centroid", "ward"])
def test_cophenetic_correlation_matches_scipy(method):
    x, _ = blobs(150, 3, 4)
    tree = hierarchy.linkage(x, method)
    expected = hierarchy.cophenet(tree, pdist(x))[0]
    assert ob.cophenetic_correlation(x, tree) == pytest.approx(expected, rel=1e-11)
    assert ob.cophenetic_correlation(cdist(x, x), tree, "precomputed") == pytest.approx(expected)
    with pytest.raises(ob.InputError, match="149 rows"):
        ob.cophenetic_correlation(x[1:], tree)


def test_hopkins_tells_clumps_from_noise_and_from_a_grid():
    uniform = np.random.default_rng(5).random((5000, 2))
    assert ob.hopkins(uniform) == pytest.approx(0.5, abs=0.06)
    assert ob.hopkins(blobs(2000, 4, 5, spread=8)[0]) > 0.95
    assert ob.hopkins(np.indices((50, 50)).reshape(2, -1).T) < 0.3


def test_stability_finds_the_clusters_that_do_not_come_back():
    x = np.random.default_rng(0).normal(size=(300, 6))
    x[:150, 0] += 40
    x[:150] = x[:150] * 0.01 + 30
    assert ob.stability(x, ob.KMedoids(2), 4).jaccard.tolist() == [1, 1]
    found = ob.stability(pd.DataFrame(x), ob.KMedoids(7), 8, share=0.5)
    assert found.jaccard[0] == 1
    assert found.jaccard[1:].mean() < 0.75
    assert ob.stability(cdist(x, x), ob.KMedoids(2, "precomputed"), 2).mean == 1


def test_stability_takes_lazy_frames_and_checks_what_a_function_returns():
    frame = pl.DataFrame({"x": np.repeat([0.0, 9], 10) + np.arange(20) / 20})
    assert ob.stability(frame.lazy(), ob.KMedoids(2), 2).mean == 1
    with pytest.raises(ob.InputError, match="20 labels"):
        ob.stability(frame, lambda _: [0, 1] * 40)
    with pytest.raises(ob.InputError, match="list of rows"):
        ob.stability(None, lambda _: [0, 1])


@pytest.mark.parametrize("seed", range(3))
def test_hopkins_does_not_probe_with_the_rows_that_the_same_seed_made(seed):
    x = np.random.default_rng(seed).random((1000, 2))
    assert ob.hopkins(x, random_state=seed) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize("score", [ob.calinski_harabasz_score, ob.davies_bouldin_score])
def test_one_row_a_cluster_has_no_score(score):
    with pytest.raises(ob.InputError, match="cluster of its own"):
        score([[0], [1], [5], [9]], [0, 1, 2, -1])
