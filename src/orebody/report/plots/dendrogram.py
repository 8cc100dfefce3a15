"""A dendrogram that stays readable at any size, by drawing only the top of a large tree."""

from collections.abc import Sequence

import numpy as np

from orebody._base.arrays import Array
from orebody._base.display import style
from orebody._base.display.view import Axes, Figure, Plot
from orebody._base.text import counted
from orebody.cluster.hierarchical.merges import HEIGHT, SIZE, first_places

_MOST_BRANCHES = 50
_USUAL_BRANCHES = 30


def dendrogram(matrix: Array, labels: Array, names: Sequence[str]) -> Plot:
    """The tree in `matrix`, coloured by the cut that gave `labels`; `names` names its clusters."""
    n, n_clusters = len(labels), int(labels.max()) + 1
    shown = n if n <= _MOST_BRANCHES else min(max(_USUAL_BRANCHES, 2 * n_clusters), _MOST_BRANCHES)

    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        _draw_branches(axes, matrix, labels, shown)
        _draw_cut(axes, matrix[:, HEIGHT], n_clusters)
        style.cluster_legend(figure, names, 3)

    caption = "Branches that join further to the right are less alike."
    if shown < n:
        caption += f" The {n:,} rows are gathered into the top {shown} branches."
    return Plot("dendrogram", "How the clusters nest", draw, caption, (7.0, 1.2 + 0.17 * shown))


def _draw_branches(axes: Axes, matrix: Array, labels: Array, shown: int) -> None:
    n, places = len(labels), first_places(matrix)
    drawn_labels = np.empty_like(labels)
    drawn_labels[places[:n]] = labels
    sizes = np.append(np.ones(n), matrix[:, SIZE]).astype(int)

    def colour(node: int) -> str:
        held = drawn_labels[places[node] :][: sizes[node]]
        return style.colour(held[0]) if held.min() == held.max() else style.MUTED

    def name(node: int) -> str:
        return f"row {node:,}" if node < n else counted(sizes[node], "row")

    first_node = 2 * n - shown
    pairs = matrix[first_node - n :, :2].astype(int)
    tips = sorted(pairs[pairs < first_node], key=places.__getitem__) or [2 * n - 2]
    ends = {tip: (0.0, float(line)) for line, tip in enumerate(tips)}
    for node, pair in enumerate(pairs, first_node):
        height, middle = matrix[node - n, HEIGHT], sum(ends[child][1] for child in pair) / 2
        for child in pair:
            x, y = ends[child]
            axes.plot([x, height, height], [y, y, middle], color=colour(child), linewidth=1.4)
        ends[node] = height, middle
    axes.set_yticks(range(len(tips)), [name(tip) for tip in tips], fontsize=8)
    axes.set(xlabel="Height", xlim=(0, None), ylim=(len(tips) - 0.4, -0.6))
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    style.plain_ticks(axes.xaxis)


def _draw_cut(axes: Axes, heights: Array, n_clusters: int) -> None:
    """Mark the cut, unless ties or inversions leave no one height that makes it."""
    made = len(heights) + 1 - n_clusters
    below, above = heights[:made].max(initial=0), heights[made:].min(initial=np.inf)
    if below < above < np.inf:
        line = (below + above) / 2
        axes.axvline(line, color=style.INK, linestyle="--", linewidth=0.9, label="Cut")
