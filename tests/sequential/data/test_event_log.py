import datetime as dt
import itertools
import json

import numpy as np
import polars as pl
import pytest

import orebody as ob
from tests.sequential.samples import as_pairs, as_table, random_case


def read(tmp_path, rows, header="case,time,step", **options):
    path = tmp_path / "log.csv"
    path.write_text("\n".join([header, *rows]) + "\n")
    return ob.Sequences.from_events(path, *header.split(",")[:3], **options)


def test_events_under_a_microsecond_apart_keep_their_order(tmp_path):
    steps = [("000120100", "quote"), ("000120700", "trade")]
    data = read(
        tmp_path, [f"{n},2021-04-0{n} 09:00:01.{ns},{s}" for n in (1, 2) for ns, s in steps]
    )
    assert data.count(["quote", "trade"], max_gap="600ns") == 2
    assert data.count(["quote", "trade"], max_gap="599ns") == 0


def test_times_with_a_named_zone_are_instants(tmp_path):
    rows = ["1,2023-06-01 03:15:00 PM US/Eastern,sent", "1,2023-06-01 12:45:00 PM US/Pacific,read"]
    assert read(tmp_path, rows).count(["sent", "read"], min_gap="29m", max_gap="30m") == 1


def test_eight_digits_are_dates(tmp_path):
    rows = [f"{n},{day},{s}" for n in range(9) for day, s in ((20240131, "x"), (20240201, "y"))]
    assert read(tmp_path, rows, "user,date,step").count(["x", "y"], max_gap="1d") == 9


@pytest.mark.parametrize("marker", ["NULL", "NA", "?"])
def test_a_missing_value_is_no_id_or_item_and_spaces_part_no_sequence(tmp_path, marker):
    rows = ["ann,1,a", " ann ,2,b", f"ann,3,{marker}", f"{marker},1,a", f"{marker},2,b"]
    data = read(tmp_path, rows)
    assert (data.ids, data.items, data.count(["a", "b"])) == (["ann"], ["a", "b"], 1)


def test_reports_hold_no_id_and_no_skipped_line(tmp_path):
    rows = [f"pat{n}@example.org,{t},{s}" for n in range(9) for t, s in enumerate("abc")]
    path = tmp_path / "log.csv"
    path.write_text("\n".join(["Exported by Secretname", "", "case,time,step", *rows]))
    data = ob.Sequences.from_events(path, "case", "time", "step")
    found = ob.frequent_sequences(data)
    for result in (found, found.rules(), data.funnel(["a", "b"])):
        result.report(tmp_path / "page.html")
        page = (tmp_path / "page.html").read_text()
        assert "example.org" not in page and "Secretname" not in page
        with pytest.raises(ob.InputError, match=r"log\.csv"):
            result.write(path)


@pytest.mark.parametrize("per_second", [1, 1000, 1000.0])
def test_unix_times_take_lengths_with_a_unit_or_in_their_own(tmp_path, per_second):
    rows = [f"1,{(1_700_000_000 + s) * per_second},{step}" for s, step in ((0, "a"), (90, "b"))]
    data = read(tmp_path, rows)
    gaps = ["90s", "89s", 90 * per_second, 89 * per_second]
    assert [data.count(["a", "b"], max_gap=gap) for gap in gaps] == [1, 0, 1, 0]
    assert data.funnel(["a", "b"]).to_polars()["median_wait"][1] == dt.timedelta(seconds=90)
    assert "since 1970" in data.notes[0]


def elements(events):
    by_time = itertools.groupby(sorted(set(events)), key=lambda event: event[0])
    return [(time, {item for _, item in own}) for time, own in by_time]


@pytest.mark.parametrize("collapse", [False, True])
@pytest.mark.parametrize("cut", [{}, {"session_gap": 0}, {"session_gap": 2}, {"period": 3}])
def test_shaping_follows_its_definition(cut, collapse):
    for seed, has_ids in itertools.product(range(12), [True, False][: 1 + len(cut)]):
        sequences, expected = random_case(seed)[0], []
        for events in sequences if has_ids else [[*itertools.chain(*sequences)]]:
            for (before, held), (time, items) in itertools.pairwise(
                [(None, None), *elements(events)]
            ):
                is_new = before is None or time - before > cut.get("session_gap", 99)
                if is_new or time // cut.get("period", 99) != before // cut.get("period", 99):
                    expected.append([])
                elif collapse and items == held:
                    continue
                expected[-1] += [(time, item) for item in sorted(items)]
        names = ["id" if has_ids else None, "time", "item"]
        data = ob.Sequences.from_events(
            as_table(sequences), *names, collapse_repeats=collapse, **cut
        )
        assert sorted(as_pairs(data)) == sorted(expected), seed


def test_sessions_are_numbered_and_the_origin_reads_another_log_alike(tmp_path):
    rows = [f"u,2024-01-01 {clock},a" for clock in ("09:00", "09:30", "10:01")]
    data = read(tmp_path, rows, session_gap=dt.timedelta(minutes=30))
    again = ob.Sequences.from_events(tmp_path / "log.csv", **json.loads(json.dumps(data.origin)))
    assert data.ids == again.ids == [("u", 1), ("u", 2)]


def test_a_log_with_no_ids_is_cut_into_windows_that_show_its_episodes():
    rng = np.random.default_rng(0)
    faults = rng.integers(86_400, size=150)
    seconds = np.concatenate([rng.integers(86_400, size=3000), faults, faults + 20])
    items = [*map(str, rng.integers(20, size=3000)), *["disk full"] * 150, *["crash"] * 150]
    log = pl.DataFrame({"time": np.datetime64("2024-01-01", "ms") + 1000 * seconds, "item": items})
    data = ob.Sequences.from_events(log, time="time", item="item")
    assert "windows of 5m" in data.notes[0] and data.ids[1] == dt.datetime(2024, 1, 1, 0, 5)
    assert ob.frequent_sequences(data).highlights().patterns() == [[["disk full"], ["crash"]]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"session_gap": 1, "period": 1}, "not both"),
        ({"session_gap": "30m"}, "plain numbers"),
        ({"period": 0.5}, "shorter than"),
        ({"collapse_repeats": "no"}, "collapse_repeats"),
    ],
)
def test_senseless_shaping_is_refused(tmp_path, options, message):
    with pytest.raises(ob.InputError, match=message):
        read(tmp_path, ["1,1,a"], **options)


@pytest.mark.parametrize("gap", ["30m", 5])
def test_a_log_with_no_rows_has_no_sessions(tmp_path, gap):
    assert len(read(tmp_path, [], session_gap=gap)) == 0
