"""Whether a new table is like the one that a model was fitted to."""
