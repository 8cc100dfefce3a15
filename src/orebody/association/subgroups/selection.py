"""The list of subgroups: down the ranking, each that says something new and holds on other rows.

The search sees two thirds of the rows. The rest test each subgroup in turn, and the list ends at
the first that fails. So chance gets into it with probability `ALPHA` at most, however much was
searched (Webb, 2007).
"""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from orebody._base.arrays import Array, Seed, generator
from orebody._base.errors import LimitError
from orebody._base.parallel.threads import Job
from orebody.association.subgroups.attributes import Attribute, Condition, list_conditions, meeting
from orebody.association.subgroups.score import MIN_ROWS, Scoring, p_value, standardise
from orebody.association.subgroups.search import best_conjunctions, score_each

Conjunction: TypeAlias = tuple[Condition, ...]

ALPHA = 0.01

_LEAST_CRITICAL = 6.63  # The squared z-score of a two-sided test at 1%.
_WINSORISED = 0.01  # Of the rows at each end, so that no outlier makes a subgroup.
_DECILES = np.arange(1, 10) / 10
# The shares at which each number is cut, and the most vectors that such a search may have to read.
# A core reads about 1e9 a second. The tails find a small group that its whole decile would hide.
_CUT_GRIDS = (
    (np.r_[0.02, _DECILES, 0.98], 5e7),
    (_DECILES, 2e8),
    (_DECILES[1::2], 5e9),
    (np.array([1, 2]) / 3, 2e11),
)
_BATCH = 500  # Candidates from one search. It changes the time, and no result.


class Subgroup(NamedTuple):
    conditions: Conjunction
    p_value: float


class SubgroupSearch:
    """The conjunctions over some `rows`, whose target `y` descends. Iterating lists subgroups."""

    def __init__(
        self, attributes: Sequence[Attribute], rows: Array, y: Array, max_len: int, job: Job
    ) -> None:
        self._attributes, self._job = [attribute.take(rows) for attribute in attributes], job
        self._max_len, self._width = min(max_len, 2 * len(attributes)), -(-len(rows) // 512) * 8
        self._values, skew = standardise(y)
        self._bitset = functools.cache(lambda own: self._pack(own.holds(self._attributes)))
        self._grid = self._affordable_grid()
        # The best of m conditions gains about 2 ln m by chance alone (Foster and George, 1994).
        critical = max(2 * math.log(len(self._grid) or 1), _LEAST_CRITICAL)
        padded = np.pad(self._values, (0, 64 * self._width - len(rows)), "edge")
        self._listed = self._pack(np.ones(len(rows), bool))[None]
        self._scoring = Scoring(padded, skew, critical, np.array([len(rows)]), np.zeros((1, 1)))
        self._gram, self._sums = np.array([[float(len(rows))]]), [0.0]

        strongest = sorted(self._grid, key=self._z_score, reverse=True)
        distinct: dict[bytes, Condition] = {}
        for condition in strongest:
            distinct.setdefault(self._bitset(condition).tobytes(), condition)
        self._conditions = list(distinct.values())

    def __iter__(self) -> Iterator[Conjunction]:
        while True:
            batch = self._search(_BATCH)
            is_last = len(batch) < _BATCH
            while batch:
                yield (refined := self._refine(batch[0]))
                self._add(refined)
                batch = list(itertools.compress(batch[1:], self._scores(batch[1:])))
            if is_last:
                return

    def best(self) -> Conjunction:
        """The first subgroup alone, or nothing."""
        return next(map(self._refine, self._search(1)), ())

    def _search(self, most: int) -> list[Conjunction]:
        bitsets, scoring = self._bitsets(self._conditions), self._scoring
        found = best_conjunctions(bitsets, self._listed, scoring, self._max_len, most, self._job)
        return [tuple(self._conditions[member] for member in one.members) for one in found]

    def _scores(self, conjunctions: Sequence[Conjunction]) -> Array:
        used = list(dict.fromkeys(itertools.chain(*conjunctions)))
        place = {condition: at for at, condition in enumerate(used)}
        members = [[place[condition] for condition in one] for one in conjunctions]
        return score_each(self._bitsets(used), self._listed, self._scoring, members)

    def _refine(self, best: Conjunction) -> Conjunction:
        """Move each threshold in turn to its best place between the grid's cuts on either side."""
        for at, condition in enumerate(best):
            if condition.cut(self._attributes):
                trials = [(*best[:at], near, *best[at + 1 :]) for near in self._nearby(condition)]
                best = trials[self._scores(trials).argmax()]
        return best

    def _add(self, conjunction: Conjunction) -> None:
        inside = meeting(conjunction, self._attributes)
        self._listed = np.vstack([self._listed, self._pack(inside)])
        self._sums.append((self._values * inside).sum())
        self._gram, effects = np.pad(self._gram, (0, 1)), np.pad(self._scoring.effects, (0, 1))
        shared = np.bitwise_count(self._listed & self._listed[-1]).sum(1)
        self._gram[-1] = self._gram[:, -1] = shared
        effects[-1] = np.linalg.lstsq(self._gram, self._sums)[0]
        sizes = np.append(self._scoring.sizes, np.count_nonzero(inside))
        self._scoring = self._scoring._replace(sizes=sizes, effects=effects)

    def _pack(self, mask: Array) -> Array:
        bits = np.zeros(8 * self._width, np.uint8)
        bits[: -(-len(mask) // 8)] = np.packbits(mask, bitorder="little")
        return bits.view(np.uint64)

    def _bitsets(self, conditions: Sequence[Condition]) -> Array:
        return np.array([*map(self._bitset, conditions)], np.uint64).reshape(-1, self._width)

    def _z_score(self, condition: Condition) -> float:
        """Roughly, from each word's middle value."""
        counts = np.bitwise_count(self._bitset(condition))
        return float(counts @ self._scoring.values[32::64]) / math.sqrt(counts.sum())

    def _nearby(self, condition: Condition) -> list[Condition]:
        cut = condition.low or condition.high
        column, side = condition.column, "low" if condition.low else "high"
        grid = [one.cut(self._attributes) or 0 for one in self._grid if one.column == column]
        grid += [0, len(self._attributes[column].labels) + 1]
        cuts = range(max(at for at in grid if at < cut) + 1, min(at for at in grid if at > cut))
        return [condition._replace(**{side: at}) for at in cuts]

    def _affordable_grid(self) -> list[Condition]:
        counts = [attribute.counts() for attribute in self._attributes]
        for shares, affordable in _CUT_GRIDS:
            grid = list_conditions(self._attributes, counts, shares, MIN_ROWS)
            by_length = np.ones(1)
            for column, n in enumerate(np.bincount([one.column for one in grid])):
                n_ranges = n * n / 8 if self._attributes[column].ordered else 0
                by_length = np.convolve(by_length, [1, n, n_ranges])[: self._max_len + 1]
            if by_length.sum() * (8 + self._width / 8) <= affordable:
                return grid
        raise LimitError(
            f"{len(grid):,} conditions make too many conjunctions of {self._max_len} to search. "
            f"Choose fewer columns, or max_len={self._max_len - 1}."
        )


def split_rows(y: Array, random_state: Seed) -> tuple[Array, Array]:
    """The rows to search, by descending target, and every third of that order to hold out."""
    shuffled = generator(random_state, "held-out rows").permutation(len(y))
    order = shuffled[np.argsort(y[shuffled], kind="stable")[::-1]]
    return np.delete(order, np.s_[1::3]), np.sort(order[1::3])


def _winsorise(y: Array) -> Array:
    low, high = np.quantile(y, [_WINSORISED, 1 - _WINSORISED], method="nearest")
    return y.clip(low, high) if low < high else y


def _with_ranges_together(conditions: Conjunction) -> Conjunction:
    """The two ends of a range, lower first, take the place of the stronger."""
    columns = [one.column for one in conditions]
    return tuple(sorted(conditions, key=lambda one: (columns.index(one.column), -one.low)))


def find_subgroups(
    attributes: Sequence[Attribute],
    y: Array,
    split: tuple[Array, Array],
    max_len: int,
    top_k: int,
    n_jobs: int | None = None,
) -> list[Subgroup]:
    """Up to `top_k` subgroups in which `y` is high, best first. `split` is from `split_rows`."""
    searched, held_out = split
    y = y.astype(np.float64) if y.dtype == bool else _winsorise(y)
    held, tested = [attribute.take(held_out) for attribute in attributes], standardise(y[held_out])
    found: list[Subgroup] = []
    p = 0.0
    with Job("Finding subgroups", n_jobs) as job:
        ranking = SubgroupSearch(attributes, searched, y[searched], max_len, job)
        for conditions in itertools.islice(ranking, top_k):
            if (p := max(p, p_value(*tested, meeting(conditions, held)))) > ALPHA:
                break
            found.append(Subgroup(_with_ranges_together(conditions), p))
    return found
