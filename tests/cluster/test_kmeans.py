import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import orebody as ob
from orebody.cluster.common.blocks import RowBlock
from orebody.cluster.kmeans.assigners import assigner
from orebody.cluster.kmeans.centroids import PackedCentroids
from orebody.cluster.kmeans.fit import kmeans
from tests.naive.cluster import centres as naive

METRICS = ("euclidean", "manhattan", "cosine")
LINE = np.array([0, 1, 2, 10, 11, 12, 13.0])[:, None]


def blobs(n, d, k, spread=2.0, seed=0):
    rng = np.random.default_rng(seed)
    return spread * rng.normal(size=(k, d))[rng.integers(k, size=n)] + rng.normal(size=(n, d))


def assert_nearest(x, fit, metric="euclidean"):
    costs = naive.costs(x, fit.centres, metric)
    own = costs[np.arange(len(x)), fit.labels]
    np.testing.assert_allclose(own, costs.min(1), rtol=1e-13, atol=1e-14 * (metric == "cosine"))
    return own


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("n", "d", "k"),
    [
        (60, 2, 1),
        (300, 3, 2),
        (9000, 2, 40),
        (5000, 4, 9),
        (3000, 17, 16),
        (2500, 70, 67),
        (1400, 40, 150),
        (70, 2100, 3),
    ],
)
def test_steps_follow_the_definition(n, d, k, metric, weighted):
    x = blobs(n, d, k, 0.7)
    weights = np.r_[np.ones(k), np.arange(n - k) % 4] if weighted else None
    fit = kmeans(x, k, init=x[:k], max_iter=12, tol=0, metric=metric, sample_weight=weights)
    np.testing.assert_allclose(
        fit.centres, naive.lloyd(x, x[:k], 12, metric, weights)[-1], 0, 1e-11
    )
    own = assert_nearest(x, fit, metric)
    assert fit.cost == pytest.approx(own @ weights if weighted else own.sum(), rel=1e-10)


AWKWARD = {
    "float32": lambda x: x.astype(np.float32),
    "offset": lambda x: x + 1.7e9,
    "tiny": lambda x: x * 1e-120,
    "huge": lambda x: x * 1e120,
    "unlike columns": lambda x: x * np.logspace(-6, 6, x.shape[1]),
    "two far groups": lambda x: x + 1e8 * (np.arange(len(x)) % 2)[:, None],
    "heavy tails": lambda x: x**5,
    "a far start": lambda x: np.vstack([x[:1] * 1e30, x[1:]]),
}


@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.parametrize(("d", "k"), [(2, 20), (11, 6), (40, 35), (130, 90)])
def test_rounding_never_decides_a_label(name, d, k):
    x = AWKWARD[name](blobs(2000, d, k, 0.7))
    fit = kmeans(x, k, init=x[:k], max_iter=6, tol=0)
    assert_nearest(x, fit)
    expected = naive.lloyd(x, x[:k], 6)[-1]
    assert (fit.labels == naive.costs(x, expected).argmin(1)).all()


def stepped(x, k, metric, n_steps):
    """An assigner and its last model, after steps whose labels are each checked."""
    rows, model = assigner(RowBlock(x), k), PackedCentroids.at(x[:k], metric)
    for _ in range(n_steps):
        sums = rows.step(model)
        assert_labelled(rows, x, model)
        last, model = model, model.moved_to_means(sums.sums, sums.totals, sums.anchored)
    return rows, last


def assert_labelled(rows, x, model):
    costs = naive.costs(x, model.centres, model.metric)
    np.testing.assert_allclose(costs[np.arange(len(x)), rows.labels(model)], costs.min(1), 1e-13)


def share_compared(rows):
    return np.mean(np.vstack([tiles.bounds.margins[:, : rows.k] for tiles in rows._groups]) == 0)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("name", AWKWARD)
def test_bounds_spare_most_comparisons_and_survive_a_jump(name, metric):
    x = AWKWARD[name](blobs(1500, 3, 30, 4))
    rows, model = stepped(x, 80, metric, 9)
    assert share_compared(rows) < 0.75
    for seed in range(3):
        moved, targets = np.random.default_rng(seed).integers((80, 1500), size=(3, 2)).T
        centres = model.centres.copy()
        centres[moved] = x[targets]
        assert_labelled(rows, x, model := model.moved_to(centres))


@given(st.integers(0, 2**32), st.sampled_from([2, 5, 17]), st.sampled_from([2, 9]))
def test_bounds_hold_among_ties_and_in_the_next_run(seed, d, n_values):
    rng = np.random.default_rng(seed)
    x = rng.integers(n_values, size=(200, d)) + 20.0 * rng.integers(4, size=(200, 1))
    rows, model = stepped(x, 90, "manhattan" if seed % 2 else "euclidean", 7)
    assert rows._is_sorted
    assert_labelled(rows.restart(9, ("sums",)), x, PackedCentroids.at(x[-9:], model.metric))


def test_groups_too_far_apart_for_one_grid_get_one_each():
    rows, _ = stepped(AWKWARD["two far groups"](blobs(1000, 2, 20)), 20, "euclidean", 2)
    assert [tiles.grid.n_rows for tiles in rows._groups] == [500, 500]
    assert rows._n_unsure < 100


def test_rows_that_are_only_labelled_can_be_labelled_again():
    x = AWKWARD["two far groups"](blobs(1000, 2, 20))
    rows = assigner(RowBlock(x), 20, ())
    for centres in (x[:20], x[20:40]):
        assert_labelled(rows, x, PackedCentroids.at(centres, "euclidean"))


@pytest.mark.parametrize("name", ["float32", "heavy tails", "two far groups"])
def test_a_centre_is_worth_what_its_rows_would_lose_without_it(name):
    x = AWKWARD[name](blobs(20_000, 2, 50, 100))
    costs = naive.costs(x, x[:100])
    nearest, second = np.sort(costs, axis=1)[:, :2].T
    found = assigner(RowBlock(x), 100, ("runners-up",)).cluster_costs(
        PackedCentroids.at(x[:100], "euclidean")
    )
    expected = np.bincount(costs.argmin(1), second - nearest, 100)
    np.testing.assert_allclose(found.utilities, expected, rtol=0.1)


@pytest.mark.parametrize("size", [1e9, 1e17, 1e60])
def test_an_outlier_that_passes_through_a_cluster_leaves_no_trace_in_it(size):
    x = np.vstack([blobs(500, 3, 3), np.full((1, 3), size)])
    for start in (x[:4], x[[0, 0, 1, 2]], x[[0, -1]], x[[0, 0]]):
        fit = kmeans(x, len(start), init=start, tol=0)
        np.testing.assert_allclose(fit.centres, naive.lloyd(x, fit.centres, 1)[-1], rtol=1e-9)


@given(
    st.integers(0, 2**32),
    st.sampled_from([1, 2, 3, 9, 40]),
    st.integers(1, 40),
    st.sampled_from(METRICS),
    st.sampled_from(["k-means++", "random"]),
)
def test_ties_and_duplicates_end_at_a_fixed_point(seed, d, k, metric, init):
    x = np.random.default_rng(seed).integers(1, 5, (90, d)).astype(float)
    shapes = naive.unit(x).round(9) if metric == "cosine" else x
    k = min(k, len(np.unique(shapes, axis=0)))
    fit = kmeans(x, k, init=init, metric=metric, tol=0, random_state=seed)
    assert_nearest(x, fit, metric)
    sizes = np.bincount(fit.labels, minlength=k)
    assert sizes.all()
    assert (np.diff(sizes) <= 0).all()
    assert (fit.assign(x) == fit.labels).all()
    for c, centre in enumerate(fit.centres):
        own = x[fit.labels == c]
        np.testing.assert_allclose(centre, naive.middle(own, np.ones(len(own)), metric), 1e-10)


@pytest.mark.parametrize("d", [1, 20, 100])
def test_a_tie_goes_to_the_first_centre(d):
    centres = np.arange(80.0)[::-1, None].repeat(d, axis=1)
    fit = kmeans(centres, 80, init=centres)
    assert fit.assign(centres[1:] + 0.5).tolist() == list(range(79))


@pytest.mark.parametrize("metric", METRICS)
def test_sparse_rows_give_what_dense_rows_do(metric):
    rng = np.random.default_rng(0)
    x = rng.random((600, 90)) * (rng.random((600, 90)) < 0.2)
    rows, weights = sparse.coo_matrix(x), rng.integers(1, 4, 600)
    fits = [
        ob.KMeans(19, init=x[:19], metric=metric).fit(form, sample_weight=weights)
        for form in (x, rows)
    ]
    assert (fits[0].labels_ == fits[1].labels_).all()
    assert fits[1].inertia_ == pytest.approx(fits[0].inertia_)
    expected = naive.costs(x, fits[0].cluster_centers_, metric)
    distances = fits[1].transform(rows) ** (2 if metric == "euclidean" else 1)
    np.testing.assert_allclose(distances, expected, atol=1e-12)
    assert fits[1].score(rows, sample_weight=weights) == pytest.approx(-fits[0].inertia_)
    assert_nearest(x, kmeans(rows, 5, metric=metric), metric)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_sparse_rows_in_many_blocks_with_repeats_out_of_order(metric):
    rng = np.random.default_rng(0)
    n, values = 30_000, rng.random(180_000)
    rows = sparse.csr_array((values, rng.integers(50, size=6 * n), np.arange(n + 1) * 6))
    before, x = rows.data.copy(), rows.toarray()
    start = x[:11] + rng.random((11, 50)) / 100  # Or rows that share no column with any would tie.
    fit = kmeans(rows, 11, init=start, max_iter=3, tol=0, metric=metric)
    np.testing.assert_allclose(fit.centres, naive.lloyd(x, start, 3, metric)[-1], 0, 1e-11)
    assert (fit.assign(rows) == fit.labels).all()
    assert fit.cost_of(rows) == pytest.approx(fit.cost)
    assert np.array_equal(rows.data, before)


@pytest.mark.parametrize("metric", METRICS)
def test_bad_sparse_rows_are_named(metric):
    rows = sparse.csr_array(np.eye(60))
    model = ob.KMeans(2, metric=metric).fit(rows)
    missing, broken = rows.copy(), rows.copy()
    missing.data[41], broken.indices[5] = np.nan, 60
    for call in (model.predict, model.transform, model.score, model.fit):
        with pytest.raises(ob.InputError, match="NaN at row 41, column 41"):
            call(missing)
        with pytest.raises(ob.InputError, match="not a valid sparse matrix"):
            call(broken)


def test_cosine_ignores_the_length_of_a_row():
    x = blobs(30_000, 5, 4)
    expected = kmeans(x, 4, metric="cosine")
    for most in (20, 900):  # Powers of two change no digit. The larger cannot be squared.
        powers = np.random.default_rng(0).integers(-most, most, (len(x), 1))
        fit = kmeans(np.ldexp(x, powers), 4, metric="cosine")
        assert np.array_equal(fit.centres, expected.centres)
        assert np.array_equal(fit.labels, expected.labels)


def test_a_sparse_column_with_a_large_offset():
    x = np.c_[LINE + 1.7e9, np.zeros((7, 50))]
    fit = kmeans(sparse.csr_array(x), 2)
    assert fit.labels.tolist() == [1, 1, 1, 0, 0, 0, 0]
    assert fit.cost == pytest.approx(7)


@pytest.mark.parametrize("offset", [0, 1.7e9])
@pytest.mark.parametrize("seed", range(4))
def test_the_largest_cluster_comes_first(offset, seed):
    model = ob.KMeans(2, random_state=seed).fit(LINE + offset)
    assert model.labels_.tolist() == model.predict(LINE + offset).tolist() == [1, 1, 1, 0, 0, 0, 0]
    assert model.inertia_ == pytest.approx(7)


def test_equal_clusters_are_numbered_by_their_first_row():
    for seed in range(6):
        assert kmeans([[9], [0], [5], [0], [5], [9]], 3, random_state=seed).labels[:3].tolist() == [
            0,
            1,
            2,
        ]


def test_centres_that_attract_nothing_are_refilled():
    x = np.array([[0], [1], [10], [11.0]])
    fit = kmeans(x, 3, init=[[0], [10], [100]])
    assert fit.cost == 0.5
    assert set(fit.labels) == {0, 1, 2}
    x = blobs(400, 2, 5)
    for metric in METRICS:
        fit = kmeans(x, 150, init=np.ones((150, 2)), max_iter=1, metric=metric)
        assert len(set(fit.labels)) == 150


def test_a_few_distinct_rows_among_many_copies():
    x = np.zeros((60_000, 2))
    x[[7, 40_001]] = [[1, 0], [0, 1]]
    assert kmeans(x, 3).cost == pytest.approx(0, abs=1e-20)


def test_a_small_remote_group_of_a_large_table_gets_its_centre():
    x = np.vstack([blobs(150_000, 2, 4, 10), np.full((3, 2), 1e4)])
    assert np.bincount(kmeans(x, 5).labels)[-1] == 3


@pytest.mark.parametrize("metric", METRICS)
def test_the_cost_never_rises(metric):
    x = blobs(800, 5, 8, 0.5)
    costs = [kmeans(x, 8, init=x[:8], max_iter=n, tol=0, metric=metric).cost for n in range(1, 14)]
    assert (np.diff(costs) <= 1e-9).all()
    assert costs[-1] < costs[0]


def test_each_stopping_rule():
    x = blobs(3000, 4, 9, 0.5)
    path = [x[:9], *naive.lloyd(x, x[:9], 300)]
    moves = (np.diff(path, axis=0) ** 2).sum((1, 2))
    labels = [np.full(len(x), -1), *(naive.costs(x, centres).argmin(1) for centres in path)]
    moved = (np.diff(labels, axis=0) != 0).mean(1)
    for options, steps, reason in [
        ({"tol": 0}, len(path) - 1, "no change"),
        ({"tol": 0, "max_iter": 3}, 3, "max_iter"),
        ({"tol": 0.01}, 1 + np.argmax(moves <= 0.01 * x.var(0).mean()), "tol"),
        ({"tol": 0, "min_moved": 0.02}, 1 + np.argmax(moved < 0.02), "min_moved"),
    ]:
        fit = kmeans(x, 9, init=x[:9], explain=True, **options)
        assert fit.n_steps == kmeans(x, 9, init=x[:9], **options).n_steps == steps
        assert f"Stopped by {reason}" in str(fit.trace)


def test_an_outlier_does_not_end_the_run_early():
    x = np.vstack([np.full((1, 4), 1e7), blobs(3000, 4, 9, 0.5)])
    assert kmeans(x, 9, init=x[:9]).cost < 1.002 * kmeans(x, 9, init=x[:9], tol=0).cost


def test_explain_shows_the_run_itself():
    model = ob.KMeans(2, init=[[0], [1]], explain=True).fit(LINE)
    steps = {step.title: step.values for step in model.trace_}
    assert steps["Step 1: assign"]["labels"].tolist() == [0, 1, 1, 1, 1, 1, 1]
    assert steps["Step 1: update"]["centre"].ravel() == pytest.approx([0, 49 / 6])
    assert steps["Result"]["centre"].ravel().tolist() == [1, 11.5]
    x = blobs(500, 3, 4)
    assert (kmeans(x, 4, explain=True).centres == kmeans(x, 4).centres).all()


def test_lloyd_matches_r(r_records, r_matrix):
    for record in r_records("kmeans_lloyd"):
        x, params, result = r_matrix(record), record["params"], record["result"]
        fit = kmeans(x, params["k"], init=x[params["initial_rows"]], tol=0)
        assert fit.labels.tolist() == result["labels"]
        assert fit.n_steps == result["iterations"]
        np.testing.assert_allclose(fit.centres, result["centres"], rtol=1e-9)
        assert fit.cost == pytest.approx(result["wsse"], rel=1e-9)


def test_the_default_matches_the_best_of_many_starts(r_records, r_matrix):
    for record in r_records("kmeans_best"):
        fit = kmeans(r_matrix(record), record["params"]["k"])
        assert fit.cost <= record["result"]["wsse"] * (1 + 1e-9)


def test_the_default_finds_every_true_cluster(r_records, r_matrix, data_dir):
    for record in r_records("kmeans_from_label_means"):
        x, k, wsse = r_matrix(record), record["params"]["k"], record["result"]["wsse"]
        table = pd.read_csv(data_dir / record["data"])
        truth = table.groupby("label").mean().to_numpy()
        assert kmeans(x, k, init=truth, tol=0).cost == pytest.approx(wsse, rel=1e-9)
        for seed in range(5):
            fit = kmeans(x, k, random_state=seed)
            apart = naive.costs(truth, fit.centres)
            assert len(set(apart.argmin(0))) == len(set(apart.argmin(1))) == k, record["data"]
            assert fit.cost < wsse * 1.0001


def test_the_default_finds_faint_clusters_in_many_columns():
    rng = np.random.default_rng(0)
    truth = 0.4 * rng.normal(size=(30, 200))
    x = truth[np.arange(3000) % 30] + rng.normal(size=(3000, 200))
    assert kmeans(x, 30).cost <= kmeans(x, 30, init=truth).cost * (1 + 1e-5)


def test_more_starts_are_never_worse():
    x = blobs(600, 2, 25, 8)
    for init in ("random", "k-means++"):
        costs = [kmeans(x, 25, init=init, n_init=n).cost for n in (1, 3, 12)]
        assert costs[0] >= costs[1] >= costs[2] < costs[0]


def outcome(n_jobs=None, metric="euclidean", d=6):
    fit = kmeans(blobs(30_000, d, 12, 1), 12, n_jobs=n_jobs, metric=metric)
    return fit.centres.tobytes(), fit.labels.tobytes(), fit.cost


@pytest.mark.parametrize("metric", METRICS)
def test_threads_change_no_bit(metric):
    assert outcome(1, metric) == outcome(2, metric) == outcome(8, metric)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_from_several_threads_and_after_a_fork():
    expected = outcome()
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(outcome, [2] * 4)) == {expected}
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(outcome, [2]).get(600) == expected


def test_any_layout_and_type_is_read_and_left_alone():
    x = (blobs(300, 3, 4) * 10).round()
    x.flags.writeable = False
    expected = ob.KMeans(4).fit(x).labels_
    for form in (np.asfortranarray(x), x.astype(np.int16), x.tolist(), pd.DataFrame(x)):
        assert (ob.KMeans(4).fit_predict(form) == expected).all()


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ([[1], [1], [1], [5], [5]], {"n_clusters": 3}, "2 distinct rows, too few for 3 clusters"),
        ([[1, 0], [0, 0], [0, 1]], {"metric": "cosine"}, "(?i)row 1.*cosine|cosine.*row 1"),
        ([[1], [np.nan], [3]], {}, "NaN at row 1"),
        ([[1], [np.inf], [3]], {"init": [[1], [3]], "tol": 0}, "infinity at row 1"),
        ([[1], [1e200], [3]], {}, "too large"),
        (LINE, {"init": [[1, 2]]}, "init has shape"),
        (LINE, {"init": "best"}, "init"),
        (LINE, {"metric": "gower"}, "metric"),
        (LINE, {"min_moved": 2}, "min_moved"),
        (LINE, {"n_init": 0}, "n_init"),
    ],
)
def test_bad_input_is_named(x, options, message):
    with pytest.raises(ob.InputError, match=message):
        ob.KMeans(**{"n_clusters": 2, **options}).fit(x)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(("d", "k"), [(2, 3), (40, 70)])
def test_a_gap_is_found_wherever_it_lies(metric, d, k):
    x = blobs(30_000, d, k)
    fit = kmeans(x[:300], k, metric=metric)
    x[29_876, 1] = np.nan
    for call in (lambda: kmeans(x, k, metric=metric, n_init=1), lambda: fit.assign(x)):
        with pytest.raises(ob.InputError, match="NaN at row 29876, column 1"):
            call()
