"""Fresh data as histories in the item codes of a model."""

import inspect
import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.parallel.scale_out import is_bag
from orebody._base.text import counted, listed
from orebody.association.baskets.new_baskets import is_table
from orebody.patterns.parts.lists import Lists, PartitionedLists
from orebody.patterns.vocabulary import Vocabulary, as_items
from orebody.sequential.data.events import Events
from orebody.sequential.data.sessions import without_repeats
from orebody.sequential.sequences import Sequences


def as_one_history(data: Any, vocabulary: Vocabulary) -> tuple[bool, Any]:
    """Whether `data` is a single history, which has a bare event or none; and `data`, unspent."""
    is_file = isinstance(data, str) and vocabulary.code(data) is None and os.path.isfile(data)  # noqa: PTH113
    if is_file or isinstance(data, Sequences | os.PathLike) or is_table(data) or is_bag(data):
        return False, data
    if isinstance(data, set | frozenset):
        raise InputError("The history is given as a set, which has no order; use a list.")
    steps = as_items(data)
    nested = [isinstance(step, Iterable) and not isinstance(step, str) for step in steps]
    return not (steps and all(nested)), steps


def new_histories(
    data: Any, origin: dict[str, Any] | None, vocabulary: Vocabulary
) -> tuple[PartitionedLists, list[str]]:
    """Read `data` as `origin` describes. An unknown event keeps its place, with the code -1."""
    is_path = isinstance(data, str | os.PathLike)
    if origin is not None and (is_path or is_table(data)):
        data = Sequences.from_events(data, **origin)
    elif not isinstance(data, Sequences):
        data = Sequences.read(data) if is_path else Sequences.from_lists(data)
    codes = [vocabulary.code(item) for item in data.items]
    notes = list(data.notes)
    if unknown := [item for item, code in zip(data.items, codes, strict=True) if code is None]:
        notes.append(
            f"The model does not know {counted(len(unknown), 'event')}, and goes by the steps "
            f"around them: {listed(map(repr, unknown), 5)}."
        )
    code_of = np.array([-1 if code is None else code for code in codes], np.int32)
    parts = data.database.parts
    if origin is not None and origin.get("collapse_repeats"):  # Lists too, as the model saw none.
        parts = parts.map(without_repeats)
    return PartitionedLists(parts.map(_recoded, code_of)), notes


def checked_origin(saved: Any) -> dict[str, Any] | None:
    """Saved keywords of `Sequences.from_events`, if it takes them."""
    if saved is not None:
        inspect.signature(Sequences.from_events).bind(None, **saved)
    return saved


def _recoded(events: Events, code_of: Array) -> Lists:
    return Lists(events.starts, code_of.take(events.items), events.times, events.ids)
