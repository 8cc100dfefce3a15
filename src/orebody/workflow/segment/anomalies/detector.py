"""One anomaly score for every row, on which 1 is the limit of what is ordinary."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from orebody._base.archive import saved_array
from orebody._base.arrays import Array
from orebody.cluster.common.numbering import members_of
from orebody.workflow.segment.anomalies.remoteness import MASS, Remoteness
from orebody.workflow.segment.anomalies.spreads import Spreads, ordinary_limit
from orebody.workflow.segment.prepare.features import Cells
from orebody.workflow.segment.prepare.preparation import Preparation

_SAMPLE_ROWS = 10_000
_SAMPLE_CELLS = 2_000_000
_SLIVER = 0.25  # Of an even share of the rows.
_MUCH_NOISE = 0.1  # Past this share of the rows, lying in no segment is ordinary.
_MOST_CAUSES = 3


def _thinned(rows: Array, most: int) -> Array:
    return rows[:: -(-len(rows) // most) or 1]


@dataclass(frozen=True)
class Detector:
    """A row's score is its remoteness, or its distance within its segment if that is past 1.

    Only `established` segments say how remote an ordinary row may be.
    """

    spreads: Spreads
    remoteness: Remoteness | None  # Models in format 1 have none.
    established: Array  # For each cluster, and last for noise.

    @classmethod
    def learn(cls, steps: Preparation, cells: Cells, labels: Array, k: int, seed: int) -> Self:
        if lone := [j for j, feature in enumerate(steps.numeric) if feature.has_lone_value]:
            cells = cells._replace(transformed=cells.transformed.copy())
            cells.transformed[lone] = cells.transformed[lone].clip(*steps.scales.T[:2, lone, None])
        most = int(np.clip(_SAMPLE_CELLS // steps.width, 2000, _SAMPLE_ROWS))
        members = [*members_of(labels, k), np.flatnonzero(labels < 0)]
        samples = [cells.take(_thinned(rows, most)) for rows in members]
        sizes = np.array([*map(len, members)])
        established = sizes >= sizes[:-1].sum() * min(MASS, _SLIVER / k)
        established[-1] = sizes[-1] > _MUCH_NOISE * len(labels)
        sample = cells.take(_thinned(np.arange(cells.n_rows), most))
        remoteness = Remoteness.learn(steps, sample, seed)
        own = (remoteness.scores(samples[cluster]) for cluster in np.flatnonzero(established))
        limit = max(ordinary_limit(scores, 0.0) for scores in own) or 1.0
        spreads = Spreads.learn(steps, samples[:-1])
        return cls(spreads, replace(remoteness, limit=limit), established)

    def scores(self, cells: Cells, clusters: Array, n_jobs: int | None = None) -> Array:
        within = self.spreads.scores(cells, self._judges(cells, clusters, clusters < 0), n_jobs)
        if self.remoteness is None:
            return within
        counts = (within > 1) & ((clusters >= 0) | ~self.established[-1])
        return np.maximum(self.remoteness.scores(cells, n_jobs), np.where(counts, within, 0))

    def _judges(self, cells: Cells, clusters: Array, homeless: Array) -> Array:
        """`clusters`, but for the `homeless` rows the established one that each fits best."""
        if not len(rows := np.flatnonzero(homeless)):
            return clusters
        own, able, judges = cells.take(rows), np.flatnonzero(self.established[:-1]), clusters.copy()
        least = np.full(len(rows), np.inf)
        judges[rows] = able[0]
        for cluster in able:
            scores = self.spreads.scores(own, np.full(len(rows), cluster))
            judges[rows[scores < least]], least = cluster, np.minimum(scores, least)
        return judges

    def causes(self, steps: Preparation, cells: Cells, clusters: Array) -> list[str]:
        """For each of some anomalies, the columns most to blame, in words."""
        judges = self._judges(cells, clusters, (clusters < 0) | ~self.established[clusters])
        terms = self.spreads.terms(cells, slice(None), judges).T
        firsts = np.unique(steps.owners[: steps.n_continuous], return_index=True)[1]
        firsts = np.append(firsts, np.arange(steps.n_continuous, terms.shape[1]))
        terms = np.add.reduceat(terms, firsts, axis=1)
        is_high = (cells.transformed > self.spreads.middles[:, judges]).T.tolist()
        sides = [feature.directions for feature in steps.numeric]
        others = ["unusual"] * len(steps.vectors) + ["rare"] * len(steps.categories)
        names, worst = steps.names, np.argsort(-terms, axis=1, kind="stable")[:, :_MOST_CAUSES]
        ranked = np.take_along_axis(terms, worst, axis=1)
        n_blamed = (ranked >= ranked[:, :1] / 3).sum(1).tolist()
        return [
            ", ".join(
                f"{sides[j][high[j]] if j < len(sides) else others[j - len(sides)]} {names[j]}"
                for j in columns[:n]
            )
            for columns, n, high in zip(worst.tolist(), n_blamed, is_high, strict=True)
        ]

    @classmethod
    def from_state(cls, state: Any, steps: Preparation, k: int) -> Self:
        established = saved_array(state["established"], bool, k + 1)
        prototypes = state["remoteness"]
        if not established[:-1].any():
            raise ValueError("no segment is established")
        remoteness = None if prototypes is None else Remoteness.from_state(prototypes, steps)
        return cls(Spreads.from_state(state["spreads"], steps, k), remoteness, established)
