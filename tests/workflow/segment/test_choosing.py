"""Alternatives to the chosen k, and refits that are like an earlier one."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import orebody as ob
from orebody._base.display.page import view_of
from orebody.workflow.samples import customers

TABLE = customers(500)[0]
NAMES = ["A", "B", "C", "D"]


@pytest.mark.parametrize("method", ["auto", "kmeans", "agnes"])
def test_alternatives_are_what_with_k_gives(method):
    found = ob.segment(TABLE, range(3, 7), method, describe=["plan"])
    table = found.alternatives
    assert table.columns == ["k", "method", "stability", "smallest_share", "chosen"]
    assert table["k"].to_list() == [3, 4, 5, 6]
    assert table.filter("chosen")["k"].to_list() == [found.k]
    assert table["stability"][1] > max(0.9, table["stability"][3])
    other, direct = found.with_k(5), ob.segment(TABLE, 5, method, describe=["plan"])
    assert_frame_equal(other.to_polars(), direct.to_polars())
    assert (other.method, other.profile["share"].min()) == table.select(
        "method", "smallest_share"
    ).row(2)


def test_a_range_keeps_out_the_best_k_and_is_drawn():
    found = ob.segment(TABLE, range(5, 8))
    assert found.k in (5, 6, 7)
    assert len(found.plot("splits").axes[0].get_yticks()) == 3
    with pytest.raises(ob.InputError, match="range of k"):
        ob.segment(TABLE, range(5, 5))


def test_a_density_method_has_no_other_k():
    found = ob.segment(TABLE, method="dbscan")
    assert found.alternatives.select("k", "chosen").rows() == [(found.k, True)]
    with pytest.raises(ob.InputError, match="finds its own"):
        found.with_k(3)


@pytest.mark.parametrize(("signs", "by_size"), [([1, 1, 1, 1], True), ([1, -1, 1, -1], False)])
def test_a_split_by_overall_size_is_called_so(signs, by_size):
    rows = np.random.default_rng(0).normal(np.outer(np.arange(400) % 2 * 6, signs))
    found = ob.segment(pl.DataFrame(rows))
    assert found.k == 2
    assert ("overall size" in " ".join(found.notes)) == by_size
    assert ("For a finer split, take k=" in " ".join(view_of(found).findings)) == by_size


def buyers(sizes, seed, days_later=0):
    """Groups of recent, lapsed, rich and very rich buyers."""
    rng, group = np.random.default_rng(seed), np.repeat(range(len(sizes)), sizes)
    days = rng.normal(np.array([350, 100, 350, 350])[group], 10) + days_later
    spend = rng.normal(np.array([50, 50, 150, 250])[group], 4)
    dates = np.datetime64("2024-01-01") + days.astype("timedelta64[D]")
    return pl.DataFrame({"last_order": dates, "spend": spend}), group


@pytest.mark.parametrize("days_later", [0, 300])
def test_a_refit_keeps_numbers_and_names_though_sizes_and_dates_move(days_later, tmp_path):
    old = ob.segment(buyers([300, 200, 100], 0)[0], 3).rename(NAMES[:3])
    old.save(tmp_path / "model")
    table, group = buyers([100, 200, 300], 1, days_later)
    new = ob.segment(table, 3, like=tmp_path / "model")
    np.testing.assert_array_equal(new.labels, group)
    assert new.names == NAMES[:3]
    rows = new.to_polars()
    assert rows["earlier_name"].equals(old.assign(table)["name"])
    assert rows["name"].equals(new.assign(table)["name"])
    expected = rows.group_by("earlier_name", "name").agg(rows=pl.len().cast(int))
    assert_frame_equal(new.moves, expected, check_row_order=False)


def test_new_segments_get_new_names_and_lost_ones_are_noted():
    three, four = buyers([300, 200, 100], 0)[0], buyers([100, 150, 200, 250], 1)[0]
    grown = ob.segment(four, 4, like=ob.segment(three, 3).rename(NAMES[:3]))
    assert grown.names[:2] == NAMES[:2] and len({*grown.names} - {*NAMES}) == 1
    shrunk = ob.segment(three, 3, like=ob.segment(four, 4).rename(NAMES))
    assert shrunk.rename({}).to_polars()["name"].unique(maintain_order=True).to_list() == [*"DCB"]
    assert "No new segment continues 'A'." in shrunk.notes


def test_a_refit_prepares_columns_as_before_unless_told_otherwise(tmp_path):
    table, group = buyers([300, 200, 100], 0)
    table = table.with_columns(churn=group == 1, site=group % 2, gone=group * 2)
    first = ob.segment(table, 3, exclude=["site", "gone"], describe="churn", log={"spend": True})
    first.save(tmp_path / "model")
    again = ob.segment(table.drop("gone"), 3, like=tmp_path / "model")
    assert again.settings == first.settings | {"exclude": ["site"]}
    other = ob.segment(table, 3, like=first, describe="site", log={"spend": False})
    assert other.steps.names == ["last_order", "spend"] and other.settings["log"] == {
        "spend": False
    }
    assert other.settings["describe"] == ["site", "churn"]


def test_the_terminal_compares_values_of_k_when_asked(command, tmp_path):
    buyers([300, 200, 100], 0)[0].write_csv(file := tmp_path / "buyers.csv")
    plain, ranged = command("cluster", file).out, command("cluster", file, "--k", "2-4").out
    assert "--k 2-6" in plain and "stability" not in plain and "stability" in ranged


def test_noise_is_called_so_at_first_sight():
    noise = pl.DataFrame(np.random.default_rng(0).normal(size=(300, 3)))
    assert "no clear groups" in repr(ob.segment(noise))
    assert "no clear groups" not in repr(ob.segment(buyers([300, 200, 100], 0)[0]))
