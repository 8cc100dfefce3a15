"""The patterns that say something, one for each idea."""

import heapq
import itertools
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from orebody._base.arrays import Array
from orebody.patterns.store import PatternStore
from orebody.sequential.journeys.hazards import Coded, Hazards
from orebody.sequential.patterns import elements_of, row_elements, row_steps

_SAME_IDEA = 0.5  # The share of a pattern's sequences that a related, stronger one may hold.
_SAME_PATH = 0.8  # The share of a pattern's sequences that a longer path must keep, to replace it.
_MOST_CANDIDATES, _CANDIDATE_EVENTS = 2000, 100_000_000  # The second bounds candidates x events.


def find_highlights(
    hazards: Hazards, store: PatternStore, n: int, to_goal: bool, whole_paths: bool
) -> Array:
    """The best `n` rows of `store`.

    With `to_goal` all rows end alike, and those that most change the chance of that come first.
    With `whole_paths`, a pattern gives way to a longer path that nearly all its sequences take.
    """
    candidates = _candidates(store, hazards.events.n_events)
    chosen: list[Coded] = []
    for pattern in (_by_effect if to_goal else _by_strength)(hazards, sorted(candidates)):
        if whole_paths and not to_goal:
            pattern = _whole_path(hazards, pattern, candidates)
        if not any(_is_same_idea(hazards, pattern, other, to_goal) for other in chosen):
            chosen.append(pattern)
        if len(chosen) == n:
            break
    return np.array([candidates[pattern] for pattern in chosen], np.int64)


def _candidates(store: PatternStore, n_events: int) -> dict[Coded, int]:
    """The rows of paths in which no item comes twice. Of too many, the most promising."""
    most = min(max(_CANDIDATE_EVENTS // max(n_events, 1), 100), _MOST_CANDIDATES)
    rows = np.flatnonzero(row_elements(store) > 1)
    if len(rows) > most:
        rows = rows[np.argsort(-_promise(store)[rows], kind="stable")[: 4 * most]]
    found: dict[Coded, int] = {}
    for row, steps in zip(rows.tolist(), row_steps(store.select(rows)), strict=True):
        if len(set(steps >> 1)) == len(steps) and len(found) < most:
            found[tuple(map(tuple, elements_of(steps)))] = row
    return found


def _promise(store: PatternStore) -> Array:
    """How far each row's count is above its share by its parent's count and last item's total."""
    counts, nodes = store.row_counts().astype(np.float64), store.row_nodes()
    parents = np.maximum(store.counts[store.parents[nodes]], counts)
    steps, lengths = store.items[nodes], store.row_lengths()
    rates = np.bincount(steps, counts) / np.maximum(np.bincount(steps, parents), 1)
    expected = parents * rates[steps]
    # A pattern can only hold up through its shortest telling part, so each item halves its claim.
    return np.sqrt(counts) * counts / expected / 2.0 ** np.minimum(lengths, 64)


def _by_strength(hazards: Hazards, patterns: Sequence[Coded]) -> Iterator[Coded]:
    """The patterns that hold up, the clearest first. One comparison bounds a pattern's place."""
    heap = sorted((-hazards.strength(own, n_compared=1), False, own) for own in patterns)
    while heap and heap[0][0] < 0:
        _, is_final, pattern = heapq.heappop(heap)
        if is_final:
            yield pattern
        else:
            heapq.heappush(heap, (-hazards.strength(pattern), True, pattern))


def _by_effect(hazards: Hazards, patterns: Sequence[Coded]) -> Iterator[Coded]:
    """The patterns that hold up in either direction, by how far they move the chance of ending."""
    effects = {pattern: hazards.effect(pattern) for pattern in patterns}
    return filter(effects.get, sorted(effects, key=lambda pattern: -effects[pattern]))


def _whole_path(hazards: Hazards, pattern: Coded, candidates: Iterable[Coded]) -> Coded:
    """The longest candidate around `pattern` whose links all hold up and keep its sequences."""

    def weakest_link(path: Coded) -> float:
        n, links = len(hazards.of(path).holders), (pattern, *itertools.pairwise(path))
        if any(n < _SAME_PATH * len(hazards.of(link).holders) for link in links):
            return 0.0
        return min(map(hazards.strength, links))

    def holds_pattern(path: Coded) -> bool:
        rest = iter(path)
        return len(path) > len(pattern) and all(element in rest for element in pattern)

    paths = {
        path: link for path in filter(holds_pattern, candidates) if (link := weakest_link(path))
    }
    return max(paths, key=lambda path: (len(path), paths[path]), default=pattern)


def _is_same_idea(hazards: Hazards, pattern: Coded, other: Coded, to_goal: bool) -> bool:
    items, others = (set(itertools.chain(*own)) for own in (pattern, other))
    shares_end = not to_goal and not set(pattern[-1]).isdisjoint(other[-1])
    if not (items <= others or others <= items or shares_end):
        return False
    holders = hazards.of(pattern).holders
    shared = np.isin(holders, hazards.of(other).holders, assume_unique=True)
    return bool(shared.sum() > _SAME_IDEA * len(holders))
