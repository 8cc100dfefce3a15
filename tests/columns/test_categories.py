from collections import Counter

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from orebody.columns.categories import MISSING, UNSEEN, match_labels, match_text
from orebody.tables.cells import is_blank


@given(st.lists(st.none() | st.text("éÉ ß", max_size=3)))
def test_matching_follows_its_definition(texts):
    spellings = Counter(text.strip() for text in texts if text and text.strip())

    def label(text):
        alike = [other for other in spellings if other.lower() == text.strip().lower()]
        return min(alike, key=lambda other: (-spellings[other], other))

    expected = [label(text) if text and text.strip() else None for text in texts]
    values = pl.Series(texts, dtype=pl.String)
    found = match_text(values)
    assert [None if code == MISSING else found.labels[code] for code in found.codes] == expected
    assert found.labels == sorted(set(expected) - {None})
    assert list(found.counts) == [expected.count(label) for label in found.labels]
    assert list(match_labels(values, found.labels, found.exact)) == list(found.codes)


def test_spaces_are_those_that_make_a_cell_blank():
    characters = pl.Series(list(map(chr, range(0xD800))))
    blank = match_text(characters, exact_text=True).codes == MISSING
    assert blank.tolist() == is_blank(characters).to_list()


def test_merges_are_noted_and_can_be_turned_off():
    values = pl.Series("item", ["Tea", "tea ", "Tea", "café", "cafe\u0301"])
    assert match_text(values).labels == ["Tea", "café"]
    assert "'tea, Tea'" in match_text(values).notes[0].quote
    assert len(match_text(values, exact_text=True).labels) == 4


@pytest.mark.parametrize(
    ("texts", "n_labels"),
    [
        (["aB3x", "Ab3X", "ab3x", "Zk9Q"], 4),
        (["aB3x", "Ab3x", "AB3X", "ab3x"], 4),
        (["milk", "mIlK", "Item_1", "ITEM_1"], 2),
        (["85123A", "85123a", "71053"], 2),
        (["addToCart", "AddToCart", "iPhone", "IPHONE"], 2),
        (["milk", "MILK", "Milk", "mILK"], 1),
        (["SKU1a", "sku1A", "SKU1A", "SKU2B", "SKU3C", "SKU4D", "SKU5E"], 5),
    ],
)
def test_only_generated_codes_keep_their_case(texts, n_labels):
    assert len(match_text(pl.Series(texts)).labels) == n_labels


def test_new_values_against_saved_labels():
    values = pl.Series([" TEA", "jam", None, ""], dtype=pl.Categorical)
    assert list(match_labels(values, ["bun", "Tea"])) == [1, UNSEEN, MISSING, MISSING]
    assert match_labels(values, ["Tea"], exact=True)[0] == UNSEEN
    assert list(match_labels(pl.Series([2.0, None]), match_text(pl.Series([1, 2])).labels)) == [
        1,
        -1,
    ]
