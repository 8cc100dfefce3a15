"""`orebody itemsets`."""

from dataclasses import asdict, dataclass
from typing import Literal

from cyclopts import Parameter

from orebody.cli.basket_input import BasketFile, BasketInput, named_items
from orebody.cli.options import Explain, Output, Reading, Threads
from orebody.cli.pattern_search import PATTERNS, PatternSearch


@Parameter(name="*", group=PATTERNS)
@dataclass(frozen=True)
class ItemsetOptions(PatternSearch):
    without: list[str] | None = None
    """Items that no pattern may hold."""
    algorithm: Literal["auto", "eclat", "fpgrowth", "apriori", "brute"] = "auto"
    """All give the same itemsets; auto picks the fastest."""


def itemsets(
    file: BasketFile,
    /,
    *,
    baskets: BasketInput = BasketInput(),
    search: ItemsetOptions = ItemsetOptions(),
    explain: Explain = False,
    n_jobs: Threads = None,
    reading: Reading = Reading(),
    output: Output = Output(),
) -> None:
    """Find the items that often occur together.

    orebody itemsets orders.csv --transaction Invoice --item Product --min-support 0.01
    """
    from orebody.association.itemsets.frequent import frequent_itemsets
    from orebody.cli.deliver import check_destinations, deliver

    check_destinations(output, inputs=[file, *filter(None, [baskets.products])])
    data = baskets.read(file, reading, n_jobs)
    items = {"has": named_items(search.has, data), "without": named_items(search.without, data)}
    found = frequent_itemsets(data, **{**asdict(search), **items}, explain=explain, n_jobs=n_jobs)
    deliver(found, output, rows=lambda: found.sort().to_polars())
