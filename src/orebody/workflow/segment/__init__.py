"""`segment`: preparing a raw table, clustering it, and explaining the clusters."""
