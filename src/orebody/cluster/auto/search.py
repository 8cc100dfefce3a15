"""Choosing the kind of groups and their number.

Valleys of low density show groups of any shape, and give k where their worth drops. Where there are
none, groups may still overlap, and k is that of the ellipses with the most merit. The simplest
model that gives those groups is used: round groups, then ellipses, then dense shapes.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody.cluster.auto.ellipses import Ellipses
from orebody.cluster.auto.evidence import Evidence
from orebody.cluster.quality.agreement import compare_labels

_PATIENCE = 4  # Values of k to try beyond the last good one.
_AS_GOOD = 0.95  # Merits this close differ by no more than two samples do.
_PLAUSIBLE = 0.9
_SLIVER = 0.1  # Of an even share of the rows.
# Levels that simulated uniform, normal and skewed rows stay under, and that sets with groups in
# the `shapes` and `groups` suites pass.
_LEAST_MASS, _CLEAR_DROP, _CLEAR_STRENGTH, _CLEAR_MERIT = 3.0, 2.0, 3.5, 0.2
_SAME, _SIMILAR = 0.98, 0.8  # Adjusted Rand when about one row in 100, or in 10, differs.


class Choice(NamedTuple):
    k: int
    plausible: list[int]  # The values that score nearly as well, `k` included.
    clear: bool
    measure: str = "merit"  # Or "drop", if valleys alone gave k.
    scores: Mapping[int, float] = {}  # That measure, for each k that was weighed.
    reason: str = ""


def choose(evidence: Evidence, ks: Sequence[int]) -> Choice:
    """The best of `ks`, which rise."""
    if not (feasible := [k for k in ks if 2 <= k <= evidence.most_k]):
        return Choice(ks[0], [ks[0]], False)
    parted = max((k for k in feasible if has_valleys(evidence, k)), key=evidence.drop, default=0)
    # With many columns or no sharp drop, valleys show only the widest gaps; there may be more.
    shows_all = parted and evidence.is_flat and evidence.drop(parted) >= _CLEAR_DROP
    if shows_all or (parted and needs_shapes(evidence, parted)):
        drops = {k: evidence.drop(k) for k in feasible if k <= 2 * parted + _PATIENCE}
        return Choice(parted, [parted], True, "drop", drops)
    merits = _merits(evidence, [k for k in feasible if k >= parted])
    best = max(merits, key=merits.__getitem__)
    if not (parted or is_clear(evidence, best)):
        # On few rows the penalty hides any k but 2. Against shuffled columns it cancels.
        k = max([best, *merits], key=lambda k: merit_beyond_shuffled(evidence, k))
        return Choice(k, [k], False, "merit", merits)
    # Unless valleys confirm the best, the finest that is as good says most, if it has no sliver.
    finer = [k for k in _near_best(merits, _AS_GOOD) if not _has_sliver(evidence, k)]
    k = best if _valley_ellipses(evidence, best) else max(finer, default=best)
    return Choice(k, _near_best(merits, _PLAUSIBLE), True, "merit", merits)


def merit_beyond_shuffled(evidence: Evidence, k: int) -> float:
    """How much more merit `k` groups have than with the columns shuffled; 0 unless clearly more."""
    if not (shuffled := evidence.shuffled) or not shuffled.ellipses(k):
        return 0.0
    excess = evidence.merit(k) - shuffled.merit(k)
    return excess if excess >= _CLEAR_MERIT else 0.0


def _has_sliver(evidence: Evidence, k: int) -> bool:
    fit = evidence.ellipses(k)
    return not fit or np.bincount(fit.labels).min() < _SLIVER * len(fit.labels) / k


def _near_best(merits: dict[int, float], share: float) -> list[int]:
    best = max(merits.values())
    return [k for k, merit in merits.items() if merit >= min(best, share * best)]


def _merits(evidence: Evidence, ks: list[int]) -> dict[int, float]:
    """Those of rising values of k, an eighth apart at most, until they have fallen for good."""
    merits: dict[int, float] = {}
    for k in ks:
        if merits and k < (last := max(merits)) + last // 8:
            continue
        merits[k] = evidence.merit(k)
        if list(merits).index(max(_near_best(merits, _AS_GOOD))) < len(merits) - _PATIENCE:
            break
    return merits


def has_valleys(evidence: Evidence, k: int) -> bool:
    """Whether the passes that leave `k` groups are worth more than chance makes them."""
    valleys = evidence.valleys(k)
    if not valleys or valleys.mass(k) < _LEAST_MASS:
        return False
    # The mass that chance parts off grows as the root of the rows.
    strength = (k - 1) * valleys.mass(k) * valleys.drop(k) / len(evidence.rows) ** 0.5
    return strength >= _CLEAR_STRENGTH and (evidence.is_flat or valleys.drop(k) >= _CLEAR_DROP)


def is_clear(evidence: Evidence, k: int) -> bool:
    """Whether `k` groups show, beyond what the columns' own skew and steps would give."""
    if has_valleys(evidence, k):
        return True
    if evidence.merit(k) < _CLEAR_MERIT:
        return False
    return not evidence.shuffled or evidence.merit(k) - evidence.shuffled.merit(k) >= _CLEAR_MERIT


def _valley_ellipses(evidence: Evidence, k: int) -> Ellipses | None:
    """Ellipses that give the groups that valleys part, if there are both."""
    if not has_valleys(evidence, k):
        return None
    (labels, is_core), from_cut = evidence.cut(k)
    for fit in filter(None, (evidence.ellipses(k), from_cut)):
        cores_agree = _agreement(fit.labels[is_core], labels[is_core]) >= _SAME
        if cores_agree and _agreement(fit.labels, labels) >= _SIMILAR:
            return fit
    return None


def best_ellipses(evidence: Evidence, k: int) -> Ellipses | None:
    return _valley_ellipses(evidence, k) or evidence.ellipses(k)


def needs_shapes(evidence: Evidence, k: int) -> bool:
    parted = evidence.all_continuous and has_valleys(evidence, k)
    return parted and not _valley_ellipses(evidence, k)


def simplest_method(evidence: Evidence, k: int) -> str:
    """The simplest method that gives the `k` groups that the rows show."""
    if not 2 <= k <= evidence.most_k:
        return "kmeans"
    if needs_shapes(evidence, k):
        return "shapes"
    is_round = will_do(evidence, k, evidence.kmeans_labels(evidence.rows, k))
    return "kmeans" if is_round else "ellipses"


def will_do(evidence: Evidence, k: int, labels: Array) -> bool:
    """Whether a division of the sample gives the `k` ellipses, if the rows show any."""
    if not 2 <= k <= evidence.most_k or not (fit := best_ellipses(evidence, k)):
        return True
    shows_none = evidence.merit(k) < _CLEAR_MERIT and not has_valleys(evidence, k)
    return shows_none or _agreement(fit.labels, labels) >= _SAME


def _agreement(labels: Array, others: Array) -> float:
    return compare_labels(labels, others).adjusted_rand
