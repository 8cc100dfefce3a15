"""The same rules in two sets of baskets, and whether their confidence differs.

Each rule gets Fisher's test among the baskets with its antecedent: twice the smaller tail, so that
a change either way counts. Holm's (1979) correction then allows for the number of rules.
"""

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody.association.rules.splitting import ANTECEDENT, CONSEQUENT
from orebody.association.rules.table import RuleTable
from orebody.patterns.fisher import log_p_values
from orebody.patterns.sorted_paths import itemset_column
from orebody.patterns.vocabulary import Vocabulary

SIDES = ["antecedent", "consequent"]


def compare_rules(*counted: tuple[Vocabulary, RuleTable, RuleTable]) -> pl.DataFrame:
    """Each argument is a vocabulary, and its rules as counted here and in the other baskets."""
    frames = [
        pl.DataFrame({**_sides(ours, items), **_counts(ours, ""), **_counts(theirs, "_other")})
        for items, ours, theirs in counted
    ]
    rules = pl.concat(frames, how="vertical_relaxed").unique(
        SIDES, keep="first", maintain_order=True
    )
    logs = _log_p_values(rules)
    order = logs.argsort(kind="stable")
    corrected = np.maximum.accumulate(np.exp(logs[order]) * np.arange(len(order), 0, -1))
    ends = "", "_other"
    return (
        rules[order]
        .select(
            *SIDES,
            *(pl.col(f"count{end}").cast(pl.Int64) for end in ends),
            *((pl.col(f"count{e}") / pl.col(f"left{e}")).alias(f"confidence{e}") for e in ends),
            "lift",
            "lift_other",
            pl.Series("p_value", np.minimum(corrected, 1)),
        )
        .fill_nan(None)
    )


def _sides(table: RuleTable, vocabulary: Vocabulary) -> dict[str, pl.Series]:
    sides = zip(SIDES, (ANTECEDENT, CONSEQUENT), strict=True)
    return {name: itemset_column(name, table.side(column), vocabulary) for name, column in sides}


def _counts(table: RuleTable, end: str) -> dict[str, Array]:
    """`left` counts the antecedent's baskets, and `weight` is what one of them counts for."""
    counts, weights = table.counts(), table.evidence_weights()[table.nodes[:, ANTECEDENT]]
    columns = {"count": counts.both, "left": counts.antecedent, "weight": weights}
    columns["lift"] = table.measures(["lift"])[0]
    return {name + end: values for name, values in columns.items()}


def _log_p_values(rules: pl.DataFrame) -> Array:
    (hits, tries), (other_hits, other_tries) = (
        np.rint(rules.select(pl.col(f"count{e}", f"left{e}") * pl.col(f"weight{e}")).to_numpy().T)
        for e in ("", "_other")
    )
    all_hits, n = hits + other_hits, tries + other_tries
    tails = (
        log_p_values(hits, tries, all_hits, n),
        log_p_values(other_hits, other_tries, all_hits, n),
    )
    return np.minimum(*tails) + np.log(2)
