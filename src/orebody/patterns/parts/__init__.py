"""Baskets and sequences in one part or many: reading, regrouping and mining them."""
