"""`orebody rules`."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Literal

from cyclopts import Group, Parameter

from orebody._base.errors import InputError
from orebody.cli.basket_input import BasketFile, BasketInput, item_names
from orebody.cli.options import Explain, Output, Reading, Save, Threads, names

if TYPE_CHECKING:
    import polars as pl

    from orebody.association.baskets.transactions import Transactions
    from orebody.association.rules.result import Rules
    from orebody.tables.source import Source

_DESCRIBING_WORDS = {"description", "desc", "name", "title", "label"}


@Parameter(name="*", group=Group.create_ordered("Rules", sort_key=-3))
@dataclass(frozen=True)
class RuleOptions:
    min_support: float | None = None
    """The share of baskets that must hold both sides; by default, chosen from the data."""
    min_count: int | None = None
    """The same threshold as a number of baskets."""
    min_confidence: float = 0.5
    """The share of the antecedent's baskets that must hold the consequent."""
    min_lift: float | None = None
    """The least ratio of the confidence to the consequent's share of all baskets."""
    max_len: int | None = None
    """The most items in a rule."""
    max_consequent_len: int | None = None
    """The most items in a consequent."""
    antecedent_has: list[str] | None = None
    """Items that every antecedent must hold."""
    consequent_has: list[str] | None = None
    """Items that every consequent must hold."""
    algorithm: Literal["auto", "eclat", "fpgrowth", "apriori", "brute"] = "auto"
    """How to find the itemsets. All give the same rules; auto picks the fastest."""
    max_results: int = 50_000_000
    """Stop with an error rather than find more rules than this."""


@Parameter(name="*", group=Group.create_ordered("What to keep and show", sort_key=-2))
@dataclass(frozen=True)
class Selection:
    non_redundant: bool = False
    """Drop each rule that a rule with a shorter antecedent equals or beats in confidence."""
    significant: bool = False
    """Drop the rules that could be chance."""
    alpha: float | None = None
    """The accepted risk of keeping any chance rule; 0.05 by default. Implies --significant."""
    sort: list[str] | None = None
    """The measures to order by; by default, lift."""
    measures: list[str] | None = None
    """Further columns: kulczynski, jaccard, zhang, imbalance_ratio, cosine, certainty."""
    describe: str | None = None
    """A column of an order file whose text to show beside each item's code."""

    def applied_to(self, found: "Rules") -> "Rules":
        if self.non_redundant:
            found = found.non_redundant()
        if self.significant or self.alpha is not None:
            found = found.significant(0.05 if self.alpha is None else self.alpha)
        by = names(self.sort) or []
        found = found.with_measures(*by, *names(self.measures) or ())
        return found.sort(*by) if by else found


def rules(
    file: BasketFile,
    /,
    *,
    baskets: BasketInput = BasketInput(),
    search: RuleOptions = RuleOptions(),
    selection: Selection = Selection(),
    save: Save = None,
    explain: Explain = False,
    n_jobs: Threads = None,
    reading: Reading = Reading(),
    output: Output = Output(),
) -> None:
    """Find association rules: baskets with X tend to hold Y.

    orebody rules orders.csv --transaction Invoice --item Code --describe Name --min-support 0.01
    """
    from orebody.association.rules.mining import association_rules
    from orebody.cli.deliver import check_destinations, deliver

    check_destinations(output, save, inputs=[file])
    orders = reading.open(file, n_jobs) if baskets.item else None
    if selection.describe and orders is None:
        raise InputError("--describe is for an order file; give --transaction and --item too.")
    data = baskets.read(file, reading, n_jobs, orders)
    descriptions = {} if orders is None else _descriptions(orders, data, selection.describe)
    keywords = asdict(search)
    for side in ("antecedent_has", "consequent_has"):
        keywords[side] = item_names(keywords[side], data)
    found = association_rules(data, **keywords, explain=explain, n_jobs=n_jobs)
    found = selection.applied_to(found).with_descriptions(descriptions)
    deliver(found, output, rows=found.to_polars, save=save)


def _texts(orders: "Source", item: str, column: str) -> "pl.DataFrame":
    """How many rows give each item each text."""
    import polars as pl

    pairs = pl.DataFrame({"item": orders.text(item), "text": orders.text(column)}).drop_nulls()
    return pairs.group_by("item", pl.col("text").str.strip_chars()).len()


def _descriptions(orders: "Source", data: "Transactions", column: str | None) -> dict:
    """Each item's commonest text in `column`. With none named, a note suggests a likely one."""
    import shlex

    import polars as pl

    from orebody.tables.encoding.column_names import name_words

    item = str(data.origin.item)
    if column is not None:
        named = item, orders.resolve(column)
        if parts := getattr(orders, "parts", None):
            counted = pl.concat(parts.collect(_texts, *named)).group_by("item", "text").sum()
        else:
            counted = _texts(orders, *named)
        rarest_first = counted.sort("len", "text", descending=[False, True])
        return dict(rarest_first.drop("len").iter_rows())
    codes = data.vocabulary.labels.cast(pl.String).str.contains(r"^\S*\d\S*$")
    likely = [name for name in orders.names if _DESCRIBING_WORDS & {*name_words(name)[-1:]}]
    if likely and item not in likely and 2 * codes.sum() > len(codes):
        data.notes.append(
            f"The items are codes; --describe {shlex.quote(likely[0])} may name them."
        )
    return {}
