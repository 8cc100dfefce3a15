"""What a saved file of rules holds. It names only frequent items: a rare one may be a person."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from orebody._base.archive import saved_array
from orebody._base.arrays import Array
from orebody._base.checks import whole_number
from orebody.association.baskets.origin import Origin
from orebody.association.baskets.totals import TOTALS
from orebody.association.itemsets.lattice import build_lattice, canonical_store, with_subsets
from orebody.association.itemsets.null_model import NullModel
from orebody.association.rules.splitting import ANTECEDENT, CONSEQUENT, WHOLE
from orebody.association.rules.table import RuleTable
from orebody.patterns.store import ROOT, PatternStore
from orebody.patterns.thresholds import exact_ratio
from orebody.patterns.vocabulary import Item, Vocabulary


def items_state(
    table: RuleTable, vocabulary: Vocabulary, origin: Origin, descriptions: Mapping[Item, str]
) -> dict[str, Any]:
    """The rules and their items."""
    named = set(vocabulary.decode(np.unique(table.store.items)))
    attributes = tuple(one.limited_to(named) for one in origin.attributes)
    saved = Vocabulary.of_values([*named, *(x for one in attributes for x in one.labels())])[0]
    code_of = np.array([saved.code(item) or 0 for item in vocabulary.items], np.int32)
    store, nodes, n_baskets, null_model, totals = table.trimmed()
    return {
        "parents": store.parents,
        "items": code_of.take(store.items),
        "counts": store.counts.astype(np.int64),
        "rules": nodes,
        "n_baskets": n_baskets,
        "null_model": null_model and asdict(null_model),
        "totals": totals,
        "vocabulary": saved.items,
        "loose": vocabulary.loose,
        "origin": replace(origin, attributes=attributes).state(),
        "descriptions": [pair for pair in descriptions.items() if pair[0] in named],
    }


def checked_fields(state: dict[str, Any]) -> dict[str, Any]:
    """The fields of `Rules`, but for the measures and descriptions."""
    vocabulary, codes = Vocabulary.of_values(list(state["vocabulary"]))
    vocabulary.loose = bool(state["loose"])
    if not np.array_equal(codes, np.arange(len(codes))):
        raise ValueError("the saved items are out of order")
    table, origin = _checked_table(state, len(codes)), Origin.from_state(state["origin"])
    origin.groups(vocabulary)
    settings, longest = dict(state["settings"]), int(table.store.row_lengths().max(initial=0))
    whole_number("min_count", settings["min_count"])
    exact_ratio("min_confidence", settings["min_confidence"])
    for name, least in (("max_len", max(longest, 1)), ("max_consequent_len", 1)):
        whole_number(name, settings.get(name, least), least)
    return {
        "table": table,
        "vocabulary": vocabulary,
        "settings": settings,
        "origin": origin,
        "notes": list(map(str, state["notes"])),
        "recounted": bool(state["recounted"]),
        "n_unsaved_items": whole_number("n_items", state["n_items"], longest) - len(codes),
    }


def _checked_table(state: dict[str, Any], n_items: int) -> RuleTable:
    """Check everything that the kernels and the measures take on trust."""
    parents, n = saved_array(state["parents"], np.int32, None), int(state["n_baskets"])
    items = saved_array(state["items"], np.int32, len(parents))
    counts = saved_array(state["counts"], np.int64, len(parents))
    nodes = saved_array(state["rules"], np.int32, None, 3)
    _require(0 <= n < 2**31, parents >= ROOT, parents < np.arange(len(parents)))
    _require(items >= 0, items < n_items, counts >= 0, nodes >= 0, nodes < len(parents))
    _require(counts <= np.append(counts, n)[parents])
    store = PatternStore(parents, items, counts)
    ordered = canonical_store(store)
    _require(ordered.parents == parents, ordered.items == items)
    _require((parents == ROOT) | (items > items[parents]))
    with_subsets(store, slice(None))
    hashes, lengths = build_lattice(store).hashes[nodes], store.row_lengths()[nodes]
    _require(hashes[:, WHOLE] == hashes[:, ANTECEDENT] ^ hashes[:, CONSEQUENT])
    _require(lengths[:, WHOLE] == lengths[:, ANTECEDENT] + lengths[:, CONSEQUENT])
    both, left, right = counts[nodes.T]
    _require(both <= left, both <= right, left + right - both <= n)
    totals = {k: saved_array(v, np.float64, len(parents)) for k, v in dict(state["totals"]).items()}
    _require(set(totals) <= set(TOTALS), *map(np.isfinite, totals.values()))
    null = None if state["null_model"] is None else NullModel.from_state(state["null_model"])
    return RuleTable(store, nodes, n, null, totals)


def _require(*conditions: Array | bool) -> None:
    if not all(np.all(condition) for condition in conditions):
        raise ValueError("the saved rules are inconsistent")


def from_format_1(state: dict[str, Any]) -> dict[str, Any]:
    """Format 1 has no basket sizes, customers or levels, and only a note tells of a recount."""
    return {
        **state,
        "origin": {**Origin().state(), **state["origin"]},
        "null_model": None,
        "totals": {},
        "n_items": len(state["vocabulary"]),
        "recounted": any("recounted on" in note for note in state["notes"][:1]),
    }
