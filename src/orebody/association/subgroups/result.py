"""The result of `subgroups`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from orebody._base.arrays import Array
from orebody._base.checks import whole_number
from orebody._base.errors import InputError
from orebody._base.text import counted, number, percent
from orebody.association.subgroups.attributes import Attribute, meeting
from orebody.association.subgroups.selection import Subgroup
from orebody.patterns.result import PatternResult


class SubgroupTarget(NamedTuple):
    """The column that was explained, in the rows that have a value."""

    name: str
    positive: str | None  # The value whose rate is taken, unless the mean is.
    lowest: bool
    values: Array
    rows: Array  # Their positions in the table.
    held_out: Array  # Positions among `values`.

    @property
    def statistic(self) -> str:
        return "mean" if self.positive is None else "rate"

    @property
    def label(self) -> str:
        return self.name if self.positive is None else f"{self.name}={self.positive}"

    def show(self, level: float) -> str:
        return number(level) if self.positive is None else percent(level)


@dataclass(repr=False, eq=False)
class Subgroups(PatternResult):
    """The kinds of row in which a target stands out, best first.

    Attributes
    ----------
    settings : dict
        The arguments of `subgroups` that give this result.
    notes : list of str
        What was left out or merged.
    """

    noun, view_name = "subgroup", "subgroups"

    found: Sequence[Subgroup]
    attributes: Sequence[Attribute]
    target: SubgroupTarget
    settings: Mapping[str, Any]
    notes: list[str]

    def __len__(self) -> int:
        return len(self.found)

    def to_polars(self) -> pl.DataFrame:
        """A row for each subgroup.

        `conditions` lists them, strongest first. `rows` and `rate` (for numbers, `mean`) are of
        all its rows, and `overall` is of the table. `held_out_rate` and `p_value` come from rows
        that the search never saw.
        """
        y, held_out, rows = self.target.values, self.target.held_out, []
        for conditions, p_value in self.found:
            inside = meeting(conditions, self.attributes)
            texts = [one.text(self.attributes) for one in conditions]
            own, held = y.compress(inside), y[held_out].compress(inside[held_out])
            rows.append((texts, len(own), own.mean(), y.mean(), held.mean(), p_value))
        schema: Any = {"conditions": pl.List(pl.String), "rows": int, self.target.statistic: float}
        schema |= {"overall": float, "held_out_rate": float, "p_value": float}
        return pl.DataFrame(rows, schema, orient="row")

    def matching(self, row: int) -> Array:
        """The positions in the table of one subgroup's rows, counted from 0."""
        if whole_number("row", row, least=-len(self)) >= len(self):
            raise InputError(f"row={row} is past the last of {counted(len(self), self.noun)}.")
        return self.target.rows[meeting(self.found[row].conditions, self.attributes)]

    def _headline(self) -> str:
        target, overall = self.target, self.target.show(self.target.values.mean())
        kind = f"{'low' if target.lowest else 'high'} {target.statistic}"
        return (
            f"{counted(len(self), self.noun)} with a {kind} of {target.label} ({overall} overall)"
        )

    def _preview(self, n: int) -> tuple[list[str], list[tuple[object, ...]]]:
        show = self.target.show
        return ["conditions", "rows", self.target.statistic, "held out"], [
            (" and ".join(conditions), f"{size:,}", show(level), show(held))
            for conditions, size, level, _, held, _ in self.to_polars().head(n).rows()
        ]
