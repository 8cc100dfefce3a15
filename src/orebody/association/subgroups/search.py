"""The conjunctions that score highest, by depth-first branch and bound (Webb, 1995).

Each condition is a bitset over rows in descending order of the target. The 64 rows of a word then
have nearly one value, so bit counts times each word's highest value bound a conjunction's score;
only one that might be among the best is added up exactly. By Cauchy and Schwarz, no refinement
scores more than the sum of squares of the rows above the mean, which prunes the search. At worst
it reads a bitset for each conjunction of up to `max_len` conditions.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from orebody._base import simd
from orebody._base.arrays import Array, aligned_empty
from orebody._base.compile.integers import wide
from orebody._base.compile.jit import inline, kernel
from orebody._base.parallel.signals import atomic_add, stopped
from orebody._base.parallel.threads import Job
from orebody.association.itemsets.depth_first.bitsets import intersect
from orebody.association.subgroups.score import LANES, LEAST_GAIN, Scoring, judge

_STRIDE = 16 * LANES  # Words between looks at whether a conjunction can still be among the best.
_WORTH_THREADS = 1e6  # Nanoseconds.
_SLACK = 1 - 1e-9  # Keeps rounding from pruning a tie.


class ScoredConjunction(NamedTuple):
    score: float
    members: tuple[int, ...]  # Ascending positions among the conditions.


class _Stack(NamedTuple):
    """One thread's state. Level d has chosen d conditions, and lists those that may follow."""

    words: Array  # What `judge` needs, the conditions, then each level's rows.
    lists: Array  # Conditions are named by their offsets in `words`.
    ends: Array
    places: Array
    chosen: Array
    floors: Array  # What a level's refinements must score to improve on it and its ancestors.
    shared: Array
    best: Array  # A row for each of the best, descending: its score, its conditions, then zeros.


def _arena(listed: Array, conditions: Array, n_spare: int = 0) -> Array:
    """Bitsets as `judge` takes them, one to a row."""
    words = aligned_empty((1 + len(listed) + len(conditions) + n_spare, listed.shape[1]), np.uint64)
    np.concatenate([listed, conditions], out=words[1 : len(words) - n_spare])
    return words


def score_each(
    conditions: Array, listed: Array, scoring: Scoring, conjunctions: Sequence[Sequence[int]]
) -> Array:
    """What `judge` gives each conjunction of `conditions`."""
    lengths, scores = np.array([*map(len, conjunctions)], np.int64), np.empty(len(conjunctions))
    members = np.fromiter(itertools.chain(*conjunctions), np.int64) + 1 + len(listed)
    words, shared = _arena(listed, conditions).ravel(), np.empty(len(listed))
    _judge_each(words, members * listed.shape[1], lengths, scoring, shared, scores)
    return scores


@kernel
def _judge_each(
    words: Array, members: Array, lengths: Array, scoring: Scoring, shared: Array, scores: Array
) -> None:
    for row, length in enumerate(lengths):
        scores[row], members = judge(words, members, length, scoring, shared), members[length:]


def best_conjunctions(
    conditions: Array, listed: Array, scoring: Scoring, max_len: int, most: int, job: Job
) -> list[ScoredConjunction]:
    """The `most` conjunctions that `judge` scores highest, best first.

    `conditions` and `listed` have a bitset in each row.
    """
    (n, width), first = conditions.shape, 1 + len(listed)
    highest, lowest = scoring.values[::64].copy(), scoring.values[63::64].copy()
    above_mean = -(-np.count_nonzero(highest > 0) // LANES) * LANES
    to_beat, turn = np.zeros(1), np.zeros(1, np.int64)

    def search(_: int) -> list[ScoredConjunction]:
        words, lists = _arena(listed, conditions, max_len), np.empty((max_len + 1, n), np.int64)
        words[first + n], lists[0] = listed[0], (first + np.arange(n)) * width
        (ends, places, chosen), best = np.full((3, max_len + 1), n), np.zeros((most, 1 + max_len))
        floors, shared = np.zeros(max_len), np.empty(first)
        stack = _Stack(words.ravel(), lists, ends, places, chosen, floors, shared, best)
        _search(stack, scoring, (highest, lowest, int(above_mean)), to_beat, turn, job.signal)
        best = best[best[:, 0] > 0]
        members = (best[:, 1:].astype(np.int64) // width - first).tolist()
        return [
            ScoredConjunction(score, tuple(member for member in own if member >= 0))
            for score, own in zip(best[:, 0].tolist(), members, strict=True)
        ]

    cost = float(n) ** min(max_len, 3) * width / 50
    found = set().union(*job.map(search, range(job.threads if cost > _WORTH_THREADS else 1), cost))
    # Ties go in the order in which one thread would meet them.
    return sorted(found, key=lambda one: (-one.score, one.members[:-1], one.members))[:most]


@kernel
def _search(
    stack: _Stack,
    scoring: Scoring,
    limits: tuple[Array, Array, int],
    to_beat: Array,
    turn: Array,
    signal: Array,
) -> None:
    """Threads take first conditions in `turn`. They share `to_beat` without a lock, since the last
    of any thread's best is safe to prune by."""
    words, lists, ends, places = stack.words, stack.lists, stack.ends, stack.places
    highest, lowest, above_mean = limits
    width, max_len = len(highest), len(ends) - 1
    root, level, places[0] = len(words) - max_len * width, wide(0), -1
    while not stopped(signal):
        rows, length = root + level * width, level + 1
        ends[length], places[length] = 0, -1
        for place in range(places[level] + 1, ends[level]):
            member = stack.chosen[level] = lists[level, place]
            needed = _SLACK * max(to_beat[0], length * scoring.critical, stack.floors[level])
            potential, may_rank = _bound(words, rows, member, highest, above_mean, needed)
            if potential >= needed:
                lists[length, ends[length]] = member
                ends[length] += 1
            if may_rank:
                score = judge(words, stack.chosen, length, scoring, stack.shared)
                _insert(stack.best, score, stack.chosen, length)
                to_beat[0] = max(to_beat[0], stack.best[-1, 0])

        level = min(length, max_len - 1)
        while level:
            places[level] = places[level] + 1 if level > 1 else atomic_add(turn, 0, 1)
            if places[level] < ends[level] - 1:
                break
            level -= 1
        if not level:
            return
        member = stack.chosen[level - 1] = lists[level, places[level]]
        intersect(words, root + (level - 1) * width, member, root + level * width, width)
        floor = (1 + LEAST_GAIN) * _least_score(words, root + level * width, lowest)
        stack.floors[level] = max(floor, stack.floors[level - 1])


@inline
def _least_score(words: Array, at: int, lowest: Array) -> float:
    n = excess = simd.splat(0.0)
    for word in range(0, len(lowest), LANES):
        counts = simd.convert(simd.lane_popcounts(simd.load(words, at + word)), np.float64)
        n, excess = n + counts, simd.fma(counts, simd.load(lowest, word), excess)
    return max(simd.total(excess), 0.0) ** 2 / simd.total(n)


@inline
def _bound(
    words: Array, a: int, b: int, highest: Array, above_mean: int, needed: float
) -> tuple[float, bool]:
    """Of the rows in two bitsets: the most that a subset can score, and whether they themselves
    may score what is `needed`."""
    n = excess = squares = simd.splat(0.0)
    start, stop = 0, above_mean
    while True:
        for word in range(start, stop, LANES):
            both = simd.load(words, a + word) & simd.load(words, b + word)
            counts = simd.convert(simd.lane_popcounts(both), np.float64)
            values = simd.load(highest, word)
            n, excess = n + counts, simd.fma(counts, values, excess)
            if not start:
                squares = simd.fma(counts * values, simd.maximum(values, 0.0), squares)
        most = simd.total(excess)
        may_rank = most > 0 and most * most >= needed * simd.total(n)
        if stop == len(highest) or not may_rank:  # The words to come can only lower the score.
            return simd.total(squares), may_rank
        start, stop = stop, min(stop + _STRIDE, len(highest))


@inline
def _insert(best: Array, score: float, members: Array, length: int) -> None:
    row = len(best)
    while row and best[row - 1, 0] < score:
        row -= 1
        for column in range(best.shape[1] if row + 1 < len(best) else 0):
            best[row + 1, column] = best[row, column]
    if row < len(best):
        best[row, 0] = score
        for i in range(best.shape[1] - 1):
            best[row, 1 + i] = members[i] if i < length else 0
