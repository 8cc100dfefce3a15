"""Gaussian mixtures."""

from orebody.cluster.mixture.fit import gaussian_mixture

__all__ = ["gaussian_mixture"]
