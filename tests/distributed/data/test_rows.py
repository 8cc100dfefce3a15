import os

import polars as pl

from orebody.distributed.data.inputs import map_rows
from tests.distributed.parted import write_parts


def test_a_worker_lost_while_writing_leaves_the_whole_file_and_no_other(client, tmp_path):
    _, parts = write_parts(pl.DataFrame({"x": range(100)}), tmp_path)
    (out := tmp_path / "out").mkdir()
    (doomed := tmp_path / "doomed").touch()

    def doubled(part):
        if part.number == 3 and doomed.exists():
            doomed.unlink()
            os.kill(os.getpid(), 9)
        return (2 * part.column("x")).to_frame()

    doubled.__module__ = "__main__"  # So that it travels by value.
    map_rows(parts, doubled).write(out / "x.csv")
    client.wait_for_workers(2, timeout=120)
    assert not doomed.exists() and [file.name for file in out.iterdir()] == ["x.csv"]
    assert pl.read_csv(out / "x.csv")["x"].to_list() == [*range(0, 200, 2)]
