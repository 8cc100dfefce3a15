"""The Gaussian mixture estimator."""

import warnings
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import DensityMixin
from sklearn.exceptions import ConvergenceWarning

from orebody._base.arrays import Array, Seed, generator
from orebody._base.checks import flag, whole_number
from orebody._base.errors import OrebodyWarning
from orebody.cluster.common.blocks import given_centres, given_weights
from orebody.cluster.in_parts.centres import mixture_in_parts
from orebody.cluster.mixture.covariances import Gaussians
from orebody.cluster.mixture.fit import (
    MixtureOver,
    MixtureSettings,
    gaussian_mixture,
    unconverged_note,
)
from orebody.cluster.soft.passes import Answers, answer_all
from orebody.distributed.data.inputs import in_parts
from orebody.estimators.base import Estimator, row_wise

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_STARTED_FROM = ("weights_", "means_", "precisions_")


class NotConvergedWarning(OrebodyWarning, ConvergenceWarning):
    """Filters for either library's warnings catch it."""


def _attributes(model: Gaussians) -> dict[str, Array]:
    """A mixture's parameters, under scikit-learn's names and in its shapes."""
    roots = model.whiteners
    return {
        "weights_": model.weights,
        "means_": model.means,
        "covariances_": model.compact(model.covariances),
        "precisions_": model.compact(roots @ roots.mT if model.is_square else roots**2),
        "precisions_cholesky_": model.compact(roots),
    }


@dataclass(eq=False, repr=False)
class GaussianMixture(DensityMixin, Estimator):
    """A density made of normal components, fitted by EM.

    Parameters
    ----------
    n_components : int
        The number of components.
    covariance_type : str
        full, tied (one matrix for all), diag or spherical.
    tol : float
        Stop when the mean log-likelihood of a row rises by less than this.
    reg_covar : float or array
        The least variance in any direction, as a share of each column's own variance.
    max_iter : int
        The most steps of one start.
    n_init : int
        Starts to try. Those after the first are random.
    init_params : str
        "kmeans" starts from k-means on standardised columns; "random" from random rows.
    weights_init, means_init, precisions_init : array, optional
        Starting values, shaped like the attributes. Given means keep their order.
    explain : bool
        Record the steps in `trace_`.
    random_state : int
        The seed.
    n_jobs : int, optional
        Threads to use; all cores by default. The result does not depend on it.
    warm_start : bool
        Let each `fit` after the first go on from where the last one ended.
    verbose, verbose_interval
        scikit-learn's; they change nothing here.

    Attributes
    ----------
    weights_, means_, covariances_, precisions_, precisions_cholesky_ : array
        The components, largest first, in scikit-learn's shapes. `predict` uses any that you assign.
    labels_ : array
        Each row's likeliest component.
    lower_bound_ : float
        The mean log-likelihood before the last step; `lower_bounds_` has it before each.
    converged_ : bool
        Whether `tol` was reached. If not, `fit` warns.
    n_iter_ : int
        The steps taken.
    """

    n_components: int = 1
    covariance_type: str = "full"
    _: KW_ONLY
    tol: float = 1e-5
    reg_covar: Any = 1e-6
    max_iter: int = 300
    n_init: int = 1
    init_params: str = "kmeans"
    weights_init: Any = None
    means_init: Any = None
    precisions_init: Any = None
    explain: bool = False
    random_state: Seed = 0
    n_jobs: int | None = None
    warm_start: bool = False
    verbose: int = 0
    verbose_interval: int = 10

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit the components to the rows of `X`."""
        settings = self._settings()
        if flag("warm_start", settings.pop("warm_start")) and self.__sklearn_is_fitted__():
            start = _attributes(self._current_model())
            settings |= {f"{name}init": start[name] for name in _STARTED_FROM}
            settings["last_bound"] = self.lower_bound_
        if in_parts(X):
            open_rows = partial(self._fit_matrix, X)
            fit = mixture_in_parts(open_rows, MixtureSettings(**settings, warn=False))
        else:
            fit = gaussian_mixture(self._fit_rows(X), n_jobs=self.n_jobs, warn=False, **settings)
        if fit.history and not fit.converged:
            warnings.warn(unconverged_note(self.max_iter), NotConvergedWarning, stacklevel=2)
        self._model = fit.gaussians
        for name, values in _attributes(fit.gaussians).items():
            setattr(self, name, values.copy())
        self.labels_, self.converged_, self.trace_ = fit.labels, fit.converged, fit.trace
        self.lower_bounds_, self.n_iter_ = fit.history, len(fit.history)
        self.lower_bound_: float = fit.history[-1] if fit.history else float("-inf")
        return self

    def fit_predict(self, X: Any, y: Any = None) -> Array:
        """Fit to `X`, and return `labels_`. `y` is ignored."""
        return self.fit(X).labels_

    @row_wise
    def predict(self, X: Any) -> Array:
        """The likeliest component for each row of `X`."""
        return self._answers(X).labels

    @row_wise
    def predict_proba(self, X: Any) -> Array:
        """The probability of each component, for each row of `X`."""
        return self._answers(X, memberships=True).memberships

    @row_wise
    def score_samples(self, X: Any) -> Array:
        """The log-density at each row of `X`."""
        return self._answers(X).scores

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log-density of the rows of `X`. `y` is ignored."""
        return float(self.score_samples(X).mean())

    def bic(self, X: Any) -> float:
        """The Bayesian information criterion on `X`; lower is better."""
        scores = self.score_samples(X)
        return self._current_model().bic(float(scores.sum()), len(scores))

    def aic(self, X: Any) -> float:
        """Akaike's information criterion on `X`; lower is better."""
        return float(-2 * self.score_samples(X).sum() + 2 * self._current_model().n_parameters)

    def sample(self, n_samples: int = 1) -> tuple[Array, Array]:
        """`n_samples` rows drawn from the mixture, and the component of each."""
        self._require_fitted()
        count = whole_number("n_samples", n_samples)
        return self._current_model().sample(count, generator(self.random_state, "mixture sample"))

    def plot(self, X: Any, columns: tuple[int, int] = (0, 1)) -> "Figure":
        """The densities over a histogram of `X`, or for several columns, ellipses over two."""
        rows, names = self._new_rows(X, finite=True), getattr(self, "feature_names_in_", None)
        names = [f"column {j}" for j in range(rows.shape[1])] if names is None else list(names)
        return MixtureOver(self._current_model(), rows, self.predict(X), names, columns).plot()

    def _answers(self, X: Any, memberships: bool = False) -> Answers:
        rows = self._new_rows(X, finite=True)
        return answer_all(rows, self._current_model(), self.n_jobs, memberships)

    def _current_model(self) -> Gaussians:
        """The fit, with any change that the user has made to its attributes."""
        model = self._model
        fitted = _attributes(model)
        changed = [name for name in fitted if not np.array_equal(getattr(self, name), fitted[name])]
        if not changed:
            return model
        # Three attributes describe the spread, and the first that changed decides.
        covariances = model.covariances
        if "covariances_" in changed:
            covariances = model.expand("covariances_", self.covariances_)
        elif "precisions_" in changed:
            covariances = model.invert(model.expand("precisions_", self.precisions_))
        elif "precisions_cholesky_" in changed:
            roots = np.asarray(self.precisions_cholesky_, float)
            precisions = roots @ roots.mT if model.is_square else roots**2
            covariances = model.invert(model.expand("precisions_cholesky_", precisions))
        weights = given_weights("weights_", self.weights_, len(model.weights))
        means = given_centres("means_", self.means_, self.n_features_in_, len(weights))
        return Gaussians(model.kind, weights, means, covariances)
