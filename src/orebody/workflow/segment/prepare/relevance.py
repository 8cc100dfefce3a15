"""How much each column should count, judged before any clustering.

Segments leave two kinds of trace in a column: it is related to other columns, because they all
shift between segments, or it has several peaks of its own. A column with neither trace only adds
noise to every distance, and an unrelated category would even offer a perfect, meaningless split.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody.workflow.segment.prepare.skew import dither

LEAST_WEIGHT = 0.1

_MOST_BINS = 12
_HISTOGRAM_BINS = 48
_ENDS = np.array([0.005, 0.995])  # The quantiles between which the histogram lies.
_COPY_CORRELATION = 0.995
_ROWS_TO_RANK = 2000
_NESTED_SHARE = 0.98
_MOST_PAIRS = 3000


class Relevance(NamedTuple):
    weight: float
    copies: list[int]  # Other columns that say the same, and so share one weight with this one.


def _binned(column: Array, is_category: bool, n_bins: int) -> Array:
    """Codes from 0, or -1 if missing: the commonest categories, or slices of equal counts."""
    present = ~np.isnan(column)
    values, codes = column[present], np.full(len(column), -1)
    distinct, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    if is_category or len(distinct) <= n_bins:
        ranks = np.argsort(np.argsort(-counts, kind="stable"))
        codes[present] = np.minimum(ranks, _MOST_BINS - 1)[places]
    else:
        codes[present] = ((counts.cumsum() - counts / 2) * n_bins / len(values)).astype(int)[places]
    return codes


def _dependence(codes: list[Array], pairs: list[tuple[int, int]]) -> tuple[Array, Array]:
    """How related pairs of coded columns are beyond chance, and whether one determines the other.

    The measure is Linfoot's, 1 - exp(-2 I), which is the squared correlation of normal columns.
    """
    side = _MOST_BINS + 1
    firsts = [(own + 1) * side + 1 for own in codes]
    counts = [np.bincount(firsts[i] + codes[j], minlength=side**2) for i, j in pairs]
    tables = np.reshape(counts, (-1, side, side))[:, 1:, 1:]
    rows, columns, n = tables.sum(2), tables.sum(1), tables.sum((1, 2)).clip(1)

    def entropy(counts: Array) -> Array:
        return np.asarray(np.log(n) - (counts * np.log(counts.clip(1))).sum(1) / n)

    freedom = (np.count_nonzero(rows, 1) - 1).clip(0) * (np.count_nonzero(columns, 1) - 1).clip(0)
    alone = np.array([entropy(rows), entropy(columns)])
    information = alone.sum(0) - entropy(tables.reshape(-1, _MOST_BINS**2))
    by_chance = (freedom + 3 * np.sqrt(2 * freedom) + 3) / (2 * n)
    strengths = -np.expm1(-2 * np.maximum(information - by_chance, 0))
    return strengths, (freedom > 0) & (information > _NESTED_SHARE * alone.min(0))


def _valley_depth(column: Array, rng: np.random.Generator) -> float:
    """How far the density surely falls between two peaks: 0 for one peak, near 1 for a void."""
    values = np.sort(dither(column[~np.isnan(column)], rng))
    if len(values) < 2:
        return 0.0
    values -= values[len(values) // 2]  # Far from zero, the bins' edges would round to one another.
    low, high = np.interp((len(values) - 1) * _ENDS, np.arange(len(values)), values)
    edges = np.linspace(low, high, _HISTOGRAM_BINS + 1)
    edges[-1] = np.nextafter(edges[-1], np.inf)  # The last bin includes its end.
    counts = np.diff(values.searchsorted(edges))
    depth = 0.0
    for width in (3, 7):  # Wider than the heaps that people make at round numbers.
        heights = np.convolve(counts, np.ones(width), "valid")
        peaks = np.minimum(
            np.maximum.accumulate(heights), np.maximum.accumulate(heights[::-1])[::-1]
        )
        sure_drop = peaks - heights - 3 * np.sqrt(peaks + heights)
        substantial = peaks >= 0.02 * len(values)
        depth = max(depth, (sure_drop / np.maximum(peaks, 1))[substantial].max(initial=0))
    return depth


def _is_copy(a: Array, b: Array) -> bool:
    both = np.flatnonzero(~np.isnan(a + b))
    rows = both[:: 1 + len(both) // _ROWS_TO_RANK]
    ranks = [np.sort(side).searchsorted(side) for side in (a[rows], b[rows])]
    if not (ranks[0].any() and ranks[1].any()):
        return False
    return bool(abs(np.corrcoef(ranks[0], ranks[1])[0, 1]) > _COPY_CORRELATION)


def _pairs(n_columns: int, rng: np.random.Generator) -> list[tuple[int, int]]:
    """Every pair; in a very wide table, each column with a fixed number of others."""
    if n_columns * (n_columns - 1) <= 2 * _MOST_PAIRS:
        return list(itertools.combinations(range(n_columns), 2))
    ring = rng.permutation(n_columns).tolist()
    reach = range(1, max(8, _MOST_PAIRS // n_columns))
    return [(ring[i], ring[i - step]) for i in range(n_columns) for step in reach]


def relevance(
    columns: Sequence[Array], is_category: Sequence[bool], rng: np.random.Generator
) -> list[Relevance]:
    """A weight from `LEAST_WEIGHT` to 1 for each column; categories are codes; missing is NaN."""
    n_rows = len(columns[0])
    n_bins = int(np.clip(np.sqrt(n_rows / 10), 3, _MOST_BINS))
    kinds = list(zip(columns, is_category, strict=True))
    codes = [_binned(column, category, n_bins) for column, category in kinds]
    evidence = np.array([0 if category else _valley_depth(c, rng) for c, category in kinds], float)
    # A town and its region, or a price in two currencies, are related with or without segments.
    restated = np.zeros(len(columns))
    copies: list[list[int]] = [[] for _ in columns]
    pairs = _pairs(len(columns), rng)
    for (i, j), strength, nested in zip(pairs, *_dependence(codes, pairs), strict=True):
        numeric = not (is_category[i] or is_category[j])
        copy = numeric and strength > 0.7 and _is_copy(columns[i], columns[j])
        if copy:
            copies[i].append(j)
            copies[j].append(i)
        found = restated if copy or (nested and is_category[i] and is_category[j]) else evidence
        found[i], found[j] = max(found[i], strength), max(found[j], strength)

    doubt = 6 / n_rows  # A small table cannot show that a column is unrelated.
    if evidence.max() < max(doubt, 0.02):
        evidence = restated
    if evidence.max() < max(doubt, 0.02):
        weights = np.ones(len(columns))
    else:
        benefit = np.where(is_category, doubt / 4, doubt)
        weights = np.sqrt((evidence + benefit) / (evidence.max() / 2)).clip(LEAST_WEIGHT, 1)
    return [Relevance(float(w), same) for w, same in zip(weights, copies, strict=True)]
