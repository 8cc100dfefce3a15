"""The worked solution of a k-medoids run."""

from collections.abc import Iterable

import numpy as np

from orebody._base.arrays import Array
from orebody._base.text import counted, listed, number
from orebody._base.trace import MOST_ROWS, Trace
from orebody.cluster.kmedoids.swaps import TIE, MedoidProblem, MedoidSet, Move


def medoids_text(medoids: Array) -> str:
    return f"row{'s' * (len(medoids) > 1)} {listed(np.sort(medoids).tolist(), 20)}"


def record_medoids(trace: Trace, title: str, medoids: Array, cost: float, text: str = "") -> None:
    summary = f"Medoids: {medoids_text(medoids)}. Total distance {number(cost, 6)}."
    trace.add(title, f"{text} {summary}".strip(), medoids=sorted(medoids.tolist()), cost=cost)


def record_build(trace: Trace, problem: MedoidProblem, move: Move) -> None:
    """One step of BUILD, with the best of the rows that it passed over."""
    before = move.medoids[:-1]
    rows = np.setdiff1d(np.arange(len(problem.weights)), before)
    costs = np.empty(0) if trace.full else MedoidSet(problem, before).prices(rows).added
    order: Array = np.lexsort((rows != move.row, costs)) if len(costs) else costs
    trace.add(
        f"BUILD {len(move.medoids)}: add row {move.row}",
        f"It leaves the least total distance, {number(move.cost, 6)}.",
        ("row added", "total distance"),
        ((int(rows[at]), float(costs[at])) for at in order),
        len(rows),
        row=move.row,
        cost=move.cost,
    )


def record_swap(trace: Trace, before: MedoidSet, move: Move, priced: Array | None) -> None:
    """One swap, with the cost of each swap that the `priced` rows (None for all) offered."""
    change = move.cost - before.cost
    trace.add(
        f"SWAP: row {move.row} replaces row {move.dropped}",
        f"The total swapping cost is {number(change, 6)}, which leaves {number(move.cost, 6)}.",
        *(() if trace.full else _swap_table(before, priced)),
        row=move.row,
        dropped=move.dropped,
        change=change,
        cost=move.cost,
    )


def record_end(trace: Trace, solution: MedoidSet) -> None:
    text = "No swap has a negative cost."
    trace.add("SWAP stops", text, *_swap_table(solution, None), always=True)


def record_result(trace: Trace, medoids: Array, labels: Array, distances: Array) -> None:
    cost = float(distances.sum())
    trace.add(
        "Result",
        f"{counted(len(medoids), 'cluster')} around {medoids_text(medoids)}, "
        f"with a total distance of {number(cost, 6)}.",
        ("row", "cluster", "medoid", "distance"),
        (
            (row, int(label), int(medoids[label]), float(distances[row]))
            for row, label in enumerate(labels)
        ),
        len(labels),
        always=True,
        medoids=medoids.tolist(),
        cost=cost,
    )


def _swap_table(
    solution: MedoidSet, priced: Array | None
) -> tuple[tuple[str, ...], Iterable[tuple[int, int, float]], int]:
    """Headings, the cheapest swaps in order, and how many swaps there are."""
    medoids = solution.medoids
    rows = np.arange(len(solution.problem.weights)) if priced is None else priced
    rows = np.setdiff1d(rows, medoids)
    n_swaps = len(rows) * len(medoids)
    if len(rows) > MOST_ROWS:
        rows = np.sort(rows[np.argsort(solution.prices(rows).swapped)[:MOST_ROWS]])
    prices = solution.prices(rows)
    changes = (prices.added + prices.losses).T - solution.cost
    changes[np.abs(changes) <= TIE * solution.cost] = 0
    cheapest = np.unravel_index(np.argsort(changes, axis=None, kind="stable"), changes.shape)
    swaps = (
        (int(medoids[place]), int(rows[at]), float(changes[at, place]))
        for at, place in zip(*cheapest, strict=True)
    )
    return ("medoid", "replaced by", "total swapping cost"), swaps, n_swaps
