"""Measures of how good a clustering is, one kind to a file."""
