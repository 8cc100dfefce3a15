"""A row's nearest two centres, found without a branch as centres are offered one by one."""

import math
from typing import TypeAlias

from orebody._base.compile.jit import inline

NearestTwo: TypeAlias = tuple[int, int, float, float]  # The two centres, then their distances.

NO_TWO: NearestTwo = -1, -1, math.inf, math.inf


@inline
def keep_nearest_two(two: NearestTwo, centre: int, distance: float) -> NearestTwo:
    """A tie stays with the centre that was offered first. A distance of NaN is never the least."""
    first, second, least, following = two
    second = first if distance < least else centre if distance < following else second
    following = min(following, max(least, distance))
    return centre if distance < least else first, second, min(least, distance), following
