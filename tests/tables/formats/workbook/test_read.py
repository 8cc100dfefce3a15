import contextlib
from datetime import date, datetime, time, timedelta

import openpyxl
import pandas as pd
import pytest
import xlsxwriter
import xlwt

import orebody as ob
from orebody.tables.source import open_table


@pytest.fixture
def workbook(tmp_path):
    def save(**sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save


def test_every_kind_of_cell(workbook):
    columns = {
        "code": ["00123", 123, "85123A"],
        "id": ["9007199254740992", None, "9007199254740993"],
        "tiny": [1 / 3, 1e-12, "NA"],
        "day": [date(2024, 4, 3), None, date(1999, 1, 2)],
        "at": [datetime(2024, 4, 3), datetime(2024, 4, 3, 1, 2, 3), None],
        "clock": [time(9, 30), time(0, 0, 5), None],
        "ok": [True, False, None],
        "land": ["NA", "US", "DE"],
    }
    path = workbook(data=[list(columns), *zip(*columns.values(), strict=True)])
    assert ob.read_table(path).to_dict(as_series=False) == columns | {
        "code": ["00123", "123", "85123A"],
        "id": [2**53, None, 2**53 + 1],
        "tiny": [1 / 3, 1e-12, None],
    }


def test_a_late_code_keeps_its_column_text(workbook):
    path = workbook(data=[["code"], *([n] for n in range(1500)), ["85123A"]])
    assert ob.read_table(path)["code"].to_list() == [*map(str, range(1500)), "85123A"]


def test_the_table_is_found_among_sheets_and_titles(workbook):
    table = [[], [None, "Sales"], [], [None, "item", "n"], [None, "tea", 1], [None, "jam", 2]]
    path = workbook(Empty=[], First=[["Exported today"]], Orders=table, More=[["a"], [1]])
    source = open_table(path)
    assert source.original().to_dict(as_series=False) == {"item": ["tea", "jam"], "n": [1, 2]}
    assert "Read sheet 'Orders'" in source.notes[0]
    assert source.place(1) == "row 6"
    for sheet in ("more", 3):
        assert ob.read_table(path, sheet=sheet).columns == ["a"]
    with pytest.raises(ob.InputError, match="Did you mean 'Orders'"):
        ob.read_table(path, sheet="Order")
    with pytest.raises(ob.InputError, match="empty"):
        ob.read_table(path, sheet="Empty")


def test_a_far_off_cell_is_refused_before_it_fills_memory(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(ob.LimitError, match="far from the table"):
        ob.read_table(tmp_path / "far.xlsx")


@contextlib.contextmanager
def sheet_of(path, **settings):
    """A worksheet to fill, and a function from a number format to its style."""
    with xlsxwriter.Workbook(path, settings) as book:
        yield book.add_worksheet(), lambda code: book.add_format({"num_format": code})


ORDERS = [("A1", "tea"), ("A1", "jam"), ("A2", "tea"), (None, "bun")]


def merged_xlsx(path):
    with sheet_of(path) as (sheet, _):
        sheet.merge_range(0, 1, 0, 2, "Spring orders")
        sheet.write_row(2, 1, ["order", "item"])
        sheet.merge_range(3, 1, 4, 1, "A1")
        sheet.write(5, 1, "A2")
        sheet.write_column(3, 2, [item for _, item in ORDERS])


def merged_xls(path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("orders")
    sheet.write_merge(1, 2, 0, 0, "A1")
    sheet.write(0, 0, "order")
    sheet.write(3, 0, "A2")
    for row, item in enumerate(["item", *(item for _, item in ORDERS)]):
        sheet.write(row, 1, item)
    book.save(path)


def merged_ods(path):
    frame = pd.DataFrame(ORDERS, columns=["order", "item"]).fillna(" ")
    frame.set_index(["order", "item"]).assign(n=1).to_excel(path, engine="odf")


@pytest.mark.parametrize("save", [merged_xlsx, merged_xls, merged_ods])
def test_a_merged_cell_belongs_to_each_of_its_rows(tmp_path, save):
    save(path := tmp_path / f"orders.{save.__name__[7:]}")
    source = open_table(path)
    assert source.columns(["order", "item"]).rows() == ORDERS
    assert any("1 merged cell" in note for note in source.notes)


@pytest.mark.parametrize("date_1904", [False, True])
def test_dates_times_and_elapsed_hours_in_both_date_systems(tmp_path, date_1904):
    rows = [
        (date(2024, 4, 3), time(9, 30), timedelta(hours=30.5), timedelta(hours=9.5)),
        (date(1999, 1, 2), time(0, 0, 5), timedelta(hours=-2, seconds=0.25), timedelta()),
    ]
    with sheet_of(tmp_path / "b.xlsx", date_1904=date_1904) as (sheet, style):
        sheet.write_row(0, 0, ["day", "clock", "running", "idle"])
        sheet.write_column(1, 0, [row[0] for row in rows], style("d mmm yy"))
        sheet.write_column(1, 1, [9.5 / 24, 5 / 86_400], style("hh:mm"))
        for column in (2, 3):
            days = [row[column] / timedelta(1) for row in rows]
            sheet.write_column(1, column, days, style("[h]:mm"))
    assert ob.read_table(tmp_path / "b.xlsx").rows() == rows


def test_a_code_keeps_the_zeros_that_its_format_shows(tmp_path):
    with sheet_of(tmp_path / "b.xlsx") as (sheet, style):
        sheet.write_column(0, 1, ["zip", 2134, 10001], style("00000"))
        sheet.write_column(0, 2, ["n", 2134, 1], style("#,##0.00"))
    assert ob.read_table(tmp_path / "b.xlsx").rows() == [("02134", 2134), ("10001", 1)]


@pytest.mark.parametrize("error", ["#SPILL!", "#CALC!", "#N/A", "#PYTHON!"])
def test_an_error_cell_is_a_missing_value(tmp_path, error):
    book = openpyxl.Workbook()
    for row in [["k", "x"], ["a", 1], ["b", error], ["c", 3]]:
        book.active.append(row)
    book.active["B3"].data_type = "e"
    book.save(tmp_path / "b.xlsx")
    assert ob.read_table(tmp_path / "b.xlsx")["x"].to_list() == [1, None, 3]


def test_a_chart_sheet_is_passed_over(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "b.xlsx") as book:
        chart = book.add_chart({"type": "bar"})
        chart.add_series({"values": "=data!$B$2:$B$3"})
        book.add_chartsheet().set_chart(chart)
        book.add_worksheet("data").write_column(0, 1, ["n", 1, 2])
    assert ob.read_table(tmp_path / "b.xlsx")["n"].to_list() == [1, 2]
