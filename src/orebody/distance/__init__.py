"""Metrics, distance tiles and neighbour search."""
