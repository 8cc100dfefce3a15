"""Placing and judging the rows of any table, or of one part of it."""

from typing import NamedTuple

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody.distance.metrics import Points
from orebody.tables.source import Source, open_table
from orebody.workflow.segment.anomalies import Spreads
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


class Scorer(NamedTuple):
    """All that new rows need of a segmentation. It is small enough to send to workers."""

    steps: Preparation
    model: Model
    spreads: Spreads
    names: list[str]

    def score(self, source: Source, n_jobs: int | None = None) -> Scored:
        cells = self.steps.read(source, n_jobs)
        if not cells.n_rows:
            return Scored(source, cells, np.empty(0, np.int64), np.empty(0), np.empty(0))
        points = self.steps.points(cells, self.model.space.metric, n_jobs)
        return self.judge(source, cells, points, self.model.place(points, n_jobs), n_jobs)

    def judge(
        self, source: Source, cells: Cells, points: Points, labels: Array, n_jobs: int | None
    ) -> Scored:
        distances = self.model.distances(points, labels, n_jobs)
        return Scored(source, cells, labels, distances, self.spreads.scores(cells, labels, n_jobs))

    def answers(self, source: Source, n_jobs: int | None = None) -> pl.DataFrame:
        """What `assign` gives for an open table."""
        return self.answers_with_notes(source, n_jobs)[0]

    def answers_with_notes(
        self, source: Source, n_jobs: int | None
    ) -> tuple[pl.DataFrame, list[str]]:
        scored = self.score(source, n_jobs)
        remarks, notes = self.steps.unseen(source, scored.cells)
        return self.verdicts(scored).with_columns(note=remarks), notes

    def verdicts(self, scored: Scored, rows: Array | None = None) -> pl.DataFrame:
        """The columns that a segmentation adds to all the rows, or to some."""
        chosen = slice(None) if rows is None else rows
        labels, anomaly = scored.labels[chosen], scored.scores[chosen] > 1
        flagged = np.flatnonzero(anomaly)
        causes = self.spreads.causes(
            scored.cells, flagged if rows is None else rows[flagged], labels[flagged]
        )
        # A side is 0 for a category, 1 above the middle and -1 below it.
        sides = [("", *feature.directions[::-1]) for feature in self.steps.numeric]
        sides += [("rare", "", "")] * len(self.steps.categories)
        used = self.steps.names
        words = [", ".join(f"{sides[c][side]} {used[c]}" for c, side in row) for row in causes]
        blank = pl.Series(dtype=pl.String).clear(len(labels))
        return pl.DataFrame(
            {
                "cluster": labels,
                "name": pl.Series([NOISE, *self.names]).gather(labels + 1),
                "distance": scored.distances[chosen],
                "anomaly": anomaly,
                "unusual": blank.scatter(flagged, pl.Series(words, dtype=pl.String)),
            }
        )

    def labelled_rows(self, scored: Scored, typed: bool) -> pl.DataFrame:
        return scored.source.with_columns(self.verdicts(scored), typed)

    def chosen_rows(self, scored: Scored, rows: Array) -> pl.DataFrame:
        return open_table(scored.source.original()[rows]).with_columns(self.verdicts(scored, rows))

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
