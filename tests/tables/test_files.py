import polars as pl
import pytest

import orebody as ob
from orebody.distributed.data.inputs import in_parts


@pytest.fixture
def sales(tmp_path):
    """y falls with x in each region, and rises with it if the regions are ignored."""
    for level, region in enumerate(["east", "far%20west"]):
        for year in (2023, 2024):
            (folder := tmp_path / "sales" / f"region={region}" / f"year={year}").mkdir(parents=True)
            xs = [100 * level + x for x in range(30)]
            rows = pl.DataFrame({"x": xs, "y": [400 * level - x + x % 3 for x in xs]})
            rows.write_parquet(folder / "part.parquet")
            rows.write_csv(folder / "part.csv")
    (tmp_path / "sales" / "_SUCCESS").touch()
    (tmp_path / "sales" / "_temporary").mkdir()
    rows.write_parquet(tmp_path / "sales" / "_temporary" / "part.parquet")
    return tmp_path / "sales"


def test_a_folder_is_one_table_with_its_keys(sales):
    table = ob.read_table(sales)
    assert table.columns == ["x", "y", "region", "year"] and table.height == 120
    assert (table.row(0), table.row(-1)) == ((0, 0, "east", 2023), (129, 271, "far west", 2024))


@pytest.mark.parametrize("pattern", ["", "region=*/*/*.parquet", "**/*.csv"])
def test_keys_are_inputs_for_a_folder_and_a_glob(sales, pattern):
    estimates = dict(ob.regress(sales / pattern, "y").coefficients["term", "estimate"].rows())
    assert estimates["x"] == pytest.approx(-1, abs=0.05)


def test_a_large_folder_is_read_in_parts(sales, monkeypatch):
    whole = ob.regress(sales, "y").coefficients
    monkeypatch.setattr("orebody.distributed.data.inputs.most_whole_bytes", lambda: 1000)
    assert in_parts(sales)
    parted = ob.regress(sales, "y").coefficients
    assert parted["estimate"].to_list() == pytest.approx(whole["estimate"].to_list())


def test_folders_that_are_no_table(sales, tmp_path):
    (tmp_path / "empty").mkdir()
    with pytest.raises(ob.InputError, match=r"no Parquet files.*\*\.csv"):
        ob.read_table(tmp_path / "empty")
    pl.DataFrame({"z": [1]}).write_parquet(sales / "z.parquet")
    with pytest.raises(ob.InputError, match="different columns"):
        ob.read_table(sales)
    (sales / "_delta_log").mkdir()
    with pytest.raises(ob.InputError, match="Delta table"):
        ob.read_table(sales)
