"""Wording that messages, notes and tables share."""

import difflib
import math
import re
from collections.abc import Iterable

# Control characters and direction overrides would let data redraw a terminal.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """`text` with control characters, other than tab and newline, spelt out as escapes."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def counted(n: int, noun: str, plural: str | None = None) -> str:
    """`1 row`, `1,200 rows`."""
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


def listed(values: Iterable[object], most: int = 8, joiner: str = "and") -> str:
    """`a, b and c`; past `most` values, `a, b and 7 more`."""
    words = [str(value) for value in values]
    if len(words) > most:
        words[most:] = [f"{len(words) - most:,} more"]
    if len(words) < 2:
        return "".join(words)
    return f"{', '.join(words[:-1])} {joiner} {words[-1]}"


def suggestion(name: str, choices: Iterable[str]) -> str:
    """` Did you mean 'x'?` when a choice is close to `name`, otherwise nothing."""
    by_folded = {choice.casefold(): choice for choice in choices}
    close = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[close[0]]!r}?" if close else ""


def number(value: float, digits: int = 4) -> str:
    """`value` for people: `digits` significant digits, whole parts in full, thousands marked."""
    if not math.isfinite(value):
        return str(value)
    if 10 ** (digits - 1) <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value + 0.0:,.{digits}g}"


def percent(share: float) -> str:
    """A share as a percentage that never rounds to 0% or 100% unless it is."""
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{number(100 * share, 3)}%"


def byte_size(n: float) -> str:
    """`512 B`, `1.5 GB`."""
    for unit in ("B", "kB", "MB", "GB"):
        if n < 1000:
            return f"{number(n, 3)} {unit}"
        n /= 1000
    return f"{number(n, 3)} TB"


def shortened(text: str, most: int) -> str:
    """`text` on one line of at most `most` characters."""
    line = " ".join(text.split())
    return line if len(line) <= most else line[: most - 1] + "…"
