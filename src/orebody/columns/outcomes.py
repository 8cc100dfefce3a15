"""Which value of a yes/no target is the event."""

from collections.abc import Sequence

from orebody._base.errors import InputError
from orebody._base.text import listed

_YES = ("1", "true", "yes")


def find_positive(name: str, labels: Sequence[str], counts: Sequence[int], positive: object) -> int:
    """The event's place among a column's labels: by default 1, True or yes, or else the rarer."""
    spellings = [label.strip().casefold() for label in labels]
    if positive is None:
        by_count = sorted(range(len(labels)), key=lambda place: (counts[place], -place))
        return next((spellings.index(yes) for yes in _YES if yes in spellings), by_count[0])
    if str(positive) in labels:
        return labels.index(str(positive))
    for place, spelling in enumerate(spellings):
        if _canonical(spelling) == _canonical(str(positive).strip().casefold()):
            return place
    values = listed(map(repr, labels))
    raise InputError(f"positive={positive!r} is not a value of {name!r}, which holds {values}.")


def _canonical(spelling: str) -> str:
    return {"true": "1", "false": "0"}.get(spelling, spelling.removesuffix(".0"))
