import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import orebody as ob


def column(*values):
    return np.array(values, float)[:, None]


@parametrize_with_checks([ob.LinearRegression(), ob.LinearRegression(positive=True)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_columns_of_very_different_size_are_both_kept():
    x = np.hstack([1e9 * column(1, 2, 3, 4, 5), 1e-6 * column(2, 1, 5, 3, 4)])
    model = ob.LinearRegression().fit(x, [9, 8, 22, 18, 23])
    assert_allclose([model.intercept_, *model.coef_], [1, 2e-9, 3e6], rtol=1e-13)
    assert model.rank_ == 2


def test_a_timestamp_loses_no_digits():
    x = 1.7e9 + column(0, 1, 2, 3, 4)
    model = ob.LinearRegression().fit(x, [1, 3, 4, 8, 9])
    assert model.coef_[0] == 2.1
    assert model.std_errors_[0] == pytest.approx(0.251661, abs=1e-6)
    assert model.predict(x)[2] == pytest.approx(5, abs=1e-14)


def test_collinear_columns_share_the_effect_and_have_no_standard_errors():
    x = column(1, 2, 3, 4) + np.array([0, 2])
    model = ob.LinearRegression().fit(x, [3, 5, 7, 9])
    assert_allclose(model.predict(x), [3, 5, 7, 9], rtol=1e-15)
    assert_allclose(model.coef_, [1, 1])
    assert (model.rank_, list(model.dependent_columns_)) == (1, [1])
    assert np.isnan([*model.std_errors_, model.intercept_std_error_]).all()


def test_score_is_about_the_mean_even_with_no_intercept():
    model = ob.LinearRegression(fit_intercept=False).fit(column(1, 2, 3), [10, 10, 11])
    assert (model.coef_[0], model.intercept_) == (4.5, 0)
    assert model.score(column(1, 2, 3), [10, 10, 11]) == pytest.approx(-55.25)


def test_weights_repeat_and_drop_rows():
    model = ob.LinearRegression().fit(column(0, 1, 2, 3), [0, 1, 4, 99], [1, 2, 1, 0])
    assert (model.intercept_, model.coef_[0]) == (-0.5, 2)


@pytest.mark.parametrize("intercept", [True, False])
def test_weighted_targets_match_statsmodels(intercept):
    rng = np.random.default_rng(0)
    x, y, weights = rng.normal(3, size=(200, 11)), rng.normal(size=(200, 3)), rng.random(200)
    copies = x.copy(), y.copy(), weights.copy()
    model = ob.LinearRegression(fit_intercept=intercept).fit(x, y, weights)
    for target in range(3):
        theirs = sm.WLS(y[:, target], sm.add_constant(x) if intercept else x, weights).fit()
        assert_allclose(model.coef_[target], theirs.params[-11:], rtol=1e-10)
        assert_allclose(model.std_errors_[target], theirs.bse[-11:], rtol=1e-10)
        assert_allclose(model.predict(x)[:, target], theirs.fittedvalues, atol=1e-13)
    for given, copy in zip((x, y, weights), copies, strict=True):
        assert_array_equal(given, copy)


def test_predictions_follow_coefficients_that_are_set_by_hand():
    model = ob.LinearRegression().fit(1.7e9 + column(0, 1, 2), [1, 3, 4])
    model.coef_, model.intercept_ = np.array([2.0]), 1.0
    assert model.predict(column(3))[0] == 7


def test_the_trace_works_through_the_sums():
    model = ob.LinearRegression(explain=True).fit(column(1, 2, 3, 4, 5), [2, 4, 5, 4, 5])
    assert "b = Sxy / Sxx = 6 / 10 = 0.6" in str(model.trace_)
    assert "= 4 - 0.6 × 3 = 2.2" in str(model.trace_)
    x = np.array([[1, 0], [2, 1], [3, 0], [4, 3.0]])
    steps = {step.title: step for step in model.fit(x, [1, 2, 4, 3], [1, 2, 1, 1]).trace_}
    sums = steps["Sums"].values["sums"]
    assert_allclose(sums[:2, :2] @ model.coef_, sums[:2, 2])
    assert not hasattr(model.set_params(explain=False).fit(x, [1, 2, 3, 5]), "trace_")


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (pd.Series(["a", "b", "c"]), "target y must hold a number"),
        ([1, 2], "3 rows and y has 2"),
        ([1, np.inf, 2], "infinity at row 1"),
        (np.ma.masked_array([1, 2, 3], [0, 0, 1]), "NaN at row 2"),
    ],
)
def test_unusable_targets_are_refused(y, message):
    with pytest.raises(ob.InputError, match=message):
        ob.LinearRegression().fit(column(1, 2, 3), y)


@pytest.mark.parametrize("n", [2, 50, 300_000])
@pytest.mark.parametrize("weighted", [True, False])
def test_score_is_scikit_learns(n, weighted):
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(n, 2)), rng.random(n) if weighted else None
    y = np.column_stack([1e6 + x[:, 0] + rng.normal(size=n), np.sort(rng.random(n)), np.zeros(n)])
    model = ob.LinearRegression().fit(x + 1, y)
    expected = r2_score(y, model.predict(x), sample_weight=weights)
    assert model.score(x, y, weights) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("y", "message"),
    [([1, 2], "3 rows and y has 2"), ([1, np.nan, 2], "NaN at row 1"), (np.eye(3), "3 columns")],
)
def test_score_refuses_targets_that_do_not_match(y, message):
    model = ob.LinearRegression().fit(column(1, 2, 3), [1, 3, 4])
    with pytest.raises(ob.InputError, match=message):
        model.score(column(1, 2, 3), y)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("shape", [(200, 7), (6, 9)])
def test_positive_coefficients_fit_as_scikit_learns(intercept, shape):
    rng = np.random.default_rng(0)
    x, y, weights = rng.normal(1, size=shape), rng.normal(size=(shape[0], 2)), rng.random(shape[0])
    x[:, -1] = -x[:, 0]
    options = {"fit_intercept": intercept, "positive": True}
    model = ob.LinearRegression(**options).fit(x, y, weights)
    assert model.coef_.min() == 0
    assert_allclose(
        model.predict(x), LinearRegression(**options).fit(x, y, weights).predict(x), atol=1e-9
    )
