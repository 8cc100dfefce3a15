"""Itemsets, rules and sequential patterns on data in parts."""
