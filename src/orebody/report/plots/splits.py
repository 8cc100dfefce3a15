"""How clusters split as their number grows: a row of bars for each k, joined by ribbons."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from orebody._base.arrays import Array
from orebody._base.display import style
from orebody._base.display.view import Axes, Figure, Plot

_GAPS, _BAR = 0.12, 0.14  # The gaps' share of a row's width, and half a bar's height.
_LEAST_RIBBON, _LEAST_LABELLED = 0.004, 0.04  # Shares of the rows.


def _ordered(divisions: Sequence[Array]) -> list[Array]:
    """The labels renumbered from left to right, each cluster under the ones that it came from."""
    ordered = [divisions[0]]
    for labels in divisions[1:]:
        parents = np.bincount(labels, ordered[-1]) / np.maximum(np.bincount(labels), 1)
        ordered.append(np.argsort(np.argsort(parents, kind="stable"))[labels])
    return ordered


def _starts(shares: Array) -> Array:
    return np.asarray(shares.cumsum() - shares + np.linspace(0, _GAPS, len(shares)))


def _ribbons(axes: Axes, row: int, above: Array, below: Array, chosen: Array) -> None:
    """Each ribbon is split by the `chosen` clusters, whose colours it takes."""
    flows = np.zeros((above.max() + 1, below.max() + 1, chosen.max() + 1))
    np.add.at(flows, (above, below, chosen), 1 / len(above))
    tops, bottoms = _starts(flows.sum((1, 2))), _starts(flows.sum((0, 2)))
    steps = np.linspace(0, 1, 12)
    bend, heights = steps**2 * (3 - 2 * steps), row + _BAR + steps * (1 - 2 * _BAR)
    for a, b, cluster in np.argwhere(flows):
        left, width = tops[a] + (bottoms[b] - tops[a]) * bend, flows[a, b, cluster]
        if width >= _LEAST_RIBBON:
            axes.fill_betweenx(heights, left, left + width, fc=style.colour(cluster), alpha=0.45)
        tops[a] += width
        bottoms[b] += width


def splits_plot(divisions: Sequence[Array], ks: Sequence[int], chosen: int) -> Plot:
    """`divisions` are labels of the same rows for each of `ks`; `chosen` is one of those."""
    colours = divisions[ks.index(chosen)]

    def draw(figure: Figure) -> None:
        axes, ordered = figure.subplots(), _ordered(divisions)
        for row, labels in enumerate(ordered):
            shares = np.bincount(labels) / len(labels)
            fills = [style.MUTED] * len(shares)
            for place, cluster in zip(labels, colours, strict=True) if ks[row] == chosen else ():
                fills[place] = style.colour(cluster)
            bars = axes.barh(row, shares, 2 * _BAR, _starts(shares), color=fills)
            texts = [f"{share:.0%}" * int(share >= _LEAST_LABELLED) for share in shares]
            axes.bar_label(bars, texts, label_type="center", color="white", size=8)
        for row, (above, below) in enumerate(pairwise(ordered)):
            _ribbons(axes, row, above, below, colours)
        axes.set_yticks(range(len(ks)), [f"k = {k}" + " (chosen)" * (k == chosen) for k in ks])
        axes.set(xticks=[], ylim=(len(ks) - 0.7, -0.3))
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)

    caption = (
        "Each bar is a segment, with its share of the rows. Ribbons follow the rows from one k to "
        "the next, in the colours of the chosen segments."
    )
    return Plot(
        "splits", "How segments split as k grows", draw, caption, (7.5, 0.4 + 0.75 * len(ks))
    )
