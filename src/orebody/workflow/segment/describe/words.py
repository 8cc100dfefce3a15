"""The words that mark each cluster's texts."""

import numpy as np
import polars as pl

from orebody._base.arrays import Array

_SAMPLE_ROWS = 20_000
_MOST_WORDS = 5
_LEAST_ROWS, _LEAST_SHARE = 5, 0.05  # A rarer word describes no group, and could be a name.
_LEAST_LIFT = 1.5
_WORD = r"\p{L}[\p{L}'\u2019]*\p{L}"
_FUNCTION_WORDS = (
    "a about after all also am an and any are as at be been being but by can can't could did "
    "didn't do does doesn't don't for from get got had has hasn't have haven't he her his how i'd "
    "i'm i've if in into is isn't it it's its just me my no not of on or our out please she should "
    "so some still than that the their them then there they this to us was we were what what's "
    "when where which who why will with would yet you your"
)


def distinctive_words(columns: list[pl.Series], labels: Array, k: int) -> list[list[str]]:
    """For each cluster, the words that add most to its divergence from the whole table."""
    step = 1 + len(labels) // _SAMPLE_ROWS
    joined = pl.concat_str(pl.all(), separator=" ", ignore_nulls=True)
    labels, texts = labels[::step], pl.DataFrame(columns)[::step].select(joined).to_series()
    words = texts.str.to_lowercase().str.extract_all(_WORD).list.unique()
    sizes = pl.Series(np.bincount(labels + 1, minlength=k + 1))
    share = pl.col("len") / pl.lit(sizes).gather(pl.col("cluster") + 1)
    lift = share / (pl.sum("len").over("word") / len(labels))
    ranked = (
        pl.DataFrame({"cluster": labels, "word": words})
        .explode("word")
        .filter(~pl.col("word").is_in(_FUNCTION_WORDS.split()))
        .group_by("cluster", "word")
        .len()
        .with_columns(share=share, lift=lift)
        .filter(pl.col("len") >= _LEAST_ROWS, pl.col("share") >= _LEAST_SHARE)
        .filter(pl.col("lift") >= _LEAST_LIFT)
        .sort(-pl.col("share") * pl.col("lift").log(), "word")
    )
    return [ranked.filter(cluster=c)["word"].head(_MOST_WORDS).to_list() for c in range(k)]
