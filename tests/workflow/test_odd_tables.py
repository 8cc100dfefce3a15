"""Tables at the edges of what their types allow, through every job that takes a raw table."""

import datetime
import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import matplotlib
import numpy as np
import polars as pl
import pytest

import orebody as ob
from orebody._base.archive import read_archive, write_archive
from orebody.tables.write import write_table

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

N = 120
NOISE = np.random.default_rng(0).normal(size=(3, N))
ENDLESS = pl.Series([2**63 - 1, 1 - 2**63, *range(0, (N - 2) * 10**11, 10**11)]).cast(pl.Datetime)
ODD = {
    "far from zero": 1e15 + np.arange(N) % 3,
    "largest": NOISE[2] * 1e139,
    "smallest": NOISE[2] * 1e-139,
    "every size": np.logspace(-300, 139, N),
    "the calendar's ends": [datetime.datetime.min, datetime.datetime.max] * (N // 2),
    "infinite times": ENDLESS,
    "far dates": pl.Series((NOISE[2] * 2e6).astype(np.int32)).cast(pl.Date),
}


def table_with(column):
    return pl.DataFrame({"odd": column, "x": NOISE[0], "y": NOISE[0] + NOISE[1]})


@pytest.mark.parametrize("name", ODD)
def test_extreme_values_are_fitted_shown_and_saved(name, tmp_path):
    table = table_with(ODD[name])
    segments, line = ob.segment(table, k=2), ob.regress(table, target="y")
    for result in (segments, line):
        assert "odd" in result._repr_html_()
        result.save(tmp_path / result.view_name)
    assigned = ob.load(tmp_path / "segmentation").assign(table)
    assert assigned["cluster"].to_list() == segments.labels.tolist()
    assert ob.load(tmp_path / "regression").predict(table).equals(line.predict(table))


@pytest.mark.parametrize("size", [1e300, 1e-310])
def test_values_whose_squares_do_not_fit_are_refused_by_name(size):
    table = table_with(NOISE[2] * size)
    for job in (ob.segment, lambda t: ob.regress(t, "y"), lambda t: ob.regress(t, "odd")):
        with pytest.raises(ob.InputError, match=r"'odd'.*Rescale"):
            job(table)


@pytest.mark.parametrize("ending", ["csv", "jsonl", "xlsx"])
def test_dates_off_the_calendar_are_gaps_and_are_written_as_stored(tmp_path, ending):
    line = ob.regress(table_with(ENDLESS), target="y")
    assert line.n_dropped == 2 and any("years 1 to 9999" in note for note in line.notes)
    write_table(table_with(ENDLESS), path := tmp_path / f"out.{ending}")
    written = ob.read_table(path, types={"odd": "text"})["odd"]
    assert written[0] == str(2**63 - 1) and written[2].startswith("1970-01-01")


@pytest.mark.parametrize("name", ["*", "^x.*$"])
def test_a_name_that_looks_like_a_pattern_means_its_own_column(name):
    table = pl.DataFrame({"x": NOISE[0], name: NOISE[0] + NOISE[1]})
    expected = ob.regress(table_with(NOISE[2]), target="y", columns=["x"])
    assert ob.regress(table, target=name).r_squared == expected.r_squared


def test_reports_from_several_threads_agree_and_restore_matplotlib(tmp_path):
    line, settings = ob.regress(table_with(NOISE[2]), target="y"), matplotlib.rcParams.copy()
    pages = [tmp_path / f"{index}.html" for index in range(3)]
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(line.report, pages))
    assert len({page.read_text(encoding="utf-8") for page in pages}) == 1
    assert matplotlib.rcParams.copy() == settings


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_refuses_a_table_instead_of_hanging():
    ob.regress(columns := {"x": NOISE[0], "y": NOISE[1]}, target="y")
    forking = multiprocessing.get_context("fork")
    with forking.Pool(1) as child, pytest.raises(ob.LimitError, match="spawn"):
        child.apply_async(ob.regress, (columns, "y")).get(120)


@pytest.mark.parametrize("listed_in", ["numeric", "decisions"])
def test_a_saved_segmentation_whose_columns_disagree_is_refused(tmp_path, listed_in):
    ob.segment(table_with(NOISE[2]), k=2).save(path := tmp_path / "model")
    kind, state, _ = read_archive(path)
    state["preparation"][listed_in][0]["name" if listed_in == "numeric" else "column"] = {}
    write_archive(path, kind, state)
    with pytest.raises(ob.InputError, match="damaged"):
        ob.load(path)


@pytest.mark.parametrize(("name", "factor"), [("residual_norms", np.nan), ("spreads", [1, 0, 1])])
def test_a_saved_regression_with_impossible_numbers_is_refused(tmp_path, name, factor):
    ob.regress({"x": NOISE[0], "y": NOISE[1]}, target="y").save(path := tmp_path / "model")
    kind, state, _ = read_archive(path)
    state["fit"][name] *= factor
    write_archive(path, kind, state)
    with pytest.raises(ob.InputError, match="damaged"):
        ob.load(path)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("constant", [0.0, 3.0])
def test_a_regression_with_a_constant_input_can_be_loaded(tmp_path, fit_intercept, constant):
    table = table_with(np.full(N, constant))
    line = ob.regress(table, "y", columns=["odd", "x"], fit_intercept=fit_intercept)
    line.save(tmp_path / "model")
    assert ob.load(tmp_path / "model").inputs.equals(line.inputs)
