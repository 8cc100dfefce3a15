"""Each metric equals SciPy's, wherever a metric is taken."""

import numpy as np
import polars as pl
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import cdist, pdist
from sklearn import cluster, metrics

import orebody as ob
from orebody.cluster.dbscan import grid

every_metric = pytest.mark.parametrize(
    ("metric", "order"),
    [
        *((name, {}) for name in ("chebyshev", "correlation", "hamming", "jaccard", "minkowski")),
        *(("minkowski", {"p": p}) for p in (0.5, 1, 1.5, 3, 40, np.inf)),
    ],
)


def rows_for(metric, n, d):
    rng = np.random.default_rng(0)
    if metric in ("hamming", "jaccard"):
        return rng.integers(0, 2 + (metric == "hamming"), (n, 2 * d)) / 4
    return rng.normal(size=(n, d))


@every_metric
@pytest.mark.parametrize("d", [2, 19])
def test_distances_equal_scipys(metric, order, d):
    x, y = np.split(rows_for(metric, 110, d), [37])
    found = ob.pairwise_distances(x, y, metric, **order)
    np.testing.assert_allclose(found, cdist(x, y, metric, **order), 1e-13, 1e-14)


def test_a_high_order_does_not_overflow():
    found = ob.pairwise_distances([[0, 0], [1e9, 1e9]], metric="minkowski", p=500)
    np.testing.assert_allclose(found[0], [0, 1e9 * 2 ** (1 / 500)], 1e-14)


def test_an_order_with_another_metric_is_refused():
    with pytest.raises(ob.InputError, match="belongs to metric='minkowski'"):
        ob.DBSCAN(p=1).fit([[0.0], [1.0]])


@every_metric
@pytest.mark.parametrize("d", [3, 9])
def test_dbscan_finds_the_cores_and_noise_of_scikit_learn(metric, order, d):
    x = rows_for(metric, 700, d)
    matrix = cdist(x, x, metric, **order)
    eps = np.quantile(matrix, 0.01) + 1e-9
    ours = ob.DBSCAN(eps, 9, metric, **order).fit(x)
    theirs = cluster.DBSCAN(eps, min_samples=9, metric="precomputed").fit(matrix)
    cores = theirs.core_sample_indices_
    assert ours.core_sample_indices_.tolist() == cores.tolist()
    assert metrics.adjusted_rand_score(ours.labels_[cores], theirs.labels_[cores]) == 1
    np.testing.assert_array_equal(ours.labels_ < 0, theirs.labels_ < 0)
    np.testing.assert_array_equal(ours.predict(x), ours.labels_)


@pytest.mark.parametrize("p", [0.5, 3, np.inf])
def test_the_grid_changes_no_label_under_any_norm(p, monkeypatch):
    x, model = (
        rows_for("minkowski", 20_000, 2),
        ob.DBSCAN(1 if p < 1 else 0.35, 150, "minkowski", p=p),
    )
    by_tree = model.fit_predict(x)
    monkeypatch.setattr(grid, "_ROWS_WORTH_A_GRID", 0)
    np.testing.assert_array_equal(model.fit_predict(x), by_tree)


@every_metric
def test_trees_have_scipys_heights(metric, order):
    x = rows_for(metric, 1300, 4)
    distances = pdist(x, metric, **order)
    tied = metric in ("hamming", "jaccard")  # Only single linkage is the same however ties fall.
    for method in ("single",) if tied else ("single", "average"):
        expected = hierarchy.linkage(distances, method)
        np.testing.assert_allclose(
            ob.linkage(x, method, metric, **order)[:, 2], expected[:, 2], atol=1e-12
        )
    found = ob.cophenetic_correlation(x, expected, metric, **order)
    assert found == pytest.approx(hierarchy.cophenet(expected, distances)[0])


@every_metric
def test_medoids_splits_and_silhouettes_equal_those_of_scipys_matrix(metric, order):
    x = rows_for(metric, 60, 4)
    matrix = cdist(x, x, metric, **order)
    for method in (ob.KMedoids, ob.DivisiveClustering):
        labels = method(3, metric, **order).fit_predict(x)
        np.testing.assert_array_equal(labels, method(3, "precomputed").fit_predict(matrix))
    expected = metrics.silhouette_score(matrix, labels, metric="precomputed")
    assert ob.silhouette_score(x, labels, metric, **order) == pytest.approx(expected)


@every_metric
def test_a_saved_segmentation_keeps_its_metric(metric, order, tmp_path):
    table = pl.DataFrame(rows_for(metric, 80, 4))
    found = ob.segment(table, k=3, method="pam", metric=metric, **order)
    found.save(tmp_path / "model", keep_rows=True)
    assert ob.load(tmp_path / "model").assign(table).equals(found.assign(table))
