"""A few paths drawn as a tree that reads from left to right, with shared beginnings merged."""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from orebody._base.display import style
from orebody._base.display.view import Axes, Figure
from orebody._base.text import percent

Path: TypeAlias = tuple[tuple[str | int, ...], ...]

_CHARACTERS_ACROSS = 104
_BOX_SHARE = 0.55  # Of a column's width.


class Stop(NamedTuple):
    """The end of a path: how many sequences get this far, and the typical time of the last step."""

    sequences: int
    wait: str


def draw_tree(figure: Figure, stops: Mapping[Path, Stop]) -> None:
    """Draw `stops`, which must hold every beginning of each path."""
    axes = figure.subplots()
    rows = _rows(stops)
    depth, most = max(map(len, stops)), max(stop.sequences for stop in stops.values())
    for path, stop in stops.items():
        _draw_box(axes, (len(path) - 1, rows[path]), path, stop, _CHARACTERS_ACROSS // (depth + 1))
        if len(path) > 1:
            before = path[:-1]
            caption = f"{percent(stop.sequences / stops[before].sequences)}\nafter {stop.wait}"
            ends = rows[before], rows[path]
            _draw_link(axes, len(before), ends, caption, 1 + 7 * stop.sequences / most)
    axes.set(xlim=(-0.02, depth - 1 + _BOX_SHARE + 0.02), ylim=(max(rows.values()) + 0.5, -0.5))
    axes.set_axis_off()


def _rows(stops: Mapping[Path, Stop]) -> dict[Path, int]:
    """A row for each path's end. Its commonest continuation shares the row."""

    def standing(path: Path) -> list[tuple[int, str]]:
        return [(-stops[path[:n]].sequences, repr(path[n - 1])) for n in range(1, len(path) + 1)]

    rows: dict[Path, int] = {}
    row, previous = -1, None
    for path in sorted(stops, key=standing):
        row += path[:-1] != previous
        rows[path], previous = row, path
    return rows


def _draw_box(axes: Axes, place: tuple[int, int], path: Path, stop: Stop, letters: int) -> None:
    from matplotlib.patches import Rectangle

    x, y = place
    axes.add_patch(
        Rectangle((x, y - 0.4), _BOX_SHARE, 0.8, facecolor="#eaf3f9", edgecolor=style.PRIMARY)
    )
    name = style.label(" + ".join(map(str, path[-1])), min(letters, 36))
    middle = x + _BOX_SHARE / 2
    axes.text(middle, y - 0.14, name, ha="center", va="center", size=8.5)
    axes.text(
        middle, y + 0.2, f"{stop.sequences:,}", ha="center", va="center", size=8, color=style.MUTED
    )


def _draw_link(axes: Axes, column: int, rows: tuple[int, int], caption: str, width: float) -> None:
    start, bend = column - 1 + _BOX_SHARE, 0.25 * (1 - _BOX_SHARE)
    along = np.linspace(0, 1, 24)
    x = np.append(start + bend * along, column)
    y = np.append(rows[0] + (rows[1] - rows[0]) * along**2 * (3 - 2 * along), rows[1])
    axes.plot(x, y, color="#9cc7e2", linewidth=width, solid_capstyle="butt", zorder=0)
    middle = (start + bend + column) / 2
    axes.text(middle, rows[1], caption, ha="center", va="center", size=8, linespacing=2.3)
