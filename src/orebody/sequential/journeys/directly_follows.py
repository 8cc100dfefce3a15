"""The directly-follows graph (van der Aalst, 2016) among the commonest items."""

import datetime
import itertools
from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody.patterns.grouping import grouped, ranges
from orebody.patterns.parts.medians import medians
from orebody.patterns.parts.workers import sum_counts
from orebody.sequential.data.events import Events
from orebody.sequential.data.times import TimeScale
from orebody.sequential.database import Database

_MOST_ITEMS = 30


class Graph(NamedTuple):
    """Node i is the item `codes[i]`, and `follows[i, j]` is how often j is in the next element.

    `events`, `starts` and `ends` count each node's events: all, and those in a sequence's first and
    last elements.
    """

    codes: Array
    follows: Array
    events: Array
    starts: Array
    ends: Array

    def median_waits(
        self, database: Database, scale: TimeScale, edges: list[tuple[int, int]]
    ) -> list[float | datetime.timedelta]:
        found = medians(database.parts.map(_waits, self.codes, edges))
        return [scale.elapsed(wait or 0) for wait in found]

    def usual_order(self, database: Database, n: int) -> list[int]:
        """The first `n` nodes, by how many others each usually comes before (Copeland's rule)."""
        before = sum_counts(database.parts, _precedence, self.codes[:n])
        return np.argsort(np.sign(before.T - before).sum(axis=1), kind="stable").tolist()

    def alternatives(self) -> list[tuple[int, int, int, int]]:
        """Nodes (before, one, other, after), where the two between are ways from one to the other.

        Both most often come from `before`, and most often lead to `after`.
        """
        moves = self.follows * ~np.eye(len(self.codes), dtype=np.bool_)
        ways = [
            (int(moves[:, node].argmax()), node, int(moves[node].argmax()))
            for node in range(len(moves))
            if moves[:, node].any() and moves[node].any()
        ]
        return [
            (before, one, other, after)
            for (before, one, after), (start, other, end) in itertools.combinations(ways, 2)
            if (before, after) == (start, end) and before != after
        ]


def directly_follows(database: Database) -> Graph:
    codes = np.argsort(-database.item_counts, kind="stable")[:_MOST_ITEMS]
    *follows, events, starts, ends = sum_counts(database.parts, _counts, codes)
    return Graph(codes, np.array(follows).reshape(len(codes), len(codes)), events, starts, ends)


def _steps(events: Events, codes: Array) -> tuple[Array, Array, Array, Array]:
    """The events of some items, their nodes, and the pairs of them in adjacent elements."""
    node_of = np.full(events.n_items, -1, np.int32)
    node_of[codes] = np.arange(len(codes))
    nodes = node_of.take(events.items)
    kept = np.flatnonzero(nodes >= 0)
    opens = events.element_starts().astype(np.int32)
    opens[events.starts] = 2  # This leaves an empty element between two sequences.
    elements = np.cumsum(opens, dtype=np.int32).take(kept)
    sizes = np.bincount(elements, minlength=int(elements.max(initial=0)) + 2)
    n_next = sizes[1:].take(elements)
    later = ranges(np.cumsum(sizes).take(elements), n_next)
    return kept, nodes.take(kept), np.arange(len(kept)).repeat(n_next), later


def _counts(events: Events, codes: Array) -> Array:
    kept, nodes, earlier, later = _steps(events, codes)
    k, times, owners = len(codes), events.times.take(kept), events.owners().take(kept)
    follows = np.bincount(nodes.take(earlier) * k + nodes.take(later), minlength=k * k)
    is_first = times == events.times.take(events.starts.take(owners))
    is_last = times == events.times.take(events.starts[1:].take(owners) - 1)
    totals = [np.bincount(own, minlength=k) for own in (nodes, nodes[is_first], nodes[is_last])]
    return np.vstack([follows.reshape(k, k), *totals])


def _waits(events: Events, codes: Array, edges: list[tuple[int, int]]) -> list[Array]:
    kept, nodes, earlier, later = _steps(events, codes)
    k, times = len(codes), events.times.take(kept)
    offsets, order = grouped(nodes.take(earlier) * k + nodes.take(later), k * k)
    pairs = (order[offsets[a * k + b] : offsets[a * k + b + 1]] for a, b in edges)
    return [np.sort(times[later[rows]] - times[earlier[rows]]) for rows in pairs]


def _precedence(events: Events, codes: Array) -> Array:
    """For each two items, the sequences with both in which the first comes first."""
    firsts, owners = np.full((len(codes), events.n_sequences), -1, np.int32), events.owners()
    elements = np.cumsum(events.element_starts(), dtype=np.int32)
    for own, code in zip(firsts, codes, strict=True):
        backwards = np.flatnonzero(events.items == code)[::-1]
        own[owners[backwards]] = elements[backwards]
    return np.array([np.count_nonzero((own >= 0) & (own < firsts), axis=1) for own in firsts])
