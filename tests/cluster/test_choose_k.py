import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import cdist

import orebody as ob
from orebody.cluster.methods.table import METHODS

GIVEN_K = [name for name, m in METHODS.items() if not (m.by_density or m.clusterer.chooses_k)]
SIPU = ["a1", "a2", "a3", "birch1", "birch2", "d31", "r15", "s1", "s2", "s3", "s4", "unbalance"]


def planted(n=400, k=4, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.integers(k, size=n)
    return 9 * np.eye(k)[truth] + rng.normal(size=(n, k)), truth


@pytest.mark.parametrize("method", GIVEN_K)
def test_every_method_finds_planted_clusters(method):
    x, truth = planted()
    choice = ob.choose_k(x, range(2, 8), method)
    table = choice.to_polars()
    assert (choice.k, choice.clear, choice.notes) == (4, True, [])
    assert table["k"].to_list() == [2, 3, 4, 5, 6, 7]
    assert table["wsse"].is_sorted(descending=True)
    assert table["wsse"][2] == pytest.approx(ob.wsse(x, truth))
    assert table["silhouette"][2] == pytest.approx(ob.silhouette_score(x, truth))
    assert table["calinski_harabasz"][2] == pytest.approx(ob.calinski_harabasz_score(x, truth))
    assert ("bic" if method == "gmm" else "gap") in table


@pytest.mark.parametrize("method", GIVEN_K)
def test_one_cloud_has_no_clear_clusters(method):
    x = np.random.default_rng(1).normal(size=(500, 3)) * [1, 2, 3]
    choice = ob.choose_k(x, range(2, 7), method)
    assert not choice.clear
    assert not choice.more
    assert "no clear clusters" in repr(choice)
    assert choice.to_polars()["wsse"].is_sorted(descending=True)
    assert ob.choose_k(x, range(1, 5), method).k == 1


@pytest.mark.parametrize("method", GIVEN_K)
def test_ks_beyond_the_distinct_rows_are_noted(method):
    x = np.tile([[1.0], [9.0]], (30, 1))
    choice = ob.choose_k(x, method=method)
    assert (choice.k, choice.clear) == (2, True)
    assert "only 2 distinct rows" in choice.notes[0]
    with pytest.raises(ob.InputError, match=r"2 distinct rows.*3 clusters"):
        ob.choose_k(x, [3, 4], method)


def test_a_method_that_chooses_its_own_k_is_sent_to_segment():
    with pytest.raises(ob.InputError, match="use `segment`"):
        ob.choose_k(np.eye(20), method="shapes")


def test_finds_the_true_k_of_the_benchmark_sets(data_dir):
    found = 0
    for name in SIPU:
        table = pl.read_csv(next((data_dir / "sipu").glob(f"{name}.csv*")))
        k = table["label"].n_unique()
        choice = ob.choose_k(table.drop("label"), range(max(2, k - 14), k + 7))
        assert choice.to_polars()["wsse"].is_sorted(descending=True)
        found += choice.k == k and choice.clear
    assert found >= 10


def test_large_input_is_sampled_and_says_so_on_any_number_of_threads():
    x, truth = planted(20_000)
    one, two, eight = (ob.choose_k(x, sample_size=1500, n_jobs=n_jobs) for n_jobs in (1, 2, 8))
    assert one.to_polars().equals(two.to_polars())
    assert one.to_polars().equals(eight.to_polars())
    assert "1,500 of the 20,000 rows" in one.notes[0]
    assert ob.compare_labels(truth[one.rows], one.labels).adjusted_rand == 1


def test_a_range_that_stops_short_says_so():
    choice = ob.choose_k(planted(900, 9)[0], range(2, 7))
    assert max(choice.plausible) == 6
    assert "a larger one may fit better" in choice.notes[0]


def test_many_clusters_are_not_mistaken_for_none():
    grid = 8.0 * np.indices((6, 6)).reshape(2, -1).T
    choice = ob.choose_k(np.random.default_rng(0).normal(np.repeat(grid, 40, axis=0)))
    assert choice.more
    assert "no clear clusters" not in repr(choice)


def test_ks_may_skip_values():
    assert ob.choose_k(planted(900, 10)[0], [20, 5, 10, 15]).k == 10


def test_other_metrics_work_without_means():
    x, truth = planted(200, 3)
    given = ob.choose_k(cdist(x, x), method="pam", metric="precomputed")
    assert given.k == 3
    assert given.to_polars()["wsse"][1] == pytest.approx(ob.wsse(x, truth))
    table = pl.DataFrame(x).with_columns(kind=np.array(list("abc"))[truth])
    assert ob.choose_k(table, method="agnes", metric="gower").k == 3
    assert ob.choose_k(x, method="diana", metric="cosine").k == 3
    assert [ob.choose_k(x, metric=metric).k for metric in ("cosine", "manhattan")] == [3, 3]


def test_the_report_shows_the_curves_and_the_silhouettes(tmp_path):
    choice = ob.choose_k(planted()[0], method="pam")
    choice.report(tmp_path / "k.html")
    page = (tmp_path / "k.html").read_text()
    assert "fall into 4 clusters" in page
    assert page.count("<svg") == 2
    assert len(choice.plot().axes) == 3
    assert len(choice.plot("silhouette").axes[0].patches) == 4


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ks": 5}, "must list"),
        ({"ks": []}, "empty"),
        ({"ks": [0, 1]}, "at least 1"),
        ({"method": "dbscan"}, "not one of"),
        ({"method": "pam", "linkage": "ward"}, "no further options"),
        ({"method": "agnes", "linkage": "ward", "metric": "cosine"}, "euclidean"),
        ({"method": "pam", "sample_size": 5}, "at least 11"),
    ],
)
def test_bad_arguments_are_explained(options, message):
    with pytest.raises(ob.InputError, match=message):
        ob.choose_k(planted()[0], **options)
