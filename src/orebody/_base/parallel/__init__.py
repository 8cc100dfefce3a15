"""Threads, partitions and the memory that they may use."""
