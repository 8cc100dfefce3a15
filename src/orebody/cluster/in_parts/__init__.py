"""Clustering rows that are never all in memory: streamed from files, or on a Dask cluster."""
