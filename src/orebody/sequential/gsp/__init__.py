"""Breadth-first mining: GSP."""
