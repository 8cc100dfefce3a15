"""`recommender`."""

from dataclasses import replace
from typing import Any

import numpy as np

from orebody._base.arrays import Seed, generator
from orebody._base.errors import InputError
from orebody._base.parallel.threads import thread_count
from orebody.association.baskets.products import Taxonomy
from orebody.association.baskets.transactions import Transactions, as_transactions
from orebody.patterns.parts.lists import Lists
from orebody.patterns.vocabulary import Item, Vocabulary
from orebody.recommend.baskets.learn import learn_baskets
from orebody.recommend.events.histories import new_histories
from orebody.recommend.events.learn import learn_events
from orebody.recommend.model import OfferModel
from orebody.recommend.result import Recommender
from orebody.sequential.sequences import Sequences


def recommender(data: Any, *, random_state: Seed = 0, n_jobs: int | None = None) -> Recommender:
    """Learn what else goes in a basket, or which event comes next.

    Settings are chosen on data that is held out, and the model is then fitted to all of it.

    Parameters
    ----------
    data
        `Transactions` or lists of items, for baskets. `Sequences`, for the very next event.
    random_state
        The seed that picks what is held out.
    n_jobs
        Threads to use; by default, every core. It changes no result.
    """
    model: OfferModel
    rng = generator(random_state, "held out")
    thread_count(n_jobs)
    data = data if isinstance(data, Sequences) else _offerable(as_transactions(data))
    vocabulary, notes = data.vocabulary, list(data.notes)
    if not len(vocabulary):
        raise InputError("The data holds no item, so there is nothing to recommend.")
    if isinstance(data, Sequences):
        sequences = new_histories(data, None, vocabulary)[0]
        model, trial = learn_events(sequences, len(vocabulary), rng, n_jobs)
        write_options = data.write_options
    else:
        model, trial = learn_baskets(data.lists.parts, data.origin.groups(vocabulary), rng, n_jobs)
        write_options = data.file.write_options
    if not trial.n_cases:
        notes.append("There is too little data to hold any out, so the model is untested.")
    learnt = model, vocabulary, data.origin, trial, len(data), notes
    return Recommender(*learnt, getattr(data, "descriptions", {}), n_jobs, write_options)


def _offerable(data: Transactions) -> Transactions:
    """Without levels, which nobody buys, or a category of one row, which may name a person."""
    origin, left_out = data.origin, set[Item]()
    if origin.has_levels:
        left_out.update(*origin.taxonomy.levels_by_key.values())
        note = "Levels were left out; only the products themselves are offered."
    elif origin.form == "table":
        left_out.update(data.vocabulary.decode(np.flatnonzero(data.item_counts < 2)))
        note = "Values that only one row holds were left out."
    if not left_out:
        return data
    is_kept = np.array([item not in left_out for item in data.items])
    vocabulary = Vocabulary.of_values(data.vocabulary.decode(np.flatnonzero(is_kept)))[0]
    vocabulary.loose = data.vocabulary.loose
    attributes = tuple(one.limited_to(set(vocabulary.items)) for one in origin.attributes)
    origin = replace(origin, attributes=attributes, taxonomy=Taxonomy())
    codes = np.where(is_kept, is_kept.cumsum(dtype=np.int32) - 1, -1)
    parts = data.lists.parts.map(Lists.recoded, codes)
    kept = Transactions.from_parts(parts, vocabulary, [*data.notes, note], origin, data.file)
    kept.descriptions = data.descriptions
    return kept
