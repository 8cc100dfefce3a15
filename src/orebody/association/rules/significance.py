"""Which rules are unlikely to be chance, given how many rules could have been found.

Webb (2007) divides the error rate by the size of the whole search space, frequent or not. That size
is astronomical without a length limit, so, as in Webb (2008), each length gets its own share: rules
of k items share 1 / (k (k - 1)) of the rate, and those shares sum to one.
"""

import math

import numpy as np

from orebody._base.arrays import Array


def log_critical_values(
    alpha: float, longest: int, n_items: int, max_len: int | None, max_consequent_len: int | None
) -> Array:
    """By rule length up to `longest`, the log of the greatest p-value that is significant."""
    possible = min(max_len or n_items, n_items)
    logs = np.full(longest + 1, -np.inf)
    for length in range(2, longest + 1):
        sizes = range(1, min(length - 1, max_consequent_len or length) + 1)
        rules = math.comb(n_items, length) * sum(math.comb(length, size) for size in sizes)
        share = 1 / (length * (length - 1) * (1 - 1 / possible))
        logs[length] = math.log(alpha * share) - math.log(rules)
    return logs
