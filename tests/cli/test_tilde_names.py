"""A name that starts with `~` and names no user is an ordinary name, wherever a path is taken."""

import polars as pl

from orebody.cli.main import run


def test_files_named_with_a_tilde_are_read_written_and_loaded(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "~$line.csv").write_text("x,y\n1,3\n2,5\n4,9\n3,7\n")
    (tmp_path / "~$baskets.csv").write_text("a,b\nb,c,a\nb\n")
    assert run(["regress", "~$line.csv", "--target", "y", "--save", "~$model"]) == 0
    assert run(["apply", "~$model", "~$line.csv", "--out", "~$out.csv"]) == 0
    assert pl.read_csv(tmp_path / "~$out.csv")["prediction"].round(6).to_list() == [3, 5, 9, 7]
    assert run(["itemsets", "~$baskets.csv", "--min-count", "3", "--out", "~$sets.csv"]) == 0
    assert pl.read_csv(tmp_path / "~$sets.csv")["count"].to_list() == [3]
