"""Whether rows are more clumped than uniform noise.

Hopkins and Skellam, "A new method for determining the type of distribution of plant individuals",
Annals of Botany 18 (1954). The sampled rows are set aside, so that they and the uniform probes are
measured against the same rows. It takes O(n) time for each sampled row.
"""

from typing import Any

import numpy as np

from orebody._base.arrays import Seed, generator
from orebody._base.checks import whole_number
from orebody._base.errors import InputError
from orebody.distance.metrics import subset
from orebody.distance.pairwise import nearest
from orebody.distance.spaces import as_points, densified


def hopkins(
    X: Any, sample_size: int | None = None, *, random_state: Seed = 0, n_jobs: int | None = None
) -> float:
    """The Hopkins statistic: near 0.5 for uniform rows, towards 1 for clumps, lower for a grid.

    Parameters
    ----------
    X : array
        Rows of numbers. Constant columns are ignored.
    sample_size : int, optional
        The rows to test, at most half of them; by default a tenth, up to 1,000.
    random_state : int
        The seed for the sample and the probes.
    n_jobs : int, optional
        Threads to use; all cores by default.
    """
    points, rng = as_points(densified(X)), generator(random_state, "hopkins")
    rows = points.rows
    low, high = rows.min(axis=0), rows.max(axis=0)
    if not (dimensions := np.count_nonzero(high > low)):
        raise InputError("The Hopkins statistic needs two distinct rows at least.")
    usual = min(max(len(rows) // 10, 1), 1000)
    size = usual if sample_size is None else whole_number("sample_size", sample_size)
    if 2 * size > len(rows):
        raise InputError(f"sample_size={size} must be at most half of the {len(rows):,} rows.")
    drawn = rng.choice(len(rows), size, replace=False)
    probes = low + (high - low) * rng.random((size, len(low)))
    tested = points._replace(rows=np.concatenate([probes, rows[drawn]]), ids=np.arange(2 * size))
    rest = np.ones(len(rows), bool)
    rest[drawn] = False
    _, distances = nearest(tested, subset(points, rest.nonzero()[0]), n_jobs)
    volumes = (distances / distances.max()) ** dimensions
    return float(volumes[:size].sum() / volumes.sum())
