from datetime import UTC, date, datetime, timedelta

import pytest
import xlsxwriter

import orebody as ob
from orebody.tables.source import open_table

NUMBERS = [round(10 + n * 3.7, 1) for n in range(40)]


@pytest.mark.parametrize(
    "suffix", [" b", " p", "p", "*", " (e)", " E", "†", " kg", " ep", "[1]", "¹"]
)
@pytest.mark.parametrize("every", [1, 3, 40])
def test_flags_and_units_leave_numbers(column, suffix, every):
    cells = [f"{x}{suffix * (n % every == 0)}" for n, x in enumerate(NUMBERS)]
    assert column(cells) == NUMBERS


def test_magnitudes_and_padding(column):
    assert column([f"{n}.5k" for n in range(1, 30)] + ["2M"])[-2:] == [29_500, 2e6]
    assert column([*range(10, 60), "09"])[-1] == 9
    assert column([*range(21340, 21390), "02134"])[-1] == "02134"


def test_ticked_choices_stay_text(column):
    for ticks in (["1", "1,3", "2", "2,4"] * 5, ["1,2,3", "2", "1,3"] * 5):
        assert column(ticks) == ticks
    assert column(["1", "1,5", "2", "2,5"] * 5)[:2] == [1, 1.5]


def test_dots_between_tabs_could_be_thousands(column):
    with pytest.raises(ob.InputError, match="decimal="):
        column(["980", "1.240"], "\t")
    assert column(["980", "1.240"], "\t", decimal=",") == [980, 1240]


def test_times_of_every_kind(column, read):
    assert column(["130:30", "2:15"]) == [timedelta(hours=130.5), timedelta(hours=2.25)]
    assert column(["1 days 02:00:00"]) == [timedelta(hours=26)]
    noon = datetime(2023, 6, 1, 12, tzinfo=UTC)
    assert column(["2023-06-01 08:00 AM US/Eastern", "2023-06-01 14:00 CEST"]) == [noon, noon]
    assert read("k,day\na,20240229\n")["day"] == [date(2024, 2, 29)]
    assert read("k,order\na,20240229\n")["order"] == [20240229]


@pytest.mark.parametrize(
    ("first", "second", "gap"),
    [
        ("20231231", "20240101", "1d"),
        ("2024-01-01 09:00:00.000000100", "2024-01-01 09:00:00.000000200", "1s"),
        ("23:50:00", "24:10:00", "20m"),
    ],
)
def test_events_keep_their_order_and_distance(saved, first, second, gap):
    path = saved(f"who,date,step\nann,{second},pay\nann,{first},look\n")
    data = ob.Sequences.from_events(path, "who", "date", "step")
    assert data.count(["look", "pay"], max_gap=gap) == 1


def test_a_sheet_and_its_export_mean_the_same(tmp_path, saved):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx", {"date_1904": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["rate", "running", "day", "mass"])
        values = [0.075, 1.25, date(2024, 5, 25), 1.234]
        for place, pattern in enumerate(["0.0%", "[h]:mm", "dd.mm.yyyy", "0.000"]):
            sheet.write(1, place, values[place], book.add_format({"num_format": pattern}))
    export = open_table(saved("rate;running;day;mass\n7,5%;30:00;25.05.2024;1,234\n"))
    workbook = open_table(tmp_path / "t.xlsx")
    expected = (0.075, timedelta(hours=30), date(2024, 5, 25), 1.234)
    for fitted, applied in [(export, workbook), (workbook, export)]:
        formats = {name: fitted.format(name).to_json() for name in fitted.names}
        assert applied.columns(None, formats).row(0) == expected


def test_an_estimator_warns_and_leaves_out_an_index(saved):
    path = saved("Weights\n,x\n7,1.5\n3,2.5\n9,8.5\n")
    with pytest.warns(ob.OrebodyWarning) as caught:
        assert ob.KMeans(2).fit(path).cluster_centers_.tolist() == [[2], [8.5]]
    assert len(caught) == 2


def test_full_width_characters_match_and_a_full_stop_is_noted(saved):
    path = saved("order,item\n７,tea\n7,jam\n8,ｔｅａ\n8,jam\n9,jam.\n")
    data = ob.Transactions.from_long(path, "order", "item")
    assert len(data.matching(["tea", "jam"])) == 2
    assert any("full stop" in note for note in data.notes)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["'11.7", "'-3.5", "'120.25", "'8"], [11.7, -3.5, 120.25, 8]),
        (["11", "'12", "~13", "14", "15"], [11, 12, 13, 14, 15]),
        (["'007", "'120", "'450"], None),
        (["'98", "'99"], None),
        (['"1,3"', '"2,4"', '"1,3"'], ["1,3", "2,4", "1,3"]),
    ],
)
def test_marks_and_ticks(read, cells, values):
    assert read("k,v\n" + "".join(f"a,{cell}\n" for cell in cells))["v"] == (values or cells)


@pytest.mark.parametrize(
    "cells",
    [
        ["20240131", "20240201", "00000000"],
        ["31.01.2024", "01.02.2024", "00.00.0000"],
        ["2024-01-31", "2024-02-01", "4712-12-31"],
    ],
)
def test_dates_that_stand_for_none(read, cells):
    days = read("date\n" + "\n".join(cells))["date"]
    assert [day and day.isoformat() for day in days] == ["2024-01-31", "2024-02-01", None]


def test_a_zone_named_by_its_hours(read):
    assert read("at\n2024/03/01 10:00:00 AM GMT+1\n")["at"][0].hour == 9
