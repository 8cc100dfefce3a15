"""For jobs that explain a target: its numbers or its event, and the columns that may be inputs."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.text import listed
from orebody.tables.cells import as_floats, require_workable_size
from orebody.tables.source import Source

_YES = ("1", "true", "yes")


def input_names(
    source: Source, target: str, columns: Iterable[str] | None, exclude: Iterable[str] | None
) -> list[str]:
    """The `columns`, or else all but the target, less those to `exclude`."""
    excluded = {target, *source.resolve_all(exclude)}
    names = source.names if columns is None else source.resolve_all(columns)
    if columns is not None and target in names:
        raise InputError(f"{target!r} is the target, so it cannot also be one of the columns.")
    return [name for name in names if name not in excluded]


def read_quantities(source: Source, name: str) -> Array:
    """A column that must hold quantities, with NaN where it is missing."""
    cells = source.column(name)
    is_quantity = cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Duration)
    return as_floats(cells if is_quantity else source.as_numbers(name))


def require_workable(source: Source, name: str, values: Array) -> None:
    """Refuse a column whose squares cannot be added up. Its extremes will do for `values`."""
    if np.isinf(values).any():
        place = source.place(int(np.isinf(read_quantities(source, name)).argmax()))
        raise InputError(
            f"{name!r} is infinite at {place}. "
            "Correct the value, or empty the cell to leave its row out."
        )
    require_workable_size(values, name)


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
