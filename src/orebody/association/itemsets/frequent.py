"""`frequent_itemsets`: check the arguments, settle the threshold, and mine."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from orebody._base.arrays import Array
from orebody._base.checks import one_of, whole_number
from orebody._base.errors import InputError
from orebody._base.parallel.threads import thread_count
from orebody._base.text import counted
from orebody.association.baskets.transactions import Transactions, as_transactions
from orebody.association.itemsets.algorithms import ALGORITHMS, ANY_LENGTH, KINDS, Request
from orebody.association.itemsets.explain import ItemsetTracer
from orebody.association.itemsets.mining import mine
from orebody.association.itemsets.result import ADJECTIVES, Itemsets, in_reading_order, leading
from orebody.patterns import limits
from orebody.patterns.limits import MAX_RESULTS, TooManyResults, Trial
from orebody.patterns.store import PatternStore, concatenate_stores
from orebody.patterns.thresholds import required_count
from orebody.patterns.vocabulary import Item

MOST_SORTED = 20_000

_WAYS_OUT = "set top_k, ask for kind='closed' or kind='maximal'"


def frequent_itemsets(
    data: Transactions | Iterable[Iterable[Item]],
    min_support: float | None = None,
    min_count: int | None = None,
    kind: str = "all",
    algorithm: str = "auto",
    min_len: int = 1,
    max_len: int | None = None,
    top_k: int | None = None,
    max_results: int | None = MAX_RESULTS,
    n_jobs: int | None = None,
    *,
    has: Item | Iterable[Item] | None = None,
    without: Item | Iterable[Item] | None = None,
    explain: bool = False,
) -> Itemsets:
    """Find the sets of items that many baskets hold.

    Up to 20,000 rows, and any `top_k`, come most frequent first. More come in the order of the
    search, which `n_jobs` does not change; `sort()` reorders them.

    Parameters
    ----------
    data
        `Transactions`, or a list of baskets, each a list of str or int.
    min_support
        The least share of the baskets that must hold an itemset.
    min_count
        The least number of baskets that must hold an itemset. With neither threshold,
        one is chosen to give a readable number of itemsets, and `notes` says which.
    kind
        "all"; "closed", for those with no superset of the same count; or "maximal", for those
        with no frequent superset. The length and item limits then filter these.
    algorithm
        "auto", "eclat", "fpgrowth", "apriori" or "brute". All find the same itemsets.
    min_len
        The fewest items in an itemset.
    max_len
        The most items in an itemset.
    top_k
        Keep only this many, those with the highest counts. No support need be given.
    max_results
        The most itemsets to find before giving up with a `LimitError`.
    n_jobs
        Threads to use; by default, every core.
    has
        An item, or items, all of which each itemset must hold.
    without
        An item, or items, that no itemset may hold. A level stands for all that is under it.
    explain
        Record each step of the run in the result's `trace`.
    """
    max_len = ANY_LENGTH if max_len is None else max_len
    request = Request(
        min_count=1,
        kind=one_of("kind", kind, KINDS),
        algorithm=one_of("algorithm", algorithm, ALGORITHMS),
        min_len=min(whole_number("min_len", min_len), ANY_LENGTH),
        max_len=min(whole_number("max_len", max_len), ANY_LENGTH),
        limit=limits.result_limit(max_results),
        n_jobs=thread_count(n_jobs),
    )
    if request.min_len > request.max_len:
        raise InputError(f"min_len={min_len} is above max_len={max_len}; lower it.")
    top_k = None if top_k is None else whole_number("top_k", top_k)
    data = as_transactions(data)
    if explain and not data.lists.in_memory:
        raise InputError("explain needs all the rows in memory at once. Explain a small example.")
    request = _with_items(request, data, has, without)
    count, notes = required_count(len(data), min_support, min_count), list(data.notes)
    if count is None and (top_k is None or kind == "maximal"):
        count, note = _automatic_count(data, request)
        notes.append(note)
    request = replace(request, min_count=min(count or 1, ANY_LENGTH))
    tracer = ItemsetTracer(data, kind) if explain else None
    try:
        if top_k is None:
            store, ran = mine(data, request, tracer)
            store = in_reading_order(store) if store.n_rows <= MOST_SORTED else store
        else:
            if kind != "maximal":  # What is maximal depends on the count, so that must stay.
                bounds = data.highest_count(request.has), request.min_count
                count = limits.count_giving(top_k, _trial(data, request), *bounds)
                request = replace(request, min_count=min(count, ANY_LENGTH))
            store, ran = _top(data, request, top_k, tracer, notes)
    except TooManyResults:
        ways_out = _WAYS_OUT if kind == "all" else "ask for kind='maximal'" * (kind == "closed")
        noun = f"{ADJECTIVES[kind]} itemset"
        raise limits.too_many(request.limit, noun, request.min_count, ways_out) from None
    if kind != "all" and algorithm not in ("auto", ran):
        notes.append(
            f"{kind.capitalize()} itemsets are mined directly by eclat's search, "
            f"since {algorithm} would have to list every frequent itemset first."
        )
    narrowing = _narrowing(data, request, top_k)
    complete = kind == "all" and set(narrowing) <= {"max_len"}
    found = Itemsets(store, data, count or 1, kind, ran, narrowing, complete, notes, None, n_jobs)
    return replace(found, trace=tracer.conclude(found)) if tracer else found


def _with_items(request: Request, data: Transactions, has: Any, without: Any) -> Request:
    has, without = data.vocabulary.require(has, "has"), data.vocabulary.require(without, "without")
    without = data.origin.taxonomy.with_items_under(without, data.vocabulary)
    if len(both := np.intersect1d(has, without)):
        raise InputError(f"{data.items[both[0]]!r} is in both has and without; drop it from one.")
    return replace(request, has=has, without=without)


def _narrowing(data: Transactions, request: Request, top_k: int | None) -> dict[str, Any]:
    """The arguments that leave some itemsets of the kind out."""
    settings = {
        "min_len": request.min_len if request.min_len > 1 else None,
        "max_len": request.max_len if request.max_len < ANY_LENGTH else None,
        "top_k": top_k,
        "has": data.vocabulary.decode(request.has),
        "without": data.vocabulary.decode(request.without),
    }
    return {name: value for name, value in settings.items() if value}


def _trial(data: Transactions, request: Request) -> Trial:
    def counts(min_count: int, limit: int) -> Array:
        trial = replace(request, min_count=min_count, limit=limit, algorithm="eclat")
        return mine(data, trial)[0].row_counts()

    return counts


def _automatic_count(data: Transactions, request: Request) -> tuple[int, str]:
    """Single items say little, so only longer itemsets count towards a readable number."""
    min_len = min(max(request.min_len, 2), request.max_len)
    # Maximal itemsets can grow fewer as the count falls, so closed ones stand in for them.
    kind = "all" if request.kind == "all" else "closed"
    trial = _trial(data, replace(request, kind=kind, min_len=min_len))
    return limits.automatic_count(trial, len(data), data.highest_count(request.has))


def _top(
    data: Transactions, request: Request, k: int, tracer: ItemsetTracer | None, notes: list[str]
) -> tuple[PatternStore, str]:
    """The first `k` itemsets in reading order."""
    roomy = replace(request, limit=max(request.limit, limits.trial_limit(k)))
    if request.kind == "maximal" or limits.is_modest(_trial(data, request), request.min_count, k):
        store, ran = mine(data, roomy, tracer)
    else:
        store, ran = _with_shortest_ties(data, roomy, k)
    if min(store.n_rows, k) > request.limit:
        raise TooManyResults
    top = leading(store, k)
    if store.n_rows > k:
        last = int(top.row_counts()[-1])
        if (store.row_counts() >= last).sum() > k:
            notes.append(
                f"More itemsets tie for last place, in {counted(last, 'basket')}, than top_k has "
                "room for. The shortest were kept, and then the first in item order."
            )
    return top, ran


def _with_shortest_ties(data: Transactions, request: Request, k: int) -> tuple[PatternStore, str]:
    """More than `k` itemsets, where those with exactly the least count are too many to list."""
    store, ran = mine(data, replace(request, min_count=request.min_count + 1))
    length = request.min_len
    while store.n_rows <= k:
        tied, ran = mine(data, replace(request, min_len=length, max_len=length))
        store = concatenate_stores([store, tied.select(tied.row_counts() == request.min_count)])
        length += 1
    return store, ran
