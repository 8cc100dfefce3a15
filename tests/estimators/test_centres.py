import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import orebody as ob


@pytest.mark.filterwarnings("ignore:.*merged")
@parametrize_with_checks([ob.KMeans(3), ob.FuzzyCMeans(), ob.GaussianMixture(2)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)
