"""What a model needs so that it can check a new table."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.parallel.threads import Job
from orebody._base.text import listed
from orebody.columns.encoding import Encoding
from orebody.distributed.data.inputs import InputTable, open_input
from orebody.tables.source import Source
from orebody.workflow.check.baseline import (
    FIRST_LABEL,
    MISSING,
    Baseline,
    ColumnBaseline,
    ColumnCounts,
    Sampler,
    count_values,
)
from orebody.workflow.check.compare import Comparison, Problem
from orebody.workflow.check.result import Check

# A column is too empty when chance would leave it so less often than this. Its share of missing
# values is taken to be at least a tenth, so that a few incomplete rows can always be scored.
_CHANCE, _LEAST_MISSING, _MISSING_IF_UNKNOWN = 1e-6, 0.1, 0.9
_NO_BASELINE = (
    "This model was saved without a summary of its table, so missing shares, ranges, scales and "
    "the mix of categories cannot be checked. Fit and save it again to check those."
)
_CELL_COST = 20  # Nanoseconds.


class Checkable:
    """A model of `used_columns`. Its fit sets `sampler`, and its loader sets `baseline`."""

    sampler: Sampler | None = None

    @property
    def used_columns(self) -> Sequence[Encoding]:
        raise NotImplementedError

    @cached_property
    def baseline(self) -> Baseline | None:
        return Baseline.learn(self.sampler(), self.used_columns) if self.sampler else None

    def baseline_state(self) -> dict[str, Any] | None:
        return self.baseline.state() if self.baseline else None

    def with_baseline(self, state: dict[str, Any] | None) -> Self:
        self.baseline = None if state is None else Baseline.from_state(state, self.used_columns)
        return self

    def fitted_sizes(self) -> tuple[list[str], Array]:
        """The names and sizes of the groups that it puts rows in, if it has any."""
        return [], np.empty(0, np.int64)

    def count_sizes(self, table: InputTable) -> Array:
        """How many of a table's rows go in each of those groups."""
        return np.empty(0, np.int64)

    def check(self, new_table: Any, *, n_jobs: int | None = None) -> Check:
        """Compare a table with the fitted one, before trusting the model's answers for it.

        It looks at each used column's missing share, range, scale and categories, and at the sizes
        of any segments. `.ok` says whether all is well, and `.to_polars()` lists what is not.

        Parameters
        ----------
        new_table
            A path or a frame; a glob, a very large file or a Dask frame is read in parts.
        n_jobs
            Threads to use; by default, every core.
        """
        return self.check_table(open_input(new_table, n_jobs=n_jobs), None, n_jobs)

    def check_table(self, table: InputTable, sizes: Array | None, n_jobs: int | None) -> Check:
        """`check`, given the `count_sizes` if they are known."""
        problems, columns = [*self._unusable(table)], self.used_columns
        unusable = {problem.column for problem in problems}
        places = [at for at, column in enumerate(columns) if column.name not in unusable]
        baseline = self.baseline or self._assumed_baseline(table.height)
        usable = [(columns[at], baseline.summaries[at]) for at in places]
        names, before = self.fitted_sizes()
        comparison = Comparison(len(names) + sum(len(fitted.counts) for _, fitted in usable))
        parts = table.parts.collect(_count_part, usable, n_jobs)
        for (column, fitted), counted_parts in zip(usable, zip(*parts, strict=True), strict=True):
            new = ColumnCounts(*map(sum, zip(*counted_parts, strict=True)))  # type: ignore[arg-type]
            if self.baseline:
                problems += comparison.column(column, fitted, baseline.n_rows, new, table.height)
            elif column.levels:
                new = ColumnCounts(new.counts[:FIRST_LABEL])
                found = comparison.categories(column, fitted, baseline.n_rows, new, table.height)
                problems += [Problem(column.name, *found)] if found else []
        if not unusable:
            sizes = self.count_sizes(table) if sizes is None else sizes
            problems += comparison.sizes(names, before, sizes)
        notes = [*table.notes, *([] if self.baseline else [_NO_BASELINE])]
        return Check(problems, table.height, notes, table.outline.write_options)

    def _assumed_baseline(self, n_rows: int) -> Baseline:
        """All that is known without one: that no fitted row had an unknown category."""
        blank = ColumnBaseline(np.zeros(FIRST_LABEL, np.int64), np.empty(0), np.nan)
        return Baseline(n_rows, [blank] * len(self.used_columns))

    def _unusable(self, table: InputTable) -> Iterator[Problem]:
        for at, column in enumerate(self.used_columns):
            if table.outline.find(column.name) is None:
                yield Problem(column.name, "absent", "The table has no such column.")
                continue
            try:
                if self._is_too_empty(at, column, table):
                    detail = f"It is empty in all {table.height:,} rows."
                    yield Problem(column.name, "empty", detail)
            except InputError as error:
                yield Problem(column.name, "unreadable", str(error))

    def _is_too_empty(self, at: int, column: Encoding, table: InputTable) -> bool:
        if _LEAST_MISSING**table.height >= _CHANCE or column.read(table.outline).count():
            return False
        share = _MISSING_IF_UNKNOWN
        if baseline := self.baseline:
            share = (baseline.summaries[at].counts[MISSING] + 1) / (baseline.n_rows + 2)
        return bool(max(share, _LEAST_MISSING) ** table.height < _CHANCE)

    def require_filled(self, table: InputTable) -> None:
        """Refuse a table in which a used column is wholly empty, as a broken export leaves it."""
        columns = enumerate(self.used_columns)
        if empty := [repr(one.name) for at, one in columns if self._is_too_empty(at, one, table)]:
            raise InputError(
                f"The model uses {listed(empty)}, which {'are' if empty[1:] else 'is'} empty in "
                f"all {table.height:,} rows of {table.name or 'the table'}. Export the values "
                "again, or fit a model that leaves that out."
            )


def _count_part(
    part: Source, columns: Sequence[tuple[Encoding, ColumnBaseline]], n_jobs: int | None
) -> list[ColumnCounts]:
    def count(column: Encoding, fitted: ColumnBaseline) -> ColumnCounts:
        return count_values(column, column.encode(column.read(part)), fitted.edges)

    with Job("Checking columns", n_jobs) as job:
        return job.map(lambda pair: count(*pair), columns, _CELL_COST * part.height * len(columns))
