"""Data in parts: streamed within the memory budget, or spread over a Dask cluster."""
