"""What holds for every public name: the forms of input that it takes, and its docstring."""

import contextlib
import inspect
import io
import json
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import orebody as ob
from orebody.cli.main import run

ROWS = {"a": [0.0, 1.0, 2.0, 10.0, 11.0], "b": [1.0, 0.0, 1.0, 9.0, 8.0]}
LABELS = [0, 0, 0, 1, 1]
ON_NUMBERS = {
    "KMeans": lambda X: ob.KMeans(2).fit(X).predict(X),
    "DBSCAN": lambda X: ob.DBSCAN(2, 2).fit(X).predict(X),
    "LinearRegression": lambda X: ob.LinearRegression(False).fit(X, LABELS).predict(X),
    "linkage": ob.linkage,
    "pairwise_distances": lambda X: ob.pairwise_distances(X, X),
    "silhouette_score": lambda X: ob.silhouette_score(X, LABELS),
    "wsse": lambda X: ob.wsse(X, LABELS),
}


def is_called_by_users(name):
    return inspect.isfunction(thing := getattr(ob, name)) or hasattr(thing, "get_params")


@pytest.mark.parametrize("name", [*filter(is_called_by_users, ob.__all__)])
def test_every_parameter_is_documented(name):
    thing = getattr(ob, name)
    assert set(inspect.signature(thing).parameters) <= set(re.findall(r"\w+", thing.__doc__))


@pytest.mark.parametrize("name", ON_NUMBERS)
def test_a_file_of_numbers_stands_for_its_rows(name, tmp_path):
    table, call = pl.DataFrame(ROWS), ON_NUMBERS[name]
    table.write_csv(tmp_path / "rows.csv")
    np.testing.assert_allclose(call(tmp_path / "rows.csv"), call(table.to_numpy()))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("name", ON_NUMBERS)
def test_a_column_of_text_is_refused_by_name(name, frame):
    with pytest.raises(ob.InputError, match="Column 'plan' does not hold numbers"):
        ON_NUMBERS[name](frame({**ROWS, "plan": list("AABBB")}))


@pytest.mark.parametrize(
    "column", [pd.Series, pl.Series, pa.array, lambda x: pa.chunked_array([x])]
)
@pytest.mark.parametrize("mine", [ob.frequent_itemsets, ob.frequent_sequences])
def test_a_column_of_lists_is_mined_as_the_lists_are(mine, column):
    lists = [["a", "b"], ["a"], ["b", "a", "c"]]
    assert mine(column(lists), min_count=1).to_dict() == mine(lists, min_count=1).to_dict()


def test_json_can_be_printed_to_a_stream_of_text(tmp_path):
    (tmp_path / "in.csv").write_text("thé,jam\nthé\n", encoding="utf-8")
    with contextlib.redirect_stdout(io.StringIO()) as out:
        status = run(["itemsets", str(tmp_path / "in.csv"), "--min-count", "2", "--json"])
    assert status == 0 and json.loads(out.getvalue())["rows"][0]["items"] == ["thé"]


@pytest.mark.parametrize("job", ["cluster", "itemsets", "rules", "sequences"])
def test_a_missing_or_empty_file_is_refused(job, command, tmp_path):
    (tmp_path / "export.csv").touch()
    refused = command(job, tmp_path / "export.csv")
    assert refused.status == 2 and "export.csv is empty" in refused.err
    assert "FILE" in command(job).err


@pytest.mark.parametrize(
    ("call", "named"),
    [
        (lambda table: ob.Sequences.from_events(table, "a", None, "b"), "time must"),
        (lambda table: ob.Sequences.read("any.txt", encoding="klingon"), "encoding="),
        (lambda table: ob.regress(table, "b", columns=7), "no column '7'"),
        (lambda table: ob.regress(table, "b").equation(digits=2.5), "digits="),
        (lambda table: ob.segment(table, 2).unusual_rows(-1), "n=-1"),
    ],
)
def test_a_senseless_argument_is_refused_by_name(call, named):
    with pytest.raises(ob.InputError, match=named):
        call(pl.DataFrame(ROWS))
