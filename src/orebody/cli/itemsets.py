"""`orebody itemsets`."""

from dataclasses import asdict, dataclass
from typing import Literal

from cyclopts import Group, Parameter

from orebody.cli.basket_input import BasketFile, BasketInput, item_names
from orebody.cli.options import Explain, Output, Reading, Threads


@Parameter(name="*", group=Group.create_ordered("Itemsets", sort_key=-3))
@dataclass(frozen=True)
class Search:
    min_support: float | None = None
    """The share of baskets that must hold an itemset; by default, chosen from the data."""
    min_count: int | None = None
    """The same threshold as a number of baskets."""
    kind: Literal["all", "closed", "maximal"] = "all"
    """Closed drops an itemset if a larger one is as common; maximal, if one is frequent."""
    min_len: int = 1
    """The fewest items in an itemset."""
    max_len: int | None = None
    """The most items in an itemset."""
    top_k: int | None = None
    """Keep only this many of the commonest itemsets."""
    has: list[str] | None = None
    """Items that every itemset must hold."""
    without: list[str] | None = None
    """Items that no itemset may hold."""
    algorithm: Literal["auto", "eclat", "fpgrowth", "apriori", "brute"] = "auto"
    """All give the same itemsets; auto picks the fastest."""
    max_results: int = 50_000_000
    """Stop with an error rather than find more itemsets than this."""


def itemsets(
    file: BasketFile,
    /,
    *,
    baskets: BasketInput = BasketInput(),
    search: Search = Search(),
    explain: Explain = False,
    n_jobs: Threads = None,
    reading: Reading = Reading(),
    output: Output = Output(),
) -> None:
    """Find the items that often occur together.

    orebody itemsets orders.csv --transaction Invoice --item Product --min-support 0.01
    """
    from orebody.association.frequent import frequent_itemsets
    from orebody.cli.deliver import check_destinations, deliver

    check_destinations(output, inputs=[file])
    data = baskets.read(file, reading, n_jobs)
    items = {"has": item_names(search.has, data), "without": item_names(search.without, data)}
    found = frequent_itemsets(data, **{**asdict(search), **items}, explain=explain, n_jobs=n_jobs)
    deliver(found, output, rows=lambda: found.sort().to_polars())
