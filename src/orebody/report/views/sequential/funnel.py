"""What to show about a funnel: who reaches each step, and where the rest drop out."""

import numpy as np

from orebody._base.display import style
from orebody._base.display.view import Column, Figure, Plot, Table, View
from orebody._base.text import counted, percent
from orebody.report.views.sequential.patterns import COUNT, limits_text
from orebody.sequential.data.times import elapsed_text
from orebody.sequential.journeys.funnel import Funnel, Stages

_GROUPS_DRAWN, _BRIEF_GROUPS = 8, 12
_FEWEST_COMPARED = 30  # The usual least sample for a share to be roughly normal.


def view(funnel: Funnel, example_rows: bool = False) -> View:
    overall, steps = funnel.overall, funnel.steps
    dropped = [None, *(-np.diff(overall.counts)).tolist()]
    columns = [Column("step"), COUNT, Column("share", percent), Column("from previous", percent)]
    sections: list[Table | Plot] = [
        Plot(
            "funnel",
            "The funnel",
            lambda figure: _draw(figure, funnel),
            size=(9.0, 0.6 + 0.6 * len(steps)),
        ),
        Table(
            "Steps",
            [*columns, Column("drop out", "{:,}".format), Column("median wait")],
            [
                (*row, lost, None if wait is None else elapsed_text(wait))
                for (*row, wait), lost in zip(overall.rows(steps), dropped, strict=True)
            ],
            "Each row counts the sequences that take the steps so far in order, with anything in "
            "between. The share is of all sequences, and the wait is from the step before.",
        ),
    ]
    if groups := sorted(funnel.groups, key=lambda own: -own.counts[0]):
        sections += [_groups_table(funnel, groups[:_BRIEF_GROUPS]), _groups_plot(funnel, groups)]
    summary = {"sequences": overall.size, "steps": steps, **funnel.settings}
    return View("Funnel", _findings(funnel), sections, summary, funnel.settings, funnel.notes)


def _conversion(stages: Stages) -> float | None:
    return stages.counts[-1] / stages.counts[0] if stages.counts[0] else None


def _findings(funnel: Funnel) -> list[str]:
    steps, counts = funnel.steps, funnel.overall.counts
    start = f"Of {counted(funnel.overall.size, 'sequence')}, {counts[0]:,} reach {steps[0]}"
    if len(steps) == 1 or not counts[0]:
        return [f"{start}."]
    findings = [
        f"{start}, and {counts[-1]:,} of those ({percent(counts[-1] / counts[0])}) go all the way "
        f"to {steps[-1]}{limits_text(funnel.settings)}."
    ]
    losses = -np.diff(counts) / np.maximum(counts[:-1], 1)
    if len(steps) > 2 and losses[worst := int(losses.argmax())]:
        findings.append(
            f"The steepest drop is from {steps[worst]} to {steps[worst + 1]}, which loses "
            f"{percent(losses[worst])} ({counted(counts[worst] - counts[worst + 1], 'sequence')})."
        )
    compared = [own for own in funnel.groups if own.counts[0] >= _FEWEST_COMPARED]
    if len(compared) > 1:
        findings.append(_comparison(funnel.settings["by"], compared))
    return findings


def _comparison(column: str, groups: list[Stages]) -> str:
    from scipy.special import chdtrc

    entered, done = np.array([(own.counts[0], own.counts[-1]) for own in groups], np.float64).T
    shares, pooled = done / entered, done.sum() / entered.sum()
    chi_square = entered @ (shares - pooled) ** 2 / (pooled * (1 - pooled) or 1)
    high, low = (
        f"{groups[i].group} ({percent(shares[i])})" for i in (shares.argmax(), shares.argmin())
    )
    by_chance = " That could be chance." * bool(chdtrc(len(groups) - 1, chi_square) > 0.05)
    return (
        f"The share that goes all the way is highest where {column} is {high}, and lowest where "
        f"it is {low}.{by_chance}"
    )


def _groups_table(funnel: Funnel, largest: list[Stages]) -> Table:
    groups = sorted(funnel.groups, key=lambda own: own not in largest)
    steps = [Column(style.label(step, 20), "{:,}".format) for step in funnel.steps]
    return Table(
        f"By {funnel.settings['by']}",
        [Column("group"), COUNT, *steps, Column("all the way", percent)],
        [(own.group, own.size, *own.counts, _conversion(own)) for own in groups],
        '"All the way" is the share of those at the first step that reach the last.',
        brief_rows=_BRIEF_GROUPS,
    )


def _draw(figure: Figure, funnel: Funnel) -> None:
    axes, rows = figure.subplots(), funnel.overall.rows(funnel.steps)
    counts = funnel.overall.counts
    before = [counts[0], *counts[:-1]]
    axes.barh(range(len(rows)), before, 0.7, color=style.FAINT, label="dropped out")
    axes.barh(range(len(rows)), counts, 0.7, color=style.PRIMARY, label="reached")
    for place, (_, count, _, share, wait) in enumerate(rows):
        text = f"{count:,}" + (
            "" if wait is None else f"\n{percent(share)} go on, after {elapsed_text(wait)}"
        )
        end = before[place], place
        axes.annotate(text, end, (5, 0), textcoords="offset points", va="center", size=8.5)
    axes.set_yticks(range(len(rows)), list(map(style.label, funnel.steps)))
    axes.set(xlim=(0, 1.3 * max(counts[0], 1)), ylim=(len(rows) - 0.5, -0.5), xticks=[])
    axes.spines["bottom"].set_visible(False)
    figure.legend(loc="outside lower right", ncols=2, reverse=True)


def _groups_plot(funnel: Funnel, by_size: list[Stages]) -> Plot:
    def draw(figure: Figure) -> None:
        axes, largest = figure.subplots(), by_size[:_GROUPS_DRAWN]
        for index, own in enumerate(own for own in funnel.groups if own in largest):
            shares = np.array(own.counts) / max(own.counts[0], 1)
            axes.plot(
                shares,
                label=style.label(own.group),
                color=style.colour(index),
                marker=style.marker(index),
            )
        axes.set_xticks(range(len(funnel.steps)), [style.label(step, 18) for step in funnel.steps])
        axes.yaxis.set_major_formatter(lambda share, _: f"{share:.0%}")
        axes.set(ylim=(0, 1.04), ylabel="of those at the first step")
        figure.legend(loc="outside right upper")

    caption = f"The {_GROUPS_DRAWN} largest groups." * (len(by_size) > _GROUPS_DRAWN)
    return Plot("groups", "The funnel of each group", draw, caption, (9.0, 3.8))
