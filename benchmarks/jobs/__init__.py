"""One module per area, each with a list `JOBS` of `harness.Benchmark`."""
