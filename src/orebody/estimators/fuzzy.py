"""The fuzzy c-means estimator."""

from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, Self

from sklearn.base import ClusterMixin

from orebody._base.arrays import Array, Seed
from orebody.cluster.common.blocks import given_centres
from orebody.cluster.fuzzy.fit import FuzzySettings, fuzzy_cmeans
from orebody.cluster.in_parts.centres import fuzzy_in_parts
from orebody.cluster.soft.passes import Answers, answer_all
from orebody.distributed.data.inputs import in_parts
from orebody.estimators.base import Estimator, row_wise


@dataclass(eq=False, repr=False)
class FuzzyCMeans(ClusterMixin, Estimator):
    """Clusters to which each row belongs by degrees that sum to 1.

    Parameters
    ----------
    n_clusters : int
        The number of clusters.
    m : float
        The fuzziness, above 1. Near 1 the result is that of k-means; many columns need a small m.
    init : str or array
        "k-means++" starts from k-means, itself so seeded; "random" from random rows. Centres
        given as an array keep their order.
    max_iter : int
        The most steps.
    tol : float
        Stop when no centre moves further than this share of a column's typical deviation.
    explain : bool
        Record the steps in `trace_`.
    random_state : int
        The seed.
    n_jobs : int, optional
        Threads to use; all cores by default. The result does not depend on it.

    Attributes
    ----------
    cluster_centers_ : array
        The centres, largest cluster first. `predict` uses any that you assign.
    memberships_ : array
        Each row's degree in each cluster.
    labels_ : array
        Each row's cluster of greatest membership.
    objective_ : float
        The sum of membership^m times squared distance; `objectives_` has it before each step.
    partition_coefficient_ : float
        The mean of rows' summed squared memberships, from 1 / n_clusters (no structure) to 1.
    xie_beni_ : float
        The objective per row over the least squared distance between centres; lower is better.
    n_iter_ : int
        The steps taken.
    """

    n_clusters: int = 3
    m: float = 2.0
    init: Any = "k-means++"
    max_iter: int = 300
    tol: float = 1e-6
    _: KW_ONLY
    explain: bool = False
    random_state: Seed = 0
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the centres of `X`. Each row stands for `sample_weight` rows."""
        if in_parts(X):
            open_rows = partial(self._fit_matrix, X, sample_weight=sample_weight)
            model = fuzzy_in_parts(open_rows, FuzzySettings(**self._settings()))
        else:
            rows = self._fit_rows(X)
            options = {"sample_weight": sample_weight, "memberships": True}
            model = fuzzy_cmeans(rows, **options, **self.get_params())
        self._model, self.memberships_ = model, model.memberships
        self.cluster_centers_, self.labels_, self.trace_ = model.centres, model.labels, model.trace
        self.objective_, self.objectives_ = model.objective, model.history
        self.partition_coefficient_, self.xie_beni_ = model.partition_coefficient, model.xie_beni
        self.n_iter_ = len(model.history)
        return self

    @row_wise
    def predict(self, X: Any) -> Array:
        """For each row of `X`, the cluster of greatest membership."""
        return self._answers(X).labels

    @row_wise
    def predict_proba(self, X: Any) -> Array:
        """The membership of each row of `X` in each cluster."""
        return self._answers(X, memberships=True).memberships

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the objective on `X`. `y` is ignored."""
        return self._summed_score(X) if in_parts(X) else -float(self._answers(X).scores.sum())

    def _answers(self, X: Any, memberships: bool = False) -> Answers:
        """By the fit, with any change that the user has made to `cluster_centers_`."""
        rows = self._new_rows(X, finite=True)
        centres = given_centres("cluster_centers_", self.cluster_centers_, self.n_features_in_)
        return answer_all(rows, replace(self._model, centres=centres), self.n_jobs, memberships)
