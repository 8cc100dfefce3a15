"""`orebody rules`."""

from dataclasses import asdict, dataclass
from types import SimpleNamespace
from typing import TYPE_CHECKING, Literal

from cyclopts import Group, Parameter

from orebody._base.errors import InputError
from orebody.cli.basket_input import BasketFile, BasketInput, named_items
from orebody.cli.options import Explain, Output, Reading, Save, Threads, names

if TYPE_CHECKING:
    from orebody.association.baskets.transactions import Transactions
    from orebody.association.rules.result import Rules


@Parameter(name="*", group=Group.create_ordered("Rules", sort_key=-3))
@dataclass(frozen=True)
class RuleOptions:
    min_support: float | None = None
    """The share of baskets that must hold both sides; by default, chosen from the data."""
    min_count: int | None = None
    """The same threshold as a number of baskets."""
    min_confidence: float | None = None
    """The share of the antecedent's baskets that must hold the consequent; by default, 0.5 if a
    support is given, and otherwise chosen from the data."""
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
    without: list[str] | None = None
    """Items, or levels, that no rule may hold."""
    algorithm: Literal["auto", "eclat", "fpgrowth", "apriori", "brute"] = "auto"
    """How to find the itemsets. All give the same rules; auto picks the fastest."""
    max_results: int = 50_000_000
    """Stop with an error rather than find more rules than this."""


@Parameter(name="*", group=Group.create_ordered("What to keep and show", sort_key=-2))
@dataclass(frozen=True)
class RuleFilters:
    non_redundant: bool = False
    """Drop each rule that a rule with a shorter antecedent equals or beats in confidence."""
    significant: bool = False
    """Drop the rules that could be chance."""
    productive: bool = False
    """Keep the rules in which every item matters."""
    beyond_chance: bool = False
    """Keep the productive rules that large baskets and repeat customers do not explain."""
    alpha: float | None = None
    """The accepted risk of keeping any chance rule; 0.05 by default. Alone, it is --significant."""
    sort: list[str] | None = None
    """The measures to order by, such as count or extra_revenue; by default, lift."""
    measures: list[str] | None = None
    """Further columns, such as adjusted_lift, kulczynski, jaccard, zhang, cosine or certainty."""
    compare: str | None = None
    """Show what differs between two groups: a column of two values, or store=12,31, or
    date=2024-01,2024-02."""

    def applied_to(self, found: "Rules") -> "Rules":
        if self.non_redundant:
            found = found.non_redundant()
        alpha = 0.05 if self.alpha is None else self.alpha
        if self.beyond_chance:
            found = found.beyond_chance(alpha)
        elif self.productive:
            found = found.productive(alpha)
        elif self.significant or self.alpha is not None:
            found = found.significant(alpha)
        by = names(self.sort) or []
        found = found.with_measures(*by, *names(self.measures) or ())
        return found.sort(*by) if by else found


def rules(
    file: BasketFile,
    /,
    *,
    baskets: BasketInput = BasketInput(),
    search: RuleOptions = RuleOptions(),
    selection: RuleFilters = RuleFilters(),
    save: Save = None,
    explain: Explain = False,
    n_jobs: Threads = None,
    reading: Reading = Reading(),
    output: Output = Output(),
) -> None:
    """Find association rules: baskets with X tend to hold Y.

    orebody rules orders.csv --transaction Invoice --item Code --describe Name
    """
    from orebody.association.baskets.groups import two_groups
    from orebody.association.rules.mining import association_rules
    from orebody.cli.deliver import check_destinations, deliver
    from orebody.report.views import rule_comparison

    check_destinations(output, save, inputs=[file, *filter(None, [baskets.products])])
    if selection.compare and save:
        raise InputError("--compare gives no model; drop --save, or save each group's rules.")
    column, _, values = (selection.compare or "").partition("=")
    data = baskets.read(file, reading, n_jobs, column.strip() or None)
    keywords = asdict(search)
    for name in ("antecedent_has", "consequent_has", "without"):
        keywords[name] = named_items(keywords[name], data)

    def mine(own: "Transactions") -> "Rules":
        found = association_rules(own, **keywords, explain=explain, n_jobs=n_jobs)
        return selection.applied_to(found)

    if not selection.compare:
        found = mine(data)
        return deliver(found, output, rows=found.to_polars, save=save)
    is_id = column.strip().lower() in map(str.lower, names(baskets.transaction) or ())
    groups = two_groups(data, column.strip(), names([values]) or [], is_id)
    first, second = map(mine, groups.values())
    compared = first.compare(second)
    view = rule_comparison.view(compared, list(groups), [first, second])
    deliver(SimpleNamespace(write_options=first.write_options), output, lambda: compared, view=view)
