import datetime

import numpy as np
import polars as pl
import pytest

import orebody as ob
from orebody.report.page import view_of
from orebody.report.view import Plot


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
