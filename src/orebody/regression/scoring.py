"""R² about the mean, from four sums that parts of the rows add up to."""

from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array, require_finite
from orebody.regression.blocks import Block


class Scatter(NamedTuple):
    """Some rows' weight and, for each target, its mean and the squares about it and of errors."""

    weight: float
    means: Array
    about_means: Array
    errors: Array


@np.errstate(invalid="ignore")
def summarise_scatter(block: Block) -> Scatter:
    """`block.x` holds the predictions of `block.y`."""
    y, weights = block.y, block.weights

    def summed(indices: str, *factors: Array) -> Array:
        if weights is None:
            return np.einsum(f"{indices}->j", *factors)
        return np.einsum(f"i,{indices}->j", weights, *factors)

    weight = float(len(y) if weights is None else weights.sum())
    origin = y[0 if weights is None else weights.argmax()]  # So a constant's mean is exact.
    offsets, errors = y - origin, y - block.x
    mean_offsets = summed("ij", offsets) / (weight or 1)
    if not np.isfinite(mean_offsets).all():
        require_finite(y, "y", block.first_row)
    offsets -= mean_offsets
    squares = summed("ij,ij", offsets, offsets), summed("ij,ij", errors, errors)
    return Scatter(weight, origin + mean_offsets, *squares)


def r_squared(parts: list[Scatter]) -> float:
    """The average over the targets."""
    weights, means, within, errors = map(np.array, zip(*parts, strict=True))
    means -= means[weights.argmax()]
    spread = within.sum(0) + weights @ (means - weights @ means / weights.sum()) ** 2
    missed = errors.sum(0)
    # As in scikit-learn, a constant target scores 1 if it is met exactly, and otherwise 0.
    unexplained = np.divide(missed, spread, out=np.sign(missed), where=spread > 0)
    return float(1 - unexplained.mean())
