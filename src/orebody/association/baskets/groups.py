"""Splitting baskets into two groups, such as stores or months, by a column of their ids."""

import re
from collections.abc import Sequence
from typing import Any

import polars as pl

from orebody._base.errors import InputError
from orebody._base.text import counted, listed
from orebody.association.baskets.transactions import Transactions
from orebody.distributed.data.inputs import open_input
from orebody.patterns.parts.lists import Lists
from orebody.patterns.parts.shuffle import join_runs
from orebody.patterns.rows import label_column
from orebody.tables.cells import as_text

_PERIOD = re.compile(r"\d{4}(-\d\d){0,2}")


def with_group_column(data: Transactions, table: Any, column: str) -> Transactions:
    """The baskets of `table`'s rows, with `column` as their id."""
    parts = data.lists.parts.map_each(
        _with_ids, open_input(table).parts.collect(label_column, column)
    )
    return Transactions.from_parts(parts, data.vocabulary, data.notes, data.origin, data.file)


def two_groups(
    data: Transactions, column: str, values: Sequence[str], is_id: bool
) -> dict[str, Transactions]:
    """The baskets for each of two `values`, which a column of just two values need not be given.

    A year, month or day, as in 2024-03, stands for the times within it. Unless the column `is_id`,
    it only divided the baskets, and the pieces that fall in one group are joined again.
    """
    own_names = data.lists.parts.only([0]).collect(_id_columns)[0]
    column = next((n for n in own_names if n.lower() == column.lower()), own_names[-1])
    counts = pl.concat(data.lists.parts.collect(_value_counts, column)).group_by(column).sum()
    known = counts.sort("count", column, descending=[True, False])[column]
    values = values or (known.sort().to_list() if len(known) == 2 else [])
    if len(set(values)) != 2:
        raise InputError(
            f"{column!r} has {counted(len(known), 'value')}; name the two to compare, as in "
            f"--compare '{column}={','.join(known[:2])}'. The commonest are {listed(known[:8])}."
        )
    groups = {}
    for value in values:
        own = known.filter(known.str.to_lowercase() == value.lower())
        if own.is_empty() and _PERIOD.fullmatch(value):
            own = known.filter(known.str.contains(f"^{value}[- ]"))
        if own.is_empty():
            raise InputError(f"No basket has {column}={value}; some have {listed(known[:8])}.")
        parts = data.lists.parts.map(_with_values, column, own)
        if len(own_names) > 1 and not is_id:
            parts = join_runs(parts.map(_without_column, column), data.lists.n_entries)
        group = Transactions.from_parts(parts, data.vocabulary, data.notes, data.origin, data.file)
        group.descriptions, groups[value] = data.descriptions, group
    return groups


def _with_ids(part: Lists, ids: pl.Series) -> Lists:
    return part._replace(ids=ids.to_frame())


def _without_column(part: Lists, column: str) -> Lists:
    return part._replace(ids=pl.DataFrame(part.ids).drop(column))


def _id_columns(part: Lists) -> list[str]:
    return pl.DataFrame(part.ids).columns


def _values(part: Lists, column: str) -> pl.Series:
    assert part.ids is not None
    return as_text(part.ids[column]).str.strip_chars()


def _value_counts(part: Lists, column: str) -> pl.DataFrame:
    return _values(part, column).drop_nulls().value_counts()


def _with_values(part: Lists, column: str, values: pl.Series) -> Lists:
    return part.picked(_values(part, column).is_in(values.implode()).arg_true().to_numpy())
