"""The best items to offer a basket, without looking at rules that cannot apply.

Antecedents form a prefix tree, which a basket enters only by its own items. Each item of each
consequent is an *offer*. An antecedent keeps its best offer of each item, and those are ranked
once. A subtree is skipped when its best offer would not make the list, or when the basket holds all
that it offers. A basket therefore costs at most a step for each antecedent prefix that it contains.
"""

from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array, kernel_array
from orebody._base.checks import whole_number
from orebody._base.compile.jit import inline, kernel
from orebody._base.parallel.partitions import spans
from orebody._base.parallel.signals import advance, stopped
from orebody._base.parallel.threads import Job
from orebody.association.itemsets.lattice import child_starts
from orebody.association.rules.best_offers import best_offers
from orebody.association.rules.splitting import ANTECEDENT, WHOLE
from orebody.association.rules.table import RuleTable
from orebody.patterns.grouping import grouped, offsets_of, places
from orebody.patterns.ranking import greatest_first
from orebody.patterns.store import ROOT

_NO_OFFER = np.iinfo(np.int64).max
_OTHERS = 1 << 62
_BASKET_COST = 5000
_SCANS_A_SEARCH = 8  # Children that can be scanned in the time of one binary search.


class _Index(NamedTuple):
    """Offers are numbered from the best. Of the items in one group, a basket needs only one."""

    items: Array  # By node, as are the next four.
    child_starts: Array
    best_below: Array
    groups_below: Array  # The `group_bits` of what the subtree offers.
    offer_starts: Array
    offers: Array  # Each node's offers, best first.
    offer_groups: Array  # Beside `offers`.
    groups: Array  # By item.
    group_bits: Array  # A bit for each of the most offered groups; the rest share `_OTHERS`.


class _Scratch(NamedTuple):
    basket: Array  # Its distinct items.
    item_held_by: Array  # The last basket that held each item, and each group.
    group_held_by: Array
    stack: Array
    best: Array  # The offers on the list so far, and their groups.
    best_groups: Array


class Offers(NamedTuple):
    """An entry for each item offered to a basket."""

    baskets: Array
    ranks: Array  # From 1.
    items: Array
    rules: Array


class RuleIndex:
    """An index of rules, ranked first by the measure `by`. `groups` numbers each item's group."""

    def __init__(self, table: RuleTable, by: str, groups: Array, n_jobs: int | None) -> None:
        store, groups = table.store, kernel_array(groups, np.int32)
        rules, items = best_offers(table, table.sort_keys([by], n_jobs)[0], groups)
        kept = table.select(rules)
        measures = kept.sort_keys([*dict.fromkeys([by, "confidence", "lift", "count"])], n_jobs)
        order = greatest_first(*measures, -kept.nodes[:, WHOLE])
        self._offer_rules, self._offer_items = rules.take(order), items.take(order)
        offer_groups = groups.take(self._offer_items)
        popularity = np.bincount(offer_groups, minlength=len(groups))
        self._n_groups_offered = int(np.count_nonzero(popularity))
        bits, commonest = np.full(len(groups), _OTHERS), np.argsort(-popularity, kind="stable")[:62]
        bits[commonest] = 1 << np.arange(len(commonest))

        n_nodes, antecedents = len(store.items), kept.nodes[:, ANTECEDENT].take(order)
        starts, offers = grouped(antecedents, n_nodes)
        below = np.full(n_nodes, _NO_OFFER), np.zeros(n_nodes, np.int64)
        by_node = starts, offers, offer_groups.take(offers)
        self._index = _Index(store.items, child_starts(store), *below, *by_node, groups, bits)
        _summarise_subtrees(self._index, store.parents)

    def offers(self, offsets: Array, codes: Array, n: int, n_jobs: int | None = None) -> Offers:
        """The best `n` offers for each basket; basket i is `codes[offsets[i]:offsets[i + 1]]`."""
        index, n = self._index, max(1, min(whole_number("n", n), self._n_groups_offered))
        offsets, codes = kernel_array(offsets, np.int64), kernel_array(codes, np.int32)
        sizes = np.empty(len(offsets) - 1, np.int64)

        def serve(span: tuple[int, int]) -> Array:
            start, stop = span
            basket, item_held_by, group_held_by = np.full((3, len(index.groups)), -1, np.int32)
            stack, lists = np.empty(len(index.items) + 1, np.int32), np.empty((2, n), np.int64)
            scratch = _Scratch(basket, item_held_by, group_held_by, stack, *lists)
            bounds, found = offsets[start : stop + 1], np.empty((stop - start) * n, np.int64)
            _serve(index, bounds, codes, scratch, sizes[start:stop], found, job.signal)
            return found[: sizes[start:stop].sum()]

        with Job("Recommending", n_jobs, total=len(sizes)) as job:
            bound = len(sizes) * len(index.items)
            found = np.concatenate(job.map(serve, spans(len(sizes), _BASKET_COST), bound))
        baskets, ranks = np.repeat(np.arange(len(sizes)), sizes), places(offsets_of(sizes)) + 1
        return Offers(baskets, ranks, self._offer_items[found], self._offer_rules[found])


@kernel
def _summarise_subtrees(index: _Index, parents: Array) -> None:
    for node in range(len(parents) - 1, -1, -1):
        for at in range(index.offer_starts[node], index.offer_starts[node + 1]):
            index.best_below[node] = min(index.best_below[node], index.offers[at])
            index.groups_below[node] |= index.group_bits[index.offer_groups[at]]
        parent = parents[node]
        if parent != ROOT:
            index.best_below[parent] = min(index.best_below[parent], index.best_below[node])
            index.groups_below[parent] |= index.groups_below[node]


@inline
def _shortlist(scratch: _Scratch, size: int, offer: int, group: int) -> int:
    """Put `offer` on the list unless its group has a better one there; return the list's size."""
    best, groups = scratch.best, scratch.best_groups
    place = 0
    while place < size and groups[place] != group:
        place += 1
    if place < size and best[place] < offer:
        return size
    if place == size:
        size = min(size + 1, len(best))
        place = size - 1
    while place and best[place - 1] > offer:
        best[place], groups[place] = best[place - 1], groups[place - 1]
        place -= 1
    best[place], groups[place] = offer, group
    return size


@inline
def _push_children(
    index: _Index, scratch: _Scratch, node: int, basket: int, n_items: int, top: int
) -> int:
    """Stack the children of `node` whose item is in the basket; return the stack's new height."""
    first, stop = index.child_starts[node + 1], index.child_starts[node + 2]
    if stop - first <= _SCANS_A_SEARCH * n_items:
        for child in range(first, stop):
            scratch.stack[top] = child
            top += scratch.item_held_by[index.items[child]] == basket
        return top
    for position in range(n_items):
        item, child, remaining = scratch.basket[position], first, stop - first
        while remaining > 1:
            half = remaining >> 1
            child += half if index.items[child + half] <= item else 0
            remaining -= half
        scratch.stack[top] = child
        top += index.items[child] == item
    return top


@inline
def _serve_basket(index: _Index, scratch: _Scratch, basket: int, n_items: int) -> int:
    size, worst, lacked = 0, _NO_OFFER, -1
    for position in range(n_items):
        lacked &= ~index.group_bits[index.groups[scratch.basket[position]]] | _OTHERS
    scratch.stack[0], top = ROOT, 1
    while top:
        top -= 1
        node = scratch.stack[top]
        if node != ROOT:
            if index.best_below[node] >= worst or not index.groups_below[node] & lacked:
                continue
            for at in range(index.offer_starts[node], index.offer_starts[node + 1]):
                if index.offers[at] >= worst:
                    break
                if scratch.group_held_by[index.offer_groups[at]] != basket:
                    size = _shortlist(scratch, size, index.offers[at], index.offer_groups[at])
                    if size == len(scratch.best):
                        worst = scratch.best[size - 1]
        top = _push_children(index, scratch, node, basket, n_items, top)
    return size


@kernel
def _serve(
    index: _Index,
    bounds: Array,
    codes: Array,
    scratch: _Scratch,
    sizes: Array,
    found: Array,
    signal: Array,
) -> None:
    n_found = 0
    for basket in range(len(sizes)):
        if stopped(signal):
            return
        n_items = 0
        for position in range(bounds[basket], bounds[basket + 1]):
            item = codes[position]
            if scratch.item_held_by[item] != basket:
                scratch.item_held_by[item] = scratch.group_held_by[index.groups[item]] = basket
                scratch.basket[n_items] = item
                n_items += 1
        sizes[basket] = _serve_basket(index, scratch, basket, n_items)
        for place in range(sizes[basket]):
            found[n_found + place] = scratch.best[place]
        n_found += sizes[basket]
    advance(signal, len(sizes))
