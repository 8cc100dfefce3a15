"""Logs, interactions, filled values, weights and a penalty, against matrices built by hand."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from sklearn.linear_model import Ridge

import orebody as ob


@pytest.fixture
def table():
    rng, n = np.random.default_rng(0), 400
    size, is_north = rng.lognormal(4, 0.5, n), rng.random(n) < 0.3
    price = 50 * size**0.8 * (1 + is_north) * rng.lognormal(0, 0.6, n)
    zone = np.where(is_north, "north", "south")
    return pl.DataFrame({"size": size, "zone": zone, "price": price})


def matrix(*columns):
    return sm.add_constant(np.column_stack(columns).astype(float))


def test_logs_come_back_in_the_targets_unit_without_bias(table):
    result = ob.regress(table, "price", log=["price", "size"])
    x = matrix(table["size"].log(), table["zone"] == "north")
    theirs = sm.OLS(table["price"].log().to_numpy(), x).fit()
    assert result.terms == ["(Intercept)", "log(size)", "zone=north"]
    assert_allclose(result.coefficients["std_error"], theirs.bse)
    predicted = result.predict(table)
    assert predicted["prediction"].mean() == pytest.approx(table["price"].mean())
    assert np.exp(theirs.fittedvalues).mean() < 0.9 * table["price"].mean()
    assert_allclose(predicted["low", "high"], np.exp(theirs.get_prediction(x).conf_int(obs=True)))
    refused = result.predict(pl.DataFrame({"size": [0], "zone": ["north"]}))
    assert refused.row(0) == (None, None, None, "'size' is not above zero, so it has no log")


def test_an_interaction_is_the_product_of_its_inputs(table):
    result = ob.regress(table, "price", interactions=[("size", "zone"), ("zone", "size")])
    size, north = table["size"], table["zone"] == "north"
    theirs = sm.OLS(table["price"].to_numpy(), matrix(size, north, size * north)).fit()
    assert result.terms[-1] == "size:zone=north"
    assert result.equation().endswith("× size × [zone=north]")
    assert_allclose(result.coefficients["p_value"], theirs.pvalues)
    assert_allclose(result.predict(table)["prediction"], theirs.fittedvalues)


def test_given_fills_act_as_if_the_cells_held_them(table):
    holes = table.with_columns(pl.when(pl.int_range(400) % 5 > 1).then(pl.col("size", "zone")))
    filled = holes.with_columns(pl.col("size").fill_null(50), pl.col("zone").fill_null("east"))
    result, expected = (
        ob.regress(holes, "price", fill={"size": 50, "zone": "east"}),
        ob.regress(filled, "price"),
    )
    assert_frame_equal(result.coefficients, expected.coefficients)
    assert_frame_equal(result.predict(holes), expected.predict(filled))


def test_automatic_fills_flag_what_was_missing(table):
    row = pl.int_range(400)
    holes = table.with_columns(
        pl.when(row % 3 == 0).then("size"), pl.when(row % 7 > 0).then("zone")
    )
    result, size, zone = ob.regress(holes, "price", fill="auto"), holes["size"], holes["zone"]
    x = matrix(
        size.fill_null(strategy="mean"), size.is_null(), zone.is_null(), zone.eq_missing("north")
    )
    assert result.terms[1:] == ["size", "size is missing", "zone=(missing)", "zone=north"]
    assert_allclose(
        result.coefficients["estimate"], sm.OLS(holes["price"].to_numpy(), x).fit().params
    )
    assert result.predict(holes)["prediction"].null_count() == 0


def test_weights_are_precisions_and_no_input(table):
    weights = np.arange(400) % 4
    result, kept = ob.regress(table.with_columns(w=weights), "price", weights="w"), weights > 0
    x = matrix(table["size"], table["zone"] == "north")
    model = sm.WLS(table["price"].to_numpy()[kept], x[kept], weights[kept])
    assert result.n_rows == 300
    assert result.r_squared == pytest.approx(model.fit().rsquared)
    assert_allclose(result.coefficients["p_value"], model.fit().pvalues)
    assert_allclose(result.robust_coefficients["std_error"], model.fit(cov_type="HC3").bse)


@pytest.mark.parametrize("n", [3, 400])
def test_the_penalty_is_ridge_on_standardised_terms_and_has_no_tests(table, n):
    table = table.head(n).with_columns(zone=pl.Series(["north", "south", "south"] * 134)[:n])
    result = ob.regress(table, "price", penalty=30)
    x = matrix(table["size"], table["zone"] == "north")[:, 1:]
    theirs = Ridge(30).fit(x / x.std(axis=0), table["price"])
    assert_allclose(
        result.coefficients["estimate"], [theirs.intercept_, *theirs.coef_ / x.std(axis=0)]
    )
    assert result.r_squared == pytest.approx(theirs.score(x / x.std(axis=0), table["price"]))
    assert result.coefficients["p_value"].null_count() == 3


def test_score_measures_the_rows_that_have_both_values(table):
    result = ob.regress(table[:200], "price", log="price")
    new = table[200:].with_columns(pl.when(pl.int_range(200) > 9).then("price"))
    y, (predicted, low, high) = (
        new["price"][10:].to_numpy(),
        result.predict(new)[10:, :3].to_numpy().T,
    )
    assert result.score(new) == pytest.approx(
        {
            "rows": 190,
            "r_squared": 1 - np.mean((y - predicted) ** 2) / y.var(),
            "rmse": np.mean((y - predicted) ** 2) ** 0.5,
            "mae": np.abs(y - predicted).mean(),
            "coverage": np.mean((low <= y) & (y <= high)),
        }
    )
    with pytest.raises(ob.InputError, match="No row has both"):
        result.score(new[:10])
