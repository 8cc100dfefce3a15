import polars as pl
import pytest

from orebody.workflow.stray_words import stray_word

NUMBERS = ["1", "-2.5", "3,5", " 4 ", "1e-3", "+6", "1,000.5", ".8"]


@pytest.mark.parametrize(
    ("others", "expected"),
    [([], None), (["unknown"], "unknown"), (["tbd", "ask"], "ask"), (["a", "b", "c"], None)],
)
def test_a_few_words_among_numbers_are_strays(others, expected):
    assert stray_word(pl.Series([*NUMBERS, *others])) == expected
