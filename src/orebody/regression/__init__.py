"""Least squares and its inference."""
