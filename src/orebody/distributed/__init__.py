"""Partitions that live in files or on Dask workers."""
