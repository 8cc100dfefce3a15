"""One run of an itemset miner at a known count: choosing the miner, and applying constraints."""

import functools
import itertools
from dataclasses import dataclass, field, replace

import numpy as np

from orebody._base.arrays import Array
from orebody._base.parallel.scale_out import InParts, scaled
from orebody._base.parallel.threads import Job
from orebody.association.baskets.tidying import Baskets
from orebody.association.baskets.transactions import Transactions
from orebody.association.itemsets import brute
from orebody.association.itemsets.apriori import search as apriori
from orebody.association.itemsets.apriori.hash_buckets import Weighted
from orebody.association.itemsets.apriori.hash_tree import hash_function
from orebody.association.itemsets.depth_first.eclat import Eclat
from orebody.association.itemsets.depth_first.fpgrowth import FPGrowth
from orebody.association.itemsets.depth_first.merged import (
    basket_masks,
    baskets_by_digit,
    worth_merging,
)
from orebody.association.itemsets.depth_first.search import Miner, Search
from orebody.association.itemsets.depth_first.search_stack import ALL, CLOSED, MAXIMAL, Query
from orebody.association.itemsets.explain import Working
from orebody.association.itemsets.quantitative import mine_across_columns
from orebody.association.itemsets.ranked import Ranked, ranked, rarest_first, repeats_earlier
from orebody.patterns.limits import MAX_RESULTS, TooManyResults
from orebody.patterns.store import ROOT, PatternStore, joined

KINDS = {"all": ALL, "closed": CLOSED, "maximal": MAXIMAL}
ALGORITHMS = ("auto", "eclat", "fpgrowth", "apriori", "brute")
ANY_LENGTH = 2**31 - 1

_MANY_JOINS = 5_000_000
_LONG_BASKET = 2000
# FP-growth is tried on this many dense baskets, and kept if they shrink this much.
_MANY_BASKETS, _COMPRESSION = 10_000, 12


def _no_codes() -> Array:
    return np.empty(0, np.int32)


@dataclass(frozen=True)
class Request:
    """What to mine. Items are given as codes.

    With `first_items`, only the itemsets whose rarest item is one of them are mined, ties in count
    going to the later code. The results for any partition of the items add up to the whole.
    """

    min_count: int
    kind: str = "all"
    algorithm: str = "auto"
    min_len: int = 1
    max_len: int = ANY_LENGTH
    has: Array = field(default_factory=_no_codes)
    without: Array = field(default_factory=_no_codes)
    limit: int = MAX_RESULTS
    n_jobs: int | None = None
    first_items: Array | None = None

    def beyond_required(self) -> "Request":
        """The same, with lengths that leave out the required items."""
        if not (n_has := len(self.has)):
            return self
        return replace(self, min_len=max(1, self.min_len - n_has), max_len=self.max_len - n_has)


def mine(
    data: Transactions, request: Request, working: Working | None = None
) -> tuple[PatternStore, str]:
    """The itemsets and the name of the method that ran; `TooManyResults` past the limit."""
    if request.kind == "all" and data.origin.has_merged_intervals:
        return _across_columns(data, request), "apriori"
    if isinstance(data, InParts):
        return scaled().mine_baskets(data, request)
    if request.algorithm == "brute":
        return _by_brute_force(data, request, working), "brute"
    baskets = _baskets_to_search(data, request)
    rest = request.beyond_required()
    if working:
        working.count_items(baskets, request.min_count, request.has)
    if request.algorithm == "apriori" and request.kind == "all":
        store, algorithm = _by_levels(data, baskets, rest, working), "apriori"
    else:
        store, algorithm = _depth_first(baskets, rest, working)
    if len(request.has):
        store = under_required_items(store, len(baskets.offsets) - 1, baskets.counts, request)
    if store.n_rows > request.limit:
        raise TooManyResults
    return store, algorithm


def _baskets_to_search(data: Transactions, request: Request) -> Baskets:
    """The baskets that hold the required items. Items that the search must skip get no count."""
    offsets, codes, counts = data.offsets, data.codes, data.item_counts.copy()
    if len(request.has):
        offsets, codes = _picked(offsets, codes, data.holding(request.has))
        counts = np.bincount(codes, minlength=len(counts))
        counts[request.has] = 0
    if request.kind == "all":  # Closed and maximal are judged with every item present.
        counts[request.without] = 0
    return Baskets(offsets, codes, counts)


def under_required_items(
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


def _search(baskets: Baskets, request: Request, working: Working | None) -> tuple[Search, Array]:
    """A search that is ready to run, and the ranks for it to start from."""
    order = rarest_first(baskets.counts, request.min_count)
    n_barred = 0
    if len(request.without):  # They rank first and start no search, so are only tested against.
        barred = np.isin(order, request.without)
        order, n_barred = np.concatenate([order[barred], order[~barred]]), barred.sum()
    items = ranked(baskets, order)
    first_ranks = np.arange(1 + n_barred, len(items.codes) if request.max_len > 0 else 0)
    if request.first_items is not None:
        first_ranks = first_ranks[np.isin(items.codes[first_ranks], request.first_items)]
    if request.kind != "all" and items.sizes.max(initial=0) >= _LONG_BASKET:
        # The search would reject these too, but each only after reading its long baskets.
        first_ranks = first_ranks[~repeats_earlier(items)[first_ranks]]
    query = Query(request.min_count, KINDS[request.kind], request.min_len, request.max_len)
    miner = _miner(items, query, request.algorithm)
    watcher = working.watcher(miner) if working else None
    return Search(miner, request.limit, request.n_jobs, watcher), first_ranks


def _miner(items: Ranked, query: Query, algorithm: str) -> Miner:
    if query.kind == ALL and algorithm == "fpgrowth":
        return FPGrowth(items, query)
    dense = worth_merging(len(items.sizes), len(items.codes), len(items.holders))
    if query.kind == ALL and algorithm == "auto" and dense and len(items.sizes) >= _MANY_BASKETS:
        miner = FPGrowth(items, query)
        if miner.n_nodes * _COMPRESSION <= len(items.holders):
            return miner
    return Eclat(items, query)


def _depth_first(
    baskets: Baskets, request: Request, working: Working | None
) -> tuple[PatternStore, str]:
    search, first_ranks = _search(baskets, request, working)
    return search.store(first_ranks), type(search.miner).__name__.lower()


def _by_levels(
    data: Transactions, baskets: Baskets, request: Request, working: Working | None
) -> PatternStore:
    frequent = np.flatnonzero(baskets.counts >= request.min_count).astype(np.int32)
    items = data.vocabulary.decode(frequent.tolist())
    branch_of = np.array([*map(hash_function(items, apriori.FEW_BRANCHES), items)], np.int32)

    @functools.cache
    def check_total() -> None:
        """Apriori would meet the limit only after filling memory, so let Eclat count ahead."""
        limit = request.limit if request.min_len == 1 else max(request.limit, MAX_RESULTS)
        search, first_ranks = _search(baskets, replace(request, min_len=1, limit=limit), None)
        search.logs(first_ranks)

    def before_joining(n_joins: int) -> None:
        if n_joins + len(store.counts) > _MANY_JOINS:
            check_total()

    level = apriori.first_level(baskets.counts[frequent].astype(np.int32))
    store = PatternStore(np.full(len(frequent), ROOT, np.int32), frequent, level.counts)
    with Job("Mining itemsets", request.n_jobs) as job:
        numbered = _weighted(baskets, frequent)
        passes = apriori.passes(numbered, level, request.min_count, branch_of, before_joining, job)
        for done in itertools.islice(passes, max(0, request.max_len - 1)):
            if working:
                working.apriori_pass(level, done, frequent)
            parents = done.frequent.subsets[:, -1] + (len(store.counts) - len(level.counts))
            level = done.frequent
            added = parents, frequent[level.sets[:, -1]], level.counts
            store = PatternStore(*map(np.append, store[:3], added))
            job.advance()
    if request.max_len < 1:
        return joined([])
    return store.select(store.row_lengths() >= request.min_len) if request.min_len > 1 else store


def _across_columns(data: Transactions, request: Request) -> PatternStore:
    """Merged intervals overlap, so an itemset takes at most one item from each column."""
    items = np.setdiff1d(np.flatnonzero(data.item_counts >= request.min_count), request.without)
    bounds = request.min_count, request.max_len, request.limit + len(items) * (request.min_len > 1)
    store = mine_across_columns(data, items, *bounds, request.n_jobs)
    if request.min_len == 1 and not len(request.has):
        return store
    return store.select(
        (store.row_lengths() >= request.min_len) & (store.row_hits(request.has) == len(request.has))
    )


def _weighted(baskets: Baskets, frequent: Array) -> Weighted:
    """The baskets with their items numbered as in `frequent`, or -1, and merged if that helps."""
    number_of = np.full(len(baskets.counts), -1, np.int32)
    number_of[frequent] = np.arange(len(frequent))
    offsets, codes, n = baskets.offsets, baskets.codes, len(baskets.offsets) - 1
    if not worth_merging(n, len(frequent), baskets.counts[frequent].sum()):
        return Weighted(offsets, number_of.take(codes), np.ones(n, np.int32))
    by_digit = baskets_by_digit(basket_masks(ranked(baskets, frequent)))
    offsets, codes = _picked(offsets, codes, np.concatenate(by_digit))
    weights = np.repeat(1 << np.arange(len(by_digit), dtype=np.int32), list(map(len, by_digit)))
    return Weighted(offsets, number_of.take(codes), weights)


def _picked(offsets: Array, codes: Array, rows: Array) -> tuple[Array, Array]:
    new, positions = picked_positions(offsets, rows)
    return new, codes[positions]


def picked_positions(offsets: Array, rows: Array) -> tuple[Array, Array]:
    """The offsets of some lists laid end to end, and where their entries were."""
    sizes = np.diff(offsets)[rows]
    new = np.append(0, np.cumsum(sizes))
    return new, np.repeat(offsets[rows] - new[:-1], sizes) + np.arange(new[-1])


def _by_brute_force(data: Transactions, request: Request, working: Working | None) -> PatternStore:
    counts = brute.lattice_counts(data.offsets, data.codes, len(data.vocabulary))
    if working:
        working.lattice(counts, request.min_count)
    masks = brute.wanted_masks(counts, request.min_count, request.kind)
    has, without = (int((1 << codes).sum()) for codes in (request.has, request.without))
    sizes = np.bitwise_count(masks).astype(np.int64)
    fits = (request.min_len <= sizes) & (sizes <= request.max_len)
    masks = masks[fits & (masks & (has | without) == has)]
    if len(masks) > request.limit:
        raise TooManyResults
    return brute.store_of_masks(masks, counts)
