"""The same rules in two sets of baskets, and whether their confidence differs.

Each rule gets Fisher's test among the baskets with its antecedent: twice the smaller tail, so that
a change either way counts. Holm's (1979) correction then allows for the number of rules.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody.patterns.fisher import log_p_values

SIDES = ["antecedent", "consequent"]


def compare_rules(*pairs: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Each pair of frames has the same rules' sides, `count`, `left`, `lift` and `weight`.

    `left` counts the antecedent's baskets, and `weight` is what one of them counts for.
    """
    frames = [ours.hstack(theirs.drop(SIDES).rename("{}_other".format)) for ours, theirs in pairs]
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
