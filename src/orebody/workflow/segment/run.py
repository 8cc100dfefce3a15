"""What only the fit itself has: its table and rows. A saved model leaves all this behind."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody.cluster.methods.base import Clusterer
from orebody.distance.metrics import Points
from orebody.distributed.data.arrays import joined_array
from orebody.distributed.data.inputs import InputTable, in_parts
from orebody.tables.source import Source
from orebody.workflow.segment.alternatives import Alternative, compare_ks, sensible_ks
from orebody.workflow.segment.describe.profiles import Profiles
from orebody.workflow.segment.describe.rules import segment_rules
from orebody.workflow.segment.matching import cross_counts
from orebody.workflow.segment.scoring import Scored, Scorer


def _on_part(
    function: Callable[[Scored], Any], scorer: Scorer, known: Scored | None, part: Source
) -> Any:
    return function(known or scorer.score(part))


def _count_moves(earlier: Scorer, k: int, scored: Scored) -> Array:
    return cross_counts(earlier.labels(scored.source), scored.labels, earlier.model.k, k)


@dataclass(frozen=True)
class Run:
    table: InputTable
    is_dask: bool
    scorer: Scorer
    scored: Scored  # The sample, which in memory is the whole table.
    points: Points
    profiles: Profiles
    n_anomalies: int
    details: dict[str, Any]  # The method's own results, for the report.
    clusterer: Clusterer
    ks: Sequence[int] | None  # Those that were asked for.
    refit: Callable[[Sequence[int]], Any]  # The segmentation for other values of k.

    @property
    def k_was_chosen(self) -> bool:
        return not self.clusterer.finds_k and len(self.ks or ()) != 1

    @property
    def is_unclear(self) -> bool:
        """Whether the search for k found no groups, and divided the rows all the same."""
        choice = self.details.get("choice")
        return choice is not None and not choice.clear and self.profiles.k > 1

    def for_parts(self, function: Callable[[Scored], Any]) -> Callable[[Source], Any]:
        """`function`, for each part of the table. One in memory is scored already."""
        return partial(
            _on_part, function, self.scorer, None if in_parts(self.table) else self.scored
        )

    def per_row(self, function: Callable[[Scored], Array], dtype: type) -> Any:
        parts: Any = self.table.parts.map(self.for_parts(function))
        return joined_array(parts, np.diff(self.table.starts).tolist(), dtype, lazy=self.is_dask)

    @cached_property
    def alternatives(self) -> list[Alternative]:
        model, sizes, choice = self.scorer.model, self.profiles.sizes, self.details.get("choice")
        share = sizes[:-1].min() / sizes[-1]
        chosen = Alternative(model.k, model.method, None, share, True, self.scored.labels)
        ks = sensible_ks(model.k, self.ks, choice.plausible if choice else ())
        return compare_ks(self.clusterer, self.points, ks, chosen)

    @cached_property
    def rules(self) -> pl.DataFrame:
        cells, labels = self.scored.cells, self.scored.labels
        return segment_rules(self.profiles, cells, labels, self.clusterer.n_jobs)

    @cached_property
    def moves(self) -> Array | None:
        """The `cross_counts` of the earlier model's labels and these, if there is such a model."""
        if (earlier := self.scorer.earlier) is None:
            return None
        count = self.for_parts(partial(_count_moves, earlier, self.scorer.model.k))
        return np.asarray(sum(self.table.parts.collect(count)))
