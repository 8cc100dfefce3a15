"""Sequential patterns, straight from their definitions.

A sequence is a list of (time, item) pairs, and a pattern is a tuple of frozensets.
"""

import itertools
import math


def matches(sequence, pattern, min_gap=0, max_gap=None, window=0, max_span=None, adjacent=False):
    """Every way to give each element an interval (start, end) of the sequence's times."""
    max_gap, max_span = (math.inf if most is None else most for most in (max_gap, max_span))
    times = sorted({time for time, _ in sequence})
    intervals = [
        (start, end, {item for time, item in sequence if start <= time <= end})
        for start, end in itertools.combinations_with_replacement(times, 2)
        if end - start <= window
    ]

    def extend(chosen):
        if len(chosen) == len(pattern):
            yield chosen
            return
        for start, end, items in intervals:
            if not pattern[len(chosen)] <= items:
                continue
            if chosen and not (start - chosen[-1][1] > min_gap and end - chosen[-1][0] <= max_gap):
                continue
            if chosen and adjacent and any(chosen[-1][1] < time < start for time in times):
                continue
            if end - (chosen[0][0] if chosen else start) <= max_span:
                yield from extend([*chosen, (start, end)])

    return extend([])


def holders(sequences, pattern, **timing):
    return [row for row, events in enumerate(sequences) if any(matches(events, pattern, **timing))]


def frequent(sequences, min_count, **timing):
    """Every frequent pattern. Dropping a pattern's last item never lowers its count."""
    items = sorted({item for events in sequences for _, item in events})
    found, waiting = {}, [(frozenset([item]),) for item in items]
    while waiting:
        pattern = waiting.pop()
        if (count := len(holders(sequences, pattern, **timing))) >= min_count:
            found[pattern] = count
            for item in items:
                waiting.append((*pattern, frozenset([item])))
                if item > max(pattern[-1]):
                    waiting.append((*pattern[:-1], pattern[-1] | {item}))
    return found


def subsequences(pattern, contiguous):
    """Every proper subsequence, by deleting one item at a time."""
    found, waiting = set(), [pattern]
    while waiting:
        longer = waiting.pop()
        for index, element in enumerate(longer):
            if contiguous and len(element) == 1 and 0 < index < len(longer) - 1:
                continue
            for item in element:
                rest = [element - {item}] if len(element) > 1 else []
                shorter = (*longer[:index], *rest, *longer[index + 1 :])
                if shorter and shorter not in found:
                    found.add(shorter)
                    waiting.append(shorter)
    return found


def condensed(found, kind, contiguous):
    """The closed or maximal patterns among `found`, or all of them."""
    beaten = {
        shorter
        for pattern, count in found.items()
        if kind != "all"
        for shorter in subsequences(pattern, contiguous)
        if kind == "maximal" or found[shorter] == count
    }
    return {pattern: count for pattern, count in found.items() if pattern not in beaten}


def n_items(pattern):
    return sum(map(len, pattern))
