"""A segmentation of a table in parts, which holds a sample of the rows and rereads the rest."""

from dataclasses import fields
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.files import PathLike
from orebody.distributed.data.arrays import joined_array
from orebody.distributed.data.rows import PartitionedRows, score_rows
from orebody.distributed.data.table import PartitionedTable
from orebody.tables.source import Source
from orebody.workflow.segment.result import Segmentation

_SHARED = [field.name for field in fields(Segmentation) if field.name != "labels"]


class SegmentationInParts(Segmentation):
    """`labels` and `anomalies` are worked out when first used: as Dask arrays for a Dask frame."""

    def __init__(self, on_sample: Segmentation, table: PartitionedTable, lazy: bool) -> None:
        vars(self).update({name: getattr(on_sample, name) for name in _SHARED})
        self._table, self._lazy = table, lazy

    @property
    def shown(self) -> Segmentation:
        return Segmentation(self._fitted().labels, **{n: getattr(self, n) for n in _SHARED})

    def _per_row(self, function: Any, dtype: type) -> Any:
        parts = self._table.parts.map(function, self.without_rows())
        return joined_array(parts, np.diff(self._table.starts).tolist(), dtype, lazy=self._lazy)

    @cached_property
    def labels(self) -> Any:  # type: ignore[override]
        return self._per_row(_labels, np.int64)

    @cached_property
    def anomalies(self) -> Any:
        return self._per_row(_anomalies, np.bool_)

    def without_rows(self) -> Segmentation:
        return self.shown.without_rows()

    def rows(self, typed: bool = True) -> PartitionedRows:
        return score_rows(self._table, partial(_labelled, self.without_rows()))

    def to_polars(self, *, typed: bool = True) -> pl.DataFrame:
        """Every row in this process's memory, if they fit. A file's cells stay text."""
        return self.rows().to_polars()

    def unusual_rows(self, n: int | None = None) -> pl.DataFrame:
        frames, scores = zip(
            *self._table.parts.collect(_unusual, self.without_rows(), n), strict=True
        )
        return pl.concat(frames)[np.argsort(-np.concatenate(scores), kind="stable")[:n]]

    def write(self, path: PathLike) -> None:
        """Write every row to one file or, if the name has a `*`, to a file for each part."""
        self.rows().write(path)

    def to_state(self, keep_rows: bool) -> dict[str, Any]:
        return self.without_rows().to_state(keep_rows)


def _labels(part: Source, model: Segmentation) -> Array:
    return model.scored(part, 1).labels.astype(np.int64)


def _anomalies(part: Source, model: Segmentation) -> Array:
    return model.scored(part, 1).scores > 1


def _labelled(model: Segmentation, part: Source) -> pl.DataFrame:
    return part.with_columns(model.verdicts(model.scored(part, 1)))


def _unusual(part: Source, model: Segmentation, n: int | None) -> tuple[pl.DataFrame, Array]:
    scored = model.scored(part, 1)
    rows = scored.most_unusual(n)
    return model.with_originals(scored, rows), scored.scores[rows]
