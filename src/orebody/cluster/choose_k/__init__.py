"""The parts of `cluster.choose_k`."""
