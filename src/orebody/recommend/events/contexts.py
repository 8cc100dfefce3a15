"""The contexts that a history ends in, each as a 64-bit hash.

A *step* is the events that share one time. Every sequence opens with an empty step, so that its
first event has a context too. Steps are numbered through all the sequences.
"""

from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody.patterns.grouping import offsets_of, owners, ranges
from orebody.patterns.parts.lists import Lists
from orebody.sequential.data.events import Events


class ContextKind(NamedTuple):
    """A way to sum up a history: the steps `lags` back from its last, and a `memory` of it."""

    name: str
    lags: tuple[int, ...]
    memory: str = ""
    lately: bool = False  # Whether it is counted in the latest sequences alone, to follow a change.


ORDERS = 6  # The first of `KINDS` are the last 1, 2, ... steps.

# On six logs, no further kind that was tried gained 0.001 in accuracy.
KINDS = (
    ContextKind("last step", (0,)),
    *(ContextKind(f"last {order} steps", tuple(range(order))) for order in range(2, ORDERS + 1)),
    *(ContextKind(f"{lag + 1} steps back", (lag,)) for lag in (1, 2, 3)),
    ContextKind("last step and 3 back", (0, 2)),
    ContextKind("2 and 3 steps back", (1, 2)),
    ContextKind("last step and the first", (0,), "first"),
    ContextKind("last step and all that has happened", (0,), "set"),
    ContextKind("last step and how often each has happened", (0,), "tally"),
    ContextKind("last step and one earlier event", (0,), "one"),
    ContextKind("last step, lately", (0,), lately=True),
    ContextKind("last 2 steps, lately", (0, 1), lately=True),
    ContextKind("one event of the last step", (), "member"),
)

# The kinds that can be shown as a few events.
SHORTEST_FIRST = sorted(
    (number for number, kind in enumerate(KINDS) if kind.memory not in ("set", "tally")),
    key=lambda number: max(KINDS[number].lags, default=-1) + bool(KINDS[number].memory),
)

_MOST_RECALLED = 8  # The events that a memory of "one" goes through: the latest to be new.


def _hashed(numbers: Array) -> Array:
    """SplitMix64 (Steele, Lea and Flood, 2014). Saved models hold its values."""
    x = (numbers + 2).astype(np.uint64) * 0x9E3779B97F4A7C15
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9
    x = (x ^ x >> 27) * 0x94D049BB133111EB
    return x ^ x >> 31


_SALTS = _hashed(-3 - np.arange(ORDERS + len(KINDS))) | 1


def _running_sums(values: Array) -> Array:
    return np.concatenate([np.zeros(1, values.dtype), values.cumsum(dtype=values.dtype)])


def range_positions(starts: Array, stops: Array) -> tuple[Array, Array]:
    """Every position of some ranges: the number of its range, and the position."""
    return owners(offsets_of(stops - starts)), ranges(starts, stops - starts)


class Steps:
    """Sequences, indexed so that the contexts of any step are quick to find.

    Attributes:
        starts: Step s has the events `starts[s]:starts[s + 1]` of `codes`.
        openings: By sequence, its empty step; and then the number of steps.
        sequences: By step, its sequence.
    """

    def __init__(self, lists: Lists) -> None:
        self.codes, sequence_of = lists.codes, owners(lists.offsets)
        starts = np.flatnonzero(Events.of(lists, 0).element_starts())
        before = starts.searchsorted(lists.offsets)
        self.starts = np.insert(starts, before[:-1], lists.offsets[:-1])
        self.openings = before + np.arange(len(before))
        self.sequences = owners(self.openings)

        hashes = _hashed(self.codes)
        self._sums = _running_sums(hashes)
        self._hashes = np.diff(self._sums[self.starts])
        # An event is fresh if it is the first of its item in its sequence.
        order = np.sort((self.codes + 1).astype(np.int64) << 32 | np.arange(len(hashes)))
        events, is_fresh = order.astype(np.int32), np.ones(len(hashes), np.bool_)
        is_fresh[events[1:]] = (np.diff(order >> 32) != 0) | (np.diff(sequence_of[events]) != 0)
        self._fresh, self._n_fresh = np.flatnonzero(is_fresh), _running_sums(is_fresh.astype(int))
        self._fresh_sums = _running_sums(hashes[self._fresh])

    def followed(self) -> Array:
        """The steps that another comes after."""
        return np.flatnonzero(np.diff(self.sequences) == 0)

    def events(self, steps: Array) -> tuple[Array, Array]:
        """The events of some steps: the number of each one's step among them, and its item."""
        numbers, events = range_positions(self.starts[steps], self.starts[steps + 1])
        return numbers, self.codes[events]

    def opening(self, steps: Array) -> Array:
        """The empty step of each one's sequence."""
        return self.openings[self.sequences[steps]]

    def back(self, steps: Array, lag: int) -> Array:
        """The step `lag` before each, or else its `opening`."""
        return np.maximum(steps - lag, self.opening(steps))

    def contexts(self, number: int, steps: Array) -> tuple[Array, Array, Array]:
        """The contexts of kind `number` at `steps`; a step may have none, or several.

        Returns the number of each one's step among `steps`, its key, and the one event that it
        recalls, if it does.
        """
        kind, openings = KINDS[number], self.opening(steps)
        keys, numbers = np.full(len(steps), _SALTS[ORDERS + number]), np.arange(len(steps))
        for lag in kind.lags:
            keys += self._hashes[np.maximum(steps - lag, openings)] * _SALTS[lag]
        if not kind.memory:
            return numbers, keys, numbers
        first, last, stop = self.starts[openings], self.starts[steps], self.starts[steps + 1]
        if kind.memory == "first":
            keys += self._hashes[np.minimum(openings + 1, steps)]
        elif kind.memory == "set":
            keys += self._fresh_sums[self._n_fresh[stop]] - self._fresh_sums[self._n_fresh[first]]
        elif kind.memory == "tally":
            keys += self._sums[stop] - self._sums[first]
        else:
            if kind.memory == "one":
                first, stop = self._n_fresh[first], self._n_fresh[last]
                numbers, fresh = range_positions(np.maximum(first, stop - _MOST_RECALLED), stop)
                events = self._fresh[fresh]
            else:
                numbers, events = range_positions(last, stop)
            return numbers, keys[numbers] + self._sums[events + 1] - self._sums[events], events
        return numbers, keys, numbers

    def context_events(self, kinds: Array, steps: Array, recalled: Array) -> tuple[Array, Array]:
        """The events that make up one context at each of `steps`, as `events` gives them."""
        found = []
        for number in SHORTEST_FIRST:
            kind, own = KINDS[number], np.flatnonzero(kinds == number)
            shown = [self.back(steps[own], lag) for lag in kind.lags]
            if kind.memory == "first":
                shown.append(np.minimum(self.opening(steps[own]) + 1, steps[own]))
            elif kind.memory:
                found.append(own << 32 | recalled[own])
            for at in shown:
                numbers, events = range_positions(self.starts[at], self.starts[at + 1])
                found.append(own[numbers] << 32 | events)
        pairs = np.unique(np.concatenate(found))
        return pairs >> 32, self.codes[pairs.astype(np.int32)]
