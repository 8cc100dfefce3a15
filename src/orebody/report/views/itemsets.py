"""What to show about itemsets: the commonest combinations, and how many there are of each size."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl

from orebody._base.display import style
from orebody._base.display.view import Column, Figure, Plot, Table, View
from orebody._base.text import counted, listed, number, percent
from orebody.association.baskets.transactions import Transactions
from orebody.association.itemsets.null_model import NullModel
from orebody.association.itemsets.result import ADJECTIVES, Itemsets
from orebody.patterns.vocabulary import item_names

PAGE_ROWS, BRIEF_ROWS = 500, 10
_BARS = 12
_MOST_VALUED = 20_000  # The commonest combinations among which the most valuable are sought.

_LIMIT_WORDS = {
    "min_len": "with at least {} items",
    "max_len": "with at most {} items",
    "has": "holding {}",
    "without": "without {}",
    "top_k": "keeping the {} commonest",
}

COLUMNS = {
    "name": Column("Items"),
    "count": Column("Baskets", "{:,}".format),
    "customers": Column("Customers", "{:,}".format),
    "support": Column("Support", percent),
    "confidence": Column("Confidence", percent),
    "lift": Column("Lift", partial(number, digits=3)),
    "adjusted_lift": Column("Adjusted lift", partial(number, digits=3)),
    "revenue": Column("Revenue", "{:,.0f}".format),
    "extra_revenue": Column("Extra revenue", "{:,.0f}".format),
    "leverage": Column("Leverage", partial(number, digits=2)),
    "conviction": Column("Conviction", lambda x: number(x, 3).replace("inf", "∞")),
    "p_value": Column("p-value", lambda p: f"{p:.2g}" if p else "<1e-300"),
}


def view(found: Itemsets, example_rows: bool = False) -> View:
    sizes = np.bincount(found.lengths, minlength=2)
    n_combinations = len(found) - int(sizes[1])
    combinations = _measured(found.top(PAGE_ROWS, min_len=2))
    findings, sections = [_scope(found)], list[Table | Plot]()
    if len(combinations):
        first = combinations.row(0, named=True)
        findings.append(
            f"The commonest combination is {first['name']}, in {counted(first['count'], 'basket')} "
            f"({percent(first['support'])}). The largest has {len(sizes) - 1} items."
        )
        caption = (
            "Support is the share of baskets that hold all the items. Lift is how many times "
            "commoner that is than if the items were unrelated"
        ) + (
            "; adjusted lift allows for large baskets." if "adjusted_lift" in combinations else "."
        )
        commonest = combinations.drop("extra_revenue", strict=False)
        sections += [
            _bars_plot(combinations.head(_BARS).select("name", "count", "support").rows()),
            _table("Commonest combinations", commonest, caption, n_combinations, BRIEF_ROWS),
        ]
    elif len(found) and found.settings.get("max_len") != 1:
        findings.append("Each is a single item. A lower support may find combinations.")
    if "extra_revenue" in combinations and n_combinations:
        valuable = _measured(found.top(_MOST_VALUED, min_len=2)).drop("support", "lift")
        valuable = valuable.filter(pl.col("extra_revenue") > 0)
        valuable = valuable.sort("extra_revenue", descending=True, maintain_order=True)
        caption = "The money on these items in the baskets beyond those that chance would give."
        if len(valuable):
            sections.append(_table("Most extra revenue", valuable, caption, len(valuable), 5))
    if sizes[1]:
        singles = _measured(found.top(PAGE_ROWS, max_len=1)).drop("^.*lift$", "^extra.*$")
        brief = 5 if len(combinations) else BRIEF_ROWS
        sections.append(_table("Commonest single items", singles, "", int(sizes[1]), brief))
    if np.count_nonzero(sizes) > 1:
        sections.append(_sizes_plot(sizes))
    settings = {
        "min_count": found.min_count,
        "kind": found.kind,
        "algorithm": found.algorithm,
        **found.settings,
    }
    summary = {
        "baskets": len(found.transactions),
        "items": len(found.transactions.vocabulary),
        "itemsets": len(found),
        "min_support": found.min_support,
        **settings,
    }
    title = title_with_file(f"{ADJECTIVES[found.kind].capitalize()} itemsets", found.transactions)
    return View(title, findings, sections, summary, settings, found.notes, found.trace)


def title_with_file(subject: str, data: Transactions | None) -> str:
    return f"{subject} in {data.file.name}" if data and data.file.name else subject


def _measured(found: Itemsets) -> pl.DataFrame:
    """The rows with their `name`, and how they compare with chance."""
    data, frame = found.transactions, found.to_polars()
    names = (" + ".join(item_names(items, data.descriptions)) for items in frame["items"].to_list())
    offsets, codes = found.store.paths()
    by_chance = np.multiply.reduceat(data.item_counts[codes] / max(len(data), 1), offsets[:-1])
    frame = frame.with_columns(
        name=pl.Series(names, dtype=pl.String), lift=frame["support"] / by_chance
    )
    if null := NullModel.of(data):
        expected = null.expected_counts(found.store, found.store.row_nodes(), data.item_counts)
        frame = frame.with_columns(adjusted_lift=frame["count"] / expected)
    if null and "revenue" in frame:
        frame = frame.with_columns(
            extra_revenue=pl.col("revenue") * (1 - 1 / pl.col("adjusted_lift"))
        )
    return frame


def _table(title: str, frame: pl.DataFrame, caption: str, total: int, brief: int) -> Table:
    columns = {name: column for name, column in COLUMNS.items() if name in frame}
    rows = frame.head(PAGE_ROWS).select(*columns).rows()
    return Table(title, list(columns.values()), rows, caption, total, brief)


def _scope(found: Itemsets) -> str:
    n = len(found.transactions)
    limits = "".join(
        ", " + _LIMIT_WORDS[name].format(listed(value) if isinstance(value, list) else f"{value:,}")
        for name, value in found.settings.items()
    )
    share = f" ({percent(found.min_support)})" if found.min_count <= n else ""
    scope = f"in at least {found.min_count:,} of {counted(n, 'basket')}{share}{limits}."
    if not len(found):
        return f"No itemset is {scope} A lower support may find some."
    noun = "itemset" if found.kind == "all" else f"{found.kind} itemset"
    return f"Found {counted(len(found), noun)} {scope}"


def _bars_plot(rows: list[Any]) -> Plot:
    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        bars = axes.barh(range(len(rows)), [100 * support for *_, support in rows], height=0.7)
        axes.bar_label(bars, [f"{count:,}" for _, count, _ in rows], padding=3, color=style.MUTED)
        axes.set_yticks(range(len(rows)), [_label(name) for name, *_ in rows], size=8.5)
        axes.set(xlabel="share of baskets (%)", ylim=(len(rows) - 0.5, -0.5))
        axes.tick_params(axis="y", length=0)
        axes.margins(x=0.1)

    caption = "The number beside a bar counts its baskets."
    return Plot("support", "What goes together most", draw, caption, (8.0, 0.8 + 0.36 * len(rows)))


def _label(name: str) -> str:
    """The items on one line, or on two if they are long."""
    if len(name) <= 44:
        return style.label(name, 44)
    items = name.split(" + ")
    first, rest = " + ".join(items[: (half := (len(items) + 1) // 2)]), " + ".join(items[half:])
    return f"{style.label(first, 44)}\n+ {style.label(rest, 42)}"


def _sizes_plot(sizes: np.ndarray) -> Plot:
    def draw(figure: Figure) -> None:
        axes = figure.subplots()
        present = np.flatnonzero(sizes)
        axes.bar(present, sizes[present])
        axes.set(xlabel="items in the itemset", ylabel="itemsets")
        axes.locator_params(integer=True)
        axes.locator_params(axis="y", nbins=5)
        axes.grid(axis="y")
        style.plain_ticks(axes.yaxis)

    return Plot("sizes", "Itemsets by size", draw, size=(7.0, 2.8))
