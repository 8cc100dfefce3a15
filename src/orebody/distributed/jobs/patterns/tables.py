"""Tables in parts with a basket in each row: one-hot tables, and ordinary ones.

An ordinary table's categories and bins come from each column's distinct values and their counts,
which add up over parts, so they are those of the whole table.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from orebody._base.errors import LimitError
from orebody._base.parallel.memory import memory_budget
from orebody._base.parallel.threads import Job
from orebody.association.baskets.attributes import (
    ALL_DIFFERENT,
    Attribute,
    Candidate,
    Reading,
    TableItems,
    candidates,
    read_attributes,
    side_by_side,
)
from orebody.association.baskets.origin import Origin
from orebody.association.baskets.transactions import Transactions
from orebody.distributed.data.arrays import Matrix, MatrixPart
from orebody.distributed.data.part import Part
from orebody.distributed.data.table import PartitionedTable, open_parts
from orebody.distributed.jobs.patterns.baskets import BasketParts, tidy_baskets
from orebody.patterns.parts.lists import Lists
from orebody.patterns.parts.workers import in_waves
from orebody.patterns.vocabulary import Vocabulary

_LEAST_VALUES = 200_000  # Of one column, whatever the budget.
_BYTES_A_VALUE = 200


def baskets_of_flags(data: Any, items: Any, id_column: str | None) -> BasketParts:
    """`Transactions.from_onehot` for a table or a matrix in parts."""
    if hasattr(data, "dtype"):
        matrix = Matrix(data, Job("Reading baskets"))
        few = Transactions.from_onehot(
            np.ones((1, matrix.shape[1])), items=items, transaction=id_column
        )
        return tidy_baskets(matrix.parts.map(_of_matrix, items), few.vocabulary, [], few.origin)
    table = open_parts(data)
    few = Transactions.from_onehot(table.outline, items=items, transaction=id_column)
    parts = table.parts.map(_of_flags, items, id_column)
    if few.ids is not None:
        parts = parts.keep()
        is_text = not all(parts.collect(_has_integer_ids))
        parts = parts.map(_with_text_ids) if is_text else parts
    return tidy_baskets(parts, few.vocabulary, few.notes, few.origin)


def _of_matrix(rows: MatrixPart, items: Any) -> Lists:
    baskets = Transactions.from_onehot(rows.x, items=items)
    return Lists(baskets.offsets, baskets.codes)


def _of_flags(part: Part, items: Any, id_column: str | None) -> Lists:
    baskets = Transactions.from_onehot(part, items=items, transaction=id_column)
    firsts = None if baskets.ids is None else part.first_row + np.arange(part.height)
    return Lists(baskets.offsets, baskets.codes, None, baskets.ids, firsts)


def _has_integer_ids(part: Lists) -> bool:
    return part.ids is not None and part.ids.dtypes[0].is_integer()


def _with_text_ids(part: Lists) -> Lists:
    return part if part.ids is None else part._replace(ids=part.ids.cast(pl.String))


def baskets_of_table(
    data: Any, reading: Reading, columns: Any, exclude: Any, n_jobs: int | None
) -> BasketParts:
    """`Transactions.from_table` for a table in parts."""
    table = open_parts(data, n_jobs=n_jobs)
    chosen = candidates(table.outline, reading, columns, exclude)
    table.require(column.name for column in chosen)
    reasons = {column.name: column.unfit(table.outline) for column in chosen}
    most = max(_LEAST_VALUES, memory_budget() // (_BYTES_A_VALUE * max(1, len(chosen))))
    tallies = _tallies(table, [column for column in chosen if not reasons[column.name]], most)

    def learn(column: Candidate) -> TableItems:
        if reason := reasons[column.name]:
            return column.left_out(reason)
        if (tally := tallies[column.name]) is None:
            return _with_too_many_values(column, table, most)
        values, format = tally["value"].alias(column.name), table.outline.format(column.name)
        return column.learn(values, format, reading, tally["rows"].to_numpy())

    found = side_by_side(list(map(learn, chosen)), table.height, table.notes)
    vocabulary = found.vocabulary()
    parts = table.parts.map(_of_table, found.attributes, vocabulary)
    origin = Origin("table", attributes=tuple(found.attributes))
    return tidy_baskets(parts, vocabulary, found.notes, origin)


def _with_too_many_values(column: Candidate, table: PartitionedTable, most: int) -> TableItems:
    sample = column.values(table.outline).drop_nulls()
    if sample.dtype.is_numeric():
        way_out = (
            f"Give its bins' edges, as in bins={{{column.name!r}: [0, 10, 50]}}, or exclude it."
        )
    elif column.is_named:
        way_out = "Leave it out."
    else:
        many = f"it holds more than {most:,} different values"
        return column.left_out(ALL_DIFFERENT if sample.is_unique().all() else many)
    raise LimitError(
        f"Column {column.name!r} has more than {most:,} different values, which is too many to "
        f"make items from in parts. {way_out}"
    )


def _tallies(
    table: PartitionedTable, columns: list[Candidate], most: int
) -> dict[str, pl.DataFrame | None]:
    """Each column's distinct values and their `rows`; None if there are more than `most`."""
    totals: list[list[pl.DataFrame | None]] = []
    for wave in in_waves(table.parts, _part_tallies, columns, most):
        totals = [[_merged(own, most) for own in zip(*totals, *wave, strict=True)]]
    return {column.name: tally for column, tally in zip(columns, totals[0], strict=True)}


def _merged(tallies: Sequence[pl.DataFrame | None], most: int) -> pl.DataFrame | None:
    known = [tally for tally in tallies if tally is not None]
    if len(known) < len(tallies):
        return None
    total = pl.concat(known, how="vertical_relaxed").group_by("value").sum().sort("value")
    return total if len(total) <= most else None


def _part_tallies(part: Part, columns: list[Candidate], most: int) -> list[pl.DataFrame | None]:
    values = (_telling(column, part).drop_nulls().alias("value") for column in columns)
    tallies = (own.value_counts(name="rows").cast({"rows": pl.Int64}) for own in values)
    return [tally if len(tally) <= most else None for tally in tallies]


def _telling(column: Candidate, part: Part) -> pl.Series:
    """The values. Given edges, those on an edge and one from each gap between them say all."""
    values = column.values(part)
    if np.isscalar(column.bins) or not values.dtype.is_numeric():
        return values
    try:
        edges = np.sort(np.array(column.bins, np.float64).ravel())
    except (TypeError, ValueError):
        return values.clear()  # Learning the bins says what is wrong with them.
    numbers = values.drop_nans().to_numpy()
    places = np.searchsorted(edges, numbers) + np.searchsorted(edges, numbers, "right")
    return pl.Series(numbers[np.unique(places, return_index=True)[1]])


def _of_table(part: Part, attributes: list[Attribute], vocabulary: Vocabulary) -> Lists:
    return Lists(*read_attributes(part, attributes).baskets(vocabulary))
