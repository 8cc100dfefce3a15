"""`association.mining.mine` for baskets in parts."""

from dataclasses import replace

import numpy as np

from orebody._base.arrays import Array
from orebody._base.errors import LimitError
from orebody._base.text import counted
from orebody.association.itemsets.mining import ANY_LENGTH, Request, mine, under_required_items
from orebody.association.itemsets.quantitative import mine_across_columns
from orebody.association.itemsets.ranked import rarest_first
from orebody.distributed.jobs.patterns.baskets import BasketParts, as_baskets, count_in, holders
from orebody.patterns.limits import MAX_RESULTS, TooManyResults
from orebody.patterns.parts import search
from orebody.patterns.parts.lists import Lists
from orebody.patterns.sorted_paths import sorted_paths
from orebody.patterns.store import ROOT, PatternStore, joined
from orebody.sequential.condense import is_condensed
from orebody.sequential.growth.walk import OPENS


class _Miner(search.Miner):
    bytes_an_entry = 32

    def __init__(self, request: Request, counts: Array) -> None:
        frequent = rarest_first(counts, request.min_count)
        super().__init__(frequent, counts, request.min_count, request.limit)
        self.request = request
        self.can_share = request.algorithm not in ("apriori", "brute")
        # Whether an itemset is closed or maximal shows in those with one item more.
        self.longest = min(request.max_len + (request.kind != "all"), ANY_LENGTH)

    def grow(self, lists: Lists, first_items: Array | None, n_jobs: int | None) -> PatternStore:
        request = replace(self.request, first_items=first_items, n_jobs=n_jobs)
        baskets = as_baskets(lists, self.n_items)
        baskets.item_counts = self.counts
        return mine(baskets, request)[0]

    def candidates(self, lists: Lists, min_count: int, limit: int) -> PatternStore:
        algorithm = self.request.algorithm
        request = Request(min_count, "all", algorithm, max_len=self.longest, limit=limit, n_jobs=1)
        return mine(as_baskets(lists, self.n_items), request)[0]

    def count(self, lists: Lists, tree: PatternStore) -> Array:
        return count_in(lists, tree)

    def paths(self, store: PatternStore) -> tuple[Array, Array]:
        return sorted_paths(store)


def mine_baskets(data: BasketParts, request: Request) -> tuple[PatternStore, str]:
    """The itemsets and the name of the method that ran; `TooManyResults` past the limit."""
    if len(request.has):
        parts = data.spread.parts.map(_holding, request.has, len(data.vocabulary))
        data = BasketParts(parts, data.vocabulary)
    counts = data.item_counts.copy()
    counts[request.has] = 0
    if request.kind == "all":  # Closed and maximal are judged with every item present.
        counts[request.without] = 0
    # Each miner is named outright, since the workers' own choices could differ.
    depth_first = request.kind != "all" and request.algorithm != "brute"
    algorithm = "eclat" if depth_first or request.algorithm == "auto" else request.algorithm
    rest = replace(request.beyond_required(), has=request.has[:0])
    store, levelwise = _search(data, _Miner(rest, counts))
    if len(request.has):
        store = under_required_items(store, len(data), counts, request)
    if store.n_rows > request.limit:
        raise TooManyResults
    return store, "apriori" if levelwise else algorithm


def _holding(part: Lists, codes: Array, n_items: int) -> Lists:
    return part.bare().picked(holders(part, codes, n_items))


def _search(data: BasketParts, miner: _Miner) -> tuple[PatternStore, bool]:
    """The itemsets, and whether they were counted level by level."""
    parts, request = data.spread.parts, miner.request
    if not len(miner.frequent) or request.max_len < 1:
        return joined([]), False
    if (n_batches := search.n_batches(data.item_counts, miner, request.n_jobs)) == 1:
        return search.by_first_items(parts, miner, request.n_jobs), False
    if (tree := search.by_batches(parts, miner, n_batches)) is not None:
        return _wanted_rows(tree, request), False
    return _wanted_rows(_by_levels(data, miner), request), True


def _by_levels(data: BasketParts, miner: _Miner) -> PatternStore:
    request = miner.request
    is_answer = request.kind == "all" and request.min_len == 1
    limit = request.limit if is_answer else max(request.limit, MAX_RESULTS)
    items = np.sort(miner.frequent)
    try:
        return mine_across_columns(data, items, request.min_count, miner.longest, limit)
    except TooManyResults:
        if is_answer:
            raise
        raise LimitError(
            "On baskets too large for one worker, these itemsets are picked from all the frequent "
            f"ones, and there are more than {counted(limit, 'such itemset')}. Raise min_support or "
            "min_count, set max_len, or give each worker more memory."
        ) from None


def _wanted_rows(tree: PatternStore, request: Request) -> PatternStore:
    """The rows that were asked for, from a tree of all frequent itemsets whose paths rise."""
    lengths = tree.row_lengths()
    wanted = (request.min_len <= lengths) & (lengths <= request.max_len)
    if request.kind != "all":  # An itemset is a sequential pattern of one element.
        steps = (2 * tree.items + OPENS * (tree.parents == ROOT)).astype(np.int32)
        wanted &= is_condensed(tree._replace(items=steps), request.kind, False, request.n_jobs)
        wanted &= tree.row_hits(request.without) == 0
    return tree if wanted.all() else tree.select(wanted)
