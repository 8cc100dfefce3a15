"""The model of sequences: a blend of what has followed each context that a history ends in.

The first score interpolates the last six steps, five, and so on down to none, as a language model
does (Chen and Goodman, 1999). The second stage weighs those against contexts that skip steps or
recall earlier events, and against an event's having happened already.
"""

import functools
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from orebody._base.archive import saved_array
from orebody._base.arrays import Array
from orebody.patterns.grouping import grouped
from orebody.patterns.parts.lists import Lists
from orebody.recommend.events.contexts import KINDS, ORDERS, SHORTEST_FIRST, Steps, range_positions
from orebody.recommend.events.counting import item_bits
from orebody.recommend.model import OfferModel, Pairs, Recommendations
from orebody.recommend.shortlist import Cues, Links, Shortlist, shortlist

REPEATS = ("repeats the last step", "repeats 2 back", "repeats 3 back", "happened earlier")

_RECENT_EVENTS = 30  # How far back an event counts as having happened.
_MINOR_WEIGHT = 0.005  # What the other cues count for in the first score: enough to be shortlisted.
_ACCOUNTED = 0.8  # The part of a score that a context must give alone to be named as its reason.


@dataclass(frozen=True, eq=False)
class EventModel(OfferModel):
    """`links` has a row for each of `keys`, one from each item to itself, and an empty one."""

    features: ClassVar = {"first score": 1.0} | dict.fromkeys(
        ["popularity", *(kind.name for kind in KINDS), *REPEATS], 0.0
    )
    width = 16
    saved = "weights", "keys", "counts"

    links: Links
    weights: Array
    keys: Array  # The contexts, rising.
    counts: Array  # By link: how often the item followed the context, or occurred at all.

    @functools.cached_property
    def _unexplained(self) -> Array:
        """The probability that each row leaves to shorter contexts."""
        return 1 - np.bincount(self.links.rows(), self.links.values, len(self.links.starts) - 1)

    def _rows(self, keys: Array) -> Array:
        """The row of each context; the empty one if it is not known."""
        keys, empty = keys >> item_bits(len(self.links.prior)), len(self.links.starts) - 2
        if not len(self.keys):
            return np.full(len(keys), empty)
        rows = self.keys.searchsorted(keys).clip(max=len(self.keys) - 1)
        return np.where(self.keys[rows] == keys, rows, empty)

    def _cues(self, steps: Steps, at: Array) -> Cues:
        """The cues of the histories that end `at` some steps."""
        cues: list[tuple[Any, ...]] = []
        left = np.ones(len(at))
        for kind in reversed(range(len(KINDS))):
            queries, keys, _ = steps.contexts(kind, at)
            rows, weights = self._rows(keys), np.full(len(keys), _MINOR_WEIGHT)
            if kind < ORDERS:
                weights, left = left, left * self._unexplained[rows]
            cues.append((queries, rows, weights, np.full(len(rows), kind)))

        stop = steps.starts[at + 1]
        first = np.maximum(steps.starts[steps.opening(at)], stop - _RECENT_EVENTS)
        queries, events = range_positions(first, stop)
        queries, events = queries[known := steps.codes[events] >= 0], events[known]
        lags = sum(events < steps.starts[steps.back(at, lag)][queries] for lag in range(3))
        rows = len(self.keys) + steps.codes[events]
        cues.append((queries, rows, _MINOR_WEIGHT / (stop[queries] - events), len(KINDS) + lags))

        queries, rows, weights, slots = map(np.concatenate, zip(*cues, strict=True))
        starts, order = grouped(queries, len(at))
        return Cues(starts, rows[order], weights[order], slots[order], left)

    def queries(self, lists: Lists) -> tuple[Steps, Array, Array]:
        steps = Steps(lists)
        return steps, steps.openings[1:] - 1, np.ones(lists.size, np.bool_)

    def candidates(
        self, queries: tuple[Steps, Array, Array], width: int
    ) -> tuple[Shortlist, Array]:
        """`queries` are sequences, each history's last step, and whether it is the newer."""
        steps, at, is_later = queries
        cues = self._cues(steps, at)
        found = shortlist(self.links, cues, width, n_slots=len(KINDS) + len(REPEATS))
        items, shares, n_links, _, strongest = (x[..., : self.width] for x in found)
        strongest[[kind for kind in range(len(KINDS)) if KINDS[kind].lately]] *= is_later[:, None]
        features = [
            np.log([shares + 1e-30, self.links.prior.take(items)]),
            np.sqrt(strongest[: len(KINDS)]),
            np.log1p(n_links[len(KINDS) :]),
        ]
        return found, np.concatenate(features)

    def offers(self, lists: Lists, n: int) -> Recommendations:
        steps, ends, _ = histories = self.queries(lists)
        queries, ranks, items, scores = self.ranked(histories, n)[1]
        kinds, recalled = self._simplest_contexts(steps, ends[queries], items, scores)
        offers, codes = steps.context_events(kinds, ends[queries], recalled)
        return Recommendations(
            queries, ranks, items, scores, np.bincount(offers, minlength=len(items)), codes
        )

    @functools.cached_property
    def _sorted_links(self) -> tuple[Array, Array]:
        keys = self.links.rows().astype(np.int64) << 32 | self.links.items
        return np.sort(keys), self.links.values[keys.argsort()]

    def _simplest_contexts(
        self, steps: Steps, at: Array, items: Array, scores: Array
    ) -> tuple[Array, Array]:
        """For each offer, the shortest context that accounts for its score, or else the nearest.

        Returns its kind, or -1 if the item follows none of them, and the event that it recalls.
        """
        (keys, values), best = self._sorted_links, np.zeros(len(at), np.float32)
        kinds, recalled = np.full((2, len(at)), -1)
        for kind in SHORTEST_FIRST:
            pending = np.flatnonzero(best < _ACCOUNTED * scores)
            numbers, contexts, events = steps.contexts(kind, at[pending])
            offers = pending[numbers]
            wanted = self._rows(contexts) << 32 | items[offers]
            links = keys.searchsorted(wanted).clip(max=len(keys) - 1)
            shares = values[links] * (keys[links] == wanted)
            is_better = shares > best[offers]
            np.maximum.at(best, offers, shares)
            is_better &= shares == best[offers]
            kinds[offers[is_better]], recalled[offers[is_better]] = kind, events[is_better]
        return kinds, recalled

    @functools.cached_property
    def pairs(self) -> Pairs:
        n_items = len(self.links.prior)
        alone = Steps(Lists(np.arange(n_items + 1), np.arange(n_items), np.zeros(n_items)))
        rows = self._rows(alone.contexts(len(KINDS) - 1, alone.openings[:-1] + 1)[1])
        items, links = range_positions(self.links.starts[rows], self.links.starts[rows + 1])
        others, counts = self.links.items[links], self.counts[links]
        confidences = counts / self.counts[-n_items:][items]
        return Pairs(items, others, counts, confidences, confidences / self.links.prior[others])

    @classmethod
    def from_state(cls, state: dict[str, Any], n_items: int) -> Self:
        keys = saved_array(state["keys"], np.uint64, None)
        links = Links.from_state(state["links"], len(keys) + n_items + 1, n_items)
        weights = saved_array(state["weights"], np.float64, len(cls.features) + 2)
        counts = saved_array(state["counts"], np.int64, len(links.items))
        closing = np.diff(links.starts[len(keys) :]).tolist() == [1] * n_items + [0]
        if not (closing and np.isfinite(weights).all() and (links.values > 0).all()):
            raise ValueError("the saved contexts are misshapen")
        return cls(links, weights, keys, counts)
