"""From sequences to an `EventModel`, with its weights chosen on held-out sequences."""

from dataclasses import replace

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.parallel.partitions import Partitions
from orebody.patterns.parts.lists import Lists, PartitionedLists, one_part
from orebody.recommend.events.contexts import Steps
from orebody.recommend.events.counting import Examples, count_followers
from orebody.recommend.events.model import EventModel
from orebody.recommend.holdout import held_out, latest
from orebody.recommend.model import Cases, Evaluation, choose_weights
from orebody.recommend.ranking import usual_weights
from orebody.recommend.shortlist import Links

_SAMPLE_EVENTS = 500_000  # Weights are chosen on the latest sequences, up to this.
_MOST_CASES = 16_000
_LEAST_UNITS = 50  # With fewer sequences, this many stretches of steps are held out from.
_LATELY = 0.2  # The newest share of those. On seven logs, 0.1 to 0.3 do alike.
_UNSEEN = 3  # Events that a context is assumed to have led to besides those counted.


def learn_events(
    sequences: PartitionedLists, n_items: int, rng: np.random.Generator, n_jobs: int | None
) -> tuple[EventModel, Evaluation]:
    """`sequences` have times, and are sorted by them."""
    sample = latest(sequences.parts.map(_in_order_of_starting), _SAMPLE_EVENTS)
    steps = Steps(sample)
    examples = steps.followed()[-_SAMPLE_EVENTS:]
    units, n_units = steps.sequences[examples], sample.size
    if n_units < _LEAST_UNITS:
        n_units = min(_LEAST_UNITS, len(examples))
        units = np.arange(len(examples)) * n_units // len(examples)
    is_held, is_last = (mask[units] for mask in held_out(n_units, n_units, rng))
    known = examples[~is_held]
    counts = np.bincount(steps.events(known + 1)[1], minlength=n_items)
    earlier = Examples(steps, known)
    trained = _fit(one_part(earlier), earlier, counts, sample.size, n_jobs)

    asked = np.flatnonzero(is_held & (examples > steps.opening(examples)))
    asked = np.sort(rng.permutation(asked)[:_MOST_CASES])
    at = examples[asked]
    numbers, answers = steps.events(at + 1)
    answers = numbers.astype(np.int64) << 32 | answers
    later = is_last[asked]
    cases = Cases(
        lambda block: (steps, at[block], later[block]), answers, units[asked], np.ones(len(at))
    )
    rivals = {
        "Markov chain": _markov_chain(steps, known, at, int(counts.argmax()))[:, None],
        "best-sellers": np.full((len(at), 1), counts.argmax()),
    }
    weights, trial = choose_weights(trained, cases, rivals, 1, n_jobs)

    parts = sequences.parts.map_each(_every_step, sequences.starts[:-1].tolist()).keep()
    model = _fit(
        parts, Examples(steps, examples), sequences.entries(n_items), sequences.n_lists, n_jobs
    )
    return replace(model, weights=weights), trial


def _in_order_of_starting(part: Lists) -> Lists:
    assert part.times is not None
    part = part.picked(np.flatnonzero(np.diff(part.offsets)))
    assert part.times is not None
    ties = [] if part.ids is None else part.ids.get_columns()
    keys = [pl.Series(part.times[part.offsets[:-1]]), *ties]
    return part._replace(ids=pl.DataFrame({str(place): key for place, key in enumerate(keys)}))


def _every_step(part: Lists, first_sequence: int) -> Examples:
    steps = Steps(part)
    return Examples(steps, steps.followed(), first_sequence)


def _fit(
    parts: Partitions[Examples],
    sample: Examples,
    counts: Array,
    n_sequences: int,
    n_jobs: int | None,
) -> EventModel:
    """`counts` has the events of each item."""
    n_items, items = len(counts), np.arange(len(counts))
    recent = sample._replace(chosen=sample.chosen[int(len(sample.chosen) * (1 - _LATELY)) :])
    found = count_followers(parts, recent, (n_items, int(counts.sum()), n_sequences), n_jobs)
    keys, rows = np.unique(found.keys, return_inverse=True)
    links, kept = Links.strongest(
        np.append(rows, len(keys) + items),
        len(keys) + n_items + 1,
        np.append(found.items, items),
        np.append(found.counts / (found.totals + _UNSEEN), np.ones(n_items)),
        (counts + 0.1) / (counts + 0.1).sum(),
    )
    weights = usual_weights(EventModel.features)
    return EventModel(links, weights, keys, np.append(found.counts, counts)[kept])


def _markov_chain(steps: Steps, known: Array, at: Array, otherwise: int) -> Array:
    """For the steps `at`, the event that most often follows the same step among the `known`."""
    numbers, items = steps.events(known + 1)
    pairs = pl.DataFrame({"step": steps.contexts(0, known)[1][numbers], "item": items})
    counts = pairs.group_by("step", "item").len().sort("len", "item", descending=[True, False])
    asked = pl.DataFrame({"step": steps.contexts(0, at)[1]})
    found = asked.join(counts.unique("step", keep="first"), "step", "left", maintain_order="left")
    return found["item"].fill_null(otherwise).to_numpy()
