import datetime

import numpy as np
import polars as pl
import pytest

import orebody as ob
from orebody._base.display.page import view_of
from orebody._base.display.view import Plot


def test_findings_lead_with_the_strongest_effect_and_name_a_wild_row():
    rng = np.random.default_rng(0)
    table = pl.DataFrame(rng.normal(size=(200, 3)), schema=["idle", "small", "big"])
    table = table.with_columns(y=pl.col("small") - 5 * pl.col("big") + rng.normal(size=200) / 100)
    findings = view_of(ob.regress(table, "y")).findings
    assert findings[2].startswith("For each unit more of big, y is 4.999 lower")
    assert "interval 4.998 to 5.001" in findings[2]
    assert "no clear effect of idle" in findings[4]
    table[17, "big"] = 60
    assert any("row 17" in finding for finding in view_of(ob.regress(table, "y")).findings)


def test_one_input_is_drawn_with_its_line():
    days = [datetime.date(2024, 1, day) for day in range(1, 6)]
    result = ob.regress(pl.DataFrame({"day": days, "y": [2, 4, 5, 4, 5]}), "y")
    names = [section.name for section in view_of(result).sections if isinstance(section, Plot)]
    assert names == ["line", "predicted", "residuals", "qq", "influence"]
    assert result.plot().axes[0].lines[0].get_ydata()[[0, -1]] == pytest.approx([2.8, 5.2])


def test_an_exact_fit_with_markup_in_its_names_is_reported(tmp_path):
    table = pl.DataFrame({"<b>": [1, 2, 3, 4], "$x$": [3, 4, 5, 6], "y": [3, 5, 7, 9]})
    ob.regress(table, "y").report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "fits every row exactly" in page
    assert "&lt;b&gt;" in page
    assert "<b>" not in page


def test_a_million_rows_make_a_small_page(tmp_path):
    table = pl.DataFrame(np.random.default_rng(0).normal(size=(1_000_000, 2)), schema=["x", "y"])
    ob.regress(table, "y").report(tmp_path / "page.html")
    assert (tmp_path / "page.html").stat().st_size < 2e6


def findings_of(table, **options):
    return " ".join(view_of(ob.regress(table, "y", **options)).findings)


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        (pl.col("a") + pl.col("b") ** 2 + pl.col("e"), "the pattern bends along b"),
        (pl.col("a") * 9 + pl.col("e") * (pl.col("a") + 4), "the errors fan out"),
        ((pl.col("a") + pl.col("e")).clip(0), "of the predictions are negative"),
    ],
)
def test_a_fit_that_does_not_suit_says_so_and_names_tuning(y, expected):
    table = pl.DataFrame(np.random.default_rng(0).normal(size=(800, 3)), schema=["a", "b", "e"])
    caution = view_of(ob.regress(table.with_columns(y=y), "y", exclude="e")).findings[1]
    assert expected in caution
    assert "--tune" in caution
    sound = table.with_columns(y=pl.col("a") + pl.col("e"))
    assert "--tune" not in findings_of(sound, exclude="e")
    holes = sound.with_columns(pl.when(pl.int_range(800) % 4 > 0).then("b"))
    assert "25% of the rows were lost" in findings_of(holes, exclude="e")


def test_one_outlier_in_a_level_of_its_own_does_not_lead(data_dir):
    result = ob.regress(data_dir / "jobs" / "AmesHousing.csv.gz", "SalePrice")
    findings = " ".join(view_of(result).findings)
    assert "Overall Qual explains most" in findings
    assert "in turn, Gr Liv Area" in findings
    assert "Roof Matl is" not in findings
    assert dict(result.coefficients["term", "estimate"].rows())["Gr Liv Area"] > 0


def test_effects_are_told_as_ratios_where_they_multiply():
    counts = {"g": [*"aabb"], "y": [1, 0, 1, 0], "n": [20, 80, 50, 50]}
    assert "the odds of y=1 are 4 times as high" in findings_of(pl.DataFrame(counts), weights="n")
    prices = pl.DataFrame({"g": [*"aabb"], "y": [99.0, 101, 148.5, 151.5]})
    assert "y is 50% higher" in findings_of(prices, log="y")


@pytest.mark.parametrize("tune", [False, True])
def test_an_outcome_has_calibration_and_lift_charts(tune):
    table = pl.DataFrame({"x": np.arange(200) % 50, "y": np.arange(200) % 50 > np.arange(200) % 37})
    result = ob.regress(table, "y", tune=tune)
    lift = result.plot("lift").axes[0].lines[1].get_ydata()
    assert (lift[0], lift[-1]) == pytest.approx((1 / table["y"].mean(), 1))
    expected, found = result.plot("calibration").axes[0].lines[1].get_data()
    assert expected.mean() == pytest.approx(found.mean(), abs=0.01)


def test_a_tuned_report_draws_each_effect(tmp_path):
    rng = np.random.default_rng(0)
    x, is_b = rng.uniform(-2, 2, 600), rng.random(600) < 0.5
    y = x**2 + 2 * x * is_b + rng.normal(size=600) / 10
    result = ob.regress(
        pl.DataFrame({"x": x, "g": np.where(is_b, "b", "a"), "y": y}), "y", tune=True
    )
    (curve,) = (axes.lines[0] for axes in result.plot("effects").axes if axes.get_title() == "x")
    grid, drawn = curve.get_data()
    assert drawn == pytest.approx(
        grid**2 + 2 * grid * is_b.mean() - np.mean(x**2 + 2 * x * is_b.mean()), abs=0.1
    )
    result.report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "the interaction x × g" in page
    assert "What each step gained" in page
