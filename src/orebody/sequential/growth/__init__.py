"""Depth-first mining by pattern growth."""
