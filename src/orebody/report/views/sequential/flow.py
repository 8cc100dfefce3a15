"""What to show about which event directly follows which."""

import math
from typing import TYPE_CHECKING

import numpy as np

from orebody._base.arrays import Array
from orebody._base.text import counted, percent
from orebody.patterns.vocabulary import Item
from orebody.report.plots.process_map import ROW_INCHES, Arrow, Box, draw_process_map
from orebody.report.view import Column, Plot, Table
from orebody.sequential.data.times import elapsed_text
from orebody.sequential.journeys.directly_follows import Graph
from orebody.sequential.patterns import arrow_text
from orebody.sequential.result import FrequentSequences
from orebody.sequential.sequences import Sequences

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_BOXES, _ARROWS_A_BOX = 14, 1.6
_PAGE_ROWS, _BRIEF_ROWS = 30, 6
_MOST_FORKS = 2
_NOTABLE = 0.05  # Smaller shares, and differences between shares, are clutter.
_CLEAR_Z = 3.0  # Standard errors. The pair is the widest of several, so 2 would be too few.


def _edges(follows: Array, most: int) -> list[tuple[int, int]]:
    """The commonest steps from one item to another."""
    moves = follows * ~np.eye(len(follows), dtype=np.bool_)
    order = np.argsort(-moves, axis=None, kind="stable")[: min(most, np.count_nonzero(moves))]
    return [divmod(cell, len(follows)) for cell in order.tolist()]


def next_table(data: Sequences, graph: Graph) -> Table:
    names, edges = data.vocabulary.decode(graph.codes), _edges(graph.follows, _PAGE_ROWS)
    return Table(
        "What comes next",
        [
            Column("after"),
            Column("directly comes"),
            Column("times", "{:,}".format),
            Column("share", percent),
        ],
        [
            (
                str(names[a]),
                str(names[b]),
                int(graph.follows[a, b]),
                graph.follows[a, b] / graph.events[a],
            )
            for a, b in edges
        ],
        "The share is of the first event's occurrences. Repeats are left out. To predict the next "
        "event from a whole history, use orebody recommend.",
        len(_edges(graph.follows, graph.follows.size)),
        _BRIEF_ROWS,
    )


def flow_plot(data: Sequences, graph: Graph) -> Plot:
    n = min(len(graph.codes), _MOST_BOXES)

    def draw(figure: "Figure") -> None:
        order, edges = graph.usual_order(data.database, n), _main_edges(graph, n)
        waits = graph.median_waits(data.database, data.scale, edges)
        arrows = {
            (order.index(a), order.index(b)): Arrow(times, f"{times:,}\n{elapsed_text(wait)}")
            for (a, b), times, wait in zip(
                edges, map(graph.follows.item, edges), waits, strict=True
            )
        }
        names = data.vocabulary.decode(graph.codes)
        draw_process_map(figure, [Box(str(names[i]), _detail(graph, i)) for i in order], arrows)

    which = "events" if n == len(data.vocabulary) else f"{n} commonest events"
    caption = (
        f"The main steps among the {which}, in their usual order. Each arrow gives how many "
        "times one directly follows the other, and the median wait. Orange arrows lead back."
    )
    return Plot("flow", "What directly follows what", draw, caption, (10.0, 0.3 + ROW_INCHES * n))


def _main_edges(graph: Graph, n: int) -> list[tuple[int, int]]:
    """The commonest edges among `n` nodes, after each node's own commonest way in and out."""
    ranked = [
        (a, b)
        for a, b in _edges(graph.follows[:n, :n], n * n)
        if graph.follows[a, b] >= _NOTABLE * min(graph.events[a], graph.events[b])
    ]
    ways_in, ways_out = ({edge[end]: edge for edge in reversed(ranked)} for end in (1, 0))
    needed = dict.fromkeys([*ways_in.values(), *ways_out.values()])
    return list(needed | dict.fromkeys(ranked))[: max(len(needed), int(_ARROWS_A_BOX * n))]


def _detail(graph: Graph, node: int) -> str:
    total = graph.events[node]
    shares = {"first": graph.starts, "repeat": graph.follows.diagonal(), "last": graph.ends}
    leading = sorted(shares, key=lambda word: -shares[word][node])[:2]
    words = [
        f"{shares[w][node] / total:.0%} {w}" for w in leading if shares[w][node] >= _NOTABLE * total
    ]
    return ", ".join([counted(total, "time"), *words])


def fork_findings(found: FrequentSequences, graph: Graph) -> list[str]:
    """Sentences on alternative steps after which clearly different shares go on, widest first."""
    data, forks = found.data, dict[tuple[Item, tuple[Item, ...]], list[Item]]()
    for nodes in graph.alternatives():
        before, *ways, after = data.vocabulary.decode(graph.codes[list(nodes)])
        goal = found.settings.get("ends_with", [after])
        if {before, *ways}.isdisjoint(goal):
            forks[before, tuple(goal)] = [*forks.get((before, tuple(goal)), []), *ways]
    sentences = []
    for (before, goal), named in forks.items():
        ways = list(dict.fromkeys(named))
        patterns = [pattern for way in ways for pattern in ([way], [way, goal])]
        taken, reached = data.count_each(patterns, **found.constraints).reshape(-1, 2).T
        shares = reached / taken
        pair = [int(shares.argmax()), int(shares.argmin())]
        (high, low), pooled = shares[pair], reached[pair].sum() / taken[pair].sum()
        if high - low > max(
            _CLEAR_Z * math.sqrt(pooled * (1 - pooled) * (1 / taken[pair]).sum()), _NOTABLE
        ):
            sentence = (
                f"Of the ways on from {before}, {ways[pair[0]]} leads to {arrow_text([goal])} in "
                f"{high:.0%} of its sequences, and {ways[pair[1]]} in {low:.0%}."
            )
            sentences.append((low - high, sentence))
    return [sentence for _, sentence in sorted(sentences)[:_MOST_FORKS]]
