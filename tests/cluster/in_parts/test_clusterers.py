import os

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import orebody as ob
from orebody._base import progress


@pytest.fixture
def rows():
    """Overlapping groups, sorted so that no two parts are alike."""
    rng = np.random.default_rng(0)
    return np.repeat(2.0 * rng.normal(size=(4, 3)), [4000, 3000, 2000, 1000], 0) + rng.normal(
        size=(10_000, 3)
    )


def lazy(rows):
    return da.from_array(rows, ((1500, 0, 3500, 2000, 3000), -1))


@pytest.mark.parametrize("options", [{}, {"metric": "cosine"}, {"min_moved": 0.01}])
def test_kmeans_gives_the_local_answer(rows, engine, options, small_budget):
    expected = ob.KMeans(5, init=rows[:5], **options).fit(rows)
    found = ob.KMeans(5, init=rows[:5], **options).fit(lazy(rows))
    assert found.n_iter_ == expected.n_iter_ > 3
    np.testing.assert_allclose(found.cluster_centers_, expected.cluster_centers_, rtol=1e-9)
    assert found.inertia_ == pytest.approx(expected.inertia_, rel=1e-9)
    assert np.array_equal(found.labels_.compute(), expected.labels_)


def test_kmeans_seeds_itself_on_a_weighted_frame(rows, client):
    frame, weights = pd.DataFrame(rows, columns=[*"abc"]), np.arange(10_000) % 3
    parts = dd.from_pandas(frame, npartitions=3)
    expected = ob.KMeans(4).fit(frame, sample_weight=weights)
    found = ob.KMeans(4).fit(parts, sample_weight=da.from_array(weights, 4000))
    assert found.feature_names_in_.tolist() == [*"abc"]
    assert found.inertia_ == pytest.approx(expected.inertia_, rel=1e-4)
    assert np.array_equal(found.predict(parts).compute(), found.predict(frame))
    assert found.score(parts, sample_weight=weights) == pytest.approx(-found.inertia_)


def test_killing_a_worker_changes_nothing(rows, client):
    expected = ob.KMeans(5, init=rows[:5], tol=0).fit(rows)
    before, passes = set(client.run(os.getpid).values()), []

    def kill_in_the_tenth_pass(label, done, total):
        if done is None:
            passes.append(label)
            if len(passes) == 10:
                os.kill(min(before), 9)

    with progress.reporting_to(kill_in_the_tenth_pass):
        found = ob.KMeans(5, init=rows[:5], tol=0).fit(lazy(rows))
    client.wait_for_workers(2, timeout=120)
    assert min(before) not in client.run(os.getpid).values()
    assert found.n_iter_ == expected.n_iter_ > 10
    np.testing.assert_allclose(found.cluster_centers_, expected.cluster_centers_, rtol=1e-9)


def test_fuzzy_cmeans_gives_the_local_answer(rows, engine):
    model = ob.FuzzyCMeans(4, init=rows[::2500], max_iter=8)
    expected = model.fit(rows).memberships_, model.objective_
    np.testing.assert_allclose(model.fit(lazy(rows)).memberships_.compute(), expected[0], rtol=1e-8)
    assert model.objective_ == pytest.approx(expected[1], rel=1e-10)


def test_a_mixture_gives_the_local_answer(rows, engine):
    expected = ob.GaussianMixture(4, max_iter=8).fit(rows)
    found = ob.GaussianMixture(4, max_iter=8).fit(lazy(rows))
    np.testing.assert_allclose(found.covariances_, expected.covariances_, atol=1e-9)
    assert np.array_equal(found.labels_.compute(), expected.labels_)
    assert found.bic(lazy(rows)) == pytest.approx(expected.bic(rows))


def test_memory_maps_and_files_stream_within_a_small_budget(rows, tmp_path, small_budget):
    np.save(tmp_path / "x.npy", twice := np.vstack([rows, rows]))
    pd.DataFrame(twice, columns=[*"abc"]).to_parquet(tmp_path / "x.parquet")
    expected = ob.FuzzyCMeans(4, init=rows[::2500], max_iter=3).fit(twice)
    for data in (np.load(tmp_path / "x.npy", mmap_mode="r"), tmp_path / "*.parquet"):
        found = ob.FuzzyCMeans(4, init=rows[::2500], max_iter=3).fit(data)
        assert isinstance(found.memberships_, np.memmap)
        np.testing.assert_allclose(found.memberships_, expected.memberships_, rtol=1e-8)


def test_medoids_are_rows_and_about_as_good_as_a_full_search(rows, engine):
    found = ob.KMedoids(4, "manhattan", sample_size=1000).fit(lazy(rows))
    assert np.array_equal(found.cluster_centers_, rows[found.medoid_indices_])
    distances = np.abs(rows[:, None] - found.cluster_centers_).sum(2)
    assert np.array_equal(found.labels_.compute(), distances.argmin(1))
    assert (np.diff(np.bincount(distances.argmin(1))) <= 0).all()
    assert found.inertia_ == pytest.approx(distances.min(1).sum())
    assert found.inertia_ < 1.01 * ob.KMedoids(4, "manhattan", "clara").fit(rows).inertia_


def same_as_local_dbscan(points, chunks, **options):
    expected = ob.DBSCAN(**options).fit(points)
    found = ob.DBSCAN(**options).fit(da.from_array(points, (chunks, -1)))
    assert np.array_equal(found.labels_.compute(), expected.labels_)
    assert np.array_equal(found.core_sample_indices_.compute(), expected.core_sample_indices_)
    assert np.array_equal(found.point_types_.compute(), expected.point_types_)
    new = points[::7] + 0.3
    labels, new_in_parts = expected.predict(new), da.from_array(new, (chunks // 3, -1))
    assert np.array_equal(found.predict(new), labels)
    for model in (found, expected):
        assert np.array_equal(model.predict(new_in_parts).compute(), labels)
    return expected.labels_


def test_dbscan_joins_clusters_across_tiles(engine):
    points = np.random.default_rng(0).integers(0, 110, (7000, 2)).astype(float)  # Ties at eps.
    labels = same_as_local_dbscan(points, 900, eps=2.0, min_samples=9)
    assert labels.max() > 20
    assert labels.min() == -1


def test_dbscan_predicts_in_parts_only_where_its_cores_can_follow(request):
    points = np.random.default_rng(0).random((200, 2))
    in_parts = da.from_array(points, (50, -1))
    streamed = ob.DBSCAN(0.1).fit(in_parts)
    with pytest.raises(ob.InputError, match="3 features"):
        streamed.predict(da.ones((10, 3)))
    with pytest.raises(ob.InputError, match="only for rows in memory"):
        ob.DBSCAN(0.1, metric="precomputed").fit(1 - np.eye(2)).predict(in_parts)
    request.getfixturevalue("client")
    with pytest.raises(ob.InputError, match="both be on the Dask cluster"):
        streamed.predict(in_parts)


@pytest.mark.parametrize("seed", range(12))
def test_dbscan_is_exact_on_awkward_rows(seed):
    rng = np.random.default_rng(seed)
    points = rng.integers(0, rng.integers(1, 40), (rng.integers(1, 300), rng.integers(1, 4))) / 10
    options = {"eps": rng.integers(1, 5) / 10, "min_samples": int(rng.integers(1, 12))}
    metric = ("euclidean", "manhattan", "sqeuclidean")[seed % 3]
    same_as_local_dbscan(points + 1e6 * (seed % 2), 30, metric=metric, **options)


@pytest.mark.parametrize(
    ("run", "advice"),
    [
        (ob.AgglomerativeClustering().fit, "k-means"),
        (ob.DivisiveClustering().fit, "k-means"),
        (ob.linkage, "k-means"),
        (ob.KMeans(metric="manhattan").fit, "KMedoids"),
        (ob.KMedoids(method="pam").fit, "clara"),
        (ob.DBSCAN("auto").fit, "sample"),
        (ob.pairwise_distances, "sample"),
        (lambda X: ob.pairwise_distances(np.ones((2, 2)), X), "sample"),
        (lambda X: ob.stability(X, ob.KMeans(2)), "sample"),
        (ob.choose_k, "sample"),
        (lambda X: ob.silhouette_score(X, np.arange(100) % 2), "sample"),
    ],
)
def test_what_cannot_run_in_parts_refuses_and_computes_nothing(run, advice):
    def unreachable(block):
        raise AssertionError("the rows were gathered")

    with pytest.raises(ob.InputError, match=advice):
        run(da.ones((100, 2), chunks=50).map_blocks(unreachable, meta=np.empty((0, 0))))
