import numpy as np
import pytest
from scipy import sparse

from orebody import InputError
from orebody.cluster.common.distinct import distinct_rows, require_distinct_rows
from orebody.cluster.common.numbering import number_by_size


def test_clusters_are_numbered_by_size_then_first_row_and_noise_stays():
    labels, order = number_by_size(np.array([4, -1, 1, 2, 2, 2, 1, 4, -1, -1, -1]))
    assert labels.tolist() == [1, -1, 2, 0, 0, 0, 2, 1, -1, -1, -1]
    assert order.tolist() == [2, 4, 1, 0, 3]


def test_weight_counts_as_size():
    labels, _ = number_by_size(np.array([0, 0, 1]), weights=np.array([1.0, 1.0, 5.0]))
    assert labels.tolist() == [1, 1, 0]


def test_all_noise():
    assert number_by_size(np.array([-1, -1]))[0].tolist() == [-1, -1]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_too_few_distinct_rows_are_refused(form):
    x = form(np.array([[0.0], [-0.0], [0.0], [5.0], [5.0]]))
    require_distinct_rows(x, 2)
    with pytest.raises(InputError, match=r"2 distinct rows.*3 clusters"):
        require_distinct_rows(x, 3)
    with pytest.raises(InputError, match="1 distinct row,"):
        require_distinct_rows(x, 2, np.array([1.0, 1.0, 1.0, 0.0, 0.0]))


def test_a_late_distinct_row_is_found():
    x = np.zeros((5000, 2))
    x[-1, 1] = 1
    assert distinct_rows(x, 3) == [0, 4999]
