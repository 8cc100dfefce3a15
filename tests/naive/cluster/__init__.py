"""Clustering methods and measures, by their definitions."""
