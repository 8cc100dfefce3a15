"""From the curves to a k.

The silhouette alone favours a few coarse groups, and an elbow alone appears in uniform noise too.
So each k scores the root of how far its silhouette stands above that of noise, multiplied by
the log of how sharply the cost curve bends there. A k at which both the silhouette and the
Calinski-Harabasz ratio peak wins outright. Mixtures have a likelihood, and go by BIC.
"""

import math
from typing import NamedTuple

import numpy as np
import polars as pl

from orebody._base.arrays import Array

_SHARPEST = 20.0  # Beyond this ratio of slopes, one bend is as good as another.
_LOOK_AHEAD = 3  # A bend counts only if none of this many later steps is steep again.
_TIED = 0.85  # Bends are noisy, so among scores this near the best the silhouette decides.
_PLAUSIBLE = 0.6  # The share of the best score that keeps a k in the running.
_WEAK, _STRONG = 0.25, 0.7  # Kaufman and Rousseeuw's marks for the mean silhouette.
_DECISIVE_BIC = 10.0  # Kass and Raftery's mark for very strong evidence.


class Verdict(NamedTuple):
    k: int
    plausible: list[int]
    clear: bool
    more: bool
    reason: str


def verdict(curves: pl.DataFrame, tried: list[int], n_rows: int) -> Verdict:
    """Choose among `tried`. `curves` also holds k = 1, the ends' neighbours and a probe beyond."""
    if "bic" in curves:
        return _by_bic(curves, tried)
    ks, widths = curves["k"].to_numpy(), curves["silhouette"].fill_null(0).to_numpy()
    noise = curves["noise_silhouette"].fill_null(0).to_numpy() if "gap" in curves else 0.0
    cost = curves["total_distance" if "total_distance" in curves else "wsse"].to_numpy()
    bends, allowed = _bends(ks, cost), np.isin(ks, tried)
    standing = np.maximum(widths - noise, 0) + 0.05 * np.maximum(widths, 0)
    chance = 2 * np.sqrt(ks / n_rows)  # Small clusters make bends by luck.
    sharpness = np.maximum(np.log(np.maximum(bends, 1)) - chance, 0.05)
    scores = np.where(allowed, np.sqrt(standing) * sharpness, -1)
    best = int(np.where(scores >= _TIED * scores.max(), standing, -1).argmax())
    ratios = curves["calinski_harabasz"].fill_null(0).to_numpy()
    widest, tightest = (int(np.where(allowed, v, -np.inf).argmax()) for v in (widths, ratios))
    if widest == tightest and ratios[tightest] > 0:
        best = widest
    beyond = ks > tried[-1]
    more = _has_clusters(curves, beyond, n_rows) and standing[beyond].max() > standing[best]
    if not _has_clusters(curves, allowed, n_rows):
        return _unclear(1 if 1 in tried else int(ks[best]), tried, bool(more))
    near = allowed & ((scores >= _PLAUSIBLE * scores[best]) | (widths == widths[allowed].max()))
    reason = f"The mean silhouette there is {widths[best]:.2f}"
    if "gap" in curves:
        reason += f", against {np.take(noise, best):.2f} for rows with no clusters"
    if bends[best] >= 1.5:
        reason += ", and further clusters gain much less than the last one did"
    return Verdict(
        int(ks[best]),
        ks[near].tolist(),
        True,
        bool(more or ks[near][-1] == tried[-1]),
        reason + ".",
    )


def _bends(ks: Array, cost: Array) -> Array:
    """The slope of log cost into each k, over the steepest slope soon after it."""
    if not cost[0]:
        return np.ones(len(ks))
    slopes = -np.diff(np.log(np.maximum(cost / cost[0], 1e-300))) / np.diff(ks)
    after = [slopes[at : at + _LOOK_AHEAD].max(initial=1e-12) for at in range(1, len(ks))]
    return np.append(1.0, np.minimum(slopes / after, _SHARPEST))


def _has_clusters(curves: pl.DataFrame, among: Array, n_rows: int) -> bool:
    width = pl.col("silhouette")
    if "gap" not in curves:
        return bool(curves.filter(among).select((width > _WEAK).any()).item())
    margin = 0.04 + 0.6 / math.sqrt(n_rows)  # Few rows look clumped by chance.
    apart = (width > pl.col("noise_silhouette") + margin) | (width > _STRONG)
    # Splitting off a stray row gives a high silhouette too, but leaves the gap where it was.
    tighter = pl.col("gap") > pl.col("gap_error") + curves["gap"][0] + 0.02
    return bool(curves.filter(among).select((apart & tighter).any()).item())


def _by_bic(curves: pl.DataFrame, tried: list[int]) -> Verdict:
    bics = dict(curves.select("k", "bic").rows())
    k = min(tried, key=bics.__getitem__)
    if k == 1 or min(bics.values()) > bics[1] - _DECISIVE_BIC:
        return _unclear(k, tried)
    plausible = [other for other in tried if bics[other] <= bics[k] + _DECISIVE_BIC]
    return Verdict(
        k, plausible, True, plausible[-1] == tried[-1], "That mixture has the lowest BIC."
    )


def _unclear(k: int, tried: list[int], more: bool = False) -> Verdict:
    reason = (
        "None of the values tried gives clear clusters, but a much larger k does."
        if more
        else "The data has no clear clusters: no k that was tried fits much better than it would "
        "on rows without any, so the choice is one of convenience."
    )
    return Verdict(k, tried, False, more, reason)
