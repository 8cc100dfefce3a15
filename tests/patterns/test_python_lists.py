import enum
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from orebody import InputError
from orebody.patterns.python_lists import made_lists
from orebody.patterns.vocabulary import Vocabulary


def read_back(groups):
    vocabulary, codes, offsets = Vocabulary.of_lists(groups)
    return vocabulary.items, list(made_lists(offsets, codes, vocabulary.items))


def groups_of(items):
    return st.lists(st.lists(items, max_size=5) | st.lists(items, max_size=5).map(tuple))


@given(
    groups_of(st.integers(-3, 9))
    | groups_of(st.integers(-(2**63), 2**63 - 1))
    | groups_of(st.integers(2**63 - 3, 2**63 + 3))
    | groups_of(st.text(max_size=3))
    | groups_of(st.integers(0, 3) | st.sampled_from("abc"))
)
def test_lists_come_back_as_they_went_in(groups):
    items, lists = read_back(groups)
    distinct = {item for group in groups for item in group}
    assert items == sorted(distinct, key=lambda item: (isinstance(item, str), item))
    assert lists == [list(group) for group in groups]


class Colour(str, enum.Enum):  # noqa: UP042
    RED = "red"


class Basket(list):
    pass


@pytest.mark.parametrize(
    ("groups", "expected"),
    [
        ([[np.int32(7), np.int32(-1)], []], [[7, -1], []]),
        ([[np.uint64(2**63), np.uint64(1)]], [[2**63, 1]]),
        ([[2, np.int8(3), True]], [[2, 3, 1]]),
        ([[np.str_("b"), "a"], [Colour.RED, "red"]], [["b", "a"], ["red", "red"]]),
        (
            Basket([Basket([2]), range(2), {5}, np.array([4]), iter([3])]),
            [[2], [0, 1], [5], [4], [3]],
        ),
    ],
)
def test_other_types_become_plain_items(groups, expected):
    items, lists = read_back(groups)
    assert lists == expected
    assert {type(item) for item in items} <= {int, str}


@pytest.mark.parametrize(
    "groups", [[[1, 2.0]], [["a", None]], [[1], 2], [["a"], "b"], [["\ud800"]], [np.array(1)]]
)
def test_anything_else_is_refused(groups):
    with pytest.raises(InputError):
        Vocabulary.of_lists(groups)


def test_no_reference_is_kept_or_lost():
    groups = [[f"item {number}" for number in range(5000)]] * 2
    watched = groups, groups[0], groups[0][-1]
    before = list(map(sys.getrefcount, watched))
    assert read_back([[item] for item in groups[0]])[1][-1] == ["item 4999"]
    assert read_back(groups)[1] == groups
    assert list(map(sys.getrefcount, watched)) == before
