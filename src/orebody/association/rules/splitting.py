"""Splitting frequent itemsets into rules (Agrawal and Srikant, 1994).

Moving an item from antecedent to consequent never raises confidence, so consequents grow only from
those that passed. The paper grows them level by level; here they grow depth first, from the items
that pass alone. Each split tried costs one hash lookup, and a rule is kept in 12 bytes.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array, kernel_array
from orebody._base.compile.jit import inline, kernel
from orebody._base.parallel.memory import require_memory
from orebody._base.parallel.partitions import spans
from orebody._base.parallel.signals import advance, stopped
from orebody._base.parallel.threads import STOP, Job
from orebody.association.itemsets.lattice import MOST_ITEMS, Lattice, build_lattice, find_node
from orebody.patterns.store import ROOT, PatternStore

WHOLE, ANTECEDENT, CONSEQUENT = range(3)  # The columns of a rule: three nodes of the lattice.

_ITEMSET_COST = 150
_BYTES_AN_ITEMSET = 80
_FIRST_CAPACITY, _USUAL_CAPACITY = 1 << 12, 1 << 18


class Criteria(NamedTuple):
    """What a rule must meet. The arrays hold the codes of items that a side must have."""

    min_confidence: float = 0.0
    min_lift: float = 0.0
    max_consequent_len: int = MOST_ITEMS
    antecedent_has: Array = np.empty(0, np.int32)
    consequent_has: Array = np.empty(0, np.int32)

    def required(self) -> Array:
        """The items that a rule must have, on one side or the other."""
        return np.sort(np.concatenate([self.antecedent_has, self.consequent_has]))


class _Splitter(NamedTuple):
    lattice: Lattice
    counts: Array
    n: float
    criteria: Criteria
    sides: Array  # By item: the side it is bound to, or WHOLE if it may go on either.


class _Scratch(NamedTuple):
    movable: Array  # The keys of the items that may join the consequent, last item first.
    choices: Array  # At each depth, the movable item being tried.
    rules: Array
    lifts: Array


def split_itemsets(
    store: PatternStore,
    n: float,
    criteria: Criteria,
    check_total: Callable[[int], None],
    n_jobs: int | None = None,
) -> tuple[Array, Array]:
    """The rules in a lattice of itemsets among `n` baskets, and their lifts.

    `check_total` is told how many rules there are at least, and raises to end the search.
    """
    lattice = build_lattice(store)
    sides = np.zeros(max(len(lattice.keys), criteria.required().max(initial=0) + 1), np.int8)
    sides[criteria.antecedent_has], sides[criteria.consequent_has] = ANTECEDENT, CONSEQUENT
    search = _Splitter(lattice, kernel_array(store.counts, np.float64), float(n), criteria, sides)
    sizes: list[int] = []

    def split_span(span: tuple[int, int]) -> list[tuple[Array, Array]]:
        (node, stop), capacity, pieces = span, _FIRST_CAPACITY, []
        while node < stop and not job.signal[STOP]:
            rules, lifts = np.empty((capacity, 3), np.int32), np.empty(capacity)
            stacks = np.empty(MOST_ITEMS, np.uint64), np.empty(MOST_ITEMS, np.int64)
            out = _Scratch(*stacks, rules, lifts)
            reached, size = _split_until_full(search, node, stop, out, job.signal)
            pieces.append((rules[:size], lifts[:size]))
            sizes.append(size)
            check_total(sum(sizes) + (capacity if reached == node else 0))
            if reached == node or capacity < _USUAL_CAPACITY:
                capacity *= 4
            node = reached
        return pieces

    n_itemsets = len(store.counts)
    with Job("Finding rules", n_jobs, total=n_itemsets) as job:
        parts = job.map(split_span, spans(n_itemsets, _ITEMSET_COST), _cost(store))
    pieces = [(np.empty((0, 3), np.int32), np.empty(0)), *(p for part in parts for p in part)]
    rules, lifts = map(np.concatenate, zip(*pieces, strict=True))
    return rules, lifts


def require_room_for_rules(n_itemsets: int) -> None:
    ways_out = "Raise the support or set max_len."
    require_memory(_BYTES_AN_ITEMSET * n_itemsets, "Finding the rules", ways_out)


def _cost(store: PatternStore) -> float:
    """A bound on the time: the subsets of one long itemset have this many splits in all."""
    return 20 * len(store.counts) ** math.log2(3)


@inline
def _movable_items(search: _Splitter, node: int, movable: Array) -> tuple[int, int, np.uint64]:
    """Fill `movable`; return its length, the itemset's, and the hash of the bound consequent.

    The first is -1 if the itemset lacks an item that a side must have.
    """
    lattice, criteria = search.lattice, search.criteria
    lacking = len(criteria.antecedent_has) + len(criteria.consequent_has)
    n_movable, length, consequent, step = 0, 0, np.uint64(0), node
    while step != ROOT:
        item = lattice.items[step]
        if search.sides[item] == WHOLE:
            movable[n_movable] = lattice.keys[item]
            n_movable += 1
        else:
            lacking -= 1
            if search.sides[item] == CONSEQUENT:
                consequent ^= lattice.keys[item]
        length += 1
        step = lattice.parents[step]
    return -1 if lacking else n_movable, length, consequent


@inline
def _try_split(
    search: _Splitter, node: int, consequent: np.uint64, out: _Scratch, size: int
) -> tuple[bool, int]:
    """Whether the split is confident enough, and the number of rules once it is judged.

    Counts are exact in float64 and each ratio is rounded once, as its threshold was. So a rule
    on the line compares equal, which support / support would not ensure.
    """
    lattice, counts = search.lattice, search.counts
    left = find_node(lattice, lattice.hashes[node] ^ consequent)
    if not counts[node] / counts[left] >= search.criteria.min_confidence:
        return False, size
    right = find_node(lattice, consequent)
    lift = counts[node] * search.n / (counts[left] * counts[right])
    if lift < search.criteria.min_lift:
        return True, size
    if size < len(out.lifts):
        out.rules[size, WHOLE], out.lifts[size] = node, lift
        out.rules[size, ANTECEDENT], out.rules[size, CONSEQUENT] = left, right
    return True, size + 1


@inline
def _split_itemset(search: _Splitter, node: int, out: _Scratch, size: int) -> int:
    """Add one itemset's rules and return the new total, which is past the capacity if they are."""
    movable, choices = out.movable, out.choices
    n_movable, length, consequent = _movable_items(search, node, movable)
    n_bound = len(search.criteria.consequent_has)
    room = min(search.criteria.max_consequent_len, length - 1) - n_bound
    if n_movable < 0 or room < 0:
        return size
    if n_bound:
        confident, size = _try_split(search, node, consequent, out, size)
        if not confident or not room:
            return size
    n_passed = 0
    for position in range(n_movable if room else 0):
        confident, size = _try_split(search, node, consequent ^ movable[position], out, size)
        movable[n_passed] = movable[position]
        n_passed += confident

    depth = position = 0
    while room > 1 and size <= len(out.lifts) and (depth or position < n_passed):
        if position == n_passed:
            depth -= 1
            position = choices[depth]
            consequent ^= movable[position]
        else:
            grown, confident = consequent ^ movable[position], True
            if depth:  # Single items were tried above.
                confident, size = _try_split(search, node, grown, out, size)
            if confident and depth + 1 < room:
                consequent, choices[depth] = grown, position
                depth += 1
        position += 1
    return size


@kernel
def _split_until_full(
    search: _Splitter, start: int, stop: int, out: _Scratch, signal: Array
) -> tuple[int, int]:
    """Return the first itemset whose rules were not written, and how many rules were."""
    node, size = start, 0
    while node < stop and not stopped(signal):
        grown = _split_itemset(search, node, out, size)
        if grown > len(out.lifts):
            break
        node, size = node + 1, grown
    advance(signal, node - start)
    return node, size
