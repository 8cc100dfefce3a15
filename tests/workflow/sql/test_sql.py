import functools

import numpy as np
import polars as pl
import pytest
import sqlglot
from polars.testing import assert_frame_equal

import orebody as ob
from orebody.tables.source import open_table
from orebody.workflow import samples

pytestmark = pytest.mark.filterwarnings("ignore::orebody.OrebodyWarning")

SPEND, PLAN = 'spend "net" %', "it's a\\plan"
PLANS = {"Free": "O'Brien\\'); DROP --", "Plus": "Café\nplus"}


def awkward(n, seed):
    table = samples.customers(n, seed)[0].drop("customer_id")
    row = pl.int_range(pl.len())
    return table.with_columns(
        pl.col("plan").replace(PLANS),
        member=pl.col("visits") > 5,
        shop_type=row % 3,
        grade=pl.Series(["low", "mid", "high"]).gather(np.arange(n) % 3),
        seen=pl.col("last_order").cast(pl.Datetime) + pl.duration(hours=row * 7 % 24),
    ).rename({"spend": SPEND, "plan": PLAN})


def damaged(table):
    """With missing values, unseen and respelt categories, extreme numbers and an empty row."""
    rng, row = np.random.default_rng(0), pl.int_range(pl.len())
    respelt = pl.when(row % 7 == 0).then(" " + pl.col(PLAN).str.to_uppercase())
    table = table.with_columns(
        respelt.when(row % 11 == 0).then(pl.lit("new")).otherwise(PLAN).alias(PLAN),
        pl.when(row % 13 == 0).then(pl.lit("")).otherwise("region").alias("region"),
        pl.when(row % 17 == 0).then(9).otherwise("shop_type").alias("shop_type"),
        pl.when(row % 19 == 0).then(pl.col(SPEND) * (row - 100)).otherwise(SPEND).alias(SPEND),
    )
    kept = (pl.Series(rng.random(len(table)) > 0.04) & (row != 5) for _ in table)
    return table.select(
        pl.when(mask).then(name) for mask, name in zip(kept, table.columns, strict=True)
    )


FITTED, NEW = awkward(600, 0), damaged(awkward(300, 1))
SEGMENTATIONS = {
    "kmeans": {"method": "kmeans", "roles": {"grade": ["low", "mid", "high"]}},
    "filled": {"method": "fuzzy", "fill": {"age": 30, "region": "North"}, "scale": "standard"},
    "manhattan": {"method": "kmeans", "metric": "manhattan"},
    "cosine": {"method": "kmeans", "metric": "cosine"},
    "minkowski": {"method": "pam", "metric": "minkowski", "p": 3},
    "gmm": {"method": "gmm"},
    "diagonal": {"method": "gmm", "covariance_type": "diag"},
    "ellipses": {"method": "ellipses"},
    "shapes": {"method": "shapes"},
}
REGRESSIONS = {
    "plain": {"target": "visits", "degree": {"age": 2}},
    "by hand": {
        "target": "visits",
        "log": ["visits", SPEND],
        "fill": "auto",
        "interactions": [(PLAN, "region"), ("age", PLAN), ("age", SPEND)],
    },
    "tuned": {"target": "wait", "tune": True},
    "logistic": {"target": "member", "exclude": ["visits"]},
    "tuned logistic": {"target": "member", "exclude": ["visits"], "tune": True},
}


@functools.cache
def segmentation(name):
    return ob.segment(FITTED, 4, **SEGMENTATIONS[name]).rename({0: 'It\'s "them"\\'})


@functools.cache
def regression(name):
    table = FITTED.with_columns(pl.when(pl.int_range(pl.len()) % 9 > 0).then("region"))
    if name == "tuned":
        curves = (pl.col("seen").dt.hour() / 3.82).sin() + (pl.col("age") / 8).cos() * pl.col(
            "member"
        )
        noise = pl.Series(np.random.default_rng(0).normal(0, 0.1, 600))
        table = table.with_columns(wait=(curves.fill_null(2) + noise).exp())
    return ob.regress(table, **REGRESSIONS[name])


@pytest.mark.parametrize("name", SEGMENTATIONS)
def test_segments_are_the_librarys(name, in_database):
    model = segmentation(name)
    expected = model.assign(NEW).select("cluster", "name")
    assert expected["cluster"].n_unique() > 2
    assert_frame_equal(in_database(model, NEW, keep_rows=True), expected, check_dtypes=False)


def test_places_across_longitude_180_are_the_librarys(in_database):
    east = np.random.default_rng(0).normal(178 + 2 * (np.arange(90) % 3), 0.1)
    table = pl.DataFrame({"lat": east[::-1] % 0.1, "lon": (east + 180) % 360 - 180})
    model = ob.segment(table, 3, "kmeans")
    expected = model.assign(table).select("cluster", "name")
    assert_frame_equal(in_database(model, table), expected, check_dtypes=False)


@pytest.mark.parametrize("name", REGRESSIONS)
def test_predictions_are_the_librarys(name, in_database):
    model = regression(name)
    expected = model.predict(NEW)[:, :1]
    assert expected.to_series().count() > 100
    assert_frame_equal(in_database(model, NEW), expected, rel_tol=1e-7, abs_tol=1e-7)


def test_the_tuned_model_has_every_basis():
    terms = regression("tuned").design.terms
    factors = [factor for term in terms for factor in term.factors]
    assert {factor.basis for factor in factors} >= {"curve", "levels", "missing"}
    assert any(factor.period for factor in factors) and len(factors) > len(terms)


def test_a_row_that_breaks_a_dependence_has_no_prediction(in_database):
    x = np.random.default_rng(0).normal(size=(3, 50))
    table = pl.DataFrame({"a": x[0], "b": x[1], "sum": x[0] + x[1], "y": x[0] + x[2]})
    model, new = ob.regress(table, "y"), table.with_columns(pl.col("sum") + (pl.col("a") > 0))
    assert 0 < model.predict(new)["prediction"].null_count() < 50
    assert_frame_equal(in_database(model, new), model.predict(new)[:, :1])


def test_sentinels_and_a_taken_name(in_database, tmp_path):
    table = FITTED.select(pl.col("age").fill_null(-999), "visits", Name="region")
    table.write_csv(tmp_path / "in.csv")
    model = ob.segment(tmp_path / "in.csv", 3, "kmeans")
    found = in_database(model, table)
    assert found.columns == ["cluster", "name_2"]
    assert found["cluster"].to_list() == model.assign(tmp_path / "in.csv")["cluster"].to_list()


@pytest.mark.parametrize("cell", [{"age": pl.lit("4,5")}, {"last_order": pl.lit("13/14/2024")}])
def test_text_that_is_no_plain_number_or_date_stops_the_query(cell, in_database):
    with pytest.raises(Exception, match=r"4,5|13/14/2024"):
        in_database(regression("plain"), FITTED[:3].with_columns(**cell))


def test_numbers_are_read_from_text_as_the_library_reads_them(in_database):
    table = pl.DataFrame(
        {
            "rate": ["5%", "12.5 %", "-3%", "0%", "7%", "n/a", "9%", "1%"],
            "price": ["$1,200", "($30.50)", "$7", "-$1,234,567.5", " $5", "$6", "$80", "$9"],
            "rent": ["1.234,5", "12,5", "1.200", "7", "0,25", "3", "", "2.000.000"],
            "y": [1.0, 4, 2, 8, 5, 7, 3, 6],
        }
    )
    model = ob.regress(table, "y")
    expected = model.predict(table)[:, :1]
    assert model.terms[1:] == ["rate", "price", "rent"] and expected.to_series().count() == 6
    assert_frame_equal(in_database(model, table), expected, rel_tol=1e-7)
    assert_frame_equal(in_database(model, open_table(table).columns()), expected, rel_tol=1e-7)


def test_a_level_of_one_row_is_written_only_with_leave():
    model = ob.regress(pl.DataFrame({"plan": [*"AABB", "chief"], "y": [1, 3, 10, 12, 900]}), "y")
    assert "chief" not in model.to_sql("t")
    assert "chief" in model.to_sql("t", keep_rows=True)


def test_more_sql_than_a_warehouse_takes_is_refused():
    levels = [f"{n % 40} {'very ' * 6000}long" for n in range(120)]
    model = ob.regress(pl.DataFrame({"kind": levels, "y": range(120)}), "y", ["kind"])
    with pytest.raises(ob.LimitError, match="bigquery takes at most 1,024,000"):
        model.to_sql("t", "bigquery")


@pytest.mark.parametrize("dialect", ["postgres", "sqlite", "duckdb", "snowflake", "bigquery"])
def test_every_dialect_is_one_select_in_which_names_stay_text(dialect):
    for model in (segmentation("kmeans"), regression("plain")):
        (tree,) = sqlglot.parse(model.to_sql(["shop", "a b"], dialect), dialect)
        assert isinstance(tree, sqlglot.exp.Select)
        steps = {step.alias for step in tree.find_all(sqlglot.exp.CTE)}
        tables = [(t.db, t.name) for t in tree.find_all(sqlglot.exp.Table) if t.name not in steps]
        assert tables == [("shop", "a b")]
        assert {SPEND, PLAN} <= {column.name for column in tree.find_all(sqlglot.exp.Column)}
        texts = {literal.name for literal in tree.find_all(sqlglot.exp.Literal)}
        assert {label.lower() for label in PLANS.values()} <= texts


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "dbscan", "k": "auto"}, "by dbscan"),
        ({"method": "agnes"}, "by agnes"),
        ({"method": "pam", "metric": "gower"}, "gower metric"),
        ({"method": "pam"}, "keep_rows=True"),
        ({"method": "kmeans", "columns": ["age", "clock"]}, "column 'clock'"),
    ],
)
def test_what_sql_cannot_express_is_refused_by_name(options, cause):
    table = FITTED[:200].select("age", SPEND, clock=pl.col("seen").dt.time())
    with pytest.raises(ob.InputError, match=cause):
        ob.segment(table, **{"k": 3, "columns": ["age", SPEND]} | options).to_sql("t")


def test_the_command_prints_or_writes_the_sql(command, tmp_path):
    regression("plain").save(saved := tmp_path / "model.orebody")
    sql = regression("plain").to_sql("shop.customers", "duckdb") + ";\n"
    arguments = "sql", saved, "--table", "shop.customers", "--dialect", "duckdb"
    assert command(*arguments).out == sql
    assert command(*arguments, "--out", tmp_path / "a.sql").status == 0
    assert (tmp_path / "a.sql").read_text(encoding="utf-8") == sql
    (tmp_path / "a.csv").write_text("x\n1\n")
    assert "overwrite" in command(*arguments, "--out", tmp_path / "a.csv").err
    ob.association_rules([["a", "b"]] * 3, 0.5).save(saved)
    assert "'rules'" in command(*arguments).err
