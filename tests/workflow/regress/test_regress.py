import datetime
import json
import pickle
import re
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from statsmodels.stats.outliers_influence import variance_inflation_factor

import orebody as ob
from orebody._base.archive import read_archive, write_archive
from tests.naive.regression import without_each_row

FIXTURE = Path(__file__).with_name("regression-v1.orebody")
LINE = pl.DataFrame({"x": [1, 2, 3, 4, 5], "y": [2, 4, 5, 4, 5]})
PLANS = pl.DataFrame({"plan": ["A", "A", "B", "B"], "y": [1, 3, 10, 12]})


def houses(n=120, seed=0):
    rng = np.random.default_rng(seed)
    area, age, zone = rng.uniform(30, 200, n), rng.integers(0, 60, n), rng.integers(3, size=n)
    price = 20 + 3 * area - age + 40 * zone + area * rng.normal(size=n) / 5
    zones = np.array(["east", "North", "west"])[zone]
    return pl.DataFrame({"area": area, "zone": zones, "age": age, "price": price})


def matrix_of(table):
    zones = [table["zone"] == "North", table["zone"] == "west"]
    return np.column_stack([np.ones(table.height), table["area"], *zones, table["age"]])


def first_levels(path, names):
    """R's references."""
    return {c.name: c.min() for c in ob.read_table(path)[names] if c.dtype == pl.String}


def test_answers_match_r(data_dir, r_records):
    for record in r_records("lm"):
        given, wanted = record["params"], record["result"]
        result = ob.regress(
            data_dir / record["data"],
            given["response"],
            given["predictors"],
            fit_intercept=given["intercept"],
            reference=first_levels(data_dir / record["data"], given["predictors"]),
        )
        table, new = result.coefficients, pl.DataFrame(given["new"])
        assert [term.replace("=", "") for term in table["term"]] == wanted["terms"]
        assert [result.n_rows, result.model_df, result.residual_df] == [
            wanted["n"],
            *wanted["f_df"],
        ]
        ours = {
            "coefficients": table["estimate"],
            "standard_errors": table["std_error"],
            "t_values": table["t"],
            "p_values": table["p_value"],
            "coefficient_intervals": table["low", "high"],
            "predictions": result.predict(new)["prediction"],
            "prediction_intervals": result.predict(new)["low", "high"],
            "confidence_intervals": result.predict(new, interval="confidence")["low", "high"],
        }
        for name in ("residual_sd", "r_squared", "adjusted_r_squared", "f_statistic", "f_p_value"):
            ours[name] = getattr(result, name)
        for name, value in ours.items():
            assert_allclose(np.asarray(value), wanted[name], rtol=1e-9, err_msg=name)


def test_certified_polynomials_from_their_files(data_dir):
    for name, certified in json.loads((data_dir / "nist" / "certified.json").read_text()).items():
        options = {"degree": certified["degree"] or 1, "fit_intercept": certified["intercept"]}
        result = ob.regress(data_dir / "nist" / f"{name}.csv", "y", **options)
        tolerance = 10 ** (1 - certified["attainable_digits"])
        assert_allclose(
            result.coefficients["estimate"], np.double(certified["coefficients"]), tolerance
        )
        assert result.r_squared == pytest.approx(float(certified["r_squared"]), rel=1e-8)


@pytest.mark.parametrize(("n", "seed"), [(12, 1), (150, 2), (70_000, 3)])
def test_figures_match_statsmodels(n, seed):
    table = houses(n, seed)
    result, x = ob.regress(table, "price", level=0.9, reference={"zone": "east"}), matrix_of(table)
    assert result.terms == ["(Intercept)", "area", "zone=North", "zone=west", "age"]
    model = sm.OLS(table["price"].to_numpy(), x)
    plain, robust = model.fit(), model.fit(cov_type="HC3", use_t=True)
    for ours, theirs in ((result.coefficients, plain), (result.robust_coefficients, robust)):
        wanted = [theirs.params, theirs.bse, theirs.tvalues, theirs.pvalues, theirs.conf_int(0.1)]
        assert_allclose(ours.drop("term").to_numpy(), np.column_stack(wanted), rtol=1e-7)
    assert_allclose(result.vif["vif"], [variance_inflation_factor(x, j) for j in range(1, 5)])
    assert result.inputs["f"][1] == pytest.approx(plain.f_test(np.eye(5)[2:4]).fvalue)
    assert result.rmse == pytest.approx(np.sqrt(plain.ssr / n))
    distances = plain.get_influence().cooks_distance[0]
    assert list(result.influential["row"]) == list(np.argsort(-distances)[:20])
    assert_allclose(result.influential["cooks_distance"], np.sort(distances)[::-1][:20])


def test_leave_one_out_figures_are_those_of_refitting():
    table = houses(40)
    result = ob.regress(table, "price", reference={"zone": "east"})
    misses, changes = without_each_row(matrix_of(table), table["price"].to_numpy())
    assert result.loo_rmse == pytest.approx(np.sqrt(np.mean(misses**2)))
    assert_allclose(result.robust_coefficients["std_error"], np.sqrt((changes**2).sum(axis=0)))


def test_a_category_of_one_row_has_no_robust_error():
    result = ob.regress(PLANS.vstack(pl.DataFrame({"plan": ["C"], "y": [50]})), "y")
    assert list(result.robust_coefficients["std_error"].is_null()) == [False, False, True]
    assert result.loo_rmse == pytest.approx(2)


def test_thread_count_changes_no_bit():
    one, *others = (ob.regress(houses(80_000), "price", n_jobs=n_jobs) for n_jobs in (1, 2, 8))
    for other in others:
        assert_frame_equal(other.robust_coefficients, one.robust_coefficients, check_exact=True)


def test_a_line_with_its_intervals():
    result = ob.regress(LINE, "y")
    assert result.equation() == "y = 2.2 + 0.6 × x"
    assert result.coefficients["p_value"][1] == pytest.approx(0.124027, abs=1e-6)
    predicted = result.predict(pl.DataFrame({"x": [6.0, 5.5]}))
    assert predicted.row(0)[:3] == pytest.approx((5.8, 1.675078, 9.924922), abs=1e-6)
    assert predicted["prediction"][1] == 5.5


def test_a_timestamp_predicts_exactly():
    table = pl.DataFrame({"x": 1.7e9 + np.arange(5), "y": [1, 3, 4, 8, 9]})
    assert ob.regress(table, "y").predict(table)["prediction"][2] == pytest.approx(5, abs=1e-14)


def test_a_dependent_column_is_named_and_not_tested():
    table = pl.DataFrame({"x1": [1, 2, 3, 4], "x2": [3, 4, 5, 6], "y": [3, 5, 7, 9]})
    result = ob.regress(table, "y")
    assert list(result.coefficients["estimate"]) == [1, 2, 0]
    assert result.coefficients["std_error"].null_count() == 3
    assert "'x2' is linearly dependent on 'x1'" in result.notes[0]
    predicted = result.predict(pl.DataFrame({"x1": [5, 5], "x2": [7, 9]}))
    assert list(predicted["prediction"]) == [11, None]
    assert "'x2'" in predicted["reason"][1]


def test_without_an_intercept_r_squared_is_about_zero():
    result = ob.regress(pl.DataFrame({"x": [1, 2, 3], "y": [10, 10, 11]}), "y", fit_intercept=False)
    assert result.r_squared == pytest.approx(189 / 214)
    assert "about zero" in repr(result)
    means = ob.regress(PLANS, "y", fit_intercept=False).coefficients
    assert means["term", "estimate"].rows() == [("plan=A", 2), ("plan=B", 11)]


def test_unseen_and_missing_values_give_a_reason_and_no_prediction():
    predicted = ob.regress(PLANS, "y").predict(pl.DataFrame({"PLAN": ["A", " b", "Z", None]}))
    assert list(predicted["prediction"]) == [2, 11, None, None]
    assert list(predicted["reason"]) == [
        *(None, None),
        *("'plan' is 'Z', which no fitted row had", "'plan' is missing"),
    ]
    line = ob.regress(LINE, "y")
    assert line.predict(pl.DataFrame({"x": [np.inf, np.nan]}))["prediction"].null_count() == 2
    assert line.predict(LINE.clear()).shape == (0, 4)


def test_the_reference_level_can_be_chosen():
    result = ob.regress(PLANS, "y", reference={"plan": "b"})
    assert result.references == {"plan": "B"}
    assert result.coefficients["term", "estimate"].rows() == [("(Intercept)", 11), ("plan=A", -9)]


def test_rows_with_missing_values_are_counted_and_give_no_level():
    table = pl.DataFrame({"plan": ["0", None], "y": [None, 99]}).vstack(PLANS)
    result = ob.regress(table, "y")
    assert (result.n_rows, result.n_dropped, result.references) == (4, 2, {"plan": "A"})
    assert "2 of 6 rows" in result.notes[0]
    assert sorted(result.influential["row"]) == [2, 3, 4, 5]


def test_a_column_is_an_id_only_by_both_name_and_values():
    table = houses(30).with_columns(
        customer_id=pl.int_range(30),
        year=1990 + pl.int_range(30) ** 2,
        store_id=pl.int_range(30) % 2,
        remark=pl.format("call {}", pl.int_range(30)),
        country=pl.lit("FR"),
        blank=pl.lit(None, pl.String),
    )
    result = ob.regress(table, "price")
    assert list(result.left_out) == ["customer_id", "remark", "country", "blank"]
    assert "named like an id" in result.notes[0]
    assert ob.regress(table, "price", ["customer_id"]).terms == ["(Intercept)", "customer_id"]


def test_dates_count_days_and_booleans_are_categories():
    days = [datetime.date(2024, 2, 27) + datetime.timedelta(d) for d in range(6)]
    sale = [True, False, False, True, False, True]
    table = pl.DataFrame(
        {"day": days, "sale": sale, "y": 5 + 2 * np.arange(6) + 7 * np.array(sale)}
    )
    assert list(ob.regress(table, "y").coefficients["estimate"]) == [5, 2, 7]


def test_powers_stop_where_a_column_has_too_few_values():
    table = pl.DataFrame({"x": range(8), "flag": [0, 1, 1, 0, 1, 0, 0, 0]})
    table = table.with_columns(y=1 - 2 * pl.col("x") + pl.col("x") ** 2 + 3 * pl.col("flag"))
    for degree in (2, {"X": 2}):
        equation = ob.regress(table, "y", degree=degree).equation()
        assert equation == "y = 1 - 2 × x + 1 × x^2 + 3 × flag"


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (houses(), {"target": "zone"}, "target 'zone' holds text with more than two"),
        (LINE, {"family": "binomial"}, "needs a target with two values"),
        (LINE, {"family": "poisson"}, "family"),
        (PLANS, {"target": "plan", "positive": "C"}, "'C' is not a value of 'plan'"),
        (PLANS, {"target": "plan", "explain": True}, "ordinary least squares"),
        (PLANS, {"log": ["plan"]}, "log names 'plan'"),
        (LINE.with_columns(pl.col("x") - 1), {"log": "x"}, "zero or negative"),
        (LINE, {"interactions": ["x"]}, "pairs of columns"),
        (LINE, {"interactions": [("x", "X")]}, "with itself"),
        (LINE, {"fill": "mean"}, "'auto'"),
        (LINE, {"fill": {"x": "many"}}, "many"),
        (LINE.with_columns(w=2 - pl.col("x")), {"weights": "w"}, "negative at row 2"),
        (LINE, {"penalty": -1}, "penalty=-1"),
        (LINE, {"tune": True}, "needs 10 rows"),
        (LINE, {"tune": True, "degree": 2}, "chooses degree itself"),
        (LINE.with_columns(y=7), {}, "'y' is 7 in every usable row"),
        (LINE.head(2), {}, "Too few rows"),
        (LINE, {"degree": 4}, "Too few rows: 5 coefficients"),
        (LINE.with_columns(x=1 / (pl.col("x") - 3)), {}, "'x' is infinite at row 2"),
        (LINE.with_columns(y=1 / (pl.col("x") - 3)), {}, "'y' is infinite at row 2"),
        (LINE.with_columns(x=0), {}, "No column is left.*only one value"),
        (LINE, {"target": "yy"}, "Did you mean 'y'"),
        (LINE, {"columns": ["x", "y"]}, "is the target"),
        (LINE, {"degree": 0}, "degree=0"),
        (PLANS, {"degree": np.array([1, 2])}, "must be a whole number"),
        (LINE, {"degree": {"x": 21}}, "above the limit of 20"),
        (LINE, {"fit_intercept": "no"}, "must be True or False"),
        (PLANS, {"exact_text": 1}, "must be True or False"),
        (PLANS, {"reference": "A"}, "must map column names"),
        (LINE, {"level": 95}, "level=95"),
        (LINE, {"reference": {"x": 1}}, "reference names 'x'"),
        (PLANS, {"reference": {"plan": "C"}}, "'C' is not a value of 'plan'"),
    ],
)
def test_bad_input_gets_a_clear_message(table, options, message):
    with pytest.raises(ob.InputError, match=message):
        ob.regress(table, **{"target": "y", **options})


def test_a_loaded_model_gives_identical_answers(tmp_path):
    table = houses()
    result = ob.regress(table, "price", degree={"area": 2})
    result.save(tmp_path / "model")
    loaded, expected = ob.load(tmp_path / "model"), result.predict(table)
    assert_frame_equal(loaded.robust_coefficients, result.robust_coefficients, check_exact=True)
    assert (loaded.loo_rmse, loaded.notes) == (result.loo_rmse, result.notes)
    shuffled = table.select(reversed(table.columns)).with_columns(extra=1)
    assert_frame_equal(loaded.predict(shuffled), expected, check_exact=True)
    assert_frame_equal(loaded.predict(table[77]), expected[77], check_exact=True)
    with pytest.raises(ob.InputError, match="'age'"):
        loaded.predict(table.drop("age"))
    loaded.report(tmp_path / "model.html")


def test_one_row_is_read_as_the_fitted_file_was(tmp_path):
    lines = ["25/04/2024;1,5;007;1", "26/04/2024;2,25;7A;5", "03/04/2024;1,125;007;2"]
    lines += ["28/04/2024;4,5;7A;3", "30/04/2024;0,5;007;9", "13/04/2024;3,5;7A;4"]
    (tmp_path / "all.csv").write_text("\n".join(["day;size;kind;y", *lines]))
    (tmp_path / "one.csv").write_text(f"day;size;kind;y\n{lines[2]}\n")
    result = ob.regress(tmp_path / "all.csv", "y")
    assert result.terms == ["(Intercept)", "day", "size", "kind=7A"]
    result.save(tmp_path / "model")
    alone = ob.load(tmp_path / "model").predict(tmp_path / "one.csv")
    assert alone.row(0) == result.predict(tmp_path / "all.csv").row(2)
    assert alone["reason"][0] is None


def test_a_model_of_the_first_format_still_loads():
    predicted = ob.load(FIXTURE).predict(pl.DataFrame({"plan": ["B", "A"]}))
    assert list(predicted["prediction"]) == [11, 2]


def test_a_saved_model_holds_no_rows(tmp_path):
    sizes = []
    for n in (100, 5000):
        ob.regress(houses(n), "price").save(tmp_path / "model")
        members = zipfile.ZipFile(tmp_path / "model").infolist()
        sizes.append(sum(member.file_size for member in members if "npy" in member.filename))
    assert sizes[0] == sizes[1]


@pytest.mark.parametrize(
    "damage",
    [
        lambda state: state["fit"]["basis"].update(inverse=np.eye(1)),
        lambda state: state["fit"]["basis"].update(dependent=np.array([9])),
        lambda state: state["fit"].update(coefficients=np.zeros((1, 9, 2))),
        lambda state: state["fit"].update(n_rows=2),
        lambda state: state["design"]["inputs"][0]["levels"].append("C"),
        lambda state: state["design"]["inputs"][0].update(kind="number"),
        lambda state: state["design"].update(intercept=False),
        lambda state: state.pop("record"),
    ],
)
def test_a_misshapen_model_is_refused(tmp_path, damage):
    ob.regress(PLANS, "y").save(tmp_path / "model")
    kind, state, _ = read_archive(tmp_path / "model")
    damage(state)
    write_archive(tmp_path / "model", kind, state)
    with pytest.raises(ob.InputError, match="not a saved model"):
        ob.load(tmp_path / "model")


def test_a_mostly_empty_column_costs_no_rows_unless_it_is_asked_for():
    table = houses(40).with_columns(extra=pl.when(pl.int_range(40) < 10).then(pl.col("age") ** 2))
    result = ob.regress(table, "price")
    assert result.n_rows == 40
    assert "empty in 75% of rows" in result.left_out["extra"]
    assert ob.regress(table, "price", ["area", "extra"]).n_rows == 10


def test_dependence_is_found_through_float32_rounding():
    table = houses(40).with_columns(pl.col("area").cast(pl.Float32))
    table = table.with_columns(feet=pl.col("area") * 10.76, when=1.7e9 + pl.int_range(40))
    assert ob.regress(table, "price").notes[0].startswith("'feet' is linearly dependent on 'area',")


def test_a_new_column_of_another_kind_is_refused():
    table = LINE.with_columns(x=pl.duration(days="x"))
    with pytest.raises(ob.InputError, match="'x'"):
        ob.regress(table, "y").predict(pl.DataFrame({"x": ["soon"]}))


def test_columns_may_be_named_by_an_iterator():
    result = ob.regress(houses(), "price", iter(["area", "age"]))
    assert result.record.settings["columns"] == result.terms[1:] == ["area", "age"]


def test_the_sample_is_even_and_ties_in_influence_keep_table_order():
    n = 90_000
    table = pl.DataFrame({"x": np.arange(n) % 2, "y": np.arange(n) % 4})
    result = ob.regress(table, "y")
    assert list(result.influential["row"]) == list(range(20))
    sample = result.influence.sample
    assert_allclose(np.bincount(sample["row"] // 9_000), 2_000, atol=5)
    assert_allclose(
        [result.sample.x.columns["x"], sample["y"]], [sample["row"] % 2, sample["row"] % 4]
    )


def test_reasons_land_on_their_own_rows_among_missing_values():
    table = pl.DataFrame({"x1": [1, 2, 3, 4], "x2": [3, 4, 5, 6], "y": [3, 5, 7, 9]})
    predicted = ob.regress(table, "y").predict(pl.DataFrame({"x1": [None, 5, 5], "x2": [1, 9, 7]}))
    assert list(predicted["prediction"]) == [None, None, 11]
    assert [reason and reason[:4] for reason in predicted["reason"]] == ["'x1'", "'x2'", None]


def test_a_level_of_one_row_is_kept_out_of_models_and_reports(tmp_path):
    table = pl.concat([PLANS, PLANS, pl.DataFrame({"plan": ["Chief"], "y": [987_656]})])
    result = ob.regress(table, "y")
    result.report(tmp_path / "page.html")
    assert not re.search("Chief|987,65", (tmp_path / "page.html").read_text())
    result.report(tmp_path / "page.html", rows=True)
    assert "987,656" in (tmp_path / "page.html").read_text()
    with pytest.warns(ob.OrebodyWarning, match="leaves out 1 row"):
        result.save(tmp_path / "model")
    assert b"Chief" not in zipfile.ZipFile(tmp_path / "model").read("model.json")
    assert list(ob.load(tmp_path / "model").predict(table[6:])["prediction"]) == [11, 11, None]
    result.save(tmp_path / "model", keep_rows=True)
    assert ob.load(tmp_path / "model").predict(table)["prediction"][8] == 987_656


def test_a_model_of_nothing_but_single_rows_needs_leave_to_keep_them(tmp_path):
    result = ob.regress(pl.DataFrame({"plan": [*"AABC"], "y": [1, 2, 3, 4]}), "y")
    with pytest.raises(ob.InputError, match="keep_rows=True"):
        result.save(tmp_path / "model")


def test_sparse_dates_are_not_counted_from_the_earliest_birthday():
    born = [datetime.date(1961 + 3 * n, 7, 19) for n in range(5)]
    (column,) = ob.regress(LINE.with_columns(x=pl.Series(born)), "y").design.inputs
    assert column.origin == (datetime.date(1961, 1, 1) - datetime.date(1970, 1, 1)).days


def test_predict_warns_of_a_skipped_row(tmp_path):
    (path := tmp_path / "new.csv").write_text("shop,x\na,1\nb,2\nc,4\nTotal,7\n")
    with pytest.warns(ob.OrebodyWarning, match="(?i)total"):
        predicted = ob.regress(LINE, "y").predict(path)
    assert list(predicted["prediction"]) == pytest.approx([2.8, 3.4, 4.6])


def test_the_commonest_level_is_the_reference():
    table = pl.DataFrame({"roof": [*"AABBBBCCC"], "y": [90, 92, 1, 2, 3, 4, 5, 6, 7]})
    assert ob.regress(table, "y").references == {"roof": "B"}


@pytest.mark.parametrize("intercept", [True, False])
def test_of_dependent_columns_the_least_telling_is_dropped(intercept):
    rng = np.random.default_rng(0)
    table = pl.DataFrame(rng.random((80, 4)) * [9, 8, 1, 1], schema=["down", "up", "attic", "age"])
    table = table.with_columns(area=pl.sum_horizontal("down", "up", "attic"))
    table = table.with_columns(y=5 * pl.col("area") + pl.col("age") + rng.normal(size=80))
    result = ob.regress(table, "y", fit_intercept=intercept)
    assert result.notes[0].startswith("'attic' is linearly dependent on 'down', 'up' and 'area'")
    without = ob.regress(table, "y", exclude="attic", fit_intercept=intercept)
    kept = result.coefficients.filter(pl.col("term") != "attic")
    assert_allclose(kept["estimate"], without.coefficients["estimate"])
    assert_frame_equal(result.predict(table), without.predict(table))
    assert result.loo_rmse == pytest.approx(without.loo_rmse)
    assert result.inputs.sort("explains")["column"][-1] == "area"


def test_many_levels_give_the_figures_of_the_dense_matrix():
    rng, n = np.random.default_rng(0), 3000
    shop, year = np.r_[60, rng.integers(60, size=n - 1)], rng.integers(1990, 2020, n)
    y, weights = shop % 7 + year / 10 + rng.normal(size=n) * (1 + shop % 2), 1 + rng.random(n)
    table = pl.DataFrame({"year": year, "shop": [f"s{s:02}" for s in shop], "w": weights, "y": y})
    result = ob.regress(table, "y", weights="w", reference={"shop": "s00"})
    assert result.design.full is not None
    x = np.column_stack([np.ones(n), year, np.eye(61)[shop][:, 1:]])
    theirs = sm.WLS(y, x, weights / weights.mean()).fit()
    assert_allclose(result.coefficients["std_error"], theirs.bse, rtol=1e-7)
    robust = sm.WLS(y[1:], x[1:, :-1], weights[1:]).fit(cov_type="HC3")
    assert_allclose(result.robust_coefficients["std_error"], [*robust.bse, np.nan], rtol=1e-6)
    assert_allclose(
        result.predict(table)["low", "high"], theirs.get_prediction(x).conf_int(obs=True)
    )


def test_a_pickled_model_still_guards_its_single_rows(tmp_path):
    table = pl.concat([PLANS, pl.DataFrame({"plan": ["Chief"], "y": [900]})])
    copy = pickle.loads(pickle.dumps(ob.regress(table, "y")))
    assert copy.predict(table)["prediction"][4] == 900
    with pytest.raises(ob.InputError, match="keep_rows=True"):
        copy.save(tmp_path / "model")


def test_an_unseen_value_is_named_as_it_was_typed(tmp_path):
    (path := tmp_path / "new.csv").write_text("plan,n\nA,1\nNA,2\nB,3\n")
    assert ob.regress(PLANS, "y").predict(path)["reason"][1].startswith("'plan' is 'NA'")


def test_the_notes_on_dependence_lead_with_what_touches_most_rows():
    table = pl.DataFrame(np.random.default_rng(0).random((40, 2)), schema=["a", "y"])
    rare = pl.Series(["odd"] * 2 + ["usual"] * 38)
    table = table.select(rare.alias("p"), rare.alias("q"), "a", "y", b=pl.col("a") * 2)
    assert [note[:3] for note in ob.regress(table, "y").notes] == ["'b'", "'q="]
