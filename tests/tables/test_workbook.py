from datetime import date, datetime, time

import openpyxl
import pytest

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
