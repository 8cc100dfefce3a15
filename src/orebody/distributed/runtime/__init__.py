"""Where parts are worked on: this process's threads, or a Dask cluster."""
