"""The first stage of recommending: the likeliest items for a query, and the evidence for each.

A query is a set of *cues*: the items of a basket, or the contexts that a history ends in. Each cue
has a short row of links to items. An item's score is its prior plus its links from the cues, so a
query costs the length of its cues' rows, however many items there are.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from orebody._base.archive import saved_array
from orebody._base.arrays import Array, kernel_array
from orebody._base.compile.jit import inline, kernel
from orebody.patterns.grouping import grouped, offsets_of, owners, places
from orebody.patterns.parts.lists import Lists

MOST_LINKS = 256  # Of one cue. More gained under 0.001 on the scoreboard's baskets and events.


class Links(NamedTuple):
    """Row r is `starts[r]:starts[r + 1]` of `items` and `values`, strongest first."""

    starts: Array
    items: Array
    values: Array
    prior: Array  # By item.
    by_prior: Array  # The items, likeliest first.

    @classmethod
    def strongest(
        cls, rows: Array, n_rows: int, items: Array, values: Array, prior: Array
    ) -> tuple[Self, Array]:
        """The strongest of each row's links, the earlier of equals; and where each came from."""
        values = kernel_array(values, np.float32)
        weakness = ~np.abs(values).view(np.uint32)  # Positive floats sort as their bits do.
        order = np.sort(weakness.astype(np.uint64) << 32 | np.arange(len(rows), dtype=np.uint64))
        order = order.astype(np.int32)
        starts, order = grouped(rows.take(order), n_rows, order)
        order = order[places(starts) < MOST_LINKS]
        starts = offsets_of(np.minimum(np.diff(starts), MOST_LINKS))
        return cls._ranked(starts, items.take(order), values.take(order), prior), order

    @classmethod
    def _ranked(cls, starts: Array, items: Array, values: Array, prior: Array) -> Self:
        prior = prior.astype(np.float32)
        by_prior = np.argsort(-prior, kind="stable").astype(np.int32)
        return cls(starts, items.astype(np.int32), values, prior, by_prior)

    def rows(self) -> Array:
        """The row of each link."""
        return owners(self.starts)

    def state(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("starts", "items", "values", "prior")}

    @classmethod
    def from_state(cls, state: dict[str, Any], n_rows: int, n_items: int) -> Self:
        starts = saved_array(state["starts"], np.int64, n_rows + 1)
        items = saved_array(state["items"], np.int32, starts[-1])
        values = saved_array(state["values"], np.float32, len(items))
        prior = saved_array(state["prior"], np.float32, n_items)
        in_range = not starts[0] and (np.diff(starts) >= 0).all() and (items < n_items).all()
        finite = np.isfinite(values).all() and ((prior > 0) & (prior <= 1)).all()
        if not (in_range and finite and (items >= 0).all()):
            raise ValueError("the saved links are misshapen")
        return cls._ranked(starts, items, values, prior)


class Cues(NamedTuple):
    """Query q has the cues `starts[q]:starts[q + 1]` of `rows`, `weights` and `slots`."""

    starts: Array
    rows: Array
    weights: Array  # What the row's links count for in the score.
    slots: Array  # Evidence is added up apart for each slot.
    prior_weights: Array  # By query.

    @classmethod
    def of_items(cls, baskets: Lists) -> Self:
        ones = np.ones(len(baskets.codes))
        return cls(baskets.offsets, baskets.codes, ones, 0 * ones, np.ones(baskets.size))


class Shortlist(NamedTuple):
    """A row of candidates for each query, best first. Where too few are left, the item is -1."""

    items: Array
    shares: Array  # Each score, as a share of the scores of all the items that may be offered.
    n_links: Array  # By slot, query and candidate, as are the next two: its links from the cues.
    link_sums: Array
    strongest: Array


def shortlist(
    links: Links, cues: Cues, width: int, n_slots: int = 1, groups: Array | None = None
) -> Shortlist:
    """The best `width` items of each query; ties go to the lower code.

    With `groups`, a number for each item, the rows are items, and no cue's group is offered.
    """
    n_queries, n_items = len(cues.prior_weights), len(links.prior)
    types = np.int64, np.int32, np.float32, np.int32, np.float32
    found = Shortlist(
        np.full((n_queries, width), -1, np.int32),
        np.zeros((n_queries, width), np.float32),
        *np.zeros((3, n_slots, n_queries, width), np.float32),
    )
    groups = kernel_array([] if groups is None else groups, np.int32)
    scratch = np.full((4, n_items + 1), -1, np.int32), np.zeros(n_items, np.float32)
    _shortlist(links, Cues(*map(kernel_array, cues, types)), groups, *scratch, found)
    return found


@inline
def keep_best(items: Array, scores: Array, size: int, item: int, score: Any) -> int:
    """Put `item` in its place among the best `size` so far, if it has one; return their number."""
    place = size
    while place and (
        scores[place - 1] < score or (scores[place - 1] == score and items[place - 1] > item)
    ):
        if place < len(items):
            items[place], scores[place] = items[place - 1], scores[place - 1]
        place -= 1
    if place < len(items):
        items[place], scores[place] = item, score
    return min(size + 1, len(items))


@kernel
def _shortlist(
    links: Links, cues: Cues, groups: Array, marks: Array, sums: Array, found: Shortlist
) -> None:
    reached_by, reached, held_by, place_of = marks[0], marks[1], marks[2], marks[3]
    for query in range(len(cues.prior_weights)):
        items, shares, n_reached = found.items[query], found.shares[query], 0
        first, stop = cues.starts[query], cues.starts[query + 1]
        prior_weight = cues.prior_weights[query]
        total = np.float64(prior_weight)
        for cue in range(first, stop):
            row, weight = cues.rows[cue], cues.weights[cue]
            if len(groups):
                held_by[groups[row]] = query
                total -= prior_weight * links.prior[row]
            for link in range(links.starts[row], links.starts[row + 1]):
                item = np.uint32(links.items[link])
                reached[n_reached] = item
                n_reached += reached_by[item] != query
                reached_by[item] = query
                sums[item] += weight * links.values[link]

        # No score is below its prior, so of the unreached items only the likeliest can make it.
        n_open = 0
        for item in links.by_prior:
            if n_open == len(items):
                break
            if not len(groups) or held_by[groups[item]] != query:
                reached[n_reached] = item
                n_reached += reached_by[item] != query
                n_open += 1
        size = 0
        for item in reached[:n_reached]:
            gain, sums[item] = max(sums[item], np.float32(0)), 0
            if not len(groups) or held_by[groups[item]] != query:
                total += gain
                size = keep_best(items, shares, size, item, gain + prior_weight * links.prior[item])

        for place in range(size):
            place_of[items[place]] = place
            shares[place] /= max(total, shares[place])
        for cue in range(first, stop):
            row, slot = cues.rows[cue], cues.slots[cue]
            for link in range(links.starts[row], links.starts[row + 1]):
                place = place_of[np.uint32(links.items[link])]
                if place >= 0:
                    cell = slot, query, place
                    found.n_links[cell] += 1
                    found.link_sums[cell] += links.values[link]
                    found.strongest[cell] = max(found.strongest[cell], links.values[link])
        for place in range(size):
            place_of[items[place]] = -1
