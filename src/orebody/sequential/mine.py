"""`frequent_sequences`: from a user's request to a miner's query, and from its tree to rows."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from orebody._base.arrays import Array
from orebody._base.checks import one_of, whole_number
from orebody._base.errors import InputError
from orebody._base.threads import thread_count
from orebody._base.trace import Trace
from orebody.items.limits import MAX_RESULTS, automatic_count, count_giving, result_limit
from orebody.items.store import PatternStore
from orebody.items.thresholds import required_count
from orebody.items.vocabulary import Item
from orebody.sequential import explain as worked
from orebody.sequential import gsp
from orebody.sequential.condense import unbeaten
from orebody.sequential.events import Events, Timing, grouped
from orebody.sequential.patterns import PatternLike, at_least, path_totals, row_elements
from orebody.sequential.result import FrequentSequences
from orebody.sequential.search import Query, find_frequent
from orebody.sequential.sequences import Sequences
from orebody.sequential.times import Gap

KINDS = ("all", "closed", "maximal")
ALGORITHMS = ("auto", "prefixspan", "gsp")

_OTHERS_A_PATH = 8


class Selection(NamedTuple):
    """Which of the frequent patterns are rows of the result. `required` holds item codes."""

    kind: str
    min_len: int
    max_len: int | None
    required: Array

    def query(self, min_count: int, limit: int) -> Query:
        """The search whose tree is enough for `rows`."""
        if self.kind == "all":
            return Query(min_count, self.max_len, limit=limit)
        if self.max_len is None:
            return Query(min_count, closed=True, limit=limit)
        # Whether a pattern is closed or maximal shows in those with one item more.
        return Query(min_count, self.max_len + 1, limit=limit)

    def rows(self, tree: PatternStore, timing: Timing, n_jobs: int | None) -> PatternStore:
        """The wanted nodes of `tree`: commonest first, then shortest, then in dictionary order."""
        lengths = tree.row_lengths()
        wanted = lengths >= self.min_len
        if self.kind != "all":
            wanted &= unbeaten(tree, self.kind, timing.max_gap is not None, n_jobs)
            if self.max_len is not None:
                wanted &= lengths <= self.max_len
        for code in self.required:
            wanted &= path_totals(tree, tree.items >> 1 == code) > 0
        highest = int(tree.counts.max(initial=0))
        _, by_length = grouped(lengths, int(lengths.max(initial=0)) + 1)
        rarity = np.where(wanted, highest - tree.counts, highest).take(by_length)
        offsets, order = grouped(rarity, highest + 1)
        return tree._replace(rows=by_length.take(order[: offsets[highest]]))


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
        `"all"`; `"closed"`, which no longer pattern matches in count; or `"maximal"`, which
        no longer pattern is frequent beyond.
    algorithm
        `"prefixspan"` (pattern growth) or `"gsp"`; the results are identical. `"auto"`
        is pattern growth, except that it explains with GSP.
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
    explain
        Record each step of the search in the result's `trace`.
    """
    data = data if isinstance(data, Sequences) else Sequences.from_lists(data)
    timing = data.scale.timing(min_gap, max_gap, window, max_span)
    selection = _selection(kind, min_len, max_len, data.vocabulary.require(has, "has"))
    if one_of("algorithm", algorithm, ALGORITHMS) == "auto":
        algorithm = "gsp" if explain else "prefixspan"
    count, limit = required_count(len(data), min_support, min_count), result_limit(max_results)
    top_k = None if top_k is None else whole_number("top_k", top_k)
    thread_count(n_jobs)

    # Sequences that lack a required item count towards no wanted pattern, nor any that beats one.
    events = data.events.holding(selection.required) if len(selection.required) else data.events
    grower = _Grower(events, timing, selection, n_jobs)
    count, notes = _threshold(grower, count, top_k)
    # The limit is on rows. The tree that they are picked from gets at least the default.
    filtered = kind != "all" or min_len > 1 or top_k or len(selection.required)
    query = selection.query(count, max(limit, MAX_RESULTS) if filtered else limit)

    trace = worked.opening(algorithm, len(data), count) if explain else None
    if algorithm == "gsp":
        tree = _run_gsp(data, events, timing, query._replace(closed=False), trace, n_jobs)
    else:
        tree = grower.tree(query)
        if trace:
            worked.add_growth(trace, tree, data.vocabulary)
    store = selection.rows(tree, timing, n_jobs).select(slice(top_k))
    if store.n_rows > limit:
        raise query._replace(limit=limit).overflow()
    if trace:
        worked.add_conclusion(trace, store, data.vocabulary, kind)

    settings: dict[str, Any] = {
        "min_count": count,
        "kind": kind,
        "algorithm": algorithm,
        "min_len": min_len if min_len > 1 else None,
        "max_len": max_len,
        "min_gap": min_gap if timing.min_gap else None,
        "max_gap": None if timing.max_gap is None else max_gap,
        "window": window if timing.window else None,
        "max_span": None if timing.max_span is None else max_span,
        "top_k": top_k,
        "has": [data.vocabulary.items[code] for code in selection.required] or None,
    }
    given = {name: value for name, value in settings.items() if value is not None}
    return FrequentSequences(data, store, timing, given, [*data.notes, *notes], trace)


def _selection(kind: str, min_len: int, max_len: int | None, required: Array) -> Selection:
    least = whole_number("min_len", min_len)
    most = None if max_len is None else whole_number("max_len", max_len)
    if most is not None and least > most:
        raise InputError(f"min_len={least} is above max_len={most}; lower it.")
    return Selection(one_of("kind", kind, KINDS), least, most, required)


class _Grower:
    """Pattern growth at one threshold after another. A higher one needs no new search."""

    def __init__(
        self, events: Events, timing: Timing, selection: Selection, n_jobs: int | None
    ) -> None:
        self.events, self.timing, self.selection, self.n_jobs = events, timing, selection, n_jobs
        self._lowest: tuple[int, PatternStore] | None = None

    def tree(self, query: Query) -> PatternStore:
        if self._lowest is not None and self._lowest[0] <= query.min_count:
            return at_least(self._lowest[1], query.min_count)
        tree = find_frequent(self.events, self.timing, query, n_jobs=self.n_jobs)
        self._lowest = query.min_count, tree
        return tree

    def rows(self, min_count: int, limit: int) -> PatternStore:
        tree = self.tree(self.selection.query(min_count, limit))
        return self.selection.rows(tree, self.timing, self.n_jobs)

    def counts(self, min_count: int, limit: int) -> Array:
        return self.rows(min_count, limit).row_counts()

    def counts_of_paths(self, min_count: int, limit: int) -> Array:
        """Patterns with a second step are what readers want, so the others weigh much less."""
        store = self.rows(min_count, limit)
        counts, is_path = store.row_counts(), row_elements(store) > 1
        return np.append(counts[is_path], counts[~is_path][_OTHERS_A_PATH - 1 :: _OTHERS_A_PATH])


def _threshold(grower: _Grower, given: int | None, top_k: int | None) -> tuple[int, list[str]]:
    """The min count to search at, and a note if it was chosen for the user."""
    # Raising the threshold changes which patterns are maximal, so top_k must leave it alone.
    by_rank = top_k is not None and grower.selection.kind != "maximal"
    if given is not None and not by_rank:
        return given, []
    highest = int(grower.events.item_counts().max(initial=0))
    if top_k is not None and by_rank:
        return count_giving(top_k, grower.counts, highest, lowest=given or 1), []
    n = grower.events.n_sequences
    count, note = automatic_count(grower.counts_of_paths, n, highest, "sequence")
    return count, [note]


def _run_gsp(
    data: Sequences,
    events: Events,
    timing: Timing,
    query: Query,
    trace: Trace | None,
    n_jobs: int | None,
) -> PatternStore:
    levels: list[tuple[Array, Array]] = []
    for done in gsp.passes(events, timing, query, n_jobs):
        if trace:
            before = levels[-1][0] if levels else None
            worked.add_pass(trace, done, before, timing.max_gap is not None, data.vocabulary)
        levels.append(done.frequent())
    return gsp.as_store(levels)
