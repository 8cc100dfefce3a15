"""A Gaussian mixture's parameters, under each of the four shapes of covariance."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from orebody._base.archive import saved_array
from orebody._base.arrays import Array
from orebody._base.checks import one_of
from orebody._base.errors import InputError
from orebody.cluster.mixture import e_step as gaussian
from orebody.cluster.soft.passes import EStep
from orebody.cluster.soft.tile import Sums

COVARIANCE_TYPES = ("full", "tied", "diag", "spherical")

_LOG_TWO_PI = np.log(2 * np.pi)
_RESOLVED = 1e-12  # Of a component's own variance; below it, rounding decides.
_WHOLLY = 1e200  # A sharpness at which the likeliest component takes all of a row.


def _diagonals(matrices: Array) -> Array:
    return matrices.diagonal(axis1=1, axis2=2)


@dataclass(frozen=True)
class Gaussians:
    """Components with a matrix each (full, tied) or a row of variances each (diag, spherical)."""

    kind: str
    weights: Array
    means: Array
    covariances: Array

    @property
    def is_square(self) -> bool:
        return self.covariances.ndim == 3

    @cached_property
    def whiteners(self) -> Array:
        """Upper triangles U, or their diagonals, such that (x - mean) @ U is standard normal."""
        if not self.is_square:
            return 1 / np.sqrt(self.covariances)
        distinct = self.covariances[:1] if self.kind == "tied" else self.covariances
        units = np.sqrt(_diagonals(distinct))[:, :, None]
        lower = np.linalg.cholesky(distinct / units / units.mT)
        upper = np.tril(np.linalg.inv(lower)).mT / units
        return upper.repeat(len(self.means), axis=0) if self.kind == "tied" else upper

    @cached_property
    def step(self) -> EStep:
        """The E-step under these parameters."""
        k, d = self.means.shape
        diagonals, factors = self.whiteners, self.whiteners[:, None]
        if self.is_square:
            diagonals = _diagonals(self.whiteners)
            factors = np.zeros((k, *[d + -d % gaussian.BLOCK] * 2))
            factors[:, :d, :d] = self.whiteners
        peaks = np.log(self.weights) + np.log(diagonals).sum(1) - d / 2 * _LOG_TWO_PI
        return EStep(gaussian.expect, self.means, factors, (peaks, 1.0))

    def hard_step(self) -> EStep:
        """An E-step that gives each row wholly to its likeliest component."""
        return self.step._replace(extra=(self.step.extra[0], _WHOLLY))

    def take(self, chosen: Array) -> Self:
        parameters = self.weights, self.means, self.covariances
        return type(self)(self.kind, *(values[chosen] for values in parameters))

    def compact(self, values: Array) -> Array:
        """Values shaped like `covariances`, in scikit-learn's shape for this kind."""
        if self.kind == "tied":
            return values[0]
        return values[:, 0] if self.kind == "spherical" else values

    def expand(self, name: str, given: Any) -> Array:
        """The reverse of `compact`, for a user's covariances or precisions, which it checks."""
        try:
            values, shape = np.asarray(given, np.float64), self.compact(self.covariances).shape
        except (TypeError, ValueError) as error:
            raise InputError(f"{name} must be an array of numbers ({error}).") from error
        if values.shape != shape:
            raise InputError(f"{name} has shape {values.shape}, but needs {shape}.")
        values = values[:, None] if self.kind == "spherical" else values
        values = np.broadcast_to(values, self.covariances.shape).copy()
        finite = np.isfinite(values).all()
        if not finite or (np.linalg.eigvalsh(values) if self.is_square else values).min() <= 0:
            raise InputError(f"{name} must be finite and positive definite.")
        return values

    def invert(self, precisions: Array) -> Array:
        """The covariances that expanded precisions stand for."""
        return np.linalg.inv(precisions) if self.is_square else 1 / precisions

    @property
    def matrices(self) -> Array:
        """Each component's covariance as a full matrix."""
        if self.is_square:
            return self.covariances
        return self.covariances[:, :, None] * np.eye(self.means.shape[1])

    @property
    def n_parameters(self) -> int:
        k, d = self.means.shape
        triangle = d * (d + 1) // 2
        spreads = {"full": k * triangle, "tied": triangle, "diag": k * d, "spherical": k}
        return spreads[self.kind] + k * d + k - 1

    def bic(self, log_likelihood: float, n_rows: float) -> float:
        return float(self.n_parameters * np.log(n_rows) - 2 * log_likelihood)

    def sample(self, n: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Random rows, and the component of each."""
        labels = rng.choice(len(self.weights), n, p=self.weights / self.weights.sum())
        rows = rng.standard_normal((n, self.means.shape[1]))
        for c, whitener in enumerate(self.whiteners):
            own = rows[labels == c]
            own = own @ np.linalg.inv(whitener) if self.is_square else own / whitener
            rows[labels == c] = own + self.means[c]
        return rows, labels

    def state(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @classmethod
    def from_state(cls, state: dict[str, Any], k: int, d: int) -> Self:
        kind = one_of("kind", state["kind"], COVARIANCE_TYPES)
        shape = (k, d, d) if kind in ("full", "tied") else (k, d)
        restored = cls(
            kind,
            saved_array(state["weights"], np.float64, k),
            saved_array(state["means"], np.float64, k, d),
            saved_array(state["covariances"], np.float64, *shape),
        )
        if not np.isfinite(restored.step.extra[0]).all():
            raise ValueError("a component has no density")
        return restored


def weighted_moments(sums: Sums, totals: Array, before: Gaussians) -> tuple[Array, Array]:
    """Each component's mean and scatter, from the sums of an E-step under `before`."""
    shifts, d = sums.first / totals[:, None], before.means.shape[1]
    if not before.is_square:
        return before.means + shifts, sums.second[:, 0] / totals[:, None] - shifts**2
    products = sums.second[:, :d, :d] / totals[:, None, None]
    products = np.where(np.tri(d, dtype=bool), products, products.mT)
    return before.means + shifts, products - shifts[:, :, None] * shifts[:, None, :]


def constrain_covariances(kind: str, scatter: Array, weights: Array, floors: Array) -> Array:
    """The likeliest covariances of a kind, given each component's own, with none below `floors`.

    Unlike adding to the diagonal, raising eigenvalues to a floor is an exact constrained M-step:
    the likelihood still never falls, and a healthy component is not biased at all.
    """
    if kind == "diag":
        return np.maximum(scatter, floors)
    if kind == "spherical":
        return np.maximum(scatter.mean(1), floors.mean())[:, None].repeat(len(floors), axis=1)
    if kind == "tied":
        scatter = np.einsum("k,kij->ij", weights, scatter)[None]
    least = np.sqrt(np.maximum(floors, _RESOLVED * _diagonals(scatter)))
    units = least[:, :, None] * least[:, None]
    relative = scatter / units
    try:
        np.linalg.cholesky(relative - np.eye(len(floors)))
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(relative)
        lift = (vectors * np.maximum(1 - values, 0)[:, None]) @ vectors.mT
        scatter = scatter + (lift + lift.mT) / 2 * units
    return scatter.repeat(len(weights), axis=0) if kind == "tied" else scatter
