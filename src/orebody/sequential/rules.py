"""Sequential rules: sequences that contain a pattern's prefix tend to reach its last element."""

import operator
from collections.abc import Iterable
from typing import Any, Protocol

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.checks import whole_number
from orebody._base.errors import InputError
from orebody._base.text import number, percent
from orebody._base.trace import Trace
from orebody.patterns.columns import item_lists
from orebody.patterns.measures import RuleCounts, measure
from orebody.patterns.result import PatternResult
from orebody.patterns.store import ROOT, PatternStore
from orebody.patterns.thresholds import exact_ratio
from orebody.patterns.vocabulary import Item
from orebody.sequential.data.events import Events, Timing, sorted_events
from orebody.sequential.data.lists import read_lists
from orebody.sequential.data.reach import is_open_after
from orebody.sequential.growth.search import count_store
from orebody.sequential.journeys.hazards import Hazards
from orebody.sequential.journeys.highlights import find_highlights
from orebody.sequential.matches import Matcher
from orebody.sequential.patterns import (
    Pattern,
    PatternLike,
    arrow_text,
    elements_of,
    pattern_column,
    pattern_lists,
    row_steps,
    select_rows,
    split_last_elements,
)
from orebody.sequential.sequences import Sequences

_MEASURES = ("count", "support", "confidence", "lift")


class Mined(Protocol):
    """What rules need of `FrequentSequences`."""

    data: Sequences
    store: PatternStore
    timing: Timing
    settings: dict[str, Any]
    notes: list[str]
    trace: Trace | None

    @property
    def constraints(self) -> dict[str, Any]: ...


class SequenceRules(PatternResult):
    """Rules `antecedent → consequent`, the most confident first, then the commonest.

    Attributes
    ----------
    source
        The `FrequentSequences` that the rules came from.
    settings
        The keywords of that search, and the rules' thresholds.
    """

    noun, view_name = "sequential rule", "sequential.rules"

    def __init__(
        self,
        source: Mined,
        antecedents: PatternStore,
        consequents: PatternStore,
        whole: PatternStore,
        thresholds: dict[str, float | None],
    ) -> None:
        self.source, self.notes, self.trace = source, list(source.notes), source.trace
        given = {name: value for name, value in thresholds.items() if value}
        self.settings = {**source.settings, **given}
        self._antecedents, self._consequents, self.store = antecedents, consequents, whole
        self.write_options = source.data.write_options

    def __len__(self) -> int:
        return self.store.n_rows

    @property
    def counts(self) -> Array:
        """How many sequences contain each rule's whole pattern."""
        return self.store.row_counts().astype(np.int64)

    def measure(self, name: str) -> Array:
        """Each rule's value of the measure `name`: support, confidence or lift."""
        sides = self.counts, self._antecedents.row_counts(), self._consequents.row_counts()
        both, antecedent, consequent = (side.astype(np.float64) for side in sides)
        return measure(name, RuleCounts(both, antecedent, consequent, len(self.source.data)))

    def select(self, rows: Array | slice) -> "SequenceRules":
        """The rules that `rows` picks: a mask, row numbers or a slice."""
        sides = select_rows(self._antecedents, rows), self._consequents.select(rows)
        picked = SequenceRules(self.source, *sides, self.store.select(rows), {})
        picked.settings = self.settings
        return picked

    def highlights(self, n: int = 12) -> "SequenceRules":
        """Up to `n` rules that say something; see `FrequentSequences.highlights`."""
        return self.select(highlighted_rows(self.source, self.store, n, whole_paths=False))

    def patterns(self) -> list[Pattern]:
        """Each rule as one pattern, whose last element is the consequent."""
        sides, vocabulary = (self._antecedents, self._consequents), self.source.data.vocabulary
        return list(map(operator.add, *(pattern_lists(side, vocabulary) for side in sides)))

    def to_polars(self) -> pl.DataFrame:
        """A frame of `antecedent`, `consequent`, `count`, `support`, `confidence` and `lift`."""
        vocabulary = self.source.data.vocabulary
        offsets, steps = self._consequents.paths()
        return pl.DataFrame(
            [
                pattern_column("antecedent", self._antecedents, vocabulary),
                item_lists("consequent", offsets, steps >> 1, vocabulary),
                *(pl.Series(name, self.measure(name)) for name in _MEASURES),
            ]
        )

    def suggest(
        self, sequence: PatternLike, times: Iterable[Any] | None = None, n: int = 5
    ) -> list[Item]:
        """The `n` items most likely to follow a sequence in progress, best first.

        An item ranks by the most confident rule that names it and still applies: the sequence holds
        the antecedent, recently enough that `max_gap` and `max_span` leave time after its last
        event. An item that the sequence already holds may be suggested again.

        Parameters
        ----------
        sequence
            Its elements so far, as for `Sequences.from_lists`.
        times
            Their times. By default 1, 2, 3, ..., which suits only numeric constraints.
        n
            The most items to return.
        """
        n = whole_number("n", n)
        events, timing = self._in_progress(sequence, times)
        held = count_store(events, timing, self._antecedents, n_jobs=1)
        suggested: dict[int, None] = {}
        for row in np.flatnonzero(held.take(self._antecedents.row_nodes())):
            rule = slice(row, row + 1)
            codes = (row_steps(self._consequents.select(rule))[0] >> 1).tolist()
            if not suggested.keys() >= set(codes):
                (steps,) = row_steps(self._antecedents.select(rule))
                if _leaves_time(events, timing, steps):
                    suggested |= dict.fromkeys(codes)
            if len(suggested) >= n:
                break
        return self.source.data.vocabulary.decode(list(suggested)[:n])

    def _in_progress(
        self, sequence: PatternLike, times: Iterable[Any] | None
    ) -> tuple[Events, Timing]:
        """The sequence in the data's codes, and the constraints in its ticks."""
        data = self.source.data
        is_timed = not self.source.timing._replace(adjacent=False).free
        if times is None and data.scale.dated and is_timed:
            raise InputError("These rules have timing constraints on dates; give times as well.")
        own, vocabulary, scale = read_lists([sequence], None if times is None else [times])
        known, unseen = map(data.vocabulary.code, vocabulary.items), len(data.vocabulary)
        codes = np.array([unseen if code is None else code for code in known], np.int32)
        events = sorted_events(own.as_lists()._replace(codes=codes[own.items]), unseen + 1)
        if (events.items == unseen).all():
            return events, Timing()
        return events, scale.timing(**self.source.constraints)

    def _preview(self, n: int) -> tuple[list[str], list[tuple[object, ...]]]:
        return ["after", "later comes", "count", "confidence", "lift"], [
            (*sides, count, percent(confidence), number(lift, 3))
            for *sides, count, confidence, lift in rule_rows(self, n)
        ]


def rule_rows(rules: SequenceRules, n: int) -> list[tuple[Any, ...]]:
    """The first `n` rules: both sides as text, then the count, confidence and lift."""
    shown = rules.select(slice(n))
    measures = (shown.measure(name).tolist() for name in ("count", "confidence", "lift"))
    return [
        (arrow_text(pattern[:-1]), arrow_text(pattern[-1:]), *values)
        for pattern, *values in zip(shown.patterns(), *measures, strict=True)
    ]


def _leaves_time(events: Events, timing: Timing, steps: Array) -> bool:
    """Whether an element after the last event could extend the latest match of a pattern."""
    trail, row = list(Matcher(events, timing).trail(elements_of(steps))), -1
    now, last_start = events.times[-1], events.times[trail[-1].floor[-1]]
    for states in trail[:0:-1]:
        row = states.previous[row]
    limits = (last_start, timing.max_gap), (events.times[trail[0].first[row]], timing.max_span)
    if timing.adjacent and now - last_start > timing.window:
        return False
    return all(is_open_after(events, start, allowance, now) for start, allowance in limits)


def rules_of(
    found: Mined, min_confidence: float, min_lift: float | None, n_jobs: int | None
) -> SequenceRules:
    least_confidence = float(exact_ratio("min_confidence", min_confidence))
    least_lift = 0.0 if min_lift is None else float(exact_ratio("min_lift", min_lift, np.inf))
    tree, database = found.store, found.data.database
    prefixes, last_elements = split_last_elements(tree)
    whole = prefixes != ROOT
    if found.settings.keys() & {"has", "ends_with"}:  # Such a search leaves prefixes uncounted.
        tree = database.count(found.timing, tree, n_jobs)
    rules = SequenceRules(
        found,
        tree._replace(rows=prefixes[whole]),
        database.count(found.timing, last_elements.select(whole), n_jobs),
        found.store.select(whole),
        {"min_confidence": min_confidence, "min_lift": min_lift},
    )
    # Each measure is one rounded division, as each threshold is, so a rule on the line is kept.
    confidence = rules.measure("confidence")
    kept = np.flatnonzero((confidence >= least_confidence) & (rules.measure("lift") >= least_lift))
    return rules.select(kept[np.argsort(-confidence[kept], kind="stable")])


def highlighted_rows(found: Mined, store: PatternStore, n: int, whole_paths: bool) -> Array:
    """The rows to lead with, of a `store` of patterns from the search `found`."""
    hazards = Hazards(found.data.database, found.timing, found.settings["min_count"])
    to_goal = "ends_with" in found.settings
    return find_highlights(hazards, store, whole_number("n", n), to_goal, whole_paths)
