import gzip

import pytest

import orebody as ob

LOG = """<?xml version="1.0" encoding="UTF-8" ?>
<!-- Written by hand. -->
<log xes.version="1.0" xmlns="http://www.xes-standard.org/">
  <global scope="event"><string key="concept:name" value="__INVALID__"/></global>
  <string key="concept:name" value="the log"/>
  <trace>
    <event>
      <string key="concept:name" value="R&amp;D"><string key="nested" value="skipped"/></string>
      <date key="time:timestamp" value="2024-01-01T09:00:00.000+01:00"/>
      <int key="cost" value="5"/>
    </event>
    <event>
      <string key="concept:name" value="pay"/>
      <date key="time:timestamp" value="2024-01-01T08:30:00Z"/>
    </event>
    <string key="concept:name" value="007"/>
    <float key="amount" value="1.5"/>
  </trace>
  <trace>
    <event>
      <string key="concept:name" value="pay"/>
      <date key="time:timestamp" value="2024-01-02T08:30:00Z"/>
    </event>
  </trace>
</log>"""


def test_a_log_is_a_table_of_events_with_their_traces_attributes(tmp_path):
    (path := tmp_path / "log.xml").write_text(LOG)
    assert ob.read_table(path).drop("time:timestamp").to_dict(as_series=False) == {
        "case:concept:name": ["007", "007", "trace 2"],
        "concept:name": ["R&D", "pay", "pay"],
        "cost": [5, None, None],
        "case:amount": [1.5, 1.5, None],
    }


def test_sequences_need_no_column_names(tmp_path, command):
    (path := tmp_path / "log.xes.gz").write_bytes(gzip.compress(LOG.encode()))
    for data in (ob.Sequences.read(path), ob.Sequences.from_events(path)):
        assert data.matching(["R&D", "pay"], min_gap="29m", max_gap="30m") == ["007"]
    assert "30 min" in command("funnel", path, "--steps", "R&D,pay").out


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LOG[:600], "cannot be read as an XES event log"),
        ('<!DOCTYPE log [<!ENTITY a "b">]><log/>', "entities"),
    ],
)
def test_a_damaged_log_is_refused(tmp_path, text, message):
    (path := tmp_path / "log.xes").write_text(text)
    with pytest.raises(ob.InputError, match=message):
        ob.read_table(path)


def test_events_with_no_times_are_taken_in_their_order(tmp_path, command):
    events = "".join(f'<event><string key="concept:name" value="{x}"/></event>' for x in "ba")
    (path := tmp_path / "log.xes").write_text(f"<log>{f'<trace>{events}</trace>' * 3}</log>")
    assert ob.Sequences.read(path).count(["b", "a"], max_gap=1) == 3
    assert "The next event" in command("recommend", path).out
