import numpy as np
import pytest

from orebody import InputError
from orebody._base.arrays import as_matrix, as_weights, generator, kernel_array, require_finite


def test_a_read_only_array_is_neither_copied_nor_changed():
    values = np.arange(6.0)
    values.flags.writeable = False
    viewed = kernel_array(values)
    assert viewed.flags.writeable and not values.flags.writeable
    assert np.shares_memory(viewed, values)


@pytest.mark.parametrize(
    ("values", "cause"),
    [([1, 2], "reshape"), ([["a"]], "real numbers"), ([[1j]], "complex"), ([[]], "a row and")],
)
def test_what_is_not_a_matrix_is_refused(values, cause):
    with pytest.raises(InputError, match=cause):
        as_matrix(values)


def test_the_first_bad_cell_is_named_and_large_values_pass():
    require_finite(np.full((2, 2), 1e308))
    with pytest.raises(InputError, match="infinity at row 1, column 0"):
        require_finite(np.array([[0, 0], [np.inf, np.nan]]))


@pytest.mark.parametrize(
    ("weights", "cause"), [([1], "2 values"), ([1, -1], "negative at row 1"), ([0, 0], "zero")]
)
def test_senseless_weights_are_refused(weights, cause):
    with pytest.raises(InputError, match=cause):
        as_weights(weights, 2)


def test_each_stream_repeats_and_is_unlike_the_others_and_the_users():
    first, again, other = (generator(0, name).random(4).tolist() for name in ("a", "a", "b"))
    assert first == again
    assert len({*first, *other, *np.random.default_rng(0).random(4)}) == 12
