import json

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from orebody.workflow import samples

JOBS = {
    "baskets": (samples.orders, ["--transaction", "order", "--item", "product"]),
    "events": (samples.events, ["--sequence", "user", "--time", "when", "--item", "event"]),
}


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("job", JOBS)
def test_a_file_in_parts_gives_the_same_model_and_offers(job, command, tmp_path, engine):
    make, columns = JOBS[job]
    table = make(400).sample(fraction=1, shuffle=True, seed=0)
    table.write_csv("whole.csv")
    for number, part in enumerate(table.iter_slices(table.height // 3 + 1)):
        part.write_csv(f"part{number}.csv")
    for name, file in (("whole", "whole.csv"), ("parts", "part?.csv")):
        ended = command("recommend", file, *columns, "--save", f"{name}.orebody")
        assert ended.status == 0 and "est-sellers" in ended.out
        ended = command("apply", "whole.orebody", file, "--top", 3, "--out", f"{name}.parquet")
        assert ended.status == 0
    assert (tmp_path / "whole.orebody").read_bytes() == (tmp_path / "parts.orebody").read_bytes()
    whole, parts = (pl.read_parquet(f"{name}.parquet") for name in ("whole", "parts"))
    assert whole.height == 3 * table[columns[1]].n_unique()
    assert_frame_equal(whole.sort("id", "rank"), parts.sort("id", "rank"), check_exact=True)


def test_given_items_are_recommended_for_and_text_stays_text(command, tmp_path):
    (tmp_path / "lines.csv").write_text("tea,<b>jam\n" * 30 + "soap,rice,salt\n" * 40)
    options = "--given", "tea", "--top", 1, "--report", "page.html", "--json"
    found = json.loads(command("recommend", "lines.csv", *options).out)
    (offer,) = found["summary"]["offers"]
    assert (offer["item"], offer["because"]) == ("<b>jam", ["tea"])
    assert {"item": "tea", "bought_with": "<b>jam", "count": 30}.items() <= next(
        row for row in found["rows"] if row["item"] == "tea"
    ).items()
    assert "<b>jam" not in (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "Did you mean 'tea'" in command("recommend", "lines.csv", "--given", "teas").err


def test_an_spmf_file_is_learnt_from_and_applied_to(command, tmp_path):
    (tmp_path / "log.spmf").write_text("1 -1 2 -1 3 -1 -2\n" * 20)
    (tmp_path / "new.spmf").write_text("1 -1 2 -1 -2\n")
    assert command("recommend", "log.spmf", "--next-event", "--save", "m.orebody").status == 0
    (offer,) = json.loads(command("apply", "m.orebody", "new.spmf", "--top", 1, "--json").out)[
        "rows"
    ]
    assert (offer["item"], offer["because"]) == (3, [2])


def test_options_of_baskets_and_of_events_do_not_mix(command):
    samples.events(20).write_csv("log.csv")
    ended = command("recommend", "log.csv", "--transaction", "user", "--time", "when")
    assert ended.status == 2 and "--transaction is for baskets" in ended.err
