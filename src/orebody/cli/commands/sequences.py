"""`orebody sequences`."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

from orebody._base.errors import InputError
from orebody.cli.basket_input import columns_wanted, layout_sample, named_items
from orebody.cli.options import SOURCE, Explain, Output, Reading, Threads, names
from orebody.cli.pattern_search import PATTERNS, PatternSearch

if TYPE_CHECKING:
    from orebody.sequential.sequences import Sequences

EventFile = Annotated[
    Path, SOURCE, Parameter(help="A table with one event a row, an XES log or an SPMF file.")
]


@Parameter(name="*", group=Group.create_ordered("Columns of a table", sort_key=-4))
@dataclass(frozen=True)
class EventInput:
    sequence: list[str] | None = None
    """The column, or columns, that say whose event it is. With none, the log is cut in time."""
    time: str | None = None
    """The column of numbers, dates, timestamps or Unix times."""
    item: str | None = None
    """The column that says what happened."""
    quantity: str | None = None
    """A column whose rows of zero or less, such as returns, are left out."""
    session_gap: str | None = None
    """A pause longer than this, such as 30m, starts a new sequence."""
    period: str | None = None
    """Each window of this length, such as 1h, starts a new sequence."""
    collapse_repeats: bool = False
    """Drop each step that is the same as the one before it."""
    item_separator: str | None = None
    """The mark between several items in one cell; by default, worked out."""
    exact_text: bool = False
    """Keep apart items that differ only in letter case or outer spaces."""


@Parameter(name="*", group=PATTERNS)
@dataclass(frozen=True)
class SequenceSearch(PatternSearch):
    algorithm: Literal["auto", "prefixspan", "gsp"] = "auto"
    """Both give the same patterns. Auto is prefixspan, or gsp with --explain."""
    ends_with: list[str] | None = None
    """The goal: items that the last step of every pattern must hold."""
    adjacent: bool = False
    """Nothing may come between two steps."""


@Parameter(name="*", group=Group.create_ordered("Timing (a number, or 7d, 12h, 30m)", sort_key=-2))
@dataclass(frozen=True)
class Constraints:
    min_gap: str | None = None
    """Each step must come more than this after the one before."""
    max_gap: str | None = None
    """Each step must come at most this after the one before."""
    window: str | None = None
    """Items up to this far apart may count as one step."""
    max_span: str | None = None
    """The most time from a pattern's first item to its last."""


def lengths(**given: str | None) -> dict[str, Any]:
    """The lengths of time that were given, as keywords."""
    return {name: int(text) if text.isdecimal() else text for name, text in given.items() if text}


@Parameter(name="*", group=Group.create_ordered("Rules", sort_key=-1))
@dataclass(frozen=True)
class SequenceRuleOptions:
    rules: bool = False
    """Give rules in place of patterns: each pattern's prefix, then its last step."""
    min_confidence: float | None = None
    """The least share of the prefix's sequences that go on. Implies --rules."""
    min_lift: float | None = None
    """The least lift. Implies --rules."""


def sequences(
    file: EventFile,
    /,
    *,
    log: EventInput = EventInput(),
    search: SequenceSearch = SequenceSearch(),
    constraints: Constraints = Constraints(),
    rule_options: SequenceRuleOptions = SequenceRuleOptions(),
    explain: Explain = False,
    n_jobs: Threads = None,
    reading: Reading = Reading(),
    output: Output = Output(),
) -> None:
    """Find what follows what in an event log.

    orebody sequences events.csv --sequence user --time when --item event --max-gap 7d
    """
    from orebody.cli.deliver import check_destinations, deliver
    from orebody.sequential.mine import frequent_sequences

    check_destinations(output, inputs=[file])
    data = read_events(file, log, reading, n_jobs)
    items = {"has": named_items(search.has, data), "ends_with": named_items(search.ends_with, data)}
    keywords: dict[str, Any] = asdict(search) | items | lengths(**asdict(constraints))
    found = frequent_sequences(data, **keywords, explain=explain, n_jobs=n_jobs)
    if rule_options == SequenceRuleOptions():
        deliver(found, output, rows=found.to_polars)
    else:
        rules = found.rules(rule_options.min_confidence or 0.0, rule_options.min_lift, n_jobs)
        deliver(rules, output, rows=rules.to_polars)


def read_events(file: Path, log: EventInput, reading: Reading, n_jobs: int | None) -> "Sequences":
    from orebody.columns.likely_columns import likely_columns
    from orebody.sequential.sequences import Sequences
    from orebody.tables.formats.database import is_database
    from orebody.tables.formats.xes import STANDARD_COLUMNS
    from orebody.tables.write import ENDINGS

    is_table = log != EventInput() or reading.query or reading.where or is_database(file)
    if not is_table and not file.name.lower().removesuffix(".gz").endswith((*ENDINGS, ".xes")):
        if reading.scheduler is not None:
            raise InputError(
                "An SPMF file is read whole, so --scheduler cannot help. Drop it, or give a table "
                "of events with --sequence, --time and --item."
            )
        return Sequences.read(file, reading.encoding)
    source, ids = reading.open(file, n_jobs), names(log.sequence)
    head = layout_sample(source) if not (log.time and log.item) else None
    if head is None or (not (log.time or log.item) and set(STANDARD_COLUMNS) <= set(head.names)):
        keywords = asdict(log) | lengths(session_gap=log.session_gap, period=log.period)
        keywords["sequence"] = ids
        return Sequences.from_events(source, **keywords)
    likely = likely_columns(head)
    guesses: dict[str, str | None] = {
        "sequence": ",".join(ids or ()) or likely.sequence,
        "time": log.time or likely.time or "COLUMN",
        "item": log.item or likely.item or "COLUMN",
    }
    raise columns_wanted(source, "the sequence id, the time and the item", guesses)
