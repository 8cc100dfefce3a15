"""The k-distance curve, from which DBSCAN's eps is read."""

import numpy as np

from orebody._base.arrays import Array
from orebody._base.display import style
from orebody._base.display.view import Figure, Plot
from orebody._base.text import number, percent

_MOST_POINTS = 1000
_MOST_HEIGHT = 4  # Times eps, so that a stray row cannot flatten the bend.


def k_distance(curve: Array, eps: float, min_samples: int) -> Plot:
    """The ascending `curve` of `dbscan.k_distances`, with `eps` marked."""
    n = len(curve)
    cores = np.searchsorted(curve, eps, side="right") / n
    top = max(_MOST_HEIGHT * eps, curve[n * 9 // 10])

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        rows = np.linspace(0, n - 1, min(n, _MOST_POINTS)).round().astype(int)
        axes.plot(100 * (rows + 1) / n, curve[rows], color=style.PRIMARY)
        axes.axhline(eps, color=style.ACCENT, linestyle="--", linewidth=1)
        axes.annotate(
            f"eps = {number(eps)}", (2, eps), (0, 4), textcoords="offset points", color=style.ACCENT
        )
        axes.set(xlim=(0, 100.5), ylim=(0, 1.08 * min(top, max(curve[-1], eps))))
        axes.set_xlabel("Rows, from the most crowded to the most isolated (%)")
        axes.set_ylabel(f"Distance that takes in {min_samples:,} rows")
        axes.grid(axis="y")
        style.plain_ticks(axes.yaxis)

    caption = f"The {percent(cores)} of rows at or below the line are cores."
    if curve[-1] > top:
        caption += f" The curve goes on up to {number(curve[-1])}."
    return Plot("k_distance", "How crowded each row is", draw, caption)
