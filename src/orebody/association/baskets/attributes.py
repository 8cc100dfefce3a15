"""The columns of an ordinary table as items: `sex=F`, `age=[30, 40)`.

With merged intervals (Srikant and Agrawal, 1996) a row holds an item for every run of adjacent bins
around its value, short of the whole range, so a pattern that straddles an edge is still found.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.checks import one_of, whole_number
from orebody._base.errors import InputError
from orebody._base.parallel.memory import require_memory
from orebody._base.parallel.threads import Job
from orebody._base.text import counted, listed
from orebody.patterns.vocabulary import Vocabulary
from orebody.tables.encoding.categories import UNSEEN, match_labels, match_text
from orebody.tables.encoding.discretize import BINNINGS, MOST_BINS, Bins, given_bins, learn_bins
from orebody.tables.encoding.roles import mixed_notes, unusable_role
from orebody.tables.source import Source
from orebody.tables.types.column_format import ColumnFormat

BinsArgument: TypeAlias = int | Mapping[str, int | Sequence[float]]

DEFAULT_BINS = 4
MOST_MERGED_BINS = 50
ALL_DIFFERENT = "nearly every value is different"

_FEW_VALUES = 50
_CELL_COST = 30


class Reading(NamedTuple):
    """How cells become items: the arguments of `Transactions.from_table`."""

    bins: BinsArgument
    binning: str
    merge_intervals: bool
    exact_text: bool


@dataclass(frozen=True)
class Attribute:
    """One column's way to items. Its *levels* are its categories or its bins."""

    name: str
    format: ColumnFormat
    categories: Sequence[str] = ()
    exact: bool = False
    bins: Bins | None = None
    merged: bool = False

    def runs(self) -> list[tuple[int, int]]:
        """The first and last level of each item."""
        n = len(self.categories if self.bins is None else self.bins)
        widths = range(max(1, n - 1) if self.merged else 1)
        return [(first, first + width) for width in widths for first in range(n - width)]

    def labels(self) -> list[str]:
        if self.bins is None:
            return [f"{self.name}={category}" for category in self.categories]
        return [f"{self.name}={self.bins.label(*run)}" for run in self.runs()]

    def levels(self, source: Source) -> tuple[Array, list[str]]:
        """Each row's level in another table, negative for none, and notes on unfamiliar values."""
        column = source.column(self.name, self.format)
        if self.bins is None:
            levels = match_labels(column, self.categories, self.exact)
            strange, beyond = levels == UNSEEN, 0
        else:
            numbers = _numbers(source, column)
            levels = self.bins.assign(numbers)
            strange = (levels < 0) & ~np.isnan(numbers)
            outside = (numbers < self.bins.lows[0]) | (numbers > self.bins.highs[-1])
            beyond = int((outside & ~strange).sum())
        notes = []
        if strange.any():
            values = listed(map(repr, column.filter(strange).unique(maintain_order=True)[:6]), 5)
            rows = counted(int(strange.sum()), "row")
            notes.append(
                f"In {self.name!r}, {rows} gave no item, for a value not seen before: {values}."
            )
        if beyond:
            rows = counted(beyond, "row")
            notes.append(f"In {self.name!r}, {rows} lay beyond the bins and joined the nearest.")
        return levels, notes

    def codes_by_level(self, vocabulary: Vocabulary) -> Array:
        """A row of item codes for each level, padded with -1, and a last row for no level."""
        runs = self.runs()
        held: list[list[int]] = [[] for _ in range(max(last for _, last in runs) + 2)]
        for (first, last), label in zip(runs, self.labels(), strict=True):
            if (code := vocabulary.code(label)) is not None:
                for level in range(first, last + 1):
                    held[level].append(code)
        width = max(map(len, held))
        return np.array([sorted(codes) + [-1] * (width - len(codes)) for codes in held], np.int32)

    def state(self) -> dict[str, Any]:
        bins = None if self.bins is None else self.bins.state()
        return {**vars(self), "format": self.format.to_json(), "bins": bins}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        bins = None if state["bins"] is None else Bins.from_state(state["bins"])
        name, categories = state["name"], list(state["categories"])
        most = MOST_MERGED_BINS if state["merged"] else MOST_BINS + 2
        sized = bool(categories) and not state["merged"] if bins is None else 0 < len(bins) <= most
        if not sized or not all(isinstance(text, str) for text in (name, *categories)):
            raise ValueError("a saved column is misshapen")
        format = ColumnFormat.from_json(state["format"])
        return cls(name, format, categories, bool(state["exact"]), bins, bool(state["merged"]))


@dataclass
class TableItems:
    """A table's attributes, each row's level in each, and what to tell the user."""

    n_rows: int
    attributes: list[Attribute] = field(default_factory=list)
    levels: list[Array] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def vocabulary(self) -> Vocabulary:
        """The items that occur."""
        labels = []
        for attribute, levels in zip(self.attributes, self.levels, strict=True):
            runs = attribute.runs()
            below = np.cumsum(np.bincount(levels[levels >= 0] + 1, minlength=len(runs) + 1))
            occurs = (below[last + 1] > below[first] for first, last in runs)
            labels += [label for label, ok in zip(attribute.labels(), occurs, strict=True) if ok]
        column = pl.Series(labels, dtype=pl.String).sort()
        if len(twice := column.filter(column.is_duplicated())):
            raise InputError(f"Two columns both give the item {twice[0]!r}; rename one of them.")
        return Vocabulary(column, loose=not any(a.exact for a in self.attributes))

    def baskets(self, vocabulary: Vocabulary) -> tuple[Array, Array]:
        """The offsets and item codes of a basket for each row."""
        tables = [attribute.codes_by_level(vocabulary) for attribute in self.attributes]
        width = sum(table.shape[1] for table in tables)
        require_memory(9 * self.n_rows * width, "Making items", "Use fewer columns or bins.")
        cells, start = np.empty((self.n_rows, width), np.int32), 0
        # In order of their codes, the baskets need no sorting.
        pairs = sorted(zip(tables, self.levels, strict=True), key=lambda p: p[0].max(initial=0))
        for table, levels in pairs:
            cells[:, start : start + table.shape[1]] = table.take(np.maximum(levels, -1), axis=0)
            start += table.shape[1]
        present = cells >= 0
        return np.append(0, np.cumsum(present.sum(axis=1))), cells[present]


class Candidate(NamedTuple):
    """A column that may give items. One that the caller named is never judged unfit."""

    name: str
    bins: Any
    is_named: bool
    is_binned: bool  # By the caller, so that even text is read as numbers.

    def values(self, source: Source) -> pl.Series:
        """The column, as Float64 if it is to be cut into bins."""
        column = source.as_numbers(self.name) if self.is_binned else source.column(self.name)
        is_numeric = column.dtype.is_numeric()
        return pl.Series(self.name, _numbers(source, column)) if is_numeric else column

    def unfit(self, source: Source) -> str | None:
        """Why the column gives no items worth having, as far as its kind shows."""
        role = unusable_role(source, source.column(self.name), self.is_named)
        return role and role.reason

    def left_out(self, reason: str) -> TableItems:
        return TableItems(0, notes=[f"Left out {self.name!r}: {reason}."])

    def learn(
        self, values: pl.Series, format: ColumnFormat, how: Reading, repeats: Array | None = None
    ) -> TableItems:
        """The attribute, and a level for each of `values`, which may stand for `repeats` rows."""
        if values.dtype.is_numeric():
            numbers, format = values.to_numpy(), replace(format, type="number")
            bins = _bins(self, numbers, how, repeats)
            attribute = Attribute(self.name, format, bins=bins, merged=bool(how.merge_intervals))
            return TableItems(len(values), [attribute], [bins.assign(numbers)])
        if not self.is_named and (reason := _too_varied(values, repeats)):
            return self.left_out(reason)
        matched = match_text(values, how.exact_text, repeats)
        attribute = Attribute(self.name, format, matched.labels, matched.exact)
        notes = matched.notes + mixed_notes(self.name, matched.labels)
        return TableItems(len(values), [attribute], [matched.codes], notes)


def candidates(source: Source, reading: Reading, columns: Any, exclude: Any) -> list[Candidate]:
    one_of("binning", reading.binning, BINNINGS)
    default, by_column = _bins_by_column(source, reading.bins)
    named = source.resolve_all(columns)
    excluded = set(source.resolve_all(exclude))
    insisted = {*named, *by_column}
    return [
        Candidate(name, by_column.get(name, default), name in insisted, name in by_column)
        for name in (named or source.names)
        if name not in excluded
    ]


def learn_attributes(
    source: Source, reading: Reading, columns: Any, exclude: Any, n_jobs: int | None
) -> TableItems:
    """Decide each column's items."""

    def learn(column: Candidate) -> TableItems:
        if reason := column.unfit(source):
            return column.left_out(reason)
        return column.learn(column.values(source), source.format(column.name), reading)

    chosen = candidates(source, reading, columns, exclude)
    source.columns([column.name for column in chosen], n_jobs=n_jobs)
    with Job("Making items", n_jobs) as job:
        learnt = job.map(learn, chosen, cost=_CELL_COST * source.height * len(chosen))
    return side_by_side(learnt, source.height, source.notes)


def side_by_side(columns: list[TableItems], n_rows: int, notes: list[str]) -> TableItems:
    found = TableItems(n_rows, notes=notes)
    for column in columns:
        found.notes += column.notes
        if column.attributes and column.attributes[0].runs():
            found.attributes += column.attributes
            found.levels += column.levels
    if n_rows and not found.attributes:
        raise InputError(" ".join(["No column gives any item.", *found.notes]))
    return found


def read_attributes(source: Source, attributes: Sequence[Attribute]) -> TableItems:
    """Another table, cut as the first one was."""
    found = TableItems(source.height, list(attributes))
    for attribute in attributes:
        levels, notes = attribute.levels(source)
        found.levels.append(levels)
        found.notes += notes
    found.notes[:0] = source.notes
    return found


def columns_of_items(attributes: Sequence[Attribute], vocabulary: Vocabulary) -> Array:
    """For each item, the number of the attribute that it comes from."""
    column_of = {label: n for n, one in enumerate(attributes) for label in one.labels()}
    return np.array([column_of[str(item)] for item in vocabulary.items], np.int32)


def _numbers(source: Source, column: pl.Series) -> Array:
    """By way of text, a float32 0.7 stays 0.7, and so on the right side of an edge at 0.7."""
    cells = source.cells(column.name) if source.stored else column
    exact = cells.cast(pl.String) if cells.dtype == pl.Float32 else column
    return exact.cast(pl.Float64).to_numpy()


def _bins_by_column(source: Source, bins: BinsArgument) -> tuple[int, dict[str, Any]]:
    if isinstance(bins, Mapping):
        return DEFAULT_BINS, {source.resolve(name): value for name, value in bins.items()}
    if not np.isscalar(bins):
        raise InputError(f"bins={bins!r} names no column; write it as {{'age': {bins!r}}}.")
    return whole_number("bins", bins), {}


def _bins(column: Candidate, numbers: Array, reading: Reading, repeats: Array | None) -> Bins:
    name, wanted = column.name, column.bins
    if not np.isscalar(wanted):
        bins = given_bins(numbers, wanted, name)
    elif (n_bins := whole_number("bins", wanted)) > MOST_BINS:
        raise InputError(f"bins={n_bins} is more than the {MOST_BINS:,} that a column may have.")
    else:
        bins = learn_bins(numbers, n_bins, reading.binning, repeats)
    if reading.merge_intervals and len(bins) > MOST_MERGED_BINS:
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
    return ALL_DIFFERENT if distinct >= 0.9 * present else None
