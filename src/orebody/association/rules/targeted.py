"""The itemsets that rules about some required items need, without mining any others.

Each such rule splits a frequent itemset that holds all the required items, and those are mined from
the baskets that hold them. Their other subsets, which give confidence and lift, are then counted.
"""

import numpy as np

from orebody.association.baskets.transactions import Transactions
from orebody.association.itemsets.algorithms import Request
from orebody.association.itemsets.mining import mine
from orebody.association.rules.splitting import require_room_for_rules
from orebody.patterns.limits import TooManyResults
from orebody.patterns.store import ROOT, PatternStore, concatenate_stores


def subsets_around(data: Transactions, request: Request) -> PatternStore:
    """Every subset of the frequent itemsets that hold `request.has`."""
    found, n_has = mine(data, request)[0], len(request.has)
    if not found.n_rows:
        return concatenate_stores([])
    # The required items are the first nodes, in a chain from which all the others hang.
    parents, items, known = found.parents[n_has:] - n_has, found.items[n_has:], found.counts
    n_nodes = (len(items) + 1 << n_has) - 1
    if n_nodes > request.limit:
        raise TooManyResults
    require_room_for_rules(n_nodes)
    for item in request.has:  # A copy of the tree so far goes below each.
        parents = np.concatenate([parents, [ROOT], parents + len(parents) + 1], dtype=np.int32)
        items = np.concatenate([items, [item], items], dtype=np.int32)
    counts = np.empty(n_nodes, np.int32)
    n_unknown = n_nodes - len(known[n_has - 1 :])  # The last copy is below all the required items.
    lacking = PatternStore(parents[:n_unknown], items[:n_unknown], counts[:n_unknown])
    counts[:n_unknown], counts[n_unknown:] = data.count(lacking, request.n_jobs), known[n_has - 1 :]
    return PatternStore(parents, items, counts)
