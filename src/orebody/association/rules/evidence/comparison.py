"""The same rules in two sets of baskets, and whether their confidence differs.

Each rule gets Fisher's test among the baskets with its antecedent: twice the smaller tail, so that
a change either way counts. Holm's (1979) correction then allows for the number of rules.
"""

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody.association.rules.splitting import ANTECEDENT
from orebody.association.rules.table import SIDES, RuleTable
from orebody.patterns.fisher import log_p_values
from orebody.patterns.vocabulary import Vocabulary

_ENDS = "", "_other"  # Of the names of columns.


def compare_rules(*counted: tuple[Vocabulary, RuleTable, RuleTable]) -> pl.DataFrame:
    """Each argument is a vocabulary, and its rules as counted here and in the other baskets."""
    frames = [
        pl.DataFrame(_counts(ours, "") | _counts(theirs, "_other")).hstack(
            [ours.side_items(name, items) for name in SIDES]
        )
        for items, ours, theirs in counted
    ]
    rules = pl.concat(frames, how="vertical_relaxed")
    rules = rules.unique(list(SIDES), keep="first", maintain_order=True)
    logs = _log_p_values(rules)
    order = logs.argsort(kind="stable")
    corrected = np.maximum.accumulate(np.exp(logs[order]) * np.arange(len(order), 0, -1))
    shown = rules[order].select(
        *SIDES,
        *(pl.col(f"count{end}").cast(pl.Int64) for end in _ENDS),
        *((pl.col(f"count{e}") / pl.col(f"left{e}")).alias(f"confidence{e}") for e in _ENDS),
        *(f"lift{end}" for end in _ENDS),
        p_value=np.minimum(corrected, 1),
    )
    return shown.fill_nan(None)


def _counts(table: RuleTable, end: str) -> dict[str, Array]:
    """`left` counts the antecedent's baskets, and `weight` is what one of them counts for."""
    counts, weights = table.counts(), table.evidence_weights()[table.nodes[:, ANTECEDENT]]
    columns = {"count": counts.both, "left": counts.antecedent, "weight": weights}
    columns["lift"] = table.measure("lift")
    return {name + end: values for name, values in columns.items()}


def _log_p_values(rules: pl.DataFrame) -> Array:
    (hits, tries), (other_hits, other_tries) = (
        np.rint(rules.select(pl.col(f"count{e}", f"left{e}") * pl.col(f"weight{e}")).to_numpy().T)
        for e in _ENDS
    )
    all_hits, n = hits + other_hits, tries + other_tries
    higher = log_p_values(hits, tries, all_hits, n)
    return np.minimum(higher, log_p_values(other_hits, other_tries, all_hits, n)) + np.log(2)
