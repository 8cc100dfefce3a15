"""Which rows do not fit: those far from their own segment, and those far from all the others."""
