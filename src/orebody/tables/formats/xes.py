"""XES event logs (IEEE 1849), as a table with a row for each event.

Columns have the attributes' keys. Those of a trace start with `case:`, as is usual in process
mining, so a log's ids, times and activities are in the three `STANDARD_COLUMNS`.
"""

from xml.parsers import expat

import polars as pl

from orebody._base.errors import InputError
from orebody._base.parallel.memory import require_memory
from orebody.tables.formats.frames import VALUE_BYTES, named_grid
from orebody.tables.layout.body import Grid
from orebody.tables.options import ReadOptions

STANDARD_COLUMNS = "case:concept:name", "time:timestamp", "concept:name"

_TYPES = {"int": pl.Int64, "float": pl.Float64}


class _Log:
    """Gathers the attributes of traces and events. Those nested in other attributes are skipped."""

    def __init__(self) -> None:
        self.events: list[dict[str, str]] = []
        self.kinds: dict[str, str] = {}
        self._open: list[str] = []
        self._trace: dict[str, str] = {}
        self._first_event = self._n_traces = 0

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        kind, parent = tag.rpartition(":")[2], self._open[-1] if self._open else ""
        self._open.append(kind)
        if kind == "trace":
            self._n_traces += 1
            self._trace = {STANDARD_COLUMNS[0]: f"trace {self._n_traces}"}
            self._first_event = len(self.events)
            self.kinds.setdefault(STANDARD_COLUMNS[0], "string")
        elif kind == "event":
            self.events.append({})
        elif parent in ("trace", "event") and attributes.keys() >= {"key", "value"}:
            key = "case:" * (parent == "trace") + attributes["key"]
            (self._trace if parent == "trace" else self.events[-1])[key] = attributes["value"]
            self.kinds.setdefault(key, kind)

    def end(self, tag: str) -> None:
        if self._open.pop() == "trace":
            for event in self.events[self._first_event :]:
                event.update(self._trace)


def read_xes(data: bytes, name: str, options: ReadOptions) -> Grid:
    def refuse_entities(*_: object) -> None:
        raise InputError(f"{name} declares XML entities, which an XES log has no use for.")

    log, parser = _Log(), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = log.start, log.end
    parser.EntityDeclHandler = refuse_entities
    try:
        parser.Parse(data, True)
    except (expat.ExpatError, LookupError) as error:
        raise InputError(f"{name} cannot be read as an XES log: {error}.") from None
    if STANDARD_COLUMNS[1] not in log.kinds:  # Times are optional, and events are in order.
        log.kinds[STANDARD_COLUMNS[1]] = "int"
        for position, event in enumerate(log.events, 1):
            event[STANDARD_COLUMNS[1]] = str(position)
    require_memory(
        2 * VALUE_BYTES * len(log.kinds) * len(log.events), f"Reading {name}", "Split it."
    )
    columns = []
    for key, kind in log.kinds.items():
        text = pl.Series([event.get(key) for event in log.events], dtype=pl.String)
        typed = text.cast(_TYPES.get(kind, pl.String), strict=False)
        columns.append(typed if typed.null_count() == text.null_count() else text)
    return named_grid(list(log.kinds), columns, "json")._replace(
        place=lambda row: f"event {row + 1:,}"
    )
