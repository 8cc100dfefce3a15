"""GSP's join, pruning and subsequence test on patterns written as lists, for working by hand."""

from collections.abc import Iterable

import numpy as np

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody.patterns.vocabulary import Vocabulary
from orebody.sequential.gsp import search as gsp
from orebody.sequential.patterns import (
    Pattern,
    PatternLike,
    as_pattern,
    as_patterns,
    decoded_pattern,
    steps_of,
)


def gsp_join(first: PatternLike, second: PatternLike) -> list[Pattern]:
    """The candidates that GSP makes from two patterns with the same number of items.

    They join if `first` without its first item is `second` without its last. The list is empty if
    they do not, and has two candidates only for two single items.
    """
    vocabulary, (left, right) = _matrices([first], [second])
    _require_length(right, left.shape[1], "The second pattern")
    return _patterns(gsp.join(left, right), vocabulary)


def gsp_candidates(frequent: Iterable[PatternLike]) -> list[Pattern]:
    """Every candidate that joining gives, from the frequent patterns of one length."""
    vocabulary, (patterns,) = _matrices(frequent)
    patterns = np.unique(patterns, axis=0)
    return _patterns(gsp.join(patterns, patterns), vocabulary)


def gsp_prune(
    candidates: Iterable[PatternLike], frequent: Iterable[PatternLike], contiguous: bool = False
) -> list[Pattern]:
    """The candidates whose subsequences with one item fewer are all in `frequent`.

    Parameters
    ----------
    candidates
        Patterns with the same number of items.
    frequent
        The frequent patterns with one item fewer.
    contiguous
        Look only at contiguous subsequences, as GSP must when `max_gap` is set.
    """
    vocabulary, (longer, shorter) = _matrices(candidates, frequent)
    if not len(longer) or not len(shorter):
        return []
    _require_length(shorter, longer.shape[1] - 1, "Each frequent pattern")
    kept = gsp.prune(longer, range(longer.shape[1]), np.unique(shorter, axis=0), contiguous)
    return _patterns(longer[kept], vocabulary)


def is_contiguous_subsequence(pattern: PatternLike, of: PatternLike) -> bool:
    """Whether `pattern` is a contiguous subsequence of the pattern `of`, or equals it.

    One is reached by repeatedly deleting an item from the first element, the last element, or an
    element with two or more. So its elements are parts of consecutive elements.
    """
    parts, wholes = ([set(element) for element in as_pattern(given)] for given in (pattern, of))
    return any(
        all(part <= whole for part, whole in zip(parts, wholes[start:], strict=False))
        for start in range(len(wholes) - len(parts) + 1)
    )


def _matrices(*groups: Iterable[PatternLike]) -> tuple[Vocabulary, list[Array]]:
    """A matrix of steps for each group of patterns, under one vocabulary."""
    checked = list(map(as_patterns, groups))
    elements = (element for group in checked for pattern in group for element in pattern)
    vocabulary, _ = Vocabulary.of_values([item for element in elements for item in element])
    matrices = []
    for group in checked:
        rows = [steps_of(pattern, vocabulary) or [] for pattern in group]
        lengths = set(map(len, rows)) or {1}
        if len(lengths) > 1:
            raise InputError(
                f"The patterns have from {min(lengths)} to {max(lengths)} items; "
                "a step of GSP takes patterns with the same number."
            )
        matrices.append(np.array(rows, np.int32).reshape(-1, *lengths))
    return vocabulary, matrices


def _require_length(patterns: Array, length: int, name: str) -> None:
    if patterns.shape[1] != length:
        raise InputError(f"{name} must have {length} items, not {patterns.shape[1]}.")


def _patterns(matrix: Array, vocabulary: Vocabulary) -> list[Pattern]:
    return [decoded_pattern(steps, vocabulary) for steps in matrix.tolist()]
