"""What to show about itemsets: the commonest combinations, and how many there are of each size."""

from typing import TYPE_CHECKING, Any

import numpy as np

from orebody._base.text import counted, listed, number, percent
from orebody.association.itemsets.result import ADJECTIVES, Itemsets
from orebody.patterns.vocabulary import Item
from orebody.report import style
from orebody.report.view import Column, Plot, Table, View

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PAGE_ROWS, BRIEF_ROWS = 500, 10
_BARS = 12

_LIMIT_WORDS = {
    "min_len": "with at least {} items",
    "max_len": "with at most {} items",
    "has": "holding {}",
    "without": "without {}",
    "top_k": "keeping the {} commonest",
}

COUNT, SUPPORT = Column("baskets", "{:,}".format), Column("support", percent)

Row = tuple[list[Item], int, float]


def view(found: Itemsets, example_rows: bool = False) -> View:
    sizes = np.bincount(found.lengths, minlength=2)
    n_combinations = len(found) - int(sizes[1])
    combinations = _rows(found.top(PAGE_ROWS, min_len=2))
    findings, sections = [_scope(found)], list[Table | Plot]()
    if combinations:
        items, count, support = combinations[0]
        findings.append(
            f"The commonest combination is {_name(items)}, in {counted(count, 'basket')} "
            f"({percent(support)}). The largest has {len(sizes) - 1} items."
        )
        sections += [
            _bars_plot(combinations[:_BARS]),
            _combinations_table(found, combinations, n_combinations),
        ]
    elif len(found) and found.settings.get("max_len") != 1:
        findings.append("Each is a single item. A lower support may find combinations.")
    if sizes[1]:
        singles = _rows(found.top(PAGE_ROWS, max_len=1))
        rows = [(_name(items), *measures) for items, *measures in singles]
        brief = 5 if combinations else BRIEF_ROWS
        columns = [Column("item"), COUNT, SUPPORT]
        sections.append(Table("Commonest single items", columns, rows, "", int(sizes[1]), brief))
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
    title = f"{ADJECTIVES[found.kind].capitalize()} itemsets"
    return View(title, findings, sections, summary, settings, found.notes, found.trace)


def _rows(found: Itemsets) -> list[Row]:
    return found.to_polars().rows()


def _name(items: list[Item]) -> str:
    return " + ".join(map(str, items))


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


def _combinations_table(found: Itemsets, combinations: list[Row], total: int) -> Table:
    data = found.transactions
    shares = data.item_counts / len(data)

    def row(items: list[Item], count: int, support: float) -> tuple[Any, ...]:
        by_chance = float(shares[data.vocabulary.require(items, "items")].prod())
        return _name(items), len(items), count, support, support / by_chance if by_chance else None

    lift = Column("lift", lambda value: number(value, 3))
    return Table(
        "Commonest combinations",
        [Column("items"), Column("size", page_only=True), COUNT, SUPPORT, lift],
        [row(*combination) for combination in combinations],
        "Support is the share of baskets that hold all the items. Lift is how many times commoner "
        "that is than if the items were unrelated.",
        total,
        BRIEF_ROWS,
    )


def _bars_plot(rows: list[Row]) -> Plot:
    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        bars = axes.barh(range(len(rows)), [100 * support for *_, support in rows], height=0.7)
        axes.bar_label(bars, [f"{count:,}" for _, count, _ in rows], padding=3, color=style.MUTED)
        axes.set_yticks(range(len(rows)), [_label(items) for items, *_ in rows], size=8.5)
        axes.set(xlabel="share of baskets (%)", ylim=(len(rows) - 0.5, -0.5))
        axes.tick_params(axis="y", length=0)
        axes.margins(x=0.1)

    caption = "The number beside a bar counts its baskets."
    return Plot("support", "What goes together most", draw, caption, (8.0, 0.8 + 0.36 * len(rows)))


def _label(items: list[Item]) -> str:
    """The items on one line, or on two if they are long."""
    if len(whole := _name(items)) <= 44:
        return style.label(whole, 44)
    half = (len(items) + 1) // 2
    return f"{style.label(_name(items[:half]), 44)}\n+ {style.label(_name(items[half:]), 42)}"


def _sizes_plot(sizes: np.ndarray) -> Plot:
    def draw(figure: "Figure") -> None:
        from matplotlib.ticker import MaxNLocator

        axes = figure.subplots()
        present = np.flatnonzero(sizes)
        axes.bar(present, sizes[present])
        axes.set(xlabel="items in the itemset", ylabel="itemsets")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.grid(axis="y")
        style.plain_ticks(axes.yaxis)

    return Plot("sizes", "Itemsets by size", draw, size=(7.0, 2.8))
