"""The groups into which a column's values split sequences."""

import numpy as np
import polars as pl

from orebody._base.text import number
from orebody.tables.encoding.categories import match_text

_MOST_GROUPS = 100  # Rarer values are pooled.
_MOST_NUMBERS = 12  # Months and scales keep their values. More numbers are cut at their quartiles.
_OTHERS = "(other)"


def group_codes(counts: pl.DataFrame, exact_text: bool) -> tuple[list[str], dict[str, int]]:
    """The groups' names and the group of each value, from a frame of values and their rows."""
    values, n_rows = counts.to_series(0), counts.to_series(1).to_numpy().astype(np.int64)
    numbers = values.str.strip_chars().cast(pl.Float64, strict=False)
    is_numeric = (
        numbers.is_finite().fill_null(False).all() and not values.str.contains(r"^0\d").any()
    )
    if is_numeric and numbers.n_unique() > _MOST_NUMBERS:
        order = np.argsort(sizes := numbers.to_numpy())
        middles = np.cumsum(n_rows[order]).searchsorted(n_rows.sum() * np.array([0.25, 0.5, 0.75]))
        edges = np.unique(sizes[order[middles]])
        names = [f"up to {number(edges[0])}", *(f"over {number(edge)}" for edge in edges)]
        names[1:-1] = (
            f"{name} to {number(edge)}" for name, edge in zip(names[1:], edges[1:], strict=False)
        )
        return names, dict(zip(values, edges.searchsorted(sizes).tolist(), strict=True))
    found = match_text(values, exact_text, n_rows)
    kept = np.sort(np.argsort(-found.counts, kind="stable")[:_MOST_GROUPS])
    if is_numeric:
        kept = kept[np.argsort([float(found.labels[label]) for label in kept])]
    places = np.full(len(found.labels), len(kept))
    places[kept] = np.arange(len(kept))
    names = [*(found.labels[label] for label in kept), _OTHERS]
    return names, dict(zip(values, places[found.codes].tolist(), strict=True))
