"""Breadth-first mining: Apriori, with its hash tree and DHP."""
