"""HDBSCAN's condensed tree, drawn as icicles that narrow as their rows fall out."""

from collections.abc import Sequence

import numpy as np

from orebody._base.arrays import Array
from orebody._base.display import style
from orebody._base.display.view import Figure, Plot, View
from orebody.cluster.hdbscan.condense import CondensedTree

_MOST_BRANCHES = 120
_STEPS = 200  # Distances at which the branches are measured.


def view(tree: CondensedTree, example_rows: bool = False) -> View:
    return View("HDBSCAN's condensed tree", [], [condensed_tree_plot(tree)])


def condensed_tree_plot(
    tree: CondensedTree, labels: Array | None = None, names: Sequence[str] = ()
) -> Plot:
    """The tree, coloured by cluster. `labels` are those of its rows, if they were renumbered."""
    (parents, sizes, births, ends), numbers = tree.branches, np.arange(len(tree.chosen) + 1)
    if labels is not None:
        numbers.fill(-1)
        np.maximum.at(numbers, tree.clusters[tree.row_branches], labels)
    clusters = np.where(tree.clusters < 0, -1, numbers[tree.clusters])
    shown = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_BRANCHES])
    # A stray row would stretch the axis, and copies part only at distance 0.
    known = np.append(tree.row_exits[tree.row_exits > 0], ends[ends > 0])
    top = 1.5 * (ends[0] or known.max(initial=1))
    bottom = min(np.quantile(known, 0.01), top / 3) if len(known) else top / 3

    def draw(figure: Figure) -> None:
        axes, middles = figure.subplots(), _middles(parents, sizes)
        for branch in shown:
            start, stop = np.clip([births[branch], ends[branch]], bottom, top)
            heights = np.geomspace(start, stop, _STEPS)
            exits = np.sort(tree.row_exits[tree.row_branches == branch])
            half = (sizes[branch] - len(exits) + exits.searchsorted(heights, "right")) / 2
            colour = style.colour(clusters[branch]) if clusters[branch] >= 0 else style.FAINT
            middle = middles[branch]
            axes.fill_betweenx(heights, middle - half, middle + half, color=colour, linewidth=0.6)
            axes.plot([middle, middles[parents[branch]]], [start] * 2, color=style.MUTED, lw=0.6)
        axes.set(yscale="log", ylim=(bottom, top), xticks=[], xlabel="Width: the rows that remain")
        axes.set_ylabel("Distance (denser below)")
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_formatter(lambda y, _: f"{y:g}" if f"{y:e}"[0] in "25" else "")
        axes.spines["bottom"].set_visible(False)
        style.cluster_legend(figure, names or [f"Cluster {c}" for c in range(len(tree.chosen))], 6)

    caption = "Going down, rows fall away and groups split. A long branch is a stable group."
    if len(shown) < len(parents):
        caption += f" The largest {len(shown)} of {len(parents):,} branches are shown."
    return Plot("condensed_tree", "How the dense groups part", draw, caption)


def _middles(parents: Array, sizes: Array) -> Array:
    """Where each branch hangs: siblings share out their parent's room by their sizes."""
    siblings = np.bincount(parents[1:], sizes[1:], len(parents))
    rooms, lefts, taken = sizes * 1.0, np.zeros(len(parents)), np.zeros(len(parents))
    rooms[0] *= 1.2
    for branch, parent in enumerate(parents[1:], 1):
        rooms[branch] = rooms[parent] * sizes[branch] / siblings[parent]
        lefts[branch] = lefts[parent] + taken[parent]
        taken[parent] += rooms[branch]
    return lefts + rooms / 2
