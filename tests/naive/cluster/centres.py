"""k-means, fuzzy c-means and Gaussian mixtures, straight from their definitions."""

import numpy as np
from scipy.special import logsumexp
from scipy.stats import multivariate_normal


def unit(x):
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


def costs(x, centres, metric="euclidean"):
    """What each row would add to the objective at each centre."""
    x, centres = np.asarray(x, float), np.asarray(centres, float)
    if metric == "cosine":
        return 1 - unit(x) @ unit(centres).T
    power = 1 if metric == "manhattan" else 2
    return np.array([(np.abs(x - centre) ** power).sum(1) for centre in centres]).T


def middle(x, weights, metric):
    if metric == "manhattan":
        return np.median(x.repeat(weights.astype(int), axis=0), axis=0)
    if metric == "cosine":
        return unit(weights @ unit(x))
    return x[0] + weights @ (x - x[0]) / weights.sum()


def lloyd(x, centres, steps, metric="euclidean", weights=None):
    """The centres after each step, until they stay put. No cluster may become empty."""
    x, path = np.asarray(x, float), []
    weights = np.ones(len(x)) if weights is None else weights
    for _ in range(steps):
        labels = costs(x, centres, metric).argmin(1)
        members = [labels == c for c in range(len(centres))]
        centres = np.array([middle(x[own], weights[own], metric) for own in members])
        path.append(centres)
        if len(path) > 1 and np.array_equal(path[-2], centres):
            break
    return path


def memberships(x, centres, m):
    shares = costs(x, centres)
    for row in shares:
        row[:] = row == 0 if row.min() == 0 else (row.min() / row) ** (1 / (m - 1))
    return shares / shares.sum(1, keepdims=True)


def cmeans(x, centres, m, steps, weights):
    for _ in range(steps):
        pull = memberships(x, centres, m) ** m * weights[:, None]
        centres = pull.T @ x / pull.sum(0)[:, None]
    return centres


def densities(x, weights, means, matrices):
    """Each row's log-density, and its probability for each component."""
    parts = zip(means, matrices, strict=True)
    logs = np.array([multivariate_normal(*part).logpdf(x) for part in parts]).T + np.log(weights)
    scores = logsumexp(logs, axis=1)
    return scores, np.exp(logs - scores[:, None])


def maximised(x, shares, kind):
    """The weights, means and full covariance matrices that `shares` make likeliest."""
    weights, identity = shares.sum(0) / shares.sum(), np.eye(x.shape[1])
    means = np.array([np.average(x, axis=0, weights=own) for own in shares.T])
    matrices = np.array([np.atleast_2d(np.cov(x.T, aweights=own, ddof=0)) for own in shares.T])
    if kind == "tied":
        matrices[:] = np.average(matrices, axis=0, weights=weights)
    elif kind == "diag":
        matrices *= identity
    elif kind == "spherical":
        matrices = np.array([identity * matrix.diagonal().mean() for matrix in matrices])
    return weights, means, matrices
