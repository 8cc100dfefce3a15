"""A settled preparation: the same steps for the fitted table and for any later one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from orebody._base.archive import saved_array
from orebody._base.arrays import Array, kernel_array
from orebody._base.parallel.memory import require_memory
from orebody._base.parallel.partitions import spans
from orebody._base.parallel.threads import Job
from orebody._base.text import counted, listed
from orebody.cluster.auto.axes import Axes
from orebody.columns.categories import MISSING, UNSEEN, match_labels, match_text
from orebody.columns.ordinal import is_no_answer
from orebody.columns.vectors import unit_vectors
from orebody.distance.metrics import Points
from orebody.distance.registry import METRICS
from orebody.distance.spaces import as_points
from orebody.tables.source import Source
from orebody.workflow.segment.prepare.coordinates import CoordinateLayout, write_coordinates
from orebody.workflow.segment.prepare.features import (
    CategoryFeature,
    Cells,
    NumericFeature,
    VectorFeature,
    ordered_numbers,
)


class Decision(NamedTuple):
    """What became of one column. `weight` is None for a column that was left out."""

    column: str
    role: str
    weight: float | None
    action: str
    reason: str


def _saved_decision(column: str, role: str, weight: Any, action: str, reason: str) -> Decision:
    weight = None if weight is None else float(weight)
    return Decision(str(column), str(role), weight, str(action), str(reason))


@dataclass(frozen=True)
class Preparation:
    numeric: list[NumericFeature]
    vectors: list[VectorFeature]
    categories: list[CategoryFeature]
    centroids: Array  # For imputation: see `coordinates.CoordinateLayout`.
    decisions: list[Decision]

    @property
    def names(self) -> list[str]:
        """The used columns, in the order of `Cells`."""
        return [f.name for kind in (self.numeric, self.vectors, self.categories) for f in kind]

    @property
    def dates(self) -> list[int]:
        """Their positions among the numeric features."""
        return [j for j, feature in enumerate(self.numeric) if feature.is_date]

    @property
    def owners(self) -> Array:
        """For each coordinate, the position in `names` of its column."""
        widths = [1] * len(self.numeric) + [vector.width for vector in self.vectors]
        widths += [category.width for category in self.categories]
        return np.repeat(np.arange(len(widths)), widths)

    @property
    def width(self) -> int:
        return len(self.owners)

    @property
    def n_continuous(self) -> int:
        """How many coordinates are not categories'."""
        return len(self.numeric) + sum(vector.width for vector in self.vectors)

    @property
    def scales(self) -> Array:
        """A row for each continuous coordinate: low, high, centre, factor."""
        rows = [(f.low, f.high, f.centre, f.factor) for f in self.numeric]
        rows += [(-1.0, 1.0, 0.0, v.weight) for v in self.vectors for _ in range(v.width)]
        return np.reshape(rows, (-1, 4))

    @property
    def axes(self) -> Axes:
        weights = {decision.column: decision.weight for decision in self.decisions}
        units = np.full(self.width, np.nan)
        units[: len(self.numeric)] = [
            1 / feature.factor if feature.asinh_scale is None else np.nan
            for feature in self.numeric
        ]
        owners = self.owners
        weighed = np.array([weights[name] for name in self.names])[owners]
        return Axes(owners, weighed, np.arange(self.width) < self.n_continuous, units)

    def read(self, source: Source, n_jobs: int | None = None) -> Cells:
        """The used columns of another table, found by name and read as they were when fitting."""
        for name in self.names:
            source.resolve(name)

        def values(feature: NumericFeature | VectorFeature | CategoryFeature) -> Array:
            if isinstance(feature, VectorFeature):
                return unit_vectors(source.cells(feature.name), feature.width).T
            coded = feature.encode(feature.read(source))
            return ordered_numbers(coded) if isinstance(feature, NumericFeature) else coded

        used: list[Any] = [*self.numeric, *self.vectors, *self.categories]
        with Job("Reading columns", n_jobs) as job:
            return self.cells(job.map(values, used, 30 * source.height * len(used)), n_jobs)

    def cells(self, columns: list[Array], n_jobs: int | None = None) -> Cells:
        """Gather the features' floats or codes, which are given in the order of `names`."""
        n_rows, n_numeric = columns[0].shape[-1], len(self.numeric)
        first_category, owners = n_numeric + len(self.vectors), self.owners[: self.n_continuous]
        numbers = transformed = np.empty((n_numeric, n_rows))
        if self.vectors or any(feature.asinh_scale for feature in self.numeric):
            transformed = np.empty((len(owners), n_rows))
        codes = np.empty((len(self.categories), n_rows), np.int32)

        def gather(j: int) -> None:
            if j < n_numeric:
                numbers[j] = self.numeric[j].impute(columns[j])
                if self.numeric[j].wraps:
                    numbers[j] %= 360
                if transformed is not numbers:
                    transformed[j] = self.numeric[j].transform(numbers[j])
            elif j < first_category:
                transformed[owners == j] = columns[j]
            else:
                codes[j - first_category] = self.categories[j - first_category].impute(columns[j])

        with Job("Preparing columns", n_jobs) as job:
            job.map(gather, range(len(columns)), 5 * n_rows * len(columns))
        return Cells(numbers, transformed, codes)

    def _layout(self) -> CoordinateLayout:
        widths = np.array([category.width for category in self.categories], np.int64)
        labels = np.array([len(category.slots) for category in self.categories], np.int64)
        starts = self.n_continuous + widths.cumsum() - widths
        return CoordinateLayout(
            self.scales,
            np.stack([starts, widths, labels.cumsum() - labels], axis=1),
            np.array([slot for c in self.categories for slot in c.slots], np.int64),
            np.array([category.one_hot_scale for category in self.categories], np.float64),
            kernel_array(self.centroids),
        )

    def coordinates(self, cells: Cells, n_jobs: int | None = None) -> Array:
        """The matrix that is clustered: a row for each row of the table."""
        require_memory(
            8 * cells.n_rows * self.width,
            f"Preparing {cells.n_rows:,} rows of {self.width:,} coordinates",
            "Leave out some columns, or give the file as a glob so that it is streamed.",
        )
        matrix, layout = np.empty((cells.n_rows, self.width)), self._layout()
        transformed, codes = kernel_array(cells.transformed), kernel_array(cells.codes)

        def write(span: tuple[int, int]) -> None:
            write_coordinates(
                transformed, codes, layout, span, np.empty(self.centroids.shape[1]), matrix
            )

        with Job("Preparing rows", n_jobs) as job:
            job.map(write, spans(cells.n_rows, 3 * self.width), 3 * matrix.size)
        return matrix

    def points(self, cells: Cells, metric: str, n_jobs: int | None = None) -> Points:
        """The rows, ready to be measured by `metric`."""
        if metric != "gower":
            return as_points(self.coordinates(cells, n_jobs), metric)
        # Gower's distance skips missing values and compares category codes itself.
        low, high, centre, factor = self.scales.T
        scaled = (cells.transformed.T.clip(low, high) - centre) * factor
        codes = np.where(cells.codes == MISSING, np.nan, cells.codes)
        rows = kernel_array(np.hstack([scaled, codes.T]))
        return Points(rows, np.arange(cells.n_rows), METRICS["gower"].formula, self.n_continuous)

    def unseen(self, source: Source, cells: Cells) -> tuple[pl.Series, list[str]]:
        """Categories that the model does not know: a remark for each row, and for each column."""
        remarks, notes = pl.Series(dtype=pl.String).clear(cells.n_rows), []
        for name, rows, fate in self._unseen_rows(source, cells):
            if not len(rows):
                continue
            values = source.text(name).gather(rows)
            earlier = (remarks.gather(rows) + "; ").fill_null("")
            remarks = remarks.scatter(
                rows, earlier + f"{name} has the unseen value '" + values + "'"
            )
            notes.append(
                f"{name!r} holds {listed(map(repr, values.unique().sort()), 5)}, which "
                f"the model does not know, so that was {fate} in {counted(len(rows), 'row')}."
            )
        return remarks, notes

    def _unseen_rows(self, source: Source, cells: Cells) -> Iterator[tuple[str, Array, str]]:
        for feature in self.numeric:
            if feature.levels:
                found = match_text(feature.read(source))
                unknown = match_labels(pl.Series(found.labels, dtype=pl.String), feature.levels) < 0
                unknown[[*map(is_no_answer, found.labels)]] = False
                yield feature.name, np.flatnonzero(np.append(unknown, 0)[found.codes]), "set aside"
        for category, codes in zip(self.categories, cells.codes, strict=True):
            fate = "set aside" if category.unseen is None else "pooled with its rare values"
            unseen = category.imputed_codes.get(UNSEEN, UNSEEN)
            yield category.name, np.flatnonzero(codes == unseen), fate

    def state(self) -> dict[str, Any]:
        return {
            "numeric": [feature.state() for feature in self.numeric],
            "vectors": [list(vector) for vector in self.vectors],
            "categories": [category.state() for category in self.categories],
            "centroids": self.centroids,
            "decisions": [decision._asdict() for decision in self.decisions],
        }

    @staticmethod
    def migrate_format_1(state: dict[str, Any]) -> dict[str, Any]:
        categories = state["categories"]
        return {
            "numeric": [
                {**old, "asinh_scale": old["knee"], "levels": [], "wraps": False}
                | {"role": "date" if old["is_date"] else "number"}
                for old in state["amounts"]
            ],
            "vectors": [],
            "categories": [
                {**c, "one_hot_scale": c["height"], "unseen": UNSEEN} for c in categories
            ],
            "centroids": state["stand_ins"],
            "decisions": state["decisions"],
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        preparation = cls(
            [NumericFeature.from_state(feature) for feature in state["numeric"]],
            [VectorFeature(str(n), int(d), float(w)) for n, d, w in state["vectors"]],
            [CategoryFeature.from_state(category) for category in state["categories"]],
            state["centroids"],
            [_saved_decision(**decision) for decision in state["decisions"]],
        )
        if not all(0 < v.width <= len(preparation.centroids) for v in preparation.vectors):
            raise ValueError("a vector does not match the centroids")
        used = [d.column for d in preparation.decisions if d.weight is not None]
        if sorted(set(used)) != sorted(preparation.names):
            raise ValueError("the decisions are not about the used columns")
        if not saved_array(preparation.centroids, np.float64, preparation.width, None).size:
            raise ValueError("the preparation is empty")
        return preparation
