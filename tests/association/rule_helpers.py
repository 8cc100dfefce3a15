from fractions import Fraction

from hypothesis import strategies as st

random_baskets = st.lists(st.lists(st.sampled_from("abcdef"), max_size=7), max_size=14)
confidences = st.sampled_from([0, Fraction(1, 3), Fraction(1, 2), Fraction(5, 6), 1])


def spelt(text):
    """Baskets from `"abc ab c"`."""
    return [list(basket) for basket in text.split()]


def sides(rules):
    frame = rules.to_polars().select("antecedent", "consequent")
    return [(frozenset(left), frozenset(right)) for left, right in frame.iter_rows()]


def arrows(rules):
    """The rules as sorted text, such as `ab>c`."""
    return sorted(
        "".join(sorted(left)) + ">" + "".join(sorted(right)) for left, right in sides(rules)
    )
