import json

import dask.array as da
import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import orebody as ob


@pytest.fixture
def houses(tmp_path):
    """One file, and the same rows sorted into a folder of parts that differ as much as they can."""
    rng, n = np.random.default_rng(0), 3000
    area = rng.uniform(30, 200, n).round(1)
    town = np.sort(rng.choice(["Ayr", "ayr ", "Bath", "Cork"], n))
    price = 3 * area + 50 * (town == "Cork") + rng.normal(size=n)
    frame = pl.DataFrame({"id": range(n), "area": area, "town": town, "price": price, "same": 1})
    frame = frame.with_columns(
        area=pl.when(pl.col("id") % 97 > 0).then("area"),
        price=pl.when(pl.col("id") >= 600).then("price"),
        sold=pl.date(2024, 1, 1) + pl.duration(days=pl.col("id") // 10),
    )
    frame.write_csv(tmp_path / "all.csv", date_format="%d/%m/%Y")
    (tmp_path / "parts").mkdir()
    for i, (start, length) in enumerate([(0, 100), (100, 0), (100, 1400), (1500, 1500)]):
        frame.slice(start, length).write_csv(tmp_path / f"parts/{i}.csv", date_format="%d/%m/%Y")
    return tmp_path


def test_a_glob_gives_the_regression_of_the_joined_file(houses, engine):
    options = {"degree": {"area": 2}, "reference": {"town": "cork"}}
    found = ob.regress(houses / "parts/*.csv", "price", **options)
    expected = ob.regress(houses / "all.csv", "price", **options)
    assert found.design == expected.design
    assert found.notes == expected.notes
    assert_frame_equal(found.coefficients, expected.coefficients)
    assert_frame_equal(found.influential.drop("place"), expected.influential.drop("place"))
    row, place = found.influential.select("row", "place").row(0)
    first, name = (100, "2.csv") if row < 1500 else (1500, "3.csv")
    assert place == f"line {row - first + 2:,} of {name}"
    predicted = expected.predict(houses / "all.csv")
    assert_frame_equal(found.predict(houses / "parts/*.csv").to_polars(), predicted)


def test_a_dask_frame_is_fitted_and_predicted_lazily(houses, client):
    frame = ob.read_table(houses / "all.csv")
    lazy = dd.from_pandas(frame.to_pandas(), npartitions=4)
    found, expected = ob.regress(lazy, "price"), ob.regress(frame, "price")
    assert_frame_equal(found.coefficients, expected.coefficients)
    predicted = found.predict(lazy).compute()
    assert predicted.index.tolist() == list(range(3000))
    assert_frame_equal(pl.from_pandas(predicted), expected.predict(frame))


@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz", "out.parquet", "new/part-*.csv"])
def test_the_command_writes_every_row(houses, command, name):
    command("regress", houses / "all.csv", "--target", "price", "--out", houses / "whole.csv")
    ran = command("regress", houses / "parts/*.csv", "--target", "price", "--out", houses / name)
    assert ran.status == 0, ran.err
    files = sorted(houses.glob(name))
    assert len(files) == (4 if "*" in name else 1)
    found = np.concatenate(
        [ob.read_table(file, dates="dmy")["residual"].cast(float) for file in files]
    )
    np.testing.assert_allclose(found, ob.read_table(houses / "whole.csv")["residual"], atol=1e-9)
    assert not list(houses.rglob(".*"))


def test_json_lists_the_rows_of_every_part(houses, command):
    ran = command("regress", houses / "parts/*.csv", "--target", "price", "--json")
    assert [row["id"] for row in json.loads(ran.out)["rows"]] == [*map(str, range(3000))]


@pytest.mark.parametrize("name", ["parts/2.csv", "parts/*.csv", "a*.csv"])
def test_output_spares_inputs_and_strangers(houses, command, name):
    before = {file: file.read_bytes() for file in houses.rglob("*.csv")}
    ran = command("regress", houses / "parts/*.csv", "--target", "price", "--out", houses / name)
    assert ran.status == 2
    assert {file: file.read_bytes() for file in houses.rglob("*.csv")} == before


@pytest.fixture
def problem():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(9000, 5)) + 1e6
    return (
        x,
        x @ np.arange(5.0) + rng.normal(size=9000),
        rng.random(9000) * (np.arange(9000) > 3000),
    )


def test_the_estimator_takes_dask_arrays_however_they_are_cut(problem, engine):
    x, y, weights = problem
    lazy = da.from_array(x, ((2000, 0, 7000), 3))
    found = ob.LinearRegression().fit(lazy, da.from_array(y, 4000), weights)
    expected = ob.LinearRegression().fit(x, y, weights)
    np.testing.assert_allclose(found.coef_, expected.coef_, rtol=1e-10)
    np.testing.assert_allclose(found.std_errors_, expected.std_errors_, rtol=1e-8)
    np.testing.assert_allclose(found.predict(lazy).compute(), expected.predict(x))
    noisier = y + np.cos(np.arange(y.size)).reshape(y.shape)
    score = found.score(lazy, da.from_array(noisier, 4000), weights)
    assert score == pytest.approx(expected.score(x, noisier, weights), rel=1e-10)


def test_a_large_memory_map_is_streamed(problem, tmp_path, small_budget):
    x, y, _ = problem
    np.save(tmp_path / "x.npy", x)
    mapped, expected = np.load(tmp_path / "x.npy", mmap_mode="r"), ob.LinearRegression().fit(x, y)
    found = ob.LinearRegression().fit(mapped, y)
    np.testing.assert_allclose(found.coef_, expected.coef_, rtol=1e-10)
    np.testing.assert_allclose(found.predict(mapped), expected.predict(x))


def test_a_gap_is_named_by_its_row_in_the_whole(problem, engine):
    x, y, _ = problem
    x[7123, 2] = np.nan
    with pytest.raises(ob.InputError, match="NaN at row 7123, column 2"):
        ob.LinearRegression().fit(da.from_array(x, (2000, -1)), y)
