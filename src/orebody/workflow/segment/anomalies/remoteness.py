"""How far a row lies from the nearest twentieth of the table, whatever the segments are.

This is the distance to measure of Chazal, Cohen-Steiner and Mérigot (2011), taken over a few
weighted prototypes so that it needs no row (Guibas, Mérigot and Morozov, 2013). A group smaller
than that twentieth must reach out to other rows, so it cannot vouch for itself. Distances add up
over the columns, each in units of its mean deviation.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from orebody._base.archive import saved_array
from orebody._base.arrays import Array, kernel_array
from orebody._base.compile.jit import inline, kernel
from orebody._base.parallel.partitions import spans
from orebody._base.parallel.threads import Job
from orebody.cluster.common.distinct import distinct_rows
from orebody.cluster.kmeans.fit import kmeans
from orebody.workflow.segment.prepare.features import Cells
from orebody.workflow.segment.prepare.preparation import Preparation

# Both were set on the `anomalies` suite, where a mass of 0.1 and 128 prototypes do no better.
MASS, _MOST_PROTOTYPES = 0.05, 64  # The kernel needs a power of two.
_FEWEST_PROTOTYPES, _MOST_NUMBERS = 16, 32_000  # Wide tables get fewer, to save time.
_LEAST_ROWS = 5  # A mean of fewer could give one of them away.


class _Tables(NamedTuple):
    """The arrays of `Remoteness`, for the kernel."""

    centres: Array
    factors: Array
    ceilings: Array
    mismatches: Array
    starts: Array
    masses: Array


@inline
def _mean_of_nearest(distances: Array, bits: Array, masses: Array) -> float:
    # Distances sort as their bits do. With the place in the last bits, the search is vectorised.
    total, wanted = 0.0, MASS
    for _ in range(len(masses)):
        least = bits[0] & -_MOST_PROTOTYPES
        for p in range(len(masses)):
            least = min(least, bits[p] & -_MOST_PROTOTYPES | p)
        nearest = least & (_MOST_PROTOTYPES - 1)
        taken = min(masses[nearest], wanted)
        total, wanted = total + taken * distances[nearest], wanted - taken
        if wanted <= 0:
            break
        distances[nearest] = np.inf
    return total / MASS


@kernel
def _measure(
    values: Array, codes: Array, tables: _Tables, span: tuple[int, int], work: Any, out: Array
) -> None:
    apart, bits = work  # Two views of one buffer.
    for row in range(span[0], span[1]):
        for p in range(len(apart)):
            apart[p] = 0.0
        for j in range(len(values)):
            if values[j, row] == values[j, row]:
                value, factor = min(values[j, row], tables.ceilings[j]), tables.factors[j]
                for p in range(len(apart)):
                    apart[p] += abs(value - tables.centres[j, p]) * factor
        for c in range(len(codes)):
            label = tables.starts[c] + codes[c, row]
            for p in range(len(apart)):
                apart[p] += tables.mismatches[label, p]
        out[row] = _mean_of_nearest(apart, bits, tables.masses)


def _cover(coordinates: Array, seed: int) -> Array:
    """For each prototype, a column that marks its rows."""
    n_rows, width = coordinates.shape
    affordable = max(_FEWEST_PROTOTYPES, _MOST_NUMBERS // width)
    most = min(_MOST_PROTOTYPES, affordable, 1 + n_rows // (2 * _LEAST_ROWS))
    k = len(distinct_rows(coordinates, most))
    members = np.eye(k)[kmeans(coordinates, k, n_init=1, max_iter=10, random_state=seed).labels]
    sizes = members.sum(0)
    return members[:, sizes >= min(_LEAST_ROWS, sizes.max())]


def _mismatches(codes: Array, n_labels: int, members: Array) -> Array:
    """The chance that each prototype's rows differ from UNSEEN, MISSING and then each label."""
    counts = np.transpose([np.bincount(codes + 2, own, n_labels + 2) for own in members.T])
    counts[:2] = 0
    chances = 1 - counts / np.maximum(counts.sum(0), 1)
    chances[1] = 0
    shares = counts.sum(1) / max(counts.sum(), 1)
    return chances / max(1 - shares @ shares, 0.1)


@dataclass(frozen=True)
class Remoteness:
    """Arrays have a column for each prototype."""

    centres: Array  # A row for each continuous coordinate.
    factors: Array
    ceilings: Array  # Later files hold later dates, which are no more remote than the latest.
    mismatches: list[Array]
    masses: Array
    limit: float = 1.0

    @classmethod
    def learn(cls, steps: Preparation, sample: Cells, seed: int) -> Self:
        values, owners = sample.transformed, steps.owners[: steps.n_continuous]
        present = ~np.isnan(values)
        n_present = np.maximum(present.sum(1, keepdims=True), 1)
        means = np.nansum(values, 1, keepdims=True) / n_present
        offsets = np.where(present, values - means, 0)
        units = np.bincount(owners, np.abs(offsets).sum(1) / n_present[:, 0])[owners]
        factors, coordinates = 1 / np.where(units, units, np.inf), steps.coordinates(sample)
        coordinates[:, : len(values)] = offsets.T * factors  # Neither weighted nor capped.
        members = _cover(coordinates, seed)
        counts = present @ members
        centres = means + (counts >= _LEAST_ROWS) * (offsets @ members) / np.maximum(counts, 1)
        ceilings = np.full(len(values), np.inf)
        ceilings[steps.dates] = centres[steps.dates].max(1)
        mismatches = [
            _mismatches(codes, len(category.levels), members)
            for codes, category in zip(sample.codes, steps.categories, strict=True)
        ]
        return cls(centres, factors, ceilings, mismatches, members.sum(0) / members.sum())

    def scores(self, cells: Cells, n_jobs: int | None = None) -> Array:
        """Each row's remoteness, as a multiple of the limit."""
        n_prototypes, heights = len(self.masses), np.array([*map(len, self.mismatches)], np.int64)
        mismatches = np.vstack([np.empty((0, n_prototypes)), *self.mismatches])
        starts = heights.cumsum() - heights + 2
        arrays = self.centres, self.factors, self.ceilings, mismatches, starts, self.masses
        tables, out = _Tables(*map(kernel_array, arrays)), np.empty(cells.n_rows)
        values, codes = kernel_array(cells.transformed), kernel_array(cells.codes)
        row_cost = 100 + 10 * (len(values) + len(codes))

        def measure(span: tuple[int, int]) -> None:
            apart = np.empty(n_prototypes)
            _measure(values, codes, tables, span, (apart, apart.view(np.int64)), out)

        with Job("Checking for anomalies", n_jobs) as job:
            job.map(measure, spans(len(out), row_cost), len(out) * row_cost)
        return out / self.limit

    @classmethod
    def from_state(cls, state: Any, steps: Preparation) -> Self:
        masses, width = saved_array(state["masses"], np.float64, None), steps.n_continuous
        if not 0 < len(masses) <= _MOST_PROTOTYPES or not state["limit"] > 0:
            raise ValueError("the prototypes are too few or too many")
        tables = zip(state["mismatches"], steps.categories, strict=True)
        return cls(
            saved_array(state["centres"], np.float64, width, len(masses)),
            saved_array(state["factors"], np.float64, width),
            saved_array(state["ceilings"], np.float64, width),
            [saved_array(t, np.float64, len(c.levels) + 2, len(masses)) for t, c in tables],
            masses,
            float(state["limit"]),
        )
