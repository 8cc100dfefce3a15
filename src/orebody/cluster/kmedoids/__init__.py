"""k-medoids."""

from orebody.cluster.kmedoids.fit import kmedoids

__all__ = ["kmedoids"]
