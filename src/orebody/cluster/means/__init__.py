"""The parts of k-means: the pruned assignment, Lloyd's loop, and the search for good starts."""
