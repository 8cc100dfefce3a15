"""The tables of a segmentation."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from orebody._base.display.view import Column, Table
from orebody._base.text import number, percent, shortened
from orebody.report.views.segmentation.measures import (
    MOST_SEGMENTS,
    Measure,
    amounts_of,
    outcomes_of,
    whole_percent,
)
from orebody.tables.cells import as_text, off_calendar
from orebody.workflow.segment.alternatives import STABLE, Alternative
from orebody.workflow.segment.result import Segmentation
from orebody.workflow.segment.run import Run
from orebody.workflow.segment.scoring import NOISE

_PAGE_ROWS = 200
_BRIEF_SEGMENTS = 6
_MOST_OUTCOMES = 12
_COUNT = "{:,}".format
_SEGMENT = (Column("#", str), Column("segment"))


def segments(result: Segmentation) -> Table:
    rows = result.profile.select("cluster", "name", "size", "share", "description").rows()
    if n_noise := result.profiles.n_noise:
        noise = -1, NOISE, n_noise, n_noise / result.profiles.sizes[-1], ""
        rows.insert(min(result.k, MOST_SEGMENTS - 1), noise)
    columns = [*_SEGMENT, Column("rows", _COUNT), Column("share", percent)]
    columns.append(Column("what sets it apart"))
    caption = "In brackets: the segment's median or mean, or the share of its rows."
    return Table("The segments", columns, rows[:_PAGE_ROWS], caption, len(rows), MOST_SEGMENTS)


def outcomes(result: Segmentation) -> Iterator[Table]:
    if not (totals := outcomes_of(result.portrait)[:_MOST_OUTCOMES]):
        return
    sizes, columns = result.profiles.sizes, [*_SEGMENT, Column("share of rows", whole_percent)]
    cells = [[*range(result.k), None], [*result.names, "All rows"], (sizes / sizes[-1]).tolist()]
    for place, total in enumerate(totals):
        title = total.title if total.is_rate else f"mean {total.title}"
        columns.append(Column(title, whole_percent if total.is_rate else number, place > 2))
        columns.append(Column("share of total", whole_percent, place > 2))
        cells += [pl.Series(own, nan_to_null=True).to_list() for own in (total.means, total.shares)]
    caption = "These columns had no part in shaping the segments." * bool(result.portrait.described)
    rows = [*zip(*cells, strict=True)]
    yield Table("Outcomes", columns, rows[:_PAGE_ROWS], caption, len(rows), MOST_SEGMENTS + 1)


def amounts(result: Segmentation) -> Iterator[Table]:
    if not (totals := amounts_of(result.portrait)[:_PAGE_ROWS]):
        return
    k, sizes = min(result.k, MOST_SEGMENTS), result.profiles.sizes
    columns = [Column("column"), *(Column(name, whole_percent) for name in result.names[:k])]
    lines = [("rows", sizes / sizes[-1]), *((total.title, total.shares) for total in totals)]
    rows = [(title, *shares[:k].tolist()) for title, shares in lines]
    caption = "Each segment's part of a column's sum."
    yield Table("Shares of totals", columns, rows, caption, brief_rows=0)


def rules(result: Segmentation) -> Table:
    columns = [
        *_SEGMENT,
        Column("rule"),
        *(Column(n, whole_percent) for n in ("precision", "recall")),
    ]
    caption = (
        "Precision is the share of the rows meeting the rule that are in the segment. Recall is "
        "the share of the segment that meets the rule."
    )
    rows = result.rules.drop_nulls().rows()
    return Table("A rule of thumb for each", columns, rows[:_PAGE_ROWS], caption, len(rows), 12)


def side_by_side(result: Segmentation, measures: Sequence[Measure]) -> Table:
    shown = range(min(result.k, MOST_SEGMENTS))
    columns = [Column(result.names[c], page_only=c >= _BRIEF_SEGMENTS) for c in shown]
    rows = [(title, *texts[: len(shown)], texts[-1]) for title, texts, _ in measures]
    caption = "Medians in the table's own units, unless they say mean; and shares of rows."
    columns = [Column("column"), *columns, Column("all rows")]
    return Table("Typical values", columns, rows, caption, brief_rows=24)


def alternatives(found: Sequence[Alternative]) -> Table:
    columns = [
        Column("k"),
        Column("method"),
        Column("stability", "{:.2f}".format),
        Column("smallest segment", percent),
        Column("chosen", lambda chosen: "yes" * chosen),
    ]
    caption = (
        "Stability is how well the segments are found again in a sample of the rows: 1 is exactly, "
        f"and {STABLE} is enough to rely on. Ask for any of these by its k."
    )
    return Table("Other numbers of segments", columns, [one[:-1] for one in found], caption)


def moves(result: Segmentation) -> Table:
    moved = result.moves.filter(pl.col("earlier_name") != pl.col("name"))
    rows = moved.sort("rows", descending=True, maintain_order=True).rows()
    columns = [Column("earlier model"), Column("this model"), Column("rows", _COUNT)]
    caption = "Rows that the two models place differently. Written rows have their earlier_name."
    return Table("Who moved where", columns, rows[:_PAGE_ROWS], caption, len(rows), 8)


def _value_text(value: Any) -> str:
    return number(value) if isinstance(value, float) else shortened(str(value), 40)


def example_rows(result: Segmentation, run: Run) -> Iterator[Table]:
    own, decisions = run.scored.source.names, result.steps.decisions
    ids = [decision.column for decision in decisions if decision.role in ("id", "text")]
    used = {*result.steps.names} - {vector.name for vector in result.steps.vectors}
    names = [*ids[:1], *(name for name in own if name in used)][:14]

    def table(title: str, frame: pl.DataFrame, lead: dict[str, int], caption: str) -> Table:
        """`lead` has places among the added columns, whose names may have taken a suffix."""
        added = [frame.columns[len(own) + place] for place in lead.values()]
        columns = [Column(heading, _value_text) for heading in (*lead, *names)]
        cells = [c if off_calendar(c) is None else as_text(c) for c in frame.select(*added, *names)]
        return Table(title, columns, pl.DataFrame(cells).rows(), caption, brief_rows=0)

    typical = result.typical_rows(3 if result.k <= 8 else 1).head(3 * MOST_SEGMENTS)
    yield table("Typical rows", typical, {"segment": 1}, "The rows nearest each segment's middle.")
    lead = {"segment": 1, "score": 4, "why": 5}
    yield table("Unusual rows", result.unusual_rows(12), lead, "The highest anomaly scores.")


def preparation(result: Segmentation) -> Table:
    columns = [
        Column("column"),
        Column("role"),
        Column("weight", "{:g}".format),
        Column("what was done"),
        Column("why"),
    ]
    return Table("How each column was prepared", columns, result.steps.decisions, brief_rows=40)
