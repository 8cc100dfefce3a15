"""No model or report holds an id or one row's values, unless it is asked to."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import orebody as ob
from orebody._base.archive import read_archive
from orebody.cluster.methods.table import METHODS

TOP_PAY = 987_654.0


@pytest.fixture(scope="module")
def staff():
    rng, side = np.random.default_rng(0), np.arange(200) % 2
    return pl.DataFrame(
        {
            "email": [f"p{n}@clinic.example" for n in range(200)],
            "age": rng.normal(30 + 25 * side, 3).round(4),
            "pay": [*rng.normal(30_000 + 40_000 * side[1:], 2000).round(2), TOP_PAY],
            "diagnosis": [*np.where(side[1:], "asthma", "flu"), "Huntington"],
        }
    )


def numbers_in(state):
    if isinstance(state, dict | list):
        items = state.values() if isinstance(state, dict) else state
        return [number for item in items for number in numbers_in(item)]
    return np.ravel(state).tolist() if isinstance(state, float | np.ndarray) else []


@pytest.mark.parametrize("scale", ["auto", "minmax"])
def test_a_model_holds_no_id_rare_value_or_extreme(staff, scale, tmp_path):
    found = ob.segment(staff, 2, "kmeans", scale=scale)
    found.save(tmp_path / "model")
    state = read_archive(tmp_path / "model")[1]
    assert "@clinic" not in str(state) and "Huntington" not in str(state)
    pay = next(feature for feature in state["preparation"]["numeric"] if feature["name"] == "pay")
    held = [*numbers_in(state), pay["centre"] + 1 / pay["factor"]]
    for extreme in (TOP_PAY, staff["pay"].min(), staff["age"].min(), staff["age"].max()):
        assert not np.isclose(held, extreme, rtol=1e-9).any()
    with pytest.warns(ob.OrebodyWarning, match="pooled with its rare values in 1 row"):
        placed = ob.load(tmp_path / "model").assign(staff)
    assert_frame_equal(placed.drop("note"), found.to_polars().select(placed.columns[:-1]))


def test_example_rows_are_shown_only_on_request(staff, tmp_path):
    found, page = ob.segment(staff, 2), tmp_path / "page.html"
    found.report(page)
    for shown in (page.read_text(), found._repr_html_()):
        assert not any(cell in shown for cell in ("@clinic", "Huntington", "987,654"))
    found.report(page, rows=True)
    assert all(cell in page.read_text() for cell in ("p199@clinic", "Huntington", "987,654"))


def test_a_segment_of_one_row_is_not_profiled_or_saved(staff, tmp_path):
    found = ob.segment(staff, 3, "kmeans", scale="standard")
    assert found.profile.select("size", "pay").row(2) == (1, TOP_PAY)
    found.report(page := tmp_path / "page.html")
    assert "987,654" not in page.read_text() and "a single row" in page.read_text()
    with pytest.raises(ob.InputError, match=r"single row.*keep_rows=True"):
        found.save(tmp_path / "model")
    found.save(tmp_path / "model", keep_rows=True)
    assert ob.load(tmp_path / "model").profile["pay"][2] == TOP_PAY


@pytest.mark.parametrize("method", [name for name in METHODS if METHODS[name].keeps_rows])
def test_a_model_that_needs_fitted_rows_is_refused(staff, method, tmp_path):
    with pytest.raises(ob.InputError, match="keep_rows=True"):
        ob.segment(staff, 2, method).save(tmp_path / "model")
    assert not (tmp_path / "model").exists()


def test_the_page_of_apply_lists_rows_only_on_request(staff, command, tmp_path):
    ob.segment(staff, 2).save(model := tmp_path / "model")
    staff.write_csv(file := tmp_path / "staff.csv")
    page = tmp_path / "page.html"
    assert "high pay" in command("apply", model, file, "--report", page).out
    assert "high pay" not in page.read_text() and "Huntington" not in page.read_text()
    command("apply", model, file, "--report", page, "--example-rows")
    assert "high pay" in page.read_text()


def test_assign_warns_of_skipped_lines_and_matches_the_table_as_read(staff, tmp_path):
    plain = staff.head(100)
    (file := tmp_path / "staff.csv").write_text("Staff list\n\n" + plain.write_csv())
    found = ob.segment(plain, 2)
    with pytest.warns(ob.OrebodyWarning, match="Skipped"):
        assert found.assign(file)["cluster"].to_list() == found.labels.tolist()


def test_title_lines_and_footers_stay_out_of_models_and_reports(staff, tmp_path):
    text = f"Exported by clerk@clinic.example\n\n{staff.write_csv()}\nAsk desk@clinic.example\n"
    (file := tmp_path / "staff.csv").write_text(text)
    found = ob.segment(file)
    found.save(tmp_path / "model")
    found.report(tmp_path / "page.html")
    assert "@clinic" not in str(read_archive(tmp_path / "model")[1])
    assert "@clinic" not in (tmp_path / "page.html").read_text()
    with pytest.raises(ob.InputError, match="input"):
        found.write(file)
    assert file.read_text() == text


@pytest.mark.parametrize("describe", [None, "bonus"])
def test_a_sum_of_one_value_and_zeros_is_rounded(staff, describe, tmp_path):
    table = staff.drop("pay").with_columns(bonus=TOP_PAY * (np.arange(200) == 7))
    found = ob.segment(table, 2, describe=describe)
    found.save(tmp_path / "model")
    held = numbers_in(read_archive(tmp_path / "model")[1])
    assert not np.isclose(held, TOP_PAY, rtol=1e-9).any()
    for model, total in ((found, TOP_PAY), (ob.load(tmp_path / "model"), 990_000)):
        own = model.averages.filter(column="bonus")
        assert (own["mean"] * model.profile["size"]).sum() == pytest.approx(total)
        assert own["overall"][0] * 200 == pytest.approx(total)


@pytest.mark.parametrize("usual", [0.0, 500.0])
def test_the_later_digits_of_a_lone_value_change_nothing_in_a_model(staff, usual, tmp_path):
    held = []
    for pay in (981_234.0, 981_321.0):
        table = staff.drop("pay").with_columns(bonus=np.where(np.arange(200) == 7, pay, usual))
        ob.segment(table, 2, "kmeans").save(tmp_path / "model")
        held.append(numbers_in(read_archive(tmp_path / "model")[1]))
    np.testing.assert_allclose(*held, rtol=1e-9, atol=1e-9)
