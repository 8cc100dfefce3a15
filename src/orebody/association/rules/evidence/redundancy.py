"""Rules that improve on every simpler rule (Bayardo, Agrawal and Gunopulos, 2000).

Nearly every redundant rule is exposed by dropping one item, so those subsets are tried first. A
rule that survives costs two hash lookups for each subset of its antecedent.
"""

import numpy as np

from orebody._base.arrays import Array, kernel_array
from orebody._base.compile.jit import inline, kernel
from orebody._base.parallel.partitions import spans
from orebody._base.parallel.signals import advance, stopped
from orebody._base.parallel.threads import Job
from orebody._base.simd import trailing_zeros
from orebody.association.itemsets.lattice import MOST_ITEMS, Lattice, build_lattice, find_node
from orebody.association.rules.splitting import ANTECEDENT, WHOLE
from orebody.patterns.store import ROOT, PatternStore

_RULE_COST = 200


def are_redundant(store: PatternStore, rules: Array, n_jobs: int | None = None) -> Array:
    """For each rule, whether a part of its antecedent gives its consequent as much confidence."""
    lattice, counts = build_lattice(store), kernel_array(store.counts, np.int64)
    redundant = np.empty(len(rules), np.bool_)

    def judge(span: tuple[int, int]) -> None:
        rows, keys = slice(*span), np.empty(MOST_ITEMS, np.uint64)
        _judge(lattice, counts, rules[rows], keys, redundant[rows], job.signal)

    with Job("Comparing rules", n_jobs, total=len(rules)) as job:
        job.map(judge, spans(len(rules), _RULE_COST), len(rules) * _RULE_COST)
    return redundant


@inline
def _no_worse_without(
    lattice: Lattice, counts: Array, whole: int, left: int, dropped: np.uint64
) -> bool:
    both = counts[find_node(lattice, lattice.hashes[whole] ^ dropped)]
    antecedent = counts[find_node(lattice, lattice.hashes[left] ^ dropped)]
    return bool(both * counts[left] >= counts[whole] * antecedent)


@inline
def _is_redundant(lattice: Lattice, counts: Array, whole: int, left: int, keys: Array) -> bool:
    if lattice.parents[left] == ROOT:
        return False
    length, step = 0, left
    while step != ROOT:
        keys[length] = lattice.keys[lattice.items[step]]
        if _no_worse_without(lattice, counts, whole, left, keys[length]):
            return True
        length, step = length + 1, lattice.parents[step]
    dropped = np.uint64(0)
    for turn in range(1, 1 << length if length > 2 else 0):  # A Gray code: one item at a time.
        dropped ^= keys[trailing_zeros(turn)]
        something_left = dropped != lattice.hashes[left]
        if something_left and _no_worse_without(lattice, counts, whole, left, dropped):
            return True
    return False


@kernel
def _judge(
    lattice: Lattice, counts: Array, rules: Array, keys: Array, redundant: Array, signal: Array
) -> None:
    for row in range(len(rules)):
        if stopped(signal):
            return
        whole, left = rules[row, WHOLE], rules[row, ANTECEDENT]
        redundant[row] = _is_redundant(lattice, counts, whole, left, keys)
    advance(signal, len(rules))
