import datetime

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from orebody import InputError
from orebody.columns.categories import match_text
from orebody.distributed.data.table import open_parts
from orebody.tables.source import Source, open_table

N = 6000


def whole(table):
    return pl.concat(table.parts.collect(Source.columns), how="vertical_relaxed")


def with_one(values, row, odd):
    return [odd if i == row else value for i, value in enumerate(values)]


def awkward_cells():
    """Columns whose format only one distant cell decides."""
    numbers = [str(i) for i in range(N)]
    days = [f"{i % 12 + 1:02}/{i % 11 + 1:02}/2024" for i in range(N)]
    return pl.DataFrame(
        {
            "whole": numbers,
            "late_decimal": with_one(numbers, 5432, "1.5"),
            "late_code": with_one(numbers, 3333, "00123"),
            "late_word": with_one(numbers, 4001, "about 2"),
            "day_first": with_one(days, 4567, "13/01/2024"),
            "month_first": with_one(days, 17, "01/13/2024"),
            "comma": with_one([f"{i % 9 + 1},250" for i in range(N)], 2900, "2,5"),
            "sparse": with_one([None] * N, 5000, "7"),
            "gaps": with_one(numbers, 100, "NA"),
            "plan": with_one(["Basic", " basic", "Gold"] * (N // 3), 5900, "NA"),
            "remark": ['two\nlines, "quoted"' if i % 3 else "plain" for i in range(N)],
        }
    )


@pytest.fixture
def small_samples(monkeypatch):
    monkeypatch.setattr("orebody.distributed.data.table._SCHEMA_ROWS", 1)


def test_a_glob_reads_as_the_joined_file_does(tmp_path, engine, small_samples):
    cells = awkward_cells()
    cells.write_csv(tmp_path / "all.txt")
    for i, part in enumerate(cells.iter_slices(1500)):
        part.select(part.columns[:: 1 if i < 2 else -1]).write_csv(tmp_path / f"{i}.csv")
    cells.clear().write_csv(tmp_path / "9.csv")
    table, expected = open_parts(tmp_path / "*.csv"), open_table(tmp_path / "all.txt")
    assert table.height == N
    assert_frame_equal(whole(table), expected.columns())
    assert [table.outline.format(n) for n in table.names] == [*map(expected.format, table.names)]
    assert any("'late_word'" in note and "of 2.csv" in note for note in table.notes)


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_large_file_is_cut_between_records(tmp_path, monkeypatch, small_samples, ending):
    path = tmp_path / "big.csv"
    text = awkward_cells().write_csv(separator=";", line_terminator=ending)
    text = text.replace("plain", '7" nail é', 500)
    path.write_bytes(f"Sales report{ending}{ending}{text}(6000 rows){ending}".encode("cp1252"))
    expected = open_table(path)
    monkeypatch.setenv("OREBODY_MEMORY_MB", "2")
    table = open_parts(path)
    assert len(table.parts) > 8
    assert_frame_equal(whole(table), expected.columns())
    assert table.place(5000) == f"{expected.place(5000)} of big.csv"


def test_parquet_is_cut_and_its_types_are_widened(tmp_path, small_budget):
    frame = pl.DataFrame({"x": np.arange(9000), "when": datetime.date(2024, 1, 1), "none": None})
    frame.write_parquet(tmp_path / "a.parquet", row_group_size=4000)
    last = pl.DataFrame({"x": [0.5], "when": datetime.date(2024, 1, 2), "none": ["some"]})
    last.write_parquet(tmp_path / "b.parquet")
    table = open_parts(tmp_path / "*.parquet")
    assert len(table.parts) > 8
    assert_frame_equal(whole(table), pl.concat([frame, last], how="vertical_relaxed"))


def test_spellings_and_samples_ignore_the_boundaries(engine):
    import dask.dataframe as dd

    frame = pl.DataFrame({"n": range(90), "tea": ["TEA"] * 20 + ["jam"] * 30 + ["Tea "] * 40})
    samples = []
    for n_parts in (1, 4):
        table = open_parts(dd.from_pandas(frame.to_pandas(), npartitions=n_parts))
        found, expected = table.categories(["tea"])["tea"], match_text(frame["tea"])
        assert (found.labels, found.notes) == (["Tea", "jam"], expected.notes)
        assert found.counts.tolist() == [60, 30]
        samples.append(table.take(table.sample_rows(10, 3)).columns())
    assert table.categories(["tea"], most=2) == {"tea": None}
    assert_frame_equal(*samples)
    assert samples[0]["n"].to_list() == table.sample_rows(10, 3).tolist()


def test_parts_that_contradict_each_other_are_refused(tmp_path):
    (tmp_path / "a.csv").write_text("when,x\n13/01/2024,1\n14/01/2024,2\n")
    (tmp_path / "b.csv").write_text("when,x\n01/13/2024,1\n01/14/2024,2\n")
    table = open_parts(tmp_path / "*.csv")
    assert table.parts.collect(Source.column, "x")[1].to_list() == [1, 2]
    with pytest.raises(InputError, match=r"line 2 of a\.csv.*line 2 of b\.csv"):
        table.require(["when"])
    (tmp_path / "c.csv").write_text("when,y\n01/13/2024,1\n")
    with pytest.raises(InputError, match=r"a\.csv and c\.csv have different columns"):
        open_parts(tmp_path / "*.csv")
    with pytest.raises(InputError, match="No file"):
        open_parts(tmp_path / "*.parquet")
