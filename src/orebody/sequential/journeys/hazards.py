"""Whether a pattern beats what its parts and the lengths of the sequences predict.

A count grows with the lengths of the sequences, so patterns are compared by a hazard, as in
survival analysis: of the events where a pattern's last element could lie, up to the first that is
it, the share that are. A pattern holds up if that is clearly above the hazard after each prefix
with one item fewer, and after none. This is Webb's (2007) productive rule, with time at risk in
place of baskets. It must also beat the hazard after a sequence's middle event, or else any item
would seem to lead to one that merely comes late.

Large data is judged on a sample of its sequences, which is the same however the data is parted.
"""

import functools
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody.patterns.grouping import offsets_of
from orebody.patterns.parts.lists import Lists, concatenated
from orebody.sequential.data.events import Events, Timing
from orebody.sequential.data.reach import ELEMENT_END
from orebody.sequential.database import Database
from orebody.sequential.matches import Matcher, States, Zones

Coded: TypeAlias = tuple[tuple[int, ...], ...]

_MIDDLE: Coded = ((),)  # A prefix that matches the middle event of every sequence.
_ALPHA = 0.05
_LEAST_RATIO = 1.25  # The usual margin of equivalence. In large data, less is still significant.
# The sample has this many events, or more until the rarest pattern has `_LEAST_SAMPLED` sequences.
_SAMPLE_EVENTS, _MOST_SAMPLE_EVENTS, _LEAST_SAMPLED = 100_000, 1_000_000, 50


class _Hazard(NamedTuple):
    holders: Array  # The sequences that contain the pattern.
    exposure: int  # The events at which its last element could have come, until it did.
    n_prefix: int  # The sequences that contain its prefix.

    @property
    def chance(self) -> float:
        return len(self.holders) / max(self.n_prefix, 1)


class Hazards:
    """The hazards of patterns in a sample of the sequences."""

    def __init__(self, database: Database, timing: Timing, min_count: int) -> None:
        needed = database.n_events * _LEAST_SAMPLED // min_count
        size = min(max(needed, _SAMPLE_EVENTS), _MOST_SAMPLE_EVENTS)
        share = size / max(database.n_events, 1)
        # A few long sequences are all kept, and shortened instead.
        kept = max(share, _LEAST_SAMPLED / max(database.n_sequences, 1))
        pieces = database.parts.map_each(_sample, database.firsts, kept, share / kept).gather()
        self.events = Events.of(concatenated(pieces), len(database.item_counts))
        self.n_frequent = max(int(np.count_nonzero(database.item_counts >= min_count)), 2)
        self.matcher = Matcher(self.events, timing)
        self.of = functools.cache(self._hazard)
        self._context = functools.lru_cache(64)(self._find_context)

    def _states(self, pattern: Coded) -> States:
        if pattern == _MIDDLE:
            starts, ends = self.events.starts[:-1], self.events.starts[1:]
            middles = ((starts + ends - 1) // 2)[starts < ends]
            return self.matcher.start_at(middles, middles)
        if len(pattern) == 1:
            return self.matcher.start(pattern[0])
        return self.matcher.advance(*self._context(pattern[:-1])[:2], pattern[-1])

    def _find_context(self, prefix: Coded) -> tuple[States, Zones, Array]:
        """A prefix's states, its zones, and the events in zones before each of those."""
        states = self._states(prefix)
        zones = self.matcher.zones(states)
        ends = np.minimum(zones.ceiling, np.append(zones.floor[1:], self.events.n_events))
        return states, zones, offsets_of(np.maximum(ends - zones.floor, 0))

    def _hazard(self, pattern: Coded) -> _Hazard:
        states, starts = self._states(pattern), self.events.starts
        holders, rows = self.matcher.first_matches(states)
        spared = self.matcher.reach[states.last[rows], ELEMENT_END], starts[holders + 1]
        if len(pattern) == 1:
            exposure = self.events.n_events - (spared[1] - spared[0]).sum()
            return _Hazard(holders, int(exposure), self.events.n_sequences)
        before, zones, totals = self._context(pattern[:-1])

        def in_zones_before(events: Array) -> int:
            zone = zones.floor.searchsorted(events) - 1
            return int(
                np.minimum(totals[zone] + events - zones.floor[zone], totals[zone + 1]).sum()
            )

        exposure = totals[-1] - in_zones_before(spared[1]) + in_zones_before(spared[0])
        return _Hazard(holders, int(exposure), len(self.matcher.first_matches(before)[0]))

    def score(self, pattern: Coded, shorter: Coded) -> float:
        """The Poisson log-likelihood ratio: negative for a lower hazard, and 0 for a like one."""
        own, other = self.of(pattern), self.of(shorter)
        # Half a sequence keeps the rate of a pattern that never occurs above 0.
        expected = own.exposure * max(len(other.holders), 0.5) / max(other.exposure, 1)
        observed = len(own.holders)
        if expected / _LEAST_RATIO <= observed <= expected * _LEAST_RATIO or not expected:
            return 0.0
        score = _log_ratio(observed, expected) - observed + expected
        return math.copysign(score, observed - expected)

    def threshold(self, pattern: Coded) -> float:
        """The score to pass: Bonferroni's over the patterns of this length, by Chernoff's bound."""
        return sum(map(len, pattern)) * math.log(self.n_frequent) - math.log(_ALPHA)

    def strength(self, pattern: Coded, n_compared: int | None = None) -> float:
        """The least score against the simpler patterns, or 0 unless all pass the threshold."""
        least = math.inf
        for simpler in [*_shorter(pattern), (*_MIDDLE, pattern[-1])][:n_compared]:
            if (least := min(least, self.score(pattern, simpler))) < self.threshold(pattern):
                return 0.0
        return least

    def effect(self, pattern: Coded) -> float:
        """The least change in the chance of the last element, from any shorter pattern's; or 0.

        Length alone raises that chance, so a rise must show in the hazard too. Order alone lowers
        it, so a fall must show in the share that have the last element at any time.
        """
        own, changes = self.of(pattern), []
        for shorter in _shorter(pattern):
            usual = self.of(shorter).chance
            score = _binomial_score(own.chance, usual, own.n_prefix)
            if score > 0:
                second = self.score(pattern, shorter)
            else:
                second = -_binomial_score(self._ever(pattern), self._ever(shorter), own.n_prefix)
            if min(abs(score), second) < self.threshold(pattern):
                return 0.0
            changes.append(own.chance - usual)
        return max(min(changes), -max(changes), 0.0)

    def _ever(self, pattern: Coded) -> float:
        """The share of the prefix's sequences that have the last element, before or after."""
        last = self.of(pattern[-1:])
        if len(pattern) == 1:
            return last.chance
        prefix = self.of(pattern[:-1]).holders
        return int(np.isin(prefix, last.holders).sum()) / max(len(prefix), 1)


def _binomial_score(share: float, usual: float, n: int) -> float:
    """The log-likelihood ratio of a share of `n`, negative if it is below the usual."""
    score = n * (_log_ratio(share, usual) + _log_ratio(1 - share, 1 - usual))
    return math.copysign(score, share - usual)


def _log_ratio(observed: float, expected: float) -> float:
    """One term of a log-likelihood ratio."""
    return observed * math.log(observed / max(expected, 1e-9)) if observed else 0.0


def _shorter(pattern: Coded) -> Iterator[Coded]:
    """The last element alone, and then the pattern without each item before it."""
    yield pattern[-1:]
    for index, element in enumerate(pattern[:-1]):
        for rest in itertools.combinations(element, len(element) - 1):
            yield (*pattern[:index], *[rest] * bool(rest), *pattern[index + 1 :])


def _sample(events: Events, first: int, share: float, leading: float) -> Lists:
    """A `share` of the sequences, by a hash of their ids, with the `leading` share of each."""
    rows = events.rows()
    if share < 1:
        ids = pl.DataFrame({"row": rows + np.int64(first)}) if events.ids is None else events.ids
        rows = rows[ids.hash_rows().to_numpy() / 2.0**64 < share]
    events = Events.of(events.as_lists().picked(rows), events.n_items)
    if leading < 1:
        ends = events.starts[:-1] + np.ceil(leading * np.diff(events.starts))
        events = events.where(np.arange(events.n_events) < ends.take(events.owners()))
    return events.as_lists()
