"""Learning the items of an ordinary table: its categories, and bins for its numbers.

In parts they come from each column's distinct values and their counts, which add up over the parts,
so they are those of the whole table.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.checks import one_of, whole_number
from orebody._base.errors import InputError, LimitError
from orebody._base.parallel.memory import memory_budget
from orebody._base.parallel.partitions import Partitions
from orebody._base.parallel.threads import Job
from orebody.association.baskets.attributes import (
    MOST_MERGED_BINS,
    BasketAttribute,
    TableItems,
    exact_numbers,
    read_attributes,
)
from orebody.association.baskets.origin import Origin
from orebody.columns.categories import match_text
from orebody.columns.discretize import BINNINGS, MOST_BINS, Bins, given_bins, learn_bins
from orebody.columns.roles import mixed_notes, unusable_role
from orebody.distributed.data.inputs import InputTable, WholeTable
from orebody.patterns.parts.lists import Lists, one_part
from orebody.patterns.parts.workers import in_waves
from orebody.patterns.vocabulary import Vocabulary
from orebody.tables.source import Source
from orebody.tables.types.column_format import ColumnFormat

BinsArgument: TypeAlias = int | Mapping[str, int | Sequence[float]]

DEFAULT_BINS = 4

_ALL_DIFFERENT = "nearly every value is different"
_FEW_VALUES = 50
_CELL_COST = 30
_LEAST_VALUES = 200_000  # Of one column in parts, whatever the budget.
_BYTES_A_VALUE = 200


class ItemOptions(NamedTuple):
    """How cells become items: the arguments of `Transactions.from_table`."""

    bins: BinsArgument
    binning: str
    merge_intervals: bool
    exact_text: bool
    columns: Sequence[str] | None
    exclude: Sequence[str] | None


class _ItemColumn(NamedTuple):
    """A column that may give items. One that the caller named is never judged unfit."""

    name: str
    bins: Any
    is_named: bool
    is_binned: bool  # By the caller, so that even text is read as numbers.

    def values(self, source: Source) -> pl.Series:
        """The column, as Float64 if it is to be cut into bins."""
        column = source.as_numbers(self.name) if self.is_binned else source.column(self.name)
        is_numeric = column.dtype.is_numeric()
        return pl.Series(self.name, exact_numbers(source, column)) if is_numeric else column

    def unfit(self, source: Source) -> str | None:
        """Why the column gives no items worth having, as far as its kind shows."""
        role = unusable_role(source, source.column(self.name), self.is_named)
        return role and role.reason

    def left_out(self, reason: str) -> TableItems:
        return TableItems(0, notes=[f"Left out {self.name!r}: {reason}."])

    def learn(
        self,
        values: pl.Series,
        format: ColumnFormat,
        options: ItemOptions,
        repeats: Array | None = None,
    ) -> TableItems:
        """The attribute, and a level for each of `values`, which may stand for `repeats` rows."""
        if values.dtype.is_numeric():
            numbers, format = values.to_numpy(), replace(format, type="number")
            bins = _bins(self, numbers, options, repeats)
            attribute = BasketAttribute(self.name, format, bins, bool(options.merge_intervals))
            return TableItems(len(values), [attribute], [bins.assign(numbers)])
        if not self.is_named and (reason := _too_varied(values, repeats)):
            return self.left_out(reason)
        matched = match_text(values, options.exact_text, repeats)
        attribute = BasketAttribute(
            self.name, format, levels=matched.labels, exact_text=matched.exact
        )
        notes = matched.notes + mixed_notes(self.name, matched.labels)
        return TableItems(len(values), [attribute], [matched.codes], notes)


def _candidates(source: Source, options: ItemOptions) -> list[_ItemColumn]:
    one_of("binning", options.binning, BINNINGS)
    default, by_column = _bins_by_column(source, options.bins)
    named = source.resolve_all(options.columns)
    excluded = set(source.resolve_all(options.exclude))
    insisted = {*named, *by_column}
    return [
        _ItemColumn(name, by_column.get(name, default), name in insisted, name in by_column)
        for name in (named or source.names)
        if name not in excluded
    ]


def table_baskets(
    table: InputTable, options: ItemOptions, n_jobs: int | None
) -> tuple[Partitions[Lists], Vocabulary, list[str], Origin]:
    """A basket for each row."""
    source, is_whole = table.outline, isinstance(table, WholeTable)
    chosen = _candidates(source, options)
    table.require(column.name for column in chosen)
    most = max(_LEAST_VALUES, memory_budget() // (_BYTES_A_VALUE * max(1, len(chosen))))
    tallies = {} if is_whole else _tallies(table, [c for c in chosen if not c.unfit(source)], most)

    def learn(column: _ItemColumn) -> TableItems:
        if reason := column.unfit(source):
            return column.left_out(reason)
        format = source.format(column.name)
        if is_whole:
            return column.learn(column.values(source), format, options)
        if (tally := tallies[column.name]) is None:
            return _with_too_many_values(column, source, most)
        values = tally["value"].alias(column.name)
        return column.learn(values, format, options, tally["rows"].to_numpy())

    with Job("Making items", n_jobs) as job:
        learnt = job.map(learn, chosen, cost=_CELL_COST * source.height * len(chosen))
    found = _side_by_side(learnt, table.height, table.notes)
    vocabulary = found.vocabulary()
    if is_whole:
        parts = one_part(Lists(*found.baskets(vocabulary)))
    else:
        parts = table.parts.map(read_attributes, found.attributes, vocabulary).map(itemgetter(0))
    return parts, vocabulary, found.notes, Origin("table", attributes=tuple(found.attributes))


def _side_by_side(columns: list[TableItems], n_rows: int, notes: list[str]) -> TableItems:
    found = TableItems(n_rows, notes=notes)
    for column in columns:
        found.notes += column.notes
        if column.attributes and column.attributes[0].runs():
            found.attributes += column.attributes
            found.levels += column.levels
    if n_rows and not found.attributes:
        raise InputError(" ".join(["No column gives any item.", *found.notes]))
    return found


def _bins_by_column(source: Source, bins: BinsArgument) -> tuple[int, dict[str, Any]]:
    if isinstance(bins, Mapping):
        return DEFAULT_BINS, {source.resolve(name): value for name, value in bins.items()}
    if not np.isscalar(bins):
        raise InputError(f"bins={bins!r} names no column; write it as {{'age': {bins!r}}}.")
    return whole_number("bins", bins), {}


def _bins(column: _ItemColumn, numbers: Array, options: ItemOptions, repeats: Array | None) -> Bins:
    name, wanted = column.name, column.bins
    if not np.isscalar(wanted):
        bins = given_bins(numbers, wanted, name)
    elif (n_bins := whole_number("bins", wanted)) > MOST_BINS:
        raise InputError(f"bins={n_bins} is more than the {MOST_BINS:,} that a column may have.")
    else:
        bins = learn_bins(numbers, n_bins, options.binning, repeats)
    if options.merge_intervals and len(bins) > MOST_MERGED_BINS:
        raise InputError(
            f"Merging the {len(bins)} bins of {name!r} would give thousands of items; "
            f"use at most {MOST_MERGED_BINS}."
        )
    return bins


def _too_varied(values: pl.Series, repeats: Array | None) -> str | None:
    """Why text or times are no categories, or None."""
    if (distinct := values.n_unique() - values.has_nulls()) <= _FEW_VALUES:
        return None
    if values.dtype.is_temporal():
        return f"it holds {distinct:,} different times; make a column of months or weekdays from it"
    present = values.count() if repeats is None else repeats.sum()
    return _ALL_DIFFERENT if distinct >= 0.9 * present else None


def _with_too_many_values(column: _ItemColumn, source: Source, most: int) -> TableItems:
    sample = column.values(source).drop_nulls()
    if sample.dtype.is_numeric():
        way_out = (
            f"Give its bins' edges, as in bins={{{column.name!r}: [0, 10, 50]}}, or exclude it."
        )
    elif column.is_named:
        way_out = "Leave it out."
    else:
        many = f"it holds more than {most:,} different values"
        return column.left_out(_ALL_DIFFERENT if sample.is_unique().all() else many)
    raise LimitError(
        f"Column {column.name!r} has more than {most:,} different values, which is too many to "
        f"make items from in parts. {way_out}"
    )


def _tallies(
    table: InputTable, columns: list[_ItemColumn], most: int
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


def _part_tallies(part: Source, columns: list[_ItemColumn], most: int) -> list[pl.DataFrame | None]:
    values = (
        _distinguishing_values(column, part).drop_nulls().alias("value") for column in columns
    )
    tallies = (own.value_counts(name="rows").cast({"rows": pl.Int64}) for own in values)
    return [tally if len(tally) <= most else None for tally in tallies]


def _distinguishing_values(column: _ItemColumn, part: Source) -> pl.Series:
    """The values. Given edges, those on an edge and one from between each two say all."""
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
