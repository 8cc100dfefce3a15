import dask.array as da
import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.utils.estimator_checks import parametrize_with_checks

import orebody as ob
from orebody.regression import logistic_model


def problem(n, p):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, p))
    return x, (x @ rng.normal(size=p) / p**0.5 - 1 > rng.logistic(size=n)).astype(int)


@parametrize_with_checks([ob.LogisticRegression()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("n", "p"), [(51, 1), (300, 9), (120_000, 4)])
def test_unpenalised_coefficients_are_statsmodels_whatever_the_units(n, p):
    x, y = problem(n, p)
    x = (x + 30) * np.logspace(-4, 4, p)
    one, two = (ob.LogisticRegression(C=np.inf, n_jobs=n_jobs).fit(x, y) for n_jobs in (1, 2))
    theirs = sm.Logit(y, sm.add_constant(x)).fit(disp=False)
    assert_allclose([*one.intercept_, *one.coef_[0]], theirs.params, rtol=1e-6)
    assert_array_equal(one.coef_, two.coef_)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(400, 12), (20, 50)])
def test_the_penalty_and_weights_are_scikit_learns(intercept, form, shape):
    (x, y), options = problem(*shape), {"C": 0.3, "fit_intercept": intercept}
    x, y, weights = x * (x > 1.2), np.array(["b", "a"])[y], np.arange(len(y)) % 3
    theirs = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12, **options)
    ours = ob.LogisticRegression(**options).fit(form(x), y, weights)
    assert_allclose(ours.predict_proba(form(x)), theirs.fit(x, y, weights).predict_proba(x), 1e-6)
    assert_array_equal(ours.predict(x), theirs.predict(x))


def test_separated_classes_warn_and_stay_finite():
    x = np.arange(10.0)[:, None]
    with pytest.warns(ob.OrebodyWarning, match="separated by column 0"):
        model = ob.LogisticRegression(C=np.inf).fit(x, x[:, 0] > 4)
    assert 0.3 < model.coef_[0, 0] < 3
    assert model.score(x, x[:, 0] > 4) == 1


def test_a_missing_value_is_named_by_its_row():
    x, y = problem(30_000, 2)
    x[7 * 900, 1] = np.nan
    with pytest.raises(ob.InputError, match="NaN at row 6300, column 1"):
        ob.LogisticRegression().fit(x, y)


def test_rows_in_parts(engine):
    x, y = problem(3000, 3)
    x, y = x[y.argsort()], np.sort(y) + 4
    lazy, expected = da.from_array(x, (1000, -1)), ob.LogisticRegression().fit(x, y)
    found = ob.LogisticRegression().fit(lazy, da.from_array(y, 700))
    assert_allclose(found.coef_, expected.coef_)
    assert_array_equal(found.predict(lazy).compute(), expected.predict(x))
    assert found.score(lazy, y) == pytest.approx(expected.score(x, y))


@pytest.mark.parametrize(
    "case", ["plain", "column-major", "strided", "no intercept", "rare column", "far row"]
)
def test_gradient_passes_reach_newtons_answer(monkeypatch, case):
    x, y = problem(21_003, 17)
    x, weights = x + np.arange(17) * (case != "no intercept"), 1.0 + np.arange(len(y)) % 3
    if case == "rare column":
        x[:, 0] = np.arange(len(y)) % 70 == 1  # In no sampled row.
    x[1, 1] += 1e5 * (case == "far row")
    x = np.asfortranarray(x) if case == "column-major" else x
    x = np.repeat(x, 2, axis=1)[:, ::2] if case == "strided" else x
    model = ob.LogisticRegression(C=0.1, fit_intercept=case != "no intercept")
    expected = model.fit(sparse.csr_array(x), y, weights).coef_
    monkeypatch.setattr(logistic_model, "_LEAST_BFGS_CELLS", 0)
    if case not in ("rare column", "far row"):
        monkeypatch.delattr(logistic_model, "fit_logistic_batches")
    assert_allclose(model.fit(x, y, weights).coef_, expected, atol=1e-7)


@pytest.mark.parametrize("spread", [np.asarray, np.exp, lambda x: (x > 1.5) * 1.0])
def test_a_sample_that_starts_from_its_own_sample_changes_no_answer(monkeypatch, spread):
    x, y = problem(100_000, 70)  # The second sample has under ten events for each input.
    x = spread(x)
    monkeypatch.setattr(logistic_model, "_LEAST_BFGS_CELLS", 0)
    found = ob.LogisticRegression(C=np.inf).fit(x, y)
    assert_allclose((y - found.predict_proba(x)[:, 1]) @ x / len(y), 0, atol=1e-7)
