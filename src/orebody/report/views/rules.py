"""Association rules: the strongest that are not redundant, then where all of them lie."""

from functools import partial
from typing import Any

from orebody._base.text import counted, listed, number, percent
from orebody.association.rules.result import Rules
from orebody.report.view import Column, Plot, Table, View
from orebody.report.views.rule_plots import ShownRule, draw_graph, draw_spread, graph_size

_LEADING = 12
_ON_PAGE = 1000
_SEARCHED = 5000  # The strongest rules among which unlike ones are sought.

_MEASURE_COLUMNS = {
    "count": Column("Baskets", "{:,}".format),
    "support": Column("Support", percent, page_only=True),
    "confidence": Column("Confidence", percent),
    "lift": Column("Lift", partial(number, digits=3)),
    "leverage": Column("Leverage", partial(number, digits=2), page_only=True),
    "conviction": Column("Conviction", lambda x: number(x, 3).replace("inf", "∞"), page_only=True),
    "p_value": Column("p-value", lambda p: f"{p:.2g}" if p else "<1e-300", page_only=True),
}


def view(rules: Rules, example_rows: bool = False) -> View:
    simplest = rules.non_redundant()
    significant = simplest.significant()
    candidates = (
        simplest if len(simplest) <= _LEADING else _without_constants(significant or simplest)
    )
    leading = (
        _shown(rules[:_LEADING]) if rules.order else _unlike(_shown(candidates.top(_SEARCHED)))
    )
    settings = {} if rules.recounted else rules.settings
    sections: list[Table | Plot] = []
    if leading:
        sections += [
            _leading_table(rules, leading, 0 < len(significant) < len(simplest) > _LEADING),
            _graph(leading),
        ]
    if len(rules):
        caption = "Each point is a rule. The higher, the surer; the further right, the commoner."
        sections.append(
            Plot("spread", "Support and confidence", partial(draw_spread, rules), caption)
        )
    if leading:
        sections.append(_full_table(rules, _shown(simplest.top(_ON_PAGE)), len(simplest)))
    return View(
        "Association rules",
        _findings(rules, len(simplest), len(significant), leading),
        sections,
        summary={
            "baskets": rules.n_baskets,
            "items": rules.n_items,
            "rules": len(rules),
            "non_redundant": len(simplest),
            "significant_non_redundant": len(significant),
            **({"min_support": rules.min_count / max(rules.n_baskets, 1)} if settings else {}),
            **settings,
        },
        settings=settings,
        notes=rules.notes,
        trace=rules.trace,
    )


def _shown(rules: Rules) -> list[ShownRule]:
    def name(item: Any) -> str:
        text = rules.descriptions.get(item)
        return f"{text} ({item})" if text else str(item)

    return [
        ShownRule([*map(name, row["antecedent"])], [*map(name, row["consequent"])], row)
        for row in rules.with_descriptions({}).to_polars().iter_rows(named=True)
    ]


def _unlike(rules: list[ShownRule]) -> list[ShownRule]:
    """The strongest rules whose items are mostly new; failing those, any that is no near-copy."""
    if len(rules) <= _LEADING:
        return rules
    chosen: dict[int, ShownRule] = {}
    seen: set[str] = set()
    for least_new in (0.51, 0.01, 0.0):
        for position, rule in enumerate(rules):
            if len(chosen) == _LEADING:
                break
            is_new = len(rule.items - seen) >= least_new * len(rule.items)
            if is_new and not any(map(rule.is_near_copy, chosen.values())):
                chosen[position] = rule
                seen |= rule.items
    return [chosen[position] for position in sorted(chosen)]


def _without_constants(rules: Rules) -> Rules:
    """An item that every basket holds only pads a consequent, unless no other rule is left."""
    store = rules.table.store
    constants = rules.vocabulary.decode(set(store.items[store.counts == rules.n_baskets]))
    return rules.filter(consequent_lacks=constants) or rules


def _findings(rules: Rules, simplest: int, significant: int, leading: list[ShownRule]) -> list[str]:
    support = percent(min(1, rules.min_count / max(rules.n_baskets, 1)))
    thresholds = (
        f"a support of at least {support} ({counted(rules.min_count, 'basket')}) and a confidence "
        f"of at least {percent(rules.settings['min_confidence'])}"
    )
    baskets = counted(rules.n_baskets, "basket")
    if not len(rules) and not rules.recounted:
        return [f"No rule in {baskets} has {thresholds}.", "Lower either threshold to find some."]
    scope = (
        f"found earlier, recounted on {baskets}"
        if rules.recounted
        else f"in {baskets}, found at {thresholds}"
    )
    findings = [f"{counted(len(rules), 'rule')} {scope}."]
    share = "each" if significant == simplest else f"{significant:,}"
    verb = "is" if significant in (1, simplest) else "are"
    chance = (
        f"{share} of those {verb} too strong to be chance"
        if significant
        else "none is strong enough to rule out chance, given how many were possible"
    )
    findings.append(f"{simplest:,} cannot be matched by a simpler rule, and {chance}.")
    if leading and (best := leading[0].measures)["lift"]:
        findings.append(
            f"The strongest: {percent(best['confidence'])} of the baskets with "
            f"{listed(leading[0].antecedent)} also hold {listed(leading[0].consequent)}, against "
            f"{percent(min(1, best['confidence'] / best['lift']))} of all baskets."
        )
    return findings


def _columns(measures: list[str]) -> list[Column]:
    further = {name: Column(name.replace("_", " ").capitalize(), number) for name in measures}
    return [Column("If"), Column("Then"), *(_MEASURE_COLUMNS.get(m, further[m]) for m in measures)]


def _row(rule: ShownRule, measures: list[str]) -> list[Any]:
    sides = (" + ".join(side) for side in (rule.antecedent, rule.consequent))
    return [*sides, *(rule.measures[name] for name in measures)]


def _leading_table(rules: Rules, leading: list[ShownRule], significant: bool) -> Table:
    measures = [m for m in rules.measures if m not in ("leverage", "conviction", "p_value")]
    rows = [[rank, *_row(rule, measures)] for rank, rule in enumerate(leading, start=1)]
    caption = (
        "Confidence: how often 'Then' comes with 'If'. Lift: how many times more often than usual."
    )
    if len(leading) < len(rules):
        caption += f" Near-copies{' and rules that may be chance' * significant} are passed over."
    return Table(
        "The strongest rules", [Column("#"), *_columns(measures)], rows, caption, len(rules)
    )


def _full_table(rules: Rules, strongest: list[ShownRule], total: int) -> Table:
    measures = list(rules.measures)
    rows = [_row(rule, measures) for rule in strongest]
    caption = "Highest lift first. The p-value is not corrected for the number of rules tried."
    return Table("Rules that are not redundant", _columns(measures), rows, caption, total, 0)


def _graph(leading: list[ShownRule]) -> Plot:
    caption = (
        "Each circle is a rule from the table above, joining the items that it needs to those that "
        "it predicts. A thicker arrow is a more confident rule."
    )
    draw = partial(draw_graph, leading)
    return Plot("graph", "How the strongest rules link items", draw, caption, graph_size(leading))
