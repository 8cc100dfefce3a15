import copy
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest

import orebody as ob
from tests.sequential.samples import pattern

LOG = {"user": [1, 2, 1, 2, 1, 2], "when": [2, 3, 1, 1, 1, 2], "event": list("ccbaab")}
SPRING = ["2024-03-31T01:30+01:00", "2024-03-31T03:15+02:00"]  # The clocks change in between.


def from_log(table, **options):
    return ob.Sequences.from_events(table, "user", "when", "event", **options)


def a_then_b(times, **timing):
    return ob.Sequences.from_lists([["a", "b"]], [times]).count(["a", "b"], **timing)


@pytest.mark.parametrize("form", [pl.DataFrame, pd.DataFrame, lambda d: pl.DataFrame(d).to_arrow()])
def test_equal_times_form_one_element_in_any_row_order(form):
    data = from_log(form(LOG))
    assert [data.count(pattern(text)) for text in ("ab", "a b", "b a", "a c")] == [1, 1, 0, 2]
    assert data.matching(["a", "b"]) == [2]
    found = ob.frequent_sequences(data, min_count=1).to_polars()
    assert len(found) == 9
    doubled = from_log(form({name: values[::-1] * 2 for name, values in LOG.items()}))
    assert ob.frequent_sequences(doubled, min_count=1).to_polars().equals(found)


def test_unusable_rows_are_left_out_and_counted(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text(
        "user,when,event,n\n007,1,Tea,1\n007,2, tea,1\n7,1,Tea,2\n"
        ",1,jam,1\n8,,jam,1\n8,2,,1\n8,3,jam,-1\n"
    )
    data = from_log(path, quantity="n")
    assert (data.ids, data.items, data.matching(["tea", "TEA"])) == (["007", "7"], ["Tea"], ["007"])
    for reason in ("no sequence id", "no time", "no item", "zero or less", "were merged"):
        assert any(reason in note for note in ob.frequent_sequences(data, min_count=1).notes)
    assert len(from_log(path, exact_text=True).items) == 3


def test_several_columns_may_name_a_sequence():
    log = pl.DataFrame({**LOG, "day": [1, 1, 1, 2, 1, 2]})
    data = ob.Sequences.from_events(log, ["user", "day"], "when", "event")
    assert (len(data), data.matching(["a", "b"])) == (3, [(2, 2)])
    with pytest.raises(ob.InputError, match="column of their own"):
        ob.Sequences.from_events(log, "user", "when", "when")


def test_lists_may_mix_bare_items_and_elements_and_are_not_modified():
    sequences, times = [["b", ("c", "a", "c"), [], {"d"}], []], [[5, 1, 7, 5], []]
    before = copy.deepcopy((sequences, times))
    data = ob.Sequences.from_lists(iter(sequences), times)
    assert (len(data), data.count([["a", "c"], ["b", "d"]])) == (2, 1)
    assert (sequences, times) == before
    untimed = ob.Sequences.from_lists(sequences)
    assert [untimed.count(["a", "d"], max_gap=gap) for gap in (1, 2)] == [0, 1]


@pytest.mark.parametrize(
    ("times", "gap", "shorter"),
    [
        ([0.1, 0.4], 0.3, 0.29999),
        ([1, 1.1], "0.1", 0.09),
        (np.array([0.1, 0.4], np.float32), 0.3, 0.29999),
        ([0.1, 0.1 * 3], 0.2, 0.19999999),
        ([1 / 3, 1], 2 / 3, 0.66666),
        ([Decimal("0.1"), Decimal("0.45")], Decimal("0.35"), 0.349),
        ([1700000000.000001, 1700000000.000004], 3e-6, 2e-6),
        ([2**62 + 1, 2**62 + 4], 3, 2.9),
        ([-5, 5], 10, 9),
        ([date(2024, 2, 28), date(2024, 3, 1)], "2d", "47h"),
        ([date(2024, 2, 28), datetime(2024, 2, 29, 12)], "1d 12h", "35.9 hours"),
        ([datetime.fromisoformat(text) for text in SPRING], "45m", "44m"),
        (SPRING, timedelta(minutes=45), "2699s"),
        (
            [datetime(2024, 3, 31, hour, tzinfo=ZoneInfo("Europe/Paris")) for hour in (1, 3)],
            np.timedelta64(1, "h"),
            "59min",
        ),
        (np.array(["2024-01-01", "2024-01-01T00:00:00.000000002"], "M8[ns]"), "2ns", "1ns"),
        (np.array(["2024-01-01", "2024-01-08"], "M8[D]"), "1w", pd.Timedelta(days=6)),
        (pd.to_datetime(["2024-01-01", "2024-01-08"]), "7D", "6d"),
        ([timedelta(0), timedelta(seconds=1)], "1000ms", "999999us"),
    ],
)
def test_a_gap_of_exactly_the_limit_is_kept(times, gap, shorter):
    assert (a_then_b(times, max_gap=gap), a_then_b(times, max_gap=shorter)) == (1, 0)
    assert (a_then_b(times, max_span=gap), a_then_b(times, max_span=shorter)) == (1, 0)
    assert (a_then_b(times, min_gap=gap), a_then_b(times, min_gap=shorter)) == (0, 1)


def test_huge_limits_are_no_limits():
    for most in (10**30, 1e300, float("inf")):
        assert a_then_b([-(2**61), 2**62], max_gap=most) == 1


def test_zoned_text_in_a_file_is_read_as_instants(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text(f"user,when,event\n1,{SPRING[0]},a\n1,{SPRING[1]},b\n")
    found = ob.frequent_sequences(from_log(path), min_count=1, max_gap="45m")
    assert found.typical_gaps(["a", "b"]) == [timedelta(minutes=45)]
    assert from_log(path).count(["a", "b"], max_gap="44m") == 0


@pytest.mark.parametrize(
    ("times", "gap", "message"),
    [
        ([date(2024, 1, 1)] * 2, 7, "needs a unit: '7d'"),
        ([date(2024, 1, 1)] * 2, "7", "needs a unit"),
        ([date(2024, 1, 1)] * 2, "1M", "The units are"),
        ([date(2024, 1, 1)] * 2, "2 months", "The units are"),
        ([date(2024, 1, 1)] * 2, timedelta(-1), "not negative"),
        ([1, 2], "7d", "plain numbers"),
        ([1, 2], float("nan"), "must be a number"),
        ([1, 2], True, "must be a number"),
        ([1, None], 1, "element 1 of sequence 0"),
        ([1, float("inf")], 1, "element 1 of sequence 0"),
        ([1, date(2024, 1, 1)], 1, "one kind"),
        ([datetime(2024, 1, 1), datetime(2024, 1, 1, tzinfo=UTC)], "1d", "one kind"),
        ([True, False], 1, "numbers, dates or timestamps"),
        ([2**70, 1], 1, "numbers, dates or timestamps"),
        (["2024-01-01", "soon"], "1d", "soon"),
        ([1], 1, "2 elements but 1 time"),
    ],
)
def test_unusable_times_and_gaps_are_refused(times, gap, message):
    with pytest.raises(ob.InputError, match=message):
        a_then_b(times, max_gap=gap)


@pytest.mark.parametrize(
    ("sequences", "message"),
    [
        (["abc"], "Sequence 0"),
        ([{"a", "b"}], "no order"),
        ([[1.5]], "str or int"),
        ([[["a", ["b"]]]], "str or int"),
        ("events.csv", "from_events"),
        (pl.DataFrame(LOG), "from_events"),
    ],
)
def test_what_is_not_a_list_of_sequences_is_refused(sequences, message):
    with pytest.raises(ob.InputError, match=message):
        ob.frequent_sequences(sequences)


def test_true_in_a_pattern_is_the_item_that_it_is_in_the_data():
    assert ob.Sequences.from_lists([[True, 2]]).count([True, 2]) == 1


@pytest.mark.parametrize("wrong", [None, 5, "ab"])
def test_what_is_no_list_of_patterns_is_refused(wrong):
    for call in (ob.Sequences.from_lists([["a"]]).count_each, ob.gsp_candidates):
        with pytest.raises(ob.InputError, match="list of patterns"):
            call(wrong)


@pytest.mark.parametrize("rows", [None, 0, [9], [[0]], [True] * 9, "a"])
def test_rows_that_are_no_selection_are_refused(rows):
    found = ob.frequent_sequences([["a", "b"]], min_count=1)
    for result in (found, found.rules()):
        with pytest.raises(ob.InputError, match="a mask, row numbers or a slice"):
            result.select(rows)
