"""The searches behind `dbscan`."""
