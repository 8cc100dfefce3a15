"""`subgroups`: from a table and a target to the kinds of row in which the target is highest."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from orebody._base.arrays import Array, Seed
from orebody._base.checks import flag, whole_number
from orebody._base.errors import InputError, LimitError
from orebody._base.parallel.memory import require_memory
from orebody._base.parallel.threads import Job
from orebody._base.text import counted, listed
from orebody.association.subgroups.attributes import (
    Attribute,
    category_attribute,
    numeric_attribute,
)
from orebody.association.subgroups.result import Subgroups, SubgroupTarget
from orebody.association.subgroups.score import MIN_ROWS
from orebody.association.subgroups.selection import find_subgroups, split_rows
from orebody.columns.categories import match_text
from orebody.columns.outcomes import find_positive, input_names, require_workable
from orebody.columns.roles import USED_ROLES, Role, find_role
from orebody.distributed.data.inputs import InputTable, WholeTable, open_input
from orebody.tables.cells import as_floats
from orebody.tables.source import Source

_MOST_CONDITIONS = 8
_CELL_COST = 20  # Nanoseconds.
_BYTES_A_CELL = 40  # As text, as a value and as a code.


def subgroups(
    table: Any,
    target: str,
    positive: object = None,
    max_len: int = 3,
    top_k: int = 10,
    columns: Sequence[str] | str | None = None,
    exclude: Sequence[str] | str | None = None,
    *,
    lowest: bool = False,
    random_state: Seed = 0,
    n_jobs: int | None = None,
) -> Subgroups:
    """Find the kinds of row in which a rate or a mean is highest, such as who churns.

    Parameters
    ----------
    table
        A path or a frame.
    target
        A column of two values, whose rate is compared, or of numbers, whose mean is.
    positive
        The value to take the rate of. By default 1, True or yes, or else the rarer of two.
    max_len
        The most conditions in a subgroup. A range counts as two.
    top_k
        The most subgroups. There are fewer if no more hold up.
    columns
        The columns to form conditions from. By default, all but ids, free text and constants.
    exclude
        Columns not to use.
    lowest
        Find where the target is lowest instead.
    random_state
        Chooses the third of the rows that is held out from the search, to test its findings.
    n_jobs
        Threads to use; by default, every core.
    """
    max_len, top_k = whole_number("max_len", max_len), whole_number("top_k", top_k)
    if max_len > _MOST_CONDITIONS:
        raise LimitError(f"max_len={max_len} is past the limit of {_MOST_CONDITIONS} conditions.")
    table = open_input(table, None, n_jobs)
    source = _every_row(table)
    name, notes = source.resolve(target), list[str]()
    y, rows, event = _read_target(source, name, positive)
    if (n_missing := source.height - len(rows)) > 0:
        notes.append(f"Left out {counted(n_missing, 'row')} in which {name!r} is missing.")
    attributes = _read_attributes(source, name, columns, exclude, notes, n_jobs)
    attributes = [attribute.take(rows) for attribute in attributes] if n_missing else attributes

    sought = y if not flag("lowest", lowest) else ~y if y.dtype == bool else -y
    split = split_rows(sought, random_state)
    found = find_subgroups(attributes, sought, split, max_len, top_k, n_jobs)
    settings: dict[str, Any] = {"target": name, "positive": event, "lowest": lowest or None}
    settings |= {"max_len": max_len, "top_k": top_k, "columns": columns, "exclude": exclude}
    settings["random_state"] = random_state if isinstance(random_state, int) else None
    result = Subgroups(
        found,
        attributes,
        SubgroupTarget(name, event, lowest, y, rows, split[1]),
        {key: value for key, value in settings.items() if value is not None},
        [*dict.fromkeys([*table.notes, *source.notes]), *notes],
    )
    result.write_options = replace(table.outline.write_options, joins_lists=True)
    return result


def _every_row(table: InputTable) -> Source:
    if not isinstance(table, WholeTable):
        size = _BYTES_A_CELL * table.height * len(table.outline.names)
        require_memory(size, "Holding every row for the search", "Pass a sample of the rows.")
    return table.take(np.arange(table.height))


def _read_target(source: Source, name: str, positive: object) -> tuple[Array, Array, str | None]:
    """Its values where it has one, as flags or numbers; those rows; and the value flagged."""
    values = source.column(name)
    if (n := values.count()) < 3 * MIN_ROWS:
        raise InputError(f"{name!r} has {counted(n, 'value')}; subgroups need {3 * MIN_ROWS}.")
    is_number = values.dtype.is_numeric() or values.dtype == pl.Duration
    if is_number and positive is None and values.drop_nulls().n_unique() > 2:
        require_workable(source, name, y := as_floats(values))
        return y[rows := np.flatnonzero(~np.isnan(y))], rows, None

    codes, labels, counts = match_text(values)[:3]
    if len(labels) < 2:
        raise InputError(f"{name!r} has the same value in every row, so no rows stand out.")
    if len(labels) > 2 and positive is None:
        raise InputError(
            f"The target {name!r} holds {listed(map(repr, labels), 5)}. Name the value to take "
            f"the rate of, as in positive={labels[0]!r}, or choose a column of numbers."
        )
    event, rows = find_positive(name, labels, counts.tolist(), positive), np.flatnonzero(codes >= 0)
    return codes[rows] == event, rows, labels[event]


def _read_attributes(
    source: Source, target: str, columns: Any, exclude: Any, notes: list[str], n_jobs: int | None
) -> list[Attribute]:
    insisted, names = columns is not None, input_names(source, target, columns, exclude)

    def read(name: str) -> tuple[Role, Attribute | None]:
        role = find_role(source, values := source.column(name), insisted, exact_text=False)
        if role.categories:
            return role, category_attribute(name, role.categories.codes, role.categories.labels)
        return role, numeric_attribute(values) if role.name in USED_ROLES else None

    with Job("Reading columns", n_jobs) as job:
        found = job.map(read, names, _CELL_COST * len(names) * source.height)
    for name, (role, attribute) in zip(names, found, strict=True):
        notes += role.categories.notes if role.categories else []
        notes += [f"{name!r} was left out: {role.reason}."] * (attribute is None)
    if not (attributes := [attribute for _, attribute in found if attribute is not None]):
        raise InputError(" ".join([f"No column is left that could explain {target!r}.", *notes]))
    return attributes
