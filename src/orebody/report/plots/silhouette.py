"""The silhouette plot: each cluster's rows as a wedge, from the best placed to the worst."""

from collections.abc import Sequence

import numpy as np

from orebody._base.arrays import Array
from orebody._base.display.style import INK, MUTED, colour, label
from orebody._base.display.view import Figure, Plot

_MOST_STEPS = 1500  # Over all wedges, so that the figure is as small at a million rows.
_MOST_NAMED = 30


def silhouette_plot(widths: Array, labels: Array, names: Sequence[str] | None = None) -> Plot:
    """A report section for rows' silhouettes. `labels` count from 0; noise is left out."""
    n_clusters = int(labels.max()) + 1
    return Plot(
        "silhouette",
        "How well each row fits its cluster",
        lambda figure: _draw(figure, widths, labels, names),
        "Each wedge is a cluster, and its thickness is the cluster's size. A row near 1 is far "
        "closer to its own cluster than to the next; below 0 it is closer to another.",
        (7.0, float(np.clip(2.2 + 0.25 * n_clusters, 3.4, 7.5))),
    )


def _draw(figure: Figure, widths: Array, labels: Array, names: Sequence[str] | None) -> None:
    axes, clusters = figure.subplots(), np.unique(labels[labels >= 0])
    kept = widths[labels >= 0]
    top, middles = 0.0, []
    for cluster in clusters:
        own = np.sort(widths[labels == cluster])[::-1]
        share = len(own) / len(kept)
        steps = min(len(own), max(8, round(_MOST_STEPS * share)))
        shown = own[np.linspace(0, len(own) - 1, steps).round().astype(int)]
        edges = np.linspace(top, top + share, steps + 1)
        axes.stairs(shown, edges, orientation="horizontal", fill=True, color=colour(cluster))
        middles.append(top + share / 2)
        top += share + 0.4 / len(clusters)  # The gap keeps small clusters' names apart.
    every = -(-len(clusters) // _MOST_NAMED)
    titles = [label(names[cluster]) if names else f"Cluster {cluster}" for cluster in clusters]
    axes.set_yticks(middles[::every], titles[::every])
    axes.axvline(0, color=MUTED, linewidth=0.8)
    axes.axvline(kept.mean(), color=INK, linestyle="--", linewidth=1)
    axes.set(
        xlabel=f"Silhouette (dashed line: the mean, {kept.mean():.2f})",
        xlim=(min(-0.1, kept.min() - 0.05), 1),
        ylim=(top, -0.02),
    )
    axes.spines["left"].set_visible(False)
    axes.tick_params(axis="y", length=0)
