import pytest

import orebody as ob
from orebody.tables.source import open_table

ROWS = [(f"p{n}", 20 + n * 7 % 31, 1.5 * (n * n % 13)) for n in range(14)]
BODY = "".join(f"{who},{age},{score}\n" for who, age, score in ROWS)
NAMES = "who,age,score\n"


def lined(row):
    return "|" + "|".join(f" {cell:<6}" for cell in map(str, row)) + "|\n"


BOXED = "".join(map(lined, ROWS))
HEAD, EDGE = lined(["who", "age", "score"]), "+-------+-------+-------+\n"


@pytest.mark.parametrize(
    "content",
    [
        NAMES + "Your name,How old are you?,Rate us\n" + BODY,
        NAMES + "Name,Age,Score\ntext,integer,float\n" + BODY,
        NAMES + 'Name,Age,Score\n"{""Id"":1}","{""Id"":2}","{""Id"":3}"\n' + BODY,
        NAMES + ",Response,Open-Ended Response\n" + BODY,
        NAMES + ",years,points\n" + BODY,
        NAMES + BODY + "Source: staff survey\n",
        NAMES + BODY + "Source: survey, 2024\n",
        NAMES + BODY + "* provisional,,\n(1) Ages at entry,,\n",
        NAMES + BODY + "Figures are rounded, revised, adjusted, and may change\n",
        NAMES + BODY + "End of report\n",
        NAMES + BODY + "Source: us\nTotal,,117\n",
        NAMES + BODY.replace("p9", f"Page 1 of 2\n\n{NAMES}# moved here\np9") + "Page 2 of 2\n",
        NAMES + "Person,Value,Value\n" + BODY,
        NAMES + BODY + "Exported by:,clerk\n",
        NAMES + BODY + "\n14 rows selected.\n",
        NAMES + BODY + "\nNotes\nAges are at entry\n" + "See the manual\n" * 12,
        NAMES + BODY + "-----,---,-----\nTotal,,117\n=====,===,=====\n",
        "=" * 20 + "\n" + NAMES + "=" * 20 + "\n" + BODY + "=" * 20 + "\n",
        EDGE + HEAD + EDGE + BOXED + EDGE + "14 rows in set (0.00 sec)\n",
        EDGE + HEAD + EDGE + BOXED.replace("\n", "\n" + EDGE),
        "3.5.2024  Staff  1\n" + "-" * 25 + "\n" + HEAD + "|" + "-" * 23 + "|\n" + BOXED,
        (HEAD + EDGE + BOXED).replace("|\n", "\n").replace("\n|", "\n")[1:] + "(14 rows)\n",
        "who age score\n" + BODY.replace(",", " "),
    ],
)
def test_rows_that_are_no_data_are_skipped(saved, content):
    source = open_table(saved(content))
    assert (source.names, source.columns().rows()) == (["who", "age", "score"], ROWS)


@pytest.mark.parametrize(
    ("first", "last"),
    [("q,absent,3\n", ""), ("q,,\n", "r,,\n"), ("q,NA,NA\n", "r,NA,NA\n"), ("", "Mary Ann,4,\n")],
)
def test_thin_rows_are_data(saved, first, last):
    assert open_table(saved(NAMES + first + BODY + last)).height == 14 + bool(first) + bool(last)


def test_a_long_last_row_is_no_remark(read):
    with pytest.raises(ob.InputError, match="Line 16 "):
        read(NAMES + BODY + "Smith, Ann,30,2.5\n")


@pytest.mark.parametrize("gap", ["\t", " ", ";"])
def test_row_names_get_a_column_with_no_name(read, gap):
    table = read(('"age","score"\n' + BODY).replace(",", gap))
    assert list(table) == ["column_1", "age", "score"]
    assert table["age"] == [age for _, age, _ in ROWS]


def test_notes_hold_no_skipped_cell(saved):
    lines = "For Dr Vole\n\n" + NAMES + "Vole's name,Vole's age,Vole's score\n" + BODY
    source = open_table(saved(lines + "q,Vole,Vole 2\nAsk: Dr Vole\n"))
    source.columns()
    assert len(source.notes) == 5
    assert "Vole" not in str([source.notes, [source.format(n).to_json() for n in source.names]])


def test_text_formulas_and_typed_apostrophes(read):
    table = read('code,tag\n="007",\'-a-\'\n="010",\'=b\n="","\'+c\'"\n')
    assert table == {"code": ["007", "010", None], "tag": ["'-a-'", "'=b", "'+c'"]}
