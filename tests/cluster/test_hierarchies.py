import warnings
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster import hierarchy as scipy_hierarchy
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn import cluster, neighbors

import orebody as ob
from orebody.cluster.hierarchical import active, lance_williams, ward
from orebody.cluster.hierarchical.agnes import LINKAGES, agnes
from orebody.cluster.hierarchical.diana import diana
from orebody.distance.precomputed import square_matrix
from tests.naive.cluster import hierarchies as naive

METHODS = (*LINKAGES, "diana")
ANY_METRIC = ("single", "complete", "average", "weighted", "medoid", "diana")


def column(*values):
    return np.array(values, float)[:, None]


def fit(x, method, n_clusters=1, **options):
    if method == "diana":
        return diana(x, n_clusters, **options)
    return agnes(x, n_clusters, linkage=method, **options)


def tree(x, method, **options):
    return fit(x, method, **options).linkage_matrix


def naive_tree(x, distances, method):
    return naive.diana(distances) if method == "diana" else naive.agnes(x, distances, method)


def assert_same_tree(ours, theirs):
    np.testing.assert_array_equal(ours[:, [0, 1, 3]], theirs[:, [0, 1, 3]])
    np.testing.assert_allclose(ours[:, 2], theirs[:, 2], rtol=1e-9)


@st.composite
def lattice_rows(draw):
    width = draw(st.integers(1, 3))
    row = st.lists(st.integers(0, 4), min_size=width, max_size=width)
    return np.array(draw(st.lists(row, min_size=1, max_size=14)), float)


@pytest.mark.parametrize("method", METHODS)
@given(x=lattice_rows())
def test_ties_and_duplicates_follow_the_definition(method, x):
    # Sums of square roots tie only by luck of rounding, so average linkage gets whole distances.
    metric = "cityblock" if method in ("average", "weighted") else "euclidean"
    with mock.patch.object(lance_williams, "_BATCH", 1 + len(x) % 3):
        ours = tree(x, method, metric=metric)
    assert_same_tree(ours, naive_tree(x, cdist(x, x, metric), method))


@pytest.mark.parametrize("method", METHODS)
def test_ties_hold_across_leaves_and_rebuilds(method, monkeypatch):
    monkeypatch.setattr(ward, "_FEWEST_TO_REBUILD", 8)
    monkeypatch.setattr(active, "_FEWEST_SPARE_SLOTS", 8)
    monkeypatch.setattr(lance_williams, "_BATCH", 3)
    x = np.random.default_rng(1).integers(0, 22, (140, 2)) * 1.0
    metric = "cityblock" if method in ANY_METRIC else "euclidean"
    distances = cdist(x, x, metric).tolist()
    assert_same_tree(tree(x, method, metric=metric), naive_tree(x, distances, method))


@pytest.mark.parametrize("seed", range(5))
def test_ties_hold_where_unlike_rows_are_at_distance_zero(seed, monkeypatch):
    monkeypatch.setattr(lance_williams, "_BATCH", 1)
    x = np.random.default_rng(seed).integers(0, 5, (60, 2)) * 1.0
    x[::3, 0] = np.nan  # Gower's distance skips missing values.
    distances = ob.pairwise_distances(x, metric="gower").tolist()
    assert_same_tree(tree(x, "complete", metric="gower"), naive_tree(x, distances, "complete"))


@pytest.mark.parametrize("method", [name for name in LINKAGES if name != "medoid"])
@pytest.mark.parametrize("width", [1, 2, 7, 40])
def test_trees_match_scipy_without_ties(method, width):
    rng = np.random.default_rng(width)
    x = rng.normal(size=(1300, width)) + 4 * rng.normal(size=(5, width)).repeat(260, axis=0)
    expected = scipy_hierarchy.linkage(x, method)
    assert_same_tree(ob.linkage(x, method), expected)
    assert_same_tree(ob.linkage(pdist(x), method), expected)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "haversine"])
def test_both_spanning_tree_methods_break_ties_alike(metric):
    x = (1 + np.random.default_rng(2).integers(0, 45, (1500, 2))) / 32
    distances = ob.pairwise_distances(x, metric=metric)
    ours, theirs = ob.linkage(x, metric=metric), ob.linkage(distances, metric="precomputed")
    np.testing.assert_allclose(ours[:, 2], theirs[:, 2], rtol=1e-12)
    if metric != "haversine":  # Rounding the arc makes ties that the chord does not have.
        assert_same_tree(ours, theirs)


@pytest.mark.parametrize("method", ["single", "centroid", "ward"])
@pytest.mark.parametrize("shift", [1e5, 1e9])
@pytest.mark.parametrize("n", [1300, 2200])  # Only the larger can get a float64 tree.
def test_groups_too_far_apart_for_float32_stay_exact(method, shift, n):
    x = np.random.default_rng(3).normal(size=(n, 2))
    x[::2] += shift
    x[5] = -1e15
    assert_same_tree(ob.linkage(x, method), scipy_hierarchy.linkage(x, method))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("scale", [2.0**-400, 2.0**400])
def test_units_only_scale_the_heights(method, scale):
    x = np.random.default_rng(4).normal(size=(1300, 3))
    assert_same_tree(tree(x * scale, method), tree(x, method) * [1, 1, scale, 1])


def test_a_far_row_does_not_blur_later_splits():
    x = np.vstack([np.random.default_rng(5).normal(size=(40, 2)), [[1e15, 0]]])
    np.testing.assert_array_equal(tree(x, "diana")[:-1, 2:], tree(x[:-1], "diana")[:, 2:])


@pytest.mark.parametrize("method", METHODS)
def test_threads_change_nothing_and_input_is_kept(method):
    x = np.random.default_rng(6).integers(0, 40, (5000, 3)) * 1.0
    x.flags.writeable, before = False, x.copy()
    first, *others = (tree(x, method, n_jobs=n_jobs) for n_jobs in (1, 2, 8))
    assert all(np.array_equal(first, other) for other in others)
    assert np.array_equal(x, before)
    assert scipy_hierarchy.is_valid_linkage(first)


def test_threads_that_share_bounds_find_the_same_spanning_tree():
    x = np.random.default_rng(6).integers(0, 500, (70_000, 2)) * 1.0
    first, *others = (ob.linkage(x, n_jobs=n_jobs) for n_jobs in (1, 2, 8))
    assert all(np.array_equal(first, other) for other in others)


@pytest.mark.parametrize("method", ANY_METRIC)
def test_mixed_tables_with_gaps(method, monkeypatch):
    rng = np.random.default_rng(7)
    mixed = pd.DataFrame(rng.normal(size=(45, 3)), columns=list("abc"))
    mixed["kind"] = rng.choice(["x", "y", "z"], 45)
    mixed.loc[::7, "a"] = np.nan
    expected = naive_tree(None, ob.pairwise_distances(mixed, metric="gower"), method)
    assert_same_tree(tree(mixed, method, metric="gower"), expected)


@pytest.mark.parametrize("method", ["single", "complete", "centroid", "ward"])
@given(x=lattice_rows(), seed=st.integers(0, 99))
def test_connectivity_follows_the_definition(method, x, seed):
    rng = np.random.default_rng(seed)
    path, graph = rng.permutation(len(x)), rng.random((len(x), len(x))) < seed / 200
    graph[path[1:], path[:-1]] = True
    expected = naive.agnes(x, cdist(x, x), method, graph | graph.T)
    assert_same_tree(tree(x, method, connectivity=graph), expected)


@pytest.mark.parametrize("method", [name for name in LINKAGES if name != "medoid"])
def test_linking_every_pair_constrains_nothing(method):
    x = 1e9 + np.random.default_rng(0).normal(size=(60, 3))
    assert_same_tree(tree(x, method, connectivity=np.ones((60, 60))), tree(x, method))


@pytest.mark.parametrize("method", ["single", "complete", "average", "ward"])
@pytest.mark.parametrize("n_neighbours", [1, 6])
def test_connectivity_gives_scikit_learns_tree(method, n_neighbours):
    x = np.random.default_rng(0).normal(size=(120, 3))
    options = {
        "linkage": method,
        "connectivity": lambda rows: neighbors.kneighbors_graph(rows, n_neighbours),
        "compute_distances": True,
    }
    with warnings.catch_warnings(record=True, action="always") as caught:
        ours = ob.AgglomerativeClustering(**options).fit(x)
        theirs = cluster.AgglomerativeClustering(**options).fit(x)
    assert any("separate groups" in str(note.message) for note in caught) == (n_neighbours == 1)
    np.testing.assert_array_equal(ours.children_, np.sort(theirs.children_))
    np.testing.assert_allclose(ours.distances_, theirs.distances_)


@pytest.mark.parametrize(
    ("method", "graph", "message"),
    [
        ("ward", np.eye(2), "X has 3 rows"),
        ("ward", "a", "numbers"),
        ("medoid", np.eye(3), "medoid"),
    ],
)
def test_senseless_connectivity_is_refused(method, graph, message):
    with pytest.raises(ob.InputError, match=message):
        fit(column(1, 2, 3), method, connectivity=graph)


def by_first_appearance(labels):
    return pd.factorize(np.asarray(labels))[0].tolist()


@pytest.mark.parametrize("kind", ["agnes", "diana"])
def test_answers_match_r(kind, r_records, r_matrix, data_dir):
    for record in r_records(kind):
        params, expected = record["params"], record["result"]
        if params["metric"] == "gower":
            types = params["types"]
            x = pd.read_csv(data_dir / record["data"])
            x = x.astype({name: str for name in types if types[name] == "nominal"})
            for name in (name for name in types if types[name] == "ordinal"):
                x[name] = pd.Categorical(x[name], ordered=True)
        else:
            x = r_matrix(record)
        method = params.get("linkage", kind).removesuffix(".D2")
        found = fit(x, method, params["k"], metric=params["metric"])
        heights = found.linkage_matrix[:, 2]
        assert by_first_appearance(found.labels) == expected["cut_labels"]
        if record.get("ties"):
            continue
        np.testing.assert_allclose(np.sort(heights), expected["heights_sorted"], rtol=1e-9)
        if method == "centroid":
            np.testing.assert_allclose(heights, expected["heights_in_merge_order"], rtol=1e-9)
        else:
            name = "divisive_coefficient" if kind == "diana" else "agglomerative_coefficient"
            assert found.coefficient == pytest.approx(expected[name], rel=1e-9)


@pytest.mark.parametrize("method", METHODS)
def test_a_large_offset_changes_nothing(method):
    x = 1.7e9 + column(0, 1, 2, 10, 11, 12, 13)
    found = fit(x, method, 2)
    assert found.labels.tolist() == found.assign(x)[0].tolist() == [1, 1, 1, 0, 0, 0, 0]
    assert found.linkage_matrix[0, 2] == 1


@pytest.mark.parametrize("method", METHODS)
def test_more_clusters_than_distinct_rows_are_refused(method):
    x = column(1, 1, 1, 5, 5)
    with pytest.raises(ob.InputError, match=r"2 distinct rows.*3 clusters"):
        fit(x, method, 3)
    assert fit(x, method, 2).labels.tolist() == [0, 0, 0, 1, 1]


@pytest.mark.parametrize("method", ANY_METRIC)
def test_a_zero_row_has_no_cosine(method):
    with pytest.raises(ob.InputError, match=r"row 1.*cosine"):
        fit([[1, 0], [0, 0], [0, 1]], method, metric="cosine")


@pytest.mark.parametrize("method", ["ward", "centroid"])
def test_means_need_the_euclidean_metric(method):
    with pytest.raises(ob.InputError, match="needs metric='euclidean'"):
        ob.linkage(column(1, 2), method, "manhattan")


@pytest.mark.parametrize("method", ["complete", "average"])
def test_a_table_that_cannot_fit_is_refused(method, monkeypatch):
    monkeypatch.setenv("OREBODY_MEMORY_MB", "100")
    with pytest.raises(ob.LimitError, match=r"20,000 rows needs 1.94 GB.*Ward"):
        ob.linkage(np.arange(20_000.0)[:, None], method)


def test_a_vector_is_taken_as_condensed_distances():
    assert ob.linkage([1, 5, 3])[:, 2].tolist() == [1, 3]
    with pytest.raises(ob.InputError, match="reshape"):
        ob.linkage(np.arange(5.0))


def test_optimal_ordering_puts_near_leaves_together():
    x = column(3, 0, 7, 1, 10)
    leaves = scipy_hierarchy.leaves_list(ob.linkage(x, "average", optimal_ordering=True))
    assert x[leaves, 0].tolist() in ([0, 1, 3, 7, 10], [10, 7, 3, 1, 0])


@pytest.mark.parametrize("n", [2, 3, 8, 9, 70, 700])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64])
def test_condensed_distances_unfold_as_in_scipy(n, dtype):
    condensed = np.random.default_rng(n).permutation(n * (n - 1) // 2).astype(dtype)
    np.testing.assert_array_equal(square_matrix(condensed), squareform(condensed))


@pytest.mark.parametrize(
    ("condensed", "message"),
    [([1.0, 2], "not the number of pairs"), ([1, np.nan, 2], "NaN"), (["a"], "real numbers")],
)
def test_senseless_condensed_distances_are_refused(condensed, message):
    with pytest.raises(ob.InputError, match=message):
        ob.linkage(np.array(condensed), metric="precomputed")


def test_tied_heights_still_cut_into_any_count():
    matrix = ob.linkage(column(0, 1, 2, 3, 4, 5))
    assert [len(set(ob.cut_tree(matrix, k))) for k in range(1, 7)] == [1, 2, 3, 4, 5, 6]


def test_the_tree_of_one_row_can_be_cut():
    matrix = ob.linkage(column(5))
    assert ob.cut_tree(matrix, 1).tolist() == ob.cut_tree(matrix, height=1).tolist() == [0]


def test_cutting_a_tree_with_an_inversion():
    matrix = ob.linkage([[0, 0], [4, 0], [2, 3.6]], "centroid")
    assert matrix[:, 2] == pytest.approx([4, 3.6])
    assert ob.cut_tree(matrix, 2).tolist() == [0, 0, 1]
    assert ob.cut_tree(matrix, height=3.8).tolist() == [0, 1, 2]
    assert ob.cut_tree(matrix, height=4.1).tolist() == [0, 0, 0]


def test_a_merge_at_the_threshold_is_not_made():
    x = column(0, 1, 3, 10)
    assert fit(x, "single", None, distance_threshold=2).labels.tolist() == [0, 0, 1, 2]
    assert fit(x, "single", None, distance_threshold=2.1).labels.tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize("method", ["ward", "centroid"])
def test_cutting_by_height_matches_scipy(method):
    matrix = ob.linkage(np.random.default_rng(8).normal(size=(200, 4)), method)
    for height in (0.5, 1.1, 1.7):
        expected = scipy_hierarchy.fcluster(matrix, height, "distance")
        found = ob.cut_tree(matrix, height=height)
        assert by_first_appearance(found) == by_first_appearance(expected)


@pytest.mark.parametrize(
    ("matrix", "options", "message"),
    [
        ([[0, 1, 1, 2]], {}, "either n_clusters or height"),
        ([[0, 1, 1, 2]], {"n_clusters": 3}, "more than the tree's 2 rows"),
        ([[0, 0.5, 1, 2]], {"n_clusters": 1}, "not a linkage matrix"),
        ([[0, 0, 1, 2]], {"n_clusters": 1}, "not a linkage matrix"),
        ([[0, 1, np.nan, 2]], {"n_clusters": 1}, "not a linkage matrix"),
        ([[0, 7, 1, 2]], {"n_clusters": 1}, "not a linkage matrix"),
        ([[0, 1, 1, 9], [2, 3, 2, 3]], {"n_clusters": 1}, "not a linkage matrix"),
        ([[0, 3, 1, 2], [1, 2, 2, 2]], {"n_clusters": 1}, "not a linkage matrix"),
    ],
)
def test_senseless_cuts_are_refused(matrix, options, message):
    with pytest.raises(ob.InputError, match=message):
        ob.cut_tree(matrix, **options)


def test_diana_splits_at_diameters():
    found = diana(column(0, 1, 3, 10, 14), 3)
    assert found.linkage_matrix[::-1, 2].tolist() == [14, 4, 3, 1]
    assert found.labels.tolist() == [0, 0, 0, 1, 2]


@pytest.mark.parametrize("method", LINKAGES)
def test_each_explained_merge_is_the_least_in_its_table(method):
    found = fit(np.random.default_rng(10).normal(size=(9, 2)), method, 2, explain=True)
    merges = [step for step in found.trace if step.title.startswith("Merge")]
    least = [min(v for row in step.rows for v in row[1:] if v is not None) for step in merges]
    assert least == pytest.approx(found.linkage_matrix[:, 2])


def test_a_long_explanation_keeps_the_last_merges():
    trace = fit(np.random.default_rng(11).normal(size=(500, 2)), "ward", 2, explain=True).trace
    assert [step.title for step in trace][-2:] == ["Merge 499", "Result"]
    assert not trace.steps_left_out


def test_explained_splits_show_each_move():
    first = diana(column(0, 1, 3, 10, 14), explain=True).trace.steps[1]
    assert "of diameter 14, splits into {3, 4} and {0, 1, 2}" in first.text
    assert first.rows[0] == (4, 10.5, None, None)
    assert first.rows[1] == pytest.approx((3, 26 / 3, 4, 14 / 3))
