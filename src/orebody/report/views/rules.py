"""Association rules: the highlights, then where all the rules lie."""

import math
import shlex
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from orebody._base.display.view import Column, Plot, Table, View
from orebody._base.text import counted, listed, number, percent
from orebody.association.rules.result import N_HIGHLIGHTS, Rules
from orebody.patterns.vocabulary import item_names
from orebody.report.plots.rules import ShownRule, draw_graph, draw_spread, graph_size
from orebody.report.views.itemsets import COLUMNS, title_with_file

_ON_PAGE = 1000
_FEW_BASKETS = 100  # So few are an exercise, whose rules are wanted though none can hold up.
_DETAILS = ("leverage", "conviction", "p_value")

_MEASURE_COLUMNS = {
    name: replace(column, page_only=name in ("support", "revenue", *_DETAILS))
    for name, column in COLUMNS.items()
}
_MEANINGS = {
    "confidence": "Confidence: how often 'Then' comes with 'If'.",
    "lift": "Lift: how many times more often than usual.",
    "adjusted_lift": "Adjusted lift: the same, allowing for large baskets, which hold everything.",
    "extra_revenue": "Extra revenue: the money on these items in the baskets beyond chance.",
}


def view(rules: Rules, example_rows: bool = False) -> View:
    simplest = rules.non_redundant()
    holding = simplest.beyond_chance()
    highlights = holding.simplest_unlike(N_HIGHLIGHTS)
    leading, title = highlights, "Highlights"
    if rules.order:
        leading = rules.as_asked()[:N_HIGHLIGHTS]
        title = f"Rules by {listed(rules.order)}".replace("_", " ")
    elif not highlights and rules.n_baskets < _FEW_BASKETS:
        leading = simplest.as_asked().top(N_HIGHLIGHTS)
        title = "Rules by lift, which may all be chance"
    sections: list[Table | Plot] = []
    if leading:
        sections += [_leading_table(title, leading), _graph(shown_rules(leading))]
    if len(holding) > len(highlights):
        caption = "The strongest evidence comes first."
        columns = [m for m in highlights.measures if m not in _DETAILS]
        sections.append(_page_table("Rules that hold up", holding, columns, caption))
    if rules:
        caption = "Each point is a rule. The higher, the surer; the further right, the commoner."
        spread = Plot("spread", "Support and confidence", partial(draw_spread, rules), caption)
        caption = "Many may be chance: the p-value is not corrected for the number of rules tried."
        best = simplest if rules.order else simplest.top(_ON_PAGE)
        table = _page_table("Rules that are not redundant", best, rules.measures, caption)
        sections += [spread, replace(table, total_rows=len(simplest))]
    settings = {} if rules.recounted else rules.settings
    return View(
        title_with_file("Association rules", rules.transactions),
        [_scope(rules), *_verdict(rules, holding, highlights), *_better_tool(rules)],
        sections,
        summary={
            "baskets": rules.n_baskets,
            "items": rules.n_items,
            "rules": len(rules),
            "non_redundant": len(simplest),
            "significant_non_redundant": len(simplest.significant()),
            "beyond_chance": len(holding),
            "highlights": highlights.to_polars().drop("conviction").to_dicts(),
            **({"min_support": rules.min_count / max(rules.n_baskets, 1)} if settings else {}),
            **settings,
        },
        settings=settings,
        notes=rules.notes,
        trace=rules.trace,
    )


def shown_rules(rules: Rules) -> list[ShownRule]:
    names = partial(item_names, descriptions=rules.descriptions)
    return [
        ShownRule(names(row["antecedent"]), names(row["consequent"]), row)
        for row in replace(rules, descriptions={}).to_polars().iter_rows(named=True)
    ]


def _scope(rules: Rules) -> str:
    found, baskets = counted(len(rules), "rule"), counted(rules.n_baskets, "basket")
    if rules.recounted:
        return f"{found} found earlier, and recounted on {baskets}."
    support = percent(min(1, rules.min_count / max(rules.n_baskets, 1)))
    thresholds = (
        f"a support of at least {support} ({counted(rules.min_count, 'basket')}) and a confidence "
        f"of at least {percent(rules.settings['min_confidence'])}"
    )
    if not rules:
        return f"No rule in {baskets} has {thresholds}. Lower either threshold to find some."
    return f"{found} in {baskets}, found at {thresholds}."


def _verdict(rules: Rules, holding: Rules, highlights: Rules) -> list[str]:
    causes = ["luck"] + ["large baskets"] * (rules.table.null_model is not None)
    causes += ["a few repeat customers"] * rules.table.has("customers")
    explained = listed(causes, joiner="or")
    if not holding:
        none = f"None holds up: each could be due to {explained}."
        is_listed = rules.order or rules.n_baskets < _FEW_BASKETS
        return [none if is_listed else f"{none} Sort them to see them anyway."] if rules else []
    verb = "holds" if len(holding) == 1 else "hold"
    verdict = [f"{len(holding):,} {verb} up: every item matters, and not through {explained}."]
    for antecedent, consequent, best in shown_rules(highlights[:1]):
        lead = "The most valuable" if "extra_revenue" in best else "The clearest"
        unit, hold = ("rows", "have") if rules.origin.form == "table" else ("baskets", "hold")
        against = f"{percent(min(1, best['confidence'] / best['lift']))} of all {unit}"
        if best.get("adjusted_lift", math.inf) < 0.9 * best["lift"]:
            against += (
                f", or {percent(best['confidence'] / best['adjusted_lift'])} of those as large"
            )
        verdict.append(
            f"{lead}: {percent(best['confidence'])} of the {unit} with {listed(antecedent)} also "
            f"{hold} {listed(consequent)}, against {against}."
        )
    return verdict


def _better_tool(rules: Rules) -> list[str]:
    """Rules about one value of a table are a question for `subgroups`."""
    wanted = rules.settings.get("consequent_has", [])
    targets = [one.name for one in rules.origin.attributes if {*wanted} & {*one.labels()}]
    return [
        f"To find the kinds of row where {name} stands out, with the best cuts in numbers, run "
        f"`orebody subgroups FILE --target {shlex.quote(name)}`."
        for name in targets[:1]
    ]


def _grid(rules: Rules, measures: Sequence[str]) -> tuple[list[Column], list[list[Any]]]:
    known = [name for name in _MEASURE_COLUMNS if name in measures]
    others = [name for name in measures if name not in known]
    columns = [Column("If"), Column("Then"), *map(_MEASURE_COLUMNS.__getitem__, known)]
    columns += [Column(name.replace("_", " ").capitalize(), number) for name in others]
    rows = [
        [" + ".join(antecedent), " + ".join(consequent), *(row[name] for name in known + others)]
        for antecedent, consequent, row in shown_rules(rules.with_measures(*measures))
    ]
    return columns, rows


def _leading_table(title: str, leading: Rules) -> Table:
    measures = [*(name for name in leading.measures if name not in _DETAILS), *leading.order]
    columns, rows = _grid(leading, list(dict.fromkeys(measures)))
    sorted_by = [_MEASURE_COLUMNS.get(name) for name in leading.order]
    columns = [replace(c, page_only=False) if c in sorted_by else c for c in columns]
    caption = " ".join(meaning for name, meaning in _MEANINGS.items() if name in measures)
    ranked = [[rank, *row] for rank, row in enumerate(rows, start=1)]
    return Table(title, [Column("#"), *columns], ranked, caption)


def _page_table(title: str, rules: Rules, measures: Sequence[str], caption: str) -> Table:
    return Table(title, *_grid(rules[:_ON_PAGE], measures), caption, len(rules), 0)


def _graph(leading: list[ShownRule]) -> Plot:
    caption = (
        "Each circle is a rule from the table above, joining the items that it needs to those that "
        "it predicts. A thicker arrow is a more confident rule."
    )
    draw = partial(draw_graph, leading)
    return Plot("graph", "How these rules link items", draw, caption, graph_size(leading))
