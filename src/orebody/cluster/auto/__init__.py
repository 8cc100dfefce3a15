"""Automatic clustering: which kind of groups a table has, and how many."""
