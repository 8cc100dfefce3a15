"""`recommender`."""

import itertools
from dataclasses import replace
from typing import Any

from orebody._base.arrays import Seed, generator
from orebody._base.errors import InputError
from orebody._base.parallel.threads import thread_count
from orebody.association.baskets.products import Taxonomy
from orebody.association.baskets.transactions import Transactions, as_transactions
from orebody.patterns.parts.lists import Lists
from orebody.patterns.vocabulary import Vocabulary
from orebody.recommend.baskets.learn import learn_baskets
from orebody.recommend.events.histories import new_histories
from orebody.recommend.events.learn import learn_events
from orebody.recommend.model import Model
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
    model: Model
    rng = generator(random_state, "held out")
    thread_count(n_jobs)
    data = data if isinstance(data, Sequences) else _products_only(as_transactions(data))
    vocabulary, notes = data.vocabulary, list(data.notes)
    if not len(vocabulary):
        raise InputError("The data holds no item, so there is nothing to recommend.")
    if isinstance(data, Sequences):
        sequences = new_histories(data, None, vocabulary)[0]
        model, trial = learn_events(sequences, len(vocabulary), rng, n_jobs)
        texts, written = {}, data.write_options
    else:
        model, trial = learn_baskets(data.lists.parts, data.origin.groups(vocabulary), rng, n_jobs)
        texts, written = dict(data.descriptions), data.file.write_options
        if data.origin.customer or data.origin.value:
            notes.append("Every basket counts alike here, whoever bought it and whatever it cost.")
    if not trial.n_cases:
        notes.append("There is too little data to hold any out, so the model is untested.")
    return Recommender(
        model, vocabulary, data.origin, trial, len(data), notes, texts, n_jobs, written
    )


def _products_only(data: Transactions) -> Transactions:
    """A level cannot be bought, and one that is hidden from a basket is given away by the rest."""
    if not data.origin.has_levels:
        return data
    levels = set(itertools.chain(*data.origin.taxonomy.levels_by_key.values()))
    sold = Vocabulary.of_values([item for item in data.vocabulary.items if item not in levels])[0]
    sold.loose, origin = data.vocabulary.loose, replace(data.origin, taxonomy=Taxonomy())
    codes = origin.taxonomy.code_table(data.vocabulary.items, sold).ravel()
    notes = [*data.notes, "Only products are offered, so their levels were not used."]
    parts = data.lists.parts.map(Lists.recoded, codes)
    products = Transactions.from_parts(parts, sold, notes, origin, data.file)
    products.descriptions = data.descriptions
    return products
