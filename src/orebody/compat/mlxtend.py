"""mlxtend's `frequent_patterns` functions, with its arguments and columns, on orebody's miners.

Change the import and nothing else. Two things differ: itemsets always come in the order of
mlxtend's `apriori`, and a pattern exactly on a threshold is always kept, where mlxtend's
floating-point arithmetic drops some.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from orebody._base.checks import one_of, real_number
from orebody._base.errors import InputError
from orebody.association.baskets.transactions import Transactions
from orebody.association.itemsets.frequent import frequent_itemsets
from orebody.association.rules.splitting import Criteria
from orebody.compat.itemset_frames import METRICS, splits, splits_by_support
from orebody.compat.missing_cells import IncompleteFrame
from orebody.compat.onehot_frames import frame_baskets
from orebody.patterns.python_lists import collector_paused, made_lists
from orebody.patterns.ranking import ordered_rows
from orebody.patterns.sorted_paths import sorted_paths
from orebody.patterns.vocabulary import as_items

if TYPE_CHECKING:
    from orebody.compat.encoder import TransactionEncoder

__all__ = ["TransactionEncoder", "apriori", "association_rules", "fpgrowth", "fpmax"]


def apriori(
    df: pd.DataFrame,
    min_support: float = 0.5,
    use_colnames: bool = False,
    max_len: int | None = None,
    verbose: int = 0,
    low_memory: bool = False,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """The frequent itemsets of a one-hot frame, as the columns `support` and `itemsets`.

    Parameters
    ----------
    df
        A dense or sparse frame of True and False, or of 1 and 0.
    min_support
        The least share of the rows that an itemset must be in.
    use_colnames
        Give items as column names, not positions.
    max_len
        The most items in an itemset.
    verbose, low_memory
        Accepted, and not needed.
    n_jobs
        Threads to use; by default, every core.
    """
    return _itemsets(df, min_support, use_colnames, max_len=max_len or None, n_jobs=n_jobs)


def fpgrowth(
    df: pd.DataFrame,
    min_support: float = 0.5,
    null_values: bool = False,
    use_colnames: bool = False,
    max_len: int | None = None,
    verbose: int = 0,
) -> pd.DataFrame:
    """The frequent itemsets of a one-hot frame, which may have missing cells.

    Parameters
    ----------
    df, min_support, use_colnames, max_len, verbose
        As for `apriori`.
    null_values
        Allow missing cells; support is then among the rows where the items are known.
    """
    return _itemsets(df, min_support, use_colnames, null_values, max_len=max_len or None)


def fpmax(
    df: pd.DataFrame,
    min_support: float = 0.5,
    null_values: bool = False,
    use_colnames: bool = False,
    max_len: int | None = None,
    verbose: int = 0,
) -> pd.DataFrame:
    """As `fpgrowth`, but only the itemsets that have no frequent superset.

    Parameters
    ----------
    df, min_support, use_colnames, max_len, verbose
        As for `apriori`.
    null_values
        Allow missing cells; support is then among the rows where the items are known.
    """
    search = {"kind": "maximal", "max_len": max_len or None}
    return _itemsets(df, min_support, use_colnames, null_values, **search)


def association_rules(
    df: pd.DataFrame,
    num_itemsets: int | None = 1,
    df_orig: pd.DataFrame | None = None,
    null_values: bool = False,
    metric: str = "confidence",
    min_threshold: float = 0.8,
    support_only: bool = False,
    return_metrics: Sequence[str] = tuple(METRICS),
) -> pd.DataFrame:
    """The rules in a frame of itemsets, as `antecedents`, `consequents` and their metrics.

    Parameters
    ----------
    df
        A frame with the columns `support` and `itemsets`.
    num_itemsets
        Accepted, and not needed.
    df_orig, null_values
        The one-hot frame, and whether it has missing cells to allow for.
    metric, min_threshold
        The column that decides which rules are kept, and its least value.
    support_only
        Judge by support and leave the other metrics NaN, for a frame that lacks some subsets.
    return_metrics
        The metrics to give.
    """
    if null_values and df_orig is None:
        raise TypeError("null_values=True needs the one-hot frame; pass it as df_orig.")
    if not isinstance(df, pd.DataFrame) or not {"support", "itemsets"} <= set(df.columns):
        raise InputError("The frame needs the columns 'support' and 'itemsets'.")
    if not len(df):
        raise InputError("The frame of frequent itemsets is empty; lower min_support.")
    metric = "support" if support_only else one_of("metric", metric, METRICS)
    columns = [one_of("return_metrics", name, METRICS) for name in as_items(return_metrics)]
    least = real_number("min_threshold", min_threshold, -np.inf)
    itemsets = map(frozenset, df["itemsets"].tolist())
    supports = dict(zip(itemsets, df["support"].tolist(), strict=True))
    supports.pop(frozenset(), None)
    if support_only:
        found, columns = splits_by_support(supports, least), [*columns, "support"]
    elif null_values:
        found = splits(supports, Criteria(), df_orig)
    else:
        bounds = (least if metric == name else 0.0 for name in ("confidence", "lift"))
        found = splits(supports, Criteria(next(bounds), next(bounds)), None)
    kept = found.metric(metric) >= least
    sides = {"antecedents": found.antecedents[kept], "consequents": found.consequents[kept]}
    return pd.DataFrame(sides | {name: found.metric(name)[kept] for name in columns}, copy=False)


def __getattr__(name: str) -> Any:
    if name != "TransactionEncoder":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from orebody.compat.encoder import TransactionEncoder  # scikit-learn takes a second to import.

    return TransactionEncoder


def _itemsets(
    df: pd.DataFrame,
    min_support: float,
    use_colnames: bool,
    null_values: bool = False,
    **search: Any,
) -> pd.DataFrame:
    if not isinstance(df, pd.DataFrame):
        raise InputError(f"Expected a one-hot pandas frame, not a {type(df).__name__}.")
    min_support = real_number("min_support", min_support, 0, 1, above=True)
    labels = df.columns.tolist() if use_colnames else [*range(df.shape[1])]
    if null_values:
        incomplete = IncompleteFrame(df)
        frequent = incomplete.supports([[column] for column in range(df.shape[1])]) >= min_support
        baskets = Transactions.from_onehot((incomplete.present | incomplete.missing) & frequent)
    else:
        baskets = frame_baskets(df)
    store = frequent_itemsets(baskets, min_support, **search).store
    offsets, codes = sorted_paths(store)
    order = ordered_rows(store.row_lengths(), offsets, codes)
    supports = store.row_counts() / len(df)
    with collector_paused():
        if null_values:
            supports = incomplete.supports(list(made_lists(offsets, codes, [*range(len(labels))])))
        itemsets = np.fromiter(map(frozenset, made_lists(offsets, codes, labels)), object)
    rows = order[supports[order] >= min_support]
    return pd.DataFrame({"support": supports[rows], "itemsets": itemsets[rows]}, copy=False)
