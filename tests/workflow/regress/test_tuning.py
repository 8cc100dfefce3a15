import datetime
import zipfile

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import orebody as ob
from orebody._base.archive import read_archive, write_archive
from orebody._base.display.page import view_of
from tests.naive.regression import term_columns


def trips(n, seed):
    """A daily cycle, a bend, an interaction and an idle input, with errors that fan out."""
    rng = np.random.default_rng(seed)
    hour, warmth, is_wet = rng.integers(24, size=n), rng.uniform(-2, 2, n), rng.random(n) < 0.3
    mean = 30 + 10 * np.sin(hour * np.pi / 6) + np.where(is_wet, -4, 4) * warmth + 2 * warmth**2
    columns = {"hour": hour, "warmth": warmth, "sky": np.where(is_wet, "wet", "dry")}
    return pl.DataFrame(
        columns | {"idle": rng.normal(size=n), "y": mean + mean**2 / 400 * rng.normal(size=n)}
    )


@pytest.fixture(scope="module")
def tuned():
    table = trips(3000, 0).with_columns(pl.when(pl.int_range(3000) % 9 > 0).then("idle"))
    table[5, "sky"] = "hail"
    return ob.regress(table, "y", tune=True)


def test_the_shapes_are_found_and_scored_honestly(tuned):
    assert {"warmth:sky"} <= set(tuned.inputs["column"])
    assert [f.input.name for term in tuned.design.terms for f in term.factors if f.period] == [
        "hour"
    ]
    steps = tuned.validation
    (score,) = steps.filter("chosen")["score"]
    assert steps["score"][0] < 0.3
    assert score == pytest.approx(tuned.score(trips(20_000, 1))["r_squared"], abs=0.01)
    assert score > 0.87
    assert tuned.coefficients["p_value"].count() == tuned.inputs["p_value"].count() == 0


@pytest.mark.parametrize("level", [0.8, 0.95])
def test_intervals_cover_across_the_range(tuned, level):
    new = trips(20_000, 1)
    rows = tuned.predict(new, level=level).with_columns(y=new["y"]).sort("prediction")
    covered = rows.select(pl.col("y").is_between("low", "high")).to_numpy().reshape(5, -1)
    assert_allclose(covered.mean(axis=1), level, atol=0.04)


def test_every_row_is_answered_and_strange_ones_are_marked(tuned):
    new = pl.DataFrame(
        {
            "hour": 3,
            "warmth": [1, 1, 50, 2, None, 1],
            "sky": ["wet", "fog", *["wet"] * 4],
            "idle": [*[0] * 5, None],
        }
    )
    predicted = tuned.predict(new)
    assert predicted["prediction", "low", "high"].null_count().row(0) == (0, 0, 0)
    assert predicted["prediction"][2] == predicted["prediction"][3]
    assert predicted["reason"].to_list() == [
        *(None, "'sky' is 'fog', which too few fitted rows had"),
        *("'warmth' is above the fitted range, and was taken as 2", None),
        *("'warmth' is missing, and was filled", None),
    ]


def test_a_loaded_model_answers_alike_and_holds_no_rows_value(tuned, tmp_path):
    tuned.save(tmp_path / "model")
    loaded, new = ob.load(tmp_path / "model"), trips(50, 2)
    for interval in ("prediction", "confidence"):
        assert_frame_equal(
            loaded.predict(new, interval=interval), tuned.predict(new, interval=interval)
        )
    assert_frame_equal(loaded.validation, tuned.validation)
    assert loaded.plot("effects").axes
    text = zipfile.ZipFile(tmp_path / "model").read("model.json").decode()
    cells = trips(3000, 0)["warmth", "idle", "y"].to_numpy().ravel()
    assert not any(str(cell)[:9] in text for cell in ["hail", *cells])


@pytest.mark.parametrize(
    "damage",
    [
        lambda design: design["terms"][2][0]["knots"].reverse(),
        lambda design: design["terms"][2][0]["knots"].pop(),
        lambda design: design["terms"][1][0].update(period=3),
        lambda design: design["terms"][0][0].update(basis="levels"),
        lambda design: design["inputs"][1].update(log_offset=0),
        lambda design: design["inputs"][2].update(unseen=9),
        lambda design: design["target"].update(family="binomial"),
    ],
)
def test_a_misshapen_model_is_refused(tuned, tmp_path, damage):
    tuned.save(tmp_path / "model")
    kind, state, _ = read_archive(tmp_path / "model")
    damage(state["design"])
    write_archive(tmp_path / "model", kind, state)
    with pytest.raises(ob.InputError, match="not a saved model"):
        ob.load(tmp_path / "model")


def test_the_design_matrix_is_that_of_the_terms_definitions(tuned):
    x = tuned.sample.x[:300]
    expected = np.hstack([term_columns(term, x.columns) for term in x.terms])
    assert_allclose(x.toarray(), expected, atol=1e-12)
    assert_allclose(x.tocsr().toarray(), expected, atol=1e-12)
    assert_allclose(x @ np.arange(x.shape[1]), expected @ np.arange(x.shape[1]))


def test_noise_gains_nothing():
    table = pl.DataFrame(
        np.random.default_rng(0).normal(size=(300, 21)), schema=[*"abcdefghijklmnopqrsty"]
    )
    result = ob.regress(table, "y", tune=True)
    assert result.validation["score"].max() < 0.01
    assert result.predict(table)["prediction"].std() < 0.15
    assert "no better than chance" in view_of(result).findings[-1]


def test_products_take_logs_and_dates_take_cycles():
    rng, n = np.random.default_rng(0), 1000
    days, size = np.arange(n), rng.lognormal(0, 1, n)
    sold = pl.Series(np.datetime64("2021-01-04") + days)
    y = 100 * size**0.7 * np.where(days % 7 > 4, 2, 1) * rng.lognormal(0, 0.1, n)
    result = ob.regress(pl.DataFrame({"sold": sold, "size": size, "y": y}), "y", tune=True)
    assert result.design.target.log_offset == 0
    later = [datetime.date(2024, 6, day) for day in (7, 8)]  # A Friday and a Saturday.
    predicted = result.predict(pl.DataFrame({"sold": later, "size": 1}))["prediction"]
    assert_allclose(predicted, [100, 200], rtol=0.06)


@pytest.mark.parametrize("n", [500, 35_000])
def test_thread_count_changes_no_bit(n):
    one, two = (ob.regress(trips(n, 0), "y", tune=True, n_jobs=n_jobs) for n_jobs in (1, 2))
    assert_frame_equal(one.coefficients, two.coefficients, check_exact=True)


def test_an_outcome_that_needs_an_interaction():
    rng = np.random.default_rng(0)
    table = pl.DataFrame(rng.normal(size=(3000, 3)), schema=["a", "b", "c"])
    table = table.with_columns(y=3 * pl.col("a") * pl.col("b") > rng.logistic(size=3000))
    result = ob.regress(table[:1500], "y", tune=True)
    assert result.validation["score"][0] < 0.6 < 0.82 < result.score(table[1500:])["auc"]


@settings(max_examples=25, deadline=None)
@given(st.data(), st.integers(10, 40), st.sampled_from([2, 9]))
def test_small_tables_of_ties_and_missing_values_get_finite_answers(data, n, n_values):
    def column(values):
        return data.draw(st.lists(st.sampled_from(values), min_size=n, max_size=n))

    table = pl.DataFrame(
        {
            "x": column([None, 0.0, 1.0, 2.5, 1e6]),
            "g": column([None, *"abc"]),
            "z": np.arange(n) % 3,
        },
        schema_overrides={"x": pl.Float64, "g": pl.String},
    ).with_columns(y=pl.Series([0, 1, *column(range(n_values))[2:]]))
    result = ob.regress(table, "y", tune=True)
    assert np.isfinite(result.predict(table).select("prediction", "low", "high").to_numpy()).all()
    assert view_of(result).findings


@pytest.mark.parametrize(
    ("name", "target", "exclude", "least", "pair"),
    [
        ("insurance", "charges", [], 0.85, "bmi:smoker"),
        ("Bikeshare", "bikers", ["casual", "registered"], 0.9, "hr:workingday"),
    ],
)
def test_real_tables(data_dir, name, target, exclude, least, pair):
    result = ob.regress(data_dir / "jobs" / f"{name}.csv.gz", target, exclude=exclude, tune=True)
    assert result.validation.filter("chosen")["score"].item() > least
    assert result.inputs.filter(kind="interaction").sort("explains")["column"][-1] == pair


def test_a_far_row_is_scored_as_the_model_would_answer_it():
    rng = np.random.default_rng(0)
    x = np.r_[rng.uniform(0, 10, 300), 1000]
    table = pl.DataFrame({"x": x, "y": x.clip(0, 10) ** 2 + rng.normal(size=301)})
    scores = ob.regress(table, "y", tune=True).validation["score"]
    assert scores[0] < 0  # The plain fit does extend its line.
    assert scores.max() > 0.9


def test_the_headline_says_when_the_plain_fit_had_to_guess(tuned):
    assert "guessing where a value is missing" in view_of(tuned).findings[0]
    assert "guessing" not in view_of(ob.regress(trips(60, 0), "y", tune=True)).findings[0]
