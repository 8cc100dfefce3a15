"""Sequences of events, from each form in which users hold them."""
