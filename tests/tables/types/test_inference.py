import json
from datetime import UTC, date, datetime, time, timedelta

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import orebody as ob
from orebody.tables.notes import with_quote
from orebody.tables.source import open_table
from orebody.tables.types.column_format import ColumnFormat, Context
from orebody.tables.types.inference import decide_format
from orebody.tables.types.missing import are_markers, is_marker


@pytest.mark.parametrize(
    "cells",
    [
        ["00123", "123"],
        [*map(str, range(1500)), "85123A"],
        ["82494L", "82495L"],
        ["12E3", "45"],
        ["+441632960123", "+441632960124"],
        ["12345678901234567890123", "1"],
        ["9007199254740993", "1.5"],
        ["1.2.10", "1.3.11"],
        ["$5", "€6"],
        ["5%", "0.5"],
        ["US", "NA", "DE"],
        ["Nan", "Inf"],
        ["2024-02-28", "2024-02-30"],
    ],
)
def test_codes_and_words_stay_as_written(column, cells):
    assert column(cells) == cells


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "NA", "", " ", "#DIV/0!", "-", "3"], [1, None, None, None, None, None, 3]),
        (["9007199254740992", "", "9007199254740993"], [2**53, None, 2**53 + 1]),
        (["1"] * 2000 + ["1.5"], [1.0] * 2000 + [1.5]),
        (["1e3", "NaN", "-inf", "2.5E-1"], [1000.0, None, float("-inf"), 0.25]),
        (["$1,234.50", "($20)", "-$3", "$-4", "7"], [1234.5, -20.0, -3.0, -4.0, 7.0]),
        (["1.234,5 €", "−2,25 €", "3- €"], [1234.5, -2.25, -3.0]),
        (["1\u00a0234,5", "12"], [1234.5, 12.0]),
        (["1'234.5", "Rs. 1,23,456.5"], [1234.5, 123456.5]),
        (["1,234,567", "1,234"], [1234567, 1234]),
        (["1.234.567", "1.234"], [1234567, 1234]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["1,5E+03", "2"], [1500.0, 2.0]),
        ([" $ 1.50 ", " $ -   ", " $ (2.00)"], [1.5, 0.0, -2.0]),
        (["12%", "7.5 %"], [0.12, 0.075]),
        (["12 kg", "3kg", " 4 "], [12, 3, 4]),
        (["１２", "3"], [12, 3]),
        (["TRUE", "false", "NA"], [True, False, None]),
    ],
)
def test_numbers_as_people_type_them(column, cells, values):
    found = column(cells)
    assert found == values
    assert list(map(type, found)) == list(map(type, values))


@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=1),
    st.sampled_from([",.", ".,", " ,", "'."]),
    st.sampled_from(["{}", "${}", "{} €"]),
)
def test_formatted_amounts_come_back(cents, marks, form):
    spelt = [f"{c / 100:,.2f}".translate(str.maketrans(",.", marks)) for c in cents]
    typed = decide_format(pl.Series(map(form.format, spelt)), Context())
    assert typed.values.to_list() == [c / 100 for c in cents]


def test_a_mark_that_could_be_either(read, column):
    assert column(["1.234", "12"]) == [1.234, 12]
    assert column(["1,234", "12"]) == [1234, 12]
    assert read("a;b\n1.234;2,5\n")["a"] == [1234]
    assert read("a;b\n1.234;2.5\n")["a"] == [1.234]
    assert column(["1.234", "12"], ";", decimal=",") == [1234, 12]
    with pytest.raises(ob.InputError, match=r"'x'.*'1.234' \(line 2\).*decimal="):
        column(["1.234", "12"], ";")
    with pytest.raises(ob.InputError, match=r"'1.5' \(line 2\).*'2,5' \(line 3\)"):
        column(["1.5", "2,5"])


def test_na_in_text_is_a_gap_only_where_the_file_says_so(read):
    table = read("sex,land,mass\nmale,US,1\nNA,NA,NA\nfemale,DE,3\n")
    assert table["sex"] == ["male", None, "female"]
    assert table["land"] == ["US", "NA", "DE"]
    assert read("sex,mass\nmale,1\nNA,2\n")["sex"] == ["male", "NA"]


def test_a_stray_word_among_numbers_is_named(saved):
    source = open_table(saved("k,x\n" + "a,1\n" * 9 + "a,about 2\n"))
    assert source.column("x").dtype == pl.String
    assert "line 11" in source.notes[0]
    assert "about 2" not in source.notes[0]
    assert "about 2" in with_quote(source.notes[0])
    with pytest.raises(ob.InputError, match=r"'x' holds 'about 2' \(line 11\)"):
        source.as_numbers("x")


@pytest.mark.parametrize(
    "pattern",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%d/%m/%y"),
        *("{m}/{d}/%Y", "{d}. {m}. %Y", "{d} %b %Y", "%d-%b-%y", "%B {d}, %Y", "%d%b%Y"),
        *("%a, %d %B %Y", " %Y-%m-%d "),
    ],
)
@pytest.mark.parametrize("clock", ["", " %H:%M", "T%H:%M:%S.%f", " %I:%M:%S %p"])
@pytest.mark.parametrize("case", [str.upper, str.lower])
def test_dates_in_any_spelling(column, pattern, clock, case):
    moments = [datetime(2024, 4, 3, 0, 5), datetime(2024, 5, 25, 13, 0), datetime(1999, 12, 9, 12)]
    cells = [case(x.strftime((pattern + clock).format(d=x.day, m=x.month))) for x in moments]
    expected = moments if clock else [moment.date() for moment in moments]
    assert column(["", *cells, "n/a"]) == [None, *expected, None]


def test_one_order_for_the_whole_column(column):
    first, *_, last = column(["03/04/2024"] * 1001 + ["25/04/2024"])
    assert last - first == timedelta(22)
    assert column(["3rd Sept 2024", "2024-09-04", "25/9/24"]) == [
        date(2024, 9, day) for day in (3, 4, 25)
    ]
    assert column(["01/01/2024"]) == [date(2024, 1, 1)]
    with pytest.raises(ob.InputError, match=r"'x'.*'25/04/2024' \(line 2\).*'04/25/2024' \(line 3"):
        column(["25/04/2024", "04/25/2024"])


def test_dates_that_read_both_ways_matter_only_when_used(saved, column):
    source = open_table(saved("when,n\n03/04/2024,1\n05/06/2024,2\n"))
    assert source.column("n").to_list() == [1, 2]
    with pytest.raises(ob.InputError, match=r"'when'.*dates='dmy' or dates='mdy'"):
        source.column("when")
    assert column(["03/04/2024"], dates="mdy") == [date(2024, 3, 4)]
    assert column(["24-04-03"], dates="ymd") == [date(2024, 4, 3)]
    with pytest.raises(ob.InputError, match="year first"):
        column(["24-04-25"])
    with pytest.raises(ob.InputError, match="under dates='mdy'"):
        column(["25/04/2024"], dates="mdy")


def test_zones_and_times_of_day(column):
    cells = ["2024-03-31T01:30+01:00", "2024-03-31T03:15+0200", "2024-03-31 01:20:00Z"]
    cells += ["2024-03-31 06:55:00.5 +05:30", "2024-03-31 03:30:00+02", "2024-03-31 01:35:00 UTC"]
    start = datetime(2024, 3, 31, 0, 30, tzinfo=UTC)
    seconds = [(moment - start).total_seconds() for moment in column(cells)]
    assert seconds == [0, 45 * 60, 50 * 60, 55 * 60 + 0.5, 60 * 60, 65 * 60]
    assert column(["09:58:11", "1:05 PM"]) == [time(9, 58, 11), time(13, 5)]
    with pytest.raises(ob.InputError, match="time zone"):
        column(["2024-03-31T01:30Z", "2024-03-31T01:30"])


def test_named_types(column):
    assert column(["1", "2"], types={"X": str}) == ["1", "2"]
    assert column(["007", "2.0"], types={"x": "integer"}) == [7, 2]
    assert column(["20240403"], types={"x": pl.Date}) == [date(2024, 4, 3)]
    assert column(["45385", ""], types={"x": "date"}) == [date(2024, 4, 3), None]
    assert column(["45385.75"], types={"x": "datetime"}) == [datetime(2024, 4, 3, 18)]
    assert column(["yes", "N"], types={"x": bool}) == [True, False]
    with pytest.raises(ob.InputError, match=r"'1.5' \(line 2\)"):
        column(["1.5"], types={"x": int})
    with pytest.raises(ob.InputError, match="Did you mean 'text'"):
        column(["1"], types={"x": "txet"})


@pytest.fixture
def formats(saved):
    source = open_table(saved("zip;paid;when;n\n01234;1.234,50 €;25/04/2024;1\n"))
    return json.loads(json.dumps({name: source.format(name).to_json() for name in source.names}))


def test_one_row_is_read_as_the_first_file_was(saved, formats):
    row = open_table(saved("zip;paid;when;n\n12345;2.500;03/04/2024;1\n")).columns(None, formats)
    assert row.row(0) == ("12345", 2500.0, date(2024, 4, 3), 1)
    empty = open_table(saved("zip;paid;when;n\n1;;NA;\n")).columns(None, formats)
    assert empty.dtypes == row.dtypes


def test_a_file_that_shows_another_convention_is_not_misread(saved, formats):
    def row(content):
        return open_table(saved(content)).columns(None, formats).row(0)

    assert row("paid,when,n\n2.500,04/25/2024,1.5\n") == (2.5, date(2024, 4, 25), 1.5)
    for content, option in [
        ("paid,n\n2.500,1\n", "decimal="),
        ("when,other\n03/04/2024,04/25/2024\n", "dates="),
        ("paid,n\n$2,1\n", "not in €"),
    ]:
        with pytest.raises(ob.InputError, match=option):
            row(content)


def test_frames_of_other_types_take_a_saved_format(formats):
    frame = pl.DataFrame({"zip": [12345.0], "paid": [2.125], "when": ["03/04/2024"], "n": ["7"]})
    assert open_table(frame).columns(None, formats).row(0) == ("12345", 2.125, date(2024, 4, 3), 7)
    with pytest.raises(ob.InputError, match="not a date"):
        open_table(frame).column("paid", formats["when"])
    with pytest.raises(ob.InputError, match="not the format"):
        ColumnFormat.from_json({"type": "money"})


@pytest.mark.parametrize(
    "name", ["date", "InvoiceDate", "ORDER_DATE", "Date of sale", "orderdate", "Dt_Sale"]
)
def test_day_numbers_under_the_name_of_a_date_are_dates(read, name):
    assert read(f"k,{name}\na,45385\nb,\n")[name] == [date(2024, 4, 3), None]
    assert read(f"k;{name}\na;45385,75\n")[name] == [datetime(2024, 4, 3, 18)]


@pytest.mark.parametrize(
    ("name", "number", "is_noted"),
    [
        ("joined", 45385, True),
        ("birth_date", 25000, True),
        ("date", 2024, False),
        ("salary", 45385, False),
        ("sales_to_date", 45385, False),
        ("SalesToDate", 45385, False),
        ("candidate", 45385, False),
        ("MANDATE", 45385, False),
    ],
)
def test_numbers_that_need_not_be_dates_stay(saved, name, number, is_noted):
    source = open_table(saved(f"k,{name}\na,{number}\n"))
    assert source.column(name).to_list() == [number]
    assert any("day numbers" in note for note in source.notes) == is_noted


def test_one_cell_is_a_gap_just_when_it_is_one_in_a_column():
    cells = [*map(chr, range(0x3100))]
    assert list(map(is_marker, cells)) == are_markers(pl.Series(cells)).to_list()


@pytest.mark.parametrize("code", ["00", "-007", " 0012", "+44 12345678"])
def test_one_code_among_many_small_numbers_is_found(column, code):
    numbers = ["0.5", "-0.25", "-3.5", "0"] * 100
    assert column(numbers) == list(map(float, numbers))
    assert column([*numbers, code])[-1] == code
