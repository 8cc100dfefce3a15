"""A directly-follows graph, drawn as a column of boxes with an arc for each step that skips some.

Arcs that lead down are on the right and arcs that lead back up are on the left, so none crosses a
box.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from orebody._base.display import style
from orebody._base.display.view import Axes, Figure

ROW_INCHES = 0.82
_HALF_WIDTH, _HALF_HEIGHT = 1.35, 0.28  # Of a box, in a drawing 10 wide with rows 1 apart.
_WIDEST_ARC = 3.2


class Activity(NamedTuple):
    name: str
    detail: str


class Arrow(NamedTuple):
    times: int
    caption: str


def draw_process_map(
    figure: Figure, boxes: Sequence[Activity], arrows: Mapping[tuple[int, int], Arrow]
) -> None:
    """Draw `boxes` from the top down, and the `arrows` between pairs of their rows."""
    from matplotlib.patches import Rectangle

    axes = figure.subplots()
    for row, box in enumerate(boxes):
        corner, size = (-_HALF_WIDTH, row - _HALF_HEIGHT), (2 * _HALF_WIDTH, 2 * _HALF_HEIGHT)
        axes.add_patch(Rectangle(corner, *size, facecolor="#eaf3f9", edgecolor=style.PRIMARY))
        axes.text(0, row - 0.09, style.label(box.name, 30), ha="center", va="center", size=10)
        axes.text(0, row + 0.13, box.detail, ha="center", va="center", size=8, color=style.MUTED)
    most = max((arrow.times for arrow in arrows.values()), default=1)
    longest = max((abs(end - start) for start, end in arrows), default=1)
    for (start, end), arrow in arrows.items():
        bulge = _WIDEST_ARC * np.sign(end - start) * (abs(end - start) / max(longest, 5)) ** 0.7
        _draw_arrow(axes, start, end, bulge, arrow.caption, 0.8 + 5 * arrow.times / most)
    axes.set(xlim=(-5, 5), ylim=(len(boxes) - 0.6, -0.4))
    axes.set_axis_off()


def _draw_arrow(axes: Axes, start: int, end: int, bulge: float, caption: str, width: float) -> None:
    colour, middle = "#7fb6d9" if end > start else "#e8b98a", (start + end) / 2
    if end == start + 1:
        x, y = np.zeros(2), np.array([start + _HALF_HEIGHT, end - _HALF_HEIGHT - 0.07])
        head, place, align = "v", 0.15, "left"
    else:
        side, turn = np.sign(bulge), np.linspace(0, np.pi, 60)
        x = side * _HALF_WIDTH + bulge * np.sin(turn)
        y = middle - (end - start - 0.24 * side) / 2 * np.cos(turn)
        x[-1] += 0.06 * side
        head, place, align = "<" if side > 0 else ">", side * _HALF_WIDTH + bulge, "center"
    axes.plot(x, y, color=colour, linewidth=width, solid_capstyle="butt", zorder=0)
    axes.plot(x[-1], y[-1], marker=head, color=colour, markersize=6 + width, zorder=0)
    behind = {"facecolor": "white", "edgecolor": "none", "alpha": 0.85, "pad": 1}
    text = caption.replace("\n", " · ") if align == "left" else caption
    axes.text(place, middle, text, ha=align, va="center", size=8.5, bbox=behind)
