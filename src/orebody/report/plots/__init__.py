"""Plots that more than one view can draw."""
