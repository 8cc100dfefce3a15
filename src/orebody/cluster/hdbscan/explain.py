"""The worked solution of an HDBSCAN run: core distances, the tree, and why each cluster won."""

import numpy as np

from orebody._base.arrays import Array
from orebody._base.text import counted, listed
from orebody._base.trace import Trace
from orebody.cluster.hdbscan.condense import FlatClusters
from orebody.cluster.hierarchical.merges import Merges

_MOST_LISTED = 12


def explain_hdbscan(
    flat: FlatClusters, cores: Array, edges: Merges, min_size: int, min_samples: int
) -> Trace:
    """Describe a fit, given its spanning tree's edges from the shortest."""
    tree, labels, n = flat.tree, flat.labels, len(flat.labels)
    trace = Trace(f"HDBSCAN with min_cluster_size {min_size:,} and min_samples {min_samples:,}")
    trace.add(
        "Core distances",
        f"A row's core distance takes in {counted(min_samples, 'row')}, itself included.",
        ("row", "core distance"),
        enumerate(cores),
        n,
        core_distances=cores,
    )
    trace.add(
        "Spanning tree",
        "Two rows' mutual reachability is the greatest of their distance and their core distances."
        "\nThese links join all the rows at the least total. They are cut from the longest down.",
        ("row", "other row", "mutual reachability"),
        ((min(a, b), max(a, b), length) for a, b, length in zip(*map(np.flip, edges), strict=True)),
        n - 1,
    )
    parents, sizes, births, ends = tree.branches
    clusters = {branch: cluster for cluster, branch in enumerate(tree.chosen.tolist())}
    trace.add(
        "Condensed tree",
        f"A part of under {min_size:,} rows only falls out of its branch; larger parts are new "
        "branches.\nStability is the sum over its rows of 1 / (distance on leaving) - 1 / birth."
        "\nBy default a branch is chosen unless those below it are more stable in all.",
        ("branch", "parent", "rows", "birth", "end", "stability", "cluster"),
        (
            (c, parents[c] if c else None, sizes[c], births[c], ends[c], own, clusters.get(c))
            for c, own in enumerate(tree.stabilities)
        ),
        len(parents),
        stabilities=tree.stabilities,
    )
    noise = np.flatnonzero(labels < 0)
    rows = f": {listed(noise, _MOST_LISTED)}" if len(noise) else ""
    trace.add(
        "Result",
        f"{counted(len(clusters), 'cluster')}, and {counted(len(noise), 'noise row')}{rows}.\n"
        "A row's probability is its cluster's end over the distance at which it leaves, up to 1.",
        ("row", "cluster", "leaves at", "probability"),
        zip(range(n), labels, tree.row_exits, flat.probabilities, strict=True),
        n,
        labels=labels,
    )
    return trace
