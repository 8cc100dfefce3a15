"""A ridge regression of each item on its nearest neighbours.

EASE (Steck, 2019) regresses each item on all the others, which takes the cube of their number in
time and its square in memory. Here an item has a few dozen predictors, so both grow in step with
the items. The table of all pairs is never held: its rows are counted one at a time, once to pick
the neighbours and once for their cross-products. A pass costs each basket's size squared.
"""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from orebody._base.arrays import Array, kernel_array
from orebody._base.compile.jit import inline, kernel
from orebody._base.parallel.blas import serial_blas
from orebody._base.parallel.partitions import spans
from orebody._base.parallel.signals import advance, stopped
from orebody._base.parallel.threads import Job
from orebody.patterns.grouping import grouped, owners
from orebody.patterns.parts.lists import Lists
from orebody.recommend.shortlist import keep_best

_MOST_NEIGHBOURS = 64  # On seven shops' baskets, 24 lose 0.003 in hit rate and 100 gain nothing.
_MOST_PRODUCTS = 2**25  # Large catalogues have fewer neighbours, to fit in 270 MB.
_UNIT = 1024  # Weights are whole numbers, so sums do not depend on how baskets are parted.
_SEVERAL = -1


class _Baskets(NamedTuple):
    offsets: Array
    codes: Array
    weights: Array
    buyers: Array  # By basket: the hash of its customer, or else its number from 1.
    holder_starts: Array  # By item: the baskets that hold it.
    holders: Array


class CrossProducts(NamedTuple):
    """Sums over the baskets, within each item's neighbourhood."""

    members: Array  # By item: itself and its neighbours, rising, after a -1 for each empty place.
    products: Array  # For each neighbourhood, the lower triangle of its weighted counts of pairs.
    together: Array  # Beside `members`: how many baskets hold both the member and the item.
    counts: Array  # By item.
    n_baskets: int
    unit: float  # The weight that counts as one basket.


def _indexed(part: Lists, n_items: int) -> _Baskets:
    """A basket counts for one over the root of its size: a large one says less of each pair."""
    offsets, codes = kernel_array(part.offsets, np.int64), kernel_array(part.codes, np.int32)
    sizes = np.diff(offsets)
    weights = np.ceil(_UNIT * (sizes > 1) / np.sqrt(sizes.clip(1))).astype(np.int64)
    buyers = np.arange(1, part.size + 1)
    if part.owners is not None:
        buyers = np.where(part.owners, part.owners.astype(np.int64), buyers)
    return _Baskets(offsets, codes, weights, buyers, *grouped(codes, n_items, owners(offsets)))


def _for_each_item(
    kernel: Callable[..., None], baskets: _Baskets, n_jobs: int | None, *args: object
) -> None:
    n_items, sizes = len(baskets.holder_starts) - 1, np.diff(baskets.offsets)

    def count(first: int) -> None:
        sums, met = np.zeros((n_items, 2), np.int64), np.empty(n_items + 1, np.int32)
        kernel(baskets, np.arange(first, n_items, stride), sums, met, job.signal, *args)

    with Job("Counting pairs", n_jobs, total=len(baskets.codes)) as job:
        stride = 4 * job.threads
        job.map(count, range(stride), cost=2.0 * (sizes @ sizes) + 1e4 * n_items)


def find_neighbourhoods(sample: Lists, n_items: int, n_jobs: int | None) -> Array:
    """Each item's neighbourhood. Its neighbours have the greatest cosines with it.

    A pair needs two buyers. With one, a rare item would give its basket away.
    """
    width = max(1, min(_MOST_NEIGHBOURS, math.isqrt(2 * _MOST_PRODUCTS // n_items) - 2, n_items))
    baskets, neighbours = _indexed(sample, n_items), np.full((n_items, width), -1, np.int32)
    norms = np.bincount(baskets.codes, baskets.weights.repeat(np.diff(baskets.offsets)), n_items)
    scales = 1 / np.sqrt(norms + 20 * _UNIT)
    cosines = np.empty(neighbours.shape, np.float32)
    _for_each_item(_pick_neighbours, baskets, n_jobs, scales, neighbours, cosines)
    return np.sort(np.hstack([neighbours, np.arange(n_items, dtype=np.int32)[:, None]]), axis=1)


def cross_products(parts: Iterable[Lists], members: Array, n_jobs: int | None) -> CrossProducts:
    """The cross-products within each neighbourhood, added up over `parts`."""
    n_items, width = members.shape
    cells = np.flatnonzero(members >= 0)
    cells_of = grouped(members.ravel()[cells], n_items, cells)
    products = np.zeros((n_items, width * (width + 1) // 2), np.int64)
    together, totals = np.zeros(members.shape, np.int64), np.zeros(2, np.int64)
    n_baskets = 0
    for part in parts:
        baskets = _indexed(part, n_items)
        _for_each_item(_add_products, baskets, n_jobs, members, *cells_of, products, together)
        shares = baskets.weights * np.diff(baskets.offsets)
        totals += int(shares @ baskets.weights), int(shares.sum())
        n_baskets += part.size
    counts = together[members == np.arange(n_items)[:, None]]
    unit = totals[0] / totals[1] if totals[1] else 1.0
    return CrossProducts(members, products, together, counts, n_baskets, unit)


def ridge_weights(
    totals: CrossProducts, penalty: float, dropout: float, n_jobs: int | None
) -> Array:
    """Beside `members`, each neighbour's coefficient in predicting its row's item.

    A neighbour is penalised by `penalty` baskets and by the share `dropout` of its own (Steck,
    2020), so that common items are shrunk too.
    """
    n_items, width = totals.members.shape
    rows, columns = np.sort(np.indices((width, width)), axis=0)[::-1]
    cells, diagonal = rows * (rows + 1) // 2 + columns, np.arange(width)

    def solve(span: tuple[int, int]) -> Array:
        items = np.arange(*span)
        grams = totals.products[items].astype(np.float64).take(cells, axis=1)
        each, own = np.nonzero(totals.members[items] == items[:, None])
        grams[each, own, own] = 0
        targets = grams[each, own, :, None]
        grams[each, own] = grams[each, :, own] = 0  # An item does not predict itself.
        grams[:, diagonal, diagonal] *= 1 + dropout
        grams[:, diagonal, diagonal] += penalty * totals.unit
        return np.linalg.solve(grams, targets)[..., 0]

    with Job("Fitting", n_jobs) as job, serial_blas():
        return np.concatenate(job.map(solve, spans(n_items, width**3 / 4), n_items * width**3 / 4))


@inline
def _count_row(baskets: _Baskets, item: int, by_buyer: bool, sums: Array, met: Array) -> int:
    """Weigh the baskets that `item` shares with each other item, and list those items in `met`.

    Beside each weight goes its one buyer or `_SEVERAL`; or else, for items up to `item`, a count.
    """
    n_met = 0
    for basket in baskets.holders[baskets.holder_starts[item] : baskets.holder_starts[item + 1]]:
        weight, buyer = baskets.weights[basket], baskets.buyers[basket]
        for code in baskets.codes[baskets.offsets[basket] : baskets.offsets[basket + 1]]:
            if code > item and not by_buyer:
                break
            other = np.uint32(code)
            met[np.uint64(n_met)] = code
            seen = sums[other, 1]
            n_met += seen == 0
            sums[other, 0] += weight
            one_buyer = buyer if (seen == 0) | (seen == buyer) else _SEVERAL
            sums[other, 1] = one_buyer if by_buyer else seen + 1
    return n_met


@kernel
def _pick_neighbours(
    baskets: _Baskets,
    items: Array,
    sums: Array,
    met: Array,
    signal: Array,
    scales: Array,
    neighbours: Array,
    cosines: Array,
) -> None:
    for item in items:
        if stopped(signal):
            return
        size, best, scores = 0, neighbours[item], cosines[item]
        n_met = _count_row(baskets, item, True, sums, met)
        advance(signal, baskets.holder_starts[item + 1] - baskets.holder_starts[item])
        for other in met[:n_met]:
            if sums[other, 1] == _SEVERAL and other != item:
                cosine = np.float32(sums[other, 0] * scales[other])
                size = keep_best(best, scores, size, other, cosine)
            sums[other, 0] = sums[other, 1] = 0


@kernel
def _add_products(
    baskets: _Baskets,
    items: Array,
    sums: Array,
    met: Array,
    signal: Array,
    members: Array,
    cell_starts: Array,
    cells: Array,
    products: Array,
    together: Array,
) -> None:
    """An item fills its own row of each neighbourhood that it sits in, so threads share no cell."""
    for item in items:
        if stopped(signal):
            return
        n_met = _count_row(baskets, item, False, sums, met)
        advance(signal, baskets.holder_starts[item + 1] - baskets.holder_starts[item])
        for cell in cells[cell_starts[item] : cell_starts[item + 1]]:
            owner, row = cell // members.shape[1], cell % members.shape[1]
            for column in range(row + 1):
                other = members[owner, column]
                if other >= 0:
                    products[owner, row * (row + 1) // 2 + column] += sums[other, 0]
                    if owner == item:
                        together[owner, column] += sums[other, 1]
            if owner < item:
                together[owner, row] += sums[owner, 1]
        for code in met[:n_met]:
            sums[code, 0] = sums[code, 1] = 0
