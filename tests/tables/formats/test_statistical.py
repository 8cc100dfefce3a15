import json
import sys
from datetime import date

import polars as pl
import pytest

import orebody as ob
from orebody.tables.source import open_table

SURVEY = pl.DataFrame(
    {"SEX": [1, 2, 1], "MOOD": [1, 3, 5], "PAY": [1.5, None, 2.0], "ZIP": ["02134", "10001", "9"]}
)


@pytest.fixture
def readstat():
    return pytest.importorskip("pyreadstat")


@pytest.mark.parametrize("kind", ["sav", "por", "dta", "xport"])
def test_spss_stata_and_sas(readstat, tmp_path, kind):
    getattr(readstat, f"write_{kind}")(SURVEY, tmp_path / "survey")
    table = ob.read_table(tmp_path / "survey")
    assert table.equals(SURVEY) and table.dtypes == SURVEY.dtypes


@pytest.mark.parametrize("kind", ["sav", "dta"])
def test_value_labels_name_categories_and_leave_scales(readstat, tmp_path, kind):
    labels = {"SEX": {1: "man", 2: "woman"}, "MOOD": {1: "low", 5: "high"}}
    write = getattr(readstat, f"write_{kind}")
    write(SURVEY, tmp_path / "survey", variable_value_labels=labels)
    source = open_table(tmp_path / "survey")
    assert source.columns(["SEX", "MOOD"]).rows() == [("man", 1), ("woman", 3), ("man", 5)]
    assert "'SEX'" in source.notes[0]


def test_declared_missing_values(readstat, tmp_path):
    readstat.write_sav(SURVEY, tmp_path / "survey.sav", missing_ranges={"MOOD": [5]})
    assert ob.read_table(tmp_path / "survey.sav")["MOOD"].to_list() == [1, 3, None]


def test_the_extra_is_named(saved, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(ob.InputError, match=r"SPSS.*pip install 'orebody\[stats\]'"):
        ob.read_table(saved(b"$FL2@(#) SPSS DATA FILE"))


def test_arff(saved):
    text = """% A remark, with a comma
@RELATION 'shop visits'
@attribute 'age group' {1, 2, 'over 60'}
@ATTRIBUTE\tspend REAL
@attribute n integer
@attribute day date "yyyy-MM-dd"
@attribute remark string
@data
1,2.5,3,2024-04-03,'salt, coarse'
% Another remark
'over 60',?,4,?,?
"""
    assert open_table(saved(text)).columns().rows() == [
        ("1", 2.5, 3, date(2024, 4, 3), "salt, coarse"),
        ("over 60", None, 4, None, None),
    ]


@pytest.mark.parametrize("rows", ["1,1\n1,0\n0,1\n1,1", "{0 1, 1 1}\n{0 1}\n{1 1}\n{0 1, 1 1}"])
def test_baskets_in_dense_and_sparse_arff(saved, command, rows):
    text = f"@relation r\n@attribute tea {{0,1}}\n@attribute jam {{0,1}}\n@data\n{rows}\n"
    found = json.loads(command("itemsets", saved(text, "b.arff"), "--min-count", 1, "--json").out)
    counts = {" ".join(sorted(row["items"])): row["count"] for row in found["rows"]}
    assert counts == {"tea": 3, "jam": 3, "jam tea": 2}
