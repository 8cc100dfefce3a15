"""One request for itemsets at a known count, on baskets in memory or in parts."""

from dataclasses import replace

import numpy as np

from orebody._base.arrays import Array
from orebody.association.baskets.counting import rows_holding
from orebody.association.baskets.transactions import Transactions
from orebody.association.itemsets.algorithms import Request, run_algorithm
from orebody.association.itemsets.explain import ItemsetTracer
from orebody.association.itemsets.in_parts import search_parts
from orebody.association.itemsets.level_wise import count_by_levels, wanted_rows
from orebody.patterns.limits import TooManyResults
from orebody.patterns.parts.lists import Lists, PartitionedLists
from orebody.patterns.store import ROOT, PatternStore, keep_nodes

_MANY_ITEMSETS = 1_000_000


def mine(
    data: Transactions, request: Request, tracer: ItemsetTracer | None = None
) -> tuple[PatternStore, str]:
    """The itemsets and the name of the method that ran; `TooManyResults` past the limit."""
    if data.origin.has_levels or (request.kind == "all" and data.origin.has_merged_intervals):
        store, method = _without_overlaps(data, request), "apriori"
    else:
        store, method = _mine(data, request, tracer)
    if store.n_rows > request.limit:
        raise TooManyResults
    return store, method


def _mine(
    data: Transactions, request: Request, tracer: ItemsetTracer | None
) -> tuple[PatternStore, str]:
    baskets, n_items = data.lists, len(data.vocabulary)
    if request.method == "brute" and baskets.in_memory:  # It applies every definition itself.
        return run_algorithm(data.whole(), data.item_counts, request, tracer), "brute"
    if len(request.has):
        baskets = PartitionedLists(baskets.parts.map(_holding, request.has, n_items))
    counts = baskets.entries(n_items).copy()
    counts[request.has] = 0
    if request.kind == "all":  # Closed and maximal are judged with every item present.
        counts[request.without] = 0
    if tracer:
        tracer.count_items(counts, request.min_count, request.has)
    rest, method = request.beyond_required(), request.method
    if baskets.in_memory:
        store = run_algorithm(baskets.parts.gather()[0], counts, rest, tracer)
    else:
        store, method = search_parts(baskets, counts, rest)
    if len(request.has):
        store = _under_required_items(store, baskets.n_lists, counts, request)
    return store, method


def _holding(part: Lists, codes: Array, n_items: int) -> Lists:
    return part.bare().picked(rows_holding(part, codes, n_items))


def _under_required_items(
    store: PatternStore, n: int, others: Array, request: Request
) -> PatternStore:
    """Put the required items in front of every row; they may make a row alone as well.

    They are in `n` baskets, where the other items have the counts `others`.
    """
    n_has = len(request.has)
    extending = {"all": n + 1, "closed": n, "maximal": request.min_count}[request.kind]
    alone = request.min_len <= n_has <= request.max_len and n >= request.min_count
    alone = alone and others.max() < extending
    parents = np.concatenate([np.arange(ROOT, n_has - 1), store.parents + n_has], dtype=np.int32)
    counts = np.concatenate([np.full(n_has, n), store.counts], dtype=np.int32)
    rows = np.concatenate([np.arange(n_has - alone, n_has), store.row_nodes() + n_has])
    return PatternStore(parents, np.append(request.has, store.items), counts, rows.astype(np.int32))


def _without_overlaps(data: Transactions, request: Request) -> PatternStore:
    """No itemset holds two intervals of one column, or an item with a level above it."""
    counts, limit = data.item_counts.copy(), request.limit + len(data.vocabulary)
    if request.kind == "all":
        counts[request.without] = 0
    else:  # They are picked from all the frequent itemsets.
        limit = max(limit, _MANY_ITEMSETS)
    if request.longest == 2:  # Few pairs overlap, and Eclat counts only those that occur.
        without = np.flatnonzero(counts == 0)
        pairs = Request(request.min_count, max_len=2, without=without, limit=2 * limit)
        tree = _mine(data, replace(pairs, n_jobs=request.n_jobs), None)[0]._replace(rows=None)
        overlaps = (tree.parents != ROOT) & data.overlap(tree.items[tree.parents], tree.items)
        tree = keep_nodes(tree, ~overlaps)
    else:
        tree = count_by_levels(data.lists, counts, request, limit, data.overlap)
    return wanted_rows(tree, request)
