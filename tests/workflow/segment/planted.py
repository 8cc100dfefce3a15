"""Tables with planted segments, each hard in its own way. Each returns the table and the truth."""

import numpy as np
import polars as pl

from orebody.workflow.samples import customers


def _pick(rng, labels, codes):
    return pl.Series(list(labels)).gather(rng.permutation(len(labels))[codes])


def _noisy_copy(rng, truth, k, fidelity):
    return np.where(rng.random(len(truth)) < fidelity, truth, rng.integers(k, size=len(truth)))


def _with_missing(rng, table, share):
    return table.with_columns(
        pl.when(pl.Series(rng.random(table.height) > share)).then(name) for name in table.columns
    )


def shop(seed):
    return customers(1500, seed)


def drowned_in_noise(seed):
    """Two telling columns among a dozen that are not."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(3, size=1500)
    columns = {
        "a": rng.normal(np.array([0, 6, 3])[truth]),
        "b": rng.normal(np.array([0, 0, 6])[truth]) * 1000,
        **{f"normal {j}": rng.normal(size=1500) for j in range(4)},
        **{f"uniform {j}": rng.random(1500) for j in range(3)},
        "flag": rng.integers(2, size=1500),
        "rating": rng.integers(1, 6, size=1500),
        "sex": _pick(rng, "FM", rng.integers(2, size=1500)),
        "colour": _pick(rng, "rgbyw", rng.integers(5, size=1500)),
    }
    return pl.DataFrame(columns), truth


def money_only(seed):
    """Three tiers of spending a decade apart, a few wild values, and a town within its region."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(3, 1200, p=[0.6, 0.3, 0.1])
    spend = rng.lognormal(np.log(20) + 2.3 * truth, 0.35)
    spend[np.flatnonzero(truth == 2)[:2]] = 5e6, 9e7
    town = rng.integers(6, size=1200)
    columns = {
        "spend": spend,
        "town": _pick(rng, "abcdef", town),
        "area": _pick(rng, "NS", town // 3),
        "age": rng.integers(18, 80, size=1200),
    }
    return pl.DataFrame(columns), truth


def categories_only(seed):
    """Only the categories tell; the numbers are noise."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(4, size=1500)
    columns = {f"q{j}": _pick(rng, "wxyz", _noisy_copy(rng, truth, 4, 0.88)) for j in range(5)}
    columns |= {"height": rng.normal(170, 9, 1500), "wait": rng.exponential(5, 1500)}
    return pl.DataFrame(columns), truth


def full_of_missing(seed):
    """Six segments, with a tenth of every column missing."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(6, size=2000)
    centres = np.transpose([rng.permutation(6) for _ in range(6)]) * 3.0
    table = pl.DataFrame(rng.normal(centres[truth]) * 10.0 ** np.arange(6))
    return _with_missing(rng, table, 0.1), truth


def by_date(seed):
    """Cohorts that differ in when they joined and how often they come, one of them small."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(4, 1500, p=[0.45, 0.3, 0.2, 0.05])
    days = rng.normal(np.array([200, 200, 1500, 1500])[truth], 90)
    columns = {
        "account": [f"AC-{n:05}" for n in rng.permutation(1500)],
        "joined": np.datetime64("2019-01-01") + days.astype("timedelta64[D]"),
        "visits": rng.poisson(np.array([4, 45, 4, 45])[truth]),
        "comment": [f"called about invoice {n} and asked for a copy" for n in range(1500)],
        "channel": _pick(rng, ["web", "shop", "phone"], rng.integers(3, size=1500)),
    }
    return pl.DataFrame(columns), truth


def many_segments(seed):
    """More segments than the first range of k holds."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(20, size=2000)
    return pl.DataFrame(rng.normal(5 * rng.normal(size=(20, 8))[truth])), truth


TABLES = [
    many_segments,
    shop,
    drowned_in_noise,
    money_only,
    categories_only,
    full_of_missing,
    by_date,
]
