import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from sklearn.metrics import log_loss, roc_auc_score

import orebody as ob


def customers(n=600, seed=0):
    rng = np.random.default_rng(seed)
    year, plan = rng.integers(2000, 2020, n), rng.choice(3, n, p=[0.6, 0.25, 0.15])
    left = rng.logistic(size=n) < (year - 2012) / 5 + plan / 2
    plans = np.array(["a", "b", "c"])[plan]
    return pl.DataFrame({"year": year, "plan": plans, "left": np.where(left, "Yes", "No")})


def matrix_of(table):
    return np.column_stack(
        [np.ones(table.height), table["year"], table["plan"] == "b", table["plan"] == "c"]
    )


@pytest.mark.parametrize("n", [60, 150_000])
def test_figures_match_statsmodels(n):
    table = customers(n)
    result, x, y = ob.regress(table, "left"), matrix_of(table), (table["left"] == "Yes").to_numpy()
    theirs = sm.Logit(y, x).fit(disp=False)
    wanted = [theirs.params, theirs.bse, theirs.tvalues, theirs.pvalues, theirs.conf_int()]
    wanted += [np.exp(theirs.params), np.exp(theirs.conf_int())]
    assert_allclose(result.coefficients[1:, 1:].to_numpy(), np.column_stack(wanted)[1:], rtol=1e-7)
    assert (result.r_squared, result.f_p_value) == pytest.approx(
        (theirs.prsquared, theirs.llr_pvalue)
    )
    predicted = result.predict(table)
    assert predicted.columns == ["probability", "prediction", "low", "high", "reason"]
    assert_allclose(predicted["probability"], theirs.predict())
    assert_allclose(predicted["low", "high"], theirs.get_prediction(x).conf_int())
    assert ((predicted["prediction"] == "Yes") == (predicted["probability"] >= 0.5)).all()
    scores = {
        "auc": roc_auc_score(y, predicted["probability"]),
        "log_loss": log_loss(y, theirs.predict()),
    }
    assert result.score(table) == pytest.approx({"rows": n, **scores})
    assert result.auc == pytest.approx(scores["auc"])


@pytest.mark.parametrize(
    ("values", "options", "event"),
    [
        ((0, 1), {}, 1),
        ((False, True), {}, True),
        (("yes", "no"), {}, "yes"),
        ((2.0, 4.0), {}, 4.0),
        (("kept", "lost"), {}, "lost"),
        ((0, 1), {"positive": 0}, 0),
        (("A", "B"), {"positive": "a"}, "A"),
    ],
)
def test_the_event_keeps_its_own_spelling(values, options, event, tmp_path):
    table = pl.DataFrame({"x": range(8), "y": [values[i] for i in (0, 0, 0, 1, 0, 0, 1, 1)]})
    ob.regress(table, "y", **options).save(tmp_path / "model")
    result = ob.load(tmp_path / "model")
    assert (result.family, result.positive) == ("binomial", event)
    predicted = result.predict(pl.DataFrame({"x": [0, 7, None]}))["prediction"]
    assert (predicted.dtype, predicted.to_list()) == (table["y"].dtype, [*values, None])
    assert result.score(table)["auc"] == pytest.approx(13 / 15)


def test_least_squares_can_still_be_asked_for():
    table = customers()
    result = ob.regress(table, "left", family="gaussian")
    slopes = np.linalg.lstsq(matrix_of(table), (table["left"] == "Yes").to_numpy())[0]
    assert_allclose(result.coefficients["estimate"], slopes)


def test_weights_count_rows():
    table = customers()
    counted = table.group_by(table.columns).len()
    found, expected = (
        ob.regress(counted, "left", weights="len", reference={"plan": "a"}),
        ob.regress(table, "left"),
    )
    assert_frame_equal(found.coefficients, expected.coefficients)
    assert found.auc == pytest.approx(expected.auc)


@pytest.mark.parametrize(
    ("level", "named"), [("c", "'plan=c' can"), ("a", "'plan=b' and 'plan=c'")]
)
def test_a_level_with_one_outcome_gets_a_finite_estimate(level, named):
    table = customers(3000).with_columns(left=(pl.col("left") == "Yes") & (pl.col("plan") != level))
    result = ob.regress(table, "left")
    assert named in result.notes[0]
    assert 4 < result.coefficients["estimate"][3:].abs().item() < 12
    assert result.coefficients["std_error"][1:].max() < 2.5
    rest = ob.regress(table.filter(pl.col("plan") != level), "left")
    _, slope, error, *_ = rest.coefficients.row(1)
    assert result.coefficients["estimate"][1] == pytest.approx(slope, abs=error / 4)


def test_complete_separation_is_explained():
    result = ob.regress(pl.DataFrame({"x": range(10, 30), "y": np.arange(20) > 9}), "y")
    assert result.notes[0].startswith("Separation: 'x'")
    assert 0.2 < result.coefficients["estimate"][1] < 1
    assert result.auc == 1


def test_a_far_row_is_not_taken_for_separation():
    table = customers().with_columns(pl.col("year").cast(float))
    table[table["left"].index_of("Yes"), "year"] = 1e7
    assert ob.regress(table, "left").notes == []


def test_a_third_value_cannot_be_scored():
    table = customers()
    with pytest.raises(ob.InputError, match="neither 'No' nor 'Yes' at row 0"):
        ob.regress(table, "left").score(table.with_columns(left=pl.lit("Maybe")))


@pytest.mark.parametrize("options", [{}, {"tune": True}])
def test_parts_give_the_answer_of_the_whole(tmp_path, engine, options):
    table = customers().sort("left", "plan")
    for number, part in enumerate(table.iter_slices(250)):
        part.write_csv(tmp_path / f"{number}.csv")
    found, expected = (ob.regress(data, "left", **options) for data in (tmp_path / "*.csv", table))
    assert_frame_equal(found.coefficients, expected.coefficients)
    assert found.score(tmp_path / "*.csv") == pytest.approx(expected.score(table))
