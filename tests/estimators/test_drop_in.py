"""Calls written for scikit-learn give its answers."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import cluster, metrics, neighbors
from sklearn.exceptions import ConvergenceWarning

import orebody as ob

RNG = np.random.default_rng(0)
LABELS = RNG.integers(3, size=150)
ROWS = RNG.normal(size=(150, 3)) + 5 * np.eye(3)[LABELS] + 9


def documents(n_words):
    words = LABELS[:, None] * 9 + np.random.default_rng(1).integers(12, size=(150, 20))
    entries = np.ones(words.size), (np.arange(150).repeat(20), words.ravel())
    return sparse.csr_array(entries, shape=(150, n_words))


@pytest.mark.parametrize("n_words", [30, 5000])
@pytest.mark.parametrize(("metric", "eps"), [("cosine", 0.2), ("l2", 4.1), ("jaccard", 0.21)])
def test_sparse_rows_give_the_dense_answers(n_words, metric, eps):
    x, dense = documents(n_words), documents(n_words).toarray()
    found, expected = (
        ob.pairwise_distances(x, x[:9], metric),
        ob.pairwise_distances(dense, None, metric),
    )
    np.testing.assert_allclose(found, expected[:, :9], atol=1e-7)
    score = ob.silhouette_score(dense, LABELS, metric)
    assert ob.silhouette_score(x, LABELS, metric) == pytest.approx(score)
    model, expected = ob.DBSCAN(eps, 4, metric).fit(x), ob.DBSCAN(eps, 4, metric).fit(dense)
    assert model.labels_.max() > 0
    np.testing.assert_array_equal(model.labels_, expected.labels_)
    np.testing.assert_array_equal(model.predict(x), model.labels_)


def test_methods_that_take_means_get_coordinates_from_wide_sparse_rows():
    x = documents(5000)
    assert ob.wsse(x, LABELS) == ob.wsse(x.toarray(), LABELS)
    np.testing.assert_array_equal(ob.linkage(x, "ward"), ob.linkage(x.toarray(), "ward"))


@pytest.mark.parametrize("include_self", [False, True])
@pytest.mark.parametrize("weights", [None, np.arange(150) % 4])
def test_a_graph_of_neighbours_gives_the_clusters_of_its_rows(include_self, weights):
    graph = neighbors.radius_neighbors_graph(ROWS, 1.3, mode="distance", include_self=include_self)
    model = ob.DBSCAN(0.9, 5, "precomputed").fit(graph, sample_weight=weights)
    expected = ob.DBSCAN(0.9, 5).fit(ROWS, sample_weight=weights)
    np.testing.assert_array_equal(model.labels_, expected.labels_)
    np.testing.assert_array_equal(model.point_types_, expected.point_types_)
    new = neighbors.NearestNeighbors().fit(ROWS).radius_neighbors_graph(ROWS + 0.3, 1, "distance")
    np.testing.assert_array_equal(model.predict(new), expected.predict(ROWS + 0.3))


@pytest.mark.parametrize("metric", ["canberra", "mahalanobis", lambda a, b: abs(a - b).max()])
@pytest.mark.parametrize("method", [ob.KMedoids, ob.HDBSCAN, ob.DivisiveClustering])
def test_other_metrics_cluster_as_their_matrix_does(method, metric):
    model, matrix = (
        method(4, metric=metric).fit(ROWS),
        metrics.pairwise_distances(ROWS, None, metric),
    )
    np.testing.assert_array_equal(
        model.labels_, method(4, metric="precomputed").fit(matrix).labels_
    )
    np.testing.assert_array_equal(model.predict(ROWS[:7]), model.labels_[:7])


@pytest.mark.parametrize("parameters", [{"p": 3}, {"p": 3, "w": [1, 2, 3]}])
def test_metric_params_reach_the_metric(parameters):
    model = ob.DBSCAN(1, metric="minkowski", metric_params=parameters, algorithm="brute").fit(ROWS)
    matrix = cdist(ROWS, ROWS, "minkowski", **parameters)
    expected = cluster.DBSCAN(1, metric="precomputed").fit(matrix)
    np.testing.assert_array_equal(model.core_sample_indices_, expected.core_sample_indices_)


def test_a_sampled_silhouette_is_near_the_whole_one():
    whole, matrix = ob.silhouette_score(ROWS, LABELS), ob.pairwise_distances(ROWS)
    sampled = ob.silhouette_score(ROWS, LABELS, sample_size=60)
    assert 0 < abs(sampled - whole) < 0.05
    assert ob.silhouette_score(matrix, LABELS, "precomputed", sample_size=60) == pytest.approx(
        sampled
    )


def test_a_function_gives_the_starting_centres():
    model = ob.KMeans(3, lambda X, k, random_state: X[[5, 140, 7]], max_iter=1).fit(ROWS)
    expected = ob.KMeans(3, ROWS[[5, 140, 7]], max_iter=1).fit(ROWS)
    np.testing.assert_array_equal(model.cluster_centers_, expected.cluster_centers_)


def test_warm_starts_add_up_to_one_long_fit():
    model = ob.GaussianMixture(4, max_iter=2, warm_start=True)
    with pytest.warns(ConvergenceWarning):
        expected = ob.GaussianMixture(4, max_iter=6).fit(ROWS)
        model.fit(ROWS).fit(ROWS).fit(ROWS)
    assert model.score(ROWS) == pytest.approx(expected.score(ROWS), rel=1e-9)


def test_a_cut_of_hdbscan_is_dbscan_without_borders():
    labels, expected = ob.HDBSCAN().fit(ROWS).dbscan_clustering(1, 2), ob.DBSCAN(1).fit(ROWS)
    kept = labels >= 0
    assert kept.any() and (expected.point_types_[kept] == "core").all()
    assert metrics.adjusted_rand_score(labels[kept], expected.labels_[kept]) == 1


def test_hdbscan_stores_centres_weighted_by_probability():
    options = {"min_samples": 1, "store_centers": "both", "copy": True}
    ours, theirs = ob.HDBSCAN(**options).fit(ROWS), cluster.HDBSCAN(**options).fit(ROWS)
    for name in ("centroids_", "medoids_"):
        np.testing.assert_allclose(
            np.sort(getattr(ours, name), 0), np.sort(getattr(theirs, name), 0)
        )
