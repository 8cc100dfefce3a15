"""What differs between the rules of two groups of baskets."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from orebody._base.display.view import Column, Table, View
from orebody._base.text import counted, listed, percent
from orebody.association.rules.result import N_HIGHLIGHTS, Rules
from orebody.patterns.vocabulary import item_names
from orebody.report.views.itemsets import COLUMNS, title_with_file

_ALPHA = 0.05
_ON_PAGE = 1000


def view(compared: pl.DataFrame, groups: Sequence[str], both: Sequence[Rules]) -> View:
    """`compared` is `both[0].compare(both[1])`, and `groups` names the two."""
    names = partial(item_names, descriptions=both[0].descriptions)
    differing = compared.filter(pl.col("p_value") <= _ALPHA)
    sizes = (f"{g} ({counted(r.n_baskets, 'basket')})" for g, r in zip(groups, both, strict=True))
    findings = [f"Compared {counted(len(compared), 'rule')} between {listed(sizes)}."]
    rows = differing.head(_ON_PAGE).to_dicts()
    leading = _unlike(rows, both[0])
    if rows:
        best, verb = leading[0], "differs" if len(differing) == 1 else "differ"
        findings += [
            f"{len(differing):,} {verb} in confidence by more than chance.",
            f"The clearest: of the baskets with {listed(names(best['antecedent']))}, "
            f"{percent(best['confidence'])} hold {listed(names(best['consequent']))} in "
            f"{groups[0]}, and {percent(best['confidence_other'])} in {groups[1]}.",
        ]
    else:
        findings.append("None differs in confidence by more than chance.")
    keys, columns = [], [Column("If"), Column("Then")]
    for measure in ("confidence", "count", "lift"):
        column = replace(COLUMNS[measure], page_only=measure == "count")
        keys += [measure, f"{measure}_other"]
        columns += [replace(column, title=f"{column.title}, {group}") for group in groups]
    columns.append(COLUMNS["p_value"])

    def cells(row: dict[str, Any]) -> list[Any]:
        sides = (" + ".join(names(row[side])) for side in ("antecedent", "consequent"))
        return [*sides, *(row[key] for key in keys), row["p_value"]]

    caption = (
        "The p-value is corrected for the number of rules. Where the lifts are alike, 'Then' "
        "itself is more common in one group."
    )
    tables = [Table("The clearest differences", columns, [*map(cells, leading)], caption)]
    if len(rows) > len(leading):
        tables.append(Table("All differences", columns, [*map(cells, rows)], "", len(differing), 0))
    shared = [note for note in both[0].notes if note in both[1].notes]
    own = ((group, note) for group, one in zip(groups, both, strict=True) for note in one.notes)
    return View(
        title_with_file("Rules compared", both[0].transactions),
        findings,
        tables if rows else [],
        {"groups": groups, "rules": len(compared), "differing": len(differing)},
        notes=shared + [f"In {group}: {note}" for group, note in own if note not in shared],
    )


def _unlike(rows: list[dict[str, Any]], rules: Rules) -> list[dict[str, Any]]:
    """Shortest first, the clearest difference for each item, or column, that is predicted."""
    groups = rules.origin.groups(rules.vocabulary)
    chosen: dict[frozenset[Any], int] = {}
    told: set[Any] = set()
    lengths = [len(row["antecedent"]) + len(row["consequent"]) for row in rows]
    for place in sorted(range(len(rows)), key=lengths.__getitem__):
        items = frozenset([*rows[place]["antecedent"], *rows[place]["consequent"]])
        predicted = groups[rules.vocabulary.require(rows[place]["consequent"], "consequent")]
        if told.isdisjoint(predicted) and not any(own <= items for own in chosen):
            chosen[items] = place
            told.update(predicted)
    return [rows[place] for place in sorted(chosen.values())[:N_HIGHLIGHTS]]
