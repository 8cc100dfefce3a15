"""The result of `segment`: clusters that can be read, named, saved and applied."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
import polars as pl

from orebody._base.archive import saved_array
from orebody._base.arrays import Array
from orebody._base.checks import whole_number
from orebody._base.errors import InputError, warn
from orebody._base.files import PathLike
from orebody._base.parallel.scale_out import is_dask
from orebody._base.reportable import Reportable
from orebody._base.saveable import Saveable
from orebody._base.text import counted, percent, printable
from orebody._base.trace import Trace, text_table
from orebody.cluster.methods.table import METHODS
from orebody.distance.metrics import Points
from orebody.distributed.data.arrays import joined_array
from orebody.distributed.data.inputs import Table, in_parts, map_rows, open_input
from orebody.tables.source import Source
from orebody.tables.write import has_types, write_table
from orebody.workflow.segment.anomalies import Spreads
from orebody.workflow.segment.model import Model
from orebody.workflow.segment.prepare.preparation import Preparation
from orebody.workflow.segment.profiles import Profiles
from orebody.workflow.segment.scoring import Scored, Scorer

if TYPE_CHECKING:
    import pandas as pd


class Run(NamedTuple):
    """What only the fit itself has, and a saved model leaves behind."""

    table: Table
    is_dask: bool
    scored: Scored  # The sample, which in memory is the whole table.
    points: Points
    details: dict[str, Any]  # The method's own results, for the report.
    n_anomalies: int


def _on_part(
    function: Callable[[Scored], Any], scorer: Scorer, known: Scored | None, part: Source
) -> Any:
    return function(known or scorer.score(part))


def _labels(scored: Scored) -> Array:
    return scored.labels


def _anomalies(scored: Scored) -> Array:
    return scored.scores > 1


@dataclass(repr=False, eq=False)
class Segmentation(Reportable, Saveable):
    """A table split into clusters, largest first.

    Attributes
    ----------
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

    steps: Preparation
    model: Model
    spreads: Spreads
    names: list[str]
    profiles: Profiles
    settings: dict[str, Any]
    notes: list[str]
    run: Run | None = None
    trace: Trace | None = None
    saved_labels: Array | None = None

    def without_rows(self) -> Scorer:
        return Scorer(self.steps, self.model, self.spreads, self.names)

    def __post_init__(self) -> None:
        self.write_options = self.run.table.outline.write_options if self.run else None

    @cached_property
    def labels(self) -> Any:
        """Each input row's cluster, in input order; -1 is noise. Lazy for a Dask frame."""
        return self._per_row(_labels, np.int64) if self.run else self.saved_labels

    @property
    def k(self) -> int:
        """The number of clusters."""
        return self.model.k

    @property
    def method(self) -> str:
        """The method that was used; never "auto"."""
        return self.model.method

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
    def anomalies(self) -> Any:
        """Whether each input row is far from its cluster, by that cluster's own spread."""
        return self._per_row(_anomalies, np.bool_)

    @property
    def n_anomalies(self) -> int:
        """How many input rows are `anomalies`."""
        return self._fitted().n_anomalies

    def typical_rows(self, n: int = 3) -> pl.DataFrame:
        """Each cluster's `n` complete rows nearest its centre, as in `to_polars`."""
        return self.without_rows().typical_rows(self._fitted().scored, whole_number("n", n))

    def unusual_rows(self, n: int | None = None) -> pl.DataFrame:
        """The anomalies, or the `n` most extreme, as in `to_polars`."""
        n = n if n is None else whole_number("n", n, least=0)
        unusual = self._for_parts(partial(self.without_rows().unusual_rows, n=n))
        frames, scores = zip(*self._fitted().table.parts.collect(unusual), strict=True)
        return pl.concat(frames)[np.argsort(-np.concatenate(scores), kind="stable")[:n]]

    def rows(self, typed: bool = True) -> Any:
        """`to_polars` or, for a table in parts, the same as `PartitionedRows`."""
        labelled = self._for_parts(partial(self.without_rows().labelled_rows, typed=typed))
        return map_rows(self._fitted().table, labelled)

    def to_polars(self, *, typed: bool = True) -> pl.DataFrame:
        """Every input row as it was given, then its cluster, name, distance and anomaly flag.

        A file's columns are numbers or dates where that changes no cell. They are all text if not
        `typed`, or if the file was read in parts.
        """
        rows = self.rows(typed)
        return rows if isinstance(rows, pl.DataFrame) else rows.to_polars()

    def to_pandas(self) -> "pd.DataFrame":
        """`to_polars` as a pandas frame."""
        return self.to_polars().to_pandas()

    def write(self, path: PathLike) -> None:
        """Write `to_polars` to `path` as csv, tsv, xlsx, parquet or jsonl, by its suffix."""
        if in_parts(rows := self.rows(has_types(path))):
            rows.write(path)
        else:
            write_table(rows, path, self.write_options)

    def rename(self, names: Mapping[int, str] | Mapping[str, str] | Sequence[str]) -> Self:
        """A copy with new names: by cluster number or present name, or a list in cluster order."""
        renamed = replace(self, names=list(self.names))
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

        Returns a row for each row that `read_table` gives, in order: `cluster`, `name`, `distance`
        to the cluster's centre, `anomaly`, the columns that make an anomaly `unusual`, and a `note`
        naming any unseen category. Those, and any skipped lines, also raise an `OrebodyWarning`.

        Parameters
        ----------
        new_table
            A path or a frame. Other columns are ignored. A Dask frame gives a Dask frame, and a
            glob or a very large file gives `PartitionedRows`.
        n_jobs
            Threads to use; by default, every core.
        """
        table = open_input(new_table, n_jobs=n_jobs)
        if in_parts(table):
            answers, notes = map_rows(table, self.without_rows().answers), list[str]()
            answers = answers.to_dask() if is_dask(new_table) else answers
        else:
            answers, notes = self.without_rows().answers_with_notes(table.outline, n_jobs)
        warn([*table.notes, *notes])
        return answers

    def _fitted(self) -> Run:
        if self.run is None:
            raise InputError("This segmentation does not hold its table; pass that to `assign`.")
        return self.run

    def _for_parts(self, function: Callable[[Scored], Any]) -> Callable[[Source], Any]:
        """`function`, for each part of the fitted table. One in memory is scored already."""
        run = self._fitted()
        return partial(
            _on_part, function, self.without_rows(), None if in_parts(run.table) else run.scored
        )

    def _per_row(self, function: Callable[[Scored], Array], dtype: type) -> Any:
        table, lazy = self._fitted()[:2]
        parts: Any = table.parts.map(self._for_parts(function))
        return joined_array(parts, np.diff(table.starts).tolist(), dtype, lazy=lazy)

    def _require_no_rows(self) -> None:
        method, advice = self.model.method, "Pass keep_rows=True to save it anyway"
        if kept := METHODS[method].keeps_rows:
            raise InputError(
                f"A {method} model places new rows by the coordinates of {kept}, from which "
                f"their values can be worked out. {advice}, or use a method such as kmeans."
            )
        if (sizes := self.profiles.sizes[:-1]).min() == 1:
            raise InputError(
                f"{self.names[sizes.argmin()]} is a single row, so the model holds that row's "
                f"values. {advice}, or ask for fewer segments."
            )

    def to_state(self, keep_rows: bool) -> dict[str, Any]:
        if not keep_rows:
            self._require_no_rows()
        labels = np.empty(0) if self.run and in_parts(self.run.table) else self.labels
        return {
            "labels": labels.astype(np.min_scalar_type(-self.k)),
            "names": self.names,
            "settings": self.settings,
            "notes": self.notes,
            "preparation": self.steps.state(),
            "model": self.model.state(),
            "spreads": asdict(self.spreads),
            "profiles": asdict(self.profiles),
        }

    @classmethod
    def migrate_format_1(cls, state: dict[str, Any]) -> dict[str, Any]:
        return {**state, "preparation": Preparation.migrate_format_1(state["preparation"])}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        steps = Preparation.from_state(state["preparation"])
        model = Model.from_state(state["model"])
        shape = (model.k, len(steps.numeric), [len(c.labels) for c in steps.categories])
        labels = saved_array(state["labels"], np.min_scalar_type(-model.k), None).astype(np.int64)
        width = len(steps.names) if model.space.metric == "gower" else steps.width
        if len(state["names"]) != model.k or model.space.n_columns != width:
            raise ValueError("the model does not match its preparation")
        return cls(
            steps,
            model,
            Spreads.from_state(state["spreads"], *shape),
            [*map(str, state["names"])],
            Profiles.from_state(state["profiles"], *shape),
            dict(state["settings"]),
            [*map(str, state["notes"])],
            saved_labels=labels,
        )

    def __repr__(self) -> str:
        shown = self.profile.select("cluster", "name", "size", "share", "description").rows()
        rows = [(*row[:3], percent(row[3]), row[4]) for row in shown]
        title = f"{counted(self.k, 'segment')} of {counted(self.profiles.sizes[-1], 'row')}"
        table = text_table(("cluster", "name", "rows", "share", "description"), rows)
        return printable(f"{title}, by {self.model.method}\n{table}")
