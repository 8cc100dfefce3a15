import csv
import gzip
import io
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import orebody as ob
from orebody.association.baskets.files.ragged import split_ragged
from orebody.tables.formats import quoting, text_file
from orebody.tables.formats.delimited import read_delimited
from orebody.tables.options import ReadOptions
from orebody.tables.source import open_table

PLAIN = "item,qty,price\ntea,2,1.5\njam,1,12\nbun,4,0.25\n"
TABLE = {"item": ["tea", "jam", "bun"], "qty": [2, 1, 4], "price": [1.5, 12, 0.25]}


@pytest.mark.parametrize(
    "content",
    [
        *(PLAIN.replace(",", mark) for mark in (";", "\t", "|", ", ")),
        *(PLAIN.replace("\n", end) for end in ("\r\n", "\r", " \n", ",\n", "\n\n", "\n ,,\n")),
        PLAIN.replace("\n", ",\n").replace("price,", "price"),
        PLAIN.rstrip(),
        'qty, item, price\n2, tea, 1.5\n1,"jam", 12\n4, bun, 0.25\n',
        PLAIN + "\u00a0,\u00a0,\n",
        PLAIN + "\x1a",
        "\ufeff" + PLAIN.replace("jam", "\ufeffitem,qty,price\njam"),
        "Shop,North,Leeds\nFrom,May,June\n\n" + PLAIN,
        "\n" * 150 + PLAIN.replace(",", ";"),
        PLAIN.replace("1.5", '"1.5"').replace("\n", "\r\r\n"),
        PLAIN.replace("jam", "item,qty,price\njam"),
        PLAIN.encode("utf-16"),
        gzip.compress(PLAIN[:20].encode(), mtime=0) + gzip.compress(PLAIN[20:].encode(), mtime=0),
        "sep=;\n" + PLAIN.replace(",", ";"),
        "Sales\n" + PLAIN,
        "Sales, spring\n\n" + PLAIN,
        'The 7" report,,\n,,\n' + PLAIN,
        "# Exported: 2024-01-02\n# Source: till\n" + PLAIN,
        "Exported,2024-01-02\nShop,North\n\n" + PLAIN,
        "Goods,Amounts,\n" + PLAIN,
        PLAIN.replace("price\n", "price\n,(units),€\n"),
        PLAIN.replace("price\n", "price\n,-,-\n"),
        PLAIN.replace("price\n", "price\n-,-,-\n"),
        PLAIN.replace("price\n", "price\n----,---,-----\n"),
        "".join(
            f"|{line}|\n" for line in PLAIN.replace("price", "price\n-,:-:,-:").split()
        ).replace(",", "|"),
        PLAIN + "Total,7,13.75\n",
        PLAIN + "\nSource: the till\n",
        "```\n" + PLAIN + "```\n",
        "".join(f",{line}\n" for line in PLAIN.splitlines()),
    ],
)
def test_a_table_reads_the_same_however_it_is_saved(read, content):
    assert read(content) == TABLE


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
def test_regional_exports(read, encoding):
    content = "item;price\r\ncafé;1,50\r\nthé;12,00\r\n".encode(encoding)
    assert read(content) == {"item": ["café", "thé"], "price": [1.5, 12]}


def test_a_late_accent_decides_the_encoding(read):
    lines = "item\n" + "xé\n" * 3 + "tea\n" * 40_000
    assert read(lines + "thé")["item"][-1] == "thé"
    assert read((lines.replace("é", "e") + "thé\n").encode("cp1252"))["item"][-1] == "thé"


def test_named_encoding(read):
    content = "名前\n表\n".encode("cp932")
    assert read(content, encoding="cp932") == {"名前": ["表"]}
    with pytest.raises(ob.InputError, match=r"Line 1 .* not utf-8"):
        read(content, encoding="utf-8")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ('7" nail', '7" nail'),
        ('7" x 9"', '7" x 9"'),
        ('"7"" nail"', '7" nail'),
        ('"7\\" nail"', '7" nail'),
        ('"the "big" one"', 'the "big" one'),
        ('"big" one', '"big" one'),
        (' "salt, coarse" ', "salt, coarse"),
        ('"two\nlines"', "two\nlines"),
    ],
)
def test_quotes_keep_every_row_and_mark(read, typed, meant):
    table = read(f'id,item\n1,{typed}\n2,glue\n3,9" nail\n4,"tape, red"\n')
    assert table == {"id": [1, 2, 3, 4], "item": [meant, "glue", '9" nail', "tape, red"]}


def test_irregular_quotes_are_found_across_blocks(monkeypatch):
    monkeypatch.setattr(quoting, "_BLOCK", 64)
    regular = b'"a,b",c\r\nd,"e""f"\r\n' * 30
    assert quoting.with_regular_quotes(regular, ",") is regular
    assert quoting.with_regular_quotes(regular + b'1",2"', ",") == regular + b'"1""","2"""'


@given(st.lists(st.sampled_from(['"', '""', ",", "\n", "\r\n", "a" * 29, ',"b,\n",'])))
def test_quotes_are_regular_just_when_the_grammar_says_so(pieces):
    text, field = "".join(pieces), r'(?:"(?:[^"]|"")*+"\r?|[^",\n]*+)'
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(quoting, "_BLOCK", 128)
        is_regular = quoting._are_regular(text.encode(), ",")
    assert is_regular == bool(re.fullmatch(rf"{field}(?:[,\n]{field})*", text))


@given(
    st.lists(st.lists(st.text('ab ,;"\n', max_size=5), min_size=2, max_size=2), max_size=6),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_a_csv_writer_wrote_comes_back(rows, separator, style):
    rows = [["x", *row, "y"] for row in [["p", "q"], *rows]]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=style).writerows(rows)
    cells = read_delimited(text.getvalue().encode(), "t", ReadOptions(header=False)).cells
    assert [[cell or "" for cell in row] for row in cells.rows()] == rows


@pytest.mark.parametrize("before", [1, 500])
def test_a_long_line_is_named(read, before):
    with pytest.raises(ob.InputError, match=f"Line {before + 4} .*'2,salt, coarse'"):
        read('id,item\n0,"a\nb"\n' + "1,tea\n" * before + "2,salt, coarse\n3,jam\n")


def test_short_lines_get_gaps(read, saved):
    assert read("a,b,c\n1,2\n3,4,5\n") == {"a": [1, 3], "b": [2, 4], "c": [None, 5]}
    assert "Line 4 has fewer" in open_table(saved("a,b,c\n1,2,3\n4,5,6\n7")).notes[0]
    assert not open_table(saved("a,b,c\n1,2,3\n4,5,")).notes


@pytest.mark.parametrize(
    ("content", "names", "height"),
    [
        ("T,2,8\nI,5,12\n", ["column_1", "column_2", "column_3"], 2),
        ("1.5 2\n 3   4\n", ["column_1", "column_2"], 2),
        ("x,p\ny,q\nx,q\ny,p\n" * 2, ["column_1", "column_2"], 8),
        ("id,1,2\na,5,6\nb,7,8\n", ["id", "1", "2"], 2),
        ("x\n1\n\n2\n\n", ["x"], 3),
        ('a,b\r1,"x\ny"\r2,z\r', ["a", "b"], 2),
        ("k,n\n" + "a,2\n" * 6 + ",12\n", ["k", "n"], 6),
        ("k,n\n" + "a,2\n" * 6 + ",11\n", ["k", "n"], 7),
        ("who,what\nann,tea\n", ["who", "what"], 1),
        ("land,2019,2020\nfr,5,6\nde,7,8\n", ["land", "2019", "2020"], 2),
        ("0,1\n0.5,0.25\n1.5,2\n", ["0", "1"], 2),
        ("101,102\n1,0\n0,1\n", ["101", "102"], 2),
        (",x\n0,5\n1,6\n", ["column_1", "x"], 2),
        (",x,y\na,b,c\nd,e,f\n", ["column_1", "x", "y"], 2),
        ("a,a,a_2\n1,2,3\n", ["a", "a_3", "a_2"], 1),
        ("# of visits,age\n1,2\n", ["# of visits", "age"], 1),
        ("x^2,y\n1,2\n", ["x^2", "y"], 1),
        ("^a$,*\n1,2\n", ["^a$_", "*_"], 1),
        ("a,b\n", ["a", "b"], 0),
        ("price\n1,5\n2,25\n", ["price"], 2),
        ("sex,n\nmale,1\nfemale,2\nTotal,9\n", ["sex", "n"], 3),
    ],
)
def test_header_is_told_from_data(saved, content, names, height):
    table = ob.read_table(saved(content))
    assert (table.columns, table.height) == (names, height)


def test_options_override_the_layout(read):
    assert read("1;2\n3;4\n", header=0) == {"1": [3], "2": [4]}
    assert read("a,b\nc,d\n5,6\n", header=1) == {"c": [5], "d": [6]}
    assert read("a,b\n", header=False) == {"column_1": ["a"], "column_2": ["b"]}
    assert read("a:b\n1:2\n", separator=":") == {"a": [1], "b": [2]}
    with pytest.raises(ob.InputError, match="header=9"):
        read(PLAIN, header=9)


def test_skipped_rows_are_noted_and_lines_still_counted(saved):
    source = open_table(saved('Sales\n\nid,item\n1,"a\nb"\n\n2,c\nTotal,\n'))
    assert len(source.notes) == 3
    assert source.place(1) == "line 7"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b" \n,,\n", "empty"),
        (gzip.compress(PLAIN.encode(), mtime=0)[:-9], "gzip"),
        (b"%PDF-1.7", "PDF"),
        (PLAIN.encode("utf-16-le"), "encoding="),
        (b"PK\x03\x04junk", "workbook"),
        (b"PAR1\x15junk", "Parquet"),
        (b'{"a": 1}\n{"a": \n', "Line 3 .* JSON"),
    ],
)
def test_files_that_are_no_tables(read, content, message):
    with pytest.raises(ob.InputError, match=message):
        read(content)


def test_missing_file_gets_a_suggestion(saved):
    with pytest.raises(ob.InputError, match=r"Did you mean 'orders.csv'"):
        ob.read_table(saved(PLAIN, "orders.csv").with_name("order.csv"))


def test_size_limits(read, monkeypatch):
    monkeypatch.setenv("OREBODY_MEMORY_MB", "1")
    large = b"a,b\n" + b"1,2\n" * 200_000
    with pytest.raises(ob.LimitError, match="holds more than 500 kB"):
        read(large)
    with pytest.raises(ob.LimitError, match="unpacks to more than 500 kB"):
        read(gzip.compress(large, mtime=0))
    monkeypatch.setattr(text_file, "MOST_LINE_BYTES", 100)
    with pytest.raises(ob.LimitError, match="Line 3 "):
        read("a\nb\n" + "c" * 101 + "\nd\n")


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    ("typed", "meant"), [("jam", "jam"), ('7" nail', '7" nail'), ('"a, ""b"""', 'a, "b"')]
)
def test_one_basket_a_line(separator, typed, meant):
    text = "tea|@||\r\n\r\nbun\r\n007| |'=x\r\n\r\n".replace("|", separator).replace("@", typed)
    assert split_ragged(text.encode(), ReadOptions())[0].to_list() == [
        ["tea", meant],
        [],
        ["bun"],
        ["007", "'=x"],
    ]


@pytest.mark.parametrize(
    "above", ["Item 1,Item 2", "Till report\n", "# From: till, north\n# Day 1"]
)
def test_lines_above_the_baskets_are_skipped(above):
    text = f"{above}\na,b\nc,\n".encode()
    baskets, notes = split_ragged(text, ReadOptions())
    assert (baskets.to_list(), len(notes)) == ([["a", "b"], ["c"]], 1)
    assert len(split_ragged(text, ReadOptions(header=False))[0]) > 2


@pytest.mark.parametrize(
    "text", ["I1,I2\nI3\n", "item1,item2\nitem2\n", "rye bread\n\nrye bread\n", ""]
)
def test_first_baskets_are_not_taken_for_titles(text):
    assert len(split_ragged(text.encode(), ReadOptions())[0]) == len(text.splitlines())


def test_a_dash_under_one_name_is_a_gap(read):
    assert read("x\n-\n1\n2\n") == {"x": [None, 1, 2]}
    assert read("sex,n\nm,-\nf,1\nm,2\n")["n"] == [None, 1, 2]


def test_dashes_that_later_rows_hold_too_are_data(read):
    assert read("left,right\n-,-\n+,-\n-,+\n") == {"left": [*"-+-"], "right": [*"--+"]}
    assert read("x,y\n-,-\n1,2\n3,-\n5,6\n")["x"] == [None, 1, 3, 5]


def test_a_markdown_fence_is_no_part_of_any_file(read, saved):
    assert read("```csv\nx\n1\n2\n```\n") == {"x": [1, 2]}
    assert read('```json\r\n{"x": 1}\r\n```') == {"x": [1]}
    assert text_file.read_text(saved("```\n1 2\n3\n```\n")) == b"1 2\n3\n"
    assert open_table(saved(f"~~~\n{PLAIN}~~~\n")).place(0) == "line 3"


def test_a_column_beside_the_baskets_is_pointed_out():
    lines = [b"tea,jam,Remarks", *[b"tea,,checked", b"bun,jam,checked"] * 6]
    assert "'checked'" in split_ragged(b"\n".join(lines), ReadOptions())[1][0]
    assert not split_ragged(b"\n".join([*lines, b"tea", lines[1]]), ReadOptions())[1]


@pytest.mark.parametrize("path", [None, 3, b"t.csv", ["t.csv"], "a\0b.csv", "~no such user/t.csv"])
def test_what_is_no_path_is_refused(path):
    for read in (ob.read_table, text_file.read_text):
        with pytest.raises(ob.InputError):
            read(path)
