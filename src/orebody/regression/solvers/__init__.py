"""Least-squares solvers for each shape of matrix."""
