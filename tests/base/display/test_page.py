import io
import math

import pytest
from rich.console import Console

from orebody import InputError
from orebody._base.display import page, terminal
from orebody._base.display.view import Column, Plot, Table, View

AWKWARD = "<b>[red]$5 and $6</b><script>document.title='run'</script>"


def _draw(figure):
    figure.subplots().barh([AWKWARD[:20]], [1])


@pytest.fixture
def view():
    rows = [(f"item {i}", float(i)) for i in range(20)] + [(AWKWARD, math.inf)]
    table = Table("Items", [Column("item"), Column("lift")], rows[::-1], "", 100, brief_rows=2)
    return View(AWKWARD, [AWKWARD], [table, Plot("bars", "Bars", _draw)], notes=["\x1b[2J"])


@pytest.fixture
def tab(view, browser, tmp_path):
    page.write_page(view, tmp_path / "report.html")
    tab = browser.new_page(viewport={"width": 375, "height": 700})
    tab.requested = []
    tab.on("request", lambda request: tab.requested.append(request.url))
    tab.goto((tmp_path / "report.html").as_uri())
    yield tab
    tab.close()


def test_a_page_is_offline_fits_a_phone_and_shows_markup_as_text(tab):
    assert tab.requested == [tab.url]
    assert tab.title() == tab.inner_text("h1") == tab.inner_text("td") == AWKWARD
    assert AWKWARD[:20] in tab.text_content("svg")
    assert tab.locator("b").count() == 0
    assert tab.evaluate("document.documentElement.scrollWidth") <= 375


def test_tables_sort_by_value_and_can_be_searched(tab):
    tab.click("th >> text=lift")
    assert tab.locator("td.n").all_inner_texts()[:3] == ["inf", "19", "18"]
    tab.click("th >> text=lift")
    assert tab.locator("td.n").all_inner_texts()[:3] == ["0", "1", "2"]
    tab.fill("input", "ITEM 17")
    assert tab.locator("tbody tr:visible").count() == 1


def test_a_terminal_shows_the_leading_rows_as_typed(view):
    screen = Console(file=io.StringIO(), width=100)
    terminal.print_view(view, screen)
    shown = screen.file.getvalue()
    assert shown.count(AWKWARD) == 3
    assert "item 19" in shown and "item 18" not in shown
    assert "Showing 2 of 100; 98 more" in shown


def test_a_notebook_gets_escaped_text(view):
    html = page.notebook_html(view)
    assert "&lt;b&gt;" in html and "<b>" not in html and "\x1b" not in html


def test_plots_are_found_by_name(view):
    assert page.figure_of(view, None).get_suptitle() == "Bars"
    with pytest.raises(InputError, match="'bars'"):
        page.figure_of(view, "bar")
