"""Estimators convert and refuse input as scikit-learn does."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.utils.validation import validate_data

import orebody as ob
from orebody.estimators.base import Estimator

ROWS = np.arange(12).reshape(4, 3)
NAMES = ["a", "b", "c"]
PLAIN = {
    "integers": ROWS,
    "bytes": ROWS.astype(np.uint8),
    "float16": ROWS.astype(np.float16),
    "float32": ROWS.astype(np.float32),
    "big-endian": ROWS.astype(">f8"),
    "strided": (ROWS / 3)[::2, ::-1],
    "lists": [[1, 2.5, True], (np.int8(3), 2**60, -0.0)],
    "pandas": pd.DataFrame(ROWS, columns=NAMES).astype({"b": "float32"}),
    "pandas float32": pd.DataFrame(ROWS, columns=NAMES, dtype="float32"),
    "polars": pl.DataFrame({"a": [1, None, 2**40], "b": np.float32([0.1, 2, 3])}),
}


@pytest.mark.parametrize("name", PLAIN)
def test_plain_input_is_converted_as_scikit_learn_converts_it(name):
    ours, theirs = Estimator(), Estimator()
    ours.feature_names_in_ = np.array(["from", "before"], object)
    rows = ours._fit_rows(PLAIN[name])
    floats = (np.float64, np.float32)
    expected = validate_data(theirs, PLAIN[name], dtype=floats, ensure_all_finite=False)
    np.testing.assert_array_equal(rows, expected, strict=True)
    np.testing.assert_equal(vars(ours), vars(theirs))


def test_a_polars_frame_of_float32_is_not_widened():
    rows = Estimator()._fit_rows(pl.DataFrame(PLAIN["float32"]))
    np.testing.assert_array_equal(rows, PLAIN["float32"], strict=True)


ODD_ROWS = [[3], 3, [3, "x"], [3, 1j], [3, None], [3, 10**400], {3, 4}, {3: 0, 4: 0}, b"ab"]


@pytest.mark.parametrize(
    "rows",
    [*([[1, 2], odd] for odd in ODD_ROWS), list(zip(np.ones(2), np.full(2, 1j), strict=True))],
)
def test_lists_that_are_not_a_table_of_numbers_are_refused(rows):
    for use in (ob.KMeans(1).fit, ob.pairwise_distances):
        with pytest.raises(ob.InputError):
            use(rows)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_new_rows_must_have_the_fitted_columns_in_order(frame):
    table = frame(dict(zip(NAMES, ROWS.T, strict=True)))
    model = ob.KMeans(2).fit(table)
    assert model.predict(table).tolist() == model.labels_.tolist()
    with pytest.raises(ob.InputError, match="same order"):
        model.predict(table[NAMES[::-1]])
    with pytest.warns(UserWarning, match="feature names"):
        model.predict(ROWS)


def test_durations_in_lists_are_not_taken_for_numbers():
    with pytest.raises(ob.InputError, match="timedelta"):
        ob.pairwise_distances([[np.timedelta64(1, "ns")], [np.timedelta64(2, "ns")]])
