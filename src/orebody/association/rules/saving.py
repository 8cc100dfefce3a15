"""What a saved file of rules holds. It names only frequent items: a rare one may be a person."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from orebody._base.checks import whole_number
from orebody.association.baskets.origin import Origin
from orebody.association.rules.table import RuleTable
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
    store = table.store._replace(items=code_of.take(table.store.items))
    return {
        **table._replace(store=store).state(),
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
    table, origin = RuleTable.from_state(state, len(codes)), Origin.from_state(state["origin"])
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
