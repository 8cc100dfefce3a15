"""Damaged and senseless files may be refused, but only with the library's own errors."""

import contextlib
import random

import polars as pl
import pytest

import orebody as ob
from orebody.association.baskets.files.ragged import split_ragged
from orebody.columns.likely_columns import likely_columns
from orebody.tables.formats.text_file import read_text
from orebody.tables.options import TYPES, ReadOptions
from orebody.tables.source import open_table
from orebody.tables.types.column_format import ColumnFormat
from orebody.tables.write import ENDINGS, write_table

PIECES = [
    *',,,;;\t|""\n\n\n\r  \0\'=-+.$%()#\\/:',
    *("\r\n", "\u00a0", "\ufeff", "é", "²", "٣", "１", "sep=;", "Total", "NA", "inf", "true", "a"),
    *("0", "1", "23", "1,5", "1.234", "9" * 20, "1e999", "kg", "{", "}", "[", '{"a":', "x^"),
    *("03/04/2024", "25/04/24", "2024-02-29", "0000-01-01", "T", "12:30", "23:59:60", "Z", "+01"),
    *("pm", "3 May 2024", "Mon "),
]
OPTIONS = [{}, {}, {}, {"header": False}, {"header": 1}, {"separator": " "}, {"dates": "ymd"}]


def refusals():
    return contextlib.suppress(ob.InputError, ob.LimitError)


def scraps(rng, most):
    return "".join(rng.choices(PIECES, k=rng.randint(0, most)))


@pytest.mark.parametrize("seed", range(4))
def test_scraps_of_text(saved, seed):
    rng = random.Random(seed)
    for _ in range(100):
        path = saved(scraps(rng, 30).encode(rng.choice(["utf-8", "utf-16", "cp1252"]), "replace"))
        with refusals():
            split_ragged(read_text(path), ReadOptions())
        with refusals():
            ob.read_table(path, **rng.choice(OPTIONS))
        with refusals():
            likely_columns(open_table(path))


@pytest.mark.parametrize("seed", range(4))
def test_scraps_in_cells(seed):
    rng = random.Random(seed)
    for _ in range(100):
        cells = [scraps(rng, 3) for _ in range(rng.randint(0, 3))]
        source = open_table(pl.Series("x", cells, pl.String).to_frame())
        for format in (None, *map(ColumnFormat, TYPES)):
            with refusals():
                assert len(source.column("x", format)) == len(cells)
        with refusals():
            source.as_times("x")


@pytest.mark.parametrize("ending", ENDINGS)
def test_damaged_files(tmp_path, ending):
    rng, path = random.Random(0), tmp_path / f"table{ending}"
    write_table(pl.DataFrame({"a": ["x", "y, z"], "b": [1.5, None], "c": [[1], [2, 3]]}), path)
    whole = path.read_bytes()
    for _ in range(40):
        start = rng.randrange(len(whole))
        end = start + rng.choice([1, 1, 4, len(whole)])
        path.write_bytes(whole[:start] + rng.randbytes(rng.choice([0, 1, 1, 4])) + whole[end:])
        with refusals():
            ob.read_table(path)


XES = """<?xml version = " 1.0 " encoding = " UTF-8 "?> <log> <trace>
<string key=" concept:name " value=" a "/> <event> <int key=" n " value=" 1 "/>
<date key=" time:timestamp " value=" 2024-02-29T12:30:00Z "/> </event>
<event> <float key=" n " value=" 1.5 "/> </event> </trace> </log>"""
ARFF = """@relation r \n @attribute a numeric \n @attribute b { 0 , 1 } \n @attribute c integer
 @attribute 'd' date \n @data \n 1.5 , 0 , 2 , ? \n { 0 2 , 3 x } \n"""


@pytest.mark.parametrize("text", [XES, ARFF], ids=["xes", "arff"])
@pytest.mark.filterwarnings("ignore::orebody.OrebodyWarning")
def test_changed_words(saved, text):
    rng, words = random.Random(0), text.split(" ")

    def read(words):
        text = " ".join(words).replace('=" ', '="').replace('= " ', '="').replace(' "', '"')
        return ob.read_table(saved(text.encode()))

    assert read(words).height == 2
    for _ in range(150):
        changed = words.copy()
        for at in rng.sample(range(len(words)), rng.randint(1, 2)):
            changed[at] = rng.choice(["", *rng.choices(words, k=2), scraps(rng, 2)])
        with refusals():
            read(changed)


LINES = [
    *("a,b,c", "x,1,2", "y,3,4.5", "z,-999,5%", "Total,4,6.5", "x Total,1,2", ",4,6.5", "Mean,2,"),
    *("", ",,", "Sales report", "---,---,---", ",kg,cm", "Source: shop,,", "(3 rows)", "1,2,3,4"),
    *("Total,1e999,nan", "Total,,", "2023,2024,2025", "# remark"),
]


@pytest.mark.filterwarnings("ignore::orebody.OrebodyWarning")
def test_lines_in_any_order(saved):
    rng = random.Random(0)
    for _ in range(60):
        lines = rng.choices(LINES + LINES[1:3] * 4, k=rng.randint(1, 12))
        with refusals():
            assert ob.read_table(saved("\n".join(lines).encode())).height <= len(lines)
