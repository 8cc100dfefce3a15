"""The result of `segment`: clusters that can be read, named, saved and applied."""

import copy
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import polars as pl

from orebody._base.archive import saved_array
from orebody._base.arrays import Array
from orebody._base.checks import whole_number
from orebody._base.errors import InputError, OrebodyWarning
from orebody._base.files import PathLike
from orebody._base.parallel.scale_out import scaled
from orebody._base.reportable import Reportable
from orebody._base.saveable import Saveable
from orebody._base.text import counted, percent, printable
from orebody._base.trace import Trace, text_table
from orebody.distance.metrics import Points
from orebody.distributed.data.inputs import in_parts
from orebody.tables.source import Source, open_table
from orebody.tables.write import has_types, write_table
from orebody.workflow.segment.anomalies import Spreads
from orebody.workflow.segment.features import Cells
from orebody.workflow.segment.model import KEEPS_ROWS, Model
from orebody.workflow.segment.preparation import Preparation
from orebody.workflow.segment.profiles import Profiles

if TYPE_CHECKING:
    import pandas as pd

NOISE = "Noise"


class Scored(NamedTuple):
    """A table's rows, placed and judged."""

    source: Source
    cells: Cells
    labels: Array
    distances: Array
    scores: Array  # Above 1 is an anomaly.

    def most_unusual(self, n: int | None) -> Array:
        rows = np.flatnonzero(self.scores > 1)
        return rows[np.argsort(-self.scores[rows], kind="stable")][:n]


class Run(NamedTuple):
    """What only the fit itself has, and a saved model leaves behind."""

    scored: Scored
    points: Points
    details: dict[str, Any]  # The method's own results, for the report.
    n_anomalies: int | None = None  # In the whole table, if these rows are a sample of it.


@dataclass(repr=False, eq=False)
class Segmentation(Reportable, Saveable):
    """A table split into clusters, largest first.

    Attributes
    ----------
    labels : array
        Each input row's cluster, in input order; -1 is DBSCAN's noise.
    names : list of str
        Each cluster's name.
    settings : dict
        The arguments of `segment` that give this result, with what was chosen filled in.
    notes : list of str
        What was chosen, sampled or merged.
    trace : Trace or None
        The method's working, if `explain` was set.
    """

    view_name = "segmentation"
    saved_kind = "segmentation"

    labels: Array
    names: list[str]
    settings: dict[str, Any]
    notes: list[str]
    steps: Preparation
    model: Model
    spreads: Spreads
    profiles: Profiles
    run: Run | None = None
    trace: Trace | None = field(default=None)

    @property
    def k(self) -> int:
        """The number of clusters."""
        return self.model.k

    @property
    def preparation(self) -> pl.DataFrame:
        """A row for each input column: its role and weight, what was done with it, and why."""
        schema = {
            "column": pl.String,
            "role": pl.String,
            "weight": pl.Float64,
            "action": pl.String,
            "reason": pl.String,
        }
        return pl.DataFrame(self.steps.decisions, schema, orient="row")

    @property
    def descriptions(self) -> list[str]:
        """Each cluster's most marked differences from the whole table, in words."""
        return [self.profiles.description(self.steps, cluster) for cluster in range(self.k)]

    @property
    def profile(self) -> pl.DataFrame:
        """A row for each cluster: its size, each column's median or commonest value, and words."""
        sizes = self.profiles.sizes
        own = {
            "cluster": np.arange(self.k),
            "name": self.names,
            "size": sizes[:-1],
            "share": sizes[:-1] / sizes[-1],
            "description": self.descriptions,
        }
        typical = pl.DataFrame(self.profiles.typical(self.steps)).head(self.k)
        typical = typical.rename(lambda name: f"{name} (typical)" if name in own else name)
        return pl.DataFrame(own).hstack(typical).select(pl.exclude("description"), "description")

    @property
    def traits(self) -> pl.DataFrame:
        """What sets each cluster apart; `difference` is in standard deviations of the table."""
        rows = [
            (cluster, trait.column, trait.difference, trait.inside, trait.overall)
            for cluster in range(self.k)
            for trait in self.profiles.traits(self.steps, cluster)
        ]
        schema = {"cluster": int, "column": str, "difference": float, "inside": str, "overall": str}
        return pl.DataFrame(rows, schema, orient="row")

    @property
    def anomalies(self) -> Array:
        """Whether each input row is far from its cluster, by that cluster's own spread."""
        return self._fitted().scores > 1

    @property
    def n_anomalies(self) -> int:
        """How many input rows are `anomalies`."""
        if self.run and self.run.n_anomalies is not None:
            return self.run.n_anomalies
        return int(self.anomalies.sum())

    @property
    def shown(self) -> "Segmentation":
        """What a report draws: this or, for a table in parts, the same on a sample of its rows."""
        return self

    def without_rows(self) -> "Segmentation":
        """The model alone, which is small enough to send to workers."""
        return replace(self, labels=np.empty(0, np.int64), run=None, trace=None)

    def typical_rows(self, n: int = 3) -> pl.DataFrame:
        """Each cluster's `n` complete rows nearest its centre, as in `to_polars`."""
        fitted, n = self._fitted(), whole_number("n", n)
        rows = []
        for cluster in range(self.k):
            members = np.flatnonzero(fitted.labels == cluster)
            if len(members) > (most := 20 * n):
                members = np.sort(members[np.argpartition(fitted.distances[members], most)[:most]])
            cells = fitted.cells.take(members)
            gaps = np.isnan(cells.amounts).sum(0) + (cells.codes < 0).sum(0)
            rows.append(members[np.lexsort((fitted.distances[members], gaps))[:n]])
        return self.with_originals(fitted, np.concatenate(rows))

    def unusual_rows(self, n: int | None = None) -> pl.DataFrame:
        """The anomalies, or the `n` most extreme, as in `to_polars`."""
        fitted, n = self._fitted(), n if n is None else whole_number("n", n, least=0)
        return self.with_originals(fitted, fitted.most_unusual(n))

    def rows(self, typed: bool = True) -> Any:
        """`to_polars` or, for a table in parts, the same as `PartitionedRows`."""
        return self.to_polars(typed=typed)

    def to_polars(self, *, typed: bool = True) -> pl.DataFrame:
        """Every input row as it was given, then its cluster, name, distance and anomaly flag.

        A file's columns are numbers or dates where that changes no cell; all text if not `typed`.
        """
        fitted = self._fitted()
        return fitted.source.with_columns(self.verdicts(fitted), typed)

    def to_pandas(self) -> "pd.DataFrame":
        """`to_polars` as a pandas frame."""
        return self.to_polars().to_pandas()

    def write(self, path: PathLike) -> None:
        """Write `to_polars` to `path` as csv, tsv, xlsx, parquet or jsonl, by its suffix."""
        write_table(self.to_polars(typed=has_types(path)), path)

    def rename(self, names: Mapping[int, str] | Mapping[str, str] | Sequence[str]) -> Self:
        """A copy with new names: by cluster number or present name, or a list in cluster order."""
        renamed = copy.copy(self)
        renamed.names = list(self.names)
        names = names if isinstance(names, Iterable) and not isinstance(names, str) else [names]
        for key, name in names.items() if isinstance(names, Mapping) else enumerate(names):
            cluster = self.names.index(key) if key in self.names else key
            if cluster not in range(self.k):
                raise InputError(f"There is no cluster {key!r}; they run from 0 to {self.k - 1}.")
            if not isinstance(name, str) or not name.strip():
                raise InputError(f"Cluster {key!r} needs some text for a name, not {name!r}.")
            renamed.names[int(cluster)] = name
        return renamed

    def assign(self, new_table: object, *, n_jobs: int | None = None) -> pl.DataFrame:
        """Place each row of a new table, whose columns are matched by name.

        Returns a row for each input row: `cluster`, `name`, `distance` to the cluster's centre,
        `anomaly`, the columns that make an anomaly `unusual`, and a `note` naming any unseen
        category. Unseen categories also raise one `OrebodyWarning` for each column.

        Parameters
        ----------
        new_table
            A path or a frame. Other columns are ignored. A Dask frame gives a Dask frame, and a
            glob or a very large file gives `PartitionedRows`.
        n_jobs
            Threads to use; by default, every core.
        """
        if in_parts(new_table):
            place = partial(self.without_rows().placed, n_jobs=1)
            return scaled().score_rows(new_table, place, n_jobs)
        return self.placed(open_table(new_table), n_jobs, warn=True)

    def placed(self, source: Source, n_jobs: int | None, warn: bool = False) -> pl.DataFrame:
        """`assign`, for an open table or one part of one."""
        scored = self.scored(source, n_jobs)
        remarks, notes = self.steps.unseen(source, scored.cells)
        for note in notes * warn:
            warnings.warn(note, OrebodyWarning, stacklevel=3)
        return self.verdicts(scored).with_columns(note=remarks)

    def scored(self, source: Source, n_jobs: int | None) -> Scored:
        cells = self.steps.read(source, n_jobs)
        labels, distances, scores = np.empty(0, np.int64), np.empty(0), np.empty(0)
        if cells.n_rows:
            points = self.steps.points(cells, self.model.space.metric, n_jobs)
            labels = self.model.place(points, n_jobs)
            distances = self.model.distances(points, labels, n_jobs)
            scores = self.spreads.scores(cells, labels, n_jobs)
        return Scored(source, cells, labels, distances, scores)

    def _fitted(self) -> Scored:
        if self.run is None:
            raise InputError("This segmentation does not hold its table; pass that to `assign`.")
        return self.run.scored

    def verdicts(self, scored: Scored, rows: Array | None = None) -> pl.DataFrame:
        chosen = slice(None) if rows is None else rows
        labels, anomaly = scored.labels[chosen], scored.scores[chosen] > 1
        flagged = np.flatnonzero(anomaly)
        causes = self.spreads.causes(
            scored.cells, flagged if rows is None else rows[flagged], labels[flagged]
        )
        sides = [("rare {}", "high {}", "low {}")] * len(self.steps.names)
        for column, amount in enumerate(self.steps.amounts):
            sides[column] = ("", "late {}", "early {}") if amount.is_date else sides[column]
        used = self.steps.names
        words = [", ".join(sides[c][side].format(used[c]) for c, side in row) for row in causes]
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

    def with_originals(self, scored: Scored, rows: Array) -> pl.DataFrame:
        return open_table(scored.source.original()[rows]).with_columns(self.verdicts(scored, rows))

    def to_state(self, keep_rows: bool) -> dict[str, Any]:
        state = {
            "labels": self.labels.astype(np.min_scalar_type(-self.k)),
            "names": self.names,
            "settings": self.settings,
            "notes": self.notes,
            "preparation": self.steps.state(),
            "model": self.model.state(),
            "spreads": asdict(self.spreads),
            "profiles": asdict(self.profiles),
        }
        if (kept := KEEPS_ROWS.get(self.model.method)) and not keep_rows:
            raise InputError(
                f"A {self.model.method} model places new rows by the coordinates of {kept}, from "
                "which their values can be worked out. Pass keep_rows=True to save it all the "
                "same, and share the file as you would the data."
            )
        return state

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """The segmentation that `save` described."""
        steps, model = (
            Preparation.from_state(state["preparation"]),
            Model.from_state(state["model"]),
        )
        shape = (model.k, len(steps.amounts), [len(c.labels) for c in steps.categories])
        labels = saved_array(state["labels"], np.min_scalar_type(-model.k), None).astype(np.int64)
        width = len(steps.names) if model.space.metric == "gower" else steps.width
        if len(state["names"]) != model.k or model.space.n_columns != width:
            raise ValueError("the model does not match its preparation")
        return cls(
            labels,
            [*map(str, state["names"])],
            dict(state["settings"]),
            [*map(str, state["notes"])],
            steps,
            model,
            Spreads.from_state(state["spreads"], *shape),
            Profiles.from_state(state["profiles"], *shape),
        )

    def __repr__(self) -> str:
        shown = self.profile.select("cluster", "name", "size", "share", "description").rows()
        rows = [(*row[:3], percent(row[3]), row[4]) for row in shown]
        title = f"{counted(self.k, 'segment')} of {counted(self.profiles.sizes[-1], 'row')}"
        table = text_table(("cluster", "name", "rows", "share", "description"), rows)
        return printable(f"{title}, by {self.model.method}\n{table}")
