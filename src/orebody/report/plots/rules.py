"""The plots of association rules."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from orebody._base.display import style
from orebody._base.display.view import Axes, Figure
from orebody._base.text import percent
from orebody.association.rules.result import Rules

_LINE_INCHES = 0.27


class ShownRule(NamedTuple):
    antecedent: list[str]
    consequent: list[str]
    measures: dict[str, Any]

    @property
    def items(self) -> set[str]:
        return {*self.antecedent, *self.consequent}


def draw_spread(rules: Rules, figure: Figure) -> None:
    """Support against confidence, with the highest lifts drawn on top."""
    shown = rules[style.shown_rows(len(rules))].sort("lift", descending=False)
    support, confidence, lift = map(shown.measure, ("support", "confidence", "lift"))
    axes = figure.subplots()
    points = axes.scatter(
        support, confidence, c=lift, cmap=style.SEQUENTIAL, **style.cloud(len(shown))
    )
    if support.max() > 10 * support.min() > 0:
        axes.set_xscale("log")
        style.plain_ticks(axes.xaxis)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(lambda share, _: percent(share))
    sample = f" (a sample of {len(shown):,} rules)" if len(shown) < len(rules) else ""
    axes.set(xlabel=f"Support{sample}", ylabel="Confidence")
    axes.grid()
    figure.colorbar(points, label="Lift").outline.set_visible(False)


def graph_size(rules: Sequence[ShownRule]) -> tuple[float, float]:
    """Room for a line of text for each item on the longer side."""
    sides = ({item for rule in rules for item in rule[side]} for side in (0, 1))
    return 9.0, 0.8 + _LINE_INCHES * max(1.3 * len(rules), *map(len, sides))


def draw_graph(rules: Sequence[ShownRule], figure: Figure) -> None:
    """Antecedents' items, rules and consequents' items in three columns, so no labels overlap."""
    axes = figure.subplots()
    axes.set_axis_off()
    axes.set(xlim=(-0.02, 1.02), ylim=(1, 0))
    numbers = _neighbours_together(rules)
    rules, heights = [rules[number] for number in numbers], _spaced(len(rules))
    left = _item_column(axes, [rule.antecedent for rule in rules], "If", "right")
    right = _item_column(axes, [rule.consequent for rule in rules], "Then", "left")
    circle = {"boxstyle": "circle,pad=0.25", "facecolor": style.PRIMARY, "edgecolor": "none"}
    for number, rule, height in zip(numbers, rules, heights, strict=True):
        for item in rule.antecedent:
            axes.plot([0, 0.5], [left[item], height], color=style.MUTED, linewidth=0.8)
        width = 0.5 + 1.8 * (rule.measures["confidence"] or 0) ** 2
        arrow = {"arrowstyle": "-|>", "color": style.PRIMARY, "linewidth": width}
        for item in rule.consequent:
            axes.annotate("", (1, right[item]), (0.5, height), arrowprops=arrow)
        centred: dict[str, Any] = {"ha": "center", "va": "center", "zorder": 5}
        axes.text(0.5, height, str(number + 1), color="white", size=8, bbox=circle, **centred)


def _spaced(n: int) -> list[float]:
    return [(line + 0.5) / n for line in range(n)]


def _neighbours_together(rules: Sequence[ShownRule]) -> list[int]:
    """An order in which each rule follows the one that shares most with it, to spare crossings."""
    order, waiting = [0], list(range(1, len(rules)))
    while waiting:
        last, placed = rules[order[-1]].items, {*(i for n in order for i in rules[n].items)}
        order.append(
            max(waiting, key=lambda n: (len(rules[n].items & last), len(rules[n].items & placed)))
        )
        waiting.remove(order[-1])
    return order


def _item_column(axes: Axes, sides: list[list[str]], title: str, align: str) -> dict[str, float]:
    """Write each item beside the middle of its rules, and return the heights."""
    lines: dict[str, list[int]] = {}
    for line, side in enumerate(sides):
        for item in side:
            lines.setdefault(item, []).append(line)
    items = sorted(lines, key=lambda item: np.mean(lines[item]))
    heights = dict(zip(items, _spaced(len(items)), strict=True))
    x = -0.02 if align == "right" else 1.02
    axes.text(x, 0, title, ha=align, va="bottom", weight="bold")
    for item, height in heights.items():
        axes.text(x, height, style.label(item, 44), ha=align, va="center", size=8.5)
    return heights
