import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize
from scipy.special import log_softmax

import orebody as ob
from orebody.patterns.grouping import offsets_of
from orebody.patterns.parts.lists import Lists, one_part
from orebody.recommend import ranking
from orebody.recommend.baskets import neighbours
from orebody.recommend.events import counting
from orebody.recommend.events.contexts import KINDS, Steps
from orebody.recommend.shortlist import Cues, Links, shortlist
from tests.naive import recommend as naive

N_ITEMS = 7
items = st.integers(0, N_ITEMS - 1)
some_baskets = st.lists(st.sets(items), min_size=1, max_size=25)


def as_lists(baskets):
    codes = np.array([item for basket in baskets for item in sorted(basket)], np.int32)
    return Lists(offsets_of([len(basket) for basket in baskets]), codes)


@given(some_baskets, st.integers(1, N_ITEMS), st.integers(0, 25))
def test_each_item_is_regressed_on_its_nearest_neighbours(baskets, most, cut):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(neighbours, "_MOST_NEIGHBOURS", most)
        members = neighbours.find_neighbourhoods(as_lists(baskets), N_ITEMS, 1)
    totals = neighbours.cross_products(map(as_lists, (baskets[:cut], baskets[cut:])), members, 1)
    weights = neighbours.ridge_weights(totals, 2, 0.3, 1)
    for item, neighbourhood in enumerate(members):
        near, places = (
            naive.neighbours(baskets, item, most),
            (neighbourhood >= 0) & (neighbourhood != item),
        )
        assert neighbourhood[places].tolist() == near and not weights[item, ~places].any()
        together = [sum({item, other} <= basket for basket in baskets) for other in near]
        assert totals.together[item, places].tolist() == together
        assert totals.counts[item] == sum(item in basket for basket in baskets)
        if near:
            expected = naive.ridge(baskets, item, near, 2, 0.3)
            np.testing.assert_allclose(weights[item, places], expected, atol=1e-12)


@given(
    st.dictionaries(st.tuples(items, items), st.sampled_from([-0.5, -0.25, 0.125, 0.25, 0.5])),
    st.lists(st.sampled_from([1 / 32, 1 / 8]), min_size=N_ITEMS, max_size=N_ITEMS),
    st.lists(items, min_size=N_ITEMS, max_size=N_ITEMS),
    some_baskets,
    st.integers(1, N_ITEMS),
)
def test_a_shortlist_has_the_best_items_and_their_links(links, prior, groups, baskets, width):
    rows, targets = np.array([*links], np.int32).reshape(-1, 2).T
    table = Links.strongest(rows, N_ITEMS, targets, [*links.values()], np.array(prior))[0]
    found = shortlist(table, Cues.of_items(as_lists(baskets)), width, groups=np.array(groups))
    for query, basket in enumerate(baskets):
        expected = naive.shortlist(links, prior, basket, width, groups)
        assert found.items[query].tolist() == ([row[0] for row in expected] + [-1] * width)[:width]
        for place, (_, score, values) in enumerate(expected):
            evidence = [field[0, query, place] for field in found[2:]]
            assert evidence == [len(values), sum(values), max([0, *values])]
            ratio = found.shares[query, place] / found.shares[query, 0]
            assert ratio == pytest.approx(score / expected[0][1], rel=1e-5)


steps = st.sets(st.integers(0, 3), min_size=1, max_size=2).map(lambda step: tuple(sorted(step)))


@settings(max_examples=25)
@given(st.lists(st.lists(steps, max_size=9), min_size=1, max_size=6).filter(any), st.booleans())
def test_followers_are_counted_for_every_kind_of_context(sequences, in_pieces):
    data = ob.Sequences.from_lists(sequences)
    indexed = Steps(data.database.parts.gather()[0].as_lists())
    examples = counting.Examples(indexed, indexed.followed())
    sizes = len(data.items), len(indexed.codes), len(data)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(counting, "_FEW_SEQUENCES", 2)  # As in the naive twin.
        if in_pieces:
            patch.setattr(counting, "_CHUNK", 16)
            patch.setattr(counting, "_SLICE", len(indexed.codes))
        found = counting.count_followers(one_part(examples), examples, sizes)
    expected = [row for kind in KINDS for row in naive.followers(sequences, kind.lags, kind.memory)]
    ours = zip(data.vocabulary.decode(found.items), found.counts, found.totals, strict=True)
    assert sorted(ours) == sorted(expected)


def test_the_weights_are_the_likeliest():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(3, 2000, 5)).astype(np.float32)
    logits = np.tensordot([2, -1, 0], features, 1) + rng.gumbel(size=(2000, 5))
    right, usual = logits == logits.max(axis=1, keepdims=True), np.array([1.0, 0, 0, 1, 0])

    def loss(weights):
        likelihood = log_softmax(np.tensordot(weights, features, 1), axis=1)[right].sum()
        return 1.5 * ((weights - usual[:3]) ** 2).sum() - likelihood

    shares = np.full((2000, 5), 0.2, np.float32)
    fitted = ranking.fit_weights(shares, features, right, np.ones(2000), usual)
    assert loss(fitted[:3]) < minimize(loss, usual[:3]).fun + 1
