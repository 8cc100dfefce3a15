import datetime
import json
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import orebody as ob
from orebody.workflow import samples
from tests.distributed.parted import write_parts

FITTED, FRESH = (samples.customers(1500, seed)[0] for seed in (0, 1))
HALF = pl.int_range(pl.len()) % 2 == 0
FORMAT_1 = Path(__file__).parents[2] / "fixtures" / "models" / "1"


@pytest.fixture(scope="module", params=["segmentation", "regression"])
def model(request, tmp_path_factory):
    """Saved and opened again."""
    is_regression = request.param == "regression"
    fitted = ob.regress(FITTED, "visits") if is_regression else ob.segment(FITTED, 4, "kmeans")
    fitted.save(path := tmp_path_factory.mktemp("models") / "model.orebody")
    assert repr(fitted.check(FRESH[:500].drop("age"))) == repr(
        ob.load(path).check(FRESH[:500].drop("age"))
    )
    return ob.load(path)


def problems(check):
    return {row[:2] for row in check.to_polars().rows() if row[0] != "cluster"}


def answers(model, table):
    return (model.assign if isinstance(model, ob.Segmentation) else model.predict)(table)


@pytest.mark.parametrize("n", [0, 1, 12, 300, 20_000])
def test_fresh_rows_of_the_same_population_raise_no_alarm(model, n):
    for seed in (2, 3, 4):
        check = model.check(samples.customers(max(n, 1), seed)[0][:n])
        assert check.ok and check.to_polars().shape == (0, 3)


@pytest.mark.parametrize(
    ("change", "column", "problem", "words"),
    [
        (pl.when(HALF).then("age"), "age", "missing", "missing in 5"),
        (pl.col("spend") * 100, "spend", "scale", "times as large"),
        (pl.col("spend") / 1000, "spend", "scale", "times as small"),
        (
            pl.when(pl.col("customer_id") % 50 > 0).then("age").otherwise(250),
            "age",
            "range",
            "30 rows",
        ),
        (pl.when(HALF).then("spend").otherwise(0), "spend", "values", "0 in 50%"),
        (pl.col("age") - 6, "age", "values", "are below"),
        (41 + (pl.col("age") - 40) * 0.6, "age", "values", "are below"),
        (pl.col("plan").replace("Plus", "Pro"), "plan", "categories", "does not know"),
        (pl.col("plan").replace("Plus", "Free"), "plan", "categories", "'Plus' is 0%"),
        (pl.col("last_order") + datetime.timedelta(30), "last_order", "dates", "fixed days"),
        (pl.lit(None, float), "spend", "empty", "all 1,500 rows"),
        (pl.lit(np.nan), "spend", "empty", "all 1,500 rows"),
        (pl.lit(""), "plan", "empty", "all 1,500 rows"),
        (pl.col("plan"), "age", "unreadable", "not a number"),
    ],
)
def test_each_kind_of_change_is_named_with_its_column(model, change, column, problem, words):
    check = model.check(FRESH.with_columns(change.alias(column)))
    assert not check.ok and (column, problem) in problems(check)
    assert {name for name, _ in problems(check)} == {column} and words in repr(check)


def test_a_slight_drift_of_crowded_values_is_no_problem():
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"x": rng.choice([10, 55], 900) + rng.random(900), "y": rng.random(900)})
    assert ob.regress(table, "y").check(table.with_columns(pl.col("x") + 1)).ok


def test_the_lapsed_segment_drains_as_fixed_dates_move_on():
    model = ob.segment(FITTED, 2, "kmeans", columns=["last_order"]).rename(["Recent", "Lapsed"])
    later = FRESH.with_columns(pl.col("last_order") + datetime.timedelta(365))
    found = model.check(later).to_polars()
    assert found["problem"].to_list() == ["dates", "size", "size"]
    assert found["detail"].str.starts_with("'Lapsed' holds 0.").any()


def test_an_empty_column_is_an_error_unless_chance_explains_it(model):
    blank = FRESH.with_columns(spend=pl.lit(None, float))
    with pytest.raises(ob.InputError, match="'spend', which is empty in all 1,500 rows"):
        answers(model, blank)
    assert answers(model, blank[:3]).height == 3


def test_a_column_that_was_mostly_missing_may_be_empty_in_a_few_dozen_rows():
    sparse = FITTED.with_columns(pl.when(pl.col("customer_id") % 5 == 0).then("age"))
    model, blank = ob.segment(sparse, 3, "kmeans"), FRESH.with_columns(age=pl.lit(None, float))
    assert model.assign(blank[:40]).height == 40
    with pytest.raises(ob.InputError, match="'age'"):
        model.assign(blank[:100])


def test_parts_give_the_same_check_and_the_same_error(model, tmp_path):
    changed = FRESH.with_columns(pl.when(pl.int_range(pl.len()) > 700).then(pl.col("spend") * 50))
    whole, parts = write_parts(changed, tmp_path)
    assert problems(model.check(parts)) == {("spend", "missing"), ("spend", "scale")}
    assert model.check(parts).to_polars().equals(model.check(whole).to_polars())
    assert answers(model, parts).height == 1500
    with pytest.raises(ob.InputError, match="'age', which is empty"):
        answers(model, write_parts(FRESH.with_columns(age=None), tmp_path)[1])


def test_a_fit_in_parts_has_the_same_baseline(tmp_path, engine):
    whole, parts = (ob.regress(path, "visits") for path in write_parts(FITTED, tmp_path))
    np.testing.assert_equal(whole.baseline, parts.baseline)
    assert parts.check(write_parts(FRESH, tmp_path)[1]).ok


def test_the_baseline_holds_no_value_of_a_row():
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"pay": rng.lognormal(11, 1, 200).round(), "y": rng.random(200)})
    table = table.with_columns(bonus=pl.when(pl.int_range(200) == 7).then(4321.0).otherwise(0))
    pay, bonus = ob.regress(table, "y").baseline.summaries
    assert len(pay.edges) and not {*pay.edges, pay.mean} & {*table["pay"]}
    assert not len(bonus.edges) and np.isnan(bonus.mean)


def test_a_damaged_baseline_is_refused(model, tmp_path):
    model.save(tmp_path / "good.orebody")
    with (
        zipfile.ZipFile(tmp_path / "good.orebody") as good,
        zipfile.ZipFile(tmp_path / "bad.orebody", "w") as bad,
    ):
        document = json.loads(good.read("model.json"))
        document["state"]["baseline"]["n_edges"][0] += 1
        for name in good.namelist():
            bad.writestr(name, json.dumps(document) if name == "model.json" else good.read(name))
    with pytest.raises(ob.InputError, match="damaged"):
        ob.load(tmp_path / "bad.orebody")


@pytest.mark.parametrize("name", ["kmeans", "regression"])
def test_format_1_checks_what_it_can_and_says_what_it_cannot(name):
    model = ob.load(next(FORMAT_1.rglob(f"{name}.orebody")))
    check = model.check(FRESH[:100])
    assert check.ok and "cannot be checked" in check.notes[0]
    assert problems(model.check(FRESH.with_columns(plan=pl.lit("Pro")))) == {("plan", "categories")}


def test_apply_prints_the_check_and_strict_exits_3(model, command, tmp_path):
    model.save(saved := tmp_path / "model.orebody")
    FRESH.write_csv(fresh := tmp_path / "fresh.csv")
    FRESH.with_columns(pl.col("spend") * 100).write_csv(cents := tmp_path / "cents.csv")
    FRESH.with_columns(spend=None).write_csv(blank := tmp_path / "blank.csv")
    quiet, told = command("apply", saved, fresh, "--strict"), command("apply", saved, cents)
    assert quiet.status == told.status == 0
    assert "no problem" in quiet.out and "unit" in told.out
    strict = command("apply", saved, cents, "--strict", "--json")
    assert strict.status == 3
    assert json.loads(strict.out)["summary"]["check"]["problems"][0]["column"] == "spend"
    broken = command("apply", saved, blank, "--out", tmp_path / "out.csv")
    assert broken.status == 2 and "'spend'" in broken.err and not (tmp_path / "out.csv").exists()
