import statistics

import numpy as np
import polars as pl
import pytest

import orebody as ob
from orebody.sequential.journeys import funnel
from tests.naive import sequences as naive
from tests.sequential.samples import as_table, of_pairs, random_case


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(funnel, "_BLOCK_EVENTS", 7)


def expected_rows(sequences, steps, **timing):
    rows, before = [], 0
    for n in range(1, len(steps) + 1):
        pattern = [{*np.ravel(step)} for step in steps[:n]]
        found = [
            own for events in sequences if (own := [*naive.matches(events, pattern, **timing)])
        ]
        firsts = [max(m for m in own if m[-1] == min(m[-1] for m in own)) for own in found]
        waits = [match[-1][0] - match[-2][1] for match in firsts if n > 1]
        shares = len(found) / len(sequences), len(found) / before if before else None
        name = " + ".join(map(str, np.ravel(steps[n - 1])))
        rows.append((name, len(found), *shares, statistics.median(waits) if waits else None))
        before = len(found)
    return rows


@pytest.mark.parametrize("middle", [(0, 1), (0, 0), ([0, 1], 1), (1, [0, 2])])
def test_each_row_counts_the_steps_so_far(middle):
    for seed in range(60):
        sequences, _, timing = random_case(seed)
        timing = {name: timing.get(name) for name in ("max_gap", "max_span")}
        steps = [seed % 3, *middle, seed % 7]
        frame = of_pairs(sequences).funnel(steps, **timing).to_polars()
        assert frame.columns == ["step", "sequences", "share", "from_previous", "median_wait"]
        assert frame.rows() == expected_rows(sequences, steps, **timing), seed


def test_large_whole_times_are_compared_exactly():
    data = ob.Sequences.from_lists([["a", "b"]], [[2**62 + 1, 2**62 + 4]])
    assert [data.funnel(["a", "b"], gap).overall.counts[1] for gap in (2, 3)] == [0, 1]


def test_huge_float_times_that_are_equal_form_one_element():
    data = ob.Sequences.from_lists([["a", "b", "c"]], [[1e200, 1e200, 2e200]])
    assert data.count([["a", "b"], "c"]) == 1 and data.count(["a", "b"]) == 0


def test_each_group_has_the_funnel_of_its_own_sequences():
    for seed in range(15):
        sequences = [events for events in random_case(seed)[0] if events]
        first = pl.col("time") == pl.col("time").min().over("id")
        plan = pl.when(first).then(pl.col("id") % 2).otherwise(9)
        table = as_table(sequences).with_columns(plan=pl.when(pl.col("id") % 3 < 2).then(plan))
        frame = ob.Sequences.from_events(table, "id", "time", "item").funnel([0, 1], by="plan")
        groups = {}
        for row, events in enumerate(sequences):
            groups.setdefault(str(row % 2) if row % 3 < 2 else "(no value)", []).append(events)
        expected = {
            (name, *row) for name, own in groups.items() for row in expected_rows(own, [0, 1])
        }
        assert set(frame.to_polars().rows()) == expected, seed


def test_a_session_takes_its_own_value_and_many_numbers_are_cut_at_quartiles():
    table = pl.DataFrame({"id": 1, "time": range(0, 200, 10), "item": "a", "age": range(20, 40)})
    data = ob.Sequences.from_events(table, "id", "time", "item", session_gap=5)
    assert data.funnel(["a"], by="age").to_polars().select("group", "sequences").rows() == [
        (name, 5) for name in ("up to 24", "over 24 to 29", "over 29 to 34", "over 34")
    ]


def test_a_split_needs_the_table_as_it_was_read(tmp_path):
    with pytest.raises(ob.InputError, match="from a table"):
        ob.Sequences.from_lists([["a"]]).funnel(["a"], by="plan")
    path = tmp_path / "log.csv"
    path.write_text("id,time,item,plan\n1,1,a,x\n1,2,b,x\n")
    data = ob.Sequences.from_events(path, "id", "time", "item")
    path.write_text("id,time,item,plan\n1,1,a,x\n")
    with pytest.raises(ob.InputError, match="has changed"):
        data.funnel(["a"], by="plan")


@pytest.mark.parametrize(("column", "n", "n_groups"), [("store", 30, 30), ("store_id", 120, 101)])
def test_numbers_that_may_be_labels_are_not_cut(column, n, n_groups):
    table = pl.DataFrame({"id": range(n), "time": 1, "item": "a", column: range(n)})
    groups = ob.Sequences.from_events(table, "id", "time", "item").funnel(["a"], by=column).groups
    assert len(groups) == n_groups and [own.group for own in groups[:3]] == ["0", "1", "2"]


@pytest.mark.parametrize(("plans", "group"), [("xyy", "x"), ([None] * 3, "(no value)")])
def test_rows_that_differ_only_in_the_splitting_column_are_one_event(plans, group):
    table = pl.DataFrame({"id": 1, "time": [1, 1, 2], "item": "a", "plan": list(plans)})
    data = ob.Sequences.from_events(table, "id", "time", "item", collapse_repeats=True)
    frame = data.funnel(["a", "a"], by="plan").to_polars()
    assert frame.select("group", "sequences").rows() == [(group, 1), (group, 0)]
