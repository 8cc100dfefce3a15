"""Fuzzy c-means."""

from orebody.cluster.fuzzy.fit import choose_m, fuzzy_cmeans

__all__ = ["choose_m", "fuzzy_cmeans"]
