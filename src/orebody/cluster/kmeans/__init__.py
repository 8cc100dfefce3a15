"""k-means and k-medians."""

from orebody.cluster.kmeans.fit import kmeans

__all__ = ["kmeans"]
