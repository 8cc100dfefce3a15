"""Machinery that every algorithm shares: compilation, vectors, threads, errors and files."""
