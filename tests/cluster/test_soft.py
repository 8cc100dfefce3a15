import numpy as np
import pandas as pd
import pytest

import orebody as ob
from orebody.cluster.fuzzy.fit import choose_m, fuzzy_cmeans
from orebody.cluster.mixture.fit import gaussian_mixture
from tests.naive.cluster import centres as naive

KINDS = ("full", "tied", "diag", "spherical")
LINE = np.array([0, 1, 2, 10, 11, 12, 13.0])[:, None]


def blobs(n, d, k, spread=2.0):
    rng = np.random.default_rng(0)
    return spread * rng.normal(size=(k, d))[np.arange(n) % k] + rng.normal(size=(n, d))


def started(kind, weights, means, matrices):
    inverses = np.linalg.inv(matrices)
    diagonals = np.einsum("kii->ki", inverses)
    precisions = {"full": inverses, "tied": inverses[0], "diag": diagonals}
    return {
        "covariance_type": kind,
        "weights_init": weights,
        "means_init": means,
        "precisions_init": precisions.get(kind, diagonals[:, 0]),
    }


@pytest.mark.filterwarnings("ignore:.*merged")
@pytest.mark.parametrize("m", [1.01, 1.5, 2, 7])
@pytest.mark.parametrize(("n", "d", "k"), [(9, 1, 1), (257, 2, 3), (1500, 9, 11)])
def test_fuzzy_steps_follow_the_definition(n, d, k, m):
    x, weights = blobs(n, d, k), np.arange(1.0, n + 1) % 4
    model = ob.FuzzyCMeans(k, m, x[:k] + 0.1, 5, 0).fit(x, sample_weight=weights)
    centres = naive.cmeans(x, x[:k] + 0.1, m, 5, weights)
    np.testing.assert_allclose(model.cluster_centers_, centres, atol=1e-9)
    shares = naive.memberships(x, centres, m)
    np.testing.assert_allclose(model.memberships_, shares, atol=1e-8)
    assert (model.labels_ == shares.argmax(1)).all()
    objective = weights @ (shares**m * naive.costs(x, centres)).sum(1)
    assert model.objective_ == pytest.approx(objective)
    squares = np.average((shares**2).sum(1), weights=weights)
    assert model.partition_coefficient_ == pytest.approx(squares)
    if k > 1:
        closest = naive.costs(centres, centres)[np.triu_indices(k, 1)].min()
        assert model.xie_beni_ == pytest.approx(objective / weights.sum() / closest)
    assert (np.diff([*model.objectives_, model.objective_]) <= 1e-9).all()


def test_fuzzy_matches_r(r_records, r_matrix):
    for record in r_records("cmeans"):
        x, params, result = r_matrix(record), record["params"], record["result"]
        start, steps = x[params["initial_rows"]], params.get("iterations", 2000)
        model = ob.FuzzyCMeans(params["k"], params["m"], start, steps, 1e-10).fit(x)
        np.testing.assert_allclose(model.cluster_centers_, result["centres"], rtol=1e-6)
        assert model.objective_ == pytest.approx(result["objective"])
        assert model.partition_coefficient_ == pytest.approx(result["partition_coefficient"])
        assert model.labels_.tolist() == result["labels"]


def test_the_six_point_example_is_explained():
    x = np.array([[3, 3], [4, 10], [9, 6], [14, 8], [18, 11], [21, 7]])
    model = ob.FuzzyCMeans(2, init=x[:2], explain=True).fit(x)
    steps = {step.title: step.values for step in model.trace_}
    assert steps["E-step 1"]["memberships"][:2].tolist() == [[1, 0], [0, 1]]
    assert steps["M-step 1"]["centre"].round(3).tolist() == [[8.418, 5.095], [10.463, 8.990]]
    assert model.cluster_centers_.round(3).tolist() == [[5.236, 6.341], [17.839, 8.731]]
    assert round(model.objective_, 3) == 71.469


def test_a_row_on_a_centre_belongs_to_it_wholly():
    model = ob.FuzzyCMeans(2, init=[[0], [4]]).fit([[0], [0], [4], [4]])
    assert model.memberships_.tolist() == [[1, 0], [1, 0], [0, 1], [0, 1]]


@pytest.mark.parametrize("start", [[[1], [1]], [[5], [1e9]]])
def test_fuzzy_centres_that_coincide_or_lie_far_off_recover(start):
    for m in (1.01, 2):
        assert np.bincount(fuzzy_cmeans(LINE, 2, m=m, init=start).labels).min() == 3


def test_centres_that_merge_in_many_dimensions():
    groups = np.arange(300) // 30
    x = 10 * np.eye(50)[groups] + np.random.default_rng(0).normal(size=(300, 50))
    with pytest.warns(ob.OrebodyWarning, match="smaller m"):
        assert ob.FuzzyCMeans(10).fit(x).memberships_ == pytest.approx(0.1, abs=0.02)
    means = x.reshape(10, 30, 50).mean(1)
    assert (ob.FuzzyCMeans(10, 1.2, means).fit_predict(x) == groups).all()
    assert (fuzzy_cmeans(x, 10, m=choose_m(x, 10)).labels == groups).all()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("n", "d", "k"), [(40, 1, 2), (257, 2, 3), (900, 7, 5), (1100, 13, 2)])
def test_em_follows_the_definition(n, d, k, kind):
    x, weights = blobs(n, d, k, 1), np.arange(1.0, n + 1) % 4
    model = np.full(k, 1 / k), x[:k], np.tile(np.eye(d), (k, 1, 1))
    fit = gaussian_mixture(x, k, sample_weight=weights, max_iter=6, tol=0, **started(kind, *model))
    for likelihood in fit.history:
        scores, shares = naive.densities(x, *model)
        assert likelihood == pytest.approx(np.average(scores, weights=weights), rel=1e-10)
        model = naive.maximised(x, shares * weights[:, None], kind)
    found = fit.gaussians.weights, fit.gaussians.means, fit.gaussians.matrices
    for ours, theirs in zip(found, model, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-9)
    assert len(fit.history) == 6
    assert (fit.labels == naive.densities(x, *model)[1].argmax(1)).all()


def test_mixtures_match_r(r_records, r_matrix, data_dir):
    for record in r_records("gaussian_mixture"):
        x, params, result = r_matrix(record), record["params"], record["result"]
        kind, split = params["covariance"].replace("diagonal", "diag"), params["initial_partition"]
        column = pd.read_csv(data_dir / record["data"])[split["column"]]
        groups = column > split["split_above"] if "split_above" in split else column
        start = naive.maximised(x, pd.get_dummies(groups).to_numpy(float), kind)
        model = ob.GaussianMixture(params["k"], tol=1e-14, **started(kind, *start)).fit(x)
        np.testing.assert_allclose(model.means_, result["means"], rtol=1e-5)
        np.testing.assert_allclose(model.weights_, result["weights"], rtol=1e-5)
        np.testing.assert_allclose(model._model.matrices, result["covariances"], rtol=1e-5)
        assert model.score(x) * len(x) == pytest.approx(result["log_likelihood"], rel=1e-9)
        assert model.bic(x) == pytest.approx(result["bic"], rel=1e-9)
        assert model.aic(x) == pytest.approx(
            2 * (result["free_parameters"] - result["log_likelihood"])
        )
        assert model.labels_.tolist() == result["labels"]
        default = ob.GaussianMixture(params["k"], kind).fit(x)
        assert default.score(x) == pytest.approx(model.score(x), abs=1e-3)


@pytest.mark.parametrize(("unit", "offset"), [(1e-6, 0), (1, 0), (1e6, 0), (1, 1.7e9)])
@pytest.mark.parametrize("kind", ["full", "diag", "spherical"])
def test_mixtures_do_not_depend_on_units(unit, offset, kind):
    model = ob.GaussianMixture(2, kind).fit(LINE * unit + offset)
    assert model.weights_ == pytest.approx([4 / 7, 3 / 7])
    assert (model.means_.ravel() - offset) / unit == pytest.approx([11.5, 1])
    assert model.covariances_.ravel() / unit**2 == pytest.approx([1.25, 2 / 3])


@pytest.mark.parametrize("kind", KINDS)
def test_a_far_outlier_does_not_blur_the_other_components(kind):
    model = ob.GaussianMixture(3, kind).fit(np.vstack([LINE.repeat(9, axis=0), [[1e6]]]))
    assert model.means_.ravel() == pytest.approx([11.5, 1, 1e6])


DEGENERATE = {
    "a repeated column": lambda x: np.c_[x, x[:, 0]],
    "a constant column": lambda x: np.c_[x, np.full(len(x), 0.1)],
    "identical rows": lambda x: np.vstack([x, np.full((30, 2), 20)]),
    "more columns than rows": lambda x: x.reshape(10, -1),
    "as many rows as components": lambda x: x[:3],
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", DEGENERATE)
def test_degenerate_data_fits_and_the_likelihood_never_falls(name, kind):
    x = DEGENERATE[name](blobs(200, 2, 3))
    model = ob.GaussianMixture(3, kind, init_params="random", n_init=2).fit(x)
    assert np.isfinite(model.score_samples(x)).all()
    assert (np.diff(model.lower_bounds_) > -1e-7).all()
    assert model.predict_proba(x).sum(1) == pytest.approx(1)


@pytest.mark.parametrize("kind", KINDS)
def test_a_component_without_rows_is_restarted(kind):
    start = started(kind, [0.5, 0.5], [[5], [1e6]], np.ones((2, 1, 1)))
    model = ob.GaussianMixture(2, explain=True, **start).fit(LINE)
    assert sorted(model.means_.ravel()) == pytest.approx([1, 11.5], abs=1e-3)
    assert "had no rows left" in str(model.trace_)


@pytest.mark.parametrize("kind", KINDS)
def test_samples_follow_the_model(kind):
    model = ob.GaussianMixture(2, kind).fit(blobs(500, 2, 2, 9) @ [[1, 0.5], [0, 1]])
    rows, labels = model.sample(40_000)
    weights, means, matrices = naive.maximised(rows, np.eye(2)[labels], "full")
    assert weights == pytest.approx(model.weights_, abs=0.01)
    assert means == pytest.approx(model.means_, abs=0.04)
    assert matrices == pytest.approx(model._model.matrices, abs=0.05)
    scores, shares = naive.densities(rows * 3, model.weights_, model.means_, model._model.matrices)
    np.testing.assert_allclose(model.score_samples(rows * 3), scores, rtol=1e-10)
    np.testing.assert_allclose(model.predict_proba(rows * 3), shares, atol=1e-10)


@pytest.mark.parametrize("d", [1, 3])
def test_the_plot_has_a_line_for_each_component(d):
    x = blobs(200, d, 2, 5)
    (axes,) = ob.GaussianMixture(2).fit(x).plot(x).axes
    assert len(axes.lines) == (3 if d == 1 else 4)


@pytest.mark.parametrize("estimator", [ob.FuzzyCMeans, ob.GaussianMixture])
def test_threads_change_no_bit(estimator):
    x = blobs(25_000, 3, 4, 4)
    fits = [estimator(4, n_jobs=n, max_iter=5).fit(x) for n in (1, 2, 8)]
    assert len({fit.predict_proba(x).tobytes() for fit in fits}) == 1


@pytest.mark.parametrize("estimator", [ob.FuzzyCMeans, ob.GaussianMixture])
def test_numbering_and_refusals(estimator):
    for seed in range(3):
        labels = estimator(2, random_state=seed).fit_predict(LINE + 1.7e9)
        assert labels.tolist() == [1, 1, 1, 0, 0, 0, 0]
    with pytest.raises(ob.InputError, match="2 distinct rows, too few for 3"):
        estimator(3).fit([[1], [1], [1], [5], [5]])
    with pytest.raises(ob.InputError, match="NaN at row 1"):
        estimator(2).fit([[1], [np.nan], [5]])


def test_a_mixture_that_has_not_converged_says_so():
    x = np.random.default_rng(0).normal(size=(300, 2))
    with pytest.warns(ob.OrebodyWarning, match="not converged after max_iter=2"):
        assert not ob.GaussianMixture(3, max_iter=2).fit(x).converged_


def test_memberships_too_large_for_memory_are_refused_before_fitting(monkeypatch):
    monkeypatch.setenv("OREBODY_MEMORY_MB", "1")
    with pytest.raises(ob.LimitError, match="memberships"):
        ob.FuzzyCMeans(100).fit(np.zeros((5000, 1)))  # Fitting would refuse these rows.
