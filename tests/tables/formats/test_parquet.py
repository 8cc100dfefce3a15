from datetime import UTC, datetime, timedelta, timezone

import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import feather, parquet

import orebody as ob
from orebody.tables.files import cut
from orebody.tables.options import ReadOptions

MOMENTS = [datetime(2024, 4, 3, hour, tzinfo=UTC) for hour in range(10)]


@pytest.mark.parametrize("zone", ["+05:30", "-03:30", "+01:00", "Asia/Kolkata"])
def test_any_time_zone(tmp_path, capfd, zone):
    table = pa.table({"at": pa.array(MOMENTS, pa.timestamp("us", zone))})
    parquet.write_table(table, tmp_path / "t.parquet", row_group_size=4)
    feather.write_feather(table, tmp_path / "t.feather")
    for source in (tmp_path / "t.parquet", tmp_path / "t.feather", table):
        assert ob.read_table(source)["at"].to_list() == MOMENTS
    pieces = cut(tmp_path / "t.parquet", ReadOptions(), size=20)
    assert len(pieces) > 3
    assert [at for piece in pieces for at in piece.read(ReadOptions()).cells["at"]] == MOMENTS
    assert not capfd.readouterr().err


def test_a_pandas_frame_with_a_half_hour_zone():
    india = pd.Series(MOMENTS).dt.tz_convert(timezone(timedelta(hours=5.5)))
    assert ob.read_table(india.to_frame("at"))["at"].to_list() == MOMENTS


@pytest.mark.parametrize("name", [None, "record"])
def test_the_index_that_pandas_stores_is_no_input(tmp_path, name):
    frame = pd.DataFrame({"x": [n % 9 for n in range(60)], "y": range(60)}).rename_axis(name)
    frame[frame.y % 7 != 3].sample(frac=1, random_state=0).to_parquet(tmp_path / "t.parquet")
    for source in ("t.parquet", "*.parquet"):
        assert ob.regress(tmp_path / source, "y").coefficients["term"].to_list()[1:] == ["x"]
