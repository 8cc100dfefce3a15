"""What to show about which event directly follows which."""

import math

import numpy as np

from orebody._base.arrays import Array
from orebody._base.display.view import Column, Figure, Plot, Table
from orebody._base.text import counted, percent
from orebody.patterns.vocabulary import Item
from orebody.report.plots.process_map import ROW_INCHES, Activity, Arrow, draw_process_map
from orebody.sequential.data.times import elapsed_text
from orebody.sequential.journeys.directly_follows import Graph
from orebody.sequential.patterns import arrow_text
from orebody.sequential.result import FrequentSequences
from orebody.sequential.sequences import Sequences

_MOST_BOXES, _ARROWS_A_BOX = 14, 1.6
_BRIEF_ROWS = 6
_MOST_FORKS = 2
_NOTABLE = 0.05  # Smaller shares, and differences between shares, are clutter.
_CLEAR_Z = 3.0  # Standard errors. The pair is the widest of several, so 2 would be too few.


def _edges(follows: Array) -> list[tuple[int, int]]:
    """The steps from one item to another, commonest first."""
    moves = follows * ~np.eye(len(follows), dtype=np.bool_)
    order = np.argsort(-moves, axis=None, kind="stable")[: np.count_nonzero(moves)]
    return [divmod(cell, len(follows)) for cell in order.tolist()]


def next_table(data: Sequences, graph: Graph) -> Table:
    """A first-order Markov chain: each event's likeliest successor, and its next likeliest."""
    names, rows = [*map(str, data.vocabulary.decode(graph.codes))], []
    for node in np.flatnonzero(graph.follows.any(axis=1)):
        times, shares = graph.follows[node], graph.follows[node] / graph.events[node]
        best, *others = np.argsort(-times, kind="stable")[: min(2, np.count_nonzero(times))]
        second = "".join(f"{names[other]} ({percent(shares[other])})" for other in others)
        rows.append((names[node], names[best], int(times[best]), shares[best], second))
    right = graph.follows.max(axis=1).sum() / max((graph.events - graph.ends).sum(), 1)
    among = f"Among the {len(names)} commonest events. " * (len(names) < len(data.vocabulary))
    caption = (
        f"{among}Where anything follows, the second column is right {percent(right)} of the time. "
        "orebody recommend predicts from a whole history."
    )
    counts = Column("times", "{:,}".format), Column("share", percent)
    columns = [Column("after"), Column("directly comes"), *counts, Column("next likeliest")]
    return Table("What comes next", columns, rows, caption, brief_rows=_BRIEF_ROWS)


def flow_plot(data: Sequences, graph: Graph) -> Plot:
    n = min(len(graph.codes), _MOST_BOXES)

    def draw(figure: Figure) -> None:
        order, edges = graph.usual_order(data.database, n), _main_edges(graph, n)
        waits = graph.median_waits(data.database, data.scale, edges)
        arrows = {
            (order.index(a), order.index(b)): Arrow(times, f"{times:,}\n{elapsed_text(wait)}")
            for (a, b), times, wait in zip(
                edges, map(graph.follows.item, edges), waits, strict=True
            )
        }
        names = data.vocabulary.decode(graph.codes)
        draw_process_map(
            figure, [Activity(str(names[i]), _detail(graph, i)) for i in order], arrows
        )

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
        for a, b in _edges(graph.follows[:n, :n])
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
        error = math.sqrt(pooled * (1 - pooled) * (1 / taken[pair]).sum())
        if high - low > max(_CLEAR_Z * error, _NOTABLE):
            sentence = (
                f"After {before}, {high:.0%} of those that take {ways[pair[0]]} reach "
                f"{arrow_text([goal])}, against {low:.0%} of those that take {ways[pair[1]]}."
            )
            sentences.append((low - high, sentence))
    return [sentence for _, sentence in sorted(sentences)[:_MOST_FORKS]]
