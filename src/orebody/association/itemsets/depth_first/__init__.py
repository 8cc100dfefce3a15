"""Depth-first mining: Eclat and FP-growth."""
