"""AGNES in which two clusters can merge only if a link of a given graph joins them.

Ward, centroid and median linkage compare the clusters' means, as ever. The others see only the
lengths of links, as in scikit-learn: a union's link to a neighbour of both its parts follows the
linkage's formula, and its other links keep their lengths. A merge can be lower than the last.

A merge visits the links of both its clusters, so time is between O(m log m) for m links, and
O(n m) when one cluster grows a row at a time. Memory is O(m + n d).
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree

from orebody._base.arrays import Array
from orebody._base.compile.jit import inline, kernel
from orebody._base.errors import InputError, warn
from orebody._base.parallel.memory import require_memory
from orebody._base.parallel.signals import advance, stopped
from orebody._base.parallel.threads import Job
from orebody.cluster.hierarchical import neighbour_queue, ward
from orebody.cluster.hierarchical.merges import Merges, empty_merges, pair_numbers, sorted_edges
from orebody.distance.metrics import Points, raw_distance, subset, true_distance
from orebody.distance.pairwise import nearest

_BYTES_A_LINK = 150


class _Links(NamedTuple):
    """Link `i` of `m` has the ends `i` and `m + i`. A cluster is named by its first row."""

    owners: Array  # Per end: its cluster.
    following: Array  # Per end: the cluster's next end, or -1.
    heads: Array  # Per cluster: its first end.
    met: Array  # Per cluster: the step at which a union last met it, and by which link.
    queue: neighbour_queue.NeighbourQueue  # A slot for each link; infinite once it is dropped.


def constrained_merges(points: Points, connectivity: Any, method: str, job: Job) -> Merges:
    n, (lower, higher) = len(points.ids), _linked_pairs(points, connectivity, job)
    m, by_means = len(lower), method in ward.BY_MEANS
    clusters = ward.new_centroids(points.rows if by_means else np.empty((n, 0)), np.ones(n), method)
    following, heads, met = np.empty(2 * m, np.int64), np.full(n, -1), np.full((n, 2), -1)
    links = _Links(np.append(lower, higher), following, heads, met, neighbour_queue.empty_queue(m))
    _measure_links(points, links, clusters)
    if method == "single":  # The spanning tree of ranks follows the tie rule, and has no zeros.
        edges = Merges(lower, higher, links.queue.distances[m:])
        edges, _ = sorted_edges(edges, pair_numbers(lower, higher))
        ranks = sparse.csr_matrix((np.arange(1.0, m + 1), edges[:2]), (n, n))
        chosen = np.sort(minimum_spanning_tree(ranks).data).astype(np.int64) - 1
        return Merges(*(column[chosen] for column in edges))
    neighbour_queue.build_queue(links.queue)
    merges, rule = empty_merges(n - 1), (method == "complete", method == "weighted")
    job.run(lambda: _merge(links, clusters, rule, merges, job.signal))
    return merges._replace(heights=np.sqrt(merges.heights)) if by_means else merges


def _linked_pairs(points: Points, connectivity: Any, job: Job) -> tuple[Array, Array]:
    """The two rows of each link. Every two separate groups are linked by their nearest rows."""
    n = len(points.ids)
    try:
        graph = sparse.csr_matrix(connectivity, dtype=float) != 0
    except (TypeError, ValueError) as error:
        raise InputError(f"connectivity must be a matrix of numbers ({error}).") from error
    if graph.shape != (n, n):
        raise InputError(f"connectivity has shape {graph.shape}, but X has {n:,} rows.")
    count, groups = connected_components(graph, directed=False)
    require_memory(_BYTES_A_LINK * (graph.nnz + count**2 / 2), "connectivity", "Link fewer rows.")
    if count > 1:
        warn([f"connectivity leaves {count:,} separate groups, so their nearest rows are linked."])
    pairs = [sparse.triu(graph + graph.T, 1).nonzero()]
    for group in range(1, count):
        own, earlier = np.flatnonzero(groups == group), np.flatnonzero(groups < group)
        found, distances = nearest(subset(points, earlier), subset(points, own), job.threads)
        order = np.lexsort((distances, groups[earlier]))
        best = order[groups[earlier[order]].searchsorted(np.arange(group))]
        pairs.append((earlier[best], own[found[best]]))
    return tuple(np.concatenate(pairs, axis=1, dtype=np.int64))


@inline
def _set_length(links: _Links, link: int, length: float) -> None:
    neighbour_queue.set_entry(
        links.queue, link, len(links.owners) // 2 + link, length, links.owners
    )
    neighbour_queue.update_queue(links.queue, link)


@kernel
def _measure_links(points: Points, links: _Links, clusters: ward.Centroids) -> None:
    owners, m = links.owners, len(links.owners) // 2
    for end in range(2 * m):
        links.following[end], links.heads[owners[end]] = links.heads[owners[end]], end
    for link in range(m):
        a, b = owners[link], owners[m + link]
        if clusters.rows.size:
            length = ward.squared_height(clusters, a, b)
        else:
            length = true_distance(points.metric, raw_distance(points, a, points, b))
        neighbour_queue.set_entry(links.queue, link, m + link, length, owners)


@kernel
def _merge(
    links: _Links, clusters: ward.Centroids, rule: tuple[bool, bool], merges: Merges, signal: Array
) -> None:
    (owners, following, heads, met, queue), (by_longest, by_halves) = links, rule
    m, by_means = len(owners) // 2, clusters.rows.size > 0
    lengths = queue.distances[m:]
    for step in range(len(merges.heights)):
        if stopped(signal):
            return
        a, b = owners[queue.slots[1]], owners[m + queue.slots[1]]
        kept, gone = min(a, b), max(a, b)
        merges.left[step], merges.right[step], merges.heights[step] = kept, gone, queue.distances[1]
        sizes = (1.0, 1.0) if by_halves else (clusters.sizes[kept], clusters.sizes[gone])
        ward.absorb(clusters, kept, gone)
        ends, heads[kept] = (heads[kept], heads[gone]), -1
        for first in ends:
            after = first
            while after >= 0:
                end, after = after, following[after]
                link, other = (end, owners[end + m]) if end < m else (end - m, owners[end - m])
                old, length = lengths[link], math.inf
                if old == math.inf:
                    continue
                if met[other, 0] == step and not by_means:
                    twin = met[other, 1]
                    mean = (lengths[twin] * sizes[0] + old * sizes[1]) / (sizes[0] + sizes[1])
                    _set_length(links, twin, max(lengths[twin], old) if by_longest else mean)
                elif met[other, 0] != step and other != kept and other != gone:
                    met[other, 0], met[other, 1] = step, link
                    following[end], heads[kept] = heads[kept], end
                    length = ward.squared_height(clusters, kept, other) if by_means else old
                if length != old or owners[end] != kept:
                    owners[end] = kept
                    _set_length(links, link, length)
        advance(signal, 1)
