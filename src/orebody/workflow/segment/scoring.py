"""Placing and judging the rows of any table, or of one part of it."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody.distance.metrics import Points
from orebody.distance.registry import EARTH_KM
from orebody.tables.source import Source, open_table
from orebody.workflow.segment.anomalies.detector import Detector
from orebody.workflow.segment.model import Model
from orebody.workflow.segment.prepare.features import Cells
from orebody.workflow.segment.prepare.preparation import Preparation

NOISE = "Noise"


class Scored(NamedTuple):
    """A table's rows, placed and judged."""

    source: Source
    cells: Cells
    labels: Array
    distances: Array
    scores: Array  # Above 1 is an anomaly.


def rows_with_place(steps: Preparation, metric: str, cells: Cells) -> Array | None:
    """On the Earth, the rows that have a place. An imputed one would pass for a busy spot."""
    if metric != "haversine" or steps.numeric[0].role != "latitude":
        return None
    return np.asarray(~np.isnan(cells.numbers).any(0))


class Scorer(NamedTuple):
    """All that new rows need of a segmentation. It is small enough to send to workers."""

    steps: Preparation
    model: Model
    detector: Detector
    names: list[str]
    probabilities: bool = False
    earlier: "Scorer | None" = None  # The model that this one was fitted to be like.

    def place(self, cells: Cells, points: Points, n_jobs: int | None = None) -> Array:
        labels = self.model.place(points, n_jobs)
        has_place = rows_with_place(self.steps, self.model.space.metric, cells)
        return labels if has_place is None else np.where(has_place, labels, -1)

    def labels(self, source: Source) -> Array:
        if not (cells := self.steps.read(source)).n_rows:
            return np.empty(0, np.int64)
        return self.place(cells, self.steps.points(cells, self.model.space.metric))

    def count_labels(self, source: Source) -> Array:
        """The rows that are noise, then those in each cluster."""
        return np.bincount(self.labels(source) + 1, minlength=self.model.k + 1)

    def score(self, source: Source, n_jobs: int | None = None) -> Scored:
        cells = self.steps.read(source, n_jobs)
        if not cells.n_rows:
            return Scored(source, cells, np.empty(0, np.int64), np.empty(0), np.empty(0))
        points = self.steps.points(cells, self.model.space.metric, n_jobs)
        return self.judge(source, cells, points, self.place(cells, points, n_jobs), n_jobs)

    def judge(
        self, source: Source, cells: Cells, points: Points, labels: Array, n_jobs: int | None
    ) -> Scored:
        distances = self.model.distances(points, labels, n_jobs)
        if (has_place := rows_with_place(self.steps, self.model.space.metric, cells)) is not None:
            distances = np.where(has_place, distances * EARTH_KM, np.nan)
        return Scored(source, cells, labels, distances, self.detector.scores(cells, labels, n_jobs))

    def answers(self, source: Source, n_jobs: int | None = None) -> pl.DataFrame:
        """What `assign` gives for an open table."""
        return self.answers_with_notes(source, n_jobs)[0]

    def answers_with_notes(
        self, source: Source, n_jobs: int | None
    ) -> tuple[pl.DataFrame, list[str]]:
        scored = self.score(source, n_jobs)
        remarks, notes = self.steps.unseen(source, scored.cells)
        return self.verdicts(scored).with_columns(note=remarks), notes

    def verdicts(self, scored: Scored) -> pl.DataFrame:
        """The columns that a segmentation adds to the rows."""
        labels, anomaly = scored.labels, scored.scores > 1
        flagged = np.flatnonzero(anomaly)
        causes = self.detector.causes(self.steps, scored.cells.take(flagged), labels[flagged])
        blank = pl.Series(dtype=pl.String).clear(len(labels))
        columns: dict[str, Any] = {
            "cluster": labels,
            "name": self.named(labels),
            "distance": pl.Series(scored.distances, nan_to_null=True),
            "anomaly": anomaly,
            "anomaly_score": scored.scores,
            "unusual": blank.scatter(flagged, pl.Series(causes, dtype=pl.String)),
        }
        if self.probabilities:
            chances = self.model.probabilities(self.steps.coordinates(scored.cells))
            columns |= {f"probability_{cluster}": own for cluster, own in enumerate(chances.T)}
        return pl.DataFrame(columns)

    def named(self, labels: Array) -> pl.Series:
        return pl.Series([NOISE, *self.names]).gather(labels + 1)

    def labelled_rows(self, scored: Scored, typed: bool) -> pl.DataFrame:
        added = self.verdicts(scored)
        if earlier := self.earlier:
            added = added.with_columns(earlier_name=earlier.named(earlier.labels(scored.source)))
        return scored.source.with_columns(added, typed)

    def chosen_rows(self, scored: Scored, rows: Array) -> pl.DataFrame:
        source, cells = open_table(scored.source.original()[rows]), scored.cells.take(rows)
        own = Scored(
            source, cells, scored.labels[rows], scored.distances[rows], scored.scores[rows]
        )
        return source.with_columns(self.verdicts(own))

    def unusual_rows(self, scored: Scored, n: int | None) -> tuple[pl.DataFrame, Array]:
        """Up to `n` anomalies, most extreme first, and their scores."""
        rows = np.flatnonzero(scored.scores > 1)
        rows = rows[np.argsort(-scored.scores[rows], kind="stable")][:n]
        return self.chosen_rows(scored, rows), scored.scores[rows]

    def typical_rows(self, scored: Scored, n: int) -> pl.DataFrame:
        """Each cluster's `n` complete rows nearest its centre."""
        rows = []
        for cluster in range(self.model.k):
            members = np.flatnonzero(scored.labels == cluster)
            if len(members) > (most := 20 * n):
                members = np.sort(members[np.argpartition(scored.distances[members], most)[:most]])
            cells = scored.cells.take(members)
            n_missing = np.isnan(cells.numbers).sum(0) + (cells.codes < 0).sum(0)
            rows.append(members[np.lexsort((scored.distances[members], n_missing))[:n]])
        return self.chosen_rows(scored, np.concatenate(rows))
