"""The kinds of row in which a target stands out."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from orebody._base.display import style
from orebody._base.display.view import Column, Figure, Plot, Table, View
from orebody._base.text import number, percent
from orebody.association.subgroups.attributes import Condition, meeting
from orebody.association.subgroups.result import Subgroups, SubgroupTarget

_MOST_BARS = 12
_TINY = 1e-12


def view(result: Subgroups, example_rows: bool = False) -> View:
    target, found = result.target, result.to_polars()
    n, overall = len(target.values), float(target.values.mean())
    rows = [
        (" and ".join(conditions), size, size / n, level, held, p_value)
        for conditions, size, level, _, held, p_value in found.rows()
    ]
    columns = [
        Column("subgroup"),
        Column("rows", "{:,}".format),
        Column("share of rows", percent, page_only=True),
        Column(target.statistic, target.show),
        Column("held out", target.show),
        Column("p-value", lambda p: f"< {_TINY}" if p < _TINY else number(p, 2), page_only=True),
    ]
    caption = (
        f"Subgroups may share rows. 'Held out' is the {target.statistic} in the third of the rows "
        "that the search never saw."
    )
    sections: list[Table | Plot] = [Table("Subgroups", columns, rows, caption)]
    if bars := rows[:_MOST_BARS]:
        draw, size = partial(_draw, target, bars), (7.5, 1.2 + 0.55 * len(bars))
        title = f"The {target.statistic} in each subgroup"
        sections.append(Plot("subgroups", title, draw, size=size))
    return View(
        f"Where {target.label} is {'lowest' if target.lowest else 'highest'}",
        _findings(result, target.show(overall)),
        sections,
        {"target": target.name, "positive": target.positive, "rows": n, "overall": overall},
        result.settings,
        result.notes,
    )


def _findings(result: Subgroups, overall: str) -> list[str]:
    target = result.target
    subject = f"The {target.statistic} of {target.label}"
    if not len(result):
        return [f"{subject} is {overall}, and no kind of row stands out by more than chance."]
    conditions, attributes = result.found[0].conditions, result.attributes

    def summary(own: Sequence[Condition]) -> str:
        values = target.values[meeting(own, attributes)]
        texts = " and ".join(one.text(attributes) for one in own)
        return f"{target.show(values.mean())} in the {len(values):,} rows with {texts}"

    findings = [f"{subject} is {summary(conditions)}, against {overall} overall."]
    strongest = [one for one in conditions if one.column == conditions[0].column]
    if len(strongest) < len(conditions):
        findings.append(f"It is {summary(strongest)} alone.")
    if target.positive is not None and not target.lowest:
        inside = meeting(conditions, attributes)
        caught = percent(target.values[inside].sum() / target.values.sum())
        findings.append(
            f"The first subgroup is {percent(inside.mean())} of the rows, and holds {caught} of "
            f"those with {target.label}."
        )
    return [*findings, "Each subgroup held up on unseen rows. That shows a link, not a cause."]


def _draw(target: SubgroupTarget, rows: list[tuple[Any, ...]], figure: Figure) -> None:
    axes, (names, sizes, _, levels, held, _) = figure.subplots(), zip(*rows, strict=True)
    places, overall = np.arange(len(rows)), target.values.mean()
    axes.barh(places, levels, 0.36, color=style.PRIMARY, label="All its rows")
    axes.plot(held, places, "D", color=style.PALETTE[1], markersize=5, label="Its held-out rows")
    axes.axvline(overall, color=style.MUTED, linestyle=":", label="The whole table", zorder=0)
    for place, name, size, level in zip(places, names, sizes, levels, strict=True):
        text = f"{style.label(name, 85)}: {target.show(level)} of {size:,} rows"
        axes.text(0.005, place - 0.27, text, transform=axes.get_yaxis_transform(), size=8.5)
    axes.set(yticks=[], ylim=(len(rows) - 0.6, -0.7), xlabel=style.label(target.label, 60))
    axes.xaxis.set_major_formatter(lambda value, _: target.show(value))
    figure.legend(loc="outside upper center", ncols=3)
