"""Apriori's hash tree on its own, to build from a list of candidates and to look into."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from orebody._base.checks import whole_number
from orebody._base.errors import InputError
from orebody._base.parallel.threads import Job
from orebody._base.trace import text_table
from orebody.association.baskets.transactions import Transactions
from orebody.association.itemsets.apriori.dhp import trim_baskets
from orebody.association.itemsets.apriori.tree_arrays import (
    Path,
    WeightedBaskets,
    build_hash_tree,
    count_candidates,
    leaves,
)
from orebody.patterns.vocabulary import Item, Vocabulary, as_items, braced, flattened


def hash_function(items: Sequence[Item], branches: int) -> Callable[[Any], int | None]:
    """Integers hash by their value, and text by its place among `items`; None if it has none."""
    if all(isinstance(item, int) for item in items):
        return lambda item: None if isinstance(item, str) else item % branches
    return {item: place % branches for place, item in enumerate(items)}.get


class Visit(NamedTuple):
    """One basket's way through a `HashTree`."""

    leaves: list[Path]
    compared: list[tuple[Item, ...]]
    contained: list[tuple[Item, ...]]


class HashTree:
    """Candidate itemsets of one size, in the hash tree that Apriori counts with.

    Parameters
    ----------
    candidates
        Itemsets with the same number of items.
    branches
        A node at depth d branches on the d-th smallest item, modulo this. Text stands for its
        place, from 0, among the candidates' sorted items.
    leaf_size
        A leaf splits when it holds more candidates than this, unless every item has been hashed.

    Attributes
    ----------
    leaves
        The candidates of each leaf, by the path of remainders that leads to it.
    """

    def __init__(
        self, candidates: Iterable[Iterable[Item]], branches: int = 3, leaf_size: int = 3
    ) -> None:
        offsets, values = flattened(candidates, "candidate")
        sizes = set(np.diff(offsets).tolist())
        if len(sizes) != 1 or not values:
            raise InputError("A hash tree needs candidates, all with the same number of items.")
        self._vocabulary, codes = Vocabulary.of_values(values)
        matrix = np.unique(np.sort(codes.reshape(-1, sizes.pop())), axis=0)
        if (np.diff(matrix) == 0).any():
            raise InputError("A candidate holds an item twice; give each item once.")
        self._hash = hash_function(self._vocabulary.items, whole_number("branches", branches))
        hashes, branch_of = np.unique(
            [*map(self._hash, self._vocabulary.items)], return_inverse=True
        )
        leaf_size = min(whole_number("leaf_size", leaf_size), len(matrix))
        self._tree = build_hash_tree(matrix, branch_of.astype(np.int32), leaf_size, matrix.shape[1])
        self._matrix, self._size = matrix, matrix.shape[1]
        self.leaves = {
            tuple(hashes[list(path)].tolist()): list(map(self._decoded, rows))
            for path, rows in leaves(self._tree)
        }

    def _decoded(self, codes: Iterable[int]) -> tuple[Item, ...]:
        return tuple(self._vocabulary.decode(codes))

    def visit(self, basket: Iterable[Item]) -> Visit:
        """The leaves that `basket` reaches, the candidates in them, and those that it holds.

        An item is hashed only if enough items follow it to complete a candidate.
        """
        items = Vocabulary.of_values(as_items(basket))[0].items
        hashes = [found for found in map(self._hash, items) if found is not None]
        reached = [path for path in self.leaves if self._leads_to(hashes, path)]
        compared = [candidate for path in reached for candidate in self.leaves[path]]
        contained = filter(set(items).issuperset, compared)
        in_order = sorted(contained, key=lambda found: [*map(items.index, found)])
        return Visit(reached, compared, in_order)

    def _leads_to(self, hashes: list[int], path: Path) -> bool:
        remaining = iter(hashes)
        found = all(branch in remaining for branch in path)
        return found and len(list(remaining)) >= self._size - len(path)

    def count(self, baskets: Iterable[Iterable[Item]]) -> dict[tuple[Item, ...], int]:
        """How many of `baskets` hold each candidate."""
        data = Transactions.from_lists(baskets)
        code_of = {item: code for code, item in enumerate(self._vocabulary.items)}
        codes = np.array([code_of.get(item, -1) for item in data.items], np.int32)[data.codes]
        every = WeightedBaskets(data.offsets, codes, np.ones(len(data), np.int32))
        weighted = trim_baskets(every, codes >= 0, self._size)
        with Job("Counting candidates") as job:
            counts, _ = count_candidates(self._tree, weighted, job)
        return dict(zip(map(self._decoded, self._matrix), counts.tolist(), strict=True))

    def __repr__(self) -> str:
        rows = [
            (", ".join(map(str, path)) or "root", " ".join(map(braced, candidates)))
            for path, candidates in self.leaves.items()
        ]
        return text_table(["path", "candidates"], rows)
