"""Running one of the itemset algorithms on baskets in memory."""

import functools
import itertools
from dataclasses import dataclass, field, replace

import numpy as np

from orebody._base.arrays import Array
from orebody._base.parallel.threads import Job
from orebody.association.itemsets import brute
from orebody.association.itemsets.apriori import search as apriori
from orebody.association.itemsets.apriori.hash_tree import hash_function
from orebody.association.itemsets.apriori.tree_arrays import WeightedBaskets
from orebody.association.itemsets.depth_first.eclat import Eclat
from orebody.association.itemsets.depth_first.fpgrowth import FPGrowth
from orebody.association.itemsets.depth_first.merged import (
    basket_masks,
    baskets_by_digit,
    worth_merging,
)
from orebody.association.itemsets.depth_first.projection import project_all, repeats_earlier
from orebody.association.itemsets.depth_first.ranks import RankedBaskets, rank_items, rarest_first
from orebody.association.itemsets.depth_first.search import DepthFirstSearch
from orebody.association.itemsets.depth_first.search_stack import ALL, CLOSED, MAXIMAL, Query
from orebody.association.itemsets.explain import ItemsetTracer
from orebody.patterns.limits import MAX_RESULTS
from orebody.patterns.parts.lists import Lists
from orebody.patterns.store import ROOT, PatternStore, concatenate_stores

KINDS = {"all": ALL, "closed": CLOSED, "maximal": MAXIMAL}
ALGORITHMS = ("auto", "eclat", "fpgrowth", "apriori", "brute")
ANY_LENGTH = 2**31 - 1

_MANY_ITEMSETS = 5_000_000
_LONG_BASKET = 2000
_no_codes = functools.partial(np.empty, 0, np.int32)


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
        """The request for what can be added to the required items."""
        min_len, max_len = max(1, self.min_len - len(self.has)), self.max_len - len(self.has)
        return replace(self, has=_no_codes(), min_len=min_len, max_len=max_len)

    @property
    def longest(self) -> int:
        """The longest itemsets to count: closed and maximal ones are judged by one item more."""
        return min(self.max_len + (self.kind != "all"), ANY_LENGTH)

    @property
    def method(self) -> str:
        """The algorithm that runs. Closed and maximal itemsets come from Eclat's search."""
        is_named = self.algorithm == "brute" or (self.kind == "all" and self.algorithm != "auto")
        return self.algorithm if is_named else "eclat"


def run_algorithm(
    baskets: Lists, counts: Array, request: Request, tracer: ItemsetTracer | None = None
) -> PatternStore:
    """The itemsets among the items whose `counts` are not zeroed."""
    if request.method == "brute":
        return _by_brute_force(baskets, len(counts), request, tracer)
    if request.method == "apriori":
        return _by_levels(baskets, counts, request, tracer)
    search, first_ranks = _search(baskets, counts, request, tracer)
    return search.store(first_ranks)


def _search(
    baskets: Lists, counts: Array, request: Request, tracer: ItemsetTracer | None = None
) -> tuple[DepthFirstSearch, Array]:
    """A search that is ready to run, and the ranks for it to start from."""
    order = rarest_first(counts, request.min_count)
    n_barred = 0
    if len(request.without):  # They rank first and start no search, so are only tested against.
        barred = np.isin(order, request.without)
        order, n_barred = np.concatenate([order[barred], order[~barred]]), barred.sum()
    items = rank_items(baskets, counts, order, request.n_jobs)
    first_ranks = np.arange(1 + n_barred, len(items.codes) if request.max_len > 0 else 0)
    if request.first_items is not None:
        first_ranks = first_ranks[np.isin(items.codes[first_ranks], request.first_items)]
    if request.kind != "all" and items.longest >= _LONG_BASKET:
        # The search would reject these too, but each only after reading its long baskets.
        rows = project_all(items, np.arange(len(items.codes)), whole=True)
        first_ranks = first_ranks[~repeats_earlier(rows)[first_ranks]]
    query = Query(request.min_count, KINDS[request.kind], request.min_len, request.max_len)
    miner = (FPGrowth if request.method == "fpgrowth" else Eclat)(items, query)
    watcher = tracer.watcher(miner) if tracer else None
    return DepthFirstSearch(miner, request.limit, request.n_jobs, watcher), first_ranks


def _by_levels(
    baskets: Lists, counts: Array, request: Request, tracer: ItemsetTracer | None
) -> PatternStore:
    frequent = np.flatnonzero(counts >= request.min_count).astype(np.int32)
    items = tracer.data.vocabulary.decode(frequent) if tracer else frequent.tolist()
    branch_of = np.array([*map(hash_function(items, apriori.FEW_BRANCHES), items)], np.int32)

    @functools.cache
    def check_total() -> None:
        """Apriori would meet the limit only after filling memory, so let Eclat count ahead."""
        limit = request.limit if request.min_len == 1 else max(request.limit, MAX_RESULTS)
        search, first_ranks = _search(baskets, counts, replace(request, min_len=1, limit=limit))
        search.logs(first_ranks)

    def before_joining(n_itemsets: float) -> None:
        if n_itemsets + len(store.counts) > _MANY_ITEMSETS:
            check_total()

    level = apriori.first_level(counts[frequent].astype(np.int32))
    store = PatternStore(np.full(len(frequent), ROOT, np.int32), frequent, level.counts)
    with Job("Mining itemsets", request.n_jobs) as job:
        numbered = _weighted(rank_items(baskets, counts, frequent, request.n_jobs))
        passes = apriori.passes(numbered, level, request.min_count, branch_of, before_joining, job)
        for done in itertools.islice(passes, max(0, request.max_len - 1)):
            if tracer:
                tracer.apriori_pass(level, done, frequent)
            parents = done.frequent.subsets[:, -1] + (len(store.counts) - len(level.counts))
            level = done.frequent
            added = parents, frequent[level.sets[:, -1]], level.counts
            store = PatternStore(*map(np.append, store[:3], added))
            job.advance()
    if request.max_len < 1:
        return concatenate_stores([])
    return store.select(store.row_lengths() >= request.min_len) if request.min_len > 1 else store


def _weighted(items: RankedBaskets) -> WeightedBaskets:
    """The baskets with their ranks numbered from 0, and -1 for none; merged, if that helps."""
    baskets, weights = items.baskets, np.ones(items.baskets.size, np.int32)
    if worth_merging(items):
        by_digit = baskets_by_digit(basket_masks(items))
        baskets = baskets.bare().picked(np.concatenate(by_digit))
        weights = np.repeat(1 << np.arange(len(by_digit), dtype=np.int32), [*map(len, by_digit)])
    numbers = items.rank_of.astype(np.int32) - 1
    return WeightedBaskets(baskets.offsets, numbers.take(baskets.codes), weights)


def _by_brute_force(
    baskets: Lists, n_items: int, request: Request, tracer: ItemsetTracer | None
) -> PatternStore:
    counts = brute.lattice_counts(baskets.offsets, baskets.codes, n_items)
    if tracer:
        tracer.lattice(counts, request.min_count)
    masks = brute.wanted_masks(counts, request.min_count, request.kind)
    has, without = (int((1 << codes).sum()) for codes in (request.has, request.without))
    sizes = np.bitwise_count(masks).astype(np.int64)
    fits = (request.min_len <= sizes) & (sizes <= request.max_len)
    return brute.store_of_masks(masks[fits & (masks & (has | without) == has)], counts)
