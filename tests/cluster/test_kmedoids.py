import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist
from sklearn.utils.estimator_checks import check_estimator

import orebody as ob
from orebody._base.parallel.threads import Job
from orebody.cluster.kmedoids.fit import METHODS, kmedoids
from orebody.cluster.kmedoids.perturbation import local_optimum, perturb
from orebody.cluster.kmedoids.swaps import MedoidProblem, MedoidSet
from orebody.distance.spaces import as_points
from tests.naive.cluster import medoids as naive

LINE = np.array([0.0, 1, 2, 10, 11, 12, 13])[:, None]


@st.composite
def grids(draw):
    """Whole-number rows, full of ties and duplicates, with a feasible k and starting medoids."""
    rows = draw(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1, max_size=13))
    k = draw(st.integers(1, min(4, len(set(rows)))))
    start = draw(st.permutations(range(len(rows))))[:k]
    return np.array(rows, float), cdist(rows, rows, "cityblock").tolist(), k, start


def blobs(n, d, k, spread=3):
    rng = np.random.default_rng(1)
    return spread * rng.normal(size=(k, d))[rng.integers(k, size=n)] + rng.normal(size=(n, d))


@given(grids())
def test_each_method_matches_its_definition_despite_ties(grid):
    x, matrix, k, start = grid

    def found(**options):
        return sorted(kmedoids(x, k, metric="manhattan", **options).indices)

    assert found(method="pam") == naive.pam(matrix, naive.build(matrix, k))
    assert found(method="pam", init=start) == naive.pam(matrix, start)
    assert found(method="fasterpam", init=start) == naive.fasterpam(matrix, start)
    assert found(method="exact") == naive.exact(matrix, k)
    assert naive.cost(matrix, found(init=start)) == naive.cost(matrix, naive.exact(matrix, k))


def test_fasterpam_batches_change_no_swap():
    x, start = np.round(10 * blobs(200, 2, 5)), [0, 1, 2, 3]
    found = kmedoids(x, 4, metric="sqeuclidean", method="fasterpam", init=start)
    assert sorted(found.indices) == naive.fasterpam(cdist(x, x, "sqeuclidean").tolist(), start)


def test_pam_matches_r_and_the_default_finds_the_optimum(r_records, r_input):
    for record in r_records("pam"):
        x, result = r_input(record), record["result"]
        k, metric = record["params"]["k"], record["params"]["metric"]
        found = kmedoids(x, k, metric=metric, method="pam", explain=True)
        assert found.cost == pytest.approx(result["objective"], rel=1e-10)
        assert found.trace.steps[k - 1].values["cost"] == pytest.approx(result["build_objective"])
        if not record.get("ties"):
            expected = np.take(result["medoid_rows"], result["labels"])
            assert found.indices[found.labels].tolist() == expected.tolist()
        for method in ("auto", "exact"):
            best = kmedoids(x, k, metric=metric, method=method).cost
            assert best == pytest.approx(result["global_optimum"], rel=1e-10)


def road_distances(path):
    (n, _, _), *edges = np.loadtxt(path, int)
    lengths = np.zeros((n, n))
    for i, j, length in edges:
        lengths[i - 1, j - 1] = lengths[j - 1, i - 1] = length
    return shortest_path(lengths, "D")


def test_the_default_reaches_the_published_optima(data_dir):
    gaps, classic = [], []
    for name, known in json.loads((data_dir / "pmed" / "optima.json").read_text()).items():
        matrix = road_distances(data_dir / "pmed" / f"{name}.txt.gz")
        gaps.append(kmedoids(matrix, known["k"], metric="precomputed").cost / known["optimum"] - 1)
        if known["n"] == 100:
            classic.append(kmedoids(matrix, known["k"], metric="precomputed", method="pam").cost)
    assert min(gaps) == 0
    assert gaps.count(0) >= 35
    assert np.mean(gaps) <= 0.0002
    assert classic == [5819, 4105, 4250, 3046, 1361]  # From R's pam; the last turns on ties.


@pytest.mark.parametrize(
    ("metric", "n"), [("euclidean", 3001), ("manhattan", 1500), ("cosine", 1500), ("gower", 1500)]
)
def test_no_swap_improves_a_shortlisted_search(metric, n):
    x = blobs(n, 3, 12, spread=1)
    found = kmedoids(x, 12, metric=metric)
    matrix = ob.pairwise_distances(x, metric=metric)
    assert found.cost == pytest.approx(matrix[found.indices].min(axis=0).sum())
    for place in range(12):
        rest = matrix[np.delete(found.indices, place)].min(axis=0)
        assert np.minimum(matrix, rest).sum(axis=1).min() >= found.cost * (1 - 1e-10)
    assert kmedoids(matrix, 12, metric="precomputed").cost == found.cost


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("offset", [0, 1.7e9])
def test_numbering_survives_seeds_and_offsets(method, offset):
    for seed in range(4):
        model = ob.KMedoids(2, method=method, random_state=seed).fit(LINE + offset)
        assert model.labels_.tolist() == [1, 1, 1, 0, 0, 0, 0]
        assert model.predict(LINE + offset).tolist() == model.labels_.tolist()
        assert model.inertia_ == 6


@pytest.mark.parametrize("method", METHODS)
def test_too_few_distinct_rows_and_zero_rows_are_refused(method):
    x = np.array([[1.0], [1], [1], [5], [5]])
    with pytest.raises(ob.InputError, match=r"2 distinct rows.*3 clusters"):
        ob.KMedoids(3, method=method).fit(x)
    model = ob.KMedoids(2, method=method, sample_size=2).fit(x)
    assert (model.inertia_, model.cluster_centers_.tolist()) == (0, [[1], [5]])
    with pytest.raises(ob.InputError, match=r"row 1.*cosine"):
        ob.KMedoids(2, "cosine", method).fit([[1, 0], [0, 0], [0, 1]])


@pytest.mark.parametrize("method", ["auto", "pam", "fasterpam", "clara"])
def test_threads_change_nothing(method):
    x = blobs(9000 if method == "clara" else 1300, 4, 6, spread=1)
    fits = [kmedoids(x, 6, method=method, sample_size=500, n_jobs=n_jobs) for n_jobs in (1, 2, 8)]
    assert len({(*fit.indices, fit.cost) for fit in fits}) == 1


def test_clara_nears_the_full_search_and_keeps_a_small_distant_group():
    x = blobs(6000, 12, 5)
    x[:3] += 5000
    sampled = kmedoids(x, 6, method="clara", sample_size=400)
    assert sampled.cost <= 1.002 * kmedoids(x, 6).cost
    assert np.flatnonzero(sampled.labels == 5).tolist() == [0, 1, 2]


def test_clara_takes_a_matrix_of_distances():
    x = blobs(700, 3, 4)
    options = {"method": "clara", "sample_size": 150}
    given = kmedoids(ob.pairwise_distances(x), 4, metric="precomputed", **options)
    assert given.cost <= 1.01 * kmedoids(x, 4).cost


def test_little_memory_turns_the_default_to_sampling(monkeypatch):
    monkeypatch.setenv("OREBODY_MEMORY_MB", "25")
    assert kmedoids(blobs(12_000, 2, 3), 3).method == "clara"


def test_exact_refuses_large_input():
    with pytest.raises(ob.LimitError, match="method='auto'"):
        kmedoids(blobs(500, 2, 3), 8, method="exact")


@pytest.mark.parametrize(
    "init", [[0], [0, 0], [0, 7], [-1, 2], [0.0, 1.0], [[0, 1], [2]], "kmeans", LINE[:2]]
)
def test_bad_starting_medoids_are_refused(init):
    with pytest.raises(ob.InputError, match="init"):
        kmedoids(LINE, 2, init=init)


def test_new_rows_of_a_mixed_table_are_placed():
    table = pl.DataFrame({"age": [20, 22, 24, 60, 62], "plan": ["a", "a", "a", "b", "b"]})
    model = ob.KMedoids(2, "gower").fit(table)
    new = pl.DataFrame({"plan": ["B", "unseen", None], "age": [None, 21.5, 300]})
    assert model.labels_.tolist() == [0, 0, 0, 1, 1]
    assert model.predict(new).tolist() == [1, 0, 1]
    stated = ob.KMedoids(2, "gower").fit(ob.MixedTable(table, {"plan": "nominal"}))
    assert stated.predict(new).tolist() == [1, 0, 1]


def test_explain_gives_every_swap_its_cost():
    model = ob.KMedoids(2, method="pam", init=[0, 1], explain=True).fit(LINE)
    start, first, *_, stop, result = model.trace_
    matrix = cdist(LINE, LINE)
    assert len(first.rows) == 2 * 5
    for medoid, row, change in first.rows:
        assert change == naive.cost(matrix, [1 - medoid, row]) - start.values["cost"]
    assert min(change for *_, change in stop.rows) >= 0
    assert result.values["cost"] == model.inertia_
    assert "SWAP: row 4 replaces row 0" in str(model.trace_)


@pytest.mark.parametrize("method", METHODS)
def test_explaining_changes_nothing(method):
    x = blobs(90, 2, 3)
    plain, told = (
        kmedoids(x, 3, method=method, sample_size=30, explain=on) for on in (False, True)
    )
    assert told.trace.steps[-1].values["medoids"] == plain.indices.tolist()


@pytest.mark.parametrize("options", [{}, {"method": "pam"}, {"metric": "manhattan"}])
def test_follows_scikit_learns_conventions(options):
    check_estimator(ob.KMedoids(3, **options))


def test_holding_a_matrix_for_wide_rows_changes_nothing(monkeypatch):
    x = blobs(600, 250, 4, spread=0.2)
    with_matrix = kmedoids(x, 4, method="pam")
    monkeypatch.setenv("OREBODY_MEMORY_MB", "1")
    without = kmedoids(x, 4, method="pam")
    assert (with_matrix.indices.tolist(), with_matrix.cost) == (
        without.indices.tolist(),
        without.cost,
    )


@pytest.mark.parametrize("far", [0, 1e13])
def test_prices_follow_a_swap_from_the_rows_that_it_touches(far):
    x = np.vstack([[far, 0], np.random.default_rng(0).integers(30, size=(200, 2))])
    matrix, problem = cdist(x, x), MedoidProblem(as_points(x), np.ones(len(x)), Job(""))
    before, after = (MedoidSet(problem, np.r_[first, 2:20]) for first in (1, 0))
    added, losses = after.prices_since(before, before.prices())
    for place, own in enumerate(losses):
        rest = np.delete(matrix[after.medoids], place, axis=0).min(axis=0)
        np.testing.assert_allclose(added + own, np.minimum(matrix, rest).sum(axis=1), 1e-13)


@given(grids(), st.lists(st.tuples(st.integers(-1, 3), st.integers(0, 12)), max_size=8))
def test_perturbations_keep_the_table_of_swaps_true(grid, moves):
    _, matrix, k, start = grid
    n, signal = len(matrix), Job("").signal
    wrapped = np.ascontiguousarray(np.take(matrix, range(16), axis=1, mode="wrap"))
    perturbations = np.array([(min(place, k - 1), row % n) for place, row in moves], int).reshape(
        -1, 2
    )
    first = local_optimum(np.array(start), wrapped, np.ones(n), signal)
    cost, state, _ = perturb(first.state, perturbations, wrapped, np.ones(n), signal)
    medoids = (state.columns % n).tolist()
    assert cost == naive.cost(matrix, medoids) <= first.cost
    for place, row in np.ndindex(k, n):
        swapped = naive.cost(matrix, [*medoids[:place], row, *medoids[place + 1 :]])
        assert cost <= swapped == state.table[place, row] + state.table[k, row]
