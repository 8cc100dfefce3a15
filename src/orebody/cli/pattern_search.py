"""The options that `orebody itemsets` and `orebody sequences` share."""

from dataclasses import dataclass
from typing import Literal

from cyclopts import Group

PATTERNS = Group.create_ordered("Patterns", sort_key=-3)


@dataclass(frozen=True)
class PatternSearch:
    min_support: float | None = None
    """The share of baskets or sequences that must hold a pattern; by default, chosen for you."""
    min_count: int | None = None
    """The same threshold as a number of them."""
    kind: Literal["all", "closed", "maximal"] = "all"
    """Closed patterns have no superpattern with the same count; maximal have no frequent one."""
    min_len: int = 1
    """The fewest items in a pattern."""
    max_len: int | None = None
    """The most items in a pattern."""
    top_k: int | None = None
    """Keep only this many of the commonest patterns."""
    max_results: int = 50_000_000
    """Stop with an error rather than find more patterns than this."""
    has: list[str] | None = None
    """Items that every pattern must hold."""
