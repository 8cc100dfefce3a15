"""Baskets, from each form in which users hold them."""
