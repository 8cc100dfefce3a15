"""The result of `segment`: clusters that can be read, named, saved and applied."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.checks import whole_number
from orebody._base.display.reportable import Reportable
from orebody._base.errors import InputError, warn
from orebody._base.files import PathLike
from orebody._base.parallel.scale_out import is_dask
from orebody._base.text import counted, percent, printable
from orebody._base.trace import Trace, text_table
from orebody.columns.encoding import Encoding
from orebody.distributed.data.inputs import InputTable, in_parts, map_rows, open_input
from orebody.tables.write import ending_of, has_types, write_table
from orebody.workflow.check.baseline import Presence, sample_source
from orebody.workflow.reusable import Reusable
from orebody.workflow.segment import state as saving
from orebody.workflow.segment.alternatives import as_frame
from orebody.workflow.segment.anomalies.detector import Detector
from orebody.workflow.segment.describe.portrait import Portrait
from orebody.workflow.segment.describe.profiles import Profiles
from orebody.workflow.segment.model import Model
from orebody.workflow.segment.prepare.preparation import Preparation
from orebody.workflow.segment.run import Run
from orebody.workflow.segment.scoring import NOISE, Scored, Scorer

if TYPE_CHECKING:
    import pandas as pd


def _anomalies(scored: Scored) -> Array:
    return scored.scores > 1


@dataclass(repr=False, eq=False)
class Segmentation(Reportable, Reusable):
    """A table split into clusters, largest first unless it is `like` an earlier one.

    Attributes
    ----------
    names : list of str
        Each cluster's name: a suggestion, until `rename` gives another.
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
    detector: Detector
    names: list[str]
    portrait: Portrait
    settings: dict[str, Any]
    notes: list[str]
    run: Run | None = None
    trace: Trace | None = None
    saved_labels: Array | None = None
    saved_rules: pl.DataFrame | None = None

    def without_rows(self) -> Scorer:
        probabilities = bool(self.settings.get("probabilities"))
        return Scorer(self.steps, self.model, self.detector, self.names, probabilities)

    @property
    def profiles(self) -> Profiles:
        return self.portrait.profiles

    def __post_init__(self) -> None:
        self.write_options = self.run.table.outline.write_options if self.run else None
        if self.run:
            self.sampler = partial(sample_source, self.run.scored.source, self.used_columns)

    @cached_property
    def labels(self) -> Any:
        """Each input row's cluster, in input order; -1 is noise. Lazy for a Dask frame."""
        return self.run.per_row(attrgetter("labels"), np.int64) if self.run else self.saved_labels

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
        return [self.portrait.description(cluster) for cluster in range(self.k)]

    @property
    def profile(self) -> pl.DataFrame:
        """A row for each cluster: its size, each column's median or commonest value, and words."""
        return self.portrait.table(self.names)

    @property
    def traits(self) -> pl.DataFrame:
        """What sets each cluster apart; `difference` is in standard deviations of the table."""
        return self.portrait.traits()

    @property
    def averages(self) -> pl.DataFrame:
        """cluster, column, value, mean, overall and share_of_total, described columns included.

        A number has one row, with a null `value`. Each value of a category has its own, in which
        `mean` is its share of the cluster. `share_of_total` is the cluster's part of the table's.
        """
        return self.portrait.averages()

    @property
    def rules(self) -> pl.DataFrame:
        """For each cluster, a `rule` of up to three conditions, with its precision and recall."""
        own = pl.DataFrame({"cluster": range(self.k), "name": self.names})
        return own.hstack(self._fitted().rules if self.saved_rules is None else self.saved_rules)

    @property
    def alternatives(self) -> pl.DataFrame:
        """Sensible values of k: method, stability under resampling, smallest_share, chosen."""
        return as_frame(self._fitted().alternatives)

    def with_k(self, k: int) -> "Segmentation":
        """The same table in `k` segments, prepared and described in the same way."""
        if self._fitted().clusterer.finds_k:
            raise InputError(
                f"With these settings, {self.method} finds its own number of segments."
            )
        found: Segmentation = self._fitted().refit([whole_number("k", k)])
        return found

    @property
    def moves(self) -> pl.DataFrame:
        """With `like`: the `rows` that the earlier model calls `earlier_name`, and this `name`."""
        run = self._fitted()
        if run.moves is None or run.scorer.earlier is None:
            raise InputError("Moves need an earlier segmentation: fit with like=earlier.")
        before, after = run.moves.nonzero()
        earlier, names = run.scorer.earlier.named(before - 1), self.without_rows().named(after - 1)
        return pl.DataFrame(
            {"earlier_name": earlier, "name": names, "rows": run.moves[before, after]}
        )

    @property
    def anomalies(self) -> Any:
        """Whether each input row has an `anomaly_score` above 1."""
        return self._fitted().per_row(_anomalies, np.bool_)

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
        unusual = self._fitted().for_parts(partial(self.without_rows().unusual_rows, n=n))
        frames, scores = zip(*self._fitted().table.parts.collect(unusual), strict=True)
        return pl.concat(frames)[np.argsort(-np.concatenate(scores), kind="stable")[:n]]

    def rows(self, typed: bool = True) -> Any:
        """`to_polars` or, for a table in parts, the same as `PartitionedRows`."""
        run = self._fitted()
        scorer = run.scorer._replace(names=self.names)
        return map_rows(run.table, run.for_parts(partial(scorer.labelled_rows, typed=typed)))

    def to_polars(self, *, typed: bool = True) -> pl.DataFrame:
        """Every input row as it was given, then its cluster, name, distance and anomaly score.

        A file's columns are numbers or dates where that changes no cell. They are all text if not
        `typed`, or if the file was read in parts.
        """
        rows = self.rows(typed)
        return rows if isinstance(rows, pl.DataFrame) else rows.to_polars()

    def to_pandas(self) -> "pd.DataFrame":
        """`to_polars` as a pandas frame."""
        return self.to_polars().to_pandas()

    def sheets(self) -> dict[str, pl.DataFrame]:
        """The further sheets of a workbook."""
        profile = self.portrait.table(self.names, rates=True)
        sheets = {"Profile": profile, "Averages": self.averages, "Rules": self.rules}
        moves = {"Moves": self.moves} if self._fitted().scorer.earlier else {}
        return sheets | moves | {"Preparation": self.preparation}

    def write(self, path: PathLike) -> None:
        """Write `to_polars` to `path` as csv, tsv, xlsx, parquet or jsonl, by its suffix."""
        sheets = self.sheets() if ending_of(path) == ".xlsx" else None
        if in_parts(rows := self.rows(has_types(path))):
            rows.write(path, sheets)
        else:
            write_table(rows, path, self.write_options, sheets)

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
        to the cluster's centre, `anomaly`, `anomaly_score`, the columns that make an anomaly
        `unusual`, and a `note` naming any unseen value. Those and skipped lines raise warnings.

        Parameters
        ----------
        new_table
            A path or a frame. Other columns are ignored. A Dask frame gives a Dask frame, and a
            glob or a very large file gives `PartitionedRows`.
        n_jobs
            Threads to use; by default, every core.
        """
        self.require_filled(table := open_input(new_table, n_jobs=n_jobs))
        if in_parts(table):
            answers, notes = map_rows(table, self.without_rows().answers), list[str]()
            answers = answers.to_dask() if is_dask(new_table) else answers
        else:
            answers, notes = self.without_rows().answers_with_notes(table.outline, n_jobs)
        warn([*table.notes, *notes])
        return answers

    @property
    def used_columns(self) -> list[Encoding]:
        vectors = (Presence(vector.name) for vector in self.steps.vectors)
        return [*self.steps.numeric, *vectors, *self.steps.categories]

    def fitted_sizes(self) -> tuple[list[str], Array]:
        return [NOISE, *self.names], np.append(self.profiles.n_noise, self.profiles.sizes[:-1])

    def count_sizes(self, table: InputTable) -> Array:
        return np.sum(table.parts.collect(self.without_rows().count_labels), axis=0)

    def _fitted(self) -> Run:
        if self.run is None:
            raise InputError("This segmentation does not hold its table; pass that to `assign`.")
        return self.run

    def to_state(self, keep_rows: bool) -> dict[str, Any]:
        if not keep_rows:
            saving.require_no_rows(self.method, self.profiles.sizes[:-1])
        labels = np.empty(0) if self.run and in_parts(self.run.table) else self.labels
        return {
            "labels": labels.astype(np.min_scalar_type(-self.k)),
            "settings": self.settings,
            "notes": self.notes,
            "baseline": self.baseline_state(),
            "rules": [rule and [rule, *scores] for _, _, rule, *scores in self.rules.rows()],
            "names": self.names,
            "preparation": self.steps.state(),
            "model": self.model.state(),
            **asdict(self.detector),
            **(self.portrait if keep_rows else self.portrait.without_lone_rows()).state(),
        }

    @classmethod
    def migrate_format_1(cls, state: dict[str, Any]) -> dict[str, Any]:
        return saving.migrate_format_1(state)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(**saving.restored_fields(state)).with_baseline(state.get("baseline"))

    def __repr__(self) -> str:
        shown = self.profile.select("cluster", "name", "size", "share", "description").rows()
        rows = [(*row[:3], percent(row[3]), row[4]) for row in shown]
        n_rows, n_noise = self.profiles.sizes[-1], self.profiles.n_noise
        title = f"{counted(self.k, 'segment')} of {counted(n_rows - n_noise, 'row')}"
        if n_noise:
            rows.append((-1, NOISE, n_noise, percent(n_noise / n_rows), "in no segment"))
        table = text_table(("cluster", "name", "rows", "share", "description"), rows)
        doubt = "; the rows form no clear groups" if self.run and self.run.is_unclear else ""
        return printable(f"{title}, by {self.method}{doubt}\n{table}")
