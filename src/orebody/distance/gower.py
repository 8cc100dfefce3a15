"""Mixed tables with gaps, coded for Gower's distance.

Gower, "A general coefficient of similarity and some of its properties", Biometrics 27 (1971), with
ordered categories as in Kaufman and Rousseeuw, "Finding Groups in Data" (1990). The distance is the
mean, over the columns that both rows have, of the difference as a share of the column's range, or
of 0 or 1 for unordered categories. Two rows with no column in common are at distance 1.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from orebody._base.arrays import Array


@dataclass(frozen=True)
class GowerEncoding:
    columns: tuple[Any, ...]

    @property
    def n_ranged(self) -> int:
        return sum(column[1] is None for column in self.columns)

    def encode(self, table: Any) -> Array:
        frame = pl.DataFrame(table)
        coded = [
            (frame[name].cast(pl.Float64) - low) / span
            if levels is None
            else frame[name]
            .cast(pl.String)
            .replace_strict(levels, range(len(levels)), default=None)
            for name, levels, low, span in self.columns
        ]
        return np.stack([column.cast(pl.Float64).to_numpy() for column in coded], axis=1)


def fit_encoding(*tables: Any) -> tuple[GowerEncoding, Array]:
    frame = pl.concat([pl.DataFrame(table) for table in tables]).fill_nan(None)
    ranged = [
        (c.name, None, c.min(), (c.max() - c.min()) or 1) for c in frame if c.dtype.is_numeric()
    ]
    coded = [
        (c.name, c.cast(pl.String).drop_nulls().unique().sort().to_list(), 0, 1)
        for c in frame
        if not c.dtype.is_numeric()
    ]
    encoding = GowerEncoding((*ranged, *coded))
    return encoding, encoding.encode(tables[0])
