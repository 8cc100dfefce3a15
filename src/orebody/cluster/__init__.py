"""Clustering algorithms as functions over arrays."""
