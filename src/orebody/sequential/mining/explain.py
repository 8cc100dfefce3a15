"""The worked solution of a search for sequential patterns."""

from collections.abc import Iterable, Iterator

import numpy as np

from orebody._base.arrays import Array
from orebody._base.text import counted
from orebody._base.trace import MOST_ROWS, MOST_STEPS, Trace
from orebody.patterns.grouping import grouped
from orebody.patterns.store import ROOT, PatternStore
from orebody.patterns.vocabulary import Vocabulary
from orebody.sequential.data.events import Timing
from orebody.sequential.gsp import search as gsp
from orebody.sequential.patterns import bracket_text, decoded_pattern, row_steps


def start_trace(algorithm: str, n_sequences: int, min_count: int) -> Trace:
    name = "GSP" if algorithm == "gsp" else "Pattern growth"
    return Trace(f"{name} on {counted(n_sequences, 'sequence')}, min count {min_count:,}")


def _text(steps: Iterable[int], vocabulary: Vocabulary) -> str:
    return bracket_text(decoded_pattern(steps, vocabulary))


def record_passes(
    trace: Trace, passes: Iterator[gsp.Pass], timing: Timing, vocabulary: Vocabulary
) -> Iterator[gsp.Pass]:
    before = None
    for done in passes:
        _add_pass(trace, done, before, timing.contiguous, vocabulary)
        before, _ = done.frequent()
        yield done


def _add_pass(
    trace: Trace, done: gsp.Pass, before: Array | None, contiguous: bool, vocabulary: Vocabulary
) -> None:
    """Record one pass of GSP; `before` holds the frequent patterns of the pass before."""
    n, length = done.candidates.shape
    survivors, n_frequent = done.candidates[done.kept], len(done.frequent()[0])
    if before is not None:
        pruned = done.candidates[~done.kept]
        which = "contiguous subsequence" if contiguous else "subsequence"
        trace.add(
            f"Pass {length}: join and prune",
            f"Joining {counted(len(before), 'frequent pattern')} gives {counted(n, 'candidate')}. "
            f"Pruning removes {len(pruned):,} with an infrequent {which}.",
            ("pruned", "infrequent"),
            _pruned_rows(pruned[:MOST_ROWS], before, contiguous, vocabulary),
            n_rows=len(pruned),
            candidates=n,
            pruned=len(pruned),
        )
    if len(survivors):
        outcomes = (
            "frequent" if count >= done.min_count else "eliminated" for count in done.counts
        )
        texts = (_text(steps, vocabulary) for steps in survivors)
        trace.add(
            f"Pass {length}: count and eliminate",
            f"Frequent: {n_frequent:,} of {counted(len(survivors), 'candidate')}.",
            ("candidate", "count", "outcome"),
            zip(texts, map(int, done.counts), outcomes, strict=True),
            n_rows=len(survivors),
            counted=len(survivors),
            frequent=n_frequent,
        )


def _pruned_rows(
    pruned: Array, frequent: Array, contiguous: bool, vocabulary: Vocabulary
) -> Iterator[tuple[str, str]]:
    positions = range(pruned.shape[1])
    failed = [gsp.is_ruled_out(pruned, position, frequent, contiguous) for position in positions]
    shorter = [gsp.without(pruned, position) for position in positions]
    for row, steps in enumerate(pruned):
        missing = {_text(shorter[at][row], vocabulary) for at in positions if failed[at][row]}
        yield _text(steps, vocabulary), " ".join(sorted(missing))


def add_growth(trace: Trace, tree: PatternStore, vocabulary: Vocabulary) -> None:
    """Record the patterns that each prefix grew into, in the order that the search took."""
    offsets, children = grouped(tree.parents + 1, len(tree.parents) + 1)
    prefixes = np.flatnonzero(np.diff(offsets)) - 1
    for node in prefixes[:MOST_STEPS]:
        grown = children[offsets[node + 1] : offsets[node + 2]]
        title = "Frequent items"
        if node != ROOT:
            title = f"Grow {_text(row_steps(tree.select(np.array([node])))[0], vocabulary)}"
        rows = _rows(tree._replace(rows=grown), vocabulary)
        trace.add(title, "", ("pattern", "count"), rows, len(grown))
    trace.steps_left_out += len(prefixes[MOST_STEPS:])


def add_conclusion(trace: Trace, store: PatternStore, vocabulary: Vocabulary, kind: str) -> None:
    found = counted(store.n_rows, f"{'frequent' if kind == 'all' else kind} pattern")
    rows = _rows(store, vocabulary)
    trace.add("Result", f"{found}.", ("pattern", "count"), rows, store.n_rows, always=True)


def _rows(store: PatternStore, vocabulary: Vocabulary) -> list[tuple[str, int]]:
    shown = store.select(slice(MOST_ROWS))
    texts = [_text(steps, vocabulary) for steps in row_steps(shown)]
    return list(zip(texts, shown.row_counts().tolist(), strict=True))
