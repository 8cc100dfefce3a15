"""What to show about the choice of k. A segmentation's report reuses its curves."""

from functools import partial
from typing import NamedTuple

from orebody._base.display.style import ACCENT, MUTED, PRIMARY, plain_ticks
from orebody._base.display.view import Axes, Column, Figure, Plot, Table, View
from orebody._base.text import counted, listed, number
from orebody.cluster.choose_k.choose import KChoice
from orebody.report.plots.silhouette import silhouette_plot


class _Curve(NamedTuple):
    column: str
    title: str
    hint: str = ""  # Curves without one are in the table only.


_CURVES = (
    _Curve("wsse", "WSSE", "look for the elbow"),
    _Curve("total_distance", "Total distance", "look for the elbow"),
    _Curve("silhouette", "Silhouette", "higher is better"),
    _Curve("gap", "Gap", "higher is better"),
    _Curve("gap_error", "Gap error"),
    _Curve("bic", "BIC", "lower is better"),
    _Curve("calinski_harabasz", "Calinski-Harabasz"),
)


def view(choice: KChoice, example_rows: bool = False) -> View:
    wedges = [silhouette_plot(choice.silhouettes, choice.labels)] if choice.k > 1 else []
    shown: list[Table | Plot] = [curves_plot(choice), *wedges, _curves_table(choice)]
    summary = {
        "k": choice.k,
        "plausible": choice.plausible,
        "clear": choice.clear,
        "more": choice.more,
    }
    return View(
        "How many clusters?", _findings(choice), shown, summary, choice.settings, choice.notes
    )


def _findings(choice: KChoice) -> list[str]:
    """The verdict in a few sentences."""
    if not choice.clear:
        return [choice.reason, f"The best of the values tried is k = {choice.k}."]
    others = [k for k in choice.plausible if k != choice.k]
    also = [f"k = {listed(others, joiner='or')} would also be reasonable."] if others else []
    return [f"The rows fall into {counted(choice.k, 'cluster')}.", choice.reason, *also]


def _curves_table(choice: KChoice) -> Table:
    table = choice.to_polars()
    curves = [curve for curve in _CURVES if curve.column in table]
    marks = dict.fromkeys(choice.plausible if choice.clear else [], "plausible")
    marks[choice.k] = "chosen"
    rows = [
        (*row, marks.get(row[0])) for row in table.select("k", *(c.column for c in curves)).rows()
    ]
    columns = [Column(curve.title, number, page_only=not curve.hint) for curve in curves]
    return Table("Each k", [Column("k"), *columns, Column("Verdict")], rows)


def curves_plot(choice: KChoice) -> Plot:
    names = choice.to_polars().columns
    drawn = [curve for curve in _CURVES if curve.hint and curve.column in names]
    if "total_distance" in names:
        drawn = drawn[1:]  # One elbow is enough, and this is the one that medoids minimise.
    caption = (
        "The filled orange point is the choice, and rings mark other plausible values. The first "
        "curve is the spread left within clusters; the silhouette is how well they are set apart."
    )
    if "gap" in names:
        caption += " The gap is how much tighter they are than clusters made of uniform noise."
    draw = partial(_draw, choice, drawn)
    return Plot("choose_k", "The evidence for each k", draw, caption, (8.4, 3.1))


def _draw(choice: KChoice, curves: list[_Curve], figure: Figure) -> None:
    for axes, curve in zip(figure.subplots(1, len(curves)), curves, strict=True):
        _draw_curve(axes, choice, curve)


def _draw_curve(axes: Axes, choice: KChoice, curve: _Curve) -> None:
    table = choice.to_polars()
    ks, values = table["k"].to_numpy(), table[curve.column].to_numpy()
    axes.axvline(choice.k, color=MUTED, linewidth=0.8, linestyle=":")
    axes.plot(ks, values, color=PRIMARY, marker="o" if len(ks) <= 30 else "", markersize=3.5)
    if curve.column == "gap":
        errors = table["gap_error"].to_numpy()
        axes.fill_between(ks, values - errors, values + errors, color=PRIMARY, alpha=0.2, lw=0)
    for k in choice.plausible if choice.clear else [choice.k]:
        fill = ACCENT if k == choice.k else "none"
        axes.plot(k, values[ks == k][0], "o", markersize=8, color=ACCENT, markerfacecolor=fill)
    axes.set(title=f"{curve.title}\n{curve.hint}", xlabel="k")
    axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    plain_ticks(axes.yaxis)
