"""Itemsets in baskets that are in parts, by the three ways of `patterns.parts.search`."""

from dataclasses import replace

import numpy as np

from orebody._base.arrays import Array
from orebody._base.errors import LimitError
from orebody._base.text import counted
from orebody.association.baskets.counting import count_itemsets
from orebody.association.itemsets.algorithms import Request, run_algorithm
from orebody.association.itemsets.depth_first.ranks import rarest_first
from orebody.association.itemsets.level_wise import count_by_levels, wanted_rows
from orebody.patterns.limits import MAX_RESULTS, TooManyResults
from orebody.patterns.parts import search
from orebody.patterns.parts.lists import Lists, PartitionedLists
from orebody.patterns.sorted_paths import sorted_paths
from orebody.patterns.store import PatternStore, concatenate_stores


class _Miner(search.PartMiner):
    bytes_an_entry = 32

    def __init__(self, request: Request, counts: Array) -> None:
        frequent = rarest_first(counts, request.min_count)
        super().__init__(frequent, counts, request.min_count, request.limit)
        self.request, self.can_share = request, request.method in ("eclat", "fpgrowth")

    def grow(self, lists: Lists, first_items: Array | None, n_jobs: int | None) -> PatternStore:
        request = replace(self.request, first_items=first_items, n_jobs=n_jobs)
        return run_algorithm(lists, self.counts, request)

    def candidates(self, lists: Lists, min_count: int, limit: int) -> PatternStore:
        request = Request(
            min_count, "all", self.request.method, max_len=self.request.longest, limit=limit
        )
        return run_algorithm(lists, np.bincount(lists.codes, minlength=self.n_items), request)

    def count(self, lists: Lists, tree: PatternStore) -> Array:
        return count_itemsets(lists, tree)

    def paths(self, store: PatternStore) -> tuple[Array, Array]:
        return sorted_paths(store)


def search_parts(
    baskets: PartitionedLists, counts: Array, request: Request
) -> tuple[PatternStore, str]:
    """`run_algorithm` for baskets in parts, and the name of the method that ran."""
    miner = _Miner(request, counts)
    if not len(miner.frequent) or request.max_len < 1:
        return concatenate_stores([]), request.method
    if (n_batches := search.n_batches(counts, miner, request.n_jobs)) == 1:
        return search.by_first_items(baskets.parts, miner, request.n_jobs), request.method
    if (tree := search.by_batches(baskets.parts, miner, n_batches)) is not None:
        return wanted_rows(tree, request), request.method
    is_answer = request.kind == "all" and request.min_len == 1
    limit = request.limit if is_answer else max(request.limit, MAX_RESULTS)
    try:
        tree = count_by_levels(baskets, counts, request, limit)
    except TooManyResults:
        if is_answer:
            raise
        raise LimitError(
            "On baskets too large for one worker, these itemsets are picked from all the frequent "
            f"ones, and there are more than {counted(limit, 'such itemset')}. Raise min_support or "
            "min_count, set max_len, or give each worker more memory."
        ) from None
    return wanted_rows(tree, request), "apriori"
