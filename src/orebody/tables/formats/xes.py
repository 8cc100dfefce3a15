"""XES event logs (IEEE 1849), as a table with a row for each event.

Columns have the attributes' keys. Those of a trace start with `case:`, as is usual in process
mining, so a log's ids, times and activities are in the three `STANDARD_COLUMNS`.
"""

import io
from xml.etree import ElementTree

import polars as pl

from orebody._base.errors import InputError
from orebody.tables.formats.content import check_cells
from orebody.tables.formats.frames import named_grid
from orebody.tables.layout.body import Grid
from orebody.tables.options import ReadOptions

STANDARD_COLUMNS = _CASE, _TIME, _ = "case:concept:name", "time:timestamp", "concept:name"

_TYPES = {"int": pl.Int64, "float": pl.Float64}


def read_xes(data: bytes, name: str, options: ReadOptions) -> Grid:
    """The attributes of events and traces. Those nested in other attributes are skipped."""
    if b"<!ENTITY" in data:
        raise InputError(f"{name} declares XML entities, which an XES log has no use for.")
    tags, events, n_traces = {_CASE: "string"}, list[dict[str, str]](), 0

    def attributes(element: ElementTree.Element, prefix: str = "") -> dict[str, str]:
        found = {}
        for child in element:
            if (key := child.get("key")) is not None and (value := child.get("value")) is not None:
                found[key := prefix + key] = value
                tags.setdefault(key, child.tag)
        element.clear()
        return found

    for _, element in ElementTree.iterparse(io.BytesIO(data)):
        if element.tag.endswith("event"):
            events.append(attributes(element))
        elif element.tag.endswith("trace"):
            first, n_traces = len(events) - len(element.findall("{*}event")), n_traces + 1
            trace = {_CASE: f"trace {n_traces}"} | attributes(element, "case:")
            check_cells(len(tags) * len(events), name)
            events[first:] = [event | trace for event in events[first:]]
    check_cells(len(tags) * len(events), name)
    columns = {}
    for key, tag in tags.items():
        text = pl.Series([event.get(key) for event in events], dtype=pl.String)
        typed = text.cast(_TYPES.get(tag.rpartition("}")[2], pl.String), strict=False)
        columns[key] = typed if typed.null_count() == text.null_count() else text
    # Times are optional, and events are in order.
    columns.setdefault(_TIME, pl.int_range(1, len(events) + 1, eager=True))
    grid = named_grid(list(columns), list(columns.values()), "json")
    return grid._replace(place=lambda row: f"event {row + 1:,}")
