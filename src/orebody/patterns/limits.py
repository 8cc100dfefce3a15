"""The limit on a search's results, and thresholds chosen from the data to suit a reader."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from orebody._base.arrays import Array
from orebody._base.checks import whole_number
from orebody._base.errors import LimitError
from orebody._base.text import counted, percent

MAX_RESULTS = 50_000_000
READABLE = 500  # Patterns of several items that an automatic support aims for.

MOST_NODES = 2**31 - 2**24  # A store numbers its nodes in int32.
_TRIAL_RESULTS = 100_000

# Mines at a min count and a result limit, and gives the counts of the patterns that matter.
# Past the limit it raises `TooManyResults`.
Trial: TypeAlias = Callable[[int, int], Array]


class TooManyResults(LimitError):
    """A search passed its result limit."""


def result_limit(max_results: int | None) -> int:
    """`max_results`, checked; None allows as many as a store can hold."""
    if max_results is None:
        return MOST_NODES
    return min(whole_number("max_results", max_results), MOST_NODES)


def too_many(limit: int, noun: str, min_count: int, ways_out: str = "") -> TooManyResults:
    """The error for more than `limit` of `noun`; `ways_out` adds to the ones that always apply."""
    more = f"{ways_out}, " if ways_out else ""
    return TooManyResults(
        f"There are more than {counted(limit, noun)} with a count of at least {min_count:,}. "
        f"Raise min_support or min_count, set max_len, {more}or raise max_results."
    )


def trial_limit(wanted: int) -> int:
    """The result limit for a trial in search of `wanted` patterns."""
    return result_limit(max(_TRIAL_RESULTS, 8 * wanted))


def is_modest(trial: Trial, count: int, wanted: int) -> bool:
    """Whether `count` stays within the trial limit; ties can add millions of patterns at once."""
    try:
        trial(count, trial_limit(wanted))
    except TooManyResults:
        return False
    return True


def count_giving(wanted: int, trial: Trial, highest: int, lowest: int = 1) -> int:
    """The greatest min count that gives `wanted` patterns, or `lowest` if none from there up does.

    `highest` is a count that no pattern exceeds. Trials are cut off at a few times `wanted`
    results, so the search stays quick even where a step down would give billions.
    """
    limit = trial_limit(wanted)
    too_few, too_low = max(highest, lowest) + 1, lowest - 1
    while too_few - too_low > 1:
        overshot = too_low >= lowest
        count = (too_few + too_low) // 2 if overshot else max(lowest, too_few // 3)
        try:
            counts = trial(count, limit)
        except TooManyResults:
            too_low = count
            continue
        if len(counts) >= wanted:
            return int(np.partition(counts, -wanted)[-wanted])
        too_few = count
    return max(too_low, lowest)


def least_trusted_count(n: int, highest: int) -> int:
    """The least count to choose for `n` baskets or sequences, where no pattern exceeds `highest`.

    Rare patterns are mostly chance, and larger data holds more of them, so it is a cube root.
    """
    return max(math.ceil(math.cbrt(highest - 0.5)), 2 if n > 1 else 1)


def automatic_count(
    trial: Trial, n: int, highest: int, unit: str = "basket", wanted: int = READABLE
) -> tuple[int, str]:
    """A min count for `n` baskets or sequences that gives about `wanted` patterns, and a note."""
    lowest = least_trusted_count(n, highest)
    count = count_giving(wanted, trial, highest, lowest)
    if count < highest and not is_modest(trial, count, wanted):
        count += 1
    chosen = f"{percent(min(1, count / max(n, 1)))} ({counted(count, unit)}) was chosen"
    if count == lowest:
        return count, f"No support was given, so {chosen}: rarer patterns are mostly chance."
    return count, f"No support was given, so {chosen} to give a readable number of patterns."
