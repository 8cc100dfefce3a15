"""The look that every plot shares. Importing this does not import Matplotlib."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from orebody._base.arrays import Array, generator
from orebody._base.display.view import Axis, Figure
from orebody._base.text import number, printable, shortened

# Okabe and Ito's colours, then Paul Tol's: both were chosen for readers with colour blindness.
PALETTE = (
    *("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00"),
    *("#332288", "#999933", "#882255", "#44AA99", "#DDCC77", "#117733"),
)
MARKERS = "os^Dv"  # Five shapes against twelve colours: sixty clusters before a pair repeats.
PRIMARY, ACCENT, INK, MUTED, FAINT = PALETTE[0], PALETTE[5], "#1c2430", "#66707d", "#d9dee4"
SEQUENTIAL, DIVERGING = "viridis", "RdBu_r"

MOST_POINTS = 20_000

RC_PARAMS: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "axes.prop_cycle": f"cycler(color={list(PALETTE)})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": "medium",
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "font.size": 10,
    "grid.color": FAINT,
    "legend.frameon": False,
    "svg.fonttype": "none",  # Text stays text: small, searchable and in any script.
    "text.color": INK,
    "text.parse_math": False,  # `$` is money here.
    "text.usetex": False,
    "xtick.color": MUTED,
    "xtick.labelcolor": INK,
    "ytick.color": MUTED,
    "ytick.labelcolor": INK,
}


def colour(cluster: int) -> str:
    """A cluster's colour; noise is grey."""
    return "#a9b0b9" if cluster < 0 else PALETTE[cluster % len(PALETTE)]


def marker(cluster: int) -> str:
    """A cluster's shape, so that plots still read in black and white."""
    return "." if cluster < 0 else MARKERS[cluster % len(MARKERS)]


def label(text: object, most: int = 32) -> str:
    """Users' text, fit for an axis or a legend."""
    line = shortened(printable(str(text)), most)
    return " " + line if line.startswith("_") else line  # Legends drop labels that start with `_`.


def cluster_legend(figure: Figure, names: Sequence[str], linewidth: float) -> None:
    """Name each cluster's colour, unless there are so many that colours repeat."""
    if 0 < len(names) <= len(PALETTE):
        for cluster, name in enumerate(names):
            figure.axes[0].plot([], color=colour(cluster), linewidth=linewidth, label=label(name))
        figure.legend(loc="outside right upper")


def shown_rows(n_rows: int, most: int = MOST_POINTS) -> Array:
    """The rows that a point cloud draws: all, or a fixed sample of `most`."""
    if n_rows <= most:
        return np.arange(n_rows)
    return np.sort(generator(0, "plotted rows").choice(n_rows, most, replace=False))


def cloud(n_points: int) -> dict[str, Any]:
    """`scatter` options that keep `n_points` legible and the page small."""
    size = float(np.clip(900 / np.sqrt(max(n_points, 1)), 4, 36)) * 0.7
    alpha = 0.85 if n_points <= 1000 else 0.5
    return {"s": size, "alpha": alpha, "linewidths": 0, "rasterized": n_points > 500}


def plain_ticks(axis: Axis) -> None:
    """Write ticks as ordinary numbers. A log axis needs this, as its own labels are mathtext."""
    from matplotlib.ticker import LogLocator, NullFormatter

    if axis.get_scale() == "log":
        low, high = axis.get_view_interval()
        if high < 1000 * low:
            axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter(lambda value, _: number(value))
    axis.set_minor_formatter(NullFormatter())
