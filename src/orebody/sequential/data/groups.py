"""The groups into which a column's values split sequences.

While a log is sorted and cut, each event's group rides in its code: a code is
`item * (n_groups + 1) + group + 1`, where a row with no value has the group -1.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.text import number
from orebody.columns.categories import match_text
from orebody.columns.column_names import names_amount, names_axis, names_id
from orebody.patterns.parts.lists import by_part
from orebody.patterns.vocabulary import Vocabulary
from orebody.sequential.data.events import Events, sorted_events

_MOST_GROUPS = 100  # Rarer values are pooled.
_MOST_AMOUNTS = 12  # Months and scales keep their values.
_OTHERS = "(other)"


class Values(NamedTuple):
    """A part's column of text, as its distinct `labels`, "" for none, and each row's label."""

    labels: pl.Series
    codes: Array

    @classmethod
    def of(cls, column: pl.Series) -> Self:
        vocabulary, codes = Vocabulary.of_column(column.fill_null(""))
        return cls(vocabulary.labels.cast(pl.String), codes)

    def counts(self) -> pl.DataFrame:
        n_rows = np.bincount(self.codes, minlength=len(self.labels))
        return pl.DataFrame({"value": self.labels, "rows": n_rows})

    def marked(self, items: Array, group_of: Array, n_groups: int) -> Array:
        """The codes that carry both each row's item and its group."""
        return items * np.int32(n_groups + 1) + (group_of + 1).take(self.codes)


def take_groups(marked: Events, n_groups: int) -> Events:
    """The events with plain items again, and each sequence in the first group that it names."""
    items, groups = np.divmod(marked.items, np.int32(n_groups + 1))
    named = np.flatnonzero(groups)
    bounds = named.searchsorted(marked.starts)
    firsts, has_one = np.full(marked.n_sequences, -1, np.int32), np.diff(bounds) > 0
    firsts[has_one] = groups[named[bounds[:-1][has_one]]] - 1
    lists = marked.as_lists()._replace(codes=items, ids=marked.ids)
    return sorted_events(lists, marked.n_items // (n_groups + 1))._replace(groups=firsts)


def group_codes(
    column: str, counts: Sequence[pl.DataFrame], exact_text: bool
) -> tuple[list[str], list[Array]]:
    """The groups' names and, for each part, the group of each of its `Values.counts`."""
    values, n_rows = pl.concat(counts)
    present, groups = (values != "").to_numpy(), np.full(len(values), -1, np.int32)
    names, groups[present] = _grouped(
        column, values.filter(present), n_rows.to_numpy()[present], exact_text
    )
    return names, by_part(groups, list(map(len, counts)))


def _grouped(
    column: str, values: pl.Series, n_rows: Array, exact_text: bool
) -> tuple[list[str], Array]:
    """Many numbers are cut at their quartiles, unless they may be labels, such as stores'."""
    numbers = values.str.strip_chars().cast(pl.Float64, strict=False)
    is_numeric = (
        numbers.is_finite().fill_null(False).all() and not values.str.contains(r"^0\d").any()
    )
    is_amount = names_amount(column) or names_axis(column) or (numbers % 1 > 0).any()
    most = _MOST_AMOUNTS if is_amount else _MOST_GROUPS
    if is_numeric and numbers.n_unique() > most and not names_id(column):
        order = np.argsort(sizes := numbers.to_numpy())
        middles = np.cumsum(n_rows[order]).searchsorted(n_rows.sum() * np.array([0.25, 0.5, 0.75]))
        edges = np.unique(sizes[order[middles]])
        names = [f"up to {number(edges[0])}", *(f"over {number(edge)}" for edge in edges)]
        names[1:-1] = (
            f"{name} to {number(edge)}" for name, edge in zip(names[1:], edges[1:], strict=False)
        )
        return names, edges.searchsorted(sizes)
    found = match_text(values, exact_text, n_rows)
    kept = np.sort(np.argsort(-found.counts, kind="stable")[:_MOST_GROUPS])
    if is_numeric:
        kept = kept[np.argsort([float(found.labels[label]) for label in kept])]
    places = np.full(len(found.labels), len(kept))
    places[kept] = np.arange(len(kept))
    names = [*(found.labels[label] for label in kept), _OTHERS]
    return names, places[found.codes]
