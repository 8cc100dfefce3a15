"""`frequent_sequences`: from a user's request to a miner's query, and from its tree to rows."""

from collections.abc import Iterable

from orebody._base.checks import one_of, whole_number
from orebody._base.parallel.scale_out import refuse_parts
from orebody._base.parallel.threads import thread_count
from orebody.patterns.limits import MAX_RESULTS, result_limit
from orebody.patterns.thresholds import required_count
from orebody.patterns.vocabulary import Item
from orebody.sequential.data.times import Gap
from orebody.sequential.gsp import search as gsp
from orebody.sequential.mining import explain as worked
from orebody.sequential.mining.selection import checked_selection
from orebody.sequential.mining.threshold import Trials, choose_threshold
from orebody.sequential.patterns import PatternLike
from orebody.sequential.result import FrequentSequences
from orebody.sequential.sequences import Sequences

ALGORITHMS = ("auto", "prefixspan", "gsp")


def frequent_sequences(
    data: Sequences | Iterable[PatternLike],
    min_support: float | None = None,
    min_count: int | None = None,
    kind: str = "all",
    algorithm: str = "auto",
    max_len: int | None = None,
    min_gap: Gap = 0,
    max_gap: Gap | None = None,
    window: Gap = 0,
    max_span: Gap | None = None,
    max_results: int | None = MAX_RESULTS,
    n_jobs: int | None = None,
    *,
    min_len: int = 1,
    top_k: int | None = None,
    has: Item | Iterable[Item] | None = None,
    ends_with: Item | Iterable[Item] | None = None,
    adjacent: bool = False,
    explain: bool = False,
) -> FrequentSequences:
    """Find the patterns, such as "a and b, then c", that enough sequences contain.

    Lengths of time are numbers if the times are, and otherwise a `timedelta` or text such as
    `"7d"`, `"12h"` or `"30m"` (minutes).

    Parameters
    ----------
    data
        `Sequences`, or lists for `Sequences.from_lists`.
    min_support
        The share of sequences that must contain a pattern. With neither this nor
        `min_count`, one is chosen from the data, and stated in the result's `notes`.
    min_count
        The same threshold as a number of sequences.
    kind
        `"all"`, `"closed"` or `"maximal"`. A pattern is closed if every super-pattern has a
        lower count, and maximal if no super-pattern is frequent.
    algorithm
        `"prefixspan"` (pattern growth) or `"gsp"`; the results are identical. `"auto"`
        is pattern growth, or GSP with `explain=True`.
    max_len
        The most items in a pattern.
    min_gap
        An element must start more than this after the one before it ends.
    max_gap
        An element must end at most this after the one before it starts.
    window
        Items up to this far apart may count as one element, in any order.
    max_span
        The most time from a pattern's first item to its last.
    max_results
        Raise `LimitError` rather than return more patterns than this.
    n_jobs
        Threads to use; by default, every core.
    min_len
        The fewest items in a pattern.
    top_k
        Keep only this many of the commonest patterns. It needs no threshold.
    has
        An item, or items, that every pattern must hold.
    ends_with
        An item, or items, that the last element of every pattern must hold.
    adjacent
        No other element may come between two steps.
    explain
        Record each step of the search in the result's `trace`.
    """
    data = data if isinstance(data, Sequences) else Sequences.from_lists(data)
    if explain:
        refuse_parts(data.database, "explain", "Explain a small example instead.")
    timing = data.scale.timing(min_gap, max_gap, window, max_span, adjacent)
    held = data.vocabulary.require(has, "has")
    ending = data.vocabulary.require(ends_with, "ends_with")
    selection = checked_selection(kind, min_len, max_len, held, ending)
    if explain:  # A worked solution reads forwards.
        selection = selection._replace(anchor=None)
    if one_of("algorithm", algorithm, ALGORITHMS) == "auto":
        algorithm = "gsp" if explain else "prefixspan"
    count, limit = required_count(len(data), min_support, min_count), result_limit(max_results)
    top_k = None if top_k is None else whole_number("top_k", top_k)
    thread_count(n_jobs)

    chooses = count is None and top_k is None
    trials = Trials(selection.searched(data.database), timing, selection, n_jobs)
    trials, count, notes = choose_threshold(trials, count, top_k)
    selection = trials.selection
    # The limit is on rows. The tree that they are picked from gets at least the default.
    filtered = selection.is_filter or top_k
    query = selection.query(count, max(limit, MAX_RESULTS) if filtered else limit)

    trace = worked.start_trace(algorithm, len(data), count) if explain else None
    if algorithm == "gsp":
        passes = gsp.passes(trials.database, timing, query._replace(closed=False), n_jobs)
        if trace:
            passes = worked.record_passes(trace, passes, timing, data.vocabulary)
        tree = gsp.as_store([done.frequent() for done in passes])
    else:
        tree = trials.tree(query)
        if trace:
            worked.add_growth(trace, tree, data.vocabulary)
    store = selection.rows(tree, timing, n_jobs).select(slice(top_k))
    if store.n_rows > limit:
        raise query._replace(limit=limit).overflow()
    if trace:
        worked.add_conclusion(trace, store, data.vocabulary, kind)

    settings = {
        "min_count": count,
        "kind": kind,
        "algorithm": algorithm,
        "min_len": min_len if min_len > 1 else None,
        "max_len": selection.max_len,
        "min_gap": min_gap if timing.min_gap else None,
        "max_gap": None if timing.max_gap is None else max_gap,
        "window": window if timing.window else None,
        "max_span": None if timing.max_span is None else max_span,
        "adjacent": timing.adjacent or None,
        "top_k": top_k,
        "has": data.vocabulary.decode(held) or None,
        "ends_with": data.vocabulary.decode(ending) or None,
    }
    given = {name: value for name, value in settings.items() if value is not None}
    notes = [*data.notes_under(timing), *notes]
    return FrequentSequences(data, store, timing, given, notes, trace, chooses)
