"""mlxtend's frames of itemsets and supports, split into rules."""

import itertools
import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from orebody._base.arrays import Array
from orebody._base.errors import InputError, LimitError
from orebody.association.itemsets.lattice import NotALattice, canonical_store, with_subsets
from orebody.association.rules.splitting import CONSEQUENT, WHOLE, Criteria, split_itemsets
from orebody.compat.missing_cells import IncompleteFrame
from orebody.patterns.limits import MAX_RESULTS
from orebody.patterns.measures import RuleCounts, measure
from orebody.patterns.store import ROOT, PatternStore

# mlxtend's columns, and the measure behind each.
METRICS = {
    "antecedent support": "antecedent_support",
    "consequent support": "consequent_support",
    "support": "support",
    "confidence": "confidence",
    "lift": "lift",
    "representativity": None,
    "leverage": "leverage",
    "conviction": "conviction",
    "zhangs_metric": "zhang",
    "jaccard": "jaccard",
    "certainty": "certainty",
    "kulczynski": "kulczynski",
}

Itemset = frozenset[Any]


class MissingSubset(InputError, KeyError):
    """mlxtend raises `KeyError` here, and programs catch it."""

    __str__ = InputError.__str__


class CandidateRules(NamedTuple):
    """Candidate rules in the order of their itemsets. The sides are object arrays of frozensets."""

    antecedents: Array
    consequents: Array
    metric: Callable[[str], Array]


def splits(
    supports: dict[Itemset, float], criteria: Criteria, incomplete: pd.DataFrame | None
) -> CandidateRules:
    """The rules that meet `criteria`; `incomplete` is a one-hot frame with missing cells."""
    itemsets = np.fromiter(supports, object, len(supports))
    counts, n = _as_counts(np.fromiter(supports.values(), np.float64, len(supports)))
    try:
        numbered = canonical_store(_numbered_store(list(supports)))
        with_subsets(numbered, slice(None))
    except (KeyError, NotALattice):
        raise MissingSubset(
            "The frame lacks the support of a subset of one of its itemsets. Pass every frequent "
            "itemset and filter the rules afterwards, or set support_only=True."
        ) from None
    store = numbered._replace(counts=counts[numbered.counts])
    nodes, _ = split_itemsets(store, n, criteria, _check_total)
    rows = numbered.counts[nodes]
    order = rows[:, WHOLE].astype(np.int64) << 8 | store.row_lengths()[nodes[:, CONSEQUENT]]
    wholes, lefts, rights = rows[np.argsort(order, kind="stable")].T
    sides = itemsets[lefts], itemsets[rights]
    rule_counts = RuleCounts(counts[wholes], counts[lefts], counts[rights], n)
    if incomplete is not None:
        return CandidateRules(*sides, _metric_with_missing(rule_counts, *sides, incomplete))
    return CandidateRules(*sides, lambda name: _metric(name, rule_counts))


def splits_by_support(supports: dict[Itemset, float], least: float) -> CandidateRules:
    """Every split of the itemsets with enough support, which need not include their subsets."""
    wholes = [whole for whole, support in supports.items() if support >= least]
    sizes = [2 ** len(whole) - 2 for whole in wholes]
    _check_total(sum(sizes))
    lefts, rights = np.empty((2, sum(sizes)), object)
    pairs = (
        (whole.difference(right), frozenset(right))
        for whole in wholes
        for size in range(1, len(whole))
        for right in itertools.combinations(sorted(whole, key=str), size)
    )
    for row, pair in enumerate(pairs):
        lefts[row], rights[row] = pair
    known = np.repeat([supports[whole] for whole in wholes], np.array(sizes, np.int64))
    return CandidateRules(
        lefts, rights, lambda name: known if name == "support" else known * np.nan
    )


def _check_total(total: int) -> None:
    if total > MAX_RESULTS:
        raise LimitError(
            f"There are more than {MAX_RESULTS:,} candidate rules. Raise min_support, set max_len, "
            "or use metric='confidence' with a higher min_threshold."
        )


def _numbered_store(itemsets: Sequence[Itemset]) -> PatternStore:
    """A store whose counts are the itemsets' row numbers."""
    rows = np.argsort(np.fromiter(map(len, itemsets), np.int64, len(itemsets)), kind="stable")
    node_of: dict[Itemset, int] = {frozenset(): ROOT}
    code_of: dict[Any, int] = {}
    parents, items = [], []
    for node, itemset in enumerate(map(itemsets.__getitem__, rows.tolist())):
        item = next(iter(itemset))
        parents.append(node_of[itemset - {item}])
        items.append(code_of.setdefault(item, node))
        node_of[itemset] = node
    return PatternStore(np.array(parents, np.int32), np.array(items, np.int32), rows)


def _as_counts(supports: Array) -> tuple[Array, float]:
    """The supports over their least common denominator, which makes thresholds exact."""
    if not (np.isfinite(supports) & (supports >= 0)).all():
        raise InputError("Every support must be a number of at least 0.")
    n = 1
    while n < 2**31:
        counts = np.rint(supports * n)
        if not len(misfits := supports[counts / n != supports]):
            return counts, n
        n = max(math.lcm(n, Fraction(misfits[0]).limit_denominator(10**8).denominator), 2 * n)
    return supports, 1


def _metric(name: str, counts: RuleCounts) -> Array:
    own_name = METRICS[name]
    return np.ones(len(counts.both)) if own_name is None else measure(own_name, counts)


def _metric_with_missing(
    counts: RuleCounts, lefts: Array, rights: Array, frame: pd.DataFrame
) -> Callable[[str], Array]:
    incomplete = IncompleteFrame(frame)
    position = {name: column for column, name in enumerate(frame.columns)}
    if not all(item in position for side in lefts for item in side):
        position = {column: column for column in range(frame.shape[1])}
    try:
        left, right = ([[position[item] for item in s] for s in side] for side in (lefts, rights))
    except KeyError as error:
        raise InputError(f"df_orig has no column for the item {error}.") from None
    forward, backward = incomplete.confidences(left, right), incomplete.confidences(right, left)
    judged = counts._replace(antecedent=counts.both / forward)
    adjusted = {
        **{name: measure(name, judged) for name in ("lift", "conviction", "certainty")},
        "confidence": forward,
        "kulczynski": (forward + backward) / 2,
        "representativity": incomplete.known(map(list.__add__, left, right)) / len(frame),
    }
    return lambda name: adjusted[name] if name in adjusted else _metric(name, counts)
