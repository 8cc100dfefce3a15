"""What a clustering method provides. Only `fit` is required."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np

from orebody._base.arrays import Array, generator
from orebody._base.checks import one_of
from orebody._base.errors import InputError
from orebody._base.parallel.partitions import Partitions
from orebody._base.parallel.threads import Job
from orebody._base.text import listed, suggestion
from orebody._base.trace import Trace
from orebody.cluster.auto.axes import Axes
from orebody.cluster.auto.evidence import Evidence
from orebody.cluster.common.blocks import RowBlock
from orebody.cluster.common.distinct import distinct_rows
from orebody.cluster.methods.table import METHODS, Method
from orebody.distance.metrics import Points, subset
from orebody.distance.pairwise import nearest
from orebody.distance.registry import METRICS
from orebody.distance.spaces import Space, metric_name


class Placer(Protocol):
    """The part of a model that picks one of its anchors, such as a centre, for any row."""

    def place(self, points: Points, n_jobs: int | None) -> Array:
        """Each point's anchor, or -1 for noise."""

    def state(self, space: Space) -> dict[str, Any]:
        """JSON values and arrays. `method`, `centres` and `anchor_labels` are taken as keys."""

    @classmethod
    def from_state(cls, state: dict[str, Any], space: Space, n_anchors: int) -> Self:
        """The reverse of `state`, with everything checked that a kernel will trust."""


@dataclass(frozen=True)
class NearestAnchor:
    anchors: Points

    def place(self, points: Points, n_jobs: int | None) -> Array:
        return nearest(points, self.anchors, n_jobs)[0]

    def state(self, space: Space) -> dict[str, Any]:
        return {"anchors": space.state(self.anchors._replace(ids=np.arange(len(self.anchors.ids))))}

    @classmethod
    def from_state(cls, state: dict[str, Any], space: Space, n_anchors: int) -> Self:
        own_space, anchors = Space.restored(state["anchors"])
        if own_space != space or len(anchors.ids) != n_anchors:
            raise ValueError("the anchors do not match the centres")
        return cls(anchors)


@dataclass
class Clustering:
    """A fit, which gives either a centre for each anchor or the cluster of each anchor."""

    placer: Placer
    centres: Points | None = None
    anchor_labels: Array | None = None
    labels: Array | None = None  # Of the fitted rows. They go with `anchor_labels`.
    trace: Trace | None = None
    options: dict[str, Any] = field(default_factory=dict)  # Those that were chosen.
    details: dict[str, Any] = field(default_factory=dict)  # For the report's plots.
    notes: list[str] = field(default_factory=list)
    method: str | None = None  # The one that was used, if the clusterer chose another.


class Candidate(NamedTuple):
    """The clustering for one k, with any measures of the method's own."""

    labels: Array
    measures: Mapping[str, float] = {}


class PartPoints(NamedTuple):
    """One part of a table, under its row numbers there. Only rows that are `included` count."""

    points: Points
    included: Array | None = None  # Unless all are.

    def block(self) -> RowBlock:
        weights = None if self.included is None else self.included.astype(np.float64)
        return RowBlock(self.points.rows, weights, first_row=int(self.points.ids[0]))


@dataclass(frozen=True)
class Clusterer(ABC):
    """A method with its settings."""

    placer: ClassVar[type[Placer]] = NearestAnchor
    chooses_k: ClassVar[bool] = False  # Whether it has a `fit_best`.
    k_chosen_by: ClassVar[str | None] = None  # For `segment`: another method, if not itself.
    choice_rows: ClassVar[int] = 5000  # The sample on which k is chosen.
    has_bic: ClassVar[bool] = False  # Whether its candidates measure that.

    name: str
    metric: str
    options: dict[str, Any]
    seed: int
    explain: bool = False
    n_jobs: int | None = None
    axes: Axes | None = None  # If the rows were prepared from a table.
    evidence: Evidence | None = None  # An earlier fit's, which serves again for the same rows.

    @property
    def method(self) -> Method:
        return METHODS[self.name]

    @property
    def keywords(self) -> dict[str, Any]:
        """The options, with the keywords that every method's function takes."""
        return {**self.options, "explain": self.explain, "n_jobs": self.n_jobs}

    @property
    def finds_k(self) -> bool:
        return self.method.by_density

    @property
    def runs_in_parts(self) -> bool:
        return self.method.in_parts

    def default_options(self) -> dict[str, Any]:
        return {}

    def most_rows(self, points: Points) -> int:
        """How many of `points` to fit. The others are placed afterwards."""
        return len(points.ids)

    @abstractmethod
    def fit(self, points: Points, k: int | None) -> Clustering:
        """Cluster the points. `k` is None only if the method `finds_k`."""

    def fit_best(self, points: Points, ks: Sequence[int] | None) -> Clustering:
        """Cluster the points with the best of `ks`, or of any k, by a criterion of its own."""
        raise NotImplementedError

    def path(self, points: Points, ks: list[int], rough: bool = False) -> dict[int, Candidate]:
        """A fit for each of `ks`, which rise from 1. `rough` saves effort on reference rows."""
        return {k: Candidate(labels) for k, labels in self.labels_for(points, ks).items()}

    def divide(self, points: Points, ks: list[int]) -> tuple[Array, dict[int, tuple[str, Array]]]:
        """A sample of the points; and for each of `ks` that it can fill, a method and labels."""
        rows = generator(self.seed, "divided rows").permutation(len(points.ids))
        sample = subset(points, rows := np.sort(rows[: self.choice_rows]))
        most = len(distinct_rows(sample.rows, max(ks, default=1)))
        labels = self.labels_for(sample, [k for k in ks if k <= most])
        return rows, {k: (self.name, own) for k, own in labels.items()}

    def labels_for(self, points: Points, ks: list[int]) -> dict[int, Array]:
        fits = {k: self.fit(points, k) for k in ks}
        return {
            k: fit.placer.place(points, self.n_jobs) if fit.labels is None else fit.labels
            for k, fit in fits.items()
        }

    def refine(
        self, fit: Clustering, parts: Partitions[PartPoints], n_rows: int, job: Job
    ) -> Clustering:
        """Carry a sample's fit on over all the rows. By default they are only placed."""
        return fit

    def refining_options(self, fit: Clustering) -> dict[str, Any]:
        """The options for `refine`, which has its start already."""
        options = {**fit.options, **self.options, "explain": self.explain}
        own = {n: v for n, v in options.items() if not n.startswith(("init", "n_init"))}
        return {**own, "random_state": self.seed}


def _closest_method(options: dict[str, Any]) -> str:
    """The method that takes most of the options, whose refusal will then be the clearest."""
    names = [name for name in METHODS if name != "auto"]
    return max(names, key=lambda n: len(options.keys() & {*METHODS[n].options, *METHODS[n].tuning}))


def make_clusterer(
    name: str, metric: str, options: dict[str, Any], seed: int, explain: bool, n_jobs: int | None
) -> Clusterer:
    """The method called `name`, once its metric and options are checked.

    "auto" gives way to the first method that takes the metric and all the options.
    """
    if name == "auto":
        takers = (name for name, method in METHODS.items() if method.takes(metric, options))
        name = next(takers, None) or _closest_method(options)
    method = METHODS[one_of("method", name, METHODS)]
    known = [*method.options, *method.tuning]
    for option in options.keys() - known:
        raise InputError(
            f"{option} is not an option of {name}, which takes {listed(['metric', *known])}."
            f"{suggestion(option, known)}"
        )
    metric = metric_name(metric, method.metrics or METRICS)
    made = method.clusterer(name, metric, options, seed, explain, n_jobs)
    return replace(made, options={**made.default_options(), **options})
